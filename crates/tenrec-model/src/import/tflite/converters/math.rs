//! Converts arithmetic, activations, reductions, normalization, the parts of complex numbers and random numbers.

use super::hard_swish::convert_hard_swish;
use crate::graph::{Distribution, MathOp, RandomOp};
use crate::import::activations::find_activation;
use crate::import::tflite::operator_context::{
    Converted, Converted::Real, OperatorContext, OperatorConverter, OperatorTable,
};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Comparison, LrnParams, Reduction, ScanOptions, UnaryOp};

/// The number of bits below the leading one of the larger multiplier of a quantized addition, as in XNNPACK.
const ADD_MULTIPLIER_BITS: i32 = 20;
/// The resolution of the slopes of a quantized `LEAKY_RELU`, as in XNNPACK.
const SLOPE_STEP: f32 = 1.0 / 256.0;
/// The lower bound of the norm by which `L2_NORMALIZATION` divides.
const MIN_L2_NORM: f64 = 1e-6;

/// Declares [`find_elementwise_converter`] from pairs of an operator's name and a variant.
macro_rules! declare_elementwise_operators {
    (
        unary: $($unary_name:ident $unary:ident),*;
        binary: $($binary_name:ident $binary:ident),*;
        comparison: $($comparison_name:ident $comparison:ident),*
    ) => {
        /// Returns the converter of an elementwise operator that has no options.
        pub fn find_elementwise_converter(name: &str) -> Option<OperatorConverter> {
            Some(match name {
                $(stringify!($unary_name) => |op| op.apply::<1>(MathOp::Unary(UnaryOp::$unary)),)*
                $(stringify!($binary_name) => |op| op.apply::<2>(MathOp::Binary(BinaryOp::$binary)),)*
                $(stringify!($comparison_name) => |op| {
                    op.get_inputs().map(|[a, b]| Real(op.compare(Comparison::$comparison, a, b)))
                },)*
                _ => return None,
            })
        }
    };
}

declare_elementwise_operators! {
    unary: ABS Abs, COMPLEX_ABS Abs, CEIL Ceil, COS Cos, ELU Elu, EXP Exp, FLOOR Floor, LOG Log, LOGICAL_NOT LogicalNot,
        LOGISTIC Sigmoid, NEG Neg, RELU Relu, RELU6 Relu6, ROUND Round, RSQRT Rsqrt, SIN Sin, SQRT Sqrt, SQUARE Square,
        TANH Tanh;
    binary: ATAN2 Atan2, FLOOR_DIV FloorDiv, FLOOR_MOD FloorMod, LOGICAL_AND LogicalAnd, LOGICAL_OR LogicalOr,
        MAXIMUM Maximum, MINIMUM Minimum, POW Pow, PRELU Prelu, SQUARED_DIFFERENCE SquaredDifference;
    comparison: EQUAL Equal, NOT_EQUAL NotEqual, GREATER Greater, GREATER_EQUAL GreaterEqual, LESS Less,
        LESS_EQUAL LessEqual
}

pub const CONVERTERS: OperatorTable = &[
    ("QUANTIZE DEQUANTIZE", |op| op.map_input(|x| x)),
    ("CAST", convert_cast),
    ("ADD", |op| convert_sum(op, BinaryOp::Add)),
    ("SUB", |op| convert_sum(op, BinaryOp::Sub)),
    ("MUL", convert_product),
    ("DIV", |op| op.get_inputs().and_then(|[a, b]| op.finish_real(op.binary(BinaryOp::Div, a, b)))),
    ("ADD_N", |op| {
        op.list_inputs().map(|terms| Real(terms[1..].iter().fold(terms[0], |sum, &term| op.add(sum, term))))
    }),
    // The sign of NaN is 0.
    ("SIGN", |op| {
        op.map_input(|x| op.select(op.unary(UnaryOp::IsNan, x), op.scalar_like(0, x), op.unary(UnaryOp::Sign, x)))
    }),
    ("SELECT", |op| op.apply::<3>(MathOp::SelectRows)),
    ("SELECT_V2", |op| op.apply::<3>(MathOp::Select)),
    ("RELU_N1_TO_1", |op| op.map_input(|x| op.clip(x, -1.0, 1.0))),
    ("RELU_0_TO_1", |op| op.map_input(|x| op.clip(x, 0.0, 1.0))),
    ("LEAKY_RELU", convert_leaky_relu),
    ("HARD_SWISH", convert_hard_swish),
    ("GELU", |op| {
        let activation = find_activation(if op.options.get_flag("approximate")? { "gelu_approximate" } else { "gelu" });
        op.map_input(|x| activation.expect("both forms are in the table")(op, x))
    }),
    ("SOFTMAX", |op| {
        let beta: f64 = op.options.get_or("beta", 0.0)?;
        let scale = |x| if beta == 1.0 { x } else { op.binary_scalar(BinaryOp::Mul, x, beta) };
        op.map_input(|x| op.emit(MathOp::Softmax { axes: [-1].into(), is_log: false }, &[scale(x)]))
    }),
    ("LOG_SOFTMAX", |op| op.apply::<1>(MathOp::Softmax { axes: [-1].into(), is_log: true })),
    ("FAKE_QUANT", convert_fake_quantization),
    ("SUM", |op| convert_reduction(op, Reduction::Sum)),
    ("MEAN", |op| convert_reduction(op, Reduction::Mean)),
    ("REDUCE_PROD", |op| convert_reduction(op, Reduction::Product)),
    ("REDUCE_MAX", |op| convert_reduction(op, Reduction::Max)),
    ("REDUCE_MIN", |op| convert_reduction(op, Reduction::Min)),
    ("REDUCE_ALL", |op| convert_reduction(op, Reduction::All)),
    ("REDUCE_ANY", |op| convert_reduction(op, Reduction::Any)),
    ("CUMSUM", |op| {
        let [exclusive, reverse] = [op.options.get_flag("exclusive")?, op.options.get_flag("reverse")?];
        op.apply::<2>(MathOp::Accumulate { is_product: false, options: ScanOptions { exclusive, reverse } })
    }),
    ("L2_NORMALIZATION", |op| {
        let [x] = op.get_inputs()?;
        let norm = op.unary(UnaryOp::Sqrt, op.reduce(Reduction::Sum, op.unary(UnaryOp::Square, x), &[-1], true));
        op.finish_real(op.binary(BinaryOp::Div, x, op.binary_scalar(BinaryOp::Maximum, norm, MIN_L2_NORM)))
    }),
    ("LOCAL_RESPONSE_NORMALIZATION", |op| {
        let [bias, alpha, beta] = ["bias", "alpha", "beta"].map(|name| op.options.get_or(name, 0.0));
        let depth_radius = op.options.get_or("radius", 0)?;
        op.apply::<1>(MathOp::Lrn(Box::new(LrnParams { depth_radius, bias: bias?, alpha: alpha?, beta: beta? })))
    }),
    ("REAL", |op| op.apply::<1>(MathOp::RealPart)),
    ("IMAG", |op| op.apply::<1>(MathOp::ImaginaryPart)),
    ("RANDOM_UNIFORM", |op| convert_sample(op, Distribution::Uniform)),
    ("RANDOM_STANDARD_NORMAL", |op| convert_sample(op, Distribution::StandardNormal)),
    ("MULTINOMIAL", |op| op.apply::<2>(RandomOp::Multinomial { seed: read_seed(op)? })),
];

/// It converts the stored integers of a quantized tensor.
fn convert_cast(op: &OperatorContext<'_>) -> Result<Converted> {
    let dtype = op.ignoring(&["in_data_type", "out_type"]).get_output()?.spec.dtype;
    Ok(Converted::Stored(op.cast(op.get_operand(0)?.stored, dtype.ok_or_else(|| unsupported!("a resource"))?)))
}

/// The sum or difference of 8-bit tensors has XNNPACK's fixed-point arithmetic, which rounds ties up.
fn convert_sum(op: &OperatorContext<'_>, binary_op: BinaryOp) -> Result<Converted> {
    // It only selects how LiteRT rounds int16.
    let is_8_bit = op.ignoring(&["pot_scale_int16"]).get_output()?.is_8_bit();
    let ratios = op.get_uniform_scales::<2>().map(|(scales, output_scale)| scales.map(|scale| scale / output_scale));
    let Some(ratios) = ratios.filter(|&[a, b]| is_8_bit && (1.0 / 1024.0..256.0).contains(&a.max(b))) else {
        return op.get_inputs().and_then(|[a, b]| op.finish_real(op.binary(binary_op, a, b)));
    };
    let one = 1 << (ADD_MULTIPLIER_BITS - libm::ilogbf(ratios[0].max(ratios[1])));
    let [a, b] = [0, 1].map(|index| {
        let centered = op.cast(op.emit_centered(op.get_operand(index)?)?, DType::Int32);
        Result::Ok(op.binary_scalar(BinaryOp::Mul, centered, (ratios[index] * one as f32).round_ties_even() as i32))
    });
    let sum = op.binary_scalar(BinaryOp::Add, op.binary(binary_op, a?, b?), one / 2);
    // Without its fraction bits, the sum is exact in float32.
    op.requantize(op.cast(op.binary_scalar(BinaryOp::BitwiseAnd, sum, -one), DType::Float32), &[1.0 / one as f32])
}

/// The 8-bit form has XNNPACK's arithmetic, if both slopes fit its fixed-point format. It rounds ties up.
fn convert_leaky_relu(op: &OperatorContext<'_>) -> Result<Converted> {
    let (alpha, x): (f64, _) = (op.options.get_or("alpha", 0.0)?, op.get_operand(0)?);
    let ratio = op.get_uniform_scales().filter(|_| x.definition.is_8_bit()).map(|([input], output)| input / output);
    let slopes = ratio.map(|ratio| [ratio, ratio * alpha as f32]);
    let Some(slopes) = slopes.filter(|slopes| slopes.iter().all(|slope| (SLOPE_STEP..128.0).contains(&slope.abs())))
    else {
        return op.map_input(|x| op.binary_scalar(BinaryOp::Prelu, x, alpha));
    };
    let [positive, negative] = slopes.map(|slope| op.float((slope / SLOPE_STEP).round_ties_even() * SLOPE_STEP));
    let centered = op.emit_centered(x)?;
    let slope = op.select(op.compare_scalar(Comparison::Greater, centered, 0), positive, negative);
    op.requantize(op.round_half_up(op.mul(centered, slope)), &[1.0])
}

fn convert_product(op: &OperatorContext<'_>) -> Result<Converted> {
    let Some(([a_scale, b_scale], output_scale)) = op.get_uniform_scales() else {
        return op.get_inputs().and_then(|[a, b]| op.finish_real(op.mul(a, b)));
    };
    let product = op.mul(op.emit_centered(op.get_operand(0)?)?, op.emit_centered(op.get_operand(1)?)?);
    op.requantize(product, &[a_scale * b_scale / output_scale])
}

fn convert_reduction(op: &OperatorContext<'_>, reduction: Reduction) -> Result<Converted> {
    op.apply::<2>(MathOp::Reduce { reduction, keeps_dims: op.options.get_flag("keep_dims")? })
}

fn convert_fake_quantization(op: &OperatorContext<'_>) -> Result<Converted> {
    let bit_count: i64 = op.options.get("num_bits")?;
    if !(2..=16).contains(&bit_count) {
        return Err(op.options.create_invalid_error("num_bits", "an integer from 2 to 16"));
    }
    let levels = [f32::from(op.options.get_flag("narrow_range")?), ((1 << bit_count) - 1) as f32];
    let [min, max] =
        [op.options.get_or("min", 0.0)?, op.options.get_or("max", 0.0)?].map(|bound: f64| op.float(bound as f32));
    op.map_input(|x| op.emit(MathOp::FakeQuantize { levels }, &[x, min, max]))
}

fn read_seed(op: &OperatorContext<'_>) -> Result<u64> {
    Ok((op.options.get_or("seed", 0i64)?.rotate_left(32) ^ op.options.get_or("seed2", 0i64)?) as u64)
}

fn convert_sample(op: &OperatorContext<'_>, distribution: Distribution) -> Result<Converted> {
    op.apply::<1>(RandomOp::Sample { distribution, dtype: DType::Float32, seed: read_seed(op)? })
}
