//! Decodes ONNX's dtypes and stored tensors.

use super::proto;
use crate::error::add_location;
use crate::import::external_data::ExternalData;
use crate::import::tensor_data::decode_tensor;
use tenrec_core::{
    AlignedBuffer, Buffer, DType, Error, Result, Shape, ensure, invalid, populate_pages, shape, unsupported,
};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Indices};

/// The name of each `TensorProto.DataType`, indexed by its code. Those that Tenrec has use its names.
const DTYPE_NAMES: &str = "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 \
    uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 \
    float8e8m0 uint2 int2";

fn find_dtype_name(code: i64) -> Option<&'static str> {
    DTYPE_NAMES.split(' ').nth(code.try_into().ok()?)
}

fn add_tensor_name(tensor: &proto::OnnxTensor, cause: Error) -> Error {
    add_location(format_args!("tensor {:?}", tensor.fields.name), cause)
}

/// Returns the dtype that has the `TensorProto.DataType` `code`.
pub fn decode_dtype(code: i64) -> Result<DType> {
    match find_dtype_name(code) {
        Some(name) => DType::from_name(name).ok_or_else(|| unsupported!("dtype {name}")),
        None => Err(unsupported!("dtype {code}")),
    }
}

fn decode_shape(dims: &[i64]) -> Result<Shape> {
    let shape: Option<Shape> = dims.iter().map(|&dim| dim.try_into().ok()).collect();
    let shape = shape.ok_or_else(|| invalid!("expected non-negative dimensions, got {dims:?}"))?;
    shape::check(&shape).map(|_| shape)
}

/// Creates the tensors of one model.
#[derive(Clone, Copy)]
pub struct TensorDecoder<'a> {
    pub builder: &'a GraphBuilder,
    pub external_data: &'a dyn ExternalData,
}

impl TensorDecoder<'_> {
    pub fn decode_dense(&self, tensor: &proto::OnnxTensor) -> Result<Value> {
        let dtype = decode_dtype(tensor.fields.dtype_code.into())?;
        let value = decode_shape(&tensor.fields.dims).and_then(|shape| self.decode_elements(tensor, &shape, dtype));
        value.map_err(|cause| add_tensor_name(tensor, cause))
    }

    /// Returns the dense form of `tensor`, whose indices are flat offsets or rows of coordinates.
    pub fn decode_sparse(&self, tensor: &proto::SparseTensor) -> Result<Value> {
        let (values, indices) = (self.decode_dense(&tensor.values)?, self.decode_dense(&tensor.indices)?);
        let shape = decode_shape(&tensor.dims)?;
        let indexed_shape = if indices.rank() == 1 { &[shape::size(&shape)] } else { &shape[..] };
        let zeros = ops::zeros(self.builder, indexed_shape, values.dtype())?;
        ops::scatter_update(self.builder, &zeros, Indices::new(&indices, "SparseTensor", "indices"), &values)?
            .reshape(&shape)
    }

    /// Returns an int4 or a uint4 `tensor` as int8 or uint8, and `None` for another dtype.
    pub fn decode_nibbles(&self, tensor: &proto::OnnxTensor) -> Result<Option<Value>> {
        let dtype = match find_dtype_name(tensor.fields.dtype_code.into()) {
            Some("int4") => DType::Int8,
            Some("uint4") => DType::Uint8,
            _ => return Ok(None),
        };
        let widen = |shape: Shape| {
            let size = shape::size(&shape);
            let packed = self.builder.read(&self.decode_elements(tensor, &[size.div_ceil(2)], DType::Uint8)?)?;
            let (bytes, mut elements) = (packed.cast::<u8>(), ops::try_with_capacity(size)?);
            // Each byte has its first element in the low bits. An arithmetic shift extends the sign.
            let high_nibbles = (0..size).map(|index| bytes[index / 2] << (4 - index % 2 * 4));
            elements.extend(high_nibbles.map(|x| if dtype == DType::Int8 { (x as i8 >> 4) as u8 } else { x >> 4 }));
            self.builder.from_slice(&elements, &shape, dtype).map(Some)
        };
        decode_shape(&tensor.fields.dims).and_then(widen).map_err(|cause| add_tensor_name(tensor, cause))
    }

    fn decode_elements(&self, tensor: &proto::OnnxTensor, shape: &[usize], dtype: DType) -> Result<Value> {
        let expected_bytes = shape::size(shape) as u64 * dtype.size_bytes() as u64;
        let buffer = match &tensor.raw_data {
            _ if tensor.fields.is_external => self.read_external(&tensor.fields.external_data, expected_bytes)?,
            Some((buffer, size_bytes)) if *size_bytes > 0 => {
                let is_valid = *size_bytes as u64 == expected_bytes;
                ensure!(is_valid, "expected {expected_bytes} bytes for {dtype}{shape:?}, got {size_bytes}");
                buffer.clone()?
            }
            _ => return self.decode_typed_field(&tensor.fields, shape, dtype),
        };
        if dtype == DType::Bool {
            return decode_tensor(self.builder, &buffer.cast()[..shape::size(shape)], shape, dtype);
        }
        self.builder.from_buffer(buffer, shape, dtype)
    }

    fn decode_typed_field(&self, fields: &proto::TensorFields, shape: &[usize], dtype: DType) -> Result<Value> {
        let (builder, int32s) = (self.builder, fields.int32s.iter());
        match dtype {
            DType::String => Value::from_strings(fields.strings.iter().map(|bytes| bytes[..].into()).collect(), shape),
            DType::Float32 | DType::Complex64 => builder.from_slice(&fields.floats, shape, dtype),
            DType::Float64 => builder.from_slice(&fields.doubles, shape, dtype),
            DType::Int32 => builder.from_slice(&fields.int32s, shape, dtype),
            DType::Int64 => builder.from_slice(&fields.int64s, shape, dtype),
            DType::Uint64 => builder.from_slice(&fields.uint64s, shape, dtype),
            DType::Uint32 => {
                builder.from_slice(&Vec::from_iter(fields.uint64s.iter().map(|&x| x as u32)), shape, dtype)
            }
            DType::Bool => builder.from_slice(&Vec::from_iter(int32s.map(|&x| u8::from(x != 0))), shape, dtype),
            DType::Int8 | DType::Uint8 => builder.from_slice(&Vec::from_iter(int32s.map(|&x| x as u8)), shape, dtype),
            DType::Int16 | DType::Uint16 | DType::Float16 => {
                builder.from_slice(&Vec::from_iter(int32s.map(|&x| x as u16)), shape, dtype)
            }
        }
    }

    /// Reads the `size_bytes` that the `location` and `offset` in `entries` refer to.
    fn read_external(&self, entries: &[proto::KeyValuePair], size_bytes: u64) -> Result<Buffer> {
        let find_entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let parse_entry = |key: &str, default: u64| {
            let parse = |text: &str| text.parse().map_err(|_| invalid!("expected an integer {key}, got {text:?}"));
            find_entry(key).map_or(Ok(default), parse)
        };
        let location = find_entry("location").ok_or_else(|| invalid!("expected a location for its external data"))?;
        let (offset, length) = (parse_entry("offset", 0)?, parse_entry("length", size_bytes)?);
        ensure!(length == size_bytes, "expected {size_bytes} bytes of external data, got a length of {length}");
        let (end, file_bytes) = (offset.saturating_add(length), self.external_data.get_size_bytes(location)?);
        ensure!(end <= file_bytes, "expected {end} bytes in the external data file {location:?}, got {file_bytes}");
        let size_bytes = usize::try_from(size_bytes).unwrap_or(usize::MAX);
        let mut buffer = AlignedBuffer::with_size_bytes(size_bytes)?;
        let bytes = &mut buffer.cast_mut()[..size_bytes];
        populate_pages(bytes);
        self.external_data.read_at(location, offset, bytes)?;
        Ok(buffer.into())
    }
}
