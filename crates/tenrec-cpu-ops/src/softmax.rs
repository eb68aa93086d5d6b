//! The softmax of rows.

use crate::reduce::{MAX_SHORT_LEN, load_column, reduce_slice};
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_math::exp;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, map_slices, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The number of elements that each pass covers at a time, so that they stay in L1.
const BLOCK_LEN: usize = 2048;

/// [`Op::Softmax`](tenrec_core::Op::Softmax).
pub struct SoftmaxStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// The shape of the input: `[rows, len]`.
    pub dims: [usize; 2],
}

#[inline(always)]
fn compute_softmax<S: Isa>(simd: S, from: &[f32], to: &mut [f32], len: usize) {
    // Short rows would leave lanes empty, so their exponentials are computed together.
    let is_long = len >= 8 * S::LANES;
    for (from, to) in from.chunks_exact(len).zip(to.chunks_exact_mut(len)) {
        // The maximum may ignore a NaN, which reaches every output through the sum.
        let max = reduce_slice(
            simd,
            from,
            simd.splat(f32::NEG_INFINITY),
            #[inline(always)]
            |a, b| clamp_min::<S>(a, b),
        );
        if is_long {
            map_slices(
                simd,
                [from],
                to,
                #[inline(always)]
                |[x]| exp(simd, x - max),
            );
        } else {
            map_slices(
                simd,
                [from],
                to,
                #[inline(always)]
                |[x]| x - max,
            );
        }
    }
    if !is_long {
        map_in_place(
            simd,
            to,
            #[inline(always)]
            |x| exp(simd, x),
        );
    }
    for to in to.chunks_exact_mut(len) {
        let mut sum = 0.0;
        for part in to.chunks(BLOCK_LEN) {
            sum += f64::from(
                reduce_slice(
                    simd,
                    part,
                    simd.splat(0.0),
                    #[inline(always)]
                    |a, b| a + b,
                )[0],
            );
        }
        let scale = simd.splat(1.0 / sum as f32);
        map_in_place(
            simd,
            to,
            #[inline(always)]
            |x| x * scale,
        );
    }
}

/// Computes the softmax of `LANES` rows of `len` elements, with one row in each lane.
#[inline(always)]
fn compute_softmax_by_lane<S: Isa>(simd: S, from: &[f32], to: &mut [f32], len: usize) {
    let (mut columns, mut max, mut sum) =
        ([simd.splat(0.0); MAX_SHORT_LEN], simd.splat(f32::NEG_INFINITY), simd.splat(0.0));
    for (position, column) in columns[..len].iter_mut().enumerate() {
        *column = load_column(simd, from, position);
        max = clamp_min::<S>(max, *column);
    }
    for column in &mut columns[..len] {
        *column = exp(simd, *column - max);
        sum += *column;
    }
    let scale = sum.recip();
    for (position, &column) in columns[..len].iter().enumerate() {
        for (lane, &element) in (column * scale).as_slice().iter().enumerate() {
            to[lane * len + position] = element;
        }
    }
}

#[inline(always)]
fn map_in_place<S: Isa>(simd: S, elements: &mut [f32], body: impl Fn(F32s<S>) -> F32s<S>) {
    let mut vectors = elements.chunks_exact_mut(S::LANES);
    for elements in &mut vectors {
        simd.store(elements, body(simd.load(elements)));
    }
    if let remainder @ [_, ..] = vectors.into_remainder() {
        simd.store(remainder, body(simd.load(remainder)));
    }
}

impl Stage for SoftmaxStage {
    fn name(&self) -> String {
        format!("Softmax {:?}", self.dims)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let [rows, len] = self.dims;
        let ns = rows as f64 * (10.0 + 4.0 * len as f64 / self.level.lane_count() as f64);
        StageSpec { flops: 5.0 * (rows * len) as f64, ..StageSpec::new(rows, len, ns) }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.dims[1]))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let len = self.dims[1];
        let block_len = (BLOCK_LEN / len).max(1) * len;
        let (mut from, mut to) = (args.inputs[0].get_rows(args.rows.clone(), len), out.into_slice());
        if len <= MAX_SHORT_LEN {
            let group_len = len * self.level.lane_count();
            let (from_groups, mut to_groups) = (from.chunks_exact(group_len), to.chunks_exact_mut(group_len));
            from = from_groups.remainder();
            dispatch!(self.level, simd => for (from, to) in from_groups.zip(&mut to_groups) {
                compute_softmax_by_lane(simd, from, to, len);
            });
            to = to_groups.into_remainder();
        }
        let blocks = from.chunks(block_len).zip(to.chunks_mut(block_len));
        blocks.for_each(|(from, to)| dispatch!(self.level, simd => compute_softmax(simd, from, to, len)));
        Ok(())
    }
}
