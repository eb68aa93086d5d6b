//! Compiles graphs for a backend, within a bound on memory, and caches the results.

mod cache;
mod compiled;
mod liveness;

pub(crate) use cache::Compiler;
pub(crate) use compiled::CompiledGraph;
