//! Caches freed blocks of memory for reuse, because page faults on new memory cost more than most kernels.
//!
//! All lengths are in `u32`s.

use crate::memory_stats::{ALLOCATED_BYTES, POOLED_BYTES, count_allocation};
use crate::pages::{advise_huge_pages, return_free_pages};
use crate::{Error, Result};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// Whether this build is for a sanitizer, which detects an out-of-bounds access only if no block is padded or reused.
pub const EXACT_BLOCKS: bool = option_env!("TENREC_EXACT_BLOCKS").is_some();

/// Blocks of up to this length (8 KB) are powers of two, and each thread caches its own.
const MAX_SMALL_LEN: usize = 2048;
/// The maximum number of small blocks of one length that a thread caches, which is under 1 MB in total.
const MAX_SMALL_BLOCKS: usize = 48;
/// The initial capacity of the shared pool (64 MB). It grows only when an evicted length is requested again.
const MIN_CAPACITY: usize = 16 << 20;
/// The maximum capacity (256 MB). More would trade resident memory for fewer page faults on large tensors.
const MAX_CAPACITY: usize = 64 << 20;
/// The maximum number of blocks in the shared pool, which bounds its linear search.
const MAX_BLOCKS: usize = 512;
/// A block is evicted if it is not reused while this many others are freed.
const MAX_AGE: u64 = 2048;
/// Only blocks of at least this length (4 MB) change the capacity. The expiry of one signals the end of a large job.
const LARGE_LEN: usize = 1 << 20;
/// The number of evicted large blocks whose lengths are remembered.
const EVICTION_HISTORY_LEN: usize = MAX_CAPACITY / LARGE_LEN;

struct FreeBlock {
    block: Vec<u32>,
    /// The value of [`Pool::free_count`] when it was freed.
    freed_at: u64,
}

struct Pool {
    /// Oldest first.
    blocks: VecDeque<FreeBlock>,
    total_len: usize,
    capacity: usize,
    free_count: u64,
    /// The lengths of the latest large blocks that were evicted to make room.
    evicted_lens: [usize; EVICTION_HISTORY_LEN],
}

static POOL: Mutex<Pool> = Mutex::new(Pool::new());

fn lock_pool() -> MutexGuard<'static, Pool> {
    loop {
        match POOL.try_lock() {
            Ok(pool) => return pool,
            Err(TryLockError::Poisoned(error)) => return error.into_inner(),
            // A browser's main thread is not allowed to block.
            Err(TryLockError::WouldBlock) if cfg!(target_arch = "wasm32") => std::hint::spin_loop(),
            Err(TryLockError::WouldBlock) => return POOL.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }
}

thread_local! {
    /// Free lists, indexed by the base-2 logarithm of the block length.
    static SMALL_BLOCKS: RefCell<[Vec<Vec<u32>>; MAX_SMALL_LEN.ilog2() as usize + 1]> =
        const { RefCell::new([const { Vec::new() }; _]) };
}

/// Calls `access` with this thread's free list for `len`. Returns `None` if the thread is exiting.
fn with_free_list<T>(len: usize, access: impl FnOnce(&mut Vec<Vec<u32>>) -> Option<T>) -> Option<T> {
    SMALL_BLOCKS.try_with(|lists| access(&mut lists.borrow_mut()[len.ilog2() as usize])).ok()?
}

impl Pool {
    const fn new() -> Pool {
        Pool { blocks: VecDeque::new(), total_len: 0, capacity: MIN_CAPACITY, free_count: 0, evicted_lens: [0; _] }
    }

    /// Removes the most recently freed block of length `len`, which is the most likely to be in the CPU's cache.
    ///
    /// A miss for a large length that was evicted grows the capacity. A miss for any other large length means that
    /// sizes are changing, as when a tensor grows, so the pool shrinks before the process allocates more.
    fn take_block(&mut self, len: usize) -> Option<Vec<u32>> {
        if let Some(index) = self.blocks.iter().rposition(|free| free.block.len() == len) {
            return self.remove_block(index);
        }
        match self.evicted_lens.iter_mut().find(|evicted_len| **evicted_len == len) {
            Some(evicted_len) => self.capacity = MAX_CAPACITY.min(self.capacity + std::mem::take(evicted_len)),
            None if len >= LARGE_LEN => self.evict_down_to(MIN_CAPACITY),
            None => {}
        }
        None
    }

    /// Evicts the oldest blocks until the others have at most `max_len` elements in total.
    fn evict_down_to(&mut self, max_len: usize) {
        while self.total_len > max_len
            && let Some(block) = self.remove_block(0)
        {
            self.record_eviction(block.len());
        }
    }

    fn remove_block(&mut self, index: usize) -> Option<Vec<u32>> {
        let block = self.blocks.remove(index)?.block;
        self.total_len -= block.len();
        Some(block)
    }

    /// Adds `block` and evicts others. Returns whether a large block expired.
    fn insert_block(&mut self, block: Vec<u32>) -> bool {
        if block.len() > self.capacity {
            self.record_eviction(block.len());
            return false;
        }
        self.free_count += 1;
        self.total_len += block.len();
        self.blocks.push_back(FreeBlock { block, freed_at: self.free_count });
        self.evict_down_to(self.capacity);
        let mut has_large_expired = false;
        while let Some(oldest) = self.blocks.front() {
            let is_expired = self.free_count - oldest.freed_at > MAX_AGE;
            if !is_expired && self.blocks.len() <= MAX_BLOCKS {
                break;
            }
            has_large_expired |= is_expired && oldest.block.len() >= LARGE_LEN;
            self.remove_block(0);
        }
        if has_large_expired {
            self.capacity = self.total_len.max(MIN_CAPACITY);
        }
        has_large_expired
    }

    fn record_eviction(&mut self, len: usize) {
        if len >= LARGE_LEN {
            self.evicted_lens.rotate_right(1);
            self.evicted_lens[0] = len;
        }
    }

    fn clear(&mut self) {
        self.blocks.clear();
        self.total_len = 0;
        self.publish_size();
    }

    fn publish_size(&self) {
        POOLED_BYTES.store(4 * self.total_len, Relaxed);
    }
}

/// Returns a block of at least `len` elements, whose contents are arbitrary unless `is_zeroed`. The pages of a new
/// block are left untouched.
pub(crate) fn allocate_block(len: usize, is_zeroed: bool) -> Result<Vec<u32>> {
    let error = || Error::OutOfMemory { bytes: len.saturating_mul(4) };
    let allocate_new = |len| bytemuck::try_zeroed_vec(len).map_err(|()| error());
    let reuse = |mut block: Vec<u32>| {
        if is_zeroed {
            block[..len].fill(0);
        }
        block
    };
    if EXACT_BLOCKS {
        return allocate_new(len);
    }
    if len <= MAX_SMALL_LEN {
        let block_len = len.next_power_of_two();
        return with_free_list(block_len, Vec::pop).map_or_else(|| allocate_new(block_len), |block| Ok(reuse(block)));
    }
    // Eight size classes for each power of two waste at most an eighth.
    let block_len = len.checked_next_multiple_of(1 << (len.ilog2() - 3)).ok_or_else(error)?;
    let mut pool = lock_pool();
    let cached = pool.take_block(block_len);
    pool.publish_size();
    drop(pool);
    let block = match cached {
        Some(block) => reuse(block),
        None => {
            let mut block = allocate_new(block_len).or_else(|_| {
                lock_pool().clear();
                allocate_new(block_len)
            })?;
            advise_huge_pages(bytemuck::cast_slice_mut(&mut block));
            block
        }
    };
    count_allocation(4 * block_len);
    Ok(block)
}

/// Frees a `block` that [`allocate_block`] returned, or an empty one.
pub(crate) fn free_block(block: Vec<u32>) {
    if EXACT_BLOCKS || block.is_empty() {
        return;
    }
    if block.len() <= MAX_SMALL_LEN {
        with_free_list(block.len(), |list| (list.len() < MAX_SMALL_BLOCKS).then(|| list.push(block)));
        return;
    }
    ALLOCATED_BYTES.fetch_sub(4 * block.len(), Relaxed);
    if block.len() > MAX_CAPACITY {
        return;
    }
    let mut pool = lock_pool();
    let has_large_expired = pool.insert_block(block);
    pool.publish_size();
    drop(pool);
    if has_large_expired {
        return_free_pages();
    }
}

/// Returns the shared pool's blocks to the allocator, unless the pool is locked. It never blocks, so a global
/// allocator may call it.
pub fn release_idle_memory() {
    if let Ok(mut pool) = POOL.try_lock() {
        pool.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_only_for_a_length_that_is_requested_after_its_eviction() {
        let (mut pool, len) = (Pool::new(), 2 * MIN_CAPACITY);
        pool.insert_block(vec![0; len]);
        assert!(pool.take_block(len + 1).is_none());
        assert_eq!((pool.total_len, pool.capacity), (0, MIN_CAPACITY));
        assert!(pool.take_block(len).is_none());
        pool.insert_block(vec![0; len]);
        assert_eq!(pool.take_block(len).map(|block| block.len()), Some(len));
    }

    #[test]
    fn shrinks_before_a_new_large_length_is_allocated() {
        let mut pool = Pool { capacity: MAX_CAPACITY, ..Pool::new() };
        (0..3).for_each(|_| _ = pool.insert_block(vec![0; MIN_CAPACITY]));
        assert!(pool.take_block(LARGE_LEN - 1).is_none());
        assert_eq!(pool.total_len, 3 * MIN_CAPACITY);
        assert!(pool.take_block(LARGE_LEN).is_none());
        assert_eq!(pool.total_len, MIN_CAPACITY);
    }
}
