//! The gradients of convolutions. The gradient with respect to the input is the transposed convolution.

use super::conv::{ConvKind, is_zero_result, split_filter_shape};
use super::geometry::{AxisGeometry, WindowOptions, get_planar_window, view_as_images};
use super::patches::{repeat_channels, stack_depth_windows};
use super::transposed::TransposedConv;
use crate::axes::{concat_dims, replace_dim};
use crate::reshape::{from_channels_last, move_axis, to_channels_last};
use tenrec_core::{ReduceOp, Result, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the gradient of an ungrouped [`conv`](crate::conv) with respect to its input, from the result's gradient `dy`.
/// `input_shape` is in the data format of `options`.
pub fn conv_transpose(
    graph: &GraphBuilder,
    dy: &Value,
    filter: &Value,
    input_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    compute_input_grad(graph, ConvKind::Dense, [dy, filter], input_shape, options)
}

/// Like [`conv_transpose`], for [`depthwise_conv`](crate::depthwise_conv).
pub fn depthwise_conv_transpose(
    graph: &GraphBuilder,
    dy: &Value,
    filter: &Value,
    input_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    compute_input_grad(graph, ConvKind::Depthwise, [dy, filter], input_shape, options)
}

/// Returns the gradient of an ungrouped [`conv`](crate::conv) of the float16 or float32 `x` with respect to its filter.
pub fn conv_filter_grad(
    graph: &GraphBuilder,
    x: &Value,
    dy: &Value,
    filter_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    compute_filter_grad(graph, ConvKind::Dense, [x, dy], filter_shape, options)
}

/// Like [`conv_filter_grad`], for [`depthwise_conv`](crate::depthwise_conv).
pub fn depthwise_conv_filter_grad(
    graph: &GraphBuilder,
    x: &Value,
    dy: &Value,
    filter_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    compute_filter_grad(graph, ConvKind::Depthwise, [x, dy], filter_shape, options)
}

fn compute_input_grad(
    graph: &GraphBuilder,
    kind: ConvKind,
    [dy, filter]: [&Value; 2],
    input_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    kind.check_operands(("dy", dy), ("filter", filter))?;
    ensure!(input_shape.len() == dy.rank(), "expected an input shape of rank {}, got {input_shape:?}", dy.rank());
    let (shape, dy) =
        (options.data_format.reorder_to_channels_last(input_shape), to_channels_last(graph, dy, options.data_format)?);
    let output_channels = kind.get_output_channels(&shape, filter.shape())?;
    let (window_size, _, multiplier) = split_filter_shape(filter.shape());
    let geometry = &options.get_gradient_geometry(&shape, window_size, &dy, output_channels)?;
    let convolve = &|filter: &Value, geometry: &[AxisGeometry]| kind.convolve(graph, &dy, filter, geometry);
    let is_depthwise = kind == ConvKind::Depthwise;
    let transpose = |filter: &Value, shape: &[usize]| {
        TransposedConv { graph, filter, geometry, is_depthwise, convolve }.lower(shape)
    };
    let dx = if is_zero_result([&dy, filter], &shape)? {
        graph.full(0, &shape, dy.dtype())?
    } else if is_depthwise {
        // The gradient of an input channel is the sum over its `multiplier` output channels.
        let filter = filter.reshape(&concat_dims(&[window_size, &[output_channels, 1]]))?;
        let terms = transpose(&filter, &replace_dim(&shape, shape.len() - 1, output_channels))?;
        graph.reduce(ReduceOp::Sum, &terms.reshape(&[shape::size(&shape), multiplier, 1])?)?.reshape(&shape)?
    } else {
        transpose(&move_axis(graph, filter, -1, -2)?, &shape)?
    };
    from_channels_last(graph, dx, options.data_format)
}

fn compute_filter_grad(
    graph: &GraphBuilder,
    kind: ConvKind,
    [x, dy]: [&Value; 2],
    filter_shape: &[usize],
    options: &WindowOptions,
) -> Result<Value> {
    kind.check_operands(("x", x), ("dy", dy))?;
    ensure!(filter_shape.len() == x.rank(), "expected a filter shape of rank {}, got {filter_shape:?}", x.rank());
    let (x, dy) = (to_channels_last(graph, x, options.data_format)?, to_channels_last(graph, dy, options.data_format)?);
    let (window_size, _, multiplier) = split_filter_shape(filter_shape);
    let output_channels = kind.get_output_channels(x.shape(), filter_shape)?;
    let geometry = options.get_gradient_geometry(x.shape(), window_size, &dy, output_channels)?;
    if is_zero_result([&x, &dy], filter_shape)? {
        return graph.full(0, filter_shape, x.dtype());
    }
    let (window, dy) = (get_planar_window(&geometry).0, view_as_images(&dy)?);
    let gradient = if let [depth, _, _] = &geometry[..] {
        let gradient = graph.conv_filter_grad(&stack_depth_windows(graph, &x, depth)?, &dy, window)?;
        graph.transpose(&gradient.reshape(&[1, 2, 0, 3, 4].map(|axis| filter_shape[axis]))?, &[2, 0, 1, 3, 4])?
    } else if kind.is_lowered_to_depthwise(filter_shape) {
        graph.depthwise_filter_grad(&repeat_channels(graph, &view_as_images(&x)?, multiplier)?, &dy, window)?
    } else {
        graph.conv_filter_grad(&view_as_images(&x)?, &dy, window)?
    };
    gradient.reshape(filter_shape)
}
