//! Lowers the steps of a plan to nodes: shader templates where the GPU suits a step, and host nodes otherwise.

mod combiner;
mod convolution;
mod elementwise;
mod fft;
mod matmul;
mod movement;
mod offsets;
mod operands;
mod packing;
mod placement;
mod pooling;
mod primitives;
mod reductions;
mod row_groups;
mod scan;
mod scatter;
mod selection;
mod separable_grad;
mod tiling;
mod warps;
mod window;
mod workgroup;

pub(crate) use placement::{LoweringTarget, lower_plan};
