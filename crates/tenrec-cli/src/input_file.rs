//! Reads a file as an input of a model.

use crate::number::{Number, create_tensor, read_numbers};
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use std::path::Path;
use tenrec::{DType, Tensor, TensorSpec};
use tenrec_image::Image;

/// The number of rows that are converted to float32 and resized horizontally at a time. Page faults for a whole photo
/// in float32 would take longer than most models.
const STRIP_ROWS: usize = 16;

/// The values that the samples 0 and 255 are mapped to.
pub type PixelRange = [f32; 2];

/// Reads `path` as the input `spec`. Its extension selects the format: `.npy`, `.json`, or else an image.
pub fn read_tensor(path: &Path, spec: &TensorSpec, range: PixelRange) -> Result<Tensor> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let read_bytes = || std::fs::read(path).map_err(tenrec::Error::io(path));
    let tensor = match extension.to_str() {
        Some("npy") => convert_dtype(Tensor::read_npy(path)?, spec),
        Some("json") => parse_json(&read_bytes()?, spec.dtype),
        _ => decode_image(&read_bytes()?, spec, range),
    };
    tensor.with_context(|| format!("{path:?}: input {:?}", spec.name))
}

/// Casts `tensor` to the dtype of `spec`. Fails if that is an integer type which cannot represent every element.
fn convert_dtype(tensor: Tensor, spec: &TensorSpec) -> Result<Tensor> {
    let Some(dtype) = spec.dtype.filter(|&dtype| dtype != tensor.dtype()) else { return Ok(tensor) };
    ensure!(tensor.dtype().is_real() && dtype != DType::String, "expected {spec}, got {tensor:?}");
    if dtype.is_integer() || dtype == DType::Bool {
        return create_tensor(read_numbers(&tensor)?, tensor.shape(), dtype);
    }
    Ok(tensor.cast(dtype)?)
}

/// Parses a number, a boolean or a string, or nested arrays of them, as `dtype`. By default a number is a float32.
fn parse_json(bytes: &[u8], dtype: Option<DType>) -> Result<Tensor> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let json: Json = serde_json::from_slice(text).context("the file is not valid JSON")?;
    let (leaves, shape) = flatten_json(&json)?;
    let dtype = dtype.unwrap_or(match leaves.first() {
        Some(Json::String(_)) => DType::String,
        Some(Json::Bool(_)) => DType::Bool,
        _ => DType::Float32,
    });
    if dtype == DType::String {
        return Ok(Tensor::new(&parse_leaves(&leaves, "a string", |leaf| leaf.as_str().map(String::from))?, &shape)?);
    }
    let parse_number = |leaf: &Json| {
        let integer = leaf.as_bool().map(i128::from).or_else(|| leaf.as_number()?.as_i128());
        integer.map(Number::Integer).or_else(|| leaf.as_f64().map(Number::Float))
    };
    create_tensor(parse_leaves(&leaves, "a number or a boolean", parse_number)?.into_iter(), &shape, dtype)
}

/// Returns the leaves of the nested arrays `json` in row-major order, and their shape.
fn flatten_json(json: &Json) -> Result<(Vec<&Json>, Vec<usize>)> {
    let (mut level, mut shape) = (vec![json], Vec::new());
    while let Some(Json::Array(first)) = level.first() {
        let rows: Option<Vec<_>> =
            level.iter().map(|row| row.as_array().filter(|row| row.len() == first.len())).collect();
        shape.push(first.len());
        let rows = rows.with_context(|| format!("the arrays at depth {} differ in length", shape.len()))?;
        level = rows.into_iter().flatten().collect();
    }
    Ok((level, shape))
}

/// Applies `parse` to each of `leaves`. If it returns `None`, the error describes a valid leaf as `expected`.
fn parse_leaves<T>(leaves: &[&Json], expected: &str, parse: impl Fn(&Json) -> Option<T>) -> Result<Vec<T>> {
    let parse_leaf = |(index, leaf): (usize, &&Json)| {
        parse(leaf).with_context(|| format!("element {index}: expected {expected}, got {:.40}", leaf.to_string()))
    };
    leaves.iter().enumerate().map(parse_leaf).collect()
}

/// Decodes an image to the channel count and size of `spec`, as a batch of one.
fn decode_image(bytes: &[u8], spec: &TensorSpec, [low, high]: PixelRange) -> Result<Tensor> {
    let shape = spec.shape.clone().unwrap_or(vec![None; 4]);
    let is_channel_count = |dim: Option<usize>| dim.is_some_and(|dim| (1..=4).contains(&dim));
    let (channels_first, size, channels) = match shape[..] {
        [_, a, b, c] | [a, b, c] if is_channel_count(a) && !is_channel_count(c) => (true, [b, c], a),
        [_, a, b, c] | [a, b, c] if c.is_none() || is_channel_count(c) => (false, [a, b], c),
        _ => bail!("expected a .npy or .json file, because {spec} is not the shape of an image"),
    };
    let image = tenrec_image::decode_photo(bytes, channels.unwrap_or(3))?;
    let x = resize_image(&image, [size[0].unwrap_or(image.height), size[1].unwrap_or(image.width)])?;
    let x = ((x * ((high - low) / 255.0))? + low)?;
    let x = if channels_first { x.transpose(&[0, 3, 1, 2])? } else { x };
    let x = if spec.dtype.is_some_and(DType::is_integer) { x.round()? } else { x };
    convert_dtype(if shape.len() == 3 { x.squeeze(&[0])? } else { x }, spec)
}

fn resize_image(image: &Image, [height, width]: [usize; 2]) -> tenrec::Result<Tensor> {
    let row_len = image.width * image.channels;
    let resize_strip = |pixels: &[u8]| {
        let (rows, floats) = (pixels.len() / row_len, Vec::from_iter(pixels.iter().map(|&sample| f32::from(sample))));
        let strip = Tensor::new(&floats, &[1, rows, image.width, image.channels])?.resize_bilinear([rows, width])?;
        strip.compute().map(|()| strip)
    };
    let strips = image.pixels.chunks(STRIP_ROWS * row_len).map(resize_strip).collect::<tenrec::Result<Vec<_>>>()?;
    Tensor::concat(&Vec::from_iter(&strips), 1)?.resize_bilinear([height, width])
}
