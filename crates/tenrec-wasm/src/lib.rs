//! The wasm modules: the engine and the image codecs, exported as functions of numbers. `js/wasm` loads them, and
//! `scripts/wasm.ts` has their build settings. On any other target this crate is empty.

#![cfg(target_arch = "wasm32")]
#![cfg_attr(target_arch = "wasm32", feature(alloc_error_hook))]

#[cfg(feature = "gpu")]
mod gpu;
#[cfg(feature = "gpu")]
mod gpu_interop;
mod host;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "models")]
mod keras;
mod memory;
#[cfg(feature = "engine")]
mod session;

// These dependencies only make the features of shared crates the same for every module.
use {half as _, prost as _};
