//! Converts arithmetic, reductions, matrix products, normalization and Fourier transforms.

use super::fused::{emit_fused_ops, emit_leaky_relu, emit_named_activation, emit_stored_batch_norm};
use crate::graph::{MathOp, SpecialFunction, TextOp, ValueId};
use crate::import::tensorflow::op_context::{Converter, ConverterTable, OpContext};
use tenrec_core::{ArgReduceOp, DType, Result};
use tenrec_ops::{BinaryOp, Comparison, LrnParams, Reduction, ScanOptions, UnaryOp};

/// Declares [`find_elementwise_converter`] for the ops that have the name of their variant.
macro_rules! declare_elementwise_ops {
    (unary: $($unary:ident)*; binary: $($binary:ident)*; comparison: $($comparison:ident)*) => {
        /// Returns the converter of an elementwise op that has no attributes, and no differences in TF.js.
        pub fn find_elementwise_converter(op: &str) -> Option<Converter> {
            Some(match op {
                $(stringify!($unary) => |node| node.apply(MathOp::Unary(UnaryOp::$unary)),)*
                $(stringify!($binary) => |node| node.apply(MathOp::Binary(BinaryOp::$binary)),)*
                $(stringify!($comparison) => {
                    |node| node.apply(MathOp::Compare { comparison: Comparison::$comparison, allows_any_shapes: false })
                })*
                _ => return None,
            })
        }
    };
}

declare_elementwise_ops! {
    unary: Abs Acos Acosh Asin Asinh Atan Atanh Ceil Conj Cos Cosh Elu Erf Exp Expm1 Floor IsFinite IsInf IsNan Log
        Log1p LogicalNot Neg Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sin Sinh Softplus Sqrt Square Tan Tanh;
    binary: Atan2 BitwiseAnd BitwiseOr FloorDiv FloorMod LogicalAnd LogicalOr Maximum Minimum Mul Pow Prelu
        SquaredDifference Sub TruncateDiv TruncateMod;
    comparison: Greater GreaterEqual Less LessEqual
}

pub const CONVERTERS: ConverterTable = &[
    ("Add AddV2", |node| match node.attributes.get::<&str>("T") {
        Ok("DT_STRING") => node.apply(TextOp::Join { separator: String::new() }),
        _ => node.apply(MathOp::Binary(BinaryOp::Add)),
    }),
    ("Inv", |node| node.apply(MathOp::Unary(UnaryOp::Reciprocal))),
    ("Rint", |node| node.apply(MathOp::Unary(UnaryOp::Round))),
    ("Sign", convert_sign),
    ("Div RealDiv", emit_division),
    ("Mod", |node| node.apply(MathOp::Binary(if node.is_tfjs() { BinaryOp::FloorMod } else { BinaryOp::TruncateMod }))),
    ("DivNoNan", |node| mask_zero_operand(node, emit_division(node)?)),
    ("MulNoNan", |node| mask_zero_operand(node, node.apply(MathOp::Binary(BinaryOp::Mul))?)),
    ("AddN", |node| {
        node.get_inputs().map(|[first]| node.inputs[1..].iter().fold(first, |sum, &term| node.add(sum, term)))
    }),
    ("BiasAdd BiasAddV1", convert_bias_add),
    ("Equal", |node| convert_equality(node, Comparison::Equal)),
    ("NotEqual", |node| convert_equality(node, Comparison::NotEqual)),
    ("Select", |node| node.apply(MathOp::SelectRows)),
    ("SelectV2", |node| node.apply(MathOp::Select)),
    ("ClipByValue", convert_clip),
    ("Cast", |node| {
        node.attributes
            .require_default("Truncate", false)
            .and_then(|()| node.apply(MathOp::Cast(node.get_dtype("DstT")?)))
    }),
    ("Erfc", |node| node.apply(MathOp::Special(SpecialFunction::Erfc))),
    ("Softsign Softmax LogSoftmax", |node| {
        emit_named_activation(node, node.definition.op(), node.get_inputs::<1>()?[0])
    }),
    ("LeakyRelu", |node| emit_leaky_relu(node, node.get_inputs::<1>()?[0], "alpha")),
    ("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FakeQuantWithMinMaxArgs", convert_fake_quantization),
    ("Complex", |node| apply_single_precision(node, MathOp::Complex)),
    ("ComplexAbs", |node| apply_single_precision(node, MathOp::Unary(UnaryOp::Abs))),
    ("Real", |node| apply_single_precision(node, MathOp::RealPart)),
    ("Imag", |node| apply_single_precision(node, MathOp::ImaginaryPart)),
    ("FFT", |node| apply_single_precision(node, MathOp::Fft { is_inverse: false })),
    ("IFFT", |node| apply_single_precision(node, MathOp::Fft { is_inverse: true })),
    ("RFFT", |node| apply_single_precision(node, MathOp::RealFft { is_inverse: false })),
    ("IRFFT", |node| apply_single_precision(node, MathOp::RealFft { is_inverse: true })),
    ("Sum", |node| emit_reduction(node, Reduction::Sum, |x| x)),
    ("Prod", |node| emit_reduction(node, Reduction::Product, |x| x)),
    ("Max", |node| emit_reduction(node, Reduction::Max, |x| x)),
    ("Min", |node| emit_reduction(node, Reduction::Min, |x| x)),
    ("All", |node| emit_reduction(node, Reduction::All, |x| x)),
    ("Any", |node| emit_reduction(node, Reduction::Any, |x| x)),
    // In TF.js the mean of integers is a float.
    ("Mean", |node| {
        emit_reduction(node, Reduction::Mean, |x| if node.is_tfjs() { node.cast(x, DType::Float32) } else { x })
    }),
    ("EuclideanNorm", |node| {
        let sum = emit_reduction(node, Reduction::Sum, |x| node.mul(x, node.unary(UnaryOp::Conj, x)))?;
        Ok(node.unary(UnaryOp::Sqrt, sum))
    }),
    ("ArgMax", |node| convert_arg_reduction(node, ArgReduceOp::Max)),
    ("ArgMin", |node| convert_arg_reduction(node, ArgReduceOp::Min)),
    ("Cumsum", |node| convert_accumulation(node, false)),
    ("Cumprod", |node| convert_accumulation(node, true)),
    ("MatMul", convert_matmul),
    ("_FusedMatMul", |node| emit_fused_ops(node, convert_matmul(node)?, false)),
    ("BatchMatMul BatchMatMulV2 BatchMatMulV3", convert_batch_matmul),
    ("Einsum", |node| node.apply(MathOp::Einsum { equation: node.attributes.get::<&str>("equation")?.into() })),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", convert_batch_norm),
    ("LRN", convert_lrn),
];

/// TF.js returns 0 for NaN.
fn convert_sign(node: &OpContext<'_>) -> Result<ValueId> {
    let [x] = node.get_inputs()?;
    let sign = node.unary(UnaryOp::Sign, x);
    Ok(if node.is_tfjs() { node.select(node.unary(UnaryOp::IsNan, x), node.scalar_like(0, x), sign) } else { sign })
}

/// TF.js rounds a quotient of integers down, and TensorFlow toward zero.
fn emit_division(node: &OpContext<'_>) -> Result<ValueId> {
    node.apply(if node.is_tfjs() { MathOp::DivideOrFloorDivide } else { MathOp::Binary(BinaryOp::Div) })
}

/// Returns `result` with zeros where the second input is zero.
fn mask_zero_operand(node: &OpContext<'_>, result: ValueId) -> Result<ValueId> {
    let [_, operand] = node.get_inputs()?;
    Ok(node.select(node.compare_scalar(Comparison::Equal, operand, 0), node.scalar_like(0, result), result))
}

fn convert_bias_add(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, bias] = node.get_inputs()?;
    node.with_channels_last(x, node.has_channels_first()?, |x| Ok(node.add(x, bias)))
}

fn convert_equality(node: &OpContext<'_>, comparison: Comparison) -> Result<ValueId> {
    node.apply(MathOp::Compare {
        comparison,
        allows_any_shapes: !node.attributes.get_or("incompatible_shape_error", true)?,
    })
}

/// If `min` exceeds `max`, TF.js returns `max` and TensorFlow returns `min`.
fn convert_clip(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, min, max] = node.get_inputs()?;
    let max = if node.is_tfjs() { max } else { node.binary(BinaryOp::Maximum, min, max) };
    Ok(node.binary(BinaryOp::Minimum, node.binary(BinaryOp::Maximum, x, min), max))
}

/// The range is in two inputs or two attributes. TF.js returns the input unchanged.
fn convert_fake_quantization(node: &OpContext<'_>) -> Result<ValueId> {
    let (bit_count, is_narrow) = (node.attributes.get_or("num_bits", 8)?, node.attributes.get_flag("narrow_range")?);
    if !(2i64..=16).contains(&bit_count) {
        return Err(node.attributes.create_invalid_error("num_bits", "an integer from 2 to 16"));
    }
    let levels = [f32::from(is_narrow), ((1 << bit_count) - 1) as f32];
    match *node.inputs {
        [x, _, _] if node.is_tfjs() => Ok(x),
        [x] => {
            let read_bound =
                |name, default| node.attributes.get_or(name, default).map(|bound: f64| node.scalar_like(bound, x));
            Ok(node.emit(MathOp::FakeQuantize { levels }, &[x, read_bound("min", -6.0)?, read_bound("max", 6.0)?]))
        }
        _ => node.apply(MathOp::FakeQuantize { levels }),
    }
}

/// Requires the type attributes of an op on complex numbers to be complex64 or float32.
pub fn check_single_precision(node: &OpContext<'_>) -> Result<()> {
    for name in ["T", "Tout", "Treal", "Tcomplex"] {
        if !matches!(node.get_dtype_or(name, DType::Float32)?, DType::Float32 | DType::Complex64) {
            return Err(node.attributes.create_unsupported_error(name));
        }
    }
    Ok(())
}

fn apply_single_precision(node: &OpContext<'_>, op: MathOp) -> Result<ValueId> {
    check_single_precision(node).and_then(|()| node.apply(op))
}

/// Reduces the result of `map_input` on the first input.
fn emit_reduction(
    node: &OpContext<'_>,
    reduction: Reduction,
    map_input: impl Fn(ValueId) -> ValueId,
) -> Result<ValueId> {
    let [x, axes] = node.get_inputs()?;
    Ok(node
        .emit(MathOp::Reduce { reduction, keeps_dims: node.attributes.get_flag("keep_dims")? }, &[map_input(x), axes]))
}

fn convert_arg_reduction(node: &OpContext<'_>, op: ArgReduceOp) -> Result<ValueId> {
    Ok(node.cast(node.apply(MathOp::ArgReduce(op))?, node.get_index_dtype("output_type", DType::Int64)?))
}

fn convert_accumulation(node: &OpContext<'_>, is_product: bool) -> Result<ValueId> {
    let options = ScanOptions {
        exclusive: node.attributes.get_flag("exclusive")?,
        reverse: node.attributes.get_flag("reverse")?,
    };
    node.apply(MathOp::Accumulate { is_product, options })
}

fn convert_matmul(node: &OpContext<'_>) -> Result<ValueId> {
    // These only mark an operand as a gradient, for the choice of a low-precision format on accelerators.
    node.attributes.ignore(&["grad_a", "grad_b"]);
    let transposed = [node.attributes.get_flag("transpose_a")?, node.attributes.get_flag("transpose_b")?];
    node.apply_to(MathOp::MatMul { transposed }, &[0, 1])
}

/// `adj_x` and `adj_y` select the conjugate transpose. Version 3 converts both operands to `Tout`.
fn convert_batch_matmul(node: &OpContext<'_>) -> Result<ValueId> {
    node.attributes.ignore(&["grad_x", "grad_y"]);
    let transposed = [node.attributes.get_flag("adj_x")?, node.attributes.get_flag("adj_y")?];
    let (mut operands, dtype) = (node.get_inputs::<2>()?, node.dialect.read_dtype(&node.attributes, "Tout")?);
    for (operand, is_adjoint) in operands.iter_mut().zip(transposed) {
        let converted = dtype.map_or(*operand, |dtype| node.cast(*operand, dtype));
        *operand = if is_adjoint { node.unary(UnaryOp::Conj, converted) } else { converted };
    }
    Ok(node.emit(MathOp::MatMul { transposed }, &operands))
}

/// TF.js always uses the stored moments, and has another default epsilon.
fn convert_batch_norm(node: &OpContext<'_>) -> Result<ValueId> {
    // It affects only the updated moving averages of training, which are not computed.
    node.attributes.ignore(&["exponential_avg_factor"]);
    let [x, scale, offset, mean, variance] = node.get_inputs()?;
    let is_training = node.attributes.get_or("is_training", true)? && !node.is_tfjs();
    let epsilon = node.attributes.get_or("epsilon", if node.is_tfjs() { 1e-3 } else { 1e-4 })?;
    let y = node.with_channels_last(x, node.has_channels_first()?, |x| {
        if !is_training {
            return Ok(emit_stored_batch_norm(node, [x, scale, offset, mean, variance], epsilon));
        }
        let matrix_shape = node.concat(&[node.ints(&[-1]), node.slice_shape(x, -1, None)], 0);
        let samples = node.reshape(node.cast(x, DType::Float32), matrix_shape);
        let mean = node.reduce(Reduction::Mean, samples, &[0], false);
        let variance =
            node.reduce(Reduction::Mean, node.binary(BinaryOp::SquaredDifference, samples, mean), &[0], false);
        Ok(emit_stored_batch_norm(node, [x, scale, offset, mean, variance], epsilon))
    })?;
    Ok(if is_training { node.bundle(&[y]) } else { node.bundle(&[y, mean, variance]) })
}

fn convert_lrn(node: &OpContext<'_>) -> Result<ValueId> {
    let attributes = &node.attributes;
    node.apply(MathOp::Lrn(Box::new(LrnParams {
        depth_radius: attributes.get_or("depth_radius", 5)?,
        bias: attributes.get_or("bias", 1.0)?,
        alpha: attributes.get_or("alpha", 1.0)?,
        beta: attributes.get_or("beta", 0.5)?,
    })))
}
