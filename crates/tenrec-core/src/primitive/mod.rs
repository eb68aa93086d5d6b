//! The primitives: the operations that ops lower to and that backends implement.

mod elem;
mod host;
mod window;

pub use elem::Elem;
pub use host::{HostArgs, HostFn, HostOp};
pub use window::{Resize, Window, WindowAxis};

use crate::{DType, Layout, Shape};

/// A primitive operation. Each has one result, and neither the result nor any operand is empty.
///
/// Operands have the shapes that the variants state. Images are `[batch, height, width, channels]`. In a graph the
/// operands and the result may have any numeric dtype; in a [plan](crate::plan) every element has 32 bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An input of the graph.
    Input,
    /// Applies a function at each index. The operands broadcast to the result's shape.
    Map(Elem),
    /// Converts each element to the result's dtype, as [`Scalar::cast`](crate::Scalar::cast) does. Graphs only.
    Cast,
    /// Reads the operand's bytes as elements of the result's dtype. Graphs only.
    Bitcast,
    /// [Unpacks](crate::packing::unpack) elements of this dtype to int32 or float32. Plans only.
    Unpack(DType),
    /// [Packs](crate::packing::pack) int32 or float32 elements as this dtype. Plans only.
    Pack(DType),
    /// A strided copy.
    View(Layout),
    /// Concatenates `[outer, width]` operands along their second axis.
    Concat,
    /// Pads the operand with a constant, up to the result's shape.
    Pad {
        /// The padding before the operand on each axis.
        before: Shape,
        /// The bits of the constant in its [compute dtype](DType::compute_dtype). It is 0 for a 64-bit dtype.
        fill: u32,
    },
    /// From a base `[outer, len, inner]`, an update `[outer, count, inner]` and an int32 scalar offset, returns the
    /// base with `offset..offset + count` of its middle axis replaced. The offset is clamped to `0..=len - count`.
    ///
    /// It runs in place if the base is [donated](crate::PlanInput::Donated).
    UpdateSlice,
    /// Reduces the middle axis of `[outer, len, inner]`.
    Reduce(ReduceOp, NumberKind),
    /// The first index of the maximum or minimum on the middle axis of `[outer, len, inner]`, ignoring NaN.
    ArgReduce(ArgReduceOp, NumberKind),
    /// The cumulative sum or product along the middle axis of `[outer, len, inner]`.
    Scan(Scan),
    /// The softmax of each row of `[rows, len]`.
    Softmax,
    /// Multiplies the matrices `[batch, m, k]` and `[batch, k, n]`. Either batch may be 1.
    MatMul {
        /// Whether each operand is stored with its last two axes swapped.
        transposed: [bool; 2],
    },
    /// Convolves an image with a `[height, width, input_channels, output_channels]` filter.
    Conv(Window),
    /// Convolves each channel of an image with its own filter, from `[height, width, channels]`.
    Depthwise(Window),
    /// The gradient of [`Op::Conv`] with respect to its filter, from the image and the result's gradient.
    ConvFilterGrad(Window),
    /// The gradient of [`Op::Depthwise`] with respect to its filter, from the image and the result's gradient.
    DepthwiseFilterGrad(Window),
    /// Reduces each window of an image, excluding the padding.
    Pool(PoolOp, Window),
    /// The gradient of a max pool, from the image and the result's gradient. The first maximum of a window receives it.
    MaxPoolGrad(Window),
    /// Resamples an image to the result's height and width.
    Resize(Resize),
    /// From `[batch, outer, len, inner]` and int32 indices `[batch, count]`, returns `[batch, outer, count, inner]`.
    /// An index that is out of range selects zeros.
    Gather,
    /// Copies a base `[len, inner]`, then applies int32 indices `[count]` and updates `[count, inner]` in order.
    /// An index that is out of range is skipped.
    Scatter(ScatterReduction),
    /// The indices of the largest elements of each row of `[rows, len]`, in descending order. NaN is the largest, and
    /// equal elements keep their order.
    TopK(NumberKind),
    /// The discrete Fourier transform of each row of `[rows, len, 2]`.
    Fft {
        /// Whether it is the inverse transform, which divides by `len`.
        is_inverse: bool,
    },
    /// A Rust function that every backend runs on the host. For a result of 64-bit elements, the shape that the
    /// function receives has a last dimension of 2.
    Host(HostOp),
}

impl Op {
    /// Whether it is a call of [`CHECK_INDICES`](crate::indices::CHECK_INDICES).
    pub fn is_index_check(&self) -> bool {
        matches!(self, Op::Host(op) if op.function.name == INDEX_CHECK_NAME)
    }
}

/// The name of the host function that checks indices.
pub(crate) const INDEX_CHECK_NAME: &str = "CheckIndices";

/// Which arithmetic a primitive uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberKind {
    /// Floating point: float32 in a plan.
    Float,
    /// Integer, which includes bool: int32 in a plan.
    Int,
}

/// An associative operation. NaN propagates, and integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum ReduceOp {
    Sum,
    Product,
    Max,
    Min,
}

impl ReduceOp {
    /// The bits of its identity element as float32 or int32.
    pub fn identity(self, kind: NumberKind) -> u32 {
        let (float, int) = match self {
            ReduceOp::Sum => (0.0, 0),
            ReduceOp::Product => (1.0, 1),
            ReduceOp::Max => (f32::NEG_INFINITY, i32::MIN),
            ReduceOp::Min => (f32::INFINITY, i32::MAX),
        };
        if kind == NumberKind::Float { float.to_bits() } else { int as u32 }
    }
}

/// Which extremum [`Op::ArgReduce`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum ArgReduceOp {
    Max,
    Min,
}

/// The attributes of [`Op::Scan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// Whether it multiplies instead of adding.
    pub is_product: bool,
    /// Whether the elements are floats or integers.
    pub number_kind: NumberKind,
    /// Whether each element is excluded from its own result.
    pub is_exclusive: bool,
    /// Whether it accumulates from the last element to the first.
    pub is_reversed: bool,
}

/// The reduction that [`Op::Pool`] applies to each window of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolOp {
    /// The maximum, ignoring NaN. It is negative infinity for an empty window.
    Max,
    /// The mean. It is 0 for a window that lies entirely in the padding.
    Average,
}

/// How [`Op::Scatter`] combines an update with the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScatterReduction {
    /// Overwrites, so the last of duplicate indices takes effect.
    Replace,
    /// Adds.
    Add(NumberKind),
}
