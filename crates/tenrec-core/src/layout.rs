//! Strided index maps, which describe transposes, slices, reversals and broadcasts.

use crate::shape;
use smallvec::SmallVec;
use std::ops::Range;

/// One axis of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of indices along the axis.
    pub len: usize,
    /// The distance between consecutive indices, in source elements. 0 broadcasts, and a negative stride reverses.
    pub stride: isize,
}

/// Maps each row-major index of a result to the offset of an element in a source.
///
/// The representation is canonical: axes of length 1 are dropped, and axes that are contiguous are merged.
///
/// ```
/// # use tenrec_core::Layout;
/// let transposed = Layout::new(0, [(3, 1), (2, 3)]);
/// assert_eq!((0..6).map(|index| transposed.get_offset(index)).collect::<Vec<_>>(), [0, 3, 1, 4, 2, 5]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    offset: usize,
    axes: SmallVec<Axis, 3>,
}

impl Layout {
    /// Creates a layout from the source `offset` of index 0 and the `(len, stride)` of each axis, outermost first.
    pub fn new(offset: usize, axes: impl IntoIterator<Item = (usize, isize)>) -> Layout {
        let mut merged = SmallVec::<Axis, 3>::new();
        for (len, stride) in axes.into_iter().filter(|&(len, _)| len != 1) {
            match merged.last_mut() {
                Some(outer) if stride.checked_mul(len as isize) == Some(outer.stride) => {
                    *outer = Axis { len: outer.len.saturating_mul(len), stride };
                }
                _ => merged.push(Axis { len, stride }),
            }
        }
        Layout { offset, axes: merged }
    }

    /// Reads `len` elements in order.
    pub fn identity(len: usize) -> Layout {
        Layout::new(0, [(len, 1)])
    }

    /// Reads a source of shape `[batch, row_count, column_count]` as `[batch, column_count, row_count]`.
    pub fn transposed(batch: usize, row_count: usize, column_count: usize) -> Layout {
        Layout::new(
            0,
            [(batch, (row_count * column_count) as isize), (column_count, 1), (row_count, column_count as isize)],
        )
    }

    /// Reads a source of `source_shape` as `shape`, to which it must broadcast.
    pub fn broadcast(source_shape: &[usize], shape: &[usize]) -> Layout {
        let new_axis_count = shape.len() - source_shape.len();
        let source_axes = source_shape.iter().zip(shape::strides(source_shape));
        let strides = source_axes.map(|(&len, stride)| if len == 1 { 0 } else { stride as isize });
        Layout::new(0, shape.iter().copied().zip(std::iter::repeat_n(0, new_axis_count).chain(strides)))
    }

    /// The source offset of index 0.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The axes, outermost first. A layout of one element has none.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The number of indices.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.len))
    }

    /// Whether it reads consecutive elements.
    pub fn is_contiguous(&self) -> bool {
        matches!(self.axes[..], [] | [Axis { stride: 1, .. }])
    }

    /// Whether it reads all of a source of `source_len` elements in order.
    pub fn is_identity(&self, source_len: usize) -> bool {
        self.is_contiguous() && self.size() == source_len
    }

    /// Whether every index reads the same element.
    pub fn is_scalar(&self) -> bool {
        self.axes.iter().all(|axis| axis.stride == 0)
    }

    /// Whether every index maps into a source of `source_len` elements.
    pub fn is_in_bounds(&self, source_len: usize) -> bool {
        let spans = self.axes.iter().map(|axis| (axis.len as i128 - 1) * axis.stride as i128);
        let sum_spans = |clamp: fn(i128, i128) -> i128| spans.clone().map(|span| clamp(span, 0)).sum::<i128>();
        self.offset as i128 + sum_spans(Ord::min) >= 0 && self.offset as i128 + sum_spans(Ord::max) < source_len as i128
    }

    /// Returns the source offset of the row-major `index`.
    pub fn get_offset(&self, mut index: usize) -> usize {
        self.axes.iter().rev().fold(self.offset, |offset, axis| {
            let coordinate = index % axis.len;
            index /= axis.len;
            offset.wrapping_add_signed(coordinate as isize * axis.stride)
        })
    }

    /// Returns a range of source offsets that contains all those of `indices`, which must not be empty.
    pub fn get_input_range(&self, indices: Range<usize>) -> Range<usize> {
        let (mut min, mut max) = (self.offset, self.offset);
        let (mut first, mut last) = (indices.start, indices.end - 1);
        for axis in self.axes.iter().rev() {
            let wraps = first / axis.len != last / axis.len;
            let coordinates = if wraps { [0, axis.len - 1] } else { [first % axis.len, last % axis.len] };
            let [a, b] = coordinates.map(|coordinate| coordinate as isize * axis.stride);
            (min, max) = (min.wrapping_add_signed(a.min(b)), max.wrapping_add_signed(a.max(b)));
            (first, last) = (first / axis.len, last / axis.len);
        }
        min..max + 1
    }

    /// Returns the layout that maps `index` to `inner.get_offset(self.get_offset(index))`, if one exists.
    pub fn compose(&self, inner: &Layout) -> Option<Layout> {
        if self.is_identity(inner.size()) {
            return Some(inner.clone());
        }
        let inner_shape: shape::Shape = inner.axes.iter().map(|axis| axis.len).collect();
        let index_strides = shape::strides(&inner_shape);
        let first_coordinate = |axis: usize| (self.offset / index_strides[axis] % inner_shape[axis]) as isize;
        // The minimum and maximum coordinate that `self` reads on each axis of `inner`.
        let mut coordinate_ranges: SmallVec<(isize, isize), 4> =
            (0..inner_shape.len()).map(|axis| (first_coordinate(axis), first_coordinate(axis))).collect();
        let mut axes = SmallVec::<(usize, isize), 6>::new();
        for &Axis { mut len, mut stride } in self.axes.iter().rev() {
            // Split the axis into factors that each move along a single axis of `inner`.
            while len > 1 && stride != 0 {
                let inner_axis =
                    index_strides.iter().position(|&index_stride| index_stride <= stride.unsigned_abs())?;
                let step = stride / index_strides[inner_axis] as isize;
                let factor = len.min(inner_shape[inner_axis].div_ceil(step.unsigned_abs()));
                if step * index_strides[inner_axis] as isize != stride || factor < 2 || len % factor != 0 {
                    return None;
                }
                let (span, (min, max)) = ((factor as isize - 1) * step, coordinate_ranges[inner_axis]);
                coordinate_ranges[inner_axis] = (min + span.min(0), max + span.max(0));
                axes.push((factor, step * inner.axes[inner_axis].stride));
                (len, stride) = (len / factor, stride * factor as isize);
            }
            axes.push((len, 0));
        }
        let overflows_axis = |(&(min, max), &len): (&(isize, isize), &usize)| min < 0 || max >= len as isize;
        let has_carry = coordinate_ranges.iter().zip(&inner_shape).any(overflows_axis);
        (!has_carry).then(|| Layout::new(inner.get_offset(self.offset), axes.into_iter().rev()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every layout of up to two short axes that is in bounds for a source of `source_len` elements.
    fn list_layouts(source_len: usize) -> Vec<Layout> {
        let strides = [-3, -1, 0, 1, 2, 3, 4, 6];
        let axes: Vec<_> = [1, 2, 3, 4, 6].iter().flat_map(|&len| strides.map(|stride| (len, stride))).collect();
        let pairs = axes.iter().flat_map(|&a| axes.iter().map(move |&b| [a, b]));
        let layouts = pairs.flat_map(|pair| [0, 1, 5].map(|offset| Layout::new(offset, pair)));
        layouts.filter(|layout| layout.is_in_bounds(source_len)).collect()
    }

    #[test]
    fn composition_reads_the_same_elements() {
        let mut composed_count = 0;
        for inner in list_layouts(24).iter().step_by(17) {
            for outer in list_layouts(inner.size()) {
                let Some(composed) = outer.compose(inner) else { continue };
                composed_count += 1;
                assert_eq!(composed.size(), outer.size());
                assert!((0..outer.size()).all(|i| composed.get_offset(i) == inner.get_offset(outer.get_offset(i))));
            }
        }
        assert!(composed_count > 10_000);
    }

    #[test]
    fn inverse_transposes_compose_to_the_identity() {
        let (transpose, inverse) = (Layout::new(0, [(3, 1), (2, 3)]), Layout::new(0, [(2, 1), (3, 2)]));
        assert_eq!(inverse.compose(&transpose), Some(Layout::identity(6)));
    }

    #[test]
    fn input_range_contains_every_offset() {
        for layout in list_layouts(24) {
            for start in 0..layout.size() {
                let mut indices = start..(start + 5).min(layout.size());
                let range = layout.get_input_range(indices.clone());
                assert!(range.end <= 24 && indices.all(|index| range.contains(&layout.get_offset(index))));
            }
        }
    }
}
