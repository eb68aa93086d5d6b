//! Strided views that are built one axis at a time.

use smallvec::SmallVec;
use tenrec_core::{Result, Shape, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The offset, shape and strides of a view, in elements. Its arithmetic wraps, since only an empty view can have
/// strides that overflow.
#[derive(Clone)]
pub struct StridedView {
    offset: usize,
    shape: Shape,
    strides: SmallVec<isize, 4>,
}

impl StridedView {
    /// Creates the view of a whole tensor of `shape`.
    pub fn new(shape: &[usize]) -> StridedView {
        let strides = shape::strides(shape).iter().map(|&stride| stride as isize).collect();
        StridedView { offset: 0, shape: shape.into(), strides }
    }

    /// Keeps `len` indices of `axis`, from `start` in increments of `step`.
    pub fn slice(mut self, axis: usize, start: usize, len: usize, step: isize) -> StridedView {
        self.offset = self.offset.wrapping_add_signed(self.strides[axis].wrapping_mul(start as isize));
        self.shape[axis] = len;
        self.strides[axis] = self.strides[axis].wrapping_mul(step);
        self
    }

    /// Keeps `len` consecutive indices of `axis`, from `start`.
    pub fn narrow(self, axis: usize, start: usize, len: usize) -> StridedView {
        self.slice(axis, start, len, 1)
    }

    /// Reverses `axis`.
    pub fn reverse(self, axis: usize) -> StridedView {
        let len = self.shape[axis];
        self.slice(axis, len.saturating_sub(1), len, -1)
    }

    /// Inserts a dimension of size `len` before `axis`, whose indices are `stride` elements apart.
    pub fn insert_axis(mut self, axis: usize, len: usize, stride: isize) -> StridedView {
        self.shape.insert(axis, len);
        self.strides.insert(axis, stride);
        self
    }

    /// Returns this view of `x`, whose dtype must not be string.
    pub fn apply(&self, graph: &GraphBuilder, x: &Value) -> Result<Value> {
        graph.view(x, self.offset, &self.shape, &self.strides)
    }
}
