//! Executes the operators that create, measure and rearrange tensors.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::ArrayOp;
use crate::summary::{PartialShape, TensorSpec, to_partial_shape};
use tenrec_core::{DType, Result, Scalar, Shape, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, Comparison, MaskedSlice};

pub fn execute_array_op(op: &ArrayOp, call: &Call<'_>) -> Result<RuntimeValues> {
    Ok(match *op {
        ArrayOp::IntegerVector(ref values) => wrap_tensors([call.from_slice(values, &[values.len()], DType::Int64)?]),
        ArrayOp::AlignRanks { axis } => {
            let inputs = call.tensors_from(0)?;
            let rank = inputs.iter().map(Value::rank).max().unwrap_or(0);
            let expand = |x: Value| (x.rank()..rank).try_fold(x, |x, _| ops::expand_dims(&x, axis));
            wrap_tensors(inputs.into_iter().map(expand).collect::<Result<Vec<_>>>()?)
        }
        ArrayOp::Unstack { axis, expected_count } => {
            let slices = ops::unstack(call, &call.tensor(0)?, axis)?;
            let expected = expected_count.unwrap_or(slices.len());
            ensure!(slices.len() == expected, "expected {expected} slices along axis {axis}, got {}", slices.len());
            wrap_tensors(slices)
        }
        ArrayOp::SplitEvenly { count } => {
            wrap_tensors(ops::split_evenly(call, &call.tensor(0)?, count, call.read_int(1, "axis")?)?)
        }
        ArrayOp::Split => {
            wrap_tensors(ops::split(call, &call.tensor(0)?, &call.read_ints(1, "sizes")?, call.read_int(2, "axis")?)?)
        }
        _ => wrap_tensors([compute_single_output(op, call, &call.tensor(0)?)?]),
    })
}

/// Executes an `op` that has one output. `x` is its first input.
fn compute_single_output(op: &ArrayOp, call: &Call<'_>, x: &Value) -> Result<Value> {
    match *op {
        ArrayOp::Shape { start, end, dtype } => {
            let rank = x.rank() as i64;
            let [start, end] =
                [start, end.unwrap_or(rank)].map(|bound| if bound < 0 { bound + rank } else { bound }.clamp(0, rank));
            call.create_vector(&x.shape()[start as usize..end.max(start) as usize], dtype)
        }
        ArrayOp::Size(dtype) => call.scalar(x.size(), dtype),
        ArrayOp::Rank => call.int(x.rank() as i32),
        ArrayOp::BroadcastShapes => ops::broadcast_shapes(call, x, &call.tensor(1)?),
        ArrayOp::Zeros(dtype) => ops::zeros(call, &call.read_shape(0)?, dtype),
        ArrayOp::ZerosLike => ops::zeros(call, x.shape(), x.dtype()),
        ArrayOp::OnesLike => call.full(1, x.shape(), x.dtype()),
        ArrayOp::Range => ops::range(call, read_range_bounds(call)?, x.dtype()),
        ArrayOp::LenientRange => create_lenient_range(call, x.dtype()),
        ArrayOp::LinSpace => ops::linspace(
            call,
            call.read_float(0, "start")?,
            call.read_float(1, "stop")?,
            call.read_size(2, "num")?,
            x.dtype(),
        ),
        ArrayOp::OneHot { axis } => {
            ops::one_hot(call, x, call.read_size(1, "depth")?, call.promoted_pair(2)?.each_ref(), axis)
        }
        ArrayOp::Diag => ops::diag(call, x),
        ArrayOp::BandPart => keep_band(call, x),
        ArrayOp::EnsureShape(ref shape) => check_shape(call, x, shape),
        ArrayOp::Reshape { kept_rank } => reshape_trailing_dims(x, kept_rank, &call.read_ints(1, "shape")?),
        ArrayOp::MergeLeadingDims => {
            split_leading_dims(x, 2).and_then(|[leading, rest]| x.reshape(&[&[shape::size(leading)], rest].concat()))
        }
        ArrayOp::SplitLeadingDim => {
            x.reshape(&[split_leading_dims(&call.tensor(1)?, 2)?[0], split_leading_dims(x, 1)?[1]].concat())
        }
        ArrayOp::ExpandDims => ops::expand_dims(x, call.read_int(1, "axis")?),
        ArrayOp::Squeeze { ref axes } => ops::squeeze(x, axes),
        ArrayOp::Transpose => ops::transpose(call, x, &call.read_axes(1, x.rank())?),
        ArrayOp::MoveAxis { from, to } => ops::move_axis(call, x, from, to),
        ArrayOp::Tile => ops::tile(call, x, &call.read_sizes(1, "multiples")?),
        ArrayOp::RepeatSlices { axis, count } => repeat_slices(call, x, axis, count),
        ArrayOp::BroadcastTo => ops::broadcast_to(call, x, &call.read_shape(1)?),
        ArrayOp::Reverse => reverse_axes(call, x),
        ArrayOp::Pad => pad_with_constant(call, x),
        ArrayOp::MirrorPad(mode) => ops::mirror_pad(call, x, &call.read_pairs(1, "paddings")?, mode),
        ArrayOp::SpaceToBatch => {
            ops::space_to_batch(call, x, &call.read_sizes(1, "block_shape")?, &call.read_pairs(2, "paddings")?)
        }
        ArrayOp::BatchToSpace => {
            ops::batch_to_space(call, x, &call.read_sizes(1, "block_shape")?, &call.read_pairs(2, "crops")?)
        }
        ArrayOp::SpaceToDepth { block_size, format } => ops::space_to_depth(call, x, block_size, format),
        ArrayOp::DepthToSpace { block_size, format } => ops::depth_to_space(call, x, block_size, format),
        ArrayOp::Concat => ops::concat(call, &call.promoted_tensors_from(1)?, call.read_int(0, "axis")?),
        ArrayOp::Stack { axis, ignores_unit_dims } => stack_inputs(call, axis, ignores_unit_dims),
        ArrayOp::Slice => ops::slice(call, x, &call.read_ints(1, "begin")?, &call.read_ints(2, "size")?),
        ArrayOp::StaticSlice(ref entries) => ops::strided_slice(call, x, entries),
        ArrayOp::StridedSlice { ref masks } => slice_with_masks(call, x, **masks),
        _ => Err(tenrec_core::Error::Internal(format!("{op:?} does not have one input and one output"))),
    }
}

fn read_range_bounds(call: &Call<'_>) -> Result<[Scalar; 3]> {
    Ok([call.read_scalar(0, "start")?, call.read_scalar(1, "limit")?, call.read_scalar(2, "delta")?])
}

fn create_lenient_range(call: &Call<'_>, dtype: DType) -> Result<Value> {
    let [start, limit, step] = read_range_bounds(call)?.map(Scalar::to_f64);
    let step = if step == 1.0 && limit < start { -1.0 } else { step };
    let len = ops::get_range_len([start, limit, step].map(Scalar::from), DType::Float64);
    let len =
        len.ok_or_else(|| invalid!("a step of {step} from {start} does not reach {limit} within the size limit"))?;
    ops::sequence(call, start.into(), step.into(), len, dtype)
}

fn keep_band(call: &Call<'_>, x: &Value) -> Result<Value> {
    let &[.., row_count, column_count] = x.shape() else { return Err(invalid!("expected rank 2 or more, got {x:?}")) };
    let create_indices = |len| ops::sequence(call, 0.into(), 1.into(), len, DType::Int32);
    let [rows, columns] = [create_indices(row_count)?.reshape(&[row_count, 1])?, create_indices(column_count)?];
    let is_in_band = |a, b, index, name| {
        let max_distance = i32::try_from(call.read_int(index, name)?).ok().filter(|&count| count >= 0);
        ops::compare(call, Comparison::LessEqual, &ops::sub(call, a, b)?, &call.int(max_distance.unwrap_or(i32::MAX))?)
    };
    let (lower, upper) = (is_in_band(&rows, &columns, 1, "num_lower")?, is_in_band(&columns, &rows, 2, "num_upper")?);
    ops::select(call, &ops::binary(call, BinaryOp::LogicalAnd, &lower, &upper)?, x, &ops::zeros(call, &[], x.dtype())?)
}

fn check_shape(call: &Call<'_>, x: &Value, shape: &Option<PartialShape>) -> Result<Value> {
    let shape =
        if call.inputs.len() > 1 { Some(to_partial_shape(&call.read_ints(1, "shape")?)) } else { shape.clone() };
    let expected = TensorSpec { name: String::new(), dtype: Some(x.dtype()), shape };
    ensure!(expected.admits(x.shape()), "expected {expected}, got {x:?}");
    Ok(x.clone())
}

/// Returns the first `count` dimensions of `x`, and the others.
fn split_leading_dims(x: &Value, count: usize) -> Result<[&[usize]; 2]> {
    ops::check_min_rank("x", x, count).map(|()| x.shape().split_at(count).into())
}

fn reshape_trailing_dims(x: &Value, kept_rank: usize, dims: &[i64]) -> Result<Value> {
    let [kept, trailing] = split_leading_dims(x, kept_rank)?;
    // The kept dimensions may be empty, so a -1 is inferred from the trailing ones alone.
    let known_size = dims.iter().filter(|&&dim| dim != -1).fold(1i64, |size, &dim| size.saturating_mul(dim));
    let inferred = (shape::size(trailing) as i64).checked_div(known_size).filter(|_| kept.contains(&0)).unwrap_or(-1);
    let dims = dims.iter().map(|&dim| if dim == -1 { inferred } else { dim });
    ops::reshape(x, &ops::IntList::from_iter(kept.iter().map(|&dim| dim as i64).chain(dims)))
}

fn repeat_slices(call: &Call<'_>, x: &Value, axis: usize, count: usize) -> Result<Value> {
    let [outer, len, inner] = shape::split_at_axis(x.shape(), ops::resolve_axis(axis as i64, x.rank())?);
    let mut shape = Shape::from(x.shape());
    shape[axis] = len.saturating_mul(count);
    ops::broadcast_to(call, &x.reshape(&[outer, len, 1, inner])?, &[outer, len, count, inner])?.reshape(&shape)
}

fn reverse_axes(call: &Call<'_>, x: &Value) -> Result<Value> {
    let mut axes = call.read_ints(1, "axes")?;
    if call.tensor(1)?.dtype() == DType::Bool {
        axes = (0..).zip(axes).filter(|&(_, flag)| flag != 0).map(|(axis, _)| axis).collect();
    }
    ops::reverse(call, x, &axes)
}

fn pad_with_constant(call: &Call<'_>, x: &Value) -> Result<Value> {
    let paddings = call.read_pairs(1, "paddings")?;
    match call.optional_tensor(2)? {
        None => ops::pad(call, x, &paddings, 0.into()),
        Some(fill) if fill.dtype().is_real() => ops::pad(call, x, &paddings, call.read_scalar(2, "constant_values")?),
        Some(fill) => {
            let is_original = ops::pad(call, &call.full(1, x.shape(), DType::Bool)?, &paddings, 0.into())?;
            ops::select(call, &is_original, &ops::pad(call, x, &paddings, 0.into())?, &fill.reshape(&[])?)
        }
    }
}

fn stack_inputs(call: &Call<'_>, axis: i64, ignores_unit_dims: bool) -> Result<Value> {
    let mut parts = call.promoted_tensors_from(0)?;
    let first = parts[0].clone();
    for part in parts.iter_mut().filter(|part| ignores_unit_dims && part.shape() != first.shape()) {
        if ops::squeeze(part, &[])?.shape() == ops::squeeze(&first, &[])?.shape() {
            *part = part.reshape(first.shape())?;
        }
    }
    ops::stack(call, &parts, axis)
}

fn slice_with_masks(call: &Call<'_>, x: &Value, masks: [i64; 5]) -> Result<Value> {
    let [begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask] = masks;
    let (begin, end, strides) =
        (&call.read_ints(1, "begin")?, &call.read_ints(2, "end")?, &call.read_ints(3, "strides")?);
    let slice =
        MaskedSlice { begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask };
    ops::strided_slice(call, x, &slice.decode()?)
}
