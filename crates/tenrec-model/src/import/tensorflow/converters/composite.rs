//! Converts the numeric ops that are short formulas of other operators: bit manipulation, losses and transforms.

use super::math::check_single_precision;
use crate::graph::{IndexOp, MathOp, SpecialFunction, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use crate::import::tensorflow_ops::{emit_axis_transform, emit_bitwise_xor, emit_real_transform, emit_shift};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Comparison, Reduction, UnaryOp};

pub const CONVERTERS: ConverterTable = &[
    ("BitwiseXor", |node| node.get_inputs().map(|operands| emit_bitwise_xor(node, operands))),
    ("Invert", |node| node.get_inputs().map(|[x]| node.binary(BinaryOp::Sub, node.scalar_like(-1, x), x))),
    ("LeftShift", |node| convert_shift(node, BinaryOp::Mul)),
    ("RightShift", |node| convert_shift(node, BinaryOp::FloorDiv)),
    ("Xdivy", |node| emit_unless_zero(node, |x, y| node.binary(BinaryOp::Div, x, y))),
    ("Xlogy", |node| emit_unless_zero(node, |x, y| node.mul(x, node.unary(UnaryOp::Log, y)))),
    ("Xlog1py", |node| emit_unless_zero(node, |x, y| node.mul(x, node.unary(UnaryOp::Log1p, y)))),
    ("Lgamma", |node| node.apply(MathOp::Special(SpecialFunction::LogGamma))),
    ("Digamma", |node| node.apply(MathOp::Special(SpecialFunction::Digamma))),
    ("Erfinv", |node| node.apply(MathOp::Special(SpecialFunction::InverseErf))),
    ("Ndtri", |node| node.apply(MathOp::Special(SpecialFunction::NormalQuantile))),
    ("ApproximateEqual", |node| {
        let distance = node.unary(UnaryOp::Abs, node.apply(MathOp::Binary(BinaryOp::Sub))?);
        Ok(node.compare_scalar(Comparison::Less, distance, node.attributes.get_or("tolerance", 1e-5)?))
    }),
    ("Angle", |node| {
        check_single_precision(node)?;
        Ok(node.binary(BinaryOp::Atan2, node.apply(MathOp::ImaginaryPart)?, node.apply(MathOp::RealPart)?))
    }),
    ("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", convert_symmetric_quantization),
    ("Cross", convert_cross_product),
    ("L2Loss", |node| {
        let [x] = node.get_inputs()?;
        let sum = node.reduce(Reduction::Sum, node.unary(UnaryOp::Square, node.flatten(x)), &[0], false);
        Ok(node.binary_scalar(BinaryOp::Mul, sum, 0.5))
    }),
    ("SoftmaxCrossEntropyWithLogits", |node| {
        let [logits, labels] = node.get_inputs()?;
        let terms = node.mul(labels, emit_negative_log_softmax(node, logits));
        Ok(node.reduce(Reduction::Sum, terms, &[-1], false))
    }),
    ("SparseSoftmaxCrossEntropyWithLogits", |node| {
        let [logits, labels] = node.ignoring(&["Tlabels"]).get_inputs()?;
        let op = IndexOp::Gather { batch_rank: 1 };
        Ok(node.emit(op, &[emit_negative_log_softmax(node, logits), labels, node.ints(&[1])]))
    }),
    ("FFT2D", |node| convert_complex_transform(node, 2, false)),
    ("FFT3D", |node| convert_complex_transform(node, 3, false)),
    ("IFFT2D", |node| convert_complex_transform(node, 2, true)),
    ("IFFT3D", |node| convert_complex_transform(node, 3, true)),
    ("RFFT2D", |node| convert_real_transform(node, 2, false)),
    ("RFFT3D", |node| convert_real_transform(node, 3, false)),
    ("IRFFT2D", |node| convert_real_transform(node, 2, true)),
    ("IRFFT3D", |node| convert_real_transform(node, 3, true)),
];

/// Returns `emit_result` of the two inputs, with zeros where the first is zero.
fn emit_unless_zero(node: &OpContext<'_>, emit_result: impl Fn(ValueId, ValueId) -> ValueId) -> Result<ValueId> {
    let [x, y] = node.get_inputs()?;
    Ok(node.select(node.compare_scalar(Comparison::Equal, x, 0), node.scalar_like(0, x), emit_result(x, y)))
}

/// Emits the range of `x` for a simulated quantization: that of its elements, or the inputs if `range_given` is set.
/// With an `axis` other than -1, `x` has that axis last, and there is a range for each index of it.
fn emit_quantization_range(node: &OpContext<'_>, x: ValueId, is_per_channel: bool) -> Result<[ValueId; 2]> {
    let [_, min, max] = node.get_inputs()?;
    if node.attributes.get_flag("range_given")? {
        return Ok([min, max]);
    }
    let channel_count = if is_per_channel { node.slice_shape(x, -1, None) } else { node.ints(&[]) };
    let columns = node.reshape(x, node.concat(&[node.ints(&[-1]), channel_count], 0));
    Ok([Reduction::Min, Reduction::Max].map(|reduction| node.reduce(reduction, columns, &[0], false)))
}

/// Rounds to integer levels, with a zero point of 0 and the largest scale at which the range fits the levels.
fn convert_symmetric_quantization(node: &OpContext<'_>) -> Result<ValueId> {
    let ([x], attributes) = (node.get_inputs()?, &node.attributes);
    let (bit_count, axis) = (attributes.get_or("num_bits", 8)?, attributes.get_or("axis", -1i64)?);
    if !(2usize..=32).contains(&bit_count) {
        return Err(attributes.create_unsupported_error("num_bits"));
    }
    let (level_count, is_narrow) = ((1i64 << bit_count) as f64, attributes.get_flag("narrow_range")?);
    let levels = match attributes.get_or("signed_input", true)? {
        true => [f64::from(is_narrow) - level_count / 2.0, level_count / 2.0 - 1.0],
        false => [0.0, level_count - 1.0],
    };
    let x = if axis < 0 { x } else { node.move_axis(x, axis, -1) };
    let bounds = emit_quantization_range(node, x, axis >= 0)?;
    let levels = levels.map(|level| node.scalar_like(level, x));
    // A bound whose sign differs from that of its level does not limit the scale.
    let scales = [0, 1].map(|side| {
        let is_limit = node.compare_scalar(Comparison::Greater, node.mul(levels[side], bounds[side]), 0);
        node.select(is_limit, node.binary(BinaryOp::Div, levels[side], bounds[side]), node.scalar_like(f32::MAX, x))
    });
    let uses_min = node.compare(Comparison::Less, scales[0], scales[1]);
    let [scale, bound, level] = [scales, bounds, levels].map(|[low, high]| node.select(uses_min, low, high));
    let scaled =
        node.binary(BinaryOp::Minimum, node.binary(BinaryOp::Maximum, node.mul(x, scale), levels[0]), levels[1]);
    let rounded = match attributes.get_choice("round_mode", &[("HALF_TO_EVEN", true), ("HALF_UP", false)])? {
        true => node.unary(UnaryOp::Round, scaled),
        false => node.unary(UnaryOp::Floor, node.binary_scalar(BinaryOp::Add, scaled, 0.5)),
    };
    let result = node.mul(rounded, node.binary(BinaryOp::Div, bound, level));
    Ok(if axis < 0 { result } else { node.move_axis(result, -1, axis) })
}

fn convert_cross_product(node: &OpContext<'_>) -> Result<ValueId> {
    let [a, b] = node.get_inputs()?.map(|vectors| node.split_last_axis::<3>(vectors));
    let components =
        [[1, 2], [2, 0], [0, 1]].map(|[i, j]| node.binary(BinaryOp::Sub, node.mul(a[i], b[j]), node.mul(a[j], b[i])));
    Ok(node.concat(&components, -1))
}

fn emit_negative_log_softmax(node: &OpContext<'_>, logits: ValueId) -> ValueId {
    node.unary(UnaryOp::Neg, node.emit(MathOp::Softmax { axes: [-1].into(), is_log: true }, &[logits]))
}

/// Transforms the last `rank` axes.
fn convert_complex_transform(node: &OpContext<'_>, rank: i64, is_inverse: bool) -> Result<ValueId> {
    check_single_precision(node)?;
    node.get_inputs().map(|[x]| (-rank..0).fold(x, |x, axis| emit_axis_transform(node, x, axis, None, is_inverse)))
}

fn convert_real_transform(node: &OpContext<'_>, rank: i64, is_inverse: bool) -> Result<ValueId> {
    check_single_precision(node)?;
    Ok(emit_real_transform(node, node.get_inputs()?, rank, is_inverse))
}

fn convert_shift(node: &OpContext<'_>, op: BinaryOp) -> Result<ValueId> {
    Ok(emit_shift(node, op, node.get_inputs()?, node.get_index_dtype("T", DType::Int32)?))
}
