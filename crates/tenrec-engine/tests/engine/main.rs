//! Tests of the engine on the CPU backend.

mod donation;
mod dtypes;
mod failures;
mod replay;
mod support;
