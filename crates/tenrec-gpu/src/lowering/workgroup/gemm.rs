//! Matmuls, convolutions and their filter gradients as workgroup GEMMs.
//!
//! An output that is large enough to saturate the device is tiled through workgroup memory, with the largest tile that
//! does so. For a smaller one, the lanes of a workgroup split `k`. If a long `k` still leaves the device idle, it is
//! also split across workgroups, and a reduction adds the partial sums.

use super::gemm_operand::GemmOperand;
use super::lanes::{LaneLayout, emit_tree_reduction, round_down_to_power_of_two};
use crate::graph::{Node, NodeGraph, WorkgroupKernel};
use crate::limits::DeviceLimits;
use crate::lowering::operands::{AxisOperand, StridedValue};
use crate::lowering::reductions::lower_reduce;
use crate::lowering::tiling::{MAX_SPLIT_LEN, MatmulShape};
use crate::template::{Template, VectorWidth};
use tenrec_core::{NumberKind, ReduceOp};

/// The values of `k` in workgroup memory at a time, which `gemm_tiled.wgsl` assumes.
const SLICE_DEPTH: usize = 16;
/// A tile is used only if at least this fraction of what it computes is inside the output.
const MIN_TILE_UTILIZATION: f64 = 0.7;
/// The minimum range of `k` for a tile when it is split for occupancy, which amortizes the partial sums.
const MIN_TILED_SPLIT_LEN: usize = 256;
/// The same for one lane.
const MIN_LANE_SPLIT_LEN: usize = 64;
/// The minimum range of `k` for one lane in any case, which amortizes the barriers.
const MIN_LANE_LEN: usize = 8;
/// A product of at least [`MIN_PARALLEL_FLOPS`] starts this many invocations, even if that takes a second dispatch.
const MIN_INVOCATIONS: usize = 4096;
const MIN_PARALLEL_FLOPS: f64 = 2e6;

/// The rows and columns of the output that a workgroup computes, and those that each of its invocations does.
#[derive(Clone, Copy)]
struct WorkgroupTile {
    size: [usize; 2],
    register_size: [usize; 2],
}

/// From the most reuse to the least. Each has at least one invocation for each 4x4 block of a slice of its operands.
const TILES: [WorkgroupTile; 4] = [
    WorkgroupTile { size: [128, 128], register_size: [8, 8] },
    WorkgroupTile { size: [64, 64], register_size: [8, 4] },
    WorkgroupTile { size: [64, 32], register_size: [4, 4] },
    WorkgroupTile { size: [32, 32], register_size: [4, 4] },
];

/// Returns the number of tiles of `tile_size` in all the matrices of `shape`.
fn count_tiles(shape: &MatmulShape, tile_size: [usize; 2]) -> usize {
    shape.matrix_count().saturating_mul(shape.m.div_ceil(tile_size[0]) * shape.n.div_ceil(tile_size[1]))
}

impl WorkgroupTile {
    fn workgroup_size(&self) -> usize {
        self.size[0] / self.register_size[0] * self.size[1] / self.register_size[1]
    }

    fn is_usable(&self, limits: &DeviceLimits, shape: &MatmulShape) -> bool {
        let [rows, columns] = self.size;
        let padded_size = shape.m.next_multiple_of(rows) as f64 * shape.n.next_multiple_of(columns) as f64;
        self.workgroup_size() <= limits.max_workgroup_size()
            && 4 * SLICE_DEPTH * (rows + columns) <= limits.workgroup_memory_bytes
            && shape.k >= SLICE_DEPTH
            && shape.m as f64 * shape.n as f64 >= MIN_TILE_UTILIZATION * padded_size
    }

    /// Returns the largest tile that saturates the device with at most `max_split_count` splits of `k`, and those.
    fn select(limits: &DeviceLimits, shape: MatmulShape, max_split_count: usize) -> Option<(Self, MatmulShape)> {
        // Half as many invocations suffice, since each has many independent sums in flight.
        let min_invocations = limits.saturating_invocations.div_ceil(2);
        TILES.into_iter().filter(|tile| tile.is_usable(limits, &shape)).find_map(|tile| {
            let split_count = min_invocations.div_ceil(count_tiles(&shape, tile.size) * tile.workgroup_size());
            let split_shape = shape.with_split_count(split_count.max(shape.k.div_ceil(MAX_SPLIT_LEN)));
            (split_count <= max_split_count).then_some((tile, split_shape))
        })
    }

    fn emit_kernel(&self) -> Template {
        let ([rows, columns], [register_rows, register_columns]) =
            (self.size.map(|dim| dim / 4), self.register_size.map(|dim| dim / 4));
        Template::from_file(include_str!("gemm_tiled.wgsl"))
            .bind_constants(&[("ROW_BLOCKS", rows), ("COLUMN_BLOCKS", columns)])
            .bind_constants(&[("REGISTER_ROWS", register_rows), ("REGISTER_COLUMNS", register_columns)])
            .repeat_lines(&[("block", register_rows), ("m", 4), ("n", register_columns)])
    }
}

/// Returns the lanes for each tile of `tile_size`, and `shape` with its splits across workgroups.
fn select_lanes(
    limits: &DeviceLimits,
    shape: MatmulShape,
    tile_size: [usize; 2],
    rhs: &GemmOperand,
) -> (LaneLayout, MatmulShape) {
    let tile_count = count_tiles(&shape, tile_size);
    let lane_count = limits.saturating_invocations.div_ceil(tile_count).next_power_of_two();
    let lane_count = lane_count.min(round_down_to_power_of_two(shape.k / MIN_LANE_LEN));
    // Adjacent invocations load adjacent memory of the right operand: 64 bytes at least, and more if lanes are few.
    let max_stride = if rhs.is_k_contiguous { 1 } else { round_down_to_power_of_two(shape.n.div_ceil(4)) };
    let lane_stride = (limits.max_workgroup_size() / lane_count).clamp(4, 16).min(max_stride);
    let lane_count = lane_count.min(limits.max_workgroup_size() / lane_stride);
    let get_split_count = |min_invocations: usize, min_lane_len: usize| {
        min_invocations.div_ceil(tile_count * lane_count).min(shape.k / (lane_count * min_lane_len))
    };
    let min_invocations = if shape.count_flops() >= MIN_PARALLEL_FLOPS { MIN_INVOCATIONS } else { 0 };
    let split_count = get_split_count(limits.saturating_invocations, MIN_LANE_SPLIT_LEN)
        .max(get_split_count(2 * min_invocations, 4) * usize::from(tile_count * lane_count < min_invocations))
        .max(shape.k.div_ceil(lane_count * MAX_SPLIT_LEN));
    (LaneLayout { lane_count, lane_stride }, shape.with_split_count(split_count))
}

/// A GEMM that is not yet split.
struct Gemm<'a> {
    name: &'a str,
    shape: MatmulShape,
    operands: [GemmOperand; 2],
}

impl Gemm<'_> {
    fn store_width(&self) -> VectorWidth {
        VectorWidth::for_alignment(self.shape.n)
    }

    /// Returns `kernel` with the functions that load the operands and store the sums.
    fn link_kernel(&self, kernel: Template) -> Template {
        let stored_sums = if self.store_width() == VectorWidth::Vec4 { "sums" } else { "sums[component]" };
        kernel
            .append(&Template::from_file(include_str!("gemm.wgsl")).bind(&[("stored_sums", stored_sums)]))
            .append(&self.operands[0].emit_functions(0, self.shape.m))
            .append(&self.operands[1].emit_functions(1, self.shape.n))
    }

    fn create_tiled_node(&self, tile: WorkgroupTile, shape: MatmulShape) -> Node {
        let kernel = WorkgroupKernel {
            template: self.link_kernel(tile.emit_kernel()),
            workgroup_size: tile.workgroup_size(),
            workgroup_count: count_tiles(&shape, tile.size),
            store_width: self.store_width(),
        };
        let name = format!("{} {}x{}", self.name, tile.size[0], tile.size[1]);
        self.attach_operands(Node::workgroup(name, count_outputs(&shape), kernel), shape, tile.size)
    }

    fn create_lanes_node(&self, limits: &DeviceLimits) -> Node {
        let rows = if self.shape.m == 1 { 1 } else { 4 };
        let (lanes, shape) = select_lanes(limits, self.shape, [rows, 4], &self.operands[1]);
        let kernel = Template::from_file(include_str!("gemm_lanes.wgsl"))
            .bind_constants(&[("ROWS", rows)])
            .repeat_lines(&[("depth", 4), ("m", rows)])
            .append(&emit_tree_reduction("reduce_lanes", "add_partials"));
        let (name, tile_count) = (format!("{} {rows}x4", self.name), count_tiles(&shape, [rows, 4]));
        let node =
            lanes.create_node(name, count_outputs(&shape), self.link_kernel(kernel), tile_count, self.store_width());
        self.attach_operands(node, shape, [rows, 4])
    }

    /// Gives `node`, which computes the split `shape` in tiles of `tile_size`, its inputs and uniforms.
    fn attach_operands(&self, node: Node, shape: MatmulShape, tile_size: [usize; 2]) -> Node {
        let MatmulShape { batch, m, n, k, split_len } = shape;
        let (row_tiles, column_tiles) = (m.div_ceil(tile_size[0]), n.div_ceil(tile_size[1]));
        let count_loads =
            |outer_len, repeat_count| [outer_len, k, repeat_count].into_iter().fold(batch, usize::saturating_mul);
        let node = self.operands[0].attach_to(node, count_loads(m, column_tiles));
        self.operands[1]
            .attach_to(node, count_loads(n, row_tiles))
            .with_uniforms([("batch_size", batch), ("row_count", m), ("column_count", n), ("k_len", k)])
            .with_uniforms([("split_len", split_len), ("split_count", shape.split_count())])
            .with_uniforms([("row_tiles", row_tiles), ("column_tiles", column_tiles)])
            .with_flops(shape.count_flops())
    }
}

fn count_outputs(shape: &MatmulShape) -> usize {
    shape.matrix_count().saturating_mul(shape.m * shape.n)
}

/// Lowers the product of the left and the right of `operands`, with `name` in profiles. `shape` must not be split.
pub(in crate::lowering) fn lower_gemm(
    graph: &mut NodeGraph,
    limits: &DeviceLimits,
    name: &str,
    shape: MatmulShape,
    operands: [GemmOperand; 2],
) -> StridedValue {
    let gemm = Gemm { name, shape, operands };
    let tiling =
        [1, shape.k / MIN_TILED_SPLIT_LEN].into_iter().find_map(|max| WorkgroupTile::select(limits, shape, max));
    let node = match tiling {
        Some((tile, split_shape)) => gemm.create_tiled_node(tile, split_shape),
        None => gemm.create_lanes_node(limits),
    };
    let (inner, partial_count) = (shape.batch * shape.m * shape.n, node.len);
    let partial_sums = AxisOperand { id: graph.add_node(node), outer: 1, len: partial_count / inner, inner };
    StridedValue::contiguous(lower_reduce(graph, ReduceOp::Sum, NumberKind::Float, partial_sums), inner)
}
