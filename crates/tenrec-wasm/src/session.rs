//! The exports of a module's session. `js/wasm/binding.ts` calls them.

use crate::host::{ByteBuffer, receive_vec, run_export, run_export_without_reserve, send_bytes};
use crate::memory::acquire_reserve;
use std::cell::RefCell;
use std::sync::Arc;
use tenrec_bridge::{Session, TypedArray};
use tenrec_core::{Backend, Error, Result};
use tenrec_cpu::{Cpu, SimdLevel};
use tenrec_engine::EngineOptions;

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
    /// JavaScript has a view of this memory, which it accesses only between calls.
    static ARGUMENT_BUFFER: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
}

pub fn with_session<T>(body: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    SESSION.with_borrow_mut(|session| body(session.as_mut().ok_or_else(|| Error::Internal("no session".into()))?))
}

/// The typed array that the host has queued for the current call.
struct HostArray {
    size_bytes: usize,
    copy: Option<ByteBuffer>,
}

impl TypedArray for HostArray {
    fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    fn get_bytes(&mut self) -> Result<&[u8]> {
        Ok(self.copy.insert(ByteBuffer::receive(self.size_bytes)?))
    }

    fn copy_to_vec(&mut self) -> Result<Vec<u8>> {
        Ok(receive_vec(self.size_bytes))
    }

    fn get_memory(&mut self) -> Option<&mut [u8]> {
        None
    }

    fn set_bytes(&mut self, bytes: &[u8]) {
        send_bytes(bytes);
    }
}

/// Opens the session with `thread_count` threads, the caller included. `uses_gpu` requires the `gpu` feature.
#[unsafe(no_mangle)]
extern "C" fn open_session(thread_count: usize, uses_gpu: bool) -> f64 {
    run_export(|| {
        let cpu = Cpu::with(SimdLevel::best(), thread_count);
        let backend: Arc<dyn Backend> = match uses_gpu {
            #[cfg(feature = "gpu")]
            true => crate::gpu::start(Arc::new(cpu.clone())),
            _ => Arc::new(cpu.clone()),
        };
        SESSION.set(Some(Session::new(backend, cpu, EngineOptions::default())));
        Ok(0.0)
    })
}

/// Resizes the argument buffer to `len` elements, keeping its contents, and returns its new address.
#[unsafe(no_mangle)]
extern "C" fn resize_argument_buffer(len: usize) -> f64 {
    run_export(|| {
        ARGUMENT_BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(len, 0.0);
            Ok(buffer.as_mut_ptr().expose_provenance() as f64)
        })
    })
}

/// Runs the call in the argument buffer. `array_bytes` is the size of its typed array argument, if it has one.
#[unsafe(no_mangle)]
extern "C" fn invoke(array_bytes: usize) -> f64 {
    let run_call = |session: &mut Session, buffer: &mut [f64]| {
        // If memory is full, the freed tensors may make room for the reserve.
        tenrec_bridge::drain_release_queue(session, buffer)?;
        if tenrec_bridge::is_fallible_call(buffer) {
            acquire_reserve()?;
        }
        tenrec_bridge::invoke(session, buffer, Some(&mut HostArray { size_bytes: array_bytes, copy: None }))
    };
    run_export_without_reserve(|| {
        with_session(|session| ARGUMENT_BUFFER.with_borrow_mut(|buffer| run_call(session, buffer))).map(|()| 0.0)
    })
}

/// The exports with which `js/gpu/link.ts` reads a tensor without blocking.
#[cfg(feature = "gpu")]
mod download {
    use super::{HostArray, with_session};
    use crate::host::{run_export, run_export_without_reserve};
    use tenrec_bridge::Handle;

    /// Starts downloading `tensor`. Returns another handle to it, because the program may dispose it meanwhile.
    #[unsafe(no_mangle)]
    extern "C" fn start_download(tensor: Handle) -> f64 {
        run_export(|| {
            with_session(|session| {
                let value = session.get_value(tensor)?.clone();
                crate::gpu::prefetch(&session.engine().evaluate(&value)?)?;
                Ok(session.insert_value(value).into())
            })
        })
    }

    /// Sends the `size_bytes` of the tensor `download` to the host, once its downloads have arrived.
    #[unsafe(no_mangle)]
    extern "C" fn read_download(download: Handle, size_bytes: usize) -> f64 {
        let mut array = HostArray { size_bytes, copy: None };
        run_export(|| with_session(|session| session.read_array(download, f64::INFINITY, &mut array)).map(f64::from))
    }

    /// Frees the handle that `start_download` returned.
    #[unsafe(no_mangle)]
    extern "C" fn free_download(download: Handle) -> f64 {
        run_export_without_reserve(|| with_session(|session| Ok(session.free_value(download).into())))
    }
}
