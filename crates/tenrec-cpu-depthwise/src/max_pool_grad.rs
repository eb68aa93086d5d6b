//! The gradient of max pooling.

use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, chunk_range, fill_slice, scale_range};
use tenrec_cpu_stage::{ConvGeometry, CostModel, Stage, StageArgs, StageSpec};

/// Creates the stage for [`Op::MaxPoolGrad`](tenrec_core::Op::MaxPoolGrad). Each stage row is a whole image, because
/// windows overlap.
pub fn create_max_pool_grad_stage(level: SimdLevel, geometry: ConvGeometry) -> Box<dyn Stage> {
    Box::new(MaxPoolGrad { level, geometry })
}

struct MaxPoolGrad {
    level: SimdLevel,
    geometry: ConvGeometry,
}

impl MaxPoolGrad {
    /// Adds each element of `gradient` to `out` at the first maximum of its window in `image`, for the channels
    /// `columns`.
    #[inline(always)]
    fn scatter_gradient<S: Isa>(
        &self,
        simd: S,
        image: &[f32],
        gradient: &[f32],
        columns: &Range<usize>,
        mut out: MatrixViewMut<'_>,
    ) {
        let ConvGeometry { input, output, window, .. } = self.geometry;
        for row in 0..out.row_count() {
            fill_slice(simd, 0.0, out.row_mut(row));
        }
        let mut pixels = Vec::new();
        for (y, gradient) in gradient.chunks_exact(output.row_len()).enumerate() {
            for (x, gradient) in gradient.chunks_exact(output.channels).enumerate() {
                pixels.clear();
                for row in
                    window.y.get_valid_taps(y, input.height).map(|tap| window.y.get_input_position(y, tap) as usize)
                {
                    pixels.extend(
                        window
                            .x
                            .get_valid_taps(x, input.width)
                            .map(|tap| row * input.width + window.x.get_input_position(x, tap) as usize),
                    );
                }
                for channels in chunk_range(columns.clone(), S::LANES) {
                    let (mut max_value, mut argmax_tap) = (simd.splat(f32::NEG_INFINITY), simd.splat_int(0));
                    for (tap, pixel) in pixels.iter().enumerate() {
                        let value = simd.load(&image[pixel * input.channels..][channels.clone()]);
                        argmax_tap = value.simd_gt(max_value).select(simd.splat_int(tap as i32), argmax_tap);
                        max_value = clamp_min::<S>(max_value, value);
                    }
                    let gradient = simd.load(&gradient[channels.clone()]);
                    for (tap, &pixel) in pixels.iter().enumerate() {
                        let to = &mut out.row_mut(pixel)[channels.start - columns.start..channels.end - columns.start];
                        simd.store(
                            to,
                            simd.load(to) + argmax_tap.simd_eq(tap as i32).select(gradient, simd.splat(0.0)),
                        );
                    }
                }
            }
        }
    }

    /// Returns the number of elements in one image of input number `input`.
    fn get_image_len(&self, input: usize) -> usize {
        let image = [self.geometry.input, self.geometry.output][input];
        image.height * image.row_len()
    }
}

impl Stage for MaxPoolGrad {
    fn name(&self) -> String {
        format!("MaxPoolGrad {}", self.geometry)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let ConvGeometry { batch, input, .. } = self.geometry;
        let tap_visits = self.geometry.pixel_count() as f64 * self.geometry.tap_count() as f64;
        let ns = tap_visits * (1.0 + 1.5 * input.channels.div_ceil(self.level.lane_count()) as f64);
        let column_splits = (MAX_LANES..input.channels).step_by(MAX_LANES).collect();
        StageSpec {
            matrix_rows_per_row: input.height * input.width,
            column_splits,
            ..StageSpec::new(batch, input.channels, ns)
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        Some(scale_range(&rows, self.get_image_len(input)))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let pixel_count = self.geometry.input.height * self.geometry.input.width;
        for (index, image) in args.rows.clone().enumerate() {
            let [image, gradient] =
                [0, 1].map(|input| args.inputs[input].get_rows(image..image + 1, self.get_image_len(input)));
            let out = out.rows_mut(scale_range(&(index..index + 1), pixel_count));
            dispatch!(self.level, simd => self.scatter_gradient(simd, image, gradient, &args.columns, out));
        }
        Ok(())
    }
}
