//! Tensors in device memory.

use super::device::{Device, PooledBuffer};
use super::index_checks::CheckList;
use crate::driver::{ReadRegion, TextureSize};
use std::any::Any;
use std::sync::Arc;
use tenrec_core::{AlignedBuffer, Buffer, DeviceBuffer, Result};

/// The cache key of a host buffer's copy on the device at this address. The copy keeps the device allocated, so the
/// address is unique.
#[derive(Clone, PartialEq, Eq)]
struct DeviceCopyKey(usize);

#[derive(Clone)]
pub(crate) struct GpuTensor {
    pub(super) buffer: Arc<PooledBuffer>,
    /// The element count.
    pub(super) len: usize,
    /// The elements fill this many `vec4`s at the start of each layer of the buffer.
    pub(super) vec4s_per_layer: usize,
    /// The checks that must pass for the elements to be valid.
    pub(super) checks: CheckList,
}

impl GpuTensor {
    /// Creates a tensor of the first `len` elements of `buffer`, which has one layer.
    pub(super) fn new(buffer: Arc<PooledBuffer>, len: usize) -> GpuTensor {
        GpuTensor { buffer, len, vec4s_per_layer: len.div_ceil(4), checks: CheckList::default() }
    }

    /// Returns `value` in the memory of `device`. A host buffer caches its uploaded copy, for which `allocate` returns
    /// a buffer of [`TextureSize::for_upload`].
    pub(super) fn get_or_upload(
        device: &Arc<Device>,
        value: &Buffer,
        allocate: impl FnOnce(TextureSize) -> Result<Arc<PooledBuffer>>,
    ) -> Result<GpuTensor> {
        if let Some(tensor) = GpuTensor::downcast(value, device) {
            return Ok(tensor.clone());
        }
        let elements = value.clone().to_host()?;
        let copy = elements.get_or_pack(&DeviceCopyKey(Arc::as_ptr(device).addr()), || {
            let buffer = allocate(TextureSize::for_upload(elements.len()))?;
            device.lock_queue().driver.write_buffer(buffer.id, &elements)?;
            Ok(Buffer::from_device(GpuTensor::new(buffer, elements.len())))
        })?;
        Ok(GpuTensor::downcast(&copy, device).expect("the copy is on the device").clone())
    }

    /// Returns the tensor that `buffer` wraps, if it is stored on `device`.
    pub fn downcast<'a>(buffer: &'a Buffer, device: &Arc<Device>) -> Option<&'a GpuTensor> {
        let tensor: &GpuTensor = (buffer.device_buffer()? as &dyn Any).downcast_ref()?;
        Arc::ptr_eq(&tensor.buffer.device, device).then_some(tensor)
    }

    pub(super) fn region(&self) -> ReadRegion {
        ReadRegion { buffer: self.buffer.id, len: self.len, vec4s_per_layer: self.vec4s_per_layer }
    }

    /// Returns the regions that a download reads: the indices of each pending check, and then the elements.
    pub fn get_read_regions(&self) -> Vec<ReadRegion> {
        let get_region = |indices: Buffer| GpuTensor::downcast(&indices, &self.buffer.device).map(GpuTensor::region);
        self.checks.get_pending_indices().filter_map(get_region).chain([self.region()]).collect()
    }
}

impl DeviceBuffer for GpuTensor {
    fn run_deferred_checks(&self) -> Result<()> {
        self.checks.run_checks()
    }

    fn download(&self) -> Result<AlignedBuffer> {
        self.run_deferred_checks()?;
        let mut elements = AlignedBuffer::new(self.len)?;
        let finish_read = self.buffer.device.lock_queue().driver.start_read(self.region())?;
        finish_read(&mut elements)?;
        Ok(elements)
    }
}
