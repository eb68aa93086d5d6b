//! Matrix multiplication and the Fourier transform.

use super::graph_builder::{GraphBuilder, get_common_dtype};
use crate::lazy::Value;
use tenrec_core::{DType, Op, Result, ensure, shape, unsupported};

impl GraphBuilder {
    /// [`Op::MatMul`] of the rank-3 tensors `a` and `b`, which have the same float or integer dtype.
    pub fn matmul(&self, a: &Value, b: &Value, transposed: [bool; 2]) -> Result<Value> {
        let dtype = get_common_dtype(a, b)?;
        ensure!(dtype.is_float() || dtype.is_integer(), "expected a float or integer dtype, got {dtype}");
        let get_logical_dims = |x: &Value, is_transposed| {
            x.dims().map(
                |[batch, rows, columns]| if is_transposed { [batch, columns, rows] } else { [batch, rows, columns] },
            )
        };
        let ([a_batch, m, k], [b_batch, b_rows, n]) =
            (get_logical_dims(a, transposed[0])?, get_logical_dims(b, transposed[1])?);
        ensure!(k == b_rows, "a has {k} columns, but b has {b_rows} rows");
        let batch = shape::broadcast(&[a_batch], &[b_batch])?[0];
        self.add_linear_node(Op::MatMul { transposed }, &[a, b], &[batch, m, n])
    }

    /// [`Op::Fft`] of the float32 `[rows, len, 2]`.
    pub fn fft(&self, x: &Value, is_inverse: bool) -> Result<Value> {
        let [rows, len, part_count] = x.dims()?;
        ensure!(part_count == 2, "expected 2 parts for each complex number, got {part_count}");
        if x.dtype() != DType::Float32 {
            return Err(unsupported!("the Fourier transform supports only float32 parts, got {}", x.dtype()));
        }
        self.add_node(Op::Fft { is_inverse }, &[x], &[rows, len, 2], DType::Float32)
    }

    /// Adds a primitive whose result has the dtype of its `inputs`, and is all zeros if one of them is empty.
    pub(super) fn add_linear_node(&self, op: Op, inputs: &[&Value], shape: &[usize]) -> Result<Value> {
        if inputs.iter().any(|input| input.size() == 0) {
            return self.full(0, shape, inputs[0].dtype());
        }
        self.add_node(op, inputs, shape, inputs[0].dtype())
    }
}
