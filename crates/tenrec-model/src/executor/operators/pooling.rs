//! Executes pools of channels-first tensors, with dilation, counted padding and indices, and their inverses.

use super::gather::scatter_rows;
use super::layout::{create_indices, reshape_to_axis};
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::PoolReduction;
use tenrec_core::{DType, PoolOp, Result, Scalar, Shape, WindowAxis, ensure, shape, unsupported};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{
    self as ops, BinaryOp, Combiner, Comparison, DataFormat, Padding, Rounding, StridedView, WindowOptions,
};

/// The maximum size along one axis of a window that is lowered to one node for each tap.
const MAX_UNROLLED_TAPS: usize = 1 << 12;

/// The windows along one spatial axis.
struct PoolAxis {
    window: WindowAxis,
    input_len: usize,
    output_len: usize,
    /// The declared padding after the input. A window that rounding adds extends past it.
    padding_after: usize,
}

impl PoolAxis {
    /// The padding before and after the input with which every window is in bounds.
    fn get_covering_padding(&self) -> [usize; 2] {
        let end = self.window.get_input_range(0..self.output_len.max(1)).end;
        [self.window.pad as usize, (end - self.input_len as isize).max(0) as usize]
    }

    /// The number of taps of window `index` inside the input and, with `counts_padding`, its declared padding.
    fn count_taps(&self, index: usize, counts_padding: bool) -> usize {
        let padded_len = self.window.pad as usize + self.input_len + self.padding_after;
        match counts_padding {
            true => WindowAxis { pad: 0, ..self.window }.get_valid_taps(index, padded_len).len(),
            false => self.window.get_valid_taps(index, self.input_len).len(),
        }
    }

    /// Returns, for each tap, the element of `x` along `axis` that it reads in each window, or `fill`.
    fn list_taps(&self, graph: &GraphBuilder, x: &Value, axis: usize, fill: Scalar) -> Result<Vec<Value>> {
        let WindowAxis { size, stride, dilation, .. } = self.window;
        if size > MAX_UNROLLED_TAPS {
            return Err(unsupported!(
                "expected at most {MAX_UNROLLED_TAPS} taps with dilations or indices, got {size}"
            ));
        }
        let mut paddings = vec![[0; 2]; x.rank()];
        paddings[axis] = self.get_covering_padding();
        let padded = graph.pad(x, &paddings, fill)?;
        let view = |tap| StridedView::new(padded.shape()).slice(axis, tap * dilation, self.output_len, stride as isize);
        (0..size).map(|tap| view(tap).apply(graph, &padded)).collect()
    }
}

fn resolve_axes(input_dims: &[usize], size: &[usize], options: &WindowOptions) -> Result<Vec<PoolAxis>> {
    let (windows, output_dims) = (options.get_windows(input_dims, size)?, options.get_output_dims(input_dims, size)?);
    let create_axis = |(index, window): (usize, WindowAxis)| {
        let (input_len, mut output_len) = (input_dims[index], output_dims[index]);
        if options.rounding == Rounding::Ceil && output_len > 0 {
            output_len -= usize::from(window.get_input_position(output_len - 1, 0) >= input_len as isize);
        }
        let mut axis = PoolAxis { window, input_len, output_len, padding_after: 0 };
        axis.padding_after = match &options.padding {
            Padding::Valid => 0,
            Padding::Explicit(paddings) => paddings[index][1],
            _ => axis.get_covering_padding()[1],
        };
        axis
    };
    Ok(windows.into_iter().enumerate().map(create_axis).collect())
}

pub fn compute_pool(
    call: &Call<'_>,
    reduction: PoolReduction,
    size: &[usize],
    options: &WindowOptions,
) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    ops::check_min_rank("x", x, 3)?;
    let axes = resolve_axes(&x.shape()[2..], size, options)?;
    if axes.iter().any(|axis| axis.output_len == 0) {
        let shape = Shape::from_iter(x.shape()[..2].iter().copied().chain(axes.iter().map(|axis| axis.output_len)));
        return Ok(wrap_tensors([call.full(0, &shape, x.dtype())?, call.full(0, &shape, DType::Int64)?]));
    }
    let has_kernel = axes.len() <= 3 && axes.iter().all(|axis| axis.window.dilation == 1);
    let call_kernel = |op| {
        let padding = Padding::Explicit(axes.iter().map(PoolAxis::get_covering_padding).collect());
        let (rounding, data_format) = (Rounding::Floor, DataFormat::ChannelsFirst);
        ops::pool(call, op, x, size, &WindowOptions { padding, rounding, data_format, ..options.clone() })
    };
    let result = match reduction {
        PoolReduction::Max if has_kernel => call_kernel(PoolOp::Max)?,
        PoolReduction::Max => return find_maxima(call, x, &axes, false),
        PoolReduction::MaxWithIndices { is_column_major } => return find_maxima(call, x, &axes, is_column_major),
        _ if has_kernel => rescale_windows(call, call_kernel(PoolOp::Average)?, true, &axes, reduction)?,
        _ => {
            ops::check_float("x", x)?;
            let sum_axis =
                |x, (axis, index): (&PoolAxis, _)| ops::add_n(call, &axis.list_taps(call, &x, index, 0.into())?);
            rescale_windows(call, axes.iter().zip(2..).try_fold(x.clone(), sum_axis)?, false, &axes, reduction)?
        }
    };
    Ok(wrap_tensors([result]))
}

/// Converts `pooled` to the sums or the averages of `reduction`. It has the mean of the taps inside the input if
/// `has_means`, and otherwise their sum.
fn rescale_windows(
    graph: &GraphBuilder,
    pooled: Value,
    has_means: bool,
    axes: &[PoolAxis],
    reduction: PoolReduction,
) -> Result<Value> {
    axes.iter().zip(2..).try_fold(pooled, |pooled, (axis, axis_index)| {
        let get_factor = |index| {
            let divisor = match reduction {
                PoolReduction::Average { counts_padding } => axis.count_taps(index, counts_padding).max(1),
                _ => 1,
            };
            (if has_means { axis.count_taps(index, false) } else { 1 }) as f64 / divisor as f64
        };
        if (0..axis.output_len).all(|index| get_factor(index) == 1.0) {
            return Ok(pooled);
        }
        let factors = ops::generate(graph, &[axis.output_len], pooled.dtype(), &mut |index| get_factor(index).into())?;
        ops::mul(graph, &pooled, &reshape_to_axis(&factors, axis_index, pooled.rank())?)
    })
}

/// Returns the first maximum of each window and its offset, by reducing one axis at a time from the last.
fn find_maxima(graph: &GraphBuilder, x: &Value, axes: &[PoolAxis], is_column_major: bool) -> Result<RuntimeValues> {
    let mut order = Shape::from_iter(0..x.rank());
    if is_column_major {
        order[2..].reverse();
    }
    let stored_shape = Shape::from_iter(order.iter().map(|&axis| x.shape()[axis]));
    let mut offsets = graph.transpose(&create_indices(graph, x.size())?.reshape(&stored_shape)?, &order)?;
    let mut values = x.clone();
    for (index, axis) in axes.iter().enumerate().rev() {
        let value_taps = axis.list_taps(graph, &values, index + 2, 0.into())?;
        let offset_taps = axis.list_taps(graph, &offsets, index + 2, Scalar::Int(-1))?;
        (values, offsets) = (value_taps[0].clone(), offset_taps[0].clone());
        for (tap_values, tap_offsets) in value_taps.iter().zip(&offset_taps).skip(1) {
            let compare_with_zero = |comparison, offsets| ops::compare(graph, comparison, offsets, &graph.int(0)?);
            let is_greater = ops::compare(graph, Comparison::Greater, tap_values, &values)?;
            let is_better =
                ops::binary(graph, BinaryOp::LogicalOr, &is_greater, &compare_with_zero(Comparison::Less, &offsets)?)?;
            let is_inside = compare_with_zero(Comparison::GreaterEqual, tap_offsets)?;
            let is_taken = ops::binary(graph, BinaryOp::LogicalAnd, &is_better, &is_inside)?;
            values = ops::select(graph, &is_taken, tap_values, &values)?;
            offsets = ops::select(graph, &is_taken, tap_offsets, &offsets)?;
        }
    }
    Ok(wrap_tensors([values, graph.cast(&offsets, DType::Int64)?]))
}

pub fn compute_max_unpool(call: &Call<'_>, size: &[usize], options: &WindowOptions) -> Result<Value> {
    let (x, indices) = (call.tensor(0)?, call.tensor(1)?);
    ops::check_rank("x", &x, size.len() + 2)?;
    ops::check_shape("indices", &indices, x.shape())?;
    let mut shape = Shape::from(x.shape());
    for (index, axis) in resolve_axes(size, size, options)?.iter().enumerate() {
        let padded_len =
            x.shape()[index + 2].saturating_sub(1).saturating_mul(axis.window.stride).saturating_add(size[index]);
        shape[index + 2] = padded_len.saturating_sub(axis.window.pad as usize + axis.padding_after);
    }
    if call.has_input(2) && call.read_shape(2)? != shape {
        // ONNX's specification and ONNX Runtime disagree on which of the two shapes the offsets refer to.
        return Err(unsupported!("expected the output_shape {shape:?}, got {:?}", call.read_shape(2)?));
    }
    let (zeros, indices) = (call.full(0, &shape, x.dtype())?, ops::saturate_to_int32(call, "indices", &indices)?);
    let offsets = call.flatten_checked_indices(&indices, &[[0, zeros.size() as i32 - 1]], "MaxUnpool", "indices")?;
    scatter_rows(call, None, &zeros, [zeros.size(), 1], &offsets, &x)
}

pub fn sum_patches(call: &Call<'_>, options: &WindowOptions) -> Result<Value> {
    let (columns, image_dims, size) = (call.tensor(0)?, call.read_shape(1)?, call.read_shape(2)?);
    let ([batch, row_count, window_count], axes) =
        (ops::get_dims("input", &columns)?, resolve_axes(&image_dims, &size, options)?);
    let output_dims = Shape::from_iter(axes.iter().map(|axis| axis.output_len));
    let (tap_count, expected_windows) = (shape::size(&size), shape::size(&output_dims));
    let is_valid = row_count.is_multiple_of(tap_count) && window_count == expected_windows;
    ensure!(is_valid, "expected [batch, channels * {tap_count}, {expected_windows}] for the input, got {columns:?}");
    let [tap_strides, window_strides] = [&size, &output_dims].map(|dims| shape::strides(dims));
    // The scatter skips the row -1 of a tap in the padding.
    let rows = ops::generate(call, &[tap_count, window_count], DType::Int32, &mut |index| {
        let offset = axes.iter().enumerate().try_fold(0, |offset, (axis_index, axis)| {
            let tap = index / window_count / tap_strides[axis_index] % size[axis_index];
            let window = index % window_count / window_strides[axis_index] % axis.output_len;
            let position = usize::try_from(axis.window.get_input_position(window, tap)).ok();
            Some(offset * axis.input_len + position.filter(|&position| position < axis.input_len)?)
        });
        offset.map_or(Scalar::Int(-1), Scalar::from)
    })?;
    ops::check_numeric("input", &columns)?;
    let (channels, pixel_count) = (row_count / tap_count, shape::size(&image_dims));
    let plane_count = batch.saturating_mul(channels);
    let updates = call.transpose(&columns.reshape(&[plane_count, rows.size()])?, &[1, 0])?;
    let zeros = call.full(0, &[pixel_count, plane_count], columns.dtype())?;
    let sums = scatter_rows(call, Some(Combiner::Sum), &zeros, [pixel_count, plane_count], &rows, &updates)?;
    call.transpose(&sums, &[1, 0])?.reshape(&ops::concat_dims(&[&[batch, channels], &image_dims]))
}
