//! A TensorFlow graph as its file describes it, independent of whether that is JSON or a protocol buffer.

use super::dtypes::{find_dtype, get_type_name};
use crate::conversion::to_tfjs_dtype;
use crate::graph::{Checkpoint, Operator, Origin};
use crate::import::attributes::{Attribute, AttributeReader};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure};

/// Whose definition of an op applies, where TF.js and TensorFlow differ.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    TfJs,
    TensorFlow,
}

impl Dialect {
    /// Returns the dtype that represents TensorFlow's `dtype`.
    pub fn map_dtype(self, dtype: DType) -> DType {
        if self == Dialect::TfJs { to_tfjs_dtype(dtype) } else { dtype }
    }

    /// Returns the dtype in the attribute `name`, which holds a type's name or enum value.
    pub fn read_dtype(self, attributes: &AttributeReader<'_>, name: &str) -> Result<Option<DType>> {
        let type_name = match attributes.get_optional::<&Attribute>(name)? {
            None => return Ok(None),
            Some(Attribute::Int(value)) => get_type_name(*value as i32),
            Some(_) => attributes.get(name)?,
        };
        let dtype = find_dtype(type_name).ok_or_else(|| attributes.create_unsupported_error(name))?;
        Ok(Some(self.map_dtype(dtype)))
    }
}

pub struct NodeDef {
    pub origin: Arc<Origin>,
    pub attributes: Vec<(String, Attribute)>,
    /// Tensor references: `node`, `node:index`, `node:output_name:index`, or `^node` for a control dependency.
    pub inputs: Vec<String>,
    /// The operator that produces the value of a `Const`, or of a placeholder that the model binds itself.
    pub bound_value: Option<Operator>,
}

impl NodeDef {
    pub fn op(&self) -> &str {
        &self.origin.op
    }
}

/// The nodes of a graph or of a function, indexed by name.
#[derive(Default)]
pub struct NodeMap {
    pub nodes: Vec<NodeDef>,
    indices: FxHashMap<String, usize>,
}

impl NodeMap {
    pub fn new(nodes: Vec<NodeDef>) -> Result<NodeMap> {
        let mut indices = FxHashMap::default();
        for (index, node) in nodes.iter().enumerate() {
            let name = &node.origin.name;
            ensure!(indices.insert(name.clone(), index).is_none(), "two nodes are named {name:?}");
        }
        Ok(NodeMap { nodes, indices })
    }

    /// Returns the index of the node in a tensor `reference`.
    pub fn find_index(&self, reference: &str) -> Option<usize> {
        self.indices.get(get_node_name(reference)).copied()
    }

    /// Returns the node in a tensor `reference`.
    pub fn find_node(&self, reference: &str) -> Option<&NodeDef> {
        self.find_index(reference).map(|index| &self.nodes[index])
    }
}

/// Returns the name of the node in a [tensor reference](NodeDef::inputs).
pub fn get_node_name(reference: &str) -> &str {
    reference.trim_start_matches('^').split(':').next().unwrap_or_default()
}

pub struct FunctionDef {
    pub parameters: Vec<String>,
    /// A tensor reference for each result.
    pub results: Vec<String>,
    /// The names of the nodes that must run for their side effects.
    pub control_results: Vec<String>,
    pub body: NodeMap,
}

/// A graph with its function library.
pub struct GraphDef {
    pub body: NodeMap,
    pub functions: FxHashMap<String, FunctionDef>,
    pub dialect: Dialect,
    /// The contents of each file that the graph may read, as a string scalar, by path.
    pub assets: Arc<Checkpoint>,
}
