//! Handles to tensors.

use super::node::{LazyNode, NodeState, Strings};
use std::fmt;
use std::sync::Arc;
use tenrec_core::{DType, Result, Shape, ensure, invalid, shape};

/// An immutable tensor that may not have been computed yet. Clones and reshapes share its storage.
#[derive(Clone)]
pub struct Value {
    pub(crate) node: Arc<LazyNode>,
    pub(crate) shape: Shape,
}

impl Value {
    /// Creates a tensor of `shape` from `strings` in row-major order.
    pub fn from_strings(strings: Vec<Arc<[u8]>>, shape: &[usize]) -> Result<Value> {
        let size = shape::checked_size(shape)?;
        ensure!(strings.len() == size, "expected {size} strings for shape {shape:?}, got {}", strings.len());
        let node = LazyNode::new(size, DType::String, None, NodeState::Strings(Arc::new(strings)));
        Ok(Value { node, shape: shape.into() })
    }

    /// Its elements, which must be strings.
    pub fn strings(&self) -> Result<Strings> {
        match &*self.node.state() {
            NodeState::Strings(strings) => Ok(strings.clone()),
            _ => Err(invalid!("expected dtype string, got {}", self.dtype())),
        }
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The shape, which must have `N` dimensions.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape().try_into().map_err(|_| invalid!("expected rank {N}, got shape {:?}", self.shape()))
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.node.element_count
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.node.dtype
    }

    /// Returns the same elements with another `shape`, without a copy.
    pub fn reshape(&self, shape: &[usize]) -> Result<Value> {
        let size = self.size();
        ensure!(shape::checked_size(shape)? == size, "cannot reshape the {size} elements of {self:?} to {shape:?}");
        Ok(Value { node: self.node.clone(), shape: shape.into() })
    }

    /// Whether it and `other` have the same storage.
    pub fn shares_data_with(&self, other: &Value) -> bool {
        Arc::ptr_eq(&self.node, &other.node)
    }

    /// Whether it depends on a parameter of a recording in progress. Reading it aborts that recording.
    pub fn is_traced(&self) -> bool {
        self.node.get_open_trace().is_some()
    }
}

/// The dtype and the shape, such as `float32[2, 3]`.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype(), self.shape())
    }
}
