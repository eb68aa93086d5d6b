//! Tensors that exist on every backend under test, together with their expected values in float64.

use crate::backend;
use fastrand::Rng;
use std::ops::RangeInclusive;
use tenrec_core::shape;
use tenrec_core::{DType, Result};
use tenrec_engine::{Engine, Value};

/// The maximum relative L2 error of one operation.
pub const TOLERANCE: f64 = 1e-5;

pub struct Device {
    pub name: String,
    pub engine: Engine,
}

thread_local! {
    /// The last two have the same configuration, and must return the same bits.
    static DEVICES: Vec<Device> = backend::create_devices();
}

/// Generates seeded parameters and tensors.
pub struct CaseGenerator(pub Rng);

/// One generator for each of `count` cases, scaled by `TENREC_TEST_ROUNDS`, which may be a fraction.
pub fn generate_cases(count: u64) -> impl Iterator<Item = CaseGenerator> {
    let rounds: f64 = std::env::var("TENREC_TEST_ROUNDS").map_or(1.0, |rounds| rounds.parse().unwrap());
    (0..(count as f64 * rounds / backend::CASE_SAMPLING_PERIOD as f64).ceil() as u64)
        .map(|seed| CaseGenerator(Rng::with_seed(seed)))
}

impl CaseGenerator {
    pub fn int(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.usize(range)
    }

    pub fn bool(&mut self) -> bool {
        self.0.bool()
    }

    pub fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())]
    }

    /// Returns a dimension in `1..=max_dim`. Small sizes, large sizes and multiples of 16 are all likely.
    pub fn dim(&mut self, max_dim: usize) -> usize {
        match self.int(0..=3) {
            0 => ((max_dim as f64).powf(self.0.f64()) as usize).max(1),
            1 => self.int(1..=max_dim).next_multiple_of(16).min(max_dim),
            _ => self.int(1..=max_dim),
        }
    }

    /// Returns `N` dimensions whose product is at most `size`.
    pub fn shape<const N: usize>(&mut self, mut size: usize) -> [usize; N] {
        let mut shape = [0; N];
        for (axis, dim) in shape.iter_mut().enumerate() {
            let max_dim = if axis + 1 == N { size } else { (size as f64).powf(self.0.f64() * 0.7) as usize };
            *dim = self.dim(max_dim);
            size /= *dim;
        }
        self.0.shuffle(&mut shape);
        shape
    }

    /// Floats from `-limit` to `limit`.
    pub fn uniform(&mut self, limit: f64, shape: &[usize]) -> TestTensor {
        TestTensor::new(shape, DType::Float32, |_| (self.0.f64() * 2.0 - 1.0) * limit)
    }

    pub fn floats(&mut self, shape: &[usize]) -> TestTensor {
        self.uniform(1.0, shape)
    }

    /// Floats of which half or more are zero. As after a ReLU, the density differs widely between channels.
    pub fn sparse(&mut self, shape: &[usize]) -> TestTensor {
        let density = self.choose(&[0.5, 0.5, 0.3, 0.02]);
        let densities =
            Vec::from_iter((0..shape[shape.len() - 1]).map(|_| self.choose(&[density, density, 0.02, 0.0])));
        let element = |index: usize| if self.0.f64() < densities[index % densities.len()] { self.0.f64() } else { 0.0 };
        TestTensor::new(shape, DType::Float32, element)
    }

    /// Weights that preserve the variance in a sum of `term_count` products.
    pub fn weights(&mut self, term_count: usize, shape: &[usize]) -> TestTensor {
        self.uniform((3.0 / term_count as f64).sqrt(), shape)
    }

    pub fn ints(&mut self, range: RangeInclusive<i32>, shape: &[usize]) -> TestTensor {
        TestTensor::new(shape, DType::Int32, |_| self.0.i32(range.clone()).into())
    }

    /// Floats, or integers of every magnitude.
    pub fn numbers(&mut self, shape: &[usize]) -> TestTensor {
        if self.bool() { self.floats(shape) } else { self.ints(i32::MIN..=i32::MAX, shape) }
    }

    /// Returns `x` with three elements replaced by values from `specials`.
    pub fn inject_values(&mut self, x: &TestTensor, specials: &[f64]) -> TestTensor {
        let mut values = x.expected.clone();
        for _ in 0..3 {
            values[self.0.usize(..x.expected.len())] = self.choose(specials);
        }
        TestTensor::new(x.shape(), x.dtype(), |index| values[index])
    }
}

/// A value on each device, and its expected elements.
pub struct TestTensor {
    values: Vec<Value>,
    pub expected: Vec<f64>,
}

impl TestTensor {
    /// The tensor of `element(index)`, rounded to `dtype`.
    pub fn new(shape: &[usize], dtype: DType, element: impl FnMut(usize) -> f64) -> TestTensor {
        let encode = |x: f64| if dtype == DType::Float32 { (x as f32).to_bits() } else { x as i32 as u32 };
        let bits = Vec::from_iter((0..shape::size(shape)).map(element).map(encode));
        let upload = |Device { engine, .. }: &Device| {
            engine.cast(&engine.from_slice(&bits, shape, dtype.compute_dtype()).unwrap(), dtype).unwrap()
        };
        TestTensor {
            values: DEVICES.with(|all| all.iter().map(upload).collect()),
            expected: decode_elements(&bits, dtype),
        }
    }

    /// The result of `build` on each device, which should have `element(index)` at each row-major index.
    pub fn from_op(
        inputs: &[&TestTensor],
        build: impl Fn(&Engine, &[&Value]) -> Result<Value>,
        element: impl FnMut(usize) -> f64,
    ) -> TestTensor {
        let build_on = |(index, device): (usize, &Device)| {
            build(&device.engine, &Vec::from_iter(inputs.iter().map(|input| &input.values[index]))).unwrap()
        };
        let values: Vec<_> = DEVICES.with(|all| all.iter().enumerate().map(build_on).collect());
        TestTensor { expected: (0..values[0].size()).map(element).collect(), values }
    }

    pub fn shape(&self) -> &[usize] {
        self.values[0].shape()
    }

    pub fn dims<const N: usize>(&self) -> [usize; N] {
        self.values[0].dims().unwrap()
    }

    pub fn dtype(&self) -> DType {
        self.values[0].dtype()
    }

    /// Calls `check` with the name of each device and the elements that it computed.
    pub fn check_with(&self, check: impl Fn(&str, &[f64])) {
        DEVICES.with(|devices| {
            let results = devices.iter().zip(&self.values).map(|(Device { engine, .. }, value)| {
                engine.read(&engine.cast(value, value.dtype().compute_dtype()).unwrap()).unwrap()
            });
            let results: Vec<_> = results.collect();
            for (device, bits) in devices.iter().zip(&results) {
                check(&device.name, &decode_elements(bits, self.dtype()));
            }
            let [first, duplicate] = results.last_chunk().unwrap();
            assert!(first[..] == duplicate[..], "two runs of {:?} returned different bits", self.values[0]);
        });
    }

    /// Asserts a relative L2 error of at most `tolerance`. Integers, NaN and infinities must match exactly.
    #[track_caller]
    pub fn check(&self, tolerance: f64, case: impl std::fmt::Debug) {
        self.check_with(|device, actual| {
            let (mut error, mut norm) = (0.0, 0.0);
            for (index, (&actual, &expected)) in actual.iter().zip(&self.expected).enumerate() {
                if tolerance > 0.0 && self.dtype() == DType::Float32 && expected.is_finite() {
                    error += (actual - expected).powi(2);
                    norm += expected * expected;
                } else {
                    let is_equal = actual == expected || actual.is_nan() && expected.is_nan();
                    assert!(is_equal, "{device}: expected {expected} at index {index}, got {actual}, in {case:?}");
                }
            }
            // The lower bound on the norm keeps a result that cancels to nearly zero from failing on rounding alone.
            let relative = (error / norm.max(1.0)).sqrt();
            assert!(
                relative <= tolerance,
                "{device}: expected a relative error <= {tolerance:e}, got {relative:e}, in {case:?}"
            );
        });
    }
}

fn decode_elements(bits: &[u32], dtype: DType) -> Vec<f64> {
    let number =
        |&encode: &u32| if dtype == DType::Float32 { f32::from_bits(encode).into() } else { (encode as i32).into() };
    bits.iter().map(number).collect()
}

/// Calls `run`, and returns whether the first device ran a step whose name contains all of `algorithms`.
pub fn runs_algorithms(algorithms: &[&str], run: impl FnOnce()) -> bool {
    DEVICES.with(|devices| {
        devices[0].engine.start_profile().unwrap();
        run();
        let steps = devices[0].engine.finish_profile().unwrap();
        steps
            .iter()
            .any(|step| algorithms.iter().all(|algorithm| step.name.contains(backend::get_profile_name(algorithm))))
    })
}
