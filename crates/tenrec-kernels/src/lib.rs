//! TensorFlow.js's kernels, as an adapter over the typed functions of [`tenrec_ops`].
//!
//! A [`Kernel`] parses TF.js's attributes, applies its [promotion] rules and the special cases that tfjs-core's test
//! suite requires, and calls an op. The [`Registry`] finds kernels by their TF.js names.

mod attr;
mod call;
mod kernel;
mod kernels;
pub mod promotion;
mod registry;

pub use attr::{Attr, NamedAttr};
pub use call::{Call, Input};
pub use kernel::Kernel;
pub use registry::Registry;
pub use tenrec_ops::Outputs;
