//! Operators that rearrange a tensor along listed axes, or whose result depends on its rank.

use std::ops::Range;

/// What [`LayoutOp::PadAxes`] fills the border with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PadMode {
    Constant,
    /// The mirror image, without the element at the edge.
    Reflect,
    /// The element at the edge.
    Edge,
    /// The elements at the opposite edge.
    Wrap,
}

/// An operator on the shape of `x`. An input with `?` may be absent, and absent `axes` are the leading axes in order.
#[derive(Clone, Debug)]
pub enum LayoutOp {
    /// `(x, shape)`: a reshape in which an entry of 0 copies that dimension of `x`.
    ReshapeCopyingZeros,
    /// `(x)`: a matrix whose rows are the dimensions before `axis`, which may equal the rank.
    Flatten { axis: i64 },
    /// `(x, axes)`: inserts a dimension of size 1 at each of `axes` of the result.
    InsertAxes,
    /// `(x, axes?)`: removes `axes`, or every dimension of size 1 if there are none.
    RemoveAxes,
    /// `(x)`: reverses the order of the axes.
    ReverseAxes,
    /// `(x, axes?)`: returns `axes` if there are any, and otherwise each axis of `x` from `start`.
    ListAxes { start: usize },
    /// `(x, shape)`: broadcasts `x` and `shape` with each other.
    Expand,
    /// `(x, starts, ends, axes?, steps?)`.
    SliceAxes,
    /// `(x, paddings, fill?, axes?)`. `paddings` has the amount before each axis and then the amount after each. A
    /// negative amount crops.
    PadAxes(PadMode),
    /// `(x, sizes, axes?)`: crops, or pads with zeros, equally on both sides of each axis.
    CenterCropOrPad,
    /// `(x)`: splits `axis` into `count` parts of one size, of which the last may be shorter.
    SplitIntoChunks { axis: i64, count: usize },
    /// `(parameter, x)`: makes a vector broadcast along `axis` of `x`, and a single element a scalar.
    AlignToAxis { axis: i64 },
    /// `(x, diagonal?)`: zeroes the elements of each matrix below `diagonal` if `is_upper`, and otherwise those above.
    Triangle { is_upper: bool },
    /// `(start, limit, step)`: a range that is empty if `step` points away from `limit`.
    RangeOrEmpty,
    /// `(x)`: depth-to-space of channels-first images, in which the channels of one block are adjacent.
    PixelShuffle { block_size: usize },
}

impl LayoutOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            LayoutOp::AlignToAxis { .. } | LayoutOp::Triangle { .. } => 0..0,
            LayoutOp::RangeOrEmpty => 0..3,
            _ => 1..5,
        }
    }
}
