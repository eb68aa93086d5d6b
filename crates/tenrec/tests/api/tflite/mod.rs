//! TFLite files, which the tests build in memory.

mod control_flow;
mod custom_operators;
mod float_operators;
mod indexing;
mod malformed;
mod quantized;
mod recurrent;
mod storage;
mod writer;

use tenrec::Tensor;

fn create_floats(values: &[f32], shape: &[usize]) -> Tensor {
    Tensor::from_slice(values, shape).unwrap()
}

#[track_caller]
fn assert_close(actual: &Tensor, shape: &[usize], expected: &[f32]) {
    let values = actual.to_vec::<f32>().unwrap();
    assert_eq!((actual.shape(), values.len()), (shape, expected.len()));
    let is_close = values.iter().zip(expected).all(|(value, expected)| (value - expected).abs() <= 1e-5);
    assert!(is_close, "expected {expected:?}, got {values:?}");
}
