//! Assigns offsets in the arena, the single allocation that holds a run's intermediate values.
//!
//! All offsets and lengths are in 32-bit elements. The free blocks are few, so they are searched linearly.

use std::ops::Range;

/// While the arena is at most this long (8 MB), a block is reused only for a value of the same length. Each thread then
/// writes the cache lines that it wrote before, instead of taking them from another core.
const MAX_SMALL_ARENA_LEN: usize = 2 << 20;

/// A best-fit allocator with deferred coalescing.
#[derive(Default)]
pub struct ArenaAllocator {
    len: usize,
    /// The blocks that were freed since the last coalescing, in the order of freeing.
    recent_blocks: Vec<Range<usize>>,
    /// The coalesced free blocks, in ascending order. No two are adjacent.
    free_blocks: Vec<Range<usize>>,
}

impl ArenaAllocator {
    /// The length that the arena needs for all allocations so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns a block of `len` elements that overlaps no allocated block.
    pub fn allocate(&mut self, len: usize) -> Range<usize> {
        let offset = match self.recent_blocks.iter().rposition(|block| block.len() == len) {
            Some(index) => self.recent_blocks.remove(index).start,
            None if self.len.saturating_add(len) <= MAX_SMALL_ARENA_LEN => self.len,
            None => self.take_best_fit(len),
        };
        // A length that saturates fails when the arena is allocated.
        let block = offset..offset.saturating_add(len);
        self.len = self.len.max(block.end);
        block
    }

    /// Frees a `block` that [`ArenaAllocator::allocate`] returned.
    pub fn free(&mut self, block: Range<usize>) {
        self.recent_blocks.push(block);
    }

    /// Returns the offset of the shortest free block that has `len` elements, or else of the free space at the end.
    fn take_best_fit(&mut self, len: usize) -> usize {
        while let Some(block) = self.recent_blocks.pop() {
            self.insert_coalesced(block);
        }
        let blocks = || self.free_blocks.iter().enumerate();
        let best_fit = blocks().filter(|(_, block)| block.len() >= len).min_by_key(|(_, block)| block.len());
        let Some((index, _)) = best_fit.or(blocks().next_back().filter(|(_, block)| block.end == self.len)) else {
            return self.len;
        };
        let block = self.free_blocks.remove(index);
        if block.len() > len {
            self.free_blocks.insert(index, block.start + len..block.end);
        }
        block.start
    }

    fn insert_coalesced(&mut self, mut block: Range<usize>) {
        let mut index = self.free_blocks.partition_point(|other| other.start < block.start);
        if self.free_blocks.get(index).is_some_and(|next| next.start == block.end) {
            block.end = self.free_blocks.remove(index).end;
        }
        if index > 0 && self.free_blocks[index - 1].end == block.start {
            index -= 1;
            block.start = self.free_blocks.remove(index).start;
        }
        self.free_blocks.insert(index, block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_arena_reuses_the_latest_block_of_the_same_length() {
        let mut arena = ArenaAllocator::default();
        let blocks = [64, 64, 128].map(|len| arena.allocate(len));
        blocks.iter().for_each(|block| arena.free(block.clone()));
        assert_eq!([arena.allocate(64), arena.allocate(96)], [64..128, 256..352]);
    }

    #[test]
    fn follows_the_live_length_when_each_value_is_longer_than_the_last() {
        let mut arena = ArenaAllocator::default();
        let mut previous = arena.allocate(1024);
        for step in 2..30_000 {
            let next = arena.allocate(1024 * step);
            arena.free(std::mem::replace(&mut previous, next));
            assert!(arena.len() <= MAX_SMALL_ARENA_LEN + 3 * previous.len(), "step {step}: {}", arena.len());
        }
    }

    #[test]
    fn random_blocks_never_overlap_and_take_at_most_twice_their_peak() {
        let (mut arena, mut rng) = (ArenaAllocator::default(), fastrand::Rng::with_seed(0));
        let (mut live, mut peak_len) = (Vec::<Range<usize>>::new(), 0);
        for _ in 0..30_000 {
            let block = arena.allocate(16 * (rng.usize(1..=1 << 16) >> rng.usize(0..12)).max(1));
            assert!(live.iter().all(|other| other.end <= block.start || block.end <= other.start));
            live.push(block);
            peak_len = peak_len.max(live.iter().map(Range::len).sum());
            if live.len() > 40 {
                arena.free(live.swap_remove(rng.usize(..live.len())));
            }
        }
        assert!(arena.len() <= MAX_SMALL_ARENA_LEN + 2 * peak_len, "{} for a peak of {peak_len}", arena.len());
    }
}
