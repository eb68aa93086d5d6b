//! The engine's interface to JavaScript, shared by the Node addon and the wasm modules.
//!
//! JavaScript refers to tensors and recordings by integer [`Handle`]s. Reading JavaScript objects from native code
//! costs more than most kernel calls, so every call passes its arguments and its result as numbers in one reused
//! `Float64Array`, the *argument buffer*. A binding therefore exports one function, which calls [`invoke`].
//!
//! The tables in `calls.rs` and `models/calls.rs` declare each call once. [`generate_typescript`] derives their
//! TypeScript side.

mod argument_buffer;
mod call_table;
mod call_types;
mod calls;
mod dispatch;
mod kernels;
#[cfg(feature = "models")]
mod models;
mod replay;
mod session;
mod transfer;
mod typescript;

pub use dispatch::{drain_release_queue, invoke, is_fallible_call};
#[cfg(feature = "models")]
pub use models::{ModelTask, to_core_error};
pub use session::{Handle, Session};
pub use transfer::TypedArray;
pub use typescript::generate_typescript;

use std::panic::{AssertUnwindSafe, catch_unwind};
use tenrec_core::{Error, Result};

/// Runs `body` and converts a panic to an error, so that it does not unwind into JavaScript.
pub fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Error::from_panic(panic)))
}
