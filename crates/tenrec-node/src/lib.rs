//! The Node addon. It exports the class `NodeSession`, which `js/addon.ts` describes.

// napi registers no export in a test build, which leaves them all unused.
#![cfg_attr(test, allow(dead_code))]

mod array;
mod context;
mod image;
mod keras;
mod models;
mod session;
mod task_pool;

/// Keeps the addon mapped after the last worker thread that loaded it has ended, because its own threads still run.
#[napi_derive::napi(module_exports)]
fn initialize_module() -> napi::Result<()> {
    napi::bindgen_prelude::retain_current_module_for_unload_safety();
    Ok(())
}
