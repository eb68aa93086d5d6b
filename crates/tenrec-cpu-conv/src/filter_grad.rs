//! The gradient of a dense or depthwise convolution with respect to its filter.
//!
//! The output rows of the convolution are split into parts. Each stage row is the gradient from one part, and a
//! separate reduction adds them.

use crate::patches::{for_each_patch_block, get_patch_row_len};
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_gemm::{GemmOptions, Lhs, PanelLayout, RhsMatrix, RowGrid};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{
    MatrixViewMut, Scratch, chunk_range, partition_range, scale_range, split_by_period, with_denormals_flushed,
};
use tenrec_cpu_stage::{BoundEpilogue, ConvGeometry, CostModel, Stage, StageArgs, StageSpec};

/// The maximum number of pixels in one running sum, which limits its rounding error.
const MAX_PART_PIXELS: usize = 1 << 13;
/// The maximum number of elements (4 MB) in all partial gradients, unless there are more threads than parts.
const MAX_PARTIALS_LEN: usize = 1 << 20;

/// Creates the stage that writes the partial gradients, whose count is a multiple of `thread_count` if possible.
pub fn create_filter_grad_stage(
    level: SimdLevel,
    thread_count: usize,
    geometry: ConvGeometry,
    is_depthwise: bool,
) -> Box<dyn Stage> {
    let filter_row_count = geometry.tap_count() * if is_depthwise { 1 } else { geometry.input.channels };
    let filter_len = filter_row_count * geometry.output.channels;
    let part_count = geometry
        .pixel_count()
        .div_ceil(MAX_PART_PIXELS)
        .min(MAX_PARTIALS_LEN / filter_len)
        .max(1)
        .next_multiple_of(thread_count);
    // A part with fewer pixels would spend its time writing its gradient.
    let part_count = part_count.min(geometry.row_count()).min(geometry.pixel_count().div_ceil(128));
    Box::new(FilterGrad { level, geometry, is_depthwise, filter_row_count, part_count })
}

struct FilterGrad {
    level: SimdLevel,
    geometry: ConvGeometry,
    is_depthwise: bool,
    /// The number of matrix rows in one gradient: the taps, times the input channels unless it is depthwise.
    filter_row_count: usize,
    part_count: usize,
}

impl FilterGrad {
    fn get_output_rows(&self, part_range: &Range<usize>) -> Range<usize> {
        let get_rows = |part| partition_range(part, self.part_count, self.geometry.row_count());
        get_rows(part_range.start).start..get_rows(part_range.end - 1).end
    }

    fn create_layout(&self, row_count: usize) -> PanelLayout {
        PanelLayout::new(self.level, row_count, self.geometry.output.width, self.geometry.output.channels, false)
    }

    /// Multiplies the transposed patches by the output's gradient. M is the position in a patch, and K is the output
    /// pixel, with one segment for each of the image `rows`.
    fn compute_dense(&self, args: &StageArgs<'_>, rows: Range<usize>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let ConvGeometry { input, output, window, .. } = self.geometry;
        let strides = [
            1,
            window.x.dilation * input.channels,
            window.y.dilation.saturating_mul(get_patch_row_len(&self.geometry)),
        ];
        let patch_grid = RowGrid { dims: [input.channels, window.x.size], strides };
        let first_row = rows.start;
        for_each_patch_block(self.level, &self.geometry, args.inputs[0], rows, |rows, data, grid| {
            let get_row_offset =
                |row: usize| row / output.height * grid.strides[2] + row % output.height * grid.strides[1];
            let segments: Vec<_> = (0..rows.len()).map(get_row_offset).collect();
            let (panels, gradient) =
                (self.create_layout(rows.len()), args.inputs[1].get_rows(rows.clone(), output.row_len()));
            let lhs = Lhs { data, rows: patch_grid, segments: &segments, k_stride: grid.strides[0] };
            let out = out.rows_mut(0..self.filter_row_count);
            let mut packed = (!panels.supports_unpacked()).then(|| Scratch::new(panels.packed_len())).transpose()?;
            let rhs = panels.pack_into_scratch(
                RhsMatrix { data: gradient, is_transposed: false },
                &args.columns,
                packed.as_deref_mut(),
            );
            let options = GemmOptions {
                accumulate: rows.start > first_row,
                ..GemmOptions::new(&BoundEpilogue::NONE, Default::default())
            };
            panels.multiply(lhs, rhs, args.columns.clone(), options, out)
        })
    }

    #[inline(always)]
    fn compute_depthwise<S: Isa>(&self, simd: S, args: &StageArgs<'_>, rows: Range<usize>, mut out: MatrixViewMut<'_>) {
        let ConvGeometry { input, output, window, .. } = self.geometry;
        (0..self.filter_row_count).for_each(|tap| out.row_mut(tap).fill(0.0));
        for (image, y) in split_by_period(rows, output.height).flat_map(|(image, ys)| ys.map(move |y| (image, y))) {
            let gradient = args.inputs[1].get_from((image * output.height + y) * output.row_len());
            for tap_y in window.y.get_valid_taps(y, input.height) {
                let row = args.inputs[0].get_from(
                    (image * input.height + window.y.get_input_position(y, tap_y) as usize) * input.row_len(),
                );
                for tap_x in 0..window.x.size {
                    let get_first_x = |position: isize| {
                        ((position - window.x.get_input_position(0, tap_x)).max(0) as usize).div_ceil(window.x.stride)
                    };
                    let xs = get_first_x(0)..get_first_x(input.width as isize).min(output.width);
                    let totals = out.row_mut(tap_y * window.x.size + tap_x).chunks_mut(S::LANES);
                    for (channels, total) in chunk_range(args.columns.clone(), S::LANES).zip(totals) {
                        let mut sums = [simd.splat(0.0); 2];
                        for x in xs.clone() {
                            let pixel = simd.load(
                                &row[window.x.get_input_position(x, tap_x) as usize * input.channels..]
                                    [channels.clone()],
                            );
                            sums = [
                                sums[1],
                                pixel.mul_add(simd.load(&gradient[x * input.channels..][channels.clone()]), sums[0]),
                            ];
                        }
                        simd.store(total, simd.load(total) + (sums[0] + sums[1]));
                    }
                }
            }
        }
    }
}

impl Stage for FilterGrad {
    fn name(&self) -> String {
        format!("{}FilterGrad {}", if self.is_depthwise { "Depthwise" } else { "Conv" }, self.geometry)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let channels = self.geometry.output.channels;
        let multiply_count = self.geometry.pixel_count() as f64 * self.filter_row_count as f64;
        let ns = multiply_count
            * channels.div_ceil(self.level.lane_count()) as f64
            * if self.is_depthwise { 0.6 } else { 0.16 };
        StageSpec {
            matrix_rows_per_row: self.filter_row_count,
            column_splits: self.create_layout(1).column_splits(),
            flops: 2.0 * multiply_count * channels as f64,
            ..StageSpec::new(self.part_count, channels, ns)
        }
    }

    fn get_input_range(&self, input: usize, part_range: Range<usize>) -> Option<Range<usize>> {
        let rows = self.get_output_rows(&part_range);
        Some(match input {
            0 => scale_range(&self.geometry.get_input_rows(&rows), self.geometry.input.row_len()),
            _ => scale_range(&rows, self.geometry.output.row_len()),
        })
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        with_denormals_flushed(|| {
            for (index, part) in args.rows.clone().enumerate() {
                let (rows, out) = (
                    self.get_output_rows(&(part..part + 1)),
                    out.rows_mut(scale_range(&(index..index + 1), self.filter_row_count)),
                );
                if self.is_depthwise {
                    dispatch!(self.level, simd => self.compute_depthwise(simd, args, rows, out));
                } else {
                    self.compute_dense(args, rows, out)?;
                }
            }
            Ok(())
        })
    }
}
