//! Executes attention, with its masks and its cache of keys and values.

use super::layout::create_indices;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{AttentionOptions, ScoreStage};
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Comparison, UnaryOp, binary_with_scalar};

// The indices of the optional inputs of attention.
const MASK_INPUT: usize = 3;
const PAST_KEY_INPUT: usize = 4;
const KEY_LENGTHS_INPUT: usize = 6;
const QUERY_OFFSETS_INPUT: usize = 7;
const PADDING_INPUT: usize = 8;
const SINKS_INPUT: usize = 9;

/// Returns `x` as `[batch, heads, length, head size]`.
pub fn split_heads(graph: &GraphBuilder, x: &Value, head_count: Option<usize>) -> Result<Value> {
    ops::check_float("each input", x)?;
    match (x.shape(), head_count) {
        (&[_, actual, _, _], _) if head_count.is_none_or(|expected| expected == actual) => Ok(x.clone()),
        (&[batch, len, width], Some(head_count)) if width.is_multiple_of(head_count) => {
            graph.transpose(&x.reshape(&[batch, len, head_count, width / head_count])?, &[0, 2, 1, 3])
        }
        _ => Err(invalid!(
            "expected rank 4, or rank 3 and a head count, got {x:?} and {} heads",
            head_count.unwrap_or(0)
        )),
    }
}

/// The inverse of [`split_heads`] for a tensor of `rank`.
pub fn merge_heads(graph: &GraphBuilder, x: Value, rank: usize) -> Result<Value> {
    let [batch, head_count, len, size] = x.dims()?;
    if rank == 4 {
        Ok(x)
    } else {
        graph.transpose(&x, &[0, 2, 1, 3])?.reshape(&[batch, len, head_count.saturating_mul(size)])
    }
}

pub fn compute_attention(call: &Call<'_>, options: &AttentionOptions) -> Result<RuntimeValues> {
    let (input, [query_head_count, key_head_count]) = (call.tensor(0)?, options.head_counts);
    let query = split_heads(call, &input, query_head_count)?;
    let append_to_past = |index: usize| {
        let new = split_heads(call, &call.tensor(index)?, key_head_count)?;
        ops::concat(call, &Vec::from_iter(call.optional_tensor(index + 3)?.into_iter().chain([new])), 2)
    };
    let (keys, values) = (append_to_past(1)?, append_to_past(2)?);
    let ([batch, head_count, len, size], [key_batch, key_head_count, _, _]) = (query.dims()?, keys.dims()?);
    let is_valid = key_batch == batch
        && key_head_count > 0
        && head_count.is_multiple_of(key_head_count)
        && values.shape()[..3] == keys.shape()[..3];
    ensure!(is_valid, "expected matching keys and values for the query {query:?}, got {keys:?} and {values:?}");
    let dtype = input.dtype().compute_dtype();
    // The queries that share a key head are rows of one matrix, so no key or value is repeated.
    let multiply_groups = |rows: &Value, matrices: &Value, is_transposed| {
        let rows = call.cast(rows, dtype)?.reshape(&[
            batch,
            key_head_count,
            (head_count / key_head_count).saturating_mul(len),
            rows.shape()[3],
        ])?;
        let product = ops::matmul(call, &rows, &call.cast(matrices, dtype)?, [false, is_transposed])?;
        product.reshape(&[batch, head_count, len, product.shape()[3]])
    };
    let scale = options.scale.unwrap_or(1.0 / (size as f64).sqrt());
    let scaled = binary_with_scalar(call, BinaryOp::Mul, &multiply_groups(&query, &keys, true)?, scale)?;
    let capped = options.score_cap.map_or(Ok(scaled.clone()), |cap| {
        let bounded = ops::unary(call, UnaryOp::Tanh, &binary_with_scalar(call, BinaryOp::Div, &scaled, cap)?)?;
        binary_with_scalar(call, BinaryOp::Mul, &bounded, cap)
    })?;
    let masked = mask_scores(call, capped.clone(), options)?;
    let normalized = normalize_scores(call, &call.cast(&masked, options.softmax_dtype.unwrap_or(dtype))?)?;
    let result =
        merge_heads(call, call.cast(&multiply_groups(&normalized, &values, false)?, input.dtype())?, input.rank())?;
    let scores = match options.score_stage {
        ScoreStage::Scaled => scaled,
        ScoreStage::Capped => capped,
        ScoreStage::Masked => masked,
        ScoreStage::Normalized => normalized,
    };
    Ok(wrap_tensors([result, keys, values, call.cast(&scores, input.dtype())?]))
}

/// Returns the softmax of `scores` and of the optional sinks, without the weights of those.
fn normalize_scores(call: &Call<'_>, scores: &Value) -> Result<Value> {
    let Some(sinks) = call.optional_tensor(SINKS_INPUT)? else { return ops::softmax(call, scores, -1) };
    let [batch, head_count, query_len, key_len] = scores.dims()?;
    let sinks = call.cast(&sinks, scores.dtype())?.reshape(&[sinks.size(), 1, 1])?;
    let extended =
        ops::concat(call, &[scores.clone(), ops::broadcast_to(call, &sinks, &[batch, head_count, query_len, 1])?], -1)?;
    ops::narrow(call, &ops::softmax(call, &extended, -1)?, 3, 0, key_len)
}

/// Converts the integer `x`, which has an element for each sequence or one for all, to int32 of rank 4.
fn align_to_sequences(graph: &GraphBuilder, name: &str, x: &Value, batch: usize) -> Result<Value> {
    ensure!([1, batch].contains(&x.size()), "expected {batch} elements in {name}, got {x:?}");
    ops::saturate_to_int32(graph, name, x)?.reshape(&[x.size(), 1, 1, 1])
}

/// Applies each mask to the `[batch, heads, queries, keys]` `scores`.
fn mask_scores(call: &Call<'_>, mut scores: Value, options: &AttentionOptions) -> Result<Value> {
    let ([batch, _, query_len, key_len], dtype) = (scores.dims()?, scores.dtype());
    let excluded = call.scalar(f64::NEG_INFINITY, dtype)?;
    let add_bias = |scores: &Value, name, bias: &Value| {
        ops::check_broadcast(name, bias, scores.shape())?;
        ops::add(call, scores, bias)?.reshape(scores.shape())
    };
    if let Some(mask) = call.optional_tensor(MASK_INPUT)? {
        ops::check_min_rank("the mask", &mask, 1)?;
        let bias = match mask.dtype() {
            DType::Bool => ops::select(call, &mask, &call.scalar(0, dtype)?, &excluded)?,
            _ => call.cast(&mask, dtype)?,
        };
        let mut paddings = vec![[0; 2]; mask.rank()];
        paddings[mask.rank() - 1][1] = key_len.saturating_sub(mask.shape()[mask.rank() - 1]);
        scores = add_bias(&scores, "the mask", &call.pad(&bias, &paddings, f64::NEG_INFINITY)?)?;
    }
    let positions = create_indices(call, key_len)?;
    if let Some(padding) = call.optional_tensor(PADDING_INPUT)? {
        let is_kept = decode_padding(call, &padding, &positions, batch)?;
        let bias = ops::select(call, &is_kept, &call.scalar(0, dtype)?, &call.scalar(options.padding_score, dtype)?)?;
        scores = add_bias(&scores, "the padding mask", &bias)?;
    }
    let Some(last_keys) = compute_last_keys(call, [batch, query_len], options.is_causal)? else { return Ok(scores) };
    let keep_keys = |scores: &Value, comparison, limits: &Value| {
        ops::select(call, &ops::compare(call, comparison, &positions, limits)?, scores, &excluded)
    };
    let scores = keep_keys(&scores, Comparison::LessEqual, &last_keys)?;
    let Some(size) = options.window_size else { return Ok(scores) };
    keep_keys(&scores, Comparison::Greater, &ops::sub(call, &last_keys, &call.int(size as i32)?)?)
}

/// Returns the position of the last key that each query attends to, if causality or the key lengths limit it.
fn compute_last_keys(call: &Call<'_>, [batch, query_len]: [usize; 2], is_causal: bool) -> Result<Option<Value>> {
    let read_per_sequence =
        |index, name| call.optional_tensor(index)?.map(|x| align_to_sequences(call, name, &x, batch)).transpose();
    let lengths = read_per_sequence(KEY_LENGTHS_INPUT, "the key lengths")?;
    let ends = lengths.map(|lengths| binary_with_scalar(call, BinaryOp::Sub, &lengths, 1.0)).transpose()?;
    if !is_causal {
        return Ok(ends);
    }
    let offsets = match read_per_sequence(QUERY_OFFSETS_INPUT, "the query offsets")? {
        Some(offsets) => offsets,
        None => call.int(call.optional_tensor(PAST_KEY_INPUT)?.map_or(0, |past| past.shape()[2] as i32))?,
    };
    let positions = ops::add(call, &offsets, &create_indices(call, query_len)?.reshape(&[query_len, 1])?)?;
    ends.iter().try_fold(positions, |positions, ends| ops::binary(call, BinaryOp::Minimum, &positions, ends)).map(Some)
}

/// Returns the bools of rank 4 that are true for each of the keys at `positions` that `padding` keeps.
fn decode_padding(graph: &GraphBuilder, padding: &Value, positions: &Value, batch: usize) -> Result<Value> {
    let compare_with_part = |comparison, index: usize| {
        let limits = ops::narrow(graph, padding, 0, index * batch, batch)?;
        ops::compare(graph, comparison, positions, &align_to_sequences(graph, "the padding mask", &limits, batch)?)
    };
    let is_positive = || ops::compare(graph, Comparison::Greater, padding, &graph.scalar(0, padding.dtype())?);
    match *padding.shape() {
        [len] if len == batch => compare_with_part(Comparison::Less, 0),
        [len] if len == 2 * batch => {
            let is_before_end = compare_with_part(Comparison::Less, 0)?;
            ops::binary(graph, BinaryOp::LogicalAnd, &is_before_end, &compare_with_part(Comparison::GreaterEqual, 1)?)
        }
        [row_count, key_len] => is_positive()?.reshape(&[row_count, 1, 1, key_len]),
        [_, _, _] => ops::expand_dims(&is_positive()?, 1),
        _ => Err(invalid!(
            "expected a padding mask of rank 2 or 3, or 1 or 2 bounds for each of {batch} sequences, got {padding:?}"
        )),
    }
}

/// Executes [`AddProjectionBias`](crate::graph::TransformerOp::AddProjectionBias).
pub fn add_projection_bias(call: &Call<'_>) -> Result<RuntimeValues> {
    let (bias, [_, _, width]) = (call.tensor(3)?, ops::get_dims("the query", &call.tensor(0)?)?);
    ops::check_rank("the bias", &bias, 1)?;
    let parts = ops::split(call, &bias, &[width as i64, width as i64, -1], 0)?;
    let add_part = |(index, part)| {
        let x = call.tensor(index)?;
        if x.rank() == 4 { Ok(x) } else { ops::add(call, &x, part) }
    };
    parts.iter().enumerate().map(add_part).collect::<Result<Vec<_>>>().map(wrap_tensors)
}

/// Executes [`WriteCache`](crate::graph::TransformerOp::WriteCache), as a gather from the past and the new entries.
pub fn write_cache(call: &Call<'_>, entries: &Value) -> Result<Value> {
    let [batch, _, entry_count, _] = ops::get_dims("the new keys or values", entries)?;
    let sources = ops::concat(call, &Vec::from_iter(call.optional_tensor(1)?.into_iter().chain([entries.clone()])), 2)?;
    let past_len = sources.shape()[2] - entry_count;
    let len = call.read_size(3, "the total length")?.max(past_len);
    ensure!(len >= entry_count, "expected a total length of at least {entry_count}, got {len}");
    let offsets = ops::saturate_to_int32(call, "the past lengths", &call.tensor(2)?)?;
    let bounds = [[0, past_len.min(len - entry_count) as i32]];
    let offsets =
        call.flatten_checked_indices(&offsets, &bounds, "Attention", "the past lengths")?.reshape(&[batch, 1])?;
    let positions = create_indices(call, len)?;
    // A position after the new entries is out of range, and so selects zeros.
    let shifted = ops::add(call, &positions, &ops::sub(call, &call.int(past_len as i32)?, &offsets)?)?;
    let is_past = ops::compare(call, Comparison::Less, &positions, &offsets)?;
    call.gather(&sources, &ops::select(call, &is_past, &positions, &shifted)?)
}
