//! Scatters without atomics, so that the same inputs give the same bits.
//!
//! Each element of the result gathers its own updates. A stable sort of the indices makes those of a row a contiguous
//! *segment*. A long segment adds precomputed sums of aligned blocks, which bounds its loop for any indices.

use super::combiner::Combiner;
use super::movement::lower_gather;
use super::operands::AxisOperand;
use super::reductions::lower_reduce;
use super::selection::lower_index_sort;
use crate::graph::{Node, NodeGraph};
use tenrec_core::plan::Operand;
use tenrec_core::{NumberKind, ReduceOp, ScatterReduction};

/// Each element compares its row with all the indices if there are at most this many, or both limits below hold.
const MAX_ALWAYS_UNSORTED_COUNT: usize = 4;
const MAX_UNSORTED_COUNT: usize = 64;
const MAX_UNSORTED_COMPARISONS: usize = 1 << 20;
/// The minimum number of terms in a block sum. Smaller blocks would shorten a segment's loop by too little.
const MIN_BLOCK_LEN: usize = 16;
/// A software driver takes seconds to sort more indices than this.
const MAX_SOFTWARE_SORTED_COUNT: usize = 1 << 16;

/// Defines the `row` and the `column` of element `i`, and its `total` so far.
const PROLOGUE: &str = "let row = i / inner;\nlet column = i - row * inner;\nvar total = $load_0(i);";

/// The bounds of the segment of `row`. Clamping keeps the loop finite for a `row` past the end.
const SEGMENT_BOUNDS: &str = "var position = $load_scalar_3(row);\nlet end = min($load_scalar_3(row + 1u), count);";

/// The operands of a scatter of `[count, inner]` updates into a `[len, inner]` base.
struct Scatter {
    base_id: usize,
    indices_id: usize,
    updates_id: usize,
    len: usize,
    count: usize,
    inner: usize,
}

impl Scatter {
    /// Creates the node that returns the `total` after the statements `body`. Its inputs are the base, the updates and
    /// then `other_ids`.
    fn create_node(&self, body: &str, other_ids: &[usize], iteration_count: usize) -> Node {
        let (len, source) = (self.len * self.inner, format!("{PROLOGUE}\n{body}\nreturn total;"));
        let node = Node::per_element("Scatter", len, source, self.inner.is_multiple_of(4))
            .with_input(self.base_id, len)
            .with_uniforms([("inner", self.inner), ("count", self.count)])
            .with_iteration_count(iteration_count);
        let load_count = len.saturating_mul(iteration_count + 1);
        [self.updates_id].iter().chain(other_ids).fold(node, |node, &id| node.with_input(id, load_count))
    }

    fn create_unsorted_node(&self, reduction: ScatterReduction) -> Node {
        let update = "$load_1(position * inner + column)";
        let total = match reduction {
            ScatterReduction::Replace => update.into(),
            ScatterReduction::Add(kind) => format!("{}(total, {update})", get_add_function(kind)),
        };
        let body = format!(
            "for (var position = 0u; position < count; position++) {{
                if ($load_scalar_2(position) == row) {{ total = {total}; }}
            }}"
        );
        self.create_node(&body, &[self.indices_id], self.count)
    }

    /// Adds the node with the first position of each row's segment in the value `order_id`, and the end of the last.
    fn add_segment_starts(&self, graph: &mut NodeGraph, order_id: usize) -> usize {
        let source = "var low = 0u;
            var high = count;
            while (low < high) {
                let middle = (low + high) >> 1u;
                if ($load_0($load_1(middle)) < i) { low = middle + 1u; } else { high = middle; }
            }
            return low;";
        let iteration_count = self.count.ilog2() as usize + 1;
        let load_count = (self.len + 1).saturating_mul(iteration_count);
        let node = Node::per_element("SegmentStarts", self.len + 1, source, false)
            .with_input(self.indices_id, load_count)
            .with_input(order_id, load_count)
            .with_uniforms([("count", self.count)]);
        graph.add_node(node.with_iteration_count(iteration_count))
    }

    /// Returns the value ids of the sums of each `block_len` sorted updates, and of each `block_len` of those sums,
    /// as far as there are several.
    fn add_block_sums(&self, graph: &mut NodeGraph, kind: NumberKind, order_id: usize, block_len: usize) -> Vec<usize> {
        let updates = Operand { id: self.updates_id, shape: [1, 1, self.count, self.inner][..].into() };
        let mut id = lower_gather(graph, &updates, &Operand { id: order_id, shape: [1, self.count][..].into() });
        let block_counts = [self.count / block_len, self.count / block_len / block_len];
        let add_level = |outer| {
            id = lower_reduce(graph, ReduceOp::Sum, kind, AxisOperand { id, outer, len: block_len, inner: self.inner });
            id
        };
        block_counts.into_iter().filter(|&block_count| block_count > 1).map(add_level).collect()
    }

    /// `segment_ids` has the value ids of the sorted order and of the segment starts.
    fn create_segment_sum_node(&self, graph: &mut NodeGraph, kind: NumberKind, segment_ids: [usize; 2]) -> Node {
        // With the cube root of `count`, a segment has at most 5 times as many terms.
        let block_len = MIN_BLOCK_LEN.max(1 << (self.count.ilog2() + 1).div_ceil(3));
        let block_sum_ids = self.add_block_sums(graph, kind, segment_ids[0], block_len);
        let (add, mut branches, mut uniforms) = (get_add_function(kind), String::new(), Vec::new());
        for level in (0..block_sum_ids.len()).rev() {
            uniforms.push((format!("span{level}"), block_len.pow(level as u32 + 1)));
            branches += &format!(
                "if ((position & (span{level} - 1u)) == 0u && position + span{level} <= end) {{
                    total = {add}(total, $load_{}(position / span{level} * inner + column));
                    position += span{level};
                }} else ",
                4 + level
            );
        }
        let body = format!(
            "{SEGMENT_BOUNDS}
            while (position < end) {{
                {branches}{{
                    total = {add}(total, $load_1($load_scalar_2(position) * inner + column));
                    position++;
                }}
            }}"
        );
        let other_ids = [&segment_ids[..], &block_sum_ids].concat();
        self.create_node(&body, &other_ids, self.count.min(5 * block_len)).with_uniforms(uniforms)
    }
}

fn get_add_function(kind: NumberKind) -> String {
    format!("${}", Combiner { op: ReduceOp::Sum, kind }.get_name())
}

/// Whether a scatter with `indices` must run on the host, because the device would sort them too slowly.
pub(super) fn is_too_slow_to_sort(graph: &NodeGraph, indices: &Operand) -> bool {
    graph.limits.is_software && graph.lens[indices.id] > MAX_SOFTWARE_SORTED_COUNT
}

/// Lowers [`Op::Scatter`](tenrec_core::Op::Scatter) of its `inputs`: the base, the indices and the updates.
pub(super) fn lower_scatter(graph: &mut NodeGraph, reduction: ScatterReduction, inputs: &[Operand]) -> usize {
    let [base_id, indices_id, updates_id] = [0, 1, 2].map(|index| inputs[index].id);
    let (len, count) = (inputs[0].shape[0], graph.lens[indices_id]);
    let scatter = Scatter { base_id, indices_id, updates_id, len, count, inner: graph.lens[base_id] / len };
    let is_small = count <= MAX_UNSORTED_COUNT && graph.lens[base_id] <= MAX_UNSORTED_COMPARISONS / count;
    if count <= MAX_ALWAYS_UNSORTED_COUNT || is_small {
        return graph.add_node(scatter.create_unsorted_node(reduction));
    }
    let order_id = lower_index_sort(graph, indices_id);
    let segment_ids = [order_id, scatter.add_segment_starts(graph, order_id)];
    let node = match reduction {
        ScatterReduction::Add(kind) => scatter.create_segment_sum_node(graph, kind, segment_ids),
        ScatterReduction::Replace => {
            let replace = "if (position < end) { total = $load_1($load_scalar_2(end - 1u) * inner + column); }";
            scatter.create_node(&format!("{SEGMENT_BOUNDS}\n{replace}"), &segment_ids, 1)
        }
    };
    graph.add_node(node)
}
