//! What the CPU backend's kernels and its scheduler share: the [`Stage`] trait, epilogues and the [`CostModel`].

mod cost_model;
mod epilogue;
mod epilogue_kernel;
mod epilogue_match;
mod epilogue_op;
mod geometry;
mod parallel;
mod stage;

pub use cost_model::CostModel;
pub use epilogue::{BoundEpilogue, Epilogue};
pub use epilogue_kernel::{LoadedEpilogue, TileWidth};
pub use geometry::{ConvGeometry, ImageShape, clip_range};
pub use parallel::{ParallelFor, for_each_part};
pub use stage::{Stage, StageArgs, StageSpec, WeightsInput};
