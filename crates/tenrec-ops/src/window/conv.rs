//! Convolutions in one, two and three dimensions.

use super::geometry::{
    AxisGeometry, WindowOptions, check_spatial_rank, get_output_shape, get_planar_window, view_as_images,
};
use super::patches::{repeat_channels, stack_depth_windows};
use crate::axes::concat_dims;
use crate::checks::{check_numeric, check_rank, check_real, create_argument_error, get_common_dtype};
use crate::join::concat;
use crate::reshape::{from_channels_last, to_channels_last};
use crate::slice::split_evenly;
use tenrec_core::{Result, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};

/// How a filter of shape `[window..., input channels, last]` connects channels.
#[derive(Clone, Copy, PartialEq)]
pub enum ConvKind {
    /// Each of `last` output channels reads every input channel.
    Dense,
    /// Each input channel has `last` output channels of its own.
    Depthwise,
}

/// Splits the shape of a filter into its window size, its input channels and its last dimension.
pub fn split_filter_shape(filter_shape: &[usize]) -> (&[usize], usize, usize) {
    let (window_size, channels) = filter_shape.split_at(filter_shape.len() - 2);
    (window_size, channels[0], channels[1])
}

impl ConvKind {
    /// Checks `filter_shape` against the channels-last `input_shape`, and returns the number of output channels.
    pub fn get_output_channels(self, input_shape: &[usize], filter_shape: &[usize]) -> Result<usize> {
        let (channels, (_, filter_channels, last)) =
            (input_shape[input_shape.len() - 1], split_filter_shape(filter_shape));
        ensure!(filter_channels == channels, "filter has {filter_channels} input channels, but x has {channels}");
        Ok(if self == ConvKind::Depthwise { channels.saturating_mul(last) } else { last })
    }

    /// Whether it runs as a depthwise primitive. With one input channel, a dense convolution is equivalent and faster.
    pub fn is_lowered_to_depthwise(self, filter_shape: &[usize]) -> bool {
        self == ConvKind::Depthwise && split_filter_shape(filter_shape).1 != 1
    }

    /// Convolves the channels-last `x` with `filter`. Neither they nor the result are empty.
    pub fn convolve(self, graph: &GraphBuilder, x: &Value, filter: &Value, geometry: &[AxisGeometry]) -> Result<Value> {
        let ((window, output_size), (_, channels, last)) =
            (get_planar_window(geometry), split_filter_shape(filter.shape()));
        let (height, width) = (window.y.size, window.x.size);
        let result = if let [depth, _, _] = geometry {
            let filter = graph.transpose(filter, &[1, 2, 0, 3, 4])?;
            let filter = filter.reshape(&[height, width, depth.window.size * channels, last])?;
            graph.conv(&stack_depth_windows(graph, x, depth)?, &filter, window, output_size)?
        } else if self.is_lowered_to_depthwise(filter.shape()) {
            let images = repeat_channels(graph, &view_as_images(x)?, last)?;
            graph.depthwise(&images, &filter.reshape(&[height, width, channels * last])?, window, output_size)?
        } else {
            graph.conv(&view_as_images(x)?, &filter.reshape(&[height, width, channels, last])?, window, output_size)?
        };
        result.reshape(&get_output_shape(x.shape()[0], geometry, result.shape()[3]))
    }

    /// Checks the rank and dtype of the argument `x` and of `other`, which is a filter or a gradient.
    pub fn check_operands(self, (name, x): (&str, &Value), (other_name, other): (&str, &Value)) -> Result<()> {
        check_spatial_rank(name, x)?;
        if self == ConvKind::Depthwise && x.rank() == 5 {
            return Err(create_argument_error(name, x, format_args!("rank 3 or 4")));
        }
        check_rank(other_name, other, x.rank())?;
        check_real(name, x)?;
        check_numeric(name, x)?;
        get_common_dtype(x, other).map(drop)
    }

    /// Convolves the channels-last `x` with `filter`, after [`ConvKind::check_operands`].
    fn apply(self, graph: &GraphBuilder, x: &Value, filter: &Value, options: &WindowOptions) -> Result<Value> {
        let output_channels = self.get_output_channels(x.shape(), filter.shape())?;
        let geometry = options.get_geometry(x.shape(), split_filter_shape(filter.shape()).0)?;
        let shape = get_output_shape(x.shape()[0], &geometry, output_channels);
        if is_zero_result([x, filter], &shape)? {
            return graph.full(0, &shape, x.dtype());
        }
        self.convolve(graph, x, filter, &geometry)
    }
}

/// Whether a bilinear function of `inputs` has no terms, because they or its result of `shape` are empty.
pub fn is_zero_result(inputs: [&Value; 2], shape: &[usize]) -> Result<bool> {
    Ok(shape::checked_size(shape)? == 0 || inputs.iter().any(|input| input.size() == 0))
}

/// Convolves `x`, which has one to three spatial dimensions, with a `[window..., input channels, output channels]`
/// `filter` of the same float or integer dtype.
///
/// If `x` has a multiple of the filter's input channels, it is a grouped convolution.
pub fn conv(graph: &GraphBuilder, x: &Value, filter: &Value, options: &WindowOptions) -> Result<Value> {
    ConvKind::Dense.check_operands(("x", x), ("filter", filter))?;
    let x = to_channels_last(graph, x, options.data_format)?;
    let (channels, (_, filter_channels, _)) = (x.shape()[x.rank() - 1], split_filter_shape(filter.shape()));
    let result = if channels > filter_channels && channels.is_multiple_of(filter_channels) {
        convolve_groups(graph, &x, filter, channels / filter_channels, options)?
    } else {
        ConvKind::Dense.apply(graph, &x, filter, options)?
    };
    from_channels_last(graph, result, options.data_format)
}

fn convolve_groups(
    graph: &GraphBuilder,
    x: &Value,
    filter: &Value,
    group_count: usize,
    options: &WindowOptions,
) -> Result<Value> {
    let (window_size, filter_channels, output_channels) = split_filter_shape(filter.shape());
    ensure!(
        output_channels.is_multiple_of(group_count),
        "expected filter to have a multiple of {group_count} output channels, one for each group, got {filter:?}"
    );
    if filter_channels == 1 && window_size.len() < 3 {
        let filter = filter.reshape(&concat_dims(&[window_size, &[group_count, output_channels / group_count]]))?;
        return ConvKind::Depthwise.apply(graph, x, &filter, options);
    }
    let (inputs, filters) = (split_evenly(graph, x, group_count, -1)?, split_evenly(graph, filter, group_count, -1)?);
    let results = inputs.iter().zip(&filters).map(|(x, filter)| ConvKind::Dense.apply(graph, x, filter, options));
    concat(graph, &results.collect::<Result<Vec<_>>>()?, -1)
}

/// Convolves each channel of `x`, which has one or two spatial dimensions, with its own part of a
/// `[window..., channels, multiplier]` `filter`. The result has `channels * multiplier` channels.
pub fn depthwise_conv(graph: &GraphBuilder, x: &Value, filter: &Value, options: &WindowOptions) -> Result<Value> {
    ConvKind::Depthwise.check_operands(("x", x), ("filter", filter))?;
    let result =
        ConvKind::Depthwise.apply(graph, &to_channels_last(graph, x, options.data_format)?, filter, options)?;
    from_channels_last(graph, result, options.data_format)
}
