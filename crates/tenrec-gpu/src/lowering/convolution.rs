//! Convolutions and their filter gradients, by the direct algorithm.
//!
//! A convolution is an implicit matmul. A row is an output pixel, a column is an output channel, and `k` runs over the
//! taps and the input channels.

use super::matmul::{InnerLoop, MatrixOperand, RhsLayout, emit_strided_load, lower_matmul};
use super::movement::lower_pad;
use super::operands::{AxisOperand, StridedValue};
use super::reductions::{get_max_serial_len, lower_reduce};
use super::tiling::{LoadSharing, MatmulShape};
use super::window::{WindowGeometry, emit_tap_loop, emit_tap_offset, emit_window_origin};
use super::workgroup::depthwise::try_create_depthwise_node;
use super::workgroup::gemm::lower_gemm;
use super::workgroup::gemm_operand::GemmOperand;
use crate::graph::{Node, NodeGraph};
use tenrec_core::{Layout, NumberKind, ReduceOp};

/// The number of output pixels that amortizes a dispatch to pad the filter.
const MIN_PIXELS_TO_PAD_FILTER: usize = 1024;
/// The number of products for each element of the input that amortizes a dispatch to pad it.
const MIN_USES_TO_PAD_INPUT: f64 = 32.0;

/// Gives `node` the image of `geometry` as its left operand, and as its right operand the value `rhs_id`, whose rows
/// have one element for each output channel.
fn attach_operands(node: Node, geometry: &WindowGeometry, rhs_id: usize) -> Node {
    node.with_input(geometry.input_id, 0)
        .with_input(rhs_id, 0)
        .with_uniforms(geometry.uniforms())
        .with_uniforms([("rhs_k_stride", geometry.output.channels), ("rhs_n_stride", 1)])
}

/// Whether padding the input's channels to whole `vec4`s saves more loads than the copy takes.
fn is_input_worth_padding(geometry: &WindowGeometry) -> bool {
    let WindowGeometry { input, output, .. } = geometry;
    let uses_per_element = geometry.tap_count() as f64 * output.element_count() as f64 / input.pixel_count() as f64;
    input.channels >= 3 && uses_per_element >= MIN_USES_TO_PAD_INPUT
}

/// Without workgroup kernels, first pads the channels of a large convolution to whole `vec4`s, each of which then takes
/// one load instead of four.
pub(super) fn lower_conv(graph: &mut NodeGraph, mut geometry: WindowGeometry, mut filter_id: usize) -> StridedValue {
    let (WindowGeometry { input, output, .. }, tap_count) = (geometry, geometry.tap_count());
    if output.pixel_count() < MIN_PIXELS_TO_PAD_FILTER || graph.get_workgroup_limits().is_some() {
        return add_conv_nodes(graph, geometry, filter_id);
    }
    if !input.channels.is_multiple_of(4) && is_input_worth_padding(&geometry) {
        geometry.input.channels = input.channels.next_multiple_of(4);
        let [shape, padded_shape] = [input, geometry.input].map(|image| [image.pixel_count(), image.channels]);
        geometry.input_id = lower_pad(graph, geometry.input_id, &shape, &[0; 2], 0, &padded_shape);
    }
    geometry.output.channels = output.channels.next_multiple_of(4);
    let filter_shape = [tap_count, input.channels, output.channels];
    let padded_shape = [tap_count, geometry.input.channels, geometry.output.channels];
    if padded_shape != filter_shape {
        filter_id = lower_pad(graph, filter_id, &filter_shape, &[0; 3], 0, &padded_shape);
    }
    let layout = Layout::new(0, [(output.pixel_count(), geometry.output.channels as isize), (output.channels, 1)]);
    StridedValue { id: add_conv_nodes(graph, geometry, filter_id).id, layout }
}

fn add_conv_nodes(graph: &mut NodeGraph, geometry: WindowGeometry, filter_id: usize) -> StridedValue {
    let WindowGeometry { input, output, .. } = geometry;
    let shape = MatmulShape::new(output.pixel_count(), output.channels, geometry.tap_count() * input.channels);
    if geometry.is_pointwise() {
        let lhs = MatrixOperand::row_major(geometry.input_id, shape.m, shape.k);
        return lower_matmul(graph, "Conv", lhs, MatrixOperand::row_major(filter_id, shape.k, shape.n));
    }
    if let Some(limits) = graph.get_workgroup_limits() {
        let filter = GemmOperand::dense(filter_id, [shape.n, shape.k], false, 0);
        return lower_gemm(graph, &limits, "Conv", shape, [GemmOperand::patches(geometry, true), filter]);
    }
    let k_step = if input.channels.is_multiple_of(4) { 4 } else { 1 };
    let tap_loop = emit_tap_loop(&format!(
        "{}
        let rhs_offset$n = tap * channels * rhs_k_stride + column$n;
        for (var k = 0u; k < channels; k += {k_step}u) {{\n{}\n}}",
        emit_tap_offset("$m"),
        InnerLoop { k_step, rhs_layout: RhsLayout::row_major(shape.n), is_lhs_padded: true }.emit()
    ));
    let accumulation = format!("{}\n{tap_loop}", emit_window_origin("row$m", "$m"));
    let node = shape.create_tiled_node(graph, "Conv", LoadSharing::RowsAndColumns, &accumulation);
    let node = attach_operands(node, &geometry, filter_id)
        .with_uniforms([("lhs_k_stride", 1)])
        .with_iteration_count(geometry.tap_count().saturating_mul(input.channels / k_step + 2));
    shape.add_tiled_node(graph, node)
}

pub(super) fn lower_depthwise(graph: &mut NodeGraph, geometry: WindowGeometry, filter_id: usize) -> StridedValue {
    let (limits, len) = (graph.get_workgroup_limits(), geometry.output.element_count());
    if let Some(node) = limits.and_then(|limits| try_create_depthwise_node(&limits, geometry, filter_id)) {
        return StridedValue::contiguous(graph.add_node(node), len);
    }
    // A tile of 4 rows has 16 outputs.
    let is_small = limits.is_some_and(|limits| len / 16 < limits.saturating_invocations);
    let sharing = if is_small { LoadSharing::None } else { LoadSharing::Rows };
    let shape = MatmulShape::new(geometry.output.pixel_count(), geometry.output.channels, geometry.tap_count());
    let (rhs_layout, offset) = (RhsLayout::row_major(shape.n), "lhs_offset$m + column$n");
    let lhs = match rhs_layout {
        RhsLayout::Vec4AlongN => format!("$as_f32($load_0({offset}))"),
        _ => emit_strided_load(0, offset, "1u"),
    };
    let tap_loop = emit_tap_loop(&format!(
        "{}
        let rhs$n = {};
        sum$m$n += select(vec4<f32>(), {lhs}, is_inside$m) * rhs$n;",
        emit_tap_offset("$m"),
        rhs_layout.emit_row_load("tap")
    ));
    let accumulation = format!("{}\nlet rhs_offset$n = column$n;\n{tap_loop}", emit_window_origin("row$m", "$m"));
    let node = shape.create_tiled_node(graph, "Depthwise", sharing, &accumulation);
    shape.add_tiled_node(graph, attach_operands(node, &geometry, filter_id).with_iteration_count(shape.k))
}

/// A row is a tap and an input channel, and `k` runs over the pixels of the output's gradient `dy_id`.
pub(super) fn lower_conv_filter_grad(graph: &mut NodeGraph, geometry: WindowGeometry, dy_id: usize) -> StridedValue {
    let WindowGeometry { input, output, .. } = geometry;
    let shape = MatmulShape::new(geometry.tap_count() * input.channels, output.channels, output.pixel_count());
    if let Some(limits) = graph.get_workgroup_limits() {
        let dy = GemmOperand::dense(dy_id, [shape.n, shape.k], false, 0);
        return lower_gemm(graph, &limits, "ConvFilterGrad", shape, [GemmOperand::patches(geometry, false), dy]);
    }
    let shape = shape.with_split_k(graph);
    let accumulation = format!(
        "let tap$m = row$m / channels;
        let tap_row$m = tap$m / window_width;
        let rhs_offset$n = column$n;
        let k_end = min(k_len, (matrix_index + 1u) * split_len);
        for (var k = matrix_index * split_len; k < k_end; k++) {{
            {}
            let y$m = top + tap_row$m * dilation_y;
            let x$m = left + (tap$m - tap_row$m * window_width) * dilation_x;
            let is_inside$m = (y$m < height) & (x$m < width);
            let lhs_offset$m = ((batch_index * height + y$m) * width + x$m - tap$m) * channels + row$m;
            {}
        }}",
        emit_window_origin("k", ""),
        InnerLoop { k_step: 1, rhs_layout: RhsLayout::row_major(shape.n), is_lhs_padded: true }.emit()
    );
    let node = shape.create_tiled_node(graph, "ConvFilterGrad", LoadSharing::RowsAndColumns, &accumulation);
    let node = attach_operands(node, &geometry, dy_id)
        .with_uniforms([("k_len", shape.k), ("split_len", shape.split_len), ("lhs_k_stride", 0)])
        .with_iteration_count(shape.split_len);
    shape.add_tiled_node(graph, node)
}

/// For each weight, sums interleaved splits of the pixels of the output's gradient `dy_id`, and then the splits.
pub(super) fn lower_depthwise_filter_grad(graph: &mut NodeGraph, geometry: WindowGeometry, dy_id: usize) -> usize {
    let source = format!(
        "let slice_index = i / channels;
        let channel = i - slice_index * channels;
        let split_index = slice_index / tap_count;
        let tap = slice_index - split_index * tap_count;
        let tap_position = vec2(tap / window_width, tap % window_width);
        var sum = $f32();
        for (var pixel = split_index; pixel < pixel_count; pixel += split_count) {{
            {}
            {}
            if (is_inside) {{
                sum += $as_f32($load_0(lhs_offset + channel)) * $as_f32($load_1(pixel * channels + channel));
            }}
        }}
        return $as_u32(sum);",
        emit_window_origin("pixel", ""),
        emit_tap_offset("")
    );
    let (pixel_count, channels) = (geometry.output.pixel_count(), geometry.output.channels);
    let (split_count, weight_count) =
        (pixel_count.div_ceil(get_max_serial_len(graph)), geometry.tap_count() * channels);
    let (len, load_count) = (split_count.saturating_mul(weight_count), pixel_count.saturating_mul(weight_count));
    let node = Node::per_element("DepthwiseFilterGrad", len, source, channels.is_multiple_of(4))
        .with_input(geometry.input_id, load_count)
        .with_input(dy_id, load_count)
        .with_uniforms(geometry.uniforms())
        .with_uniforms([("pixel_count", pixel_count), ("split_count", split_count)])
        .with_iteration_count(pixel_count.div_ceil(split_count))
        .with_flops(2.0 * load_count as f64);
    let partial_sums = AxisOperand { id: graph.add_node(node), outer: 1, len: split_count, inner: weight_count };
    lower_reduce(graph, ReduceOp::Sum, NumberKind::Float, partial_sums)
}
