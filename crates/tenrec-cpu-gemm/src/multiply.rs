//! The cache-blocking loops around the microkernel.

use crate::call::{CheckedCall, MicrokernelArgs};
use crate::float16::unpack_f16;
use crate::lhs::{Lhs, LhsBlock, MAX_BLOCK_ROWS, RowGrid, RowOffsets};
use crate::microkernel::run_microkernel;
use crate::nonzeros::NonzeroIndices;
use crate::panels::{KBlock, PanelLayout, Rhs};
use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_simd::{
    AddressRange, MAX_LANES, MatrixViewMut, PrefetchHints, Scratch, chunk_range, get_l2_cache_len, transpose_matrix,
};
use tenrec_cpu_stage::BoundEpilogue;

/// The usual maximum number of LHS rows in a block (`mc`). It is a multiple of every `mr`.
const BLOCK_ROWS: usize = 240;
/// The maximum length of a block of K. It keeps a panel in cache and limits the rounding error of long sums.
const MAX_K_BLOCK_LEN: usize = 1024;
/// The minimum `kc` for [`MicrokernelArgs::splits_k`]. The hardware prefetcher does not follow shorter parts.
const MIN_SPLIT_KC: usize = 256;

const _: () = assert!(BLOCK_ROWS + BLOCK_ROWS / 4 <= MAX_BLOCK_ROWS);

/// What a GEMM does besides multiplying.
#[derive(Clone, Copy)]
pub struct GemmOptions<'a> {
    /// Whether the product is added to the output instead of overwriting it.
    pub accumulate: bool,
    /// Applied to each complete sum.
    pub epilogue: &'a BoundEpilogue<'a>,
    /// Prefetched during the last block of K.
    pub prefetch_hints: PrefetchHints,
}

impl<'a> GemmOptions<'a> {
    /// Options that overwrite the output.
    #[inline]
    pub fn new(epilogue: &'a BoundEpilogue<'a>, prefetch_hints: PrefetchHints) -> GemmOptions<'a> {
        GemmOptions { accumulate: false, epilogue, prefetch_hints }
    }
}

/// Whether `lhs` is column-major and worth transposing for `column_count` columns of the RHS. In place, the microkernel
/// reads another cache line and often another page for each `k`.
fn should_transpose(lhs: &Lhs<'_>, column_count: usize) -> bool {
    const MIN_K_STRIDE: usize = 128;
    const MIN_COLUMN_COUNT: usize = 96;
    let is_column_major = lhs.rows == RowGrid::linear(1) && lhs.segments == [0];
    !cfg!(target_arch = "wasm32") && lhs.k_stride >= MIN_K_STRIDE && column_count >= MIN_COLUMN_COUNT && is_column_major
}

impl PanelLayout {
    /// Splits K into nearly equal blocks.
    fn list_k_blocks(&self) -> impl Iterator<Item = KBlock> + '_ {
        let balance = |total: usize, max_len: usize| total.div_ceil(total.div_ceil(max_len));
        let (block_segments, kc) = match self.segment_count * self.segment_len {
            ..=MAX_K_BLOCK_LEN => (self.segment_count, self.segment_len),
            _ => (
                balance(self.segment_count, (MAX_K_BLOCK_LEN / self.segment_len).max(1)),
                balance(self.segment_len, MAX_K_BLOCK_LEN).next_multiple_of(MAX_LANES),
            ),
        };
        chunk_range(0..self.segment_count, block_segments).flat_map(move |segments| {
            chunk_range(0..self.segment_len, kc).map(move |ks| KBlock { segments: segments.clone(), ks })
        })
    }

    /// Returns the number of rows in the next block of the LHS, when `remaining_rows` are left.
    fn get_block_rows(&self, remaining_rows: usize) -> usize {
        let row_len = (self.segment_count * self.segment_len).min(MAX_K_BLOCK_LEN);
        // The block stays in L2 while the panels stream past it.
        let max_len = get_l2_cache_len() * 3 / 8;
        let block_rows = if row_len * BLOCK_ROWS <= max_len { BLOCK_ROWS } else { max_len / row_len / 24 * 24 };
        // A short remainder joins the last block, which saves one pass over the panels.
        if remaining_rows <= block_rows + block_rows / 4 { remaining_rows } else { block_rows }
    }

    /// Returns a row-major copy of a column-major block of the LHS, and the offsets of its rows.
    fn transpose_block(
        &self,
        data: &[f32],
        k_stride: usize,
        [row_count, kc]: [usize; 2],
    ) -> Result<(Scratch, RowOffsets)> {
        // An odd number of cache lines maps the rows of a tile to different cache sets.
        let row_stride = (kc.div_ceil(MAX_LANES) | 1) * MAX_LANES;
        let (mut copy, mut row_offsets) = (Scratch::new(row_count * row_stride)?, RowOffsets::new());
        transpose_matrix(self.level, data, k_stride, MatrixViewMut::new(&mut copy, row_count, kc, row_stride));
        row_offsets.fill(&RowGrid::linear(row_stride), 0, row_count);
        Ok((copy, row_offsets))
    }

    /// Writes `columns` of `lhs * rhs` to `out`. `columns` must start and end at panel boundaries.
    pub fn multiply(
        &self,
        lhs: Lhs<'_>,
        rhs: Rhs<'_>,
        columns: Range<usize>,
        options: GemmOptions<'_>,
        mut out: MatrixViewMut<'_>,
    ) -> Result<()> {
        assert!(lhs.segments.len() == self.segment_count && out.width() == columns.len());
        let (panels, total_rows) = (self.get_panels_within(&columns), out.row_count());
        let is_finite = matches!(rhs, Rhs::PackedFinite(_) | Rhs::Float16(_));
        let (mut row_offsets, mut first_row, is_linear) = (RowOffsets::new(), 0, total_rows <= lhs.rows.dims[0]);
        while first_row < total_rows {
            let row_count = self.get_block_rows(total_rows - first_row);
            // Evenly spaced rows have the same offsets in every block, relative to its first row.
            let (block_offset, grid_row) =
                if is_linear { (first_row * lhs.rows.strides[0], 0) } else { (0, first_row) };
            if !is_linear || row_count != row_offsets.len() {
                row_offsets.fill(&lhs.rows, grid_row, row_count);
            }
            let mut k_blocks = self.list_k_blocks().peekable();
            while let Some(k_block) = k_blocks.next() {
                let data = &lhs.data[block_offset + k_block.ks.start * lhs.k_stride..];
                let segments = &lhs.segments[k_block.segments.clone()];
                let (kc, mut transposed) = (k_block.ks.len(), None);
                let block = if should_transpose(&lhs, columns.len()) {
                    let (copy, offsets) =
                        transposed.insert(self.transpose_block(data, lhs.k_stride, [row_count, kc])?);
                    LhsBlock::new(copy, offsets, segments, kc, 1)
                } else {
                    LhsBlock::new(data, &row_offsets, segments, kc, lhs.k_stride)
                };
                let is_first = k_block.segments.start == 0 && k_block.ks.start == 0;
                let is_last = k_block.segments.end == self.segment_count && k_block.ks.end == self.segment_len;
                let shapes = panels.iter().map(|panel| panel.shape);
                let nonzeros = if is_finite { NonzeroIndices::find(self.level, &block, shapes) } else { None };
                for (index, panel) in panels.iter().enumerate() {
                    let mut prefetch_hints = PrefetchHints::default();
                    if is_last {
                        let progress = first_row * panels.len() + index * row_count;
                        let rows = progress..progress + row_count;
                        prefetch_hints = options.prefetch_hints.slice_for_rows(rows, total_rows * panels.len());
                    }
                    let next = panels.get(index + 1).map(|next_panel| (next_panel, &k_block));
                    if let Some((panel, k_block)) = next.or(k_blocks.peek().map(|next_block| (&panels[0], next_block)))
                    {
                        prefetch_hints.weights[0] = self.get_panel_address_range(panel, rhs, k_block);
                    }
                    let ((panel_data, rhs_stride), mut unpacked) = (self.get_panel_data(panel, rhs, &k_block), None);
                    if let Rhs::Float16(_) = rhs {
                        unpack_f16(self.level, panel_data, unpacked.insert(Scratch::new(2 * panel_data.len())?));
                    }
                    let column = panel.column - columns.start;
                    let args = MicrokernelArgs {
                        lhs: &block,
                        nonzeros: nonzeros.as_ref().filter(|lists| lists.matches_shape(self.level, panel.shape)),
                        rhs: unpacked.as_deref().unwrap_or(panel_data),
                        rhs_stride,
                        prefetch_hints,
                        accumulate: options.accumulate || !is_first,
                        splits_k: self.has_single_row && kc >= MIN_SPLIT_KC,
                        epilogue: if is_last { options.epilogue } else { &BoundEpilogue::NONE },
                        origin: [first_row, column],
                    };
                    let out = out.submatrix(first_row..first_row + row_count, column..column + panel.width);
                    run_microkernel(CheckedCall::new(self.level, panel.shape, &args, out));
                }
            }
            first_row += row_count;
        }
        Ok(())
    }

    /// Computes a batch of products of `row_count` rows each, for a layout of one panel and without an epilogue.
    ///
    /// The row-major matrices in `lhs` start `strides[0]` elements apart, and those in `out` start `strides[1]` apart.
    /// The packed matrices in `rhs` are consecutive.
    pub fn multiply_batch(&self, lhs: &[f32], rhs: &[f32], out: &mut [f32], row_count: usize, strides: [usize; 2]) {
        let [panel] = self.panels() else { panic!("expected a layout of one panel, got {}", self.panels().len()) };
        let (mut row_offsets, packed_len) = (RowOffsets::new(), self.packed_len());
        row_offsets.fill(&RowGrid::linear(self.segment_len), 0, row_count);
        for (index, (lhs, out)) in lhs.chunks(strides[0]).zip(out.chunks_mut(strides[1])).enumerate() {
            let rhs = &rhs[index * packed_len..];
            let next_rhs = AddressRange::from_slice(rhs).get_subrange(packed_len, packed_len);
            let args = MicrokernelArgs {
                lhs: &LhsBlock::new(lhs, &row_offsets, &[0], self.segment_len, 1),
                nonzeros: None,
                rhs,
                rhs_stride: panel.width,
                prefetch_hints: PrefetchHints { weights: [next_rhs, AddressRange::default()], ..Default::default() },
                accumulate: false,
                splits_k: false,
                epilogue: &BoundEpilogue::NONE,
                origin: [0, 0],
            };
            let out = MatrixViewMut::new(out, row_count, panel.width, panel.width);
            run_microkernel(CheckedCall::new(self.level, panel.shape, &args, out));
        }
    }
}
