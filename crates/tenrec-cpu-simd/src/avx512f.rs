//! The subset of AVX-512 that Skylake and every later server CPU has. `fearless_simd`'s level requires Ice Lake.

use crate::isa::MAX_LANES;
use crate::tile_isa::TileIsa;
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

/// A proof that the CPU supports the features that [`Avx512F::detect`] checks.
#[derive(Clone, Copy)]
pub struct Avx512F(());

impl Avx512F {
    /// Returns the token if this CPU and its operating system support it.
    pub fn detect() -> Option<Avx512F> {
        let is_supported = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2");
        is_supported.then_some(Avx512F(()))
    }
}

/// The vector of [`Avx512F`]. Only a token creates one, so it is the same proof.
#[derive(Clone, Copy)]
pub struct Avx512Vector(__m512);

/// Implements methods that return a vector and access no memory.
macro_rules! implement_methods {
    ($(fn $name:ident($self:ident $(, $argument:ident)*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($self $(, Avx512Vector($argument): Avx512Vector)*) -> Avx512Vector {
            // SAFETY: `self` proves the target features.
            Avx512Vector(unsafe { $body })
        }
    )*};
}

macro_rules! implement_operators {
    ($($operator:ident::$name:ident => $intrinsic:ident),*) => {$(
        impl $operator for Avx512Vector {
            type Output = Avx512Vector;

            implement_methods! { fn $name(self, other) => $intrinsic(self.0, other); }
        }
    )*};
}

implement_operators!(
    Add::add => _mm512_add_ps,
    Sub::sub => _mm512_sub_ps,
    Mul::mul => _mm512_mul_ps,
    Div::div => _mm512_div_ps
);

impl TileIsa for Avx512F {
    type Vector = Avx512Vector;
    const LANES: usize = MAX_LANES;
    const REGISTERS: usize = 32;
    const HAS_FAST_MASKS: bool = true;
    const PREFERS_SMALL_CODE: bool = false;

    #[inline(always)]
    fn call_with_features<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2")]
        fn call_with_avx512f<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the token proves the target features.
        unsafe { call_with_avx512f(body) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Avx512Vector {
        // SAFETY: the token proves the target features.
        Avx512Vector(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> Avx512Vector {
        // SAFETY: the token proves the target features, and the caller's contract covers `from`.
        Avx512Vector(unsafe { _mm512_loadu_ps(from) })
    }

    #[inline(always)]
    unsafe fn read_partial(self, from: *const f32, len: usize) -> Avx512Vector {
        // SAFETY: the token proves the target features, and masked-off lanes are not read.
        Avx512Vector(unsafe { _mm512_maskz_loadu_ps(_bzhi_u32(!0, len as u32) as u16, from) })
    }

    #[inline(always)]
    unsafe fn read_repeated<const COUNT: usize>(self, from: *const f32) -> Avx512Vector {
        // SAFETY: the token proves the target features, and the caller's contract covers `from`.
        Avx512Vector(unsafe {
            if const { COUNT == 2 } {
                _mm512_castpd_ps(_mm512_set1_pd(from.cast::<f64>().read_unaligned()))
            } else {
                _mm512_broadcast_f32x4(_mm_loadu_ps(from))
            }
        })
    }

    #[inline(always)]
    unsafe fn write_partial(self, to: *mut f32, len: usize, value: Avx512Vector) {
        // SAFETY: the token proves the target features, and masked-off lanes are not written.
        unsafe { _mm512_mask_storeu_ps(to, _bzhi_u32(!0, len as u32) as u16, value.0) }
    }

    #[inline(always)]
    fn has_nan(self, x: Avx512Vector) -> bool {
        // SAFETY: the token proves the target features.
        unsafe { _mm512_cmpunord_ps_mask(x.0, x.0) != 0 }
    }

    implement_methods! {
        fn mul_add(self, a, b, sum) => _mm512_fmadd_ps(a, b, sum);
        fn mul_add_in_order(self, a, b, sum) => _mm512_fmadd_ps(a, b, sum);
        fn add_pairs(self, low, high) => {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            _mm512_add_ps(_mm512_permutex2var_ps(low, even, high), _mm512_permutex2var_ps(low, odd, high))
        };
        // The maximum and the minimum return their second operand when either is NaN.
        fn clamp_min(self, x, min_value) => _mm512_max_ps(min_value, x);
        fn clamp_max(self, x, max_value) => _mm512_min_ps(max_value, x);
        fn and_bits(self, x, mask) => _mm512_and_ps(x, mask);
        fn shift_to_exponent(self, x) => _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(x)));
        fn replace_negative(self, x, replacement) => {
            _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(x, _mm512_setzero_ps()), x, replacement)
        };
        fn propagate_nan(self, x, result) => _mm512_mask_blend_ps(_mm512_cmpunord_ps_mask(x, x), result, x);
    }
}
