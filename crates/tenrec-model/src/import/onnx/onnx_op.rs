//! The inputs and attributes of one ONNX node, as its converter sees them.

use super::proto;
use super::tensors::{TensorDecoder, decode_dtype};
use crate::graph::{Graph, NodeEmitter, ValueId};
use std::cell::Cell;
use std::ops::Deref;
use tenrec_core::{DType, Error, Result, Shape, ensure, invalid, shape, unsupported};
use tenrec_engine::Value;

/// The `AttributeProto.AttributeType`s that ops use, with their codes.
#[derive(Clone, Copy, Debug)]
pub enum AttributeType {
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
    SparseTensor = 11,
}

/// An input or an attribute, and whether the converter has read it.
pub struct Tracked<T> {
    value: T,
    is_read: Cell<bool>,
}

impl<T: Copy> Tracked<T> {
    pub fn new(value: T) -> Tracked<T> {
        Tracked { value, is_read: Cell::new(false) }
    }

    fn read(&self) -> T {
        self.is_read.set(true);
        self.value
    }
}

/// One node. It dereferences to the emitter of its replacement.
///
/// It tracks what the converter reads, so that no input or attribute is silently ignored.
pub struct OnnxOp<'a> {
    pub emitter: &'a NodeEmitter<'a>,
    /// The version of the default domain's operator set.
    pub opset: i64,
    pub node: &'a proto::OnnxNode,
    /// `None` is an omitted input.
    pub inputs: Vec<Tracked<Option<ValueId>>>,
    /// If an input has 4-bit integers that were widened to 8 bits, the error for a converter that does not expect that.
    pub widening_error: Option<Tracked<&'a Error>>,
    pub attributes: Vec<(&'a str, Tracked<&'a proto::OnnxAttribute>)>,
    /// The outer values that the node's subgraphs use.
    pub captures: &'a [ValueId],
    /// Converts a subgraph to a graph whose inputs are its own, followed by the `captures`.
    pub import_subgraph: &'a dyn Fn(&proto::OnnxGraph) -> Result<Graph>,
    pub decoder: TensorDecoder<'a>,
}

impl<'a> OnnxOp<'a> {
    /// Returns an error that names the first input or attribute that has not been read.
    pub fn check_all_read(&self) -> Result<()> {
        if let Some((name, _)) = self.attributes.iter().find(|(_, attribute)| !attribute.is_read.get()) {
            return Err(unsupported!("attribute {name}"));
        }
        if let Some(error) = self.widening_error.as_ref().filter(|error| !error.is_read.get()) {
            return Err(error.value.clone());
        }
        match self.inputs.iter().position(|input| input.value.is_some() && !input.is_read.get()) {
            Some(index) => Err(unsupported!("input {index}")),
            None => Ok(()),
        }
    }

    /// Accepts int4 and uint4 weights as int8 and uint8, and returns whether the node has any.
    pub fn accept_widened_inputs(&self) -> bool {
        self.widening_error.as_ref().map(Tracked::read).is_some()
    }

    pub fn optional_input(&self, index: usize) -> Option<ValueId> {
        self.inputs.get(index)?.read()
    }

    pub fn input(&self, index: usize) -> Result<ValueId> {
        self.optional_input(index).ok_or_else(|| invalid!("expected input {index}, which is omitted"))
    }

    /// Returns the first `N` inputs.
    pub fn leading_inputs<const N: usize>(&self) -> Result<[ValueId; N]> {
        (0..N).try_for_each(|index| self.input(index).map(drop))?;
        Ok(std::array::from_fn(|index| self.inputs[index].value.expect("it was checked")))
    }

    /// Returns the inputs from index `start`, none of which may be omitted.
    pub fn inputs_from(&self, start: usize) -> Result<Vec<ValueId>> {
        (start..self.inputs.len()).map(|index| self.input(index)).collect()
    }

    /// Returns input `index`, or the [marker](NodeEmitter::absent) of an omitted one.
    pub fn input_or_absent(&self, index: usize) -> ValueId {
        self.optional_input(index).unwrap_or_else(|| self.absent())
    }

    /// Returns `count` inputs, of which those from `required_count` may be [absent](NodeEmitter::absent).
    pub fn list_inputs(&self, required_count: usize, count: usize) -> Result<Vec<ValueId>> {
        let get_input =
            |index| if index < required_count { self.input(index) } else { Ok(self.input_or_absent(index)) };
        (0..count).map(get_input).collect()
    }

    /// Returns a list of integers that was the attribute `name` before `first_input_opset`, and is input `index` since.
    pub fn get_ints_or_input(&self, name: &str, index: usize, first_input_opset: i64) -> Result<Option<ValueId>> {
        if self.opset >= first_input_opset {
            return Ok(self.optional_input(index));
        }
        Ok(self.get_ints(name)?.map(|values| self.ints(values)))
    }

    /// Whether the node names its output `index`.
    pub fn has_output(&self, index: usize) -> bool {
        self.node.outputs.get(index).is_some_and(|name| !name.is_empty())
    }

    /// Returns the attribute `name`, which must have the `expected` type.
    pub fn find_attribute(&self, name: &str, expected: AttributeType) -> Result<Option<&'a proto::OnnxAttribute>> {
        let Some((_, attribute)) = self.attributes.iter().find(|(key, _)| *key == name) else { return Ok(None) };
        let code = attribute.value.type_code;
        ensure!(code == expected as i32, "expected attribute {name} to have type {expected:?}, got type code {code}");
        Ok(Some(attribute.read()))
    }

    /// Accepts attributes that cannot affect the result.
    pub fn ignore_attributes(&self, names: &[&str]) {
        self.attributes.iter().filter(|(key, _)| names.contains(key)).for_each(|(_, attribute)| _ = attribute.read());
    }

    pub fn find_int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.find_attribute(name, AttributeType::Int)?.map(|attribute| attribute.int))
    }

    pub fn get_int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.find_int(name)?.unwrap_or(default))
    }

    pub fn get_flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.get_int(name, default.into())? != 0)
    }

    /// Returns an integer attribute from 0 to [`shape::MAX_SIZE`].
    pub fn find_size(&self, name: &str) -> Result<Option<usize>> {
        self.find_int(name)?.map(|value| convert_size(name, value)).transpose()
    }

    /// Returns a positive integer attribute, which is required if it has no `default`.
    pub fn get_count(&self, name: &str, default: Option<usize>) -> Result<usize> {
        let count = require(name, self.find_size(name)?.or(default))?;
        ensure!(count > 0, "expected attribute {name} to be positive, got 0");
        Ok(count)
    }

    pub fn find_float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.find_attribute(name, AttributeType::Float)?.map(|attribute| attribute.float.into()))
    }

    pub fn get_float(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self.find_float(name)?.unwrap_or(default.into()))
    }

    pub fn get_ints(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self.find_attribute(name, AttributeType::Ints)?.map(|attribute| &attribute.ints[..]))
    }

    /// Returns a list of integers from 0 to [`shape::MAX_SIZE`], which is empty by default.
    pub fn get_sizes(&self, name: &str) -> Result<Shape> {
        self.get_ints(name)?.unwrap_or_default().iter().map(|&value| convert_size(name, value)).collect()
    }

    pub fn get_floats(&self, name: &str) -> Result<Option<&'a [f32]>> {
        Ok(self.find_attribute(name, AttributeType::Floats)?.map(|attribute| &attribute.floats[..]))
    }

    pub fn find_string(&self, name: &str) -> Result<Option<&'a str>> {
        let decode = |attribute: &'a proto::OnnxAttribute| {
            str::from_utf8(&attribute.string).map_err(|_| invalid!("expected attribute {name} to be UTF-8"))
        };
        self.find_attribute(name, AttributeType::String)?.map(decode).transpose()
    }

    /// Returns the entry of `choices` that the string attribute `name` selects. The first is the default.
    pub fn get_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.find_string(name)?.unwrap_or(choices[0].0);
        let choice = choices.iter().find(|(key, _)| *key == text);
        choice.map(|&(_, value)| value).ok_or_else(|| unsupported!("{name} {text:?}"))
    }

    /// Returns the dtype in the attribute `name`, unless it is absent or `UNDEFINED`.
    pub fn find_dtype(&self, name: &str) -> Result<Option<DType>> {
        self.find_int(name)?.filter(|&code| code != 0).map(decode_dtype).transpose()
    }

    pub fn find_tensor(&self, name: &str) -> Result<Option<Value>> {
        let tensor =
            self.find_attribute(name, AttributeType::Tensor)?.and_then(|attribute| attribute.tensor.as_deref());
        tensor.map(|tensor| self.decoder.decode_dense(tensor)).transpose()
    }

    pub fn get_graph(&self, name: &str) -> Result<&'a proto::OnnxGraph> {
        require(name, self.find_attribute(name, AttributeType::Graph)?.and_then(|attribute| attribute.graph.as_deref()))
    }

    /// Emits a scalar of `dtype`.
    pub fn emit_scalar(&self, value: impl Into<tenrec_core::Scalar>, dtype: DType) -> Result<ValueId> {
        Ok(self.constant(&self.decoder.builder.scalar(value, dtype)?))
    }
}

/// Returns the `value` of the required attribute `name`.
pub fn require<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| invalid!("expected attribute {name}, which is missing"))
}

fn convert_size(name: &str, value: i64) -> Result<usize> {
    let size = usize::try_from(value).ok().filter(|&size| size <= shape::MAX_SIZE);
    size.ok_or_else(|| invalid!("expected attribute {name} in [0, {}], got {value}", shape::MAX_SIZE))
}

impl<'a> Deref for OnnxOp<'a> {
    type Target = NodeEmitter<'a>;

    fn deref(&self) -> &NodeEmitter<'a> {
        self.emitter
    }
}

/// Emits the nodes of an op, and returns its output.
pub type OnnxConverter = fn(&OnnxOp<'_>) -> Result<ValueId>;
/// Emits the nodes of an op, and returns its outputs.
pub type MultiOutputConverter = fn(&OnnxOp<'_>) -> Result<Vec<ValueId>>;

/// Returns the first `count` outputs of the node whose first output is `first`.
pub fn list_outputs(first: ValueId, count: usize) -> Vec<ValueId> {
    (0..count).map(|index| first.with_output(index)).collect()
}
