//! The vector types, and the operations on them that `fearless_simd` lacks.

use fearless_simd::prelude::*;

/// A native-width vector of float32. It also carries the bits of int32 elements.
pub type F32s<S> = <S as Simd>::f32s;
/// A native-width vector of int32.
pub type I32s<S> = <S as Simd>::i32s;
/// A boolean for each lane.
pub type Mask<S> = <S as Simd>::mask32s;

/// The lane count of the widest vector, which is also the number of elements in a cache line.
pub const MAX_LANES: usize = 16;

/// An instruction set, as the type parameter of a generic kernel.
pub trait Isa: Simd {
    /// Its name in `TENREC_SIMD`.
    const NAME: &'static str;
    /// The number of 32-bit lanes in a vector.
    const LANES: usize = <F32s<Self> as SimdBase<Self>>::LEN;
    /// The number of vector registers, which limits the size of a register tile.
    const REGISTERS: usize;
    /// Whether masked loads and stores are as fast as unmasked ones.
    const HAS_FAST_MASKS: bool = Self::LANES == MAX_LANES;
    /// Whether only the most used variants of each kernel are compiled. Pages download the wasm module, and few CPUs
    /// lack AVX2.
    const PREFERS_SMALL_CODE: bool = false;

    /// Broadcasts `value` to all lanes.
    #[inline(always)]
    fn splat(self, value: f32) -> F32s<Self> {
        F32s::<Self>::splat(self, value)
    }

    /// Broadcasts `value` to all lanes.
    #[inline(always)]
    fn splat_int(self, value: i32) -> I32s<Self> {
        I32s::<Self>::splat(self, value)
    }

    /// Loads a vector from the unaligned address `from`.
    ///
    /// # Safety
    /// `from` is valid for reading `LANES` elements.
    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32s<Self> {
        // SAFETY: the caller's contract. Without the hint, a null check remains in inner loops.
        unsafe {
            std::hint::assert_unchecked(!from.is_null());
            F32s::<Self>::from_slice(self, std::slice::from_raw_parts(from, Self::LANES))
        }
    }

    /// Stores `value` at the unaligned address `to`.
    ///
    /// # Safety
    /// `to` is valid for writing `LANES` elements.
    #[inline(always)]
    unsafe fn write(self, to: *mut f32, value: F32s<Self>) {
        // SAFETY: the caller's contract.
        value.store_slice(unsafe { std::slice::from_raw_parts_mut(to, Self::LANES) });
    }

    /// Loads the first `len` lanes from `from`, and sets the others to zero.
    ///
    /// # Safety
    /// `len` is at most `LANES`, and `from` is valid for reading `len` elements.
    #[inline(always)]
    unsafe fn read_partial(self, from: *const f32, len: usize) -> F32s<Self> {
        // SAFETY: only the first `len` elements are read.
        unsafe {
            if len == Self::LANES {
                return self.read(from);
            }
            F32s::<Self>::from_fn(self, |lane| if lane < len { *from.add(lane) } else { 0.0 })
        }
    }

    /// Stores the first `len` lanes of `value` at `to`.
    ///
    /// # Safety
    /// `len` is at most `LANES`, and `to` is valid for writing `len` elements.
    #[inline(always)]
    unsafe fn write_partial(self, to: *mut f32, len: usize, value: F32s<Self>) {
        // SAFETY: only the first `len` elements are written.
        unsafe {
            if len == Self::LANES {
                return self.write(to, value);
            }
            for lane in (0..Self::LANES - 1).filter(|&lane| lane < len) {
                *to.add(lane) = value[lane];
            }
        }
    }

    /// Loads a vector from the start of `from`. Lanes past the end of `from` are zero.
    #[inline(always)]
    fn load(self, from: &[f32]) -> F32s<Self> {
        // SAFETY: no more than the slice is read.
        unsafe { self.read_partial(from.as_ptr(), from.len().min(Self::LANES)) }
    }

    /// Loads a vector from the float16 values at the start of `from`. Only AVX2 and AVX-512 implement it.
    fn load_f16(self, _from: &[u16]) -> F32s<Self> {
        unreachable!("float16 weights require AVX2 or AVX-512")
    }

    /// Stores as many lanes of `value` as fit at the start of `to`.
    #[inline(always)]
    fn store(self, to: &mut [f32], value: F32s<Self>) {
        // SAFETY: no more than the slice is written.
        unsafe { self.write_partial(to.as_mut_ptr(), to.len().min(Self::LANES), value) }
    }

    /// Returns `a * b + sum`. With AVX2 the compiler keeps these calls and the loads between them in program order.
    /// Otherwise it hoists loads, and spills the accumulators of a tile that needs all 16 registers.
    #[inline(always)]
    fn mul_add_in_order(self, a: F32s<Self>, b: F32s<Self>, sum: F32s<Self>) -> F32s<Self> {
        a.mul_add(b, sum)
    }

    /// See [`clamp_min`].
    #[inline(always)]
    fn clamp_min(self, x: F32s<Self>, min_value: F32s<Self>) -> F32s<Self> {
        // x86's maximum returns its second operand when either is NaN.
        if cfg!(target_arch = "x86_64") { min_value.max(x) } else { x.simd_lt(min_value).select(min_value, x) }
    }

    /// See [`clamp_max`].
    #[inline(always)]
    fn clamp_max(self, x: F32s<Self>, max_value: F32s<Self>) -> F32s<Self> {
        if cfg!(target_arch = "x86_64") { max_value.min(x) } else { x.simd_gt(max_value).select(max_value, x) }
    }

    /// The vector `0, 1, 2, …`.
    #[inline(always)]
    fn lane_indices(self) -> I32s<Self> {
        I32s::<Self>::from_slice(self, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15][..Self::LANES])
    }

    /// Loads a vector from the start of `from`. Lanes past the end of `from` are taken from `fill`.
    #[inline(always)]
    fn load_or(self, from: &[f32], fill: F32s<Self>) -> F32s<Self> {
        self.lane_indices().simd_lt(from.len().min(Self::LANES) as i32).select(self.load(from), fill)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{F32s, Isa, SimdInto};
    use fearless_simd::{Avx2, Avx512, Sse2};
    use std::arch::x86_64::*;

    impl Isa for Avx512 {
        const NAME: &'static str = "avx512";
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn load_f16(self, from: &[u16]) -> F32s<Self> {
            // SAFETY: the token proves the target features, and the slice has `LANES` elements.
            unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from[..Self::LANES].as_ptr().cast())).simd_into(self) }
        }

        #[inline(always)]
        unsafe fn read_partial(self, from: *const f32, len: usize) -> F32s<Self> {
            // SAFETY: the token proves the features, and masked-off lanes are not read.
            unsafe { _mm512_maskz_loadu_ps(_bzhi_u32(!0, len as u32) as u16, from).simd_into(self) }
        }

        #[inline(always)]
        unsafe fn write_partial(self, to: *mut f32, len: usize, value: F32s<Self>) {
            // SAFETY: the token proves the features, and masked-off lanes are not written.
            unsafe { _mm512_mask_storeu_ps(to, _bzhi_u32(!0, len as u32) as u16, value.into()) }
        }
    }

    /// Masked stores take dozens of cycles on AMD's AVX2 CPUs, so a partial vector is stored as 4, 2 and 1 elements.
    impl Isa for Avx2 {
        const NAME: &'static str = "avx2";
        const REGISTERS: usize = 16;

        #[inline(always)]
        fn mul_add_in_order(self, a: F32s<Self>, b: F32s<Self>, sum: F32s<Self>) -> F32s<Self> {
            #[inline]
            #[target_feature(enable = "avx2,fma")]
            fn emit_fma(a: __m256, b: __m256, mut sum: __m256) -> __m256 {
                // SAFETY: the instruction accesses only its operands.
                unsafe {
                    std::arch::asm!(
                        "vfmadd231ps {}, {}, {}",
                        inout(ymm_reg) sum,
                        in(ymm_reg) a,
                        in(ymm_reg) b,
                        options(nomem, nostack, preserves_flags),
                    );
                }
                sum
            }
            // SAFETY: the token proves the target features.
            unsafe { emit_fma(a.into(), b.into(), sum.into()) }.simd_into(self)
        }

        #[inline(always)]
        fn load_f16(self, from: &[u16]) -> F32s<Self> {
            // SAFETY: the token proves the target features, and the slice has `LANES` elements.
            unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from[..Self::LANES].as_ptr().cast())).simd_into(self) }
        }

        #[inline(always)]
        unsafe fn read_partial(self, from: *const f32, len: usize) -> F32s<Self> {
            let mask = (self.lane_indices() - len as i32).into();
            // SAFETY: the token proves the features, and masked-off lanes are not read.
            unsafe { if len == Self::LANES { self.read(from) } else { _mm256_maskload_ps(from, mask).simd_into(self) } }
        }

        #[inline(always)]
        unsafe fn write_partial(self, to: *mut f32, len: usize, value: F32s<Self>) {
            // SAFETY: the token proves the target features, and the stores cover exactly `len` elements.
            unsafe {
                if len == Self::LANES {
                    return self.write(to, value);
                }
                let mut remainder = _mm256_castps256_ps128(value.into());
                if len & 4 != 0 {
                    _mm_storeu_ps(to, remainder);
                    remainder = _mm256_extractf128_ps::<1>(value.into());
                }
                if len & 2 != 0 {
                    _mm_storeu_si64(to.add(len & 4).cast(), _mm_castps_si128(remainder));
                    remainder = _mm_movehl_ps(remainder, remainder);
                }
                if len & 1 != 0 {
                    _mm_store_ss(to.add(len & 6), remainder);
                }
            }
        }
    }

    impl Isa for Sse2 {
        const NAME: &'static str = "sse2";
        const REGISTERS: usize = 16;
        const PREFERS_SMALL_CODE: bool = true;
    }
}

#[cfg(target_arch = "aarch64")]
impl Isa for fearless_simd::Neon {
    const NAME: &'static str = "neon";
    const REGISTERS: usize = 32;
}

#[cfg(target_arch = "wasm32")]
impl Isa for fearless_simd::WasmSimd128 {
    const NAME: &'static str = if cfg!(target_feature = "relaxed-simd") { "relaxed-simd" } else { "simd128" };
    /// The wasm runtime reserves some of x86's 16 registers.
    const REGISTERS: usize = 14;
    const PREFERS_SMALL_CODE: bool = true;

    /// The default goes through a slice, which would leave a null check at each use.
    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> F32s<Self> {
        // SAFETY: the caller's contract.
        unsafe { std::arch::wasm32::v128_load(from.cast()) }.simd_into(self)
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, value: F32s<Self>) {
        // SAFETY: the caller's contract.
        unsafe { std::arch::wasm32::v128_store(to.cast(), value.into()) }
    }

    /// With relaxed SIMD, LLVM 23 turns `pmax` and `pmin` into the relaxed instructions, which lose a NaN.
    #[cfg(not(target_feature = "relaxed-simd"))]
    #[inline(always)]
    fn clamp_min(self, x: F32s<Self>, min_value: F32s<Self>) -> F32s<Self> {
        std::arch::wasm32::f32x4_pmax(x.into(), min_value.into()).simd_into(self)
    }

    #[cfg(not(target_feature = "relaxed-simd"))]
    #[inline(always)]
    fn clamp_max(self, x: F32s<Self>, max_value: F32s<Self>) -> F32s<Self> {
        std::arch::wasm32::f32x4_pmin(x.into(), max_value.into()).simd_into(self)
    }
}

/// Returns `min_value` where `x` is less, and otherwise `x`. A NaN in `x` propagates; one in `min_value` is ignored.
#[inline(always)]
pub fn clamp_min<S: Isa>(x: F32s<S>, min_value: F32s<S>) -> F32s<S> {
    x.token().clamp_min(x, min_value)
}

/// Returns `max_value` where `x` is greater, and otherwise `x`. A NaN in `x` propagates; one in `max_value` is ignored.
#[inline(always)]
pub fn clamp_max<S: Isa>(x: F32s<S>, max_value: F32s<S>) -> F32s<S> {
    x.token().clamp_max(x, max_value)
}

/// Reinterprets the bits of `value` as int32.
#[inline(always)]
pub fn bitcast_to_i32<S: Isa>(value: F32s<S>) -> I32s<S> {
    value.bitcast()
}

/// Reinterprets the bits of `value` as float32.
#[inline(always)]
pub fn bitcast_to_f32<S: Isa>(value: I32s<S>) -> F32s<S> {
    value.bitcast()
}

/// Returns `S::LANES`, for the body of a [`dispatch!`](crate::dispatch), where `S` has no name.
#[inline(always)]
pub fn get_lane_count<S: Isa>(_: S) -> usize {
    S::LANES
}
