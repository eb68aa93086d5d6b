//! Lifetimes of results, and the peak memory that they imply.

use crate::graph::Graph;
use std::ops::Range;
use tenrec_core::Op;
use tenrec_core::plan::Plan;

/// The nodes of a graph in the order in which the program created them, which is the order of eager execution.
pub(super) struct ProgramOrder {
    /// The node ids, without the inputs. A *position* is an index into it.
    pub node_ids: Vec<usize>,
    /// Indexed by node id: the position of the last consumer, or `usize::MAX` for an output.
    last_uses: Vec<usize>,
}

impl ProgramOrder {
    pub fn new(graph: &Graph, get_sequence_number: &dyn Fn(usize) -> u64) -> ProgramOrder {
        let computed_ids = (0..graph.nodes.len()).filter(|&id| graph.nodes[id].op != Op::Input);
        let mut numbered_ids = Vec::from_iter(computed_ids.map(|id| (i128::from(get_sequence_number(id)), id)));
        numbered_ids.sort_unstable();
        let node_ids = Vec::from_iter(numbered_ids.into_iter().map(|(_, id)| id));
        let mut last_uses = vec![0; graph.nodes.len()];
        for (position, &id) in node_ids.iter().enumerate() {
            last_uses[id] = position;
            graph.nodes[id].inputs.iter().for_each(|operand| last_uses[operand.id] = position);
        }
        graph.outputs.iter().for_each(|&id| last_uses[id] = usize::MAX);
        ProgramOrder { node_ids, last_uses }
    }

    /// Whether node `id` is an output or is read after the nodes at `positions`.
    pub fn is_live_after(&self, id: usize, positions: &Range<usize>) -> bool {
        self.last_uses[id] >= positions.end
    }

    /// Returns the peak size of the computed results if each node of `graph` runs alone, in this order.
    pub fn get_peak_bytes(&self, graph: &Graph) -> u64 {
        get_peak_bytes(self.node_ids.iter().map(|&id| (graph.nodes[id].compute_size_bytes(), self.last_uses[id])))
    }
}

/// Returns the peak size of the results of the steps of `plan`.
pub(super) fn get_plan_peak_bytes(plan: &Plan) -> u64 {
    let mut last_uses = vec![0; plan.inputs.len() + plan.steps.len()];
    for (position, step) in plan.steps.iter().enumerate() {
        step.sources().chain([plan.inputs.len() + position]).for_each(|value_id| last_uses[value_id] = position);
    }
    plan.outputs.iter().for_each(|&value_id| last_uses[value_id] = usize::MAX);
    get_peak_bytes(plan.steps.iter().map(|step| 4 * step.size() as u64).zip(last_uses.drain(plan.inputs.len()..)))
}

/// Returns the peak total size of `results`, each of which is its size and the position of its last use.
fn get_peak_bytes(results: impl ExactSizeIterator<Item = (u64, usize)>) -> u64 {
    let (mut freed_bytes, mut live_bytes, mut peak_bytes) = (vec![0; results.len()], 0, 0);
    for (position, (size_bytes, last_use)) in results.enumerate() {
        live_bytes += size_bytes;
        peak_bytes = peak_bytes.max(live_bytes);
        if let Some(freed_bytes) = freed_bytes.get_mut(last_use) {
            *freed_bytes += size_bytes;
        }
        live_bytes -= freed_bytes[position];
    }
    peak_bytes
}
