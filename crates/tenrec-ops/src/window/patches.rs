//! Copies of a channels-last input that reduce other convolutions to those that backends implement.

use super::geometry::AxisGeometry;
use crate::strided_view::StridedView;
use tenrec_core::{Result, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Repeats each channel of `images` `multiplier` times.
pub fn repeat_channels(graph: &GraphBuilder, images: &Value, multiplier: usize) -> Result<Value> {
    if multiplier == 1 {
        return Ok(images.clone());
    }
    let [batch, height, width, channels] = images.dims()?;
    let repeated = StridedView::new(images.shape()).insert_axis(4, multiplier, 0).apply(graph, images)?;
    repeated.reshape(&[batch, height, width, channels * multiplier])
}

/// Returns one image for each window of the 3-D input `x` along its depth, with the window's planes as its channels.
pub fn stack_depth_windows(graph: &GraphBuilder, x: &Value, depth: &AxisGeometry) -> Result<Value> {
    let ([batch, _, height, width, channels], AxisGeometry { window, input_len, output_len }) = (x.dims()?, *depth);
    let range = window.get_input_range(0..output_len);
    let padding = [-range.start, range.end - input_len as isize].map(|amount| amount.max(0) as usize);
    let padded = graph.pad(x, &[[0; 2], padding, [0; 2], [0; 2], [0; 2]], 0)?;
    let tap_stride = shape::strides(padded.shape())[1].wrapping_mul(window.dilation) as isize;
    let view =
        StridedView::new(padded.shape()).slice(1, range.start.max(0) as usize, output_len, window.stride as isize);
    let windows = view.insert_axis(4, window.size, tap_stride).apply(graph, &padded)?;
    windows.reshape(&[batch * output_len, height, width, window.size * channels])
}
