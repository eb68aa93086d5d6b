//! Macros that compile an expression for each instruction set.

use crate::tile_isa::TileIsa;

/// Evaluates `$body` with `$simd` bound to the token of the [`SimdLevel`](crate::SimdLevel) `$level`, in a function
/// that is compiled for that instruction set. Everything that `$body` calls on vectors must be `#[inline(always)]`.
#[macro_export]
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level.token() {
            #[cfg(target_arch = "x86_64")]
            $crate::SimdToken::Avx512($simd) => $crate::outline!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::SimdToken::Avx2($simd) => $crate::outline!($simd, $body),
            $crate::SimdToken::Baseline($simd) => $crate::outline!($simd, $body),
        }
    };
}

/// Like [`dispatch!`], with a token that implements [`TileIsa`].
#[macro_export]
macro_rules! dispatch_tiles {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level.tile_token() {
            #[cfg(target_arch = "x86_64")]
            $crate::TileToken::Avx512F($simd) => $crate::outline!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::TileToken::Avx2($simd) => $crate::outline!($simd, $body),
            $crate::TileToken::Baseline($simd) => $crate::outline!($simd, $body),
        }
    };
}

/// Evaluates `$body` in a function that is never inlined and is compiled for the instruction set of `$simd`.
#[macro_export]
macro_rules! outline {
    ($simd:expr, $body:expr) => {
        $crate::Outline::call_outlined(
            #[inline(always)]
            || $body,
            $simd,
        )
    };
}

/// The implementation of [`outline!`]. A method of the closure is placed in the codegen unit of the closure's module,
/// so kernels compile in parallel. A free function would place them all in one unit.
pub trait Outline<R>: FnOnce() -> R + Sized {
    /// Calls the closure with the target features of `simd` enabled.
    #[inline(never)]
    fn call_outlined<S: TileIsa>(self, simd: S) -> R {
        simd.call_with_features(self)
    }
}

impl<R, F: FnOnce() -> R> Outline<R> for F {}
