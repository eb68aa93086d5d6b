//! The idle buffers of a device, which are kept for reuse.

use crate::driver::{BufferId, TextureSize};
use rustc_hash::FxHashMap;

/// The maximum total size (256 MB) of the idle buffers, unless a repeated schedule needs more.
const BASE_CAPACITY_BYTES: u64 = 256 << 20;
/// The limit (1 GB) to which a repeated schedule can raise the capacity.
const MAX_CAPACITY_BYTES: u64 = 1 << 30;
/// A raised capacity expires after this many runs that do not need it.
const RAISED_CAPACITY_RUN_COUNT: u32 = 256;
/// The maximum number of idle buffers. Each has a fixed overhead in the driver, however small it is.
const MAX_IDLE_BUFFERS: usize = 4096;

struct IdleBuffer {
    id: BufferId,
    /// Increases in the order in which buffers become idle.
    sequence_number: u64,
}

#[derive(Default)]
pub(super) struct BufferPool {
    /// The buffers of each size, least recently released first.
    free_lists: FxHashMap<TextureSize, Vec<IdleBuffer>>,
    size_bytes: u64,
    buffer_count: usize,
    next_sequence_number: u64,
    /// The capacity that a repeated schedule has requested, and the number of runs until that request expires.
    requested_bytes: u64,
    remaining_run_count: u32,
    /// The application's buffers that no tensor uses any longer. They are never reused.
    discarded_ids: Vec<BufferId>,
}

impl BufferPool {
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn capacity_bytes(&self) -> u64 {
        self.requested_bytes.clamp(BASE_CAPACITY_BYTES, MAX_CAPACITY_BYTES)
    }

    /// Records a run that would like `requested_bytes` to stay idle for its next repetition.
    pub fn record_run(&mut self, requested_bytes: u64) {
        if requested_bytes >= self.requested_bytes || self.remaining_run_count == 0 {
            (self.requested_bytes, self.remaining_run_count) = (requested_bytes, RAISED_CAPACITY_RUN_COUNT);
        }
        self.remaining_run_count -= 1;
    }

    /// Removes and returns the most recently released buffer of `size` whose id satisfies `is_acceptable`.
    pub fn take_buffer(&mut self, size: TextureSize, is_acceptable: impl Fn(BufferId) -> bool) -> Option<BufferId> {
        let list = self.free_lists.get_mut(&size)?;
        let buffer = list.remove(list.iter().rposition(|buffer| is_acceptable(buffer.id))?);
        self.size_bytes -= size.size_bytes();
        self.buffer_count -= 1;
        Some(buffer.id)
    }

    pub fn release_buffer(&mut self, size: TextureSize, id: BufferId) {
        self.free_lists.entry(size).or_default().push(IdleBuffer { id, sequence_number: self.next_sequence_number });
        self.size_bytes += size.size_bytes();
        self.buffer_count += 1;
        self.next_sequence_number += 1;
    }

    pub fn discard_buffer(&mut self, id: BufferId) {
        self.discarded_ids.push(id);
    }

    /// Removes the least recently released buffers until the pool is within `max_bytes` and [`MAX_IDLE_BUFFERS`].
    /// Returns those and the discarded ones, for the caller to destroy.
    pub fn shrink_to(&mut self, max_bytes: u64) -> Vec<BufferId> {
        let mut removed_ids = std::mem::take(&mut self.discarded_ids);
        while self.size_bytes > max_bytes || self.buffer_count > MAX_IDLE_BUFFERS {
            let lists = self.free_lists.iter_mut().filter(|(_, list)| !list.is_empty());
            let (size, list) = lists.min_by_key(|(_, list)| list[0].sequence_number).expect("the pool is not empty");
            removed_ids.push(list.remove(0).id);
            self.size_bytes -= size.size_bytes();
            self.buffer_count -= 1;
        }
        removed_ids
    }
}
