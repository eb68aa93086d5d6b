//! Operators of affine quantization, in which an integer `q` represents the real number `scale * (q - zero_point)`.

use tenrec_core::DType;

/// How the scales and the zero points of a tensor map to its elements.
///
/// A parameter with one element applies to the whole tensor, a vector has an element for each index of `axis`, and a
/// parameter of higher rank broadcasts.
#[derive(Clone, Copy, Debug)]
pub struct ScaleLayout {
    pub axis: i64,
    /// If it is not 0, a parameter has the rank of the tensor, and an element for each `block_size` indices of `axis`.
    pub block_size: usize,
}

impl ScaleLayout {
    /// Returns the layout without blocks.
    pub fn per_axis(axis: i64) -> ScaleLayout {
        ScaleLayout { axis, block_size: 0 }
    }
}

/// A conversion between real numbers and quantized integers.
#[derive(Clone, Debug)]
pub enum QuantizationOp {
    /// `(x, scale, zero_point)`: returns `round(x / scale) + zero_point` with ties to even, saturated to the integer
    /// dtype of `zero_point`. Output 1 is that result minus `zero_point` as float32, which is cheaper to compute with.
    Quantize {
        layout: ScaleLayout,
        /// The minimum and maximum result, if they differ from those of the dtype.
        bounds: Option<[i32; 2]>,
        /// Whether `x` is multiplied by `scale` instead.
        is_scale_inverted: bool,
    },
    /// `(x, scale, zero_point)`: returns `scale * (x - zero_point)` in the dtype of `scale`. `zero_point` is optional.
    Dequantize(ScaleLayout),
    /// `(bytes, scales, zero_points?)`: returns the first `len` elements, or all, of each row as float32. Each uint8 packs
    /// unsigned integers of `bit_width`, lowest bits first. The parameters have an element for each `block_size`
    /// elements of a row. uint8 `zero_points` are packed too, and the default is the middle of the range.
    DequantizePacked { bit_width: usize, block_size: usize, len: Option<usize> },
    /// `(x)`: returns the float32 scale and the zero point of `dtype` that map the range of the float32 `x`, extended
    /// to include 0, to the range of `dtype`. The axes from `first_axis` are reduced to size 1. With `is_symmetric`,
    /// the zero point is 0.
    FitRange { first_axis: i64, dtype: DType, is_symmetric: bool },
}
