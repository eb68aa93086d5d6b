//! Elementwise kernels.

use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion;
use tenrec_core::{DType, Elem, Result};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, Comparison, UnaryOp};

const UNARY_KERNELS: &[(&str, UnaryOp)] = &[
    ("Abs", UnaryOp::Abs),
    ("Acos", UnaryOp::Acos),
    ("Acosh", UnaryOp::Acosh),
    ("Asin", UnaryOp::Asin),
    ("Asinh", UnaryOp::Asinh),
    ("Atan", UnaryOp::Atan),
    ("Atanh", UnaryOp::Atanh),
    ("Ceil", UnaryOp::Ceil),
    ("Cos", UnaryOp::Cos),
    ("Cosh", UnaryOp::Cosh),
    ("Elu", UnaryOp::Elu),
    ("Erf", UnaryOp::Erf),
    ("Exp", UnaryOp::Exp),
    ("Expm1", UnaryOp::Expm1),
    ("Floor", UnaryOp::Floor),
    ("IsFinite", UnaryOp::IsFinite),
    ("IsInf", UnaryOp::IsInf),
    ("IsNan", UnaryOp::IsNan),
    ("Log", UnaryOp::Log),
    ("Log1p", UnaryOp::Log1p),
    ("LogicalNot", UnaryOp::LogicalNot),
    ("Neg", UnaryOp::Neg),
    ("Reciprocal", UnaryOp::Reciprocal),
    ("Relu", UnaryOp::Relu),
    ("Relu6", UnaryOp::Relu6),
    ("Round", UnaryOp::Round),
    ("Rsqrt", UnaryOp::Rsqrt),
    ("Selu", UnaryOp::Selu),
    ("Sigmoid", UnaryOp::Sigmoid),
    ("Sin", UnaryOp::Sin),
    ("Sinh", UnaryOp::Sinh),
    ("Softplus", UnaryOp::Softplus),
    ("Sqrt", UnaryOp::Sqrt),
    ("Square", UnaryOp::Square),
    ("Tan", UnaryOp::Tan),
    ("Tanh", UnaryOp::Tanh),
];

const BINARY_KERNELS: &[(&str, BinaryOp)] = &[
    ("Add", BinaryOp::Add),
    ("Atan2", BinaryOp::Atan2),
    ("BitwiseAnd", BinaryOp::BitwiseAnd),
    ("FloorDiv", BinaryOp::FloorDiv),
    ("LogicalAnd", BinaryOp::LogicalAnd),
    ("LogicalOr", BinaryOp::LogicalOr),
    ("Maximum", BinaryOp::Maximum),
    ("Minimum", BinaryOp::Minimum),
    ("Mod", BinaryOp::FloorMod),
    ("Multiply", BinaryOp::Mul),
    ("Pow", BinaryOp::Pow),
    ("RealDiv", BinaryOp::Div),
    ("SquaredDifference", BinaryOp::SquaredDifference),
    ("Sub", BinaryOp::Sub),
];

const COMPARISON_KERNELS: &[(&str, Comparison)] = &[
    ("Equal", Comparison::Equal),
    ("Greater", Comparison::Greater),
    ("GreaterEqual", Comparison::GreaterEqual),
    ("Less", Comparison::Less),
    ("LessEqual", Comparison::LessEqual),
    ("NotEqual", Comparison::NotEqual),
];

pub fn list_kernels() -> Vec<Kernel> {
    let mut kernels = vec![
        Kernel::new("Cast", &["x"], &["dtype"], |call| {
            call.cast(call.input("x")?.value(), call.attr("dtype").dtype()?)
        }),
        Kernel::new("Sign", &["x"], &[], sign),
        Kernel::new("Step", &["x"], &["alpha"], step),
        Kernel::new("LeakyRelu", &["x"], &["alpha"], |call| {
            ops::leaky_relu(call, &call.input("x")?.promote_to_float()?, call.attr("alpha").number()?)
        }),
        Kernel::new("Prelu", &["x", "alpha"], &[], |call| {
            promotion::binary(call, BinaryOp::Prelu, call.input("x")?.value(), call.input("alpha")?.value())
        }),
        Kernel::new("ClipByValue", &["x"], &["clipValueMin", "clipValueMax"], |call| {
            let (min, max) = (call.attr("clipValueMin").number()?, call.attr("clipValueMax").number()?);
            ops::clip_to_range(call, call.input("x")?.value(), min, max)
        }),
        Kernel::new("EluGrad", &["dy", "y"], &[], elu_grad),
        Kernel::new("Select", &["condition", "t", "e"], &[], select),
        Kernel::new("AddN", &[], &[], add_n).variadic(),
    ];
    kernels.extend(UNARY_KERNELS.iter().map(|&(name, op)| {
        Kernel::new(name, &["x"], &[], move |call| promotion::unary(call, op, call.input("x")?.value()))
    }));
    kernels.extend(BINARY_KERNELS.iter().map(|&(name, op)| {
        Kernel::new(name, &["a", "b"], &[], move |call| {
            promotion::binary(call, op, call.input("a")?.value(), call.input("b")?.value())
        })
    }));
    kernels.extend(COMPARISON_KERNELS.iter().map(|&(name, comparison)| {
        Kernel::new(name, &["a", "b"], &[], move |call| {
            promotion::compare(call, comparison, call.input("a")?.value(), call.input("b")?.value())
        })
    }));
    kernels
}

/// tfjs-core's suite requires 0 for NaN, which is what the primitive returns.
fn sign(call: &Call) -> Result<Value> {
    let x = call.input("x")?;
    if x.dtype().is_float() {
        call.map(Elem::Sign, &[&x], x.dtype())
    } else {
        promotion::unary(call, UnaryOp::Sign, &x)
    }
}

fn step(call: &Call) -> Result<Value> {
    let x = call.input("x")?;
    let floats = x.promote_to_float()?;
    let alpha = call.scalar(call.attr("alpha").number_or(0.0)?, floats.dtype())?;
    call.cast(&call.map(Elem::Step, &[&floats, &alpha], floats.dtype())?, x.dtype())
}

fn elu_grad(call: &Call) -> Result<Value> {
    let y = call.input("y")?.promote_to_float()?;
    let dy = call.input("dy")?.require_shape(y.shape())?.promote_to_float()?;
    let negative_part = ops::binary_with_scalar(call, BinaryOp::Minimum, &y, 0.0)?;
    ops::mul(call, &dy, &ops::binary_with_scalar(call, BinaryOp::Add, &negative_part, 1.0)?)
}

fn select(call: &Call) -> Result<Value> {
    let [if_true, if_false] = promotion::promote_operands(call, call.input("t")?.value(), call.input("e")?.value())?;
    ops::select_rows(call, &call.input("condition")?.cast(DType::Bool)?, &if_true, &if_false)
}

fn add_n(call: &Call) -> Result<Value> {
    let tensors = call.input_list()?;
    if tensors.iter().any(|tensor| tensor.dtype() != DType::Bool) {
        return ops::add_n(call, &tensors);
    }
    let terms = tensors.iter().map(|tensor| promotion::promote_bool(call, tensor)).collect::<Result<Vec<_>>>()?;
    call.cast(&ops::add_n(call, &terms)?, DType::Bool)
}
