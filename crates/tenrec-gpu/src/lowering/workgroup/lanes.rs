//! The division of a workgroup among *items*, each of which several invocations, its *lanes*, compute together.

use crate::graph::{Node, WorkgroupKernel};
use crate::limits::DeviceLimits;
use crate::lowering::combiner::Combiner;
use crate::template::{Template, VectorWidth};

/// The size of a workgroup that computes several items.
const DEFAULT_WORKGROUP_SIZE: usize = 128;
/// From this many lanes, an item has a workgroup of its own. Smaller workgroups would limit occupancy.
const MIN_EXCLUSIVE_LANES: usize = 64;
/// Up to this many adjacent invocations compute adjacent items: 128 bytes of `vec4`s, which is a cache line.
const MAX_LANE_STRIDE: usize = 8;
/// A lane has at least this many terms, to amortize the barriers.
const MIN_TERMS_PER_LANE: usize = 2;
/// Adjacent invocations read at least this many adjacent terms where there are enough, so that loads coalesce.
const MIN_COALESCED_TERMS: usize = 8;

/// Returns the largest power of two that is at most `value`, or 1 for 0.
pub(super) fn round_down_to_power_of_two(value: usize) -> usize {
    1 << value.max(1).ilog2()
}

/// Items that each reduce or scan an axis of a row-major tensor.
#[derive(Clone, Copy)]
pub(super) struct AxisWorkload {
    pub item_count: usize,
    /// How many consecutive items have their terms adjacent in memory.
    pub adjacent_items: usize,
    /// The number of loads for one item.
    pub term_count: usize,
    /// The number of loads for one lane that is not exceeded while more lanes are available.
    pub max_terms_per_lane: usize,
}

#[derive(Clone, Copy)]
pub(super) struct LaneLayout {
    /// The lanes of an item, which is a power of two.
    pub lane_count: usize,
    /// The distance between them in invocations, which is a power of two.
    pub lane_stride: usize,
}

impl LaneLayout {
    /// Selects enough lanes for `workload` to saturate a device with `limits`.
    pub fn select(limits: &DeviceLimits, workload: AxisWorkload) -> LaneLayout {
        let AxisWorkload { item_count, adjacent_items, term_count, max_terms_per_lane } = workload;
        let lane_stride = round_down_to_power_of_two(adjacent_items).min(MAX_LANE_STRIDE);
        let max_lanes =
            round_down_to_power_of_two(term_count / MIN_TERMS_PER_LANE).min(limits.max_workgroup_size() / lane_stride);
        let lane_count = (limits.saturating_invocations.div_ceil(item_count))
            .max(term_count.div_ceil(max_terms_per_lane))
            .max(MIN_COALESCED_TERMS / lane_stride);
        LaneLayout { lane_count: lane_count.min(max_lanes).next_power_of_two(), lane_stride }
    }

    fn has_one_item_per_workgroup(&self) -> bool {
        self.lane_stride == 1 && self.lane_count >= MIN_EXCLUSIVE_LANES
    }

    fn workgroup_size(&self) -> usize {
        let min_size = if self.has_one_item_per_workgroup() { 1 } else { DEFAULT_WORKGROUP_SIZE };
        min_size.max(self.lane_count * self.lane_stride)
    }

    /// Declares `function`, which reduces a `u32` over the lanes of an item with `combiner`.
    pub fn emit_scalar_reduction(&self, limits: &DeviceLimits, function: &str, combiner: Combiner) -> Template {
        if !(limits.has_subgroups && self.has_one_item_per_workgroup()) {
            return emit_tree_reduction(function, &combiner.get_name());
        }
        Template::from_file(include_str!("subgroup_reduction.wgsl")).bind(&[
            ("function", function),
            ("combine", &combiner.get_name()),
            ("identity", &combiner.emit_identity()),
        ])
    }

    /// Creates the node of `len` elements in which `template` computes `item_count` items.
    pub fn create_node(
        &self,
        name: impl Into<String>,
        len: usize,
        template: Template,
        item_count: usize,
        store_width: VectorWidth,
    ) -> Node {
        let workgroup_size = self.workgroup_size();
        let kernel = WorkgroupKernel {
            template: template.append(&Template::from_file(include_str!("lanes.wgsl"))),
            workgroup_size,
            workgroup_count: item_count.div_ceil(workgroup_size / self.lane_count),
            store_width,
        };
        Node::workgroup(name, len, kernel)
            .with_uniforms([("lane_count", self.lane_count), ("lane_shift", self.lane_stride.ilog2() as usize)])
    }
}

/// Declares `function`, which reduces a `Partial` over the lanes of an item with the WGSL function `combine`.
pub(super) fn emit_tree_reduction(function: &str, combine: &str) -> Template {
    Template::from_file(include_str!("tree_reduction.wgsl")).bind(&[("function", function), ("combine", combine)])
}
