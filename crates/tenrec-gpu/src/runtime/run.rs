//! One run of a schedule. Its dispatches are submitted together, unless the host needs an intermediate result.

use super::device::{Device, PooledBuffer};
use super::index_checks::CheckList;
use super::pipeline_cache::Pipeline;
use super::queue::{Batch, RecordedDispatch};
use super::schedule::{PinnedSchedule, Schedule, ShaderTask, Task, TaskKind};
use super::tensor::GpuTensor;
use crate::shader::Uniform;
use std::sync::Arc;
use tenrec_core::{Buffer, Executable, PlanInput, Result, StepProfile};

struct Run<'a> {
    device: &'a Arc<Device>,
    schedule: &'a Schedule,
    pipelines: &'a [Arc<Pipeline>],
    /// Indexed by value id: the live inputs and results of host steps, and the results of shaders that were requested
    /// as a [`Buffer`].
    values: Vec<Option<Buffer>>,
    /// Indexed by value id: the live results of shaders, and the values that shaders have read.
    tensors: Vec<Option<GpuTensor>>,
    /// Indexed by slot: its buffer, from its reservation or its first use until its last value dies.
    slot_buffers: Vec<Option<Arc<PooledBuffer>>>,
    /// The dispatches that are not yet submitted.
    batch: Batch,
    /// The buffers that only `batch` needs, and their size. They stay out of the pool until it is submitted, since an
    /// upload that reused one would execute first.
    dead_buffers: Vec<Arc<PooledBuffer>>,
    dead_bytes: u64,
    profile: Option<&'a mut Vec<StepProfile>>,
    /// The index in `profile` of each dispatch of `batch`.
    profile_indices: Vec<usize>,
}

/// Runs the `pinned` schedule on `inputs`, and returns its outputs without waiting for the device.
pub(super) fn run_schedule(
    device: &Arc<Device>,
    pinned: &PinnedSchedule,
    inputs: &[PlanInput<'_>],
    profile: Option<&mut Vec<StepProfile>>,
) -> Result<Vec<Buffer>> {
    let (schedule, value_count) = (&*pinned.schedule, pinned.schedule.lens.len());
    let mut run = Run {
        device,
        schedule,
        pipelines: &pinned.pipelines,
        values: (0..value_count).map(|id| inputs.get(id).map(|input| Buffer::clone(input))).collect(),
        tensors: vec![None; value_count],
        slot_buffers: schedule.memory_plan.reserve_buffers(device),
        batch: Batch { schedule_id: schedule.id, uniforms: vec![0; schedule.uniform_len], ..Batch::default() },
        dead_buffers: Vec::new(),
        dead_bytes: 0,
        profile,
        profile_indices: Vec::new(),
    };
    schedule.tasks.iter().try_for_each(|task| run.run_task(task))?;
    run.submit_batch()?;
    Ok(schedule.output_ids.iter().map(|&id| run.get_value(id)).collect())
}

impl Run<'_> {
    fn get_value(&mut self, id: usize) -> Buffer {
        let wrap_tensor = || Buffer::from_device(self.tensors[id].clone().expect("a task reads only live values"));
        self.values[id].get_or_insert_with(wrap_tensor).clone()
    }

    /// Returns the value `id` in device memory.
    fn get_or_upload(&mut self, id: usize) -> Result<&GpuTensor> {
        if self.tensors[id].is_none() {
            let (device, value) = (self.device, self.get_value(id));
            let tensor = GpuTensor::get_or_upload(device, &value, |_| self.get_slot_buffer(id))?;
            self.tensors[id] = Some(tensor);
        }
        Ok(self.tensors[id].as_ref().expect("the value is on the device"))
    }

    /// Returns the buffer that the memory plan assigns to the value `id`.
    fn get_slot_buffer(&mut self, id: usize) -> Result<Arc<PooledBuffer>> {
        let memory_plan = &self.schedule.memory_plan;
        let slot_index = memory_plan.slot_indices[id].expect("each result and each upload has a slot");
        if let Some(buffer) = &self.slot_buffers[slot_index] {
            return Ok(buffer.clone());
        }
        let capacity_bytes = self.device.lock_pool().capacity_bytes();
        if self.dead_bytes > capacity_bytes {
            self.submit_batch()?;
        }
        Ok(self.slot_buffers[slot_index].insert(memory_plan.allocate_buffer(self.device, slot_index)?).clone())
    }

    fn run_task(&mut self, task: &Task) -> Result<()> {
        match &task.kind {
            TaskKind::Shader(shader) => self.record_dispatch(task, shader)?,
            TaskKind::Host(executable) => self.run_on_host(task, &**executable)?,
            TaskKind::IndexCheck(executable) => self.defer_check(task, executable)?,
        }
        task.dead_ids.iter().for_each(|&id| self.release_value(id));
        Ok(())
    }

    /// Drops the value `id`, and releases its slot if no later value uses that.
    fn release_value(&mut self, id: usize) {
        let memory_plan = &self.schedule.memory_plan;
        self.values[id] = None;
        if let (Some(tensor), Some(slot_index)) = (self.tensors[id].take(), memory_plan.slot_indices[id])
            && memory_plan.slots[slot_index].last_value_id == id
        {
            self.slot_buffers[slot_index] = None;
            self.dead_bytes += tensor.buffer.size.size_bytes();
            self.dead_buffers.push(tensor.buffer);
        }
    }

    /// Stores `tensor` as the value `id`. If it carries too many checks, they are resolved first.
    fn set_tensor(&mut self, id: usize, mut tensor: GpuTensor) -> Result<()> {
        if tensor.checks.exceeds_limits() {
            self.submit_batch()?;
            tensor.checks.resolve_checks()?;
        }
        self.tensors[id] = Some(tensor);
        Ok(())
    }

    /// Sets the result of `task` to its input, with the check `executable` attached.
    fn defer_check(&mut self, task: &Task, executable: &Arc<dyn Executable>) -> Result<()> {
        let mut tensor = self.get_or_upload(task.input_ids[0])?.clone();
        let indices = Buffer::from_device(GpuTensor { checks: CheckList::default(), ..tensor.clone() });
        tensor.checks.add_check(executable.clone(), indices, 4 * tensor.len);
        self.set_tensor(task.output_id, tensor)
    }

    fn record_dispatch(&mut self, task: &Task, shader: &ShaderTask) -> Result<()> {
        let mut checks = CheckList::default();
        for &id in &task.input_ids {
            checks.merge_from(&self.get_or_upload(id)?.checks);
        }
        let buffer = self.get_slot_buffer(task.output_id)?;
        for (offset, &uniform) in shader.uniform_range.clone().zip(&shader.launch.uniforms) {
            self.batch.uniforms[offset] = self.evaluate_uniform(task, uniform)?;
        }
        let buffer_start = self.batch.buffers.len();
        self.batch.buffers.push(buffer.id);
        self.batch.buffers.extend(task.input_ids.iter().flat_map(|&id| &self.tensors[id]).map(|input| input.buffer.id));
        self.batch.dispatches.push(RecordedDispatch {
            pipeline: self.pipelines[shader.pipeline_index].id,
            grid: shader.launch.grid,
            uniform_range: shader.uniform_range.clone(),
            buffer_range: buffer_start..self.batch.buffers.len(),
        });
        if let Some(profile) = &mut self.profile {
            self.profile_indices.push(profile.len());
            profile.push(shader.profile.clone());
        }
        let (len, vec4s_per_layer) = (self.schedule.lens[task.output_id], shader.launch.vec4s_per_layer);
        self.set_tensor(task.output_id, GpuTensor { buffer, len, vec4s_per_layer, checks })
    }

    /// Returns the value of `uniform` for `task`, whose inputs are on the device.
    fn evaluate_uniform(&mut self, task: &Task, uniform: Uniform) -> Result<u32> {
        let get_input =
            |index: usize| self.tensors[task.input_ids[index]].as_ref().expect("the input is on the device");
        Ok(match uniform {
            Uniform::Constant(value) => value,
            Uniform::HostScalar(id) => self.get_value(id).to_host()?[0],
            Uniform::ColumnMask(index) => get_input(index).buffer.size.width - 1,
            Uniform::InverseWidth(index) => (get_input(index).buffer.size.width as f32).recip().to_bits(),
            Uniform::Vec4sPerLayer(index) => get_input(index).vec4s_per_layer as u32,
            Uniform::InverseLayerLen(index) => (get_input(index).vec4s_per_layer as f32).recip().next_up().to_bits(),
        })
    }

    fn submit_batch(&mut self) -> Result<()> {
        match &mut self.profile {
            _ if self.batch.dispatches.is_empty() => {}
            Some(profile) => {
                let durations = self.device.lock_queue().time_batch(&self.batch)?;
                self.profile_indices
                    .drain(..)
                    .zip(durations)
                    .for_each(|(index, seconds)| profile[index].seconds = seconds);
            }
            None => self.device.lock_queue().submit_batch(&self.batch)?,
        }
        self.batch.dispatches.clear();
        self.batch.buffers.clear();
        self.dead_buffers.clear();
        self.dead_bytes = 0;
        Ok(())
    }

    /// Downloading an input runs its checks. If one fails, so does the run, and the engine reruns the plan in parts.
    fn run_on_host(&mut self, task: &Task, executable: &dyn Executable) -> Result<()> {
        let values = Vec::from_iter(task.input_ids.iter().map(|&id| self.get_value(id)));
        if values.iter().any(|value| value.device_buffer().is_some()) {
            self.submit_batch()?;
        }
        let (mut inputs, mut steps) = (Vec::from_iter(values.iter().map(PlanInput::Shared)), Vec::new());
        self.values[task.output_id] = executable.run(&mut inputs, self.profile.is_some().then_some(&mut steps))?.pop();
        if let Some(profile) = &mut self.profile {
            profile.extend(steps.into_iter().map(|step| StepProfile { name: format!("host: {}", step.name), ..step }));
        }
        Ok(())
    }
}
