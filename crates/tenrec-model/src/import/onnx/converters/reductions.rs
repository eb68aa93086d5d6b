//! Converts the reductions, scans, softmaxes and losses.

use super::layout::{emit_dim, emit_reshape_like};
use crate::graph::{ArrayOp, GatherOp, LayoutOp, MathOp, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp};
use tenrec_core::{ArgReduceOp, DType, Result};
use tenrec_ops::{BinaryOp, Comparison, Reduction, ScanOptions, UnaryOp};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("ReduceSum", |op| convert_reduce(op, None, Reduction::Sum, None)),
    ("ReduceMean", |op| convert_reduce(op, None, Reduction::Mean, None)),
    ("ReduceProd", |op| convert_reduce(op, None, Reduction::Product, None)),
    ("ReduceMax", |op| convert_reduce(op, None, Reduction::Max, None)),
    ("ReduceMin", |op| convert_reduce(op, None, Reduction::Min, None)),
    ("ReduceL1", |op| convert_reduce(op, Some(UnaryOp::Abs), Reduction::Sum, None)),
    ("ReduceL2", |op| convert_reduce(op, Some(UnaryOp::Square), Reduction::Sum, Some(UnaryOp::Sqrt))),
    ("ReduceSumSquare", |op| convert_reduce(op, Some(UnaryOp::Square), Reduction::Sum, None)),
    ("ReduceLogSum", |op| convert_reduce(op, None, Reduction::Sum, Some(UnaryOp::Log))),
    ("ReduceLogSumExp", convert_log_sum_exp),
    ("ArgMax", |op| convert_arg_reduce(op, ArgReduceOp::Max)),
    ("ArgMin", |op| convert_arg_reduce(op, ArgReduceOp::Min)),
    ("CumSum", |op| convert_accumulate(op, false)),
    ("CumProd", |op| convert_accumulate(op, true)),
    ("Softmax", |op| convert_along_rows(op, |op, x, axis| emit_softmax(op, x, axis, false))),
    ("LogSoftmax", |op| convert_along_rows(op, |op, x, axis| emit_softmax(op, x, axis, true))),
    ("Hardmax", |op| {
        convert_along_rows(op, |op, x, axis| {
            let indices = op.emit(MathOp::ArgReduce(ArgReduceOp::Max), &[x, op.ints(&[axis])]);
            let inputs = [indices, emit_dim(op, x, axis), op.scalar_like(1, x), op.scalar_like(0, x)];
            op.emit(ArrayOp::OneHot { axis }, &inputs)
        })
    }),
    ("NegativeLogLikelihoodLoss", |op| emit_likelihood_loss(op, op.input(0)?)),
];

/// Returns the axes to reduce, and whether they remain with size 1.
fn get_reduced_axes(op: &OnnxOp<'_>) -> Result<(ValueId, bool)> {
    let axes = op.get_ints_or_input("axes", 1, if op.node.op_type == "ReduceSum" { 13 } else { 18 })?;
    let axes = match op.get_flag("noop_with_empty_axes", false)? {
        true => axes.unwrap_or_else(|| op.ints(&[])),
        false => op.emit(LayoutOp::ListAxes { start: 0 }, &[op.input(0)?, axes.unwrap_or_else(|| op.absent())]),
    };
    Ok((axes, op.get_flag("keepdims", true)?))
}

/// Converts a `reduction` that applies a function to each element `before` it, and to each result `after` it.
fn convert_reduce(
    op: &OnnxOp<'_>,
    before: Option<UnaryOp>,
    reduction: Reduction,
    after: Option<UnaryOp>,
) -> Result<ValueId> {
    let (x, (axes, keeps_dims)) = (op.input(0)?, get_reduced_axes(op)?);
    let apply = |function: Option<UnaryOp>, x| function.map_or(x, |function| op.unary(function, x));
    let reduce = |x| apply(after, op.emit(MathOp::Reduce { reduction, keeps_dims }, &[apply(before, x), axes]));
    Ok(if after.is_some() { op.cast_like(reduce(op.emit(MathOp::CastToComputeFloat, &[x])), x) } else { reduce(x) })
}

fn convert_log_sum_exp(op: &OnnxOp<'_>) -> Result<ValueId> {
    let (x, (axes, keeps_dims)) = (op.emit(MathOp::CastToComputeFloat, &[op.input(0)?]), get_reduced_axes(op)?);
    let reduce = |reduction, x, keeps_dims| op.emit(MathOp::Reduce { reduction, keeps_dims }, &[x, axes]);
    let max = reduce(Reduction::Max, x, true);
    let shift = op.select(op.unary(UnaryOp::IsFinite, max), max, op.scalar_like(0, x));
    let total = reduce(Reduction::Sum, op.unary(UnaryOp::Exp, op.binary(BinaryOp::Sub, x, shift)), keeps_dims);
    Ok(op.cast_like(op.add(op.unary(UnaryOp::Log, total), emit_reshape_like(op, shift, total)), op.input(0)?))
}

fn convert_arg_reduce(op: &OnnxOp<'_>, function: ArgReduceOp) -> Result<ValueId> {
    let (x, axis) = (op.input(0)?, op.get_int("axis", 0)?);
    let find_first = |x| op.cast(op.emit(MathOp::ArgReduce(function), &[x, op.ints(&[axis])]), DType::Int64);
    let indices = if op.get_flag("select_last_index", false)? {
        let last_index = op.binary_scalar(BinaryOp::Sub, emit_dim(op, x, axis), 1);
        op.binary(BinaryOp::Sub, last_index, find_first(op.emit(ArrayOp::Reverse, &[x, op.ints(&[axis])])))
    } else {
        find_first(x)
    };
    Ok(if op.get_flag("keepdims", true)? { op.expand_dims(indices, axis) } else { indices })
}

fn convert_accumulate(op: &OnnxOp<'_>, is_product: bool) -> Result<ValueId> {
    let options = ScanOptions { exclusive: op.get_flag("exclusive", false)?, reverse: op.get_flag("reverse", false)? };
    Ok(op.emit(MathOp::Accumulate { is_product, options }, &op.leading_inputs::<2>()?))
}

fn emit_softmax(op: &OnnxOp<'_>, x: ValueId, axis: i64, is_log: bool) -> ValueId {
    op.emit(MathOp::Softmax { axes: [axis].into(), is_log }, &[x])
}

/// Applies `emit_body` along the attribute `axis`, which before opset 13 also includes all later axes.
fn convert_along_rows(op: &OnnxOp<'_>, emit_body: fn(&OnnxOp<'_>, ValueId, i64) -> ValueId) -> Result<ValueId> {
    let (x, axis) = (op.input(0)?, op.get_int("axis", if op.opset < 13 { 1 } else { -1 })?);
    if op.opset >= 13 || axis == -1 {
        return Ok(emit_body(op, x, axis));
    }
    Ok(emit_reshape_like(op, emit_body(op, op.emit(LayoutOp::Flatten { axis }, &[x]), -1), x))
}

pub fn convert_cross_entropy(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let log_probabilities = emit_softmax(op, op.input(0)?, 1, true);
    Ok(vec![emit_likelihood_loss(op, log_probabilities)?, log_probabilities])
}

/// Emits the loss for the labels in input 1 and the optional class weights in input 2.
fn emit_likelihood_loss(op: &OnnxOp<'_>, log_probabilities: ValueId) -> Result<ValueId> {
    let labels = op.input(1)?;
    let is_ignored = op
        .find_int("ignore_index")?
        .map(|label| op.compare_scalar(Comparison::Equal, op.cast(labels, DType::Int64), label));
    let zero_ignored = |x| is_ignored.map_or(x, |is_ignored| op.select(is_ignored, op.scalar_like(0, x), x));
    let labels = zero_ignored(labels);
    let selected =
        op.squeeze(op.emit(GatherOp::Elements { axis: 1 }, &[log_probabilities, op.expand_dims(labels, 1)]), 1);
    let weights = match op.optional_input(2) {
        Some(class_weights) => op.emit(GatherOp::Slices { axis: 0 }, &[class_weights, labels]),
        None => op.emit(ArrayOp::OnesLike, &[selected]),
    };
    let losses = zero_ignored(op.unary(UnaryOp::Neg, op.mul(selected, weights)));
    let sum = |x| op.reduce(Reduction::Sum, op.reshape(x, op.ints(&[-1])), &[0], false);
    let choices = [("mean", Some(Reduction::Mean)), ("sum", Some(Reduction::Sum)), ("none", None)];
    Ok(match op.get_choice("reduction", &choices)? {
        Some(Reduction::Mean) => op.binary(BinaryOp::Div, sum(losses), sum(zero_ignored(weights))),
        Some(_) => sum(losses),
        None => losses,
    })
}
