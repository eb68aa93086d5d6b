//! Scalars and constant tensors. Their values are inputs of a plan, so changing one reuses the plan.

use super::graph_builder::GraphBuilder;
use crate::lazy::Value;
use tenrec_core::{AlignedBuffer, DType, Result, Scalar, ensure};

impl GraphBuilder {
    /// Creates a float32 scalar.
    pub fn float(&self, value: f32) -> Result<Value> {
        self.from_slice(&[value], &[], DType::Float32)
    }

    /// Creates an int32 scalar.
    pub fn int(&self, value: i32) -> Result<Value> {
        self.from_slice(&[value], &[], DType::Int32)
    }

    /// Creates a scalar of the numeric `dtype` by [casting](Scalar::cast) `value`. A complex one is real.
    pub fn scalar(&self, value: impl Into<Scalar>, dtype: DType) -> Result<Value> {
        ensure!(dtype != DType::String, "expected a numeric dtype, got string");
        let mut buffer = AlignedBuffer::zeroed(dtype.get_storage_len(1))?;
        value.into().store(if dtype.is_real() { dtype } else { DType::Float32 }, buffer.cast_mut(), 0);
        self.from_buffer(buffer, &[], dtype)
    }

    /// Creates a tensor of `shape` whose every element is the [scalar](GraphBuilder::scalar) `value`.
    pub fn full(&self, value: impl Into<Scalar>, shape: &[usize], dtype: DType) -> Result<Value> {
        self.broadcast(&self.scalar(value, dtype)?, shape)
    }
}
