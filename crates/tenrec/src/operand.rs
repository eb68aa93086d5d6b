//! The operands of elementwise methods and operators.

use crate::device::Device;
use crate::tensor::Tensor;
use tenrec_core::{DType, Scalar};
use tenrec_kernels::promotion::get_float_dtype;
use tenrec_model::Result;

/// An operand of an elementwise operation: a tensor, a reference to one, or a number.
///
/// A number takes the dtype of the other operand if that is a float, or an integer that holds it, so `x + 0.1` keeps
/// the precision of a float64 `x` and does not widen a float32 one.
pub trait Operand {
    /// Its dtype if it is a tensor, and `None` if it is a number.
    fn tensor_dtype(&self) -> Option<DType>;

    /// Converts it to a tensor, for use with an operand of `other_dtype`.
    fn into_tensor(self, other_dtype: DType) -> Result<Tensor>;
}

impl Operand for Tensor {
    fn tensor_dtype(&self) -> Option<DType> {
        Some(self.dtype())
    }

    fn into_tensor(self, _: DType) -> Result<Tensor> {
        Ok(self)
    }
}

impl Operand for &Tensor {
    fn tensor_dtype(&self) -> Option<DType> {
        Some(self.dtype())
    }

    fn into_tensor(self, _: DType) -> Result<Tensor> {
        Ok(self.clone())
    }
}

/// Returns the dtype that `number` takes next to an operand of `other_dtype`.
fn select_number_dtype(number: Scalar, other_dtype: DType) -> DType {
    match number {
        _ if other_dtype.is_float() => other_dtype,
        Scalar::Float(_) if other_dtype.is_real() => get_float_dtype(other_dtype),
        Scalar::Float(_) => DType::Float32,
        Scalar::Int(_) => {
            let mut candidates = [other_dtype, DType::Int32, DType::Int64].into_iter();
            candidates.find(|&dtype| dtype.is_integer() && number.cast(dtype) == number).unwrap_or(DType::Uint64)
        }
    }
}

macro_rules! impl_number_operands {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            fn tensor_dtype(&self) -> Option<DType> {
                None
            }

            fn into_tensor(self, other_dtype: DType) -> Result<Tensor> {
                Device::cpu()?.create_tensor(|graph| graph.scalar(self, select_number_dtype(self.into(), other_dtype)))
            }
        }
    )*};
}

impl_number_operands!(f32, f64, i32, i64, u64, usize);
