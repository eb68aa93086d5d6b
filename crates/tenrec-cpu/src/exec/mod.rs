//! Compiled plans and their execution.

pub mod compiled;
mod run;
mod run_memory;
pub mod verifier;
mod weights_cache;
