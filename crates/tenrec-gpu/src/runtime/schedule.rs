//! The sequence of dispatches and host steps that executes a node graph.

use super::device::Device;
use super::memory_plan::{MemoryPlan, MemoryPlanner};
use super::pipeline_cache::Pipeline;
use crate::driver::ShaderSource;
use crate::fusion::{FusionGroup, fuse_nodes};
use crate::graph::{NodeGraph, NodeKind};
use crate::shader::{LaunchConfig, emit_shader};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use tenrec_core::{Executable, Result, StepProfile};

/// The approximate size of a plan of one step that the host has compiled, besides what it reports as retained.
const HOST_EXECUTABLE_BYTES: usize = 1024;
/// The alignment of each dispatch's uniforms in `u32`s (256 bytes), which every graphics API accepts.
const UNIFORM_ALIGNMENT: usize = 64;

static NEXT_SCHEDULE_ID: AtomicU64 = AtomicU64::new(0);

pub(super) struct ShaderTask {
    /// An index into [`Schedule::pipelines`].
    pub pipeline_index: usize,
    /// Its range of the schedule's uniforms, in `u32`s.
    pub uniform_range: Range<usize>,
    pub launch: LaunchConfig,
    /// Its entry in profiles, without the duration.
    pub profile: StepProfile,
}

pub(super) enum TaskKind {
    Shader(ShaderTask),
    Host(Arc<dyn Executable>),
    IndexCheck(Arc<dyn Executable>),
}

pub(super) struct Task {
    pub kind: TaskKind,
    /// The value ids that it binds as buffers or passes to the host.
    pub input_ids: Vec<usize>,
    pub output_id: usize,
    /// The value ids that no later task reads, so that their buffers can be overwritten.
    pub dead_ids: Vec<usize>,
}

pub(super) struct Schedule {
    /// Unique in the process. It is the key of the schedule's bind groups and uniform buffer.
    pub id: u64,
    pub tasks: Vec<Task>,
    pub memory_plan: MemoryPlan,
    /// The size of its uniform buffer, in `u32`s.
    pub uniform_len: usize,
    /// The distinct pipelines of the shader tasks. They must be pinned during a run.
    pub pipelines: Vec<Weak<Pipeline>>,
    /// Indexed by value id: the element count.
    pub lens: Vec<usize>,
    pub output_ids: Vec<usize>,
}

/// A schedule whose pipelines cannot be evicted while this exists.
pub(super) struct PinnedSchedule {
    pub schedule: Arc<Schedule>,
    pub pipelines: Vec<Arc<Pipeline>>,
}

/// What the shader tasks of a schedule need from the device.
#[derive(Default)]
struct ShaderResources {
    /// The pipeline index of each distinct shader.
    pipeline_indices: FxHashMap<ShaderSource, usize>,
    uniform_len: usize,
}

impl ShaderResources {
    fn create_task(&mut self, shader: ShaderSource, launch: LaunchConfig, profile: StepProfile) -> ShaderTask {
        let next_index = self.pipeline_indices.len();
        let pipeline_index = *self.pipeline_indices.entry(shader).or_insert(next_index);
        let uniform_start = self.uniform_len.next_multiple_of(UNIFORM_ALIGNMENT);
        self.uniform_len = uniform_start + launch.uniforms.len();
        ShaderTask { pipeline_index, uniform_range: uniform_start..self.uniform_len, launch, profile }
    }

    /// Returns the shaders in the order of their pipeline indices.
    fn list_shaders(&self) -> Vec<&ShaderSource> {
        let mut shaders = vec![None; self.pipeline_indices.len()];
        self.pipeline_indices.iter().for_each(|(shader, &index)| shaders[index] = Some(shader));
        shaders.into_iter().flatten().collect()
    }
}

impl PinnedSchedule {
    /// Fuses `graph`, and compiles the shaders that `device` has not cached.
    pub fn new(device: &Device, graph: NodeGraph) -> Result<PinnedSchedule> {
        let mut resources = ShaderResources::default();
        let tasks = fuse_nodes(&graph).into_iter().map(|group| create_task(device, &graph, group, &mut resources));
        let mut tasks = Vec::from_iter(tasks);
        assign_dead_ids(&graph, &mut tasks);
        let pipelines = device.get_or_create_pipelines(&resources.list_shaders())?;
        let schedule = Schedule {
            id: NEXT_SCHEDULE_ID.fetch_add(1, Relaxed),
            memory_plan: plan_memory(device, &graph, &tasks),
            tasks,
            uniform_len: resources.uniform_len,
            pipelines: pipelines.iter().map(Arc::downgrade).collect(),
            lens: graph.lens,
            output_ids: graph.output_ids,
        };
        Ok(PinnedSchedule { schedule: Arc::new(schedule), pipelines })
    }

    /// Pins `schedule`, unless `device` has evicted one of its pipelines.
    pub fn try_pin(device: &Device, schedule: &Arc<Schedule>) -> Option<PinnedSchedule> {
        Some(PinnedSchedule { schedule: schedule.clone(), pipelines: device.pin_pipelines(&schedule.pipelines)? })
    }
}

impl Schedule {
    /// Returns the approximate host memory that it retains.
    pub fn get_size_bytes(&self) -> usize {
        let task_bytes = self.tasks.iter().map(|task| {
            let kind_bytes = match &task.kind {
                TaskKind::Shader(shader) => size_of_val(&shader.launch.uniforms[..]) + shader.profile.name.len(),
                TaskKind::Host(executable) | TaskKind::IndexCheck(executable) => {
                    HOST_EXECUTABLE_BYTES + executable.retained_bytes()
                }
            };
            size_of::<Task>() + size_of_val(&task.input_ids[..]) + size_of_val(&task.dead_ids[..]) + kind_bytes
        });
        let table_bytes = size_of_val(&self.lens[..]) + size_of_val(&self.pipelines[..]);
        task_bytes.sum::<usize>() + table_bytes + self.memory_plan.get_size_bytes()
    }

    /// Returns the peak device memory of the live results that are not outputs.
    pub fn get_workspace_bytes(&self) -> u64 {
        let mut buffer_bytes = vec![0; self.lens.len()];
        for task in &self.tasks {
            if let TaskKind::Shader(shader) = &task.kind {
                buffer_bytes[task.output_id] = shader.launch.output_size.size_bytes();
            }
        }
        self.output_ids.iter().for_each(|&id| buffer_bytes[id] = 0);
        let (mut live_bytes, mut peak_bytes) = (0, 0);
        for task in &self.tasks {
            live_bytes += buffer_bytes[task.output_id];
            peak_bytes = live_bytes.max(peak_bytes);
            live_bytes -= task.dead_ids.iter().map(|&id| buffer_bytes[id]).sum::<u64>();
        }
        peak_bytes
    }
}

/// Creates the task for `group`, and adds its shader, if it has one, to `resources`.
fn create_task(device: &Device, graph: &NodeGraph, group: FusionGroup, resources: &mut ShaderResources) -> Task {
    let output_id = group.member_ids[0];
    let root = graph.get_node(output_id).expect("the root of a group is a node");
    let root_input_ids = || root.inputs.iter().map(|input| input.id).collect();
    let (kind, input_ids) = match &root.kind {
        NodeKind::Host(executable) => (TaskKind::Host(executable.clone()), root_input_ids()),
        NodeKind::IndexCheck(executable) => (TaskKind::IndexCheck(executable.clone()), root_input_ids()),
        NodeKind::PerElement { .. } | NodeKind::Tiled(_) | NodeKind::Workgroup(_) => {
            let (wgsl, launch) = emit_shader(graph, &group, device.info.stage);
            let source = ShaderSource { wgsl, input_count: group.input_ids.len() };
            let shader = resources.create_task(source, launch, describe_group(graph, &group));
            (TaskKind::Shader(shader), group.input_ids)
        }
    };
    Task { kind, input_ids, output_id, dead_ids: Vec::new() }
}

fn describe_group(graph: &NodeGraph, group: &FusionGroup) -> StepProfile {
    let members = || group.member_ids.iter().rev().filter_map(|&id| graph.get_node(id));
    let is_only_conversion = members().all(|node| node.is_conversion);
    let named_members = members().filter(|node| is_only_conversion || !node.is_conversion);
    let accessed_ids = group.input_ids.iter().chain(&group.member_ids[..1]);
    StepProfile {
        name: format!("gpu: {}", Vec::from_iter(named_members.map(|node| &node.name[..])).join(", ")),
        seconds: 0.0,
        flops: members().map(|node| node.flops).sum(),
        bytes: accessed_ids.map(|&id| 4.0 * graph.lens[id] as f64).sum(),
    }
}

/// Sets [`Task::dead_ids`]. The plan's inputs and outputs, uniforms and checked indices stay live.
fn assign_dead_ids(graph: &NodeGraph, tasks: &mut [Task]) {
    let mut is_live = Vec::from_iter((0..graph.value_count()).map(|id| id < graph.input_count || graph.is_uniform(id)));
    let checks = tasks.iter().filter(|task| matches!(task.kind, TaskKind::IndexCheck(_)));
    // The result of a check shares the buffer of its input.
    let checked_ids = checks.flat_map(|task| [&task.input_ids[0], &task.output_id]);
    graph.output_ids.iter().chain(checked_ids).for_each(|&id| is_live[id] = true);
    for task in tasks.iter_mut().rev() {
        task.dead_ids =
            task.input_ids.iter().copied().filter(|&id| !std::mem::replace(&mut is_live[id], true)).collect();
    }
}

fn plan_memory(device: &Device, graph: &NodeGraph, tasks: &[Task]) -> MemoryPlan {
    let mut planner = MemoryPlanner::new(graph.value_count(), device.info.stage);
    let mut is_temporary = vec![false; graph.value_count()];
    tasks.iter().flat_map(|task| &task.dead_ids).for_each(|&id| is_temporary[id] = true);
    for task in tasks {
        if let TaskKind::Shader(shader) = &task.kind {
            let uploaded_ids = task.input_ids.iter().filter(|&&id| graph.is_on_host[id]);
            uploaded_ids.for_each(|&id| planner.add_upload(id, graph.lens[id]));
            planner.add_result(task.output_id, shader.launch.output_size, is_temporary[task.output_id]);
        }
        task.dead_ids.iter().for_each(|&id| planner.free_value(id));
    }
    planner.finish()
}
