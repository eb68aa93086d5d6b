//! Operators that read or write at signed indices, and those that search for indices.

use std::ops::Range;
use tenrec_ops::Combiner;

/// An operator whose negative indices count from the end of their axis. Returned indices are int64.
///
/// A scatter combines each update with the element by its `combiner`, or replaces the element if there is none.
#[derive(Clone, Debug)]
pub enum GatherOp {
    /// `(x, indices)`: the slices along `axis`.
    Slices { axis: i64 },
    /// `(x, indices)`, of the same rank: for each element of `indices`, the element of `x` at the same position on
    /// every axis but `axis`.
    Elements { axis: i64 },
    /// `(x, indices, updates)`: the inverse of [`GatherOp::Elements`].
    ScatterElements { axis: i64, combiner: Option<Combiner> },
    /// `(x, indices)`: the slices at the tuples in the last dimension of `indices`, after `batch_rank` shared axes.
    Tuples { batch_rank: usize },
    /// `(x, indices, updates)`: the inverse of [`GatherOp::Tuples`] without a batch.
    ScatterTuples { combiner: Option<Combiner> },
    /// `(x, k)`: the `k` largest or smallest elements along `axis` in sorted order, and their indices.
    TopK { axis: i64, is_largest: bool },
    /// `(x)`: the `[rank, count]` coordinates of the nonzero elements.
    NonZero,
    /// `(x)`: the distinct slices along `axis`, the first index of each, the index among them of each slice of `x`,
    /// and the count of each. They are in ascending order if `is_sorted`, and otherwise in order of occurrence.
    Unique { axis: i64, is_sorted: bool },
}

impl GatherOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            GatherOp::TopK { .. } => 1..2,
            GatherOp::NonZero | GatherOp::Unique { .. } => 0..1,
            _ => 0..0,
        }
    }
}
