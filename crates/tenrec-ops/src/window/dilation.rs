//! Grayscale dilation, which is the maximum of the image plus the filter in each window, and its gradients.

use super::argmax::{IndexSpace, defer_over_windows, find_window_maxima, for_each_window, gather_flat};
use super::geometry::WindowOptions;
use crate::binary::add;
use crate::checks::{check_numeric, check_rank, check_real, get_common_dtype, get_dims};
use crate::reshape::{from_channels_last, to_channels_last};
use crate::scatter::sum_rows;
use tenrec_core::{DType, HostArgs, HostFn, Result, ensure};
use tenrec_engine::{GraphBuilder, Value};

/// Checks `x` and `filter`, and returns `x` with its channels last.
fn prepare_images(graph: &GraphBuilder, x: &Value, filter: &Value, options: &WindowOptions) -> Result<Value> {
    check_real("x", x)?;
    check_numeric("x", x)?;
    check_rank("x", x, 4)?;
    get_common_dtype(x, filter)?;
    let (images, [_, _, filter_channels]) =
        (to_channels_last(graph, x, options.data_format)?, get_dims("filter", filter)?);
    let channels = images.shape()[3];
    ensure!(filter_channels == channels, "filter has {filter_channels} channels, but x has {channels}");
    Ok(images)
}

/// Dilates the images `x` with a `[height, width, channels]` `filter` of the same float or integer dtype.
pub fn dilation_2d(graph: &GraphBuilder, x: &Value, filter: &Value, options: &WindowOptions) -> Result<Value> {
    let images = prepare_images(graph, x, filter, options)?;
    let geometry = options.get_geometry(images.shape(), &filter.shape()[..2])?;
    let result = if x.dtype().compute_dtype() == DType::Float32 {
        defer_over_windows(graph, &DILATION, &[], &[&images, filter], &geometry, x.dtype())?
    } else {
        let gather_at_maxima = |source, index_space| {
            gather_flat(graph, source, &find_window_maxima(graph, &images, Some(filter), &geometry, index_space)?)
        };
        add(graph, &gather_at_maxima(&images, IndexSpace::Batch)?, &gather_at_maxima(filter, IndexSpace::Filter)?)?
    };
    from_channels_last(graph, result, options.data_format)
}

static DILATION: HostFn = HostFn { name: "Dilation2D", run: run_dilation };

fn run_dilation(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (images, filter) = (args.input::<f32>(0), args.input::<f32>(1));
    for_each_window(args, result, &mut |pixel, taps| {
        let maxima = bytemuck::cast_slice_mut::<u32, f32>(pixel);
        maxima.fill(f32::NEG_INFINITY);
        for tap in taps {
            for ((max, x), weight) in maxima.iter_mut().zip(&images[tap.batch..]).zip(&filter[tap.filter..]) {
                *max = if x + weight > *max { x + weight } else { *max };
            }
        }
    });
    Ok(())
}

/// Returns the gradient of [`dilation_2d`] with respect to `x`, from the result's gradient `dy`.
pub fn dilation_2d_input_grad(
    graph: &GraphBuilder,
    [x, filter, dy]: [&Value; 3],
    options: &WindowOptions,
) -> Result<Value> {
    let gradient = sum_at_maxima(graph, [x, filter, dy], options, IndexSpace::Batch)?;
    from_channels_last(graph, gradient, options.data_format)
}

/// Returns the gradient of [`dilation_2d`] with respect to `filter`, from the result's gradient `dy`.
pub fn dilation_2d_filter_grad(
    graph: &GraphBuilder,
    [x, filter, dy]: [&Value; 3],
    options: &WindowOptions,
) -> Result<Value> {
    sum_at_maxima(graph, [x, filter, dy], options, IndexSpace::Filter)
}

/// Adds each element of `dy` at the position of its window's maximum in `index_space`.
fn sum_at_maxima(
    graph: &GraphBuilder,
    [x, filter, dy]: [&Value; 3],
    options: &WindowOptions,
    index_space: IndexSpace,
) -> Result<Value> {
    check_numeric("dy", dy)?;
    let (images, dy) = (prepare_images(graph, x, filter, options)?, to_channels_last(graph, dy, options.data_format)?);
    let geometry = options.get_gradient_geometry(images.shape(), &filter.shape()[..2], &dy, images.shape()[3])?;
    let indices = find_window_maxima(graph, &images, Some(filter), &geometry, index_space)?.reshape(&[dy.size()])?;
    let target = if index_space == IndexSpace::Filter { filter } else { &images };
    sum_rows(graph, target.size(), &indices, &dy.reshape(&[dy.size(), 1])?)?.reshape(target.shape())
}
