//! Matrix multiplication.

use crate::axes::concat_dims;
use crate::checks::{check_min_rank, check_numeric, get_common_dtype};
use crate::complex::apply_bilinear;
use tenrec_core::{DType, Result, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Multiplies the matrices in the last two dimensions of `a` and `b`, whose other dimensions broadcast. Each operand
/// is first transposed, without conjugation, if its entry of `transposed` is true.
pub fn matmul(graph: &GraphBuilder, a: &Value, b: &Value, transposed: [bool; 2]) -> Result<Value> {
    check_min_rank("a", a, 2)?;
    check_min_rank("b", b, 2)?;
    check_numeric("a", a)?;
    if get_common_dtype(a, b)? == DType::Complex64 {
        return apply_bilinear(graph, [a, b], &|a, b| matmul(graph, a, b, transposed));
    }
    let [(a_batch, a_matrix), (b_batch, b_matrix)] = [a, b].map(|x| x.shape().split_at(x.rank() - 2));
    let get_logical_dims = |matrix: &[usize], is_transposed: bool| {
        [matrix[usize::from(is_transposed)], matrix[usize::from(!is_transposed)]]
    };
    let ([m, k], [b_rows, n]) = (get_logical_dims(a_matrix, transposed[0]), get_logical_dims(b_matrix, transposed[1]));
    ensure!(k == b_rows, "the inner shapes ({k}) and ({b_rows}) of a, {a:?}, and b, {b:?}, must match");
    let batch_shape = shape::broadcast(a_batch, b_batch)?;
    let (shape, batch) = (concat_dims(&[&batch_shape, &[m, n]]), shape::size(&batch_shape));
    if shape::checked_size(&shape)? == 0 || k == 0 {
        return graph.full(0, &shape, a.dtype());
    }
    let flatten_batch = |x: &Value, batch_dims: &[usize], matrix: &[usize]| match shape::size(batch_dims) {
        size if size == 1 || size == batch => x.reshape(&[size, matrix[0], matrix[1]]),
        _ => graph.broadcast(x, &concat_dims(&[&batch_shape, matrix]))?.reshape(&[batch, matrix[0], matrix[1]]),
    };
    let b = flatten_batch(b, b_batch, b_matrix)?;
    // If `b` is one matrix, the batch of `a` is merged into its rows.
    let is_one_product = b.shape()[0] == 1 && !transposed[0];
    let a = if is_one_product { a.reshape(&[1, batch * m, k]) } else { flatten_batch(a, a_batch, a_matrix) }?;
    graph.matmul(&a, &b, transposed)?.reshape(&shape)
}
