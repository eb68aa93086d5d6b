//! Ops that write or add slices at given indices.

use crate::axes::concat_dims;
use crate::binary::{Comparison, add, compare, mul};
use crate::checks::{check_dtype, check_min_rank, check_numeric, check_shape, create_argument_error};
use crate::complex::interleave_parts;
use crate::gather::IndexedSlices;
use crate::host::create_iota;
use crate::indices::Indices;
use crate::movement::move_from_sources;
use crate::reshape::broadcast_to;
use crate::select::select;
use tenrec_core::{DType, Result, ScatterReduction, Shape, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the matrix `base` with each row of `updates` added to the row at its int32 entry of `rows`. An entry that
/// is out of range is ignored.
pub(crate) fn add_rows(graph: &GraphBuilder, base: &Value, rows: &Value, updates: &Value) -> Result<Value> {
    let (base_parts, update_parts) = (interleave_parts(graph, base)?, interleave_parts(graph, updates)?);
    let sums =
        graph.scatter(ScatterReduction::Add(base_parts.dtype().number_kind()), &base_parts, rows, &update_parts)?;
    graph.bitcast(&sums, base.shape(), base.dtype())
}

/// Like [`add_rows`], on `row_count` rows of zeros.
pub(crate) fn sum_rows(graph: &GraphBuilder, row_count: usize, rows: &Value, updates: &Value) -> Result<Value> {
    add_rows(graph, &graph.full(0, &[row_count, updates.shape()[1]], updates.dtype())?, rows, updates)
}

/// Like [`add_rows`], but replaces the rows, and takes any dtype.
pub(crate) fn replace_rows(graph: &GraphBuilder, base: Value, rows: &Value, updates: Value) -> Result<Value> {
    move_from_sources(graph, &[base, updates], &|sources| {
        graph.scatter(ScatterReduction::Replace, &sources[0], rows, &sources[1])
    })
}

/// Resolves the `indices` of a scatter into `shape`. A scalar or a vector holds indices of the first axis.
pub(crate) fn resolve_destinations(
    graph: &GraphBuilder,
    indices: Indices<'_>,
    shape: &[usize],
) -> Result<IndexedSlices> {
    match indices.value.shape() {
        [batch @ .., tuple_len] if !batch.is_empty() => IndexedSlices::new(graph, indices, batch, *tuple_len, shape),
        batch => IndexedSlices::new(graph, indices, batch, 1, shape),
    }
}

/// Returns the argument `updates`, which must have a slice for each of `destinations`, with one row for each.
pub(crate) fn flatten_updates(name: &str, updates: &Value, destinations: &IndexedSlices) -> Result<Value> {
    check_shape(name, updates, &destinations.shape)?;
    updates.reshape(&[destinations.rows.size(), destinations.matrix_shape[1]])
}

/// Returns a copy of `tensor` with `updates` written at the index tuples in the last dimension of `indices`. The last
/// of duplicate indices takes effect.
pub fn scatter_update(graph: &GraphBuilder, tensor: &Value, indices: Indices<'_>, updates: &Value) -> Result<Value> {
    check_dtype("updates", updates, tensor.dtype())?;
    let destinations = resolve_destinations(graph, indices, tensor.shape())?;
    let updates = flatten_updates("updates", updates, &destinations)?;
    replace_rows(graph, tensor.reshape(&destinations.matrix_shape)?, &destinations.rows, updates)?
        .reshape(tensor.shape())
}

/// Like [`scatter_update`], but adds the numeric `updates` to `tensor`.
pub fn scatter_add(graph: &GraphBuilder, tensor: &Value, indices: Indices<'_>, updates: &Value) -> Result<Value> {
    check_numeric("updates", updates)?;
    check_dtype("updates", updates, tensor.dtype())?;
    let destinations = resolve_destinations(graph, indices, tensor.shape())?;
    let updates = flatten_updates("updates", updates, &destinations)?;
    add_rows(graph, &tensor.reshape(&destinations.matrix_shape)?, &destinations.rows, &updates)?.reshape(tensor.shape())
}

/// [`scatter_add`] into zeros of `shape`. The sum of bools is their logical OR.
pub fn scatter_nd(graph: &GraphBuilder, indices: Indices<'_>, updates: &Value, shape: &[usize]) -> Result<Value> {
    let terms = graph.cast(updates, if updates.dtype() == DType::Bool { DType::Int32 } else { updates.dtype() })?;
    check_numeric("updates", &terms)?;
    graph.cast(&scatter_add(graph, &graph.full(0, shape, terms.dtype())?, indices, &terms)?, updates.dtype())
}

/// Returns a tensor of `shape` that has `values`, or the one scalar value, at the rows of `indices`, and the scalar
/// `default_value` elsewhere.
pub fn sparse_to_dense(
    graph: &GraphBuilder,
    indices: Indices<'_>,
    values: &Value,
    default_value: &Value,
    shape: &[usize],
) -> Result<Value> {
    check_dtype("the default value", default_value, values.dtype())?;
    if indices.value.rank() > 2 || indices.value.shape().get(1).unwrap_or(&1) != &shape.len() {
        let expected = format_args!("a column for each dimension of shape {shape:?}");
        return Err(create_argument_error(indices.name, indices.value, expected));
    }
    let destinations = resolve_destinations(graph, indices, shape)?;
    let updates = match values.size() {
        1 => broadcast_to(graph, &values.reshape(&[])?, &[destinations.rows.size(), destinations.matrix_shape[1]])?,
        _ => flatten_updates("the values", values, &destinations)?,
    };
    let base = broadcast_to(graph, &default_value.reshape(&[])?, &destinations.matrix_shape)?;
    replace_rows(graph, base, &destinations.rows, updates)?.reshape(shape)
}

/// Returns `segment_count` sums of the slices of `x` that have the same entry of `segment_ids`. A slice with a
/// negative id is dropped.
pub fn unsorted_segment_sum(
    graph: &GraphBuilder,
    x: &Value,
    segment_ids: Indices<'_>,
    segment_count: usize,
) -> Result<Value> {
    let (rows, slices, shape) = flatten_segments(graph, x, segment_ids, segment_count)?;
    sum_rows(graph, segment_count, &rows, &slices)?.reshape(&shape)
}

/// Returns the int32 segment of each slice of `x`, a matrix with a row for each slice, and the shape of the result.
pub(crate) fn flatten_segments(
    graph: &GraphBuilder,
    x: &Value,
    segment_ids: Indices<'_>,
    segment_count: usize,
) -> Result<(Value, Value, Shape)> {
    check_numeric("x", x)?;
    let Some(slice_dims) = x.shape().strip_prefix(segment_ids.value.shape()) else {
        let expected = format_args!("a prefix of the shape {:?}", x.shape());
        return Err(create_argument_error(segment_ids.name, segment_ids.value, expected));
    };
    let shape = concat_dims(&[&[segment_count], slice_dims]);
    shape::checked_size(&shape)?;
    let rows = segment_ids.flatten_checked(graph, &[[i32::MIN, segment_count as i32 - 1]])?;
    let slices = x.reshape(&[rows.size(), shape::size(slice_dims)])?;
    Ok((rows, slices, shape))
}

/// The options of [`bincount`].
#[derive(Clone, Copy, Debug)]
pub struct BincountOptions {
    /// The number of bins. Values of this number or more are ignored.
    pub bin_count: usize,
    /// Counts along the last axis only, instead of over all elements.
    pub is_batched: bool,
    /// Returns 1 for each bin that has a value, instead of the count.
    pub is_binary: bool,
}

/// Counts the occurrences of each non-negative integer in `x`, or sums their `weights` if that tensor is not empty.
/// The result has the dtype of `weights`.
pub fn bincount(graph: &GraphBuilder, x: Indices<'_>, weights: &Value, options: BincountOptions) -> Result<Value> {
    check_numeric("weights", weights)?;
    check_min_rank(x.name, x.value, options.is_batched.into())?;
    let batch = if options.is_batched { &x.value.shape()[..x.value.rank() - 1] } else { &[] };
    let (shape, value_count) = (concat_dims(&[batch, &[options.bin_count]]), x.value.size());
    let (size, batch_size) = (shape::checked_size(&shape)?, shape::size(batch));
    let mut bins = x.flatten_checked(graph, &[[0, i32::MAX]])?;
    if batch_size > 1 && value_count > 0 {
        let (values, bin_count) =
            (bins.reshape(&[batch_size, value_count / batch_size])?, graph.int(options.bin_count as i32)?);
        let offsets = add(graph, &values, &mul(graph, &create_iota(graph, 0, &[batch_size, 1])?, &bin_count)?)?;
        let is_counted = compare(graph, Comparison::Less, &values, &bin_count)?;
        bins = select(graph, &is_counted, &offsets, &graph.int(-1)?)?.reshape(&[value_count])?;
    }
    let ones = graph.full(1, &[value_count, 1], DType::Int32)?;
    let counts = if options.is_binary {
        replace_rows(graph, graph.full(0, &[size, 1], DType::Int32)?, &bins, ones)?
    } else if weights.size() == 0 {
        sum_rows(graph, size, &bins, &ones)?
    } else {
        check_shape("weights", weights, x.value.shape())?;
        sum_rows(graph, size, &bins, &weights.reshape(ones.shape())?)?
    };
    graph.cast(&counts, weights.dtype())?.reshape(&shape)
}
