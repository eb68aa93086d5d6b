//! Arithmetic whose operands may differ in dtype or in rank, or may be absent.

use crate::executor::call::Call;
use tenrec_core::{DType, Result, Scalar};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, UnaryOp};

/// Returns the only element of `x`, if it is real and known without blocking or aborting a recording.
fn try_read_scalar(graph: &GraphBuilder, x: &Value) -> Option<f64> {
    (x.size() == 1 && x.dtype().is_real() && graph.is_cheap_to_read(x)).then_some(())?;
    Some(Scalar::load(x.dtype(), graph.read(x).ok()?.cast(), 0).to_f64())
}

/// Returns `base` to the power of `exponent`, in the dtype of `base`.
pub fn compute_power(graph: &GraphBuilder, base: &Value, exponent: &Value) -> Result<Value> {
    ops::check_real("the exponent", exponent)?;
    match try_read_scalar(graph, exponent).filter(|_| exponent.rank() <= base.rank()) {
        Some(2.0) => return ops::mul(graph, base, base),
        Some(3.0) => return ops::mul(graph, &ops::mul(graph, base, base)?, base),
        _ => {}
    }
    let dtype = match (base.dtype(), exponent.dtype()) {
        (dtype, exponent_dtype) if dtype == exponent_dtype => dtype,
        (dtype, _) if dtype.is_float() => dtype.compute_dtype(),
        (_, exponent_dtype) if exponent_dtype.is_float() => DType::Float64,
        _ => DType::Int64,
    };
    let power = ops::binary(graph, BinaryOp::Pow, &graph.cast(base, dtype)?, &graph.cast(exponent, dtype)?)?;
    graph.cast(&power, base.dtype())
}

/// Applies `multiply` to matrices, after making a vector `a` a row and a vector `b` a column, as NumPy's `matmul` does.
pub fn multiply_matrices_or_vectors(
    [a, b]: [&Value; 2],
    multiply: &dyn Fn(&Value, &Value) -> Result<Value>,
) -> Result<Value> {
    let to_matrix = |x: &Value, axis| if x.rank() == 1 { ops::expand_dims(x, axis) } else { Ok(x.clone()) };
    let product = multiply(&to_matrix(a, 0)?, &to_matrix(b, 1)?)?;
    match (a.rank(), b.rank()) {
        (1, 1) => product.reshape(&[]),
        (1, _) => ops::squeeze(&product, &[-2]),
        (_, 1) => ops::squeeze(&product, &[-1]),
        _ => Ok(product),
    }
}

/// Limits `x` to the optional minimum in input 1, and then to the optional maximum in input 2.
pub fn clip_to_tensors(call: &Call<'_>, x: &Value) -> Result<Value> {
    let read_bound = |index| call.optional_tensor(index)?.map(|bound| bound.reshape(&[])).transpose();
    match (read_bound(1)?, read_bound(2)?) {
        (Some(min), Some(max)) => match [&min, &max].map(|bound| try_read_scalar(call, bound)) {
            // The planner's patterns for hard swish have this function.
            [Some(0.0), Some(6.0)] if x.dtype().is_float() => ops::unary(call, UnaryOp::Relu6, x),
            _ => ops::clip(call, x, &min, &max),
        },
        (Some(min), None) => ops::binary(call, BinaryOp::Maximum, x, &min),
        (None, Some(max)) => ops::binary(call, BinaryOp::Minimum, x, &max),
        (None, None) => Ok(x.clone()),
    }
}
