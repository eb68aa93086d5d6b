//! Creates and reads tensors of any real dtype.

use std::sync::{Arc, LazyLock};
use tenrec_core::{DType, Result, Scalar};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(Arc::new(Cpu::from_env().unwrap())));

/// An integer that neither float32, float64 nor int32 holds.
pub const WIDE: i64 = (1 << 60) + 1;

/// Every float and integer dtype.
pub fn list_number_dtypes() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| dtype.is_float() || dtype.is_integer())
}

pub fn create_tensor<T: Copy + Into<Scalar>>(elements: &[T], shape: &[usize], dtype: DType) -> Value {
    tenrec_ops::generate(&ENGINE, shape, dtype, &mut |index| elements[index].into()).unwrap()
}

pub fn create_vector<T: Copy + Into<Scalar>>(elements: &[T], dtype: DType) -> Value {
    create_tensor(elements, &[elements.len()], dtype)
}

pub fn read_scalars(value: &Value) -> Vec<Scalar> {
    let buffer = ENGINE.read(value).unwrap();
    (0..value.size()).map(|index| Scalar::load(value.dtype(), buffer.cast(), index)).collect()
}

/// Asserts that `result` has `dtype` and exactly the `expected` elements, including NaN and the sign of zero.
#[track_caller]
pub fn assert_elements<T: Copy + Into<Scalar>>(result: Result<Value>, dtype: DType, expected: &[T]) {
    let result = result.unwrap();
    let expected = Vec::from_iter(expected.iter().map(|&element| element.into().cast(dtype)));
    assert_eq!(format!("{} {:?}", result.dtype(), read_scalars(&result)), format!("{dtype} {expected:?}"));
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "expected an error with {expected:?}, got {message:?}");
}
