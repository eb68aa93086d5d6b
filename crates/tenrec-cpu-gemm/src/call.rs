//! The checked arguments of a microkernel call. The microkernel's memory safety rests on the checks in this file.

use crate::lhs::LhsBlock;
use crate::nonzeros::NonzeroIndices;
use crate::tile_shape::TileShape;
use tenrec_cpu_simd::{MatrixViewMut, PrefetchHints, SimdLevel};
use tenrec_cpu_stage::BoundEpilogue;

/// The operands of one microkernel call, which multiplies a block of the LHS by one panel of the RHS.
pub struct MicrokernelArgs<'a> {
    pub lhs: &'a LhsBlock<'a>,
    /// The only values of `k` to visit, or `None` to visit all. It requires a packed panel.
    pub nonzeros: Option<&'a NonzeroIndices>,
    pub rhs: &'a [f32],
    /// The distance in `rhs` between consecutive iterations, in elements.
    pub rhs_stride: usize,
    pub prefetch_hints: PrefetchHints,
    /// Whether the product is added to the output instead of overwriting it.
    pub accumulate: bool,
    /// Whether a tile of one row may sum several parts of `k` concurrently. That changes its rounding, so it requires
    /// that no partition could put the row in a taller tile.
    pub splits_k: bool,
    pub epilogue: &'a BoundEpilogue<'a>,
    /// The row and column of the first output in the submatrix that `epilogue` is bound to.
    pub origin: [usize; 2],
}

/// Arguments and an output for which every access of the microkernel is in bounds.
pub struct CheckedCall<'a> {
    level: SimdLevel,
    shape: TileShape,
    args: &'a MicrokernelArgs<'a>,
    out: MatrixViewMut<'a>,
}

impl<'a> CheckedCall<'a> {
    /// Panics unless all of these hold:
    ///
    /// - `args.rhs` has `shape.nr_vectors` whole vectors for each iteration.
    /// - If `shape.kr > 1`, segments are contiguous, and `kr` divides their length or is the lane count.
    /// - If there are `args.nonzeros`, segments are contiguous and the panel is packed.
    /// - `out` has one row for each row of `args.lhs`, and ends within the tile's last vector.
    /// - `args.epilogue` covers `out`.
    #[inline]
    pub fn new(level: SimdLevel, shape: TileShape, args: &'a MicrokernelArgs<'a>, out: MatrixViewMut<'a>) -> Self {
        let (lane_count, lhs, TileShape { kr, nr_vectors }) = (level.tile_lane_count(), args.lhs, shape);
        let iteration_count = lhs.segments().len() * shape.count_iterations(lhs.kc());
        let tile_width = nr_vectors.div_ceil(kr) * lane_count;
        assert!((iteration_count - 1) * args.rhs_stride + nr_vectors * lane_count <= args.rhs.len());
        assert!(kr == 1 || (lhs.k_stride() == 1 && (kr == lane_count || lhs.kc() & (kr - 1) == 0)));
        assert!(args.nonzeros.is_none() || (lhs.k_stride() == 1 && args.rhs_stride == nr_vectors * lane_count));
        assert!(out.row_count() == lhs.row_offsets().len());
        assert!(out.width() <= tile_width && out.width() + lane_count > tile_width);
        assert!(args.epilogue.covers(args.origin[0] + out.row_count(), args.origin[1] + out.width()));
        CheckedCall { level, shape, args, out }
    }

    #[inline]
    pub fn into_parts(self) -> (SimdLevel, TileShape, &'a MicrokernelArgs<'a>, MatrixViewMut<'a>) {
        (self.level, self.shape, self.args, self.out)
    }
}
