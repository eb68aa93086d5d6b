//! The elementwise kernels of the CPU backend, and the vector versions of the elementary functions.
//!
//! Each function states its maximum error in units in the last place (ULP), which the property tests of `tenrec-cpu`
//! check at every SIMD level. Polynomials are minimax approximations.

mod double_precision;
mod elementwise;
mod exponential;
mod helpers;
mod map;
mod trigonometric;

pub use elementwise::{apply_elementwise, estimate_vector_ns};
pub use exponential::exp;
pub use map::MapStage;
