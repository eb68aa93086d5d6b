//! Element types.

use crate::NumberKind;
use std::fmt;

macro_rules! declare_dtypes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $size_bytes:literal;)*) => {
        /// The element type of a tensor. TF.js sees only the first five.
        ///
        /// Numeric elements are stored contiguously, in row-major order and native byte order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// Every dtype, indexed by its discriminant.
            pub const ALL: &[DType] = &[$(DType::$variant,)*];

            /// The name that NumPy and TF.js use.
            pub fn name(self) -> &'static str {
                match self {
                    $(DType::$variant => $name,)*
                }
            }

            /// The size of one element in bytes. It is 0 for strings, which are not stored in a buffer.
            #[inline]
            pub fn size_bytes(self) -> usize {
                match self {
                    $(DType::$variant => $size_bytes,)*
                }
            }
        }
    };
}

declare_dtypes! {
    /// IEEE 754 single precision.
    Float32 = "float32", 4;
    /// 32-bit two's complement. All integer arithmetic wraps.
    Int32 = "int32", 4;
    /// One byte that is 0 or 1.
    Bool = "bool", 1;
    /// A pair of float32, with the real part first.
    Complex64 = "complex64", 8;
    /// A byte string, which need not be UTF-8.
    String = "string", 0;
    /// 8-bit two's complement.
    Int8 = "int8", 1;
    /// 8-bit unsigned integer.
    Uint8 = "uint8", 1;
    /// 16-bit two's complement.
    Int16 = "int16", 2;
    /// 16-bit unsigned integer.
    Uint16 = "uint16", 2;
    /// 32-bit unsigned integer.
    Uint32 = "uint32", 4;
    /// 64-bit two's complement.
    Int64 = "int64", 8;
    /// 64-bit unsigned integer.
    Uint64 = "uint64", 8;
    /// IEEE 754 half precision. Each primitive computes in float32 and rounds its result.
    Float16 = "float16", 2;
    /// IEEE 754 double precision.
    Float64 = "float64", 8;
}

impl DType {
    /// Returns the dtype whose [name](DType::name) is `name`.
    pub fn from_name(name: &str) -> Option<DType> {
        DType::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// Whether it is float16, float32 or float64.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, DType::Float16 | DType::Float32 | DType::Float64)
    }

    /// Whether it is a signed or unsigned integer. Bool is not.
    #[inline]
    pub fn is_integer(self) -> bool {
        self.is_real() && !self.is_float() && self != DType::Bool
    }

    /// Whether it is an unsigned integer.
    #[inline]
    pub fn is_unsigned(self) -> bool {
        matches!(self, DType::Uint8 | DType::Uint16 | DType::Uint32 | DType::Uint64)
    }

    /// Whether it is a float, an integer or bool.
    #[inline]
    pub fn is_real(self) -> bool {
        !matches!(self, DType::Complex64 | DType::String)
    }

    /// Whether an element is narrower than 32 bits, so that plans [unpack](crate::packing) it to compute.
    #[inline]
    pub fn is_packed(self) -> bool {
        matches!(self.size_bytes(), 1 | 2)
    }

    /// The dtype in which primitives compute: float32 or int32 for a [packed](DType::is_packed) dtype, else itself.
    #[inline]
    pub fn compute_dtype(self) -> DType {
        match self {
            DType::Float16 => DType::Float32,
            _ if self.is_packed() => DType::Int32,
            _ => self,
        }
    }

    /// Whether primitives use float or integer arithmetic for this real dtype.
    #[inline]
    pub fn number_kind(self) -> NumberKind {
        if self.is_float() { NumberKind::Float } else { NumberKind::Int }
    }

    /// The length, in `u32`s, of the buffer that stores `element_count` elements. The last one is padded with zeros.
    #[inline]
    pub fn get_storage_len(self, element_count: usize) -> usize {
        match self.size_bytes() {
            0 => 0,
            1 => element_count.div_ceil(4),
            2 => element_count.div_ceil(2),
            size_bytes => element_count.saturating_mul(size_bytes / 4),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
