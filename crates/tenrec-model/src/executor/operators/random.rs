//! Executes the random operators.
//!
//! The stateless ones are pure functions of their seeds, so they must return TensorFlow's numbers: those of Philox 4x32
//! with ten rounds (Salmon et al., 2011). The others have TensorFlow's distributions, but not its sequences.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{Distribution, PhiloxDistribution, RandomOp};
use fastrand::Rng;
use std::ops::Range;
use tenrec_core::{DType, Result, Scalar, ensure, invalid, unsupported};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// A truncated normal sample is within this many standard deviations of the mean.
const TRUNCATION_DEVIATIONS: f64 = 2.0;
/// The Philox blocks that TensorFlow reserves for each group of four truncated normal samples.
const TRUNCATED_GROUP_BLOCKS: u128 = 256;
const PHILOX_MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const PHILOX_KEY_INCREMENTS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const PHILOX_ROUNDS: u32 = 10;
/// The key with which TensorFlow scrambles a seed.
const PHILOX_SEED_KEY: u64 = 0x0246_1e29_3ec8_f720;
/// TensorFlow's ids for Philox and for automatic selection, which is Philox on a CPU.
const PHILOX_ALGORITHM_IDS: [i64; 2] = [1, 3];
/// The minimum argument of the logarithm in TensorFlow's Box-Muller transform.
const MIN_UNIFORM: f32 = 1e-7;

pub fn execute_random_op(op: &RandomOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let fork_generator = |seed| call.context.state.fork_generator(&call.origin.name, seed);
    let tensor = match *op {
        RandomOp::Sample { distribution, dtype, seed } => {
            let mut generator = fork_generator(seed);
            fill_tensor(call, 0, dtype, std::iter::repeat_with(|| sample_float(&mut generator, distribution, dtype)))?
        }
        RandomOp::UniformInt { dtype, seed } => {
            let (range, mut generator) = (read_range(call, 1)?, fork_generator(seed));
            fill_tensor(call, 0, dtype, std::iter::repeat_with(|| generator.i64(range.clone())))?
        }
        RandomOp::Multinomial { seed } => {
            ops::multinomial(call, &call.tensor(0)?, call.read_size(1, "num_samples")?, fork_generator(seed).u64(..))?
        }
        RandomOp::PhiloxKeyCounter => return derive_key_and_counter(call),
        RandomOp::PhiloxSample(distribution) => sample_philox(call, distribution)?,
    };
    Ok(wrap_tensors([tensor]))
}

/// Creates a tensor of `dtype` from `samples`, with the shape in input `shape_index`.
fn fill_tensor<T: Into<Scalar>>(
    call: &Call<'_>,
    shape_index: usize,
    dtype: DType,
    mut samples: impl Iterator<Item = T>,
) -> Result<Value> {
    ops::generate(call, &call.read_shape(shape_index)?, dtype, &mut |_| samples.next().map_or(0.into(), T::into))
}

fn sample_float(generator: &mut Rng, distribution: Distribution, dtype: DType) -> f64 {
    if distribution == Distribution::Uniform {
        // Use no more bits than `dtype` has, so that no sample rounds up to 1.
        return match dtype {
            DType::Float16 => f64::from(generator.u16(..1 << 10)) / f64::from(1 << 10),
            DType::Float32 => generator.f32().into(),
            _ => generator.f64(),
        };
    }
    loop {
        // The Box-Muller transform.
        let sample = (-2.0 * (1.0 - generator.f64()).ln()).sqrt() * (std::f64::consts::TAU * generator.f64()).cos();
        if distribution == Distribution::StandardNormal || sample.abs() <= TRUNCATION_DEVIATIONS {
            return sample;
        }
    }
}

fn compute_philox_block(key: u64, counter: u128) -> [u32; 4] {
    (0..PHILOX_ROUNDS).fold([0, 32, 64, 96].map(|shift| (counter >> shift) as u32), |[a, b, c, d], round| {
        let key = [0, 1]
            .map(|half| ((key >> (32 * half)) as u32).wrapping_add(PHILOX_KEY_INCREMENTS[half].wrapping_mul(round)));
        let (first, second) = (PHILOX_MULTIPLIERS[0] * u64::from(a), PHILOX_MULTIPLIERS[1] * u64::from(c));
        [(second >> 32) as u32 ^ b ^ key[0], second as u32, (first >> 32) as u32 ^ d ^ key[1], first as u32]
    })
}

/// Reads input `index`, which has the low and the high 64 bits of a number.
fn read_u128(call: &Call<'_>, index: usize, name: &str) -> Result<u128> {
    match call.read_scalars(index, name)?[..] {
        [low, high] => Ok(u128::from(high.to_i128() as u64) << 64 | u128::from(low.to_i128() as u64)),
        ref elements => Err(invalid!("expected 2 elements for {name}, got {}", elements.len())),
    }
}

fn derive_key_and_counter(call: &Call<'_>) -> Result<RuntimeValues> {
    let [a, b, c, d] = compute_philox_block(PHILOX_SEED_KEY, read_u128(call, 0, "seed")?);
    Ok(wrap_tensors([
        call.from_slice(&[a, b], &[1], DType::Uint64)?,
        call.from_slice(&[0, 0, c, d], &[2], DType::Uint64)?,
    ]))
}

/// Returns the random bits of the blocks from `counter` on.
fn generate_bits(key: u64, counter: u128) -> impl Iterator<Item = u32> {
    (0..).flat_map(move |index| compute_philox_block(key, counter.wrapping_add(index)))
}

/// Returns consecutive pairs of the infinite `elements`.
fn group_pairs<T>(mut elements: impl Iterator<Item = T>) -> impl Iterator<Item = [T; 2]> {
    std::iter::from_fn(move || Some([elements.next()?, elements.next()?]))
}

fn sample_philox(call: &Call<'_>, distribution: PhiloxDistribution) -> Result<Value> {
    let algorithm = call.read_int(2, "alg")?;
    if !PHILOX_ALGORITHM_IDS.contains(&algorithm) {
        return Err(unsupported!("alg = {algorithm} is not supported, only Philox"));
    }
    let (key, counter) = (call.read_scalar(0, "key")?.to_i128() as u64, read_u128(call, 1, "counter")?);
    let to_uniform = |bits: u32| f32::from_bits(1f32.to_bits() | bits & 0x7f_ffff) - 1.0;
    let generate_normals =
        |counter| group_pairs(generate_bits(key, counter).map(to_uniform)).flat_map(transform_to_normal);
    let bits = generate_bits(key, counter);
    match distribution {
        PhiloxDistribution::Float(Distribution::Uniform) => fill_tensor(call, 3, DType::Float32, bits.map(to_uniform)),
        PhiloxDistribution::Float(Distribution::StandardNormal) => {
            fill_tensor(call, 3, DType::Float32, generate_normals(counter))
        }
        PhiloxDistribution::Float(Distribution::TruncatedNormal) => {
            let groups = (0..).map(|group| generate_normals(counter.wrapping_add(group * TRUNCATED_GROUP_BLOCKS)));
            let is_accepted = |sample: &f32| f64::from(sample.abs()) < TRUNCATION_DEVIATIONS;
            fill_tensor(call, 3, DType::Float32, groups.flat_map(|normals| normals.filter(is_accepted).take(4)))
        }
        PhiloxDistribution::Integer => sample_integers(call, bits),
        PhiloxDistribution::Categorical => sample_classes(call, bits),
    }
}

/// Reads the half-open range whose bounds are the inputs `index` and `index + 1`.
fn read_range(call: &Call<'_>, index: usize) -> Result<Range<i64>> {
    let (min, max) = (call.read_int(index, "minval")?, call.read_int(index + 1, "maxval")?);
    ensure!(min < max, "expected minval < maxval, got {min} and {max}");
    Ok(min..max)
}

fn sample_integers(call: &Call<'_>, bits: impl Iterator<Item = u32>) -> Result<Value> {
    let (range, dtype) = (read_range(call, 4)?, call.tensor(4)?.dtype());
    let map_to_range = |bits: u64| range.start.wrapping_add_unsigned(bits % range.end.abs_diff(range.start));
    if dtype == DType::Int32 {
        return fill_tensor(call, 3, dtype, bits.map(u64::from).map(map_to_range));
    }
    ops::check_dtype("minval", &call.tensor(4)?, DType::Int64)?;
    fill_tensor(call, 3, dtype, group_pairs(bits.map(u64::from)).map(|[low, high]| map_to_range(high << 32 | low)))
}

/// Inverts the cumulative distribution of each row. A class whose logit is not finite is never drawn.
fn sample_classes(call: &Call<'_>, bits: impl Iterator<Item = u32>) -> Result<Value> {
    let (logits, sample_count) = (call.tensor(3)?, call.read_size(4, "num_samples")?);
    let [row_count, class_count] = ops::get_dims("logits", &logits)?;
    ensure!(class_count > 0, "expected logits to have at least one class, got {logits:?}");
    let mut cumulative: Vec<f64> = call.read_to_vec(&call.cast(&logits, DType::Float64)?)?;
    for row in cumulative.chunks_mut(class_count) {
        let (max, mut sum) = (row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max), 0.0);
        for element in row {
            sum += if element.is_finite() { (*element - max).exp() } else { 0.0 };
            *element = sum;
        }
    }
    let to_uniform = |[high, low]: [u64; 2]| f64::from_bits(1f64.to_bits() | (high & 0xf_ffff) << 32 | low) - 1.0;
    let mut uniforms = group_pairs(bits.map(u64::from)).map(to_uniform);
    ops::generate(call, &[row_count, sample_count], DType::Int32, &mut |index| {
        let row = &cumulative[index / sample_count * class_count..][..class_count];
        let threshold = uniforms.next().unwrap_or(0.0) * row[class_count - 1];
        row.partition_point(|&sum| sum <= threshold).into()
    })
}

/// The Box-Muller transform of two uniform samples.
fn transform_to_normal([first, second]: [f32; 2]) -> [f32; 2] {
    let (radius, (sin, cos)) =
        ((-2.0 * first.max(MIN_UNIFORM).ln()).sqrt(), (std::f32::consts::TAU * second).sin_cos());
    [radius * sin, radius * cos]
}
