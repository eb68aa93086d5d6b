//! Converts the elementwise ops: arithmetic, logic, casts and activations.

use crate::graph::{MathOp, NodeEmitter, ValueId};
use crate::import::activations::find_activation;
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, require};
use crate::import::tensorflow_ops::emit_bitwise_xor;
use tenrec_core::{DType, Result, invalid, unsupported};
use tenrec_ops::{BinaryOp, Comparison, UnaryOp};

macro_rules! declare_converters {
    (unary: [$($unary:ident),*], other: [$($row:expr,)*]) => {
        pub const CONVERTERS: &[(&str, OnnxConverter)] =
            &[$((stringify!($unary), |op| convert_unary(op, UnaryOp::$unary)),)* $($row,)*];
    };
}

declare_converters! {
    unary: [
        Abs, Neg, Ceil, Floor, Round, Sign, Reciprocal, Sqrt, Exp, Log, Erf, Relu, Sigmoid, Softplus,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh
    ],
    other: [
        ("Not", |op| convert_unary(op, UnaryOp::LogicalNot)),
        ("IsNaN", |op| convert_unary(op, UnaryOp::IsNan)),
        ("IsInf", convert_is_inf),
        ("Add", |op| convert_binary(op, BinaryOp::Add)),
        ("Sub", |op| convert_binary(op, BinaryOp::Sub)),
        ("Mul", |op| convert_binary(op, BinaryOp::Mul)),
        ("Div", |op| convert_binary(op, BinaryOp::Div)),
        ("And", |op| convert_binary(op, BinaryOp::LogicalAnd)),
        ("Or", |op| convert_binary(op, BinaryOp::LogicalOr)),
        ("BitwiseAnd", |op| convert_binary(op, BinaryOp::BitwiseAnd)),
        ("BitwiseOr", |op| convert_binary(op, BinaryOp::BitwiseOr)),
        ("BitwiseXor", |op| Ok(emit_bitwise_xor(op, op.leading_inputs()?))),
        ("BitwiseNot", |op| op.input(0).map(|x| op.binary(BinaryOp::Sub, op.scalar_like(-1, x), x))),
        ("Mod", |op| {
            convert_binary(op, if op.get_flag("fmod", false)? { BinaryOp::TruncateMod } else { BinaryOp::FloorMod })
        }),
        ("Sum", |op| convert_variadic(op, BinaryOp::Add)),
        ("Max", |op| convert_variadic(op, BinaryOp::Maximum)),
        ("Min", |op| convert_variadic(op, BinaryOp::Minimum)),
        ("Mean", |op| Ok(op.binary_scalar(BinaryOp::Div, convert_variadic(op, BinaryOp::Add)?, op.inputs.len()))),
        ("Equal", |op| convert_comparison(op, Comparison::Equal)),
        ("Xor", |op| convert_comparison(op, Comparison::NotEqual)),
        ("Less", |op| convert_comparison(op, Comparison::Less)),
        ("LessOrEqual", |op| convert_comparison(op, Comparison::LessEqual)),
        ("Greater", |op| convert_comparison(op, Comparison::Greater)),
        ("GreaterOrEqual", |op| convert_comparison(op, Comparison::GreaterEqual)),
        ("Where", |op| Ok(op.emit(MathOp::Select, &op.leading_inputs::<3>()?))),
        ("Cast", |op| {
            op.ignore_attributes(FLOAT8_ATTRIBUTES);
            match require("to", op.find_dtype("to")?)? {
                DType::String => Err(unsupported!("dtype string")),
                dtype => Ok(op.cast(op.input(0)?, dtype)),
            }
        }),
        ("CastLike", |op| {
            op.ignore_attributes(FLOAT8_ATTRIBUTES);
            Ok(op.cast_like(op.input(0)?, op.input(1)?))
        }),
        ("Pow", |op| Ok(op.emit(MathOp::Power, &op.leading_inputs::<2>()?))),
        ("BitShift", |op| {
            require("direction", op.find_string("direction")?)?;
            let function = op.get_choice("direction", &[("LEFT", BinaryOp::Mul), ("RIGHT", BinaryOp::FloorDiv)])?;
            let [x, shift] = op.leading_inputs()?;
            // A power that overflows is 0, and so are a product with it and a quotient by it.
            Ok(op.binary(function, x, op.binary(BinaryOp::Pow, op.scalar_like(2, x), shift)))
        }),
        ("Clip", convert_clip),
        ("Shrink", |op| {
            let x = op.emit(MathOp::CastToComputeFloat, &[op.input(0)?]);
            let (bias, limit) = (op.get_float("bias", 0.0)?, op.get_float("lambd", 0.5)?);
            let sides = [(Comparison::Greater, 1.0), (Comparison::Less, -1.0)];
            let shrunk = sides.into_iter().fold(op.scalar_like(0, x), |result, (comparison, sign)| {
                let shifted = op.binary_scalar(BinaryOp::Sub, x, sign * bias);
                op.select(op.compare_scalar(comparison, x, sign * limit), shifted, result)
            });
            Ok(op.cast_like(shrunk, op.input(0)?))
        }),
        ("PRelu", |op| convert_binary(op, BinaryOp::Prelu)),
        ("LeakyRelu", |op| Ok(op.binary_scalar(BinaryOp::Prelu, op.input(0)?, op.get_float("alpha", 0.01)?))),
        ("ThresholdedRelu", |op| Ok(emit_thresholded_relu(op, op.input(0)?, op.get_float("alpha", 1.0)?))),
        ("Elu", |op| Ok(emit_elu(op, op.input(0)?, op.get_float("alpha", 1.0)?))),
        ("Selu", |op| {
            let elu = emit_elu(op, op.input(0)?, op.get_float("alpha", 1.673_263_2)?);
            Ok(op.binary_scalar(BinaryOp::Mul, elu, op.get_float("gamma", 1.050_701)?))
        }),
        ("Celu", |op| {
            let alpha = op.get_float("alpha", 1.0)?;
            let scaled = op.binary_scalar(BinaryOp::Div, op.input(0)?, alpha);
            let negative = op.binary_scalar(BinaryOp::Mul, op.unary(UnaryOp::Expm1, scaled), alpha);
            Ok(op.add(op.unary(UnaryOp::Relu, op.input(0)?), op.binary_scalar(BinaryOp::Minimum, negative, 0)))
        }),
        ("HardSigmoid", |op| {
            Ok(emit_hard_sigmoid(op, op.input(0)?, op.get_float("alpha", 0.2)?, op.get_float("beta", 0.5)?))
        }),
        ("HardSwish", |op| op.input(0).map(|x| op.mul(x, emit_hard_sigmoid(op, x, 1.0 / 6.0, 0.5)))),
        ("Swish", |op| Ok(emit_swish(op, op.input(0)?, op.get_float("alpha", 1.0)?))),
        ("Softsign", |op| convert_activation(op, "softsign")),
        ("Mish", |op| convert_activation(op, "mish")),
        ("Gelu", |op| {
            convert_activation(op, op.get_choice("approximate", &[("none", "gelu"), ("tanh", "gelu_approximate")])?)
        }),
    ]
}

/// The relative difference from 1/6 within which a hard sigmoid has that slope. Exporters round it to 7 digits.
const SLOPE_TOLERANCE: f64 = 3e-7;

/// The attributes that affect only conversions to the float8 dtypes, which are unsupported.
pub const FLOAT8_ATTRIBUTES: &[&str] = &["saturate", "round_mode"];

fn convert_unary(op: &OnnxOp<'_>, function: UnaryOp) -> Result<ValueId> {
    Ok(op.unary(function, op.input(0)?))
}

fn convert_binary(op: &OnnxOp<'_>, function: BinaryOp) -> Result<ValueId> {
    Ok(op.binary(function, op.input(0)?, op.input(1)?))
}

fn convert_variadic(op: &OnnxOp<'_>, function: BinaryOp) -> Result<ValueId> {
    Ok(op.inputs_from(1)?.into_iter().fold(op.input(0)?, |result, x| op.binary(function, result, x)))
}

fn convert_comparison(op: &OnnxOp<'_>, comparison: Comparison) -> Result<ValueId> {
    Ok(op.compare(comparison, op.input(0)?, op.input(1)?))
}

fn convert_activation(op: &OnnxOp<'_>, name: &str) -> Result<ValueId> {
    emit_activation(op, name, op.input(0)?)
}

/// Applies the [activation](find_activation) `name` to `x`.
pub fn emit_activation(graph: &NodeEmitter<'_>, name: &str, x: ValueId) -> Result<ValueId> {
    Ok(find_activation(name).ok_or_else(|| invalid!("there is no activation {name:?}"))?(graph, x))
}

fn convert_clip(op: &OnnxOp<'_>) -> Result<ValueId> {
    if op.opset >= 11 {
        return Ok(op.emit(MathOp::ClipToTensors, &op.list_inputs(1, 3)?));
    }
    let (x, min, max) = (op.input(0)?, op.get_float("min", f32::MIN)?, op.get_float("max", f32::MAX)?);
    Ok(op.emit(MathOp::ClipToTensors, &[x, op.scalar_like(min, x), op.scalar_like(max, x)]))
}

fn convert_is_inf(op: &OnnxOp<'_>) -> Result<ValueId> {
    let x = op.input(0)?;
    Ok(match (op.get_flag("detect_negative", true)?, op.get_flag("detect_positive", true)?) {
        (true, true) => op.unary(UnaryOp::IsInf, x),
        (true, false) => op.compare_scalar(Comparison::Equal, x, f64::NEG_INFINITY),
        (false, true) => op.compare_scalar(Comparison::Equal, x, f64::INFINITY),
        (false, false) => op.compare(Comparison::Less, x, x),
    })
}

/// Emits `x * factor`, or nothing for a `factor` of 1.
pub fn emit_scaled(graph: &NodeEmitter<'_>, x: ValueId, factor: f64) -> ValueId {
    if factor == 1.0 { x } else { graph.binary_scalar(BinaryOp::Mul, x, factor) }
}

/// Emits `alpha * x + beta`.
pub fn emit_affine(graph: &NodeEmitter<'_>, x: ValueId, alpha: f64, beta: f64) -> ValueId {
    graph.binary_scalar(BinaryOp::Add, emit_scaled(graph, x, alpha), beta)
}

pub fn emit_hard_sigmoid(graph: &NodeEmitter<'_>, x: ValueId, alpha: f64, beta: f64) -> ValueId {
    // The planner fuses this form, and its product with `x`, into the epilogue of a convolution.
    if (6.0 * alpha - 1.0).abs() <= SLOPE_TOLERANCE {
        let shifted = graph.binary_scalar(BinaryOp::Add, x, 6.0 * beta);
        return graph.binary_scalar(BinaryOp::Mul, graph.unary(UnaryOp::Relu6, shifted), 1.0 / 6.0);
    }
    graph.clip(emit_affine(graph, x, alpha, beta), 0.0, 1.0)
}

/// Emits `x * sigmoid(alpha * x)`.
pub fn emit_swish(graph: &NodeEmitter<'_>, x: ValueId, alpha: f64) -> ValueId {
    graph.mul(x, graph.unary(UnaryOp::Sigmoid, emit_scaled(graph, x, alpha)))
}

pub fn emit_thresholded_relu(graph: &NodeEmitter<'_>, x: ValueId, threshold: f64) -> ValueId {
    graph.select(graph.compare_scalar(Comparison::Greater, x, threshold), x, graph.scalar_like(0, x))
}

pub fn emit_elu(graph: &NodeEmitter<'_>, x: ValueId, alpha: f64) -> ValueId {
    let elu = graph.unary(UnaryOp::Elu, x);
    if alpha == 1.0 { elu } else { graph.binary_scalar(BinaryOp::Prelu, elu, alpha) }
}
