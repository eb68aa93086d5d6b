//! The simplification pass: the table of rewrites that replace a node with other nodes.

use super::patterns::match_composite_function;
use super::rewriter::Rewriter;
use super::transposes::TransposeCanceller;
use crate::graph::{Graph, Node};
use tenrec_core::plan::Operand;
use tenrec_core::{Op, Shape, Window, WindowAxis};

#[derive(Default)]
struct Simplifier {
    rewriter: Rewriter,
    transposes: TransposeCanceller,
}

/// Each rule returns the id of a replacement for the node, if it matches. The first match is used.
const REPLACEMENT_RULES: &[fn(&mut Simplifier, &Node) -> Option<usize>] =
    &[cancel_transpose, move_conv_before_upsample, use_composite_function];

pub(super) fn simplify_graph(graph: Graph) -> Graph {
    let (mut simplifier, mut new_ids) = (Simplifier::default(), Vec::with_capacity(graph.nodes.len()));
    for mut node in graph.nodes {
        node.inputs.iter_mut().for_each(|operand| operand.id = new_ids[operand.id]);
        new_ids.push(simplifier.add_node(node));
    }
    Graph { nodes: simplifier.rewriter.nodes, outputs: graph.outputs.iter().map(|&id| new_ids[id]).collect() }
}

impl Simplifier {
    fn add_node(&mut self, mut node: Node) -> usize {
        self.rewriter.fold_operands(&mut node);
        REPLACEMENT_RULES.iter().find_map(|rule| rule(self, &node)).unwrap_or_else(|| self.rewriter.add_node(node))
    }
}

/// A transpose to channels-last cancels the transposes to channels-first that produced its operand.
fn cancel_transpose(simplifier: &mut Simplifier, node: &Node) -> Option<usize> {
    simplifier.transposes.cancel_transpose(&mut simplifier.rewriter, node)
}

/// An expanded activation becomes one function.
fn use_composite_function(simplifier: &mut Simplifier, node: &Node) -> Option<usize> {
    let composite = match_composite_function(node, &simplifier.rewriter.nodes)?;
    Some(simplifier.rewriter.add_node(composite))
}

/// A pointwise convolution mixes channels and a resize mixes pixels, so they commute. Convolving before an upsample
/// multiplies fewer pixels.
fn move_conv_before_upsample(simplifier: &mut Simplifier, conv: &Node) -> Option<usize> {
    (conv.op == Op::Conv(Window { y: WindowAxis::POINTWISE, x: WindowAxis::POINTWISE })).then_some(())?;
    let Node { op: op @ Op::Resize(_), inputs, shape, .. } = &simplifier.rewriter.nodes[conv.inputs[0].id] else {
        return None;
    };
    let (resize, image) = (op.clone(), inputs[0].clone());
    let reads_whole_image = *shape == conv.inputs[0].shape && shape[..3] == conv.shape[..3];
    let is_faster = shape[1] * shape[2] >= 2 * image.shape[1] * image.shape[2] && conv.shape[3] <= 2 * shape[3];
    (reads_whole_image && is_faster).then_some(())?;
    let shape = Shape::from([image.shape[0], image.shape[1], image.shape[2], conv.shape[3]]);
    let id =
        simplifier.add_node(Node::new(conv.op.clone(), [image, conv.inputs[1].clone()], shape.clone(), conv.dtype));
    Some(simplifier.add_node(Node::new(resize, [Operand { id, shape }], conv.shape.clone(), conv.dtype)))
}
