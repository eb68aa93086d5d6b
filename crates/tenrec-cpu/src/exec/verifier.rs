//! Checks the invariants of a compiled plan on which its results and its memory safety depend.

use crate::exec::compiled::CompiledPlan;
use crate::lowering::graph::StageNode;
use crate::schedule::columns::is_channel_chain;
use crate::schedule::group::{ResidentRange, StageCall, StageGroup};
use crate::schedule::memory::MemoryLocation;
use std::collections::BTreeMap;
use std::ops::Range;
use tenrec_core::{Error, Result};
use tenrec_cpu_simd::scale_range;

macro_rules! verify {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Error::Internal(format!($($message)*)));
        }
    };
}

/// The stage rows and the columns that a task stores, by node.
type StoredRegions = BTreeMap<usize, (Range<usize>, Range<usize>)>;

/// Returns an error unless all of these hold:
///
/// - Every element of each stored value is written exactly once, so the tasks of a group are disjoint.
/// - Each call reads only complete values and rows that its thread has computed, for any assignment of tasks to threads.
/// - Values that are live in the same group do not overlap in the arena, nor do line buffers.
///
/// Panics if a call overflows its line buffer.
pub fn verify_plan(plan: &CompiledPlan) -> Result<()> {
    let nodes = plan.groups.iter().flat_map(|group| group.nodes.clone());
    verify!(nodes.eq(0..plan.graph.nodes.len()), "the groups do not partition the nodes");
    let mut verifier = Verifier { plan, is_written: vec![Vec::new(); plan.graph.value_lens.len()] };
    for group in &plan.groups {
        verifier.verify_group(group)?;
    }
    plan.graph.outputs.iter().try_for_each(|&value| verifier.verify_complete(value))?;
    verify_arena(plan)
}

struct Verifier<'a> {
    plan: &'a CompiledPlan,
    /// For each element of each stored value, whether a verified group writes it.
    is_written: Vec<Vec<bool>>,
}

impl Verifier<'_> {
    fn verify_complete(&self, value: usize) -> Result<()> {
        let (graph, is_written) = (&self.plan.graph, &self.is_written[value]);
        let is_complete = is_written.len() == graph.value_lens[value] && !is_written.contains(&false);
        verify!(value < graph.input_count || is_complete, "value {value} is read before all its elements are written");
        Ok(())
    }

    fn verify_group(&mut self, group: &StageGroup) -> Result<()> {
        let graph = &self.plan.graph;
        let line_buffers = Vec::from_iter(group.line_buffers.iter().flatten());
        verify!(line_buffers.array_windows().all(|[a, b]| a.end <= b.start), "line buffers overlap: {line_buffers:?}");
        for node in &graph.nodes[group.nodes.clone()] {
            verify!(node.in_place_update.is_none() || group.nodes.len() == 1, "an in-place update is fused");
            let mut earlier_values = node.inputs.iter().filter(|&&value| value < graph.input_count + group.nodes.start);
            earlier_values.try_for_each(|&value| self.verify_complete(value))?;
        }
        for (first_task, task) in group.tasks.iter().enumerate() {
            // A thread may start at any task and continue through all later ones.
            let mut resident = vec![ResidentRange::default(); group.nodes.len()];
            self.verify_reads(group, &task.calls, &mut resident)?;
            for continuation in group.tasks[first_task + 1..].iter().map_while(|task| task.continuation.as_ref()) {
                self.verify_reads(group, continuation, &mut resident)?;
            }
            let regions = list_stored_regions(group, &task.calls)?;
            let continued_regions = list_stored_regions(group, task.get_calls(true))?;
            verify!(
                regions == continued_regions,
                "a task stores {regions:?}, but its continuation {continued_regions:?}"
            );
            for (node, (rows, columns)) in regions {
                self.mark_written(&graph.nodes[node], rows, columns)?;
            }
        }
        Ok(())
    }

    /// Simulates `calls` on a thread whose state is `resident`, and checks that each read is available.
    fn verify_reads(&self, group: &StageGroup, calls: &[StageCall], resident: &mut [ResidentRange]) -> Result<()> {
        let graph = &self.plan.graph;
        for StageCall { node: index, rows, columns, keep_from, .. } in calls {
            let (node, member) = (&graph.nodes[*index], index - group.nodes.start);
            let (name, spec) = (|| node.stage.name(), &node.spec);
            let is_boundary = |column| column == 0 || column == spec.width || spec.column_splits.contains(&column);
            verify!(!rows.is_empty() && rows.end <= spec.row_count, "{}: invalid rows {rows:?}", name());
            verify!(is_boundary(columns.start) && is_boundary(columns.end), "{}: invalid columns {columns:?}", name());
            if group.nodes.len() > 1 && columns.len() < spec.width {
                let is_valid = is_channel_chain(graph, &group.nodes)
                    && calls.iter().all(|call| call.columns == *columns)
                    && group.line_buffers.iter().rev().skip(1).all(Option::is_some);
                verify!(is_valid, "{}: its task reads columns outside {columns:?}", name());
            }
            verify!(node.row_stride == spec.width || spec.supports_row_stride, "{}: invalid row stride", name());
            for (input, &value) in node.inputs.iter().enumerate() {
                let available = match value.checked_sub(graph.input_count + group.nodes.start) {
                    None => 0..graph.value_lens[value],
                    Some(source) if graph.nodes[group.nodes.start + source].shares_output => 0..0,
                    Some(source) => resident[source].0.clone(),
                };
                let read = node.stage.get_input_range(input, rows.clone()).unwrap_or(0..graph.value_lens[value]);
                let is_available = read.is_empty() || (available.start <= read.start && read.end <= available.end);
                verify!(is_available, "{}: reads {read:?} of input {input}, which has only {available:?}", name());
            }
            let offsets = scale_range(rows, spec.row_len());
            match &group.line_buffers[member] {
                Some(buffer) => {
                    _ = resident[member].extend_line_buffer(offsets, keep_from * spec.row_len(), buffer.len())
                }
                None => resident[member].extend_stored(offsets),
            }
        }
        Ok(())
    }

    fn mark_written(&mut self, node: &StageNode, rows: Range<usize>, columns: Range<usize>) -> Result<()> {
        let (value, is_written) = (node.output, &mut self.is_written[node.output]);
        verify!(self.plan.memory.locations[value] != MemoryLocation::Unallocated, "value {value} has no memory");
        is_written.resize(self.plan.graph.value_lens[value], false);
        for written_columns in node.copied_columns.as_deref().unwrap_or(std::slice::from_ref(&columns)) {
            let (start, end) = (written_columns.start.max(columns.start), written_columns.end.min(columns.end));
            for row in scale_range(&rows, node.spec.matrix_rows_per_row) {
                let row_offset = node.output_offset + row * node.row_stride;
                for offset in row_offset + start..row_offset + end {
                    verify!(offset < is_written.len(), "element {offset} is outside value {value}");
                    verify!(!is_written[offset], "element {offset} of value {value} is written twice");
                    is_written[offset] = true;
                }
            }
        }
        Ok(())
    }
}

fn list_stored_regions(group: &StageGroup, calls: &[StageCall]) -> Result<StoredRegions> {
    let mut regions = StoredRegions::new();
    for call in calls.iter().filter(|call| group.line_buffers[call.node - group.nodes.start].is_none()) {
        let (rows, columns) =
            regions.entry(call.node).or_insert((call.rows.start..call.rows.start, call.columns.clone()));
        verify!(rows.end == call.rows.start && *columns == call.columns, "node {} stores disconnected rows", call.node);
        rows.end = call.rows.end;
    }
    Ok(regions)
}

fn verify_arena(plan: &CompiledPlan) -> Result<()> {
    // For each block of the arena that a value has: the last group that accesses it, with its end, by offset.
    let mut blocks = BTreeMap::<usize, (usize, usize)>::new();
    let mut lifetimes = BTreeMap::<usize, [usize; 2]>::new();
    for (index, group) in plan.groups.iter().enumerate() {
        for node in &plan.graph.nodes[group.nodes.clone()] {
            for &value in node.inputs.iter().chain([&node.output]) {
                lifetimes.entry(value).or_insert([index; 2])[1] = index;
            }
        }
    }
    let mut lifetimes = Vec::from_iter(lifetimes);
    lifetimes.sort_by_key(|&(_, [first_group, _])| first_group);
    for (value, [first_group, last_group]) in lifetimes {
        let MemoryLocation::Arena(offset) = plan.memory.locations[value] else { continue };
        let end = offset + plan.graph.value_lens[value];
        verify!(end <= plan.memory.arena_len, "value {value} ends outside the arena");
        while let Some((&other_offset, &(other_last_group, other_end))) = blocks.range(..end).next_back()
            && other_end > offset
        {
            verify!(other_last_group < first_group, "value {value} overlaps a live value at offset {other_offset}");
            blocks.remove(&other_offset);
        }
        blocks.insert(offset, (last_group, end));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Cpu;
    use tenrec_core::plan::{Operand, Plan, Program, Step};
    use tenrec_core::{Layout, Op, Shape};
    use tenrec_cpu_simd::SimdLevel;

    /// Compiles a chain of transposes, applies `corrupt`, and returns the verifier's message.
    fn get_error_after(corrupt: impl FnOnce(&mut CompiledPlan)) -> String {
        let shape = Shape::from(&[512, 512][..]);
        let transpose = |id| Step {
            op: Some(Op::View(Layout::transposed(1, 512, 512))),
            inputs: vec![Operand { id, shape: shape.clone() }],
            shape: shape.clone(),
            program: Program::default(),
        };
        let plan = Plan { inputs: vec![512 * 512], steps: (0..3).map(transpose).collect(), outputs: vec![3] };
        let mut compiled = CompiledPlan::new(&Cpu::with(SimdLevel::best(), 2), plan);
        verify_plan(&compiled).unwrap();
        corrupt(&mut compiled);
        verify_plan(&compiled).unwrap_err().to_string()
    }

    #[test]
    fn rejects_overlapping_tasks() {
        let message = get_error_after(|plan| plan.groups[0].tasks[0].calls[0].rows.end += 1);
        assert!(message.contains("written twice"), "{message}");
    }

    #[test]
    fn rejects_a_missing_task() {
        let message = get_error_after(|plan| drop(plan.groups[0].tasks.pop()));
        assert!(message.contains("read before"), "{message}");
    }

    #[test]
    fn rejects_overlapping_live_values() {
        let message = get_error_after(|plan| plan.memory.locations[2] = MemoryLocation::Arena(16));
        assert!(message.contains("overlaps a live value"), "{message}");
    }
}
