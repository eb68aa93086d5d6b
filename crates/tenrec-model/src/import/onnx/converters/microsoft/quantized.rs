//! Converts the ops that have quantized weights, and those whose inputs and outputs are quantized.

use super::fused::add_optional_input;
use crate::graph::{ArrayOp, GatherOp, IntegerProductOp, LayoutOp, MathOp, QuantizationOp, ScaleLayout, ValueId};
use crate::import::onnx::converters::quantized::{
    convert_dynamic_quantize, create_quantize, emit_centered, emit_matmul,
};
use crate::import::onnx::converters::recurrent::emit_lstm;
use crate::import::onnx::converters::window::emit_global_pool;
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Reduction, UnaryOp};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("MatMulNBits", convert_packed_matmul),
    ("GatherBlockQuantized", convert_packed_gather),
    ("MatMulIntegerToFloat", |op| {
        let sums = emit_matmul(op, [[0, 4], [1, 5]])?;
        Ok(add_optional_input(op, emit_rescaled(op, sums, op.input(2)?, op.input(3)?), 6))
    }),
    ("DynamicQuantizeMatMul", |op| {
        let quantized = convert_dynamic_quantize(op)?;
        let (centered, scale) = (quantized[0].with_output(1), quantized[1]);
        let sums = op.emit(IntegerProductOp::MatMul, &[centered, emit_centered(op, op.input(1)?, 3, -1)]);
        Ok(add_optional_input(op, emit_rescaled(op, sums, scale, op.input(2)?), 4))
    }),
    ("QLinearAdd", |op| emit_output(op, op.add(emit_real_input(op, 0)?, emit_real_input(op, 3)?), 6)),
    ("QLinearMul", |op| emit_output(op, op.mul(emit_real_input(op, 0)?, emit_real_input(op, 3)?), 6)),
    ("QLinearSigmoid", |op| emit_output(op, op.unary(UnaryOp::Sigmoid, emit_real_input(op, 0)?), 3)),
    ("QLinearLeakyRelu", |op| {
        emit_output(op, op.binary_scalar(BinaryOp::Prelu, emit_real_input(op, 0)?, op.get_float("alpha", 0.01)?), 3)
    }),
    ("QLinearGlobalAveragePool", |op| match op.get_flag("channels_last", false)? {
        true => Err(unsupported!("channels_last")),
        false => emit_output(op, emit_global_pool(op, Reduction::Mean, emit_real_input(op, 0)?)?, 3),
    }),
];

/// Converts the int32 `sums` of a product to real numbers.
fn emit_rescaled(op: &OnnxOp<'_>, sums: ValueId, input_scale: ValueId, weight_scale: ValueId) -> ValueId {
    op.mul(op.cast_like(sums, input_scale), op.mul(input_scale, weight_scale))
}

/// Dequantizes input `index`, which its scale and its optional zero point follow.
fn emit_real_input(op: &OnnxOp<'_>, index: usize) -> Result<ValueId> {
    let inputs = [op.input(index)?, op.input(index + 1)?].into_iter().chain(op.optional_input(index + 2));
    Ok(op.emit(QuantizationOp::Dequantize(ScaleLayout::per_axis(0)), &Vec::from_iter(inputs)))
}

/// Quantizes `x` to the dtype of input 0, with input `scale_index` and the optional zero point that follows it.
fn emit_output(op: &OnnxOp<'_>, x: ValueId, scale_index: usize) -> Result<ValueId> {
    let zero_point = op.optional_input(scale_index + 1).unwrap_or(op.scalar_like(0, op.input(0)?));
    Ok(op.emit(create_quantize(ScaleLayout::per_axis(0), false), &[x, op.input(scale_index)?, zero_point]))
}

/// Returns the operator that dequantizes rows of `len` elements with the attributes `bits` and `block_size`.
fn create_dequantize(op: &OnnxOp<'_>, block_size: usize, len: Option<usize>) -> Result<QuantizationOp> {
    match op.get_count("bits", Some(4))? {
        bit_width @ (2 | 4 | 8) => Ok(QuantizationOp::DequantizePacked { bit_width, block_size, len }),
        bit_width => Err(unsupported!("bits {bit_width}")),
    }
}

/// The weights are dequantized when the model is loaded, and the product is computed in float32.
fn convert_packed_matmul(op: &OnnxOp<'_>) -> Result<ValueId> {
    // It is the lowest precision that the product may have.
    op.ignore_attributes(&["accuracy_level"]);
    if op.get_flag("weight_prepacked", false)? {
        return Err(unsupported!("weight_prepacked"));
    }
    let ([x, bytes, scales], row_count) = (op.leading_inputs()?, op.get_count("N", None)?);
    let to_rows = |x| op.reshape(x, op.ints(&[row_count as i64, -1]));
    let parameters = Vec::from_iter([bytes, scales].into_iter().chain(op.optional_input(3)).map(to_rows));
    let dequantize = create_dequantize(op, op.get_count("block_size", None)?, Some(op.get_count("K", None)?))?;
    let weights = op.emit(ArrayOp::Transpose, &[op.emit(dequantize, &parameters), op.ints(&[1, 0])]);
    let product = op.emit(MathOp::MatMulOrDot, &[op.cast(x, DType::Float32), weights]);
    Ok(add_optional_input(op, op.cast_like(product, x), 5))
}

/// Gathers rows of a matrix and of its parameters, and dequantizes only those.
fn convert_packed_gather(op: &OnnxOp<'_>) -> Result<ValueId> {
    let axes = [op.get_int("gather_axis", 0)?, op.get_int("quantize_axis", 1)?];
    if !matches!(axes, [0 | -2, 1 | -1]) {
        return Err(unsupported!("gather_axis {} and quantize_axis {}", axes[0], axes[1]));
    }
    let ([data, indices, scales], block_size) = (op.leading_inputs()?, op.get_count("block_size", Some(128))?);
    op.emit(ArrayOp::EnsureShape(Some(vec![None; 2]).into()), &[data]);
    let gather_rows = |x| op.emit(GatherOp::Slices { axis: 0 }, &[x, indices]);
    let parameters = Vec::from_iter([data, scales].into_iter().chain(op.optional_input(3)).map(gather_rows));
    let packed = create_dequantize(op, block_size, None)?;
    let dequantize = if op.accept_widened_inputs() {
        QuantizationOp::Dequantize(ScaleLayout { axis: -1, block_size })
    } else {
        packed
    };
    Ok(op.cast_like(op.emit(dequantize, &parameters), scales))
}

/// The weights are dequantized when the model is loaded. The activations stay float32.
pub fn convert_quantized_lstm(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    // The weights are `[directions, features, gates * hidden]`, with parameters for each direction or each column.
    let dequantize = |index, scale_index| -> Result<ValueId> {
        let align = |x| op.emit(LayoutOp::ReshapeCopyingZeros, &[x, op.ints(&[0, 1, -1])]);
        let inputs = [op.input(index)?, align(op.input(scale_index)?), align(op.input(scale_index + 1)?)];
        Ok(op.move_axis(op.emit(QuantizationOp::Dequantize(ScaleLayout::per_axis(0)), &inputs), 1, 2))
    };
    emit_lstm(op, [dequantize(1, 8)?, dequantize(2, 10)?])
}
