//! Executes the operators that select, reorder or combine elements by their positions.

use super::diagonals::{create_from_diagonals, get_diagonals, get_tensor_diagonal, set_diagonals};
use super::host_data::take_slices;
use super::special_functions::resize_last_axis;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::SelectionOp;
use std::cmp::Ordering;
use tenrec_core::{DType, Result, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, Comparison, Indices};

pub fn execute_selection_op(op: &SelectionOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let tensor = match *op {
        SelectionOp::FromDiagonals(alignment) => create_from_diagonals(call, x, alignment),
        SelectionOp::SetDiagonals(alignment) => set_diagonals(call, [x, &call.tensor(1)?], 2, alignment),
        SelectionOp::GetDiagonals(alignment) => get_diagonals(call, x, alignment),
        SelectionOp::TensorDiagonal => get_tensor_diagonal(call, x),
        SelectionOp::ReverseSequence { sequence_axis, batch_axis } => {
            reverse_sequences(call, x, [batch_axis, sequence_axis])
        }
        SelectionOp::Roll => roll_axes(call, x),
        SelectionOp::ResizeLastAxis => resize_last_axis(call, x, call.read_size(1, "length")?),
        SelectionOp::DynamicPartition { count } => return partition_slices(call, x, count).map(wrap_tensors),
        SelectionOp::DynamicStitch => stitch_slices(call),
        SelectionOp::Bitcast(dtype) => reinterpret_bytes(call, x, dtype),
        SelectionOp::ScatterCombine(combiner) => ops::scatter_combine(
            call,
            combiner,
            x,
            Indices::new(&call.tensor(1)?, "Scatter", "indices"),
            &call.tensor(2)?,
        ),
        SelectionOp::CombineSegments(combiner) => {
            let (ids, segment_count) = (call.tensor(1)?, call.read_size(2, "num_segments")?);
            ops::combine_segments(call, combiner, x, Indices::new(&ids, "Segment", "segment_ids"), segment_count)
        }
    };
    Ok(wrap_tensors([tensor?]))
}

/// `axes` are the batch axis and the sequence axis.
fn reverse_sequences(call: &Call<'_>, x: &Value, axes: [i64; 2]) -> Result<Value> {
    let axes = [ops::resolve_axis(axes[0], x.rank())?, ops::resolve_axis(axes[1], x.rank())?];
    ensure!(axes[0] != axes[1], "expected distinct batch and sequence axes, got {axes:?}");
    let ([batch, max_len], lens) = (axes.map(|axis| x.shape()[axis]), call.tensor(1)?);
    ops::check_shape("seq_lengths", &lens, &[batch])?;
    let lens = ops::saturate_to_int32(call, "seq_lengths", &lens)?.reshape(&[batch, 1])?;
    let positions = ops::sequence(call, 0.into(), 1.into(), max_len, DType::Int32)?;
    let mirrored = ops::sub(call, &ops::sub(call, &lens, &call.int(1)?)?, &positions)?;
    let sources = ops::select(call, &ops::compare(call, Comparison::Less, &positions, &lens)?, &mirrored, &positions)?;
    // Once the batch axis is first, a sequence axis that preceded it is one further.
    let (batch_axis, sequence_axis) = (axes[0] as i64, (axes[1] + usize::from(axes[1] < axes[0])) as i64);
    let sources = Indices::new(&sources, "ReverseSequence", "seq_lengths - 1");
    let reversed = ops::gather(call, &ops::move_axis(call, x, batch_axis, 0)?, sources, sequence_axis, 1)?;
    ops::move_axis(call, &reversed, 0, batch_axis)
}

fn roll_axes(call: &Call<'_>, x: &Value) -> Result<Value> {
    let (shifts, axes) = (call.read_ints(1, "shift")?, call.read_axes(2, x.rank())?);
    ensure!(shifts.len() == axes.len(), "expected a shift for each of the axes {axes:?}, got {shifts:?}");
    shifts.into_iter().zip(axes).try_fold(x.clone(), |x, (shift, axis)| {
        let len = x.shape()[axis];
        let tail_len = shift.rem_euclid(len.max(1) as i64) as usize;
        let tail = ops::narrow(call, &x, axis, len - tail_len, tail_len)?;
        ops::concat(call, &[tail, ops::narrow(call, &x, axis, 0, len - tail_len)?], axis as i64)
    })
}

/// Returns `x` with one index of axis 0 for each element of `ids`, whose shape must be a prefix of its own.
fn flatten_slices(x: &Value, ids: &Value) -> Result<Value> {
    let slice_dims = x.shape().strip_prefix(ids.shape());
    let slice_dims = slice_dims.ok_or_else(|| invalid!("expected data with a slice for each of {ids:?}, got {x:?}"))?;
    x.reshape(&ops::concat_dims(&[&[ids.size()], slice_dims]))
}

fn partition_slices(call: &Call<'_>, x: &Value, partition_count: usize) -> Result<Vec<Value>> {
    let (ids, mut partitions) = (call.tensor(1)?, ops::try_repeat(Vec::new(), partition_count)?);
    let slices = flatten_slices(x, &ids)?;
    for (index, id) in ops::read_integers(call, "partitions", &ids)?.into_iter().enumerate() {
        let partition = usize::try_from(id).ok().and_then(|id| partitions.get_mut(id));
        partition.ok_or_else(|| invalid!("expected partitions in [0, {partition_count}), got {id}"))?.push(index);
    }
    partitions.iter().map(|indices| take_slices(call, &slices, indices, 0)).collect()
}

fn stitch_slices(call: &Call<'_>) -> Result<Value> {
    let inputs = call.tensors_from(0)?;
    let (index_parts, data_parts) = inputs.split_at(inputs.len() / 2);
    ensure!(index_parts.len() == data_parts.len(), "expected an even number of inputs, got {}", inputs.len());
    let slices = data_parts.iter().zip(index_parts).map(|(data, indices)| flatten_slices(data, indices));
    let slices = ops::concat(call, &slices.collect::<Result<Vec<_>>>()?, 0)?;
    let indices = index_parts.iter().map(|indices| indices.reshape(&[indices.size()]));
    let indices = ops::concat(call, &indices.collect::<Result<Vec<_>>>()?, 0)?;
    let max_index = ops::read_integers(call, "indices", &indices)?.into_iter().fold(-1, i64::max);
    let shape = ops::concat_dims(&[&[max_index.saturating_add(1) as usize], &slices.shape()[1..]]);
    let (base, indices) = (ops::zeros(call, &shape, slices.dtype())?, indices.reshape(&[indices.size(), 1])?);
    ops::scatter_update(call, &base, Indices::new(&indices, "DynamicStitch", "indices"), &slices)
}

fn reinterpret_bytes(call: &Call<'_>, x: &Value, dtype: DType) -> Result<Value> {
    let (from_bytes, to_bytes, mut shape) = (x.dtype().size_bytes(), dtype.size_bytes(), shape::Shape::from(x.shape()));
    ensure!(from_bytes > 0 && to_bytes > 0, "cannot bitcast {x:?} to {dtype}");
    match from_bytes.cmp(&to_bytes) {
        Ordering::Equal => {}
        Ordering::Greater => shape.push(from_bytes / to_bytes),
        Ordering::Less => {
            let expected = to_bytes / from_bytes;
            ensure!(shape.pop() == Some(expected), "expected a last dimension of {expected} for {dtype}, got {x:?}");
        }
    }
    call.bitcast(x, &shape, dtype)
}
