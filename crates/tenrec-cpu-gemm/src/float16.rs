//! Stores weights as float16 where that is exact, as it is for a model that was saved in float16.
//!
//! A GEMM with few rows is bound by the memory bandwidth of its weights, so halving their size outweighs converting
//! them.

use tenrec_cpu_simd::prelude::*;

/// Returns the float16 bits of `value`, and whether they are finite and exactly equal to `value`.
#[inline(always)]
fn to_f16_bits(value: f32) -> (u16, bool) {
    const SMALLEST_NORMAL: f32 = 1.0 / (1 << 14) as f32;
    let (sign, magnitude) = (value.to_bits() >> 16 & 0x8000, value.abs());
    // Adding 0.5 rounds to a multiple of the smallest float16 denormal, and leaves the multiplier in the low bits.
    let rounded = magnitude + 0.5;
    let (bits, is_exact) = if magnitude < SMALLEST_NORMAL {
        (rounded.to_bits() & 0x7ff, rounded - 0.5 == magnitude)
    } else {
        (
            (magnitude.to_bits() >> 13).wrapping_sub((127 - 15) << 10),
            magnitude.to_bits() & 0x1fff == 0 && magnitude < 65536.0,
        )
    };
    ((sign | bits) as u16, is_exact)
}

/// Whether `level` has fast float16 conversion and all `values` are finite float16 numbers.
pub fn is_exact_in_f16(level: SimdLevel, values: &[f32]) -> bool {
    let is_exact =
        |values: &[f32]| dispatch!(level, _simd => values.iter().fold(true, |all, &value| all & to_f16_bits(value).1));
    level.has_avx2() && values.chunks(1024).all(is_exact)
}

/// Writes two elements of `from`, which must be [exact](is_exact_in_f16), into each element of `to`.
pub fn pack_f16(level: SimdLevel, from: &[f32], to: &mut [f32]) {
    let to: &mut [u16] = bytemuck::cast_slice_mut(to);
    dispatch!(level, _simd => to.iter_mut().zip(from).for_each(|(to, &from)| *to = to_f16_bits(from).0))
}

/// Reverses [`pack_f16`]. The length of `to` is a multiple of the lane count.
pub fn unpack_f16(level: SimdLevel, from: &[f32], to: &mut [f32]) {
    let from: &[u16] = bytemuck::cast_slice(&from[..to.len() / 2]);
    dispatch!(level, simd => {
        for (from, to) in from.chunks_exact(get_lane_count(simd)).zip(to.chunks_exact_mut(get_lane_count(simd))) {
            simd.store(to, simd.load_f16(from));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_finite_float16_round_trips_and_its_neighbors_are_rejected() {
        let encodings: Vec<u16> = (0..=u16::MAX).filter(|bits| bits & 0x7c00 != 0x7c00).collect();
        for level in SimdLevel::available().into_iter().filter(|level| level.has_avx2()) {
            let (mut values, mut repacked) = (vec![0.0; encodings.len()], vec![0.0; encodings.len() / 2]);
            unpack_f16(level, &bytemuck::pod_collect_to_vec(&encodings), &mut values);
            pack_f16(level, &values, &mut repacked);
            assert!(is_exact_in_f16(level, &values) && bytemuck::cast_slice::<f32, u16>(&repacked) == encodings);
            let neighbors = values.iter().flat_map(|value| [value.next_up(), value.next_down()]);
            assert!(!neighbors.chain([65536.0, f32::INFINITY, f32::NAN]).any(|value| to_f16_bits(value).1));
        }
    }
}
