//! Strided copies, transposes, concatenation and padding.

use std::ops::Range;
use tenrec_core::shape;
use tenrec_core::{Axis, Layout, Result};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{
    MatrixViewMut, copy_rows, copy_slice, copy_strided, fill_slice, scale_range, split_by_period, transpose_matrix,
};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// Creates the stage for [`Op::View`](tenrec_core::Op::View) with `layout`.
pub fn create_view_stage(level: SimdLevel, layout: &Layout) -> Box<dyn Stage> {
    let axes = layout.axes();
    let to_pairs = |axes: &[Axis]| axes.iter().map(|axis| (axis.len, axis.stride)).collect::<Vec<_>>();
    // A tiled transpose is faster if its tiles are at least an eighth full and the stride is too long for shuffles.
    if let Some(contiguous_axis) = axes.iter().position(|axis| axis.stride == 1)
        && let [middle @ .., last @ Axis { stride: 5.., .. }] = &axes[contiguous_axis + 1..]
        && axes[contiguous_axis].len.min(level.lane_count()) * last.len.min(level.lane_count()) * 8
            >= level.lane_count().pow(2)
    {
        let matrix_offsets =
            Layout::new(layout.offset(), to_pairs(&axes[..contiguous_axis]).into_iter().chain(to_pairs(middle)));
        let middle_len = middle.iter().map(|axis| axis.len).product();
        return Box::new(TransposeStage {
            level,
            layout: layout.clone(),
            matrix_offsets,
            contiguous_len: axes[contiguous_axis].len,
            middle_len,
            last: *last,
        });
    }
    Box::new(CopyStage { level, layout: layout.clone() })
}

struct CopyStage {
    level: SimdLevel,
    layout: Layout,
}

impl Stage for CopyStage {
    fn name(&self) -> String {
        format!("Copy [{}]", self.layout.size())
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let run_len =
            self.layout.axes().last().filter(|axis| (-1..=4).contains(&axis.stride)).map_or(2, |axis| axis.len);
        let size = self.layout.size();
        StageSpec {
            is_tiling_invariant: true,
            row_alignment: MAX_LANES,
            ..StageSpec::new(
                size,
                1,
                size as f64 * (2.0 * costs.element_access_ns + costs.copy_setup_ns / run_len as f64),
            )
        }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(self.layout.get_input_range(rows))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        copy_strided(self.level, args.inputs[0], &self.layout, args.rows.start, out.into_slice());
        Ok(())
    }
}

/// A view of shape `[outer, contiguous, middle, last]`, whose source has a stride of 1 along `contiguous`.
struct TransposeStage {
    level: SimdLevel,
    layout: Layout,
    /// The source offset of the matrix for each index of `[outer, middle]`.
    matrix_offsets: Layout,
    contiguous_len: usize,
    middle_len: usize,
    last: Axis,
}

impl Stage for TransposeStage {
    fn name(&self) -> String {
        format!("Transpose [{}]", self.layout.size())
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let (size, width) = (self.layout.size(), self.middle_len * self.last.len);
        StageSpec {
            is_tiling_invariant: true,
            row_alignment: self.contiguous_len.min(MAX_LANES),
            ..StageSpec::new(size / width, width, size as f64 * 6.0 * costs.element_access_ns)
        }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(self.layout.get_input_range(scale_range(&rows, self.middle_len * self.last.len)))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        for (outer, contiguous_range) in split_by_period(args.rows.clone(), self.contiguous_len) {
            let first = outer * self.contiguous_len + contiguous_range.start - args.rows.start;
            for middle in 0..self.middle_len {
                let from = args.inputs[0].get_from(
                    self.matrix_offsets.get_offset(outer * self.middle_len + middle) + contiguous_range.start,
                );
                let to = out.submatrix(
                    first..first + contiguous_range.len(),
                    scale_range(&(middle..middle + 1), self.last.len),
                );
                transpose_matrix(self.level, from, self.last.stride as usize, to);
            }
        }
        Ok(())
    }
}

/// [`Op::Concat`](tenrec_core::Op::Concat). It copies each input to its columns, and leaves any other columns to the
/// stages that write them in place.
pub struct ConcatStage {
    level: SimdLevel,
    row_count: usize,
    width: usize,
    input_columns: Vec<Range<usize>>,
}

impl ConcatStage {
    /// Creates the stage for an output of `row_count` by `width` elements, with the columns of each input.
    pub fn new(level: SimdLevel, row_count: usize, width: usize, input_columns: Vec<Range<usize>>) -> ConcatStage {
        ConcatStage { level, row_count, width, input_columns }
    }
}

impl Stage for ConcatStage {
    fn name(&self) -> String {
        format!("Concat [{}, {}]", self.row_count, self.width)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        /// Long rows are split into at most this many parts for the threads.
        const MAX_COLUMN_PARTS: usize = 32;
        let row_ns: f64 = self
            .input_columns
            .iter()
            .map(|part| part.len() as f64 * 2.0 * costs.element_access_ns + costs.copy_setup_ns)
            .sum();
        let part_width = self.width.div_ceil(MAX_COLUMN_PARTS).next_multiple_of(1024);
        let column_splits = (part_width..self.width).step_by(part_width).collect();
        StageSpec {
            is_tiling_invariant: true,
            column_splits,
            ..StageSpec::new(self.row_count, self.width, self.row_count as f64 * row_ns)
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.input_columns[input].len()))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        for (part, input) in self.input_columns.iter().zip(args.inputs) {
            let (start, end) = (part.start.max(args.columns.start), part.end.min(args.columns.end));
            if start < end {
                let from = input.get_from(args.rows.start * part.len() + start - part.start);
                let to = out.submatrix(0..args.rows.len(), start - args.columns.start..end - args.columns.start);
                copy_rows(self.level, from, part.len(), to);
            }
        }
        Ok(())
    }
}

/// One axis of a padded tensor.
#[derive(Clone, Copy)]
struct PaddedAxis {
    /// The padding before the input.
    before: usize,
    len: usize,
    padded_len: usize,
}

/// [`Op::Pad`](tenrec_core::Op::Pad). Each axis without padding is merged into the next outer axis.
pub struct PadStage {
    level: SimdLevel,
    /// The axes that index the rows, outermost first.
    outer: Vec<PaddedAxis>,
    inner: PaddedAxis,
    fill: f32,
}

impl PadStage {
    /// Creates the stage that pads the shape `from` to the shape `to`, with `before` copies of `fill` on each axis.
    pub fn new(level: SimdLevel, from: &[usize], to: &[usize], before: &[usize], fill: u32) -> PadStage {
        let mut outer = vec![PaddedAxis { before: 0, len: 1, padded_len: 1 }];
        for ((&len, &padded_len), &before) in from.iter().zip(to).zip(before) {
            match outer.last_mut() {
                Some(last) if len == padded_len => {
                    *last =
                        PaddedAxis { before: last.before * len, len: last.len * len, padded_len: last.padded_len * len }
                }
                _ => outer.push(PaddedAxis { before, len, padded_len }),
            }
        }
        let inner = outer.pop().expect("some axis is padded");
        PadStage { level, outer, inner, fill: f32::from_bits(fill) }
    }

    fn row_count(&self) -> usize {
        shape::size(&self.outer.iter().map(|axis| axis.padded_len).collect::<Vec<_>>())
    }

    /// Returns the number of input rows before output `row`, and the number of consecutive output rows from there that
    /// come from the input. The second is 0 if `row` is all padding.
    fn find_input_row(&self, mut row: usize) -> (usize, usize) {
        let (mut input_row, mut input_stride, mut run_len) = (0, 1, None);
        for axis in self.outer.iter().rev() {
            let position = row % axis.padded_len;
            let index = position.saturating_sub(axis.before).min(axis.len);
            if (axis.before..axis.before + axis.len).contains(&position) {
                (input_row, run_len) = (input_row + index * input_stride, run_len.or(Some(axis.len - index)));
            } else {
                (input_row, run_len) = (index * input_stride, Some(0));
            }
            (row, input_stride) = (row / axis.padded_len, input_stride * axis.len);
        }
        (input_row, run_len.unwrap_or(0))
    }
}

impl Stage for PadStage {
    fn name(&self) -> String {
        format!("Pad [{}, {}]", self.row_count(), self.inner.padded_len)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let row_count = self.row_count();
        let ns = row_count as f64
            * (self.inner.padded_len as f64 * 2.0 * costs.element_access_ns + 2.0 * costs.copy_setup_ns);
        StageSpec { is_tiling_invariant: true, ..StageSpec::new(row_count, self.inner.padded_len, ns) }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        let (last, run_len) = self.find_input_row(rows.end - 1);
        Some(scale_range(&(self.find_input_row(rows.start).0..last + run_len.min(1)), self.inner.len))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let PaddedAxis { before, len, .. } = self.inner;
        dispatch!(self.level, simd => {
            let (mut input_row, mut run_len) = (0, 0);
            for row in 0..out.row_count() {
                if run_len == 0 {
                    (input_row, run_len) = self.find_input_row(args.rows.start + row);
                }
                let to = out.row_mut(row);
                if run_len == 0 {
                    fill_slice(simd, self.fill, to);
                    continue;
                }
                fill_slice(simd, self.fill, &mut to[..before]);
                copy_slice(simd, args.inputs[0].get_from(input_row * len), &mut to[before..before + len]);
                fill_slice(simd, self.fill, &mut to[before + len..]);
                (input_row, run_len) = (input_row + 1, run_len - 1);
            }
        });
        Ok(())
    }
}
