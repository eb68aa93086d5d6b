//! The driver for a page's WebGPU or, with the `webgl` feature, its WebGL2. `js/gpu/link.ts` implements the imports.

use crate::host::ByteBuffer;
use std::cell::RefCell;
use std::sync::Arc;
use tenrec_core::{Backend, Buffer, Error, Result};
use tenrec_gpu::{
    BindGroupId, Bindings, BufferId, DeviceInfo, DeviceLimits, Dispatch, Driver, Gpu, PendingRead, PipelineId,
    ReadRegion, ReadSupport, ShaderSource, ShaderStage, TextureSize, UniformBufferId,
};

// On success, each returns a non-negative number. On failure, it queues an error message as the next input and returns
// the negated length of that message in bytes.
#[link(wasm_import_module = "gpu")]
unsafe extern "C" {
    /// Returns the [`Setting`] at `index`, and never fails.
    safe fn get_setting(index: u32) -> f64;
    safe fn create_buffer(width: u32, height: u32, layers: u32) -> f64;
    safe fn destroy_buffer(buffer: BufferId) -> f64;
    fn write_buffer(buffer: BufferId, elements: *const u32, len: usize) -> f64;
    fn read_buffer(buffer: BufferId, len: usize, vec4s_per_layer: usize, destination: *mut u32) -> f64;
    safe fn prefetch_buffer(buffer: BufferId, len: usize, vec4s_per_layer: usize) -> f64;
    /// Passes a region to the callback of the import or the export in progress.
    safe fn transfer_region(buffer: BufferId, len: usize, vec4s_per_layer: usize) -> f64;
    safe fn create_uniform_buffer(len: usize) -> f64;
    safe fn destroy_uniform_buffer(buffer: UniformBufferId) -> f64;
    fn write_uniforms(buffer: UniformBufferId, offset: usize, uniforms: *const u32, len: usize) -> f64;
    fn create_bind_group(
        uniform_buffer: UniformBufferId,
        offset: usize,
        len: usize,
        buffers: *const u32,
        buffer_count: usize,
    ) -> f64;
    safe fn destroy_bind_group(bind_group: BindGroupId) -> f64;
    fn create_pipeline(source: *const u8, source_len: usize, input_count: usize) -> f64;
    safe fn destroy_pipeline(pipeline: PipelineId) -> f64;
    fn submit(dispatches: *const [u32; 4], count: usize) -> f64;
    /// Returns 1 after it has written `count` durations, or 0 if the device has no timestamp queries.
    fn time_dispatches(dispatches: *const [u32; 4], count: usize, durations: *mut f64) -> f64;
    safe fn finish() -> f64;
    /// It never fails.
    safe fn get_staging_bytes() -> f64;
    /// Returns the index of a variant of [`ReadSupport`], and never fails.
    safe fn get_read_support() -> f64;
}

/// The numbers that describe the device and the backend's options. A bool is 0 or 1.
enum Setting {
    /// Negative for the default.
    HostElements,
    MaxVec4Count,
    IsSoftware,
    HasSubgroups,
    WorkgroupMemoryBytes,
    MaxWorkgroupInvocations,
    MaxDrawBuffers,
}

impl Setting {
    fn get_value(self) -> f64 {
        get_setting(self as u32)
    }
}

thread_local! {
    static GPU: RefCell<Option<Gpu>> = const { RefCell::new(None) };
}

/// Converts the `status` that an import returned.
fn check_status(status: f64) -> Result<f64> {
    if status >= 0.0 {
        return Ok(status);
    }
    Err(Error::Device(String::from_utf8_lossy(&ByteBuffer::receive(-status as usize)?).into()))
}

/// Encodes each dispatch as its pipeline, its bind group, and the width and the height of its grid.
fn encode_dispatches(dispatches: &[Dispatch]) -> Vec<[u32; 4]> {
    dispatches
        .iter()
        .map(|&Dispatch { pipeline, bind_group, grid: [width, height] }| [pipeline, bind_group, width, height])
        .collect()
}

fn compile_shader(shader: &ShaderSource) -> Result<PipelineId> {
    let source = &shader.wgsl;
    #[cfg(feature = "webgl")]
    let source = tenrec_gpu::translate_to_glsl(source)?;
    // SAFETY: the import reads only this string, and only during the call.
    Ok(check_status(unsafe { create_pipeline(source.as_ptr(), source.len(), shader.input_count) })? as PipelineId)
}

struct PageDriver;

impl Driver for PageDriver {
    fn info(&self) -> DeviceInfo {
        let stage = if cfg!(feature = "webgl") { ShaderStage::Fragment } else { ShaderStage::Compute };
        DeviceInfo::new(String::new(), stage, Setting::MaxVec4Count.get_value() as usize).with_limits(DeviceLimits {
            is_software: Setting::IsSoftware.get_value() != 0.0,
            has_subgroups: Setting::HasSubgroups.get_value() != 0.0,
            workgroup_memory_bytes: Setting::WorkgroupMemoryBytes.get_value() as usize,
            max_workgroup_invocations: Setting::MaxWorkgroupInvocations.get_value() as usize,
            max_draw_buffers: Setting::MaxDrawBuffers.get_value() as usize,
            ..DeviceLimits::WEBGPU_MINIMUM
        })
    }

    fn create_buffer(&mut self, size: TextureSize) -> Result<BufferId> {
        Ok(check_status(create_buffer(size.width, size.height, size.layers))? as BufferId)
    }

    fn destroy_buffer(&mut self, buffer: BufferId) {
        // Checking the status consumes a queued message. The next read reports a failed device.
        _ = check_status(destroy_buffer(buffer));
    }

    fn write_buffer(&mut self, buffer: BufferId, elements: &[u32]) -> Result<()> {
        // SAFETY: the import reads only this slice, and only during the call.
        check_status(unsafe { write_buffer(buffer, elements.as_ptr(), elements.len()) }).map(drop)
    }

    /// A page has one thread, so nothing is submitted before the read is finished.
    fn start_read(&mut self, region: ReadRegion) -> Result<PendingRead> {
        Ok(Box::new(move |destination| {
            let (pointer, len) = (destination.as_mut_ptr(), destination.len());
            // SAFETY: the import writes only this slice, and only during the call.
            check_status(unsafe { read_buffer(region.buffer, len, region.vec4s_per_layer, pointer) }).map(drop)
        }))
    }

    fn create_uniform_buffer(&mut self, len: usize) -> Result<UniformBufferId> {
        Ok(check_status(create_uniform_buffer(len))? as UniformBufferId)
    }

    fn destroy_uniform_buffer(&mut self, buffer: UniformBufferId) {
        _ = check_status(destroy_uniform_buffer(buffer));
    }

    fn write_uniforms(&mut self, buffer: UniformBufferId, offset: usize, uniforms: &[u32]) -> Result<()> {
        // SAFETY: as for `write_buffer`.
        check_status(unsafe { write_uniforms(buffer, offset, uniforms.as_ptr(), uniforms.len()) }).map(drop)
    }

    fn create_bind_group(&mut self, bindings: Bindings<'_>) -> Result<BindGroupId> {
        let Bindings { uniform_buffer, uniform_range: range, buffers } = bindings;
        // SAFETY: as for `write_buffer`.
        let status =
            unsafe { create_bind_group(uniform_buffer, range.start, range.len(), buffers.as_ptr(), buffers.len()) };
        Ok(check_status(status)? as BindGroupId)
    }

    fn destroy_bind_group(&mut self, bind_group: BindGroupId) {
        _ = check_status(destroy_bind_group(bind_group));
    }

    unsafe fn create_pipelines(&mut self, shaders: &[ShaderSource]) -> Vec<Result<PipelineId>> {
        shaders.iter().map(compile_shader).collect()
    }

    fn destroy_pipeline(&mut self, pipeline: PipelineId) {
        _ = check_status(destroy_pipeline(pipeline));
    }

    fn submit(&mut self, dispatches: &[Dispatch]) -> Result<()> {
        let encoded = encode_dispatches(dispatches);
        // SAFETY: as for `write_buffer`.
        check_status(unsafe { submit(encoded.as_ptr(), encoded.len()) }).map(drop)
    }

    fn time_dispatches(&mut self, dispatches: &[Dispatch]) -> Result<Option<Vec<f64>>> {
        let (encoded, mut durations) = (encode_dispatches(dispatches), vec![0.0; dispatches.len()]);
        // SAFETY: the import reads only `encoded` and writes only `durations`, during the call.
        let status = unsafe { time_dispatches(encoded.as_ptr(), encoded.len(), durations.as_mut_ptr()) };
        Ok((check_status(status)? != 0.0).then_some(durations))
    }

    fn get_staging_bytes(&self) -> u64 {
        get_staging_bytes() as u64
    }

    fn get_read_support(&self) -> ReadSupport {
        [ReadSupport::Full, ReadSupport::OutputsOnly, ReadSupport::Unavailable][get_read_support() as usize]
    }

    fn finish(&mut self) -> Result<f64> {
        check_status(finish())
    }
}

/// Creates the backend for the page's GPU. `host` runs the steps that have no shader.
pub fn start(host: Arc<dyn Backend>) -> Arc<Gpu> {
    let configured = Setting::HostElements.get_value();
    let host_elements = if configured < 0.0 { tenrec_gpu::DEFAULT_HOST_ELEMENTS } else { configured as usize };
    let gpu = Gpu::new(PageDriver, host, host_elements);
    GPU.set(Some(gpu.clone()));
    Arc::new(gpu)
}

/// Starts the asynchronous reads that downloading `buffer` needs.
pub fn prefetch(buffer: &Buffer) -> Result<()> {
    for region in with_gpu(|gpu| Ok(gpu.get_read_regions(buffer)))? {
        check_status(prefetch_buffer(region.buffer, region.len, region.vec4s_per_layer))?;
    }
    Ok(())
}

/// Calls `body` with the backend that [`start`] created.
pub fn with_gpu<T>(body: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
    GPU.with_borrow(|gpu| body(gpu.as_ref().ok_or_else(|| Error::Internal("the session has no GPU".into()))?))
}

/// Lets the import or the export in progress queue its copy to or from `region`.
pub fn queue_transfer(region: ReadRegion) -> Result<()> {
    check_status(transfer_region(region.buffer, region.len, region.vec4s_per_layer)).map(drop)
}
