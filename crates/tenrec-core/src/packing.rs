//! Converts between the storage of dtypes narrower than 32 bits and the 32-bit elements that plans compute on.
//!
//! The loops are inlined, so that a caller can compile them for its instruction set.

use crate::DType;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

/// Writes the first `unpacked.len()` elements of `packed`, which has the [packed](DType::is_packed) `dtype`, as int32
/// or float32. `packed` must be aligned to its element size.
#[inline(always)]
pub fn unpack(dtype: DType, packed: &[u8], unpacked: &mut [u32]) {
    #[inline(always)]
    fn extend<T: Pod + Into<i32>>(packed: &[u8], unpacked: &mut [u32]) {
        unpacked.iter_mut().zip(cast_slice::<u8, T>(packed)).for_each(|(to, &from)| *to = from.into() as u32);
    }
    let packed = &packed[..unpacked.len() * dtype.size_bytes()];
    match dtype {
        DType::Bool | DType::Uint8 => extend::<u8>(packed, unpacked),
        DType::Int8 => extend::<i8>(packed, unpacked),
        DType::Uint16 => extend::<u16>(packed, unpacked),
        DType::Int16 => extend::<i16>(packed, unpacked),
        DType::Float16 => {
            cast_slice::<u8, u16>(packed).reinterpret_cast::<f16>().convert_to_f32_slice(cast_slice_mut(unpacked));
        }
        _ => panic!("expected a dtype narrower than 32 bits, got {dtype}"),
    }
}

/// Writes the int32 or float32 elements of `unpacked` to `packed` as the [packed](DType::is_packed) `dtype`, and
/// zeros after them. Integers keep their low bits, and floats round to the nearest float16.
#[inline(always)]
pub fn pack(dtype: DType, unpacked: &[u32], packed: &mut [u32]) {
    let (packed, padding) = cast_slice_mut::<u32, u8>(packed).split_at_mut(unpacked.len() * dtype.size_bytes());
    padding.fill(0);
    match dtype {
        DType::Bool | DType::Uint8 | DType::Int8 => {
            packed.iter_mut().zip(unpacked).for_each(|(to, &from)| *to = from as u8);
        }
        DType::Uint16 | DType::Int16 => {
            cast_slice_mut::<u8, u16>(packed).iter_mut().zip(unpacked).for_each(|(to, &from)| *to = from as u16);
        }
        DType::Float16 => {
            cast_slice_mut::<u8, u16>(packed)
                .reinterpret_cast_mut::<f16>()
                .convert_from_f32_slice(cast_slice(unpacked));
        }
        _ => panic!("expected a dtype narrower than 32 bits, got {dtype}"),
    }
}
