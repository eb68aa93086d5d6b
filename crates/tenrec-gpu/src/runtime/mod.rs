//! Runs plans on a device, and manages its buffers and pipelines.

mod bind_group_cache;
mod buffer_pool;
mod device;
mod executable;
mod index_checks;
mod interop;
mod memory_plan;
mod pipeline_cache;
mod queue;
mod run;
mod schedule;
mod tensor;

pub(crate) use device::Device;
pub(crate) use executable::GpuExecutable;
pub(crate) use tensor::GpuTensor;
