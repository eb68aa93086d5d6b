//! Bilinear and nearest-neighbor resizing.

use std::ops::Range;
use tenrec_core::{NumberKind, Resize, Result};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, Scratch, copy_slice, map_slices, scale_range};
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// [`Op::Resize`](tenrec_core::Op::Resize). It resizes each required input row horizontally, once, and then
/// interpolates between pairs of rows.
pub struct ResizeStage {
    level: SimdLevel,
    resize: Resize,
    dims: [usize; 4],
    output_size: [usize; 2],
    input_kind: NumberKind,
}

impl ResizeStage {
    /// Creates the stage from the NHWC shape `dims` to the height and width `output_size`. A bilinear resize converts
    /// an input whose `input_kind` is `Int` to float32.
    pub fn new(
        level: SimdLevel,
        resize: Resize,
        dims: [usize; 4],
        output_size: [usize; 2],
        input_kind: NumberKind,
    ) -> ResizeStage {
        ResizeStage { level, resize, dims, output_size, input_kind }
    }

    /// Returns the two input rows that output `row` interpolates, numbered through the batch, and the second's weight.
    fn get_source_rows(&self, row: usize) -> ([usize; 2], f32) {
        let (rows, weight) = self.resize.get_sample(row % self.output_size[0], self.dims[1], self.output_size[0]);
        (rows.map(|source| row / self.output_size[0] * self.dims[1] + source), weight)
    }

    /// Returns the length of a horizontally resized row, with padding for one vector to overrun its end.
    fn get_resized_row_len(&self) -> usize {
        (self.output_size[1] * self.dims[3]).next_multiple_of(MAX_LANES) + MAX_LANES
    }

    /// Resizes the row `from` into `to`. Each of `columns` has the offsets of its two source pixels as bits, and the
    /// weight of the second.
    #[inline(always)]
    fn resize_horizontally<S: Isa>(&self, simd: S, columns: &[[f32; 3]], from: &[f32], to: &mut [f32]) {
        let channels = self.dims[3];
        for (x, &[left, right, weight]) in columns.iter().enumerate() {
            let [left, right] = [left, right].map(|start| &from[start.to_bits() as usize..]);
            // A pixel with few channels is stored as a whole vector, and the next pixel overwrites the excess lanes.
            let overruns = channels < S::LANES && right.len() >= S::LANES;
            match (&mut to[x * channels..], self.resize.bilinear) {
                (to, true) if overruns => {
                    interpolate(simd, [left, right], self.input_kind, weight, &mut to[..S::LANES])
                }
                (to, false) if overruns => copy_slice(simd, left, &mut to[..S::LANES]),
                (to, true) => interpolate(simd, [left, right], self.input_kind, weight, &mut to[..channels]),
                (to, false) => copy_slice(simd, left, &mut to[..channels]),
            }
        }
    }

    #[inline(always)]
    fn resize_rows<S: Isa>(&self, simd: S, args: &StageArgs<'_>, scratch: &mut [f32], out: &mut [f32]) {
        let ([_, _, width, channels], len) = (self.dims, self.output_size[1] * self.dims[3]);
        let (resized_rows, columns) = scratch.split_at_mut(2 * self.get_resized_row_len());
        let (mut upper, mut lower) = resized_rows.split_at_mut(resized_rows.len() / 2);
        let columns = columns.as_chunks_mut::<3>().0;
        for (x, column) in columns.iter_mut().enumerate() {
            let ([left, right], weight) = self.resize.get_sample(x, width, self.output_size[1]);
            *column = [f32::from_bits((left * channels) as u32), f32::from_bits((right * channels) as u32), weight];
        }
        let mut cached_rows = [usize::MAX; 2];
        for (row, to) in args.rows.clone().zip(out.chunks_exact_mut(len)) {
            let (rows, weight) = self.get_source_rows(row);
            if cached_rows[0] != rows[0] && cached_rows[1] == rows[0] {
                std::mem::swap(&mut upper, &mut lower);
                cached_rows.swap(0, 1);
            }
            for (side, buffer) in
                [&mut *upper, &mut *lower].into_iter().enumerate().take(1 + usize::from(rows[0] != rows[1]))
            {
                if std::mem::replace(&mut cached_rows[side], rows[side]) != rows[side] {
                    self.resize_horizontally(
                        simd,
                        columns,
                        args.inputs[0].get_rows(rows[side]..rows[side] + 1, width * channels),
                        buffer,
                    );
                }
            }
            if self.resize.bilinear {
                interpolate(
                    simd,
                    [upper, if rows[0] == rows[1] { upper } else { lower }],
                    NumberKind::Float,
                    weight,
                    to,
                );
            } else {
                copy_slice(simd, upper, to);
            }
        }
    }
}

/// Sets `to` to the linear interpolation of the two slices in `ends`, where the second has `weight`.
#[inline(always)]
fn interpolate<S: Isa>(simd: S, ends: [&[f32]; 2], kind: NumberKind, weight: f32, to: &mut [f32]) {
    map_slices(
        simd,
        ends,
        to,
        #[inline(always)]
        |[mut first, mut second]| {
            if kind == NumberKind::Int {
                (first, second) = (bitcast_to_i32::<S>(first).to_float(), bitcast_to_i32::<S>(second).to_float());
            }
            (second - first).mul_add(weight, first)
        },
    );
}

impl Stage for ResizeStage {
    fn name(&self) -> String {
        format!("Resize {:?} to {:?}", self.dims, self.output_size)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let ([batch, height, _, channels], [rows, columns]) = (self.dims, self.output_size);
        let horizontal_ns = (height.min(2 * rows) * columns) as f64 * (1.0 + 0.05 * channels as f64);
        let ns = batch as f64 * (horizontal_ns + (rows * columns * channels) as f64 * 0.05);
        StageSpec { is_tiling_invariant: true, ..StageSpec::new(batch * rows, columns * channels, ns) }
    }

    fn get_input_range(&self, _: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(
            &(self.get_source_rows(rows.start).0[0]..self.get_source_rows(rows.end - 1).0[1] + 1),
            self.dims[2] * self.dims[3],
        ))
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let mut scratch = Scratch::new(2 * self.get_resized_row_len() + 3 * self.output_size[1])?;
        dispatch!(self.level, simd => self.resize_rows(simd, args, &mut scratch, out.into_slice()));
        Ok(())
    }
}
