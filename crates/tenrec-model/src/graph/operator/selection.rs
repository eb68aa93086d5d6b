//! Operators that select, reorder or combine elements by their positions.

use std::ops::Range;
use tenrec_core::DType;
use tenrec_ops::Combiner;

/// At which end of its row a diagonal is stored, if it is shorter than the longest in a band.
#[derive(Clone, Copy, Debug)]
pub struct DiagonalAlignment {
    pub upper_aligns_right: bool,
    pub lower_aligns_right: bool,
}

/// An operator that computes the positions of its results. Only [`Combiner`]s and bitcasts restrict the dtype.
///
/// A `band` input is the offset of one diagonal above the main one, or a vector with the lowest and the highest offset.
/// It is 0 if it is absent. The diagonals of a band are the rows of a matrix, highest first; one alone is a vector.
#[derive(Clone, Debug)]
pub enum SelectionOp {
    /// `(diagonals, band, row_count, column_count, padding)`, of which all but the first are optional. A count of -1 is
    /// inferred.
    FromDiagonals(DiagonalAlignment),
    /// `(matrices, diagonals, band)`.
    SetDiagonals(DiagonalAlignment),
    /// `(matrices, band, padding)`, of which the last two are optional.
    GetDiagonals(DiagonalAlignment),
    /// `(x)`: the inverse of [`ArrayOp::Diag`](super::ArrayOp::Diag).
    TensorDiagonal,
    /// `(x, lengths)`: for each index `i` of `batch_axis`, reverses the first `lengths[i]` slices along `sequence_axis`.
    ReverseSequence { sequence_axis: i64, batch_axis: i64 },
    /// `(x, shifts, axes)`: rotates each of `axes` toward higher indices.
    Roll,
    /// `(x, len)`: truncates the last axis, or pads it with zeros.
    ResizeLastAxis,
    /// `(x, partition_ids)`: returns the slices that have each id from 0 to `count`, exclusive.
    DynamicPartition { count: usize },
    /// `(indices..., slices...)`: writes each slice at its index of axis 0. The last of duplicate indices takes effect.
    DynamicStitch,
    /// `(x)`: reinterprets the bytes. A narrower dtype adds a last axis, and a wider one removes it.
    Bitcast(DType),
    /// `(x, indices, updates)`: see `tenrec_ops::scatter_combine`.
    ScatterCombine(Combiner),
    /// `(x, segment_ids, segment_count)`: see `tenrec_ops::combine_segments`.
    CombineSegments(Combiner),
}

impl SelectionOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            SelectionOp::FromDiagonals(_) => 1..4,
            SelectionOp::SetDiagonals(_) | SelectionOp::CombineSegments(_) => 2..3,
            SelectionOp::GetDiagonals(_) | SelectionOp::ResizeLastAxis | SelectionOp::DynamicPartition { .. } => 1..2,
            SelectionOp::Roll => 1..3,
            SelectionOp::DynamicStitch => 0..usize::MAX,
            SelectionOp::TensorDiagonal
            | SelectionOp::ReverseSequence { .. }
            | SelectionOp::Bitcast(_)
            | SelectionOp::ScatterCombine(_) => 0..0,
        }
    }
}
