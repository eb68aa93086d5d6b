//! Typed tensor operations. The TF.js kernels, the Rust API and the model importers are adapters over them.
//!
//! Each op takes a [`GraphBuilder`](tenrec_engine::GraphBuilder), checks its arguments and lowers to primitives.
//!
//! - Results follow TensorFlow, and NumPy where TensorFlow has no definition.
//! - No dtype is converted implicitly. Operands must match, and an op computes in their dtype.
//! - Indices may have any integer dtype. Indices that an op returns are int32 unless it says otherwise.
//! - A negative axis counts from the last dimension.
//! - Ops are lazy. One evaluates an input eagerly only if the shape of its result depends on that input's data, if its
//!   result has dtype string, or if the input is cheap to compute and holds indices to check.

/// Like `ensure!`, for one of TensorFlow's messages that tfjs-core's test suite matches exactly.
macro_rules! ensure_verbatim {
    ($condition:expr, $($message:tt)*) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err(tenrec_core::Error::Verbatim(format!($($message)*)));
        }
    };
}

mod axes;
mod binary;
mod blocks;
mod checks;
mod complex;
mod create;
mod einsum;
mod fingerprint;
mod gather;
mod host;
mod image;
mod indices;
mod join;
mod matmul;
mod movement;
mod normalize;
mod ragged;
mod random;
mod reduce;
mod reshape;
mod scatter;
mod scatter_combine;
mod search;
mod select;
mod separable_grad;
mod slice;
mod sparse;
mod strided_view;
mod strings;
mod unary;
mod window;

pub use axes::*;
pub use binary::*;
pub use blocks::*;
pub use checks::*;
pub use complex::fft;
pub use create::*;
pub use einsum::*;
pub use fingerprint::compute_fingerprint;
pub use gather::*;
pub use host::{HostCall, generate, try_repeat, try_with_capacity};
pub use image::*;
pub use indices::*;
pub use join::*;
pub use matmul::*;
pub use movement::Outputs;
pub use normalize::*;
pub use ragged::*;
pub use random::*;
pub use reduce::*;
pub use reshape::*;
pub use scatter::*;
pub use scatter_combine::*;
pub use search::*;
pub use select::*;
pub use slice::*;
pub use sparse::*;
pub use strided_view::StridedView;
pub use strings::*;
pub use unary::*;
pub use window::*;
