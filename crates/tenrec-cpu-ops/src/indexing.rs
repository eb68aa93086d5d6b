//! Gathering and scattering rows by index.

use std::ops::Range;
use tenrec_core::{AlignedBuffer, NumberKind, Result, ScatterReduction};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, copy_slice, fill_slice, scale_range, split_by_period};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// From this many updates on, if there are at least twice as many as rows, floats are added in float64. That costs two
/// more passes over the rows and keeps long sums accurate.
const MIN_F64_UPDATES: usize = 1024;

/// [`Op::Gather`](tenrec_core::Op::Gather). Each stage row is one gathered slice.
pub struct GatherStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// The shape of the source: `[batch, outer, len, inner]`.
    pub dims: [usize; 4],
    /// The number of indices in each batch entry.
    pub index_count: usize,
}

impl Stage for GatherStage {
    fn name(&self) -> String {
        format!("Gather {} of {:?}", self.index_count, self.dims)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [batch, outer, _, inner] = self.dims;
        let rows = batch * outer * self.index_count;
        StageSpec::new(rows, inner, rows as f64 * (0.7 + 3.0 * costs.element_access_ns * inner as f64))
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let [_, _, len, inner] = self.dims;
        (input == 0)
            .then(|| scale_range(&(rows.start / self.index_count..rows.end.div_ceil(self.index_count)), len * inner))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let ([_, outer, len, inner], mut out) = (self.dims, out.into_slice());
        dispatch!(self.level, simd => {
            for (table, index_range) in split_by_period(args.rows.clone(), self.index_count) {
                let indices = &args.inputs[1].get_from(table / outer * self.index_count)[index_range];
                let table = args.inputs[0].get_rows(table..table + 1, len * inner);
                let to;
                (to, out) = std::mem::take(&mut out).split_at_mut(indices.len() * inner);
                if inner == 1 {
                    let look_up = |index: &f32| *table.get(index.to_bits() as usize).unwrap_or(&0.0);
                    to.iter_mut().zip(indices).for_each(|(to, index)| *to = look_up(index));
                    continue;
                }
                for (to, index) in to.chunks_exact_mut(inner).zip(indices) {
                    match index.to_bits() as usize {
                        index if index < len => copy_slice(simd, &table[index * inner..], to),
                        _ => fill_slice(simd, 0.0, to),
                    }
                }
            }
        });
        Ok(())
    }
}

/// [`Op::Scatter`](tenrec_core::Op::Scatter). Each task scans all indices and applies those in its own rows, which
/// preserves the order of updates.
pub struct ScatterStage {
    /// The instruction set.
    pub level: SimdLevel,
    /// How an update is combined with the base.
    pub reduction: ScatterReduction,
    /// The shape of the base: `[len, inner]`.
    pub dims: [usize; 2],
    /// The number of indices.
    pub index_count: usize,
}

impl ScatterStage {
    /// Calls `merge` with each row of `out` that an index selects, and that index's update.
    #[inline(always)]
    fn for_each_update<T>(args: &StageArgs<'_>, inner: usize, out: &mut [T], merge: impl Fn(&mut [T], &[f32])) {
        let (first_row, row_count) = (args.rows.start, args.rows.len());
        for (index, update) in args.inputs[1].data.iter().zip(args.inputs[2].data.chunks_exact(inner)) {
            let row = (index.to_bits() as usize).wrapping_sub(first_row);
            if row < row_count {
                merge(&mut out[row * inner..][..inner], update);
            }
        }
    }

    /// Applies `merge` to each updated element. Rows of one element get a loop without length checks.
    #[inline(always)]
    fn apply_updates<T: Copy>(&self, args: &StageArgs<'_>, out: &mut [T], merge: impl Fn(T, f32) -> T) {
        let merge_rows = |to: &mut [T], update: &[f32]| {
            to.iter_mut().zip(update).for_each(|(element, &update)| *element = merge(*element, update));
        };
        match self.dims[1] {
            1 => ScatterStage::for_each_update(args, 1, out, merge_rows),
            inner => ScatterStage::for_each_update(args, inner, out, merge_rows),
        }
    }

    #[inline(always)]
    fn add_in_f64(&self, args: &StageArgs<'_>, out: &mut [f32]) -> Result<()> {
        let mut buffer = AlignedBuffer::new(2 * out.len() + 1)?;
        let sums = &mut bytemuck::pod_align_to_mut::<u32, f64>(&mut buffer).1[..out.len()];
        sums.iter_mut().zip(&*out).for_each(|(sum, &element)| *sum = element.into());
        self.apply_updates(args, sums, |sum, update| sum + f64::from(update));
        out.iter_mut().zip(sums).for_each(|(element, sum)| *element = *sum as f32);
        Ok(())
    }
}

impl Stage for ScatterStage {
    fn name(&self) -> String {
        format!("Scatter {} into {:?}", self.index_count, self.dims)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let [len, inner] = self.dims;
        let ns = (len as f64 * 2.0 + self.index_count as f64 * 3.0) * inner as f64 * costs.element_access_ns
            + self.index_count as f64;
        // Splitting short rows among threads would only add a mispredicted branch for each index.
        let row_alignment = if inner < 4 * MAX_LANES && self.index_count > len / 8 { len } else { 1 };
        StageSpec { row_alignment, weight_len: self.index_count, ..StageSpec::new(len, inner, ns) }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        (input == 0).then(|| scale_range(&rows, self.dims[1]))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let out = out.into_slice();
        out.copy_from_slice(args.inputs[0].get_rows(args.rows.clone(), self.dims[1]));
        if self.reduction == ScatterReduction::Add(NumberKind::Float)
            && self.index_count >= MIN_F64_UPDATES.max(2 * self.dims[0])
        {
            return dispatch!(self.level, _simd => self.add_in_f64(args, out));
        }
        let add_ints = |a: f32, b: f32| f32::from_bits(a.to_bits().wrapping_add(b.to_bits()));
        dispatch!(self.level, _simd => match self.reduction {
            ScatterReduction::Replace => self.apply_updates(args, out, |_, update| update),
            ScatterReduction::Add(NumberKind::Float) => self.apply_updates(args, out, |sum, update| sum + update),
            ScatterReduction::Add(NumberKind::Int) => self.apply_updates(args, out, add_ints),
        });
        Ok(())
    }
}
