//! Converts the matrix products, normalizations, attention and dropout.

use super::elementwise::emit_scaled;
use super::layout::{emit_aligned, emit_reshape_like};
use crate::graph::{
    ArrayOp, AttentionOptions, ControlOp, LayoutOp, LinalgOp, MathOp, ScoreStage, TransformerOp, ValueId,
};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, list_outputs, require};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Comparison, LrnParams, Reduction, UnaryOp};

/// What MeanVarianceNormalization adds to the standard deviation.
const DEVIATION_EPSILON: f64 = 1e-9;

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("MatMul", |op| Ok(op.emit(MathOp::MatMulOrDot, &op.leading_inputs::<2>()?))),
    ("Gemm", convert_gemm),
    ("Det", |op| Ok(op.emit(LinalgOp::Determinant, &[op.input(0)?]))),
    ("Einsum", |op| {
        let equation = require("equation", op.find_string("equation")?)?.replace(' ', "").into();
        Ok(op.emit(MathOp::Einsum { equation }, &op.inputs_from(0)?))
    }),
    ("BatchNormalization", convert_batch_norm),
    ("InstanceNormalization", |op| {
        let ([x, scale, offset], epsilon) = (op.leading_inputs()?, get_epsilon(op)?);
        let normalized = op.emit(TransformerOp::LayerNorm { axis: 2, epsilon, subtracts_mean: true }, &[x]);
        Ok(emit_channel_affine(op, normalized, [scale, offset]))
    }),
    ("GroupNormalization", convert_group_norm),
    ("RMSNormalization", |op| emit_layer_norm(op, false, &op.leading_inputs::<2>()?)),
    // ONNX Runtime adds this name to the default domain.
    ("SimplifiedLayerNormalization", |op| emit_layer_norm(op, false, &op.leading_inputs::<2>()?)),
    ("MeanVarianceNormalization", |op| {
        let (x, axes) = (op.input(0)?, op.get_ints("axes")?.unwrap_or(&[0, 2, 3]));
        let centered = op.binary(BinaryOp::Sub, x, op.reduce(Reduction::Mean, x, axes, true));
        let deviation = op.unary(UnaryOp::Sqrt, op.reduce(Reduction::Mean, op.mul(centered, centered), axes, true));
        Ok(op.binary(BinaryOp::Div, centered, op.binary_scalar(BinaryOp::Add, deviation, DEVIATION_EPSILON)))
    }),
    ("LpNormalization", |op| {
        let (x, axes) = (op.input(0)?, [op.get_int("axis", -1)?]);
        let norm = match op.get_int("p", 2)? {
            1 => op.reduce(Reduction::Sum, op.unary(UnaryOp::Abs, x), &axes, true),
            2 => op.unary(UnaryOp::Sqrt, op.reduce(Reduction::Sum, op.mul(x, x), &axes, true)),
            order => return Err(unsupported!("p {order}")),
        };
        Ok(op.binary(
            BinaryOp::Div,
            x,
            op.select(op.compare_scalar(Comparison::Equal, norm, 0), op.scalar_like(1, x), norm),
        ))
    }),
    ("LRN", convert_lrn),
    ("RotaryEmbedding", |op| emit_rotary_embedding(op, &op.list_inputs(3, 4)?)),
];

pub fn convert_gemm(op: &OnnxOp<'_>) -> Result<ValueId> {
    let transposed = [op.get_flag("transA", false)?, op.get_flag("transB", false)?];
    let (product, beta) =
        (op.emit(MathOp::MatMul { transposed }, &op.leading_inputs::<2>()?), op.get_float("beta", 1.0)?);
    let product = emit_scaled(op, product, op.get_float("alpha", 1.0)?);
    Ok(op
        .optional_input(2)
        .filter(|_| beta != 0.0)
        .map_or(product, |bias| op.add(product, emit_scaled(op, bias, beta))))
}

pub fn emit_rotary_embedding(op: &OnnxOp<'_>, inputs: &[ValueId]) -> Result<ValueId> {
    let rotary = TransformerOp::RotaryEmbedding {
        head_count: find_positive(op, "num_heads")?,
        rotated_size: find_positive(op, "rotary_embedding_dim")?,
        is_interleaved: op.get_flag("interleaved", false)?,
    };
    Ok(op.emit(rotary, inputs))
}

fn get_epsilon(op: &OnnxOp<'_>) -> Result<f64> {
    op.get_float("epsilon", 1e-5)
}

/// Returns the attribute `name`, unless it is absent or 0.
fn find_positive(op: &OnnxOp<'_>, name: &str) -> Result<Option<usize>> {
    Ok(op.find_size(name)?.filter(|&size| size > 0))
}

/// Requires the attribute `stash_type` to be float32, in which norms compute unless their input is wider.
fn check_stash_type(op: &OnnxOp<'_>) -> Result<()> {
    match op.find_dtype("stash_type")? {
        None | Some(DType::Float32) => Ok(()),
        Some(dtype) => Err(unsupported!("stash_type {dtype}")),
    }
}

/// Emits `x * scale + offset`, where both are vectors along axis 1.
fn emit_channel_affine(op: &OnnxOp<'_>, x: ValueId, parameters: [ValueId; 2]) -> ValueId {
    let [scale, offset] = parameters.map(|vector| emit_aligned(op, vector, x, 1));
    op.add(op.mul(x, scale), offset)
}

fn convert_batch_norm(op: &OnnxOp<'_>) -> Result<ValueId> {
    if op.get_flag("training_mode", false)? || op.node.outputs.iter().skip(1).any(|name| !name.is_empty()) {
        return Err(unsupported!("training_mode"));
    }
    if !op.get_flag("spatial", true)? {
        return Err(unsupported!("spatial 0"));
    }
    // It affects only the statistics that training returns.
    op.ignore_attributes(&["momentum"]);
    let normalize =
        MathOp::Normalize { axes: [1].into(), epsilon: get_epsilon(op)?, has_scale: true, has_offset: true };
    Ok(op.emit(normalize, &op.leading_inputs::<5>()?))
}

fn convert_group_norm(op: &OnnxOp<'_>) -> Result<ValueId> {
    check_stash_type(op)?;
    let ([x, scale, offset], group_count) = (op.leading_inputs()?, op.get_count("num_groups", None)?);
    let groups = op.reshape_from_axis(x, 1, op.ints(&[group_count as i64, -1]));
    let normalized =
        op.emit(TransformerOp::LayerNorm { axis: 2, epsilon: get_epsilon(op)?, subtracts_mean: true }, &[groups]);
    // Before opset 21, the parameters have an element for each group instead of each channel.
    Ok(match op.opset {
        ..21 => emit_reshape_like(op, emit_channel_affine(op, normalized, [scale, offset]), x),
        _ => emit_channel_affine(op, emit_reshape_like(op, normalized, x), [scale, offset]),
    })
}

fn emit_layer_norm(op: &OnnxOp<'_>, subtracts_mean: bool, inputs: &[ValueId]) -> Result<ValueId> {
    check_stash_type(op)?;
    Ok(op.emit(
        TransformerOp::LayerNorm { axis: op.get_int("axis", -1)?, epsilon: get_epsilon(op)?, subtracts_mean },
        inputs,
    ))
}

pub fn convert_layer_norm(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let result = emit_layer_norm(op, true, &op.list_inputs(2, 3)?)?;
    let statistics = (1..op.node.outputs.len().min(3)).map(|index| op.cast(result.with_output(index), DType::Float32));
    Ok([result].into_iter().chain(statistics).collect())
}

fn convert_lrn(op: &OnnxOp<'_>) -> Result<ValueId> {
    let (x, size) = (op.input(0)?, op.get_count("size", None)?);
    if size.is_multiple_of(2) {
        return Err(unsupported!("the even size {size}"));
    }
    let (alpha, beta) = (op.get_float("alpha", 1e-4)? / size as f64, op.get_float("beta", 0.75)?);
    let params = LrnParams { depth_radius: size / 2, bias: op.get_float("bias", 1.0)?, alpha, beta };
    let images = op.emit(LayoutOp::ReshapeCopyingZeros, &[x, op.ints(&[0, 0, 1, -1])]);
    let normalized =
        op.with_channels_last(images, true, |images| Ok(op.emit(MathOp::Lrn(params.into()), &[images])))?;
    Ok(emit_reshape_like(op, normalized, x))
}

pub fn convert_attention(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let stages = [ScoreStage::Scaled, ScoreStage::Capped, ScoreStage::Masked, ScoreStage::Normalized];
    let mode = op.find_size("qk_matmul_output_mode")?.unwrap_or(0);
    let options = AttentionOptions {
        head_counts: [find_positive(op, "q_num_heads")?, find_positive(op, "kv_num_heads")?],
        scale: op.find_float("scale")?,
        score_cap: op.find_float("softcap")?.filter(|&cap| cap > 0.0),
        is_causal: op.get_flag("is_causal", false)?,
        softmax_dtype: op.find_dtype("softmax_precision")?,
        score_stage: *stages.get(mode).ok_or_else(|| unsupported!("qk_matmul_output_mode {mode}"))?,
        ..Default::default()
    };
    Ok(list_outputs(op.emit(TransformerOp::Attention(options), &op.list_inputs(3, 7)?), 4))
}

/// In inference, dropout keeps every element.
pub fn convert_dropout(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    op.ignore_attributes(&["ratio", "seed"]);
    let (x, ratio) = (op.input(0)?, op.optional_input(1));
    if let Some(is_training) = op.optional_input(2) {
        let is_disabled = ratio.map(|ratio| op.compare_scalar(Comparison::Equal, ratio, 0));
        let is_inference = op.unary(UnaryOp::LogicalNot, is_training);
        let condition = is_disabled.map_or(is_inference, |flag| op.binary(BinaryOp::LogicalOr, is_inference, flag));
        op.emit(
            ControlOp::Assert { message: "training_mode with a nonzero ratio is not supported".into() },
            &[condition],
        );
    }
    let mask = op.has_output(1).then(|| op.emit(ArrayOp::OnesLike, &[x]));
    let mask = mask.map(|ones| if op.opset >= 10 { op.cast(ones, DType::Bool) } else { ones });
    Ok([x].into_iter().chain(mask).collect())
}
