//! Converts the ops that fuse a product, a sum or an embedding with an activation or a normalization.

use crate::graph::{ArrayOp, GatherOp, MathOp, TransformerOp, ValueId};
use crate::import::onnx::converters::elementwise::{emit_activation, emit_hard_sigmoid, emit_scaled, emit_swish};
use crate::import::onnx::converters::layout::{emit_dim, emit_iota};
use crate::import::onnx::converters::neural::{convert_gemm, emit_rotary_embedding};
use crate::import::onnx::converters::window::convert_conv;
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, require};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Comparison, Reduction};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("Gelu", |op| emit_activation(op, "gelu", op.input(0)?)),
    ("BiasGelu", |op| emit_activation(op, "gelu", op.add(op.input(0)?, op.input(1)?))),
    ("FastGelu", |op| emit_activation(op, "gelu_approximate", add_optional_input(op, op.input(0)?, 1))),
    ("QuickGelu", |op| Ok(emit_swish(op, op.input(0)?, op.get_float("alpha", 1.702)?))),
    ("FusedMatMul", convert_fused_matmul),
    ("FusedConv", |op| {
        let parameters = op.get_floats("activation_params")?.unwrap_or_default();
        let parameters = Vec::from_iter(parameters.iter().map(|&value| f64::from(value)));
        emit_fused_activation(op, add_optional_input(op, convert_conv(op)?, 3), &parameters)
    }),
    ("FusedGemm", |op| {
        let parameters = [op.find_float("activation_alpha")?, op.find_float("activation_beta")?];
        emit_fused_activation(op, convert_gemm(op)?, &Vec::from_iter(parameters.into_iter().map_while(|x| x)))
    }),
    ("RotaryEmbedding", |op| {
        let [x, positions, cos, sin] = op.leading_inputs()?;
        match (op.get_float("scale", 1.0)?, op.get_flag("is_packed_batching", false)?) {
            (1.0, false) => emit_rotary_embedding(op, &[x, cos, sin, positions]),
            (1.0, true) => Err(unsupported!("is_packed_batching")),
            (scale, _) => Err(unsupported!("scale {scale}")),
        }
    }),
];

/// Emits the sum of `x` and input `index`, or nothing if that is omitted.
pub fn add_optional_input(op: &OnnxOp<'_>, x: ValueId, index: usize) -> ValueId {
    op.optional_input(index).map_or(x, |addend| op.add(x, addend))
}

/// Applies the function in the attribute `activation`, which takes `parameters`.
fn emit_fused_activation(op: &OnnxOp<'_>, x: ValueId, parameters: &[f64]) -> Result<ValueId> {
    match (require("activation", op.find_string("activation")?)?, parameters) {
        (name @ ("Relu" | "Sigmoid" | "Tanh" | "Softplus" | "Softsign"), _) => emit_activation(op, name, x),
        ("LeakyRelu", &[slope, ..]) => Ok(op.binary_scalar(BinaryOp::Prelu, x, slope)),
        ("HardSigmoid", &[alpha, beta]) => Ok(emit_hard_sigmoid(op, x, alpha, beta)),
        ("Clip", &[min, max]) => Ok(op.clip(x, min, max)),
        (name, _) => Err(unsupported!("activation {name:?} of the parameters {parameters:?}")),
    }
}

fn convert_fused_matmul(op: &OnnxOp<'_>) -> Result<ValueId> {
    let mut operands = op.leading_inputs::<2>()?;
    for (operand, name) in operands.iter_mut().zip(["transBatchA", "transBatchB"]) {
        if op.get_flag(name, false)? {
            *operand = op.move_axis(*operand, 0, -2);
        }
    }
    let matmul = match [op.get_flag("transA", false)?, op.get_flag("transB", false)?] {
        [false, false] => MathOp::MatMulOrDot,
        transposed => MathOp::MatMul { transposed },
    };
    Ok(emit_scaled(op, op.emit(matmul, &operands), op.get_float("alpha", 1.0)?))
}

/// Normalizes the last axis of the first of `inputs`.
fn emit_norm(op: &OnnxOp<'_>, subtracts_mean: bool, inputs: &[ValueId]) -> Result<ValueId> {
    Ok(op.emit(TransformerOp::LayerNorm { axis: -1, epsilon: op.get_float("epsilon", 1e-12)?, subtracts_mean }, inputs))
}

/// Returns the norm of a residual sum, its mean and inverse standard deviation, and that sum. An RMS norm, which is
/// without `subtracts_mean`, has no input for an offset.
pub fn convert_skip_layer_norm(op: &OnnxOp<'_>, subtracts_mean: bool) -> Result<Vec<ValueId>> {
    let [x, skip, scale] = op.leading_inputs()?;
    let (offset, bias_index) = if subtracts_mean { (op.input_or_absent(3), 4) } else { (op.absent(), 3) };
    let sum = op.add(add_optional_input(op, x, bias_index), skip);
    let result = emit_norm(op, subtracts_mean, &[sum, scale, offset])?;
    Ok(vec![result, result.with_output(1), result.with_output(2), sum])
}

/// Returns the norm of the sum of BERT's embeddings, the length of each sequence, and that sum.
pub fn convert_embed_layer_norm(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    // It only describes the second output.
    op.ignore_attributes(&["mask_index_type"]);
    let embed = |index, ids| op.input(index).map(|table| op.emit(GatherOp::Slices { axis: 0 }, &[table, ids]));
    let token_ids = op.input(0)?;
    let positions = op.optional_input(8).unwrap_or_else(|| emit_iota(op, emit_dim(op, token_ids, 1)));
    let mut sum = op.add(embed(2, token_ids)?, embed(3, positions)?);
    if let Some(segment_ids) = op.optional_input(1) {
        sum = op.add(sum, embed(4, segment_ids)?);
    }
    let mask = op.optional_input(7).unwrap_or_else(|| op.emit(ArrayOp::ZerosLike, &[token_ids]));
    let is_token = op.cast(op.compare_scalar(Comparison::Equal, mask, 1), DType::Int32);
    let result = emit_norm(op, true, &[sum, op.input(5)?, op.input(6)?])?;
    Ok(vec![result, op.reduce(Reduction::Sum, is_token, &[1], false), sum])
}
