//! Executes the linear algebra operators, as one host function that threads partition by matrix.
//!
//! For each matrix, the function writes all outputs consecutively in one float64 row, which is then sliced.

mod matrix;
mod orthogonal;
mod triangular;

use super::diagonals::split_batch;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::LinalgOp;
use matrix::Matrix;
use orthogonal::{decompose_singular, decompose_symmetric, factor_qr, solve_least_squares};
use tenrec_core::{DType, HostArgs, HostFn, Result, Shape, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, HostCall};
use triangular::{LuFactors, Triangle, factor_cholesky, substitute};

/// Every operator. A call of [`DECOMPOSE`] has an index into this as its first parameter.
const OPERATORS: [LinalgOp; 14] = [
    LinalgOp::Inverse,
    LinalgOp::Determinant,
    LinalgOp::LogDeterminant,
    LinalgOp::Lu,
    LinalgOp::Cholesky,
    LinalgOp::Solve,
    LinalgOp::TriangularSolve { is_lower: false },
    LinalgOp::TriangularSolve { is_lower: true },
    LinalgOp::LeastSquares,
    LinalgOp::Qr { is_full: false },
    LinalgOp::Qr { is_full: true },
    LinalgOp::Svd { is_full: false },
    LinalgOp::Svd { is_full: true },
    LinalgOp::SymmetricEigen,
];

pub fn execute_linalg_op(op: LinalgOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let has_rhs = matches!(op, LinalgOp::Solve | LinalgOp::TriangularSolve { .. } | LinalgOp::LeastSquares);
    let (matrix, rhs) = (call.tensor(0)?, call.tensor(has_rhs.into())?);
    ops::check_float("matrix", &matrix)?;
    ops::check_dtype("rhs", &rhs, matrix.dtype())?;
    let ((matrix_batch, dims), (rhs_batch, rhs_dims)) = (split_batch("matrix", &matrix)?, split_batch("rhs", &rhs)?);
    ensure!(dims[0] == rhs_dims[0], "expected rhs to have the {} rows of the matrix, got {rhs:?}", dims[0]);
    let (batch, output_dims) = (shape::broadcast(matrix_batch, rhs_batch)?, list_output_dims(op, dims, rhs_dims[1])?);
    let flatten_batch = |x: &Value, dims: [usize; 2]| {
        let matrices = ops::broadcast_to(call, &call.cast(x, DType::Float64)?, &ops::concat_dims(&[&batch, &dims]))?;
        matrices.reshape(&[shape::size(&batch), dims[0], dims[1]])
    };
    let op_index = OPERATORS.iter().position(|&other| other == op).expect("every operator is listed");
    let epsilon = if matrix.dtype() == DType::Float64 { f64::EPSILON } else { f32::EPSILON.into() };
    let host_call = HostCall {
        function: &DECOMPOSE,
        params: &[op_index as f64, epsilon],
        shape: &[shape::size(&batch), output_dims.iter().map(|dims| shape::size(dims)).fold(0, usize::saturating_add)],
        dtype: DType::Float64,
        parallel_rank: 1,
        operations_per_element: 8 * dims[0].min(dims[1]),
    };
    let packed = host_call.defer(call, &[&flatten_batch(&matrix, dims)?, &flatten_batch(&rhs, rhs_dims)?])?;
    let (mut outputs, mut offset) = (Vec::new(), 0);
    for (index, dims) in output_dims.iter().enumerate() {
        let dtype = if (op, index) == (LinalgOp::Lu, 1) { DType::Int32 } else { matrix.dtype() };
        let output = call.cast(&ops::narrow(call, &packed, 1, offset, shape::size(dims))?, dtype)?;
        outputs.push(output.reshape(&ops::concat_dims(&[&batch, dims]))?);
        offset += shape::size(dims);
    }
    Ok(wrap_tensors(outputs))
}

/// Returns the shape of each output of `op` for one matrix of `m` rows and `n` columns, and `rhs_count` right-hand sides.
fn list_output_dims(op: LinalgOp, [m, n]: [usize; 2], rhs_count: usize) -> Result<Vec<Shape>> {
    let get_factor_width = |is_full, dim| if is_full { dim } else { m.min(n) };
    let dims: &[&[usize]] = match op {
        LinalgOp::LeastSquares => &[&[n, rhs_count]],
        LinalgOp::Qr { is_full } => &[&[m, get_factor_width(is_full, m)], &[get_factor_width(is_full, m), n]],
        LinalgOp::Svd { is_full } => {
            &[&[m.min(n)], &[m, get_factor_width(is_full, m)], &[n, get_factor_width(is_full, n)]]
        }
        _ if m != n => return Err(invalid!("expected square matrices, got {m} rows and {n} columns")),
        LinalgOp::Inverse | LinalgOp::Cholesky => &[&[n, n]],
        LinalgOp::Determinant => &[&[]],
        LinalgOp::LogDeterminant => &[&[], &[]],
        LinalgOp::Lu => &[&[n, n], &[n]],
        LinalgOp::Solve | LinalgOp::TriangularSolve { .. } => &[&[n, rhs_count]],
        LinalgOp::SymmetricEigen => &[&[n], &[n, n]],
    };
    Ok(dims.iter().map(|&dims| dims.into()).collect())
}

static DECOMPOSE: HostFn = HostFn { name: "LinearAlgebra", run: run_decompositions };

/// The parameters are the index of the operator, and the machine epsilon of the original dtype.
fn run_decompositions(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let rows = result.as_chunks_mut::<2>().0.chunks_exact_mut(args.shape[1].max(1));
    for (batch_index, row) in args.rows.clone().zip(rows) {
        let load_matrix = |input: usize| {
            let [row_count, column_count] = [args.shapes[input][1], args.shapes[input][2]];
            let elements = &args.input::<[u32; 2]>(input)[batch_index * row_count * column_count..];
            Matrix::generate([row_count, column_count], |row, column| {
                bytemuck::cast(elements[row * column_count + column])
            })
        };
        let outputs =
            compute_outputs(OPERATORS[args.params[0] as usize], load_matrix(0)?, load_matrix(1)?, args.params[1])?;
        row.iter_mut().zip(outputs.into_iter().flatten()).for_each(|(bits, element)| *bits = bytemuck::cast(element));
    }
    Ok(())
}

/// Returns the row-major elements of each output of `op`. An operator with one input ignores `rhs`.
fn compute_outputs(op: LinalgOp, matrix: Matrix, mut rhs: Matrix, epsilon: f64) -> Result<Vec<Vec<f64>>> {
    Ok(match op {
        LinalgOp::Inverse => vec![LuFactors::new(matrix).solve(&Matrix::identity(rhs.dims())?)?.elements],
        LinalgOp::Determinant => vec![vec![LuFactors::new(matrix).list_determinant_factors().product()]],
        LinalgOp::LogDeterminant => {
            let factors = LuFactors::new(matrix);
            let signs =
                factors.list_determinant_factors().map(|factor| if factor == 0.0 { 0.0 } else { factor.signum() });
            vec![vec![signs.product(), factors.list_determinant_factors().map(|factor| factor.abs().ln()).sum()]]
        }
        LinalgOp::Lu => {
            let factors = LuFactors::new(matrix);
            factors.check_invertible()?;
            vec![factors.packed.elements, factors.permutation.iter().map(|&row| row as f64).collect()]
        }
        LinalgOp::Cholesky => vec![factor_cholesky(&matrix)?.elements],
        LinalgOp::Solve => vec![LuFactors::new(matrix).solve(&rhs)?.elements],
        LinalgOp::TriangularSolve { is_lower } => {
            substitute(&matrix, if is_lower { Triangle::Lower } else { Triangle::Upper }, &mut rhs);
            vec![rhs.elements]
        }
        LinalgOp::LeastSquares => vec![solve_least_squares(&matrix, &rhs, epsilon)?.elements],
        LinalgOp::Qr { is_full } => {
            let q_column_count = if is_full { matrix.row_count } else { matrix.row_count.min(matrix.column_count) };
            factor_qr(&matrix, q_column_count)?.map(|factor| factor.elements).into()
        }
        LinalgOp::Svd { is_full } => {
            let (values, [u, v]) = decompose_singular(&matrix, is_full)?;
            vec![values, u.elements, v.elements]
        }
        LinalgOp::SymmetricEigen => {
            let (values, vectors) = decompose_symmetric(&matrix)?;
            vec![values, vectors.elements]
        }
    })
}
