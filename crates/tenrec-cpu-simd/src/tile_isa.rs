//! The vector operations of the register-tile kernels: GEMM, depthwise convolution, Winograd's transforms and epilogues.
//!
//! These kernels take most of a model's time and need few operations. So they can use AVX-512 on CPUs that lack the
//! extensions which [`Isa`] requires.

use crate::isa::{F32s, Isa, bitcast_to_f32, bitcast_to_i32};
use fearless_simd::prelude::*;
use std::ops::{Add, Div, Mul, Sub};

/// A native-width vector of float32 in a register-tile kernel.
pub type Vector<S> = <S as TileIsa>::Vector;

/// An instruction set, as the type parameter of a register-tile kernel. Every [`Isa`] is one, and documents the items
/// that have the same name here.
pub trait TileIsa: Copy {
    /// The vector type.
    type Vector: Copy
        + Add<Output = Self::Vector>
        + Sub<Output = Self::Vector>
        + Mul<Output = Self::Vector>
        + Div<Output = Self::Vector>;
    /// See [`Isa::LANES`].
    const LANES: usize;
    /// See [`Isa::REGISTERS`].
    const REGISTERS: usize;
    /// See [`Isa::HAS_FAST_MASKS`].
    const HAS_FAST_MASKS: bool;
    /// See [`Isa::PREFERS_SMALL_CODE`].
    const PREFERS_SMALL_CODE: bool;

    /// Calls `body` in a function that is compiled for this instruction set.
    fn call_with_features<R>(self, body: impl FnOnce() -> R) -> R;

    /// Broadcasts `value` to all lanes.
    fn splat(self, value: f32) -> Self::Vector;

    /// Loads a vector from the unaligned address `from`.
    ///
    /// # Safety
    /// As for [`Isa::read`].
    unsafe fn read(self, from: *const f32) -> Self::Vector;

    /// Loads the first `len` lanes from `from`, and sets the others to zero.
    ///
    /// # Safety
    /// As for [`Isa::read_partial`].
    unsafe fn read_partial(self, from: *const f32, len: usize) -> Self::Vector;

    /// Loads `COUNT` elements, which is 2 or 4, and repeats them across a vector.
    ///
    /// # Safety
    /// `from` is valid for reading `COUNT` elements.
    unsafe fn read_repeated<const COUNT: usize>(self, from: *const f32) -> Self::Vector;

    /// Stores the first `len` lanes of `value` at `to`.
    ///
    /// # Safety
    /// As for [`Isa::write_partial`].
    unsafe fn write_partial(self, to: *mut f32, len: usize, value: Self::Vector);

    /// Returns `a * b + sum`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// See [`Isa::mul_add_in_order`].
    fn mul_add_in_order(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// Returns the sum of each pair of adjacent lanes, first of `low` and then of `high`.
    fn add_pairs(self, low: Self::Vector, high: Self::Vector) -> Self::Vector;

    /// See [`clamp_min`](crate::prelude::clamp_min).
    fn clamp_min(self, x: Self::Vector, min_value: Self::Vector) -> Self::Vector;

    /// See [`clamp_max`](crate::prelude::clamp_max).
    fn clamp_max(self, x: Self::Vector, max_value: Self::Vector) -> Self::Vector;

    /// Returns the bitwise AND of `x` and `mask`.
    fn and_bits(self, x: Self::Vector, mask: Self::Vector) -> Self::Vector;

    /// Shifts the low bits of each lane of `x` into its exponent field.
    fn shift_to_exponent(self, x: Self::Vector) -> Self::Vector;

    /// Returns `replacement` where `x` is negative, and otherwise `x`.
    fn replace_negative(self, x: Self::Vector, replacement: Self::Vector) -> Self::Vector;

    /// Returns `x` where it is NaN, and otherwise `result`.
    fn propagate_nan(self, x: Self::Vector, result: Self::Vector) -> Self::Vector;

    /// Whether any lane of `x` is NaN.
    fn has_nan(self, x: Self::Vector) -> bool;

    /// Loads a vector from the start of `from`. Lanes past the end of `from` are zero.
    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Vector {
        // SAFETY: no more than the slice is read.
        unsafe { self.read_partial(from.as_ptr(), from.len().min(Self::LANES)) }
    }

    /// Stores as many lanes of `value` as fit at the start of `to`.
    #[inline(always)]
    fn store(self, to: &mut [f32], value: Self::Vector) {
        // SAFETY: no more than the slice is written.
        unsafe { self.write_partial(to.as_mut_ptr(), to.len().min(Self::LANES), value) }
    }
}

impl<S: Isa> TileIsa for S {
    type Vector = F32s<S>;
    const LANES: usize = <S as Isa>::LANES;
    const REGISTERS: usize = <S as Isa>::REGISTERS;
    const HAS_FAST_MASKS: bool = <S as Isa>::HAS_FAST_MASKS;
    const PREFERS_SMALL_CODE: bool = <S as Isa>::PREFERS_SMALL_CODE;

    #[inline(always)]
    fn call_with_features<R>(self, body: impl FnOnce() -> R) -> R {
        self.vectorize(body)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32s<S> {
        Isa::splat(self, value)
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32s<S> {
        // SAFETY: the caller's contract.
        unsafe { Isa::read(self, from) }
    }

    #[inline(always)]
    unsafe fn read_partial(self, from: *const f32, len: usize) -> F32s<S> {
        // SAFETY: the caller's contract.
        unsafe { Isa::read_partial(self, from, len) }
    }

    #[inline(always)]
    unsafe fn read_repeated<const COUNT: usize>(self, from: *const f32) -> F32s<S> {
        // SAFETY: the caller's contract.
        unsafe {
            if const { COUNT == 2 } {
                S::f64s::splat(self, from.cast::<f64>().read_unaligned()).bitcast()
            } else {
                F32s::<S>::block_splat(fearless_simd::f32x4::from_slice(self, std::slice::from_raw_parts(from, 4)))
            }
        }
    }

    #[inline(always)]
    unsafe fn write_partial(self, to: *mut f32, len: usize, value: F32s<S>) {
        // SAFETY: the caller's contract.
        unsafe { Isa::write_partial(self, to, len, value) }
    }

    #[inline(always)]
    fn mul_add(self, a: F32s<S>, b: F32s<S>, sum: F32s<S>) -> F32s<S> {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn mul_add_in_order(self, a: F32s<S>, b: F32s<S>, sum: F32s<S>) -> F32s<S> {
        Isa::mul_add_in_order(self, a, b, sum)
    }

    #[inline(always)]
    fn add_pairs(self, low: F32s<S>, high: F32s<S>) -> F32s<S> {
        let (even, odd) = low.deinterleave(high);
        even + odd
    }

    #[inline(always)]
    fn clamp_min(self, x: F32s<S>, min_value: F32s<S>) -> F32s<S> {
        Isa::clamp_min(self, x, min_value)
    }

    #[inline(always)]
    fn clamp_max(self, x: F32s<S>, max_value: F32s<S>) -> F32s<S> {
        Isa::clamp_max(self, x, max_value)
    }

    #[inline(always)]
    fn and_bits(self, x: F32s<S>, mask: F32s<S>) -> F32s<S> {
        bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) & bitcast_to_i32::<S>(mask))
    }

    #[inline(always)]
    fn shift_to_exponent(self, x: F32s<S>) -> F32s<S> {
        bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) << (f32::MANTISSA_DIGITS - 1))
    }

    #[inline(always)]
    fn replace_negative(self, x: F32s<S>, replacement: F32s<S>) -> F32s<S> {
        x.simd_lt(0.0).select(replacement, x)
    }

    #[inline(always)]
    fn propagate_nan(self, x: F32s<S>, result: F32s<S>) -> F32s<S> {
        x.is_nan().select(x, result)
    }

    #[inline(always)]
    fn has_nan(self, x: F32s<S>) -> bool {
        x.is_nan().any_true()
    }
}

/// Returns `S::LANES`, for the body of a [`dispatch_tiles!`](crate::dispatch_tiles), where `S` has no name.
#[inline(always)]
pub fn get_tile_lane_count<S: TileIsa>(_: S) -> usize {
    S::LANES
}
