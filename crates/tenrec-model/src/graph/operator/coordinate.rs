//! Operators that rearrange or produce sparse tensors in coordinate format.

/// How [`CoordinateOp::Cross`] combines one value of each feature.
#[derive(Clone, Copy, Debug)]
pub enum CrossMode {
    /// Joins their text with the separator in the last input.
    Join,
    /// Returns the int64 hash of the values, seeded with `key`, modulo `bucket_count`.
    Hash { key: u64, bucket_count: u64 },
}

/// An operator that reads its inputs on the host. A *sparse tensor* is three tensors: a matrix of int64 indices with
/// one row for each value, the values, and the int64 dense shape.
#[derive(Clone, Debug)]
pub enum CoordinateOp {
    /// `(sparse tensor)`: returns its indices and its values in row-major order.
    Reorder,
    /// `(indices..., values..., dense_shapes...)`: returns a sparse tensor in row-major order.
    Concat { axis: i64 },
    /// `(sparse tensor, start, size)`: returns a sparse tensor.
    Slice,
    /// `(values, nested_splits...)`: returns the sparse tensor with the elements of a ragged one.
    FromRagged,
    /// `(indices..., values..., dense_shapes..., dense_features...)`, where each feature is a matrix of strings or int64.
    /// Returns a sparse matrix with, in each row, every combination of one value from that row of each feature.
    Cross { sparse_count: usize, mode: CrossMode },
    /// `(sparse tensor, bin_count, weights)` or, with `is_ragged`, `(row_splits, values, bin_count, weights)`: counts the
    /// values of each row, as [`IndexOp::Bincount`](super::IndexOp::Bincount) does.
    Bincount { is_ragged: bool, is_binary: bool },
    /// `(logits, sequence_lengths)`, where `logits` has shape `[time, batch, classes]`. Returns a sparse matrix with the
    /// most likely class of each step, without blanks, and the negated sum of those logits as a column.
    CtcGreedyDecode { blank_index: i64, merges_repeated: bool },
    /// Like [`CoordinateOp::CtcGreedyDecode`], with the last class as the blank. Returns the indices of each of the
    /// `path_count` most likely labelings, their values, their dense shapes, and a matrix of their log probabilities.
    CtcBeamSearch { beam_width: usize, path_count: usize, merges_repeated: bool },
}
