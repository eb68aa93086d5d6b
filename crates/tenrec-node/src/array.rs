//! Access to the memory of JavaScript's arrays.

use napi::bindgen_prelude::{FunctionCallContext, JsValue, Unknown};
use napi::sys::{self, TypedarrayType};
use napi::{Env, Error, Result, check_status};
use std::ptr::{self, NonNull};
use std::sync::{Arc, PoisonError, RwLock};
use tenrec_bridge::TypedArray;

/// The size of the pieces of a background write. Teardown waits for at most one of them.
const WRITE_CHUNK_BYTES: usize = 4 << 20;

/// Returns `size_bytes` of memory at `address`, or an aligned empty slice if there is none, as for a detached buffer.
fn to_memory(address: *mut std::ffi::c_void, size_bytes: usize) -> NonNull<[u8]> {
    match NonNull::new(address.cast()).filter(|_| size_bytes > 0) {
        Some(address) => NonNull::slice_from_raw_parts(address, size_bytes),
        None => NonNull::slice_from_raw_parts(NonNull::<f64>::dangling().cast(), 0),
    }
}

fn get_array_buffer_memory(array_buffer: Unknown<'_>) -> Result<NonNull<[u8]>> {
    let (value, mut address, mut size_bytes) = (array_buffer.value(), ptr::null_mut(), 0);
    // SAFETY: `value` is live for the lifetime of `array_buffer`, and Node-API checks its type.
    let status = unsafe { sys::napi_get_arraybuffer_info(value.env, value.value, &mut address, &mut size_bytes) };
    check_status!(status, "expected an ArrayBuffer")?;
    Ok(to_memory(address, size_bytes))
}

fn get_typed_array_memory(array: Unknown<'_>) -> Result<NonNull<[u8]>> {
    let (value, mut kind, mut len, mut address) = (array.value(), 0, 0, ptr::null_mut());
    let (array_buffer, byte_offset) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: `value` is live for the lifetime of `array`, Node-API checks its type, and unused outputs may be null.
    let status = unsafe {
        sys::napi_get_typedarray_info(
            value.env,
            value.value,
            &mut kind,
            &mut len,
            &mut address,
            array_buffer,
            byte_offset,
        )
    };
    check_status!(status, "expected a typed array")?;
    let element_bytes = match kind {
        TypedarrayType::uint8_array | TypedarrayType::uint8_clamped_array => 1,
        TypedarrayType::int32_array | TypedarrayType::float32_array => 4,
        _ => return Err(Error::from_reason("expected a typed array of uint8, int32 or float32")),
    };
    Ok(to_memory(address, len * element_bytes))
}

fn is_overlapping(a: NonNull<[u8]>, b: NonNull<[u8]>) -> bool {
    let (a_start, b_start) = (a.addr().get(), b.addr().get());
    a_start < b_start + b.len() && b_start < a_start + a.len()
}

/// The memory of a typed array, during one call.
struct BorrowedArray<'a>(&'a mut [u8]);

impl TypedArray for BorrowedArray<'_> {
    fn size_bytes(&self) -> usize {
        self.0.len()
    }

    fn get_bytes(&mut self) -> tenrec_core::Result<&[u8]> {
        Ok(self.0)
    }

    fn copy_to_vec(&mut self) -> tenrec_core::Result<Vec<u8>> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(self.0.len()).map_err(|_| tenrec_core::Error::OutOfMemory { bytes: self.0.len() })?;
        copy.extend_from_slice(self.0);
        Ok(copy)
    }

    fn get_memory(&mut self) -> Option<&mut [u8]> {
        Some(self.0)
    }

    fn set_bytes(&mut self, bytes: &[u8]) {
        self.0.copy_from_slice(bytes);
    }
}

/// Calls `body` with the memory of the arguments of `call`: an `ArrayBuffer` of float64s and an optional typed array.
///
/// `body` is `Send`, so it holds no JavaScript value through which it could detach or alias that memory.
pub fn with_borrowed_arguments(
    call: &FunctionCallContext<'_>,
    body: impl FnOnce(&mut [f64], Option<&mut dyn TypedArray>) -> Result<()> + Send,
) -> Result<()> {
    let mut buffer = get_array_buffer_memory(call.get(0)?)?;
    let array = if call.length() > 1 { Some(get_typed_array_memory(call.get(1)?)?) } else { None };
    if array.is_some_and(|array| is_overlapping(buffer, array)) {
        return Err(Error::from_reason("expected a typed array that does not overlap the argument buffer"));
    }
    // SAFETY: the arguments of `call` keep both ranges alive, they are disjoint, and no JavaScript runs during `body`.
    let (buffer, mut array) = unsafe { (buffer.as_mut(), array.map(|mut array| BorrowedArray(array.as_mut()))) };
    let buffer = bytemuck::try_cast_slice_mut(buffer).map_err(|_| Error::from_reason("expected float64 elements"))?;
    body(buffer, array.as_mut().map(|array| array as _))
}

/// Tells other threads whether a JavaScript environment has been torn down, which frees all of its arrays.
#[derive(Clone)]
pub struct TeardownLock(Arc<RwLock<bool>>);

impl TeardownLock {
    pub fn new(env: &Env) -> Result<TeardownLock> {
        let is_torn_down = Arc::new(RwLock::new(false));
        env.add_env_cleanup_hook(is_torn_down.clone(), |is_torn_down| {
            *is_torn_down.write().unwrap_or_else(PoisonError::into_inner) = true;
        })?;
        Ok(TeardownLock(is_torn_down))
    }

    pub fn is_torn_down(&self) -> bool {
        *self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A typed array that another thread may write. A Node-API reference keeps it from being collected until
/// [`RetainedArray::release`]. If it is dropped instead, the array stays allocated until the environment's teardown.
pub struct RetainedArray {
    reference: sys::napi_ref,
    env: sys::napi_env,
    memory: NonNull<[u8]>,
    teardown_lock: TeardownLock,
}

// SAFETY: `memory` is valid on any thread while `teardown_lock` is held, and only its own `env` uses `reference`.
unsafe impl Send for RetainedArray {}

impl RetainedArray {
    /// Retains `array`. `teardown_lock` belongs to its environment.
    ///
    /// # Safety
    ///
    /// JavaScript must not access, resize or detach the buffer of `array` until the result is released.
    pub unsafe fn new(array: Unknown<'_>, teardown_lock: TeardownLock) -> Result<RetainedArray> {
        let (memory, value, mut reference) = (get_typed_array_memory(array)?, array.value(), ptr::null_mut());
        // SAFETY: `value` is live for the lifetime of `array`.
        check_status!(unsafe { sys::napi_create_reference(value.env, value.value, 1, &mut reference) })?;
        Ok(RetainedArray { reference, env: value.env, memory, teardown_lock })
    }

    pub fn size_bytes(&self) -> usize {
        self.memory.len()
    }

    /// Overwrites the array with `source`, which has the same size. It stops early if the environment is torn down.
    pub fn write(&mut self, source: &[u8]) {
        for (chunk_index, chunk) in source.chunks(WRITE_CHUNK_BYTES).enumerate() {
            let is_torn_down = self.teardown_lock.0.read().unwrap_or_else(PoisonError::into_inner);
            if *is_torn_down {
                return;
            }
            // SAFETY: the reference prevents collection, the lock delays teardown, and `new` requires exclusive access.
            let memory = unsafe { self.memory.as_mut() };
            if chunk_index == 0 {
                tenrec_core::advise_huge_pages(memory);
            }
            memory[chunk_index * WRITE_CHUNK_BYTES..][..chunk.len()].copy_from_slice(chunk);
        }
    }

    /// Deletes the reference, so that the array can be collected. `env` is the array's environment.
    pub fn release(self, env: &Env) -> Result<()> {
        assert_eq!(env.raw(), self.env, "an array is released in its own environment");
        // SAFETY: the reference belongs to `env`, which is not `Send` and so is on its thread, and is deleted once.
        check_status!(unsafe { sys::napi_delete_reference(self.env, self.reference) })
    }
}
