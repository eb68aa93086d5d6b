//! The types that Tenrec's engine and its backends share.
//!
//! The engine (`tenrec-engine`) turns a graph of [primitives](Op) into a [`Plan`](plan::Plan). A [`Backend`] compiles
//! the plan to an [`Executable`], which maps input [`Buffer`]s to output buffers.
//!
//! Every SIMD kernel depends on this crate, so it holds only definitions that rarely change.

mod aligned_buffer;
mod backend;
mod buffer;
mod dtype;
mod error;
pub mod indices;
mod layout;
mod memory_stats;
pub mod packing;
mod pages;
pub mod plan;
mod pool;
mod primitive;
mod scalar;
pub mod shape;

pub use aligned_buffer::AlignedBuffer;
pub use backend::{Backend, Destination, Executable, PlanInput, StepProfile};
pub use buffer::{Buffer, DeviceBuffer, WeakBuffer};
pub use dtype::DType;
pub use error::{Error, Result};
pub use layout::{Axis, Layout};
pub use memory_stats::{MemoryStats, reset_peak_memory};
pub use pages::{advise_huge_pages, populate_pages};
pub use pool::{EXACT_BLOCKS, release_idle_memory};
pub use primitive::*;
pub use scalar::Scalar;
pub use shape::Shape;
