//! The elementwise functions that both epilogues and standalone kernels use, so that the two return the same bits.

use crate::polynomial::{EXP_COEFFICIENTS, LN_2_HIGH, LN_2_LOW, ROUNDING_BIAS};
use crate::tile_isa::{TileIsa, Vector};
use std::f32::consts::LOG2_E;

/// Returns the maximum of `x` and `y`, or NaN if either is NaN.
#[inline(always)]
pub fn max_or_nan<S: TileIsa>(simd: S, x: Vector<S>, y: Vector<S>) -> Vector<S> {
    simd.propagate_nan(y, simd.clamp_min(x, y))
}

/// Returns the minimum of `x` and `y`, or NaN if either is NaN.
#[inline(always)]
pub fn min_or_nan<S: TileIsa>(simd: S, x: Vector<S>, y: Vector<S>) -> Vector<S> {
    simd.propagate_nan(y, simd.clamp_max(x, y))
}

/// Clamps `x` to `0..=6`.
#[inline(always)]
pub fn relu6<S: TileIsa>(simd: S, x: Vector<S>) -> Vector<S> {
    simd.clamp_max(simd.clamp_min(x, simd.splat(0.0)), simd.splat(6.0))
}

/// Returns `x * slope` where `x` is negative, and otherwise `x`.
#[inline(always)]
pub fn prelu<S: TileIsa>(simd: S, x: Vector<S>, slope: Vector<S>) -> Vector<S> {
    simd.replace_negative(x, x * slope)
}

/// Returns `relu6(x + shift)`, the gate of hard swish.
#[inline(always)]
pub fn shifted_relu6<S: TileIsa>(simd: S, x: Vector<S>, shift: Vector<S>) -> Vector<S> {
    relu6(simd, x + shift)
}

/// Returns `(x - |x|) * slope`, which an expanded PReLU adds to `x` or to its positive part.
#[inline(always)]
pub fn scale_negative_part<S: TileIsa>(simd: S, x: Vector<S>, slope: Vector<S>) -> Vector<S> {
    (x - simd.and_bits(x, simd.splat(f32::from_bits(u32::MAX >> 1)))) * slope
}

/// Returns `max(low, x) + min(high, x) * slope`.
#[inline(always)]
pub fn prelu_min_max<S: TileIsa>(simd: S, x: Vector<S>, [low, high, slope]: [Vector<S>; 3]) -> Vector<S> {
    max_or_nan(simd, low, x) + min_or_nan(simd, high, x) * slope
}

/// Returns `1 / (1 + e^-x)` for each of `xs` within 3 ULP, in the tails too. Each step is applied to all `N` vectors
/// before the next, which hides its latency.
///
/// With `-x = n ln 2 - r`, `e^-x` is `2^n e^-r`. The numerator and the denominator are both multiplied by `2^-32`, so
/// the denominator stays finite until the quotient underflows.
#[inline(always)]
pub fn sigmoid<S: TileIsa, const N: usize>(simd: S, xs: [Vector<S>; N]) -> [Vector<S>; N] {
    const NUMERATOR: f32 = 1.0 / (1u64 << 32) as f32;
    /// Adding this rounds `n` to an integer, and leaves the exponent bits of `2^(n - 32)` in the low mantissa bits.
    const BIAS: f32 = ROUNDING_BIAS + (127 - 32) as f32;
    macro_rules! map_vectors {
        (|$i:ident| $body:expr) => {{
            let mut results = xs;
            for ($i, result) in results.iter_mut().enumerate() {
                *result = $body;
            }
            results
        }};
    }
    // Beyond these bounds the result rounds to 0 or to 1.
    let x = map_vectors!(|i| simd.clamp_max(simd.clamp_min(xs[i], simd.splat(-105.0)), simd.splat(20.0)));
    let shifted = map_vectors!(|i| simd.mul_add(x[i], simd.splat(-LOG2_E), simd.splat(BIAS)));
    let n = map_vectors!(|i| shifted[i] - simd.splat(BIAS));
    let r = map_vectors!(|i| simd.mul_add(n[i], simd.splat(LN_2_HIGH), x[i]));
    let r = map_vectors!(|i| simd.mul_add(n[i], simd.splat(LN_2_LOW), r[i]));
    // The polynomial is `(e^-r - 1) / r`.
    let [c2, c3, c4, c5, c6] = EXP_COEFFICIENTS;
    let sum = map_vectors!(|i| simd.mul_add(r[i], simd.splat(c6), simd.splat(-c5)));
    let sum = map_vectors!(|i| simd.mul_add(sum[i], r[i], simd.splat(c4)));
    let sum = map_vectors!(|i| simd.mul_add(sum[i], r[i], simd.splat(-c3)));
    let sum = map_vectors!(|i| simd.mul_add(sum[i], r[i], simd.splat(c2)));
    let sum = map_vectors!(|i| simd.mul_add(sum[i], r[i], simd.splat(-1.0)));
    let expm1 = map_vectors!(|i| sum[i] * r[i]);
    let scale = map_vectors!(|i| simd.shift_to_exponent(shifted[i]));
    let denominator = map_vectors!(|i| simd.mul_add(expm1[i], scale[i], scale[i] + simd.splat(NUMERATOR)));
    map_vectors!(|i| simd.splat(NUMERATOR) / denominator[i])
}
