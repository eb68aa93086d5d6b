//! Shaders for the host functions of `tenrec-ops` that sample images at computed coordinates.
//!
//! Each takes the inputs and the parameters of its host function, and follows its arithmetic in float32.

use super::operands::ImageShape;
use crate::graph::{Node, NodeGraph};
use tenrec_core::plan::Step;

/// A fill color with more channels than this has no shader, since each is a uniform.
const MAX_FILL_CHANNELS: usize = 16;

/// Defines the `batch_index`, `output_y`, `output_x` and `channel` of element `i`.
const OUTPUT_COORDINATES: &str = "let pixel = i / channels;
    let channel = i - pixel * channels;
    let output_row = pixel / output_width;
    let batch_index = output_row / output_height;
    let output_y = output_row - batch_index * output_height;
    let output_x = pixel - output_row * output_width;";

/// Interpolates the pixels `corner0` to `corner3`. An exact position returns its pixel, even if that is infinite.
const INTERPOLATION: &str = "let top = $as_f32(corner0) + ($as_f32(corner1) - $as_f32(corner0)) * x.fraction;
    let bottom = $as_f32(corner2) + ($as_f32(corner3) - $as_f32(corner2)) * x.fraction;
    return select($as_u32(top + (bottom - top) * y.fraction), corner0, x.fraction == 0.0 && y.fraction == 0.0);";

fn to_float_bits(value: f64) -> usize {
    (value as f32).to_bits() as usize
}

/// Creates the node that samples the first input of `step`. The statements `locate` define the `image_index` and the
/// bits of the `coordinates`, which are `(y, x)`. `fill_color` is repeated over the channels.
fn create_warp_node(name: &str, step: &Step, locate: &str, is_bilinear: bool, fill_color: &[f64]) -> Node {
    let (input, output) = (ImageShape::new(&step.inputs[0].shape), ImageShape::new(&step.shape));
    let select_channel =
        |fill, index| format!("select({fill}, fill{index}, channel % {}u == {index}u)", fill_color.len());
    let emit_corner = |corner: usize| {
        let (row, column) = (format!("rows[{}]", corner / 2), format!("columns[{}]", corner % 2));
        let load = format!("$load_0(((image_index * height + {row}) * width + {column}) * channels + channel)");
        format!("let corner{corner} = select(fill, {load}, ({row} < height) & ({column} < width));\n")
    };
    let (corner_count, len) = (if is_bilinear { 4 } else { 1 }, output.element_count());
    let source = format!(
        "{OUTPUT_COORDINATES}
        {locate}
        let fill = $u32({});
        let y = get_sample_position(coordinates.x, {is_bilinear});
        let x = get_sample_position(coordinates.y, {is_bilinear});
        if (y.index == OUTSIDE_INDEX || x.index == OUTSIDE_INDEX) {{ return fill; }}
        let rows = vec2(y.index, y.index + u32(y.fraction != 0.0));
        let columns = vec2(x.index, x.index + u32(x.fraction != 0.0));
        {}{}",
        (1..fill_color.len()).fold("fill0".into(), select_channel),
        String::from_iter((0..corner_count).map(emit_corner)),
        if is_bilinear { INTERPOLATION } else { "return corner0;" }
    );
    Node::per_element(name, len, source, input.channels.is_multiple_of(4) && fill_color.len() == 1)
        .with_input(step.inputs[0].id, len.saturating_mul(corner_count))
        .with_uniforms([("height", input.height), ("width", input.width), ("channels", input.channels)])
        .with_uniforms([("output_height", output.height), ("output_width", output.width)])
        .with_uniforms(
            fill_color.iter().enumerate().map(|(index, &fill)| (format!("fill{index}"), to_float_bits(fill))),
        )
}

/// The inputs are the images, the boxes and the image index of each box. `params` are whether it is bilinear, and the
/// extrapolation value.
pub(super) fn lower_crop_and_resize(graph: &mut NodeGraph, step: &Step, params: &[f64]) -> usize {
    let locate = "let corners = $load_vec4_1(4u * batch_index);
        let image_index = $load_scalar_2(batch_index);
        let coordinates = vec2(
            get_crop_coordinate(corners.x, corners.z, output_y, output_height, height),
            get_crop_coordinate(corners.y, corners.w, output_x, output_width, width),
        );";
    let node = create_warp_node("CropAndResize", step, locate, params[0] != 0.0, &params[1..]);
    graph.add_node(node.with_input(step.inputs[1].id, step.size()).with_input(step.inputs[2].id, step.size()))
}

/// `params` are the sine and the cosine of the angle, the x and the y of the center in pixels, and the fill color.
pub(super) fn try_lower_rotate(graph: &mut NodeGraph, step: &Step, params: &[f64]) -> Option<usize> {
    let locate = "let image_index = batch_index;
        let offset = vec2(f32(output_x) - as_f32(center_x), f32(output_y) - as_f32(center_y));
        let coordinates = vec2(
            apply_affine(vec3(sine, cosine, center_y), offset.x, offset.y),
            apply_affine(vec3(cosine, sine ^ SIGN_BIT, center_x), offset.x, offset.y),
        );";
    let (rotation, fill_color) = params.split_at(4);
    let uniforms =
        ["sine", "cosine", "center_x", "center_y"].into_iter().zip(rotation.iter().copied().map(to_float_bits));
    (fill_color.len() <= MAX_FILL_CHANNELS)
        .then(|| graph.add_node(create_warp_node("Rotate", step, locate, false, fill_color).with_uniforms(uniforms)))
}

/// The inputs are the images and the transforms. `params` are whether it is bilinear, the index of the fill mode
/// (constant, nearest, reflect or wrap), and the fill value.
pub(super) fn lower_transform(graph: &mut NodeGraph, step: &Step, params: &[f64]) -> usize {
    let (is_bilinear, fill_mode) = (params[0] != 0.0, params[1] as usize);
    let emit_coordinate = |value: &str, len: &str| match fill_mode {
        0 if is_bilinear => value.into(),
        // TensorFlow rounds ties away from zero.
        0 => format!("select({value}, NAN, {value} == as_u32(-0.5))"),
        1 => format!("clamp_coordinate({value}, {value}, f32({len}))"),
        2 => format!("clamp_coordinate({value}, reflect_coordinate({value}, f32({len})), f32({len}))"),
        _ => format!("clamp_coordinate({value}, wrap_coordinate({value}, f32({len})), f32({len}))"),
    };
    let locate = format!(
        "let image_index = batch_index;
        let first = $load_vec4_1(batch_index * transform_stride);
        let second = $load_vec4_1(batch_index * transform_stride + 4u);
        let scale = apply_affine(vec3(second.zw, ONE), f32(output_x), f32(output_y));
        let projected_x = Div(apply_affine(first.xyz, f32(output_x), f32(output_y)), scale);
        let projected_y = Div(apply_affine(vec3(first.w, second.xy), f32(output_x), f32(output_y)), scale);
        let coordinates = select(vec2({}, {}), vec2(NAN), is_zero(scale));",
        emit_coordinate("projected_y", "height"),
        emit_coordinate("projected_x", "width")
    );
    let transforms = &step.inputs[1];
    let node = create_warp_node("Transform", step, &locate, is_bilinear, &params[2..])
        .with_input(transforms.id, step.size().saturating_mul(8))
        .with_uniforms([("transform_stride", if transforms.shape[0] == 1 { 0 } else { 8 })])
        // Reflection calls `Mod` on each axis.
        .with_iteration_count(if fill_mode == 2 { 64 } else { 1 });
    graph.add_node(node)
}
