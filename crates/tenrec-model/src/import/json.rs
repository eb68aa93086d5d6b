//! Helpers for model files in JSON.

pub use serde_json::Value as Json;
use tenrec_core::{Result, invalid};

/// Parses `bytes`, which may start with a byte order mark.
pub fn parse_json(bytes: &[u8]) -> Result<Json> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(text).map_err(|cause| invalid!("it is not valid JSON: {cause}"))
}

/// Returns the elements of an array, and none for any other `json`.
pub fn get_elements(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the entries of an object, and none for any other `json`.
pub fn get_entries(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}

/// Returns the string field `key` of `object`.
pub fn get_string<'a>(object: &'a Json, key: &str) -> Result<&'a str> {
    object[key].as_str().ok_or_else(|| invalid!("the field {key:?} is missing, or is not a string"))
}
