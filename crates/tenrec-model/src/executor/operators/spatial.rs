//! Executes the spatial operators, and resolves the geometry of grouped transposed convolutions.

use super::grid_sample::{compute_affine_grid, compute_grid_sample};
use super::pooling::{compute_max_unpool, compute_pool, sum_patches};
use super::resample::resample;
use super::roi_align::compute_roi_align;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::SpatialOp;
use tenrec_core::{Result, Shape, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Padding, WindowOptions};

pub fn execute_spatial_op(op: &SpatialOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let tensor = match op {
        SpatialOp::Pool { reduction, size, options } => return compute_pool(call, *reduction, size, options),
        SpatialOp::MaxUnpool { size, options } => compute_max_unpool(call, size, options),
        SpatialOp::ConvTranspose { options, group_count, output_padding, output_dims } => {
            let (x, filter) = (call.tensor(0)?, call.tensor(1)?);
            let axes = resolve_transposed_axes(&x, &filter, options, [output_padding, output_dims])?;
            convolve_transposed(call, [&x, &filter], *group_count, &axes, options)
        }
        SpatialOp::SumPatches(options) => sum_patches(call, options),
        &SpatialOp::GridSample { kernel, border, aligns_corners } => {
            compute_grid_sample(call, kernel, border, aligns_corners)
        }
        &SpatialOp::AffineGrid { aligns_corners } => compute_affine_grid(call, aligns_corners),
        SpatialOp::RoiAlign(options) => compute_roi_align(call, options),
        SpatialOp::Resample(options) => resample(call, options),
    };
    Ok(wrap_tensors([tensor?]))
}

/// One spatial axis of the result of a transposed convolution.
struct TransposedAxis {
    /// The number of positions that some tap reaches and that are not cropped.
    computed_len: usize,
    /// The positions that are cropped before and after those.
    crops: [usize; 2],
    /// The number of zeros that follow.
    zero_count: usize,
}

fn resolve_transposed_axes(
    x: &Value,
    filter: &Value,
    options: &WindowOptions,
    [output_padding, output_dims]: [&Shape; 2],
) -> Result<Vec<TransposedAxis>> {
    ops::check_min_rank("x", x, 3)?;
    ops::check_rank("filter", filter, x.rank())?;
    let (rank, window_size) = (x.rank() - 2, &filter.shape()[..x.rank() - 2]);
    let is_valid = [0, rank].contains(&output_padding.len()) && [0, rank, rank + 2].contains(&output_dims.len());
    ensure!(
        is_valid,
        "expected {rank} entries in output_padding and output_shape, got {output_padding:?} and {output_dims:?}"
    );
    let unpadded = WindowOptions { padding: Padding::Same, ..options.clone() };
    let windows = unpadded.get_windows(&x.shape()[1..=rank], window_size)?;
    let resolve_axis = |(index, window): (usize, tenrec_core::WindowAxis)| {
        let (len, stride) = (x.shape()[index + 1] as i64, window.stride as i64);
        let reached_len = (len - 1) * stride + window.span() as i64;
        let uncropped_len = reached_len + output_padding.get(index).map_or(0, |&padding| padding as i64);
        let split_excess = |output_len: i64| {
            let excess = (uncropped_len - output_len).max(0);
            (if options.padding == Padding::Same { excess / 2 } else { excess - excess / 2 }, output_len)
        };
        let (before, output_len) = match &options.padding {
            _ if !output_dims.is_empty() => split_excess(output_dims[output_dims.len() - rank + index] as i64),
            Padding::Valid => (0, uncropped_len),
            Padding::Explicit(paddings) => {
                ensure!(paddings.len() == rank, "expected {rank} pairs of padding, got {paddings:?}");
                let [before, after] = paddings[index].map(|amount| amount as i64);
                (before, uncropped_len - before - after)
            }
            _ => split_excess(len * stride),
        };
        let computed_len = output_len.min(reached_len - before);
        let is_valid = computed_len > 0 && uncropped_len <= shape::MAX_SIZE as i64;
        ensure!(is_valid, "expected a positive output size within the limit on axis {index}, got {output_len}");
        let crops = [before, reached_len - before - computed_len].map(|amount| amount as usize);
        Ok(TransposedAxis {
            computed_len: computed_len as usize,
            crops,
            zero_count: (output_len - computed_len) as usize,
        })
    };
    windows.into_iter().enumerate().map(resolve_axis).collect()
}

fn convolve_transposed(
    graph: &GraphBuilder,
    [x, filter]: [&Value; 2],
    group_count: usize,
    axes: &[TransposedAxis],
    options: &WindowOptions,
) -> Result<Value> {
    let (window_size, [group_outputs, channels]) =
        (&filter.shape()[..axes.len()], [0, 1].map(|i| filter.shape()[axes.len() + i]));
    let is_valid = channels == x.shape()[x.rank() - 1] && channels.is_multiple_of(group_count) && channels > 0;
    ensure!(is_valid, "expected {x:?} to have the {channels} input channels of the filter, in {group_count} groups");
    let options =
        WindowOptions { padding: Padding::Explicit(axes.iter().map(|axis| axis.crops).collect()), ..options.clone() };
    let dims = Shape::from_iter(axes.iter().map(|axis| axis.computed_len));
    let get_shape = |channels| ops::concat_dims(&[&x.shape()[..1], &dims, &[channels]]);
    let result = if group_outputs == 1 && group_count > 1 && axes.len() < 3 {
        let filter = filter.reshape(&ops::concat_dims(&[window_size, &[group_count, channels / group_count]]))?;
        ops::depthwise_conv_transpose(graph, x, &filter, &get_shape(group_count), &options)?
    } else {
        let (inputs, filters) =
            (ops::split_evenly(graph, x, group_count, -1)?, ops::split_evenly(graph, filter, group_count, -1)?);
        let convolve = |(x, filter)| ops::conv_transpose(graph, x, filter, &get_shape(group_outputs), &options);
        ops::concat(graph, &inputs.iter().zip(&filters).map(convolve).collect::<Result<Vec<_>>>()?, -1)?
    };
    let paddings = [[0, 0]].into_iter().chain(axes.iter().map(|axis| [0, axis.zero_count])).chain([[0, 0]]);
    graph.pad(&result, &Vec::from_iter(paddings), 0)
}
