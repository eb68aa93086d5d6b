//! A graph of primitives: the structure of a computation, without its data.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenrec_core::plan::Operand;
use tenrec_core::{DType, Op, Shape, shape};

/// A primitive applied to earlier nodes. A *node id* is an index into [`Graph::nodes`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub inputs: SmallVec<Operand, 2>,
    /// The shape of the result.
    pub shape: Shape,
    /// The dtype of the result.
    pub dtype: DType,
}

impl Node {
    pub fn new(op: Op, inputs: impl IntoIterator<Item = Operand>, shape: impl Into<Shape>, dtype: DType) -> Node {
        Node { op, inputs: inputs.into_iter().collect(), shape: shape.into(), dtype }
    }

    /// Creates an input of the graph.
    pub fn input(element_count: usize, dtype: DType) -> Node {
        Node::new(Op::Input, [], [element_count], dtype)
    }

    /// The element count of the result.
    pub fn size(&self) -> usize {
        shape::size(&self.shape)
    }

    /// The size of the result while a plan computes on it, which is at least 4 bytes for each element.
    pub fn compute_size_bytes(&self) -> u64 {
        self.size() as u64 * self.dtype.compute_dtype().size_bytes() as u64
    }
}

/// Nodes in topological order. Equal graphs share a compiled plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    /// The nth [`Op::Input`] among them is the nth input.
    pub nodes: Vec<Node>,
    /// The node id of each output.
    pub outputs: SmallVec<usize, 2>,
}

/// A part of a graph.
pub(crate) struct Subgraph {
    pub graph: Graph,
    /// The id, in the original graph, of each node of `graph`.
    pub original_ids: Vec<usize>,
}

impl Graph {
    /// The node id of each input.
    pub fn input_ids(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.nodes.len()).filter(|&id| self.nodes[id].op == Op::Input)
    }

    /// Copies the nodes `members`, which are in topological order and are not inputs, to a graph that computes
    /// `outputs`. Any other node that a member reads, or that is one of `outputs`, becomes an input.
    pub fn extract_subgraph(&self, members: &[usize], outputs: &[usize]) -> Subgraph {
        let mut subgraph = Subgraph { graph: Graph::default(), original_ids: Vec::new() };
        let mut new_ids = FxHashMap::<usize, usize>::default();
        let mut add_node = |subgraph: &mut Subgraph, id: usize, member: Option<Node>| {
            *new_ids.entry(id).or_insert_with(|| {
                let input = || Node::input(self.nodes[id].size(), self.nodes[id].dtype);
                subgraph.graph.nodes.push(member.unwrap_or_else(input));
                subgraph.original_ids.push(id);
                subgraph.original_ids.len() - 1
            })
        };
        for &id in members {
            let mut node = self.nodes[id].clone();
            node.inputs.iter_mut().for_each(|operand| operand.id = add_node(&mut subgraph, operand.id, None));
            add_node(&mut subgraph, id, Some(node));
        }
        subgraph.graph.outputs = outputs.iter().map(|&id| add_node(&mut subgraph, id, None)).collect();
        subgraph
    }
}

impl Subgraph {
    /// The id, in the original graph, of each input.
    pub fn original_input_ids(&self) -> Vec<usize> {
        self.graph.input_ids().map(|id| self.original_ids[id]).collect()
    }
}
