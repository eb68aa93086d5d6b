//! Building blocks of the elementary functions.

use tenrec_cpu_simd::prelude::*;

/// Returns `result`, with each lane in the mask `is_special` replaced by `scalar_function(x, y)`.
#[inline(always)]
pub fn fix_special_lanes<S: Isa>(
    simd: S,
    result: F32s<S>,
    is_special: Mask<S>,
    [x, y]: [F32s<S>; 2],
    scalar_function: fn(f32, f32) -> f32,
) -> F32s<S> {
    if is_special.any_true() { is_special.select(map_lanes(simd, x, y, scalar_function), result) } else { result }
}

/// Applies the scalar `function` to each lane of `x` and `y`.
#[inline(always)]
pub fn map_lanes<S: Isa>(simd: S, x: F32s<S>, y: F32s<S>, function: impl Fn(f32, f32) -> f32) -> F32s<S> {
    let (x, y) = (x.to_array(), y.to_array());
    F32s::<S>::from_fn(simd, |lane| function(x.as_ref()[lane], y.as_ref()[lane]))
}
