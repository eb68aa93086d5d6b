//! The passes of a scan in which the lanes of a workgroup share each chunk of the axis.

use super::lanes::{AxisWorkload, LaneLayout};
use crate::graph::Node;
use crate::limits::DeviceLimits;
use crate::lowering::operands::AxisOperand;
use crate::template::{Template, VectorWidth};

/// The maximum number of consecutive steps for one lane. More would spread the loads of a subgroup too far.
const MAX_RUN_LEN: usize = 8;

/// The division of the middle axis of `x` into chunks.
#[derive(Clone, Copy)]
pub(in crate::lowering) struct ScanChunks {
    x: AxisOperand,
    width: VectorWidth,
    lanes: LaneLayout,
    run_len: usize,
}

impl ScanChunks {
    pub fn select(limits: &DeviceLimits, x: AxisOperand) -> ScanChunks {
        let width = VectorWidth::for_alignment(x.inner);
        let adjacent_items = x.inner / width.element_count();
        let (item_count, term_count) = (x.outer * adjacent_items, x.len);
        let workload = AxisWorkload { item_count, adjacent_items, term_count, max_terms_per_lane: MAX_RUN_LEN };
        let lanes = LaneLayout::select(limits, workload);
        ScanChunks { x, width, lanes, run_len: x.len.div_ceil(lanes.lane_count).min(MAX_RUN_LEN) }
    }

    /// The number of steps in a chunk.
    pub fn chunk_len(&self) -> usize {
        self.lanes.lane_count * self.run_len
    }

    /// Creates the node, without inputs, of the total of each chunk if `stores_totals`, and otherwise of the scan.
    /// `bindings` has the placeholders that depend on the operation.
    pub fn create_node(&self, stores_totals: bool, bindings: &[(&str, &str)]) -> Node {
        let ScanChunks { x, width, lanes, run_len } = *self;
        let total_count = x.outer * x.len.div_ceil(self.chunk_len()) * x.inner;
        let template = Template::from_file(include_str!("scan.wgsl"))
            .bind(bindings)
            .bind(&[("STORES_TOTALS", &stores_totals.to_string())]);
        let len = if stores_totals { total_count } else { x.element_count() };
        lanes
            .create_node("Scan", len, template, total_count / width.element_count(), width)
            .with_uniforms([("outer", x.outer), ("run_len", run_len)])
    }
}
