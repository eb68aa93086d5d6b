//! Depthwise convolution with reuse of the input between the windows of a row.

use crate::graph::{Node, WorkgroupKernel};
use crate::limits::DeviceLimits;
use crate::lowering::window::WindowGeometry;
use crate::template::{Template, VectorWidth};

const WORKGROUP_SIZE: usize = 128;
/// A row of the window is unrolled, so a wider one would take too many registers.
const MAX_WINDOW_WIDTH: usize = 7;
/// The output pixels for one invocation, from the most reuse to the least.
const TILE_WIDTHS: [usize; 2] = [4, 2];

/// Creates the node that convolves with the value `filter_id`, if the channels are whole `vec4`s and the window is small.
pub(in crate::lowering) fn try_create_depthwise_node(
    limits: &DeviceLimits,
    geometry: WindowGeometry,
    filter_id: usize,
) -> Option<Node> {
    let WindowGeometry { window, output, .. } = geometry;
    if !output.channels.is_multiple_of(4) || window.x.size > MAX_WINDOW_WIDTH || window.y.size > MAX_WINDOW_WIDTH.pow(2)
    {
        return None;
    }
    let output_row_count = output.batch * output.height;
    let count_invocations = |tile_width| output_row_count * output.width.div_ceil(tile_width) * (output.channels / 4);
    let do_windows_overlap = window.x.dilation == 1 && window.x.stride < window.x.size && window.x.stride <= 2;
    let is_usable = |&tile_width: &usize| {
        do_windows_overlap
            && tile_width <= output.width
            && count_invocations(tile_width) >= limits.saturating_invocations
    };
    let (tile_width, stride) = TILE_WIDTHS.into_iter().find(is_usable).map_or((1, 0), |width| (width, window.x.stride));
    let column_count = (tile_width - 1) * stride + window.x.size;
    let kernel = WorkgroupKernel {
        template: Template::from_file(include_str!("depthwise.wgsl"))
            .bind_constants(&[("TILE_WIDTH", tile_width), ("STRIDE", stride)])
            .repeat_lines(&[("column", column_count), ("m", tile_width), ("n", window.x.size)]),
        workgroup_size: WORKGROUP_SIZE,
        workgroup_count: count_invocations(tile_width).div_ceil(WORKGROUP_SIZE),
        store_width: VectorWidth::Vec4,
    };
    let count_loads = |columns: usize| count_invocations(tile_width).saturating_mul(4 * window.y.size * columns);
    let node = Node::workgroup(format!("Depthwise {tile_width}x4"), output.element_count(), kernel)
        .with_input(geometry.input_id, count_loads(column_count))
        .with_input(filter_id, count_loads(window.x.size))
        .with_uniforms(geometry.uniforms())
        .with_uniforms([("window_height", window.y.size), ("output_row_count", output_row_count)])
        .with_uniforms([("tiles_per_row", output.width.div_ceil(tile_width))])
        .with_flops(2.0 * output.element_count() as f64 * geometry.tap_count() as f64);
    Some(node)
}
