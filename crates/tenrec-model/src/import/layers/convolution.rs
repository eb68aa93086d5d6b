//! Converts convolution layers. Each function takes and returns a channels-last tensor with `rank` spatial axes.

use super::config::{LayerCall, LayerConfig, add_bias};
use crate::graph::{NodeEmitter, ValueId, WindowOp};
use tenrec_core::{Result, Shape, ensure};
use tenrec_engine::Value;
use tenrec_ops::{Padding, WindowOptions};

/// The geometry of a convolution layer.
pub struct ConvWindow {
    pub size: Shape,
    pub options: WindowOptions,
}

/// Returns the number of input positions that a filter of `size` taps covers.
fn get_dilated_size(size: usize, dilation: usize) -> usize {
    (size - 1).saturating_mul(dilation).saturating_add(1)
}

impl ConvWindow {
    pub fn parse(config: &LayerConfig<'_>, rank: usize) -> Result<ConvWindow> {
        config.require_default("rank", rank)?;
        let size = config
            .get_per_axis("kernel_size", rank)?
            .ok_or_else(|| config.create_invalid_error("kernel_size", "a size"))?;
        let (strides, dilations) =
            (config.get_per_axis_or("strides", rank, 1)?, config.get_per_axis_or("dilation_rate", rank, 1)?);
        let causal = Padding::Explicit([[get_dilated_size(size[0], dilations[0]) - 1, 0]].into());
        let modes = [("valid", &Padding::Valid), ("same", &Padding::Same), ("causal", &causal)];
        let padding = config.get_choice("padding", &modes[..if rank == 1 { 3 } else { 2 }])?.clone();
        Ok(ConvWindow { size, options: WindowOptions { strides, dilations, padding, ..Default::default() } })
    }

    /// Returns the weight `name`, whose shape is the window's size followed by `channels`.
    pub fn get_filter(&self, config: &LayerConfig<'_>, name: &str, channels: [Option<usize>; 2]) -> Result<Value> {
        config.get_weight(name, &Vec::from_iter(self.size.iter().copied().map(Some).chain(channels)))
    }
}

pub fn emit_conv(
    graph: &NodeEmitter<'_>,
    x: ValueId,
    filter: &Value,
    options: WindowOptions,
    group_count: usize,
) -> ValueId {
    graph.emit(WindowOp::Conv { options, group_count: Some(group_count) }, &[x, graph.constant(filter)])
}

/// Adds the layer's bias for `channel_count` channels to `y`, and applies its activation.
fn emit_bias_and_activation(call: &LayerCall<'_>, y: ValueId, channel_count: usize) -> Result<ValueId> {
    let bias = call.config.get_bias(&[channel_count])?;
    Ok(call.config.get_activation("activation", "linear")?(call, add_bias(call, y, &bias)))
}

pub fn convert_conv(call: &LayerCall<'_>, x: ValueId, rank: usize) -> Result<ValueId> {
    let (window, filter_count) = (ConvWindow::parse(call.config, rank)?, call.config.get_positive("filters")?);
    let filter = window.get_filter(call.config, "kernel", [None, Some(filter_count)])?;
    let y = emit_conv(call, call.cast(x, call.config.dtype), &filter, window.options, call.config.get_or("groups", 1)?);
    emit_bias_and_activation(call, y, filter_count)
}

/// Converts a depthwise convolution and, if `is_separable`, the pointwise convolution after it.
pub fn convert_depthwise_conv(call: &LayerCall<'_>, x: ValueId, rank: usize, is_separable: bool) -> Result<ValueId> {
    let (config, window) = (call.config, ConvWindow::parse(call.config, rank)?);
    config.require_default("groups", 1usize)?;
    // TF.js omits the multiplier from the config of a separable convolution.
    let filter = window.get_filter(config, "depthwise_kernel", [None, config.get_optional("depth_multiplier")?])?;
    let channel_count = filter.shape()[rank] * filter.shape()[rank + 1];
    let y = call.emit(WindowOp::DepthwiseConv(window.options), &[call.cast(x, config.dtype), call.constant(&filter)]);
    if !is_separable {
        return emit_bias_and_activation(call, y, channel_count);
    }
    let filter_count = config.get_positive("filters")?;
    let pointwise = ConvWindow { size: vec![1; rank].into(), options: WindowOptions::default() };
    let filter = pointwise.get_filter(config, "pointwise_kernel", [Some(channel_count), Some(filter_count)])?;
    emit_bias_and_activation(call, emit_conv(call, y, &filter, pointwise.options, 1), filter_count)
}

pub fn convert_conv_transpose(call: &LayerCall<'_>, x: ValueId, rank: usize) -> Result<ValueId> {
    let (config, window) = (call.config, ConvWindow::parse(call.config, rank)?);
    config.require_default("groups", 1usize)?;
    ensure!(
        !matches!(window.options.padding, Padding::Explicit(_)),
        "a transposed convolution cannot have causal padding"
    );
    let filter_count = config.get_positive("filters")?;
    let filter = window.get_filter(config, "kernel", [Some(filter_count), None])?;
    let output_padding = config.get_optional::<Vec<usize>>("output_padding")?;
    let output_padding =
        output_padding.map(|amounts| config.broadcast_to_axes("output_padding", amounts.into(), rank)).transpose()?;
    // Each spatial dimension of the output is `input * stride + offset`.
    let get_offset = |axis: usize| {
        let size = get_dilated_size(window.size[axis], window.options.dilations[axis]) as i64;
        let stride = window.options.strides[axis] as i64;
        match (output_padding.as_ref().map(|amounts| amounts[axis] as i64), &window.options.padding) {
            (None, Padding::Same) => 0,
            (None, _) => (size - stride).max(0),
            (Some(amount), Padding::Same) => size % 2 + amount - stride,
            (Some(amount), _) => size + amount - stride,
        }
    };
    let factors =
        Vec::from_iter([1].into_iter().chain(window.options.strides.iter().map(|&stride| stride as i64)).chain([0]));
    let offsets = Vec::from_iter([0].into_iter().chain((0..rank).map(get_offset)).chain([filter_count as i64]));
    let shape = call.add(call.mul(call.slice_shape(x, 0, None), call.ints(&factors)), call.ints(&offsets));
    let op = WindowOp::ConvTranspose { options: window.options, is_depthwise: false };
    emit_bias_and_activation(
        call,
        call.emit(op, &[call.cast(x, config.dtype), call.constant(&filter), shape]),
        filter_count,
    )
}
