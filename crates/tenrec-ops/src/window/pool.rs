//! Pools in one, two and three dimensions, and their gradients. A 3-D input is pooled plane by plane, then in depth.

use super::argmax::{IndexSpace, find_window_maxima, gather_flat};
use super::geometry::{AxisGeometry, Geometry, WindowOptions, check_spatial_rank, decode_window, get_output_shape};
use super::geometry::{get_planar_window, view_as_images};
use crate::checks::{check_float, check_rank, check_real};
use crate::host::try_with_capacity;
use crate::reshape::{from_channels_last, to_channels_last};
use crate::separable_grad::{GradientTerm, accumulate_terms, backpropagate_axis};
use tenrec_core::{HostArgs, HostFn, PoolOp, Result, Window, WindowAxis, ensure, unsupported};
use tenrec_engine::{GraphBuilder, Value};

/// An average over more taps than this is taken one axis at a time, which limits the rounding error of its sums.
const MAX_AVERAGED_TAPS: usize = 1024;

fn check_undilated(options: &WindowOptions) -> Result<()> {
    if options.dilations.iter().any(|&dilation| dilation != 1) {
        return Err(unsupported!("expected dilations of 1 for a pool, got {:?}", options.dilations));
    }
    Ok(())
}

/// Checks the input `x` of a pool, and returns it with its channels last.
fn prepare_input(graph: &GraphBuilder, x: &Value, options: &WindowOptions) -> Result<Value> {
    check_spatial_rank("x", x)?;
    check_real("x", x)?;
    check_undilated(options)?;
    to_channels_last(graph, x, options.data_format)
}

/// Returns the geometry of the last two spatial axes, as [`view_as_images`] lays them out.
fn get_planar_geometry(geometry: &[AxisGeometry]) -> [AxisGeometry; 2] {
    [geometry.iter().rev().nth(1).copied().unwrap_or(AxisGeometry::pointwise(1)), geometry[geometry.len() - 1]]
}

fn pool_images(graph: &GraphBuilder, op: PoolOp, images: &Value, geometry: &[AxisGeometry; 2]) -> Result<Value> {
    let (window, output_size) = get_planar_window(geometry);
    if !images.dtype().is_float() {
        return gather_flat(graph, images, &find_window_maxima(graph, images, None, geometry, IndexSpace::Batch)?);
    }
    let tap_count = window.y.size.saturating_mul(window.x.size);
    if op == PoolOp::Average && tap_count > MAX_AVERAGED_TAPS && output_size != [1, 1] {
        let y_window = Window { x: WindowAxis::POINTWISE, ..window };
        let rows = graph.pool(op, images, y_window, [output_size[0], images.shape()[2]])?;
        return graph.pool(op, &rows, Window { y: WindowAxis::POINTWISE, ..window }, output_size);
    }
    graph.pool(op, images, window, output_size)
}

/// Views `planes` as `batch` images, each with `depth` rows that are flattened planes.
fn view_planes_as_rows(planes: &Value, batch: usize, depth: usize) -> Result<Value> {
    let [_, height, width, channels] = planes.dims()?;
    planes.reshape(&[batch, depth, height.saturating_mul(width), channels])
}

/// Reduces each window of `window_size` of `x`, which has one to three spatial dimensions, excluding the padding.
///
/// The average takes floats. The maximum takes any real dtype, and ignores NaN.
pub fn pool(
    graph: &GraphBuilder,
    op: PoolOp,
    x: &Value,
    window_size: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    if op == PoolOp::Average {
        check_float("x", x)?;
    }
    let x = prepare_input(graph, x, options)?;
    let (geometry, batch) = (options.get_geometry(x.shape(), window_size)?, x.shape()[0]);
    let mut result = pool_images(graph, op, &view_as_images(&x)?, &get_planar_geometry(&geometry))?;
    if let [depth, _, _] = geometry[..] {
        let rows = view_planes_as_rows(&result, batch, depth.input_len)?;
        result = pool_images(graph, op, &rows, &[depth, AxisGeometry::pointwise(rows.shape()[2])])?;
    }
    let shape = get_output_shape(batch, &geometry, x.shape()[x.rank() - 1]);
    from_channels_last(graph, result.reshape(&shape)?, options.data_format)
}

/// Returns the flat channels-last index of the first maximum of each window of the images `x`: within the whole batch
/// if `includes_batch`, and otherwise within its image.
pub fn max_pool_indices(
    graph: &GraphBuilder,
    x: &Value,
    window_size: &[usize],
    options: &WindowOptions,
    includes_batch: bool,
) -> Result<Value> {
    check_rank("x", x, 4)?;
    let images = prepare_input(graph, x, options)?;
    let index_space = if includes_batch { IndexSpace::Batch } else { IndexSpace::Image };
    let indices =
        find_window_maxima(graph, &images, None, &options.get_geometry(images.shape(), window_size)?, index_space)?;
    from_channels_last(graph, indices, options.data_format)
}

/// Checks the gradient `dy` of a pool of `input_shape`. Returns it with its channels last, and the pool's geometry.
fn prepare_gradient(
    graph: &GraphBuilder,
    input_shape: &[usize],
    dy: &Value,
    window_size: &[usize],
    options: &WindowOptions,
) -> Result<(Value, Geometry)> {
    check_spatial_rank("dy", dy)?;
    check_undilated(options)?;
    ensure!(input_shape.len() == dy.rank(), "expected an input of the rank of dy, {}, got {input_shape:?}", dy.rank());
    let (shape, dy) =
        (options.data_format.reorder_to_channels_last(input_shape), to_channels_last(graph, dy, options.data_format)?);
    let geometry = options.get_gradient_geometry(&shape, window_size, &dy, shape[shape.len() - 1])?;
    Ok((dy, geometry))
}

/// Returns the gradient of a max [`pool`] of the float16 or float32 `x`, from the result's gradient `dy`.
pub fn max_pool_grad(
    graph: &GraphBuilder,
    x: &Value,
    dy: &Value,
    window_size: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    let (dy, geometry) = prepare_gradient(graph, x.shape(), dy, window_size, options)?;
    let x = prepare_input(graph, x, options)?;
    let (images, mut dy, (window, output_size)) =
        (view_as_images(&x)?, view_as_images(&dy)?, get_planar_window(&geometry));
    if let [depth, _, _] = geometry[..] {
        let (pooled, batch) = (graph.pool(PoolOp::Max, &images, window, output_size)?, x.shape()[0]);
        let rows = view_planes_as_rows(&pooled, batch, depth.input_len)?;
        let dy_rows = view_planes_as_rows(&dy, batch, depth.output_len)?;
        dy = graph.max_pool_grad(&rows, &dy_rows, Window { y: depth.window, x: WindowAxis::POINTWISE })?;
        dy = dy.reshape(pooled.shape())?;
    }
    from_channels_last(graph, graph.max_pool_grad(&images, &dy, window)?.reshape(x.shape())?, options.data_format)
}

/// Returns the gradient of an average [`pool`] of an input of `input_shape`, from the result's float16 or float32
/// gradient `dy`. If `counts_padding`, it is that of a pool which divides each sum by the size of the whole window.
pub fn average_pool_grad(
    graph: &GraphBuilder,
    input_shape: &[usize],
    dy: &Value,
    window_size: &[usize],
    options: &WindowOptions,
    counts_padding: bool,
) -> Result<Value> {
    let (dy, geometry) = prepare_gradient(graph, input_shape, dy, window_size, options)?;
    // The average over a box is separable, and so is its gradient.
    let dx = geometry.iter().enumerate().rev().try_fold(dy, |dy, (index, axis)| {
        let params = [&axis.encode_window()[..], &[counts_padding.into()]].concat();
        backpropagate_axis(graph, &AVERAGE_POOL_GRAD, &params, &dy, index + 1, axis.input_len)
    })?;
    from_channels_last(graph, dx, options.data_format)
}

/// The GPU backend has a shader for this name, with the same inputs and parameters.
static AVERAGE_POOL_GRAD: HostFn = HostFn { name: "tenrec::AvgPoolGrad", run: run_average_pool_grad };

fn run_average_pool_grad(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (window, counts_padding, window_count) = (decode_window(args.params), args.params[4] != 0.0, args.shapes[0][1]);
    let mut terms = try_with_capacity(window_count)?;
    terms.extend((0..window_count).map(|source| {
        let taps = window.get_valid_taps(source, args.shape[1]);
        let start = window.get_input_position(source, taps.start).max(0) as usize;
        let divisor = if counts_padding { window.size } else { taps.len() };
        GradientTerm { source, targets: start..start + taps.len(), weight: 1.0 / divisor as f32 }
    }));
    accumulate_terms(args, result, &terms);
    Ok(())
}
