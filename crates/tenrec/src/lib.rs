//! Tensors, and ONNX, TFLite, Keras 3, TF.js and TensorFlow models, on the engine of Tenrec's TF.js backend.
//!
//! A [`Tensor`]'s methods check their arguments at once, and compute nothing until a result is read,
//! so that chains of them are fused. A [`Model`] is loaded once and run from any number of threads.
//!
//! ```
//! use tenrec::Tensor;
//!
//! let x = Tensor::new(&[1.0, -2.0, 3.0, 4.0], &[2, 2])?;
//! let y = (x.matmul(&x)? + 6.0)?.relu()?;
//! assert_eq!(y.to_vec::<f32>()?, [1.0, 0.0, 21.0, 16.0]);
//! # Ok::<(), tenrec::Error>(())
//! ```

mod device;
mod dispatch;
mod element;
#[cfg(feature = "gpu")]
mod gpu;
mod methods;
mod model;
mod npy;
mod operand;
mod operators;
mod tensor;

pub use device::Device;
pub use element::{Element, InferredElement};
pub use half::f16;
pub use methods::{Padding, Window};
pub use model::Model;
pub use operand::Operand;
pub use tenrec_core::{DType, StepProfile};
#[cfg(feature = "gpu")]
pub use tenrec_gpu::wgpu;
pub use tenrec_kernels::Attr;
pub use tenrec_model::{DeferReason, Error, Format, LoadOptions, ReplayFallback, Result, Summary, TensorSpec};
pub use tensor::Tensor;

/// The types for writing a kernel. See [`Device::register`].
pub mod kernel {
    pub use tenrec_core::{Elem, Error, HostArgs, HostFn, HostOp, ReduceOp, Result};
    pub use tenrec_engine::{GraphBuilder, Value};
    pub use tenrec_kernels::{Call, Input, Kernel, NamedAttr, Outputs};
    pub use tenrec_ops as ops;
}

/// The limits on tensors and models. Exceeding one is an error.
pub mod limits {
    pub use tenrec_core::shape::{MAX_RANK, MAX_SIZE};
    pub use tenrec_model::{MAX_DEPTH, MAX_ITERATIONS, MAX_LIST_LEN, MAX_NODES};
}

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
