//! Decides whether a filter suits Winograd's algorithm, and derives what the input guard needs from it.
//!
//! The input guard compares norms of the input alone. They bound the error of an output relative to its own window only
//! if the magnitude of a weight is roughly a scale of its input channel times a scale of its output channel. This
//! module estimates those scales and rejects filters that deviate from them: those with zero taps, masks, block
//! structure, outliers or non-finite weights.

use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_stage::ConvGeometry;

/// A weight is *significant* if, after division by its input channel's scale, it is within this factor of the largest
/// of its output channel.
const MAX_WEIGHT_RATIO: f32 = 256.0;
/// The fraction of the input channels that must be significant at every tap of every output channel. It is above a
/// half, which rejects two groups. The lowest in the benchmark's models is 0.6, in Inception with 8-bit weights.
const MIN_SIGNIFICANT_FRACTION: f32 = 0.55;
/// An input channel is not *reliable* if one of its taps is smaller than their mean by this factor.
const MAX_TAP_RATIO: f32 = 32.0;
const MANTISSA_BITS: u32 = 23;

/// The properties of an accepted filter. They are stored after its transformed weights.
#[derive(Clone, Copy)]
pub struct FilterProfile<'a> {
    /// For each input channel, the magnitude of its weights relative to those of the other channels.
    pub channel_scales: &'a [f32],
    /// For each input channel, the bits of `i32::MAX` if it is *reliable*, and otherwise 0. A reliable channel has
    /// weights at every tap, and a significant weight in every output channel.
    pub magnitude_masks: &'a [f32],
    /// If an input has none of these low mantissa bits set, its products with some output channel may be exact.
    pub inexact_bits: i32,
}

impl<'a> FilterProfile<'a> {
    /// Returns the number of elements that store the profile of a filter with `channels` input channels.
    pub fn get_len(channels: usize) -> usize {
        2 * channels + 1
    }

    /// Reads the `elements` that [`profile_filter`] returned.
    pub fn from_slice(elements: &'a [f32]) -> FilterProfile<'a> {
        let (channel_scales, remainder) = elements.split_at(elements.len() / 2);
        let (magnitude_masks, inexact_bits) = remainder.split_at(channel_scales.len());
        FilterProfile { channel_scales, magnitude_masks, inexact_bits: inexact_bits[0].to_bits() as i32 }
    }
}

/// Returns the elements of the [`FilterProfile`] of the `[taps, input channels, output channels]` array `weights`, or
/// `None` if the filter requires the direct algorithm.
pub fn profile_filter(level: SimdLevel, geometry: &ConvGeometry, weights: &[f32]) -> Option<Vec<f32>> {
    let (tap_count, channels, width) = (geometry.tap_count(), geometry.input.channels, geometry.output.channels);
    let filter = Filter { weights, tap_count, channels, width };
    let mut profile = vec![0.0; FilterProfile::get_len(channels)];
    let (scales, remainder) = profile.split_at_mut(channels);
    let (masks, inexact_bits) = remainder.split_at_mut(channels);
    let is_accepted = dispatch!(level, simd => {
        let mut column_factors = vec![simd.splat(0.0); width.div_ceil(get_lane_count(simd))];
        let mut maxima = column_factors.clone();
        filter.measure_columns(simd, &mut column_factors, &mut inexact_bits[0])
            && filter.measure_channels(simd, &column_factors, scales, masks, &mut maxima)
            && filter.has_enough_significant_weights(simd, &maxima, scales, masks)
    });
    is_accepted.then_some(profile)
}

/// A filter with `channels` input channels and `width` output channels, which are its columns.
struct Filter<'a> {
    weights: &'a [f32],
    tap_count: usize,
    channels: usize,
    width: usize,
}

impl Filter<'_> {
    /// Returns the absolute weights of `tap` and the input `channel`, for vector number `vector` of the columns.
    #[inline(always)]
    fn load_magnitudes<S: Isa>(&self, simd: S, tap: usize, channel: usize, vector: usize) -> F32s<S> {
        let row = &self.weights[(tap * self.channels + channel) * self.width..][..self.width];
        simd.load(&row[vector * S::LANES..]).abs()
    }

    /// Sets `factors`, which are zero, to the reciprocal L1 norm of each nonzero column, and writes the bits of
    /// [`FilterProfile::inexact_bits`]. Returns whether all norms are finite.
    #[inline(always)]
    fn measure_columns<S: Isa>(&self, simd: S, factors: &mut [F32s<S>], inexact_bits: &mut f32) -> bool {
        let mut column_bits = vec![simd.splat_int(1 << MANTISSA_BITS); factors.len()];
        for row in self.weights.chunks_exact(self.width) {
            for ((sum, bits), weights) in factors.iter_mut().zip(&mut column_bits).zip(row.chunks(S::LANES)) {
                let weights = simd.load(weights);
                *sum += weights.abs();
                *bits |= bitcast_to_i32::<S>(weights);
            }
        }
        // The lowest set mantissa bit of the column whose weights have the fewest significant bits.
        let (mut lowest_bit, mut is_finite) = (1, true);
        for (factor, bits) in factors.iter_mut().zip(column_bits) {
            let is_nonzero = factor.simd_gt(0.0);
            is_finite &= factor.is_finite().all_true();
            *factor = is_nonzero.select(factor.recip(), simd.splat(0.0));
            lowest_bit = lowest_bit.max(is_nonzero.select(bits & -bits, simd.splat_int(1)).reduce_max());
        }
        // A product fits in a float if its two factors have at least `MANTISSA_BITS` trailing zero bits in total.
        *inexact_bits = f32::from_bits((1 << (MANTISSA_BITS - lowest_bit.ilog2()).max(1)) - 1);
        is_finite
    }

    /// Writes the scale of each input channel to `scales`, and to `masks` whether all its taps have weights. Raises
    /// `maxima` to the largest scaled weight of each column. Returns whether all scales are finite.
    #[inline(always)]
    fn measure_channels<S: Isa>(
        &self,
        simd: S,
        column_factors: &[F32s<S>],
        scales: &mut [f32],
        masks: &mut [f32],
        maxima: &mut [F32s<S>],
    ) -> bool {
        for channel in 0..self.channels {
            let (mut scale, mut min_tap_sum) = (0.0, f32::INFINITY);
            for tap in 0..self.tap_count {
                let mut sums = simd.splat(0.0);
                for (vector, &factors) in column_factors.iter().enumerate() {
                    sums = self.load_magnitudes(simd, tap, channel, vector).mul_add(factors, sums);
                }
                let tap_sum = sums.reduce_sum();
                (scale, min_tap_sum) = (scale + tap_sum, min_tap_sum.min(tap_sum));
            }
            scales[channel] = scale;
            if scale == 0.0 {
                continue;
            }
            if min_tap_sum * MAX_TAP_RATIO * self.tap_count as f32 >= scale {
                masks[channel] = f32::from_bits(i32::MAX as u32);
            }
            for tap in 0..self.tap_count {
                for (vector, max) in maxima.iter_mut().enumerate() {
                    *max = clamp_min::<S>(*max, self.load_magnitudes(simd, tap, channel, vector) * scale.recip());
                }
            }
        }
        scales.iter().all(|scale| scale.is_finite())
    }

    /// Returns whether every tap of every column has enough significant weights. Clears the entry in `masks` of each
    /// input channel that has no significant weight in some column.
    #[inline(always)]
    fn has_enough_significant_weights<S: Isa>(
        &self,
        simd: S,
        maxima: &[F32s<S>],
        scales: &[f32],
        masks: &mut [f32],
    ) -> bool {
        let (zeros, ones) = (simd.splat(0.0), simd.splat(1.0));
        let (mut counts, mut nonzero_channels) = (vec![zeros; maxima.len() * self.tap_count], 0.0);
        for (channel, &scale) in scales.iter().enumerate().filter(|(_, scale)| **scale > 0.0) {
            nonzero_channels += 1.0;
            for (vector, tap_counts) in counts.chunks_exact_mut(self.tap_count).enumerate() {
                let (threshold, mut significant_taps) = (maxima[vector] * (scale / MAX_WEIGHT_RATIO), zeros);
                for (tap, count) in tap_counts.iter_mut().enumerate() {
                    let increment =
                        self.load_magnitudes(simd, tap, channel, vector).simd_ge(threshold).select(ones, zeros);
                    *count += increment;
                    significant_taps += increment;
                }
                if significant_taps.simd_eq(0.0).any_true() {
                    masks[channel] = 0.0;
                }
            }
        }
        let mut min_counts = simd.splat(f32::INFINITY);
        for count in counts {
            min_counts = clamp_max::<S>(min_counts, count);
        }
        min_counts.simd_gt(MIN_SIGNIFICANT_FRACTION * nonzero_channels).all_true()
    }
}
