//! Converts between strings and base64, Unicode code points and raw numbers.

use crate::executor::call::Call;
use crate::executor::operators::host_data::{
    create_int64_vector, create_row_splits, generate_strings, read_row_ranges,
};
use crate::graph::{InvalidTextPolicy, TextEncoding};
use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use tenrec_core::{AlignedBuffer, DType, Result, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops as ops;

fn create_base64_engine(pads: bool) -> GeneralPurpose {
    let config = GeneralPurposeConfig::new().with_encode_padding(pads).with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&URL_SAFE, config.with_decode_padding_mode(DecodePaddingMode::Indifferent))
}

pub fn encode_base64(bytes: &[u8], pads: bool) -> Vec<u8> {
    create_base64_engine(pads).encode(bytes).into()
}

pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>> {
    create_base64_engine(false).decode(text).map_err(|cause| invalid!("expected URL-safe base64: {cause}"))
}

/// Returns `character` or, if that is `None`, the substitute that `policy` specifies for it in the string `row`.
fn apply_policy(policy: InvalidTextPolicy, character: Option<char>, row: usize) -> Result<Option<char>> {
    match (character, policy) {
        (Some(_), _) | (_, InvalidTextPolicy::Drop) => Ok(character),
        (_, InvalidTextPolicy::Replace(replacement)) => Ok(Some(replacement)),
        (_, InvalidTextPolicy::Fail) => Err(invalid!("string {row} has an invalid Unicode character")),
    }
}

/// Returns each character of the UTF-8 `text`, or `None` for an invalid sequence, with its length in bytes.
fn list_characters(text: &[u8]) -> impl Iterator<Item = (Option<char>, usize)> {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|character| (Some(character), character.len_utf8()));
        valid.chain([(None, chunk.invalid().len())].into_iter().filter(|&(_, len)| len > 0))
    })
}

pub fn decode_unicode(call: &Call<'_>, policy: InvalidTextPolicy, rejects_controls: bool) -> Result<[Value; 3]> {
    let (mut code_points, mut offsets, mut row_lens) = (Vec::<u32>::new(), Vec::new(), Vec::new());
    for (row, text) in call.tensor(0)?.strings()?.iter().enumerate() {
        let (row_start, mut offset) = (code_points.len(), 0);
        for (character, len) in list_characters(text) {
            let character = character.filter(|&character| !rejects_controls || character >= ' ');
            if let Some(character) = apply_policy(policy, character, row)? {
                code_points.push(character.into());
                offsets.push(offset as i64);
            }
            offset += len;
        }
        row_lens.push(code_points.len() - row_start);
    }
    let code_points = call.from_slice(&code_points, &[code_points.len()], DType::Int32)?;
    Ok([create_row_splits(call, &row_lens)?, code_points, create_int64_vector(call, &offsets)?])
}

pub fn encode_unicode(call: &Call<'_>, policy: InvalidTextPolicy, encoding: TextEncoding) -> Result<Value> {
    let code_points = ops::read_integers(call, "input_values", &call.tensor(0)?)?;
    let rows = read_row_ranges(call, &call.tensor(1)?, code_points.len())?;
    generate_strings(&[rows.len()], |row| {
        let mut text = String::new();
        for &code_point in &code_points[rows[row].clone()] {
            text.extend(apply_policy(policy, code_point.try_into().ok().and_then(char::from_u32), row)?);
        }
        Ok(match encoding {
            TextEncoding::Utf8 => text.as_bytes().into(),
            TextEncoding::Utf16 => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            TextEncoding::Utf32 => text.chars().flat_map(|character| u32::from(character).to_be_bytes()).collect(),
        })
    })
}

pub fn decode_raw(call: &Call<'_>, x: &Value, dtype: DType, is_little_endian: bool) -> Result<Value> {
    let (strings, element_bytes) = (x.strings()?, dtype.size_bytes());
    let first_len = strings.first().map_or(0, |bytes| bytes.len());
    let row_bytes = match strings.iter().find(|bytes| bytes.len() != first_len) {
        _ if call.inputs.len() > 1 => call.read_size(1, "fixed_length")?,
        Some(other) => return Err(invalid!("expected strings of one length, got {first_len} and {}", other.len())),
        None => first_len,
    };
    let has_whole_elements = row_bytes.checked_rem(element_bytes) == Some(0);
    ensure!(has_whole_elements, "expected a multiple of {element_bytes} bytes for {dtype}, got {row_bytes}");
    let shape = ops::concat_dims(&[x.shape(), &[row_bytes / element_bytes]]);
    let mut buffer = AlignedBuffer::zeroed(dtype.get_storage_len(shape::check(&shape)?))?;
    for (row, bytes) in buffer.cast_mut::<u8>().chunks_exact_mut(row_bytes.max(1)).zip(strings.iter()) {
        row.iter_mut().zip(bytes.iter()).for_each(|(target, &byte)| *target = byte);
        if is_little_endian != cfg!(target_endian = "little") {
            let number_bytes = if dtype == DType::Complex64 { element_bytes / 2 } else { element_bytes };
            row.chunks_exact_mut(number_bytes).for_each(<[u8]>::reverse);
        }
    }
    // A stored bool must be 0 or 1.
    call.cast(&call.from_buffer(buffer, &shape, if dtype == DType::Bool { DType::Uint8 } else { dtype })?, dtype)
}
