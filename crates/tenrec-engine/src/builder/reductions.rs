//! Primitives that combine the elements along one axis.

use super::graph_builder::{GraphBuilder, check_real};
use crate::lazy::Value;
use tenrec_core::{ArgReduceOp, DType, Elem, Op, ReduceOp, Result, Scalar, Scan, ensure};

/// Returns the result of `op` on no elements of the real `dtype`.
fn get_identity(op: ReduceOp, dtype: DType) -> Scalar {
    let bit_count = 8 * dtype.size_bytes();
    let (min, max) = match dtype {
        DType::Bool => (0.into(), 1.into()),
        _ if dtype.is_float() => (f64::NEG_INFINITY.into(), f64::INFINITY.into()),
        _ if dtype.is_unsigned() => (0.into(), u64::MAX.into()),
        _ => (Scalar::Int(-1 << (bit_count - 1)), Scalar::Int((1 << (bit_count - 1)) - 1)),
    };
    match op {
        ReduceOp::Sum => 0.into(),
        ReduceOp::Product => 1.into(),
        ReduceOp::Max => min,
        ReduceOp::Min => max,
    }
}

impl GraphBuilder {
    /// [`Op::Reduce`] of the real `[outer, len, inner]` to `[outer, inner]` of the same dtype. The sum of bools is
    /// their logical OR.
    pub fn reduce(&self, op: ReduceOp, x: &Value) -> Result<Value> {
        check_real(x)?;
        let dtype = x.dtype();
        let op = if (op, dtype) == (ReduceOp::Sum, DType::Bool) { ReduceOp::Max } else { op };
        match x.dims()? {
            [outer, 0, inner] => self.full(get_identity(op, dtype), &[outer, inner], dtype),
            [outer, 1, inner] => x.reshape(&[outer, inner]),
            [outer, _, inner] => self.add_node(Op::Reduce(op, dtype.number_kind()), &[x], &[outer, inner], dtype),
        }
    }

    /// [`Op::ArgReduce`] of the real `[outer, len, inner]` to int32 `[outer, inner]`.
    pub fn arg_reduce(&self, op: ArgReduceOp, x: &Value) -> Result<Value> {
        check_real(x)?;
        let [outer, len, inner] = x.dims()?;
        ensure!(len > 0 || outer == 0 || inner == 0, "the axis to search is empty");
        self.add_node(Op::ArgReduce(op, x.dtype().number_kind()), &[x], &[outer, inner], DType::Int32)
    }

    /// [`Op::Scan`] of the float or integer `[outer, len, inner]`.
    pub fn scan(&self, scan: Scan, x: &Value) -> Result<Value> {
        check_real(x)?;
        self.add_node(Op::Scan(Scan { number_kind: x.dtype().number_kind(), ..scan }), &[x], &x.dims::<3>()?, x.dtype())
    }

    /// [`Op::Softmax`] of the float `[rows, len]`.
    pub fn softmax(&self, x: &Value) -> Result<Value> {
        let ([rows, len], dtype) = (x.dims()?, x.dtype());
        ensure!(dtype.is_float(), "expected a float dtype, got {dtype}");
        if dtype != DType::Float64 {
            return self.add_node(Op::Softmax, &[x], &[rows, len], dtype);
        }
        let reduce_rows = |op, x: &Value| self.reduce(op, &x.reshape(&[rows, len, 1])?);
        let shifted = self.map(Elem::Sub, &[x, &reduce_rows(ReduceOp::Max, x)?], dtype)?;
        let exponentials = self.map(Elem::Exp, &[&shifted], dtype)?;
        self.map(Elem::Div, &[&exponentials, &reduce_rows(ReduceOp::Sum, &exponentials)?], dtype)
    }

    /// [`Op::TopK`] of the real `[rows, len]` to int32 `[rows, k]`.
    pub fn top_k(&self, x: &Value, k: usize) -> Result<Value> {
        check_real(x)?;
        let [rows, len] = x.dims()?;
        ensure!(k <= len, "k is {k}, but the last axis has only {len} elements");
        self.add_node(Op::TopK(x.dtype().number_kind()), &[x], &[rows, k], DType::Int32)
    }
}
