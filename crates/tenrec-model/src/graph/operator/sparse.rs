//! Operators on sets and on sparse, ragged and string tensors.

use tenrec_core::DType;
use tenrec_ops::{NanEquality, RowPartition};

/// The owned form of `tenrec_ops::NGramOptions`.
#[derive(Debug)]
pub struct NGramSpec {
    pub widths: Vec<usize>,
    pub separator: String,
    pub left_pad: String,
    pub right_pad: String,
    pub pad_width: Option<usize>,
    pub preserves_short_sequences: bool,
}

/// An operator that reads all of its inputs on the host. Returned indices and row splits are int32.
#[derive(Debug)]
pub enum SparseOp {
    /// `(x)`: a row with the index of each nonzero element.
    NonZero,
    /// `(x, axis)`: the distinct slices, and the index of each slice among them. `axis` is 0 if it is absent or empty.
    Unique(NanEquality),
    /// `(x, y)`: the elements of `x` that are not in `y`, and their indices.
    SetDifference,
    /// `(indices, values, dense_shape, default)`.
    FillEmptyRows,
    /// `(indices, shape, new_shape)`.
    Reshape,
    /// `(data, indices, segment_ids)`: the sum or the mean of each segment.
    SegmentReduce {
        is_mean: bool,
    },
    /// `(starts, limits, deltas)`.
    RaggedRange,
    /// `(values, indices, nested_splits...)`.
    RaggedGather,
    /// `(shape, values, default, partitions...)`.
    RaggedToDense(Vec<RowPartition>),
    /// `(strings, delimiter)`.
    StringSplit {
        skips_empty: bool,
    },
    /// `(tokens, splits)`.
    NGrams(NGramSpec),
    HashToBuckets {
        bucket_count: i64,
        dtype: DType,
    },
}
