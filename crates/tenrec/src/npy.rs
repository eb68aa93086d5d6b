//! NumPy's `.npy` files: a header with a Python dictionary of the dtype and the shape, and then the elements.

use crate::device::Device;
use crate::tensor::Tensor;
use regex_lite::Regex;
use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;
use tenrec_core::{DType, Shape, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_model::{Error, Result, decode_tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
/// The magic string, the version and the header's length in a file of version 1.
const PREAMBLE_BYTES: usize = MAGIC.len() + 4;
/// The elements start at a multiple of this many bytes.
const DATA_ALIGNMENT: usize = 64;

/// Returns NumPy's character for the kind of `dtype`.
fn get_kind_code(dtype: DType) -> char {
    match dtype {
        DType::Bool => 'b',
        DType::Complex64 => 'c',
        DType::String => 'S',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_unsigned() => 'u',
        _ => 'i',
    }
}

impl Tensor {
    /// Reads a `.npy` file of numbers or strings, in the dtype of the file.
    pub fn read_npy(path: impl AsRef<Path>) -> Result<Tensor> {
        let (path, device) = (path.as_ref(), Device::cpu()?);
        let bytes = std::fs::read(path).map_err(Error::io(path))?;
        Ok(device.wrap_value(decode_file(&device.runtime, &bytes).map_err(Error::file(path))?))
    }

    /// Writes a `.npy` file in the dtype of the tensor. Strings are written as bytes.
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let (element_bytes, data) = self.encode_elements()?;
        let byte_order = if self.dtype().size_bytes() > 1 { '<' } else { '|' };
        let descriptor = format!("{byte_order}{}{element_bytes}", get_kind_code(self.dtype()));
        let dims = String::from_iter(self.shape().iter().map(|dim| format!("{dim},")));
        let dictionary = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({dims}), }}");
        let header_len = (PREAMBLE_BYTES + dictionary.len() + 1).next_multiple_of(DATA_ALIGNMENT) - PREAMBLE_BYTES;
        let header = format!("{dictionary:<0$}\n", header_len - 1);
        let file = [MAGIC, &[1, 0], &(header_len as u16).to_le_bytes(), header.as_bytes(), &data].concat();
        std::fs::write(&path, file).map_err(Error::io(path.as_ref()))
    }

    /// Returns the size of one element in bytes, and the bytes of all of them. Strings are padded with zeros.
    fn encode_elements(&self) -> Result<(usize, Vec<u8>)> {
        if self.dtype() != DType::String {
            return Ok((self.dtype().size_bytes(), self.device.runtime.read_to_vec(&self.value)?));
        }
        let mut strings = self.to_vec::<Vec<u8>>()?;
        let max_len = strings.iter().map(Vec::len).max().unwrap_or(0).max(1);
        strings.iter_mut().for_each(|string| string.resize(max_len, 0));
        Ok((max_len, strings.concat()))
    }
}

/// The fields of a header.
struct Header {
    is_big_endian: bool,
    /// NumPy's character for the kind of element.
    kind_code: char,
    /// The bytes of one element, or its code points for the kind `U`.
    element_len: usize,
    is_column_major: bool,
    shape: Shape,
}

impl Header {
    /// Parses the dictionary `text`. It matches each field instead of parsing Python literals, whose nesting is unbounded.
    fn parse(text: &str) -> tenrec_core::Result<Header> {
        static FIELD_PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [
                r#"descr['"]\s*:\s*['"]([<>|=]?)([a-zA-Z])(\d+)['"]"#,
                r#"fortran_order['"]\s*:\s*True"#,
                r#"shape['"]\s*:\s*\(([^)]*)\)"#,
            ]
            .map(|pattern| Regex::new(pattern).expect("the patterns are valid"))
        });
        let [descriptor_pattern, order_pattern, shape_pattern] = &*FIELD_PATTERNS;
        let descriptor = descriptor_pattern.captures(text);
        let descriptor = descriptor.ok_or_else(|| invalid!("expected numbers or strings, got objects or records"))?;
        let shape = shape_pattern.captures(text).and_then(|shape| {
            shape[1].split(',').map(str::trim).filter(|dim| !dim.is_empty()).map(|dim| dim.parse().ok()).collect()
        });
        Ok(Header {
            is_big_endian: &descriptor[1] == ">",
            kind_code: char::from(descriptor[2].as_bytes()[0]),
            element_len: descriptor[3].parse().unwrap_or(usize::MAX),
            is_column_major: order_pattern.is_match(text),
            shape: shape.ok_or_else(|| invalid!("the header has no valid shape"))?,
        })
    }

    /// Returns `data` with each group of `scalar_bytes` bytes in little-endian order.
    fn to_little_endian<'a>(&self, data: &'a [u8], scalar_bytes: usize) -> Cow<'a, [u8]> {
        if !self.is_big_endian {
            return data.into();
        }
        data.chunks(scalar_bytes).flat_map(|bytes| bytes.iter().rev().copied()).collect()
    }

    fn decode_numbers(&self, graph: &GraphBuilder, data: &[u8], shape: &[usize]) -> tenrec_core::Result<Value> {
        let Header { kind_code, element_len, .. } = *self;
        let dtype =
            DType::ALL.iter().find(|dtype| get_kind_code(**dtype) == kind_code && dtype.size_bytes() == element_len);
        let dtype = *dtype.ok_or_else(|| invalid!("the dtype {kind_code}{element_len} is not supported"))?;
        let scalar_bytes = if dtype == DType::Complex64 { element_len / 2 } else { element_len };
        decode_tensor(graph, &self.to_little_endian(data, scalar_bytes), shape, dtype)
    }

    /// Decodes byte strings or UTF-32 strings, which are padded with zeros to one length.
    fn decode_strings(&self, data: &[u8], shape: &[usize]) -> tenrec_core::Result<Value> {
        let character_bytes = if self.kind_code == 'U' { 4 } else { 1 };
        let element_bytes = self.element_len.saturating_mul(character_bytes);
        let is_valid = element_bytes > 0 && shape::check(shape)?.checked_mul(element_bytes) == Some(data.len());
        ensure!(is_valid, "expected shape {shape:?} of {element_bytes}-byte strings, got {} bytes", data.len());
        let decode_character =
            |bytes: &[u8; 4]| char::from_u32(u32::from_le_bytes(*bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        let decode_string = |element: &[u8]| {
            let bytes = match self.kind_code {
                'U' => String::from_iter(element.as_chunks().0.iter().map(decode_character)).into(),
                _ => element.to_vec(),
            };
            bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].into()
        };
        Value::from_strings(
            self.to_little_endian(data, character_bytes).chunks(element_bytes).map(decode_string).collect(),
            shape,
        )
    }
}

/// Splits `file` into its header and its data. The header's length has two bytes in version 1, and four in later ones.
fn split_header(file: &[u8]) -> Option<(&[u8], &[u8])> {
    match file.strip_prefix(MAGIC)? {
        [1, _, a, b, rest @ ..] => rest.split_at_checked(u16::from_le_bytes([*a, *b]).into()),
        [2 | 3, _, a, b, c, d, rest @ ..] => rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ => None,
    }
}

fn decode_file(graph: &GraphBuilder, file: &[u8]) -> tenrec_core::Result<Value> {
    let (header, data) = split_header(file).ok_or_else(|| invalid!("it is truncated, or is not a .npy file"))?;
    let header = Header::parse(&String::from_utf8_lossy(header))?;
    // Column-major elements are those of the transpose in row-major order.
    let mut permutation = Shape::from_iter(0..header.shape.len());
    if header.is_column_major {
        permutation.reverse();
    }
    let stored_shape = Shape::from_iter(permutation.iter().map(|&axis| header.shape[axis]));
    let stored = match header.kind_code {
        'S' | 'U' => header.decode_strings(data, &stored_shape)?,
        _ => header.decode_numbers(graph, data, &stored_shape)?,
    };
    tenrec_ops::transpose(graph, &stored, &permutation)
}
