//! Numeric functions that only model files use.

use tenrec_core::{DType, Result, ensure};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Comparison, UnaryOp, binary_with_scalar};

/// A minimax fit of `erfc(z) exp(z²) / t` in `t = 2 / (2 + z)` for `z` up to 10, highest power first.
const ERFC_COEFFICIENTS: [f64; 9] =
    [-0.05909506, 0.2847032, -0.4874672, 0.2783749, -0.02683897, 0.20277765, 0.24308068, 0.2823785, 0.28208622];

/// Returns `1 - erf(x)` without rounding its tail to 0. It computes in float32, where the relative error
/// is below 5e-6 for normal results.
pub fn compute_erfc(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    ops::check_float("x", x)?;
    let dtype = x.dtype();
    let (x, two) = (graph.cast(x, DType::Float32)?, graph.float(2.0)?);
    let t = ops::div(graph, &two, &ops::add(graph, &ops::unary(graph, UnaryOp::Abs, &x)?, &two)?)?;
    let mut scaled = binary_with_scalar(graph, BinaryOp::Mul, &t, ERFC_COEFFICIENTS[0])?;
    for &coefficient in &ERFC_COEFFICIENTS[1..] {
        scaled = ops::mul(graph, &binary_with_scalar(graph, BinaryOp::Add, &scaled, coefficient)?, &t)?;
    }
    let gaussian = [UnaryOp::Square, UnaryOp::Neg, UnaryOp::Exp]
        .into_iter()
        .try_fold(x.clone(), |x, op| ops::unary(graph, op, &x))?;
    let (tail, is_negative) =
        (ops::mul(graph, &scaled, &gaussian)?, ops::compare(graph, Comparison::Less, &x, &graph.float(0.0)?)?);
    graph.cast(&ops::select(graph, &is_negative, &ops::sub(graph, &two, &tail)?, &tail)?, dtype)
}

/// Rounds `x` to the integer levels `first_level..=last_level`, which span `[min, max]` after a shift that makes 0 one.
/// The result is 0 where `min` equals `max`.
pub fn fake_quantize(
    graph: &GraphBuilder,
    x: &Value,
    [min, max]: [&Value; 2],
    [first_level, last_level]: [f32; 2],
) -> Result<Value> {
    let round_half_up = |x| ops::unary(graph, UnaryOp::Floor, &binary_with_scalar(graph, BinaryOp::Add, &x, 0.5)?);
    let (first, last, zero) = (graph.float(first_level)?, graph.float(last_level)?, graph.float(0.0)?);
    let scale = ops::div(graph, &ops::sub(graph, max, min)?, &graph.float(last_level - first_level)?)?;
    let zero_point = ops::sub(graph, &first, &ops::div(graph, min, &scale)?)?;
    let zero_point = round_half_up(ops::clip(graph, &zero_point, &first, &last)?)?;
    let get_level_value = |level| ops::mul(graph, &ops::sub(graph, level, &zero_point)?, &scale);
    let (low, high) = (get_level_value(&first)?, get_level_value(&last)?);
    let steps = ops::div(graph, &ops::sub(graph, &ops::clip(graph, x, &low, &high)?, &low)?, &scale)?;
    let rounded = ops::add(graph, &ops::mul(graph, &round_half_up(steps)?, &scale)?, &low)?;
    ops::select(graph, &ops::compare(graph, Comparison::Equal, min, max)?, &zero, &rounded)
}

/// Returns `y / x`, or 0 where both are 0.
pub fn compute_slope(graph: &GraphBuilder, y: &Value, x: &Value) -> Result<Value> {
    let zero = graph.scalar(0, x.dtype())?;
    let is_zero = |value| ops::compare(graph, Comparison::Equal, value, &zero);
    let is_origin = ops::binary(graph, BinaryOp::LogicalAnd, &is_zero(y)?, &is_zero(x)?)?;
    ops::select(graph, &is_origin, &zero, &ops::div(graph, y, x)?)
}

/// Returns `x` with its last axis truncated, or padded with zeros, to `len`.
pub fn resize_last_axis(graph: &GraphBuilder, x: &Value, len: usize) -> Result<Value> {
    ensure!(len > 0, "expected a positive fft_length, got 0");
    let axis = ops::resolve_axis(-1, x.rank())?;
    match len.checked_sub(x.shape()[axis]) {
        None | Some(0) => ops::narrow(graph, x, axis, 0, len),
        Some(missing) => ops::concat(
            graph,
            &[x.clone(), ops::zeros(graph, &[&x.shape()[..axis], &[missing]].concat(), x.dtype())?],
            -1,
        ),
    }
}

/// Returns the `len / 2 + 1` non-negative frequencies of the real signal `x`, resized to `len`.
pub fn compute_real_fft(graph: &GraphBuilder, x: &Value, len: usize) -> Result<Value> {
    ops::check_dtype("input", x, DType::Float32)?;
    let signal = graph.cast(&resize_last_axis(graph, x, len)?, DType::Complex64)?;
    resize_last_axis(graph, &ops::fft(graph, &signal, false)?, len / 2 + 1)
}

/// The inverse of [`compute_real_fft`]. It doubles each frequency that has a conjugate, and keeps the real part.
pub fn compute_inverse_real_fft(graph: &GraphBuilder, spectrum: &Value, len: usize) -> Result<Value> {
    let spectrum = resize_last_axis(graph, spectrum, len / 2 + 1)?;
    let mut get_weight = |index: usize| if index == 0 || 2 * index == len { 1.into() } else { 2.into() };
    let weights = ops::generate(graph, &[len / 2 + 1], DType::Float32, &mut get_weight)?;
    let weighted = graph.complex(
        &ops::mul(graph, &graph.real(&spectrum)?, &weights)?,
        &ops::mul(graph, &graph.imag(&spectrum)?, &weights)?,
    )?;
    graph.real(&ops::fft(graph, &resize_last_axis(graph, &weighted, len)?, true)?)
}
