//! Runs a [model graph](crate::graph) on the engine. It knows no file format.

mod call;
mod constant_folding;
mod control_flow;
mod graph_executor;
mod interpreter;
mod interrupt;
mod operators;
mod program;
mod replay;
mod state;
mod value;

pub use constant_folding::fold_constants;
pub use graph_executor::GraphExecutor;
pub use interrupt::{DeferReason, ReplayFallback};
pub use state::State;
pub use value::RuntimeValue;
