//! The input indices and weights of one output pixel along one axis, in TensorFlow's resize ops.
//!
//! Positions are computed in float32, as in TensorFlow, because their rounding decides which pixels are read.

use crate::graph::ScaleFilter;
use std::f32::consts::PI;

/// Input indices with their weights.
pub type Taps = Vec<(usize, f32)>;

/// The bicubic resize rounds each position to a multiple of the reciprocal of this.
const BICUBIC_STEPS_PER_PIXEL: f32 = 1024.0;

/// Returns the distance between consecutive output pixels, in input pixels.
pub fn get_axis_scale([input_len, output_len]: [usize; 2], aligns_corners: bool) -> f32 {
    let margin = usize::from(aligns_corners && output_len > 1);
    (input_len - margin) as f32 / (output_len - margin) as f32
}

/// Scales the weights of `taps` to a sum of 1. If their sum is too close to 0 to divide by, there are no taps.
fn normalize_weights(taps: Taps) -> Taps {
    let sum: f32 = taps.iter().map(|&(_, weight)| weight).sum();
    let is_divisible = sum.abs() >= 1000.0 * f32::MIN_POSITIVE;
    taps.into_iter().filter(|_| is_divisible).map(|(index, weight)| (index, weight / sum)).collect()
}

/// Returns the cubic convolution kernel with the parameter `a` at the non-negative `distance`.
fn evaluate_cubic(a: f32, distance: f32) -> f32 {
    match distance {
        x if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x if x < 2.0 => ((a * x - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a,
        _ => 0.0,
    }
}

/// With half-pixel centers, pixels outside the image have no weight. Otherwise they repeat the edge.
pub fn compute_bicubic_taps(index: usize, scale: f32, input_len: usize, has_half_pixel_centers: bool) -> Taps {
    let (a, center_offset) = if has_half_pixel_centers { (-0.5, 0.5) } else { (-0.75, 0.0) };
    let position = (index as f32 + center_offset) * scale - center_offset;
    let fraction =
        ((position - position.floor()) * BICUBIC_STEPS_PER_PIXEL).round_ties_even() / BICUBIC_STEPS_PER_PIXEL;
    let get_tap = |step: i64| {
        let source = position.floor() as i64 + step;
        let clamped = source.clamp(0, input_len as i64 - 1);
        let weight = evaluate_cubic(a, (step as f32 - fraction).abs());
        (clamped == source || !has_half_pixel_centers).then_some((clamped as usize, weight))
    };
    normalize_weights((-1..=2).filter_map(get_tap).collect())
}

/// The weight of a pixel is the fraction of the output pixel that it covers. Those past the end repeat the edge.
pub fn compute_area_taps(index: usize, scale: f32, input_len: usize) -> Taps {
    let [start, end] = [index, index + 1].map(|edge| edge as f32 * scale);
    let get_tap = |source: usize| {
        let overlap = end.min((source + 1) as f32) - start.max(source as f32);
        (source.min(input_len - 1), overlap / scale)
    };
    (start.floor() as usize..end.ceil() as usize).map(get_tap).collect()
}

/// Returns the distance from which `kernel` is 0.
fn get_radius(kernel: ScaleFilter) -> f32 {
    match kernel {
        ScaleFilter::Lanczos(radius) => radius.into(),
        ScaleFilter::Gaussian => 1.5,
        ScaleFilter::Box | ScaleFilter::Triangle => 1.0,
        ScaleFilter::KeysCubic | ScaleFilter::MitchellCubic => 2.0,
    }
}

/// Returns the weight of `kernel` at the non-negative distance `x`.
fn evaluate_kernel(kernel: ScaleFilter, x: f32) -> f32 {
    let radius = get_radius(kernel);
    match kernel {
        _ if x >= radius => 0.0,
        ScaleFilter::Lanczos(_) if x <= 1e-3 => 1.0,
        ScaleFilter::Lanczos(_) => radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x),
        ScaleFilter::Gaussian => (-2.0 * x * x).exp(),
        ScaleFilter::Box if x == 0.5 => 0.5,
        ScaleFilter::Box => f32::from(x < 0.5),
        ScaleFilter::Triangle => 1.0 - x,
        ScaleFilter::KeysCubic => evaluate_cubic(-0.5, x),
        ScaleFilter::MitchellCubic if x < 1.0 => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
        ScaleFilter::MitchellCubic => ((-7.0 / 18.0 * x + 2.0) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
    }
}

/// Samples at `center`, where pixel `i` covers `[i, i + 1]`, with `kernel` widened by `kernel_scale`. A center outside
/// the image has no taps.
pub fn compute_kernel_taps(kernel: ScaleFilter, center: f32, kernel_scale: f32, input_len: usize) -> Taps {
    if !(0.0..=input_len as f32).contains(&center) {
        return Taps::new();
    }
    let (radius, inverse_scale) = (get_radius(kernel) * kernel_scale, 1.0 / kernel_scale);
    let [first, last] = [(center - radius - 0.5).ceil(), (center + radius - 0.5).floor()]
        .map(|edge| (edge as usize).min(input_len - 1));
    let get_tap = |source| (source, evaluate_kernel(kernel, ((source as f32 + 0.5 - center) * inverse_scale).abs()));
    normalize_weights((first..=last).map(get_tap).collect())
}
