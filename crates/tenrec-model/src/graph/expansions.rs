//! Recognizes the functions that exporters expand into several operators.

use super::node::{Graph, Node, NodeId, ValueId};
use super::operator::{MathOp, Operator, SpectralOp};
use rustc_hash::FxHashMap;
use tenrec_ops::{BinaryOp, Comparison, UnaryOp};

/// The maximum number of nodes that are searched for the source of a value, which keeps the pass linear.
const MAX_SOURCE_DEPTH: usize = 8;

/// The index of a node in its graph, with its new operator and inputs.
type Replacement = (usize, MathOp, Vec<ValueId>);

/// Finds the producers and the uses of the values of one graph.
struct Matcher<'a> {
    nodes: &'a [Node],
    node_indices: FxHashMap<NodeId, usize>,
    use_counts: FxHashMap<NodeId, usize>,
    /// The index of a node that applies `>`, by its left operand.
    comparison_indices: FxHashMap<ValueId, usize>,
}

/// Rewrites the expansions in `graph` and its subgraphs. Nodes that become unused remain, and compute nothing.
pub fn rewrite_expansions(graph: &mut Graph) {
    graph.nodes.iter_mut().flat_map(|node| &mut node.subgraphs).for_each(rewrite_expansions);
    let matcher = Matcher::new(graph);
    let find_match = |index| matcher.match_prelu(index).or_else(|| matcher.match_phase(index));
    for (index, op, inputs) in Vec::from_iter((0..graph.nodes.len()).filter_map(find_match).flatten()) {
        (graph.nodes[index].operator, graph.nodes[index].inputs) = (op.into(), inputs);
    }
}

impl Matcher<'_> {
    fn new(graph: &Graph) -> Matcher<'_> {
        let mut use_counts = FxHashMap::default();
        for value in graph.nodes.iter().flat_map(Node::dependencies).chain(&graph.outputs) {
            *use_counts.entry(value.node).or_default() += 1;
        }
        let is_greater = |(_, node): &(usize, &Node)| {
            matches!(node.operator, Operator::Math(MathOp::Compare { comparison: Comparison::Greater, .. }))
        };
        let comparisons = graph.nodes.iter().enumerate().filter(is_greater);
        let comparison_indices = comparisons.map(|(index, node)| (node.inputs[0], index)).collect();
        let node_indices = graph.nodes.iter().enumerate().map(|(index, node)| (node.id, index)).collect();
        Matcher { nodes: &graph.nodes, node_indices, use_counts, comparison_indices }
    }

    fn find_producer(&self, value: ValueId) -> Option<&Node> {
        self.node_indices.get(&value.node).map(|&index| &self.nodes[index])
    }

    /// Returns the index of the node that computes `value`, if that has only one use.
    fn find_private_producer(&self, value: ValueId) -> Option<usize> {
        self.node_indices.get(&value.node).copied().filter(|_| self.use_counts[&value.node] == 1)
    }

    /// Returns the operand of the node that computes `value`, if that node applies `expected`.
    fn match_unary(&self, value: ValueId, expected: UnaryOp) -> Option<ValueId> {
        let node = self.find_producer(value)?;
        matches!(node.operator, Operator::Math(MathOp::Unary(op)) if op == expected).then(|| node.inputs[0])
    }

    /// Returns the operands of the node at `index` in their order and then swapped, if it applies `expected`.
    fn match_binary(&self, index: usize, expected: BinaryOp) -> Option<[[ValueId; 2]; 2]> {
        let Node { operator, inputs, .. } = &self.nodes[index];
        let (&Operator::Math(MathOp::Binary(op)), &[a, b]) = (operator, &inputs[..]) else { return None };
        (op == expected).then_some([[a, b], [b, a]])
    }

    fn is_float_constant(&self, value: ValueId) -> bool {
        let Some(Node { operator: Operator::Constant(constant), .. }) = self.find_producer(value) else { return false };
        (**constant).as_ref().is_ok_and(|tensor| tensor.dtype().is_float())
    }

    /// Keras exports a PReLU as `relu(x) + relu(-x) * factor`. As one operator, it fits in a convolution's epilogue.
    fn match_prelu(&self, index: usize) -> Option<Vec<Replacement>> {
        self.match_binary(index, BinaryOp::Add)?.into_iter().find_map(|[positive, product]| {
            let (x, product_index) = (self.match_unary(positive, UnaryOp::Relu)?, self.find_private_producer(product)?);
            let is_match = |&[negative, factor]: &[ValueId; 2]| {
                let negated = self.match_unary(negative, UnaryOp::Relu);
                negated.and_then(|value| self.match_unary(value, UnaryOp::Neg)) == Some(x)
                    && self.is_float_constant(factor)
            };
            let [_, factor] = self.match_binary(product_index, BinaryOp::Mul)?.into_iter().find(is_match)?;
            let slope = (product_index, MathOp::Unary(UnaryOp::Neg), vec![factor]);
            Some(vec![slope, (index, MathOp::Binary(BinaryOp::Prelu), vec![x, product])])
        })
    }

    /// Whether the elements of `value` are those of a Fourier transform.
    fn is_spectrum(&self, value: ValueId) -> bool {
        let get_source = |node: &&Node| match node.operator {
            Operator::Array(_) | Operator::Layout(_) | Operator::Gather(_) => self.find_producer(*node.inputs.first()?),
            _ => None,
        };
        let mut sources = std::iter::successors(self.find_producer(value), get_source).take(MAX_SOURCE_DEPTH);
        sources.any(|node| matches!(node.operator, Operator::Spectral(SpectralOp::Dft { .. })))
    }

    /// PyTorch exports the phase `atan2(y, x)` as `atan(y / x)`, plus π if `x < 0 < y` and minus π for other `x < 0`.
    /// Where `y` is 0, that is -π instead of π, or NaN instead of 0. Vocoders rely on a transform's rounding error to
    /// avoid both, but the FFT returns exact zeros for the constant term and for empty bins.
    fn match_phase(&self, index: usize) -> Option<Vec<Replacement>> {
        let quotient = self.match_unary(ValueId::new(self.nodes[index].id, 0), UnaryOp::Atan)?;
        let quotient_index = self.find_private_producer(quotient)?;
        let [[y, x], _] = self.match_binary(quotient_index, BinaryOp::Div)?;
        let comparison_index = *self.comparison_indices.get(&y).filter(|_| self.is_spectrum(y))?;
        let comparison = MathOp::Compare { comparison: Comparison::GreaterEqual, allows_any_shapes: false };
        let comparison = (comparison_index, comparison, self.nodes[comparison_index].inputs.clone());
        Some(vec![comparison, (quotient_index, MathOp::Slope, vec![y, x])])
    }
}
