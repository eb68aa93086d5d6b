//! Executes the layers of transformers: here, layer normalization and rotary embeddings.

use super::attention::{add_projection_bias, compute_attention, merge_heads, split_heads, write_cache};
use super::layout::create_indices;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::TransformerOp;
use tenrec_core::{Result, ensure};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, Indices, Reduction, UnaryOp, binary_with_scalar};

pub fn execute_transformer_op(op: &TransformerOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let tensor = match *op {
        TransformerOp::LayerNorm { axis, epsilon, subtracts_mean } => {
            return normalize_layer(call, x, axis, epsilon, subtracts_mean);
        }
        TransformerOp::Attention(ref options) => return compute_attention(call, options),
        TransformerOp::AddProjectionBias => return add_projection_bias(call),
        TransformerOp::WriteCache => write_cache(call, x),
        TransformerOp::RotaryEmbedding { head_count, rotated_size, is_interleaved } => {
            apply_rotary_embedding(call, x, head_count, rotated_size, is_interleaved)
        }
    };
    Ok(wrap_tensors([tensor?]))
}

fn normalize_layer(call: &Call<'_>, x: &Value, axis: i64, epsilon: f64, subtracts_mean: bool) -> Result<RuntimeValues> {
    ops::check_float("x", x)?;
    let (dtype, axes) = (x.dtype().compute_dtype(), &ops::list_axes(x.rank())[ops::resolve_axis(axis, x.rank())?..]);
    let wide = call.cast(x, dtype)?;
    let mean = ops::reduce(call, Reduction::Mean, &wide, axes, true)?;
    let centered = if subtracts_mean { ops::sub(call, &wide, &mean)? } else { wide };
    let variance = ops::reduce(call, Reduction::Mean, &ops::mul(call, &centered, &centered)?, axes, true)?;
    let inverse_deviation =
        ops::unary(call, UnaryOp::Rsqrt, &binary_with_scalar(call, BinaryOp::Add, &variance, epsilon)?)?;
    let (mut result, mut result_dtype) = (ops::mul(call, &centered, &inverse_deviation)?, x.dtype());
    for (index, name, op) in [(1, "scale", BinaryOp::Mul), (2, "bias", BinaryOp::Add)] {
        if let Some(parameter) = call.optional_tensor(index)? {
            ops::check_broadcast(name, &parameter, x.shape())?;
            (result, result_dtype) =
                (ops::binary(call, op, &result, &call.cast(&parameter, dtype)?)?, parameter.dtype());
        }
    }
    Ok(wrap_tensors([call.cast(&result, result_dtype)?, mean, inverse_deviation]))
}

fn apply_rotary_embedding(
    call: &Call<'_>,
    input: &Value,
    head_count: Option<usize>,
    rotated_size: Option<usize>,
    is_interleaved: bool,
) -> Result<Value> {
    let rotated_size = rotated_size.unwrap_or(2 * call.tensor(1)?.shape().last().unwrap_or(&0));
    let inferred_count = input.shape().get(2).and_then(|width| width.checked_div(rotated_size));
    let x = &split_heads(call, input, head_count.or(inferred_count.filter(|&count| count > 0 && input.rank() == 3)))?;
    let [batch, heads, len, size] = x.dims()?;
    let is_valid = rotated_size <= size && rotated_size.is_multiple_of(2);
    ensure!(is_valid, "expected an even rotated size of at most {size}, got {rotated_size}");
    let positions = match call.optional_tensor(3)? {
        Some(start) if start.rank() < 2 => {
            let start = ops::saturate_to_int32(call, "position_ids", &start)?.reshape(&[1, 1])?;
            Some(ops::add(call, &start, &create_indices(call, len)?)?)
        }
        positions => positions,
    };
    let pair_count = rotated_size / 2;
    let look_up = |index: usize, name| {
        let mut table = call.tensor(index)?;
        if let Some(positions) = &positions {
            table = ops::gather(call, &table, Indices::new(positions, "RotaryEmbedding", "position_ids"), 0, 0)?;
        }
        let table_batch = if table.shape().first() == Some(&1) { 1 } else { batch };
        ops::check_shape(name, &table, &[table_batch, len, pair_count])?;
        ops::expand_dims(&table, 1)
    };
    let (cos, sin) = (look_up(1, "cos_cache")?, look_up(2, "sin_cache")?);
    let (pair_axis, pair_dims) = if is_interleaved { (-1, [pair_count, 2]) } else { (-2, [2, pair_count]) };
    let pairs =
        ops::narrow(call, x, 3, 0, rotated_size)?.reshape(&ops::concat_dims(&[&[batch, heads, len], &pair_dims]))?;
    let parts = ops::unstack(call, &pairs, pair_axis)?;
    let real = ops::sub(call, &ops::mul(call, &cos, &parts[0])?, &ops::mul(call, &sin, &parts[1])?)?;
    let imag = ops::add(call, &ops::mul(call, &sin, &parts[0])?, &ops::mul(call, &cos, &parts[1])?)?;
    let rotated = ops::stack(call, &[real, imag], pair_axis)?.reshape(&[batch, heads, len, rotated_size])?;
    let unrotated = ops::narrow(call, x, 3, rotated_size, size - rotated_size)?;
    merge_heads(call, ops::concat(call, &[rotated, unrotated], 3)?, input.rank())
}
