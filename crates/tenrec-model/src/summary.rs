//! The description of a model: its inputs, outputs, weights and ops.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use tenrec_core::DType;
use tenrec_engine::Value;

/// A model file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A TFLite (LiteRT) model.
    Tflite,
    /// A TF.js graph model.
    Graph,
    /// A TF.js layers model.
    Layers,
    /// A TensorFlow SavedModel.
    SavedModel,
    /// An ONNX model.
    Onnx,
}

/// The dimensions of a shape of known rank. `None` is a dimension of any size.
pub(crate) type PartialShape = Vec<Option<usize>>;

/// Converts `dims`, in which a negative size is unknown.
pub(crate) fn to_partial_shape(dims: &[i64]) -> PartialShape {
    dims.iter().map(|&dim| dim.try_into().ok()).collect()
}

/// The declaration of one input or output of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    /// Its key in the signature or, without one, its name in the graph.
    pub name: String,
    /// Its dtype, if the model declares one.
    pub dtype: Option<DType>,
    /// Its shape, if the model declares the rank. `None` is a dimension of any size.
    pub shape: Option<Vec<Option<usize>>>,
}

impl TensorSpec {
    /// Whether `shape` matches the declared shape.
    pub fn admits(&self, shape: &[usize]) -> bool {
        let is_match = |(expected, &actual): (&Option<usize>, _)| expected.is_none_or(|expected| expected == actual);
        self.shape.as_ref().is_none_or(|dims| dims.len() == shape.len() && dims.iter().zip(shape).all(is_match))
    }
}

/// The dtype and the shape, such as `float32[?, 224, 224, 3]`.
impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_dim = |dim: &Option<usize>| dim.map_or("?".into(), |dim| dim.to_string());
        let format_dims = |dims: &PartialShape| Vec::from_iter(dims.iter().map(format_dim)).join(", ");
        write!(f, "{}[{}]", self.dtype.map_or("?", DType::name), self.shape.as_ref().map_or("...".into(), format_dims))
    }
}

/// The contents of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The format of its files.
    pub format: Format,
    /// Its inputs, in the order of its arguments.
    pub inputs: Vec<TensorSpec>,
    /// Its outputs, in the order of its results.
    pub outputs: Vec<TensorSpec>,
    /// For each input or output of an ONNX model that declares a shape, the symbolic name of each dimension.
    pub dim_names: BTreeMap<String, Vec<Option<String>>>,
    /// The number of stored tensors: the weights of a TF.js model, or the variables and tables of a SavedModel.
    pub weights: usize,
    /// The total number of elements of those tensors.
    pub parameters: usize,
    /// The number of occurrences of each op or layer class.
    pub ops: BTreeMap<String, usize>,
    /// The ops, layers, activations and attribute values that Tenrec does not implement.
    pub unsupported: BTreeSet<String>,
}

impl Summary {
    pub(crate) fn new(format: Format) -> Summary {
        let (inputs, outputs, dim_names, ops, unsupported) = Default::default();
        Summary { format, inputs, outputs, dim_names, weights: 0, parameters: 0, ops, unsupported }
    }

    pub(crate) fn count_op(&mut self, op: &str) {
        match self.ops.get_mut(op) {
            Some(count) => *count += 1,
            None => _ = self.ops.insert(op.into(), 1),
        }
    }

    pub(crate) fn count_weights<'a>(&mut self, weights: impl IntoIterator<Item = &'a Value>) {
        for weight in weights {
            self.weights += 1;
            self.parameters += weight.size();
        }
    }
}
