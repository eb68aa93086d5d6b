//! Matrix multiplication, and the inner loop that convolutions share with it.
//!
//! The left operand is input 0. Element `k` of `row$m` is at `lhs_offset$m + k * lhs_k_stride`. The right operand is
//! input 1. Element `k` of `column$n` is at `rhs_offset$n + k * rhs_k_stride`, and columns are `rhs_n_stride` apart.

use super::operands::{StridedValue, get_dims};
use super::tiling::{LoadSharing, MatmulShape};
use super::workgroup::gemm::lower_gemm;
use super::workgroup::gemm_operand::GemmOperand;
use crate::graph::NodeGraph;
use tenrec_core::plan::Operand;

/// A batch of matrices. `rows` and `columns` are its dimensions after any transposition.
#[derive(Clone, Copy)]
pub(super) struct MatrixOperand {
    pub id: usize,
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    /// Whether each matrix is stored in column-major order.
    pub is_transposed: bool,
}

impl MatrixOperand {
    pub fn new(operand: &Operand, is_transposed: bool) -> MatrixOperand {
        let [batch, outer, inner] = get_dims(&operand.shape);
        let (rows, columns) = if is_transposed { (inner, outer) } else { (outer, inner) };
        MatrixOperand { id: operand.id, batch, rows, columns, is_transposed }
    }

    pub fn row_major(id: usize, rows: usize, columns: usize) -> MatrixOperand {
        MatrixOperand { id, batch: 1, rows, columns, is_transposed: false }
    }

    /// The distance between matrices in elements. A single matrix is broadcast.
    fn batch_stride(&self) -> usize {
        if self.batch == 1 { 0 } else { self.rows * self.columns }
    }

    fn row_stride(&self) -> usize {
        if self.is_transposed { 1 } else { self.columns }
    }

    fn column_stride(&self) -> usize {
        if self.is_transposed { self.rows } else { 1 }
    }
}

/// Along which axis the right operand can be loaded as `vec4`s.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RhsLayout {
    Vec4AlongN,
    /// It is transposed. The loads are `vec4`s only if the loop takes 4 values of `k` at a time.
    Vec4AlongK,
    Unaligned,
}

impl RhsLayout {
    pub fn row_major(column_count: usize) -> RhsLayout {
        if column_count.is_multiple_of(4) { RhsLayout::Vec4AlongN } else { RhsLayout::Unaligned }
    }

    /// Returns the expression for the four columns from `column$n` at the WGSL expression `k`.
    pub fn emit_row_load(self, k: &str) -> String {
        let offset = format!("rhs_offset$n + {k} * rhs_k_stride");
        if self == RhsLayout::Vec4AlongN {
            format!("$as_f32($load_1({offset}))")
        } else {
            emit_strided_load(1, &offset, "rhs_n_stride")
        }
    }
}

/// Returns the comma-separated results of `emit_lane` for lanes 0 to 3.
fn emit_lanes(emit_lane: impl Fn(usize) -> String) -> String {
    [0, 1, 2, 3].map(emit_lane).join(", ")
}

/// Returns the expression for a `vec4<f32>` of the elements of input `input_index` that are `stride` apart from `offset`.
pub(super) fn emit_strided_load(input_index: usize, offset: &str, stride: &str) -> String {
    let lanes = emit_lanes(|lane| format!("$load_scalar_{input_index}({offset} + {lane}u * {stride})"));
    format!("$as_f32(vec4({lanes}))")
}

/// The body of the loop over `k`.
pub(super) struct InnerLoop {
    /// The values of `k` in one iteration: 1, or 4 if the left operand is aligned and contiguous along `k`.
    pub k_step: usize,
    pub rhs_layout: RhsLayout,
    /// Whether the left operand counts as zero unless `is_inside$m`, as the padding of a convolution does.
    pub is_lhs_padded: bool,
}

impl InnerLoop {
    /// Returns the statements that add the products for one iteration to `sum$m$n`.
    pub fn emit(&self) -> String {
        let (load, zero) = match self.k_step {
            1 => ("as_f32($load_scalar_0(lhs_offset$m + k * lhs_k_stride))", "0.0"),
            _ => ("$as_f32($load_0(lhs_offset$m + k))", "vec4<f32>()"),
        };
        let lhs = if self.is_lhs_padded { format!("select({zero}, {load}, is_inside$m)") } else { load.into() };
        let emit_column = |lane| format!("$as_f32($load_1(rhs_offset$n + k + {lane}u * rhs_n_stride))");
        let emit_row = |lane| self.rhs_layout.emit_row_load(&format!("(k + {lane}u)"));
        let (rhs, product) = match (self.k_step, self.rhs_layout) {
            (1, layout) => (layout.emit_row_load("k"), "lhs$m * rhs$n"),
            (_, RhsLayout::Vec4AlongK) => (format!("mat4x4({})", emit_lanes(emit_column)), "lhs$m * rhs$n"),
            _ => (format!("mat4x4({})", emit_lanes(emit_row)), "rhs$n * lhs$m"),
        };
        format!("let rhs$n = {rhs};\nlet lhs$m = {lhs};\nsum$m$n += {product};")
    }
}

/// Lowers the product of `lhs` and `rhs`, with `name` in profiles.
pub(super) fn lower_matmul(
    graph: &mut NodeGraph,
    name: &str,
    mut lhs: MatrixOperand,
    rhs: MatrixOperand,
) -> StridedValue {
    if rhs.batch == 1 && !lhs.is_transposed {
        lhs = MatrixOperand::row_major(lhs.id, lhs.batch * lhs.rows, lhs.columns);
    }
    let shape = MatmulShape { batch: lhs.batch.max(rhs.batch), ..MatmulShape::new(lhs.rows, rhs.columns, lhs.columns) };
    if let Some(limits) = graph.get_workgroup_limits() {
        let operands = [
            GemmOperand::dense(lhs.id, [shape.m, shape.k], !lhs.is_transposed, lhs.batch_stride()),
            GemmOperand::dense(rhs.id, [shape.n, shape.k], rhs.is_transposed, rhs.batch_stride()),
        ];
        return lower_gemm(graph, &limits, name, shape, operands);
    }
    let shape = shape.with_split_k(graph);
    let k_step = if !lhs.is_transposed && shape.k.is_multiple_of(4) { 4 } else { 1 };
    let rhs_layout = if rhs.is_transposed { RhsLayout::Vec4AlongK } else { RhsLayout::row_major(shape.n) };
    let accumulation = format!(
        "let split_index = {};
        let batch_index = matrix_index - split_index * batch_size;
        let lhs_offset$m = batch_index * lhs_batch_stride + row$m * lhs_m_stride;
        let rhs_offset$n = batch_index * rhs_batch_stride + column$n * rhs_n_stride;
        let k_end = min(k_len, (split_index + 1u) * split_len);
        for (var k = split_index * split_len; k < k_end; k += {k_step}u) {{\n{}\n}}",
        if shape.split_count() > 1 { "matrix_index / batch_size" } else { "0u" },
        InnerLoop { k_step, rhs_layout, is_lhs_padded: false }.emit()
    );
    let node = shape
        .create_tiled_node(graph, name, LoadSharing::RowsAndColumns, &accumulation)
        .with_input(lhs.id, 0)
        .with_input(rhs.id, 0)
        .with_uniforms([("k_len", shape.k), ("split_len", shape.split_len), ("batch_size", shape.batch)])
        .with_uniforms([("lhs_batch_stride", lhs.batch_stride()), ("rhs_batch_stride", rhs.batch_stride())])
        .with_uniforms([("lhs_m_stride", lhs.row_stride()), ("lhs_k_stride", lhs.column_stride())])
        .with_uniforms([("rhs_k_stride", rhs.row_stride()), ("rhs_n_stride", rhs.column_stride())])
        .with_iteration_count(shape.split_len);
    shape.add_tiled_node(graph, node)
}
