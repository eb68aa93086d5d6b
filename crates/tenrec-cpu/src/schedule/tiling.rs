//! Computes which rows of each node of a group a task computes, and in what order.
//!
//! The rows of every stored node are split into the same number of *units*. A task takes a range of units and processes
//! it in *row tiles*. Each other node computes only the rows that its readers need. A line buffer keeps the rows that
//! consecutive tiles share. Consecutive tasks recompute the rows that they share, unless one thread runs both.

use crate::lowering::graph::{StageGraph, StageNode};
use crate::schedule::group::{StageCall, StageGroup, Task};
use smallvec::SmallVec;
use std::ops::Range;
use tenrec_cpu_simd::{MAX_LANES, get_l2_cache_len};

/// A range of stage rows for each node of a group.
pub type NodeRows = SmallVec<Range<usize>, 16>;

/// Consecutive nodes that may form a group.
pub struct GroupCandidate<'a> {
    graph: &'a StageGraph,
    first_node: usize,
    pub nodes: &'a [StageNode],
    /// Whether each node's result is read after the group, and so must be stored in full.
    pub is_stored: SmallVec<bool, 16>,
    pub unit_count: usize,
    /// Boundaries between tasks are most efficient at multiples of this many units.
    pub unit_alignment: usize,
    /// The number of threads among which it splits its units.
    pub thread_count: usize,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Returns the smallest range that contains `a` and `b`.
fn get_union(a: &Range<usize>, b: Range<usize>) -> Range<usize> {
    if a.is_empty() {
        b
    } else if b.is_empty() {
        a.clone()
    } else {
        a.start.min(b.start)..a.end.max(b.end)
    }
}

impl<'a> GroupCandidate<'a> {
    /// Creates the candidate for the nodes in `range`. `last_readers` has the last node that reads each value.
    pub fn new(
        graph: &'a StageGraph,
        range: Range<usize>,
        last_readers: &[usize],
        thread_count: usize,
    ) -> GroupCandidate<'a> {
        let nodes = &graph.nodes[range.clone()];
        let is_stored: SmallVec<_, _> =
            nodes.iter().map(|node| node.shares_output || last_readers[node.output] >= range.end).collect();
        let specs = || nodes.iter().zip(&is_stored).rev().map(|(node, &is_stored)| (&node.spec, is_stored));
        let mut unit_count = specs()
            .filter(|(_, is_stored)| *is_stored)
            .fold(0, |divisor, (spec, _)| gcd(spec.row_count, divisor))
            .max(1);
        // Unit boundaries that are also row boundaries of the other nodes avoid recomputation.
        for common in specs().map(|(spec, _)| spec.row_count) {
            let common = gcd(unit_count, common);
            if common >= 3 * thread_count || common.is_multiple_of(2 * thread_count) {
                unit_count = common;
            }
        }
        let aligned_specs = specs().filter(|(spec, is_stored)| *is_stored || spec.row_count == unit_count);
        let unit_alignment = aligned_specs
            .map(|(spec, _)| (spec.row_alignment as u64 * unit_count as u64).div_ceil(spec.row_count as u64) as usize)
            .max()
            .unwrap_or(1);
        let thread_count = thread_count.min(unit_count.div_ceil(unit_alignment));
        GroupCandidate { graph, first_node: range.start, nodes, is_stored, unit_count, unit_alignment, thread_count }
    }

    /// Returns part `index` of `units`, which are split into `part_count` nearly equal parts. It may be empty.
    pub fn get_part(&self, units: &Range<usize>, index: usize, part_count: usize) -> Range<usize> {
        let get_boundary = |index: usize| {
            let exact = units.len() as f64 * index as f64 / part_count as f64;
            let rounded = units.start + (exact / self.unit_alignment as f64).round() as usize * self.unit_alignment;
            if index == part_count { units.end } else { rounded.min(units.end) }
        };
        get_boundary(index)..get_boundary(index + 1)
    }

    /// Returns the rows of `node` in `units`, or no rows if it is not stored.
    fn get_stored_rows(&self, node: usize, units: &Range<usize>) -> Range<usize> {
        let rows_per_unit = self.nodes[node].spec.row_count / self.unit_count;
        if self.is_stored[node] { units.start * rows_per_unit..units.end * rows_per_unit } else { 0..0 }
    }

    /// Extends `required_rows` by the rows that `rows` of `node` read from nodes of the group. Returns `None` if it
    /// reads one of them in full.
    fn add_input_rows(&self, node: usize, rows: &Range<usize>, required_rows: &mut NodeRows) -> Option<()> {
        for (input, &value) in self.nodes[node].inputs.iter().enumerate().filter(|_| !rows.is_empty()) {
            // The value ids after the inputs are in the order of the nodes.
            if let Some(source) = value.checked_sub(self.graph.input_count + self.first_node) {
                let elements = self.nodes[node]
                    .stage
                    .get_input_range(input, rows.clone())
                    .filter(|_| !self.nodes[source].shares_output)?;
                if !elements.is_empty() {
                    required_rows[source] =
                        get_union(&required_rows[source], self.nodes[source].get_rows_containing(elements));
                }
            }
        }
        Some(())
    }

    /// Returns the rows of each node that a task for `units` computes, or `None` if it would have to read rows that
    /// another task stores.
    pub fn get_required_rows(&self, units: &Range<usize>) -> Option<NodeRows> {
        let mut required_rows: NodeRows = (0..self.nodes.len()).map(|node| self.get_stored_rows(node, units)).collect();
        for node in (0..self.nodes.len()).rev() {
            let rows = required_rows[node].clone();
            if self.is_stored[node] && rows != self.get_stored_rows(node, units) {
                return None;
            }
            self.add_input_rows(node, &rows, &mut required_rows)?;
        }
        Some(required_rows)
    }

    /// Whether a task may be a continuation of the previous one. Thread timing decides that, so it must change no bits.
    pub fn is_tiling_invariant(&self) -> bool {
        self.nodes.iter().all(|node| node.spec.is_tiling_invariant)
    }

    /// Returns the calls that compute `units` in `tile_count` row tiles. It updates `resident_rows`, the rows in each
    /// line buffer, and raises `capacities` to the number of rows that each must hold.
    fn plan_calls(
        &self,
        units: &Range<usize>,
        tile_count: usize,
        resident_rows: &mut NodeRows,
        capacities: &mut [usize],
    ) -> Option<Vec<StageCall>> {
        let task_rows = self.get_required_rows(units)?;
        for node in (0..self.nodes.len()).filter(|&node| self.is_stored[node]) {
            resident_rows[node] = task_rows[node].start..task_rows[node].start;
        }
        let mut calls = Vec::new();
        for tile in (0..tile_count).map(|tile| self.get_part(units, tile, tile_count)).filter(|tile| !tile.is_empty()) {
            let mut required_rows: NodeRows =
                (0..self.nodes.len()).map(|node| self.get_stored_rows(node, &tile)).collect();
            let first_call = calls.len();
            for node in (0..self.nodes.len()).rev() {
                let (required, spec) = (required_rows[node].clone(), &self.nodes[node].spec);
                let continues = self.is_stored[node]
                    || (resident_rows[node].start..=resident_rows[node].end).contains(&required.start);
                let start = if continues { resident_rows[node].end } else { required.start };
                if required.is_empty() || required.end <= start {
                    continue;
                }
                let rows = start
                    ..(start + (required.end - start).next_multiple_of(spec.row_alignment))
                        .min(task_rows[node].end)
                        .max(required.end);
                // Two tasks must never store the same rows.
                (rows.start >= task_rows[node].start && rows.end <= task_rows[node].end).then_some(())?;
                self.add_input_rows(node, &rows, &mut required_rows)?;
                resident_rows[node] = required.start..rows.end;
                capacities[node] = capacities[node].max(resident_rows[node].len());
                calls.push(StageCall::new(self.first_node + node, rows, 0..spec.width, required.start));
            }
            calls[first_call..].reverse();
        }
        Some(calls)
    }

    /// Builds the group with `task_count` tasks of `tile_count` row tiles each.
    pub fn build_group(&self, task_count: usize, tile_count: usize) -> Option<StageGroup> {
        let mut capacities = vec![0; self.nodes.len()];
        let parts = (0..task_count)
            .map(|task| self.get_part(&(0..self.unit_count), task, task_count))
            .filter(|part| !part.is_empty());
        let no_rows: NodeRows = std::iter::repeat_n(0..0, self.nodes.len()).collect();
        let mut resident_rows = no_rows.clone();
        let task = |part: Range<usize>| {
            let mut fresh_rows = no_rows.clone();
            let calls = self.plan_calls(&part, tile_count, &mut fresh_rows, &mut capacities)?;
            if !self.is_tiling_invariant() {
                return Some(Task { calls, continuation: None });
            }
            let continuation = Some(self.plan_calls(&part, tile_count, &mut resident_rows, &mut capacities)?);
            // The next task may rely only on the rows that are resident after both variants of this one.
            for (resident_rows, fresh_rows) in resident_rows.iter_mut().zip(fresh_rows) {
                *resident_rows = if resident_rows.end == fresh_rows.end {
                    resident_rows.start.max(fresh_rows.start)..resident_rows.end
                } else {
                    0..0
                };
            }
            Some(Task { calls, continuation })
        };
        let tasks = parts.map(task).collect::<Option<_>>()?;
        // Spare capacity lets a line buffer slide less often.
        let total_len: usize = self.nodes.iter().zip(&capacities).map(|(node, rows)| rows * node.spec.row_len()).sum();
        let capacity_factor = ((get_l2_cache_len() / 2) as f64 / total_len as f64).clamp(1.0, 4.0);
        capacities
            .iter_mut()
            .zip(self.nodes)
            .for_each(|(rows, node)| *rows = ((*rows as f64 * capacity_factor) as usize).min(node.spec.row_count));
        let mut end = 0usize;
        let line_buffer = |((node, is_stored), rows): ((&StageNode, &bool), usize)| {
            let start = end.next_multiple_of(MAX_LANES);
            (!is_stored).then(|| {
                end = start + rows * node.spec.row_len();
                start..end
            })
        };
        let line_buffers = self.nodes.iter().zip(&self.is_stored).zip(capacities).map(line_buffer).collect();
        let nodes = self.first_node..self.first_node + self.nodes.len();
        Some(StageGroup { nodes, tasks, thread_count: self.thread_count, line_buffers })
    }
}
