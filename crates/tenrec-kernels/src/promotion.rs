//! TF.js's implicit conversions between dtypes, which the Rust API shares.
//!
//! For the dtypes that TF.js lacks, the rules follow NumPy, except that an integer of up to 32 bits with a sign
//! promotes to float32, as int32 does in TF.js.

use tenrec_core::DType::{self, Bool, Complex64, Float16, Float32, Float64, Int16, Int32, Int64, Uint32};
use tenrec_core::Result;
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Comparison, Reduction, UnaryOp};

/// Returns the dtype in which a function that is defined only for floats is computed from `dtype`.
pub fn get_float_dtype(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() || !dtype.is_real() => dtype,
        _ if dtype == Uint32 || dtype.size_bytes() == 8 => Float64,
        _ => Float32,
    }
}

/// Returns the dtype in which sums and products are computed from `dtype`: int32 for bool, and otherwise itself.
pub fn get_arithmetic_dtype(dtype: DType) -> DType {
    if dtype == Bool { Int32 } else { dtype }
}

/// Returns the dtype that operands of `a` and `b` are converted to.
pub fn promote_dtypes(a: DType, b: DType) -> DType {
    let (narrow, wide) = if a.size_bytes() <= b.size_bytes() { (a, b) } else { (b, a) };
    match (narrow, wide) {
        _ if a == b => a,
        (DType::String, _) => DType::String,
        (Complex64, _) | (_, Complex64) => Complex64,
        (Bool, other) | (other, Bool) => other,
        (_, Float16) if narrow.size_bytes() == 1 => Float16,
        _ if a.is_float() || b.is_float() => {
            if [a, b].map(get_float_dtype).contains(&Float64) {
                Float64
            } else {
                Float32
            }
        }
        _ if a.is_unsigned() == b.is_unsigned() => wide,
        _ if narrow.is_unsigned() && narrow.size_bytes() < wide.size_bytes() => wide,
        // A signed integer holds an unsigned one only if it is twice as wide.
        _ => match wide.size_bytes() {
            1 => Int16,
            2 => Int32,
            4 => Int64,
            _ => Float64,
        },
    }
}

/// Converts `a` and `b` to their [common dtype](promote_dtypes).
pub fn promote_operands(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<[Value; 2]> {
    let dtype = promote_dtypes(a.dtype(), b.dtype());
    Ok([graph.cast(a, dtype)?, graph.cast(b, dtype)?])
}

/// Like [`promote_operands`] for a sum of products, in which two bools become int32.
pub fn promote_factors(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<[Value; 2]> {
    let dtype = get_arithmetic_dtype(promote_dtypes(a.dtype(), b.dtype()));
    Ok([graph.cast(a, dtype)?, graph.cast(b, dtype)?])
}

/// Converts `x` to its [float dtype](get_float_dtype).
pub fn promote_to_float(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    graph.cast(x, get_float_dtype(x.dtype()))
}

/// Converts `x` to its [arithmetic dtype](get_arithmetic_dtype).
pub fn promote_bool(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    graph.cast(x, get_arithmetic_dtype(x.dtype()))
}

/// [`ops::unary`] of any dtype. A function that keeps integers is true for a bool where its int32 result is not 0.
pub fn unary(graph: &GraphBuilder, op: UnaryOp, x: &Value) -> Result<Value> {
    use UnaryOp::{Abs, LogicalNot, Neg, Relu, Relu6, Round, Sign, Square};
    match (op, x.dtype()) {
        (LogicalNot, dtype) if dtype.is_real() => ops::unary(graph, op, &graph.cast(x, Bool)?),
        (_, dtype) if dtype.is_float() => ops::unary(graph, op, x),
        (Abs | Neg | Square | Relu | Relu6 | Round | Sign, Bool) => {
            graph.cast(&ops::unary(graph, op, &graph.cast(x, Int32)?)?, Bool)
        }
        (Abs | Neg | Square | Relu | Relu6 | Round | Sign, _) => ops::unary(graph, op, x),
        _ => ops::unary(graph, op, &promote_to_float(graph, x)?),
    }
}

/// [`ops::binary`] of any two dtypes. [`BinaryOp::Div`] returns a float, and arithmetic on two bools is true where its
/// int32 result is not 0.
pub fn binary(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    let common_dtype = promote_dtypes(a.dtype(), b.dtype());
    let (dtype, result_dtype) = match op {
        BinaryOp::LogicalAnd | BinaryOp::LogicalOr if common_dtype.is_real() => (Bool, Bool),
        BinaryOp::Div | BinaryOp::Atan2 | BinaryOp::Prelu => [get_float_dtype(common_dtype); 2].into(),
        _ => (get_arithmetic_dtype(common_dtype), common_dtype),
    };
    if a.dtype() == dtype && b.dtype() == dtype {
        return ops::binary(graph, op, a, b);
    }
    graph.cast(&ops::binary(graph, op, &graph.cast(a, dtype)?, &graph.cast(b, dtype)?)?, result_dtype)
}

/// [`ops::compare`] of any two dtypes.
pub fn compare(graph: &GraphBuilder, comparison: Comparison, a: &Value, b: &Value) -> Result<Value> {
    let [a, b] = promote_operands(graph, a, b)?;
    ops::compare(graph, comparison, &a, &b)
}

/// [`ops::reduce`] of any dtype. The mean is a float, and the sum and the product of bools are int32.
pub fn reduce(graph: &GraphBuilder, reduction: Reduction, x: &Value, axes: &[i64], keep_dims: bool) -> Result<Value> {
    let dtype = match reduction {
        Reduction::Sum | Reduction::Product => get_arithmetic_dtype(x.dtype()),
        Reduction::Mean => get_float_dtype(x.dtype()),
        Reduction::All | Reduction::Any if x.dtype().is_real() => Bool,
        _ => x.dtype(),
    };
    ops::reduce(graph, reduction, &graph.cast(x, dtype)?, axes, keep_dims)
}

#[cfg(test)]
mod tests {
    use super::*;
    use tenrec_core::DType::{Int8, Uint8, Uint16, Uint64};

    #[test]
    fn promotion_is_symmetric() {
        for (&a, &b) in DType::ALL.iter().flat_map(|a| DType::ALL.iter().map(move |b| (a, b))) {
            assert_eq!(promote_dtypes(a, b), promote_dtypes(b, a), "{a} and {b}");
        }
    }

    #[test]
    fn promotion_keeps_the_range_of_both_operands() {
        let cases = [
            (Bool, Int32, Int32),
            (Int32, Float32, Float32),
            (Float32, Complex64, Complex64),
            (Int8, Uint8, Int16),
            (Uint8, Int32, Int32),
            (Int8, Uint16, Int32),
            (Int32, Uint32, Int64),
            (Int64, Uint64, Float64),
            (Int64, Float32, Float64),
            (Uint8, Float16, Float16),
            (Int16, Float16, Float32),
            (Float16, Float64, Float64),
        ];
        for (a, b, expected) in cases {
            assert_eq!(promote_dtypes(a, b), expected, "{a} and {b}");
        }
    }
}
