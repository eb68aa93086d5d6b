//! Checks of tensor arguments. Each error names the argument: `expected x to have rank 4, got float32[4, 4]`.

use std::fmt::Arguments;
use tenrec_core::{DType, Error, Result, ensure, invalid, shape, unsupported};
use tenrec_engine::Value;

/// Creates the error for the argument `name`, whose value `x` does not have the `expected` property.
#[cold]
pub fn create_argument_error(name: &str, x: &Value, expected: Arguments<'_>) -> Error {
    invalid!("expected {name} to have {expected}, got {x:?}")
}

fn check_argument(is_valid: bool, name: &str, x: &Value, expected: Arguments<'_>) -> Result<()> {
    if is_valid { Ok(()) } else { Err(create_argument_error(name, x, expected)) }
}

/// Requires `x` to have `dtype`.
pub fn check_dtype(name: &str, x: &Value, dtype: DType) -> Result<()> {
    check_argument(x.dtype() == dtype, name, x, format_args!("dtype {dtype}"))
}

/// Requires `x` to be a float, an integer or a bool.
pub fn check_real(name: &str, x: &Value) -> Result<()> {
    check_argument(x.dtype().is_real(), name, x, format_args!("a float, integer or bool dtype"))
}

/// Requires `x` to be a float.
pub fn check_float(name: &str, x: &Value) -> Result<()> {
    check_argument(x.dtype().is_float(), name, x, format_args!("a float dtype"))
}

/// Requires `x` to be an integer.
pub fn check_integer(name: &str, x: &Value) -> Result<()> {
    check_argument(x.dtype().is_integer(), name, x, format_args!("an integer dtype"))
}

/// Requires `x` to be a float, an integer or a complex number.
pub fn check_numeric(name: &str, x: &Value) -> Result<()> {
    check_argument(!matches!(x.dtype(), DType::Bool | DType::String), name, x, format_args!("a numeric dtype"))
}

/// Requires `x` to be float16 or float32, for an op that is implemented in float32 only.
pub(crate) fn check_single_precision(name: &str, x: &Value) -> Result<()> {
    if x.dtype() == DType::Float64 {
        return Err(unsupported!("expected {name} to have dtype float16 or float32, got {x:?}"));
    }
    check_float(name, x)
}

/// Requires `x` to have `rank` dimensions.
pub fn check_rank(name: &str, x: &Value, rank: usize) -> Result<()> {
    check_argument(x.rank() == rank, name, x, format_args!("rank {rank}"))
}

/// Requires `x` to have at least `min_rank` dimensions.
pub fn check_min_rank(name: &str, x: &Value, min_rank: usize) -> Result<()> {
    check_argument(x.rank() >= min_rank, name, x, format_args!("rank {min_rank} or more"))
}

/// Requires `x` to have `shape`.
pub fn check_shape(name: &str, x: &Value, shape: &[usize]) -> Result<()> {
    check_argument(x.shape() == shape, name, x, format_args!("shape {shape:?}"))
}

/// Requires `x` to broadcast with `shape` without adding elements to it.
pub fn check_broadcast(name: &str, x: &Value, shape: &[usize]) -> Result<()> {
    let is_valid = shape::broadcast(shape, x.shape()).is_ok_and(|both| shape::size(&both) == shape::size(shape));
    check_argument(is_valid, name, x, format_args!("a shape that broadcasts to {shape:?}"))
}

/// Returns the shape of `x`, which must have `N` dimensions.
pub fn get_dims<const N: usize>(name: &str, x: &Value) -> Result<[usize; N]> {
    check_rank(name, x, N)?;
    x.dims()
}

/// Returns the dtype of `a` and `b`, which must be the same.
pub fn get_common_dtype(a: &Value, b: &Value) -> Result<DType> {
    ensure!(a.dtype() == b.dtype(), "expected matching dtypes, got {} and {}", a.dtype(), b.dtype());
    Ok(a.dtype())
}
