//! Converts attention layers and the masked softmax. The mask of the first input is that of the scores.

use crate::graph::{ArrayOp, MathOp, ValueId};
use crate::import::layers::config::{LayerCall, add_bias};
use crate::import::layers::layer::{LayerTensor, MASKED_LOGIT};
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_ops::{BinaryOp, Comparison, Reduction, UnaryOp};

/// The labels of the axes that the output projection adds.
const OUTPUT_LABELS: &str = "mnopqrst";

/// Emits a softmax over `axes` of the `logits` that `mask` keeps. Without `zeroes_masked`, it is uniform if there are
/// none.
fn emit_softmax(
    call: &LayerCall<'_>,
    logits: ValueId,
    axes: Vec<i64>,
    mask: Option<ValueId>,
    zeroes_masked: bool,
) -> ValueId {
    let fill_masked =
        |x, mask: Option<ValueId>, fill: f64| mask.map_or(x, |mask| call.select(mask, x, call.scalar_like(fill, x)));
    let weights =
        call.emit(MathOp::Softmax { axes: axes.into(), is_log: false }, &[fill_masked(logits, mask, MASKED_LOGIT)]);
    fill_masked(weights, mask.filter(|_| zeroes_masked), 0.0)
}

pub fn convert_masked_softmax(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (axes, mask) = (call.config.get_or("axis", vec![-1])?, call.get_only_input()?.mask);
    call.map_input_keeping_mask(|x| Ok(emit_softmax(call, x, axes, mask, true)))
}

/// Returns the query, the key and the value.
fn get_inputs(call: &LayerCall<'_>) -> Result<[ValueId; 3]> {
    match *call.inputs {
        [query, value] => Ok([query, value, value]),
        [query, value, key] => Ok([query, key, value]),
        _ => Err(invalid!("expected 2 or 3 inputs, got {}", call.inputs.len())),
    }
    .map(|inputs| inputs.map(|input| call.cast(input.value, call.config.dtype)))
}

/// Combines the mask among the inputs with those of `use_causal_mask` and `sliding_window`.
fn emit_score_mask(call: &LayerCall<'_>, query: ValueId, key: ValueId) -> Result<Option<ValueId>> {
    let emit_positions = |x| {
        let start = call.cast(call.ints(&[0]), DType::Int32);
        call.emit(ArrayOp::Range, &[start, call.slice_shape(x, 1, Some(2)), call.ints(&[1])])
    };
    let emit_distances = || call.binary(BinaryOp::Sub, call.expand_dims(emit_positions(query), 1), emit_positions(key));
    let causal = call.config.get_flag("use_causal_mask")?;
    let causal = causal.then(|| call.compare_scalar(Comparison::GreaterEqual, emit_distances(), 0));
    let window = call.config.get_optional::<usize>("sliding_window")?;
    let window =
        window.map(|size| call.compare_scalar(Comparison::Less, call.unary(UnaryOp::Abs, emit_distances()), size));
    Ok([call.inputs[0].mask, causal, window]
        .into_iter()
        .flatten()
        .reduce(|a, b| call.binary(BinaryOp::LogicalAnd, a, b)))
}

fn emit_einsum(call: &LayerCall<'_>, equation: &str, operands: [ValueId; 2]) -> ValueId {
    call.emit(MathOp::Einsum { equation: equation.into() }, &operands)
}

fn collect_outputs(call: &LayerCall<'_>, output: ValueId, scores: ValueId) -> Result<Vec<LayerTensor>> {
    call.config.ignore(&["dropout"]);
    let scores = call.config.get_flag("return_attention_scores")?.then_some(scores);
    Ok([output].into_iter().chain(scores).map(LayerTensor::unmasked).collect())
}

/// Applies the projection `role` to `x`, and returns the result and the shape of the kernel.
fn emit_projection(call: &LayerCall<'_>, role: &str, x: ValueId) -> Result<(ValueId, Vec<usize>)> {
    let get_weight = |name| call.config.get_weight_of_any_shape(&format!("{role}_{name}"));
    let (kernel, bias) =
        (get_weight("kernel")?, call.config.get_flag("use_bias")?.then(|| get_weight("bias")).transpose()?);
    let labels = kernel.rank().checked_sub(2).and_then(|count| OUTPUT_LABELS.get(..count));
    let equation = match labels {
        Some(labels) if role == "output" => format!("...hk,hk{labels}->...{labels}"),
        _ if kernel.rank() == 3 => "...d,dhk->...hk".into(),
        _ => return Err(invalid!("expected a kernel of rank 3 for the {role} projection, got {kernel:?}")),
    };
    Ok((add_bias(call, emit_einsum(call, &equation, [x, call.constant(&kernel)]), &bias), kernel.shape().to_vec()))
}

pub fn convert_multi_head_attention(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, [query, key, value]) = (call.config, get_inputs(call)?);
    let (projected_query, query_dims) = emit_projection(call, "query", query)?;
    // Several heads of the query may share one of the key and the value.
    let emit_repeated = |role, x| {
        let (projected, dims) = emit_projection(call, role, x)?;
        let count = query_dims[1].checked_div(dims[1]).unwrap_or_default();
        ensure!(count > 0, "expected at most {} heads for the {role}, got {}", query_dims[1], dims[1]);
        Ok(if count == 1 { projected } else { call.emit(ArrayOp::RepeatSlices { axis: 2, count }, &[projected]) })
    };
    let scaled_query = call.binary_scalar(BinaryOp::Mul, projected_query, 1.0 / (query_dims[2] as f64).sqrt());
    let logits = emit_einsum(call, config.get("score_equation")?, [scaled_query, emit_repeated("key", key)?]);
    let axes = (-(config.get_positive("attention_rank")?.min(OUTPUT_LABELS.len()) as i64)..0).collect();
    let mask = emit_score_mask(call, query, key)?;
    let scores = emit_softmax(call, logits, axes, mask, config.get_flag("zeroes_masked_scores")?);
    let mut heads = emit_einsum(call, config.get("combine_equation")?, [scores, emit_repeated("value", value)?]);
    if config.get_flag("use_gate")? {
        heads = call.mul(heads, call.unary(UnaryOp::Sigmoid, emit_projection(call, "gate", query)?.0));
    }
    collect_outputs(call, emit_projection(call, "output", heads)?.0, scores)
}

/// Converts `Attention` and `AdditiveAttention`.
pub fn convert_single_head_attention(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, [query, key, value]) = (call.config, get_inputs(call)?);
    let scale = config.get_flag("use_scale")?.then(|| call.emit_weight("scale")).transpose()?;
    let apply_scale = |x| scale.map_or(x, |scale| call.mul(x, scale));
    let emit_pair_sums = || call.add(call.expand_dims(query, -2), call.expand_dims(key, -3));
    let sum_features = |x| call.reduce(Reduction::Sum, x, &[-1], false);
    let logits = if config.layer.class == "AdditiveAttention" {
        sum_features(apply_scale(call.unary(UnaryOp::Tanh, emit_pair_sums())))
    } else if config.get_choice("score_mode", &[("dot", false), ("concat", true)])? {
        let sums = sum_features(call.unary(UnaryOp::Tanh, apply_scale(emit_pair_sums())));
        call.mul(sums, call.emit_weight("concat_score_weight")?)
    } else {
        apply_scale(call.emit(MathOp::MatMul { transposed: [false, true] }, &[query, key]))
    };
    let scores = emit_softmax(call, logits, vec![-1], emit_score_mask(call, query, key)?, true);
    collect_outputs(call, call.matmul(scores, value), scores)
}
