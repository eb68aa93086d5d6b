//! The driver for Vulkan, Metal and DX12, on wgpu.

mod compiler;
mod context;
mod staging;

use crate::driver::{
    BindGroupId, Bindings, BufferId, DeviceInfo, Dispatch, Driver, MAX_INPUT_BUFFERS, PendingRead, PipelineId,
    ReadRegion, ShaderSource, ShaderStage, TextureSize, UniformBufferId,
};
use crate::limits::DeviceLimits;
use compiler::PipelineCompiler;
use context::Context;
use slab::Slab;
use staging::StagingPool;
use std::collections::VecDeque;
use std::time::Instant;
use tenrec_core::{Error, Result, ensure, invalid};
use wgpu::{BufferUsages, Features};

/// The maximum number of unfinished submissions. Each retains the staging memory of its uploads.
const MAX_SUBMISSIONS_IN_FLIGHT: usize = 32;

/// A [`Driver`] on wgpu.
pub struct WgpuDriver {
    context: Context,
    info: DeviceInfo,
    compiler: PipelineCompiler,
    staging_pool: StagingPool,
    /// The storage buffers and the uniform buffers.
    buffers: Slab<wgpu::Buffer>,
    bind_groups: Slab<wgpu::BindGroup>,
    pipelines: Slab<wgpu::ComputePipeline>,
    submissions_in_flight: VecDeque<wgpu::SubmissionIndex>,
    start_time: Instant,
}

fn describe_device(device: &wgpu::Device) -> Result<DeviceInfo> {
    let (adapter_info, limits) = (device.adapter_info(), device.limits());
    let device_limits = DeviceLimits {
        is_software: adapter_info.device_type == wgpu::DeviceType::Cpu,
        has_subgroups: device.features().contains(Features::SUBGROUP),
        workgroup_memory_bytes: limits.max_compute_workgroup_storage_size as usize,
        max_workgroup_invocations: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
            as usize,
        saturating_invocations: match adapter_info.device_type {
            wgpu::DeviceType::DiscreteGpu => 1 << 16,
            _ => 1 << 14,
        },
        ..DeviceLimits::WEBGPU_MINIMUM
    };
    let minimum = DeviceLimits::WEBGPU_MINIMUM;
    for (limit, expected, actual) in [
        ("storage buffers per stage", MAX_INPUT_BUFFERS + 1, limits.max_storage_buffers_per_shader_stage as usize),
        ("invocations per workgroup", minimum.max_workgroup_invocations, device_limits.max_workgroup_invocations),
        ("bytes of workgroup memory", minimum.workgroup_memory_bytes, device_limits.workgroup_memory_bytes),
    ] {
        ensure!(actual >= expected, "expected a GPU with at least {expected} {limit}, got {actual}");
    }
    let name = format!("{} ({:?})", adapter_info.name, adapter_info.backend);
    let max_buffer_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
    Ok(DeviceInfo::new(name, ShaderStage::Compute, (max_buffer_bytes / 16) as usize).with_limits(device_limits))
}

impl WgpuDriver {
    /// Opens the high-performance adapter, subject to wgpu's variables such as `WGPU_BACKEND` and `WGPU_POWER_PREF`.
    pub fn open() -> Result<WgpuDriver> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&options))
            .map_err(|cause| Error::Device(format!("there is no GPU with a Vulkan, Metal or DX12 driver: {cause}")))?;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & (Features::SUBGROUP | Features::TIMESTAMP_QUERY),
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Error::Device(format!("cannot open {}: {cause}", adapter.get_info().name)))?;
        let driver = WgpuDriver::with_device(device, queue)?;
        driver.context.install_handlers();
        Ok(driver)
    }

    /// Creates a driver on the application's `device` and its `queue`, and leaves its error handlers in place.
    pub fn with_device(device: wgpu::Device, queue: wgpu::Queue) -> Result<WgpuDriver> {
        let (info, context) = (describe_device(&device)?, Context::new(device, queue));
        Ok(WgpuDriver {
            compiler: PipelineCompiler::new(&context)?,
            context,
            info,
            staging_pool: StagingPool::default(),
            buffers: Slab::new(),
            bind_groups: Slab::new(),
            pipelines: Slab::new(),
            submissions_in_flight: VecDeque::new(),
            start_time: Instant::now(),
        })
    }

    /// wgpu's device.
    pub fn device(&self) -> &wgpu::Device {
        &self.context.device
    }

    pub(crate) fn get_buffer(&self, id: BufferId) -> &wgpu::Buffer {
        &self.buffers[id as usize]
    }

    /// Submits a copy of `len` elements, to or from a buffer of the application. If wgpu rejects that buffer, the
    /// driver stays usable.
    pub(crate) fn copy_buffer(&self, source: &wgpu::Buffer, destination: &wgpu::Buffer, len: usize) -> Result<()> {
        let context = &self.context;
        context.check_fatal_error()?;
        let encode = |encoder: &mut wgpu::CommandEncoder| {
            encoder.copy_buffer_to_buffer(source, 0, destination, 0, 4 * len as u64)
        };
        let outcome = context.capture_error(|| context.submit_commands(encode));
        outcome.map(drop).map_err(|cause| invalid!("cannot copy {len} 32-bit elements between GPU buffers: {cause}"))
    }

    fn add_buffer(&mut self, size_bytes: u64, usage: BufferUsages) -> Result<u32> {
        Ok(self.buffers.insert(self.context.create_buffer(size_bytes, usage | BufferUsages::COPY_DST)?) as u32)
    }

    fn encode_pass(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        dispatches: &[Dispatch],
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for dispatch in dispatches {
            pass.set_pipeline(&self.pipelines[dispatch.pipeline as usize]);
            pass.set_bind_group(0, &self.bind_groups[dispatch.bind_group as usize], &[]);
            pass.dispatch_workgroups(dispatch.grid[0], dispatch.grid[1], 1);
        }
    }

    /// Encodes a pass for each of `dispatches`, and writes the start and the end of each to `timestamps`.
    fn encode_timed_passes(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        dispatches: &[Dispatch],
        timestamps: &wgpu::Buffer,
    ) {
        let count = 2 * dispatches.len() as u32;
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let query_set = &self.context.device.create_query_set(&descriptor);
        for (index, &dispatch) in (0..).zip(dispatches) {
            let (beginning_of_pass_write_index, end_of_pass_write_index) = (Some(2 * index), Some(2 * index + 1));
            let writes =
                wgpu::ComputePassTimestampWrites { query_set, beginning_of_pass_write_index, end_of_pass_write_index };
            self.encode_pass(encoder, &[dispatch], Some(writes));
        }
        encoder.resolve_query_set(query_set, 0..count, timestamps, 0);
    }
}

impl Driver for WgpuDriver {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn create_buffer(&mut self, size: TextureSize) -> Result<BufferId> {
        self.add_buffer(size.size_bytes(), BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    fn destroy_buffer(&mut self, buffer: BufferId) {
        self.buffers.remove(buffer as usize);
    }

    fn write_buffer(&mut self, buffer: BufferId, elements: &[u32]) -> Result<()> {
        self.context.write_buffer(self.get_buffer(buffer), 0, elements)
    }

    fn start_read(&mut self, region: ReadRegion) -> Result<PendingRead> {
        self.staging_pool.start_read(&self.context, self.get_buffer(region.buffer), region.len)
    }

    fn create_uniform_buffer(&mut self, len: usize) -> Result<UniformBufferId> {
        self.add_buffer(4 * len as u64, BufferUsages::UNIFORM)
    }

    fn destroy_uniform_buffer(&mut self, buffer: UniformBufferId) {
        self.destroy_buffer(buffer);
    }

    fn write_uniforms(&mut self, buffer: UniformBufferId, offset: usize, uniforms: &[u32]) -> Result<()> {
        self.context.write_buffer(self.get_buffer(buffer), offset, uniforms)
    }

    fn create_bind_group(
        &mut self,
        Bindings { uniform_buffer, uniform_range, buffers }: Bindings<'_>,
    ) -> Result<BindGroupId> {
        let uniforms = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: self.get_buffer(uniform_buffer),
            offset: 4 * uniform_range.start as u64,
            size: wgpu::BufferSize::new(4 * uniform_range.len() as u64),
        });
        let resources = [uniforms].into_iter().chain(buffers.iter().map(|&id| self.get_buffer(id).as_entire_binding()));
        let entries =
            &Vec::from_iter((0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }));
        let layout = &self.compiler.bind_group_layouts[buffers.len() - 1];
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries };
        let bind_group = self.context.run_command(|| self.context.device.create_bind_group(&descriptor))?;
        Ok(self.bind_groups.insert(bind_group) as BindGroupId)
    }

    fn destroy_bind_group(&mut self, bind_group: BindGroupId) {
        self.bind_groups.remove(bind_group as usize);
    }

    unsafe fn create_pipelines(&mut self, shaders: &[ShaderSource]) -> Vec<Result<PipelineId>> {
        // SAFETY: the caller makes the same guarantees.
        let pipelines = unsafe { self.compiler.compile_shaders(&self.context, shaders) };
        pipelines.into_iter().map(|pipeline| Ok(self.pipelines.insert(pipeline?) as PipelineId)).collect()
    }

    fn destroy_pipeline(&mut self, pipeline: PipelineId) {
        self.pipelines.remove(pipeline as usize);
    }

    fn submit(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        let context = &self.context;
        let index =
            context.run_command(|| context.submit_commands(|encoder| self.encode_pass(encoder, dispatches, None)))?;
        self.submissions_in_flight.extend(index);
        if self.submissions_in_flight.len() > MAX_SUBMISSIONS_IN_FLIGHT {
            context.wait_for_submission(self.submissions_in_flight.pop_front())?;
        }
        context.check_fatal_error()
    }

    fn time_dispatches(&mut self, dispatches: &[Dispatch]) -> Result<Option<Vec<f64>>> {
        let context = &self.context;
        if !context.device.features().contains(Features::TIMESTAMP_QUERY) {
            return Ok(None);
        }
        let mut ticks = vec![[0u64; 2]; dispatches.len()];
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        let timestamps = context.create_buffer(size_of_val(&ticks[..]) as u64, usage)?;
        context.run_command(|| {
            context.submit_commands(|encoder| self.encode_timed_passes(encoder, dispatches, &timestamps))
        })?;
        let destination: &mut [u32] = bytemuck::cast_slice_mut(&mut ticks);
        self.staging_pool.start_read(context, &timestamps, destination.len())?(destination)?;
        let tick_seconds = 1e-9 * f64::from(context.queue.get_timestamp_period());
        Ok(Some(ticks.iter().map(|[start, end]| end.saturating_sub(*start) as f64 * tick_seconds).collect()))
    }

    fn finish(&mut self) -> Result<f64> {
        self.submissions_in_flight.clear();
        self.context.wait_for_submission(None).map(|()| self.start_time.elapsed().as_secs_f64())
    }

    fn get_staging_bytes(&self) -> u64 {
        self.staging_pool.get_size_bytes()
    }

    fn is_lost(&self) -> bool {
        // wgpu reports a destroyed device only when it is polled.
        self.context.device.poll(wgpu::PollType::Poll).is_err() || self.context.check_fatal_error().is_err()
    }
}
