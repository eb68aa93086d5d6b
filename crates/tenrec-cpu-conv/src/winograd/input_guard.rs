//! Decides which tiles of the input Winograd's algorithm may compute.
//!
//! Each input is multiplied by the scale of its channel in the [`FilterProfile`]. Two sums then describe a region:
//!
//! - Its *energy* is the sum of squares. The rounding error of any output of a tile is proportional to the square root
//!   of the tile's energy.
//! - Its *support* is the sum of magnitudes, over the reliable channels of the pixels whose products cannot be exact.
//!   The sum of `|x| |w|` of an output is proportional to its window's support, or larger.
//!
//! A tile is accepted if each of its windows has enough support relative to the tile's energy and to its own. That
//! rejects outliers, NaN and infinities, windows of zeros or of small integers, and sparse windows.

use crate::winograd::filter_guard::FilterProfile;
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{InputView, Scratch, chunk_range};
use tenrec_cpu_stage::{ConvGeometry, clip_range};

/// The maximum ratio of a tile's L2 norm to the support of any of its windows. The error bound is proportional to it.
/// The median ratio in the layers of the benchmark's models is 0.1 to 0.6.
const MAX_NORM_RATIO: f32 = 2.0;
/// The same for a convolution with the maximum number of input channels for its tile size, where the error is largest.
const MAX_NORM_RATIO_AT_CHANNEL_LIMIT: f32 = 0.8;
/// The minimum of `support² / energy` in a window, which is its effective number of terms. With fewer, a few weights
/// that happen to be small could make the sum of `|x| |w|` much less than the support suggests.
const MIN_TERMS: f32 = 12.0;
/// The same minimum for each tap of the filter, which rejects a window that one input channel dominates.
const MIN_TERMS_PER_TAP: f32 = 1.5;
/// Added to each window's energy, to cover the squares that underflow.
const MIN_ENERGY: f32 = 1e-33;
/// The number of pixels that are measured together, which hides the latency of their loads and sums.
const PIXEL_GROUP_LEN: usize = if cfg!(target_arch = "wasm32") { 1 } else { 4 };

/// The guard for one task. It measures each input pixel once if the rows of tiles are checked in order.
pub struct InputGuard<'a> {
    level: SimdLevel,
    geometry: &'a ConvGeometry,
    profile: FilterProfile<'a>,
    input: InputView<'a>,
    /// The maximum ratio of a tile's energy to the squared support of any of its windows.
    max_energy_ratio: f32,
    /// The number of output columns in a tile.
    tile_width: usize,
    /// The number of padded input columns that the tiles read, plus room for vector loads.
    row_stride: usize,
    /// The support of each pixel in the padded input rows of the current tiles.
    supports: Scratch,
    /// The energy of the same pixels.
    energies: Scratch,
    /// For each output column, the maximum tile energy that its windows allow. Then the energy of each input column.
    column_values: Scratch,
    /// The image and the output rows of the last call of [`InputGuard::measure_tile_row`].
    previous: Option<(usize, Range<usize>)>,
}

impl<'a> InputGuard<'a> {
    /// Creates the guard for tiles with the given outputs along y and x, which support up to `max_channels` inputs.
    pub fn new(
        level: SimdLevel,
        geometry: &'a ConvGeometry,
        profile: FilterProfile<'a>,
        input: InputView<'a>,
        [tile_height, tile_width]: [usize; 2],
        max_channels: usize,
    ) -> Result<InputGuard<'a>> {
        // The square of the rounding error grows in proportion to the input channels.
        let channel_headroom = max_channels as f32 / geometry.input.channels as f32;
        let max_energy_ratio = MAX_NORM_RATIO.powi(2).min(MAX_NORM_RATIO_AT_CHANNEL_LIMIT.powi(2) * channel_headroom);
        let padded_width = geometry.output.width.next_multiple_of(tile_width) + geometry.window.x.size - 1;
        let row_stride = padded_width.next_multiple_of(MAX_LANES) + MAX_LANES;
        let plane_len = (tile_height + geometry.window.y.size - 1) * row_stride;
        let (supports, energies) = (Scratch::new(plane_len)?, Scratch::new(plane_len)?);
        let column_values = Scratch::new(2 * row_stride)?;
        let previous = None;
        Ok(InputGuard {
            level,
            geometry,
            profile,
            input,
            max_energy_ratio,
            tile_width,
            row_stride,
            supports,
            energies,
            column_values,
            previous,
        })
    }

    /// Measures the input of the output rows `ys` of `image`, which are at most as many as a tile has.
    pub fn measure_tile_row(&mut self, image: usize, ys: Range<usize>) {
        let input_ys = self.geometry.window.y.get_input_range(ys.clone());
        let mut reused_rows = 0;
        if let Some((previous_image, previous_ys)) = self.previous.replace((image, ys.clone()))
            && (previous_image, previous_ys.end) == (image, ys.start)
        {
            reused_rows = self.geometry.window.y.size - 1;
            let overlap = previous_ys.len() * self.row_stride..(previous_ys.len() + reused_rows) * self.row_stride;
            self.supports.copy_within(overlap.clone(), 0);
            self.energies.copy_within(overlap, 0);
        }
        dispatch!(self.level, simd => {
            for (row, y) in input_ys.enumerate().skip(reused_rows) {
                self.measure_input_row(simd, image, y, row);
            }
            self.sum_columns(simd, ys.len());
        })
    }

    /// Whether the tile of the last measured rows that starts at output column `x` may use Winograd's algorithm.
    pub fn accepts_tile(&self, x: usize) -> bool {
        let (limits, energies) = self.column_values.split_at(self.row_stride);
        let energy: f32 = energies[x..x + self.tile_width + self.geometry.window.x.size - 1].iter().sum();
        limits[x..self.geometry.output.width.min(x + self.tile_width)].iter().all(|&limit| energy < limit)
    }

    /// Writes the support and the energy of input row `y` of `image`, which may be padding, to `row` of the planes.
    #[inline(always)]
    fn measure_input_row<S: Isa>(&mut self, simd: S, image: usize, y: isize, row: usize) {
        let ConvGeometry { input, window, .. } = *self.geometry;
        let supports = &mut self.supports[row * self.row_stride..][..self.row_stride];
        let energies = &mut self.energies[row * self.row_stride..][..self.row_stride];
        supports.fill(0.0);
        energies.fill(0.0);
        let first_x = window.x.get_input_position(0, 0);
        let xs = clip_range(first_x..first_x + self.row_stride as isize, input.width);
        if xs.is_empty() || !(0..input.height as isize).contains(&y) {
            return;
        }
        let first_pixel = (image * input.height + y as usize) * input.width;
        let pixels = self.input.get_rows(first_pixel + xs.start..first_pixel + xs.end, input.channels);
        let first_column = (xs.start as isize - first_x) as usize;
        for group in chunk_range(0..xs.len(), PIXEL_GROUP_LEN) {
            // A short group repeats its last pixel.
            let mut group_pixels = [pixels; PIXEL_GROUP_LEN];
            for (index, pixel) in group_pixels.iter_mut().enumerate() {
                *pixel = &pixels[(group.start + index).min(group.end - 1) * input.channels..][..input.channels];
            }
            for (x, sums) in group.zip(measure_pixels(simd, &self.profile, group_pixels)) {
                (supports[first_column + x], energies[first_column + x]) = sums;
            }
        }
    }

    /// Computes `column_values` from the planes, for `row_count` output rows.
    #[inline(always)]
    fn sum_columns<S: Isa>(&mut self, simd: S, row_count: usize) {
        let (window, row_stride) = (self.geometry.window, self.row_stride);
        let min_terms = MIN_TERMS.max(MIN_TERMS_PER_TAP * self.geometry.tap_count() as f32);
        let (supports, energies) = (&self.supports[..], &self.energies[..]);
        let (limits, column_energies) = self.column_values.split_at_mut(row_stride);
        for x in (0..row_stride - MAX_LANES).step_by(S::LANES) {
            let mut limit = simd.splat(f32::INFINITY);
            for y in 0..row_count {
                let (mut support, mut energy) = (simd.splat(0.0), simd.splat(MIN_ENERGY));
                for row in y..y + window.y.size {
                    for offset in row * row_stride + x..row * row_stride + x + window.x.size {
                        support += simd.load(&supports[offset..][..S::LANES]);
                        energy += simd.load(&energies[offset..][..S::LANES]);
                    }
                }
                // The comparison is false if either sum is NaN.
                let has_enough_terms = (support * support).simd_gt(energy * min_terms);
                let window_limit = has_enough_terms.select(support * support * self.max_energy_ratio, simd.splat(0.0));
                limit = clamp_max::<S>(limit, window_limit);
            }
            let mut column_energy = simd.splat(0.0);
            for row in 0..row_count + window.y.size - 1 {
                column_energy += simd.load(&energies[row * row_stride + x..][..S::LANES]);
            }
            simd.store(&mut limits[x..], limit);
            simd.store(&mut column_energies[x..], column_energy);
        }
    }
}

/// Returns the support and the energy of the channels of each of `pixels`, which have equal lengths.
#[inline(always)]
fn measure_pixels<S: Isa>(
    simd: S,
    profile: &FilterProfile<'_>,
    pixels: [&[f32]; PIXEL_GROUP_LEN],
) -> [(f32, f32); PIXEL_GROUP_LEN] {
    let channel_count = pixels[0].len();
    let (scales, masks) = (&profile.channel_scales[..channel_count], &profile.magnitude_masks[..channel_count]);
    assert!(pixels.iter().all(|pixel| pixel.len() == channel_count));
    let mut totals = [(simd.splat(0.0), simd.splat(0.0), simd.splat_int(0)); PIXEL_GROUP_LEN];
    macro_rules! accumulate {
        ($channel:expr, $lane_count:expr) => {
            // SAFETY: every slice has `channel_count` elements, and no access goes past them.
            unsafe {
                let scales = simd.read_partial(scales.as_ptr().add($channel), $lane_count);
                let masks = bitcast_to_i32::<S>(simd.read_partial(masks.as_ptr().add($channel), $lane_count));
                for ((support, energy, bits), pixel) in totals.iter_mut().zip(pixels) {
                    let values = simd.read_partial(pixel.as_ptr().add($channel), $lane_count);
                    let (magnitudes, scaled) = (bitcast_to_i32::<S>(values) & masks, values * scales);
                    *support = bitcast_to_f32::<S>(magnitudes).mul_add(scales, *support);
                    *energy = scaled.mul_add(scaled, *energy);
                    *bits |= magnitudes;
                }
            }
        };
    }
    for vector in 0..channel_count / S::LANES {
        accumulate!(vector * S::LANES, S::LANES);
    }
    if !channel_count.is_multiple_of(S::LANES) {
        accumulate!(channel_count / S::LANES * S::LANES, channel_count % S::LANES);
    }
    let mut sums = [(0.0, 0.0); PIXEL_GROUP_LEN];
    for (sums, (support, energy, bits)) in sums.iter_mut().zip(totals) {
        let may_be_exact = (bits & profile.inexact_bits).simd_eq(0).all_true();
        *sums = (if may_be_exact { 0.0 } else { support.reduce_sum() }, energy.reduce_sum());
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::winograd::filter_guard::profile_filter;
    use tenrec_core::{Window, WindowAxis};

    const SIDE: usize = 24;
    const CHANNELS: usize = 36;

    /// Returns the top left output of each 4x4 tile that is rejected, for a 3x3 convolution with a random filter.
    fn list_rejected_tiles(level: SimdLevel, image: &[f32]) -> Vec<[usize; 2]> {
        let axis = WindowAxis { size: 3, pad: 1, ..WindowAxis::POINTWISE };
        let shape = [1, SIDE, SIDE, CHANNELS];
        let geometry = ConvGeometry::new(shape, &shape, Window { y: axis, x: axis });
        let profile = profile_filter(level, &geometry, &generate_values(1, 9 * CHANNELS * CHANNELS)).unwrap();
        let (profile, input) = (FilterProfile::from_slice(&profile), InputView::from_slice(image));
        let (mut guard, mut rejected) =
            (InputGuard::new(level, &geometry, profile, input, [4, 4], 4096).unwrap(), Vec::new());
        for y in (0..SIDE).step_by(4) {
            guard.measure_tile_row(0, y..y + 4);
            rejected.extend((0..SIDE).step_by(4).filter(|&x| !guard.accepts_tile(x)).map(|x| [y, x]));
        }
        rejected
    }

    fn generate_values(seed: u64, len: usize) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..len).map(|_| (rng.f64() * 2.0 - 1.0) as f32).collect()
    }

    #[test]
    fn accepts_rectified_noise_and_rejects_only_the_tiles_that_read_an_outlier() {
        for level in SimdLevel::available() {
            let mut image = Vec::from_iter(generate_values(2, SIDE * SIDE * CHANNELS).iter().map(|x| x.max(0.0)));
            assert_eq!(list_rejected_tiles(level, &image), [[0; 2]; 0]);
            image[(8 * SIDE + 13) * CHANNELS + 35] = 1e4;
            assert_eq!(list_rejected_tiles(level, &image), [[4, 12], [8, 12]]);
        }
    }
}
