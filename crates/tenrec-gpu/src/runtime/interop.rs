//! Passes tensors to and from an application that uses the same device.

use super::device::{Device, PooledBuffer};
use super::tensor::GpuTensor;
use crate::driver::{BufferId, ReadRegion, TextureSize};
use std::sync::Arc;
use tenrec_core::{AlignedBuffer, Buffer, DeviceBuffer, Result, ensure};

impl Device {
    fn check_tensor_len(&self, len: usize) -> Result<()> {
        let max_len = self.info.max_tensor_len;
        ensure!(len <= max_len, "expected a tensor of at most {max_len} 32-bit elements on this GPU, got {len}");
        Ok(())
    }

    pub fn import_elements(
        self: &Arc<Device>,
        len: usize,
        fill: impl FnOnce(ReadRegion) -> Result<()>,
    ) -> Result<Buffer> {
        self.check_tensor_len(len)?;
        if len == 0 {
            return Ok(AlignedBuffer::default().into());
        }
        let tensor = GpuTensor::new(PooledBuffer::allocate(self, TextureSize::for_upload(len))?, len);
        fill(tensor.region())?;
        Ok(Buffer::from_device(tensor))
    }

    pub fn wrap_buffer(self: &Arc<Device>, id: BufferId, len: usize) -> Result<Buffer> {
        let buffer = PooledBuffer::from_external(self, id, TextureSize::for_upload(len));
        self.check_tensor_len(len)?;
        Ok(Buffer::from_device(GpuTensor::new(buffer, len)))
    }

    pub fn export_elements(
        self: &Arc<Device>,
        value: &Buffer,
        copy: impl FnOnce(ReadRegion) -> Result<()>,
    ) -> Result<()> {
        let value = if GpuTensor::downcast(value, self).is_some() { value.clone() } else { value.clone().to_host()? };
        if value.device_buffer().is_none() && value.is_empty() {
            return Ok(());
        }
        self.check_tensor_len(value.len())?;
        let tensor = GpuTensor::get_or_upload(self, &value, |size| PooledBuffer::allocate(self, size))?;
        tensor.run_deferred_checks()?;
        copy(tensor.region())
    }
}
