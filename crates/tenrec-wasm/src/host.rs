//! Passes bytes and errors between the module and its JavaScript host, `js/wasm/host.ts`.

use crate::memory;
use std::ops::Deref;
use tenrec_core::{AlignedBuffer, Result};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    fn copy_in(destination: *mut u8, size_bytes: usize);
    fn copy_out(source: *const u8, size_bytes: usize);
    fn set_error(message: *const u8, size_bytes: usize);
}

/// Bytes from the host, aligned for any element type.
pub struct ByteBuffer {
    buffer: AlignedBuffer,
    size_bytes: usize,
}

impl ByteBuffer {
    /// Copies the next array that the host has queued, which has `size_bytes`.
    pub fn receive(size_bytes: usize) -> Result<ByteBuffer> {
        let mut buffer = AlignedBuffer::with_size_bytes(size_bytes)?;
        // SAFETY: the host writes at most `size_bytes`, during the call.
        unsafe { copy_in(buffer.as_mut_ptr().cast(), size_bytes) };
        Ok(ByteBuffer { buffer, size_bytes })
    }
}

impl Deref for ByteBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer.cast()[..self.size_bytes]
    }
}

/// Like [`ByteBuffer::receive`], but returns a vector.
#[cfg(feature = "engine")]
pub fn receive_vec(size_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; size_bytes];
    // SAFETY: the host writes at most `size_bytes`, during the call.
    unsafe { copy_in(bytes.as_mut_ptr(), size_bytes) };
    bytes
}

/// Passes `bytes` to the host, which copies them.
pub fn send_bytes(bytes: &[u8]) {
    // SAFETY: the host only reads `bytes`, during the call.
    unsafe { copy_out(bytes.as_ptr(), bytes.len()) }
}

/// Runs the `body` of an export. On an error or a panic, it passes the message to the host and returns NaN.
pub fn run_export(body: impl FnOnce() -> Result<f64>) -> f64 {
    run_export_without_reserve(|| memory::acquire_reserve().and_then(|()| body()))
}

/// Like [`run_export`], for a `body` that must run even if memory is full.
pub fn run_export_without_reserve(body: impl FnOnce() -> Result<f64>) -> f64 {
    tenrec_bridge::catch_panic(body).unwrap_or_else(|error| {
        memory::release_reserve();
        let message = error.to_string();
        // SAFETY: the host only reads `message`, during the call.
        unsafe { set_error(message.as_ptr(), message.len()) };
        f64::NAN
    })
}

/// Returns the address of `size_bytes` for a thread's stack and thread-local storage, which are never freed.
#[unsafe(no_mangle)]
extern "C" fn allocate_thread_memory(size_bytes: usize) -> f64 {
    run_export(|| {
        let buffer = Box::leak(Box::new(AlignedBuffer::with_size_bytes(size_bytes)?));
        Ok(buffer.as_mut_ptr().expose_provenance() as f64)
    })
}
