//! Parses the JSON that Keras writes, which has Python's infinities and wrappers around tuples and arrays.

use crate::import::json::{Json, parse_json};
use tenrec_core::Result;

/// A number that JSON can hold and that rounds to infinity in float32.
pub const FLOAT32_OVERFLOW: f64 = 1e39;

/// Parses `text`, in which the bare word `Infinity` is a number, and [unwraps](unwrap_sequences) its sequences.
pub fn parse_keras_json(text: &[u8]) -> Result<Json> {
    let (mut standard_text, mut remaining) = (Vec::with_capacity(text.len()), text);
    let (mut is_in_string, mut is_escaped) = (false, false);
    while let Some(&byte) = remaining.first() {
        if !is_in_string && let Some(suffix) = remaining.strip_prefix(b"Infinity") {
            standard_text.extend(format!("{FLOAT32_OVERFLOW:e}").bytes());
            remaining = suffix;
            continue;
        }
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        standard_text.push(byte);
        remaining = &remaining[1..];
    }
    let mut json = parse_json(&standard_text)?;
    unwrap_sequences(&mut json);
    Ok(json)
}

/// Replaces each serialized tuple, NumPy array and constant tensor in `json` by its elements.
pub fn unwrap_sequences(json: &mut Json) {
    if matches!(json["class_name"].as_str(), Some("__tuple__" | "__numpy__" | "__tensor__")) {
        let pointer = if json.get("items").is_some() { "/items" } else { "/config/value" };
        *json = json.pointer_mut(pointer).map(Json::take).unwrap_or_default();
    }
    match json {
        Json::Array(elements) => elements.iter_mut().for_each(unwrap_sequences),
        Json::Object(entries) => entries.values_mut().for_each(unwrap_sequences),
        _ => {}
    }
}

/// Returns the shape and the row-major elements of a scalar or of nested lists. It is `None` for ragged lists and for
/// elements that are neither numbers nor booleans.
pub fn flatten_array(json: &Json) -> Option<(Vec<usize>, Vec<&Json>)> {
    let (mut shape, mut elements) = (Vec::new(), vec![json]);
    while let Some(Json::Array(first)) = elements.first().copied() {
        shape.push(first.len());
        let rows = elements.iter().map(|row| row.as_array().filter(|row| row.len() == first.len()));
        elements = rows.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    }
    elements.iter().all(|element| element.is_number() || element.is_boolean()).then_some((shape, elements))
}

/// Returns the integers of one integer or of a list.
pub fn parse_integers(json: &Json) -> Option<Vec<i64>> {
    flatten_array(json)?.1.into_iter().map(|element| i32::try_from(element.as_i64()?).ok().map(i64::from)).collect()
}

/// Returns the values of an object in the order of their keys, which is how Keras flattens a dictionary.
pub fn sort_values(entries: &serde_json::Map<String, Json>) -> Vec<&Json> {
    let mut keys = Vec::from_iter(entries.keys());
    keys.sort();
    keys.into_iter().map(|key| &entries[key]).collect()
}
