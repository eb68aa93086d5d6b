//! Changes, slices, joins and splits strings.

use crate::executor::call::Call;
use crate::executor::operators::host_data::{create_sparse_rows, generate_strings, read_string};
use crate::graph::TextUnit;
use std::sync::Arc;
use tenrec_core::{Result, Shape, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// With `is_unicode`, each invalid UTF-8 sequence in `text` becomes U+FFFD.
pub fn change_case(text: &[u8], to_uppercase: bool, is_unicode: bool) -> Vec<u8> {
    match (to_uppercase, is_unicode) {
        (false, false) => text.to_ascii_lowercase(),
        (true, false) => text.to_ascii_uppercase(),
        (false, true) => String::from_utf8_lossy(text).to_lowercase().into(),
        (true, true) => String::from_utf8_lossy(text).to_uppercase().into(),
    }
}

/// C's `isspace`, which unlike [`u8::is_ascii_whitespace`] includes the vertical tab.
fn is_whitespace(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn strip_leading_whitespace(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_whitespace(byte)).count()..]
}

pub fn strip_whitespace(text: &[u8]) -> &[u8] {
    strip_leading_whitespace(&text[..text.iter().rposition(|byte| !is_whitespace(byte)).map_or(0, |last| last + 1)])
}

/// Returns the byte offset at which each `unit` of `text` starts.
pub fn list_unit_offsets(text: &[u8], unit: TextUnit) -> impl Iterator<Item = usize> {
    let is_continuation_byte = |byte: u8| byte & 0xc0 == 0x80;
    (0..text.len()).filter(move |&offset| unit == TextUnit::Byte || !is_continuation_byte(text[offset]))
}

/// Returns the inputs, broadcast to one shape, and that shape.
fn broadcast_inputs(call: &Call<'_>) -> Result<(Vec<Value>, Shape)> {
    let inputs = call.tensors_from(0)?;
    let shape = inputs.iter().try_fold(Shape::new(), |shape, input| shape::broadcast(&shape, input.shape()))?;
    Ok((inputs.iter().map(|input| ops::broadcast_to(call, input, &shape)).collect::<Result<_>>()?, shape))
}

pub fn take_substrings(call: &Call<'_>, unit: TextUnit) -> Result<Value> {
    let (inputs, shape) = broadcast_inputs(call)?;
    let [strings, starts, lens] = &inputs[..] else { return Err(invalid!("expected 3 inputs, got {}", inputs.len())) };
    let (strings, starts, lens) =
        (strings.strings()?, ops::read_integers(call, "pos", starts)?, ops::read_integers(call, "len", lens)?);
    generate_strings(&shape, |index| {
        let (text, start) = (&strings[index], starts[index]);
        let unit_count = list_unit_offsets(text, unit).count() as i64;
        let is_in_range = (-unit_count..=unit_count).contains(&start);
        ensure!(is_in_range, "expected pos in [-{unit_count}, {unit_count}] for string {index}, got {start}");
        let start = (if start < 0 { start + unit_count } else { start }) as usize;
        // In TensorFlow, a negative length selects all remaining bytes, but no characters.
        let len = usize::try_from(lens[index]).unwrap_or(if unit == TextUnit::Byte { usize::MAX } else { 0 });
        let get_offset = |position| list_unit_offsets(text, unit).nth(position).unwrap_or(text.len());
        Ok(text[get_offset(start)..get_offset(start.saturating_add(len))].into())
    })
}

fn join_parts<'a>(parts: impl Iterator<Item = &'a Arc<[u8]>> + Clone, separator: &str) -> Result<Arc<[u8]>> {
    let len = parts.clone().fold(0usize, |len, part| len.saturating_add(part.len() + separator.len()));
    let mut joined = ops::try_with_capacity(len)?;
    parts.for_each(|part| joined.extend(separator.as_bytes().iter().chain(part.iter())));
    Ok(joined.get(separator.len()..).unwrap_or_default().into())
}

pub fn join_inputs(call: &Call<'_>, separator: &str) -> Result<Value> {
    let (inputs, shape) = broadcast_inputs(call)?;
    let inputs = inputs.iter().map(Value::strings).collect::<Result<Vec<_>>>()?;
    generate_strings(&shape, |index| join_parts(inputs.iter().map(|strings| &strings[index]), separator))
}

pub fn join_along_axes(call: &Call<'_>, x: &Value, separator: &str, keeps_dims: bool) -> Result<Value> {
    let axes = call.read_axes(1, x.rank())?;
    let kept_axes = Shape::from_iter((0..x.rank()).filter(|axis| !axes.contains(axis)));
    // The first of `axes` is joined first, so it varies fastest.
    let permutation = Shape::from_iter(kept_axes.iter().chain(axes.iter().rev()).copied());
    let strings = ops::transpose(call, x, &permutation)?.strings()?;
    let part_count = shape::size(&Shape::from_iter(axes.iter().map(|&axis| x.shape()[axis])));
    let get_dim = |axis| if axes.contains(&axis) { keeps_dims.then_some(1) } else { Some(x.shape()[axis]) };
    generate_strings(&Shape::from_iter((0..x.rank()).filter_map(get_dim)), |index| {
        join_parts(strings[index * part_count..][..part_count].iter(), separator)
    })
}

pub fn join_segments(call: &Call<'_>, x: &Value, separator: &str) -> Result<Value> {
    let (ids, segment_count) = (call.tensor(1)?, call.read_size(2, "num_segments")?);
    let slice_dims = x.shape().strip_prefix(ids.shape());
    let slice_dims = slice_dims.ok_or_else(|| invalid!("expected segment_ids for the slices of {x:?}, got {ids:?}"))?;
    let mut segment_slices = ops::try_repeat(Vec::new(), segment_count)?;
    for (slice, id) in ops::read_integers(call, "segment_ids", &ids)?.into_iter().enumerate() {
        let slices = usize::try_from(id).ok().and_then(|id| segment_slices.get_mut(id));
        slices.ok_or_else(|| invalid!("expected segment_ids in [0, {segment_count}), got {id}"))?.push(slice);
    }
    let (strings, slice_size) = (x.strings()?, shape::size(slice_dims));
    generate_strings(&ops::concat_dims(&[&[segment_count], slice_dims]), |index| {
        let slices = segment_slices[index / slice_size].iter();
        join_parts(slices.map(|slice| &strings[slice * slice_size + index % slice_size]), separator)
    })
}

/// Appends the tokens of `text` to `tokens`. After `max_splits` of them, the remainder is one token.
fn split_text(mut text: &[u8], separator: &[u8], max_splits: usize, tokens: &mut Vec<Arc<[u8]>>) {
    for _ in 0..max_splits {
        if separator.is_empty() {
            text = strip_leading_whitespace(text);
            if text.is_empty() {
                return;
            }
            let (token, rest) = text.split_at(text.iter().position(is_whitespace).unwrap_or(text.len()));
            tokens.push(token.into());
            text = strip_leading_whitespace(rest);
        } else if let Some(offset) = text.windows(separator.len()).position(|window| window == separator) {
            tokens.push(text[..offset].into());
            text = &text[offset + separator.len()..];
        } else {
            break;
        }
    }
    tokens.push(text.into());
}

pub fn split_strings(call: &Call<'_>, max_splits: usize) -> Result<[Value; 3]> {
    let (x, separator) = (call.tensor(0)?, read_string(call, 1, "sep")?);
    ops::check_rank("input", &x, 1)?;
    let (mut tokens, mut row_lens) = (Vec::new(), Vec::new());
    for text in x.strings()?.iter() {
        let row_start = tokens.len();
        split_text(text, &separator, max_splits, &mut tokens);
        row_lens.push(tokens.len() - row_start);
    }
    let ([indices, dense_shape], token_count) = (create_sparse_rows(call, &row_lens)?, tokens.len());
    Ok([indices, Value::from_strings(tokens, &[token_count])?, dense_shape])
}
