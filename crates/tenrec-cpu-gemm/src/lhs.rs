//! The left-hand matrix of a GEMM, which is addressed indirectly and never packed.

/// The maximum number of rows in one block of the LHS.
pub const MAX_BLOCK_ROWS: usize = 300;

/// The offsets of the rows of a matrix that form a 3-D grid, such as the output pixels of a batch of images.
#[derive(Clone, Copy, PartialEq)]
pub struct RowGrid {
    /// The lengths of the two inner axes, innermost first. The outermost axis is unbounded.
    pub dims: [usize; 2],
    /// The distance between consecutive rows along each axis in elements, innermost first.
    pub strides: [usize; 3],
}

impl RowGrid {
    /// Rows that start `row_stride` elements apart.
    #[inline]
    pub fn linear(row_stride: usize) -> RowGrid {
        RowGrid { dims: [usize::MAX, 1], strides: [row_stride, 0, 0] }
    }
}

/// The left-hand matrix. Its K axis is a list of equally long *segments*, such as the rows of an image patch.
///
/// Element `k` of segment `j` of row `i` is `data[offset of row i in rows + segments[j] + k * k_stride]`.
#[derive(Clone, Copy)]
pub struct Lhs<'a> {
    /// The elements.
    pub data: &'a [f32],
    /// The offset of each row.
    pub rows: RowGrid,
    /// The offset of each segment in a row, in ascending order.
    pub segments: &'a [usize],
    /// The distance between consecutive elements of a segment.
    pub k_stride: usize,
}

/// The indirection buffer of a block of rows: the offset of each, and their maximum for bounds checks.
pub struct RowOffsets {
    offsets: [usize; MAX_BLOCK_ROWS],
    len: usize,
    max_offset: usize,
}

impl RowOffsets {
    pub fn new() -> RowOffsets {
        RowOffsets { offsets: [0; MAX_BLOCK_ROWS], len: 0, max_offset: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Replaces its contents with the offsets of `row_count` rows of `grid`, starting at `first_row`.
    pub fn fill(&mut self, grid: &RowGrid, first_row: usize, row_count: usize) {
        let RowGrid { dims: [width, height], strides } = *grid;
        let (mut x, mut y, mut z) = match first_row.checked_sub(width) {
            None => (first_row, 0, 0),
            Some(_) => (first_row % width, first_row / width % height, first_row / width / height),
        };
        let (mut remaining, mut max_offset) = (&mut self.offsets[..row_count], 0);
        while !remaining.is_empty() {
            let run;
            (run, remaining) = remaining.split_at_mut(remaining.len().min(width - x));
            let mut offset = x * strides[0] + y * strides[1] + z * strides[2];
            max_offset = max_offset.max(offset + (run.len() - 1) * strides[0]);
            for slot in run {
                *slot = offset;
                offset += strides[0];
            }
            (x, y, z) = if y + 1 < height { (0, y + 1, z) } else { (0, 0, z + 1) };
        }
        (self.len, self.max_offset) = (row_count, max_offset);
    }
}

/// A block of rows of an [`Lhs`] over one block of K. Every element that it addresses is in bounds.
#[derive(Clone, Copy)]
pub struct LhsBlock<'a> {
    data: &'a [f32],
    row_offsets: &'a [usize],
    segments: &'a [usize],
    kc: usize,
    k_stride: usize,
}

impl<'a> LhsBlock<'a> {
    /// Creates a block with `kc` elements in each of `segments`. Panics if any element lies outside `data`.
    #[inline]
    pub fn new(data: &'a [f32], rows: &'a RowOffsets, segments: &'a [usize], kc: usize, k_stride: usize) -> Self {
        let max_segment = *segments.iter().max().expect("a row has at least one segment");
        let max_k_offset = kc.checked_sub(1).expect("a segment is not empty").saturating_mul(k_stride);
        assert!(rows.max_offset.saturating_add(max_segment).saturating_add(max_k_offset) < data.len());
        LhsBlock { data, row_offsets: &rows.offsets[..rows.len], segments, kc, k_stride }
    }

    #[inline(always)]
    pub fn data(&self) -> &'a [f32] {
        self.data
    }

    #[inline(always)]
    pub fn row_offsets(&self) -> &'a [usize] {
        self.row_offsets
    }

    #[inline(always)]
    pub fn segments(&self) -> &'a [usize] {
        self.segments
    }

    /// The number of elements in each segment.
    #[inline(always)]
    pub fn kc(&self) -> usize {
        self.kc
    }

    #[inline(always)]
    pub fn k_stride(&self) -> usize {
        self.k_stride
    }
}
