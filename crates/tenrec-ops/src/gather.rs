//! Ops that read the slices of a tensor of any dtype at given indices.

use crate::axes::{concat_dims, replace_dim, resolve_axis};
use crate::checks::{check_integer, check_min_rank, create_argument_error};
use crate::indices::{Indices, get_bounds};
use crate::movement::move_elements;
use tenrec_core::{DType, Result, Shape, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the slices of `x` along `axis` at the int32 `indices`, as one dimension. An index that is out of range
/// selects zeros.
pub(crate) fn gather_unchecked(graph: &GraphBuilder, x: &Value, axis: usize, indices: &Value) -> Result<Value> {
    let [outer, len, inner] = shape::split_at_axis(x.shape(), axis);
    let (shape, indices) = (replace_dim(x.shape(), axis, indices.size()), indices.reshape(&[1, indices.size()])?);
    move_elements(graph, x, &|x| graph.gather(&x.reshape(&[1, outer, len, inner])?, &indices)?.reshape(&shape))
}

/// Returns the slices of `x` along `axis` at `indices`. The first `batch_dims` dimensions of both are a shared batch;
/// a negative number counts from the rank of `indices`.
pub fn gather(graph: &GraphBuilder, x: &Value, indices: Indices<'_>, axis: i64, batch_dims: i64) -> Result<Value> {
    let (axis, index_rank) = (resolve_axis(axis, x.rank())?, indices.value.rank() as i64);
    let is_in_range = (-index_rank..=index_rank).contains(&batch_dims);
    ensure!(is_in_range, "expected batch dimensions in [-{index_rank}, {index_rank}], got {batch_dims}");
    let batch_rank = (if batch_dims < 0 { batch_dims + index_rank } else { batch_dims }) as usize;
    ensure!(
        batch_rank <= axis,
        "the number of batch dimensions ({batch_rank}) must be less than or equal to axis ({axis})"
    );
    let (batch, index_dims) = indices.value.shape().split_at(batch_rank);
    let (outer_dims, len, inner_dims) = (&x.shape()[..axis], x.shape()[axis], &x.shape()[axis + 1..]);
    ensure!(outer_dims.starts_with(batch), "the batch of {x:?} should be equal to indices.shape there, {batch:?}");
    let offsets = indices.flatten_checked(graph, &[get_bounds(len)])?.reshape(&[batch, index_dims].map(shape::size))?;
    let blocks = [batch, &outer_dims[batch_rank..], &[len], inner_dims].map(shape::size);
    let shape = concat_dims(&[outer_dims, index_dims, inner_dims]);
    move_elements(graph, x, &|x| graph.gather(&x.reshape(&blocks)?, &offsets)?.reshape(&shape))
}

/// The slices of a tensor that index tuples select.
pub(crate) struct IndexedSlices {
    /// The int32 row of each selected slice in the tensor viewed as `matrix_shape`.
    pub rows: Value,
    /// The tensor as `[slice count, elements in a slice]`.
    pub matrix_shape: [usize; 2],
    /// The shape of the selected slices, stacked as their index tuples are.
    pub shape: Shape,
}

impl IndexedSlices {
    /// Reads `indices` as a tensor of shape `batch` whose elements are tuples of `tuple_len` indices into `shape`.
    pub fn new(
        graph: &GraphBuilder,
        indices: Indices<'_>,
        batch: &[usize],
        tuple_len: usize,
        shape: &[usize],
    ) -> Result<IndexedSlices> {
        check_integer(indices.name, indices.value)?;
        let Some((indexed_dims, slice_dims)) = shape.split_at_checked(tuple_len) else {
            let expected = format_args!("a last dimension of at most {}, the rank of shape {shape:?}", shape.len());
            return Err(create_argument_error(indices.name, indices.value, expected));
        };
        let rows = match tuple_len {
            0 => graph.full(0, &[shape::size(batch)], DType::Int32)?,
            _ => indices.flatten_checked(graph, &Vec::from_iter(indexed_dims.iter().map(|&dim| get_bounds(dim))))?,
        };
        let matrix_shape = [indexed_dims, slice_dims].map(shape::size);
        Ok(IndexedSlices { rows, matrix_shape, shape: concat_dims(&[batch, slice_dims]) })
    }
}

/// Returns the slices of `params` at the index tuples in the last dimension of `indices`.
pub fn gather_nd(graph: &GraphBuilder, params: &Value, indices: Indices<'_>) -> Result<Value> {
    check_min_rank("params", params, 1)?;
    check_min_rank(indices.name, indices.value, 1)?;
    let (batch, tuple_len) = indices.value.shape().split_at(indices.value.rank() - 1);
    let slices = IndexedSlices::new(graph, indices, batch, tuple_len[0], params.shape())?;
    gather_unchecked(graph, &params.reshape(&slices.matrix_shape)?, 0, &slices.rows)?.reshape(&slices.shape)
}
