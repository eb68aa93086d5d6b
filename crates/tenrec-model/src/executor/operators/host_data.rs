//! Moves data between tensors and Rust collections, for the operators that compute on the host.

use super::layout::gather_at_computed_indices;
use crate::executor::call::Call;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

/// Returns the string in input `index`, which must have one element. `name` is the parameter's name in errors.
pub fn read_string(call: &Call<'_>, index: usize, name: &str) -> Result<Arc<[u8]>> {
    let tensor = call.tensor(index)?;
    let is_valid = tensor.dtype() == DType::String && tensor.size() == 1;
    ensure!(is_valid, "expected {name} to be a string scalar, got {tensor:?}");
    Ok(tensor.strings()?[0].clone())
}

/// Creates the string tensor of `shape` whose element at each row-major index is `get_element(index)`.
pub fn generate_strings(shape: &[usize], mut get_element: impl FnMut(usize) -> Result<Arc<[u8]>>) -> Result<Value> {
    let size = shape::checked_size(shape)?;
    let mut strings = ops::try_with_capacity(size)?;
    for index in 0..size {
        strings.push(get_element(index)?);
    }
    Value::from_strings(strings, shape)
}

/// Applies `transform` to each element of the string tensor `x`.
pub fn map_strings(x: &Value, transform: impl Fn(&[u8]) -> Result<Arc<[u8]>>) -> Result<Value> {
    let strings = x.strings()?;
    generate_strings(x.shape(), |index| transform(&strings[index]))
}

/// Returns the slices of `x` along `axis` at `indices`.
pub fn take_slices(graph: &GraphBuilder, x: &Value, indices: &[usize], axis: usize) -> Result<Value> {
    gather_at_computed_indices(graph, x, axis, indices.len(), &|position| indices[position])
}

/// Creates an int64 vector.
pub fn create_int64_vector(graph: &GraphBuilder, elements: &[i64]) -> Result<Value> {
    graph.from_slice(elements, &[elements.len()], DType::Int64)
}

/// Returns the int64 indices and dense shape of the sparse matrix whose rows start with `row_lens` entries.
pub fn create_sparse_rows(graph: &GraphBuilder, row_lens: &[usize]) -> Result<[Value; 2]> {
    let rows = row_lens.iter().enumerate();
    let mut coordinates = rows.flat_map(|(row, &len)| (0..len).flat_map(move |column| [row, column]));
    let entry_count = row_lens.iter().fold(0usize, |sum, &len| sum.saturating_add(len));
    let indices =
        ops::generate(graph, &[entry_count, 2], DType::Int64, &mut |_| coordinates.next().unwrap_or(0).into())?;
    let width = row_lens.iter().copied().max().unwrap_or(0);
    Ok([indices, create_int64_vector(graph, &[row_lens.len() as i64, width as i64])?])
}

/// Returns the int64 row splits of rows of `row_lens`: the start of each row, and then the end of the last.
pub fn create_row_splits(graph: &GraphBuilder, row_lens: &[usize]) -> Result<Value> {
    let mut end = 0;
    ops::generate(graph, &[row_lens.len() + 1], DType::Int64, &mut |index| {
        end += index.checked_sub(1).map_or(0, |row| row_lens[row]);
        end.into()
    })
}

/// Returns the range of each row of the row `splits`, which must ascend from 0 to `value_count`.
pub fn read_row_ranges(graph: &GraphBuilder, splits: &Value, value_count: usize) -> Result<Vec<Range<usize>>> {
    ops::check_rank("the row splits", splits, 1)?;
    let splits = ops::read_integers(graph, "the row splits", splits)?;
    let is_valid = splits.first() == Some(&0) && splits.last() == Some(&(value_count as i64)) && splits.is_sorted();
    ensure!(is_valid, "expected row splits that ascend from 0 to the number of values, {value_count}");
    Ok(splits.array_windows().map(|&[start, end]| start as usize..end as usize).collect())
}
