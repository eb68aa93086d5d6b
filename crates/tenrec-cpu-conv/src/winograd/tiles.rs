//! The 2-D input and output transforms of Winograd tiles. Only this module is compiled for each tile size.

use crate::winograd::transforms::{transform_input, transform_output};
use std::ops::Range;
use tenrec_cpu_simd::tile_prelude::*;
use tenrec_cpu_simd::{MatrixViewMut, chunk_range, hide_provenance};
use tenrec_cpu_stage::{BoundEpilogue, ConvGeometry, LoadedEpilogue, StageArgs, TileWidth, clip_range};

/// A tile of outputs, whose top left pixel is at `y` and `x` of `image`.
#[derive(Clone, Copy)]
pub struct WinogradTile {
    pub image: usize,
    pub y: usize,
    pub x: usize,
    /// The number of output rows to compute, which is less than the tile's height at the end of a task.
    pub row_count: usize,
}

/// The number of vectors in the widest panel.
const MAX_NR_VECTORS: usize = 4;

/// The destination of the output transform.
pub struct WinogradOutput<'a, 'b> {
    pub out: MatrixViewMut<'a>,
    pub epilogue: BoundEpilogue<'b>,
    /// The output row, numbered through the batch, at which `out` starts.
    pub first_row: usize,
}

/// The transforms for one tile size. Each interpolation point has a matrix with one row for each tile, and these
/// matrices start `point_stride` elements apart.
pub trait TileTransforms: Send + Sync {
    /// Transforms the input of `tiles`, and writes the LHS matrices to `transformed`.
    fn transform_inputs(
        &self,
        args: &StageArgs<'_>,
        tiles: &[WinogradTile],
        transformed: &mut [f32],
        point_stride: usize,
    );

    /// Transforms `products` and writes `columns` of the outputs of `tiles`. Returns whether they were all finite.
    fn transform_outputs(
        &self,
        target: &mut WinogradOutput<'_, '_>,
        tiles: &[WinogradTile],
        columns: Range<usize>,
        products: &[f32],
        point_stride: usize,
    ) -> bool;
}

/// The transforms for tiles of `MY` by `MX` outputs and `NY` by `NX` interpolation points.
pub struct SizedTransforms<const NY: usize, const MY: usize, const NX: usize, const MX: usize> {
    pub level: SimdLevel,
    pub geometry: ConvGeometry,
}

impl<const NY: usize, const MY: usize, const NX: usize, const MX: usize> TileTransforms
    for SizedTransforms<NY, MY, NX, MX>
{
    fn transform_inputs(
        &self,
        args: &StageArgs<'_>,
        tiles: &[WinogradTile],
        transformed: &mut [f32],
        point_stride: usize,
    ) {
        dispatch_tiles!(self.level, simd => {
            let (channels, mut columns) = (self.geometry.input.channels, [[simd.splat(0.0); NY]; NX]);
            for (index, &tile) in tiles.iter().enumerate() {
                let to = &mut transformed[index * channels..];
                self.transform_tile(simd, args, tile, (to, point_stride), &mut columns);
            }
        })
    }

    fn transform_outputs(
        &self,
        target: &mut WinogradOutput<'_, '_>,
        tiles: &[WinogradTile],
        columns: Range<usize>,
        products: &[f32],
        point_stride: usize,
    ) -> bool {
        dispatch_tiles!(self.level, simd => self.transform_and_store(simd, target, tiles, columns, products, point_stride))
    }
}

impl<const NY: usize, const MY: usize, const NX: usize, const MX: usize> SizedTransforms<NY, MY, NX, MX> {
    const POINT_COUNT: usize = NY * NX;

    /// Writes the row of `tile` in the LHS matrix of each interpolation point. `columns` is scratch space.
    #[inline(always)]
    fn transform_tile<S: TileIsa>(
        &self,
        simd: S,
        args: &StageArgs<'_>,
        tile: WinogradTile,
        (to, point_stride): (&mut [f32], usize),
        columns: &mut [[Vector<S>; NY]; NX],
    ) {
        let ConvGeometry { input, window, .. } = self.geometry;
        let (top, left) = (window.y.get_input_position(tile.y, 0), window.x.get_input_position(tile.x, 0));
        // Input rows that only omitted outputs read may be unavailable, so they are treated as padding.
        let ys = clip_range(top..top + (tile.row_count + NY - MY) as isize, input.height);
        let xs = clip_range(left..left + NX as isize, input.width);
        let first = tile.image * input.height;
        let rows = if ys.is_empty() {
            &[]
        } else {
            args.inputs[0].get_rows(first + ys.start..first + ys.end, input.row_len())
        };
        let origin = rows
            .as_ptr()
            .wrapping_offset(((top - ys.start as isize) * input.width as isize + left) * input.channels as isize);
        let get_valid_mask = |range: &Range<usize>, start: isize| {
            if range.is_empty() { 0 } else { ((1u32 << range.len()) - 1) << (range.start as isize - start) }
        };
        let (y_mask, x_mask) = (get_valid_mask(&ys, top), get_valid_mask(&xs, left));
        assert!((Self::POINT_COUNT - 1) * point_stride + input.channels <= to.len());
        let (strides, to) = ([input.channels, input.row_len(), point_stride], to.as_mut_ptr());
        let is_inside = ys.len() == NY && xs.len() == NX;
        for channels in chunk_range(0..input.channels, S::LANES) {
            let (from, to, lane_count) =
                (origin.wrapping_add(channels.start), to.wrapping_add(channels.start), channels.len());
            // SAFETY: the masks select only pixels inside `rows`, and the assertion covers every channel at every
            // point.
            unsafe {
                if is_inside && (S::HAS_FAST_MASKS || lane_count == S::LANES) {
                    Self::transform_vector(
                        simd,
                        from,
                        to,
                        strides,
                        if S::HAS_FAST_MASKS { lane_count } else { S::LANES },
                        [!0; 2],
                        columns,
                    );
                } else {
                    Self::transform_vector(simd, from, to, strides, lane_count, [y_mask, x_mask], columns);
                }
            }
        }
    }

    /// Transforms `lane_count` channels of one tile. `strides` are the distances between pixels, image rows and points.
    ///
    /// # Safety
    /// Each pixel whose row and column bits are set in `masks` is valid for reading, and every point for writing.
    #[inline(always)]
    unsafe fn transform_vector<S: TileIsa>(
        simd: S,
        mut from: *const f32,
        mut to: *mut f32,
        strides: [usize; 3],
        lane_count: usize,
        masks: [u32; 2],
        columns: &mut [[Vector<S>; NY]; NX],
    ) {
        for y in 0..NY {
            let mut row = [simd.splat(0.0); NX];
            for (x, pixel) in row.iter_mut().enumerate() {
                if masks[0] >> y & masks[1] >> x & 1 != 0 {
                    // SAFETY: the caller's contract.
                    *pixel = unsafe { simd.read_partial(from.wrapping_add(x * strides[0]), lane_count) };
                }
            }
            for (column, point) in columns.iter_mut().zip(transform_input::<S, NX>(simd, row)) {
                column[y] = point;
            }
            from = hide_provenance(from.wrapping_add(strides[1]));
        }
        for &column in &*columns {
            for (y, point) in transform_input::<S, NY>(simd, column).into_iter().enumerate() {
                // SAFETY: the caller's contract.
                unsafe { simd.write_partial(to.add(y * NX * strides[2]), lane_count, point) };
            }
            to = hide_provenance(to.wrapping_add(strides[2])).cast_mut();
        }
    }

    #[inline(always)]
    fn transform_and_store<S: TileIsa>(
        &self,
        simd: S,
        target: &mut WinogradOutput<'_, '_>,
        tiles: &[WinogradTile],
        columns: Range<usize>,
        products: &[f32],
        point_stride: usize,
    ) -> bool {
        let (output, width) = (self.geometry.output, columns.len().next_multiple_of(S::LANES));
        assert!(
            (Self::POINT_COUNT - 1) * point_stride + tiles.len() * width <= products.len()
                && columns.end <= target.out.width()
        );
        assert!(target.epilogue.covers(target.out.row_count(), target.out.width()));
        // `nan_probe` accumulates zero times each output, so it is NaN if any output is not finite.
        let (base, row_stride, mut nan_probe) = (target.out.as_mut_ptr(), target.out.row_stride(), simd.splat(0.0));
        let get_tile_width =
            |v: usize| TileWidth { vector_count: 1, last_lane_count: S::LANES.min(columns.len() - v * S::LANES) };
        let mut epilogues = [const { LoadedEpilogue::<S, 1>::new() }; MAX_NR_VECTORS];
        let epilogues = &mut epilogues[..width / S::LANES];
        for (v, epilogue) in epilogues.iter_mut().enumerate() {
            // SAFETY: the epilogue covers `target.out`.
            unsafe { epilogue.load(simd, &target.epilogue, columns.start + v * S::LANES, get_tile_width(v)) };
        }
        let mut rows = [[simd.splat(0.0); NX]; MY];
        for (index, tile) in tiles.iter().enumerate() {
            let first = (tile.image * output.height + tile.y - target.first_row) * output.width + tile.x;
            let output_count = MX.min(output.width - tile.x);
            assert!(
                tile.row_count <= MY
                    && first + (tile.row_count - 1) * output.width + output_count <= target.out.row_count()
            );
            for (v, epilogue) in epilogues.iter().enumerate() {
                let mut from = products[index * width + v * S::LANES..].as_ptr();
                for x in 0..NX {
                    let mut column = [simd.splat(0.0); NY];
                    for (y, product) in column.iter_mut().enumerate() {
                        // SAFETY: the assertion above covers whole vectors at every point.
                        *product = unsafe { simd.read(from.add(y * NX * point_stride)) };
                    }
                    for (row, value) in rows.iter_mut().zip(transform_output::<S, NY, MY>(simd, column)) {
                        row[x] = value;
                    }
                    from = hide_provenance(from.wrapping_add(point_stride));
                }
                for (y, &row) in rows.iter().enumerate().take(tile.row_count) {
                    let (values, mut results) = (transform_output::<S, NX, MX>(simd, row), [[simd.splat(0.0)]; MX]);
                    let mut sum = values[0];
                    for x in 0..MX {
                        (results[x], sum) = ([values[x]], if x == 0 { sum } else { sum + values[x] });
                    }
                    nan_probe = simd.mul_add(sum, simd.splat(0.0), nan_probe);
                    let pixel = first + y * output.width;
                    // SAFETY: the `output_count` outputs lie in `target.out`, which the epilogue covers.
                    unsafe {
                        let to = base.add(pixel * row_stride + columns.start + v * S::LANES);
                        if output_count == MX {
                            epilogue.apply_and_store(simd, results, get_tile_width(v), pixel, (to, row_stride));
                        } else {
                            for (x, &result) in results.iter().enumerate().take(output_count) {
                                epilogue.apply_and_store(
                                    simd,
                                    [result],
                                    get_tile_width(v),
                                    pixel + x,
                                    (to.add(x * row_stride), 0),
                                );
                            }
                        }
                    }
                }
            }
        }
        !simd.has_nan(nan_probe)
    }
}
