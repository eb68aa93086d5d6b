//! Makes a call fail when memory is full, and keeps the module usable afterwards.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use tenrec_core::{Error, Result};

/// Memory that is allocated during a call and freed when it fails, so that unwinding and formatting the error succeed.
static RESERVE: Mutex<Vec<u8>> = Mutex::new(Vec::new());
const RESERVE_BYTES: usize = 1 << 20;

pub fn acquire_reserve() -> Result<()> {
    let is_acquired = RESERVE.try_lock().is_ok_and(|mut reserve| reserve.try_reserve_exact(RESERVE_BYTES).is_ok());
    if is_acquired { Ok(()) } else { Err(Error::OutOfMemory { bytes: RESERVE_BYTES }) }
}

pub fn release_reserve() {
    if let Ok(mut reserve) = RESERVE.try_lock() {
        *reserve = Vec::new();
    }
}

/// Makes a failed allocation unwind instead of aborting. The host calls it before any other export.
#[unsafe(no_mangle)]
extern "C" fn initialize() {
    std::alloc::set_alloc_error_hook(|layout| {
        release_reserve();
        std::panic::resume_unwind(Box::new(Error::OutOfMemory { bytes: layout.size() }));
    });
}

/// The system allocator, which frees the engine's pooled buffers and retries before it fails.
struct ReclaimingAllocator;

#[global_allocator]
static ALLOCATOR: ReclaimingAllocator = ReclaimingAllocator;

fn allocate_with_retry(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let address = allocate();
    if !address.is_null() {
        return address;
    }
    tenrec_core::release_idle_memory();
    allocate()
}

// SAFETY: each method is `System`'s under the same contract, and a call that fails changes nothing.
unsafe impl GlobalAlloc for ReclaimingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        allocate_with_retry(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        allocate_with_retry(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's contract.
        allocate_with_retry(|| unsafe { System.realloc(address, layout, size) })
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(address, layout) }
    }
}
