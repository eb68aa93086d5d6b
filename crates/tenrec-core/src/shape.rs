//! Shapes and their limits.

use crate::{Result, ensure};
use smallvec::SmallVec;

/// The size of each dimension, outermost first.
pub type Shape = SmallVec<usize, 4>;

/// The maximum number of dimensions of a tensor.
pub const MAX_RANK: usize = 16;

/// The maximum number of elements of a tensor or of one dimension, so that any index fits in an int32.
pub const MAX_SIZE: usize = i32::MAX as usize;

/// Returns the number of elements of `shape`, saturating on overflow.
pub fn size(shape: &[usize]) -> usize {
    shape.iter().fold(1, |size, &dim| size.saturating_mul(dim))
}

/// Returns the number of elements of `shape`, or an error if it or any dimension exceeds [`MAX_SIZE`].
pub fn checked_size(shape: &[usize]) -> Result<usize> {
    let size = size(shape);
    let is_within_limit = size <= MAX_SIZE && shape.iter().all(|&dim| dim <= MAX_SIZE);
    ensure!(is_within_limit, "shape {shape:?} exceeds the limit of {MAX_SIZE} elements");
    Ok(size)
}

/// Like [`checked_size`], and also rejects more than [`MAX_RANK`] dimensions.
pub fn check(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "rank {} exceeds the limit of {MAX_RANK}", shape.len());
    checked_size(shape)
}

/// Returns the shape that `a` and `b` broadcast to, by NumPy's rules.
///
/// ```
/// let shape = tenrec_core::shape::broadcast(&[2, 1], &[3]).unwrap();
/// assert_eq!(shape[..], [2, 3]);
/// ```
pub fn broadcast(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from(longer);
    for (dim, &other_dim) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        ensure!(*dim == other_dim || *dim == 1 || other_dim == 1, "shapes {a:?} and {b:?} do not broadcast");
        if *dim == 1 {
            *dim = other_dim;
        }
    }
    Ok(shape)
}

/// Returns the row-major stride of each dimension of `shape`, in elements.
pub fn strides(shape: &[usize]) -> Shape {
    let mut strides: Shape = std::iter::repeat_n(1, shape.len()).collect();
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
    }
    strides
}

/// Collapses `shape` to `[outer, len, inner]`: the product of the dimensions before `axis`, that dimension, and the
/// product of those after it.
pub fn split_at_axis(shape: &[usize], axis: usize) -> [usize; 3] {
    [size(&shape[..axis]), shape[axis], size(&shape[axis + 1..])]
}
