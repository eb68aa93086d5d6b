//! Transforms a filter to Winograd's interpolation points.

use crate::winograd::transforms::get_filter_coefficient;
use std::ops::Range;
use tenrec_cpu_simd::chunk_range;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_stage::ConvGeometry;

/// The maximum number of taps along one axis in any variant.
const MAX_TAPS: usize = 7;
/// The maximum number of interpolation points along one axis in any variant.
const MAX_POINTS: usize = 10;

/// Returns the coefficient of each tap at each interpolation point, padded with zeros.
fn list_coefficients(point_count: usize, tap_count: usize) -> Vec<[f32; MAX_TAPS]> {
    let get_coefficient =
        |point, tap| if tap < tap_count { get_filter_coefficient(point_count, point, tap_count, tap) } else { 0.0 };
    (0..point_count).map(|point| std::array::from_fn(|tap| get_coefficient(point, tap) as f32)).collect()
}

/// Returns the sum of the first `count` of `vectors`, each multiplied by its coefficient.
#[inline(always)]
fn sum_weighted<S: TileIsa>(
    simd: S,
    vectors: &[Vector<S>; MAX_TAPS],
    coefficients: &[f32; MAX_TAPS],
    count: usize,
) -> Vector<S> {
    let mut sum = simd.splat(0.0);
    for (vector, &coefficient) in vectors.iter().zip(coefficients).take(count) {
        sum = simd.mul_add(*vector, simd.splat(coefficient), sum);
    }
    sum
}

/// Writes the output channels `columns` of `filter` to `to`, as one packed GEMM panel for each interpolation point.
/// `point_counts` has the number of points along y and x.
pub fn transform_filter(
    level: SimdLevel,
    &ConvGeometry { input, output, window, .. }: &ConvGeometry,
    point_counts: [usize; 2],
    filter: &[f32],
    columns: &Range<usize>,
    to: &mut [f32],
) {
    let y_coefficients = list_coefficients(point_counts[0], window.y.size);
    let x_coefficients = list_coefficients(point_counts[1], window.x.size);
    dispatch_tiles!(level, simd => {
        let lane_count = get_tile_lane_count(simd);
        let panel_width = columns.len().next_multiple_of(lane_count);
        let mut taps = [simd.splat(0.0); MAX_TAPS];
        // The filter after the transform along x, indexed by the point along x and the tap along y.
        let mut partial = [taps; MAX_POINTS];
        for channel in 0..input.channels {
            for vector_columns in chunk_range(columns.clone(), lane_count) {
                for y in 0..window.y.size {
                    for (x, tap) in taps[..window.x.size].iter_mut().enumerate() {
                        let row = (y * window.x.size + x) * input.channels + channel;
                        *tap = simd.load(&filter[row * output.channels..][vector_columns.clone()]);
                    }
                    for (y_taps, coefficients) in partial.iter_mut().zip(&x_coefficients) {
                        y_taps[y] = sum_weighted(simd, &taps, coefficients, window.x.size);
                    }
                }
                let mut offset = channel * panel_width + vector_columns.start - columns.start;
                for coefficients in &y_coefficients {
                    for y_taps in &partial[..x_coefficients.len()] {
                        simd.store(&mut to[offset..], sum_weighted(simd, y_taps, coefficients, window.y.size));
                        offset += input.channels * panel_width;
                    }
                }
            }
        }
    })
}
