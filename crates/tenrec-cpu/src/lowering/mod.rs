//! Lowers a plan to a graph of stages.

mod deferred_casts;
pub mod graph;
pub mod padded_residuals;
pub mod steps;
