//! Elementwise functions and conversions between dtypes.

use super::graph_builder::{GraphBuilder, check_real};
use crate::lazy::Value;
use tenrec_core::{DType, Elem, Layout, Op, Result, ensure, invalid, shape};

impl GraphBuilder {
    /// [`Op::Map`] of real `inputs`, with a result of `dtype`.
    pub fn map(&self, elem: Elem, inputs: &[&Value], dtype: DType) -> Result<Value> {
        ensure!(!elem.is_composite(), "expected a basic function, got {elem:?}, which only the planner creates");
        ensure!(inputs.len() == elem.arity(), "{elem:?}: expected {} inputs, got {}", elem.arity(), inputs.len());
        inputs.iter().try_for_each(|input| check_real(input))?;
        ensure!(dtype.is_real(), "{elem:?}: expected a real result dtype, got {dtype}");
        let shape = inputs[1..].iter().try_fold(inputs[0].shape.clone(), |all, x| shape::broadcast(&all, x.shape()))?;
        self.add_node(Op::Map(elem), inputs, &shape, dtype)
    }

    /// Converts each element of `x` to `dtype`, as [`Scalar::cast`](tenrec_core::Scalar::cast) does. A complex number
    /// loses its imaginary part.
    pub fn cast(&self, x: &Value, dtype: DType) -> Result<Value> {
        match (x.dtype(), dtype) {
            (from, to) if from == to => Ok(x.clone()),
            (DType::String, _) | (_, DType::String) => Err(invalid!("cannot cast {} to {dtype}", x.dtype())),
            (DType::Complex64, _) => self.cast(&self.real(x)?, dtype),
            (_, DType::Complex64) => {
                self.complex(&self.cast(x, DType::Float32)?, &self.full(0, x.shape(), DType::Float32)?)
            }
            (from, DType::Bool) => {
                let not_equal = if from.is_float() { Elem::NotEqual } else { Elem::IntNotEqual };
                self.map(not_equal, &[x, &self.scalar(0, from)?], dtype)
            }
            (from, to) => match (from.compute_dtype(), to.compute_dtype()) {
                (DType::Int32, DType::Float32) => self.map(Elem::IntToFloat, &[x], dtype),
                (DType::Float32, DType::Int32) => self.map(Elem::ToInt, &[x], dtype),
                _ => self.add_node(Op::Cast, &[x], x.shape(), dtype),
            },
        }
    }

    /// [`Op::Bitcast`]: reads the bytes of `x` as a tensor of `shape` and `dtype`, which must not be bool.
    pub fn bitcast(&self, x: &Value, shape: &[usize], dtype: DType) -> Result<Value> {
        if dtype == x.dtype() {
            return x.reshape(shape);
        }
        let size_bytes = shape::checked_size(shape)? as u64 * dtype.size_bytes() as u64;
        let is_valid = size_bytes == x.node.size_bytes() && !matches!(dtype, DType::Bool | DType::String);
        ensure!(is_valid, "cannot bitcast {x:?} to {dtype}{shape:?}");
        self.add_node(Op::Bitcast, &[x], shape, dtype)
    }

    /// Combines the float32 tensors `real` and `imag` of one shape into a complex64 tensor.
    pub fn complex(&self, real: &Value, imag: &Value) -> Result<Value> {
        let is_valid = real.shape() == imag.shape() && [real, imag].iter().all(|part| part.dtype() == DType::Float32);
        ensure!(is_valid, "expected real and imag to be float32 of the same shape, got {real:?} and {imag:?}");
        let column_shape = [real.size(), 1];
        let pairs = self.concat(&[real.reshape(&column_shape)?, imag.reshape(&column_shape)?], 1)?;
        self.bitcast(&pairs, real.shape(), DType::Complex64)
    }

    /// Returns the real part of the complex64 tensor `x`.
    pub fn real(&self, x: &Value) -> Result<Value> {
        self.get_complex_part(x, 0)
    }

    /// Returns the imaginary part of the complex64 tensor `x`.
    pub fn imag(&self, x: &Value) -> Result<Value> {
        self.get_complex_part(x, 1)
    }

    fn get_complex_part(&self, x: &Value, offset: usize) -> Result<Value> {
        ensure!(x.dtype() == DType::Complex64, "expected dtype complex64, got {}", x.dtype());
        let pairs = self.bitcast(x, &[x.size(), 2], DType::Float32)?;
        self.view_as(&pairs, Layout::new(offset, [(x.size(), 2)]), x.shape())
    }
}
