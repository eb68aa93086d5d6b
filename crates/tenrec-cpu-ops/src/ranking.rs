//! ArgMax, ArgMin and TopK.

use crate::reduce::{list_column_splits, reduce_lanes};
use std::ops::Range;
use tenrec_core::{ArgReduceOp, Error, NumberKind, Result};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// Maps elements to int32 keys that are greater for elements that rank higher.
#[derive(Clone, Copy)]
struct SortKey {
    kind: NumberKind,
    op: ArgReduceOp,
    nan_key: i32,
}

impl SortKey {
    #[inline(always)]
    fn compute_keys<S: Isa>(self, simd: S, x: F32s<S>) -> I32s<S> {
        let order_mask = if self.op == ArgReduceOp::Min { -1 } else { 0 };
        if self.kind == NumberKind::Int {
            return bitcast_to_i32::<S>(x) ^ order_mask;
        }
        // Negating the magnitude makes the two zeros equal.
        let magnitude = bitcast_to_i32::<S>(x.abs());
        x.is_nan().select(simd.splat_int(self.nan_key), x.simd_lt(0.0).select(-magnitude, magnitude) ^ order_mask)
    }
}

/// [`Op::ArgReduce`](tenrec_core::Op::ArgReduce).
pub struct ArgReduceStage {
    level: SimdLevel,
    order: SortKey,
    dims: [usize; 3],
}

impl ArgReduceStage {
    /// Creates the stage for an input of the shape `dims`, which is `[outer, len, inner]`.
    pub fn new(level: SimdLevel, op: ArgReduceOp, kind: NumberKind, dims: [usize; 3]) -> ArgReduceStage {
        ArgReduceStage { level, order: SortKey { kind, op, nan_key: i32::MIN }, dims }
    }

    /// Returns the bits of the index of the first extremum of `values`.
    #[inline(always)]
    fn search_slice<S: Isa>(&self, simd: S, values: &[f32]) -> f32 {
        let (mut max_keys, mut argmax_indices, mut index) =
            (simd.splat_int(i32::MIN), simd.splat_int(0), simd.lane_indices());
        for chunk in values.chunks(S::LANES) {
            let keys = index
                .simd_lt(values.len() as i32)
                .select(self.order.compute_keys(simd, simd.load(chunk)), simd.splat_int(i32::MIN));
            argmax_indices = keys.simd_gt(max_keys).select(index, argmax_indices);
            (max_keys, index) = (max_keys.max(keys), index + S::LANES as i32);
        }
        let max_key = reduce_lanes::<S>(
            bitcast_to_f32::<S>(max_keys),
            #[inline(always)]
            |a, b| bitcast_to_f32::<S>(bitcast_to_i32::<S>(a).max(bitcast_to_i32::<S>(b))),
        );
        bytemuck::cast(
            max_keys
                .simd_eq(bitcast_to_i32::<S>(max_key))
                .select(argmax_indices, simd.splat_int(i32::MAX))
                .reduce_min(),
        )
    }

    /// Writes the index of the extremum of each of the first `to.len()` columns of `rows`, a few vectors at a time.
    #[inline(always)]
    fn search_rows<S: Isa>(&self, simd: S, rows: &[f32], to: &mut [f32]) {
        const VECTORS: usize = 4;
        let [_, len, inner] = self.dims;
        for (block, to) in to.chunks_mut(VECTORS * S::LANES).enumerate() {
            let (mut max_keys, mut argmax_indices) =
                ([simd.splat_int(i32::MIN); VECTORS], [simd.splat_int(0); VECTORS]);
            for row in 0..len {
                let elements = &rows[row * inner + block * VECTORS * S::LANES..][..to.len()];
                for v in (0..VECTORS).filter(|v| v * S::LANES < elements.len()) {
                    let keys = self.order.compute_keys(simd, simd.load(&elements[v * S::LANES..]));
                    argmax_indices[v] = keys.simd_gt(max_keys[v]).select(simd.splat_int(row as i32), argmax_indices[v]);
                    max_keys[v] = max_keys[v].max(keys);
                }
            }
            for (to, argmax_indices) in to.chunks_mut(S::LANES).zip(argmax_indices) {
                simd.store(to, bitcast_to_f32::<S>(argmax_indices));
            }
        }
    }
}

impl Stage for ArgReduceStage {
    fn name(&self) -> String {
        format!("Arg{:?} {:?}", self.order.op, self.dims)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let [outer, len, inner] = self.dims;
        let vectors = if inner == 1 {
            len.div_ceil(self.level.lane_count())
        } else {
            len * inner.div_ceil(self.level.lane_count())
        };
        StageSpec {
            column_splits: list_column_splits(inner),
            ..StageSpec::new(outer, inner, outer as f64 * (6.0 + vectors as f64))
        }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.dims[1] * self.dims[2]))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let [_, len, inner] = self.dims;
        dispatch!(self.level, simd => {
            for (row, from) in args.inputs[0].get_rows(args.rows.clone(), len * inner).chunks(len * inner).enumerate() {
                if inner == 1 {
                    out.row_mut(row)[0] = self.search_slice(simd, from);
                } else {
                    self.search_rows(simd, &from[args.columns.start..], out.row_mut(row));
                }
            }
        });
        Ok(())
    }
}

/// [`Op::TopK`](tenrec_core::Op::TopK).
pub struct TopKStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// Whether the elements are floats or integers.
    pub kind: NumberKind,
    /// The shape of the input: `[rows, len]`.
    pub dims: [usize; 2],
    /// The number of indices to return for each row.
    pub k: usize,
}

impl TopKStage {
    /// The number of candidates that accumulate before the best `k` are selected and the threshold is raised.
    fn capacity(&self) -> usize {
        (2 * self.k + MAX_LANES).min(self.dims[1])
    }

    /// Writes the indices of the top `k` of `row` to `to`. A candidate has its complemented key in the high 32 bits and
    /// its index in the low ones, so the best sort first.
    #[inline(always)]
    fn select_top<S: Isa>(&self, simd: S, row: &[f32], candidates: &mut Vec<i64>, to: &mut [f32]) {
        let order = SortKey { kind: self.kind, op: ArgReduceOp::Max, nan_key: i32::MAX };
        let mut threshold = None;
        candidates.clear();
        for (chunk, elements) in row.chunks(S::LANES).enumerate() {
            let keys = order.compute_keys(simd, simd.load(elements));
            let mut candidate_mask = (1 << elements.len()) - 1;
            if let Some(threshold) = threshold {
                candidate_mask &= keys.simd_gt(simd.splat_int(threshold)).to_bitmask();
            }
            while candidate_mask != 0 {
                let lane = candidate_mask.trailing_zeros() as usize;
                candidates.push(i64::from(!keys[lane]) << 32 | (chunk * S::LANES + lane) as i64);
                candidate_mask &= candidate_mask - 1;
            }
            if candidates.len() >= self.capacity() {
                threshold = Some(!(*candidates.select_nth_unstable(self.k - 1).1 >> 32) as i32);
                candidates.truncate(self.k);
            }
        }
        candidates.sort_unstable();
        to.iter_mut().zip(candidates).for_each(|(to, candidate)| *to = f32::from_bits(*candidate as u32));
    }
}

impl Stage for TopKStage {
    fn name(&self) -> String {
        format!("Top {} of {:?}", self.k, self.dims)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let [rows, len] = self.dims;
        StageSpec::new(rows, self.k, rows as f64 * (0.1 * len as f64 + 30.0 * self.capacity() as f64))
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.dims[1]))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let (mut candidates, capacity) = (Vec::new(), self.capacity() + MAX_LANES);
        candidates.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory { bytes: capacity.saturating_mul(8) })?;
        for (out_row, row) in args.inputs[0].get_rows(args.rows.clone(), self.dims[1]).chunks(self.dims[1]).enumerate()
        {
            dispatch!(self.level, simd => self.select_top(simd, row, &mut candidates, out.row_mut(out_row)));
        }
        Ok(())
    }
}
