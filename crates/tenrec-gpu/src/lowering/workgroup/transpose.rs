//! Strided copies that change which axis is contiguous.

use crate::graph::{Node, NodeGraph, WorkgroupKernel};
use crate::lowering::offsets::OffsetExpression;
use crate::lowering::operands::StridedValue;
use crate::template::{Template, VectorWidth};
use tenrec_core::Layout;

/// The side of a tile, which `transpose.wgsl` assumes.
const TILE_SIDE: usize = 32;
/// With a shorter axis, too much of each tile would be empty.
const MIN_AXIS_LEN: usize = 16;

/// Adds a node that copies `x` and returns its value id, if `x` is a transposition that is large enough for tiles.
/// A smaller one stays in the cache, so it is better fused into its consumer.
pub(in crate::lowering) fn try_lower_transpose(graph: &mut NodeGraph, x: &StridedValue) -> Option<usize> {
    let limits = graph.get_workgroup_limits()?;
    let (columns, outer_axes) = x.layout.axes().split_last()?;
    let row_axis = outer_axes.iter().position(|axis| axis.stride == 1)?;
    let (row_count, len) = (outer_axes[row_axis].len, x.layout.size());
    if columns.stride.abs() <= 1 || row_count.min(columns.len) < MIN_AXIS_LEN || len < limits.saturating_invocations {
        return None;
    }
    let get_output_stride = |index: usize| x.layout.axes()[index + 1..].iter().map(|axis| axis.len).product::<usize>();
    let batch_axes = || outer_axes.iter().enumerate().filter(|&(index, _)| index != row_axis);
    let input_layout = Layout::new(x.layout.offset(), batch_axes().map(|(_, axis)| (axis.len, axis.stride)));
    let output_layout = Layout::new(0, batch_axes().map(|(index, axis)| (axis.len, get_output_stride(index) as isize)));
    let mut uniforms = Vec::new();
    let [input_offset, output_offset] =
        [&input_layout, &output_layout].map(|layout| OffsetExpression::new(layout, &mut uniforms).emit("matrix_index"));
    let (row_tiles, column_tiles) = (row_count.div_ceil(TILE_SIDE), columns.len.div_ceil(TILE_SIDE));
    let kernel = WorkgroupKernel {
        template: Template::from_file(include_str!("transpose.wgsl"))
            .bind(&[("input_offset", &input_offset), ("output_offset", &output_offset)]),
        workgroup_size: limits.max_workgroup_size(),
        workgroup_count: input_layout.size() * row_tiles * column_tiles,
        store_width: VectorWidth::Scalar,
    };
    let node = Node::workgroup("Transpose", len, kernel)
        .with_input(graph.rematerialize(x.id), len)
        .with_uniforms([("row_count", row_count), ("column_count", columns.len)])
        .with_uniforms([("row_tiles", row_tiles), ("column_tiles", column_tiles)])
        .with_uniforms([("input_stride", columns.stride as usize), ("output_stride", get_output_stride(row_axis))])
        .with_uniforms(uniforms);
    Some(graph.add_node(node))
}
