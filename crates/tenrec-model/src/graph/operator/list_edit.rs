//! Operators that build and edit lists of tensors at signed positions.

use std::ops::Range;

/// An operator on a list whose elements may differ in shape. A negative position counts from the end.
#[derive(Clone, Debug)]
pub enum ListEditOp {
    /// `(tensors...)`.
    FromTensors,
    /// `(x, sizes?)`: splits `axis` into parts of `sizes`, which is a vector or one size for all parts. Without `sizes`
    /// each part is one slice, which has no dimension for `axis` unless `keeps_dim`.
    FromSplit { axis: i64, keeps_dim: bool },
    /// `(list, position)`.
    Get,
    /// `(list, position?, tensor)`, where the default position is the end.
    Insert,
    /// `(list, position?)`, where the default position is that of the last element.
    Remove,
    /// `(list)`: concatenates the elements along `axis`, which is a new one if `is_stack`.
    Join { axis: i64, is_stack: bool },
    /// `(value?)`: whether the list or the tensor is present.
    IsPresent,
}

impl ListEditOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        if matches!(self, ListEditOp::FromTensors) { 0..0 } else { 1..2 }
    }
}
