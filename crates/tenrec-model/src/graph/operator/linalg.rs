//! Linear algebra on batches of real matrices.

/// An operator on the matrices in the last two axes of a float tensor. It computes in float64, and returns the dtype
/// of its input. The batches of a `matrix` and of right-hand sides `rhs` broadcast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinalgOp {
    /// `(matrix)`: fails if it is singular.
    Inverse,
    /// `(matrix)`.
    Determinant,
    /// `(matrix)`: returns the sign of the determinant, and the logarithm of its magnitude.
    LogDeterminant,
    /// `(matrix)`: returns both triangular factors in one matrix, without the lower one's unit diagonal, and the int32
    /// permutation of the rows.
    Lu,
    /// `(matrix)`: reads the lower triangle, and returns the lower triangular factor. That is NaN unless `matrix` is
    /// positive definite.
    Cholesky,
    /// `(matrix, rhs)`: fails if `matrix` is singular.
    Solve,
    /// `(matrix, rhs)`: reads only one triangle of `matrix`.
    TriangularSolve { is_lower: bool },
    /// `(matrix, rhs)`: returns the least-squares solution of minimum norm.
    LeastSquares,
    /// `(matrix)`: returns `q` and `r`, with the signs that LAPACK returns. With `is_full`, `q` is square.
    Qr { is_full: bool },
    /// `(matrix)`: returns the singular values in descending order, `u` and `v`. With `is_full`, both are square.
    Svd { is_full: bool },
    /// `(matrix)`: reads the lower triangle of a symmetric matrix, and returns its eigenvalues in ascending order, and
    /// a matrix whose columns are the eigenvectors.
    SymmetricEigen,
}
