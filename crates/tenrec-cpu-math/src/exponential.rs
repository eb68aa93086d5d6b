//! The exponential, the logarithm and the functions that derive from them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use tenrec_cpu_simd::polynomial::{EXP_COEFFICIENTS, LN_2_HIGH, LN_2_LOW, ROUNDING_BIAS, evaluate_polynomial};
use tenrec_cpu_simd::prelude::*;

const MANTISSA_BITS: u32 = 23;

/// Returns `n` and `e^r - 1`, where `x = n ln 2 + r` and `|r| <= ln 2 / 2`.
#[inline(always)]
fn reduce_range<S: Isa>(simd: S, x: F32s<S>) -> (I32s<S>, F32s<S>) {
    let shifted = x.mul_add(LOG2_E, ROUNDING_BIAS);
    let n = shifted - ROUNDING_BIAS;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    let tail = evaluate_polynomial(simd, r, EXP_COEFFICIENTS);
    (bitcast_to_i32::<S>(shifted) - ROUNDING_BIAS.to_bits() as i32, tail.mul_add(r * r, r))
}

/// Returns `2^n`, which must be a normal float.
#[inline(always)]
fn exp2_int<S: Isa>(n: I32s<S>) -> F32s<S> {
    bitcast_to_f32::<S>((n + 127) << MANTISSA_BITS)
}

#[inline(always)]
fn clamp<S: Isa>(simd: S, x: F32s<S>, low: f32, high: f32) -> F32s<S> {
    clamp_max::<S>(clamp_min::<S>(x, simd.splat(low)), simd.splat(high))
}

/// Within 1.5 ULP. Scaling in two steps reaches both the denormals and infinity.
#[inline(always)]
pub fn exp<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    // Lanes that underflow skip the arithmetic, which is slow on denormals.
    let underflows = x.simd_lt(-104.0);
    let (n, fraction) = reduce_range(simd, clamp_max::<S>(underflows.select(simd.splat(0.0), x), simd.splat(89.0)));
    let half = n >> 1;
    underflows.select(simd.splat(0.0), (fraction + 1.0) * exp2_int::<S>(half) * exp2_int::<S>(n - half))
}

/// Within 2 ULP.
#[inline(always)]
pub fn expm1<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let (n, fraction) = reduce_range(simd, clamp(simd, x, -20.0, 88.8));
    let half_scale = exp2_int::<S>(n - 1);
    x.abs().simd_lt(1e-10).select(x, fraction.mul_add(half_scale, half_scale - 0.5) * 2.0)
}

/// Within 1.5 ULP: `x = 2^n (1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
#[inline(always)]
pub fn log<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    const COEFFICIENTS: [f32; 9] = [
        -4.999_998_8e-1,
        3.333_332_5e-1,
        -2.500_158_5e-1,
        2.000_196_9e-1,
        -1.660_904_6e-1,
        1.418_192_2e-1,
        -1.324_343e-1,
        1.290_391e-1,
        -7.619_914e-2,
    ];
    let is_denormal = x.simd_lt(f32::MIN_POSITIVE);
    let bits = bitcast_to_i32::<S>(is_denormal.select(x * (1 << MANTISSA_BITS) as f32, x));
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let f = bitcast_to_f32::<S>(bits - (exponent << MANTISSA_BITS)) - 1.0;
    let n = exponent.to_float::<F32s<S>>() - is_denormal.select(simd.splat(MANTISSA_BITS as f32), simd.splat(0.0));
    let result = n.mul_add(LN_2_HIGH, evaluate_polynomial(simd, f, COEFFICIENTS).mul_add(f * f, n * LN_2_LOW) + f);
    let non_positive_result = x.simd_eq(0.0).select(simd.splat(f32::NEG_INFINITY), simd.splat(f32::NAN));
    x.simd_gt(0.0).select(x.simd_lt(f32::INFINITY).select(result, x), non_positive_result)
}

/// Within 2 ULP: the logarithm of the rounded sum `x + 1`, plus a first-order correction for its rounding error.
#[inline(always)]
pub fn log1p<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let sum = x + 1.0;
    let uncorrected = log(simd, sum);
    let corrected = uncorrected.is_finite().select(uncorrected + (x - (sum - 1.0)) / sum, uncorrected);
    x.simd_eq(0.0).select(x, corrected)
}

/// Within 3 ULP.
#[inline(always)]
pub fn softplus<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    clamp_min::<S>(x, simd.splat(0.0)) + log1p(simd, exp(simd, -x.abs()))
}

/// Returns `x * positive_scale` for positive `x`, and otherwise `(e^x - 1) * negative_scale`. Within 3 ULP.
#[inline(always)]
pub fn scaled_elu<S: Isa>(simd: S, x: F32s<S>, positive_scale: f32, negative_scale: f32) -> F32s<S> {
    x.simd_gt(0.0).select(x * positive_scale, expm1(simd, x) * negative_scale)
}

/// Within 3 ULP.
#[inline(always)]
pub fn tanh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let (n, fraction) = reduce_range(simd, clamp_max::<S>(x.abs(), simd.splat(10.0)) * 2.0);
    let scale = exp2_int::<S>(n);
    let exponential = fraction.mul_add(scale, scale - 1.0);
    (exponential / (exponential + 2.0)).copysign(x)
}

/// Above this `|x|`, `e^|x|` may overflow although `e^|x| / 2` does not.
const HALF_EXP_LIMIT: f32 = 88.0;

/// Returns `e^x / 2` for `x` above [`HALF_EXP_LIMIT`].
#[inline(always)]
fn half_exp<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let root = exp(simd, x * 0.5);
    root * 0.5 * root
}

/// Within 4 ULP.
#[inline(always)]
pub fn sinh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let exponential = expm1(simd, x.abs());
    x.abs()
        .simd_gt(HALF_EXP_LIMIT)
        .select(half_exp(simd, x.abs()), (exponential + exponential / (exponential + 1.0)) * 0.5)
        .copysign(x)
}

/// Within 4 ULP.
#[inline(always)]
pub fn cosh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let exponential = exp(simd, x.abs());
    x.abs().simd_gt(HALF_EXP_LIMIT).select(half_exp(simd, x.abs()), (exponential + exponential.recip()) * 0.5)
}

/// Returns `log1p(argument)`, or `log(2 x)` where `x` is so large that the two are equal and `argument` may overflow.
#[inline(always)]
fn log1p_or_log_2x<S: Isa>(simd: S, x: F32s<S>, argument: F32s<S>) -> F32s<S> {
    let is_large = x.simd_gt(1e9);
    log1p(simd, is_large.select(x, argument)) + is_large.select(simd.splat(LN_2), simd.splat(0.0))
}

/// Within 3 ULP.
#[inline(always)]
pub fn asinh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let square = x * x;
    log1p_or_log_2x(simd, x.abs(), x.abs() + square / ((square + 1.0).sqrt() + 1.0)).copysign(x)
}

/// Within 3 ULP.
#[inline(always)]
pub fn acosh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let t = x - 1.0;
    x.simd_lt(1.0).select(simd.splat(f32::NAN), log1p_or_log_2x(simd, x, t + (t * (x + 1.0)).sqrt()))
}

/// Within 3 ULP.
#[inline(always)]
pub fn atanh<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let a = x.abs();
    a.simd_gt(1.0).select(simd.splat(f32::NAN), (log1p(simd, (a + a) / (-a + 1.0)) * 0.5).copysign(x))
}

/// Within 2 ULP: an odd polynomial for `|x| < 1`, and otherwise `1 - e^p(|x|)`, where `p` approximates `ln erfc`.
#[inline(always)]
pub fn erf<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    const SMALL_COEFFICIENTS: [f32; 7] =
        [1.283_791_7e-1, -3.761_262_6e-1, 1.128_36e-1, -2.685_444_4e-2, 5.189_535_7e-3, -8.020_842e-4, 7.889_123e-5];
    const LARGE_COEFFICIENTS: [f32; 7] =
        [-1.849_605_6, -2.638_966_8, -8.431_183e-1, -4.150_068_8e-2, 9.890_893e-3, -1.826_163_5e-3, 1.855_740_7e-4];
    let a = clamp_max::<S>(x.abs(), simd.splat(4.0));
    let (n, fraction) = reduce_range(simd, evaluate_polynomial(simd, a - 1.0, LARGE_COEFFICIENTS));
    let large_result = (fraction + 1.0).mul_add(-exp2_int::<S>(n), 1.0);
    a.simd_lt(1.0).select(evaluate_polynomial(simd, a * a, SMALL_COEFFICIENTS).mul_add(a, a), large_result).copysign(x)
}
