//! Ops on sparse tensors in coordinate format: a matrix of indices with one row for each value, and a dense shape.
//!
//! The indices and shapes in a result have the integer dtype of those in the arguments.

use crate::axes::concat_dims;
use crate::binary::{BinaryOp, binary_with_scalar, div};
use crate::checks::{check_dtype, check_integer, check_min_rank, check_numeric, check_rank, check_shape, get_dims};
use crate::gather::gather_unchecked;
use crate::host::{HostCall, create_int_vector, decode_dtype, encode_dtype, generate, try_repeat};
use crate::indices::{Indices, get_bounds, load_integer, read_as_int32, read_integers, saturate_to_int32};
use crate::join::concat;
use crate::scatter::sum_rows;
use tenrec_core::{DType, HostArgs, HostFn, Result, Scalar, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the number of entries in each of `row_count` rows. Each entry has `rank` consecutive `indices`.
fn count_row_entries(indices: &[i64], rank: usize, row_count: usize) -> Result<Vec<usize>> {
    ensure!(
        row_count > 0 || indices.is_empty(),
        "the dense shape has no rows, but indices.shape[0] = {}",
        indices.len() / rank
    );
    let mut counts = try_repeat(0, row_count)?;
    for (entry, &row) in indices.iter().step_by(rank).enumerate() {
        ensure_verbatim!(row >= 0, "indices({entry}, 0) is invalid: {row} < 0");
        ensure_verbatim!(row < row_count as i64, "indices({entry}, 0) is invalid: {row} >= {row_count}");
        counts[row as usize] += 1;
    }
    Ok(counts)
}

/// Adds an entry with the scalar `default_value` in column 0 of each empty row of a sparse tensor.
///
/// Returns the new indices, the new values, whether each row was empty, and the new position of each original entry.
pub fn sparse_fill_empty_rows(
    graph: &GraphBuilder,
    indices: &Value,
    values: &Value,
    dense_shape: &Value,
    default_value: &Value,
) -> Result<[Value; 4]> {
    let ([entry_count, rank], index_dtype) = (get_dims("indices", indices)?, indices.dtype());
    check_shape("values", values, &[entry_count])?;
    check_rank("the default value", default_value, 0)?;
    check_dtype("the default value", default_value, values.dtype())?;
    check_rank("the dense shape", dense_shape, 1)?;
    ensure!(rank > 0, "expected indices to have at least one column, got {indices:?}");
    let dims = read_integers(graph, "the dense shape", dense_shape)?;
    let is_valid = dims.iter().all(|&dim| dim >= 0) && dims.first().is_some_and(|&dim| dim <= shape::MAX_SIZE as i64);
    ensure!(is_valid, "expected a dense shape of one or more valid dimensions, got {dims:?}");
    let indices = read_integers(graph, "indices", indices)?;
    let counts = count_row_entries(&indices, rank, dims[0] as usize)?;
    let was_empty = generate(graph, &[counts.len()], DType::Bool, &mut |row| (counts[row] == 0).into())?;
    let new_count = entry_count + counts.iter().filter(|&&count| count == 0).count();
    // Each new entry starts as the default value, which follows the original values, in column 0 of its row.
    let mut new_indices = try_repeat(0, shape::checked_size(&[new_count, rank])?)?;
    let mut value_sources = try_repeat(entry_count as i32, new_count)?;
    let (mut next_positions, mut row_start) = (counts, 0);
    for (row, next_position) in next_positions.iter_mut().enumerate() {
        new_indices[row_start * rank] = row as i64;
        row_start += std::mem::replace(next_position, row_start).max(1);
    }
    let new_positions = generate(graph, &[entry_count], index_dtype, &mut |entry| {
        let index = &indices[entry * rank..][..rank];
        let position = next_positions[index[0] as usize];
        next_positions[index[0] as usize] += 1;
        new_indices[position * rank..][..rank].copy_from_slice(index);
        value_sources[position] = entry as i32;
        position.into()
    })?;
    let values = concat(graph, &[values.clone(), default_value.reshape(&[1])?], 0)?;
    let new_values = gather_unchecked(graph, &values, 0, &create_int_vector(graph, &value_sources)?)?;
    let new_indices = generate(graph, &[new_count, rank], index_dtype, &mut |index| new_indices[index].into())?;
    Ok([new_indices, new_values, was_empty, new_positions])
}

/// Returns the `indices` of a sparse tensor of `input_shape` after a reshape to `new_shape`, and that shape with its -1
/// inferred. An error in the data is raised at the call if the arguments are cheap to compute, and otherwise at a read.
pub fn sparse_reshape(
    graph: &GraphBuilder,
    indices: &Value,
    input_shape: &Value,
    new_shape: &Value,
) -> Result<[Value; 2]> {
    let ([entry_count, _], dtype) = (get_dims("the indices", indices)?, indices.dtype());
    check_integer("the indices", indices)?;
    for (name, dims) in [("the input shape", input_shape), ("the new shape", new_shape)] {
        check_rank(name, dims, 1)?;
        check_dtype(name, dims, dtype)?;
    }
    check_shape("the indices", indices, &[entry_count, input_shape.size()])?;
    let run = |function, shape: &[usize], inputs: &[&Value]| {
        let params = &[encode_dtype(indices)];
        HostCall { function, params, shape, dtype, parallel_rank: 0, operations_per_element: 40 }
            .run_or_defer(graph, inputs)
    };
    let output_shape = run(&RESOLVE_SPARSE_SHAPE, new_shape.shape(), &[input_shape, new_shape])?;
    let new_indices = match [entry_count, new_shape.size()] {
        shape if shape.contains(&0) => graph.full(0, &shape, dtype)?,
        shape => run(&RESHAPE_SPARSE_INDICES, &shape, &[indices, input_shape, &output_shape])?,
    };
    Ok([new_indices, output_shape])
}

static RESOLVE_SPARSE_SHAPE: HostFn = HostFn { name: "SparseReshape", run: run_resolve_sparse_shape };
static RESHAPE_SPARSE_INDICES: HostFn = HostFn { name: "SparseReshape", run: run_reshape_sparse_indices };

/// Returns the elements of the vector `input` of `args`, whose first parameter is their dtype.
fn load_dims(args: &HostArgs<'_>, input: usize) -> Vec<i64> {
    let dtype = decode_dtype(args.params[0]);
    (0..args.shapes[input][0]).map(|axis| load_integer(dtype, args.input(input), axis)).collect()
}

fn multiply_dims(dims: &[i64]) -> Option<i64> {
    dims.iter().try_fold(1i64, |size, &dim| size.checked_mul(dim.checked_abs()?))
}

fn run_resolve_sparse_shape(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (dtype, input_dims, mut dims) = (decode_dtype(args.params[0]), load_dims(args, 0), load_dims(args, 1));
    let size = multiply_dims(&input_dims).filter(|_| input_dims.iter().all(|&dim| dim >= 0));
    let size =
        size.ok_or_else(|| invalid!("expected a non-negative input shape of under 2^63 elements, got {input_dims:?}"))?;
    for (axis, &dim) in dims.iter().enumerate() {
        ensure_verbatim!(dim >= -1, "size {axis} must be non-negative, not {dim}");
    }
    if let Some(axis) = dims.iter().position(|&dim| dim == -1) {
        let known_size = multiply_dims(&dims).unwrap_or(i64::MAX);
        ensure!(!dims[axis + 1..].contains(&-1), "only one output dimension may be -1, got {dims:?}");
        ensure!(known_size > 0, "cannot infer the -1 of {dims:?} unless all specified input sizes are non-zero");
        ensure!(size % known_size == 0, "expected a multiple of {known_size} dense values, got {size}");
        dims[axis] = size / known_size;
    }
    let fits_dtype = dims.iter().all(|&dim| Scalar::from(dim).cast(dtype) == dim.into());
    let is_valid = multiply_dims(&dims) == Some(size) && fits_dtype;
    ensure!(
        is_valid,
        "Input to reshape is a tensor with {size} dense values, which the {dtype} shape {dims:?} cannot hold"
    );
    dims.iter()
        .enumerate()
        .for_each(|(axis, &dim)| Scalar::from(dim).store(dtype, bytemuck::cast_slice_mut(result), axis));
    Ok(())
}

fn run_reshape_sparse_indices(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (dtype, input_dims, output_dims) = (decode_dtype(args.params[0]), load_dims(args, 1), load_dims(args, 2));
    for entry in 0..args.shape[0] {
        let mut offset = 0i64;
        for (axis, &dim) in input_dims.iter().enumerate() {
            let index = load_integer(dtype, args.input(0), entry * input_dims.len() + axis);
            ensure!((0..dim).contains(&index), "row {entry} of the indices is out of bounds for shape {input_dims:?}");
            offset = offset * dim + index;
        }
        for (axis, &dim) in output_dims.iter().enumerate().rev() {
            Scalar::from(offset % dim).store(dtype, bytemuck::cast_slice_mut(result), entry * output_dims.len() + axis);
            offset /= dim;
        }
    }
    Ok(())
}

/// Returns the number of segments, and checks that `segment_ids` are sorted and not negative.
fn count_segments(segment_ids: &[i32]) -> Result<usize> {
    let Some(&last_id) = segment_ids.last() else { return Ok(0) };
    ensure_verbatim!(last_id >= 0, "segment ids must be >= 0");
    let count = last_id as usize + 1;
    for (index, &id) in segment_ids.iter().enumerate() {
        ensure_verbatim!(segment_ids.get(index + 1).is_none_or(|&next| next >= id), "segment ids are not increasing");
        ensure_verbatim!(
            (0..=last_id).contains(&id),
            "Segment id {id} out of range [0, {count}), possibly because segmentIds input is not sorted."
        );
    }
    Ok(count)
}

/// Returns the sum of each segment of the rows of `data` at the vector `indices`. The sorted `segment_ids` have the
/// segment of each index, and determine the shape of the result.
pub fn sparse_segment_sum(
    graph: &GraphBuilder,
    data: &Value,
    indices: Indices<'_>,
    segment_ids: &Value,
) -> Result<Value> {
    check_numeric("data", data)?;
    check_min_rank("data", data, 1)?;
    check_rank(indices.name, indices.value, 1)?;
    check_shape("the segment ids", segment_ids, indices.value.shape())?;
    let segment_ids = saturate_to_int32(graph, "the segment ids", segment_ids)?;
    let segment_count = count_segments(read_as_int32(graph, "the segment ids", &segment_ids)?.cast())?;
    let (slice_dims, rows) = (&data.shape()[1..], indices.flatten_checked(graph, &[get_bounds(data.shape()[0])])?);
    let slices = gather_unchecked(graph, data, 0, &rows)?.reshape(&[rows.size(), shape::size(slice_dims)])?;
    sum_rows(graph, segment_count, &segment_ids, &slices)?.reshape(&concat_dims(&[&[segment_count], slice_dims]))
}

/// Like [`sparse_segment_sum`], for the mean. It is 0 for an empty segment, and is truncated toward zero for integers.
pub fn sparse_segment_mean(
    graph: &GraphBuilder,
    data: &Value,
    indices: Indices<'_>,
    segment_ids: &Value,
) -> Result<Value> {
    check_numeric("data", data)?;
    let sums = sparse_segment_sum(graph, &graph.cast(data, data.dtype().compute_dtype())?, indices, segment_ids)?;
    let (segment_ids, segment_count) = (saturate_to_int32(graph, "the segment ids", segment_ids)?, sums.shape()[0]);
    let counts = sum_rows(graph, segment_count, &segment_ids, &graph.full(1, &[segment_ids.size(), 1], DType::Int32)?)?;
    let divisors = graph.cast(&binary_with_scalar(graph, BinaryOp::Maximum, &counts, 1.0)?, sums.dtype())?;
    let means = div(graph, &sums.reshape(&[segment_count, shape::size(&sums.shape()[1..])])?, &divisors)?;
    graph.cast(&means, data.dtype())?.reshape(sums.shape())
}
