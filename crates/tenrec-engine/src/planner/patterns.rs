//! The table of elementwise expressions that are replaced with one [composite function](Elem::is_composite).
//!
//! A composite function rounds exactly as its expression does, so a replacement changes no result.

use crate::graph::Node;
use Pattern::{Apply, Arg};
use smallvec::SmallVec;
use tenrec_core::Elem::{self, *};
use tenrec_core::Op;
use tenrec_core::plan::Operand;

enum Pattern {
    /// Any operand, which becomes the composite function's argument at this index.
    Arg(usize),
    /// A node with this function. The arguments of `Add` and `Mul` match in either order.
    Apply(Elem, &'static [Pattern]),
}

const X: Pattern = Arg(0);
const SHIFTED_RELU6: Pattern = Apply(Relu6, &[Apply(Add, &[X, Arg(1)])]);
const SCALED_NEGATIVE_PART: Pattern = Apply(Mul, &[Apply(Sub, &[X, Apply(Abs, &[X])]), Arg(1)]);

/// Model converters expand hard swish and PReLU in several ways. As one function, each fits in a register epilogue.
const PATTERNS: &[(Elem, Pattern)] = &[
    (HardSwish, Apply(Mul, &[X, SHIFTED_RELU6])),
    (HardSwishScaledGate, Apply(Mul, &[X, Apply(Mul, &[SHIFTED_RELU6, Arg(2)])])),
    (HardSwishScaledInput, Apply(Mul, &[SHIFTED_RELU6, Apply(Mul, &[X, Arg(2)])])),
    (PreluAbs, Apply(Add, &[X, SCALED_NEGATIVE_PART])),
    (PreluReluAbs, Apply(Add, &[Apply(Relu, &[X]), SCALED_NEGATIVE_PART])),
    (PreluMinMax, Apply(Add, &[Apply(Max, &[Arg(1), X]), Apply(Mul, &[Apply(Min, &[Arg(2), X]), Arg(3)])])),
];

/// The operand that each [`Pattern::Arg`] has matched so far.
type Bindings<'a> = [Option<&'a Operand>; Elem::MAX_ARITY];
/// The subpatterns that are still to match, with their operands. The last is next.
type Worklist<'a> = SmallVec<(&'static Pattern, &'a Operand), 8>;

struct Matcher<'a> {
    earlier_nodes: &'a [Node],
    /// The shape of the expression's result. Each of its nodes must have it, so that the arguments broadcast alike.
    shape: &'a [usize],
}

/// Returns the composite function that computes `node`, if `node` is the root of an expression in the table.
pub(super) fn match_composite_function(node: &Node, earlier_nodes: &[Node]) -> Option<Node> {
    let matcher = Matcher { earlier_nodes, shape: &node.shape };
    PATTERNS.iter().find_map(|(elem, pattern)| {
        let args = matcher.match_node(pattern, node, Worklist::new(), Bindings::default())?;
        Some(Node::new(Op::Map(*elem), args.into_iter().flatten().cloned(), node.shape.clone(), node.dtype))
    })
}

impl<'a> Matcher<'a> {
    /// Matches `pattern` to `node`, and then all of `worklist`. It backtracks over the orders of commutative arguments.
    fn match_node(
        &self,
        pattern: &Pattern,
        node: &'a Node,
        worklist: Worklist<'a>,
        bindings: Bindings<'a>,
    ) -> Option<Bindings<'a>> {
        let &Apply(elem, arg_patterns) = pattern else { return None };
        (node.op == Op::Map(elem) && *node.shape == *self.shape).then_some(())?;
        let order_count = if matches!(elem, Add | Mul) { 2 } else { 1 };
        (0..order_count).find_map(|rotation| {
            let mut worklist = worklist.clone();
            worklist.extend(arg_patterns.iter().zip(node.inputs.iter().cycle().skip(rotation)));
            self.match_worklist(worklist, bindings)
        })
    }

    fn match_worklist(&self, mut worklist: Worklist<'a>, mut bindings: Bindings<'a>) -> Option<Bindings<'a>> {
        match worklist.pop() {
            None => Some(bindings),
            Some((&Arg(index), operand)) => {
                (*bindings[index].get_or_insert(operand) == operand).then_some(())?;
                self.match_worklist(worklist, bindings)
            }
            Some((pattern, operand)) => {
                (*operand.shape == *self.shape).then_some(())?;
                self.match_node(pattern, &self.earlier_nodes[operand.id], worklist, bindings)
            }
        }
    }
}
