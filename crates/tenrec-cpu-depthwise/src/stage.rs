//! The stage for depthwise convolution and pooling, which selects the microkernels.

use crate::microkernel::{DepthwiseArgs, DepthwiseKernel, MAX, MEAN, ValidTapRows, WEIGHTED, is_unrollable};
use std::ops::Range;
use tenrec_core::{PoolOp, Result};
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, chunk_range, scale_range, split_by_period, with_denormals_flushed};
use tenrec_cpu_stage::{ConvGeometry, CostModel, Epilogue, Stage, StageArgs, StageSpec};

/// The tile widths in pixels. A wider tile would read more cache lines than one set of L1 holds.
const TILE_WIDTHS: [usize; 4] = [7, 6, 4, 1];

/// The output rows that all tile widths and channels cover before the next rows. More rows amortize the setup better,
/// and take more cache.
const BLOCK_ROWS: usize = 8;

/// Creates the stage for a pool, or for a depthwise convolution if `pooling` is `None`.
pub fn create_depthwise_stage(
    level: SimdLevel,
    pooling: Option<PoolOp>,
    geometry: ConvGeometry,
    epilogue: Epilogue,
) -> Box<dyn Stage> {
    // With exactly 8 channels, a full AVX2 vector is faster to load and store than half of an AVX-512 vector.
    let level = if geometry.output.channels == 8 { level.limit_to_avx2() } else { level };
    let tile_ranges = partition_row(geometry.output.width, !level.prefers_small_code());
    Box::new(DepthwiseStage { level, pooling, geometry, epilogue, tile_ranges })
}

/// Covers a row of `width` pixels with few tiles. Returns the pixels for each of [`TILE_WIDTHS`], of which the
/// second has none unless `has_all_widths`.
fn partition_row(width: usize, has_all_widths: bool) -> [Range<usize>; 4] {
    let build_ranges = |counts: [usize; 2]| {
        let (mut start, mut counts) = (0, counts.into_iter());
        TILE_WIDTHS.map(|tile| {
            let count = counts.next().unwrap_or(usize::MAX).min((width - start) / tile);
            start += count * tile;
            start - count * tile..start
        })
    };
    // Each tile width that is used adds a setup cost.
    let estimate_cost = |tile_ranges: &[Range<usize>; 4]| {
        tile_ranges
            .iter()
            .zip(TILE_WIDTHS)
            .map(|(run, tile)| run.len() / tile * (tile.max(5) + 1) + 2 * run.len().min(1))
            .sum::<usize>()
    };
    let widest_counts = (0..=width / TILE_WIDTHS[0]).rev().take(TILE_WIDTHS[1]).chain([0]);
    let second_counts = if has_all_widths { [usize::MAX, 1, 0] } else { [0; 3] };
    let candidates = widest_counts.flat_map(|first| second_counts.map(|second| build_ranges([first, second])));
    candidates.min_by_key(estimate_cost).expect("there is at least one candidate")
}

/// Like [`partition_row`], with only the two narrowest tiles.
fn partition_row_narrow(width: usize) -> [Range<usize>; 4] {
    let split = width - width % TILE_WIDTHS[2];
    [0..0, 0..0, 0..split, split..width]
}

struct DepthwiseStage {
    level: SimdLevel,
    pooling: Option<PoolOp>,
    geometry: ConvGeometry,
    epilogue: Epilogue,
    tile_ranges: [Range<usize>; 4],
}

impl DepthwiseStage {
    /// Runs the microkernels that suit the window.
    ///
    /// # Safety
    /// As for [`DepthwiseKernel::run`].
    #[inline(always)]
    unsafe fn run_microkernels<S: TileIsa>(
        &self,
        simd: S,
        kernel_args: &DepthwiseArgs<'_>,
        out: &mut MatrixViewMut<'_>,
    ) {
        macro_rules! run_tiles {
            ($columns:expr, $mode:ident, $taps:literal, $stride:literal, $vectors:literal) => {
                if const { S::PREFERS_SMALL_CODE && ($taps == 0 || $mode != WEIGHTED) } {
                    run_tiles!(
                        partition_row_narrow(self.geometry.output.width), $columns, $mode, $taps, $stride, $vectors, 2 3
                    )
                } else if const { S::PREFERS_SMALL_CODE } {
                    run_tiles!(self.tile_ranges, $columns, $mode, $taps, $stride, $vectors, 0 2 3)
                } else {
                    run_tiles!(self.tile_ranges, $columns, $mode, $taps, $stride, $vectors, 0 1 2 3)
                }
            };
            (
                $tile_ranges:expr, $columns:expr, $mode:ident, $taps:literal, $stride:literal, $vectors:literal,
                $($width_index:literal)*
            ) => {{
                $(if !$tile_ranges[$width_index].is_empty() && !$columns.is_empty() {
                    let ranges = [$tile_ranges[$width_index].clone(), $columns];
                    // SAFETY: the caller's contract.
                    outline!(simd, unsafe {
                        DepthwiseKernel::<$mode, $taps, $stride, { TILE_WIDTHS[$width_index] }, $vectors>::run(
                            simd, kernel_args, ranges, out,
                        )
                    });
                })*
            }};
        }
        let width = out.width();
        macro_rules! run_single {
            ($mode:ident, $taps:literal, $stride:literal) => {
                run_tiles!(0..width, $mode, $taps, $stride, 1)
            };
        }
        // Two vectors of channels share the address computation of each pixel.
        macro_rules! run_paired {
            ($taps:literal, $stride:literal) => {{
                let mut paired_width = 0;
                if const { S::HAS_FAST_MASKS } {
                    paired_width = width.min(width.div_ceil(S::LANES) / 2 * 2 * S::LANES);
                    run_tiles!(0..paired_width, WEIGHTED, $taps, $stride, 2);
                }
                run_tiles!(paired_width..width, WEIGHTED, $taps, $stride, 1)
            }};
        }
        let x = self.geometry.window.x;
        let is_unrolled =
            is_unrollable(&self.geometry) && (S::HAS_FAST_MASKS || kernel_args.channels.len() >= S::LANES);
        match (self.pooling, if is_unrolled { x.size } else { 0 }, x.stride) {
            (None, 3, 1) => run_paired!(3, 1),
            (None, 3, 2) => run_paired!(3, 2),
            (None, 5, 1) => run_paired!(5, 1),
            (None, 5, 2) => run_paired!(5, 2),
            (None, 7, 1) if const { !S::PREFERS_SMALL_CODE } => run_single!(WEIGHTED, 7, 1),
            (None, ..) => run_single!(WEIGHTED, 0, 1),
            (Some(PoolOp::Max), 2, 2) => run_single!(MAX, 2, 2),
            (Some(PoolOp::Max), 3, 1) if const { !S::PREFERS_SMALL_CODE } => run_single!(MAX, 3, 1),
            (Some(PoolOp::Max), 3, 2) => run_single!(MAX, 3, 2),
            (Some(PoolOp::Max), ..) => run_single!(MAX, 0, 1),
            (Some(PoolOp::Average), 2, 2) if const { !S::PREFERS_SMALL_CODE } => run_single!(MEAN, 2, 2),
            (Some(PoolOp::Average), 3, 1) if const { !S::PREFERS_SMALL_CODE } => run_single!(MEAN, 3, 1),
            (Some(PoolOp::Average), ..) => run_single!(MEAN, 0, 1),
        }
    }
}

impl Stage for DepthwiseStage {
    fn name(&self) -> String {
        format!("{} {}", self.pooling.map_or("Depthwise".into(), |pooling| format!("{pooling:?}Pool")), self.geometry)
    }

    fn get_spec(&self, _: &CostModel) -> StageSpec {
        let (geometry, output) = (&self.geometry, self.geometry.output);
        let vectors = (geometry.pixel_count() * output.channels.div_ceil(self.level.tile_lane_count())) as f64;
        let taps = geometry.tap_count() as f64;
        StageSpec {
            matrix_rows_per_row: output.width,
            column_splits: (2 * MAX_LANES..output.channels.saturating_sub(MAX_LANES)).step_by(2 * MAX_LANES).collect(),
            supports_row_stride: true,
            is_tiling_invariant: true,
            weight_len: if self.pooling.is_some() { 0 } else { geometry.tap_count() * output.channels },
            flops: 2.0 * taps * (geometry.pixel_count() * output.channels) as f64,
            ..StageSpec::new(
                geometry.row_count(),
                output.channels,
                vectors * (1.0 + 0.19 * (taps + self.epilogue.step_count() as f64)),
            )
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        self.geometry.get_stage_input_range(if self.pooling.is_some() { 1 } else { 2 }, &self.epilogue, input, rows)
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let ConvGeometry { input, output, window, .. } = self.geometry;
        let blocks = split_by_period(args.rows.clone(), output.height)
            .flat_map(|(image, ys)| chunk_range(ys, BLOCK_ROWS).map(move |ys| (image, ys)));
        let run_blocks = || {
            for (image, ys) in blocks {
                let rows = image * output.height + ys.start..image * output.height + ys.end;
                let input_rows = self.geometry.get_input_rows(&rows);
                let mut valid_rows = [ValidTapRows::default(); BLOCK_ROWS];
                for (valid, y) in valid_rows.iter_mut().zip(ys.clone()) {
                    let taps = window.y.get_valid_taps(y, input.height);
                    if !taps.is_empty() {
                        let get_row = |tap| image * input.height + window.y.get_input_position(y, tap) as usize;
                        assert!(
                            input_rows.contains(&get_row(taps.start)) && input_rows.contains(&get_row(taps.end - 1))
                        );
                        let start = (get_row(taps.start) - input_rows.start) * input.row_len();
                        *valid = ValidTapRows { input_offset: start, first_tap: taps.start, count: taps.len() };
                    }
                }
                let kernel_args = DepthwiseArgs {
                    geometry: &self.geometry,
                    input: if input_rows.is_empty() {
                        &[]
                    } else {
                        args.inputs[0].get_rows(input_rows.clone(), input.row_len())
                    },
                    weights: if self.pooling.is_some() { &[] } else { args.inputs[1].data },
                    rows: &valid_rows[..ys.len()],
                    channels: args.columns.clone(),
                    epilogue: self.epilogue.bind(args.inputs, scale_range(&rows, output.width), args.columns.clone()),
                };
                let mut out = out
                    .rows_mut(scale_range(&(rows.start - args.rows.start..rows.end - args.rows.start), output.width));
                // SAFETY: the assertion above checked that `input` contains the valid rows of each window.
                dispatch_tiles!(self.level, simd => unsafe { self.run_microkernels(simd, &kernel_args, &mut out) });
            }
        };
        if self.pooling.is_some() {
            run_blocks()
        } else {
            with_denormals_flushed(run_blocks)
        }
        Ok(())
    }
}
