//! Dense convolution by the direct and Winograd algorithms, and filter gradients. Images are NHWC.

mod direct;
mod filter_grad;
mod patches;
mod select;
mod winograd;

pub use filter_grad::create_filter_grad_stage;
pub use select::create_conv_stage;
