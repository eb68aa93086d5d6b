//! Register tiling and split-K for matmul and for convolutions, which are implicit matmuls.
//!
//! The output is `split_count * batch` matrices, each with its rows padded to whole `vec4`s. An invocation accumulates
//! a [`TileSize`] of one matrix. The kernel's template receives `matrix_index`, `row$m` and `column$n`, and adds to the
//! `vec4<f32>` variables `sum$m$n`.
//!
//! Each row of a fragment's tile goes to another layer, so they are equally spaced over the whole output. To keep them
//! in one matrix, the matrices are *interleaved*: stored as `[m, matrix_count, n]`.

use super::operands::{AxisOperand, StridedValue};
use super::reductions::lower_reduce;
use crate::driver::ShaderStage;
use crate::graph::{Node, NodeGraph, NodeKind, TiledKernel};
use crate::limits::DeviceLimits;
use crate::template::Template;
use tenrec_core::{Layout, NumberKind, ReduceOp};

/// The largest tile is used only if it leaves this many invocations, to keep the GPU occupied.
const MIN_LARGE_TILE_INVOCATIONS: usize = 1 << 15;
/// In a large matrix, consecutive invocations cover this many row tiles before the next column tile. Fewer would
/// share fewer loads of the right operand in the cache, and more would share fewer of the left.
const ROW_GROUP_SIZE: usize = 8;
/// The maximum range of `k` for one invocation, which bounds rounding error and the duration of a shader.
pub(super) const MAX_SPLIT_LEN: usize = 8192;
/// An output with fewer `vec4`s than this leaves most of a GPU idle, so a long `k` is split further.
const MIN_OCCUPYING_VEC4_COUNT: usize = 4096;
/// The range of `k` for one invocation in that case, which applies if `k` is at least 4 times as long.
const OCCUPANCY_SPLIT_LEN: usize = 512;

/// On a hardware GPU, a fragment shader's `k` is split until it has this many fragments,
const MIN_FRAGMENT_COUNT: usize = 8192;
/// but not into shorter ranges than this, which amortize the partial sums.
const MIN_FRAGMENT_SPLIT_LEN: usize = 64;
/// A software driver needs only enough fragments for its threads.
const MIN_SOFTWARE_FRAGMENT_COUNT: usize = 128;
/// With a shorter `k`, the fetches that a taller tile saves do not amortize a copy or a longer compilation.
const MIN_TALL_TILE_K: usize = 16;
/// A fragment has 8 rows only in a matrix of this many, so that few of them are padding.
const MIN_ROWS_FOR_8_LAYERS: usize = 32;

/// The part of a matrix that one invocation accumulates in registers.
#[derive(Clone, Copy)]
struct TileSize {
    rows: usize,
    vec4_columns: usize,
}

/// Which loads the outputs of a tile share.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoadSharing {
    /// Rows share the right operand, and columns share the left operand, as in a matmul.
    RowsAndColumns,
    /// Only rows share loads, as in a depthwise convolution, so a wider tile gains nothing.
    Rows,
    /// A tile is one `vec4`, to start as many invocations as possible.
    None,
}

/// The sizes of `batch` products of `[m, k]` and `[k, n]` matrices.
#[derive(Clone, Copy)]
pub(super) struct MatmulShape {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// The range of `k` that one invocation sums. If it is less than `k`, a reduction adds the partial sums.
    pub split_len: usize,
}

impl MatmulShape {
    /// One product, without split-K.
    pub fn new(m: usize, n: usize, k: usize) -> MatmulShape {
        MatmulShape { batch: 1, m, n, k, split_len: k }
    }

    /// Splits `k` if it is too long for one invocation or the output is small.
    pub fn with_split_k(self, graph: &NodeGraph) -> MatmulShape {
        let is_small = self.batch * self.m * self.vec4_columns() < MIN_OCCUPYING_VEC4_COUNT;
        let max_len = if is_small && self.k >= 4 * OCCUPANCY_SPLIT_LEN { OCCUPANCY_SPLIT_LEN } else { MAX_SPLIT_LEN };
        let fragment_count = self.batch * self.m.div_ceil(4) * self.vec4_columns();
        let occupancy_split_count = match (graph.stage, graph.limits.is_software) {
            (ShaderStage::Fragment, false) => {
                (MIN_FRAGMENT_COUNT / fragment_count).min(self.k / MIN_FRAGMENT_SPLIT_LEN)
            }
            _ => 1,
        };
        self.with_split_count(self.k.div_ceil(max_len).max(occupancy_split_count))
    }

    /// Divides `k` into at most `split_count` ranges, whose length is a multiple of 4.
    pub fn with_split_count(self, split_count: usize) -> MatmulShape {
        MatmulShape { split_len: self.k.div_ceil(split_count).next_multiple_of(4), ..self }
    }

    pub fn count_flops(&self) -> f64 {
        [self.batch, self.m, self.n, self.k].iter().fold(2.0, |flops, &dim| flops * dim as f64)
    }

    pub fn split_count(&self) -> usize {
        self.k.div_ceil(self.split_len)
    }

    pub fn matrix_count(&self) -> usize {
        self.split_count() * self.batch
    }

    fn vec4_columns(&self) -> usize {
        self.n.div_ceil(4)
    }

    fn is_interleaved(&self, graph: &NodeGraph) -> bool {
        graph.stage == ShaderStage::Fragment && self.matrix_count() > 1 && self.m >= 4 && self.k >= MIN_TALL_TILE_K
    }

    /// Whether a fragment of 8 rows, which fetches a quarter fewer texels than two of 4, leaves enough fragments.
    fn suits_8_layers(&self, limits: &DeviceLimits) -> bool {
        let fragment_count = self.matrix_count() * (self.m / 8) * self.vec4_columns();
        limits.max_draw_buffers >= 8
            && self.m >= MIN_ROWS_FOR_8_LAYERS
            && self.k >= MIN_TALL_TILE_K
            && fragment_count >= if limits.is_software { MIN_SOFTWARE_FRAGMENT_COUNT } else { MIN_FRAGMENT_COUNT }
    }

    fn select_tile_size(&self, graph: &NodeGraph, sharing: LoadSharing) -> TileSize {
        let rows = if self.m >= 4 { 4 } else { 1 };
        let output_vec4_count = self.matrix_count() * self.m * self.vec4_columns();
        let (rows, vec4_columns) = match graph.stage {
            _ if sharing == LoadSharing::None => (1, 1),
            ShaderStage::Fragment if self.matrix_count() > 1 && !self.is_interleaved(graph) => (1, 1),
            ShaderStage::Fragment if sharing != LoadSharing::Rows && self.suits_8_layers(&graph.limits) => (8, 1),
            ShaderStage::Fragment => (rows, 1),
            ShaderStage::Compute if sharing == LoadSharing::Rows || self.vec4_columns() < 2 => (rows, 1),
            ShaderStage::Compute if self.m >= 64 && output_vec4_count >= 16 * MIN_LARGE_TILE_INVOCATIONS => (8, 2),
            ShaderStage::Compute => (rows, 2),
        };
        TileSize { rows, vec4_columns }
    }

    /// Creates the node in which each invocation runs the template `accumulation` for its tile.
    pub fn create_tiled_node(&self, graph: &NodeGraph, name: &str, sharing: LoadSharing, accumulation: &str) -> Node {
        let tile = self.select_tile_size(graph, sharing);
        let (row_tiles, column_tiles) = (self.m.div_ceil(tile.rows), self.vec4_columns().div_ceil(tile.vec4_columns));
        let groups_rows = graph.stage == ShaderStage::Compute
            && row_tiles >= 8 * ROW_GROUP_SIZE
            && column_tiles >= 4 * ROW_GROUP_SIZE;
        let order = match (self.is_interleaved(graph), groups_rows) {
            (true, _) => &INTERLEAVED_ORDER,
            (false, true) => &ROW_GROUP_ORDER,
            (false, false) => &ROW_MAJOR_ORDER,
        };
        let row_group_size = if groups_rows { ROW_GROUP_SIZE } else { 1 };
        let row_tiles = row_tiles.next_multiple_of(row_group_size);
        let kernel = TiledKernel {
            template: emit_tile(accumulation, self.matrix_count() > 1, order)
                .repeat_lines(&[("m", tile.rows), ("n", tile.vec4_columns)]),
            vec4_count: tile.rows * tile.vec4_columns,
            invocation_count: self.matrix_count() * row_tiles * column_tiles,
        };
        let len = [self.m, self.vec4_columns(), 4].into_iter().fold(self.matrix_count(), usize::saturating_mul);
        Node::new(name, len, NodeKind::Tiled(kernel))
            .with_uniforms([
                ("row_count", self.m),
                ("vec4_columns", self.vec4_columns()),
                ("matrix_count", self.matrix_count()),
            ])
            .with_uniforms([
                ("row_tiles", row_tiles),
                ("column_tiles", column_tiles),
                ("row_group_size", row_group_size),
            ])
            .with_flops(self.count_flops())
    }

    /// Adds the tiled `node` and the reduction of its splits, and returns the result without the padding of its rows.
    pub fn add_tiled_node(&self, graph: &mut NodeGraph, node: Node) -> StridedValue {
        let (len, row_len) = (self.split_count(), 4 * self.vec4_columns());
        let (outer, batch_stride, row_stride) = match self.is_interleaved(graph) {
            true => (self.m, row_len, self.batch * row_len),
            false => (1, self.m * row_len, row_len),
        };
        let inner = node.len / (outer * len);
        let partial_sums = AxisOperand { id: graph.add_node(node), outer, len, inner };
        StridedValue {
            id: lower_reduce(graph, ReduceOp::Sum, NumberKind::Float, partial_sums),
            layout: Layout::new(0, [(self.batch, batch_stride as isize), (self.m, row_stride as isize), (self.n, 1)]),
        }
    }
}

/// The WGSL that assigns the tiles to invocations.
struct TileOrder {
    /// The expression for `matrix_index`, if there are several matrices.
    matrix_index: &'static str,
    /// The statements that define the tile's `first_row` and `first_vec4`.
    origin: &'static str,
    /// The expression for the index of `row$m` among the rows of the output.
    stored_row: &'static str,
}

const ROW_MAJOR_ORDER: TileOrder = TileOrder {
    matrix_index: "invocation_index / (row_tiles * column_tiles)",
    origin: "let tile_index = invocation_index - matrix_index * row_tiles * column_tiles;
        let first_row = tile_index / column_tiles;
        let first_vec4 = tile_index - first_row * column_tiles;",
    stored_row: "matrix_index * row_count + row$m",
};

const ROW_GROUP_ORDER: TileOrder = TileOrder {
    origin: "let tile_index = invocation_index - matrix_index * row_tiles * column_tiles;
        let row_group = tile_index / (row_group_size * column_tiles);
        let first_vec4 = (tile_index - row_group * row_group_size * column_tiles) / row_group_size;
        let first_row = tile_index - (row_group * (column_tiles - 1u) + first_vec4) * row_group_size;",
    ..ROW_MAJOR_ORDER
};

const INTERLEAVED_ORDER: TileOrder = TileOrder {
    matrix_index: "invocation_index / column_tiles % matrix_count",
    origin: "let first_row = invocation_index / (matrix_count * column_tiles);
        let first_vec4 = invocation_index - (first_row * matrix_count + matrix_index) * column_tiles;",
    stored_row: "row$m * matrix_count + matrix_index",
};

/// Wraps `accumulation` in the statements that locate a tile and return its sums. The rows of a tile are `row_tiles`
/// apart and its `vec4` columns are `column_tiles` apart, so that adjacent invocations access adjacent memory.
fn emit_tile(accumulation: &str, has_several_matrices: bool, order: &TileOrder) -> Template {
    let (matrix_index, origin) = (if has_several_matrices { order.matrix_index } else { "0u" }, order.origin);
    let offset = format!("({}) * vec4_columns + (column$n >> 2u)", order.stored_row);
    Template::from(format!(
        "let matrix_index = {matrix_index};
        {origin}
        let row$m = first_row + u32($m) * row_tiles;
        let column$n = 4u * (first_vec4 + u32($n) * column_tiles);
        var sum$m$n = vec4<f32>();
        {accumulation}
        let tile_values = array(
            $as_u32(sum$m$n),
        );
        let tile_offsets = array(
            select(NO_INDEX, {offset}, (row$m < row_count) & (column$n < 4u * vec4_columns)),
        );"
    ))
}
