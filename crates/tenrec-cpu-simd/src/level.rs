//! The choice of an instruction set at run time.

#[cfg(target_arch = "x86_64")]
use crate::avx512f::Avx512F;
use crate::isa::Isa;
use crate::tile_isa;
use fearless_simd::Level;
use std::fmt;
use tenrec_core::Result;
use tenrec_core::invalid;

/// The values of `TENREC_SIMD`, lowest level first.
const LEVEL_NAMES: [&str; 5] = ["sse2", "neon", "avx2", "avx512f", "avx512"];

/// An instruction set that this CPU supports.
#[derive(Clone, Copy)]
pub struct SimdLevel {
    token: SimdToken,
    tile_token: TileToken,
}

/// A zero-sized proof that the CPU supports an instruction set.
#[derive(Clone, Copy)]
pub enum SimdToken {
    /// Ice Lake's AVX-512, with 16 lanes.
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    /// AVX2 and FMA, with 8 lanes.
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// SSE2, NEON or wasm SIMD, with 4 lanes.
    Baseline(Baseline),
}

/// The same proof for register-tile kernels.
#[derive(Clone, Copy)]
pub enum TileToken {
    /// Skylake's subset of AVX-512, with 16 lanes.
    #[cfg(target_arch = "x86_64")]
    Avx512F(Avx512F),
    /// AVX2 and FMA, with 8 lanes.
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// SSE2, NEON or wasm SIMD, with 4 lanes.
    Baseline(Baseline),
}

#[cfg(target_arch = "aarch64")]
use fearless_simd::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
use fearless_simd::Sse2 as Baseline;
#[cfg(target_arch = "wasm32")]
use fearless_simd::WasmSimd128 as Baseline;

impl SimdLevel {
    /// Returns the levels that this CPU supports, best first.
    pub fn available() -> Vec<SimdLevel> {
        let level = Level::new();
        let get_baseline_tokens = |simd| (SimdToken::Baseline(simd), TileToken::Baseline(simd));
        #[cfg(target_arch = "x86_64")]
        let tokens = [
            level.as_avx512().map(SimdToken::Avx512).zip(Avx512F::detect().map(TileToken::Avx512F)),
            level.as_avx2().map(SimdToken::Avx2).zip(Avx512F::detect().map(TileToken::Avx512F)),
            level.as_avx2().map(|simd| (SimdToken::Avx2(simd), TileToken::Avx2(simd))),
            level.as_sse2().map(get_baseline_tokens),
        ];
        #[cfg(target_arch = "aarch64")]
        let tokens = [level.as_neon().map(get_baseline_tokens)];
        #[cfg(target_arch = "wasm32")]
        let tokens = [level.as_wasm_simd128().map(get_baseline_tokens)];
        tokens.into_iter().flatten().map(|(token, tile_token)| SimdLevel { token, tile_token }).collect()
    }

    /// The token on which [`dispatch!`](crate::dispatch) branches.
    #[inline]
    pub fn token(self) -> SimdToken {
        self.token
    }

    /// The token on which [`dispatch_tiles!`](crate::dispatch_tiles) branches.
    #[inline]
    pub fn tile_token(self) -> TileToken {
        self.tile_token
    }

    /// Returns the best level that this CPU supports.
    pub fn best() -> SimdLevel {
        SimdLevel::available()[0]
    }

    /// Returns the best supported level that is not above the level `name`, or else the lowest supported level.
    pub fn from_name_or_lower(name: &str) -> Result<SimdLevel> {
        let rank = |name: &str| LEVEL_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let limit = rank(name).ok_or_else(|| invalid!("TENREC_SIMD: expected one of {LEVEL_NAMES:?}, got {name:?}"))?;
        let levels = SimdLevel::available();
        Ok(*levels.iter().find(|level| rank(level.name()) <= Some(limit)).unwrap_or(&levels[levels.len() - 1]))
    }

    /// Its name in `TENREC_SIMD`.
    #[inline]
    pub fn name(self) -> &'static str {
        if self.tile_lane_count() > self.lane_count() { "avx512f" } else { self.get_properties().0 }
    }

    /// The number of 32-bit lanes in a vector of [`dispatch!`](crate::dispatch).
    #[inline]
    pub fn lane_count(self) -> usize {
        self.get_properties().1
    }

    /// The number of lanes in a vector of [`dispatch_tiles!`](crate::dispatch_tiles), which is a multiple of
    /// [`SimdLevel::lane_count`].
    #[inline]
    pub fn tile_lane_count(self) -> usize {
        self.get_tile_properties().0
    }

    /// The number of vector registers of a register-tile kernel.
    #[inline]
    pub fn register_count(self) -> usize {
        self.get_tile_properties().1
    }

    /// See [`Isa::PREFERS_SMALL_CODE`].
    #[inline]
    pub fn prefers_small_code(self) -> bool {
        self.get_tile_properties().2
    }

    /// Whether it is AVX2 or AVX-512.
    #[inline]
    pub fn has_avx2(self) -> bool {
        cfg!(target_arch = "x86_64") && self.lane_count() >= 8
    }

    /// Returns AVX2 if this level is above it, and otherwise this level.
    pub fn limit_to_avx2(self) -> SimdLevel {
        let is_avx2 = |level: &SimdLevel| level.tile_lane_count() == 8;
        if self.tile_lane_count() > 8 { SimdLevel::available().into_iter().find(is_avx2).unwrap_or(self) } else { self }
    }

    /// Returns the name and the lane count of [`SimdLevel::token`].
    #[inline]
    fn get_properties(self) -> (&'static str, usize) {
        fn get<S: Isa>(_: S) -> (&'static str, usize) {
            (S::NAME, S::LANES)
        }
        match self.token {
            #[cfg(target_arch = "x86_64")]
            SimdToken::Avx512(simd) => get(simd),
            #[cfg(target_arch = "x86_64")]
            SimdToken::Avx2(simd) => get(simd),
            SimdToken::Baseline(simd) => get(simd),
        }
    }

    /// Returns the lane count, the register count and the code size preference of [`SimdLevel::tile_token`].
    #[inline]
    fn get_tile_properties(self) -> (usize, usize, bool) {
        fn get<S: tile_isa::TileIsa>(_: S) -> (usize, usize, bool) {
            (S::LANES, S::REGISTERS, S::PREFERS_SMALL_CODE)
        }
        match self.tile_token {
            #[cfg(target_arch = "x86_64")]
            TileToken::Avx512F(simd) => get(simd),
            #[cfg(target_arch = "x86_64")]
            TileToken::Avx2(simd) => get(simd),
            TileToken::Baseline(simd) => get(simd),
        }
    }
}

impl fmt::Debug for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
