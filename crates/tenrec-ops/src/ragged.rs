//! Ops on ragged tensors. Each computes indices on the host, and moves the values with primitives.
//!
//! A vector of *row splits* has the start of each row, and then the end of the last. Those in a result are int32.

use crate::axes::concat_dims;
use crate::checks::{check_dtype, check_min_rank, check_rank, check_real, create_argument_error, get_common_dtype};
use crate::create::{allocate_sequence, get_range_len, write_sequence};
use crate::gather::gather_unchecked;
use crate::host::{create_int_vector, generate_bits, try_repeat, try_with_capacity};
use crate::indices::read_as_int32;
use crate::movement::Outputs;
use crate::reshape::broadcast_to;
use crate::scatter::replace_rows;
use std::ops::Range;
use tenrec_core::shape::{self, MAX_SIZE};
use tenrec_core::{AlignedBuffer, DType, Error, Result, Scalar, Shape, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the row splits of `row_count` rows, where `get_len` returns the length of each.
pub(crate) fn build_row_splits(row_count: usize, get_len: &dyn Fn(usize) -> Result<usize>) -> Result<Vec<i32>> {
    let (mut splits, mut total) = (try_with_capacity(row_count + 1)?, 0usize);
    splits.push(0);
    for row in 0..row_count {
        total = shape::checked_size(&[total.saturating_add(get_len(row)?)])?;
        splits.push(total as i32);
    }
    Ok(splits)
}

/// Returns the range of each row of the sorted, non-negative row `splits`.
pub(crate) fn list_row_ranges(splits: &[i32]) -> impl Iterator<Item = Range<usize>> {
    splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
}

/// Returns the row splits and the values of a ragged tensor whose rows are the ranges with `starts`, `limits` and
/// `deltas`, which are scalars or vectors of one real dtype.
pub fn ragged_range(graph: &GraphBuilder, starts: &Value, limits: &Value, deltas: &Value) -> Result<[Value; 2]> {
    let inputs = [starts, limits, deltas];
    for (name, input) in ["starts", "limits", "deltas"].into_iter().zip(inputs) {
        ensure_verbatim!(input.rank() <= 1, "{name} must be a scalar or vector");
        check_real(name, input)?;
        get_common_dtype(starts, input)?;
    }
    let (row_count, dtype) =
        (inputs.iter().find(|input| input.rank() > 0).map_or(1, |input| input.size()), starts.dtype());
    let have_same_shape = inputs.iter().all(|input| input.rank() == 0 || input.size() == row_count);
    ensure_verbatim!(have_same_shape, "starts, limits, and deltas must have the same shape");
    let buffers = [graph.read(starts)?, graph.read(limits)?, graph.read(deltas)?];
    let get_range =
        |row: usize| [0, 1, 2].map(|input| Scalar::load(dtype, buffers[input].cast(), row * inputs[input].rank()));
    let splits = build_row_splits(row_count, &|row| {
        ensure_verbatim!(get_range(row)[2].to_f64() != 0.0, "Requires delta != 0");
        let len = get_range_len(get_range(row), dtype);
        len.ok_or_else(|| Error::Verbatim(format!("Requires ((limit - start) / delta) <= {MAX_SIZE}")))
    })?;
    let value_count = splits[row_count] as usize;
    let mut values = allocate_sequence(dtype, value_count)?;
    for (row, elements) in list_row_ranges(&splits).enumerate() {
        let [start, _, delta] = get_range(row);
        write_sequence(&mut values, dtype, elements, [start, delta]);
    }
    Ok([create_int_vector(graph, &splits)?, graph.from_buffer(values, &[value_count], dtype)?])
}

/// Returns the rule that `splits` break, if they do not ascend from 0 or more to at most `value_count`.
fn find_splits_violation(splits: &[i32], value_count: usize) -> Option<&'static str> {
    match splits {
        [] => Some("may not be empty"),
        [first, ..] if *first < 0 => Some("must be non-negative"),
        _ if !splits.is_sorted() => Some("must be sorted in ascending order"),
        [.., last] => (*last as usize > value_count).then_some("must not point past values"),
    }
}

/// Gathers the rows at `indices` of the ragged tensor with `nested_splits`, outermost first, and `values`. Returns the
/// row splits of each ragged dimension of the result, and then its values.
pub fn ragged_gather(
    graph: &GraphBuilder,
    nested_splits: &[Value],
    values: &Value,
    indices: &Value,
) -> Result<Outputs> {
    ensure!(!nested_splits.is_empty(), "expected one or more tensors of row splits, got none");
    ensure_verbatim!(values.rank() > 0, "params.rank must be nonzero");
    let (row_count, mut rows) = (nested_splits[0].size().saturating_sub(1), read_as_int32(graph, "indices", indices)?);
    for (position, &row) in rows.cast::<i32>().iter().enumerate() {
        ensure_verbatim!((row as usize) < row_count, "indices[{position}] = {row} is not in [0, {row_count})");
    }
    // Each dimension of `indices` after the first becomes a ragged dimension whose rows have equal lengths.
    let uniform_splits = (1..indices.rank()).map(|axis| {
        let split_count = shape::size(&indices.shape()[..axis]).saturating_add(1);
        generate_bits(graph, &[split_count], DType::Int32, |row| (row * indices.shape()[axis]) as u32)
    });
    let mut outputs = uniform_splits.collect::<Result<Outputs>>()?;
    for (level, splits) in nested_splits.iter().enumerate() {
        let child_count = nested_splits.get(level + 1).map_or(values.shape()[0], |next| next.size().saturating_sub(1));
        check_rank("the row splits", splits, 1)?;
        let splits = read_as_int32(graph, "the row splits", splits)?;
        if let Some(violation) = find_splits_violation(splits.cast(), child_count) {
            return Err(Error::Verbatim(format!("Ragged splits {violation}")));
        }
        let get_children = |row: u32| splits[row as usize]..splits[row as usize + 1];
        let new_splits = build_row_splits(rows.len(), &|index| Ok(get_children(rows[index]).len()))?;
        let mut children = AlignedBuffer::new(new_splits[rows.len()] as usize)?;
        children
            .iter_mut()
            .zip(rows.iter().copied().flat_map(get_children))
            .for_each(|(element, child)| *element = child);
        rows = children.into();
        if level > 0 || indices.rank() > 0 {
            outputs.push(create_int_vector(graph, &new_splits)?);
        }
    }
    outputs.push(gather_unchecked(graph, values, 0, &create_int_vector(graph, rows.cast())?)?);
    Ok(outputs)
}

/// How a tensor encodes the rows of a ragged dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowPartition {
    /// A vector of row splits.
    RowSplits,
    /// A vector with the row of each element.
    ValueRowIds,
    /// The number of rows of the outermost dimension, which must precede its [`RowPartition::ValueRowIds`].
    FirstDimSize,
}

const PARTITION_NAME: &str = "a row partition tensor";

/// The `[row, column]` of each element of one ragged dimension.
type Coordinates = Vec<[u32; 2]>;

/// Reads a ragged dimension of `row_count` rows and at most `max_len` elements.
fn read_coordinates(
    graph: &GraphBuilder,
    (partition, tensor): &(RowPartition, Value),
    row_count: usize,
    max_len: usize,
) -> Result<Coordinates> {
    check_rank(PARTITION_NAME, tensor, 1)?;
    let elements = read_as_int32(graph, PARTITION_NAME, tensor)?;
    if *partition == RowPartition::RowSplits {
        if let Some(violation) = find_splits_violation(elements.cast(), max_len) {
            return Err(invalid!("the row splits {violation}"));
        }
        ensure!(
            elements.len() <= row_count + 1 && elements[0] == 0,
            "expected row splits from 0 for at most {row_count} rows"
        );
        let mut coordinates = try_with_capacity(elements[elements.len() - 1] as usize)?;
        let rows = list_row_ranges(elements.cast()).zip(0..);
        coordinates.extend(rows.flat_map(|(range, row)| (0..range.len() as u32).map(move |column| [row, column])));
        return Ok(coordinates);
    }
    if *partition != RowPartition::ValueRowIds || elements.iter().any(|&row| row as usize >= row_count) {
        return Err(create_argument_error(
            PARTITION_NAME,
            tensor,
            format_args!("row splits, or row ids in [0, {row_count})"),
        ));
    }
    let mut coordinates = try_with_capacity(elements.len())?;
    coordinates
        .extend(elements.chunk_by(u32::eq).flat_map(|run| run.iter().zip(0..).map(|(&row, column)| [row, column])));
    Ok(coordinates)
}

/// Returns the number of rows of a ragged tensor of `value_count` values, and the coordinates of each ragged dimension.
fn read_partitions(
    graph: &GraphBuilder,
    partitions: &[(RowPartition, Value)],
    value_count: usize,
) -> Result<(usize, Vec<Coordinates>)> {
    let (row_count, partitions) = match partitions {
        [(RowPartition::RowSplits, splits), ..] => (splits.size().checked_sub(1), partitions),
        [(RowPartition::FirstDimSize, size), rest @ ..] if !rest.is_empty() => {
            let size = read_as_int32(graph, PARTITION_NAME, size)?.cast::<i32>().first().copied();
            (size.and_then(|size| size.try_into().ok()), rest)
        }
        _ => return Err(invalid!("expected row splits, or a first dimension size and then another row partition")),
    };
    let row_count =
        row_count.ok_or_else(|| invalid!("expected the first row partition to have a non-negative row count"))?;
    let mut dimensions = Vec::<Coordinates>::new();
    for (level, partition) in partitions.iter().enumerate() {
        let max_len = if level + 1 == partitions.len() { value_count } else { MAX_SIZE };
        dimensions.push(read_coordinates(graph, partition, dimensions.last().map_or(row_count, Vec::len), max_len)?);
    }
    Ok((row_count, dimensions))
}

/// Returns `bounding_shape` with the dimensions of `requested_shape` that are not -1. Only the first `ragged_rank + 1`
/// dimensions may change.
fn resolve_dense_shape(
    graph: &GraphBuilder,
    requested_shape: &Value,
    bounding_shape: Shape,
    ragged_rank: usize,
) -> Result<Shape> {
    let buffer = read_as_int32(graph, "shape", requested_shape)?;
    let dims = buffer.cast::<i32>();
    if requested_shape.rank() == 0 && dims == [-1] {
        return Ok(bounding_shape);
    }
    let shape =
        Shape::from_iter(dims.iter().zip(&bounding_shape).map(|(&dim, &bound)| dim.try_into().unwrap_or(bound)));
    let is_valid = requested_shape.shape() == [bounding_shape.len()]
        && dims.iter().all(|&dim| dim >= -1)
        && shape[ragged_rank + 1..] == bounding_shape[ragged_rank + 1..];
    ensure!(is_valid, "shape {dims:?} and the input's {bounding_shape:?} are incompatible");
    Ok(shape)
}

/// Returns the row-major offset in the non-empty `shape` of each element of the last of `dimensions`, or -1 if it is
/// cropped.
fn compute_dense_offsets(dimensions: &[Coordinates], shape: &[usize]) -> Result<Vec<i32>> {
    let mut row_offsets = Vec::new();
    for (level, (coordinates, &width)) in dimensions.iter().zip(&shape[1..]).enumerate() {
        let mut offsets = try_repeat(-1, coordinates.len())?;
        for (offset, &[row, column]) in offsets.iter_mut().zip(coordinates) {
            let row_offset = match level {
                0 if row as usize >= shape[0] => -1,
                0 => row as i32,
                _ => row_offsets[row as usize],
            };
            if row_offset >= 0 && (column as usize) < width {
                *offset = row_offset * width as i32 + column as i32;
            }
        }
        row_offsets = offsets;
    }
    Ok(row_offsets)
}

/// Converts the ragged tensor with `partitions`, outermost first, and `values` to a dense tensor that is cropped, or
/// padded with `default_value`, to the integer vector `shape`. A dimension of -1, or the scalar -1, fits the values.
pub fn ragged_to_dense(
    graph: &GraphBuilder,
    partitions: &[(RowPartition, Value)],
    values: &Value,
    default_value: &Value,
    shape: &Value,
) -> Result<Value> {
    check_min_rank("values", values, 1)?;
    check_dtype("the default value", default_value, values.dtype())?;
    let (value_count, slice_dims) = (values.shape()[0], &values.shape()[1..]);
    let fills_slice = shape::broadcast(default_value.shape(), slice_dims).is_ok_and(|both| both[..] == *slice_dims);
    ensure!(fills_slice, "the default value, {default_value:?}, and values, {values:?}, are incompatible");
    let (row_count, dimensions) = read_partitions(graph, partitions, value_count)?;
    let get_width =
        |coordinates: &Coordinates| coordinates.iter().map(|&[_, column]| column as usize + 1).max().unwrap_or(0);
    let bounding_shape = concat_dims(&[&[row_count], &Shape::from_iter(dimensions.iter().map(get_width)), slice_dims]);
    let shape = resolve_dense_shape(graph, shape, bounding_shape, dimensions.len())?;
    let matrix_shape = [shape::checked_size(&shape[..=dimensions.len()])?, shape::size(slice_dims)];
    let offsets = if matrix_shape[0] == 0 { Vec::new() } else { compute_dense_offsets(&dimensions, &shape)? };
    let rows =
        generate_bits(graph, &[value_count], DType::Int32, |index| offsets.get(index).copied().unwrap_or(-1) as u32)?;
    let base = broadcast_to(graph, default_value, &shape)?.reshape(&matrix_shape)?;
    replace_rows(graph, base, &rows, values.reshape(&[value_count, matrix_shape[1]])?)?.reshape(&shape)
}
