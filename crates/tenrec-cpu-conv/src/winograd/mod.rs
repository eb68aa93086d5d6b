//! Winograd convolution, which transforms tiles of the image so that far fewer multiplications remain.
//!
//! The transforms mix all pixels of a tile and all taps of the filter. So the rounding error of an output is
//! proportional to the L2 norm of its whole tile, whereas the direct algorithm's is bounded by the sum of `|x| |w|` over
//! the output's own window. Two guards select the direct algorithm wherever that difference could be observed:
//!
//! - [`filter_guard`] rejects a filter in which few weights determine an output. It runs once, when the filter is packed.
//! - [`input_guard`] rejects each tile that has a window which is small relative to the tile, sparse, or exactly
//!   computable.
//!
//! Both depend only on the data and on the task's rows, and never on thread timing.

mod filter_guard;
mod filter_transform;
mod input_guard;
mod stage;
mod tiles;
mod transforms;
mod variants;

pub use variants::list_winograd_stages;
