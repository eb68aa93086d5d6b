//! Depthwise convolution and pooling, which compute each channel independently, a vector of channels at a time.

mod max_pool_grad;
mod microkernel;
mod stage;

pub use max_pool_grad::create_max_pool_grad_stage;
pub use stage::create_depthwise_stage;
