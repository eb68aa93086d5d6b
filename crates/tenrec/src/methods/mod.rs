//! The methods of [`Tensor`](crate::Tensor). [`Device::run`](crate::Device::run) calls the kernels that have none.

mod elementwise;
mod image;
mod movement;
mod reduce;

pub use image::{Padding, Window};
