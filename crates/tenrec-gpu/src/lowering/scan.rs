//! Cumulative sums and products.
//!
//! The axis is divided into chunks in the order of the scan. One pass stores the total of each chunk, a recursive scan
//! of the totals gives each chunk its *carry*, and a last pass scans each chunk from its carry.

use super::combiner::Combiner;
use super::operands::AxisOperand;
use super::workgroup::scan::ScanChunks;
use crate::graph::{Node, NodeGraph};
use crate::template::Template;
use tenrec_core::{ReduceOp, Scan};

/// The steps in a chunk without workgroups. Each element then loops over those before it in its chunk.
const ELEMENT_CHUNK_LEN: usize = 8;

/// Defines the `origin` of the axis, and the range of steps that element `i` of the totals reduces.
const TOTALS_RANGE: &str = "let outer_index = slice_index / chunk_count;
    let first = (slice_index - outer_index * chunk_count) * chunk_len;
    let end = min(first + chunk_len, len);
    var total = $u32($identity);";

/// The same for element `i` of the result, with the offset of its chunk's carry.
const RESULT_RANGE: &str = "let outer_index = slice_index / len;
    let position = slice_index - outer_index * len;
    let step_index = select(position, len - 1u - position, is_reverse != 0u);
    let chunk = step_index / chunk_len;
    let chunk_offset = (outer_index * chunk_count + chunk - slice_index) * inner + i;
    let first = chunk * chunk_len;
    let end = step_index + is_inclusive;
    var total = $u32($carry);";

fn create_element_node(x: AxisOperand, scan: Scan, stores_totals: bool, bindings: &[(&str, &str)]) -> Node {
    let source = format!(
        "let slice_index = i / inner;
        {}
        let origin = (outer_index * len - slice_index) * inner + i + first_offset;
        for (var index = first; index < end; index++) {{
            total = $combine(total, $load_0(origin + index * step_stride));
        }}
        return total;",
        if stores_totals { TOTALS_RANGE } else { RESULT_RANGE }
    );
    let len = x.outer * x.inner * if stores_totals { x.len.div_ceil(ELEMENT_CHUNK_LEN) } else { x.len };
    Node::per_element("Scan", len, Template::from(source).bind(bindings), x.inner.is_multiple_of(4))
        .with_uniforms([("chunk_len", ELEMENT_CHUNK_LEN)])
        .with_uniforms([("is_reverse", scan.is_reversed.into()), ("is_inclusive", (!scan.is_exclusive).into())])
        .with_iteration_count(ELEMENT_CHUNK_LEN)
}

/// Lowers `scan` along the middle axis of `x`.
pub(super) fn lower_scan(graph: &mut NodeGraph, scan: Scan, x: AxisOperand) -> usize {
    let combiner =
        Combiner { op: if scan.is_product { ReduceOp::Product } else { ReduceOp::Sum }, kind: scan.number_kind };
    let chunks = graph.get_workgroup_limits().map(|limits| ScanChunks::select(&limits, x));
    let chunk_count = x.len.div_ceil(chunks.map_or(ELEMENT_CHUNK_LEN, |chunks| chunks.chunk_len()));
    let (first_offset, step_stride) =
        if scan.is_reversed { ((x.len - 1) * x.inner, x.inner.wrapping_neg()) } else { (0, x.inner) };
    let create_pass = |stores_totals, carry: &str| {
        let bindings = [
            ("combine", &format!("${}", combiner.get_name())[..]),
            ("identity", &combiner.emit_identity()),
            ("carry", carry),
            ("result", if scan.is_exclusive { "exclusive" } else { "inclusive" }),
        ];
        let node = match chunks {
            Some(chunks) => chunks.create_node(stores_totals, &bindings),
            None => create_element_node(x, scan, stores_totals, &bindings),
        };
        node.with_input(x.id, x.element_count().saturating_mul(if stores_totals { 1 } else { ELEMENT_CHUNK_LEN }))
            .with_uniforms([("len", x.len), ("inner", x.inner), ("chunk_count", chunk_count)])
            .with_uniforms([("first_offset", first_offset), ("step_stride", step_stride)])
            .with_flops(x.element_count() as f64)
    };
    if chunk_count == 1 {
        return graph.add_node(create_pass(false, &combiner.emit_identity()));
    }
    let totals =
        AxisOperand { id: graph.add_node(create_pass(true, &combiner.emit_identity())), len: chunk_count, ..x };
    let carries_id = lower_scan(graph, Scan { is_exclusive: true, is_reversed: false, ..scan }, totals);
    graph.add_node(create_pass(false, "$load_1(chunk_offset)").with_input(carries_id, x.element_count()))
}
