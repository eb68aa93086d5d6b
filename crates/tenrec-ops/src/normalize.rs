//! Softmax, batch normalization and local response normalization of floats.

use crate::axes::resolve_axis;
use crate::binary::{BinaryOp, add, binary_with_scalar, div, mul, sub};
use crate::checks::{check_broadcast, check_float, check_rank, check_shape};
use crate::reduce::{Reduction, reduce};
use crate::reshape::move_axis;
use crate::slice::narrow;
use crate::unary::{UnaryOp, unary};
use tenrec_core::{Result, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Converts the float argument `x` to its compute dtype, so that float16 is rounded only once, in the result.
fn widen_float(graph: &GraphBuilder, name: &str, x: &Value) -> Result<Value> {
    check_float(name, x)?;
    graph.cast(x, x.dtype().compute_dtype())
}

/// Returns the softmax of `logits` along `axis`.
pub fn softmax(graph: &GraphBuilder, logits: &Value, axis: i64) -> Result<Value> {
    check_float("logits", logits)?;
    let last_axis = resolve_axis(-1, logits.rank())?;
    let logits = move_axis(graph, logits, axis, -1)?;
    let rows = logits.reshape(&shape::split_at_axis(logits.shape(), last_axis)[..2])?;
    move_axis(graph, &graph.softmax(&rows)?.reshape(logits.shape())?, -1, axis)
}

/// Returns the logarithm of the softmax of `logits` over all of `axes` together.
pub fn log_softmax(graph: &GraphBuilder, logits: &Value, axes: &[i64]) -> Result<Value> {
    let x = widen_float(graph, "logits", logits)?;
    let shifted = sub(graph, &x, &reduce(graph, Reduction::Max, &x, axes, true)?)?;
    let total = reduce(graph, Reduction::Sum, &unary(graph, UnaryOp::Exp, &shifted)?, axes, true)?;
    graph.cast(&sub(graph, &shifted, &unary(graph, UnaryOp::Log, &total)?)?, logits.dtype())
}

/// The parameters of [`batch_norm`]. Each tensor broadcasts to the input, and has its dtype; that of a float16 input
/// may also be float32.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct BatchNormParams<'a> {
    pub mean: &'a Value,
    pub variance: &'a Value,
    pub scale: Option<&'a Value>,
    pub offset: Option<&'a Value>,
    pub epsilon: f64,
}

/// Returns `(x - mean) * scale / sqrt(variance + epsilon) + offset`.
pub fn batch_norm(graph: &GraphBuilder, x: &Value, params: BatchNormParams<'_>) -> Result<Value> {
    let widen_param =
        |name, param| check_broadcast(name, param, x.shape()).and_then(|()| widen_float(graph, name, param));
    let variance =
        binary_with_scalar(graph, BinaryOp::Add, &widen_param("variance", params.variance)?, params.epsilon)?;
    let mut factor = unary(graph, UnaryOp::Rsqrt, &variance)?;
    if let Some(scale) = params.scale {
        factor = mul(graph, &factor, &widen_param("scale", scale)?)?;
    }
    let centered = sub(graph, &widen_float(graph, "x", x)?, &widen_param("mean", params.mean)?)?;
    let mut result = mul(graph, &centered, &factor)?;
    if let Some(offset) = params.offset {
        result = add(graph, &result, &widen_param("offset", offset)?)?;
    }
    graph.cast(&result, x.dtype())?.reshape(x.shape())
}

/// The parameters of local response normalization, which is `x / (bias + alpha * Σ x²) ^ beta`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct LrnParams {
    /// The number of channels on each side that the sum includes.
    pub depth_radius: usize,
    pub bias: f64,
    pub alpha: f64,
    pub beta: f64,
}

/// Returns the sum over the channels of the images `x` within `radius` of each channel.
fn sum_nearby_channels(graph: &GraphBuilder, x: &Value, radius: usize) -> Result<Value> {
    let channels = x.shape()[3];
    let radius = radius.min(channels.min(x.size()).saturating_sub(1));
    let (pixel_count, padded_width) = (x.size() / channels.max(1), channels + 2 * radius);
    // Shifted views of one flat tensor fuse into a single pass. The extra row keeps the last shift in bounds.
    let padded = graph.pad(&x.reshape(&[pixel_count, channels])?, &[[0, radius.min(1)], [radius; 2]], 0)?;
    let shift = |offset| graph.view(&padded, offset, &[pixel_count * padded_width], &[1]);
    let sums = (1..=2 * radius).try_fold(shift(0)?, |sum, offset| add(graph, &sum, &shift(offset)?))?;
    narrow(graph, &sums.reshape(&[pixel_count, padded_width])?, 1, 0, channels)?.reshape(x.shape())
}

/// Returns `norm = bias + alpha * Σ x²`, and `norm ^ -beta`.
fn compute_lrn_norm(graph: &GraphBuilder, x: &Value, params: LrnParams) -> Result<[Value; 2]> {
    check_rank("x", x, 4)?;
    let sums = sum_nearby_channels(graph, &mul(graph, x, x)?, params.depth_radius)?;
    let scaled_sums = binary_with_scalar(graph, BinaryOp::Mul, &sums, params.alpha)?;
    let norm = binary_with_scalar(graph, BinaryOp::Add, &scaled_sums, params.bias)?;
    let factor = match params.beta {
        0.5 => unary(graph, UnaryOp::Rsqrt, &norm)?,
        beta => binary_with_scalar(graph, BinaryOp::Pow, &norm, -beta)?,
    };
    Ok([norm, factor])
}

/// Returns the local response normalization of the channels-last `images`.
pub fn lrn(graph: &GraphBuilder, images: &Value, params: LrnParams) -> Result<Value> {
    let x = widen_float(graph, "x", images)?;
    graph.cast(&mul(graph, &x, &compute_lrn_norm(graph, &x, params)?[1])?, images.dtype())
}

/// Returns the gradient of [`lrn`] with respect to its input `x`, from its result `y` and that result's gradient `dy`.
pub fn lrn_grad(graph: &GraphBuilder, [x, y, dy]: [&Value; 3], params: LrnParams) -> Result<Value> {
    check_shape("y", y, x.shape())?;
    check_shape("dy", dy, x.shape())?;
    let dtype = x.dtype();
    let (x, y, dy) = (widen_float(graph, "x", x)?, widen_float(graph, "y", y)?, widen_float(graph, "dy", dy)?);
    let [norm, factor] = compute_lrn_norm(graph, &x, params)?;
    let sums = sum_nearby_channels(graph, &div(graph, &mul(graph, &y, &dy)?, &norm)?, params.depth_radius)?;
    let norm_term =
        binary_with_scalar(graph, BinaryOp::Mul, &mul(graph, &sums, &x)?, 2.0 * params.alpha * params.beta)?;
    graph.cast(&sub(graph, &mul(graph, &dy, &factor)?, &norm_term)?, dtype)
}
