//! Converts the pending nodes that some targets depend on to a [`Graph`].

use super::node::{LazyNode, NodeState};
use crate::graph::{Graph, Node};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use tenrec_core::plan::Operand;
use tenrec_core::{Op, Shape};

/// A graph in depth-first order, which keeps each chain of nodes contiguous for the backend's cache blocking.
pub(crate) struct Capture {
    pub graph: Graph,
    /// The lazy node that corresponds to each node of `graph`.
    pub lazy_nodes: SmallVec<Arc<LazyNode>, 8>,
}

impl Capture {
    /// Captures the pending nodes that `targets` depend on, with `targets` as the outputs. A node for which
    /// `is_input` returns true becomes an input even if it is pending.
    pub fn new<'a>(
        targets: impl IntoIterator<Item = &'a Arc<LazyNode>>,
        is_input: impl Fn(&Arc<LazyNode>) -> bool,
    ) -> Capture {
        let mut capture = Capture { graph: Graph::default(), lazy_nodes: SmallVec::new() };
        let mut node_ids = FxHashMap::<u64, usize>::default();
        let mut stack = SmallVec::<Arc<LazyNode>, 8>::new();
        for target in targets {
            stack.push(target.clone());
            while let Some(lazy_node) = stack.pop() {
                if node_ids.contains_key(&lazy_node.sequence_number) {
                    continue;
                }
                let node = match &*lazy_node.state() {
                    NodeState::Pending(pending) if !is_input(&lazy_node) => {
                        let to_operand = |(input, shape): &(Arc<LazyNode>, Shape)| {
                            Some(Operand { id: *node_ids.get(&input.sequence_number)?, shape: shape.clone() })
                        };
                        let Some(inputs) = pending.inputs.iter().map(to_operand).collect() else {
                            // Visit it again after its operands.
                            stack.push(lazy_node.clone());
                            stack.extend(pending.inputs.iter().rev().map(|(input, _)| input.clone()));
                            continue;
                        };
                        Node { op: pending.op.clone(), inputs, shape: pending.shape.clone(), dtype: lazy_node.dtype }
                    }
                    _ => Node::input(lazy_node.element_count, lazy_node.dtype),
                };
                node_ids.insert(lazy_node.sequence_number, capture.lazy_nodes.len());
                capture.graph.nodes.push(node);
                capture.lazy_nodes.push(lazy_node);
            }
            capture.graph.outputs.push(node_ids[&target.sequence_number]);
        }
        capture
    }

    /// The lazy nodes that correspond to the inputs of the graph.
    pub fn get_inputs(&self) -> Vec<Arc<LazyNode>> {
        self.graph.input_ids().map(|id| self.lazy_nodes[id].clone()).collect()
    }

    /// Adds as outputs the nodes that are still referenced from outside the graph, and returns the ids of those that
    /// stay pending instead.
    ///
    /// TF.js's `tidy` holds every intermediate result, and storing them all would prevent fusion. So a cheap node whose
    /// operands stay available is left pending, but only once: it is stored when it is captured again, which bounds
    /// both the recomputation and the length of pending chains.
    pub fn add_shared_outputs(&mut self) -> SmallVec<usize, 8> {
        let Graph { nodes, outputs } = &mut self.graph;
        let mut use_counts: SmallVec<usize, 8> = std::iter::repeat_n(0, nodes.len()).collect();
        nodes.iter().flat_map(|node| &node.inputs).for_each(|operand| use_counts[operand.id] += 1);
        let mut is_available: SmallVec<bool, 8> = nodes.iter().map(|node| node.op == Op::Input).collect();
        outputs.iter().for_each(|&id| is_available[id] = true);
        let mut pending_ids = SmallVec::new();
        for (id, (node, lazy_node)) in nodes.iter().zip(&self.lazy_nodes).enumerate() {
            // `lazy_nodes` holds one reference, and each consumer in the graph holds one.
            let has_only_internal_references = Arc::strong_count(lazy_node) == use_counts[id] + 1;
            if is_available[id] || has_only_internal_references {
                continue;
            }
            let is_cheap = matches!(node.op, Op::Map(_) | Op::View(_) | Op::Pad { .. } | Op::Cast | Op::Bitcast)
                && node.inputs.iter().all(|operand| is_available[operand.id]);
            if is_cheap && matches!(&*lazy_node.state(), NodeState::Pending(pending) if !pending.was_left_pending) {
                pending_ids.push(id);
            } else {
                outputs.push(id);
            }
            is_available[id] = true;
        }
        pending_ids
    }
}
