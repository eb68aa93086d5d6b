//! Factorizations with orthogonal matrices: QR by Householder reflections, and the singular value and symmetric
//! eigenvalue decompositions by Jacobi rotations (Golub and Van Loan, *Matrix Computations*, 5.2, 8.5 and 8.6).

use super::matrix::{Matrix, add_scaled, compute_dot};
use tenrec_core::Result;

/// The limit on sweeps of rotations over all pairs of rows. Convergence is quadratic, and typically takes about 10.
const MAX_SWEEPS: usize = 60;

/// Returns the Euclidean norm of `vector`, without overflow or underflow in its squares.
fn compute_norm(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |norm, &element| libm::hypot(norm, element))
}

/// Applies the reflection `I - scale * normal * normalᵀ` to the last `normal.len()` elements of `vector`.
fn reflect_vector(vector: &mut [f64], scale: f64, normal: &[f64]) {
    let start = vector.len() - normal.len();
    let factor = -scale * compute_dot(&vector[start..], normal);
    add_scaled(&mut vector[start..], factor, normal);
}

/// Returns `q` and `r`. `q` has `q_column_count` columns: from the smaller dimension of `matrix` to its row count.
pub fn factor_qr(matrix: &Matrix, q_column_count: usize) -> Result<[Matrix; 2]> {
    let ([row_count, column_count], mut columns) = (matrix.dims(), matrix.transpose()?);
    let mut reflections = Vec::new();
    for step in 0..row_count.min(column_count) {
        let column = &columns.row(step)[step..];
        if column[1..].iter().all(|&element| element == 0.0) {
            continue;
        }
        let diagonal = if column[0] >= 0.0 { -compute_norm(column) } else { compute_norm(column) };
        let mut normal = Vec::from_iter(column.iter().map(|element| element / (column[0] - diagonal)));
        normal[0] = 1.0;
        let scale = (diagonal - column[0]) / diagonal;
        (step..column_count).for_each(|index| reflect_vector(columns.row_mut(index), scale, &normal));
        reflections.push((scale, normal));
    }
    let mut q_columns = Matrix::identity([q_column_count, row_count])?;
    for (scale, normal) in reflections.iter().rev() {
        (0..q_column_count).for_each(|index| reflect_vector(q_columns.row_mut(index), *scale, normal));
    }
    let get_r_element = |row, column| if row <= column { columns[[column, row]] } else { 0.0 };
    Ok([q_columns.transpose()?, Matrix::generate([q_column_count, column_count], get_r_element)?])
}

/// Returns the cosine and the sine of the rotation that diagonalizes the symmetric 2x2 matrix with these elements.
fn compute_rotation([first, second]: [f64; 2], off_diagonal: f64) -> [f64; 2] {
    let cotangent = (second - first) / (2.0 * off_diagonal);
    let tangent = cotangent.signum() / (cotangent.abs() + libm::hypot(cotangent, 1.0));
    let cosine = 1.0 / libm::hypot(tangent, 1.0);
    [cosine, cosine * tangent]
}

fn rotate_pair([a, b]: [f64; 2], [cosine, sine]: [f64; 2]) -> [f64; 2] {
    [cosine * a - sine * b, sine * a + cosine * b]
}

fn rotate_rows(matrix: &mut Matrix, rows: [usize; 2], rotation: [f64; 2]) {
    let [first, second] = matrix.row_pair_mut(rows);
    first.iter_mut().zip(second).for_each(|(a, b)| [*a, *b] = rotate_pair([*a, *b], rotation));
}

/// Calls `rotate` on every pair of indices below `size`, until a whole sweep returns false.
fn sweep_pairs(size: usize, mut rotate: impl FnMut([usize; 2]) -> bool) {
    for _ in 0..MAX_SWEEPS {
        let pairs = (0..size).flat_map(|first| (first + 1..size).map(move |second| [first, second]));
        if pairs.filter(|&pair| rotate(pair)).count() == 0 {
            break;
        }
    }
}

/// Divides `matrix` by its greatest magnitude, so that no square overflows, and returns that divisor. If an element is
/// not finite, all become NaN.
fn normalize_elements(matrix: &mut Matrix) -> f64 {
    let max = matrix.elements.iter().fold(f64::MIN_POSITIVE, |max, element| max.max(element.abs()));
    let divisor = if matrix.elements.iter().all(|element| element.is_finite()) { max } else { f64::NAN };
    matrix.elements.iter_mut().for_each(|element| *element /= divisor);
    divisor
}

/// Returns the indices that put `values` in ascending order.
fn sort_indices(values: &[f64]) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..values.len());
    indices.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    indices
}

/// Returns the ascending eigenvalues of the symmetric matrix with the lower triangle of `lower`, and its eigenvectors
/// as columns.
pub fn decompose_symmetric(lower: &Matrix) -> Result<(Vec<f64>, Matrix)> {
    let mut matrix = Matrix::generate(lower.dims(), |row, column| lower[[row.max(column), row.min(column)]])?;
    let (size, divisor, mut vectors) =
        (lower.row_count, normalize_elements(&mut matrix), Matrix::identity(lower.dims())?);
    sweep_pairs(size, |[p, q]| {
        let is_coupled = matrix[[p, q]].abs() > f64::EPSILON * (matrix[[p, p]] * matrix[[q, q]]).abs().sqrt();
        if is_coupled {
            let rotation = compute_rotation([matrix[[p, p]], matrix[[q, q]]], matrix[[p, q]]);
            rotate_rows(&mut vectors, [p, q], rotation);
            rotate_rows(&mut matrix, [p, q], rotation);
            for row in matrix.elements.chunks_exact_mut(size) {
                [row[p], row[q]] = rotate_pair([row[p], row[q]], rotation);
            }
            [matrix[[p, q]], matrix[[q, p]]] = [0.0; 2];
        }
        is_coupled
    });
    let values = Vec::from_iter((0..size).map(|index| matrix[[index, index]] * divisor));
    let order = sort_indices(&values);
    Ok((order.iter().map(|&index| values[index]).collect(), vectors.select_rows(&order)?.transpose()?))
}

/// Returns the descending singular values of `matrix`, and `[u, v]`, which are square if `is_full`.
pub fn decompose_singular(matrix: &Matrix, is_full: bool) -> Result<(Vec<f64>, [Matrix; 2])> {
    let [row_count, column_count] = matrix.dims();
    if row_count < column_count {
        return decompose_singular(&matrix.transpose()?, is_full).map(|(values, [v, u])| (values, [u, v]));
    }
    let (mut columns, mut v_columns) = (matrix.transpose()?, Matrix::identity([column_count; 2])?);
    let divisor = normalize_elements(&mut columns);
    sweep_pairs(column_count, |pair| {
        let [first, second] = pair.map(|index| columns.row(index));
        let (squared_norms, product) =
            ([first, second].map(|column| compute_dot(column, column)), compute_dot(first, second));
        // A column that is below the rounding error of the matrix has no direction to converge to.
        let is_negligible = squared_norms.iter().any(|&squared_norm| squared_norm < f64::EPSILON.powi(4));
        let is_coupled = !is_negligible && product.abs() > f64::EPSILON * (squared_norms[0] * squared_norms[1]).sqrt();
        if is_coupled {
            let rotation = compute_rotation(squared_norms, product);
            rotate_rows(&mut columns, pair, rotation);
            rotate_rows(&mut v_columns, pair, rotation);
        }
        is_coupled
    });
    let negated_norms = Vec::from_iter((0..column_count).map(|index| -compute_norm(columns.row(index))));
    let order = sort_indices(&negated_norms);
    // The QR factorization of the orthogonal columns normalizes them, and completes those that are zero to a basis.
    let [mut u, r] =
        factor_qr(&columns.select_rows(&order)?.transpose()?, if is_full { row_count } else { column_count })?;
    for column in (0..column_count).filter(|&index| r[[index, index]] < 0.0) {
        (0..row_count).for_each(|row| u[[row, column]] *= -1.0);
    }
    let values = order.iter().map(|&index| -negated_norms[index] * divisor).collect();
    Ok((values, [u, v_columns.select_rows(&order)?.transpose()?]))
}

/// Returns the `x` of minimum norm that minimizes `|matrix * x - rhs|`. A singular value is taken to be zero if it is
/// within the rounding error of the greatest, for inputs with the machine epsilon `epsilon`.
pub fn solve_least_squares(matrix: &Matrix, rhs: &Matrix, epsilon: f64) -> Result<Matrix> {
    let (values, [u, v]) = decompose_singular(matrix, false)?;
    let (u_columns, rhs_columns) = (u.transpose()?, rhs.transpose()?);
    let coefficients = Matrix::generate([rhs.column_count, values.len()], |column, index| {
        let is_negligible = values[index] <= values[0] * epsilon * values.len() as f64;
        if is_negligible { 0.0 } else { compute_dot(u_columns.row(index), rhs_columns.row(column)) / values[index] }
    })?;
    Matrix::generate([matrix.column_count, rhs.column_count], |row, column| {
        compute_dot(v.row(row), coefficients.row(column))
    })
}
