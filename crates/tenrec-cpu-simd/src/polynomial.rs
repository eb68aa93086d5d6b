//! Polynomial evaluation, and the constants of the exponential's range reduction and approximation.

use crate::isa::Isa;
use fearless_simd::prelude::*;

/// The first nine bits of ln 2, whose product with an exponent is exact.
pub const LN_2_HIGH: f32 = 355.0 / 512.0;
/// ln 2 minus [`LN_2_HIGH`].
pub const LN_2_LOW: f32 = -2.121_944_4e-4;
/// Adding this, 1.5 * 2^23, rounds a small float to an integer and leaves that integer in the low mantissa bits.
pub const ROUNDING_BIAS: f32 = 12_582_912.0;
/// The coefficients of `r^2` to `r^6` in a minimax approximation of `e^r` for `|r| <= ln 2 / 2`.
pub const EXP_COEFFICIENTS: [f32; 5] = [4.999_999_7e-1, 1.666_654_3e-1, 4.166_72e-2, 8.366_538e-3, 1.388_251_8e-3];

/// Evaluates a polynomial in `x` by Horner's method. The `coefficients` start with the constant term.
#[inline(always)]
pub fn evaluate_polynomial<S: Isa, T: SimdFloat<S>, const N: usize>(simd: S, x: T, coefficients: [T::Element; N]) -> T {
    let mut sum = T::splat(simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, T::splat(simd, coefficients[power]));
    }
    sum
}
