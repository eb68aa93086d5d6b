//! The bias and the activation of TF.js's fused kernels. They are separate primitives, which the planner fuses.

use crate::call::Call;
use crate::promotion;
use tenrec_core::Result;
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, DataFormat, UnaryOp};

#[derive(Clone, Copy)]
enum Activation {
    Linear,
    Unary(UnaryOp),
    Prelu,
    LeakyRelu,
}

const ACTIVATIONS: &[(&str, Activation)] = &[
    ("linear", Activation::Linear),
    ("relu", Activation::Unary(UnaryOp::Relu)),
    ("relu6", Activation::Unary(UnaryOp::Relu6)),
    ("elu", Activation::Unary(UnaryOp::Elu)),
    ("sigmoid", Activation::Unary(UnaryOp::Sigmoid)),
    ("prelu", Activation::Prelu),
    ("leakyrelu", Activation::LeakyRelu),
];

/// Adds the bias of `call` to `y`, and applies its activation. A vector operand has one element for each channel of
/// `y`, whose layout is `data_format`.
pub fn apply_epilogue(call: &Call, mut y: Value, data_format: DataFormat) -> Result<Value> {
    let apply_operand = |op, y: &Value, name| {
        let mut operand = call.input(name)?.value().clone();
        if data_format == DataFormat::ChannelsFirst && operand.rank() == 1 {
            operand = operand.reshape(&[operand.size(), 1, 1])?;
        }
        ops::check_broadcast(name, &operand, y.shape())?;
        promotion::binary(call, op, y, &operand)
    };
    if call.optional_input("bias").is_some() {
        y = apply_operand(BinaryOp::Add, &y, "bias")?;
    }
    match call.attr("activation").one_of(ACTIVATIONS)? {
        Activation::Linear => Ok(y),
        Activation::Unary(op) => promotion::unary(call, op, &y),
        Activation::Prelu => apply_operand(BinaryOp::Prelu, &y, "preluActivationWeights"),
        Activation::LeakyRelu => {
            ops::leaky_relu(call, &promotion::promote_to_float(call, &y)?, call.attr("leakyreluAlpha").number()?)
        }
    }
}
