//! Generates the WGSL shader for a fusion group.

mod elem;
mod entry_point;
#[cfg(feature = "glsl")]
mod glsl;
mod library;
mod writer;

pub(crate) use entry_point::{LaunchConfig, emit_shader};
#[cfg(feature = "glsl")]
pub use glsl::translate_to_glsl;
pub(crate) use library::link_library;
pub(crate) use writer::Uniform;
