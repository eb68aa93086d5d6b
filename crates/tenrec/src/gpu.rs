//! Shares a wgpu device and its buffers with the application.

use crate::device::Device;
use crate::tensor::Tensor;
use std::sync::Arc;
use tenrec_core::{DType, ensure, invalid, shape};
use tenrec_cpu::Cpu;
use tenrec_gpu::{DEFAULT_HOST_ELEMENTS, Gpu, WgpuDriver, wgpu};
use tenrec_model::Result;

impl Device {
    /// Creates a device that computes on the application's `device` and its `queue`. It leaves the device's error
    /// handlers in place, and uses subgroups and timestamp queries if the device has them.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Device> {
        let driver = WgpuDriver::with_device(device.clone(), queue.clone())?;
        Ok(Device::on_gpu(Gpu::new(driver, Arc::new(Cpu::from_env()?), DEFAULT_HOST_ELEMENTS)))
    }

    fn get_gpu(&self) -> Result<&Gpu> {
        Ok(self.gpu.as_deref().ok_or_else(|| invalid!("expected a GPU device, got {self}"))?)
    }

    /// Returns the wgpu device of a GPU. Its queue is [`wgpu::Device::queue`].
    pub fn wgpu_device(&self) -> Result<wgpu::Device> {
        Ok(self.get_gpu()?.get_wgpu_device()?)
    }
}

impl Tensor {
    /// Creates a tensor on the GPU `device` from a copy of the start of `buffer`, as the submitted work leaves it.
    ///
    /// `buffer` needs `COPY_SRC`, and holds the elements in row-major order, padded to a multiple of 4 bytes. `dtype`
    /// must be numeric: for a mask, cast from uint8.
    pub fn from_wgpu_buffer(device: &Device, buffer: &wgpu::Buffer, shape: &[usize], dtype: DType) -> Result<Tensor> {
        let gpu = device.get_gpu()?;
        device.create_tensor(|graph| {
            ensure!(
                !matches!(dtype, DType::String | DType::Bool),
                "expected a numeric dtype for a GPU buffer, got {dtype}"
            );
            let len = dtype.get_storage_len(shape::checked_size(shape)?);
            graph.from_buffer(gpu.copy_from_wgpu_buffer(buffer, len)?, shape, dtype)
        })
    }

    /// Computes the tensor on its GPU device, and submits a copy of it to the start of `buffer`. It does not wait for
    /// the GPU, except to check indices that were computed there.
    ///
    /// `buffer` needs `COPY_DST`. It receives the elements in row-major order, padded to a multiple of 4 bytes.
    pub fn copy_to_wgpu_buffer(&self, buffer: &wgpu::Buffer) -> Result<()> {
        let gpu = self.device.get_gpu()?;
        if self.dtype() == DType::String {
            return Err(invalid!("cannot copy {self:?} to a GPU buffer").into());
        }
        Ok(gpu.copy_to_wgpu_buffer(&self.device.runtime.evaluate(&self.value)?, buffer)?)
    }
}
