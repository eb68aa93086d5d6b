//! The right-hand matrix of a GEMM: how it is split into panels of columns, and packed.

use crate::float16::{is_exact_in_f16, pack_f16};
use crate::nonzeros::MIN_SPARSE_KC;
use crate::tile_shape::TileShape;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use tenrec_core::{AlignedBuffer, Result};
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{AddressRange, MatrixViewMut, Scratch, copy_rows, partition_range, transpose_matrix};
use tenrec_cpu_stage::{CostModel, ParallelFor, for_each_part};

/// The right-hand matrix, in a form that the microkernel reads.
#[derive(Clone, Copy)]
pub enum Rhs<'a> {
    /// Packed by [`PanelLayout::pack_columns`].
    Packed(&'a [f32]),
    /// Packed and known to be finite, so that zeros in the LHS may be skipped.
    PackedFinite(&'a [f32]),
    /// Packed and finite, with two float16 weights in each element.
    Float16(&'a [f32]),
    /// Row-major, for a layout that [supports it](PanelLayout::supports_unpacked).
    Unpacked(&'a [f32]),
}

/// A cache block of the K axis: several whole segments, or part of one.
#[derive(Clone)]
pub struct KBlock {
    pub segments: Range<usize>,
    /// The range within each segment.
    pub ks: Range<usize>,
}

/// The minimum packed length for which threads share the packing.
const MIN_PARALLEL_PACK_LEN: usize = 1 << 15;
/// The maximum number of LHS rows for which [float16 weights](crate::float16) are faster.
const MAX_F16_ROWS: usize = 64;
/// A shorter packed matrix stays in cache, and gains nothing from float16.
const MIN_F16_LEN: usize = 1 << 14;

/// An unpacked right-hand matrix.
#[derive(Clone, Copy)]
pub struct RhsMatrix<'a> {
    /// The elements in row-major order.
    pub data: &'a [f32],
    /// Whether `data` has the shape `[n, k]` instead of `[k, n]`.
    pub is_transposed: bool,
}

/// Adjacent columns of the RHS, packed as `shape.nr_vectors` vectors for each iteration of the microkernel.
#[derive(Clone, PartialEq, Eq)]
pub struct Panel {
    /// Its first column.
    pub column: usize,
    pub width: usize,
    pub shape: TileShape,
    /// Its offset in the packed matrix, in elements.
    pub offset: usize,
}

/// The packed layout of an RHS of `segment_count * segment_len` rows and `width` columns. Equal layouts share their
/// packed weights.
#[derive(Clone)]
pub struct PanelLayout {
    pub(crate) level: SimdLevel,
    pub(crate) segment_count: usize,
    pub(crate) segment_len: usize,
    width: usize,
    panels: SmallVec<Panel, 2>,
    packed_len: usize,
    allows_f16: bool,
    /// Whether the whole LHS is one row. It does not affect the packed matrix.
    pub(crate) has_single_row: bool,
}

impl PartialEq for PanelLayout {
    fn eq(&self, other: &PanelLayout) -> bool {
        (self.level.tile_lane_count(), self.segment_count, self.segment_len)
            == (other.level.tile_lane_count(), other.segment_count, other.segment_len)
            && (&self.panels, self.allows_f16) == (&other.panels, other.allows_f16)
    }
}

impl Eq for PanelLayout {}

impl PanelLayout {
    /// Chooses the panels. `is_lhs_contiguous` means that the LHS has a `k_stride` of 1, which allows `kr > 1`.
    pub fn new(
        level: SimdLevel,
        segment_count: usize,
        segment_len: usize,
        width: usize,
        is_lhs_contiguous: bool,
    ) -> PanelLayout {
        let lane_count = level.tile_lane_count();
        let mut layout = PanelLayout {
            level,
            segment_count,
            segment_len,
            width,
            panels: SmallVec::new(),
            packed_len: 0,
            allows_f16: false,
            has_single_row: false,
        };
        // A partial last vector of columns may be faster with `kr > 1`, alone or together with the vector before it.
        let cost = |shape: TileShape| shape.estimate_row_fmas(segment_len, segment_count, lane_count);
        let tails = [width % lane_count, width % lane_count + lane_count].into_iter().filter(|&tail| tail <= width);
        let options = tails.filter(|_| is_lhs_contiguous && !width.is_multiple_of(lane_count)).flat_map(|tail| {
            let unfolded = TileShape { kr: 1, nr_vectors: tail.div_ceil(lane_count) };
            let unfolded =
                if tail == width { cost(unfolded) } else { (unfolded.nr_vectors * segment_len * segment_count) as f64 };
            let supported_shapes =
                TileShape::list_k_folded(level).filter(move |shape| shape.supports(tail, segment_len, lane_count));
            supported_shapes.map(move |shape| (cost(shape) - unfolded, tail, shape))
        });
        let tail = options.filter(|option| option.0 < 0.0).min_by(|a, b| a.0.total_cmp(&b.0));
        let main_width = width - tail.map_or(0, |tail| tail.1);
        let nr_vectors = main_width.div_ceil(lane_count);
        let panel_count = TileShape::count_panels(level, nr_vectors);
        // An even number of panels lets two threads split the columns evenly.
        let panel_count = if panel_count > 1 && tail.is_none() && nr_vectors >= 2 * (panel_count + 1) && panel_count < 8
        {
            panel_count.next_multiple_of(2)
        } else {
            panel_count
        };
        for panel in (0..panel_count).map(|index| partition_range(index, panel_count, nr_vectors)) {
            layout.push(main_width.min(panel.end * lane_count), TileShape { kr: 1, nr_vectors: panel.len() });
        }
        if let Some((_, _, shape)) = tail {
            layout.push(width, shape);
        }
        layout
    }

    /// Specializes the layout for an LHS of `row_count` rows in total. Few rows benefit from float16 weights.
    pub fn with_row_count(self, row_count: usize) -> PanelLayout {
        let allows_f16 = row_count <= MAX_F16_ROWS && self.packed_len >= MIN_F16_LEN;
        PanelLayout { allows_f16, has_single_row: row_count == 1, ..self }
    }

    /// Appends a panel that ends at column `end`.
    fn push(&mut self, end: usize, shape: TileShape) {
        let column = self.panels.last().map_or(0, |panel| panel.column + panel.width);
        self.panels.push(Panel { column, width: end - column, shape, offset: self.packed_len });
        self.packed_len +=
            self.segment_count * self.segment_len.div_ceil(shape.kr) * shape.nr_vectors * self.level.tile_lane_count();
    }

    /// The number of elements in the packed matrix.
    pub fn packed_len(&self) -> usize {
        self.packed_len
    }

    /// The first column of each panel except the first.
    pub fn column_splits(&self) -> Vec<usize> {
        self.panels[1..].iter().map(|panel| panel.column).collect()
    }

    /// Whether the microkernel can read a row-major RHS without packing it.
    pub fn supports_unpacked(&self) -> bool {
        self.width.is_multiple_of(self.level.tile_lane_count())
    }

    /// Returns the estimated nanoseconds for one output row, with an epilogue of `epilogue_step_count` steps.
    pub fn estimate_row_ns(&self, costs: &CostModel, epilogue_step_count: usize) -> f64 {
        let lane_count = self.level.tile_lane_count();
        let estimate_fmas =
            |panel: &Panel| panel.shape.estimate_row_fmas(self.segment_len, self.segment_count, lane_count);
        let fma_count: f64 = self.panels.iter().map(estimate_fmas).sum();
        (fma_count + (self.width.div_ceil(lane_count) * (3 + epilogue_step_count)) as f64) * costs.vector_fma_ns
    }

    pub(crate) fn panels(&self) -> &[Panel] {
        &self.panels
    }

    /// Returns the panels that start within `columns`.
    pub(crate) fn get_panels_within(&self, columns: &Range<usize>) -> &[Panel] {
        let index = |column| self.panels.partition_point(|panel| panel.column < column);
        &self.panels[index(columns.start)..index(columns.end)]
    }

    /// Returns the part of `rhs` for `panel` and `k_block`, and its stride between iterations of the microkernel.
    pub(crate) fn get_panel_data<'a>(&self, panel: &Panel, rhs: Rhs<'a>, k_block: &KBlock) -> (&'a [f32], usize) {
        let nr_vectors = panel.shape.nr_vectors;
        let count_iterations = |k_count| panel.shape.count_iterations(k_count);
        let (first_iteration, iteration_len) = (
            k_block.segments.start * count_iterations(self.segment_len) + count_iterations(k_block.ks.start),
            nr_vectors * self.level.tile_lane_count(),
        );
        let (start, size) = (
            panel.offset + first_iteration * iteration_len,
            k_block.segments.len() * count_iterations(k_block.ks.len()) * iteration_len,
        );
        match rhs {
            Rhs::Packed(data) | Rhs::PackedFinite(data) => (&data[start..][..size], iteration_len),
            Rhs::Float16(data) => (&data[start / 2..][..size / 2], iteration_len),
            Rhs::Unpacked(data) => (&data[panel.column + first_iteration * self.width..], self.width),
        }
    }

    /// Returns the memory of `panel` and `k_block` for prefetching. It is empty unless `rhs` is packed.
    pub(crate) fn get_panel_address_range(&self, panel: &Panel, rhs: Rhs<'_>, k_block: &KBlock) -> AddressRange {
        if let Rhs::Unpacked(_) = rhs {
            AddressRange::default()
        } else {
            AddressRange::from_slice(self.get_panel_data(panel, rhs, k_block).0)
        }
    }

    /// Packs the panels within `columns` of `matrix`, each at its offset in `packed`.
    pub fn pack_columns(&self, matrix: RhsMatrix<'_>, columns: &Range<usize>, packed: &mut [f32]) {
        self.get_panels_within(columns)
            .iter()
            .for_each(|panel| self.pack_panel(panel, matrix, &mut packed[panel.offset..]));
    }

    /// Packs `columns` of `matrix` into `scratch`. Without `scratch`, returns `matrix` unpacked.
    pub fn pack_into_scratch<'a>(
        &self,
        matrix: RhsMatrix<'a>,
        columns: &Range<usize>,
        scratch: Option<&'a mut [f32]>,
    ) -> Rhs<'a> {
        let Some(packed) = scratch else { return Rhs::Unpacked(matrix.data) };
        self.pack_columns(matrix, columns, packed);
        Rhs::Packed(packed)
    }

    /// Packs all of `matrix` on `thread_pool`, for [`PanelLayout::as_rhs`]. The result is float16, or has one extra
    /// element that is 1 if zeros in the LHS may be skipped.
    pub fn pack_all(&self, matrix: RhsMatrix<'_>, thread_pool: &dyn ParallelFor) -> Result<AlignedBuffer> {
        if self.allows_f16 && is_exact_in_f16(self.level, matrix.data) {
            let (mut buffer, mut scratch) =
                (AlignedBuffer::new(self.packed_len / 2)?, Scratch::new(self.list_panel_lens().max().unwrap_or(0))?);
            for (panel, size) in self.panels.iter().zip(self.list_panel_lens()) {
                self.pack_panel(panel, matrix, &mut scratch);
                pack_f16(self.level, &scratch, &mut buffer.cast_mut()[panel.offset / 2..][..size / 2]);
            }
            return Ok(buffer);
        }
        let (mut buffer, can_skip_zeros) =
            (AlignedBuffer::new(self.packed_len + 1)?, AtomicBool::new(self.segment_len >= MIN_SPARSE_KC));
        let pack_and_check = |panel: &Panel, part: &mut [f32]| {
            self.pack_panel(panel, matrix, part);
            let is_finite =
                || dispatch!(self.level, _simd => part.iter().fold(true, |all, weight| all & weight.is_finite()));
            if can_skip_zeros.load(Relaxed) && !is_finite() {
                can_skip_zeros.store(false, Relaxed);
            }
        };
        if self.packed_len < MIN_PARALLEL_PACK_LEN {
            for (panel, size) in self.panels.iter().zip(self.list_panel_lens()) {
                pack_and_check(panel, &mut buffer.cast_mut()[panel.offset..][..size]);
            }
        } else {
            for_each_part(thread_pool, buffer.cast_mut(), self.list_panel_lens(), |index, part| {
                pack_and_check(&self.panels[index], part)
            });
        }
        buffer[self.packed_len] = can_skip_zeros.into_inner().into();
        Ok(buffer)
    }

    /// Returns the packed length of each panel.
    fn list_panel_lens(&self) -> impl Iterator<Item = usize> {
        let ends = self.panels[1..].iter().map(|panel| panel.offset).chain([self.packed_len]);
        self.panels.iter().zip(ends).map(|(panel, end)| end - panel.offset)
    }

    /// Interprets `buffer`, which [`PanelLayout::pack_all`] or [`PanelLayout::pack_columns`] wrote, by its length.
    pub fn as_rhs<'a>(&self, buffer: &'a [f32]) -> Rhs<'a> {
        match buffer.get(self.packed_len) {
            Some(flag) if flag.to_bits() == 1 => Rhs::PackedFinite(buffer),
            None if buffer.len() < self.packed_len => Rhs::Float16(buffer),
            _ => Rhs::Packed(buffer),
        }
    }

    fn pack_panel(&self, panel: &Panel, RhsMatrix { data, is_transposed }: RhsMatrix<'_>, packed: &mut [f32]) {
        let TileShape { kr, nr_vectors } = panel.shape;
        let (k_count, iteration_len) =
            (self.segment_count * self.segment_len, nr_vectors * self.level.tile_lane_count());
        let iteration_count = self.segment_len.div_ceil(kr);
        let packed = &mut packed[..self.segment_count * iteration_count * iteration_len];
        if panel.width * kr < iteration_len || !self.segment_len.is_multiple_of(kr) {
            packed.fill(0.0);
        }
        if kr == 1 && is_transposed {
            transpose_matrix(
                self.level,
                &data[panel.column * k_count..],
                k_count,
                MatrixViewMut::new(packed, k_count, panel.width, iteration_len),
            );
        } else if kr == 1 {
            copy_rows(
                self.level,
                &data[panel.column..],
                self.width,
                MatrixViewMut::new(packed, k_count, panel.width, iteration_len),
            );
        } else {
            let [row_stride, column_stride] = if is_transposed { [1, k_count] } else { [self.width, 1] };
            for (segment, packed) in packed.chunks_exact_mut(iteration_count * iteration_len).enumerate() {
                for column in 0..panel.width {
                    let column_data =
                        &data[segment * self.segment_len * row_stride + (panel.column + column) * column_stride..];
                    for k in 0..self.segment_len {
                        packed[(k >> kr.trailing_zeros()) * iteration_len + column * kr + (k & (kr - 1))] =
                            column_data[k * row_stride];
                    }
                }
            }
        }
    }
}
