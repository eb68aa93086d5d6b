//! The values that flow along the edges of a running graph.

use crate::summary::PartialShape;
use smallvec::SmallVec;
use std::sync::Arc;
use tenrec_core::{DType, Error, Result, invalid};
use tenrec_engine::Value;

/// An input or an output of a node.
#[derive(Clone, Default)]
pub enum RuntimeValue {
    /// The output of a branch that was not taken. A node with a dead input is skipped, and its outputs are dead.
    #[default]
    Dead,
    /// A value without data, such as the completion token of a node.
    Token,
    Tensor(Value),
    List(Arc<TensorList>),
    /// The name of a variable or a table in the model's [`State`](super::State).
    Resource(Arc<str>),
    /// A stored tensor that could not be decoded. Using it as a tensor raises the error.
    Undecodable(Arc<Error>),
}

pub type RuntimeValues = SmallVec<RuntimeValue, 2>;

/// A sequence of tensors of one dtype.
#[derive(Clone)]
pub struct TensorList {
    /// `None` is an element that has not been written.
    pub elements: Vec<Option<Value>>,
    pub dtype: DType,
    pub element_shape: Option<PartialShape>,
    /// Whether a write past the end extends the list.
    pub is_dynamic: bool,
}

impl From<Result<Value>> for RuntimeValue {
    fn from(decoded: Result<Value>) -> RuntimeValue {
        decoded.map_or_else(|error| RuntimeValue::Undecodable(Arc::new(error)), RuntimeValue::Tensor)
    }
}

impl RuntimeValue {
    pub fn is_dead(&self) -> bool {
        matches!(self, RuntimeValue::Dead)
    }

    /// Returns the tensor, or an error for any other variant.
    pub fn as_tensor(&self) -> Result<&Value> {
        match self {
            RuntimeValue::Tensor(tensor) => Ok(tensor),
            RuntimeValue::Undecodable(error) => Err(Error::clone(error)),
            RuntimeValue::Dead => Err(invalid!("expected a tensor, got the output of a branch that was not taken")),
            RuntimeValue::Token => Err(invalid!("expected a tensor, got an output without data")),
            RuntimeValue::List(_) => Err(invalid!("expected a tensor, got a list")),
            RuntimeValue::Resource(name) => Err(invalid!("expected a tensor, got the resource {name:?}")),
        }
    }

    /// Returns a copy in which `replace` has been applied to each tensor.
    pub fn map_tensors(&self, mut replace: impl FnMut(&Value) -> Value) -> RuntimeValue {
        match self {
            RuntimeValue::Tensor(tensor) => RuntimeValue::Tensor(replace(tensor)),
            RuntimeValue::List(list) => {
                let elements = list.elements.iter().map(|element| element.as_ref().map(&mut replace)).collect();
                let element_shape = list.element_shape.clone();
                RuntimeValue::List(Arc::new(TensorList { elements, element_shape, ..**list }))
            }
            other => other.clone(),
        }
    }
}

/// Wraps each of `tensors`.
pub fn wrap_tensors(tensors: impl IntoIterator<Item = Value>) -> RuntimeValues {
    tensors.into_iter().map(RuntimeValue::Tensor).collect()
}
