//! Process-wide counters of the host memory that holds tensors.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static POOLED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static PREPACKED_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A snapshot of the counters, for all engines and threads. Buffers of up to 8 KB are not counted as allocated.
#[derive(Clone, Copy, Debug)]
pub struct MemoryStats {
    /// The bytes in use for tensors, intermediate results, scratch space and prepacked weights.
    pub allocated_bytes: usize,
    /// The maximum of `allocated_bytes` since the process started or [`reset_peak_memory`] was called.
    pub peak_allocated_bytes: usize,
    /// The bytes of freed buffers that are kept for reuse.
    pub pooled_bytes: usize,
    /// The bytes of weights that are cached in a kernel's layout.
    pub prepacked_bytes: usize,
}

impl MemoryStats {
    /// Reads the counters.
    pub fn read() -> MemoryStats {
        MemoryStats {
            allocated_bytes: ALLOCATED_BYTES.load(Relaxed),
            peak_allocated_bytes: PEAK_BYTES.load(Relaxed),
            pooled_bytes: POOLED_BYTES.load(Relaxed),
            prepacked_bytes: PREPACKED_BYTES.load(Relaxed),
        }
    }
}

/// Lowers [`MemoryStats::peak_allocated_bytes`] to the bytes that are allocated now.
pub fn reset_peak_memory() {
    PEAK_BYTES.store(ALLOCATED_BYTES.load(Relaxed), Relaxed);
}

pub(crate) fn count_allocation(size_bytes: usize) {
    PEAK_BYTES.fetch_max(ALLOCATED_BYTES.fetch_add(size_bytes, Relaxed) + size_bytes, Relaxed);
}
