//! A dense float64 matrix.

use std::ops::{Index, IndexMut};
use tenrec_core::Result;
use tenrec_ops::try_with_capacity;

/// A matrix in row-major order, indexed by `[row, column]`.
#[derive(Clone)]
pub struct Matrix {
    pub row_count: usize,
    pub column_count: usize,
    pub elements: Vec<f64>,
}

impl Matrix {
    /// Creates the matrix whose elements are `get_element(row, column)`.
    pub fn generate(
        [row_count, column_count]: [usize; 2],
        get_element: impl Fn(usize, usize) -> f64,
    ) -> Result<Matrix> {
        let size = row_count.saturating_mul(column_count);
        let mut elements = try_with_capacity(size)?;
        elements.extend((0..size).map(|index| get_element(index / column_count, index % column_count)));
        Ok(Matrix { row_count, column_count, elements })
    }

    /// Creates a matrix with ones on its diagonal and zeros elsewhere.
    pub fn identity(dims: [usize; 2]) -> Result<Matrix> {
        Matrix::generate(dims, |row, column| f64::from(row == column))
    }

    pub fn dims(&self) -> [usize; 2] {
        [self.row_count, self.column_count]
    }

    pub fn transpose(&self) -> Result<Matrix> {
        Matrix::generate([self.column_count, self.row_count], |row, column| self[[column, row]])
    }

    /// Returns the matrix of the rows at `indices`.
    pub fn select_rows(&self, indices: &[usize]) -> Result<Matrix> {
        Matrix::generate([indices.len(), self.column_count], |row, column| self[[indices[row], column]])
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.elements[index * self.column_count..][..self.column_count]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.elements[index * self.column_count..][..self.column_count]
    }

    /// Returns the two rows at `indices`, which must differ.
    pub fn row_pair_mut(&mut self, indices: [usize; 2]) -> [&mut [f64]; 2] {
        let ranges = indices.map(|index| index * self.column_count..(index + 1) * self.column_count);
        self.elements.get_disjoint_mut(ranges).expect("the rows are distinct and in range")
    }
}

impl Index<[usize; 2]> for Matrix {
    type Output = f64;

    fn index(&self, [row, column]: [usize; 2]) -> &f64 {
        &self.elements[row * self.column_count + column]
    }
}

impl IndexMut<[usize; 2]> for Matrix {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut f64 {
        &mut self.elements[row * self.column_count + column]
    }
}

pub fn compute_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds `factor` times `source` to `target`.
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}
