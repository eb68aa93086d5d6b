//! Converts the ops that take or return indices.

use super::layout::{emit_aligned, emit_dim, emit_iota};
use crate::graph::{ArrayOp, GatherOp, LayoutOp, NodeEmitter, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, list_outputs, require};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Combiner, Comparison};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("Gather", |op| Ok(op.emit(GatherOp::Slices { axis: op.get_int("axis", 0)? }, &op.leading_inputs::<2>()?))),
    ("GatherElements", |op| {
        Ok(op.emit(GatherOp::Elements { axis: op.get_int("axis", 0)? }, &op.leading_inputs::<2>()?))
    }),
    ("GatherND", |op| {
        let batch_rank = op.find_size("batch_dims")?.unwrap_or(0);
        Ok(op.emit(GatherOp::Tuples { batch_rank }, &op.leading_inputs::<2>()?))
    }),
    ("Scatter", convert_scatter_elements),
    ("ScatterElements", convert_scatter_elements),
    (
        "ScatterND",
        |op| Ok(op.emit(GatherOp::ScatterTuples { combiner: get_combiner(op)? }, &op.leading_inputs::<3>()?)),
    ),
    ("NonZero", |op| Ok(op.emit(GatherOp::NonZero, &[op.input(0)?]))),
    ("Compress", |op| {
        let (x, axis) = get_input_and_axis(op)?;
        Ok(op.emit(GatherOp::Slices { axis }, &[x, op.squeeze(op.emit(GatherOp::NonZero, &[op.input(1)?]), 0)]))
    }),
    ("OneHot", |op| {
        let [indices, depth] = op.leading_inputs()?.map(|x| op.cast(x, DType::Int64));
        let depth = op.reshape(depth, op.ints(&[]));
        let indices = op.select(op.compare_scalar(Comparison::Less, indices, 0), op.add(indices, depth), indices);
        let off_value = op.emit(ArrayOp::Unstack { axis: 0, expected_count: Some(2) }, &[op.input(2)?]);
        let inputs = [indices, depth, off_value.with_output(1), off_value];
        Ok(op.emit(ArrayOp::OneHot { axis: op.get_int("axis", -1)? }, &inputs))
    }),
    ("ReverseSequence", |op| {
        let ([x, lengths], axis) = (op.leading_inputs()?, op.get_int("time_axis", 0)?);
        let (steps, lengths) =
            (emit_positions(op, x, axis), emit_aligned(op, lengths, x, op.get_int("batch_axis", 1)?));
        let mirrored = op.binary(BinaryOp::Sub, op.binary_scalar(BinaryOp::Sub, lengths, 1), steps);
        let indices = op.select(op.compare(Comparison::Less, steps, lengths), mirrored, steps);
        Ok(op.emit(GatherOp::Elements { axis }, &[x, emit_broadcast_like(op, indices, x)]))
    }),
    ("TensorScatter", |op| {
        let ([cache, update], axis) = (op.leading_inputs()?, op.get_int("axis", -2)?);
        let starts = op.optional_input(2).map(|starts| emit_aligned(op, starts, update, 0));
        let mut indices =
            starts.into_iter().fold(emit_positions(op, update, axis), |steps, starts| op.add(steps, starts));
        if op.get_choice("mode", &[("linear", false), ("circular", true)])? {
            indices = op.binary(BinaryOp::FloorMod, indices, emit_dim(op, cache, axis));
        }
        let inputs = [cache, emit_broadcast_like(op, indices, update), update];
        Ok(op.emit(GatherOp::ScatterElements { axis, combiner: None }, &inputs))
    }),
];

/// Emits the indices of `axis` of `x`, in a shape that broadcasts to that of `x`.
fn emit_positions(graph: &NodeEmitter<'_>, x: ValueId, axis: i64) -> ValueId {
    emit_aligned(graph, emit_iota(graph, emit_dim(graph, x, axis)), x, axis)
}

fn emit_broadcast_like(graph: &NodeEmitter<'_>, x: ValueId, like: ValueId) -> ValueId {
    graph.emit(LayoutOp::Expand, &[x, graph.slice_shape(like, 0, None)])
}

/// Returns the first input and the attribute `axis`. Without that attribute, the input is flattened.
fn get_input_and_axis(op: &OnnxOp<'_>) -> Result<(ValueId, i64)> {
    let x = op.input(0)?;
    Ok(op.find_int("axis")?.map_or_else(|| (op.reshape(x, op.ints(&[-1])), 0), |axis| (x, axis)))
}

fn get_combiner(op: &OnnxOp<'_>) -> Result<Option<Combiner>> {
    use Combiner::{Max, Min, Product, Sum};
    op.get_choice(
        "reduction",
        &[("none", None), ("add", Some(Sum)), ("mul", Some(Product)), ("min", Some(Min)), ("max", Some(Max))],
    )
}

fn convert_scatter_elements(op: &OnnxOp<'_>) -> Result<ValueId> {
    let scatter = GatherOp::ScatterElements { axis: op.get_int("axis", 0)?, combiner: get_combiner(op)? };
    Ok(op.emit(scatter, &op.leading_inputs::<3>()?))
}

pub fn convert_top_k(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    // Without `sorted`, any order is valid.
    op.ignore_attributes(&["sorted"]);
    let k = if op.opset >= 10 { op.input(1)? } else { op.ints(&[require("k", op.find_int("k")?)?]) };
    let top_k = GatherOp::TopK { axis: op.get_int("axis", -1)?, is_largest: op.get_flag("largest", true)? };
    Ok(list_outputs(op.emit(top_k, &[op.input(0)?, k]), 2))
}

pub fn convert_unique(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let (x, axis) = get_input_and_axis(op)?;
    Ok(list_outputs(op.emit(GatherOp::Unique { axis, is_sorted: op.get_flag("sorted", true)? }, &[x]), 4))
}
