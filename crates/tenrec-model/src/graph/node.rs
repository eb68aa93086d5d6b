//! Graphs, their nodes, and the ids of values.

use super::operator::Operator;
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;
use tenrec_core::{Result, invalid};

/// Identifies a node, or a graph's list of inputs, within one model.
pub type NodeId = usize;

/// One output of a node, or one input of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId {
    pub node: NodeId,
    /// The index among the node's outputs, [`ValueId::COMPLETION`] or [`ValueId::BACK_EDGE`].
    pub output: usize,
}

impl ValueId {
    /// The index of a token that a node produces when it has run. Control dependencies refer to it.
    pub const COMPLETION: usize = usize::MAX;
    /// The index of a node's output in the previous iteration of a loop. It does not constrain the order of nodes.
    pub const BACK_EDGE: usize = usize::MAX - 1;

    pub fn new(node: NodeId, output: usize) -> ValueId {
        ValueId { node, output }
    }

    /// Returns the id of another `output` of the same node.
    pub fn with_output(self, output: usize) -> ValueId {
        ValueId { output, ..self }
    }
}

/// The op or layer in the model file that a node was imported from. It appears only in messages.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    pub name: String,
    /// The op type or layer class.
    pub op: String,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({})", self.name, self.op.escape_debug())
    }
}

/// One application of an operator.
#[derive(Debug)]
pub struct Node {
    pub id: NodeId,
    pub origin: Arc<Origin>,
    pub operator: Operator,
    pub inputs: Vec<ValueId>,
    /// Values that must be produced before the node runs. If one of them is dead, the node is skipped.
    pub control_inputs: Vec<ValueId>,
    /// The branches or loop bodies of a control flow operator.
    pub subgraphs: Vec<Graph>,
}

impl Node {
    /// Creates a node without control inputs or subgraphs.
    pub fn new(id: NodeId, origin: Arc<Origin>, operator: impl Into<Operator>, inputs: Vec<ValueId>) -> Node {
        Node { id, origin, operator: operator.into(), inputs, control_inputs: Vec::new(), subgraphs: Vec::new() }
    }

    /// The inputs, followed by the control inputs.
    pub fn dependencies(&self) -> impl Iterator<Item = &ValueId> {
        self.inputs.iter().chain(&self.control_inputs)
    }
}

/// A function from `inputs` to `outputs`. Every node runs, whether or not an output depends on it.
#[derive(Debug)]
pub struct Graph {
    pub inputs: Vec<ValueId>,
    /// In topological order.
    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
}

impl Graph {
    /// Creates a graph from `nodes` in any order. A cycle is an error.
    pub fn new(inputs: Vec<ValueId>, nodes: Vec<Node>, outputs: Vec<ValueId>) -> Result<Graph> {
        Ok(Graph { inputs, nodes: sort_topologically(nodes)?, outputs })
    }
}

/// Returns `nodes` in depth-first postorder, so that each follows its dependencies. A sorted list keeps its order.
pub fn sort_topologically(mut nodes: Vec<Node>) -> Result<Vec<Node>> {
    let indices: FxHashMap<_, _> = nodes.iter().enumerate().map(|(index, node)| (node.id, index)).collect();
    let list_dependencies = |index: usize| {
        let dependencies = nodes[index].dependencies().filter(|value| value.output != ValueId::BACK_EDGE);
        dependencies.filter_map(|value| indices.get(&value.node).copied())
    };
    let order = sort_postorder(nodes.len(), 0..nodes.len(), list_dependencies)
        .map_err(|index| invalid!("the graph has a cycle through {}", nodes[index].origin))?;
    let mut sort_keys = vec![0; nodes.len()];
    order.into_iter().enumerate().for_each(|(key, index)| sort_keys[index] = key);
    nodes.sort_by_cached_key(|node| sort_keys[indices[&node.id]]);
    Ok(nodes)
}

/// Returns the vertices in `0..vertex_count` that `roots` reach, in depth-first postorder, or a vertex on a cycle.
pub fn sort_postorder<I: Iterator<Item = usize>>(
    vertex_count: usize,
    roots: impl DoubleEndedIterator<Item = usize>,
    list_dependencies: impl Fn(usize) -> I,
) -> std::result::Result<Vec<usize>, usize> {
    let (mut order, mut is_visited, mut is_sorted) = (Vec::new(), vec![false; vertex_count], vec![false; vertex_count]);
    let mut stack = Vec::from_iter(roots.rev().map(|index| (index, false)));
    while let Some((index, has_sorted_dependencies)) = stack.pop() {
        if has_sorted_dependencies {
            is_sorted[index] = true;
            order.push(index);
        } else if !is_sorted[index] {
            if std::mem::replace(&mut is_visited[index], true) {
                return Err(index);
            }
            stack.push((index, true));
            let start = stack.len();
            stack.extend(list_dependencies(index).map(|dependency| (dependency, false)));
            stack[start..].reverse();
        }
    }
    Ok(order)
}
