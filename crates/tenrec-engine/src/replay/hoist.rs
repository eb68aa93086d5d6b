//! Hoists the nodes that do not depend on a recording's changing parameters out of its body.

use crate::graph::{Graph, Subgraph};
use tenrec_core::Op;

/// How often the result of a node changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variability {
    Constant,
    /// It changes when a weight does.
    Weight,
    /// It changes on every replay.
    Argument,
}

/// Splits `graph` into its constant part, its prologue and its body, given the variability of each input by node id.
/// The outputs of the body are those of `graph`, and those of another part are the results that a later part reads.
pub(super) fn split_by_variability(
    graph: &Graph,
    get_input_variability: impl Fn(usize) -> Variability,
) -> [Subgraph; 3] {
    let mut variabilities = Vec::with_capacity(graph.nodes.len());
    let mut is_read_later = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        let operand_ids = node.inputs.iter().map(|operand| operand.id);
        let variability = match node.op {
            Op::Input => get_input_variability(id),
            _ => operand_ids.clone().map(|id| variabilities[id]).max().unwrap_or(Variability::Constant),
        };
        operand_ids.for_each(|id| is_read_later[id] |= variabilities[id] < variability);
        variabilities.push(variability);
    }
    graph.outputs.iter().for_each(|&id| is_read_later[id] = true);
    [Variability::Constant, Variability::Weight, Variability::Argument].map(|variability| {
        let is_member = |&id: &usize| variabilities[id] == variability && graph.nodes[id].op != Op::Input;
        let members = Vec::from_iter((0..graph.nodes.len()).filter(is_member));
        let outputs = match variability {
            Variability::Argument => graph.outputs.to_vec(),
            _ => members.iter().copied().filter(|&id| is_read_later[id]).collect(),
        };
        graph.extract_subgraph(&members, &outputs)
    })
}
