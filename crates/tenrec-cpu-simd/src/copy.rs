//! Vectorized copies: contiguous, strided and transposing.

use crate::dispatch;
use crate::isa::{F32s, Isa, MAX_LANES, get_lane_count};
use crate::level::SimdLevel;
use crate::ranges::chunk_range;
use crate::views::{InputView, MatrixViewMut};
use fearless_simd::prelude::*;
use smallvec::SmallVec;
use std::ops::Range;
use tenrec_core::{Axis, Layout};

/// The minimum element count for which a call of `memcpy` is faster than an inline loop.
const MIN_MEMCPY_LEN: usize = 512;

/// Copies the first `to.len()` elements of `from` to `to`.
#[inline(always)]
pub fn copy_slice<S: Isa>(simd: S, from: &[f32], to: &mut [f32]) {
    let from = &from[..to.len()];
    if to.len() >= MIN_MEMCPY_LEN {
        return to.copy_from_slice(from);
    }
    map_slices(
        simd,
        [from],
        to,
        #[inline(always)]
        |[elements]| elements,
    );
}

/// Sets all of `to` to `value`.
#[inline(always)]
pub fn fill_slice<S: Isa>(simd: S, value: f32, to: &mut [f32]) {
    map_slices(
        simd,
        [],
        to,
        #[inline(always)]
        |[]| simd.splat(value),
    );
}

/// Sets each vector of `to` to `body` of the vectors at the same offset in `from`. The last two vectors may overlap.
#[inline(always)]
pub fn map_slices<S: Isa, const N: usize>(
    simd: S,
    from: [&[f32]; N],
    to: &mut [f32],
    body: impl Fn([F32s<S>; N]) -> F32s<S>,
) {
    let len = to.len();
    assert!(from.iter().all(|from| from.len() >= len));
    macro_rules! map_vector {
        ($offset:expr, $lane_count:expr) => {{
            let mut values = [simd.splat(0.0); N];
            // SAFETY: every slice has `len` elements, and no access goes past them.
            unsafe {
                for i in 0..N {
                    values[i] = simd.read_partial(from[i].as_ptr().add($offset), $lane_count);
                }
                simd.write_partial(to.as_mut_ptr().add($offset), $lane_count, body(values));
            }
        }};
    }
    if len >= S::LANES {
        let mut offset = 0;
        while offset < len - S::LANES {
            map_vector!(offset, S::LANES);
            offset += S::LANES;
        }
        // The last vector overlaps the previous one, so that it needs no mask.
        map_vector!(len - S::LANES, S::LANES);
    } else if len > 0 {
        map_vector!(0, len);
    }
}

/// Copies the rows of `to` from rows that start `stride` elements apart in `from`.
pub fn copy_rows(level: SimdLevel, from: &[f32], stride: usize, mut to: MatrixViewMut<'_>) {
    dispatch!(level, simd => {
        for row in 0..to.row_count() {
            if let [value] = to.row_mut(row) {
                *value = from[row * stride];
            } else {
                copy_slice(simd, &from[row * stride..], to.row_mut(row));
            }
        }
    })
}

/// Sets `out[i]` to the element of `source` at `layout.get_offset(first_index + i)`.
pub fn copy_strided(level: SimdLevel, source: InputView<'_>, layout: &Layout, first_index: usize, out: &mut [f32]) {
    let (inner, outer) = layout.axes().split_last().unwrap_or((&Axis { len: 1, stride: 1 }, &[]));
    macro_rules! copy_runs {
        (|$offset:ident, $to:ident| $body:expr) => {
            for_each_inner_run(
                source,
                layout.offset(),
                (outer, inner),
                first_index,
                out,
                #[inline(always)]
                |$offset, $to| $body,
            )
        };
    }
    dispatch!(level, simd => match inner.stride {
        0 => copy_runs!(|offset, to| fill_slice(simd, source.data[offset], to)),
        1 => copy_runs!(|offset, to| copy_slice(simd, &source.data[offset..], to)),
        -1 => copy_runs!(|offset, to| {
            let from = &source.data[offset + 1 - to.len()..=offset];
            to.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from);
        }),
        2 => copy_runs!(|offset, to| copy_every_nth::<2>(&source.data[offset..], to)),
        3 => copy_runs!(|offset, to| copy_every_nth::<3>(&source.data[offset..], to)),
        4 => copy_runs!(|offset, to| copy_every_nth::<4>(&source.data[offset..], to)),
        stride => copy_runs!(|offset, to| {
            let get_offset = |index: usize| offset.wrapping_add_signed(index as isize * stride);
            to.iter_mut().enumerate().for_each(|(index, to)| *to = source.data[get_offset(index)]);
        }),
    })
}

/// Sets `to[i]` to `from[i * STRIDE]`. The constant stride lets the compiler use shuffles.
#[inline(always)]
fn copy_every_nth<const STRIDE: usize>(from: &[f32], to: &mut [f32]) {
    if let [remaining @ .., last] = to {
        *last = from[remaining.len() * STRIDE];
        remaining.iter_mut().zip(from.as_chunks::<STRIDE>().0).for_each(|(to, from)| *to = from[0]);
    }
}

/// Splits `out` into runs along the `inner` axis, and calls `copy_run` with the offset of each in `source.data`.
#[inline(always)]
fn for_each_inner_run(
    source: InputView<'_>,
    offset: usize,
    (outer, inner): (&[Axis], &Axis),
    first_index: usize,
    mut out: &mut [f32],
    copy_run: impl Fn(usize, &mut [f32]),
) {
    let (middle, outer) = outer.split_last().unwrap_or((&Axis { len: 1, stride: 0 }, &[]));
    let (mut remaining, mut inner_start) = (first_index / inner.len, first_index % inner.len);
    let mut row = remaining % middle.len;
    remaining /= middle.len;
    let mut base = offset.wrapping_sub(source.start);
    let mut coordinates = SmallVec::<usize, 4>::new();
    for axis in outer.iter().rev() {
        coordinates.push(remaining % axis.len);
        base = base.wrapping_add_signed((remaining % axis.len) as isize * axis.stride);
        remaining /= axis.len;
    }
    loop {
        while row < middle.len {
            let to;
            (to, out) = out.split_at_mut(out.len().min(inner.len - inner_start));
            copy_run(base.wrapping_add_signed(row as isize * middle.stride + inner_start as isize * inner.stride), to);
            if out.is_empty() {
                return;
            }
            (row, inner_start) = (row + 1, 0);
        }
        row = 0;
        for (coordinate, axis) in coordinates.iter_mut().zip(outer.iter().rev()) {
            *coordinate += 1;
            base = base.wrapping_add_signed(axis.stride);
            if *coordinate < axis.len {
                break;
            }
            *coordinate = 0;
            base = base.wrapping_add_signed(-(axis.len as isize) * axis.stride);
        }
    }
}

/// Sets element `(row, column)` of `to` to `from[column * stride + row]`.
pub fn transpose_matrix(level: SimdLevel, from: &[f32], stride: usize, mut to: MatrixViewMut<'_>) {
    /// The output rows in one cache block. More rows reuse source cache lines better and touch more pages.
    const BLOCK_ROWS: usize = 64;
    if !cfg!(target_arch = "wasm32") && to.row_stride() == to.width() && (2..=4).contains(&to.width()) {
        return dispatch!(level, _simd => match to.width() {
            2 => interleave_rows::<2>(from, stride, to.into_slice()),
            3 => interleave_rows::<3>(from, stride, to.into_slice()),
            _ => interleave_rows::<4>(from, stride, to.into_slice()),
        });
    }
    dispatch!(level, simd => {
        for block in chunk_range(0..to.row_count(), BLOCK_ROWS) {
            for columns in chunk_range(0..to.width(), get_lane_count(simd)) {
                for rows in chunk_range(block.clone(), get_lane_count(simd)) {
                    transpose_tile(simd, from, stride, &mut to, rows, columns.clone());
                }
            }
        }
    })
}

/// Sets `to[i * COUNT + row]` to `from[row * stride + i]`. The constant `COUNT` lets the compiler use shuffles.
#[inline(always)]
fn interleave_rows<const COUNT: usize>(from: &[f32], stride: usize, to: &mut [f32]) {
    let (groups, _) = to.as_chunks_mut::<COUNT>();
    assert!((COUNT - 1) * stride + groups.len() <= from.len());
    for (index, group) in groups.iter_mut().enumerate() {
        for (row, element) in group.iter_mut().enumerate() {
            // SAFETY: the assertion covers every `row` and `index`.
            *element = unsafe { *from.get_unchecked(row * stride + index) };
        }
    }
}

/// Transposes up to `LANES` by `LANES` elements in registers, by `log2(LANES)` rounds of interleaving.
#[inline(always)]
fn transpose_tile<S: Isa>(
    simd: S,
    from: &[f32],
    stride: usize,
    to: &mut MatrixViewMut<'_>,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let from = &from[columns.start * stride + rows.start..][..(columns.len() - 1) * stride + rows.len()];
    let mut to = to.submatrix(rows.clone(), columns.clone());
    let mut tile = [simd.splat(0.0); MAX_LANES];
    for (column, vector) in tile.iter_mut().enumerate().take(S::LANES) {
        // SAFETY: `from` was sliced to hold `rows.len()` elements for each column.
        *vector = unsafe { simd.read_partial(from.as_ptr().add(column.min(columns.len() - 1) * stride), rows.len()) };
    }
    for _ in 0..S::LANES.ilog2() {
        let previous = tile;
        for i in 0..S::LANES / 2 {
            (tile[2 * i], tile[2 * i + 1]) = previous[i].interleave(previous[i + S::LANES / 2]);
        }
    }
    for (row, vector) in tile.iter().enumerate().take(S::LANES) {
        if row < rows.len() {
            simd.store(to.row_mut(row), *vector);
        }
    }
}

/// Zero-extends each byte of `from` into `to`, after clamping it to `max_value`.
pub fn widen_bytes(level: SimdLevel, from: &[u8], to: &mut [u32], max_value: u8) {
    dispatch!(level, _simd => to.iter_mut().zip(from).for_each(|(to, from)| *to = u32::from(max_value.min(*from))));
}

/// Writes the low byte of each element of `from` to `to`.
pub fn narrow_to_bytes(level: SimdLevel, from: &[u32], to: &mut [u8]) {
    dispatch!(level, _simd => to.iter_mut().zip(from).for_each(|(to, from)| *to = *from as u8));
}
