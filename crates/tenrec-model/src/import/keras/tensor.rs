//! The symbolic tensors of a translated model, and the arguments of a call of a layer.

use super::serialization::flatten_array;
use crate::import::json::Json;
use crate::summary::PartialShape;
use std::collections::VecDeque;
use tenrec_core::{Result, invalid, unsupported};

/// The dtypes of a layers model, in the order of promotion.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LayerDType {
    Bool,
    Int32,
    Float32,
}

impl LayerDType {
    /// Returns the dtype that represents the Keras dtype `json`.
    pub fn parse(json: &Json) -> Result<LayerDType> {
        match json.as_str() {
            Some("bool") => Ok(LayerDType::Bool),
            Some("int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32") => Ok(LayerDType::Int32),
            Some("float16" | "bfloat16" | "float32" | "float64") => Ok(LayerDType::Float32),
            _ if json.is_null() => Ok(LayerDType::Float32),
            _ => Err(unsupported!("the dtype {json} is not supported")),
        }
    }

    pub fn name(self) -> &'static str {
        ["bool", "int32", "float32"][self as usize]
    }
}

/// One output of one call in a [`Network`](super::network::Network).
#[derive(Clone, Copy, PartialEq)]
pub struct OutputRef {
    pub call: usize,
    pub output: usize,
}

#[derive(Clone)]
pub struct SymbolicTensor {
    pub source: OutputRef,
    pub dtype: LayerDType,
    /// The shape, if the rank is known.
    pub shape: Option<PartialShape>,
    /// The bool tensor that Keras would propagate with this one.
    pub mask: Option<OutputRef>,
}

impl SymbolicTensor {
    pub fn new(source: OutputRef, dtype: LayerDType) -> SymbolicTensor {
        SymbolicTensor { source, dtype, shape: None, mask: None }
    }

    pub fn rank(&self) -> Option<usize> {
        self.shape.as_ref().map(Vec::len)
    }

    pub fn require_shape(&self) -> Result<&PartialShape> {
        self.shape.as_ref().ok_or_else(|| invalid!("the config does not record the shape of its input"))
    }

    pub fn with_rank(self, rank: Option<usize>) -> SymbolicTensor {
        SymbolicTensor { shape: rank.map(|rank| vec![None; rank]), ..self }
    }

    pub fn with_mask(self, mask: Option<SymbolicTensor>) -> SymbolicTensor {
        SymbolicTensor { mask: mask.map(|mask| mask.source), ..self }
    }

    pub fn get_mask(&self) -> Option<SymbolicTensor> {
        self.mask.map(|source| SymbolicTensor::new(source, LayerDType::Bool))
    }

    /// Returns the float output `index` of the same call.
    pub fn get_sibling(&self, index: usize) -> SymbolicTensor {
        SymbolicTensor::new(OutputRef { output: index, ..self.source }, LayerDType::Float32)
    }
}

/// An argument of a call. A list without tensors is a constant.
#[derive(Clone)]
pub enum Argument {
    Tensor(SymbolicTensor),
    List(Vec<Argument>),
    Constant(Json),
}

impl From<&SymbolicTensor> for Argument {
    fn from(tensor: &SymbolicTensor) -> Argument {
        Argument::Tensor(tensor.clone())
    }
}

impl Argument {
    pub fn constant(value: impl Into<Json>) -> Argument {
        Argument::Constant(value.into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Argument::Constant(Json::Null))
    }

    /// Returns the leaves of nested lists.
    pub fn flatten(self) -> Vec<Argument> {
        match self {
            Argument::List(elements) => elements.into_iter().flat_map(Argument::flatten).collect(),
            leaf => vec![leaf],
        }
    }

    pub fn into_tensor(self) -> Result<SymbolicTensor> {
        match self {
            Argument::Tensor(tensor) => Ok(tensor),
            Argument::List(mut elements) if elements.len() == 1 => elements.remove(0).into_tensor(),
            Argument::List(elements) => Err(invalid!("expected 1 tensor, got {}", elements.len())),
            Argument::Constant(Json::Null) => Err(invalid!("an input is missing")),
            Argument::Constant(_) => Err(unsupported!("a constant in place of an input is not supported")),
        }
    }

    /// Returns the tensors in nested lists, and none for null.
    pub fn into_tensors(self) -> Result<Vec<SymbolicTensor>> {
        self.flatten().into_iter().filter(|leaf| !leaf.is_null()).map(Argument::into_tensor).collect()
    }

    pub fn into_constant(self) -> Result<Json> {
        match self {
            Argument::Constant(value) => Ok(value),
            _ => Err(unsupported!("a tensor in place of a constant argument is not supported")),
        }
    }

    /// Returns the dtype and the shape of a tensor or of a numeric constant.
    pub fn describe(&self) -> Result<(LayerDType, Option<PartialShape>)> {
        let array = match self {
            Argument::Tensor(tensor) => return Ok((tensor.dtype, tensor.shape.clone())),
            Argument::List(_) => None,
            Argument::Constant(value) => flatten_array(value),
        };
        let (shape, elements) = array.ok_or_else(|| invalid!("expected a tensor or numbers for an operand"))?;
        let get_dtype = |element: &Json| match element {
            Json::Bool(_) => LayerDType::Bool,
            _ if element.is_f64() => LayerDType::Float32,
            _ => LayerDType::Int32,
        };
        let dtype = elements.into_iter().map(get_dtype).max().unwrap_or(LayerDType::Float32);
        Ok((dtype, Some(shape.into_iter().map(Some).collect())))
    }
}

/// The arguments of a call that have not been consumed. An absent one is null.
#[derive(Default)]
pub struct Arguments {
    pub positional: VecDeque<Argument>,
    pub keywords: Vec<(String, Argument)>,
}

impl Arguments {
    pub fn from_tensor(tensor: SymbolicTensor) -> Arguments {
        Arguments { positional: [Argument::Tensor(tensor)].into(), keywords: Vec::new() }
    }

    pub fn take_keyword(&mut self, name: &str) -> Argument {
        let index = self.keywords.iter().position(|(key, _)| key == name);
        index.map_or(Argument::Constant(Json::Null), |index| self.keywords.remove(index).1)
    }

    /// Takes the next parameter of the signature, which is called `name`.
    pub fn take(&mut self, name: &str) -> Argument {
        self.positional.pop_front().unwrap_or_else(|| self.take_keyword(name))
    }

    /// Takes the first parameter of the signature, under any of the names that Keras's layers use for it.
    pub fn take_first(&mut self) -> Argument {
        let is_input = |key: &&String| ["inputs", "x", "sequences", "data"].contains(&&key[..]);
        let name = self.keywords.iter().map(|(key, _)| key).find(is_input).cloned();
        self.take(&name.unwrap_or_default())
    }

    /// Takes the argument `mask`, and replaces the mask of each of `inputs` by its element, unless that is null.
    pub fn apply_masks(&mut self, inputs: &mut [SymbolicTensor]) -> Result<()> {
        for (input, mask) in inputs.iter_mut().zip(self.take_keyword("mask").flatten()) {
            match mask {
                Argument::Constant(Json::Array(elements)) if elements.iter().all(Json::is_null) => {}
                mask if mask.is_null() => {}
                mask => input.mask = Some(mask.into_tensor()?.source),
            }
        }
        Ok(())
    }

    /// Rejects any remaining argument that is not null.
    pub fn reject_unconsumed(&self) -> Result<()> {
        let positional = self.positional.iter().map(|argument| ("in the last position", argument));
        let mut remaining = positional.chain(self.keywords.iter().map(|(name, argument)| (&name[..], argument)));
        match remaining.find(|(_, argument)| !argument.is_null()) {
            Some((name, _)) => Err(unsupported!("the call argument {} is not supported", name.escape_debug())),
            None => Ok(()),
        }
    }
}
