//! Arithmetic on index ranges.

use std::ops::Range;

/// Returns the element offsets of `rows`, where each row has `len` elements.
#[inline(always)]
pub fn scale_range(rows: &Range<usize>, len: usize) -> Range<usize> {
    rows.start * len..rows.end * len
}

/// Splits `range` into chunks of `len` indices. The last chunk may be shorter.
#[inline(always)]
pub fn chunk_range(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let mut remaining = range;
    std::iter::from_fn(move || {
        let chunk = remaining.start..remaining.end.min(remaining.start.saturating_add(len));
        remaining.start = chunk.end;
        (!chunk.is_empty()).then_some(chunk)
    })
}

/// Splits `range` at the multiples of `period`. Yields the index of each period and the range relative to its start,
/// such as an image of a batch and rows of that image.
#[inline(always)]
pub fn split_by_period(range: Range<usize>, period: usize) -> impl Iterator<Item = (usize, Range<usize>)> + Clone {
    (range.start / period..range.end.div_ceil(period)).map(move |index| {
        let base = index * period;
        (index, range.start.max(base) - base..(range.end - base).min(period))
    })
}

/// Returns part `index` of `0..len`, which is split into `part_count` nearly equal parts.
#[inline]
pub fn partition_range(index: usize, part_count: usize, len: usize) -> Range<usize> {
    let get_boundary = |index: usize| (index as u64 * len as u64 / part_count as u64) as usize;
    get_boundary(index)..get_boundary(index + 1)
}
