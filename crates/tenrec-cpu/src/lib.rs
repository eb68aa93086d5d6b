//! Tenrec's CPU backend: the scheduler and the thread pool. The kernels are in the `tenrec-cpu-*` crates.
//!
//! Each step of a plan is lowered to one or more *stages*, which can compute any range of the rows of their output.
//! Consecutive stages are fused into *groups*. Each thread runs a group over its own rows, one row tile at a time, so
//! that intermediate results stay in its cache and need no barrier.
//!
//! ```
//! use std::sync::Arc;
//! use tenrec_core::{DType, Elem};
//! use tenrec_engine::Engine;
//!
//! let engine = Engine::new(Arc::new(tenrec_cpu::Cpu::new()));
//! let x = engine.from_slice(&[1.5f32, -2.5], &[2], DType::Float32)?;
//! let y = engine.map(Elem::Ceil, &[&x], DType::Float32)?;
//! assert_eq!(engine.read(&y)?.cast::<f32>(), [2.0, -2.0]);
//! # Ok::<(), tenrec_core::Error>(())
//! ```

mod backend;
mod costs;
mod cpu;
mod exec;
mod lowering;
mod platform;
mod schedule;
mod thread_pool;
mod transfer;

pub use cpu::Cpu;
pub use tenrec_cpu_simd::SimdLevel;
