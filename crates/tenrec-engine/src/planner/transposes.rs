//! Cancels the transposes that surround each convolution of a channels-first model.
//!
//! A transpose of an elementwise op, a pad or a concat becomes that op on transposed operands, provided that every
//! operand is itself the inverse transpose, which then cancels.

use super::rewriter::Rewriter;
use crate::graph::Node;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenrec_core::plan::Operand;
use tenrec_core::{Axis, Layout, Op, Shape, shape};

/// The maximum number of nodes between the two transposes, which bounds the recursion.
const MAX_DEPTH: usize = 48;

/// The transpose of `[batch, channels, pixels]` to `[batch, pixels, channels]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LayoutTranspose {
    batch: usize,
    channels: usize,
    pixels: usize,
}

impl LayoutTranspose {
    /// Recognizes `layout` as such a transpose of an entire source of `source_len` elements.
    fn from_layout(layout: &Layout, source_len: usize) -> Option<LayoutTranspose> {
        let [.., Axis { len: pixels, stride: 1 }, Axis { len: channels, .. }] = *layout.axes() else { return None };
        let transpose = LayoutTranspose { batch: source_len / pixels / channels, channels, pixels };
        (layout.size() == source_len && *layout == transpose.layout()).then_some(transpose)
    }

    fn layout(self) -> Layout {
        Layout::transposed(self.batch, self.channels, self.pixels)
    }

    fn result_shape(self) -> Shape {
        Shape::from([self.batch, self.pixels, self.channels])
    }
}

/// Memoizes, for a node id and a transpose, the node that holds the transposed result without a strided copy.
#[derive(Default)]
pub(super) struct TransposeCanceller {
    results: FxHashMap<(usize, LayoutTranspose), Option<usize>>,
    depth: usize,
}

impl TransposeCanceller {
    /// If `node` is a transpose that cancels with earlier ones, returns the id of its replacement.
    pub fn cancel_transpose(&mut self, rewriter: &mut Rewriter, node: &Node) -> Option<usize> {
        let Op::View(layout) = &node.op else { return None };
        let source = &rewriter.nodes[node.inputs[0].id];
        let transpose =
            LayoutTranspose::from_layout(layout, source.size()).filter(|_| !matches!(source.op, Op::View(_)));
        self.transpose_node(rewriter, node.inputs[0].id, transpose?)
    }

    fn transpose_node(&mut self, rewriter: &mut Rewriter, id: usize, transpose: LayoutTranspose) -> Option<usize> {
        if let Some(&result) = self.results.get(&(id, transpose)) {
            return result;
        }
        let node = rewriter.nodes[id].clone();
        self.depth += 1;
        let result = match &node.op {
            _ if self.depth > MAX_DEPTH + 1 => None,
            Op::View(layout) => transpose_view(rewriter, &node.inputs[0], layout, transpose),
            Op::Map(_) => self.transpose_map(rewriter, node, transpose),
            Op::Pad { .. } => self.transpose_pad(rewriter, &node, transpose),
            Op::Concat if node.shape[0] == transpose.batch => self.transpose_concat(rewriter, node, transpose),
            _ => None,
        };
        self.depth -= 1;
        self.results.insert((id, transpose), result);
        result
    }

    fn transpose_map(&mut self, rewriter: &mut Rewriter, node: Node, transpose: LayoutTranspose) -> Option<usize> {
        let transpose_operand = |operand: &Operand| {
            let id = if shape::size(&operand.shape) == node.size() {
                self.transpose_node(rewriter, operand.id, transpose)
            } else {
                transpose_view(rewriter, operand, &Layout::broadcast(&operand.shape, &node.shape), transpose)
            };
            Some(Operand { id: id?, shape: transpose.result_shape() })
        };
        let inputs = node.inputs.iter().map(transpose_operand).collect::<Option<_>>()?;
        Some(rewriter.add_node(Node { inputs, shape: transpose.result_shape(), ..node }))
    }

    fn transpose_pad(&mut self, rewriter: &mut Rewriter, node: &Node, transpose: LayoutTranspose) -> Option<usize> {
        let (Op::Pad { before, fill }, source) = (&node.op, &node.inputs[0]) else { return None };
        let [batch, channels, ref spatial_dims @ ..] = source.shape[..] else { return None };
        (node.shape[..2] == [transpose.batch, transpose.channels]).then_some(())?;
        let source_transpose = LayoutTranspose { batch, channels, pixels: shape::size(spatial_dims) };
        let id = self.transpose_node(rewriter, source.id, source_transpose)?;
        let to_channels_last = |dims: &Shape| Shape::from([&dims[..1], &dims[2..], &dims[1..2]].concat());
        let op = Op::Pad { before: to_channels_last(before), fill: *fill };
        let operand = Operand { id, shape: to_channels_last(&source.shape) };
        Some(rewriter.add_node(Node::new(op, [operand], to_channels_last(&node.shape), node.dtype)))
    }

    fn transpose_concat(&mut self, rewriter: &mut Rewriter, node: Node, transpose: LayoutTranspose) -> Option<usize> {
        let (pixels, row_count) = (transpose.pixels, transpose.batch * transpose.pixels);
        let transpose_operand = |operand: &Operand| {
            let channels = operand.shape[1].is_multiple_of(pixels).then_some(operand.shape[1] / pixels)?;
            let id = self.transpose_node(rewriter, operand.id, LayoutTranspose { channels, ..transpose })?;
            Some(Operand { id, shape: Shape::from([row_count, channels]) })
        };
        let inputs = node.inputs.iter().map(transpose_operand).collect::<Option<SmallVec<_, _>>>()?;
        Some(rewriter.add_node(Node { inputs, shape: Shape::from([row_count, transpose.channels]), ..node }))
    }
}

/// Returns a node for `transpose` of the view `layout` of `source`, if its innermost axis is contiguous or broadcast.
fn transpose_view(
    rewriter: &mut Rewriter,
    source: &Operand,
    layout: &Layout,
    transpose: LayoutTranspose,
) -> Option<usize> {
    let (layout, dtype) = (transpose.layout().compose(layout)?, rewriter.nodes[source.id].dtype);
    matches!(layout.axes().last(), Some(Axis { stride: 0 | 1, .. }))
        .then(|| rewriter.add_node(Node::new(Op::View(layout), [source.clone()], transpose.result_shape(), dtype)))
}
