//! Presents the windows of a convolution as the rows of a GEMM's LHS, without an im2col buffer.

use std::ops::Range;
use tenrec_core::Result;
use tenrec_cpu_gemm::RowGrid;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{InputView, Scratch, copy_slice, fill_slice, split_by_period};
use tenrec_cpu_stage::{ConvGeometry, ImageShape, clip_range};

/// The number of input elements (64 KB) that are padded at a time. A larger block takes more cache, and copies fewer
/// overlapping rows twice.
const PADDED_BLOCK_LEN: usize = 16 << 10;
/// The minimum number of output pixels in a padded block, which amortizes one pass over the weights.
const MIN_BLOCK_PIXELS: usize = 192;

/// Returns the distance between image rows in the data that [`for_each_patch_block`] provides, in elements.
pub fn get_patch_row_len(geometry: &ConvGeometry) -> usize {
    if geometry.is_padded() {
        geometry.window.x.get_input_range(0..geometry.output.width).len() * geometry.input.channels
    } else {
        geometry.input.row_len()
    }
}

/// Splits the output `rows` into blocks. Calls `visit` with the rows of each block, input data that contains all their
/// windows, and the offset of each window in that data. The input is copied only if it needs padding.
pub fn for_each_patch_block(
    level: SimdLevel,
    geometry: &ConvGeometry,
    input: InputView<'_>,
    rows: Range<usize>,
    mut visit: impl FnMut(Range<usize>, &[f32], RowGrid) -> Result<()>,
) -> Result<()> {
    let ConvGeometry { input: ImageShape { height, channels, .. }, output, window, .. } = *geometry;
    let (row_len, is_padded) = (get_patch_row_len(geometry), geometry.is_padded());
    let count_input_rows = |row_count: usize| window.y.get_input_range(0..row_count).len();
    let image_len = if is_padded { count_input_rows(output.height) } else { height }.saturating_mul(row_len);
    let strides = [window.x.stride * channels, window.y.stride.saturating_mul(row_len), image_len];
    let grid = RowGrid { dims: [output.width, output.height], strides };
    let max_padded_rows = (PADDED_BLOCK_LEN / strides[1]).max(MIN_BLOCK_PIXELS.div_ceil(output.width));
    let max_rows = if is_padded { max_padded_rows } else { usize::MAX };
    let mut remaining = rows;
    while !remaining.is_empty() {
        // A block is part of one image, or several whole images.
        let (image, y) = (remaining.start / output.height, remaining.start % output.height);
        let image_count = if y == 0 { remaining.len().min(max_rows) / output.height } else { 0 };
        let rows_in_image = (output.height - y).min(remaining.len());
        let row_count = match image_count {
            0 => rows_in_image.div_ceil(rows_in_image.div_ceil(max_rows)),
            _ => image_count * output.height,
        };
        let block = remaining.start..remaining.start + row_count;
        remaining.start = block.end;
        if !is_padded {
            let row_offset = (image * height + window.y.get_input_position(y, 0) as usize) * row_len;
            visit(block, input.get_from(row_offset + window.x.get_input_position(0, 0) as usize * channels), grid)?;
            continue;
        }
        let padded_len = count_input_rows(row_count.min(output.height)).saturating_mul(row_len);
        let mut scratch = Scratch::new(padded_len.saturating_mul(image_count.max(1)))?;
        for ((image, ys), to) in split_by_period(block.clone(), output.height).zip(scratch.chunks_mut(padded_len)) {
            let tap_len = (ys.len() - 1) * window.y.stride + 1;
            let rows = window.y.get_input_range(ys);
            // If the dilation exceeds the `tap_len` rows that one tap reads, no window reads the rows between taps.
            let (part_count, part_len) =
                if window.y.dilation > tap_len { (window.y.size, tap_len) } else { (1, rows.len()) };
            for offset in (0..part_count).map(|part| part * window.y.dilation) {
                let (start, to) = (rows.start + offset as isize, &mut to[offset * row_len..][..part_len * row_len]);
                copy_padded(level, geometry, input, image, start..start + part_len as isize, to);
            }
        }
        visit(block, &scratch, grid)?;
    }
    Ok(())
}

/// Copies the input `rows` of `image`, which may extend into the padding, to `to` with zeros around them.
fn copy_padded(
    level: SimdLevel,
    geometry: &ConvGeometry,
    input: InputView<'_>,
    image: usize,
    rows: Range<isize>,
    to: &mut [f32],
) {
    let (ImageShape { height, width, channels }, row_len) = (geometry.input, get_patch_row_len(geometry));
    let columns = geometry.window.x.get_input_range(0..geometry.output.width);
    let (ys, xs) = (clip_range(rows.clone(), height), clip_range(columns.clone(), width));
    if ys.is_empty() || xs.is_empty() {
        return to.fill(0.0);
    }
    let from = input.get_rows(image * height + ys.start..image * height + ys.end, width * channels);
    let first_offset =
        (ys.start as isize - rows.start) as usize * row_len + (xs.start as isize - columns.start) as usize * channels;
    // Rows without horizontal padding are one contiguous run.
    let is_contiguous = xs.len() == width && row_len == width * channels;
    let (run_count, run_len) = if is_contiguous { (1, from.len()) } else { (ys.len(), xs.len() * channels) };
    dispatch!(level, simd => {
        let mut written_len = 0;
        for run in 0..run_count {
            let start = first_offset + run * row_len;
            fill_slice(simd, 0.0, &mut to[written_len..start]);
            copy_slice(simd, &from[(run * width + xs.start) * channels..], &mut to[start..start + run_len]);
            written_len = start + run_len;
        }
        fill_slice(simd, 0.0, &mut to[written_len..]);
    });
}
