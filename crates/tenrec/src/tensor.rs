//! Creating and reading tensors.

use crate::device::Device;
use crate::element::{Element, InferredElement};
use std::fmt;
use tenrec_core::{DType, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_model::{Result, convert_checked, to_tfjs_dtype};
use tenrec_ops as ops;

/// An immutable array on a device. Cloning it copies no data.
///
/// A result is on the device of the tensor whose method returned it.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) value: Value,
    pub(crate) device: Device,
}

impl Tensor {
    /// Creates a tensor on [`Device::cpu`] from a copy of `elements`, in row-major order.
    ///
    /// Float literals are float32, and integer literals are int32. For float64, use [`Tensor::from_slice`].
    pub fn new<T: InferredElement>(elements: &[T], shape: &[usize]) -> Result<Tensor> {
        Tensor::from_slice(elements, shape)
    }

    /// Like [`Tensor::new`], for every element type. Float literals are float64 here.
    pub fn from_slice<T: Element>(elements: &[T], shape: &[usize]) -> Result<Tensor> {
        shape::check(shape)?;
        Device::cpu()?.create_tensor(|graph| T::store(graph, elements, shape))
    }

    /// Creates a tensor of rank 0.
    pub fn scalar(element: impl InferredElement) -> Result<Tensor> {
        Tensor::new(&[element], &[])
    }

    /// Creates a tensor whose every element is `element`.
    pub fn full<T: InferredElement>(element: T, shape: &[usize]) -> Result<Tensor> {
        Device::cpu()?.create_tensor(|graph| ops::broadcast_to(graph, &T::store(graph, &[element], &[])?, shape))
    }

    /// Creates a tensor of zeros, or of empty strings.
    pub fn zeros(shape: &[usize], dtype: DType) -> Result<Tensor> {
        Device::cpu()?.create_tensor(|graph| ops::zeros(graph, shape, dtype))
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.value.shape()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.value.size()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.value.dtype()
    }

    /// The device on which its methods compute.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns a handle to the same elements whose methods compute on `device`. No data moves until they use it.
    pub fn to(&self, device: &Device) -> Tensor {
        device.wrap_value(self.value.clone())
    }

    /// Runs its pending computation, as reading it would. A GPU only queues that work.
    pub fn compute(&self) -> Result<()> {
        if self.dtype() != DType::String {
            self.device.runtime.evaluate(&self.value)?;
        }
        Ok(())
    }

    /// Returns the elements in row-major order.
    ///
    /// `T` must match the dtype, except that `f32` reads any float, rounded, and `i32` reads any integer that fits.
    /// [`Tensor::cast`] makes the other conversions.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if ![self.dtype(), to_tfjs_dtype(self.dtype())].contains(&T::DTYPE) {
            return Err(invalid!("cannot read {self:?} as {}", T::DTYPE).into());
        }
        let graph = &self.device.runtime;
        Ok(T::load(graph, &convert_checked(graph, &self.value, T::DTYPE)?)?)
    }

    /// Returns the element of a tensor that has exactly one.
    pub fn to_scalar<T: Element>(&self) -> Result<T> {
        if self.size() != 1 {
            return Err(invalid!("expected a tensor of one element, got {self:?}").into());
        }
        Ok(self.to_vec()?.swap_remove(0))
    }
}

impl Device {
    pub(crate) fn wrap_value(&self, value: Value) -> Tensor {
        Tensor { value, device: self.clone() }
    }

    /// Returns the result of `lower` on this device's graph, if it is within the limit on rank.
    pub(crate) fn create_tensor(
        &self,
        lower: impl FnOnce(&GraphBuilder) -> tenrec_core::Result<Value>,
    ) -> Result<Tensor> {
        let value = lower(&self.runtime)?;
        shape::check(value.shape())?;
        Ok(self.wrap_value(value))
    }
}

/// Lets the engine compute the pending results that would otherwise keep a large dropped tensor allocated.
impl Drop for Tensor {
    fn drop(&mut self) {
        self.device.runtime.notify_release(&self.value);
    }
}

/// The dtype and shape, such as `float32[2, 3]`.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}
