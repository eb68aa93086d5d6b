//! The stage for Winograd convolution: batches of accepted tiles, and the direct algorithm for the rest.

use crate::direct::{DirectConv, OutputRegion};
use crate::winograd::filter_guard::{FilterProfile, profile_filter};
use crate::winograd::filter_transform::transform_filter;
use crate::winograd::input_guard::InputGuard;
use crate::winograd::tiles::{TileTransforms, WinogradOutput, WinogradTile};
use std::ops::{Range, RangeInclusive};
use tenrec_core::{AlignedBuffer, Buffer, Result};
use tenrec_cpu_gemm::{PanelLayout, Rhs, RhsMatrix};
use tenrec_cpu_simd::{
    MAX_LANES, MatrixViewMut, Scratch, SimdLevel, chunk_range, get_l2_cache_len, scale_range, split_by_period,
    with_denormals_flushed,
};
use tenrec_cpu_stage::{
    ConvGeometry, CostModel, Epilogue, ParallelFor, Stage, StageArgs, StageSpec, WeightsInput, for_each_part,
};

/// The number of tiles in a batch. Each batch reads all transformed weights once.
const BATCH_SIZES: RangeInclusive<usize> = 24..=96;
/// If the guard rejects more than this fraction of a row of tiles, the whole row is computed directly, which lets the
/// GEMM use taller blocks.
const MAX_REJECTED_FRACTION: f32 = 0.7;

pub struct WinogradConv {
    level: SimdLevel,
    geometry: ConvGeometry,
    epilogue: Epilogue,
    /// The number of interpolation points along y and x.
    point_counts: [usize; 2],
    /// The number of outputs in a tile along y and x.
    tile_size: [usize; 2],
    /// The maximum number of input channels for this tile size.
    max_channels: usize,
    transforms: Box<dyn TileTransforms>,
    /// The output channels of each panel, and its layout at one interpolation point.
    panels: Vec<(Range<usize>, PanelLayout)>,
    /// Computes what the guards reject.
    direct: DirectConv,
}

/// Returns the distance between the matrices of consecutive interpolation points, which have `len` elements. It is an
/// odd number of cache lines, so that the points map to different cache sets.
fn get_point_stride(len: usize) -> usize {
    (len.div_ceil(MAX_LANES) | 1) * MAX_LANES
}

/// Appends `region` to `regions`, or extends the last one if the two form a rectangle.
fn add_region(regions: &mut Vec<OutputRegion>, region: OutputRegion, image_width: usize) {
    match regions.last_mut() {
        Some(last) if last.rows == region.rows && last.xs.end == region.xs.start => last.xs.end = region.xs.end,
        Some(last) if last.rows.end == region.rows.start && last.xs == region.xs && last.xs.len() == image_width => {
            last.rows.end = region.rows.end;
        }
        _ => regions.push(region),
    }
}

impl WinogradConv {
    /// Creates the stage whose tiles have `[points along y, outputs along y, points along x, outputs along x]`.
    pub fn new(
        level: SimdLevel,
        geometry: ConvGeometry,
        epilogue: Epilogue,
        [y_points, tile_height, x_points, tile_width]: [usize; 4],
        max_channels: usize,
        transforms: Box<dyn TileTransforms>,
    ) -> WinogradConv {
        let direct = DirectConv::new(level, geometry, epilogue.clone(), false);
        let boundaries = [vec![0], direct.panels.column_splits(), vec![geometry.output.channels]].concat();
        let create_panel = |&[start, end]: &[usize; 2]| {
            let padded_width = (end - start).next_multiple_of(level.tile_lane_count());
            (start..end, PanelLayout::new(level, 1, geometry.input.channels, padded_width, false))
        };
        let panels = boundaries.array_windows().map(create_panel).collect();
        let (point_counts, tile_size) = ([y_points, x_points], [tile_height, tile_width]);
        WinogradConv { level, geometry, epilogue, point_counts, tile_size, max_channels, transforms, panels, direct }
    }

    fn point_count(&self) -> usize {
        self.point_counts[0] * self.point_counts[1]
    }

    /// Returns the number of transformed weights of each panel.
    fn list_panel_lens(&self) -> impl Iterator<Item = usize> {
        self.panels.iter().map(|(_, layout)| self.point_count() * layout.packed_len())
    }

    fn get_max_panel_width(&self) -> usize {
        self.panels
            .iter()
            .map(|(columns, _)| columns.len().next_multiple_of(self.level.tile_lane_count()))
            .max()
            .unwrap_or(0)
    }

    /// Returns the number of tiles in each batch, for a task of `tile_count` tiles.
    fn get_batch_size(&self, tile_count: usize) -> usize {
        // The transformed inputs and the products of a batch take under half of L2.
        let tile_len = self.point_count() * (self.geometry.input.channels + self.get_max_panel_width());
        let ideal_size =
            (get_l2_cache_len() * 7 / 16 / tile_len).clamp(*BATCH_SIZES.start(), *BATCH_SIZES.end()) / 12 * 12;
        // A short last batch would read all weights for few tiles, so it is distributed over the others.
        let batch_count = ((tile_count + ideal_size * 2 / 3) / ideal_size).max(1);
        tile_count.div_ceil(batch_count).next_multiple_of(6)
    }

    /// Returns the transformed weights followed by their [`FilterProfile`]. If the guard rejects `filter`, returns the
    /// direct algorithm's packed weights, which are shorter than the transformed ones.
    fn pack_filter(&self, filter: &[f32], thread_pool: &dyn ParallelFor) -> Result<AlignedBuffer> {
        let Some(profile) = with_denormals_flushed(|| profile_filter(self.level, &self.geometry, filter)) else {
            return self.direct.panels.pack_all(RhsMatrix { data: filter, is_transposed: false }, thread_pool);
        };
        let transformed_len = self.list_panel_lens().sum();
        let mut packed = AlignedBuffer::new(transformed_len + profile.len())?;
        packed.cast_mut()[transformed_len..].copy_from_slice(&profile);
        for_each_part(thread_pool, packed.cast_mut(), self.list_panel_lens(), |index, to| {
            transform_filter(self.level, &self.geometry, self.point_counts, filter, &self.panels[index].0, to);
        });
        Ok(packed)
    }

    /// Computes the tiles of `args.rows` that the input guard accepts, and returns the regions that remain.
    fn compute_accepted_tiles(
        &self,
        args: &StageArgs<'_>,
        profile: FilterProfile<'_>,
        out: &mut MatrixViewMut<'_>,
    ) -> Result<Vec<OutputRegion>> {
        let (ConvGeometry { input, output, .. }, [tile_height, tile_width]) = (self.geometry, self.tile_size);
        let tile_rows = split_by_period(args.rows.clone(), output.height)
            .flat_map(|(image, ys)| chunk_range(ys, tile_height).map(move |ys| (image, ys)));
        let tiles_per_row = output.width.div_ceil(tile_width);
        let batch_size = self.get_batch_size(tile_rows.clone().count() * tiles_per_row);
        let strides = [input.channels, self.get_max_panel_width()].map(|width| get_point_stride(batch_size * width));
        let mut scratch = Scratch::new(self.point_count() * (strides[0] + strides[1]))?;
        let mut guard =
            InputGuard::new(self.level, &self.geometry, profile, args.inputs[0], self.tile_size, self.max_channels)?;
        let epilogue = self.epilogue.bind(args.inputs, scale_range(&args.rows, output.width), args.columns.clone());
        let mut target = WinogradOutput { out: out.rows_mut(0..out.row_count()), epilogue, first_row: args.rows.start };
        let (mut tiles, mut rejected) = (Vec::with_capacity(batch_size + tiles_per_row), Vec::new());
        let mut is_finite = true;
        for (image, ys) in tile_rows {
            guard.measure_tile_row(image, ys.clone());
            let rows = image * output.height + ys.start..image * output.height + ys.end;
            let tile_xs = chunk_range(0..output.width, tile_width);
            let rejected_count = tile_xs.clone().filter(|xs| !guard.accepts_tile(xs.start)).count();
            if rejected_count as f32 > MAX_REJECTED_FRACTION * tiles_per_row as f32 {
                add_region(&mut rejected, OutputRegion { rows, xs: 0..output.width }, output.width);
                continue;
            }
            for xs in tile_xs {
                if rejected_count == 0 || guard.accepts_tile(xs.start) {
                    tiles.push(WinogradTile { image, y: ys.start, x: xs.start, row_count: ys.len() });
                } else {
                    add_region(&mut rejected, OutputRegion { rows: rows.clone(), xs }, output.width);
                }
            }
            for batch in tiles.chunks_exact(batch_size) {
                is_finite &= self.compute_batch(args, batch, &mut scratch, strides, &mut target);
            }
            tiles.drain(..tiles.len() / batch_size * batch_size);
        }
        is_finite &= tiles.is_empty() || self.compute_batch(args, &tiles, &mut scratch, strides, &mut target);
        // The transforms can overflow where the direct algorithm does not.
        Ok(if is_finite { rejected } else { vec![OutputRegion { rows: args.rows.clone(), xs: 0..output.width }] })
    }

    /// Computes `tiles`, and returns whether all their outputs are finite. `scratch` has one LHS matrix and one product
    /// matrix for each interpolation point, and `strides` are the distances between those of consecutive points.
    fn compute_batch(
        &self,
        args: &StageArgs<'_>,
        tiles: &[WinogradTile],
        scratch: &mut [f32],
        strides: [usize; 2],
        target: &mut WinogradOutput<'_, '_>,
    ) -> bool {
        let (lhs, products) = scratch.split_at_mut(self.point_count() * strides[0]);
        self.transforms.transform_inputs(args, tiles, lhs, strides[0]);
        let (mut weights, mut is_finite) = (args.packed_weights.unwrap_or_default(), true);
        for ((columns, layout), panel_len) in self.panels.iter().zip(self.list_panel_lens()) {
            if args.columns.contains(&columns.start) {
                layout.multiply_batch(lhs, weights, products, tiles.len(), strides);
                let columns = columns.start - args.columns.start..columns.end - args.columns.start;
                is_finite &= self.transforms.transform_outputs(target, tiles, columns, products, strides[1]);
            }
            weights = &weights[panel_len..];
        }
        is_finite
    }
}

impl Stage for WinogradConv {
    fn name(&self) -> String {
        format!("Winograd {}x{} {}", self.tile_size[0], self.tile_size[1], self.geometry)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        /// The nanoseconds to locate one tile and its padding.
        const TILE_SETUP_NS: f64 = 20.0;
        let (ConvGeometry { batch, input, output, .. }, [tile_height, tile_width]) = (self.geometry, self.tile_size);
        let tile_count = batch * output.height.div_ceil(tile_height) * output.width.div_ceil(tile_width);
        let vector_count = input.channels.div_ceil(self.level.tile_lane_count())
            + output.channels.div_ceil(self.level.tile_lane_count());
        let gemm_ns: f64 = self.panels.iter().map(|(_, layout)| layout.estimate_row_ns(costs, 0)).sum();
        let point_ns = gemm_ns + vector_count as f64 * costs.winograd_transform_ns;
        StageSpec {
            estimated_ns: tile_count as f64 * (self.point_count() as f64 * point_ns + TILE_SETUP_NS),
            row_alignment: tile_height,
            is_tiling_invariant: false,
            weight_len: self.list_panel_lens().sum(),
            ..self.direct.get_spec(costs)
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        self.direct.get_input_range(input, rows)
    }

    fn packs_weights(&self) -> bool {
        true
    }

    fn pack_weights(&self, weights: WeightsInput<'_>, thread_pool: &dyn ParallelFor) -> Result<Option<Buffer>> {
        let key = (self.point_counts, self.tile_size, self.direct.panels.clone());
        weights.get_or_pack(&key, || self.pack_filter(weights.elements, thread_pool))
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let Some(profile) = args.packed_weights.and_then(|packed| packed.get(self.list_panel_lens().sum()..)) else {
            return self.direct.run(args, out);
        };
        let profile = FilterProfile::from_slice(profile);
        let rejected = with_denormals_flushed(|| self.compute_accepted_tiles(args, profile, &mut out))?;
        if rejected.is_empty() {
            return Ok(());
        }
        let (layout, filter) = (&self.direct.panels, RhsMatrix { data: args.inputs[1].data, is_transposed: false });
        let mut packed = Scratch::new(layout.packed_len())?;
        layout.pack_columns(filter, &args.columns, &mut packed);
        // The filter guard has checked that the weights are finite.
        let rhs = Rhs::PackedFinite(&packed);
        rejected.into_iter().try_for_each(|region| self.direct.compute_region(args, rhs, region, &mut out))
    }

    fn retained_bytes(&self) -> usize {
        size_of_val(&self.panels[..]) + self.direct.retained_bytes()
    }
}
