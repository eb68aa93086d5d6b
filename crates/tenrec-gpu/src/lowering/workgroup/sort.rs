//! Sorts blocks of candidates in workgroup memory, for top-k and for scatters.

use crate::graph::{Node, WorkgroupKernel};
use crate::limits::DeviceLimits;
use crate::lowering::operands::AxisOperand;
use crate::template::{Template, VectorWidth};

/// The maximum number of candidates that a workgroup sorts, each of which takes 8 bytes of its memory.
pub(in crate::lowering) const MAX_BLOCK_LEN: usize = 1024;
const MIN_WORKGROUP_SIZE: usize = 64;

/// Creates the node that sorts `candidates`, which index the rows of `x`, into runs of at most `k`. Also returns the
/// length of a run. `key` is the expression for the sort key of the candidate `index`.
pub(in crate::lowering) fn create_sort_node(
    limits: &DeviceLimits,
    x: AxisOperand,
    candidates: AxisOperand,
    k: usize,
    key: &str,
) -> (Node, usize) {
    let block_len = candidates.len.next_power_of_two().min(MAX_BLOCK_LEN);
    let (block_count, run_len) = (candidates.len.div_ceil(block_len), k.min(block_len));
    let kernel = WorkgroupKernel {
        template: Template::from_file(include_str!("sort.wgsl"))
            .bind(&[("key", key)])
            .bind_constants(&[("MAX_BLOCK_LEN", MAX_BLOCK_LEN)]),
        workgroup_size: if block_len > 2 * MIN_WORKGROUP_SIZE {
            limits.max_workgroup_size()
        } else {
            MIN_WORKGROUP_SIZE
        },
        workgroup_count: x.outer * block_count,
        store_width: VectorWidth::Scalar,
    };
    let node = Node::workgroup("Sort", x.outer * block_count * run_len, kernel)
        .with_input(x.id, candidates.element_count())
        .with_input(candidates.id, candidates.element_count())
        .with_uniforms([("len", x.len), ("candidate_count", candidates.len), ("run_len", run_len)])
        .with_uniforms([("block_len", block_len), ("block_count", block_count)]);
    (node, run_len)
}
