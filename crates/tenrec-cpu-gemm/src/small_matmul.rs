//! The stage for a batch of products that are too small to amortize the setup of the GEMM microkernel.

use crate::matmul::get_product_dims;
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, scale_range, with_denormals_flushed};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The maximum number of vector multiply-adds in one product. The GEMM's setup takes about as long.
const MAX_VECTOR_FMAS: usize = 256;
/// The minimum number of products for which the saved setup outweighs the lack of an epilogue.
const MIN_BATCH: usize = 8;

/// [`Op::MatMul`](tenrec_core::Op::MatMul) where both operands are batched. Each stage row is one product.
pub struct SmallMatMulStage {
    level: SimdLevel,
    batch: usize,
    /// `[m, k, n]` of each product.
    dims: [usize; 3],
    transposed: [bool; 2],
}

impl SmallMatMulStage {
    /// Creates the stage for operands of the shapes `lhs` and `rhs`, if they are many and small.
    pub fn new(level: SimdLevel, [lhs, rhs]: [[usize; 3]; 2], transposed: [bool; 2]) -> Option<SmallMatMulStage> {
        let stage =
            SmallMatMulStage { level, batch: lhs[0], dims: get_product_dims([lhs, rhs], transposed), transposed };
        let is_small = stage.count_operations() <= MAX_VECTOR_FMAS;
        (!cfg!(target_arch = "wasm32") && lhs[0] == rhs[0] && lhs[0] >= MIN_BATCH && is_small).then_some(stage)
    }

    /// Returns the vector multiply-adds of one product, plus the elements of an RHS that must be transposed.
    fn count_operations(&self) -> usize {
        let [m, k, n] = self.dims;
        (m * k).saturating_mul(n.div_ceil(self.level.lane_count())).saturating_add(if self.transposed[1] {
            k * n
        } else {
            0
        })
    }

    /// Writes the products of the matrices in `lhs` and `rhs` to `out`.
    ///
    /// Loads and stores are whole vectors up to the end of a slice. The next row overwrites the excess lanes.
    #[inline(always)]
    fn multiply_batch<S: Isa>(&self, simd: S, lhs: &[f32], rhs: &[f32], out: &mut [f32]) {
        let [m, k, n] = self.dims;
        let [row_stride, k_stride] = if self.transposed[0] { [1, m] } else { [k, 1] };
        let mut row_major = [0.0; MAX_VECTOR_FMAS + MAX_LANES];
        for (index, lhs) in lhs.chunks_exact(m * k).enumerate() {
            let mut rhs = &rhs[index * k * n..];
            if self.transposed[1] {
                for (column, elements) in rhs.chunks_exact(k).take(n).enumerate() {
                    elements.iter().enumerate().for_each(|(row, &element)| row_major[row * n + column] = element);
                }
                rhs = &row_major;
            }
            for row in 0..m {
                for column in (0..n).step_by(S::LANES) {
                    let mut sum = simd.splat(0.0);
                    for step in 0..k {
                        let factor = simd.splat(lhs[row * row_stride + step * k_stride]);
                        sum = factor.mul_add(simd.load(&rhs[step * n + column..]), sum);
                    }
                    simd.store(&mut out[(index * m + row) * n + column..], sum);
                }
            }
        }
    }
}

impl Stage for SmallMatMulStage {
    fn name(&self) -> String {
        let [m, k, n] = self.dims;
        format!("SmallMatMul {} x [{m}, {k}] x [{k}, {n}]", self.batch)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [m, k, n] = self.dims;
        let ns = self.batch as f64 * (self.count_operations() + 4 * m) as f64 * 2.0 * costs.scalar_operation_ns;
        let flops = 2.0 * self.batch as f64 * (m * k * n) as f64;
        StageSpec { is_tiling_invariant: true, flops, ..StageSpec::new(self.batch, m * n, ns) }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let [m, k, n] = self.dims;
        Some(scale_range(&rows, k * [m, n][input]))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let [m, k, n] = self.dims;
        let [lhs, rhs] = [0, 1].map(|input| args.inputs[input].get_rows(args.rows.clone(), k * [m, n][input]));
        with_denormals_flushed(|| dispatch!(self.level, simd => self.multiply_batch(simd, lhs, rhs, out.into_slice())));
        Ok(())
    }
}
