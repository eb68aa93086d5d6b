//! The CPU backend's stages for the primitives that are neither elementwise functions, GEMMs nor convolutions.

mod fft;
mod host;
mod indexing;
mod movement;
mod packing;
mod ranking;
mod reduce;
mod resize;
mod scan;
mod softmax;
mod update_slice;

pub use fft::FftStage;
pub use host::HostStage;
pub use indexing::{GatherStage, ScatterStage};
pub use movement::{ConcatStage, PadStage, create_view_stage};
pub use packing::PackingStage;
pub use ranking::{ArgReduceStage, TopKStage};
pub use reduce::ReduceStage;
pub use resize::ResizeStage;
pub use scan::ScanStage;
pub use softmax::SoftmaxStage;
pub use update_slice::UpdateSliceStage;
