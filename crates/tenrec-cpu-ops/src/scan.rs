//! Cumulative sums and products.

use crate::reduce::list_column_splits;
use bytemuck::cast;
use std::ops::Range;
use tenrec_core::{NumberKind, Result, Scan};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The number of columns whose accumulators are kept at a time.
const BLOCK_COLUMNS: usize = 512;

/// [`Op::Scan`](tenrec_core::Op::Scan). Each stage row is one `[len, inner]` matrix.
pub struct ScanStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// The operation and its direction.
    pub scan: Scan,
    /// The shape of the input: `[outer, len, inner]`.
    pub dims: [usize; 3],
}

/// A running sum or product. Floats accumulate in float64, so that long sums stay accurate.
trait Accumulator: Copy + From<i8> {
    fn accumulate(self, element: f32, is_product: bool) -> Self;
    fn to_element(self) -> f32;
}

impl Accumulator for f64 {
    #[inline(always)]
    fn accumulate(self, element: f32, is_product: bool) -> f64 {
        if is_product { self * f64::from(element) } else { self + f64::from(element) }
    }

    #[inline(always)]
    fn to_element(self) -> f32 {
        self as f32
    }
}

impl Accumulator for i32 {
    #[inline(always)]
    fn accumulate(self, element: f32, is_product: bool) -> i32 {
        if is_product { self.wrapping_mul(cast(element)) } else { self.wrapping_add(cast(element)) }
    }

    #[inline(always)]
    fn to_element(self) -> f32 {
        cast(self)
    }
}

impl ScanStage {
    /// Scans the first `to.width()` columns of the `[len, inner]` matrix `from`.
    #[inline(always)]
    fn scan_matrix<T: Accumulator, const PRODUCT: bool>(&self, from: &[f32], mut to: MatrixViewMut<'_>) {
        let ([_, len, inner], Scan { is_exclusive, is_reversed, .. }) = (self.dims, self.scan);
        let identity = T::from(i8::from(PRODUCT));
        let step = |total: &mut T, (to, from): (&mut f32, &f32)| {
            let before = std::mem::replace(total, total.accumulate(*from, PRODUCT));
            *to = if is_exclusive { before } else { *total }.to_element();
        };
        if inner == 1 {
            let (pairs, mut total) = (to.into_slice().iter_mut().zip(from), identity);
            return if is_reversed {
                pairs.rev().for_each(|pair| step(&mut total, pair))
            } else {
                pairs.for_each(|pair| step(&mut total, pair))
            };
        }
        let mut totals = [identity; BLOCK_COLUMNS];
        for first in (0..to.width()).step_by(BLOCK_COLUMNS) {
            totals[..BLOCK_COLUMNS.min(to.width())].fill(identity);
            for row in (0..len).map(|row| if is_reversed { len - 1 - row } else { row }) {
                let pairs = to.row_mut(row)[first..].iter_mut().zip(&from[row * inner + first..]);
                totals.iter_mut().zip(pairs).for_each(|(total, pair)| step(total, pair));
            }
        }
    }
}

impl Stage for ScanStage {
    fn name(&self) -> String {
        format!("Scan {:?}", self.dims)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let [outer, len, inner] = self.dims;
        let ns = (outer * len) as f64 * (0.8 + 0.15 * inner as f64);
        StageSpec {
            matrix_rows_per_row: len,
            column_splits: list_column_splits(inner),
            flops: (outer * len * inner) as f64,
            ..StageSpec::new(outer, inner, ns)
        }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.dims[1] * self.dims[2]))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let [_, len, inner] = self.dims;
        for (index, from) in args.inputs[0].get_rows(args.rows.clone(), len * inner).chunks(len * inner).enumerate() {
            let (from, to) = (&from[args.columns.start..], out.rows_mut(index * len..(index + 1) * len));
            dispatch!(self.level, _simd => match (self.scan.number_kind, self.scan.is_product) {
                (NumberKind::Float, false) => self.scan_matrix::<f64, false>(from, to),
                (NumberKind::Float, true) => self.scan_matrix::<f64, true>(from, to),
                (NumberKind::Int, false) => self.scan_matrix::<i32, false>(from, to),
                (NumberKind::Int, true) => self.scan_matrix::<i32, true>(from, to),
            });
        }
        Ok(())
    }
}
