//! Converts the ops of affine quantization. Integer products are exact, as ONNX specifies them.

use super::elementwise::FLOAT8_ATTRIBUTES;
use super::layout::emit_aligned;
use super::window::{emit_transposed_filter, get_group_count, get_window_options};
use crate::graph::{IntegerProductOp, QuantizationOp, ScaleLayout, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp};
use tenrec_core::{DType, Result};
use tenrec_ops::BinaryOp;

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("QuantizeLinear", |op| {
        op.ignore_attributes(FLOAT8_ATTRIBUTES);
        let ([x, scale], dtype) = (op.leading_inputs()?, op.find_dtype("output_dtype")?.unwrap_or(DType::Uint8));
        let scale = op.find_dtype("precision")?.map_or(scale, |dtype| op.cast(scale, dtype));
        let zero_point = op.optional_input(2).map_or_else(|| op.emit_scalar(0, dtype), Ok)?;
        Ok(op.emit(create_quantize(get_scale_layout(op)?, false), &[x, scale, zero_point]))
    }),
    ("DequantizeLinear", |op| {
        op.accept_widened_inputs();
        let [x, scale] = op.leading_inputs()?;
        let scale = op.find_dtype("output_dtype")?.map_or(scale, |dtype| op.cast(scale, dtype));
        let inputs = Vec::from_iter([x, scale].into_iter().chain(op.optional_input(2)));
        Ok(op.emit(QuantizationOp::Dequantize(get_scale_layout(op)?), &inputs))
    }),
    ("MatMulInteger", |op| emit_matmul(op, [[0, 2], [1, 3]])),
    ("QLinearMatMul", |op| {
        let sums = emit_matmul(op, [[0, 2], [3, 5]])?;
        emit_requantize(op, sums, emit_aligned(op, op.input(1)?, sums, -2))
    }),
    ("ConvInteger", |op| op.with_channels_last(op.input(0)?, true, |x| emit_conv(op, x, [1, 3]))),
    ("QLinearConv", |op| {
        op.with_channels_last(op.input(0)?, true, |x| {
            let sums = emit_conv(op, x, [3, 5])?;
            emit_requantize(op, op.optional_input(8).map_or(sums, |bias| op.add(sums, bias)), op.input(1)?)
        })
    }),
];

fn get_scale_layout(op: &OnnxOp<'_>) -> Result<ScaleLayout> {
    Ok(ScaleLayout { axis: op.get_int("axis", 1)?, block_size: op.find_size("block_size")?.unwrap_or(0) })
}

pub fn create_quantize(layout: ScaleLayout, is_scale_inverted: bool) -> QuantizationOp {
    QuantizationOp::Quantize { layout, bounds: None, is_scale_inverted }
}

pub fn convert_dynamic_quantize(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let x = op.input(0)?;
    let range = op.emit(QuantizationOp::FitRange { first_axis: 0, dtype: DType::Uint8, is_symmetric: false }, &[x]);
    let [scale, zero_point] = [0, 1].map(|index| op.reshape(range.with_output(index), op.ints(&[])));
    Ok(vec![op.emit(create_quantize(ScaleLayout::per_axis(0), false), &[x, scale, zero_point]), scale, zero_point])
}

/// Emits the 8-bit `x` minus the optional input `zero_point_index` as float32. A vector zero point is along `axis`.
pub fn emit_centered(op: &OnnxOp<'_>, x: ValueId, zero_point_index: usize, axis: i64) -> ValueId {
    let x = op.emit(IntegerProductOp::WidenBytes, &[x]);
    op.optional_input(zero_point_index).map_or(x, |zero_point| {
        op.binary(BinaryOp::Sub, x, emit_aligned(op, op.emit(IntegerProductOp::WidenBytes, &[zero_point]), x, axis))
    })
}

/// Emits the int32 product. `operands` has the input indices of each matrix and of its zero point.
pub fn emit_matmul(op: &OnnxOp<'_>, operands: [[usize; 2]; 2]) -> Result<ValueId> {
    let [[a, a_zero_point], [b, b_zero_point]] = operands;
    let inputs = [emit_centered(op, op.input(a)?, a_zero_point, -2), emit_centered(op, op.input(b)?, b_zero_point, -1)];
    Ok(op.emit(IntegerProductOp::MatMul, &inputs))
}

/// Emits the int32 convolution of the channels-last `x` with the filter and the zero point at the given input indices.
fn emit_conv(op: &OnnxOp<'_>, x: ValueId, [filter, zero_point]: [usize; 2]) -> Result<ValueId> {
    let filter = emit_centered(op, emit_transposed_filter(op, op.input(filter)?)?, zero_point, -1);
    let conv = IntegerProductOp::Conv { options: get_window_options(op)?, group_count: get_group_count(op)? };
    Ok(op.emit(conv, &[emit_centered(op, x, 2, -1), filter]))
}

/// Quantizes the int32 `sums` of a QLinear op, which has its weight scale, output scale and zero point in inputs 4, 6
/// and 7.
fn emit_requantize(op: &OnnxOp<'_>, sums: ValueId, input_scale: ValueId) -> Result<ValueId> {
    let scales = [input_scale, op.input(4)?, op.input(6)?];
    let [input_scale, weight_scale, output_scale] = scales.map(|scale| op.cast(scale, DType::Float32));
    let multiplier = op.binary(BinaryOp::Div, op.mul(input_scale, weight_scale), output_scale);
    Ok(op.emit(create_quantize(ScaleLayout::per_axis(-1), true), &[sums, multiplier, op.input(7)?]))
}
