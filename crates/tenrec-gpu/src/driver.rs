//! The interface to a graphics API.
//!
//! A *buffer* is the memory of one tensor: a storage buffer for compute shaders, or an array texture for fragment
//! shaders. Its elements have 32 bits, and shaders access them as `vec4<u32>`, which is one texel of a texture.

use crate::limits::DeviceLimits;
use std::any::Any;
use std::ops::Range;
use tenrec_core::Result;

/// A driver's handle to a buffer.
pub type BufferId = u32;
/// A driver's handle to the memory that holds the uniforms of a schedule.
pub type UniformBufferId = u32;
/// A driver's handle to the [`Bindings`] of a dispatch.
pub type BindGroupId = u32;
/// A driver's handle to a compiled shader.
pub type PipelineId = u32;

/// The maximum number of buffers that a shader reads. With its output, that is the 8 that every WebGPU device binds.
pub(crate) const MAX_INPUT_BUFFERS: usize = 7;
/// The maximum size of a buffer in `vec4`s (2 GB), which keeps element offsets within 32-bit arithmetic.
const MAX_BUFFER_VEC4_COUNT: usize = 1 << 27;

/// The kind of shader that a driver runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShaderStage {
    /// Compute shaders, on storage buffers.
    Compute,
    /// Fragment shaders, on `rgba32uint` array textures. A draw writes every layer of its output.
    Fragment,
}

/// The name and the limits of a driver's device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The adapter and the API, for display.
    pub name: String,
    /// The kind of shader that it runs.
    pub stage: ShaderStage,
    /// The maximum element count of a tensor.
    pub max_tensor_len: usize,
    /// What it offers to shaders.
    pub limits: DeviceLimits,
}

impl DeviceInfo {
    /// Describes a software device whose largest buffer has `max_vec4_count` `vec4`s.
    pub fn new(name: String, stage: ShaderStage, max_vec4_count: usize) -> DeviceInfo {
        // Buffer sizes are rounded up, but never past a power of two.
        let max_tensor_len = 4 << max_vec4_count.min(MAX_BUFFER_VEC4_COUNT).ilog2();
        DeviceInfo { name, stage, max_tensor_len, limits: DeviceLimits::SOFTWARE }
    }

    /// Replaces its `limits`.
    pub fn with_limits(self, limits: DeviceLimits) -> DeviceInfo {
        DeviceInfo { limits, ..self }
    }
}

/// The size of a buffer in `vec4`s. A storage buffer has one layer, and its rows are contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureSize {
    /// The `vec4`s in a row, which is a power of two.
    pub width: u32,
    /// The rows in a layer.
    pub height: u32,
    /// 1, 4 or 8.
    pub layers: u32,
}

impl TextureSize {
    /// Returns a nearly square size with at least `vec4s_per_layer` in each layer. The height is rounded up to one of a
    /// few size classes, so that buffers can be reused.
    pub(crate) fn with_capacity(vec4s_per_layer: usize, layer_count: usize) -> TextureSize {
        let width = vec4s_per_layer.isqrt().max(4).next_power_of_two();
        let height = vec4s_per_layer.div_ceil(width).next_multiple_of((width / 16).max(1));
        TextureSize { width: width as u32, height: height as u32, layers: layer_count as u32 }
    }

    /// Returns the size of one layer for `len` elements.
    pub(crate) fn for_upload(len: usize) -> TextureSize {
        TextureSize::with_capacity(len.div_ceil(4), 1)
    }

    /// The size of all its layers in bytes.
    pub fn size_bytes(&self) -> u64 {
        16 * u64::from(self.width) * u64::from(self.height) * u64::from(self.layers)
    }
}

/// The elements of a tensor within a buffer.
#[derive(Clone, Copy, Debug)]
pub struct ReadRegion {
    /// The buffer.
    pub buffer: BufferId,
    /// The element count.
    pub len: usize,
    /// The elements fill this many `vec4`s at the start of each layer, in layer order.
    pub vec4s_per_layer: usize,
}

/// A shader to compile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShaderSource {
    /// WGSL whose entry point is `main`.
    pub wgsl: String,
    /// The number of buffers that it reads.
    pub input_count: usize,
}

/// The resources of a dispatch. Its shader binds the uniforms at 0, the output at 1 and the inputs from 2.
#[derive(Clone, Debug)]
pub struct Bindings<'a> {
    /// The buffer that holds its uniforms.
    pub uniform_buffer: UniformBufferId,
    /// Its range of that buffer, in `u32`s. It starts at a multiple of 256 bytes.
    pub uniform_range: Range<usize>,
    /// The output, followed by the inputs.
    pub buffers: &'a [BufferId],
}

/// A compute dispatch or a draw.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    /// The shader.
    pub pipeline: PipelineId,
    /// Its resources.
    pub bind_group: BindGroupId,
    /// The width and the height of the grid, in workgroups or in pixels.
    pub grid: [u32; 2],
}

/// Waits for a read that a driver has started, and copies the elements to its argument. It does not use the driver, so
/// other threads can submit work meanwhile. The buffer must not be overwritten or destroyed before it returns.
pub type PendingRead = Box<dyn FnOnce(&mut [u32]) -> Result<()>>;

/// Which reads can succeed. Some browsers' privacy settings leave WebGPU with only asynchronous reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadSupport {
    /// Any buffer, at any time.
    Full,
    /// Only the outputs of the current run, which the caller reads asynchronously.
    OutputsOnly,
    /// None, since the caller blocks.
    Unavailable,
}

/// A graphics API. Work executes in the order of the calls, and a destroyed resource is freed once the submitted work
/// has completed. If any work fails or the device is lost, the driver returns an error no later than the next read.
///
/// Its errors are [`Device`](tenrec_core::Error::Device), [`OutOfMemory`](tenrec_core::Error::OutOfMemory), or
/// [`Internal`](tenrec_core::Error::Internal) for a shader that is not valid.
pub trait Driver: Any + Send {
    /// Describes the device.
    fn info(&self) -> DeviceInfo;

    /// Allocates a buffer of `size`.
    fn create_buffer(&mut self, size: TextureSize) -> Result<BufferId>;

    /// Destroys `buffer`, which no bind group refers to.
    fn destroy_buffer(&mut self, buffer: BufferId);

    /// Writes `elements` to the start of `buffer`, which has one layer.
    fn write_buffer(&mut self, buffer: BufferId, elements: &[u32]) -> Result<()>;

    /// Starts reading `region` as the submitted work leaves it.
    fn start_read(&mut self, region: ReadRegion) -> Result<PendingRead>;

    /// Allocates a uniform buffer of `len` zeros.
    fn create_uniform_buffer(&mut self, len: usize) -> Result<UniformBufferId>;

    /// Destroys `buffer`, which no bind group refers to.
    fn destroy_uniform_buffer(&mut self, buffer: UniformBufferId);

    /// Writes `uniforms` to `buffer`, from `offset` in `u32`s.
    fn write_uniforms(&mut self, buffer: UniformBufferId, offset: usize, uniforms: &[u32]) -> Result<()>;

    /// Creates a bind group, which any number of dispatches can use.
    fn create_bind_group(&mut self, bindings: Bindings<'_>) -> Result<BindGroupId>;

    /// Destroys `bind_group`.
    fn destroy_bind_group(&mut self, bind_group: BindGroupId);

    /// Compiles `shaders`, in parallel where the API allows, and returns a result for each.
    ///
    /// # Safety
    ///
    /// A driver may omit the checks that WGSL specifies, except the bounds checks. So each loop must terminate, no
    /// integer may be divided by zero, and workgroup memory must be written before it is read.
    unsafe fn create_pipelines(&mut self, shaders: &[ShaderSource]) -> Vec<Result<PipelineId>>;

    /// Destroys `pipeline`.
    fn destroy_pipeline(&mut self, pipeline: PipelineId);

    /// Queues `dispatches` as one submission.
    fn submit(&mut self, dispatches: &[Dispatch]) -> Result<()>;

    /// Runs `dispatches`, and returns the duration of each in seconds by the device's timestamps. A device without
    /// timestamp queries runs nothing and returns `None`.
    fn time_dispatches(&mut self, _dispatches: &[Dispatch]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// Waits for the submitted work, and returns the time in seconds on a monotonic clock.
    fn finish(&mut self) -> Result<f64>;

    /// The size of the idle staging buffers that it keeps for reads.
    fn get_staging_bytes(&self) -> u64 {
        0
    }

    /// Returns which reads the run that is about to start can rely on. If it needs another, it runs on the host
    /// wherever its inputs are there.
    fn get_read_support(&self) -> ReadSupport {
        ReadSupport::Full
    }

    /// Whether the device is known to be lost or to have failed, so that only a new driver can compute.
    fn is_lost(&self) -> bool {
        false
    }
}
