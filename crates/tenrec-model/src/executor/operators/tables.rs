//! Executes the operators on hash tables. Input 0 of each is the table `name`.

use super::host_data::{read_string, take_slices};
use super::text::parse_numbers;
use crate::executor::call::Call;
use crate::executor::state::{ResourceContents, lock};
use crate::executor::value::RuntimeValue;
use crate::graph::{TextColumn, VocabularyFormat};
use std::collections::HashMap;
use std::sync::Arc;
use tenrec_core::{DType, Result, Shape, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// Returns the bytes of each element of `keys`.
fn read_keys(call: &Call<'_>, keys: &Value) -> Result<Vec<Arc<[u8]>>> {
    if keys.dtype() == DType::String {
        return Ok(keys.strings()?.to_vec());
    }
    Ok(call.read(keys)?.cast::<u8>().chunks(keys.dtype().size_bytes()).take(keys.size()).map(Arc::from).collect())
}

/// Returns the keys in input 1 as a vector, and the values in input 2 with one row for each.
fn flatten_entries(call: &Call<'_>) -> Result<[Value; 2]> {
    let (keys, values) = (call.tensor(1)?, call.tensor(2)?);
    let value_shape = values.shape().strip_prefix(keys.shape());
    let value_shape =
        value_shape.ok_or_else(|| invalid!("expected one value for each of the keys {keys:?}, got {values:?}"))?;
    Ok([keys.reshape(&[keys.size()])?, values.reshape(&[&[keys.size()], value_shape].concat())?])
}

/// Replaces `contents` with the vector `keys` and their `values`, except for `removed_keys`. Of equal keys, the last
/// takes effect.
fn store_entries(
    call: &Call<'_>,
    contents: &mut ResourceContents,
    [mut keys, mut values]: [Value; 2],
    removed_keys: &[Arc<[u8]>],
) -> Result<()> {
    let mut rows: HashMap<_, _> = read_keys(call, &keys)?.into_iter().zip(0..).collect();
    removed_keys.iter().for_each(|key| _ = rows.remove(key));
    if rows.len() < keys.size() {
        let mut kept_rows = Vec::from_iter(rows.values_mut());
        kept_rows.sort();
        let renumber = |(new_row, row): (i32, &mut i32)| std::mem::replace(row, new_row) as usize;
        let sources = Vec::from_iter((0..).zip(kept_rows).map(renumber));
        [keys, values] = [take_slices(call, &keys, &sources, 0)?, take_slices(call, &values, &sources, 0)?];
    }
    let values = materialize_tensor(call, values)?;
    (contents.rows, contents.keys, contents.value) = (rows, Some(keys), Some(RuntimeValue::Tensor(values)));
    Ok(())
}

/// Computes `tensor`, so that a resource neither stores an error nor accumulates the pending nodes of every run.
pub fn materialize_tensor(call: &Call<'_>, tensor: Value) -> Result<Value> {
    if tensor.dtype() == DType::String { Ok(tensor) } else { call.read(&tensor).map(|_| tensor) }
}

/// Returns the keys and the values, or `None` if nothing has been stored.
fn get_entries(contents: &ResourceContents) -> Option<[Value; 2]> {
    Some([contents.keys.clone()?, contents.value.as_ref()?.as_tensor().ok()?.clone()])
}

fn get_dtypes(contents: &ResourceContents, name: &str) -> Result<[DType; 2]> {
    contents.table_dtypes.ok_or_else(|| invalid!("expected a table with dtypes for its keys and values, got {name:?}"))
}

pub fn import_entries(call: &Call<'_>, name: &Arc<str>) -> Result<()> {
    let entries = flatten_entries(call)?;
    call.context.state.update(name, |contents| store_entries(call, contents, entries, &[]))
}

pub fn insert_entries(call: &Call<'_>, name: &Arc<str>) -> Result<()> {
    let [keys, values] = flatten_entries(call)?;
    call.context.state.update(name, |contents| {
        let entries = match get_entries(contents) {
            Some([old_keys, old_values]) => {
                [ops::concat(call, &[old_keys, keys], 0)?, ops::concat(call, &[old_values, values], 0)?]
            }
            None => [keys, values],
        };
        store_entries(call, contents, entries, &[])
    })
}

pub fn remove_entries(call: &Call<'_>, name: &Arc<str>) -> Result<()> {
    let removed_keys = read_keys(call, &call.tensor(1)?)?;
    call.context.state.update(name, |contents| {
        get_entries(contents).map_or(Ok(()), |entries| store_entries(call, contents, entries, &removed_keys))
    })
}

pub fn export_entries(call: &Call<'_>, name: &Arc<str>) -> Result<[Value; 2]> {
    let table = call.context.state.get_resource(name);
    let contents = lock(&table.contents);
    if let Some(entries) = get_entries(&contents) {
        return Ok(entries);
    }
    let [key_dtype, value_dtype] = get_dtypes(&contents, name)?;
    Ok([ops::zeros(call, &[0], key_dtype)?, ops::zeros(call, &[0], value_dtype)?])
}

/// Returns `column` of each of `lines` as a vector of `dtype`.
fn parse_column(
    call: &Call<'_>,
    lines: &[&[u8]],
    format: &VocabularyFormat,
    column: TextColumn,
    dtype: DType,
) -> Result<Value> {
    let get_field = |(line, number): (&&[u8], usize)| match column {
        TextColumn::Field(index) => {
            let field = line.split(|&byte| byte == format.delimiter).nth(index);
            field.map(Arc::from).ok_or_else(|| invalid!("expected more than {index} fields in line {number}"))
        }
        _ => Ok(Arc::from(*line)),
    };
    if let TextColumn::LineIndex { offset } = column {
        return ops::sequence(call, offset.into(), 1.into(), lines.len(), dtype);
    }
    let fields = Value::from_strings(lines.iter().zip(1..).map(get_field).collect::<Result<_>>()?, &[lines.len()])?;
    if dtype == DType::String { Ok(fields) } else { parse_numbers(call, &fields, dtype) }
}

pub fn import_vocabulary(call: &Call<'_>, name: &Arc<str>, format: &VocabularyFormat) -> Result<()> {
    // TensorFlow drops every carriage return.
    let text = Vec::from_iter(read_string(call, 1, "the file")?.iter().copied().filter(|&byte| byte != b'\r'));
    let lines = text.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    let lines = Vec::from_iter(lines.take(format.line_count.unwrap_or(usize::MAX)));
    let expected_count = format.line_count.unwrap_or(lines.len());
    ensure!(lines.len() == expected_count, "expected {expected_count} lines in the file, got {}", lines.len());
    if let Some(index) = lines.iter().position(|line| line.is_empty()) {
        return Err(invalid!("line {} of the file is empty", index + 1));
    }
    call.context.state.update(name, |contents| {
        let [key_dtype, value_dtype] = get_dtypes(contents, name)?;
        let keys = parse_column(call, &lines, format, format.key_column, key_dtype)?;
        store_entries(
            call,
            contents,
            [keys, parse_column(call, &lines, format, format.value_column, value_dtype)?],
            &[],
        )
    })
}

pub fn find_values(call: &Call<'_>, name: &Arc<str>) -> Result<Value> {
    let (keys, default) = (call.tensor(1)?, call.tensor(2)?);
    let (table, key_bytes) = (call.context.state.get_resource(name), read_keys(call, &keys)?);
    let contents = lock(&table.contents);
    ensure!(contents.value.is_some(), "table {name:?} is not initialized");
    if contents.rows.is_empty() {
        return ops::broadcast_to(call, &default, &[keys.shape(), default.shape()].concat());
    }
    let (rows, values) =
        (Vec::from_iter(key_bytes.iter().map(|key| contents.rows.get(key).copied())), contents.get_tensor(name)?);
    drop(contents);
    let indices =
        call.from_slice(&Vec::from_iter(rows.iter().map(|row| row.unwrap_or(0))), keys.shape(), DType::Int32)?;
    let found = ops::gather(call, &values, ops::Indices::new(&indices, "TableFind", "rows"), 0, 0)?;
    let mut mask_shape = Shape::from(keys.shape());
    mask_shape.resize(found.rank(), 1);
    let is_found =
        call.from_slice(&Vec::from_iter(rows.iter().map(|row| u8::from(row.is_some()))), &mask_shape, DType::Bool)?;
    ops::select(call, &is_found, &found, &default)
}
