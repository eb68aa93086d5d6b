//! Reductions and softmax.

use super::combiner::Combiner;
use super::elementwise::lower_map;
use super::operands::{AxisOperand, StridedValue};
use super::workgroup::reduce::create_reduce_node;
use super::workgroup::rows::{RowOp, RowProgram};
use crate::graph::{Node, NodeGraph};
use tenrec_core::{Elem, Layout, NumberKind, ReduceOp};

/// The maximum number of elements that one invocation reduces. A longer axis takes more passes, which also bounds
/// the rounding error of a sum.
pub(super) const MAX_REDUCED_ELEMENTS: usize = 128;
/// The same on a device with workgroup kernels, for the passes that have none. An invocation has four such loops.
const MAX_HARDWARE_REDUCED_ELEMENTS: usize = 32;
/// A shorter axis is reduced by one invocation even if the device has workgroup kernels, so that it fuses more freely.
pub(super) const MIN_WORKGROUP_REDUCED_LEN: usize = 9;

/// For element `i` of a pass's output `[outer, split_count, inner]`, defines its `outer_index` and `split_index`, and
/// the offset `axis_start` of its axis in the input `[outer, len, inner]`. A split reduces every `split_count`th
/// element of the axis, so that adjacent invocations load adjacent elements.
pub(super) const SPLIT_COORDINATES: &str = "let slice_index = i / inner;
    let outer_index = slice_index / split_count;
    let split_index = slice_index - outer_index * split_count;
    let axis_start = (outer_index * len - slice_index) * inner + i;";

/// Returns the maximum number of terms for one element of a per-element pass on the device of `graph`.
pub(super) fn get_max_serial_len(graph: &NodeGraph) -> usize {
    if graph.get_workgroup_limits().is_some() { MAX_HARDWARE_REDUCED_ELEMENTS } else { MAX_REDUCED_ELEMENTS }
}

/// Creates the pass in which each invocation reduces up to [`MAX_REDUCED_ELEMENTS`] of `x` alone.
fn create_serial_pass(name: &str, combiner: Combiner, x: AxisOperand) -> Node {
    let combine = combiner.get_name();
    // A sum starts from 0, so the sum of -0 alone is 0.
    let add_zero = if combine == "Add" { "accumulator = $Add($u32(), accumulator);" } else { "" };
    let source = format!(
        "{SPLIT_COORDINATES}
        var accumulator = $load_0(axis_start + split_index * inner);
        {add_zero}
        for (var index = split_index + split_count; index < len; index += split_count) {{
            accumulator = ${combine}(accumulator, $load_0(axis_start + index * inner));
        }}
        return accumulator;"
    );
    // A long contiguous axis is first reduced as `vec4`s.
    let is_vectorized = x.inner == 1 && x.len > MAX_REDUCED_ELEMENTS && x.len.is_multiple_of(4);
    let (len, inner) = if is_vectorized { (x.len / 4, 4) } else { (x.len, x.inner) };
    let split_count = len.div_ceil(MAX_REDUCED_ELEMENTS);
    Node::per_element(name, x.outer * split_count * inner, source, inner.is_multiple_of(4))
        .with_input(x.id, x.element_count())
        .with_uniforms([("len", len), ("inner", inner), ("split_count", split_count)])
        .with_iteration_count(len.div_ceil(split_count))
}

/// Adds one node for each pass that reducing the middle axis of `x` takes, and returns the value id of the result.
pub(super) fn lower_reduce(graph: &mut NodeGraph, op: ReduceOp, kind: NumberKind, mut x: AxisOperand) -> usize {
    let (name, combiner) = (format!("Reduce {op:?}"), Combiner { op, kind });
    while x.len > 1 {
        let node = match graph.get_workgroup_limits() {
            Some(limits) if x.len >= MIN_WORKGROUP_REDUCED_LEN => create_reduce_node(&limits, &name, combiner, x),
            _ => create_serial_pass(&name, combiner, x),
        };
        let len = node.len / (x.outer * x.inner);
        x = AxisOperand { id: graph.add_node(node.with_flops(x.element_count() as f64)), len, ..x };
    }
    x.id
}

fn create_softmax_program(x: AxisOperand) -> RowProgram {
    let mut program = RowProgram::new(x.outer, x.len);
    let reduce = |op, index| RowOp::Reduce(Combiner { op, kind: NumberKind::Float }, index);
    let logits = program.add_load(StridedValue::contiguous(x.id, x.element_count()));
    let maximum = program.add_value(reduce(ReduceOp::Max, logits), true);
    let shifted = program.add_value(RowOp::Map(Elem::Sub, vec![logits, maximum]), false);
    let exponentials = program.add_value(RowOp::Map(Elem::Exp, vec![shifted]), false);
    let sum = program.add_value(reduce(ReduceOp::Sum, exponentials), true);
    program.add_value(RowOp::Map(Elem::Div, vec![exponentials, sum]), false);
    program
}

/// Lowers the softmax of each row of `x`, whose `inner` is 1.
pub(super) fn lower_softmax(graph: &mut NodeGraph, x: AxisOperand) -> usize {
    if x.len > 1
        && let Some(id) = create_softmax_program(x).try_lower(graph, "Softmax")
    {
        return id;
    }
    let contiguous = |id| StridedValue::contiguous(id, x.element_count());
    let per_row = |id| StridedValue { id, layout: Layout::broadcast(&[x.outer, 1], &[x.outer, x.len]) };
    let max_id = lower_reduce(graph, ReduceOp::Max, NumberKind::Float, x);
    // Computing the exponentials twice costs less than storing them.
    let add_exponentials = |graph: &mut NodeGraph| {
        let shifted_id = lower_map(graph, Elem::Sub, &[contiguous(x.id), per_row(max_id)]);
        lower_map(graph, Elem::Exp, &[contiguous(shifted_id)])
    };
    let summands = AxisOperand { id: add_exponentials(graph), ..x };
    let sum_id = lower_reduce(graph, ReduceOp::Sum, NumberKind::Float, summands);
    let numerator_id = add_exponentials(graph);
    lower_map(graph, Elem::Div, &[contiguous(numerator_id), per_row(sum_id)])
}
