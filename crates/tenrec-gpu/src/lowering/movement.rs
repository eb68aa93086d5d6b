//! Data movement: concatenation, padding, slice updates, gathers and resizes.

use super::operands::{AxisOperand, ImageShape, get_dims};
use crate::driver::MAX_INPUT_BUFFERS;
use crate::graph::{Node, NodeGraph};
use tenrec_core::Resize;
use tenrec_core::indices::Bounds;
use tenrec_core::plan::Operand;

/// Concatenates the rows of `inputs`, whose `inner` is 1, in a tree of nodes that each stay within the binding limit.
pub(super) fn lower_concat(graph: &mut NodeGraph, mut inputs: Vec<AxisOperand>) -> usize {
    while inputs.len() > 1 {
        let concatenate =
            |chunk: &[AxisOperand]| if let [only] = chunk { *only } else { add_concat_node(graph, chunk) };
        inputs = inputs.chunks(MAX_INPUT_BUFFERS).map(concatenate).collect();
    }
    inputs[0].id
}

fn add_concat_node(graph: &mut NodeGraph, inputs: &[AxisOperand]) -> AxisOperand {
    let widths = || inputs.iter().map(|input| input.len);
    let output = AxisOperand { len: widths().sum(), ..inputs[0] };
    let emit_load = |index| format!("return $load_{index}(row * width{index} + column);");
    let mut source = "let row = i / width;\nvar column = i - row * width;\n".to_owned();
    for index in 0..inputs.len() - 1 {
        source += &format!("if (column < width{index}) {{ {} }}\ncolumn -= width{index};\n", emit_load(index));
    }
    source += &emit_load(inputs.len() - 1);
    let node = Node::per_element("Concat", output.element_count(), source, widths().all(|len| len.is_multiple_of(4)))
        .with_uniforms([("width", output.len)])
        .with_uniforms(widths().enumerate().map(|(index, width)| (format!("width{index}"), width)));
    let node = inputs.iter().fold(node, |node, input| node.with_input(input.id, input.element_count()));
    AxisOperand { id: graph.add_node(node), ..output }
}

/// One axis of a pad, in elements.
struct PadAxis {
    before: usize,
    input_len: usize,
    output_len: usize,
}

/// Returns the axes of a pad, with each unpadded axis merged into the axis outside it.
fn merge_pad_axes(input_shape: &[usize], before: &[usize], output_shape: &[usize]) -> Vec<PadAxis> {
    let mut axes = Vec::<PadAxis>::new();
    for ((&input_len, &before), &output_len) in input_shape.iter().zip(before).zip(output_shape) {
        match axes.last_mut() {
            Some(outer) if input_len == output_len => {
                outer.before *= input_len;
                outer.input_len *= input_len;
                outer.output_len *= input_len;
            }
            _ => axes.push(PadAxis { before, input_len, output_len }),
        }
    }
    axes
}

/// Pads the value `input_id` from `input_shape` to `output_shape` with the bits `fill`.
pub(super) fn lower_pad(
    graph: &mut NodeGraph,
    input_id: usize,
    input_shape: &[usize],
    before: &[usize],
    fill: u32,
    output_shape: &[usize],
) -> usize {
    let axes = merge_pad_axes(input_shape, before, output_shape);
    let (mut source, mut uniforms) = ("var index = i;\nvar offset = 0u;\nvar stride = 1u;\n".to_owned(), Vec::new());
    for (axis, &PadAxis { before, input_len, output_len }) in axes.iter().enumerate().rev() {
        let sizes = [("before", before), ("input_len", input_len), ("output_len", output_len)];
        uniforms.extend(sizes.map(|(name, value)| (format!("{name}{axis}"), value)));
        source += &format!(
            "let position{axis} = index % output_len{axis} - before{axis};
            if (position{axis} >= input_len{axis}) {{ return $u32(fill); }}
            index /= output_len{axis};
            offset += position{axis} * stride;
            stride *= input_len{axis};\n"
        );
    }
    let PadAxis { before, input_len, output_len } = axes[axes.len() - 1];
    let is_vectorizable = [before, input_len, output_len].iter().all(|size| size.is_multiple_of(4));
    let node =
        Node::per_element("Pad", output_shape.iter().product(), source + "return $load_0(offset);", is_vectorizable)
            .with_input(input_id, graph.lens[input_id])
            .with_uniforms(uniforms)
            .with_uniforms([("fill", fill as usize)]);
    graph.add_node(node)
}

/// Copies `base`, with `update` along the middle axis from the int32 scalar `offset_id`. It never runs in place, since a
/// fragment shader cannot read its own output.
pub(super) fn lower_update_slice(
    graph: &mut NodeGraph,
    base: AxisOperand,
    update: AxisOperand,
    offset_id: usize,
) -> usize {
    let source = "let offset = u32(clamp(as_i32($load_scalar_2(0u)), 0, as_i32(len - update_len)));
        let slice_index = i / inner;
        let row = slice_index / len;
        let position = slice_index - row * len - offset;
        if (position >= update_len) { return $load_0(i); }
        return $load_1((row * update_len + position - slice_index) * inner + i);";
    let len = base.element_count();
    let node = Node::per_element("UpdateSlice", len, source, base.inner.is_multiple_of(4))
        .with_input(base.id, len)
        .with_input(update.id, update.element_count())
        .with_input(offset_id, len)
        .with_uniforms([("len", base.len), ("update_len", update.len), ("inner", base.inner)]);
    graph.add_node(node)
}

pub(super) fn lower_gather(graph: &mut NodeGraph, x: &Operand, indices: &Operand) -> usize {
    let ([batch, outer, len, inner], [_, index_count]) = (get_dims(&x.shape), get_dims(&indices.shape));
    let source = "let slice_index = i / inner;
        let row = slice_index / index_count;
        let index = $load_scalar_1(row / outer * index_count + slice_index - row * index_count);
        if (index >= len) { return $u32(); }
        return $load_0((row * len + index - slice_index) * inner + i);";
    let output_len = batch * outer * index_count * inner;
    let node = Node::per_element("Gather", output_len, source, inner.is_multiple_of(4))
        .with_input(x.id, output_len)
        .with_input(indices.id, output_len)
        .with_uniforms([("outer", outer), ("len", len), ("inner", inner), ("index_count", index_count)]);
    graph.add_node(node)
}

/// Returns the value with the row-major offset of each tuple of `bounds.len()` elements of the value `indices_id`.
/// It does not check that they are within `bounds`.
pub(super) fn lower_flat_offsets(graph: &mut NodeGraph, indices_id: usize, bounds: &[Bounds]) -> usize {
    let (rank, index_count) = (bounds.len(), graph.lens[indices_id]);
    if rank == 1 {
        return indices_id;
    }
    let append_axis = |offset, axis| format!("({offset}) * dim{axis} + $load_0({rank}u * i + {axis}u)");
    let source = format!("return {};", (1..rank).fold(format!("$load_0({rank}u * i)"), append_axis));
    let dims = (1..rank).map(|axis| (format!("dim{axis}"), bounds[axis][1].wrapping_add(1) as usize));
    let node = Node::per_element("FlattenIndices", index_count / rank, source, false);
    graph.add_node(node.with_input(indices_id, index_count).with_uniforms(dims))
}

/// Defines the `center` of output element `i` in input coordinates. Each `vec2` is `(y, x)`.
const RESIZE_COORDINATES: &str = "let pixel = i / channels;
    let output_row = pixel / output_width;
    let batch_index = output_row / output_height;
    let origin = batch_index * height * width * channels + i - pixel * channels;
    let strides = vec2(width * channels, channels);
    let max_position = vec2(f32(height - 1u), f32(width - 1u));
    let output_position = vec2(f32(output_row - batch_index * output_height), f32(pixel - output_row * output_width));
    let center = (output_position + as_f32(center_offset)) * vec2(as_f32(scale_y), as_f32(scale_x));";

const SAMPLE_BILINEAR: &str = "let position = center - as_f32(center_offset);
    let low = vec2<u32>(clamp(floor(position), vec2(0.0), max_position)) * strides;
    let high = vec2<u32>(clamp(ceil(position), vec2(0.0), max_position)) * strides;
    let weight = position - floor(position);
    let top_left = $as_f32($load_0(origin + low.x + low.y));
    let bottom_left = $as_f32($load_0(origin + high.x + low.y));
    let top = top_left + ($as_f32($load_0(origin + low.x + high.y)) - top_left) * weight.y;
    let bottom = bottom_left + ($as_f32($load_0(origin + high.x + high.y)) - bottom_left) * weight.y;
    return $as_u32(top + (bottom - top) * weight.x);";

fn emit_nearest_sample(position: &str) -> String {
    format!(
        "let nearest = vec2<u32>(min({position}, max_position)) * strides;
        return $load_0(origin + nearest.x + nearest.y);"
    )
}

/// Resamples the image `x` to `output`, with the arithmetic of [`Resize::get_sample`].
pub(super) fn lower_resize(graph: &mut NodeGraph, resize: Resize, x: &Operand, output: ImageShape) -> usize {
    let (input, len) = (ImageShape::new(&x.shape), output.element_count());
    let sample = match (resize.bilinear, resize.align_corners) {
        (true, _) => SAMPLE_BILINEAR.into(),
        // WGSL's `round` rounds ties to even, but TensorFlow rounds them up.
        (false, true) => emit_nearest_sample("floor(center) + step(vec2(0.5), center - floor(center))"),
        (false, false) => emit_nearest_sample("center"),
    };
    let float_uniforms = [
        ("center_offset", resize.center_offset()),
        ("scale_y", resize.get_scale(input.height, output.height)),
        ("scale_x", resize.get_scale(input.width, output.width)),
    ];
    let source = format!("{RESIZE_COORDINATES}\n{sample}");
    let node = Node::per_element("Resize", len, source, input.channels.is_multiple_of(4))
        .with_input(x.id, len.saturating_mul(if resize.bilinear { 4 } else { 1 }))
        .with_uniforms([("height", input.height), ("width", input.width), ("channels", input.channels)])
        .with_uniforms([("output_height", output.height), ("output_width", output.width)])
        .with_uniforms(float_uniforms.map(|(name, value)| (name, value.to_bits() as usize)));
    graph.add_node(node)
}
