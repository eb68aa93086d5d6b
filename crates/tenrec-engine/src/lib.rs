//! Tenrec's engine: it turns calls into a lazy graph of primitives and runs that graph on a backend.
//!
//! A [`GraphBuilder`] checks each call and returns a [`Value`] without computing it. When a value is read, the
//! scheduler captures the pending nodes that it depends on as a graph, the planner fuses that graph into steps, and
//! the [`Backend`](tenrec_core::Backend) compiles and runs them. A [`Recorder`] captures a graph once, so that it can
//! be replayed on other inputs.
//!
//! Each module depends only on those before it: `graph`, `planner`, `compiler`, `lazy`, `scheduler`, `builder`,
//! `engine`, `replay`.

mod builder;
mod compiler;
mod engine;
mod graph;
mod lazy;
mod lru_cache;
mod planner;
mod replay;
mod scheduler;
mod sync;

pub use builder::GraphBuilder;
pub use engine::{CacheStats, Engine, EngineOptions};
pub use lazy::{Strings, Value};
pub use lru_cache::LruCache;
pub use planner::HAS_WIDE_DTYPES;
pub use replay::{Recorder, Recording};
pub use scheduler::Task;
