//! Arithmetic, reductions, matrix products, normalization and Fourier transforms.

use std::ops::Range;
use tenrec_core::{ArgReduceOp, DType, Scalar};
use tenrec_ops::{BinaryOp, Comparison, LrnParams, Reduction, ScanOptions, UnaryOp};

/// An elementwise function of floats that is not a primitive of the engine.
#[derive(Clone, Copy, Debug)]
pub enum SpecialFunction {
    /// The complementary error function.
    Erfc,
    InverseErf,
    /// The inverse of the cumulative distribution function of the standard normal distribution.
    NormalQuantile,
    /// The logarithm of the magnitude of the gamma function.
    LogGamma,
    /// The derivative of [`SpecialFunction::LogGamma`].
    Digamma,
}

/// A numeric operator. Operands of different dtypes are promoted to the first of complex, float, integer and bool.
#[derive(Clone, Debug)]
pub enum MathOp {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `(a, b)`: true division of floats, and floor division of integers.
    DivideOrFloorDivide,
    /// `(a, b)`. With `allows_any_shapes`, operands that do not broadcast are unequal, and the result is a scalar.
    Compare {
        comparison: Comparison,
        allows_any_shapes: bool,
    },
    /// `(condition, if_true, if_false)`, which all broadcast.
    Select,
    /// Like [`MathOp::Select`], but a vector `condition` selects rows.
    SelectRows,
    Cast(DType),
    /// `(x, like)`: casts `x` to the dtype of `like`.
    CastLike,
    /// `(x)`: casts float16 to float32, and an integer to float64.
    CastToComputeFloat,
    /// `(x)`: reads the bits of each element as this dtype, which has the same size.
    ReinterpretElements(DType),
    /// `(base, exponent)`: the power in the dtype of `base`, whatever that of `exponent`.
    Power,
    /// `(y, x)`: the quotient `y / x`, or 0 if both are 0.
    Slope,
    /// `(x, min, max)`, where either scalar bound may be absent.
    ClipToTensors,
    /// `(x)`: casts any dtype but an integer to int32.
    CastToIndices,
    /// `(x)`: returns the number as a scalar with the dtype of `x`.
    ScalarLike(Box<Scalar>),
    Clip {
        min: f64,
        max: f64,
    },
    Special(SpecialFunction),
    /// `(x, min, max)`, which broadcast: rounds to the nearest of `levels`, which span about `[min, max]` and include 0.
    FakeQuantize {
        levels: [f32; 2],
    },
    /// `(real, imag)`, which broadcast.
    Complex,
    RealPart,
    ImaginaryPart,
    /// `(x)`: transforms the last axis.
    Fft {
        is_inverse: bool,
    },
    /// `(x, length)`: transforms between a real signal of `length` and its non-negative frequencies.
    RealFft {
        is_inverse: bool,
    },
    /// `(x, axes)`.
    Reduce {
        reduction: Reduction,
        keeps_dims: bool,
    },
    /// `(x, axis)`: returns int32 indices.
    ArgReduce(ArgReduceOp),
    /// `(x, axis)`: the cumulative sum or product.
    Accumulate {
        is_product: bool,
        options: ScanOptions,
    },
    /// `(logits)`: normalizes over all of `axes` together.
    Softmax {
        axes: Box<[i64]>,
        is_log: bool,
    },
    /// `(a, b)`.
    MatMul {
        transposed: [bool; 2],
    },
    /// `(a, b)`: NumPy's `matmul`, in which either operand may be a vector.
    MatMulOrDot,
    /// `(a, b)`: for each entry of the batch, contracts one of `axes` of each operand. The result has rank 2 or more.
    BatchDot {
        axes: [i64; 2],
    },
    Einsum {
        equation: Box<str>,
    },
    /// `(x, scale, offset, mean, variance)`, of which all but `x` have one element for each index of `axes`. Without
    /// `mean` and `variance`, it uses the moments of `x` over `axes`.
    Normalize {
        axes: Box<[i64]>,
        epsilon: f64,
        has_scale: bool,
        has_offset: bool,
    },
    /// Local response normalization.
    Lrn(Box<LrnParams>),
}

impl MathOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            MathOp::RealFft { .. } | MathOp::Reduce { .. } | MathOp::ArgReduce(_) | MathOp::Accumulate { .. } => 1..2,
            _ => 0..0,
        }
    }
}
