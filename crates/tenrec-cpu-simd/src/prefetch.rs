//! Software prefetching from the inner loop of the GEMM microkernel.
//!
//! A model's weights and its larger activations do not fit in L2, and are reused too few times to amortize the cache
//! misses. So a GEMM prefetches what its thread reads next.

use crate::hardware::prefetch;
use crate::isa::MAX_LANES;
use std::ops::Range;

/// Prefetches all of `items`.
pub fn prefetch_slice<T>(items: &[T]) {
    let Range { start, end } = items.as_ptr_range();
    (start.addr()..end.addr()).step_by(4 * MAX_LANES).for_each(prefetch);
}

/// A range of memory that is only prefetched and never dereferenced, so it may have been freed.
#[derive(Clone, Copy, Default)]
pub struct AddressRange {
    /// The address of its first byte.
    pub address: usize,
    /// Its length in 32-bit elements.
    pub len: usize,
}

impl AddressRange {
    /// The memory of `elements`.
    #[inline]
    pub fn from_slice(elements: &[f32]) -> AddressRange {
        AddressRange { address: elements.as_ptr().addr(), len: elements.len() }
    }

    /// Returns at most `len` elements, starting at element `offset`.
    #[inline]
    pub fn get_subrange(self, offset: usize, len: usize) -> AddressRange {
        AddressRange { address: self.address.wrapping_add(4 * offset), len: len.min(self.len.saturating_sub(offset)) }
    }

    /// Splits it into `part_count` equal parts, and returns `parts` of them.
    #[inline]
    pub fn get_fraction(self, parts: &Range<usize>, part_count: usize) -> AddressRange {
        let part_len = self.len as f64 / part_count as f64;
        self.get_subrange((part_len * parts.start as f64) as usize, (part_len * parts.len() as f64) as usize)
    }
}

/// The memory that a thread accesses after its current kernel.
#[derive(Clone, Copy, Default)]
pub struct PrefetchHints {
    /// The weights of the next kernels, in order of use.
    pub weights: [AddressRange; 2],
    /// The input rows that are read next, and the output rows that are written next.
    pub activations: [AddressRange; 2],
}

impl PrefetchHints {
    /// Returns the prefetch hints for `rows` out of `row_count`. Weights are prefetched only when `rows.end ==
    /// row_count`, so that they do not evict the weights in use.
    #[inline]
    pub fn slice_for_rows(self, rows: Range<usize>, row_count: usize) -> PrefetchHints {
        let weights = if rows.end == row_count { self.weights } else { Default::default() };
        PrefetchHints {
            weights,
            activations: self
                .activations
                .map(|range| if range.len > 0 { range.get_fraction(&rows, row_count) } else { range }),
        }
    }
}

/// Spreads the prefetches of a [`PrefetchHints`] evenly over the iterations of a microkernel.
pub struct Prefetcher {
    /// The position in the current range. The inner loop advances a copy and writes it back.
    pub cursor: PrefetchCursor,
    /// The end address of the current range.
    end: usize,
    pending_ranges: std::array::IntoIter<AddressRange, 4>,
    /// A cached address, which is prefetched once all ranges are done. That keeps the inner loop free of branches.
    idle_address: usize,
}

/// The state of a [`Prefetcher`] that an inner loop keeps in registers.
#[derive(Clone, Copy)]
pub struct PrefetchCursor {
    address: usize,
    step_bytes: usize,
}

impl PrefetchCursor {
    /// Issues one prefetch and moves to the next address.
    #[inline(always)]
    pub fn advance(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step_bytes);
    }
}

impl Prefetcher {
    /// Prefetches as much of the hints as `iteration_count` iterations allow, at one cache line each. `current` is
    /// memory that the microkernel is reading.
    #[inline]
    pub fn new(
        PrefetchHints { weights, activations }: PrefetchHints,
        iteration_count: usize,
        current: &[f32],
    ) -> Prefetcher {
        let ranges = [weights[0], weights[1], activations[0], activations[1]];
        let total_len: usize = ranges.iter().map(|range| range.len).sum();
        // A range is overrun until the end of a tile, so the step covers 5 bytes for each 4-byte element.
        let step_bytes =
            if total_len == 0 { 0 } else { (5 * total_len).div_ceil(iteration_count.max(1)).min(4 * MAX_LANES) };
        Prefetcher {
            cursor: PrefetchCursor { address: 0, step_bytes },
            end: 0,
            pending_ranges: ranges.into_iter(),
            idle_address: current.as_ptr().addr(),
        }
    }

    /// Moves to the next range if the cursor has passed the end of the current one. Call it between tiles.
    #[inline(always)]
    pub fn select_next_range(&mut self) {
        if self.cursor.address >= self.end {
            (self.cursor, self.end) = match self.pending_ranges.find(|range| range.len > 0) {
                None => (PrefetchCursor { address: self.idle_address, step_bytes: 0 }, usize::MAX),
                Some(AddressRange { address, len }) => {
                    (PrefetchCursor { address, ..self.cursor }, address.wrapping_add(4 * len))
                }
            };
        }
    }
}
