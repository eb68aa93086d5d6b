//! One number of any real dtype.

use crate::DType;
use bytemuck::{Pod, pod_read_unaligned};
use half::f16;

/// A number that holds any element of a real dtype exactly.
///
/// ```
/// use tenrec_core::{DType, Scalar};
///
/// assert_eq!(Scalar::from(300).cast(DType::Uint8), Scalar::Int(44));
/// assert_eq!(Scalar::from(-2.7).cast(DType::Int64), Scalar::Int(-2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    /// An element of a float dtype.
    Float(f64),
    /// An element of an integer dtype, or a bool as 0 or 1.
    Int(i128),
}

macro_rules! impl_from {
    ($variant:ident as $wide:ty: $($number:ty),*) => {
        $(impl From<$number> for Scalar {
            #[inline]
            fn from(value: $number) -> Scalar {
                Scalar::$variant(value as $wide)
            }
        })*
    };
}

impl_from!(Float as f64: f32, f64);
impl_from!(Int as i128: bool, i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);

impl Scalar {
    /// Reads element `index` of `bytes`, which hold elements of the real `dtype`.
    #[inline]
    pub fn load(dtype: DType, bytes: &[u8], index: usize) -> Scalar {
        fn read<T: Pod>(bytes: &[u8], index: usize) -> T {
            pod_read_unaligned(&bytes[index * size_of::<T>()..][..size_of::<T>()])
        }
        match dtype {
            DType::Float16 => f16::from_bits(read(bytes, index)).to_f32().into(),
            DType::Float32 => read::<f32>(bytes, index).into(),
            DType::Float64 => read::<f64>(bytes, index).into(),
            DType::Int8 => read::<i8>(bytes, index).into(),
            DType::Uint8 | DType::Bool => bytes[index].into(),
            DType::Int16 => read::<i16>(bytes, index).into(),
            DType::Uint16 => read::<u16>(bytes, index).into(),
            DType::Int32 => read::<i32>(bytes, index).into(),
            DType::Uint32 => read::<u32>(bytes, index).into(),
            DType::Int64 => read::<i64>(bytes, index).into(),
            DType::Uint64 => read::<u64>(bytes, index).into(),
            DType::Complex64 | DType::String => panic!("expected a real dtype, got {dtype}"),
        }
    }

    /// Writes it, [cast](Scalar::cast) to the real `dtype`, as element `index` of `bytes`.
    #[inline]
    pub fn store(self, dtype: DType, bytes: &mut [u8], index: usize) {
        fn write<T: Pod>(bytes: &mut [u8], index: usize, element: T) {
            bytes[index * size_of::<T>()..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&element));
        }
        let bits = self.to_bits(dtype);
        match dtype.size_bytes() {
            1 => write(bytes, index, bits as u8),
            2 => write(bytes, index, bits as u16),
            4 => write(bytes, index, bits as u32),
            _ => write(bytes, index, bits),
        }
    }

    /// Converts it to the real `dtype`.
    ///
    /// A float is rounded to the nearest float, or truncated toward zero. It saturates at the limits of an integer of
    /// 32 or 64 bits, where NaN is 0, and converts to a narrower integer through int32. An integer wraps. Any value
    /// other than zero is true.
    pub fn cast(self, dtype: DType) -> Scalar {
        let mut bytes = [0; 8];
        self.store(dtype, &mut bytes, 0);
        Scalar::load(dtype, &bytes, 0)
    }

    /// Returns its encoding, [cast](Scalar::cast) to the real `dtype`, in the low bits.
    #[inline]
    pub fn to_bits(self, dtype: DType) -> u64 {
        match (self, dtype) {
            (_, DType::Bool) => (self.to_f64() != 0.0).into(),
            (_, DType::Float16) => f16::from_f64(self.to_f64()).to_bits().into(),
            (Scalar::Int(value), DType::Float32) => (value as f32).to_bits().into(),
            (Scalar::Float(value), DType::Float32) => (value as f32).to_bits().into(),
            (_, DType::Float64) => self.to_f64().to_bits(),
            (_, DType::Complex64 | DType::String) => panic!("expected a real dtype, got {dtype}"),
            (Scalar::Int(value), _) => value as u64,
            (Scalar::Float(value), DType::Int64) => value as i64 as u64,
            (Scalar::Float(value), DType::Uint64) => value as u64,
            (Scalar::Float(value), DType::Uint32) => (value as u32).into(),
            (Scalar::Float(value), _) => value as i32 as u64,
        }
    }

    /// Returns the nearest float64.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Scalar::Float(value) => value,
            Scalar::Int(value) => value as f64,
        }
    }

    /// Returns it as an integer. A float is truncated toward zero.
    #[inline]
    pub fn to_i128(self) -> i128 {
        match self {
            Scalar::Float(value) => value as i128,
            Scalar::Int(value) => value,
        }
    }
}
