//! Workgroup kernels: the compute shaders for hardware GPUs.
//!
//! Each `.wgsl` file here is a [template](crate::template) of module-scope declarations, and the `.rs` file of the
//! same name selects its parameters from the shapes and the [limits](crate::DeviceLimits) of the device.

pub(super) mod depthwise;
pub(super) mod gemm;
pub(super) mod gemm_operand;
mod lanes;
pub(super) mod reduce;
pub(super) mod rows;
pub(super) mod scan;
pub(super) mod sort;
pub(super) mod transpose;
