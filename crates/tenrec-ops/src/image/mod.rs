//! Ops on `[batch, height, width, channels]` images and on bounding boxes.

mod class_suppression;
mod resize;
mod sampler;
mod suppression;
mod warp;

pub use class_suppression::*;
pub use resize::*;
pub use sampler::Interpolation;
pub use suppression::*;
pub use warp::*;
