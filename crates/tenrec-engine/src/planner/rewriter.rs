//! Builds a simplified graph node by node, applying local rewrites and common subexpression elimination.

use crate::graph::Node;
use rustc_hash::FxHashMap;
use tenrec_core::plan::Operand;
use tenrec_core::{Layout, Op, Shape};

/// Each rule mutates a node so that it reads past a copy, given the earlier nodes. Fusion later drops the copy if it
/// has no other reader.
const OPERAND_RULES: &[fn(&mut Node, &[Node])] = &[merge_views, fold_transposes_into_matmul, fold_padding_into_conv];

/// A graph under construction.
#[derive(Default)]
pub(super) struct Rewriter {
    pub nodes: Vec<Node>,
    node_ids: FxHashMap<Node, usize>,
}

impl Rewriter {
    /// Applies the operand rules to `node`.
    pub fn fold_operands(&self, node: &mut Node) {
        OPERAND_RULES.iter().for_each(|rule| rule(node, &self.nodes));
    }

    /// Returns the id of a node that computes `node`: an equal one, its operand if it is an identity, or a new one.
    pub fn add_node(&mut self, mut node: Node) -> usize {
        self.fold_operands(&mut node);
        let next_id = self.nodes.len();
        let id = match &node.op {
            Op::View(layout) if layout.is_identity(self.nodes[node.inputs[0].id].size()) => node.inputs[0].id,
            Op::Input => next_id,
            _ => *self.node_ids.entry(node.clone()).or_insert(next_id),
        };
        if id == next_id {
            self.nodes.push(node);
        }
        id
    }
}

/// A view of a view is one view.
fn merge_views(node: &mut Node, earlier_nodes: &[Node]) {
    if let Op::View(outer) = &node.op
        && let Node { op: Op::View(inner), inputs, .. } = &earlier_nodes[node.inputs[0].id]
        && let Some(merged) = outer.compose(inner)
    {
        node.op = Op::View(merged);
        node.inputs = inputs.clone();
    }
}

/// A matmul reads transposed operands in place.
fn fold_transposes_into_matmul(node: &mut Node, earlier_nodes: &[Node]) {
    let Op::MatMul { transposed } = &mut node.op else { return };
    for (operand, is_transposed) in node.inputs.iter_mut().zip(transposed) {
        if let Node { op: Op::View(layout), inputs, .. } = &earlier_nodes[operand.id]
            && let [batch, rows, columns] = operand.shape[..]
            && *layout == Layout::transposed(batch, columns, rows)
            && layout.size() == earlier_nodes[inputs[0].id].size()
        {
            *operand = Operand { id: inputs[0].id, shape: Shape::from([batch, columns, rows]) };
            *is_transposed = !*is_transposed;
        }
    }
}

/// A convolution pads its spatial axes with zeros implicitly.
fn fold_padding_into_conv(node: &mut Node, earlier_nodes: &[Node]) {
    if let Op::Conv(window) | Op::Depthwise(window) = &mut node.op
        && let Node { op: Op::Pad { before, fill: 0 }, inputs, shape, .. } = &earlier_nodes[node.inputs[0].id]
        && *shape == node.inputs[0].shape
        && [0, 3].iter().all(|&axis| shape[axis] == inputs[0].shape[axis])
    {
        window.y.pad += before[1] as isize;
        window.x.pad += before[2] as isize;
        node.inputs[0] = inputs[0].clone();
    }
}
