//! Copies tensors to and from the wgpu buffers of an application, without leaving the device.

use crate::backend::Gpu;
use crate::wgpu_driver::WgpuDriver;
use std::any::Any;
use tenrec_core::{Buffer, Result, ensure, invalid};
use wgpu::BufferUsages;

fn check_buffer(buffer: &wgpu::Buffer, len: usize, usage: BufferUsages) -> Result<()> {
    let (expected, actual) = (4 * len as u64, buffer.size());
    ensure!(actual >= expected, "expected a GPU buffer of at least {expected} bytes, got {actual}");
    ensure!(buffer.usage().contains(usage), "expected a GPU buffer with {usage:?}, got {:?}", buffer.usage());
    Ok(())
}

impl Gpu {
    fn with_wgpu_driver<T>(&self, call: impl FnOnce(&WgpuDriver) -> Result<T>) -> Result<T> {
        let queue = self.device.lock_queue();
        let driver = (&*queue.driver as &dyn Any).downcast_ref();
        call(driver.ok_or_else(|| invalid!("expected a backend on wgpu, got {}", self.info().name))?)
    }

    /// Returns wgpu's device, if the backend is on a [`WgpuDriver`].
    pub fn get_wgpu_device(&self) -> Result<wgpu::Device> {
        self.with_wgpu_driver(|driver| Ok(driver.device().clone()))
    }

    /// Returns a copy of the first `len` 32-bit elements of `source`, as the submitted work leaves them.
    pub fn copy_from_wgpu_buffer(&self, source: &wgpu::Buffer, len: usize) -> Result<Buffer> {
        check_buffer(source, len, BufferUsages::COPY_SRC)?;
        self.import_elements(len, |region| {
            self.with_wgpu_driver(|driver| driver.copy_buffer(source, driver.get_buffer(region.buffer), len))
        })
    }

    /// Submits a copy of `value` to the start of `destination`.
    pub fn copy_to_wgpu_buffer(&self, value: &Buffer, destination: &wgpu::Buffer) -> Result<()> {
        self.export_elements(value, |region| {
            check_buffer(destination, region.len, BufferUsages::COPY_DST)?;
            self.with_wgpu_driver(|driver| {
                driver.copy_buffer(driver.get_buffer(region.buffer), destination, region.len)
            })
        })
    }
}
