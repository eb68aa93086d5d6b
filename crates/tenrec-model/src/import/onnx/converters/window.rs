//! Converts the convolutions and pools.
//!
//! ONNX's tensors have their channels first, so each op is wrapped in transposes, which the planner cancels. The
//! transposes of constant filters are folded when the model is loaded.

use crate::graph::{ArrayOp, LayoutOp, MathOp, PoolReduction, SpatialOp, ValueId, WindowOp};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, list_outputs};
use tenrec_core::{Result, Shape, ensure};
use tenrec_ops::{BinaryOp, Padding, Reduction, Rounding, UnaryOp, WindowOptions};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("Conv", convert_conv),
    ("ConvTranspose", |op| {
        let operator = SpatialOp::ConvTranspose {
            options: get_window_options(op)?,
            group_count: get_group_count(op)?,
            output_padding: op.get_sizes("output_padding")?,
            output_dims: op.get_sizes("output_shape")?,
        };
        convert_convolution(op, |inputs| op.emit(operator, &inputs))
    }),
    ("AveragePool", |op| {
        emit_pool(op, PoolReduction::Average { counts_padding: op.get_flag("count_include_pad", false)? }, op.input(0)?)
    }),
    ("LpPool", |op| convert_norm(op, |powers| emit_pool(op, PoolReduction::Sum, powers))),
    ("GlobalAveragePool", |op| emit_global_pool(op, Reduction::Mean, op.input(0)?)),
    ("GlobalMaxPool", |op| emit_global_pool(op, Reduction::Max, op.input(0)?)),
    ("GlobalLpPool", |op| convert_norm(op, |powers| emit_global_pool(op, Reduction::Sum, powers))),
    ("MaxUnpool", |op| {
        let operator = SpatialOp::MaxUnpool { size: get_window_size(op)?, options: get_window_options(op)? };
        Ok(op.emit(operator, &op.list_inputs(2, 3)?))
    }),
    ("Col2Im", |op| Ok(op.emit(SpatialOp::SumPatches(get_window_options(op)?), &op.leading_inputs::<3>()?))),
];

pub fn convert_conv(op: &OnnxOp<'_>) -> Result<ValueId> {
    let (options, group_count) = (get_window_options(op)?, Some(get_group_count(op)?));
    convert_convolution(op, |inputs| op.emit(WindowOp::Conv { options, group_count }, &inputs))
}

pub fn get_group_count(op: &OnnxOp<'_>) -> Result<usize> {
    op.get_count("group", Some(1))
}

fn get_window_size(op: &OnnxOp<'_>) -> Result<Shape> {
    let size = op.get_sizes("kernel_shape")?;
    ensure!(!size.is_empty(), "expected attribute kernel_shape, which is missing");
    Ok(size)
}

/// Reads the attributes `strides`, `dilations`, `pads` and `auto_pad`.
pub fn get_window_options(op: &OnnxOp<'_>) -> Result<WindowOptions> {
    let pads = op.get_sizes("pads")?;
    ensure!(pads.len().is_multiple_of(2), "expected an even number of pads, got {pads:?}");
    let (before, after) = pads.split_at(pads.len() / 2);
    let explicit = match pads.is_empty() {
        true => Padding::Valid,
        false => Padding::Explicit(before.iter().zip(after).map(|(&before, &after)| [before, after]).collect()),
    };
    let (valid, upper, lower) = (&Padding::Valid, &Padding::Same, &Padding::SameLower);
    let choices =
        [("NOTSET", &explicit), ("", &explicit), ("VALID", valid), ("SAME_UPPER", upper), ("SAME_LOWER", lower)];
    let padding = op.get_choice("auto_pad", &choices)?.clone();
    Ok(WindowOptions {
        strides: op.get_sizes("strides")?,
        dilations: op.get_sizes("dilations")?,
        padding,
        ..Default::default()
    })
}

/// Emits the `[a, b, window...]` `filter` as `[window..., b, a]`, after checking it against `kernel_shape`.
pub fn emit_transposed_filter(op: &OnnxOp<'_>, mut filter: ValueId) -> Result<ValueId> {
    let size = op.get_sizes("kernel_shape")?;
    if !size.is_empty() {
        let expected = [None, None].into_iter().chain(size.into_iter().map(Some)).collect();
        filter = op.emit(ArrayOp::EnsureShape(Some(expected).into()), &[filter]);
    }
    Ok(op.move_axis(op.move_axis(filter, 1, -1), 0, -1))
}

/// Calls `emit_product` with the input and the filter in channels-last order, and adds the optional bias.
fn convert_convolution(op: &OnnxOp<'_>, emit_product: impl FnOnce([ValueId; 2]) -> ValueId) -> Result<ValueId> {
    op.with_channels_last(op.input(0)?, true, |x| {
        let product = emit_product([x, emit_transposed_filter(op, op.input(1)?)?]);
        Ok(op.optional_input(2).map_or(product, |bias| op.add(product, bias)))
    })
}

fn emit_pool(op: &OnnxOp<'_>, reduction: PoolReduction, x: ValueId) -> Result<ValueId> {
    let rounding = if op.get_flag("ceil_mode", false)? { Rounding::Ceil } else { Rounding::Floor };
    let options = WindowOptions { rounding, ..get_window_options(op)? };
    Ok(op.emit(SpatialOp::Pool { reduction, size: get_window_size(op)?, options }, &[x]))
}

pub fn convert_max_pool(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let is_column_major = op.get_flag("storage_order", false)?;
    let reduction =
        if op.has_output(1) { PoolReduction::MaxWithIndices { is_column_major } } else { PoolReduction::Max };
    Ok(list_outputs(emit_pool(op, reduction, op.input(0)?)?, 2))
}

pub fn emit_global_pool(op: &OnnxOp<'_>, reduction: Reduction, x: ValueId) -> Result<ValueId> {
    let axes = op.binary_scalar(BinaryOp::Sub, op.emit(LayoutOp::ListAxes { start: 2 }, &[x]), 1);
    op.with_channels_last(x, true, |x| Ok(op.emit(MathOp::Reduce { reduction, keeps_dims: true }, &[x, axes])))
}

/// Emits the norm whose order is the attribute `p`. `emit_sums` adds the powers of each window.
fn convert_norm(op: &OnnxOp<'_>, emit_sums: impl FnOnce(ValueId) -> Result<ValueId>) -> Result<ValueId> {
    let (magnitudes, order) = (op.unary(UnaryOp::Abs, op.input(0)?), op.get_count("p", Some(2))?);
    let sums = emit_sums(op.binary_scalar(BinaryOp::Pow, magnitudes, order))?;
    Ok(op.binary_scalar(BinaryOp::Pow, sums, 1.0 / order as f64))
}
