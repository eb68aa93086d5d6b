//! Executes the numeric operators.

use super::mixed_dtypes::{clip_to_tensors, compute_power, multiply_matrices_or_vectors};
use super::scalar_functions::evaluate_special_function;
use super::special_functions::{
    compute_erfc, compute_inverse_real_fft, compute_real_fft, compute_slope, fake_quantize,
};
use crate::executor::call::Call;
use crate::graph::{MathOp, SpecialFunction};
use tenrec_core::{DType, Result, Shape, ensure, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BatchNormParams, BinaryOp, Comparison, Reduction, UnaryOp};

pub fn execute_math_op(op: &MathOp, call: &Call<'_>) -> Result<Value> {
    let x = &call.tensor(0)?;
    match *op {
        MathOp::Unary(op) => ops::unary(call, op, x),
        MathOp::Binary(op) => call.promoted_pair(0).and_then(|[a, b]| ops::binary(call, op, &a, &b)),
        MathOp::DivideOrFloorDivide => {
            let [a, b] = call.promoted_pair(0)?;
            ops::binary(call, if a.dtype().is_integer() { BinaryOp::FloorDiv } else { BinaryOp::Div }, &a, &b)
        }
        MathOp::Compare { comparison, allows_any_shapes } => match call.promoted_pair(0)? {
            [a, b] if allows_any_shapes && shape::broadcast(a.shape(), b.shape()).is_err() => {
                call.scalar(comparison == Comparison::NotEqual, DType::Bool)
            }
            [a, b] => ops::compare(call, comparison, &a, &b),
        },
        MathOp::Select => call.promoted_pair(1).and_then(|[a, b]| ops::select(call, x, &a, &b)),
        MathOp::SelectRows => call.promoted_pair(1).and_then(|[a, b]| ops::select_rows(call, x, &a, &b)),
        MathOp::Cast(dtype) => call.cast(x, dtype),
        MathOp::CastLike => call.cast(x, call.tensor(1)?.dtype()),
        MathOp::CastToComputeFloat => {
            call.cast(x, if x.dtype().is_float() { x.dtype().compute_dtype() } else { DType::Float64 })
        }
        MathOp::ReinterpretElements(DType::Bool) => call.cast(&call.bitcast(x, x.shape(), DType::Uint8)?, DType::Bool),
        MathOp::ReinterpretElements(dtype) => call.bitcast(x, x.shape(), dtype),
        MathOp::Power => compute_power(call, x, &call.tensor(1)?),
        MathOp::Slope => call.promoted_pair(0).and_then(|[y, x]| compute_slope(call, &y, &x)),
        MathOp::ClipToTensors => clip_to_tensors(call, x),
        MathOp::MatMulOrDot => {
            multiply_matrices_or_vectors([x, &call.tensor(1)?], &|a, b| ops::matmul(call, a, b, [false; 2]))
        }
        MathOp::CastToIndices => call.cast(x, if x.dtype().is_integer() { x.dtype() } else { DType::Int32 }),
        MathOp::ScalarLike(ref value) => call.scalar(**value, x.dtype()),
        MathOp::Clip { min, max } => ops::clip_to_range(call, x, min, max),
        MathOp::Special(SpecialFunction::Erfc) if x.dtype() != DType::Float64 => compute_erfc(call, x),
        MathOp::Special(function) => evaluate_special_function(call, function, x),
        MathOp::FakeQuantize { levels } => fake_quantize(call, x, [&call.tensor(1)?, &call.tensor(2)?], levels),
        MathOp::Complex => {
            let imag = call.tensor(1)?;
            let shape = shape::broadcast(x.shape(), imag.shape())?;
            call.complex(&ops::broadcast_to(call, x, &shape)?, &ops::broadcast_to(call, &imag, &shape)?)
        }
        MathOp::RealPart => call.real(x),
        MathOp::ImaginaryPart => call.imag(x),
        MathOp::Fft { is_inverse } => ops::fft(call, x, is_inverse),
        MathOp::RealFft { is_inverse: false } => compute_real_fft(call, x, call.read_size(1, "fft_length")?),
        MathOp::RealFft { is_inverse: true } => compute_inverse_real_fft(call, x, call.read_size(1, "fft_length")?),
        MathOp::Reduce { reduction, keeps_dims } => {
            ops::reduce(call, reduction, x, &call.read_ints(1, "axes")?, keeps_dims)
        }
        MathOp::ArgReduce(op) => ops::arg_reduce(call, op, x, call.read_int(1, "axis")?),
        MathOp::Accumulate { is_product: false, options } => ops::cumsum(call, x, call.read_int(1, "axis")?, options),
        MathOp::Accumulate { is_product: true, options } => ops::cumprod(call, x, call.read_int(1, "axis")?, options),
        MathOp::Softmax { ref axes, is_log } => match axes[..] {
            _ if is_log => ops::log_softmax(call, x, axes),
            [axis] => ops::softmax(call, x, axis),
            _ => ops::unary(call, UnaryOp::Exp, &ops::log_softmax(call, x, axes)?),
        },
        MathOp::MatMul { transposed } => call.promoted_pair(0).and_then(|[a, b]| ops::matmul(call, &a, &b, transposed)),
        MathOp::BatchDot { axes } => compute_batch_dot(call, call.promoted_pair(0)?, axes),
        MathOp::Einsum { ref equation } => ops::einsum(call, equation, &call.promoted_tensors_from(0)?),
        MathOp::Normalize { ref axes, epsilon, has_scale, has_offset } => {
            normalize(call, axes, epsilon, [has_scale, has_offset])
        }
        MathOp::Lrn(ref params) => ops::lrn(call, x, **params),
    }
}

fn compute_batch_dot(call: &Call<'_>, operands: [Value; 2], axes: [i64; 2]) -> Result<Value> {
    let mut result_shape = Shape::from_iter(operands[0].shape().first().copied());
    let mut view_as_matrices = |index: usize| {
        let axis = ops::resolve_axis(axes[index], operands[index].rank())?;
        ensure!(axis > 0, "expected axes other than the batch axis, got {axes:?}");
        let x = ops::move_axis(call, &operands[index], axis as i64, -1)?;
        let free_dims = &x.shape()[1..x.rank() - 1];
        result_shape.extend(free_dims.iter().copied());
        x.reshape(&[x.shape()[0], shape::size(free_dims), x.shape()[x.rank() - 1]])
    };
    let product = ops::matmul(call, &view_as_matrices(0)?, &view_as_matrices(1)?, [false, true])?;
    result_shape.resize(result_shape.len().max(2), 1);
    product.reshape(&result_shape)
}

/// [`MathOp::Normalize`]. `has_affine` says whether the inputs include a scale and an offset.
fn normalize(call: &Call<'_>, axes: &[i64], epsilon: f64, has_affine: [bool; 2]) -> Result<Value> {
    let x = call.tensor(0)?;
    let resolved_axes = axes.iter().map(|&axis| ops::resolve_axis(axis, x.rank())).collect::<Result<Shape>>()?;
    let first_axis = resolved_axes.iter().copied().min().unwrap_or(x.rank());
    let dims = (first_axis..x.rank()).map(|axis| if resolved_axes.contains(&axis) { x.shape()[axis] } else { 1 });
    let parameter_shape = Shape::from_iter(dims);
    let parameters = call.tensors_from(1)?.into_iter().map(|parameter| parameter.reshape(&parameter_shape));
    let mut parameters = parameters.collect::<Result<Vec<_>>>()?.into_iter();
    let [scale, offset] = has_affine.map(|is_present| is_present.then(|| parameters.next()).flatten());
    let (mean, variance) = match parameters.next().zip(parameters.next()) {
        Some(moments) => moments,
        None => {
            let mean = ops::reduce(call, Reduction::Mean, &x, axes, true)?;
            let squared_deviations = ops::binary(call, BinaryOp::SquaredDifference, &x, &mean)?;
            (mean, ops::reduce(call, Reduction::Mean, &squared_deviations, axes, true)?)
        }
    };
    let (scale, offset) = (scale.as_ref(), offset.as_ref());
    ops::batch_norm(call, &x, BatchNormParams { mean: &mean, variance: &variance, scale, offset, epsilon })
}
