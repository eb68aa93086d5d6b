//! The fields of TensorFlow's protocol buffers that the importer reads. The tags are those of the `.proto` files.

use prost::bytes::Bytes;
use prost::{Message, Oneof};
use std::collections::BTreeMap;

pub fn decode_message<T: Message + Default>(bytes: Bytes) -> tenrec_core::Result<T> {
    T::decode(bytes).map_err(|cause| tenrec_core::invalid!("it is corrupt, or is not a SavedModel: {cause}"))
}

#[derive(Message)]
pub struct SavedModelProto {
    #[prost(message, repeated, tag = "2")]
    pub meta_graphs: Vec<MetaGraphProto>,
}

#[derive(Message)]
pub struct MetaGraphProto {
    #[prost(message, required, tag = "1")]
    pub info: MetaInfo,
    /// A [`GraphProto`], decoded only if its tags are selected.
    #[prost(bytes = "bytes", tag = "2")]
    pub graph: Bytes,
    #[prost(message, optional, tag = "3")]
    pub saver: Option<Saver>,
    #[prost(btree_map = "string, message", tag = "4")]
    pub collections: BTreeMap<String, Collection>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub signatures: BTreeMap<String, SignatureProto>,
    #[prost(message, repeated, tag = "6")]
    pub assets: Vec<AssetFile>,
}

#[derive(Clone, Message)]
pub struct AssetFile {
    /// The tensor that is fed the path of the file.
    #[prost(message, required, tag = "1")]
    pub tensor: TensorInfo,
    /// Relative to the directory `assets`.
    #[prost(string, tag = "2")]
    pub file_name: String,
}

#[derive(Message)]
pub struct MetaInfo {
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}

#[derive(Message)]
pub struct Saver {
    #[prost(string, tag = "1")]
    pub filename_tensor: String,
    #[prost(string, tag = "3")]
    pub restore_op: String,
}

#[derive(Message, PartialEq)]
pub struct Collection {
    #[prost(message, required, tag = "1")]
    pub nodes: NodeList,
    #[prost(message, required, tag = "5")]
    pub messages: AnyList,
}

#[derive(Message, PartialEq)]
pub struct AnyList {
    #[prost(message, repeated, tag = "1")]
    pub list: Vec<AnyMessage>,
}

/// A serialized message of any type.
#[derive(Message, PartialEq)]
pub struct AnyMessage {
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Message, PartialEq)]
pub struct NodeList {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Message, PartialEq)]
pub struct SignatureProto {
    #[prost(btree_map = "string, message", tag = "1")]
    pub inputs: BTreeMap<String, TensorInfo>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub outputs: BTreeMap<String, TensorInfo>,
}

#[derive(Clone, Message, PartialEq)]
pub struct TensorInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    #[prost(message, optional, tag = "3")]
    pub shape: Option<Shape>,
}

#[derive(Clone, Message, PartialEq)]
pub struct Shape {
    #[prost(message, repeated, tag = "2")]
    pub dims: Vec<Dim>,
    #[prost(bool, tag = "3")]
    pub has_unknown_rank: bool,
}

#[derive(Clone, Message, PartialEq)]
pub struct Dim {
    #[prost(int64, tag = "1")]
    pub size: i64,
}

#[derive(Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeProto>,
    #[prost(message, required, tag = "2")]
    pub library: Library,
}

#[derive(Message)]
pub struct Library {
    #[prost(message, repeated, tag = "1")]
    pub functions: Vec<Function>,
}

#[derive(Message)]
pub struct Function {
    #[prost(message, required, tag = "1")]
    pub signature: FunctionSignature,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<NodeProto>,
    #[prost(btree_map = "string, string", tag = "4")]
    pub results: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "6")]
    pub control_results: BTreeMap<String, String>,
}

#[derive(Message)]
pub struct FunctionSignature {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<Named>,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<Named>,
}

/// The name of a function's argument, or of a function in an attribute.
#[derive(Message, PartialEq)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Message)]
pub struct NodeProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub inputs: Vec<String>,
    #[prost(message, repeated, tag = "5")]
    pub attrs: Vec<AttrEntry>,
}

#[derive(Message)]
pub struct AttrEntry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, required, tag = "2")]
    pub value: Attr,
}

#[derive(Message)]
pub struct Attr {
    #[prost(oneof = "AttrValue", tags = "1, 2, 3, 4, 5, 6, 7, 8, 10")]
    pub value: Option<AttrValue>,
}

#[derive(Oneof)]
pub enum AttrValue {
    #[prost(message, boxed, tag = "1")]
    List(Box<AttrList>),
    #[prost(bytes = "vec", tag = "2")]
    String(Vec<u8>),
    #[prost(int64, tag = "3")]
    Int(i64),
    #[prost(float, tag = "4")]
    Float(f32),
    #[prost(bool, tag = "5")]
    Bool(bool),
    #[prost(int32, tag = "6")]
    Type(i32),
    #[prost(message, tag = "7")]
    Shape(Shape),
    #[prost(message, boxed, tag = "8")]
    Tensor(Box<Tensor>),
    #[prost(message, tag = "10")]
    Function(Named),
}

#[derive(Message)]
pub struct AttrList {
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub strings: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "3")]
    pub ints: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(bool, repeated, tag = "5")]
    pub bools: Vec<bool>,
    #[prost(int32, repeated, tag = "6")]
    pub types: Vec<i32>,
    /// Each is a [`Shape`]. Most are in annotations, which are not decoded.
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub shapes: Vec<Bytes>,
    #[prost(message, repeated, tag = "9")]
    pub functions: Vec<Named>,
}

/// Its elements are in `content` or in the list for its dtype.
#[derive(Message)]
pub struct Tensor {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Shape,
    #[prost(bytes = "bytes", tag = "4")]
    pub content: Bytes,
    #[prost(float, repeated, tag = "5")]
    pub floats: Vec<f32>,
    #[prost(double, repeated, tag = "6")]
    pub doubles: Vec<f64>,
    #[prost(int64, repeated, tag = "7")]
    pub ints: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "8")]
    pub strings: Vec<Vec<u8>>,
    #[prost(float, repeated, tag = "9")]
    pub complex_parts: Vec<f32>,
    #[prost(int64, repeated, tag = "10")]
    pub longs: Vec<i64>,
    #[prost(int64, repeated, tag = "11")]
    pub bools: Vec<i64>,
    #[prost(int64, repeated, tag = "13")]
    pub half_bits: Vec<i64>,
    #[prost(int64, repeated, tag = "16")]
    pub unsigned_ints: Vec<i64>,
    #[prost(int64, repeated, tag = "17")]
    pub unsigned_longs: Vec<i64>,
}

/// The first entry of a checkpoint's index.
#[derive(Message)]
pub struct BundleHeader {
    #[prost(int32, tag = "1")]
    pub shard_count: i32,
    #[prost(bool, tag = "2")]
    pub is_big_endian: bool,
}

/// The location of one tensor in a checkpoint.
#[derive(Message)]
pub struct BundleEntry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Shape,
    #[prost(int32, tag = "3")]
    pub shard: i32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub checksum: u32,
    /// The parts of a partitioned variable, which has no data of its own.
    #[prost(message, repeated, tag = "7")]
    pub slices: Vec<TensorSlice>,
}

#[derive(Message)]
pub struct TensorSlice {
    #[prost(message, repeated, tag = "1")]
    pub ranges: Vec<AxisRange>,
}

#[derive(Message)]
pub struct AxisRange {
    #[prost(int64, tag = "1")]
    pub start: i64,
    /// `None` for the whole axis.
    #[prost(int64, optional, tag = "2")]
    pub len: Option<i64>,
}

impl Shape {
    /// Returns the size of each dimension, with -1 for an unknown one, or `None` if the rank is unknown.
    pub fn get_dims(&self) -> Option<Vec<i64>> {
        (!self.has_unknown_rank).then(|| self.dims.iter().map(|dim| dim.size).collect())
    }

    /// Returns the shape of a stored tensor, which must be within the limits on rank and size.
    pub fn to_static_shape(&self) -> tenrec_core::Result<tenrec_core::Shape> {
        let shape: Option<tenrec_core::Shape> = self.dims.iter().map(|dim| dim.size.try_into().ok()).collect();
        let shape = shape.ok_or_else(|| tenrec_core::invalid!("a stored tensor has a negative dimension"))?;
        tenrec_core::shape::check(&shape).map(|_| shape)
    }
}
