//! The exact products of quantized tensors.

use tenrec_ops::WindowOptions;

/// An operator on *centered bytes*: float32 integers in `[-255, 255]`, each an 8-bit element minus its zero point.
#[derive(Debug)]
pub enum IntegerProductOp {
    /// `(x)`: converts int8 or uint8, and no other dtype, to float32.
    WidenBytes,
    /// `(a, b)`: the int32 [product](super::MathOp::MatMulOrDot) of centered bytes.
    MatMul,
    /// `(x, filter)`: the int32 [convolution](super::WindowOp::Conv) of centered bytes.
    Conv { options: WindowOptions, group_count: usize },
}
