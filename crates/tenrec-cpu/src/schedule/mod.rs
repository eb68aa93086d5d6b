//! Decides which thread computes which rows of each stage, in what order, and into which memory.

mod arena;
pub mod columns;
pub mod group;
pub mod grouping;
pub mod memory;
pub mod prefetch;
pub mod tiling;
