//! Converts the three forms of attention to the model graph's one.

use super::fused::add_optional_input;
use crate::graph::{ArrayOp, AttentionOptions, ControlOp, LayoutOp, NodeEmitter, TransformerOp, ValueId};
use crate::import::onnx::converters::layout::{emit_dim, emit_iota};
use crate::import::onnx::onnx_op::{OnnxOp, list_outputs};
use tenrec_core::{DType, Result, ensure, unsupported};
use tenrec_ops::{BinaryOp, Comparison, SliceEntry};

/// The optional inputs of [`TransformerOp::Attention`].
#[derive(Default)]
struct AttentionInputs {
    bias: Option<ValueId>,
    past: [Option<ValueId>; 2],
    key_lengths: Option<ValueId>,
    query_offsets: Option<ValueId>,
    padding: Option<ValueId>,
    sinks: Option<ValueId>,
}

/// Returns the result, all keys and all values. `projections` has the query, the key and the value.
fn emit_attention(
    graph: &NodeEmitter<'_>,
    options: AttentionOptions,
    projections: &[ValueId],
    inputs: AttentionInputs,
) -> Vec<ValueId> {
    let AttentionInputs { bias, past: [past_key, past_value], key_lengths, query_offsets, padding, sinks } = inputs;
    let optional_inputs = [bias, past_key, past_value, key_lengths, query_offsets, padding, sinks];
    let optional_inputs = optional_inputs.map(|input| input.unwrap_or_else(|| graph.absent()));
    list_outputs(graph.emit(TransformerOp::Attention(options), &[projections, &optional_inputs].concat()), 3)
}

/// Returns the attribute `scale`, unless it selects the default.
fn find_scale(op: &OnnxOp<'_>) -> Result<Option<f64>> {
    Ok(op.find_float("scale")?.filter(|&scale| scale != 0.0))
}

/// Reads the attributes that Attention and MultiHeadAttention share.
fn get_multi_head_options(op: &OnnxOp<'_>) -> Result<AttentionOptions> {
    Ok(AttentionOptions {
        head_counts: [Some(op.get_count("num_heads", None)?); 2],
        scale: find_scale(op)?,
        is_causal: op.get_flag("unidirectional", false)?,
        padding_score: op.get_float("mask_filter_value", -10000.0)?,
        ..Default::default()
    })
}

/// Rejects the node if one of the integer attributes `names` is nonzero.
fn check_disabled(op: &OnnxOp<'_>, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| if op.get_flag(name, false)? { Err(unsupported!("{name}")) } else { Ok(()) })
}

/// Self-attention with its input projection. The past and the present stack the keys and the values.
pub fn convert_attention(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    check_disabled(op, &["do_rotary", "past_present_share_buffer", "rotary_embedding_dim"])?;
    let projected = add_optional_input(op, op.matmul(op.input(0)?, op.input(1)?), 2);
    let projections = match op.get_ints("qkv_hidden_sizes")? {
        None => op.split_last_axis::<3>(projected).into(),
        Some(sizes) => {
            ensure!(sizes.len() == 3, "expected 3 qkv_hidden_sizes, got {sizes:?}");
            list_outputs(op.emit(ArrayOp::Split, &[projected, op.ints(sizes), op.ints(&[-1])]), 3)
        }
    };
    let past = op.optional_input(4).map(|past| op.emit(ArrayOp::Unstack { axis: 0, expected_count: Some(2) }, &[past]));
    let past = [0, 1].map(|index| past.map(|past| past.with_output(index)));
    let inputs =
        AttentionInputs { bias: op.optional_input(5), past, padding: op.optional_input(3), ..Default::default() };
    let outputs = emit_attention(op, get_multi_head_options(op)?, &projections, inputs);
    let present =
        op.has_output(1).then(|| op.emit(ArrayOp::Stack { axis: 0, ignores_unit_dims: false }, &outputs[1..]));
    Ok([outputs[0]].into_iter().chain(present).collect())
}

/// Emits the position of the first query of MultiHeadAttention, such that the last query attends to all keys.
fn emit_causal_offset(graph: &NodeEmitter<'_>, query: ValueId, key: ValueId, past_key: Option<ValueId>) -> ValueId {
    let (query_len, key_len) = (emit_dim(graph, query, -2), emit_dim(graph, key, -2));
    let has_equal_lengths = graph.compare(Comparison::Equal, query_len, key_len);
    let is_valid =
        graph.binary(BinaryOp::LogicalOr, has_equal_lengths, graph.compare_scalar(Comparison::Equal, query_len, 1));
    let message = "expected one query, or one for each new key, with the attribute unidirectional".into();
    graph.emit(ControlOp::Assert { message }, &[is_valid]);
    let total_len = past_key.map_or(key_len, |past_key| graph.add(key_len, emit_dim(graph, past_key, -2)));
    graph.binary(BinaryOp::Sub, total_len, query_len)
}

pub fn convert_multi_head_attention(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let (Some(key), Some(value)) = (op.optional_input(1), op.optional_input(2)) else {
        return Err(unsupported!("packed keys and values"));
    };
    if op.has_output(3) {
        return Err(unsupported!("output qk"));
    }
    let (query, options) = (op.input(0)?, get_multi_head_options(op)?);
    let projections = match op.optional_input(3) {
        Some(bias) => list_outputs(op.emit(TransformerOp::AddProjectionBias, &[query, key, value, bias]), 3),
        None => vec![query, key, value],
    };
    let past = [6, 7].map(|index| op.optional_input(index));
    let query_offsets = options.is_causal.then(|| emit_causal_offset(op, query, key, past[0]));
    let (padding, bias) = (op.optional_input(4), op.optional_input(5));
    Ok(emit_attention(
        op,
        options,
        &projections,
        AttentionInputs { bias, past, query_offsets, padding, ..Default::default() },
    ))
}

/// Emits the `[batch, length, heads * head size]` `x` as `[batch, heads, length, head size]`.
fn emit_heads(graph: &NodeEmitter<'_>, x: ValueId, head_count: i64) -> ValueId {
    graph.move_axis(graph.emit(LayoutOp::ReshapeCopyingZeros, &[x, graph.ints(&[0, 0, head_count, -1])]), 1, 2)
}

/// Returns the heads of the query, the key and the value of GroupQueryAttention, which input 0 may hold together.
fn emit_grouped_heads(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let [query_count, key_count] = [op.get_count("num_heads", None)?, op.get_count("kv_num_heads", None)?];
    let counts = [query_count, key_count, key_count].map(|count| count as i64);
    if op.optional_input(1).is_some() {
        return Ok(op
            .leading_inputs::<3>()?
            .into_iter()
            .zip(counts)
            .map(|(x, count)| emit_heads(op, x, count))
            .collect());
    }
    let packed = emit_heads(op, op.input(0)?, counts.iter().sum());
    Ok(list_outputs(op.emit(ArrayOp::Split, &[packed, op.ints(&counts), op.ints(&[1])]), 3))
}

/// Emits the `[batch, length]` position of each query, where the first of each sequence is at `offsets`.
fn emit_rotary_positions(op: &OnnxOp<'_>, offsets: ValueId, query_len: ValueId, is_prompt: ValueId) -> ValueId {
    let count_from = |starts| op.add(starts, op.cast(emit_iota(op, query_len), DType::Int32));
    let Some(positions) = op.optional_input(9) else { return count_from(op.expand_dims(offsets, 1)) };
    // A prompt counts from the first of the given positions.
    let positions = op.cast(positions, DType::Int32);
    let first = op.emit(ArrayOp::StaticSlice([SliceEntry::Index(0), SliceEntry::Index(0)].into()), &[positions]);
    op.select(is_prompt, count_from(first), positions)
}

fn get_grouped_options(op: &OnnxOp<'_>) -> Result<AttentionOptions> {
    check_disabled(op, &["qk_output", "kv_cache_bit_width", "sliding_window_cache"])?;
    ["k_quant_type", "v_quant_type"].into_iter().try_for_each(|name| op.get_choice(name, &[("NONE", ())]))?;
    let (has_window, is_causal) = (op.get_int("local_window_size", -1)? >= 0, op.get_flag("causal", true)?);
    ensure!(is_causal || !has_window, "expected no local_window_size without causal");
    Ok(AttentionOptions {
        scale: find_scale(op)?,
        score_cap: op.find_float("softcap")?.filter(|&cap| cap > 0.0),
        is_causal,
        window_size: has_window.then(|| op.get_count("local_window_size", None)).transpose()?,
        ..Default::default()
    })
}

/// Attention over a cache in which each sequence has its own length.
pub fn convert_group_query_attention(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let mut heads = emit_grouped_heads(op)?;
    let key_lengths = op.binary_scalar(BinaryOp::Add, op.reshape(op.input(5)?, op.ints(&[-1])), 1);
    let (total_len, query_len) = (op.reshape(op.input(6)?, op.ints(&[])), emit_dim(op, heads[0], 2));
    // A prompt has no past, and its sequences may be padded at their ends.
    let is_prompt = op.compare(Comparison::Equal, total_len, query_len);
    let past_lengths = op.binary(BinaryOp::Sub, key_lengths, op.cast_like(query_len, key_lengths));
    let offsets = op.select(is_prompt, op.scalar_like(0, key_lengths), past_lengths);
    let is_interleaved = op.get_flag("rotary_interleaved", false)?;
    if op.get_flag("do_rotary", false)? {
        let tables = [op.input(7)?, op.input(8)?, emit_rotary_positions(op, offsets, query_len, is_prompt)];
        for x in &mut heads[..2] {
            let rotary = TransformerOp::RotaryEmbedding { head_count: None, rotated_size: None, is_interleaved };
            *x = op.emit(rotary, &[&[*x], &tables[..]].concat());
        }
    } else {
        // The tables and the positions have no effect.
        (7..10).for_each(|index| _ = op.optional_input(index));
    }
    for (x, past_index) in heads[1..].iter_mut().zip(3..) {
        *x = op.emit(TransformerOp::WriteCache, &[*x, op.input_or_absent(past_index), offsets, total_len]);
    }
    let (options, has_zero_sink) = (get_grouped_options(op)?, op.get_int("smooth_softmax", 0)? == 1);
    let inputs = AttentionInputs {
        bias: op.optional_input(10),
        key_lengths: Some(key_lengths),
        query_offsets: Some(offsets),
        sinks: op.optional_input(11).or_else(|| has_zero_sink.then(|| op.ints(&[0]))),
        ..Default::default()
    };
    let mut outputs = emit_attention(op, options, &heads, inputs);
    outputs[0] = op.emit(LayoutOp::ReshapeCopyingZeros, &[op.move_axis(outputs[0], 1, 2), op.ints(&[0, 0, -1])]);
    Ok(outputs)
}
