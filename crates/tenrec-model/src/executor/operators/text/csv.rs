//! Parses lines of comma-separated values (RFC 4180).

use super::numbers::parse_numbers;
use crate::error::add_location;
use crate::executor::call::Call;
use crate::executor::operators::host_data::take_slices;
use crate::graph::CsvFormat;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// Removes one field from the start of `rest`, but not the delimiter after it, and returns it without its quotes.
fn take_field(rest: &mut &[u8], format: &CsvFormat) -> Result<Vec<u8>> {
    let mut field = Vec::new();
    while format.allows_quotes
        && let [b'"', quoted @ ..] = *rest
    {
        let len = quoted.iter().position(|&byte| byte == b'"').ok_or_else(|| invalid!("a quote is not closed"))?;
        // The quote is kept if it is doubled, and removed below if it closes the field.
        field.extend(&quoted[..=len]);
        *rest = &quoted[len + 1..];
    }
    if field.pop().is_none() {
        let len = rest.iter().take_while(|&&byte| byte != format.delimiter).count();
        field.extend(rest.split_off(..len).unwrap_or_default());
        let needs_quotes = |byte: &u8| matches!(byte, b'\n' | b'\r') || (format.allows_quotes && *byte == b'"');
        ensure!(!field.iter().any(needs_quotes), "a field with a quote or a line break is not quoted");
    }
    Ok(field)
}

/// Returns the selected fields of `line`, of which there must be `expected_count`.
fn split_line(mut line: &[u8], format: &CsvFormat, expected_count: usize) -> Result<Vec<Vec<u8>>> {
    line = &line[line.iter().take_while(|byte| matches!(byte, b'\n' | b'\r')).count()..];
    let mut fields = vec![take_field(&mut line, format)?];
    while let Some(&byte) = line.split_off_first() {
        ensure!(byte == format.delimiter, "expected a delimiter after a quoted field, got '{}'", byte.escape_ascii());
        fields.push(take_field(&mut line, format)?);
    }
    if !format.selected_columns.is_empty() {
        fields = format.selected_columns.iter().filter_map(|&column| fields.get(column).cloned()).collect();
    }
    ensure!(fields.len() == expected_count, "expected {expected_count} fields, got {}", fields.len());
    Ok(fields)
}

/// Returns a vector with the dtype of `default` for `fields`, in which `None` is a missing field.
fn decode_column(call: &Call<'_>, fields: &[Option<&[u8]>], default: &Value) -> Result<Value> {
    let (present, dtype) = (Vec::from_iter(fields.iter().flatten().copied()), default.dtype());
    ensure!(default.size() <= 1, "expected a default of at most one element, got {default:?}");
    ensure!(default.size() == 1 || present.len() == fields.len(), "it is missing, and has no default");
    let texts = Value::from_strings(present.iter().copied().map(Arc::from).collect(), &[present.len()])?;
    let values = if dtype == DType::String { texts } else { parse_numbers(call, &texts, dtype)? };
    let mut present_indices = 0..;
    let sources = fields.iter().map(|field| field.and_then(|_| present_indices.next()).unwrap_or(present.len()));
    let values_and_default = ops::concat(call, &[values, default.reshape(&[default.size()])?], 0)?;
    take_slices(call, &values_and_default, &Vec::from_iter(sources), 0)
}

pub fn decode_csv(call: &Call<'_>, format: &CsvFormat) -> Result<Vec<Value>> {
    let (lines, defaults) = (call.tensor(0)?, call.tensors_from(1)?);
    let split_record = |(index, line): (usize, &Arc<[u8]>)| {
        split_line(line, format, defaults.len()).map_err(|cause| add_location(format_args!("record {index}"), cause))
    };
    let records = lines.strings()?.iter().enumerate().map(split_record).collect::<Result<Vec<_>>>()?;
    let is_present = |field: &&[u8]| !field.is_empty() && *field != format.missing_marker.as_bytes();
    let decode_field = |(column, default): (usize, &Value)| {
        let fields = Vec::from_iter(records.iter().map(|record| Some(&record[column][..]).filter(is_present)));
        let values = decode_column(call, &fields, default);
        values.map_err(|cause| add_location(format_args!("field {column}"), cause))?.reshape(lines.shape())
    };
    defaults.iter().enumerate().map(decode_field).collect()
}
