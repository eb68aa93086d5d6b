//! Pooling, and the gradient of max pooling.

use super::operands::{AxisOperand, ImageShape};
use super::reductions::{get_max_serial_len, lower_reduce};
use super::window::{PIXEL_COORDINATES, WindowGeometry, emit_tap_loop, emit_tap_offset, emit_window_origin};
use crate::graph::{Node, NodeGraph};
use tenrec_core::{NumberKind, PoolOp, ReduceOp, Window, WindowAxis};

/// The WGSL statements that reduce one window.
struct WindowReduction {
    initialize: &'static str,
    /// Runs for each `tap` that is inside the image, with the bits of its `element`.
    accumulate: &'static str,
    finalize: &'static str,
}

const MAX_REDUCTION: WindowReduction = WindowReduction {
    initialize: "var maximum = $u32(SIGN_BIT | INFINITY);",
    accumulate: "maximum = $select_greater(maximum, element);",
    finalize: "return maximum;",
};

const AVERAGE_REDUCTION: WindowReduction = WindowReduction {
    initialize: "var sum = $f32();\nvar count = 0.0;",
    accumulate: "sum += $as_f32(element); count += 1.0;",
    finalize: "return $Div($as_u32(sum), $u32(as_u32(max(count, 1.0))));",
};

/// Returns the first tap that has the maximum. It is not vectorizable.
const ARG_MAX_REDUCTION: WindowReduction = WindowReduction {
    initialize: "var maximum = SIGN_BIT | INFINITY;\nvar max_tap = NO_INDEX;",
    accumulate: "if (is_less(maximum, element) || (max_tap == NO_INDEX && element == maximum)) {
        maximum = element;
        max_tap = tap;
    }",
    finalize: "return max_tap;",
};

/// Creates the node that applies `reduction` to each window of `geometry`.
fn create_pool_node(name: &str, geometry: WindowGeometry, reduction: WindowReduction, is_vectorizable: bool) -> Node {
    let WindowReduction { initialize, accumulate, finalize } = reduction;
    let tap_loop = emit_tap_loop(&format!(
        "{}\nif (is_inside) {{ let element = $load_0(lhs_offset + channel); {accumulate} }}",
        emit_tap_offset("")
    ));
    let source =
        format!("{PIXEL_COORDINATES}\n{}\n{initialize}\n{tap_loop}\n{finalize}", emit_window_origin("pixel", ""));
    let (len, tap_count) = (geometry.output.element_count(), geometry.tap_count());
    Node::per_element(name, len, source, is_vectorizable)
        .with_input(geometry.input_id, len.saturating_mul(tap_count))
        .with_uniforms(geometry.uniforms())
        .with_iteration_count(tap_count)
        .with_flops(len as f64 * tap_count as f64)
}

/// Lowers a pool whose one window is the whole image as a reduction, in which many invocations share each output.
fn lower_global_pool(graph: &mut NodeGraph, op: PoolOp, geometry: WindowGeometry) -> usize {
    let ImageShape { batch, height, width, channels } = geometry.input;
    let x = AxisOperand { id: geometry.input_id, outer: batch, len: height * width, inner: channels };
    let create_map = |id, len, expression: &str| {
        let source = format!("let element = $load_0(i);\nreturn {expression};");
        Node::per_element(format!("Pool {op:?}"), len, source, true).with_identity_input(id)
    };
    match op {
        PoolOp::Max => {
            let numbers = create_map(x.id, x.element_count(), "$select_greater($u32(SIGN_BIT | INFINITY), element)");
            let numbers = AxisOperand { id: graph.add_node(numbers), ..x };
            lower_reduce(graph, ReduceOp::Max, NumberKind::Float, numbers)
        }
        PoolOp::Average => {
            let sums_id = lower_reduce(graph, ReduceOp::Sum, NumberKind::Float, x);
            let means = create_map(sums_id, batch * channels, "$Div(element, $u32(as_u32(f32(pixel_count))))");
            graph.add_node(means.with_uniforms([("pixel_count", x.len)]))
        }
    }
}

/// A large window is separated into a horizontal and a vertical pass.
pub(super) fn lower_pool(graph: &mut NodeGraph, op: PoolOp, geometry: WindowGeometry) -> usize {
    if graph.get_workgroup_limits().is_some() && geometry.is_global() {
        return lower_global_pool(graph, op, geometry);
    }
    let Window { y, x } = geometry.window;
    if geometry.tap_count() > get_max_serial_len(graph) && y.size > 1 && x.size > 1 {
        let (horizontal, vertical) = (Window { y: WindowAxis::POINTWISE, x }, Window { y, x: WindowAxis::POINTWISE });
        let intermediate = ImageShape { width: geometry.output.width, ..geometry.input };
        let input_id = lower_pool(graph, op, WindowGeometry { window: horizontal, output: intermediate, ..geometry });
        return lower_pool(graph, op, WindowGeometry { window: vertical, input_id, input: intermediate, ..geometry });
    }
    let reduction = match op {
        PoolOp::Max => MAX_REDUCTION,
        PoolOp::Average => AVERAGE_REDUCTION,
    };
    let is_vectorizable = geometry.input.channels.is_multiple_of(4);
    graph.add_node(create_pool_node(&format!("Pool {op:?}"), geometry, reduction, is_vectorizable))
}

/// One pass finds the tap of each window's maximum. A second sums, for each input element, the output's gradient
/// `dy_id` over the windows whose maximum it is, which needs no atomics.
pub(super) fn lower_max_pool_grad(graph: &mut NodeGraph, geometry: WindowGeometry, dy_id: usize) -> usize {
    let max_taps_id = graph.add_node(create_pool_node("Pool ArgMax", geometry, ARG_MAX_REDUCTION, false));
    // Each `vec2` is `(y, x)`.
    let tap_loop = emit_tap_loop(
        "let origin = padded_position - tap_position * vec2(dilation_y, dilation_x);
        let window = origin / strides;
        if (all(window * strides == origin) && window.x < output_height && window.y < output_width) {
            let offset = ((batch_index * output_height + window.x) * output_width + window.y) * channels + channel;
            if ($load_0(offset) == tap) { sum += as_f32($load_1(offset)); }
        }",
    );
    let source = format!(
        "{PIXEL_COORDINATES}
        let input_row = pixel / width;
        let batch_index = input_row / height;
        let padded_position = vec2(input_row - batch_index * height + pad_y, pixel - input_row * width + pad_x);
        let strides = vec2(stride_y, stride_x);
        var sum = 0.0;
        {tap_loop}
        return as_u32(sum);"
    );
    let len = geometry.input.element_count();
    let load_count = len.saturating_mul(geometry.tap_count());
    let node = Node::per_element("MaxPoolGrad", len, source, false)
        .with_input(max_taps_id, load_count)
        .with_input(dy_id, load_count)
        .with_uniforms(geometry.uniforms())
        .with_iteration_count(geometry.tap_count());
    graph.add_node(node)
}
