//! Elementwise functions of one tensor.

use crate::checks::{check_dtype, check_float, check_real, create_argument_error};
use crate::complex::{apply_bilinear, apply_complex_elem, split_parts};
use tenrec_core::{DType, Elem, Result, Scalar};
use tenrec_engine::{GraphBuilder, Value};

macro_rules! declare_unary_ops {
    (float: [$($float:ident),*], other: [$($(#[$doc:meta])* $other:ident),* $(,)?]) => {
        /// An elementwise function of one tensor. The result has the dtype of the operand unless stated otherwise.
        ///
        /// The roots and transcendental functions take floats, and complex numbers where they are defined for them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(missing_docs)]
        pub enum UnaryOp {
            $($float,)*
            $($(#[$doc])* $other,)*
        }

        impl UnaryOp {
            /// The primitive of a function that is not defined for integers.
            fn float_elem(self) -> Option<Elem> {
                match self {
                    $(UnaryOp::$float => Some(Elem::$float),)*
                    _ => None,
                }
            }
        }
    };
}

declare_unary_ops! {
    float: [
        Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Erf, Sigmoid, Softplus, Elu, Selu,
        Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh
    ],
    other: [
        /// The magnitude, which is float32 for a complex number.
        Abs,
        Neg,
        Square,
        /// `1 / x`, truncated toward zero for integers.
        Reciprocal,
        /// -1, 0 or 1, and NaN for NaN. For a complex number it is `x / |x|`.
        Sign,
        Ceil,
        Floor,
        /// Rounds ties to even.
        Round,
        Relu,
        Relu6,
        /// The complex conjugate, which is the identity for a real number.
        Conj,
        /// Returns bool.
        IsNan,
        /// Returns bool.
        IsInf,
        /// Returns bool.
        IsFinite,
        /// Takes and returns bool.
        LogicalNot,
    ]
}

/// Applies `op` to each element of `x`.
pub fn unary(graph: &GraphBuilder, op: UnaryOp, x: &Value) -> Result<Value> {
    let result = match x.dtype() {
        dtype if op == UnaryOp::LogicalNot => {
            check_dtype("x", x, DType::Bool)?;
            return graph.map(Elem::IntEqual, &[x, &graph.int(0)?], dtype);
        }
        dtype if dtype.is_float() => return apply_to_floats(graph, op, x),
        dtype if dtype.is_integer() => apply_to_integers(graph, op, x)?,
        DType::Complex64 => apply_to_complex(graph, op, x)?,
        _ => None,
    };
    result.ok_or_else(|| create_argument_error("x", x, format_args!("a dtype for which {op:?} is defined")))
}

fn apply_to_floats(graph: &GraphBuilder, op: UnaryOp, x: &Value) -> Result<Value> {
    let dtype = x.dtype();
    let map = |elem| graph.map(elem, &[x], dtype);
    let test = |elem| graph.map(elem, &[x], DType::Bool);
    match op {
        UnaryOp::Abs => map(Elem::Abs),
        UnaryOp::Neg => map(Elem::Neg),
        UnaryOp::Ceil => map(Elem::Ceil),
        UnaryOp::Floor => map(Elem::Floor),
        UnaryOp::Round => map(Elem::Round),
        UnaryOp::Relu => map(Elem::Relu),
        UnaryOp::Relu6 => map(Elem::Relu6),
        UnaryOp::IsNan => test(Elem::IsNan),
        UnaryOp::IsInf => test(Elem::IsInf),
        UnaryOp::IsFinite => test(Elem::IsFinite),
        UnaryOp::Square => graph.map(Elem::Mul, &[x, x], dtype),
        UnaryOp::Reciprocal => graph.map(Elem::Div, &[&graph.scalar(1, dtype)?, x], dtype),
        UnaryOp::Sign => graph.map(Elem::Select, &[&test(Elem::IsNan)?, x, &map(Elem::Sign)?], dtype),
        UnaryOp::Conj => Ok(x.clone()),
        _ => map(op.float_elem().expect("the other functions are handled above")),
    }
}

fn apply_to_integers(graph: &GraphBuilder, op: UnaryOp, x: &Value) -> Result<Option<Value>> {
    let dtype = x.dtype();
    let map_with = |elem, x: &Value, constant: i32| graph.map(elem, &[x, &graph.scalar(constant, dtype)?], dtype);
    let clamp = |min, max| map_with(Elem::IntMin, &map_with(Elem::IntMax, x, min)?, max);
    let result = match op {
        UnaryOp::Abs => graph.map(Elem::IntAbs, &[x], dtype),
        UnaryOp::Neg => graph.map(Elem::IntNeg, &[x], dtype),
        UnaryOp::Square => graph.map(Elem::IntMul, &[x, x], dtype),
        UnaryOp::Reciprocal => {
            let is_unit = graph.map(
                Elem::IntEqual,
                &[&graph.map(Elem::IntAbs, &[x], dtype)?, &graph.scalar(1, dtype)?],
                DType::Bool,
            )?;
            graph.map(Elem::Select, &[&is_unit, x, &graph.scalar(0, dtype)?], dtype)
        }
        UnaryOp::Sign => clamp(if dtype.is_unsigned() { 0 } else { -1 }, 1),
        UnaryOp::Relu => map_with(Elem::IntMax, x, 0),
        UnaryOp::Relu6 => clamp(0, 6),
        UnaryOp::Ceil | UnaryOp::Floor | UnaryOp::Round | UnaryOp::Conj => Ok(x.clone()),
        UnaryOp::IsNan | UnaryOp::IsInf | UnaryOp::IsFinite => {
            graph.full(op == UnaryOp::IsFinite, x.shape(), DType::Bool)
        }
        _ => return Ok(None),
    };
    result.map(Some)
}

fn apply_to_complex(graph: &GraphBuilder, op: UnaryOp, z: &Value) -> Result<Option<Value>> {
    let negate = |part: Value| graph.map(Elem::Neg, &[&part], DType::Float32);
    let result = match op {
        UnaryOp::Abs => graph.map(Elem::Hypot, &split_parts(graph, z)?.each_ref(), DType::Float32),
        UnaryOp::Neg => graph.complex(&negate(graph.real(z)?)?, &negate(graph.imag(z)?)?),
        UnaryOp::Conj => graph.complex(&graph.real(z)?, &negate(graph.imag(z)?)?),
        UnaryOp::Square => apply_bilinear(graph, [z, z], &|a, b| graph.map(Elem::Mul, &[a, b], DType::Float32)),
        UnaryOp::Reciprocal => return apply_complex_elem(graph, Elem::Div, &[&graph.scalar(1, z.dtype())?, z]),
        UnaryOp::Sign => return apply_complex_elem(graph, Elem::Sign, &[z]),
        _ => return op.float_elem().map_or(Ok(None), |elem| apply_complex_elem(graph, elem, &[z])),
    };
    result.map(Some)
}

/// Returns the float `x` with its negative elements multiplied by `slope`.
pub fn leaky_relu(graph: &GraphBuilder, x: &Value, slope: f64) -> Result<Value> {
    check_float("x", x)?;
    graph.map(Elem::Prelu, &[x, &graph.scalar(slope, x.dtype())?], x.dtype())
}

/// Limits each element of the real `x` to `min..=max`. The bounds broadcast, and have the dtype of `x`.
pub fn clip(graph: &GraphBuilder, x: &Value, min: &Value, max: &Value) -> Result<Value> {
    let dtype = x.dtype();
    check_real("x", x)?;
    check_dtype("min", min, dtype)?;
    check_dtype("max", max, dtype)?;
    if dtype.is_float() {
        return graph.map(Elem::Clip, &[x, min, max], dtype);
    }
    graph.map(Elem::IntMin, &[&graph.map(Elem::IntMax, &[x, min], dtype)?, max], dtype)
}

/// Like [`clip`], with constant bounds. For integers, they are truncated toward zero and saturated to the dtype.
pub fn clip_to_range(graph: &GraphBuilder, x: &Value, min: f64, max: f64) -> Result<Value> {
    check_real("x", x)?;
    let dtype = x.dtype();
    let create_bound = |bound: f64| {
        if dtype.is_float() {
            return graph.scalar(bound, dtype);
        }
        let value_bits = if dtype == DType::Bool { 1 } else { 8 * dtype.size_bytes() };
        let lowest = if dtype.is_unsigned() || dtype == DType::Bool { 0 } else { -1 << (value_bits - 1) };
        graph.scalar(Scalar::Int((bound as i128).clamp(lowest, lowest + (1 << value_bits) - 1)), dtype)
    };
    clip(graph, x, &create_bound(min)?, &create_bound(max)?)
}
