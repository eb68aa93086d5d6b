//! A plan after lowering, scheduling and memory planning.

use crate::cpu::Cpu;
use crate::exec::weights_cache::PackedWeightsCache;
use crate::lowering::graph::{StageGraph, StageNode};
use crate::lowering::steps::lower_plan;
use crate::schedule::group::{StageGroup, Task};
use crate::schedule::grouping::plan_groups;
use crate::schedule::memory::{MemoryLocation, MemoryPlan, plan_memory};
use crate::schedule::prefetch::plan_prefetches;
use tenrec_core::StepProfile;
use tenrec_core::plan::Plan;
use tenrec_cpu_simd::HAS_PREFETCH;

/// The fields depend on each other, so none may change after [`CompiledPlan::new`].
pub struct CompiledPlan {
    pub(super) cpu: Cpu,
    pub(super) graph: StageGraph,
    pub(super) groups: Vec<StageGroup>,
    pub(super) memory: MemoryPlan,
    /// One for each node.
    pub(super) weight_caches: Vec<PackedWeightsCache>,
    pub(super) estimated_ns: f64,
}

impl CompiledPlan {
    pub fn new(cpu: &Cpu, plan: Plan) -> CompiledPlan {
        let graph = lower_plan(cpu, plan);
        let (mut groups, estimated_ns) = plan_groups(&graph, cpu);
        if HAS_PREFETCH {
            plan_prefetches(&graph, &mut groups);
        }
        let memory = plan_memory(&graph, &groups);
        let weight_caches = graph.nodes.iter().map(|_| PackedWeightsCache::default()).collect();
        CompiledPlan { cpu: cpu.clone(), graph, groups, memory, weight_caches, estimated_ns }
    }

    /// Returns the bytes of the stages' tables and of the tasks, which depend on the shapes and the thread count.
    pub(super) fn count_table_bytes(&self) -> usize {
        let count_node_bytes =
            |node: &StageNode| node.stage.retained_bytes() + size_of_val(&node.spec.column_splits[..]);
        let count_task_bytes = |task: &Task| {
            size_of::<Task>() + size_of_val(&task.calls[..]) + task.continuation.as_deref().map_or(0, size_of_val)
        };
        let tasks = self.groups.iter().flat_map(|group| &group.tasks);
        self.graph.nodes.iter().map(count_node_bytes).chain(tasks.map(count_task_bytes)).sum()
    }

    /// Returns the profile entry for a run of `group` that took `seconds`.
    pub(super) fn describe_group(&self, group: &StageGroup, seconds: f64) -> StepProfile {
        let nodes = &self.graph.nodes[group.nodes.clone()];
        let first_value = self.graph.input_count + group.nodes.start;
        let read_values = nodes.iter().flat_map(|node| &node.inputs).filter(|&&value| value < first_value);
        let stored_nodes =
            nodes.iter().filter(|node| self.memory.locations[node.output] != MemoryLocation::Unallocated);
        let read_len: usize = read_values.map(|&value| self.graph.value_lens[value]).sum();
        let stored_len: usize = stored_nodes.map(|node| node.spec.output_len()).sum();
        StepProfile {
            name: nodes.iter().map(|node| node.stage.name()).collect::<Vec<_>>().join(", "),
            seconds,
            flops: nodes.iter().map(|node| node.spec.flops).sum(),
            bytes: 4.0 * (read_len as f64 + stored_len as f64),
        }
    }
}
