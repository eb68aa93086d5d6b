//! The GPU as a [`Backend`].

use crate::driver::{BufferId, DeviceInfo, Driver, ReadRegion};
use crate::limits::DeviceLimits;
use crate::lowering::LoweringTarget;
use crate::runtime::{Device, GpuExecutable, GpuTensor};
use std::sync::Arc;
use tenrec_core::plan::Plan;
use tenrec_core::{Backend, Buffer, Executable, Result};

/// The default for the `host_elements` of [`Gpu::new`]. Up to this size, the host is faster than a dispatch.
pub const DEFAULT_HOST_ELEMENTS: usize = 4096;

/// A GPU backend. Its clones share the device's memory and pipelines.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) device: Arc<Device>,
    target: LoweringTarget,
}

impl Gpu {
    /// Creates a backend on `driver`. `host` runs the steps that have no shader, and those whose inputs are in host
    /// memory and whose tensors have at most `host_elements` elements.
    pub fn new(driver: impl Driver + 'static, host: Arc<dyn Backend>, host_elements: usize) -> Gpu {
        Gpu::with_device(Arc::new(Device::new(Box::new(driver))), host, host_elements)
    }

    fn with_device(device: Arc<Device>, host: Arc<dyn Backend>, host_elements: usize) -> Gpu {
        Gpu { target: LoweringTarget { device_info: device.info.clone(), host, host_elements }, device }
    }

    /// Creates a backend on the GPU that the process shares, which is opened again after a loss.
    /// `TENREC_GPU_HOST_ELEMENTS` overrides [`DEFAULT_HOST_ELEMENTS`].
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_env(host: Arc<dyn Backend>) -> Result<Gpu> {
        const VARIABLE: &str = "TENREC_GPU_HOST_ELEMENTS";
        static SHARED_DEVICE: std::sync::Mutex<Option<Arc<Device>>> = std::sync::Mutex::new(None);
        let host_elements = match std::env::var(VARIABLE) {
            Ok(text) if !text.is_empty() => text
                .parse()
                .map_err(|_| tenrec_core::invalid!("{VARIABLE}: expected a non-negative integer, got {text:?}"))?,
            _ => DEFAULT_HOST_ELEMENTS,
        };
        let device = match &mut *crate::sync::lock(&SHARED_DEVICE) {
            Some(device) if !device.lock_queue().driver.is_lost() => device.clone(),
            slot => slot.insert(Arc::new(Device::new(Box::new(crate::wgpu_driver::WgpuDriver::open()?)))).clone(),
        };
        Ok(Gpu::with_device(device, host, host_elements))
    }

    /// Returns a backend on the same device, with another value for the `host_elements` of [`Gpu::new`].
    pub fn with_host_elements(mut self, host_elements: usize) -> Gpu {
        self.target.host_elements = host_elements;
        self
    }

    /// Returns a backend on the same device that selects its kernels for `limits`, which the device must support. Tests
    /// use it to run the kernels for hardware on a software driver.
    pub fn with_limits(mut self, limits: DeviceLimits) -> Gpu {
        self.target.device_info.limits = limits;
        self
    }

    /// The name and the limits of the device.
    pub fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    /// Returns the regions that [downloading](Buffer::to_host) `buffer` may read, so that a driver can prefetch them.
    pub fn get_read_regions(&self, buffer: &Buffer) -> Vec<ReadRegion> {
        GpuTensor::downcast(buffer, &self.device).map_or(Vec::new(), GpuTensor::get_read_regions)
    }

    /// Whether the device is known to be lost or to have failed. Every later read of its memory is an error.
    pub fn is_lost(&self) -> bool {
        self.device.lock_queue().driver.is_lost()
    }

    /// Returns the size of the device's idle buffers, and the estimated size of its pipelines and bind groups.
    pub fn get_cached_bytes(&self) -> u64 {
        self.device.get_cached_bytes()
    }

    /// Returns a new tensor of `len` 32-bit elements. Unless it is empty, `fill` must queue a write of all of them to
    /// the region that it receives, which has one layer.
    pub fn import_elements(&self, len: usize, fill: impl FnOnce(ReadRegion) -> Result<()>) -> Result<Buffer> {
        self.device.import_elements(len, fill)
    }

    /// Returns a tensor that reads the first `len` elements of the driver's storage buffer `id` in place. Nothing
    /// writes to that buffer, and [`Driver::destroy_buffer`] is called for it when no tensor needs it.
    pub fn wrap_buffer(&self, id: BufferId, len: usize) -> Result<Buffer> {
        self.device.wrap_buffer(id, len)
    }

    /// Uploads `value` if necessary and runs its deferred index checks. Unless it is empty, `copy` then receives its
    /// region, and must queue its reads of that region before it returns.
    pub fn export_elements(&self, value: &Buffer, copy: impl FnOnce(ReadRegion) -> Result<()>) -> Result<()> {
        self.device.export_elements(value, copy)
    }
}

impl Backend for Gpu {
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        Ok(Arc::new(GpuExecutable::new(self.device.clone(), self.target.clone(), plan)))
    }

    fn finish(&self) -> Result<()> {
        self.device.lock_queue().driver.finish().map(drop)
    }
}
