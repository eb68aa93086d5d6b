//! Reads the weights that a manifest lists.

use crate::error::{Error, add_location};
use crate::import::files::{find_model_file, read_file};
use crate::import::json::{Json, get_elements, get_string, parse_json};
use crate::import::tensor_data::{Weights, decode_tensor, decode_with};
use half::f16;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use tenrec_core::{DType, Result, Shape, ensure, invalid, shape, unsupported};
use tenrec_engine::{GraphBuilder, Value};

/// The float32 bits of each float16. A lookup is faster than a conversion without F16C.
static FLOAT16_TABLE: LazyLock<Vec<u32>> =
    LazyLock::new(|| (0..=u16::MAX).map(|bits| f16::from_bits(bits).to_f32().to_bits()).collect());

/// Loads the weights that `manifest` lists. Its paths are relative to the file `model_path`.
pub fn load_weights(graph: &GraphBuilder, manifest: &Json, model_path: &Path) -> crate::error::Result<Weights> {
    let mut weights = Weights::default();
    for group in get_elements(manifest) {
        let mut bytes = Vec::new();
        for path in get_elements(&group["paths"]) {
            let shard = read_file(&resolve_shard_path(path, model_path)?)?;
            if bytes.is_empty() { bytes = shard } else { bytes.extend(shard) }
        }
        let locate = |cause| add_location(format_args!("the weights in {}", group["paths"]), cause);
        decode_group(graph, group, &bytes, &mut weights).map_err(locate).map_err(Error::file(model_path))?;
    }
    Ok(weights)
}

/// Returns the canonical form of `path`, which must not leave the directory of `model_path` by `..` or a symlink.
fn resolve_shard_path(path: &Json, model_path: &Path) -> crate::error::Result<PathBuf> {
    let create_error =
        || Error::file(model_path)(invalid!("the weights path {path} is not a file in the model's directory"));
    find_model_file(model_path, Path::new(path.as_str().ok_or_else(create_error)?))?.ok_or_else(create_error)
}

fn decode_group(graph: &GraphBuilder, group: &Json, mut bytes: &[u8], weights: &mut Weights) -> Result<()> {
    for spec in get_elements(&group["weights"]) {
        let name = get_string(spec, "name")?;
        let weight =
            decode_weight(graph, spec, &mut bytes).map_err(|cause| add_location(format_args!("{name:?}"), cause))?;
        weights.insert(name.into(), weight);
    }
    ensure!(bytes.is_empty(), "{} bytes are left over, so they belong to another model", bytes.len());
    Ok(())
}

/// Decodes weights from the start of `bytes`. `specs` is the JSON of the `weights` list of a manifest group.
pub fn decode_weights(graph: &GraphBuilder, specs: &str, mut bytes: &[u8]) -> Result<Vec<Value>> {
    let decode_next = |spec: &Json| {
        let weight = decode_weight(graph, spec, &mut bytes)?;
        ensure!(spec["dtype"] == weight.dtype().name(), "the quantization of a weight does not match its dtype");
        Ok(weight)
    };
    get_elements(&parse_json(specs.as_bytes())?).iter().map(decode_next).collect()
}

fn take_bytes<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes
        .split_off(..len)
        .ok_or_else(|| invalid!("the data ends early, so it is truncated or belongs to another model"))
}

/// Consumes the weight that `spec` describes from `bytes`. A quantized weight is dequantized.
fn decode_weight(graph: &GraphBuilder, spec: &Json, bytes: &mut &[u8]) -> Result<Value> {
    let dims = spec["shape"].as_array().and_then(|dims| dims.iter().map(|dim| dim.as_u64()?.try_into().ok()).collect());
    let shape: Shape = dims.ok_or_else(|| invalid!("expected a list of sizes for its shape"))?;
    let size = shape::check(&shape)?;
    let name = spec["quantization"]["dtype"].as_str().map_or_else(|| get_string(spec, "dtype"), Ok)?;
    let stored_dtype = DType::from_name(name).unwrap_or(DType::String);
    let stored = take_bytes(bytes, size.saturating_mul(stored_dtype.size_bytes()))?;
    match stored_dtype {
        DType::Float32 | DType::Int32 | DType::Bool | DType::Complex64 => {
            decode_tensor(graph, stored, &shape, stored_dtype)
        }
        DType::Float16 => {
            let table = &FLOAT16_TABLE[..=usize::from(u16::MAX)];
            decode_with(graph, stored, &shape, DType::Float32, |bits| table[usize::from(u16::from_le_bytes(bits))])
        }
        DType::Uint8 | DType::Uint16 => dequantize(graph, spec, stored, stored_dtype, &shape),
        DType::String if name == "string" => {
            Value::from_strings((0..size).map(|_| Ok(take_string(bytes)?.into())).collect::<Result<_>>()?, &shape)
        }
        _ => Err(unsupported!("its dtype {name:?} is not supported")),
    }
}

/// Maps each uint8 or uint16 in `stored` to `min + level * scale`.
fn dequantize(graph: &GraphBuilder, spec: &Json, stored: &[u8], stored_dtype: DType, shape: &[usize]) -> Result<Value> {
    let [Some(min), Some(scale)] = ["min", "scale"].map(|key| spec["quantization"][key].as_f64()) else {
        return Err(invalid!("its quantization has no min and scale"));
    };
    let dtype = if spec["dtype"] == "int32" { DType::Int32 } else { DType::Float32 };
    let convert = |level: u16| match f64::from(level) * scale + min {
        value if dtype == DType::Int32 => (value + 0.5).floor() as i32 as u32,
        value => (value as f32).to_bits(),
    };
    match stored_dtype {
        DType::Uint8 => decode_with(graph, stored, shape, dtype, |[level]| convert(level.into())),
        _ => decode_with(graph, stored, shape, dtype, |level| convert(u16::from_le_bytes(level))),
    }
}

/// Consumes a 32-bit length and then that many bytes.
fn take_string<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = u32::from_le_bytes(take_bytes(bytes, 4)?.as_chunks().0[0]);
    take_bytes(bytes, len as usize)
}
