//! The microkernel for depthwise convolution and pooling.
//!
//! A tile is `TILE` adjacent output pixels of one row by `N` vectors of channels. For the common windows, the kernel
//! loads each input pixel once and adds it to every output that reads it. Padding is never materialized.

use std::ops::Range;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, chunk_range, hide_provenance};
use tenrec_cpu_stage::{BoundEpilogue, ConvGeometry, LoadedEpilogue, TileWidth, clip_range};

/// The number of vectors of channels whose epilogue operands are loaded at a time.
const CHANNEL_BLOCK_VECTORS: usize = 8;

/// The values of the kernel's `MODE`: a depthwise convolution, a max pool or an average pool.
pub const WEIGHTED: u8 = 0;
pub const MAX: u8 = 1;
pub const MEAN: u8 = 2;

/// The rows of the window that lie inside the image, for one output row.
#[derive(Clone, Copy, Default)]
pub struct ValidTapRows {
    /// The offset of the first such input row in [`DepthwiseArgs::input`].
    pub input_offset: usize,
    pub first_tap: usize,
    pub count: usize,
}

/// The arguments for several output rows of one image.
pub struct DepthwiseArgs<'a> {
    pub geometry: &'a ConvGeometry,
    /// Contains every input row that `rows` refer to.
    pub input: &'a [f32],
    pub weights: &'a [f32],
    pub rows: &'a [ValidTapRows],
    pub channels: Range<usize>,
    pub epilogue: BoundEpilogue<'a>,
}

/// The input of one tile for `N` vectors of channels.
struct TileInput {
    /// The first pixel of the window's first valid row. It may lie in the left padding.
    origin: *const f32,
    /// The weights of that row of the window.
    weights: *const f32,
    /// The number of valid rows in the window.
    row_count: usize,
    /// The number of lanes in use in the last vector.
    lane_count: usize,
}

impl TileInput {
    /// Loads the tile's channels of one pixel or tap.
    ///
    /// # Safety
    /// `from` is valid for reading those channels.
    #[inline(always)]
    unsafe fn read<S: TileIsa, const N: usize>(&self, simd: S, from: *const f32) -> [Vector<S>; N] {
        let mut vectors = [simd.splat(0.0); N];
        for (v, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: the caller's contract.
            *vector = unsafe {
                if v + 1 < N {
                    simd.read(from.add(v * S::LANES))
                } else {
                    simd.read_partial(from.add(v * S::LANES), self.lane_count)
                }
            };
        }
        vectors
    }
}

/// A pixel within half a window of either end of a tile, which may lie in the padding. The kernel then reads the
/// nearest pixel of the image instead, which does not change a maximum, and masks it to zero for a sum.
#[derive(Clone, Copy)]
struct EdgePixel<S: TileIsa> {
    /// The offset to read, in elements from [`TileInput::origin`].
    offset: usize,
    mask: Vector<S>,
}

/// Repeats `$body` with `$index` bound to each constant below `$count`, which is at most 17.
///
/// Adjacent pixels update the same accumulators, so the order has a stride of 3 to hide the FMA latency.
macro_rules! unroll {
    ($index:ident < $count:expr, $body:block) => {
        unroll!($index, $count, $body, 0 3 6 9 12 15 1 4 7 10 13 16 2 5 8 11 14)
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body
        })*
    };
}

/// Returns `accumulator` updated with `pixel`.
#[inline(always)]
fn accumulate_pixel<S: TileIsa, const MODE: u8>(
    simd: S,
    accumulator: Vector<S>,
    pixel: Vector<S>,
    weight: Vector<S>,
) -> Vector<S> {
    match MODE {
        WEIGHTED => simd.mul_add(pixel, weight, accumulator),
        MAX => simd.clamp_min(accumulator, pixel),
        _ => accumulator + pixel,
    }
}

/// The kernel for windows of `TAPS` undilated columns at a horizontal `STRIDE`, or for any window if `TAPS` is 0. `N`
/// exceeds 1 only for a depthwise convolution with `TAPS > 0`.
pub struct DepthwiseKernel<const MODE: u8, const TAPS: usize, const STRIDE: usize, const TILE: usize, const N: usize>;

impl<const MODE: u8, const TAPS: usize, const STRIDE: usize, const TILE: usize, const N: usize>
    DepthwiseKernel<MODE, TAPS, STRIDE, TILE, N>
{
    /// Returns the edge pixels of a tile whose input pixels `valid_xs` are inside the image.
    #[inline(always)]
    fn get_edges<S: TileIsa>(simd: S, valid_xs: &Range<usize>, channels: usize) -> [EdgePixel<S>; TAPS] {
        let mut edges = [EdgePixel::<S> { offset: 0, mask: simd.splat(0.0) }; TAPS];
        for (index, edge) in edges.iter_mut().enumerate().take(TAPS / 2 * 2) {
            let x = if index < TAPS / 2 { index } else { (TILE - 1) * STRIDE + TAPS % 2 + index };
            let nearest = x.max(valid_xs.start).min(valid_xs.end - 1);
            *edge = EdgePixel {
                offset: nearest * channels,
                mask: simd.splat(f32::from_bits(u32::from(nearest == x).wrapping_neg())),
            };
        }
        edges
    }

    /// Accumulates the pixels of `tile_input` into `tile`.
    ///
    /// # Safety
    /// `tile_input` points to rows of an image and a filter of `geometry`. Its pixels other than `edges` are in the
    /// image.
    #[inline(always)]
    unsafe fn accumulate_unrolled<S: TileIsa>(
        simd: S,
        geometry: &ConvGeometry,
        tile_input: &TileInput,
        edges: &[EdgePixel<S>; TAPS],
        tile: &mut [[Vector<S>; N]; TILE],
    ) {
        let (channels, row_stride) =
            (geometry.input.channels, geometry.window.y.dilation.wrapping_mul(geometry.input.row_len()));
        let (mut row, mut weights, span, half) =
            (tile_input.origin, tile_input.weights, (TILE - 1) * STRIDE + TAPS, TAPS / 2);
        for _ in 0..tile_input.row_count {
            (row, weights) = (hide_provenance(row), hide_provenance(weights));
            let mut taps = [[simd.splat(0.0); N]; TAPS];
            for (x, tap) in taps.iter_mut().enumerate().filter(|_| MODE == WEIGHTED) {
                // SAFETY: the caller's contract.
                *tap = unsafe { tile_input.read(simd, weights.add(x * channels)) };
            }
            unroll!(x < (TILE - 1) * STRIDE + TAPS, {
                let edge =
                    if x < half { Some(&edges[x]) } else { (x + half >= span).then(|| &edges[x + 2 * half - span]) };
                // SAFETY: the caller's contract.
                let pixel: [_; N] =
                    unsafe { tile_input.read(simd, row.wrapping_add(edge.map_or(x * channels, |edge| edge.offset))) };
                for (v, pixel) in pixel.into_iter().enumerate() {
                    let pixel = match edge {
                        Some(edge) if MODE != MAX => simd.and_bits(pixel, edge.mask),
                        _ => pixel,
                    };
                    for (tap, weights) in taps.iter().enumerate() {
                        if tap <= x && (x - tap).is_multiple_of(STRIDE) && (x - tap) / STRIDE < TILE {
                            let accumulator = &mut tile[(x - tap) / STRIDE][v];
                            *accumulator = accumulate_pixel::<S, MODE>(simd, *accumulator, pixel, weights[v]);
                        }
                    }
                }
            });
            (row, weights) = (row.wrapping_add(row_stride), weights.wrapping_add(TAPS * channels));
        }
    }

    /// Accumulates the pixels for any window into the `tile` that starts at output column `first_x`.
    ///
    /// # Safety
    /// `tile_input` points to rows of an image and a filter of `geometry`. Its pixels `valid_xs` are in the image.
    #[inline(always)]
    unsafe fn accumulate_general<S: TileIsa>(
        simd: S,
        geometry: &ConvGeometry,
        tile_input: &TileInput,
        (first_x, valid_xs): (usize, &Range<usize>),
        tile: &mut [[Vector<S>; N]; TILE],
    ) {
        let ConvGeometry { input, window, .. } = geometry;
        let taps = window.x.get_valid_taps(first_x + TILE - 1, input.width).start
            ..window.x.get_valid_taps(first_x, input.width).end;
        for y in 0..tile_input.row_count {
            let row = tile_input.origin.wrapping_add(y * window.y.dilation * input.row_len());
            for tap in taps.clone() {
                let weights = tile_input.weights.wrapping_add((y * window.x.size + tap).wrapping_mul(input.channels));
                let weight = if MODE == WEIGHTED {
                    // SAFETY: the caller's contract.
                    unsafe { simd.read_partial(weights, tile_input.lane_count) }
                } else {
                    simd.splat(1.0)
                };
                let xs = tap * window.x.dilation..tap * window.x.dilation + (TILE - 1) * window.x.stride + 1;
                let is_inside = valid_xs.start <= xs.start && xs.end <= valid_xs.end;
                if !S::PREFERS_SMALL_CODE && is_inside && tile_input.lane_count == S::LANES {
                    let first = hide_provenance(row.wrapping_add(xs.start.wrapping_mul(input.channels)));
                    for (output, accumulator) in tile.as_flattened_mut().iter_mut().enumerate() {
                        // SAFETY: the caller's contract.
                        let pixel = unsafe { simd.read(first.add(output * window.x.stride * input.channels)) };
                        *accumulator = accumulate_pixel::<S, MODE>(simd, *accumulator, pixel, weight);
                    }
                    continue;
                }
                for (output, accumulator) in tile.as_flattened_mut().iter_mut().enumerate() {
                    let x = output * window.x.stride + tap * window.x.dilation;
                    if x.wrapping_sub(valid_xs.start) < valid_xs.end - valid_xs.start {
                        // SAFETY: the caller's contract.
                        let pixel = unsafe {
                            simd.read_partial(row.wrapping_add(x.wrapping_mul(input.channels)), tile_input.lane_count)
                        };
                        *accumulator = accumulate_pixel::<S, MODE>(simd, *accumulator, pixel, weight);
                    }
                }
            }
        }
    }

    /// Computes the channels `columns` of the output pixels `xs` in each row.
    ///
    /// # Safety
    /// For each of `kernel_args.rows`, `kernel_args.input` contains `count` dilated image rows from `input_offset` on,
    /// and `first_tap + count` is at most the window's height.
    #[inline(always)]
    pub unsafe fn run<S: TileIsa>(
        simd: S,
        kernel_args: &DepthwiseArgs<'_>,
        [xs, columns]: [Range<usize>; 2],
        out: &mut MatrixViewMut<'_>,
    ) {
        let geometry @ ConvGeometry { input, output, window, .. } = *kernel_args.geometry;
        let (base, stride, width, span) =
            (out.as_mut_ptr(), out.row_stride(), out.width(), window.x.get_input_range(0..TILE).len());
        assert!(
            out.row_count() == kernel_args.rows.len() * output.width
                && kernel_args.epilogue.covers(out.row_count(), width)
        );
        assert!(
            kernel_args.channels.len() == width && kernel_args.channels.end <= input.channels && xs.end <= output.width
        );
        assert!(MODE != WEIGHTED || kernel_args.weights.len() == geometry.tap_count() * input.channels);
        assert!(TAPS == 0 || (is_unrollable(&geometry) && (S::HAS_FAST_MASKS || width >= S::LANES)));
        assert!(
            columns.end <= width
                && columns.len().div_ceil(S::LANES).is_multiple_of(N)
                && (N == 1 || (S::HAS_FAST_MASKS && TAPS > 0 && MODE == WEIGHTED))
        );
        // Without fast masks, a partial last vector overlaps the previous one and recomputes some channels.
        let locate_vectors = |column: usize| match S::HAS_FAST_MASKS || TAPS == 0 {
            true => (
                column,
                TileWidth { vector_count: N, last_lane_count: S::LANES.min(width - column - (N - 1) * S::LANES) },
            ),
            false => (column.min(width - S::LANES), TileWidth { vector_count: N, last_lane_count: S::LANES }),
        };
        let mut epilogues = [const { LoadedEpilogue::<S, N>::new() }; CHANNEL_BLOCK_VECTORS];
        for channel_block in chunk_range(columns, CHANNEL_BLOCK_VECTORS * S::LANES) {
            let epilogues = &mut epilogues[..channel_block.len().div_ceil(N * S::LANES)];
            for (v, epilogue) in epilogues.iter_mut().enumerate() {
                let (column, tile_width) = locate_vectors(channel_block.start + v * N * S::LANES);
                // SAFETY: the epilogue covers `out`.
                unsafe { epilogue.load(simd, &kernel_args.epilogue, column, tile_width) };
            }
            for x in (0..xs.len() / TILE).map(|tile| xs.start + tile * TILE) {
                let left = window.x.get_input_position(x, 0);
                let valid_xs = clip_range(-left..input.width as isize - left, span);
                let (edges, shift) =
                    (Self::get_edges(simd, &valid_xs, input.channels), left.wrapping_mul(input.channels as isize));
                let mut counts = [0; TILE];
                for (output, count) in counts.iter_mut().enumerate().filter(|_| MODE == MEAN) {
                    *count = window.x.get_valid_taps(x + output, input.width).len();
                }
                for (y, rows) in kernel_args.rows.iter().enumerate() {
                    let origin = kernel_args
                        .input
                        .as_ptr()
                        .wrapping_offset(shift)
                        .wrapping_add(rows.input_offset + kernel_args.channels.start);
                    let weights = kernel_args.weights.as_ptr().wrapping_add(
                        (rows.first_tap * window.x.size).wrapping_mul(input.channels) + kernel_args.channels.start,
                    );
                    let first_pixel = y * output.width + x;
                    for (v, epilogue) in epilogues.iter().enumerate() {
                        let (column, tile_width) = locate_vectors(channel_block.start + v * N * S::LANES);
                        let tile_input = TileInput {
                            origin: origin.wrapping_add(column),
                            weights: weights.wrapping_add(column),
                            row_count: rows.count,
                            lane_count: tile_width.last_lane_count,
                        };
                        let mut tile = [[simd.splat(if MODE == MAX { f32::NEG_INFINITY } else { 0.0 }); N]; TILE];
                        // SAFETY: the caller's contract covers the input rows, and `valid_xs` their pixels. The
                        // assertions cover the weights, the epilogue and `out`.
                        unsafe {
                            if const { TAPS == 0 } {
                                Self::accumulate_general(simd, &geometry, &tile_input, (x, &valid_xs), &mut tile);
                            } else {
                                Self::accumulate_unrolled(simd, &geometry, &tile_input, &edges, &mut tile);
                            }
                            for (sums, count) in tile.iter_mut().zip(counts).filter(|_| MODE == MEAN) {
                                sums[0] = sums[0] / simd.splat((rows.count * count).max(1) as f32);
                            }
                            epilogue.apply_and_store(
                                simd,
                                tile,
                                tile_width,
                                first_pixel,
                                (base.add(first_pixel * stride + column), stride),
                            );
                        }
                    }
                }
            }
        }
    }
}

/// Whether the window is undilated horizontally, with at most half of its columns in the padding.
pub fn is_unrollable(&ConvGeometry { input, output, window, .. }: &ConvGeometry) -> bool {
    let (input_xs, half) = (window.x.get_input_range(0..output.width), (window.x.size / 2) as isize);
    window.x.dilation == 1 && input_xs.start >= -half && input_xs.end <= input.width as isize + half
}
