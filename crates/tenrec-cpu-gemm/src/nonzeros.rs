//! Finds the values of `k` that a tile can skip because the LHS is zero there in all its rows.
//!
//! After a ReLU, adjacent pixels have their zeros in mostly the same channels. Zero times a finite weight adds nothing,
//! so skipping changes no result.

use crate::lhs::LhsBlock;
use crate::tile_shape::{TileShape, balance_rows};
use std::ops::Range;
use tenrec_cpu_simd::Scratch;
use tenrec_cpu_simd::prelude::*;

/// The minimum segment length that amortizes the scan for zeros.
pub const MIN_SPARSE_KC: usize = 32;
/// Above this fraction of nonzero values of `k`, following a list is slower than the dense loop.
const MAX_DENSITY: f32 = 0.97;
/// The cost of scanning one `k`, in multiplications of that `k` by one vector of columns.
const SCAN_COST: f32 = 0.3;
/// The cost of the mispredicted branch at the end of a list, in iterations.
const LIST_END_COST: f32 = 3.0;
/// The number of entries past the end of a list that [`build_list`] may overwrite.
const LIST_PADDING: usize = MAX_LANES + 1;

/// For each 4-bit mask, the indices of its set bits, in 16 bits each from the lowest on.
const NIBBLE_INDICES: [u64; 16] = {
    let (mut table, mut index) = ([0; 16], 0);
    while index < 64 {
        let (bits, bit) = (index / 4usize, index % 4);
        if bits >> bit & 1 != 0 {
            table[bits] |= (bit as u64) << (16 * (bits & ((1 << bit) - 1)).count_ones());
        }
        index += 1;
    }
    table
};

/// A list for each tile and segment of an [`LhsBlock`]: a count, followed by each nonzero `k`, which is less than `kc`.
pub struct NonzeroIndices {
    lists: Scratch,
    /// The maximum number of rows in a tile.
    max_mr: usize,
    /// The tile count, the segment count and `kc`.
    dims: [usize; 3],
    total_count: usize,
}

/// Returns a bit for each of `lane_count` values of `k` from `first_k` on, which is set if any of `rows` is
/// nonzero there.
///
/// # Safety
/// Each row is valid for reading those elements.
#[inline(always)]
unsafe fn get_nonzero_mask<S: Isa, const MR: usize>(
    simd: S,
    rows: &[*const f32; MR],
    first_k: usize,
    lane_count: usize,
) -> u64 {
    let mut any = simd.splat_int(0);
    for row in rows {
        // SAFETY: the caller's contract.
        any |= bitcast_to_i32::<S>(unsafe { simd.read_partial(row.add(first_k), lane_count) });
    }
    bitcast_to_f32::<S>(any).simd_eq(0.0).to_bitmask() ^ ((1 << S::LANES) - 1)
}

/// Writes to `to` the list for one segment of a tile whose rows are at `row_offsets` in `data`. Returns its length.
#[inline(always)]
fn build_list<S: Isa, const MR: usize>(
    simd: S,
    data: &[f32],
    row_offsets: &[usize],
    kc: usize,
    to: &mut [u16],
) -> usize {
    assert!(row_offsets.len() <= MR && kc + LIST_PADDING <= to.len());
    let mut rows = [data.as_ptr(); MR];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = data[row_offsets[index.min(row_offsets.len() - 1)]..][..kc].as_ptr();
    }
    // `first_ks` has the first `k` of the current nibble in each 16 bits.
    let (mut count, mut first_ks) = (0, 0);
    let mut append = |bits: u64| {
        for nibble in 0..S::LANES / 4 {
            let bits = (bits >> (4 * nibble)) as usize & 15;
            // SAFETY: `count` is at most the number of elements scanned, and the assertion reserves `LIST_PADDING`
            // more.
            unsafe { to.as_mut_ptr().add(1 + count).cast::<u64>().write_unaligned(NIBBLE_INDICES[bits] + first_ks) };
            (count, first_ks) = (count + bits.count_ones() as usize, first_ks + 0x0004_0004_0004_0004);
        }
    };
    // SAFETY: each row was sliced to `kc` elements.
    unsafe {
        for vector in 0..kc / S::LANES {
            append(get_nonzero_mask(simd, &rows, vector * S::LANES, S::LANES));
        }
        if !kc.is_multiple_of(S::LANES) {
            append(get_nonzero_mask(simd, &rows, kc / S::LANES * S::LANES, kc % S::LANES));
        }
    }
    to[0] = count as u16;
    count
}

/// Writes to `to` the lists for each segment of each tile, consecutively, and returns their total length. Each of
/// `tiles` has a range of rows and the `mr` that divides it.
fn build_lists(level: SimdLevel, lhs: &LhsBlock<'_>, tiles: &[(Range<usize>, usize)], to: &mut [u16]) -> usize {
    dispatch!(level, simd => {
        let (mut index, mut total_count) = (0, 0);
        for row_offsets in tiles.iter().flat_map(|(rows, mr)| lhs.row_offsets()[rows.clone()].chunks((*mr).max(1))) {
            for &segment in lhs.segments() {
                let (data, to) = (&lhs.data()[segment..], &mut to[index..]);
                let count = match row_offsets.len() {
                    ..=4 => build_list::<_, 4>(simd, data, row_offsets, lhs.kc(), to),
                    _ => build_list::<_, { TileShape::MAX_MR }>(simd, data, row_offsets, lhs.kc(), to),
                };
                (index, total_count) = (index + 1 + count, total_count + count);
            }
        }
        total_count
    })
}

impl NonzeroIndices {
    /// Builds the lists for the shortest tiles of `shapes`, if a sample of `lhs` is sparse enough to amortize them.
    /// `shapes` has the shape of each panel that `lhs` is multiplied by.
    pub fn find(level: SimdLevel, lhs: &LhsBlock<'_>, shapes: impl Iterator<Item = TileShape> + Clone) -> Option<Self> {
        let (row_count, segment_count, kc) = (lhs.row_offsets().len(), lhs.segments().len(), lhs.kc());
        let get_max_mr = |shape: TileShape| shape.get_balanced_max_mr(level.register_count());
        (lhs.k_stride() == 1 && kc >= MIN_SPARSE_KC).then_some(())?;
        let max_mr = shapes.clone().filter_map(get_max_mr).min()?;
        let matching_shapes = shapes.filter(|&shape| get_max_mr(shape).is_some());
        let vector_count: usize = matching_shapes.map(|shape| shape.nr_vectors).sum();
        let max_density = MAX_DENSITY - SCAN_COST / vector_count as f32 - LIST_END_COST / kc as f32;
        assert!(kc <= usize::from(u16::MAX) - LIST_PADDING);
        let dims = [row_count.div_ceil(max_mr), segment_count, kc];
        let mut lists = Scratch::new((dims[0] * segment_count * (1 + kc) + LIST_PADDING).div_ceil(2)).ok()?;
        let to = bytemuck::cast_slice_mut(&mut lists);
        // The middle row of a block is often at the edge of an image, which is not representative.
        let first_row = row_count.saturating_sub(max_mr) * 3 / 8;
        let sample_count = build_lists(level, lhs, &[(first_row..row_count.min(first_row + max_mr), max_mr)], to);
        if sample_count as f32 > max_density * (segment_count * kc) as f32 {
            return None;
        }
        // The sample is the whole block if that has one tile.
        let total_count =
            if dims[0] == 1 { sample_count } else { build_lists(level, lhs, &balance_rows(row_count, max_mr), to) };
        Some(NonzeroIndices { lists, max_mr, dims, total_count })
    }

    /// The number of indices in all lists.
    pub fn total_count(&self) -> usize {
        self.total_count
    }

    /// The maximum number of rows in a tile.
    pub fn max_mr(&self) -> usize {
        self.max_mr
    }

    /// Whether `shape` has microkernels for the tiles of these lists.
    pub fn matches_shape(&self, level: SimdLevel, shape: TileShape) -> bool {
        shape.get_balanced_max_mr(level.register_count()) >= Some(self.max_mr)
    }

    /// Returns the address of the first list. Panics unless `dims` are the tile count, segment count and `kc` of the
    /// lists.
    pub fn get_first_list(&self, dims: [usize; 3]) -> *const u16 {
        assert!(dims == self.dims);
        self.lists.as_ptr().cast()
    }
}
