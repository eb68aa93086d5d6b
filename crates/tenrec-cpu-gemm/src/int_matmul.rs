//! The stage for a matrix multiplication of 32-bit integers, whose sums wrap.

use crate::matmul::get_product_dims;
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, Scratch, chunk_range, copy_rows, split_by_period, transpose_matrix};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The rows of the register tile.
const MR: usize = 4;
/// The vectors in each row of the register tile.
const NR_VECTORS: usize = 2;

/// A batch of integer products. Each stage row is a row of one of them.
pub struct IntMatMulStage {
    level: SimdLevel,
    /// The number of matrices in each operand, which is 1 if it is broadcast.
    batches: [usize; 2],
    /// `[m, k, n]` of each product.
    dims: [usize; 3],
    transposed: [bool; 2],
}

impl IntMatMulStage {
    /// Creates the stage for operands of the shapes `lhs` and `rhs`.
    pub fn new(level: SimdLevel, [lhs, rhs]: [[usize; 3]; 2], transposed: [bool; 2]) -> IntMatMulStage {
        let dims = get_product_dims([lhs, rhs], transposed);
        IntMatMulStage { level, batches: [lhs[0], rhs[0]], dims, transposed }
    }

    fn get_panel_width(&self) -> usize {
        NR_VECTORS * self.level.lane_count()
    }

    /// Writes to `out` the products of `panel`, which is `k` rows of `NR_VECTORS` vectors, with the rows of the matrix
    /// `lhs` from `first_row` on.
    #[inline(always)]
    fn multiply_panel<S: Isa>(
        &self,
        simd: S,
        lhs: &[f32],
        first_row: usize,
        panel: &[f32],
        mut out: MatrixViewMut<'_>,
    ) {
        let [m, k, _] = self.dims;
        let [row_stride, k_stride] = if self.transposed[0] { [1, m] } else { [k, 1] };
        assert!(lhs.len() >= m * k && first_row + out.row_count() <= m && panel.len() == k * NR_VECTORS * S::LANES);
        for rows in chunk_range(0..out.row_count(), MR) {
            // A short tile repeats its last row.
            let offsets: [_; MR] =
                std::array::from_fn(|row| (first_row + (rows.start + row).min(rows.end - 1)) * row_stride);
            let mut tile = [[simd.splat_int(0); NR_VECTORS]; MR];
            for (step, rhs_row) in panel.chunks_exact(NR_VECTORS * S::LANES).enumerate() {
                for (sums, offset) in tile.iter_mut().zip(offsets) {
                    // SAFETY: the assertion covers every row and `step`.
                    let factor =
                        bitcast_to_i32::<S>(simd.splat(unsafe { *lhs.get_unchecked(offset + step * k_stride) }));
                    for (v, sum) in sums.iter_mut().enumerate() {
                        *sum += factor * bitcast_to_i32::<S>(simd.load(&rhs_row[v * S::LANES..]));
                    }
                }
            }
            for (row, sums) in rows.zip(tile) {
                for (to, sum) in out.row_mut(row).chunks_mut(S::LANES).zip(sums) {
                    simd.store(to, bitcast_to_f32::<S>(sum));
                }
            }
        }
    }
}

impl Stage for IntMatMulStage {
    fn name(&self) -> String {
        let [m, k, n] = self.dims;
        format!("IntMatMul {} x [{m}, {k}] x [{k}, {n}]", self.batches[0].max(self.batches[1]))
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let ([m, k, n], panel_width) = (self.dims, self.get_panel_width());
        let rows = self.batches[0].max(self.batches[1]) * m;
        // An integer multiplication and addition take about as long as three fused float ones.
        let ns = rows as f64 * (k * n.div_ceil(panel_width) * NR_VECTORS) as f64 * 3.0 * costs.vector_fma_ns;
        StageSpec {
            row_alignment: MR,
            column_splits: (panel_width..n).step_by(panel_width).collect(),
            is_tiling_invariant: true,
            flops: 2.0 * (rows * n) as f64 * k as f64,
            ..StageSpec::new(rows, n, ns)
        }
    }

    fn get_input_range(&self, _: usize, _: Range<usize>) -> Option<Range<usize>> {
        None
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let ([m, k, n], panel_width) = (self.dims, self.get_panel_width());
        let mut panel = Scratch::new(k * panel_width)?;
        for (index, rows) in split_by_period(args.rows.clone(), m) {
            let [lhs, rhs] =
                [0, 1].map(|input| args.inputs[input].get_from(index % self.batches[input] * k * [m, n][input]));
            let first_row = index * m + rows.start - args.rows.start;
            for columns in chunk_range(args.columns.clone(), panel_width) {
                // The lanes past `columns` keep arbitrary values, whose products are not stored.
                let packed = MatrixViewMut::new(&mut panel, k, columns.len(), panel_width);
                if self.transposed[1] {
                    transpose_matrix(self.level, &rhs[columns.start * k..], k, packed);
                } else {
                    copy_rows(self.level, &rhs[columns.start..], n, packed);
                }
                let columns = columns.start - args.columns.start..columns.end - args.columns.start;
                let out = out.submatrix(first_row..first_row + rows.len(), columns);
                dispatch!(self.level, simd => self.multiply_panel(simd, lhs, rows.start, &panel, out));
            }
        }
        Ok(())
    }
}
