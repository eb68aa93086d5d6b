//! Views of the parts of tensors that a kernel reads and writes. Elements of every 32-bit dtype are typed as `f32`.

use crate::ranges::scale_range;
use std::marker::PhantomData;
use std::ops::Range;

/// A contiguous range of a tensor, indexed by offsets in the whole tensor.
#[derive(Clone, Copy)]
pub struct InputView<'a> {
    /// The elements of the range.
    pub data: &'a [f32],
    /// The offset of `data[0]` in the tensor.
    pub start: usize,
}

impl<'a> InputView<'a> {
    /// A view of the whole tensor `data`.
    #[inline]
    pub fn from_slice(data: &'a [f32]) -> InputView<'a> {
        InputView { data, start: 0 }
    }

    /// Returns the elements at `offsets`.
    #[inline(always)]
    pub fn get(&self, offsets: Range<usize>) -> &'a [f32] {
        &self.data[offsets.start - self.start..offsets.end - self.start]
    }

    /// Returns `rows` of a tensor whose rows have `len` elements.
    #[inline(always)]
    pub fn get_rows(&self, rows: Range<usize>, len: usize) -> &'a [f32] {
        self.get(scale_range(&rows, len))
    }

    /// Returns the elements from `offset` to the end of the view.
    #[inline(always)]
    pub fn get_from(&self, offset: usize) -> &'a [f32] {
        &self.data[offset - self.start..]
    }
}

/// Exclusive access to a submatrix of a row-major matrix. The elements between its rows may belong to other threads.
pub struct MatrixViewMut<'a> {
    origin: *mut f32,
    row_count: usize,
    width: usize,
    row_stride: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> MatrixViewMut<'a> {
    /// Creates a view of `row_count` rows of `width` elements, which start `row_stride` elements apart from `origin`.
    ///
    /// # Safety
    /// For `'a`, those elements are valid and nothing else accesses them.
    #[inline]
    pub unsafe fn from_raw(origin: *mut f32, row_count: usize, width: usize, row_stride: usize) -> MatrixViewMut<'a> {
        assert!(width <= row_stride);
        MatrixViewMut { origin, row_count, width, row_stride, borrow: PhantomData }
    }

    /// Creates a view of `row_count` rows of `width` elements, which start `row_stride` apart in `elements`.
    #[inline]
    pub fn new(elements: &'a mut [f32], row_count: usize, width: usize, row_stride: usize) -> MatrixViewMut<'a> {
        assert!(row_count > 0 && (row_count - 1) * row_stride + width <= elements.len());
        // SAFETY: the rows lie inside `elements`.
        unsafe { MatrixViewMut::from_raw(elements.as_mut_ptr(), row_count, width, row_stride) }
    }

    /// The number of rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The distance between the starts of consecutive rows, in elements.
    #[inline]
    pub fn row_stride(&self) -> usize {
        self.row_stride
    }

    /// The address of the first element.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut f32 {
        self.origin
    }

    /// Returns the elements of `row`.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        assert!(row < self.row_count);
        // SAFETY: the row is part of this view.
        unsafe { std::slice::from_raw_parts_mut(self.origin.add(row * self.row_stride), self.width) }
    }

    /// Returns the view of `rows`, which must not be empty, and `columns`.
    #[inline(always)]
    pub fn submatrix(&mut self, rows: Range<usize>, columns: Range<usize>) -> MatrixViewMut<'_> {
        assert!(
            rows.start < rows.end
                && rows.end <= self.row_count
                && columns.start <= columns.end
                && columns.end <= self.width
        );
        // SAFETY: the submatrix lies inside this view, which it borrows.
        unsafe {
            MatrixViewMut::from_raw(
                self.origin.add(rows.start * self.row_stride + columns.start),
                rows.len(),
                columns.len(),
                self.row_stride,
            )
        }
    }

    /// Returns the view of all columns of `rows`.
    #[inline(always)]
    pub fn rows_mut(&mut self, rows: Range<usize>) -> MatrixViewMut<'_> {
        self.submatrix(rows, 0..self.width)
    }

    /// Returns all its elements. Its rows must be contiguous.
    #[inline]
    pub fn into_slice(self) -> &'a mut [f32] {
        assert!(self.width == self.row_stride || self.row_count == 1);
        // SAFETY: the rows are contiguous, so every element of the slice is part of this view.
        unsafe { std::slice::from_raw_parts_mut(self.origin, self.row_count * self.width) }
    }
}
