//! The foundation of the CPU backend's kernels: instruction sets, vector types, views of tensors, and copies.
//!
//! A kernel is written once, generic over [`prelude::Isa`], and [`dispatch!`] compiles it for every instruction set.
//! Register-tile kernels use [`tile_prelude::TileIsa`] and [`dispatch_tiles!`] in the same way.
//!
//! ```
//! use tenrec_cpu_simd::prelude::*;
//!
//! let (input, mut output) = ([1.0, 2.0, 3.0], [0.0; 3]);
//! dispatch!(SimdLevel::best(), simd => simd.store(&mut output, simd.load(&input) * 2.0));
//! assert_eq!(output, [2.0, 4.0, 6.0]);
//! ```

mod activations;
#[cfg(target_arch = "x86_64")]
mod avx512f;
mod copy;
mod dispatch;
mod hardware;
mod isa;
mod level;
pub mod polynomial;
mod prefetch;
mod ranges;
mod scratch;
mod tile_isa;
mod views;

pub use activations::{
    max_or_nan, min_or_nan, prelu, prelu_min_max, relu6, scale_negative_part, shifted_relu6, sigmoid,
};
pub use copy::{
    copy_rows, copy_slice, copy_strided, fill_slice, map_slices, narrow_to_bytes, transpose_matrix, widen_bytes,
};
pub use dispatch::Outline;
pub use hardware::{
    HAS_PREFETCH, get_l2_cache_len, hide_provenance, prefetch, prefetch_for_write, with_denormals_flushed,
};
pub use isa::MAX_LANES;
pub use level::{SimdLevel, SimdToken, TileToken};
pub use prefetch::{AddressRange, PrefetchCursor, PrefetchHints, Prefetcher, prefetch_slice};
pub use ranges::{chunk_range, partition_range, scale_range, split_by_period};
pub use scratch::Scratch;
pub use views::{InputView, MatrixViewMut};

/// The traits, types and macros that every SIMD kernel uses.
pub mod prelude {
    pub use crate::isa::{
        F32s, I32s, Isa, MAX_LANES, Mask, bitcast_to_f32, bitcast_to_i32, clamp_max, clamp_min, get_lane_count,
    };
    pub use crate::level::SimdLevel;
    pub use crate::{dispatch, outline};
    pub use fearless_simd::prelude::*;
}

/// What register-tile kernels use in place of [`prelude`].
pub mod tile_prelude {
    pub use crate::isa::MAX_LANES;
    pub use crate::level::SimdLevel;
    pub use crate::tile_isa::{TileIsa, Vector, get_tile_lane_count};
    pub use crate::{dispatch_tiles, outline};
}
