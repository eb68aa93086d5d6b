//! Shaders for the host functions of `tenrec-ops` that propagate the gradient of an average pool or a resize along one
//! axis. Each element gathers from the range of `dy` that can reach it, so no atomics are needed.

use super::operands::AxisOperand;
use crate::graph::{Node, NodeGraph};
use tenrec_core::Resize;

/// A longer axis of a resize has no shader, since float32 could not bound the range of `dy` to within 2 indices.
const MAX_RESIZED_LEN: usize = 1 << 22;
/// The same for a window's size, stride and padding, whose sums must fit in int32.
const MAX_WINDOW_PARAM: f64 = (1 << 29) as f64;

/// Creates the node of `[outer, input_len, inner]` in which the statements `define_range` define the `first` and the
/// `end` index of `dy` for a `position`, and `accumulate` adds to `sum` for each `source` index and its `gradient`.
fn create_gradient_node(
    name: &str,
    dy: AxisOperand,
    input_len: usize,
    [define_range, accumulate]: [&str; 2],
    max_range_len: usize,
) -> Node {
    let source = format!(
        "let slice_index = i / inner;
        let outer_index = slice_index / input_len;
        let position = slice_index - outer_index * input_len;
        {define_range}
        var sum = $f32();
        for (var source = first; source < min(end, dy_len); source++) {{
            let gradient = $as_f32($load_0((outer_index * dy_len + source - slice_index) * inner + i));
            {accumulate}
        }}
        return $as_u32(sum);"
    );
    let (len, iteration_count) = (dy.outer * input_len * dy.inner, max_range_len.min(dy.len));
    Node::per_element(name, len, source, dy.inner.is_multiple_of(4))
        .with_input(dy.id, len.saturating_mul(iteration_count))
        .with_uniforms([("input_len", input_len), ("dy_len", dy.len), ("inner", dy.inner)])
        .with_iteration_count(iteration_count)
}

/// `params` are the window's size, stride, dilation (which is 1) and padding, and whether the divisor counts padding.
pub(super) fn try_lower_average_pool_grad(
    graph: &mut NodeGraph,
    dy: AxisOperand,
    input_len: usize,
    params: &[f64],
) -> Option<usize> {
    let define_range = "let first = u32(max(as_i32(position + pad + stride - size), 0)) / stride;
        let end = u32(max(as_i32(position + pad + stride), 0)) / stride;";
    let accumulate = "let start = as_i32(source * stride - pad);
        let inside_count = min(start + as_i32(size), as_i32(input_len)) - max(start, 0);
        sum += gradient * as_f32(Div(ONE, as_u32(f32(select(inside_count, as_i32(size), counts_padding != 0u)))));";
    let [size, stride, pad, counts_padding] = [0, 1, 3, 4].map(|index| params[index] as isize as usize);
    params.iter().all(|param| param.abs() <= MAX_WINDOW_PARAM).then(|| {
        let node =
            create_gradient_node("AvgPoolGrad", dy, input_len, [define_range, accumulate], size.div_ceil(stride))
                .with_uniforms([("size", size), ("stride", stride), ("pad", pad), ("counts_padding", counts_padding)]);
        graph.add_node(node)
    })
}

/// `params` are the fields of a [`Resize`]. Each term has the arithmetic of [`Resize::get_sample`].
pub(super) fn try_lower_resize_grad(
    graph: &mut NodeGraph,
    dy: AxisOperand,
    input_len: usize,
    params: &[f64],
) -> Option<usize> {
    let [bilinear, align_corners, half_pixel_centers] = [0, 1, 2].map(|index| params[index] != 0.0);
    let resize = Resize { bilinear, align_corners, half_pixel_centers };
    let scale = resize.get_scale(input_len, dy.len);
    // The sources of a `position` have their centers from 1 before it to 1.5 after it. With a scale of 0, all do.
    let inverse_scale = scale.recip().min(dy.len as f32);
    let range_len = (2.5 * inverse_scale) as usize + 6;
    let define_range = "let first = u32(max((f32(position) - 1.0) * as_f32(inverse_scale) - 2.0, 0.0));
        let end = first + range_len;";
    let add_terms = match (bilinear, align_corners) {
        (true, _) => {
            "let coordinate = center - as_f32(center_offset);
            let weight = coordinate - floor(coordinate);
            let targets = vec2<u32>(clamp(vec2(floor(coordinate), ceil(coordinate)), vec2(0.0), vec2(max_position)));
            if (targets.x == position) { sum += gradient * (1.0 - weight); }
            if (targets.y == position) { sum += gradient * weight; }"
        }
        (false, true) => {
            "let nearest = floor(center) + step(0.5, center - floor(center));
            if (u32(min(nearest, max_position)) == position) { sum += gradient; }"
        }
        (false, false) => "if (u32(min(center, max_position)) == position) { sum += gradient; }",
    };
    let accumulate = format!(
        "let center = block_reassociation(block_reassociation(f32(source) + as_f32(center_offset)) * as_f32(scale));
        let max_position = f32(input_len - 1u);
        {add_terms}"
    );
    let floats = [("scale", scale), ("inverse_scale", inverse_scale), ("center_offset", resize.center_offset())];
    (input_len.max(dy.len) <= MAX_RESIZED_LEN).then(|| {
        let node = create_gradient_node("ResizeGrad", dy, input_len, [define_range, &accumulate], range_len)
            .with_uniforms(floats.map(|(name, value)| (name, value.to_bits() as usize)))
            .with_uniforms([("range_len", range_len)]);
        graph.add_node(node)
    })
}
