//! Executes the operators that rearrange a tensor along listed axes.

use super::quantization::align_parameter;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{LayoutOp, PadMode, ScaleLayout};
use tenrec_core::{DType, Result, Scalar, Shape, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Comparison, Indices, IntList, MirrorMode, SliceEntry};

pub fn execute_layout_op(op: &LayoutOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let read_optional_axes = || if call.has_input(1) { call.read_ints(1, "axes") } else { Ok(IntList::new()) };
    let tensor = match *op {
        LayoutOp::ReshapeCopyingZeros => reshape_copying_zeros(x, call.read_ints(1, "shape")?),
        LayoutOp::Flatten { axis } => {
            let axis = if axis == x.rank() as i64 { x.rank() } else { ops::resolve_axis(axis, x.rank())? };
            x.reshape(&<[_; 2]>::from(x.shape().split_at(axis)).map(shape::size))
        }
        LayoutOp::InsertAxes => insert_axes(call, x),
        LayoutOp::RemoveAxes => ops::squeeze(x, &read_optional_axes()?),
        LayoutOp::ReverseAxes => ops::transpose(call, x, &Shape::from_iter((0..x.rank()).rev())),
        LayoutOp::ListAxes { start } => match call.optional_tensor(1)?.filter(|axes| axes.size() > 0) {
            Some(axes) => Ok(axes),
            None => call.create_vector(&Shape::from_iter(start..x.rank()), DType::Int64),
        },
        LayoutOp::Expand => ops::broadcast_to(call, x, &shape::broadcast(x.shape(), &call.read_shape(1)?)?),
        LayoutOp::SliceAxes => slice_axes(call, x),
        LayoutOp::PadAxes(mode) => pad_axes(call, x, mode),
        LayoutOp::CenterCropOrPad => center_crop_or_pad(call, x),
        LayoutOp::SplitIntoChunks { axis, count } => {
            let len = x.shape()[ops::resolve_axis(axis, x.rank())?];
            let get_offset = |index: usize| index.saturating_mul(len.div_ceil(count)).min(len) as i64;
            let sizes = Vec::from_iter((0..count).map(|index| get_offset(index + 1) - get_offset(index)));
            return ops::split(call, x, &sizes, axis).map(wrap_tensors);
        }
        LayoutOp::AlignToAxis { axis } => align_parameter(call, x, &call.tensor(1)?, ScaleLayout::per_axis(axis)),
        LayoutOp::Triangle { is_upper } => keep_triangle(call, x, is_upper),
        LayoutOp::RangeOrEmpty => {
            let [start, limit] = [call.read_scalar(0, "start")?, call.read_scalar(1, "limit")?];
            let step = call.read_scalar(2, "delta")?;
            let is_empty = (step.to_f64() > 0.0 && limit < start) || (step.to_f64() < 0.0 && limit > start);
            ops::range(call, [start, if is_empty { start } else { limit }, step], x.dtype())
        }
        LayoutOp::PixelShuffle { block_size } => shuffle_pixels(call, x, block_size),
    };
    Ok(wrap_tensors([tensor?]))
}

/// Returns the int32 indices `0..len` as a vector.
pub fn create_indices(graph: &GraphBuilder, len: usize) -> Result<Value> {
    ops::sequence(graph, 0.into(), 1.into(), len, DType::Int32)
}

/// Reshapes the `vector` so that it broadcasts along `axis` of a tensor of `rank`.
pub fn reshape_to_axis(vector: &Value, axis: usize, rank: usize) -> Result<Value> {
    vector.reshape(&Shape::from_iter((axis..rank).map(|other| if other == axis { vector.size() } else { 1 })))
}

/// Returns the slices of `x` along `axis` at `get_index(0)`, `get_index(1)` and so on, of which there are `count`.
pub fn gather_at_computed_indices(
    graph: &GraphBuilder,
    x: &Value,
    axis: usize,
    count: usize,
    get_index: &dyn Fn(usize) -> usize,
) -> Result<Value> {
    let indices = ops::generate(graph, &[count], DType::Int32, &mut |index| get_index(index).into())?;
    ops::gather(graph, x, Indices::new(&indices, "Gather", "indices"), axis as i64, 0)
}

fn reshape_copying_zeros(x: &Value, mut dims: IntList) -> Result<Value> {
    for (axis, dim) in dims.iter_mut().enumerate().filter(|(_, dim)| **dim == 0) {
        *dim = *x.shape().get(axis).ok_or_else(|| invalid!("cannot copy dimension {axis} of {x:?}"))? as i64;
    }
    let get_nonzero_size =
        |dims: &mut dyn Iterator<Item = i64>| dims.filter(|&dim| dim > 0).fold(1, i64::saturating_mul);
    // An empty tensor does not determine a -1, so it is inferred from the nonzero dimensions.
    if dims.contains(&0) && x.size() == 0 {
        let inferred = get_nonzero_size(&mut x.shape().iter().map(|&dim| dim as i64))
            / get_nonzero_size(&mut dims.iter().copied());
        dims.iter_mut().filter(|dim| **dim == -1).take(1).for_each(|dim| *dim = inferred);
    }
    let result = ops::reshape(x, &dims)?;
    shape::check(result.shape()).map(|_| result)
}

fn check_distinct(axes: &[usize]) -> Result<()> {
    ensure!((1..axes.len()).all(|end| !axes[..end].contains(&axes[end])), "expected distinct axes, got {axes:?}");
    Ok(())
}

fn insert_axes(call: &Call<'_>, x: &Value) -> Result<Value> {
    let rank = x.rank() + call.tensor(1)?.size();
    ensure!(rank <= shape::MAX_RANK, "rank {rank} exceeds the limit of {}", shape::MAX_RANK);
    let (mut axes, mut shape) = (call.read_axes(1, rank)?, Shape::from(x.shape()));
    check_distinct(&axes)?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    x.reshape(&shape)
}

/// Reads the `count` axes of `x` in input `index`. If it is absent, they are the leading axes.
fn read_listed_axes(call: &Call<'_>, index: usize, x: &Value, count: usize) -> Result<Shape> {
    let axes = if call.has_input(index) { call.read_axes(index, x.rank())? } else { (0..count).collect() };
    ensure!(axes.len() == count && count <= x.rank(), "expected {count} axes of {x:?}, got {axes:?}");
    check_distinct(&axes).map(|()| axes)
}

fn slice_axes(call: &Call<'_>, x: &Value) -> Result<Value> {
    let (starts, ends) = (call.read_ints(1, "starts")?, call.read_ints(2, "ends")?);
    let steps = if call.has_input(4) { call.read_ints(4, "steps")? } else { starts.iter().map(|_| 1).collect() };
    let is_valid = ends.len() == starts.len() && steps.len() == starts.len() && !steps.contains(&0);
    ensure!(
        is_valid,
        "expected an end and a nonzero step for each of the starts {starts:?}, got {ends:?} and {steps:?}"
    );
    let mut entries = vec![SliceEntry::Range { begin: None, end: None, step: 1 }; x.rank()];
    let axes = read_listed_axes(call, 3, x, starts.len())?;
    for (index, &axis) in axes.iter().enumerate() {
        // Unlike in NumPy, a start before the axis selects its first element even with a negative step.
        let begin = Some(starts[index].max(-(x.shape()[axis] as i64)));
        // As in ONNX Runtime, the largest integer is the end of the axis in either direction.
        let end = Some(ends[index]).filter(|&end| end != i64::MAX && end != i64::from(i32::MAX));
        entries[axis] = SliceEntry::Range { begin, end, step: steps[index] };
    }
    if x.rank() != 4 || axes[..] != [1] {
        return ops::strided_slice(call, x, &entries);
    }
    // The channels of images are sliced on the last axis, so that the transposes of the surrounding convolutions cancel.
    entries[1..].rotate_left(1);
    ops::move_axis(call, &ops::strided_slice(call, &ops::move_axis(call, x, 1, -1)?, &entries)?, -1, 1)
}

/// Removes the elements that the negative `amounts` of `axis` stand for, and returns the other amounts.
fn crop_axis(graph: &GraphBuilder, x: &mut Value, axis: usize, amounts: [i64; 2]) -> Result<[usize; 2]> {
    let convert = |amount: i64| amount.clamp(0, shape::MAX_SIZE as i64 + 1) as usize;
    let [before, after] = amounts.map(|amount| convert(amount.saturating_neg()));
    let len = x.shape()[axis].checked_sub(before.saturating_add(after));
    let len = len.ok_or_else(|| invalid!("cannot pad axis {axis} of {x:?} by {amounts:?}"))?;
    *x = ops::narrow(graph, x, axis, before, len)?;
    Ok(amounts.map(convert))
}

fn pad_axes(call: &Call<'_>, x: &Value, mode: PadMode) -> Result<Value> {
    let amounts = call.read_ints(1, "pads")?;
    let count = call.optional_tensor(3)?.map_or(x.rank(), |axes| axes.size());
    ensure!(amounts.len() == 2 * count, "expected {} pads, got {amounts:?}", 2 * count);
    let (mut x, mut paddings) = (x.clone(), vec![[0; 2]; x.rank()]);
    for (index, axis) in read_listed_axes(call, 3, &x, count)?.into_iter().enumerate() {
        paddings[axis] = crop_axis(call, &mut x, axis, [amounts[index], amounts[count + index]])?;
    }
    let is_mirrored_once = paddings.iter().zip(x.shape()).all(|([before, after], dim)| before.max(after) < dim);
    match mode {
        PadMode::Constant => {
            let has_fill = call.optional_tensor(2)?.is_some_and(|fill| fill.size() > 0);
            ops::pad(call, &x, &paddings, if has_fill { call.read_scalar(2, "constant_value")? } else { 0.into() })
        }
        PadMode::Reflect if is_mirrored_once => ops::mirror_pad(call, &x, &paddings, MirrorMode::Reflect),
        _ => {
            paddings.into_iter().enumerate().try_fold(x, |x, (axis, padding)| extend_axis(call, x, axis, padding, mode))
        }
    }
}

/// Pads `axis` with the elements of `x` that `mode` selects.
fn extend_axis(
    graph: &GraphBuilder,
    x: Value,
    axis: usize,
    [before, after]: [usize; 2],
    mode: PadMode,
) -> Result<Value> {
    if [before, after] == [0, 0] {
        return Ok(x);
    }
    let len = x.shape()[axis] as i64;
    ensure!(len > 0, "cannot extend the empty axis {axis} of {x:?}");
    gather_at_computed_indices(
        graph,
        &x,
        axis,
        x.shape()[axis].saturating_add(before).saturating_add(after),
        &|index| {
            let (position, period) = (index as i64 - before as i64, (2 * len - 2).max(1));
            match mode {
                PadMode::Wrap => position.rem_euclid(len) as usize,
                PadMode::Reflect => position.rem_euclid(period).min(period - position.rem_euclid(period)) as usize,
                _ => position.clamp(0, len - 1) as usize,
            }
        },
    )
}

fn center_crop_or_pad(call: &Call<'_>, x: &Value) -> Result<Value> {
    let (sizes, mut x, mut paddings) = (call.read_sizes(1, "shape")?, x.clone(), vec![[0; 2]; x.rank()]);
    for (axis, &size) in read_listed_axes(call, 2, &x, sizes.len())?.into_iter().zip(&sizes) {
        let excess = size as i64 - x.shape()[axis] as i64;
        paddings[axis] = crop_axis(call, &mut x, axis, [excess / 2, excess - excess / 2])?;
    }
    ops::pad(call, &x, &paddings, Scalar::Int(0))
}

fn keep_triangle(call: &Call<'_>, x: &Value, is_upper: bool) -> Result<Value> {
    let &[.., row_count, column_count] = x.shape() else { return Err(invalid!("expected rank 2 or more, got {x:?}")) };
    if x.size() == 0 {
        return Ok(x.clone());
    }
    let rows = create_indices(call, row_count)?.reshape(&[row_count, 1])?;
    let diagonals = ops::sub(call, &create_indices(call, column_count)?, &rows)?;
    let limit = match call.optional_tensor(1)? {
        Some(diagonal) => ops::saturate_to_int32(call, "k", &diagonal)?.reshape(&[])?,
        None => call.int(0)?,
    };
    let comparison = if is_upper { Comparison::GreaterEqual } else { Comparison::LessEqual };
    ops::select(call, &ops::compare(call, comparison, &diagonals, &limit)?, x, &ops::zeros(call, &[], x.dtype())?)
}

fn shuffle_pixels(call: &Call<'_>, x: &Value, block_size: usize) -> Result<Value> {
    let ([batch, channels, height, width], block_len) = (ops::get_dims("x", x)?, block_size.saturating_mul(block_size));
    ensure!(channels.is_multiple_of(block_len), "expected a multiple of {block_len} channels, got {x:?}");
    let blocks = x.reshape(&[batch, channels / block_len, block_size, block_size, height, width])?;
    let shape = [batch, channels / block_len, height.saturating_mul(block_size), width.saturating_mul(block_size)];
    ops::transpose(call, &blocks, &[0, 1, 4, 2, 5, 3])?.reshape(&shape)
}
