//! Plans what each GEMM prefetches: the weights and the rows that its thread accesses next.

use crate::lowering::graph::StageGraph;
use crate::schedule::group::{PrefetchPlan, StageCall, StageGroup};
use std::ops::Range;
use tenrec_cpu_simd::{AddressRange, HAS_PREFETCH, PrefetchHints, get_l2_cache_len, partition_range, scale_range};

/// A shorter input is a bias or the like, which should not displace an image from the hints.
const MIN_PREFETCH_LEN: usize = 1024;

/// Returns the maximum number of weights to prefetch for a node, which leaves most of L2 to the current kernel.
fn get_max_prefetch_len() -> usize {
    get_l2_cache_len() / 8
}

impl PrefetchPlan {
    /// Returns the addresses to prefetch. `get_weights` returns the weights that a node read in the last run, and
    /// `get_address` returns the address of a value.
    pub fn resolve(
        &self,
        graph: &StageGraph,
        get_weights: impl Fn(usize) -> AddressRange,
        get_address: impl Fn(usize) -> usize,
    ) -> PrefetchHints {
        if !HAS_PREFETCH {
            return PrefetchHints::default();
        }
        let resolve_weights = |(node, columns): &(usize, Range<usize>)| {
            let weights = get_weights(*node).get_fraction(columns, graph.nodes[*node].spec.width);
            weights.get_subrange(0, get_max_prefetch_len())
        };
        let resolve_value = |(value, offsets): &(usize, Range<usize>)| {
            let prefix = AddressRange { address: get_address(*value), len: offsets.end };
            prefix.get_subrange(offsets.start, 2 * get_max_prefetch_len())
        };
        PrefetchHints {
            weights: self.weights.each_ref().map(|entry| entry.as_ref().map(resolve_weights).unwrap_or_default()),
            activations: self.activations.each_ref().map(|entry| entry.as_ref().map(resolve_value).unwrap_or_default()),
        }
    }

    /// Inserts the weights of `call` at the front. Only packed weights are ordered by column.
    fn add_weights(&mut self, graph: &StageGraph, call: &StageCall) {
        let node = &graph.nodes[call.node];
        let columns = if node.stage.packs_weights() { call.columns.clone() } else { 0..node.spec.width };
        self.weights = [Some((call.node, columns)), self.weights[0].take()];
    }

    /// Sets the first rows that `call` reads from an earlier group, and the rows that it stores for a later one.
    fn add_activations(&mut self, graph: &StageGraph, first_node: usize, is_stored: bool, call: &StageCall) {
        let node = &graph.nodes[call.node];
        if node.in_place_update.is_some() {
            return;
        }
        let stored_inputs =
            node.inputs.iter().enumerate().filter(|(_, value)| **value < graph.input_count + first_node);
        let mut reads = stored_inputs
            .filter_map(|(input, &value)| Some((value, node.stage.get_input_range(input, call.rows.clone())?)));
        if let Some(read) = reads.find(|(_, elements)| elements.len() > node.spec.width.max(MIN_PREFETCH_LEN)) {
            self.activations[0] = Some(read);
        }
        if is_stored && !node.shares_output && call.columns.len() == node.spec.width {
            self.activations[1] = Some((node.output, scale_range(&call.rows, node.spec.row_len())));
        }
    }
}

/// Sets [`StageCall::prefetch_plan`] in `groups`, assuming that no task is stolen.
pub fn plan_prefetches(graph: &StageGraph, groups: &mut [StageGroup]) {
    for thread in 0..groups.iter().map(|group| group.thread_count).max().unwrap_or(0) {
        let mut prefetch_plan = PrefetchPlan::default();
        for StageGroup { nodes, tasks, thread_count, line_buffers } in groups.iter_mut().rev() {
            let active_count = tasks.len().min(*thread_count);
            let own_tasks =
                if thread < active_count { partition_range(thread, active_count, tasks.len()) } else { 0..0 };
            let mut calls = Vec::new();
            for (index, task) in tasks[own_tasks].iter_mut().enumerate() {
                calls.extend(task.continuation.as_mut().filter(|_| index > 0).unwrap_or(&mut task.calls));
            }
            // Another thread may still be writing the rows of the next group.
            prefetch_plan.activations = Default::default();
            while let Some(call) = calls.pop() {
                let node = &graph.nodes[call.node];
                if node.stage.packs_weights() {
                    call.prefetch_plan = std::mem::take(&mut prefetch_plan);
                }
                let has_same_weights =
                    |other: &&mut StageCall| other.node == call.node && other.columns == call.columns;
                if node.spec.weight_len > 0 && !calls.iter().any(has_same_weights) {
                    prefetch_plan.add_weights(graph, call);
                }
                prefetch_plan.add_activations(
                    graph,
                    nodes.start,
                    line_buffers[call.node - nodes.start].is_none(),
                    call,
                );
            }
        }
    }
}
