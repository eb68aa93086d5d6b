//! The operands of a workgroup GEMM: dense matrices, or the patches of an image for an implicit GEMM.

use crate::graph::Node;
use crate::lowering::window::WindowGeometry;
use crate::template::Template;

/// How the rows and the columns of a matrix map to the elements of a value. Columns are adjacent in memory.
#[derive(Clone, Copy)]
pub(in crate::lowering) enum MatrixStorage {
    /// Row-major matrices. `batch_stride` is in elements, and is 0 to broadcast one matrix.
    Dense { row_len: usize, batch_stride: usize },
    /// A row for each output pixel, with a column for each tap and input channel.
    Patches(WindowGeometry),
}

#[derive(Clone, Copy)]
pub(in crate::lowering) struct GemmOperand {
    pub id: usize,
    pub storage: MatrixStorage,
    /// Whether `k` indexes the columns of `storage`, and not its rows.
    pub is_k_contiguous: bool,
}

/// The suffix of the WGSL names of each operand, indexed as the node's inputs.
const SIDES: [&str; 2] = ["lhs", "rhs"];

impl GemmOperand {
    /// The patches of the input image of `geometry`.
    pub fn patches(geometry: WindowGeometry, is_k_contiguous: bool) -> GemmOperand {
        GemmOperand { id: geometry.input_id, storage: MatrixStorage::Patches(geometry), is_k_contiguous }
    }

    /// The value `id` as matrices of `[outer_len, k]` if `is_k_contiguous`, and otherwise of `[k, outer_len]`.
    pub fn dense(id: usize, [outer_len, k]: [usize; 2], is_k_contiguous: bool, batch_stride: usize) -> GemmOperand {
        // A vector can be loaded along `k` in either case.
        let is_k_contiguous = is_k_contiguous || outer_len == 1;
        let row_len = if is_k_contiguous { k } else { outer_len };
        GemmOperand { id, storage: MatrixStorage::Dense { row_len, batch_stride }, is_k_contiguous }
    }

    /// Whether four columns from a multiple of 4 are one `vec4` in memory.
    fn is_aligned(&self) -> bool {
        match self.storage {
            MatrixStorage::Dense { row_len, .. } => row_len.is_multiple_of(4),
            MatrixStorage::Patches(geometry) => geometry.input.channels.is_multiple_of(4),
        }
    }

    /// Declares its functions as the node's input `input_index`. `outer_len` is its `m` or its `n`.
    pub(super) fn emit_functions(&self, input_index: usize, outer_len: usize) -> Template {
        let side = SIDES[input_index];
        let (vec4_load, outer_count) = (format!("as_f32_vec4($load_vec4_{input_index}"), outer_len.min(4));
        // How a load is assigned to a block, and the number of loads along the outer axis and along `k`.
        let (component, load, load_counts, oriented_block) = match (self.is_aligned(), self.is_k_contiguous) {
            (true, true) => ("[$m]", vec4_load, [outer_count, 1], "transpose(block)"),
            (true, false) => ("[$n]", vec4_load, [1, 4], "block"),
            (false, _) => ("[$n][$m]", format!("as_f32($load_scalar_{input_index}"), [outer_count, 4], "block"),
        };
        let (outer_axis, k_axis) = if self.is_k_contiguous { ("row", "column") } else { ("column", "row") };
        let locations = match self.storage {
            MatrixStorage::Dense { .. } => include_str!("dense_matrix.wgsl"),
            MatrixStorage::Patches(_) => include_str!("patch_matrix.wgsl"),
        };
        Template::from_file(include_str!("gemm_operand.wgsl"))
            .append(&Template::from_file(locations))
            .bind(&[("side", side), ("component", component), ("load", &load), ("oriented_block", oriented_block)])
            .bind(&[
                ("IS_K_CONTIGUOUS", &self.is_k_contiguous.to_string()),
                ("locate_outer", &format!("locate_{outer_axis}_{side}")),
                ("locate_k", &format!("locate_{k_axis}_{side}")),
                ("is_inside", &format!("is_inside_{side}")),
                ("row_len", &format!("${side}_row_len")),
                ("batch_stride", &format!("${side}_batch_stride")),
            ])
            .repeat_lines(&[("index", 4), ("m", load_counts[0]), ("n", load_counts[1])])
    }

    /// Appends it to the inputs of `node`, which loads `load_count` of its elements.
    pub(super) fn attach_to(&self, node: Node, load_count: usize) -> Node {
        let side = SIDES[node.inputs.len()];
        let (node, batch_stride) = match self.storage {
            MatrixStorage::Dense { row_len, batch_stride } => {
                (node.with_uniforms([(format!("{side}_row_len"), row_len)]), batch_stride)
            }
            MatrixStorage::Patches(geometry) => (node.with_uniforms(geometry.uniforms()), 0),
        };
        node.with_uniforms([(format!("{side}_batch_stride"), batch_stride)]).with_input(self.id, load_count)
    }
}
