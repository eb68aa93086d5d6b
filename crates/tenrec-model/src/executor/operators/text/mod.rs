//! Executes the operators on byte strings.

mod csv;
mod editing;
mod encodings;
mod examples;
mod hashing;
mod numbers;

pub use hashing::combine_hashes;
pub use numbers::parse_numbers;

use super::host_data::{map_strings, read_string};
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{Checkpoint, TextOp};
use tenrec_core::{DType, Result, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

pub fn execute_text_op(op: &TextOp, call: &Call<'_>) -> Result<RuntimeValues> {
    Ok(match *op {
        TextOp::Split { max_splits } => wrap_tensors(editing::split_strings(call, max_splits)?),
        TextOp::DecodeUnicode { policy, rejects_control_characters } => {
            wrap_tensors(encodings::decode_unicode(call, policy, rejects_control_characters)?)
        }
        TextOp::DecodeCsv(ref format) => wrap_tensors(csv::decode_csv(call, format)?),
        TextOp::ParseExamples(ref features) => wrap_tensors(examples::parse_examples(call, features)?),
        TextOp::FormatTensors { ref literals, edge_count } => {
            wrap_tensors([numbers::format_tensors(call, literals, edge_count)?])
        }
        _ => wrap_tensors([compute_single_output(op, call, &call.tensor(0)?)?]),
    })
}

/// Executes an `op` that has one output. `x` is its first input.
fn compute_single_output(op: &TextOp, call: &Call<'_>, x: &Value) -> Result<Value> {
    match *op {
        TextOp::ChangeCase { to_uppercase, is_unicode } => {
            map_strings(x, |text| Ok(editing::change_case(text, to_uppercase, is_unicode).into()))
        }
        TextOp::Strip => map_strings(x, |text| Ok(editing::strip_whitespace(text).into())),
        TextOp::Length(unit) => {
            let strings = x.strings()?;
            let mut get_len = |index: usize| editing::list_unit_offsets(&strings[index], unit).count().into();
            ops::generate(call, x.shape(), DType::Int32, &mut get_len)
        }
        TextOp::Substring(unit) => editing::take_substrings(call, unit),
        TextOp::Join { ref separator } => editing::join_inputs(call, separator),
        TextOp::ReduceJoin { ref separator, keeps_dims } => editing::join_along_axes(call, x, separator, keeps_dims),
        TextOp::SegmentJoin { ref separator } => editing::join_segments(call, x, separator),
        TextOp::HashToBuckets { hash, bucket_count } => {
            let strings = x.strings()?;
            let mut get_bucket = |index: usize| (hashing::compute_hash(hash, &strings[index]) % bucket_count).into();
            ops::generate(call, x.shape(), DType::Int64, &mut get_bucket)
        }
        TextOp::EncodeBase64 { pads } => map_strings(x, |bytes| Ok(encodings::encode_base64(bytes, pads).into())),
        TextOp::DecodeBase64 => map_strings(x, |text| encodings::decode_base64(text).map(Into::into)),
        TextOp::FormatElements(format) => numbers::format_elements(call, x, format),
        TextOp::ParseNumbers(dtype) => numbers::parse_numbers(call, x, dtype),
        TextOp::EncodeUnicode { policy, encoding } => encodings::encode_unicode(call, policy, encoding),
        TextOp::DecodeRaw { dtype, is_little_endian } => encodings::decode_raw(call, x, dtype, is_little_endian),
        TextOp::ReadAsset(ref assets) => find_asset(assets, &read_string(call, 0, "filename")?),
        _ => Err(tenrec_core::Error::Internal(format!("{op:?} does not have one output"))),
    }
}

fn find_asset(assets: &Checkpoint, path: &[u8]) -> Result<Value> {
    let create_error =
        || invalid!("expected the path of one of the model's assets, got {:?}", String::from_utf8_lossy(path));
    assets.get(path).ok_or_else(create_error)?.clone()
}
