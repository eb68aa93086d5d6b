//! Float32 functions that compute in float64 lanes to be accurate.

use crate::helpers::fix_special_lanes;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use tenrec_cpu_simd::polynomial::evaluate_polynomial;
use tenrec_cpu_simd::prelude::*;

type F64s<S> = <S as Simd>::f64s;

#[inline(always)]
fn apply_in_f64<S: Isa>(x: F32s<S>, y: F32s<S>, function: impl Fn(F64s<S>, F64s<S>) -> F64s<S>) -> F32s<S> {
    let (x, y) = (x.widen(), y.widen());
    function(x.0, y.0).narrow(function(x.1, y.1))
}

/// Within 1 ULP, with no overflow in the squares.
#[inline(always)]
pub fn hypot<S: Isa>(simd: S, x: F32s<S>, y: F32s<S>) -> F32s<S> {
    let length = apply_in_f64::<S>(
        x,
        y,
        #[inline(always)]
        |x, y| x.mul_add(x, y * y).sqrt(),
    );
    (x.is_infinite() | y.is_infinite()).select(simd.splat(f32::INFINITY), length)
}

/// Returns the exact remainder of `x / y`, with the sign of `y`.
#[inline(always)]
pub fn modulo<S: Isa>(simd: S, x: F32s<S>, y: F32s<S>) -> F32s<S> {
    /// Up to this quotient, `quotient * y` is exact in float64.
    const MAX_EXACT_QUOTIENT: f32 = 16_777_216.0;
    let remainder = apply_in_f64::<S>(
        x,
        y,
        #[inline(always)]
        |x, y| x - (x / y).floor() * y,
    );
    let is_exact = x.abs().simd_lt(y.abs() * MAX_EXACT_QUOTIENT) & y.is_finite();
    fix_special_lanes(
        simd,
        remainder.simd_eq(0.0).select(remainder.copysign(x), remainder),
        !is_exact,
        [x, y],
        |x, y| {
            let remainder = libm::fmodf(x, y);
            if remainder != 0.0 && (remainder < 0.0) != (y < 0.0) { remainder + y } else { remainder }
        },
    )
}

/// Returns `x^y` to about ten digits, for finite `x >= 0` and `y`. The result is clamped to `2^-200..=2^200`.
#[inline(always)]
fn pow_non_negative<S: Isa>(simd: S, x: F64s<S>, y: F64s<S>) -> F64s<S> {
    const MANTISSA_BITS: u32 = 52;
    /// Adding this, 1.5 * 2^52, rounds a small float to an integer and leaves that integer in the low mantissa bits.
    const ROUNDING_BIAS: f64 = 6_755_399_441_055_744.0;
    const ATANH: [f64; 7] = [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0];
    const EXP: [f64; 9] = [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40320.0];
    let bits: S::i64s = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i64) >> MANTISSA_BITS;
    let mantissa: F64s<S> = (bits - (exponent << MANTISSA_BITS)).bitcast();
    let integral = (exponent + ROUNDING_BIAS.to_bits() as i64).bitcast::<F64s<S>>() - ROUNDING_BIAS;
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let log2 = (evaluate_polynomial(simd, z * z, ATANH) * z).mul_add(2.0 * LOG2_E, integral);
    let power = (x.simd_eq(0.0).select(F64s::<S>::splat(simd, -1e200), log2) * y).max(-200.0).min(200.0);
    let shifted = power + ROUNDING_BIAS;
    let fraction = evaluate_polynomial(simd, (power - (shifted - ROUNDING_BIAS)) * LN_2, EXP);
    (fraction.bitcast::<S::i64s>() + (shifted.bitcast::<S::i64s>() << MANTISSA_BITS)).bitcast()
}

/// Within 1.5 ULP, with C's special cases.
#[inline(always)]
pub fn pow<S: Isa>(simd: S, x: F32s<S>, y: F32s<S>) -> F32s<S> {
    let (is_square, is_cube) = (y.simd_eq(2.0), y.simd_eq(3.0));
    let product = is_square.select(x * x, x * x * x);
    if (is_square | is_cube).all_true() {
        return product;
    }
    let magnitude = apply_in_f64::<S>(
        x.abs(),
        y,
        #[inline(always)]
        |x, y| pow_non_negative(simd, x, y),
    );
    let integral = y.floor().simd_eq(y);
    let is_odd = integral & (y * 0.5).floor().simd_ne(y * 0.5);
    let signed =
        (x.simd_lt(0.0) & !integral).select(simd.splat(f32::NAN), is_odd.select(magnitude.copysign(x), magnitude));
    fix_special_lanes(
        simd,
        (is_square | is_cube).select(product, signed),
        !(x.is_finite() & y.is_finite()),
        [x, y],
        libm::powf,
    )
}
