//! Tenrec's GPU backend.
//!
//! Each step of a plan is lowered to *nodes*: WGSL templates that compute an element from its offset. A node with one
//! consumer is fused into that consumer's shader, and a [`Driver`] runs each shader as a compute or a fragment shader.
//! Steps that do not suit a GPU run on another backend, the *host*.
//!
//! Each module depends only on those before it: `limits`, `driver`, `template`, `graph`, `lowering`, `fusion`, `shader`,
//! `runtime`, `backend`.
//!
//! ```no_run
//! use std::sync::Arc;
//! use tenrec_core::{DType, Elem};
//! use tenrec_engine::Engine;
//! use tenrec_gpu::{Gpu, WgpuDriver};
//!
//! let gpu = Gpu::new(WgpuDriver::open()?, Arc::new(tenrec_cpu::Cpu::new()), 0);
//! let engine = Engine::new(Arc::new(gpu));
//! let x = engine.from_slice(&[1.5f32, -2.5], &[2], DType::Float32)?;
//! let y = engine.map(Elem::Ceil, &[&x], DType::Float32)?;
//! assert_eq!(engine.read(&y)?.cast::<f32>(), [2.0, -2.0]);
//! # Ok::<(), tenrec_core::Error>(())
//! ```

mod backend;
mod driver;
mod fusion;
mod graph;
mod limits;
mod lowering;
mod runtime;
mod shader;
mod sync;
mod template;
#[cfg(not(target_arch = "wasm32"))]
mod wgpu_driver;
#[cfg(not(target_arch = "wasm32"))]
mod wgpu_interop;

pub use backend::{DEFAULT_HOST_ELEMENTS, Gpu};
pub use driver::{
    BindGroupId, Bindings, BufferId, DeviceInfo, Dispatch, Driver, PendingRead, PipelineId, ReadRegion, ReadSupport,
    ShaderSource, ShaderStage, TextureSize, UniformBufferId,
};
pub use limits::DeviceLimits;
#[cfg(feature = "glsl")]
pub use shader::translate_to_glsl;
#[cfg(not(target_arch = "wasm32"))]
pub use {wgpu, wgpu_driver::WgpuDriver};
