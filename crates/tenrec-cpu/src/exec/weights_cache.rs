//! Caches a node's packed weights from the previous run, which nearly always has the same weights.

use crossbeam_utils::CachePadded;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tenrec_core::{Buffer, Result, WeakBuffer};
use tenrec_cpu_simd::AddressRange;

/// It holds only weak references, because a cached plan can outlive its model.
#[derive(Default)]
pub struct PackedWeightsCache {
    /// The unpacked and the packed weights. A lookup in the buffer's own cache would incur several cache misses while
    /// the other threads wait.
    buffers: Mutex<[WeakBuffer; 2]>,
    /// The address and length of the weights that the stage reads. Other threads read them to prefetch, so they have
    /// their own cache line.
    address_and_len: CachePadded<[AtomicUsize; 2]>,
}

impl PackedWeightsCache {
    /// Returns the packed form of `weights`. Calls `pack` only on a cache miss.
    pub fn get_or_pack(
        &self,
        weights: &Buffer,
        pack: impl FnOnce() -> Result<Option<Buffer>>,
    ) -> Result<Option<Buffer>> {
        // A concurrent run bypasses the cache, because a browser's main thread is not allowed to block.
        let mut buffers = self.buffers.try_lock().ok();
        if let Some([source, packed]) = buffers.as_deref()
            && source.points_to(weights)
            && let Some(packed) = packed.upgrade()
        {
            return Ok(Some(packed));
        }
        let packed = pack()?;
        if let (Some(buffers), Some(packed)) = (buffers.as_deref_mut(), &packed) {
            *buffers = [weights.downgrade(), packed.downgrade()];
        }
        let AddressRange { address, len } = AddressRange::from_slice(packed.as_ref().unwrap_or(weights).cast());
        for (stored, current) in self.address_and_len.iter().zip([address, len]) {
            // Storing an unchanged value would still invalidate the cache line on other cores.
            if stored.load(Relaxed) != current {
                stored.store(current, Relaxed);
            }
        }
        Ok(packed)
    }

    /// Returns the memory of the weights that the stage last read, which may have been freed.
    pub fn get_address_range(&self) -> AddressRange {
        let [address, len] = self.address_and_len.each_ref().map(|stored| stored.load(Relaxed));
        AddressRange { address, len }
    }
}
