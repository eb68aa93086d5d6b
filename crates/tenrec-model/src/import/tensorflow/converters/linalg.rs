//! Converts the ops that invert, solve and factor real matrices, and those on their diagonals.

use crate::graph::{ArrayOp, DiagonalAlignment, LinalgOp, SelectionOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result};
use tenrec_ops::UnaryOp;

pub const CONVERTERS: ConverterTable = &[
    ("MatrixInverse", |node| emit_factorization(node, LinalgOp::Inverse, node.attributes.get_flag("adjoint")?)),
    ("MatrixDeterminant", |node| emit_factorization(node, LinalgOp::Determinant, false)),
    ("LogMatrixDeterminant", |node| emit_factorization(node, LinalgOp::LogDeterminant, false)),
    ("Lu", |node| {
        let index_dtype = node.get_index_dtype("output_idx_type", DType::Int32)?;
        Ok(node.cast_outputs(emit_factorization(node, LinalgOp::Lu, false)?, &[None, Some(index_dtype)]))
    }),
    ("Cholesky", |node| emit_factorization(node, LinalgOp::Cholesky, false)),
    ("MatrixSolve", |node| emit_factorization(node, LinalgOp::Solve, node.attributes.get_flag("adjoint")?)),
    ("MatrixTriangularSolve", |node| {
        let is_adjoint = node.attributes.get_flag("adjoint")?;
        let is_lower = node.attributes.get_or("lower", true)? != is_adjoint;
        emit_factorization(node, LinalgOp::TriangularSolve { is_lower }, is_adjoint)
    }),
    // `tf.linalg.lstsq` expresses the fast method, which has a regularizer, with other ops.
    ("MatrixSolveLs", |node| match node.attributes.get_or("fast", true)? {
        true => Err(node.attributes.create_unsupported_error("fast")),
        false => emit_factorization(node, LinalgOp::LeastSquares, false),
    }),
    ("Qr", |node| {
        emit_factorization(node, LinalgOp::Qr { is_full: node.attributes.get_flag("full_matrices")? }, false)
    }),
    // Without `compute_uv` or `compute_v`, TensorFlow leaves the vectors undefined.
    ("Svd", |node| {
        let is_full = node.attributes.get_flag("full_matrices")? & node.attributes.get_or("compute_uv", true)?;
        emit_factorization(node, LinalgOp::Svd { is_full }, false)
    }),
    ("SelfAdjointEigV2", |node| emit_factorization(node.ignoring(&["compute_v"]), LinalgOp::SymmetricEigen, false)),
    ("ConjugateTranspose", |node| {
        let [x, permutation] = node.get_inputs()?;
        let is_complex = node.get_dtype_or("T", DType::Float32)? == DType::Complex64;
        let x = if is_complex { node.unary(UnaryOp::Conj, x) } else { x };
        Ok(node.emit(ArrayOp::Transpose, &[x, permutation]))
    }),
    ("MatrixDiag MatrixDiagV2 MatrixDiagV3", |node| node.apply(SelectionOp::FromDiagonals(read_alignment(node)?))),
    ("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", |node| {
        node.apply(SelectionOp::SetDiagonals(read_alignment(node)?))
    }),
    ("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", |node| {
        node.apply(SelectionOp::GetDiagonals(read_alignment(node)?))
    }),
    ("DiagPart", |node| node.apply(SelectionOp::TensorDiagonal)),
];

/// Applies `op`, with the matrix transposed if `is_adjoint`. It rejects complex numbers.
fn emit_factorization(node: &OpContext<'_>, op: LinalgOp, is_adjoint: bool) -> Result<ValueId> {
    if !node.get_dtype_or("T", DType::Float32)?.is_float() {
        return Err(node.attributes.create_unsupported_error("T"));
    }
    let [matrix] = node.get_inputs()?;
    let matrix = if is_adjoint { node.move_axis(matrix, -1, -2) } else { matrix };
    Ok(node.emit(op, &[&[matrix], &node.inputs[1..]].concat()))
}

/// Version 3 has the attribute `align`, and version 2 aligns every diagonal to the left.
fn read_alignment(node: &OpContext<'_>) -> Result<DiagonalAlignment> {
    let alignments = [
        ("RIGHT_LEFT", [true, false]),
        ("LEFT_RIGHT", [false, true]),
        ("LEFT_LEFT", [false, false]),
        ("RIGHT_RIGHT", [true, true]),
    ];
    let [upper_aligns_right, lower_aligns_right] = if node.definition.op().ends_with('3') {
        node.attributes.get_choice("align", &alignments)?
    } else {
        [false; 2]
    };
    Ok(DiagonalAlignment { upper_aligns_right, lower_aligns_right })
}
