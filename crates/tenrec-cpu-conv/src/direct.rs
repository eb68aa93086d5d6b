//! Direct convolution, as one indirect GEMM of the image's patches with the filter.

use crate::patches::{for_each_patch_block, get_patch_row_len};
use std::ops::Range;
use tenrec_core::{Buffer, Result, Window, WindowAxis};
use tenrec_cpu_gemm::{GemmOptions, Lhs, PanelLayout, Rhs, RhsMatrix, RowGrid};
use tenrec_cpu_simd::{MatrixViewMut, SimdLevel, scale_range, with_denormals_flushed};
use tenrec_cpu_stage::{ConvGeometry, CostModel, Epilogue, ParallelFor, Stage, StageArgs, StageSpec, WeightsInput};

/// A rectangle of output pixels. Unless it is as wide as the image, it lies in one image.
pub struct OutputRegion {
    /// The output rows, numbered through the batch.
    pub rows: Range<usize>,
    pub xs: Range<usize>,
}

pub struct DirectConv {
    level: SimdLevel,
    /// The convolution's own geometry, for profiles.
    original: ConvGeometry,
    /// An equivalent geometry whose rows partition better among threads.
    geometry: ConvGeometry,
    /// The offset of each contiguous segment of a patch, relative to its first element.
    segments: Vec<usize>,
    pub panels: PanelLayout,
    epilogue: Epilogue,
}

impl DirectConv {
    /// With `allows_reshaping`, it may change the stage rows and use `kr > 1` or float16 weights. Winograd's fallback
    /// does not allow that.
    pub fn new(level: SimdLevel, original: ConvGeometry, epilogue: Epilogue, allows_reshaping: bool) -> DirectConv {
        let geometry = if allows_reshaping { flatten_pointwise(original).swap_spatial_axes() } else { original };
        let segments = list_segments(&geometry, true);
        let panels = PanelLayout::new(
            level,
            segments.len(),
            geometry.tap_count() * geometry.input.channels / segments.len(),
            geometry.output.channels,
            allows_reshaping,
        );
        let panels = if allows_reshaping { panels.with_row_count(geometry.pixel_count()) } else { panels };
        DirectConv { level, original, geometry, segments, panels, epilogue }
    }

    /// Computes `region`, which lies within `args.rows`, with the packed filter `rhs`. `out` has all of `args.rows`.
    pub fn compute_region(
        &self,
        args: &StageArgs<'_>,
        rhs: Rhs<'_>,
        region: OutputRegion,
        out: &mut MatrixViewMut<'_>,
    ) -> Result<()> {
        let (width, first_pixel) = (self.geometry.output.width, args.rows.start * self.geometry.output.width);
        let mut multiply = |lhs: Lhs<'_>, pixels: Range<usize>| {
            let epilogue = self.epilogue.bind(args.inputs, pixels.clone(), args.columns.clone());
            let pixels = pixels.start - first_pixel..pixels.end - first_pixel;
            let hints = args.prefetch_hints.slice_for_rows(pixels.clone(), out.row_count());
            let (options, out) = (GemmOptions::new(&epilogue, hints), out.rows_mut(pixels));
            with_denormals_flushed(|| self.panels.multiply(lhs, rhs, args.columns.clone(), options, out))
        };
        let OutputRegion { rows, xs } = region;
        if xs.len() == width {
            return for_each_patch_block(self.level, &self.geometry, args.inputs[0], rows, |rows, data, grid| {
                // In a single column of one image, the patches are evenly spaced.
                let is_column = width == 1 && rows.len() <= self.geometry.output.height;
                let grid = if is_column { RowGrid::linear(grid.strides[1]) } else { grid };
                multiply(Lhs { data, rows: grid, segments: &self.segments, k_stride: 1 }, scale_range(&rows, width))
            });
        }
        // The rows of a narrower region are not adjacent in the output, so each is a GEMM of its own.
        let mut cropped = self.geometry;
        cropped.output.width = xs.len();
        cropped.window.x.pad -= (xs.start * cropped.window.x.stride) as isize;
        let segments = &list_segments(&cropped, false);
        for_each_patch_block(self.level, &cropped, args.inputs[0], rows, |rows, data, grid| {
            rows.enumerate().try_for_each(|(index, row)| {
                let (data, patches) = (&data[index * grid.strides[1]..], RowGrid::linear(grid.strides[0]));
                let pixels = row * width + xs.start..row * width + xs.end;
                multiply(Lhs { data, rows: patches, segments, k_stride: 1 }, pixels)
            })
        })
    }
}

/// Returns the offset of each contiguous segment of a patch. With `merges_rows`, a patch that is contiguous as a whole
/// is one segment.
fn list_segments(geometry: &ConvGeometry, merges_rows: bool) -> Vec<usize> {
    let (Window { y, x }, channels, row_len) = (geometry.window, geometry.input.channels, get_patch_row_len(geometry));
    let segments_per_row = if x.dilation == 1 { 1 } else { x.size };
    if merges_rows && segments_per_row == 1 && y.dilation == 1 && x.size * channels == row_len {
        return vec![0];
    }
    let row_offsets = (0..y.size).map(|tap| (tap * y.dilation).saturating_mul(row_len));
    let list_row_segments =
        |row: usize| (0..segments_per_row).map(move |tap| row.saturating_add(tap * x.dilation * channels));
    row_offsets.flat_map(list_row_segments).collect()
}

/// Makes each pixel of a 1x1 convolution with stride 1 a stage row.
fn flatten_pointwise(mut geometry: ConvGeometry) -> ConvGeometry {
    let ConvGeometry { input, output, window, .. } = geometry;
    if window == (Window { y: WindowAxis::POINTWISE, x: WindowAxis::POINTWISE })
        && (input.height, input.width) == (output.height, output.width)
    {
        let pixel_count = geometry.pixel_count();
        for image in [&mut geometry.input, &mut geometry.output] {
            (image.height, image.width) = (pixel_count, 1);
        }
        geometry.batch = 1;
    }
    geometry
}

impl Stage for DirectConv {
    fn name(&self) -> String {
        format!("Conv {}", self.original)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        let (geometry, output) = (&self.geometry, self.geometry.output);
        let pixel_count = geometry.pixel_count() as f64;
        StageSpec {
            matrix_rows_per_row: output.width,
            row_alignment: 6usize.div_ceil(output.width),
            column_splits: self.panels.column_splits(),
            supports_row_stride: true,
            is_tiling_invariant: true,
            flops: 2.0 * pixel_count * (geometry.tap_count() * geometry.input.channels * output.channels) as f64,
            weight_len: self.panels.packed_len(),
            ..StageSpec::new(
                geometry.row_count(),
                output.channels,
                pixel_count * self.panels.estimate_row_ns(costs, self.epilogue.step_count()),
            )
        }
    }

    fn get_input_range(&self, input: usize, rows: Range<usize>) -> Option<Range<usize>> {
        self.geometry.get_stage_input_range(2, &self.epilogue, input, rows)
    }

    fn packs_weights(&self) -> bool {
        true
    }

    fn pack_weights(&self, weights: WeightsInput<'_>, thread_pool: &dyn ParallelFor) -> Result<Option<Buffer>> {
        weights.get_or_pack(&self.panels, || {
            self.panels.pack_all(RhsMatrix { data: weights.elements, is_transposed: false }, thread_pool)
        })
    }

    fn run(&self, args: &StageArgs<'_>, mut out: MatrixViewMut<'_>) -> Result<()> {
        let rhs = self.panels.as_rhs(args.packed_weights.unwrap_or_default());
        let region = OutputRegion { rows: args.rows.clone(), xs: 0..self.geometry.output.width };
        self.compute_region(args, rhs, region, &mut out)
    }

    fn retained_bytes(&self) -> usize {
        size_of_val(&self.segments[..])
    }
}
