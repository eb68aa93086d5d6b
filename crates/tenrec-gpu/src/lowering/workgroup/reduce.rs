//! One pass of a reduction along an axis, in which the lanes of a workgroup share each output.

use super::lanes::{AxisWorkload, LaneLayout, emit_tree_reduction};
use crate::graph::Node;
use crate::limits::DeviceLimits;
use crate::lowering::combiner::Combiner;
use crate::lowering::operands::AxisOperand;
use crate::template::{Template, VectorWidth};

/// The maximum number of loads for one lane, each of which may be a `vec4`. A longer axis takes another pass.
const MAX_TERMS_PER_LANE: usize = 32;
/// An axis that takes another pass anyway is split down to this many loads for one lane, until the device is saturated.
const MIN_SPLIT_TERMS_PER_LANE: usize = 8;

/// A pass over the middle axis of `x` that stores `[outer, split_count, inner]`.
struct ReducePass {
    x: AxisOperand,
    term_count: usize,
    width: VectorWidth,
    lanes: LaneLayout,
    split_count: usize,
}

impl ReducePass {
    fn new(limits: &DeviceLimits, x: AxisOperand, term_count: usize, width: VectorWidth) -> ReducePass {
        let adjacent_items = x.inner / width.element_count();
        let item_count = x.outer * adjacent_items;
        let workload = AxisWorkload { item_count, adjacent_items, term_count, max_terms_per_lane: MAX_TERMS_PER_LANE };
        let lanes = LaneLayout::select(limits, workload);
        let [min_splits, max_splits] =
            [MAX_TERMS_PER_LANE, MIN_SPLIT_TERMS_PER_LANE].map(|terms| term_count.div_ceil(lanes.lane_count * terms));
        let saturating_splits = limits.saturating_invocations.div_ceil(item_count).div_ceil(lanes.lane_count);
        let split_count = if min_splits > 1 { saturating_splits.clamp(min_splits, max_splits) } else { 1 };
        ReducePass { x, term_count, width, lanes, split_count }
    }

    /// Creates its node, which has no inputs yet, from the kernel's `bindings` and the declaration of `reduce_lanes`.
    fn create_node(&self, name: &str, bindings: &[(&str, &str)], lane_reduction: &Template) -> Node {
        let ReducePass { x, term_count, width, lanes, split_count } = *self;
        let template = Template::from_file(include_str!("reduce.wgsl")).bind(bindings).append(lane_reduction);
        let len = x.outer * split_count * x.inner;
        lanes
            .create_node(name, len, template, len / width.element_count(), width)
            .with_uniforms([("len", x.len), ("inner", x.inner), ("output_len", len)])
            .with_uniforms([("term_count", term_count), ("split_count", split_count)])
    }
}

/// Creates the node that reduces `x` with `combiner` to `[outer, split_count, inner]`, for some small `split_count`.
pub(in crate::lowering) fn create_reduce_node(
    limits: &DeviceLimits,
    name: &str,
    combiner: Combiner,
    x: AxisOperand,
) -> Node {
    let (width, combine) = (VectorWidth::for_alignment(x.inner), format!("${}", combiner.get_name()));
    let (term_count, define_term) = if x.inner == 1 && x.len.is_multiple_of(4) {
        let reduction = combiner.emit_component_reduction("terms");
        (x.len / 4, format!("let terms = $load_vec4_0(axis_start + 4u * position);\nlet term = {reduction};"))
    } else {
        (x.len, "let term = $load_0(axis_start + position * inner);".into())
    };
    let pass = ReducePass::new(limits, x, term_count, width);
    let lane_reduction = match width {
        VectorWidth::Scalar => pass.lanes.emit_scalar_reduction(limits, "reduce_lanes", combiner),
        VectorWidth::Vec4 => emit_tree_reduction("reduce_lanes", &combine),
    };
    let bindings = [
        ("Partial", "$u32"),
        ("identity", &combiner.emit_identity()),
        ("define_term", &define_term),
        ("combine", &combine),
        ("result", "total"),
    ];
    pass.create_node(name, &bindings, &lane_reduction).with_input(x.id, x.element_count())
}

/// Creates the node, without inputs, that selects the first in rank of each split of `candidate_count` candidates of
/// `x`. The statements `define_candidate` define the `index` and the sort `key` of the one at `position`.
pub(in crate::lowering) fn create_arg_reduce_node(
    limits: &DeviceLimits,
    x: AxisOperand,
    candidate_count: usize,
    define_candidate: &str,
) -> Node {
    let bindings = [
        ("Partial", "vec2<u32>"),
        ("identity", "SIGN_BIT, NO_INDEX"),
        ("define_term", &format!("{define_candidate}\nlet term = vec2(bitcast<u32>(key), index);")),
        ("combine", "select_first_ranked"),
        ("result", "total.y"),
    ];
    let lane_reduction = emit_tree_reduction("reduce_lanes", "select_first_ranked");
    ReducePass::new(limits, x, candidate_count, VectorWidth::Scalar).create_node(
        "ArgReduce",
        &bindings,
        &lane_reduction,
    )
}
