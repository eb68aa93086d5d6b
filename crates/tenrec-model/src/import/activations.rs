//! The activation functions that Keras, TF.js and TensorFlow's fused ops select by name.

use super::attributes::is_same_identifier;
use crate::graph::{MathOp, NodeEmitter, ValueId};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use tenrec_ops::{BinaryOp, Comparison, UnaryOp};

/// Emits the nodes that apply a function to a tensor.
pub type Activation = fn(&NodeEmitter<'_>, ValueId) -> ValueId;

/// Each row has a space-separated list of names, and their function.
const ACTIVATIONS: &[(&str, Activation)] = &[
    ("linear no_op", |_, x| x),
    ("elu keras_elu", |graph, x| graph.unary(UnaryOp::Elu, x)),
    ("selu", |graph, x| graph.unary(UnaryOp::Selu, x)),
    ("relu", |graph, x| graph.unary(UnaryOp::Relu, x)),
    ("relu6", |graph, x| graph.unary(UnaryOp::Relu6, x)),
    ("sigmoid", |graph, x| graph.unary(UnaryOp::Sigmoid, x)),
    ("softplus", |graph, x| graph.unary(UnaryOp::Softplus, x)),
    ("tanh", |graph, x| graph.unary(UnaryOp::Tanh, x)),
    ("exponential keras_exponential", |graph, x| graph.unary(UnaryOp::Exp, x)),
    ("softmax", |graph, x| graph.emit(MathOp::Softmax { axes: [-1].into(), is_log: false }, &[x])),
    ("log_softmax", |graph, x| graph.emit(MathOp::Softmax { axes: [-1].into(), is_log: true }, &[x])),
    ("softsign", |graph, x| {
        graph.binary(BinaryOp::Div, x, graph.binary_scalar(BinaryOp::Add, graph.unary(UnaryOp::Abs, x), 1))
    }),
    ("hard_sigmoid", |graph, x| {
        graph.clip(graph.binary_scalar(BinaryOp::Add, graph.binary_scalar(BinaryOp::Mul, x, 0.2), 0.5), 0.0, 1.0)
    }),
    ("swish silu", |graph, x| graph.mul(x, graph.unary(UnaryOp::Sigmoid, x))),
    ("mish", |graph, x| graph.mul(x, graph.unary(UnaryOp::Tanh, graph.unary(UnaryOp::Softplus, x)))),
    ("gelu gelu_exact", |graph, x| {
        emit_gelu(graph, x, graph.unary(UnaryOp::Erf, graph.binary_scalar(BinaryOp::Mul, x, FRAC_1_SQRT_2)))
    }),
    ("gelu_new gelu_approximate keras_gelu_approximate", |graph, x| {
        let cubic = graph.add(x, graph.binary_scalar(BinaryOp::Mul, graph.mul(x, graph.mul(x, x)), 0.044715));
        emit_gelu(graph, x, graph.unary(UnaryOp::Tanh, graph.binary_scalar(BinaryOp::Mul, cubic, FRAC_2_PI.sqrt())))
    }),
    // TF.js has these only through the extension classes. Keras 3's hard sigmoid has another slope than TF.js's.
    ("keras_hard_sigmoid", emit_hard_sigmoid),
    ("keras_hard_silu", |graph, x| graph.mul(x, emit_hard_sigmoid(graph, x))),
    ("keras_leaky_relu", |graph, x| graph.binary_scalar(BinaryOp::Prelu, x, 0.2)),
    ("keras_hard_tanh", |graph, x| graph.clip(x, -1.0, 1.0)),
    ("keras_log_sigmoid", |graph, x| {
        graph.unary(UnaryOp::Neg, graph.unary(UnaryOp::Softplus, graph.unary(UnaryOp::Neg, x)))
    }),
    ("keras_tanh_shrink", |graph, x| graph.binary(BinaryOp::Sub, x, graph.unary(UnaryOp::Tanh, x))),
    ("keras_soft_shrink", |graph, x| graph.binary(BinaryOp::Sub, x, graph.clip(x, -0.5, 0.5))),
    ("keras_hard_shrink", |graph, x| {
        let is_small = graph.compare_scalar(Comparison::LessEqual, graph.unary(UnaryOp::Abs, x), 0.5);
        graph.select(is_small, graph.scalar_like(0, x), x)
    }),
    ("keras_squareplus", |graph, x| {
        let root = graph.unary(UnaryOp::Sqrt, graph.binary_scalar(BinaryOp::Add, graph.mul(x, x), 4));
        graph.binary_scalar(BinaryOp::Mul, graph.add(x, root), 0.5)
    }),
    ("keras_sparse_sigmoid", emit_sparse_sigmoid),
    ("keras_sparse_plus", |graph, x| {
        let excess = graph.unary(UnaryOp::Relu, graph.binary_scalar(BinaryOp::Sub, x, 1));
        graph.add(graph.unary(UnaryOp::Square, emit_sparse_sigmoid(graph, x)), excess)
    }),
];

/// Emits `relu6(x + 3) / 6`.
fn emit_hard_sigmoid(graph: &NodeEmitter<'_>, x: ValueId) -> ValueId {
    graph.binary_scalar(BinaryOp::Mul, graph.unary(UnaryOp::Relu6, graph.binary_scalar(BinaryOp::Add, x, 3)), 1.0 / 6.0)
}

/// Emits `(clip(x, -1, 1) + 1) / 2`.
fn emit_sparse_sigmoid(graph: &NodeEmitter<'_>, x: ValueId) -> ValueId {
    graph.binary_scalar(BinaryOp::Mul, graph.binary_scalar(BinaryOp::Add, graph.clip(x, -1.0, 1.0), 1), 0.5)
}

/// Emits `x * (1 + erf) / 2`, where `erf` is, or approximates, `erf(x / sqrt(2))`.
fn emit_gelu(graph: &NodeEmitter<'_>, x: ValueId, erf: ValueId) -> ValueId {
    graph.mul(x, graph.binary_scalar(BinaryOp::Mul, graph.binary_scalar(BinaryOp::Add, erf, 1), 0.5))
}

/// Returns the activation `name`, in which case and underscores are not significant.
pub fn find_activation(name: &str) -> Option<Activation> {
    let row = ACTIVATIONS.iter().find(|(names, _)| names.split(' ').any(|known| is_same_identifier(known, name)));
    row.map(|&(_, activation)| activation)
}
