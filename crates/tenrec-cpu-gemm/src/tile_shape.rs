//! The shapes of the microkernel's register tile.

use std::ops::Range;
use tenrec_cpu_simd::SimdLevel;

/// The width of a register tile, and of the panel of the RHS that it multiplies.
///
/// With `kr > 1`, a vector holds `kr` consecutive values of `k` for `lane_count / kr` columns, and the partial sums are
/// added horizontally at the end. That fills the lanes when the RHS has few columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TileShape {
    /// The number of values of `k` in one iteration: a power of two up to the lane count.
    pub kr: usize,
    /// The number of accumulator vectors in each row of the tile.
    pub nr_vectors: usize,
}

impl TileShape {
    /// Returns the number of panels that `vector_count` vectors of columns are evenly divided into.
    pub fn count_panels(level: SimdLevel, vector_count: usize) -> usize {
        if level.register_count() >= 32 {
            vector_count.div_ceil(4)
        } else if level.has_avx2() {
            // A tile of 4 by 3 vectors needs fewer loads than one of 6 by 2, and more of its columns of the LHS are zero.
            vector_count.div_ceil(3)
        } else {
            // A tile of one vector is slow, so an odd vector joins the last panel.
            (vector_count / 2).max(vector_count.min(1))
        }
    }

    /// The maximum of [`TileShape::get_balanced_max_mr`] over all shapes.
    pub const MAX_MR: usize = 6;

    /// Returns the maximum `mr` if this is one of the common shapes, which have a microkernel for every `mr` up to it.
    /// Their rows are [balanced](balance_rows), so that no tile has too few accumulators to hide the FMA latency.
    pub const fn get_balanced_max_mr(self, register_count: usize) -> Option<usize> {
        match (self.kr, self.nr_vectors, register_count) {
            (1, 2.., 32..) | (1, 2, 16..) => Some(Self::MAX_MR),
            (1, 3, 16..) | (1, 2, _) => Some(4),
            (1, 3, _) => Some(3),
            _ => None,
        }
    }

    /// Returns the shapes with `kr > 1` that have microkernels.
    pub fn list_k_folded(level: SimdLevel) -> impl Iterator<Item = TileShape> {
        let lane_count = level.tile_lane_count();
        [(2, 3), (4, 1), (4, 2), (lane_count, 1), (lane_count, 3)]
            .into_iter()
            .map(|(kr, nr_vectors)| TileShape { kr, nr_vectors })
    }

    /// Whether this shape with `kr > 1` can compute `width` columns from segments of `kc` elements. A partial last
    /// iteration is masked only if `kr` is the lane count.
    pub fn supports(self, width: usize, kc: usize, lane_count: usize) -> bool {
        let columns = self.nr_vectors * lane_count / self.kr;
        width <= columns
            && width.div_ceil(lane_count) == columns.div_ceil(lane_count)
            && (kc.is_multiple_of(self.kr) || self.kr == lane_count)
    }

    /// Returns the number of microkernel iterations for a segment of `kc` elements.
    #[inline]
    pub fn count_iterations(self, kc: usize) -> usize {
        (kc + self.kr - 1) >> self.kr.trailing_zeros()
    }

    /// Returns the cost of one row of a tile, in vector multiply-adds, for `segment_count` segments of `kc` elements.
    pub fn estimate_row_fmas(self, kc: usize, segment_count: usize, lane_count: usize) -> f64 {
        // A tile of one vector is bound by its loads and not by its multiplications.
        let iteration_cost = if self.nr_vectors > 1 {
            self.nr_vectors as f64
        } else if self.kr == lane_count {
            2.0
        } else {
            1.2
        };
        (segment_count * kc.div_ceil(self.kr)) as f64 * iteration_cost
            + f64::from(self.kr.ilog2()) * (1 + self.nr_vectors) as f64
    }
}

/// Covers `row_count` rows with the fewest tiles of at most `max_mr` rows, whose heights differ by at most 1. Returns
/// the rows and the `mr` of the taller tiles, and of the shorter ones.
pub fn balance_rows(row_count: usize, max_mr: usize) -> [(Range<usize>, usize); 2] {
    let tile_count = row_count.div_ceil(max_mr);
    let mr = if row_count > tile_count * (max_mr - 1) { max_mr } else { row_count.div_ceil(tile_count) };
    let split = (row_count - tile_count * (mr - 1)) * mr;
    [(0..split, mr), (split..row_count, mr - 1)]
}
