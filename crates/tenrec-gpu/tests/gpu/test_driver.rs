//! A driver with configurable limits that records its resources. It forwards to a real driver, or executes nothing.

use crate::support::create_engine;
use std::collections::HashMap;
use std::sync::{Arc, Barrier, Mutex};
use tenrec_core::{Error, Result};
use tenrec_engine::Engine;
use tenrec_gpu::{
    BindGroupId, Bindings, BufferId, DeviceInfo, Dispatch, Driver, PendingRead, PipelineId, ReadRegion, ReadSupport,
    ShaderSource, ShaderStage, TextureSize, UniformBufferId, WgpuDriver,
};

#[derive(Default)]
pub struct DriverState {
    /// An allocation fails if the total size of the buffers would exceed this.
    pub memory_limit_bytes: u64,
    pub peak_allocated_bytes: u64,
    buffer_sizes: HashMap<BufferId, u64>,
    /// The source of each pipeline that has not been destroyed.
    pub pipeline_sources: HashMap<PipelineId, String>,
    pub compile_count: usize,
    pub read_count: usize,
    pub submission_count: usize,
    /// The number of buffers, uniform buffers and bind groups that have been created.
    pub creation_count: usize,
    pub uniform_write_count: usize,
    /// The uniform buffer and the buffers of each bind group that has not been destroyed.
    pub bind_groups: HashMap<BindGroupId, (UniformBufferId, Vec<BufferId>)>,
    pub uniform_buffer_count: usize,
    /// If set, the next read waits twice for this barrier before it finishes.
    pub read_barrier: Option<Arc<Barrier>>,
    /// `None` is full support.
    pub read_support: Option<ReadSupport>,
    /// The number of invocations of each compute dispatch.
    pub invocation_counts: Vec<usize>,
    next_id: u32,
}

impl DriverState {
    pub fn allocated_bytes(&self) -> u64 {
        self.buffer_sizes.values().sum()
    }

    fn record_invocations(&mut self, dispatch: &Dispatch) {
        if let Some((_, rest)) = self.pipeline_sources[&dispatch.pipeline].split_once("@workgroup_size(") {
            let workgroup_size: u32 = rest[..rest.find(')').unwrap()].parse().unwrap();
            self.invocation_counts.push((dispatch.grid[0] * dispatch.grid[1] * workgroup_size) as usize);
        }
    }

    fn generate_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id
    }
}

pub struct TestDriver {
    inner: Option<WgpuDriver>,
    info: DeviceInfo,
    pub state: Arc<Mutex<DriverState>>,
}

impl TestDriver {
    /// Creates a driver that forwards to `inner`, or that reads zeros if there is none.
    pub fn new(inner: Option<WgpuDriver>, stage: ShaderStage, max_tensor_len: usize) -> TestDriver {
        let state = Arc::new(Mutex::new(DriverState { memory_limit_bytes: u64::MAX, ..DriverState::default() }));
        TestDriver { inner, info: DeviceInfo { max_tensor_len, ..DeviceInfo::new("test".into(), stage, 1) }, state }
    }

    /// Creates an engine on a [new](TestDriver::new) driver, and also returns the driver's state.
    pub fn create_engine(
        inner: Option<WgpuDriver>,
        stage: ShaderStage,
        max_tensor_len: usize,
    ) -> (Engine, Arc<Mutex<DriverState>>) {
        let driver = TestDriver::new(inner, stage, max_tensor_len);
        let state = driver.state.clone();
        (create_engine(driver, 0), state)
    }
}

impl Driver for TestDriver {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn create_buffer(&mut self, size: TextureSize) -> Result<BufferId> {
        let mut state = self.state.lock().unwrap();
        let allocated_bytes = state.allocated_bytes() + size.size_bytes();
        if allocated_bytes > state.memory_limit_bytes {
            return Err(Error::OutOfMemory { bytes: size.size_bytes() as usize });
        }
        let buffer = self.inner.as_mut().map_or_else(|| Ok(state.generate_id()), |inner| inner.create_buffer(size))?;
        state.creation_count += 1;
        state.buffer_sizes.insert(buffer, size.size_bytes());
        state.peak_allocated_bytes = allocated_bytes.max(state.peak_allocated_bytes);
        Ok(buffer)
    }

    fn destroy_buffer(&mut self, buffer: BufferId) {
        let mut state = self.state.lock().unwrap();
        assert!(state.bind_groups.values().all(|(_, buffers)| !buffers.contains(&buffer)), "the buffer is still bound");
        state.buffer_sizes.remove(&buffer).unwrap();
        self.inner.iter_mut().for_each(|inner| inner.destroy_buffer(buffer));
    }

    fn write_buffer(&mut self, buffer: BufferId, elements: &[u32]) -> Result<()> {
        self.inner.iter_mut().try_for_each(|inner| inner.write_buffer(buffer, elements))
    }

    fn start_read(&mut self, region: ReadRegion) -> Result<PendingRead> {
        let mut state = self.state.lock().unwrap();
        state.read_count += 1;
        let barrier = state.read_barrier.take();
        let inner_read = self.inner.as_mut().map(|inner| inner.start_read(region)).transpose()?;
        Ok(Box::new(move |destination| {
            barrier.iter().for_each(|barrier| _ = (barrier.wait(), barrier.wait()));
            destination.fill(0);
            inner_read.map_or(Ok(()), |finish_read| finish_read(destination))
        }))
    }

    fn create_uniform_buffer(&mut self, len: usize) -> Result<UniformBufferId> {
        let mut state = self.state.lock().unwrap();
        state.creation_count += 1;
        state.uniform_buffer_count += 1;
        self.inner.as_mut().map_or_else(|| Ok(state.generate_id()), |inner| inner.create_uniform_buffer(len))
    }

    fn destroy_uniform_buffer(&mut self, buffer: UniformBufferId) {
        let mut state = self.state.lock().unwrap();
        assert!(state.bind_groups.values().all(|&(id, _)| id != buffer), "the uniform buffer is still bound");
        state.uniform_buffer_count -= 1;
        self.inner.iter_mut().for_each(|inner| inner.destroy_uniform_buffer(buffer));
    }

    fn write_uniforms(&mut self, buffer: UniformBufferId, offset: usize, uniforms: &[u32]) -> Result<()> {
        self.state.lock().unwrap().uniform_write_count += 1;
        self.inner.iter_mut().try_for_each(|inner| inner.write_uniforms(buffer, offset, uniforms))
    }

    fn create_bind_group(&mut self, bindings: Bindings<'_>) -> Result<BindGroupId> {
        let mut state = self.state.lock().unwrap();
        let resources = (bindings.uniform_buffer, bindings.buffers.to_vec());
        assert!(resources.1.iter().all(|id| state.buffer_sizes.contains_key(id)), "a buffer has been destroyed");
        let id =
            self.inner.as_mut().map_or_else(|| Ok(state.generate_id()), |inner| inner.create_bind_group(bindings))?;
        state.bind_groups.insert(id, resources);
        state.creation_count += 1;
        Ok(id)
    }

    fn destroy_bind_group(&mut self, bind_group: BindGroupId) {
        self.state.lock().unwrap().bind_groups.remove(&bind_group).unwrap();
        self.inner.iter_mut().for_each(|inner| inner.destroy_bind_group(bind_group));
    }

    unsafe fn create_pipelines(&mut self, shaders: &[ShaderSource]) -> Vec<Result<PipelineId>> {
        let mut state = self.state.lock().unwrap();
        let pipelines = match &mut self.inner {
            // SAFETY: the caller makes the same guarantees.
            Some(inner) => unsafe { inner.create_pipelines(shaders) },
            None => shaders.iter().map(|_| Ok(state.generate_id())).collect(),
        };
        for (pipeline, shader) in pipelines.iter().zip(shaders) {
            state.pipeline_sources.extend(pipeline.iter().map(|&id| (id, shader.wgsl.clone())));
        }
        state.compile_count += shaders.len();
        pipelines
    }

    fn destroy_pipeline(&mut self, pipeline: PipelineId) {
        self.state.lock().unwrap().pipeline_sources.remove(&pipeline).unwrap();
        self.inner.iter_mut().for_each(|inner| inner.destroy_pipeline(pipeline));
    }

    fn submit(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        let is_valid = |dispatch: &Dispatch| {
            state.pipeline_sources.contains_key(&dispatch.pipeline)
                && state.bind_groups.contains_key(&dispatch.bind_group)
        };
        if !dispatches.iter().all(is_valid) {
            return Err(Error::Device("a dispatch uses a destroyed resource".into()));
        }
        dispatches.iter().for_each(|dispatch| state.record_invocations(dispatch));
        state.submission_count += 1;
        self.inner.iter_mut().try_for_each(|inner| inner.submit(dispatches))
    }

    fn get_read_support(&self) -> ReadSupport {
        self.state.lock().unwrap().read_support.unwrap_or(ReadSupport::Full)
    }

    fn finish(&mut self) -> Result<f64> {
        self.inner.as_mut().map_or(Ok(0.0), |inner| inner.finish())
    }
}
