//! Operators that create, measure, rearrange and index tensors.

use crate::summary::PartialShape;
use std::ops::Range;
use tenrec_core::DType;
use tenrec_ops::{DataFormat, MirrorMode, SearchSide, SliceEntry};

/// An operator whose positions do not depend on the elements of its data inputs.
#[derive(Clone, Debug)]
pub enum ArrayOp {
    /// An int64 vector.
    IntegerVector(Box<[i64]>),
    /// `(x)`: the dimensions `start..end`. A negative bound counts from the rank.
    Shape {
        start: i64,
        end: Option<i64>,
        dtype: DType,
    },
    /// `(x)`: the number of elements.
    Size(DType),
    /// `(x)`: an int32.
    Rank,
    /// `(shape, other_shape)`.
    BroadcastShapes,
    /// `(shape)`: zeros or empty strings.
    Zeros(DType),
    /// `(x)`: zeros or empty strings.
    ZerosLike,
    /// `(x)`.
    OnesLike,
    /// `(start, limit, step)`: its length is computed in the dtype of `start`, and `step` must point toward `limit`.
    Range,
    /// Like [`ArrayOp::Range`], but the length is computed in float64, a `step` of 1 also counts down, and any other
    /// that points away from `limit` returns no elements.
    LenientRange,
    /// `(start, stop, count)`.
    LinSpace,
    /// `(indices, depth, on_value, off_value)`.
    OneHot {
        axis: i64,
    },
    /// `(x)`: a tensor of twice the rank with `x` on its diagonal.
    Diag,
    /// `(x, lower_count, upper_count)`: keeps that many diagonals on each side, or all for a negative count.
    BandPart,
    /// `(x, shape)`: fails unless `x` matches. The optional `shape` input replaces the field.
    EnsureShape(Box<Option<PartialShape>>),
    /// `(x, shape)`: reshapes the dimensions after the first `kept_rank`. One entry of `shape` may be -1.
    Reshape {
        kept_rank: usize,
    },
    /// `(x)`: merges the first two dimensions.
    MergeLeadingDims,
    /// `(x, like)`: splits the first dimension of `x` into the first two of `like`.
    SplitLeadingDim,
    /// `(x, axis)`.
    ExpandDims,
    /// Returns each input with dimensions of size 1 inserted at `axis`, up to the highest rank among them.
    AlignRanks {
        axis: i64,
    },
    /// `(x)`: removes `axes`, or every dimension of size 1 if there are none.
    Squeeze {
        axes: Box<[i64]>,
    },
    /// `(x, permutation)`.
    Transpose,
    MoveAxis {
        from: i64,
        to: i64,
    },
    /// `(x, repeats)`.
    Tile,
    /// `(x)`: repeats each slice along `axis` `count` times.
    RepeatSlices {
        axis: usize,
        count: usize,
    },
    /// `(x, shape)`.
    BroadcastTo,
    /// `(x, axes)`, where `axes` are indices, or a bool for each axis.
    Reverse,
    /// `(x, paddings, fill)`, where `fill` is optional.
    Pad,
    /// `(x, paddings)`.
    MirrorPad(MirrorMode),
    /// `(x, block_shape, paddings)`.
    SpaceToBatch,
    /// `(x, block_shape, crops)`.
    BatchToSpace,
    SpaceToDepth {
        block_size: usize,
        format: DataFormat,
    },
    DepthToSpace {
        block_size: usize,
        format: DataFormat,
    },
    /// `(axis, parts...)`.
    Concat,
    /// `(parts...)`. With `ignores_unit_dims`, their shapes may differ in dimensions of size 1.
    Stack {
        axis: i64,
        ignores_unit_dims: bool,
    },
    /// `(x)`: returns each slice along `axis`.
    Unstack {
        axis: i64,
        expected_count: Option<usize>,
    },
    /// `(x, axis)`.
    SplitEvenly {
        count: usize,
    },
    /// `(x, sizes, axis)`.
    Split,
    /// `(x, begin, size)`.
    Slice,
    /// `(x)`: a NumPy slice.
    StaticSlice(Box<[SliceEntry]>),
    /// `(x, begin, end, strides)`, with the masks of `tenrec_ops::MaskedSlice` in their order there.
    StridedSlice {
        masks: Box<[i64; 5]>,
    },
}

impl ArrayOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            ArrayOp::Zeros(_) | ArrayOp::Concat => 0..1,
            ArrayOp::Range | ArrayOp::LenientRange | ArrayOp::LinSpace => 0..3,
            ArrayOp::OneHot { .. } => 1..2,
            ArrayOp::BroadcastShapes
            | ArrayOp::SplitLeadingDim
            | ArrayOp::AlignRanks { .. }
            | ArrayOp::Stack { .. } => 0..0,
            _ => 1..4,
        }
    }
}

/// An operator that takes or returns indices, and whose shape does not depend on them. Returned indices are int32.
#[derive(Clone, Debug)]
pub enum IndexOp {
    /// `(x, indices, axis)`.
    Gather { batch_rank: i64 },
    /// `(x, indices)`.
    GatherNd,
    /// `(indices, updates, shape)`: adds `updates` to zeros.
    ScatterNd,
    /// `(x, indices, updates)`.
    ScatterUpdate,
    /// `(x, update, offsets)`: replaces the block of `x` that starts at `offsets`, clamped so that it is in bounds.
    UpdateBlock,
    /// `(indices, values, shape, default)`.
    SparseToDense,
    /// `(x, segment_ids, segment_count)`.
    UnsortedSegmentSum,
    /// `(x, weights, bin_count)`.
    Bincount { is_batched: bool, is_binary: bool },
    /// `(x, k)`: returns the values and their indices.
    TopK,
    /// `(sorted, values)`.
    SearchSorted(SearchSide),
}

impl IndexOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            IndexOp::GatherNd | IndexOp::ScatterUpdate | IndexOp::UpdateBlock | IndexOp::SearchSorted(_) => 0..0,
            IndexOp::TopK => 1..2,
            _ => 2..3,
        }
    }
}
