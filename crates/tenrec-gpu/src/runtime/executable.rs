//! A plan that is compiled for a GPU. Where a step runs depends on where its inputs are, so it is scheduled at run time.

use super::device::Device;
use super::run::run_schedule;
use super::schedule::{PinnedSchedule, Schedule};
use super::tensor::GpuTensor;
use crate::driver::ReadSupport;
use crate::graph::{NodeGraph, NodeKind};
use crate::lowering::{LoweringTarget, lower_plan};
use crate::sync::lock;
use std::sync::{Arc, Mutex};
use tenrec_core::plan::Plan;
use tenrec_core::{Buffer, Executable, PlanInput, Result, StepProfile};

/// A plan caches schedules up to this size plus [`CACHE_BYTES_PER_STEP`], which is enough for a few of them.
const BASE_CACHE_BYTES: usize = 4096;
const CACHE_BYTES_PER_STEP: usize = 2048;
/// The estimated round trip to a GPU in nanoseconds, which is too long to block an event loop for.
const ROUND_TRIP_NS: f64 = 2e6;

/// What determines the steps that run on the host.
#[derive(PartialEq)]
struct PlacementKey {
    is_input_on_host: Vec<bool>,
    read_support: ReadSupport,
}

struct CachedSchedule {
    key: PlacementKey,
    schedule: Arc<Schedule>,
    size_bytes: usize,
}

pub(crate) struct GpuExecutable {
    device: Arc<Device>,
    target: LoweringTarget,
    plan: Plan,
    /// Least recently used first. The last one stays even if it exceeds the capacity.
    schedules: Mutex<Vec<CachedSchedule>>,
}

impl GpuExecutable {
    pub fn new(device: Arc<Device>, target: LoweringTarget, plan: Plan) -> GpuExecutable {
        GpuExecutable { device, target, plan, schedules: Mutex::default() }
    }

    fn cache_capacity_bytes(&self) -> usize {
        BASE_CACHE_BYTES + CACHE_BYTES_PER_STEP * self.plan.steps.len()
    }

    /// Lowers the plan. If that would need a read that is not supported, no step leaves the host.
    fn lower_for_key(&self, key: &PlacementKey) -> Result<NodeGraph> {
        if key.read_support != ReadSupport::Unavailable {
            let graph = lower_plan(&self.target, &self.plan, &key.is_input_on_host)?;
            if key.read_support == ReadSupport::Full || !has_intermediate_read(&graph) {
                return Ok(graph);
            }
        }
        let target = LoweringTarget { host_elements: usize::MAX, ..self.target.clone() };
        lower_plan(&target, &self.plan, &key.is_input_on_host)
    }

    fn get_or_create_schedule(&self, key: PlacementKey) -> Result<PinnedSchedule> {
        let mut schedules = lock(&self.schedules);
        if let Some(index) = schedules.iter().position(|cached| cached.key == key) {
            schedules[index..].rotate_left(1);
            if let Some(pinned) = PinnedSchedule::try_pin(&self.device, &schedules[schedules.len() - 1].schedule) {
                return Ok(pinned);
            }
            schedules.pop();
        }
        let pinned = PinnedSchedule::new(&self.device, self.lower_for_key(&key)?)?;
        let size_bytes = pinned.schedule.get_size_bytes() + key.is_input_on_host.len();
        schedules.push(CachedSchedule { key, schedule: pinned.schedule.clone(), size_bytes });
        while schedules.len() > 1 && get_total_bytes(&schedules) > self.cache_capacity_bytes() {
            schedules.remove(0);
        }
        Ok(pinned)
    }
}

/// Whether a host step of `graph` reads a value that is on the device.
fn has_intermediate_read(graph: &NodeGraph) -> bool {
    let nodes = (0..graph.value_count()).filter_map(|id| graph.get_node(id));
    let mut host_inputs = nodes.filter(|node| matches!(node.kind, NodeKind::Host(_))).flat_map(|node| &node.inputs);
    host_inputs.any(|input| !graph.is_on_host[input.id])
}

fn get_total_bytes(schedules: &[CachedSchedule]) -> usize {
    schedules.iter().map(|cached| cached.size_bytes).sum()
}

impl Executable for GpuExecutable {
    fn run(&self, inputs: &mut [PlanInput<'_>], profile: Option<&mut Vec<StepProfile>>) -> Result<Vec<Buffer>> {
        let is_input_on_host = inputs.iter().map(|input| GpuTensor::downcast(input, &self.device).is_none()).collect();
        let read_support = self.device.lock_queue().driver.get_read_support();
        let pinned = self.get_or_create_schedule(PlacementKey { is_input_on_host, read_support })?;
        run_schedule(&self.device, &pinned, inputs, profile)
    }

    fn estimated_ns(&self) -> f64 {
        let lens = self.plan.inputs.iter().copied().chain(self.plan.steps.iter().map(|step| step.size()));
        if lens.max() <= Some(self.target.host_elements) { 1.0 } else { ROUND_TRIP_NS }
    }

    /// It is 0 before the first run, which determines the steps that run on the device.
    fn workspace_bytes(&self) -> usize {
        let peak_bytes = lock(&self.schedules).iter().map(|cached| cached.schedule.get_workspace_bytes()).max();
        usize::try_from(peak_bytes.unwrap_or(0)).unwrap_or(usize::MAX)
    }

    /// It includes the unused capacity for schedules, since the engine measures a plan before its first run.
    fn retained_bytes(&self) -> usize {
        get_total_bytes(&lock(&self.schedules)).max(self.cache_capacity_bytes())
    }
}
