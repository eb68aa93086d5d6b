//! Sums, products, maxima and minima along one axis.

use std::ops::Range;
use tenrec_core::{NumberKind, ReduceOp, Result};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, max_or_nan, min_or_nan};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// The maximum number of contiguous elements that one pass reduces. A longer axis is reduced in parts, which threads
/// can share and which keeps the rounding error of a sum near that of pairwise summation.
const MAX_CONTIGUOUS_PART_LEN: usize = 8192;
/// The same limit for an axis with `inner > 1`.
const MAX_STRIDED_PART_LEN: usize = 256;
/// The number of rows that are reduced in registers before the result is combined with the output.
const REGISTER_BLOCK_ROWS: usize = 8;

/// Rows of up to this length are processed with one row in each lane.
pub const MAX_SHORT_LEN: usize = 6;

/// Loads element `position` of each of `rows`, which are `LANES` contiguous rows of equal length.
#[inline(always)]
pub fn load_column<S: Isa>(simd: S, rows: &[f32], position: usize) -> F32s<S> {
    let (len, mut elements) = (rows.len() / S::LANES, [0.0; MAX_LANES]);
    assert!(position < len);
    for (lane, element) in elements.iter_mut().enumerate().take(S::LANES) {
        // SAFETY: `rows` has `len` elements for each lane.
        *element = unsafe { *rows.get_unchecked(lane * len + position) };
    }
    simd.load(&elements)
}

/// [`Op::Reduce`](tenrec_core::Op::Reduce). It reduces each `part_len` indices of the middle axis of `[outer, len,
/// inner]` to one stage row.
#[derive(Clone)]
pub struct ReduceStage {
    level: SimdLevel,
    op: ReduceOp,
    kind: NumberKind,
    dims: [usize; 3],
    part_len: usize,
    divisor: Option<f32>,
}

impl ReduceStage {
    /// Creates the stage that reduces the whole middle axis of `dims`.
    pub fn new(level: SimdLevel, op: ReduceOp, kind: NumberKind, dims: [usize; 3]) -> ReduceStage {
        ReduceStage { level, op, kind, dims, part_len: dims[1], divisor: None }
    }

    /// Creates the stage for the mean over the middle axis of `dims`.
    pub fn mean(level: SimdLevel, dims: [usize; 3]) -> ReduceStage {
        ReduceStage { divisor: Some(dims[1] as f32), ..ReduceStage::new(level, ReduceOp::Sum, NumberKind::Float, dims) }
    }

    /// If the axis is long, makes this stage reduce parts of it, and returns the stage that reduces those results.
    pub fn split_long_axis(&mut self) -> Option<ReduceStage> {
        let [outer, len, inner] = self.dims;
        // With a short outer axis, parts also let a thread reduce the rows that it has just computed.
        let max_part_len = if inner == 1 {
            MAX_CONTIGUOUS_PART_LEN
        } else if outer < 4 && len * inner > MAX_CONTIGUOUS_PART_LEN {
            (len / 8).clamp(16, MAX_STRIDED_PART_LEN)
        } else {
            MAX_STRIDED_PART_LEN
        };
        if len <= max_part_len {
            return None;
        }
        let part_count = len.div_ceil(max_part_len).next_multiple_of(2);
        self.part_len = (part_count..2 * part_count)
            .step_by(2)
            .find(|&part_count| len.is_multiple_of(part_count))
            .map_or(max_part_len, |part_count| len / part_count);
        let dims = [outer, self.part_count(), inner];
        Some(ReduceStage { dims, part_len: dims[1], divisor: self.divisor.take(), ..*self })
    }

    fn part_count(&self) -> usize {
        self.dims[1].div_ceil(self.part_len)
    }

    /// Returns the input offset of the part that stage row `row` reduces.
    fn get_input_offset(&self, row: usize) -> usize {
        let [_, len, inner] = self.dims;
        (row / self.part_count() * len + row % self.part_count() * self.part_len) * inner
    }

    #[inline(always)]
    fn reduce_with<S: Isa>(
        &self,
        simd: S,
        args: &StageArgs<'_>,
        mut out: MatrixViewMut<'_>,
        combine: impl Fn(F32s<S>, F32s<S>) -> F32s<S> + Copy,
    ) {
        let [_, len, inner] = self.dims;
        let identity = simd.splat(f32::from_bits(self.op.identity(self.kind)));
        let mut data = args.inputs[0].get(self.get_input_offset(args.rows.start)..self.get_input_offset(args.rows.end));
        let mut position = args.rows.start % self.part_count() * self.part_len;
        let mut first_row = 0;
        if inner == 1 && len <= MAX_SHORT_LEN && self.divisor.is_none() {
            let to = out.rows_mut(0..out.row_count()).into_slice();
            for (rows, to) in data.chunks_exact(len * S::LANES).zip(to.chunks_exact_mut(S::LANES)) {
                let mut total = identity;
                for position in 0..len {
                    total = combine(total, load_column(simd, rows, position));
                }
                simd.store(to, total);
                first_row += S::LANES;
            }
            data = &data[first_row * len..];
        }
        for row in first_row..out.row_count() {
            let count = self.part_len.min(len - position);
            position = if position + count == len { 0 } else { position + count };
            let values;
            (values, data) = data.split_at(count * inner);
            let to = out.row_mut(row);
            if inner == 1 {
                to[0] = reduce_slice(simd, values, identity, combine)[0];
            } else {
                reduce_rows(simd, &values[args.columns.start..], [count, inner], to, identity, combine);
            }
            if let Some(divisor) = self.divisor {
                to.iter_mut().for_each(|sum| *sum /= divisor);
            }
        }
    }
}

/// Reduces `values` with `combine`, and returns the result in every lane.
#[inline(always)]
pub fn reduce_slice<S: Isa>(
    simd: S,
    values: &[f32],
    identity: F32s<S>,
    combine: impl Fn(F32s<S>, F32s<S>) -> F32s<S>,
) -> F32s<S> {
    let mut total = identity;
    let groups = values.chunks_exact(4 * S::LANES);
    let remainder = groups.remainder();
    if remainder.len() < values.len() {
        let mut totals = [identity; 4];
        for group in groups {
            for (i, total) in totals.iter_mut().enumerate() {
                *total = combine(*total, simd.load(&group[i * S::LANES..]));
            }
        }
        total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
    }
    for chunk in remainder.chunks(S::LANES) {
        total = combine(total, simd.load_or(chunk, identity));
    }
    reduce_lanes::<S>(total, combine)
}

/// Reduces the lanes of `total` with `combine`, and returns the result in every lane.
#[inline(always)]
pub fn reduce_lanes<S: Isa>(mut total: F32s<S>, combine: impl Fn(F32s<S>, F32s<S>) -> F32s<S>) -> F32s<S> {
    for _ in 0..S::LANES.ilog2() {
        let (even, odd) = total.deinterleave(total);
        total = combine(even, odd);
    }
    total
}

/// Reduces each of the first `to.len()` columns of `count` rows that start `stride` elements apart.
#[inline(always)]
fn reduce_rows<S: Isa>(
    simd: S,
    rows: &[f32],
    [count, stride]: [usize; 2],
    to: &mut [f32],
    identity: F32s<S>,
    combine: impl Fn(F32s<S>, F32s<S>) -> F32s<S>,
) {
    // Narrow rows are reduced in one block, because storing and reloading the totals would dominate.
    let block_rows = if to.len() <= 4 * S::LANES { count } else { REGISTER_BLOCK_ROWS };
    assert!((count - 1) * stride + to.len() <= rows.len());
    for first in (0..count).step_by(block_rows) {
        let end = count.min(first + block_rows);
        for (index, to) in to.chunks_mut(S::LANES).enumerate() {
            let lane_count = to.len();
            macro_rules! row {
                ($row:expr) => {
                    // SAFETY: the assertion above covers these columns of every row.
                    unsafe {
                        let from = rows.as_ptr().add($row * stride + index * S::LANES);
                        // AMD's prefetchers do not follow masked loads, which AVX-512 would use for whole vectors too.
                        if lane_count == S::LANES { simd.read(from) } else { simd.read_partial(from, lane_count) }
                    }
                };
            }
            let (mut total, mut row) = (if first == 0 { identity } else { simd.load(to) }, first);
            while row + 4 <= end {
                total =
                    combine(total, combine(combine(row!(row), row!(row + 1)), combine(row!(row + 2), row!(row + 3))));
                row += 4;
            }
            for row in row..end {
                total = combine(total, row!(row));
            }
            simd.store(to, total);
        }
    }
}

/// Returns the columns at which threads may split a row of `inner` elements.
pub fn list_column_splits(inner: usize) -> Vec<usize> {
    let step = inner.div_ceil(32).next_multiple_of(4 * MAX_LANES);
    (step..inner).step_by(step).collect()
}

impl Stage for ReduceStage {
    fn name(&self) -> String {
        format!("{:?} {:?}", self.op, self.dims)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [outer, len, inner] = self.dims;
        let (rows, element_count) = (outer * self.part_count(), (outer * len * inner) as f64);
        let ns = element_count
            * if inner == 1 { costs.element_access_ns } else { costs.element_access_ns.max(0.4 / inner as f64) }
            + rows as f64 * 4.0;
        StageSpec { column_splits: list_column_splits(inner), flops: element_count, ..StageSpec::new(rows, inner, ns) }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(self.get_input_offset(rows.start)..self.get_input_offset(rows.end))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        #[inline(always)]
        fn select_kernel<S: Isa>(simd: S, reduce: &ReduceStage, args: &StageArgs<'_>, out: MatrixViewMut<'_>) {
            macro_rules! reduce_by {
                (|$a:ident, $b:ident| $combine:expr) => {
                    outline!(
                        simd,
                        reduce.reduce_with(
                            simd,
                            args,
                            out,
                            #[inline(always)]
                            |$a, $b| $combine
                        )
                    )
                };
            }
            match (reduce.op, reduce.kind) {
                (ReduceOp::Sum, NumberKind::Float) => reduce_by!(|a, b| a + b),
                (ReduceOp::Product, NumberKind::Float) => reduce_by!(|a, b| a * b),
                (ReduceOp::Max, NumberKind::Float) => reduce_by!(|a, b| max_or_nan(simd, a, b)),
                (ReduceOp::Min, NumberKind::Float) => reduce_by!(|a, b| min_or_nan(simd, a, b)),
                (ReduceOp::Sum, NumberKind::Int) => {
                    reduce_by!(|a, b| bitcast_to_f32::<S>(bitcast_to_i32::<S>(a) + bitcast_to_i32::<S>(b)))
                }
                (ReduceOp::Product, NumberKind::Int) => {
                    reduce_by!(|a, b| bitcast_to_f32::<S>(bitcast_to_i32::<S>(a) * bitcast_to_i32::<S>(b)))
                }
                (ReduceOp::Max, NumberKind::Int) => {
                    reduce_by!(|a, b| bitcast_to_f32::<S>(bitcast_to_i32::<S>(a).max(bitcast_to_i32::<S>(b))))
                }
                (ReduceOp::Min, NumberKind::Int) => {
                    reduce_by!(|a, b| bitcast_to_f32::<S>(bitcast_to_i32::<S>(a).min(bitcast_to_i32::<S>(b))))
                }
            }
        }
        dispatch!(self.level, simd => select_kernel(simd, self, args, out));
        Ok(())
    }
}
