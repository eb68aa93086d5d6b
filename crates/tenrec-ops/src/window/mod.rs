//! Ops that slide a window over one, two or three spatial dimensions.

mod argmax;
mod conv;
mod conv_grad;
mod dilation;
mod geometry;
mod patches;
mod pool;
mod transposed;

pub use conv::{conv, depthwise_conv};
pub use conv_grad::*;
pub use dilation::*;
pub use geometry::{Padding, Rounding, WindowOptions};
pub use pool::*;
