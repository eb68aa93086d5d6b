//! Finds the steps of a plan that form a normalization, so that one workgroup kernel computes them all.
//!
//! A *row group* starts with a reduction of the rows of a matrix. Each later member is another such reduction, or an
//! elementwise program that reads the members within one row. Only the last member has consumers outside the group.

use super::combiner::Combiner;
use super::operands::StridedValue;
use super::workgroup::rows::{RowOp, RowProgram};
use tenrec_core::plan::{Arg, Load, Plan, Step};
use tenrec_core::{Layout, Op};

/// The search for members ends this many steps after the first.
const MAX_STEP_DISTANCE: usize = 32;
/// The maximum number of members and of their instructions, which bounds the size of the shader.
const MAX_OPERATIONS: usize = 32;

pub(super) struct RowGroup {
    row_count: usize,
    row_len: usize,
    /// The value id of each member in the plan, in ascending order.
    pub member_ids: Vec<usize>,
}

/// Returns the number of rows and their length if `step` reduces each row of a matrix.
fn get_reduced_matrix(step: &Step) -> Option<[usize; 2]> {
    let Some(Op::Reduce(..)) = step.op else { return None };
    let [row_count, row_len, 1] = step.inputs[0].shape[..] else { return None };
    (row_len > 1 && step.program.instructions.is_empty()).then_some([row_count, row_len])
}

/// Returns the step that computes the value `id` of `plan`.
pub(super) fn get_step(plan: &Plan, id: usize) -> &Step {
    &plan.steps[id - plan.inputs.len()]
}

impl RowGroup {
    /// Whether `step`, which reads some of the members, can be the next.
    fn accepts(&self, plan: &Plan, step: &Step) -> bool {
        let RowGroup { row_count, row_len, .. } = *self;
        if step.op.is_some() {
            return get_reduced_matrix(step) == Some([row_count, row_len]);
        }
        let is_within_row = |Load { source, layout }: &Load| {
            let source_len = get_step(plan, *source).size();
            layout.is_identity(source_len)
                || (source_len == row_count && *layout == Layout::broadcast(&[row_count, 1], &[row_count, row_len]))
        };
        [row_count, row_count * row_len].contains(&step.size())
            && step.program.loads.iter().filter(|load| self.member_ids.contains(&load.source)).all(is_within_row)
    }

    /// Returns the largest group that starts at the value `first_id` and has none of the values that are `is_grouped`.
    fn find(plan: &Plan, first_id: usize, use_counts: &[usize], is_grouped: &[bool]) -> Option<RowGroup> {
        let [row_count, row_len] = get_reduced_matrix(get_step(plan, first_id)).filter(|_| !is_grouped[first_id])?;
        let mut group = RowGroup { row_count, row_len, member_ids: vec![first_id] };
        let (mut external_use_count, mut operation_count, mut closed_len) = (use_counts[first_id], 1, None);
        for id in (first_id + 1..use_counts.len()).take(MAX_STEP_DISTANCE) {
            let step = get_step(plan, id);
            let member_use_count = step.sources().filter(|source| group.member_ids.contains(source)).count();
            if member_use_count == 0 {
                continue;
            }
            operation_count += 1 + step.program.instructions.len();
            if is_grouped[id] || operation_count > MAX_OPERATIONS || !group.accepts(plan, step) {
                break;
            }
            group.member_ids.push(id);
            if external_use_count == member_use_count && step.size() > row_count {
                closed_len = Some(group.member_ids.len());
            }
            external_use_count = external_use_count - member_use_count + use_counts[id];
        }
        group.member_ids.truncate(closed_len?);
        Some(group)
    }

    /// Returns the program of the members. `graph_ids` maps the plan's value ids that they read to those of the graph.
    pub fn create_program(&self, plan: &Plan, graph_ids: &[usize]) -> RowProgram {
        let (mut program, mut member_values) = (RowProgram::new(self.row_count, self.row_len), Vec::new());
        for step in self.member_ids.iter().map(|&id| get_step(plan, id)) {
            let get_value = |program: &mut RowProgram, id: usize, layout: Layout| match self
                .member_ids
                .iter()
                .position(|&member_id| member_id == id)
            {
                Some(index) => member_values[index],
                None => program.add_load(StridedValue { id: graph_ids[id], layout }),
            };
            let mut results = Vec::new();
            if let Some(Op::Reduce(op, kind)) = step.op {
                let x = get_value(&mut program, step.inputs[0].id, Layout::identity(self.row_count * self.row_len));
                results.push(program.add_value(RowOp::Reduce(Combiner { op, kind }, x), true));
            }
            for instruction in &step.program.instructions {
                let args = instruction.args.iter().map(|arg| match *arg {
                    Arg::Load(index) => {
                        let Load { source, layout } = step.program.loads[index].clone();
                        get_value(&mut program, source, layout)
                    }
                    Arg::Result(index) => results[index],
                    Arg::Head => unreachable!("a member with instructions has no primitive"),
                });
                let map = RowOp::Map(instruction.elem, args.collect());
                results.push(program.add_value(map, step.size() == self.row_count));
            }
            member_values.push(results[results.len() - 1]);
        }
        program
    }
}

/// Returns disjoint row groups of `plan`. `use_counts` has the number of reads of each value.
pub(super) fn find_row_groups(plan: &Plan, use_counts: &[usize]) -> Vec<RowGroup> {
    let mut is_grouped = vec![false; use_counts.len()];
    let find_group = |first_id| {
        let group = RowGroup::find(plan, first_id, use_counts, &is_grouped)?;
        group.member_ids.iter().for_each(|&id| is_grouped[id] = true);
        Some(group)
    };
    (plan.inputs.len()..use_counts.len()).filter_map(find_group).collect()
}
