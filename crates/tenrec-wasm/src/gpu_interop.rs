//! The exports with which `js/gpu/link.ts` passes tensors to and from the application's GPU resources.

use crate::gpu::{queue_transfer, with_gpu};
use crate::host::{run_export, run_export_without_reserve};
use crate::session::with_session;
use tenrec_bridge::Handle;
use tenrec_core::{Buffer, DType, Result};
use tenrec_gpu::BufferId;

/// Returns the handle of a flat int32 or float32 tensor of the `len` elements of `buffer`.
fn insert_tensor(buffer: Buffer, len: usize, is_int: bool) -> Result<f64> {
    with_session(|session| {
        let value = session.engine().from_buffer(buffer, &[len], if is_int { DType::Int32 } else { DType::Float32 })?;
        Ok(session.insert_value(value).into())
    })
}

/// Creates a tensor of `len` elements, which the host's callback writes.
#[unsafe(no_mangle)]
extern "C" fn import_tensor(len: usize, is_int: bool) -> f64 {
    run_export(|| insert_tensor(with_gpu(|gpu| gpu.import_elements(len, queue_transfer))?, len, is_int))
}

/// Creates a tensor that reads the first `len` elements of `buffer` in place.
#[unsafe(no_mangle)]
extern "C" fn wrap_buffer(buffer: BufferId, len: usize, is_int: bool) -> f64 {
    run_export(|| insert_tensor(with_gpu(|gpu| gpu.wrap_buffer(buffer, len))?, len, is_int))
}

/// Computes `tensor` and passes it to the host's callback, with bools as int32. Returns another handle to it.
#[unsafe(no_mangle)]
extern "C" fn export_tensor(tensor: Handle) -> f64 {
    run_export(|| {
        with_session(|session| {
            let (engine, value) = (session.engine(), session.get_value(tensor)?.clone());
            let widened = if value.dtype() == DType::Bool { engine.cast(&value, DType::Int32)? } else { value.clone() };
            let buffer = engine.evaluate(&widened)?;
            with_gpu(|gpu| gpu.export_elements(&buffer, queue_transfer))?;
            Ok(session.insert_value(value).into())
        })
    })
}

/// Returns the size of the GPU's caches.
#[unsafe(no_mangle)]
extern "C" fn get_gpu_cached_bytes() -> f64 {
    run_export_without_reserve(|| with_gpu(|gpu| Ok(gpu.get_cached_bytes() as f64)))
}
