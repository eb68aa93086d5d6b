//! Factorizations into triangular matrices, and the solution of linear systems with them.

use super::matrix::{Matrix, add_scaled, compute_dot};
use tenrec_core::{Result, ensure};

/// The LU factorization of a square matrix, with partial pivoting.
pub struct LuFactors {
    /// The upper factor, and below its diagonal the lower factor, whose own diagonal is 1.
    pub packed: Matrix,
    /// The row of the original matrix that each row of the product of the factors equals.
    pub permutation: Vec<usize>,
    /// The determinant of the permutation: 1 or -1.
    permutation_sign: f64,
}

impl LuFactors {
    pub fn new(mut packed: Matrix) -> LuFactors {
        let size = packed.row_count;
        let (mut permutation, mut permutation_sign) = (Vec::from_iter(0..size), 1.0);
        for step in 0..size {
            let get_magnitude = |row: usize| packed[[row, step]].abs();
            let pivot =
                (step..size).fold(step, |best, row| if get_magnitude(row) > get_magnitude(best) { row } else { best });
            if pivot != step {
                let [first, second] = packed.row_pair_mut([step, pivot]);
                first.swap_with_slice(second);
                permutation.swap(step, pivot);
                permutation_sign = -permutation_sign;
            }
            if packed[[step, step]] == 0.0 {
                continue;
            }
            for index in step + 1..size {
                let [pivot_row, row] = packed.row_pair_mut([step, index]);
                row[step] /= pivot_row[step];
                let factor = -row[step];
                add_scaled(&mut row[step + 1..], factor, &pivot_row[step + 1..]);
            }
        }
        LuFactors { packed, permutation, permutation_sign }
    }

    /// Returns numbers whose product is the determinant.
    pub fn list_determinant_factors(&self) -> impl Iterator<Item = f64> {
        (0..self.packed.row_count).map(|index| self.packed[[index, index]]).chain([self.permutation_sign])
    }

    pub fn check_invertible(&self) -> Result<()> {
        ensure!(self.list_determinant_factors().all(|factor| factor != 0.0), "the matrix is not invertible");
        Ok(())
    }

    /// Returns the `x` for which the original matrix times `x` is `rhs`.
    pub fn solve(&self, rhs: &Matrix) -> Result<Matrix> {
        self.check_invertible()?;
        let mut solution = rhs.select_rows(&self.permutation)?;
        substitute(&self.packed, Triangle::UnitLower, &mut solution);
        substitute(&self.packed, Triangle::Upper, &mut solution);
        Ok(solution)
    }
}

/// The part of a square matrix that is read. The rest is taken to be zero.
#[derive(Clone, Copy, PartialEq)]
pub enum Triangle {
    Lower,
    /// Below the diagonal, which is taken to be 1.
    UnitLower,
    Upper,
}

/// Replaces `rhs` with the `x` for which the `triangle` of `matrix` times `x` is `rhs`.
pub fn substitute(matrix: &Matrix, triangle: Triangle, rhs: &mut Matrix) {
    let size = matrix.row_count;
    for step in 0..size {
        let (row, solved_rows) =
            if triangle == Triangle::Upper { (size - 1 - step, size - step..size) } else { (step, 0..step) };
        for solved_row in solved_rows {
            let [target, source] = rhs.row_pair_mut([row, solved_row]);
            add_scaled(target, -matrix[[row, solved_row]], source);
        }
        if triangle != Triangle::UnitLower {
            rhs.row_mut(row).iter_mut().for_each(|element| *element /= matrix[[row, row]]);
        }
    }
}

/// Returns the lower triangular Cholesky factor of `matrix`. Its triangle is NaN if `matrix` is not positive definite.
pub fn factor_cholesky(matrix: &Matrix) -> Result<Matrix> {
    let mut factor = Matrix::identity(matrix.dims())?;
    for row in 0..matrix.row_count {
        for column in 0..=row {
            let residual =
                matrix[[row, column]] - compute_dot(&factor.row(row)[..column], &factor.row(column)[..column]);
            if row == column && residual <= 0.0 {
                return Matrix::generate(matrix.dims(), |row, column| if column <= row { f64::NAN } else { 0.0 });
            }
            factor[[row, column]] = if row == column { residual.sqrt() } else { residual / factor[[column, column]] };
        }
    }
    Ok(factor)
}
