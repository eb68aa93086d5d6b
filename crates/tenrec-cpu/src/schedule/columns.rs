//! Splits a node, or a chain of nodes whose channels are independent, among threads by columns.

use crate::lowering::graph::{StageGraph, StageNode};
use crate::schedule::group::{StageCall, StageGroup, Task};
use std::ops::Range;
use tenrec_cpu_simd::partition_range;

/// The columns at which a group's output may be split between tasks.
pub struct ColumnBoundaries {
    /// They ascend from 0 to the width.
    columns: Vec<usize>,
}

impl ColumnBoundaries {
    /// Returns the boundaries that all `nodes`, which have one width, accept.
    pub fn new(nodes: &[StageNode]) -> ColumnBoundaries {
        let is_common = |column: &usize| nodes[1..].iter().all(|node| node.spec.column_splits.contains(column));
        let splits = nodes[0].spec.column_splits.iter().copied().filter(is_common);
        ColumnBoundaries { columns: [0].into_iter().chain(splits).chain([nodes[0].spec.width]).collect() }
    }

    pub fn max_part_count(&self) -> usize {
        self.columns.len() - 1
    }

    /// Returns the columns of part `index` of `part_count`.
    pub fn get_part(&self, index: usize, part_count: usize) -> Range<usize> {
        let range = partition_range(index, part_count, self.max_part_count());
        self.columns[range.start]..self.columns[range.end]
    }

    /// Returns the fraction of the columns that the widest of `part_count` parts has.
    pub fn get_max_fraction(&self, part_count: usize) -> f64 {
        let widths = (0..part_count).map(|index| self.get_part(index, part_count).len());
        widths.max().unwrap_or(0) as f64 / self.columns[self.max_part_count()] as f64
    }

    /// Replaces each task of `group` with `part_count` tasks, which each compute one part of the columns.
    pub fn split_tasks(&self, group: &mut StageGroup, part_count: usize) {
        let create_part = |task: &Task, index| {
            let columns = self.get_part(index, part_count);
            let narrow =
                |call: &StageCall| StageCall::new(call.node, call.rows.clone(), columns.clone(), call.keep_from);
            Task { calls: task.calls.iter().map(narrow).collect(), continuation: None }
        };
        let parts = group.tasks.iter().flat_map(|task| (0..part_count).map(move |index| create_part(task, index)));
        group.tasks = parts.collect();
    }
}

/// Whether each of `nodes` after the first is channelwise, takes the result of the node before it as input 0, and reads
/// no other result of `nodes`. A task for some of the columns then needs no others.
pub fn is_channel_chain(graph: &StageGraph, nodes: &Range<usize>) -> bool {
    let is_from_earlier_group = |value: &usize| *value < graph.input_count + nodes.start;
    graph.nodes[nodes.clone()].array_windows().all(|[source, node]| {
        node.is_channelwise
            && node.inputs[0] == source.output
            && node.spec.width == source.spec.width
            && node.inputs[1..].iter().all(is_from_earlier_group)
    })
}
