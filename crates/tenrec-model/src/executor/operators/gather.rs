//! Executes the operators that read or write at signed indices, and those that search for indices.

use super::layout::{create_indices, reshape_to_axis};
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::GatherOp;
use std::cmp::Ordering;
use tenrec_core::{DType, Result, Scalar, ScatterReduction, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Combiner, Comparison, Indices, NanEquality, SliceEntry, UnaryOp};

pub fn execute_gather_op(op: &GatherOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let tensor = match *op {
        GatherOp::Slices { axis } => gather_slices(call, x, &call.tensor(1)?, ops::resolve_axis(axis, x.rank())?),
        GatherOp::Elements { axis } => {
            let indices = call.tensor(1)?;
            let offsets = compute_element_offsets(call, x, &indices, axis)?;
            ops::gather(call, &x.reshape(&[x.size()])?, Indices::new(&offsets, "Gather", "offsets"), 0, 0)?
                .reshape(indices.shape())
        }
        GatherOp::ScatterElements { axis, combiner } => {
            let (indices, updates) = (call.tensor(1)?, call.tensor(2)?);
            ops::check_shape("updates", &updates, indices.shape())?;
            let offsets = compute_element_offsets(call, x, &indices, axis)?;
            scatter_rows(call, combiner, x, [x.size(), 1], &offsets, &updates)
        }
        GatherOp::Tuples { batch_rank } => gather_tuples(call, x, &call.tensor(1)?, batch_rank),
        GatherOp::ScatterTuples { combiner } => {
            let (indices, updates) = (call.tensor(1)?, call.tensor(2)?);
            let (rows, [indexed_dims, slice_dims]) = resolve_tuples(call, &indices, x.shape())?;
            ops::check_shape("updates", &updates, &ops::concat_dims(&[rows.shape(), slice_dims]))?;
            scatter_rows(call, combiner, x, [indexed_dims, slice_dims].map(shape::size), &rows, &updates)
        }
        GatherOp::TopK { axis, is_largest } => return find_top_k(call, x, axis, is_largest),
        GatherOp::NonZero => find_nonzero(call, x),
        GatherOp::Unique { axis, is_sorted } => return find_unique(call, x, axis, is_sorted),
    };
    Ok(wrap_tensors([tensor?]))
}

/// Returns a vector with the row-major offset in `dims` of each tuple of `dims.len()` consecutive signed `indices`.
fn flatten_signed_indices(graph: &GraphBuilder, indices: &Value, dims: &[usize]) -> Result<Value> {
    let indices =
        ops::saturate_to_int32(graph, "indices", indices)?.reshape(&[indices.size() / dims.len(), dims.len()])?;
    let dims = Vec::from_iter(dims.iter().map(|&dim| dim as i32));
    let wrapped = ops::add(graph, &indices, &graph.from_slice(&dims, &[dims.len()], DType::Int32)?)?;
    let is_negative = |x| ops::compare(graph, Comparison::Less, x, &graph.int(0)?);
    // An index that is out of range keeps its value, for the error.
    let wrapped = ops::select(graph, &is_negative(&wrapped)?, &indices, &wrapped)?;
    let indices = ops::select(graph, &is_negative(&indices)?, &wrapped, &indices)?;
    graph.flatten_checked_indices(&indices, &Vec::from_iter(dims.iter().map(|dim| [0, dim - 1])), "Gather", "indices")
}

fn gather_slices(call: &Call<'_>, x: &Value, indices: &Value, axis: usize) -> Result<Value> {
    let shape = ops::concat_dims(&[&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]]);
    shape::check(&shape)?;
    // A view fuses with its readers. Its offset is part of the plan, so it must be a constant of a recording, or an
    // index into a shape.
    let is_static = call.context.is_recording || x.size() <= shape::MAX_RANK;
    if indices.size() == 1 && indices.dtype().is_integer() && is_static && call.is_cheap_to_read(indices) {
        let mut entries = vec![SliceEntry::Range { begin: None, end: None, step: 1 }; axis];
        entries.push(SliceEntry::Index(call.read_int(1, "indices")?));
        return ops::strided_slice(call, x, &entries)?.reshape(&shape);
    }
    let offsets = flatten_signed_indices(call, indices, &[x.shape()[axis]])?;
    if x.dtype() == DType::String {
        return ops::gather(call, x, Indices::new(&offsets, "Gather", "indices"), axis as i64, 0)?.reshape(&shape);
    }
    let [outer, len, inner] = shape::split_at_axis(x.shape(), axis);
    call.gather(&x.reshape(&[1, outer, len, inner])?, &offsets.reshape(&[1, offsets.size()])?)?.reshape(&shape)
}

/// Returns a vector with the row-major offset in `x` that each of `indices` selects along `axis`.
fn compute_element_offsets(graph: &GraphBuilder, x: &Value, indices: &Value, axis: i64) -> Result<Value> {
    let (axis, rank, strides) = (ops::resolve_axis(axis, x.rank())?, x.rank(), shape::strides(x.shape()));
    let fits = |other: usize| other == axis || indices.shape()[other] <= x.shape()[other];
    ensure!(
        indices.rank() == rank && (0..rank).all(fits),
        "expected indices within the shape of {x:?}, got {indices:?}"
    );
    if indices.size() == 0 {
        return graph.full(0, &[0], DType::Int32);
    }
    let scale = |positions: &Value, axis: usize| ops::mul(graph, positions, &graph.int(strides[axis] as i32)?);
    let mut offsets =
        scale(&flatten_signed_indices(graph, indices, &[x.shape()[axis]])?.reshape(indices.shape())?, axis)?;
    for other in (0..rank).filter(|&other| other != axis && indices.shape()[other] > 1) {
        let positions = reshape_to_axis(&create_indices(graph, indices.shape()[other])?, other, rank)?;
        offsets = ops::add(graph, &offsets, &scale(&positions, other)?)?;
    }
    offsets.reshape(&[indices.size()])
}

/// Returns the row that each tuple in the last dimension of `indices` selects from a tensor of `shape`, and that
/// shape split into the dimensions that a tuple indexes and the others.
fn resolve_tuples<'a>(graph: &GraphBuilder, indices: &Value, shape: &'a [usize]) -> Result<(Value, [&'a [usize]; 2])> {
    let (&tuple_len, list_dims) = indices.shape().split_last().unwrap_or((&0, &[]));
    let is_valid = (1..=shape.len()).contains(&tuple_len);
    ensure!(is_valid, "expected indices with a last dimension in [1, {}], got {indices:?}", shape.len());
    let rows = flatten_signed_indices(graph, indices, &shape[..tuple_len])?;
    Ok((rows.reshape(list_dims)?, shape.split_at(tuple_len).into()))
}

fn gather_tuples(graph: &GraphBuilder, x: &Value, indices: &Value, batch_rank: usize) -> Result<Value> {
    let is_valid =
        batch_rank < x.rank().min(indices.rank()) && x.shape()[..batch_rank] == indices.shape()[..batch_rank];
    ensure!(is_valid, "expected {x:?} and {indices:?} to share {batch_rank} batch dimensions");
    let (batch_dims, dims) = x.shape().split_at(batch_rank);
    let (rows, [indexed_dims, slice_dims]) = resolve_tuples(graph, indices, dims)?;
    let [batch, len, inner, count] =
        [batch_dims, indexed_dims, slice_dims, &rows.shape()[batch_rank..]].map(shape::size);
    let shape = ops::concat_dims(&[rows.shape(), slice_dims]);
    graph.gather(&x.reshape(&[batch, 1, len, inner])?, &rows.reshape(&[batch, count])?)?.reshape(&shape)
}

/// Applies `updates` at the checked `rows` of `x`, which is viewed as a matrix of `matrix_shape`.
pub fn scatter_rows(
    graph: &GraphBuilder,
    combiner: Option<Combiner>,
    x: &Value,
    matrix_shape: [usize; 2],
    rows: &Value,
    updates: &Value,
) -> Result<Value> {
    let base = x.reshape(&matrix_shape)?;
    let (rows, updates) = (rows.reshape(&[rows.size()])?, updates.reshape(&[rows.size(), matrix_shape[1]])?);
    let result = match combiner {
        _ if updates.size() == 0 => Ok(base),
        None => graph.scatter(ScatterReduction::Replace, &base, &rows, &updates),
        Some(combiner) => ops::combine_rows(graph, combiner, &base, &rows, &updates),
    };
    result?.reshape(x.shape())
}

fn find_top_k(call: &Call<'_>, x: &Value, axis: i64, is_largest: bool) -> Result<RuntimeValues> {
    // It is its own inverse. The complement of an integer cannot overflow, as its negation can.
    let reverse_order = |x: Value| match x.dtype() {
        _ if is_largest => Ok(x),
        dtype if dtype.is_float() => ops::unary(call, UnaryOp::Neg, &x),
        dtype => ops::binary(call, BinaryOp::Sub, &call.scalar(-1, dtype)?, &x),
    };
    let [values, indices] =
        ops::top_k(call, &reverse_order(ops::move_axis(call, x, axis, -1)?)?, call.read_size(1, "k")?)?;
    let results = [reverse_order(values)?, call.cast(&indices, DType::Int64)?];
    Ok(wrap_tensors([ops::move_axis(call, &results[0], -1, axis)?, ops::move_axis(call, &results[1], -1, axis)?]))
}

fn find_nonzero(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    let flags = graph.read(&graph.cast(x, DType::Bool)?)?;
    let flags = &flags.cast::<u8>()[..x.size()];
    let mut offsets = ops::try_with_capacity(flags.iter().filter(|&&flag| flag != 0).count())?;
    offsets.extend((0..flags.len()).filter(|&offset| flags[offset] != 0));
    let (strides, count) = (shape::strides(x.shape()), offsets.len());
    ops::generate(graph, &[x.rank(), count], DType::Int64, &mut |index| {
        (offsets[index % count] / strides[index / count] % x.shape()[index / count]).into()
    })
}

/// Returns the indices of the slices of `x` along `axis` in ascending lexicographic order, with NaN last.
fn sort_slices(graph: &GraphBuilder, x: &Value, axis: i64) -> Result<Vec<usize>> {
    let rows = ops::move_axis(graph, x, axis, 0)?;
    let (mut order, row_len) = (Vec::from_iter(0..rows.shape()[0]), shape::size(&rows.shape()[1..]));
    if x.dtype() == DType::String {
        let strings = rows.strings()?;
        order.sort_by_key(|&row| &strings[row * row_len..][..row_len]);
        return Ok(order);
    }
    ops::check_real("x", x)?;
    let buffer = graph.read(&rows)?;
    let load = |row: usize, column| Scalar::load(x.dtype(), buffer.cast(), row * row_len + column);
    let compare = |a: Scalar, b| a.partial_cmp(&b).unwrap_or_else(|| a.to_f64().is_nan().cmp(&b.to_f64().is_nan()));
    order.sort_by(|&a, &b| {
        let mut orders = (0..row_len).map(|column| compare(load(a, column), load(b, column)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    Ok(order)
}

fn find_unique(call: &Call<'_>, x: &Value, axis: i64, is_sorted: bool) -> Result<RuntimeValues> {
    let [distinct, ids] = ops::unique(call, x, axis, NanEquality::Equal)?;
    let (ids, count) = (call.read_to_vec::<u32>(&ids)?, distinct.shape()[ops::resolve_axis(axis, x.rank())?]);
    let order = if is_sorted { sort_slices(call, &distinct, axis)? } else { (0..count).collect() };
    let [mut ranks, mut first_indices, mut counts] = [(); 3].map(|()| vec![0; count]);
    order.iter().enumerate().for_each(|(rank, &id)| ranks[id] = rank);
    let inverse = Vec::from_iter(ids.iter().map(|&id| ranks[id as usize]));
    for (index, &rank) in inverse.iter().enumerate().rev() {
        first_indices[rank] = index;
        counts[rank] += 1;
    }
    let [first_indices, inverse, counts] =
        [first_indices, inverse, counts].map(|x| call.create_vector(&x, DType::Int64));
    let first_indices = first_indices?;
    let values = ops::gather(call, x, Indices::new(&first_indices, "Unique", "indices"), axis, 0)?;
    Ok(wrap_tensors([values, first_indices, inverse?, counts?]))
}
