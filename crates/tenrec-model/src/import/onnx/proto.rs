//! The fields of ONNX's protocol buffers that the importer reads. The tags are those of `onnx.proto`.

use prost::bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType, check_wire_type, decode_varint};
use prost::{DecodeError, Message};
use tenrec_core::{AlignedBuffer, Buffer, populate_pages};

#[derive(Message)]
pub struct OnnxModel {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<OnnxGraph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<OnnxFunction>,
}

#[derive(Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct OnnxFunction {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<OnnxNode>,
    #[prost(message, repeated, tag = "9")]
    pub opsets: Vec<Opset>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub default_attributes: Vec<OnnxAttribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

#[derive(Message)]
pub struct OnnxGraph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<OnnxNode>,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<OnnxTensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "15")]
    pub sparse_initializers: Vec<SparseTensor>,
}

#[derive(Message)]
pub struct OnnxNode {
    /// An empty name is an omitted optional input.
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<OnnxAttribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

#[derive(Message)]
pub struct OnnxAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub int: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub string: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<OnnxTensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<OnnxGraph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub strings: Vec<Vec<u8>>,
    /// The `AttributeType`, which selects one of the other fields.
    #[prost(int32, tag = "20")]
    pub type_code: i32,
    /// In a function, the name of the caller's attribute that supplies the value.
    #[prost(string, tag = "21")]
    pub reference: String,
    #[prost(message, optional, boxed, tag = "22")]
    pub sparse_tensor: Option<Box<SparseTensor>>,
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub value_type: Option<ValueType>,
}

#[derive(Message)]
pub struct ValueType {
    /// It is absent for a sequence, a map, an optional or a sparse tensor.
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub dtype_code: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<OnnxShape>,
}

#[derive(Message)]
pub struct OnnxShape {
    #[prost(message, repeated, tag = "1")]
    pub dims: Vec<OnnxDim>,
}

#[derive(Message)]
pub struct OnnxDim {
    #[prost(int64, optional, tag = "1")]
    pub size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
}

#[derive(Message)]
pub struct SparseTensor {
    #[prost(message, required, tag = "1")]
    pub values: OnnxTensor,
    #[prost(message, required, tag = "2")]
    pub indices: OnnxTensor,
    #[prost(int64, repeated, tag = "3")]
    pub dims: Vec<i64>,
}

#[derive(Message)]
pub struct KeyValuePair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// The fields of a `TensorProto` other than `raw_data`.
#[derive(Message)]
pub struct TensorFields {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub dtype_code: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    /// The elements of bool and of each integer dtype of up to 32 bits except uint32, or the bits of float16.
    #[prost(int32, repeated, tag = "5")]
    pub int32s: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub strings: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "7")]
    pub int64s: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    /// The elements of uint32 and uint64.
    #[prost(uint64, repeated, tag = "11")]
    pub uint64s: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external_data: Vec<KeyValuePair>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

const RAW_DATA_TAG: u32 = 9;

/// A `TensorProto` whose `raw_data` is decoded directly into the buffer that the tensor will own.
#[derive(Default)]
pub struct OnnxTensor {
    pub fields: TensorFields,
    /// The buffer or its allocation error, and the number of bytes before its padding.
    pub raw_data: Option<(tenrec_core::Result<Buffer>, usize)>,
}

impl std::fmt::Debug for OnnxTensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.fields.fmt(f)
    }
}

/// Moves the next `size_bytes` of `source` to a new buffer.
fn read_buffer(source: &mut impl Buf, size_bytes: usize) -> tenrec_core::Result<Buffer> {
    let mut buffer = AlignedBuffer::with_size_bytes(size_bytes).inspect_err(|_| source.advance(size_bytes))?;
    let bytes = &mut buffer.cast_mut()[..size_bytes];
    populate_pages(bytes);
    source.copy_to_slice(bytes);
    Ok(buffer.into())
}

/// Only decoding is used, so the encoding methods omit `raw_data`.
impl Message for OnnxTensor {
    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        source: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if tag != RAW_DATA_TAG {
            return self.fields.merge_field(tag, wire_type, source, context);
        }
        check_wire_type(WireType::LengthDelimited, wire_type)?;
        let size_bytes = usize::try_from(decode_varint(source)?).unwrap_or(usize::MAX);
        if size_bytes > source.remaining() {
            // Skipping a field of an empty buffer returns prost's own error for truncated input.
            return prost::encoding::skip_field(WireType::SixtyFourBit, tag, &mut &[][..], context);
        }
        self.raw_data = Some((read_buffer(source, size_bytes), size_bytes));
        Ok(())
    }

    fn encode_raw(&self, destination: &mut impl BufMut) {
        self.fields.encode_raw(destination);
    }

    fn encoded_len(&self) -> usize {
        self.fields.encoded_len()
    }

    fn clear(&mut self) {
        *self = OnnxTensor::default();
    }
}
