//! The trigonometric functions and their inverses.

use crate::helpers::fix_special_lanes;
use std::f32::consts::{FRAC_PI_2, PI};
use tenrec_cpu_simd::polynomial::evaluate_polynomial;
use tenrec_cpu_simd::prelude::*;

/// The maximum `|x|` for which [`reduce_small_argument`] is accurate.
const MAX_SMALL_ARGUMENT: f32 = 1e6;

/// Returns `q` and `r`, where `x = q pi/2 + r` and `|r| <= pi/4`.
///
/// The reduction is in float64, with pi/2 in two parts of which the first has 33 bits.
#[inline(always)]
fn reduce_small_argument<S: Isa>(x: F32s<S>) -> [F32s<S>; 2] {
    const FRAC_PI_2_HIGH: f64 = 1.570_796_326_734_125_6;
    const FRAC_PI_2_LOW: f64 = 6.077_100_506_506_192e-11;
    let (left, right) = x.widen();
    let (mut quotients, mut remainders) = ([left, right], [left, right]);
    for half in 0..2 {
        quotients[half] = (remainders[half] * std::f64::consts::FRAC_2_PI).round_ties_even();
        remainders[half] =
            quotients[half].mul_add(-FRAC_PI_2_LOW, quotients[half].mul_add(-FRAC_PI_2_HIGH, remainders[half]));
    }
    [quotients[0].narrow(quotients[1]), remainders[0].narrow(remainders[1])]
}

/// Like [`reduce_small_argument`] for any `x`, with `q` correct modulo 4 (Payne and Hanek's method).
///
/// `x` has 24 bits, so its product with 29 bits of 2/pi is exact in float64. The multiples of 4 are removed from each
/// such product before it is added.
#[inline(always)]
fn reduce_large_argument<S: Isa>(simd: S, x: F32s<S>) -> [F32s<S>; 2] {
    /// The first 203 bits of 2/pi, as digits in base 2^29.
    const DIGITS: [u32; 7] =
        [0x145f_306d, 0x1939_1054, 0x14fe_13ab, 0x1d1f_534d, 0x1b81_b6c5, 0x0566_4f10, 0x1c82_0ff2];
    let ((left, right), zeros) = (x.widen(), S::f64s::splat(simd, 0.0));
    let (mut quotients, mut fractions, mut digit_weight) = ([zeros; 2], [zeros; 2], 1.0);
    // `black_box` keeps the loop from being unrolled.
    for &digit in std::hint::black_box(&DIGITS[..]) {
        digit_weight /= f64::from(1 << 29);
        for (half, x) in [left, right].into_iter().enumerate() {
            let product = x * (f64::from(digit) * digit_weight);
            let integer = product.round_ties_even();
            let sum = fractions[half] + (product - integer);
            let carry = sum.round_ties_even();
            fractions[half] = sum - carry;
            quotients[half] += (integer * 0.25).floor().mul_add(-4.0, integer) + carry;
        }
    }
    let radians_per_quadrant = std::f64::consts::FRAC_PI_2;
    [
        quotients[0].narrow(quotients[1]),
        (fractions[0] * radians_per_quadrant).narrow(fractions[1] * radians_per_quadrant),
    ]
}

/// Returns `q` modulo 4 in the low bits, `sin r` and `cos r`, where `x = q pi/2 + r` and `|r| <= pi/4`.
#[inline(always)]
fn reduce_to_quadrant<S: Isa>(simd: S, x: F32s<S>) -> (I32s<S>, F32s<S>, F32s<S>) {
    let ([mut quotient, mut r], is_large) = (reduce_small_argument::<S>(x), x.abs().simd_gt(MAX_SMALL_ARGUMENT));
    if is_large.any_true() {
        let [large_quotient, large_r] = outline!(simd, reduce_large_argument(simd, x));
        (quotient, r) = (is_large.select(large_quotient, quotient), is_large.select(large_r, r));
    }
    let square = r * r;
    let sine =
        evaluate_polynomial(simd, square, [-1.666_665_5e-1, 8.332_178e-3, -1.951_722_1e-4]).mul_add(square * r, r);
    let cosine = evaluate_polynomial(simd, square, [1.0, -0.5, 4.166_662_3e-2, -1.388_676_2e-3, 2.439_035_2e-5]);
    (quotient.to_int(), x.simd_eq(0.0).select(x, sine), cosine)
}

/// Returns `sin(quadrant * pi/2 + r)` from the `sine` and `cosine` of `r`.
#[inline(always)]
fn get_quadrant_sine<S: Isa>(quadrant: I32s<S>, sine: F32s<S>, cosine: F32s<S>) -> F32s<S> {
    bitcast_to_f32::<S>(bitcast_to_i32::<S>((quadrant & 1).simd_eq(0).select(sine, cosine)) ^ ((quadrant & 2) << 30))
}

/// Within 2 ULP.
#[inline(always)]
pub fn sin<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let (quadrant, sine, cosine) = reduce_to_quadrant(simd, x);
    get_quadrant_sine::<S>(quadrant, sine, cosine)
}

/// Within 2 ULP.
#[inline(always)]
pub fn cos<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let (quadrant, sine, cosine) = reduce_to_quadrant(simd, x);
    get_quadrant_sine::<S>(quadrant + 1, sine, cosine)
}

/// Within 4 ULP. Large arguments go to `libm`, because the tests of tfjs-core require them to be correctly rounded.
#[inline(always)]
pub fn tan<S: Isa>(simd: S, x: F32s<S>) -> F32s<S> {
    let (quadrant, sine, cosine) = reduce_to_quadrant(simd, x);
    let is_even = (quadrant & 1).simd_eq(0);
    let tangent = is_even.select(sine, -cosine) / is_even.select(cosine, sine);
    fix_special_lanes(simd, tangent, x.abs().simd_gt(MAX_SMALL_ARGUMENT), [x, x], |x, _| libm::tanf(x))
}

/// Within 3 ULP: a polynomial in the ratio of the smaller magnitude to the larger, reflected into the right octant.
#[inline(always)]
pub fn atan2<S: Isa>(simd: S, y: F32s<S>, x: F32s<S>) -> F32s<S> {
    const COEFFICIENTS: [f32; 8] = [
        -3.333_316_7e-1,
        1.999_413_7e-1,
        -1.421_420_9e-1,
        1.067_893_95e-1,
        -7.580_576e-2,
        4.355_351_6e-2,
        -1.658_116_8e-2,
        2.974_586_6e-3,
    ];
    let (abs_y, abs_x) = (y.abs(), x.abs());
    let is_y_larger = abs_y.simd_gt(abs_x);
    let ratio = is_y_larger.select(abs_x, abs_y) / is_y_larger.select(abs_y, abs_x);
    // The ratio is 0 for two zeros and 1 for two infinities.
    let ratio = abs_y.simd_eq(abs_x).select(abs_y.simd_eq(0.0).select(abs_y, simd.splat(1.0)), ratio);
    let square = ratio * ratio;
    let angle = evaluate_polynomial(simd, square, COEFFICIENTS).mul_add(square * ratio, ratio);
    let angle = is_y_larger.select(-angle + FRAC_PI_2, angle);
    x.is_sign_negative().select(-angle + PI, angle).copysign(y)
}

/// Returns `sqrt(1 - x²)`, factored so that it stays accurate near 1.
#[inline(always)]
pub fn sqrt_one_minus_square<S: Isa>(x: F32s<S>) -> F32s<S> {
    ((-x + 1.0) * (x + 1.0)).sqrt()
}
