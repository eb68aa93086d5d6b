//! Runs the groups of a compiled plan on the thread pool.
//!
//! The accesses to [`RunMemory`] do not conflict because of these invariants of a [`CompiledPlan`]:
//!
//! 1. A value is read only after the barrier that follows its last writer, or by the thread that has just computed
//!    those rows.
//! 2. The calls that store a value write disjoint submatrices of it.
//! 3. Values that are live in the same group do not overlap.

use crate::exec::compiled::CompiledPlan;
use crate::exec::run_memory::RunMemory;
use crate::lowering::graph::StageNode;
use crate::platform::Instant;
use crate::schedule::group::{ResidentRange, StageCall, StageGroup};
use crate::thread_pool::Team;
use smallvec::SmallVec;
use std::sync::Mutex;
use tenrec_core::{Buffer, Executable, PlanInput, Result, StepProfile};
use tenrec_cpu_ops::UpdateSliceStage;
use tenrec_cpu_simd::{InputView, MatrixViewMut, Scratch, prefetch_slice, scale_range};
use tenrec_cpu_stage::{StageArgs, WeightsInput};

/// The state of one thread while it runs its tasks of `group`.
struct GroupWorker<'a> {
    plan: &'a CompiledPlan,
    memory: &'a RunMemory<'a>,
    group: &'a StageGroup,
    /// The packed weights of each node of the group.
    packed_weights: &'a [Option<Buffer>],
    /// The resident range of each node of the group.
    resident: SmallVec<ResidentRange, 8>,
}

impl GroupWorker<'_> {
    fn run_tasks(&mut self, tasks: &mut dyn Iterator<Item = usize>) -> Result<()> {
        let group = self.group;
        let mut scratch = group.line_buffers.iter().flatten().last().map(|last| Scratch::new(last.end)).transpose()?;
        let line_buffers = scratch.as_deref_mut().unwrap_or_default();
        let mut next_index = None;
        for index in tasks {
            // The kernels evict the plan itself from the cache.
            if let Some(next_task) = group.tasks.get(index + 1) {
                prefetch_slice(next_task.get_calls(true));
            }
            for call in group.tasks[index].get_calls(next_index.replace(index + 1) == Some(index)) {
                self.run_call(call, line_buffers)?;
            }
        }
        Ok(())
    }

    /// Runs `call`. `line_buffers` is this thread's memory for all line buffers of the group.
    fn run_call(&mut self, call: &StageCall, line_buffers: &mut [f32]) -> Result<()> {
        let (plan, member) = (self.plan, call.node - self.group.nodes.start);
        let node = &plan.graph.nodes[call.node];
        let offsets = scale_range(&call.rows, node.spec.row_len());
        let matrix_rows = scale_range(&call.rows, node.spec.matrix_rows_per_row);
        let dims = [matrix_rows.len(), call.columns.len()];
        // A node reads only earlier nodes, whose line buffers precede its own.
        let (earlier_buffers, out) = if let Some(range) = &self.group.line_buffers[member] {
            let (earlier_buffers, buffer) = line_buffers[..range.end].split_at_mut(range.start);
            let (resident, keep_from) = (&mut self.resident[member], call.keep_from * node.spec.row_len());
            let kept_range = resident.extend_line_buffer(offsets.clone(), keep_from, buffer.len());
            if !kept_range.is_empty() {
                buffer.copy_within(kept_range, 0);
            }
            let unwritten = &mut buffer[offsets.start - resident.0.start + call.columns.start..];
            (earlier_buffers, MatrixViewMut::new(unwritten, dims[0], dims[1], node.row_stride))
        } else {
            self.resident[member].extend_stored(offsets);
            let offset = node.output_offset + matrix_rows.start * node.row_stride + call.columns.start;
            // SAFETY: by invariants 1 to 3, no other call accesses this submatrix.
            (line_buffers, unsafe { self.memory.get_matrix_mut(node.output, offset, dims, node.row_stride) })
        };
        let mut inputs = SmallVec::<InputView<'_>, 8>::new();
        for &value in &node.inputs {
            inputs.push(self.get_input(value, earlier_buffers));
        }
        let get_weights = |node: usize| plan.weight_caches[node].get_address_range();
        let args = StageArgs {
            inputs: &inputs,
            packed_weights: self.packed_weights[member].as_ref().map(|buffer| buffer.cast()),
            prefetch_hints: call
                .prefetch_plan
                .resolve(&plan.graph, get_weights, |value| self.memory.get_address(value)),
            rows: call.rows.clone(),
            columns: call.columns.clone(),
        };
        node.stage.run(&args, out)
    }

    /// Returns the part of `value` that this thread may read.
    fn get_input<'b>(&'b self, value: usize, line_buffers: &'b [f32]) -> InputView<'b> {
        // The value ids after the inputs are in the order of the nodes.
        let Some(member) = value.checked_sub(self.plan.graph.input_count + self.group.nodes.start) else {
            // SAFETY: an earlier group completed the value, and by invariant 3 nothing overwrites it.
            return InputView::from_slice(unsafe { self.memory.get_value(value) });
        };
        let offsets = self.resident[member].0.clone();
        let data = match &self.group.line_buffers[member] {
            Some(range) => &line_buffers[range.clone()][..offsets.len()],
            // SAFETY: this thread computed these elements, and by invariant 2 nothing writes them again.
            None => unsafe { self.memory.get_slice(value, offsets.clone()) },
        };
        InputView { data, start: offsets.start }
    }
}

impl CompiledPlan {
    /// Returns the packed weights of node `index`, and records their address for prefetching.
    fn pack_weights(&self, memory: &RunMemory<'_>, team: &Team<'_>, index: usize) -> Result<Option<Buffer>> {
        let node = &self.graph.nodes[index];
        if !node.stage.packs_weights() && node.spec.weight_len == 0 {
            return Ok(None);
        }
        let buffer = memory.get_input(node.inputs[1]);
        let pack = || {
            if !node.stage.packs_weights() {
                return Ok(None);
            }
            // SAFETY: no task is running, and packing writes to no value.
            let elements = unsafe { memory.get_value(node.inputs[1]) };
            node.stage.pack_weights(WeightsInput { elements, buffer }, team)
        };
        buffer.map_or_else(pack, |weights| self.weight_caches[index].get_or_pack(weights, pack))
    }

    fn update_in_place(&self, memory: &RunMemory<'_>, node: &StageNode, stage: &UpdateSliceStage) {
        let len = self.graph.value_lens[node.output];
        // SAFETY: no task is running. The donated base has no other reader, so it overlaps neither other operand.
        unsafe {
            let base = memory.get_matrix_mut(node.output, 0, [1, len], len).into_slice();
            stage.update_in_place(base, memory.get_value(node.inputs[1]), memory.get_value(node.inputs[2])[0]);
        }
    }

    fn run_group(&self, memory: &RunMemory<'_>, team: &Team<'_>, group: &StageGroup) -> Result<()> {
        let first_node = &self.graph.nodes[group.nodes.start];
        if let Some(stage) = &first_node.in_place_update
            && memory.is_donated(first_node.output)
        {
            self.update_in_place(memory, first_node, stage);
            return Ok(());
        }
        let mut packed_weights = SmallVec::<Option<Buffer>, 8>::new();
        for node in group.nodes.clone() {
            packed_weights.push(self.pack_weights(memory, team, node)?);
        }
        let first_error = Mutex::new(Ok(()));
        team.run_task_loops(group.tasks.len(), group.thread_count, &|tasks| {
            let resident = std::iter::repeat_n(ResidentRange::default(), group.nodes.len()).collect();
            let mut worker = GroupWorker { plan: self, memory, group, packed_weights: &packed_weights, resident };
            if let Err(error) = worker.run_tasks(tasks)
                && let Ok(mut slot) = first_error.try_lock()
                && slot.is_ok()
            {
                *slot = Err(error);
            }
        });
        first_error.into_inner().expect("nothing panics while it is locked")
    }
}

impl Executable for CompiledPlan {
    fn run(&self, inputs: &mut [PlanInput<'_>], profile: Option<&mut Vec<StepProfile>>) -> Result<Vec<Buffer>> {
        if inputs.iter().any(|input| input.device_buffer().is_some()) {
            let host_inputs = inputs.iter().map(|input| Buffer::clone(input).to_host()).collect::<Result<Vec<_>>>()?;
            return self.run(&mut Vec::from_iter(host_inputs.iter().map(PlanInput::Shared)), profile);
        }
        let (memory, mut durations) = (RunMemory::new(self, inputs)?, Vec::new());
        let team = self.cpu.create_team(self.estimated_ns);
        for group in &self.groups {
            let start = profile.is_some().then(Instant::now);
            self.run_group(&memory, &team, group)?;
            durations.extend(start.map(|start| start.elapsed().as_secs_f64()));
        }
        if let Some(profile) = profile {
            profile
                .extend(self.groups.iter().zip(durations).map(|(group, seconds)| self.describe_group(group, seconds)));
        }
        Ok(memory.into_outputs())
    }

    fn estimated_ns(&self) -> f64 {
        self.estimated_ns
    }

    fn workspace_bytes(&self) -> usize {
        self.memory.arena_len.saturating_mul(4)
    }

    fn retained_bytes(&self) -> usize {
        self.count_table_bytes()
    }
}
