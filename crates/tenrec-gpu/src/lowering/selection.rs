//! Argmax, argmin, top-k and sorting.
//!
//! Each pass outputs *candidates*: indices along the axis, or `NO_INDEX`, which ranks last. Elements are compared by an
//! `i32` sort key, and of equal keys the lower index ranks first.

use super::operands::AxisOperand;
use super::reductions::{MAX_REDUCED_ELEMENTS, MIN_WORKGROUP_REDUCED_LEN, SPLIT_COORDINATES, get_max_serial_len};
use super::workgroup::reduce::create_arg_reduce_node;
use super::workgroup::sort::{MAX_BLOCK_LEN, create_sort_node};
use crate::graph::{Node, NodeGraph};
use crate::limits::DeviceLimits;
use tenrec_core::{ArgReduceOp, NumberKind};

/// Below this ratio of the row length to `k`, sorting the whole row takes fewer passes than filtering it first.
const MIN_FILTER_RATIO: usize = 64;

/// A sort in workgroups is repeated on its own result if `k` is at most this, which leaves a quarter of the candidates.
const MAX_RESORTED_K: usize = MAX_BLOCK_LEN / 4;
/// Rows of up to this many candidates are only merged, since most of a workgroup would be idle.
const MAX_MERGED_COUNT: usize = 16;

/// Defines the bounds `low` and `high` for the number of elements that the first of two sorted runs contributes to the
/// first `position` elements of their merge.
const MERGE_COORDINATES: &str = "let output_run = i / output_run_len;
    let position = i - output_run * output_run_len;
    let row = output_run / output_run_count;
    let axis_start = row * len;
    let first_run = 2u * (output_run - row * output_run_count);
    let run_start = (row * run_count + first_run) * run_len;
    let second_run_len = select(0u, run_len, first_run + 1u < run_count);
    if (position >= run_len + second_run_len) { return NO_INDEX; }
    var low = position - min(position, second_run_len);
    var high = min(position, run_len);";

/// A value of shape `[outer, count, inner]` that holds candidates.
#[derive(Clone, Copy)]
struct Candidates {
    id: usize,
    count: usize,
}

/// The elements to rank, which are input 0 of each pass.
#[derive(Clone, Copy)]
struct Ranking {
    x: AxisOperand,
    /// Maps the expression for an element's bits to the expression for its sort key.
    emit_key: fn(&str) -> String,
}

impl Ranking {
    /// Returns the expression for the sort key of the candidate in the WGSL variable `index`.
    fn emit_candidate_key(&self, index: &str) -> String {
        let key = (self.emit_key)(&format!("$load_0(axis_start + {index} * inner)"));
        format!("select({key}, as_i32(SIGN_BIT), {index} == NO_INDEX)")
    }

    fn create_pass(&self, name: &str, len: usize, source: &str, iteration_count: usize) -> Node {
        Node::per_element(name, len, source, false)
            .with_input(self.x.id, len.saturating_mul(iteration_count))
            .with_uniforms([("len", self.x.len), ("inner", self.x.inner)])
            .with_iteration_count(iteration_count)
    }

    /// Returns the statements that define the `index` and the sort `key` at `position` of `candidates` or of the axis.
    fn emit_candidate(&self, candidates: Option<Candidates>) -> String {
        let load = "$load_1((outer_index * $candidate_count + position - slice_index) * inner + i)";
        let index = if candidates.is_some() { load } else { "position" };
        format!("let index = {index};\nlet key = {};", self.emit_candidate_key("index"))
    }

    /// Adds the pass `node`, which has `x` as its only input and reads `candidates` or the whole axis.
    fn add_selection_pass(&self, graph: &mut NodeGraph, node: Node, candidates: Option<Candidates>) -> Candidates {
        let (count, line_count) = (candidates.map_or(self.x.len, |input| input.count), self.x.outer * self.x.inner);
        let node = candidates.into_iter().fold(node, |node, input| node.with_input(input.id, line_count * count));
        let node = node.with_uniforms([("candidate_count", count)]).with_flops((line_count * count) as f64);
        Candidates { count: node.len / line_count, id: graph.add_node(node) }
    }

    /// Divides `candidates`, or the whole axis, into `split_count` interleaved splits, and returns the first of each.
    fn add_arg_max_pass(
        &self,
        graph: &mut NodeGraph,
        candidates: Option<Candidates>,
        split_count: usize,
    ) -> Candidates {
        let count = candidates.map_or(self.x.len, |input| input.count);
        let source = format!(
            "{SPLIT_COORDINATES}
            var max_index = NO_INDEX;
            var max_key = as_i32(SIGN_BIT);
            for (var position = split_index; position < candidate_count; position += split_count) {{
                {}
                if (is_ranked_before(key, index, max_key, max_index)) {{ max_index = index; max_key = key; }}
            }}
            return max_index;",
            self.emit_candidate(candidates)
        );
        let len = self.x.outer * split_count * self.x.inner;
        let node = self.create_pass("ArgReduce", len, &source, count.div_ceil(split_count));
        self.add_selection_pass(graph, node.with_uniforms([("split_count", split_count)]), candidates)
    }

    /// Reduces `candidates`, or the whole axis, as far as one pass can.
    fn add_reduction_pass(&self, graph: &mut NodeGraph, candidates: Option<Candidates>) -> Candidates {
        let count = candidates.map_or(self.x.len, |input| input.count);
        match graph.get_workgroup_limits() {
            Some(limits) if count >= MIN_WORKGROUP_REDUCED_LEN => {
                let node = create_arg_reduce_node(&limits, self.x, count, &self.emit_candidate(candidates));
                let load_count = self.x.outer * count * self.x.inner;
                self.add_selection_pass(graph, node.with_input(self.x.id, load_count), candidates)
            }
            _ => self.add_arg_max_pass(graph, candidates, count.div_ceil(MAX_REDUCED_ELEMENTS)),
        }
    }

    /// Sorts each row of `candidates`, and returns the value id of its first `k`.
    fn add_sort_passes(&self, graph: &mut NodeGraph, mut candidates: Candidates, k: usize) -> usize {
        let mut run_len = 1;
        while let Some(limits) = graph.get_workgroup_limits()
            && candidates.count > run_len.max(MAX_MERGED_COUNT)
            && (run_len == 1 || k <= MAX_RESORTED_K)
        {
            let rows = AxisOperand { id: candidates.id, len: candidates.count, ..self.x };
            let node;
            (node, run_len) = create_sort_node(&limits, self.x, rows, k, &self.emit_candidate_key("index"));
            candidates = Candidates { count: node.len / self.x.outer, id: graph.add_node(node) };
        }
        self.add_merge_passes(graph, candidates, run_len, k)
    }

    /// Sorts all of each row of `x`, and returns the value id of its first `k` indices.
    fn add_full_sort(&self, graph: &mut NodeGraph, k: usize) -> usize {
        let x = self.x;
        let node =
            Node::per_element("Iota", x.element_count(), "return i % len;", false).with_uniforms([("len", x.len)]);
        // Rows of one element take no pass, but the result must still inherit the index checks of `x`.
        let node = if x.len == 1 { node.with_input(x.id, 0) } else { node };
        let candidates = Candidates { id: graph.add_node(node), count: x.len };
        self.add_sort_passes(graph, candidates, k)
    }

    /// Merges the sorted runs of `run_len` in each row of `candidates`, and returns the value id of its first `k`.
    fn add_merge_passes(&self, graph: &mut NodeGraph, candidates: Candidates, mut run_len: usize, k: usize) -> usize {
        // Each output element does its own binary search (the merge path algorithm).
        let source = format!(
            "{MERGE_COORDINATES}
            var selected = NO_INDEX;
            for (var is_found = false; !is_found;) {{
                is_found = low >= high;
                let first_position = (low + high) >> 1u;
                let second_position = position - first_position - u32(!is_found);
                let a = select(NO_INDEX, $load_1(run_start + first_position), first_position < run_len);
                let b = select(NO_INDEX, $load_1(run_start + run_len + second_position), second_position < second_run_len);
                let is_b_first = is_ranked_before({}, b, {}, a);
                selected = select(a, b, is_b_first);
                if (is_b_first) {{ high = first_position; }} else {{ low = first_position + 1u; }}
            }}
            return selected;",
            self.emit_candidate_key("b"),
            self.emit_candidate_key("a")
        );
        let (mut id, mut run_count) = (candidates.id, candidates.count / run_len);
        while run_count > 1 {
            let (output_run_count, output_run_len) = (run_count.div_ceil(2), k.min(2 * run_len));
            let (len, iteration_count) =
                (self.x.outer * output_run_count * output_run_len, run_len.ilog2() as usize + 3);
            let node = self
                .create_pass("Merge", len, &source, iteration_count)
                .with_input(id, len.saturating_mul(2 * iteration_count))
                .with_uniforms([("run_count", run_count), ("run_len", run_len)])
                .with_uniforms([("output_run_count", output_run_count), ("output_run_len", output_run_len)]);
            (id, run_count, run_len) = (graph.add_node(node), output_run_count, output_run_len);
        }
        id
    }
}

pub(super) fn lower_arg_reduce(graph: &mut NodeGraph, op: ArgReduceOp, kind: NumberKind, x: AxisOperand) -> usize {
    // NaN has the lowest key.
    let emit_key: fn(&str) -> String = match (op, kind) {
        (ArgReduceOp::Max, NumberKind::Int) => |bits| format!("as_i32({bits})"),
        (ArgReduceOp::Min, NumberKind::Int) => |bits| format!("as_i32(~{bits})"),
        (ArgReduceOp::Max, NumberKind::Float) => |bits| format!("get_sort_key_or({bits}, SIGN_BIT)"),
        (ArgReduceOp::Min, NumberKind::Float) => |bits| format!("get_sort_key_or({bits} ^ SIGN_BIT, SIGN_BIT)"),
    };
    let ranking = Ranking { x, emit_key };
    let mut candidates = ranking.add_reduction_pass(graph, None);
    while candidates.count > 1 {
        candidates = ranking.add_reduction_pass(graph, Some(candidates));
    }
    candidates.id
}

/// Lowers the top `k` of each row of `x`, whose `inner` is 1. Those of a long row lie in the `k` splits with the
/// largest maxima, so only these splits are sorted.
pub(super) fn lower_top_k(graph: &mut NodeGraph, kind: NumberKind, x: AxisOperand, k: usize) -> usize {
    // NaN has the highest key.
    let emit_key: fn(&str) -> String = match kind {
        NumberKind::Int => |bits| format!("as_i32({bits})"),
        NumberKind::Float => |bits| format!("get_sort_key_or({bits}, ~SIGN_BIT)"),
    };
    let ranking = Ranking { x, emit_key };
    // One workgroup sorts a short row in a single dispatch, which is fastest unless there is work for many.
    let is_short = |limits: DeviceLimits| x.len <= MAX_BLOCK_LEN && x.element_count() <= limits.saturating_invocations;
    if x.len / k < MIN_FILTER_RATIO || graph.get_workgroup_limits().is_some_and(is_short) {
        return ranking.add_full_sort(graph, k);
    }
    let split_len = (x.len / k).isqrt().min(get_max_serial_len(graph));
    let split_count = x.len.div_ceil(split_len);
    let split_maxima = ranking.add_arg_max_pass(graph, None, split_count);
    let top_maxima_id = ranking.add_sort_passes(graph, split_maxima, k);
    let source = "let index = $load_0(i / split_len) % split_count + i % split_len * split_count;
        return select(NO_INDEX, index, index < len);";
    let len = x.outer * k * split_len;
    let node = Node::per_element("ExpandSplits", len, source, false).with_input(top_maxima_id, len).with_uniforms([
        ("split_len", split_len),
        ("split_count", split_count),
        ("len", x.len),
    ]);
    let candidates = Candidates { id: graph.add_node(node), count: k * split_len };
    ranking.add_sort_passes(graph, candidates, k)
}

/// Lowers the positions of the elements of the value `indices_id` in ascending unsigned order. The sort is stable.
pub(super) fn lower_index_sort(graph: &mut NodeGraph, indices_id: usize) -> usize {
    let x = AxisOperand { id: indices_id, outer: 1, len: graph.lens[indices_id], inner: 1 };
    Ranking { x, emit_key: |bits| format!("as_i32({bits} ^ ~SIGN_BIT)") }.add_full_sort(graph, x.len)
}
