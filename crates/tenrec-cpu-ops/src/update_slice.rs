//! Replaces consecutive slices of a tensor at a run-time offset.

use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::{MatrixViewMut, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// [`Op::UpdateSlice`](tenrec_core::Op::UpdateSlice) into a copy of the base. Each stage row is one `inner` slice.
#[derive(Clone, Copy)]
pub struct UpdateSliceStage {
    /// The shape of the base: `[outer, len, inner]`.
    pub dims: [usize; 3],
    /// The number of slices in the update for each outer index.
    pub count: usize,
}

impl UpdateSliceStage {
    /// Returns the first index on the middle axis that is replaced, given the bits of the int32 `offset`.
    fn clamp_offset(&self, offset: f32) -> usize {
        (offset.to_bits() as i32).clamp(0, (self.dims[1] - self.count) as i32) as usize
    }

    /// Writes `update` into `base` at the int32 whose bits are `offset`, and accesses no other element of `base`.
    pub fn update_in_place(&self, base: &mut [f32], update: &[f32], offset: f32) {
        let ([_, len, inner], offset) = (self.dims, self.clamp_offset(offset));
        for (base, update) in base.chunks_exact_mut(len * inner).zip(update.chunks_exact(self.count * inner)) {
            base[offset * inner..][..update.len()].copy_from_slice(update);
        }
    }
}

impl Stage for UpdateSliceStage {
    fn name(&self) -> String {
        format!("UpdateSlice {} of {:?}", self.count, self.dims)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [outer, len, inner] = self.dims;
        StageSpec::new(outer * len, inner, 2.0 * costs.element_access_ns * (outer * len * inner) as f64)
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        (input == 0).then(|| scale_range(&rows, self.dims[2]))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let ([_, len, inner], out, rows) = (self.dims, out.into_slice(), &args.rows);
        let offset = self.clamp_offset(args.inputs[2].data[0]);
        out.copy_from_slice(args.inputs[0].get_rows(rows.clone(), inner));
        for outer_index in rows.start / len..rows.end.div_ceil(len) {
            let first_row = outer_index * len + offset;
            let (start, end) = (first_row.max(rows.start), (first_row + self.count).min(rows.end));
            if start < end {
                let update_row = outer_index * self.count + start - first_row;
                let update = args.inputs[1].get_rows(update_row..update_row + end - start, inner);
                out[(start - rows.start) * inner..][..update.len()].copy_from_slice(update);
            }
        }
        Ok(())
    }
}
