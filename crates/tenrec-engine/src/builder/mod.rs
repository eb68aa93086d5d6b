//! The graph builder: one method for each primitive.
//!
//! The methods check shapes and dtypes and handle empty tensors, so that the planner and the backends do neither.

mod constants;
mod elementwise;
mod graph_builder;
mod indexing;
mod linear;
mod movement;
mod reductions;
mod windows;

pub use graph_builder::GraphBuilder;
