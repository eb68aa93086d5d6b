//! Compares a computation on the GPU with the CPU backend.

use crate::support::{open_forced_gpu, profile_steps};
use fastrand::Rng;
use std::sync::Arc;
use tenrec_core::{DType, Result};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::DeviceLimits;

/// Returns a float32 tensor of integers from -4 to 4, whose sums of products are exact in any order.
pub fn create_small_ints(engine: &Engine, shape: &[usize]) -> Result<Value> {
    let mut random = Rng::with_seed(shape.iter().fold(0, |seed, &dim| 1000 * seed + dim as u64));
    let elements = Vec::from_iter((0..shape.iter().product()).map(|_: usize| f32::from(random.i8(-4..=4))));
    engine.from_slice(&elements, shape, DType::Float32)
}

/// Asserts that the float32 result of `build` on a GPU with `limits` takes no host step, and that each element is
/// within `tolerance` of the CPU's. Returns the names of the steps.
#[track_caller]
pub fn compare_with_cpu(limits: DeviceLimits, tolerance: f32, build: impl Fn(&Engine) -> Result<Value>) -> Vec<String> {
    let (cpu, gpu) = (Engine::new(Arc::new(Cpu::new())), Engine::new(Arc::new(open_forced_gpu(limits))));
    let expected = cpu.read_to_vec::<f32>(&build(&cpu).unwrap()).unwrap();
    let (actual, step_names) = profile_steps(&gpu, || build(&gpu).unwrap());
    assert!(step_names.iter().all(|name| name.starts_with("gpu: ")), "{step_names:?}");
    for (index, (&actual, &expected)) in actual.cast::<f32>().iter().zip(&expected).enumerate() {
        let is_close = actual == expected || (actual - expected).abs() <= tolerance;
        assert!(
            is_close || (actual.is_nan() && expected.is_nan()),
            "expected {expected} at index {index}, got {actual}, from {step_names:?} with {limits:?}"
        );
    }
    step_names
}
