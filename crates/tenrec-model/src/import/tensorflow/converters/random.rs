//! Converts the random ops. TF.js reads some of their parameters from attributes that TensorFlow does not have.

use crate::graph::{Distribution, IndexOp, PhiloxDistribution, RandomOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result, ensure};
use tenrec_ops::BinaryOp;

pub const CONVERTERS: ConverterTable = &[
    ("RandomUniform", |node| {
        let (min, max) = (node.attributes.get_or("minval", 0.0)?, node.attributes.get_or("maxval", 1.0)?);
        emit_samples(node, Distribution::Uniform, max - min, min)
    }),
    ("RandomStandardNormal", |node| emit_samples(node, Distribution::StandardNormal, 1.0, 0.0)),
    ("TruncatedNormal", |node| {
        emit_samples(
            node,
            Distribution::TruncatedNormal,
            node.attributes.get_or("stddev", 1.0)?,
            node.attributes.get_or("means", 0.0)?,
        )
    }),
    ("RandomUniformInt", convert_uniform_int),
    ("Multinomial", |node| {
        Ok(node.cast(
            node.apply(RandomOp::Multinomial { seed: read_seed(node)? })?,
            node.get_index_dtype("output_dtype", DType::Int64)?,
        ))
    }),
    ("StatelessRandomGetKeyCounter", |node| node.apply(RandomOp::PhiloxKeyCounter)),
    ("StatelessRandomGetAlg", |node| Ok(emit_philox_id(node))),
    ("StatelessRandomGetKeyCounterAlg", |node| {
        let key = node.apply(RandomOp::PhiloxKeyCounter)?;
        Ok(node.bundle(&[key, key.with_output(1), emit_philox_id(node)]))
    }),
    ("RandomShuffle", convert_shuffle),
    ("StatelessRandomUniform StatelessRandomUniformV2", |node| convert_stateless_floats(node, Distribution::Uniform)),
    ("StatelessRandomNormal StatelessRandomNormalV2", |node| {
        convert_stateless_floats(node, Distribution::StandardNormal)
    }),
    ("StatelessTruncatedNormal StatelessTruncatedNormalV2", |node| {
        convert_stateless_floats(node, Distribution::TruncatedNormal)
    }),
    ("StatelessRandomUniformInt StatelessRandomUniformIntV2", |node| {
        emit_stateless(node.ignoring(&["dtype"]), PhiloxDistribution::Integer, 1)
    }),
    ("StatelessMultinomial", |node| {
        let classes = emit_stateless(node, PhiloxDistribution::Categorical, 2)?;
        Ok(node.cast(classes, node.get_index_dtype("output_dtype", DType::Int64)?))
    }),
];

fn read_seed(node: &OpContext<'_>) -> Result<u64> {
    Ok((node.attributes.get_or("seed", 0i64)?.rotate_left(32) ^ node.attributes.get_or("seed2", 0i64)?) as u64)
}

/// Emits `sample * scale + offset`.
fn emit_samples(node: &OpContext<'_>, distribution: Distribution, scale: f64, offset: f64) -> Result<ValueId> {
    let dtype = node.get_dtype_or("dtype", DType::Float32)?;
    if !dtype.is_float() {
        return Err(node.attributes.create_unsupported_error("dtype"));
    }
    let samples = node.apply(RandomOp::Sample { distribution, dtype, seed: read_seed(node)? })?;
    Ok(match (scale, offset) {
        (1.0, 0.0) => samples,
        _ => node.binary_scalar(BinaryOp::Add, node.binary_scalar(BinaryOp::Mul, samples, scale), offset),
    })
}

fn convert_uniform_int(node: &OpContext<'_>) -> Result<ValueId> {
    let op = RandomOp::UniformInt { dtype: node.get_index_dtype("Tout", DType::Int32)?, seed: read_seed(node)? };
    let &[shape] = node.inputs else { return node.apply(op) };
    Ok(node
        .emit(op, &[shape, node.ints(&[node.attributes.get("minval")?]), node.ints(&[node.attributes.get("maxval")?])]))
}

/// Emits TensorFlow's int32 id of the Philox algorithm.
fn emit_philox_id(node: &OpContext<'_>) -> ValueId {
    node.cast(node.squeeze(node.ints(&[1]), 0), DType::Int32)
}

fn convert_stateless_floats(node: &OpContext<'_>, distribution: Distribution) -> Result<ValueId> {
    node.attributes.require_default("dtype", "DT_FLOAT")?;
    emit_stateless(node, PhiloxDistribution::Float(distribution), 1)
}

/// The input at `seed_index` is a seed. In version 2 of an op, a key, a counter and an algorithm replace it.
fn emit_stateless(node: &OpContext<'_>, distribution: PhiloxDistribution, seed_index: usize) -> Result<ValueId> {
    let seed_end = seed_index + if node.definition.op().ends_with("V2") { 3 } else { 1 };
    ensure!(node.inputs.len() >= seed_end, "expected {seed_end} inputs, got {}", node.inputs.len());
    let mut generator = node.inputs[seed_index..seed_end].to_vec();
    if let [seed] = generator[..] {
        let key = node.emit(RandomOp::PhiloxKeyCounter, &[seed]);
        generator = vec![key, key.with_output(1), emit_philox_id(node)];
    }
    let inputs = [&generator, &node.inputs[..seed_index], &node.inputs[seed_end..]].concat();
    Ok(node.emit(RandomOp::PhiloxSample(distribution), &inputs))
}

/// Sorts the slices along axis 0 by random keys.
fn convert_shuffle(node: &OpContext<'_>) -> Result<ValueId> {
    let [x] = node.get_inputs()?;
    let op = RandomOp::Sample { distribution: Distribution::Uniform, dtype: DType::Float32, seed: read_seed(node)? };
    let len = node.slice_shape(x, 0, Some(1));
    Ok(node.gather(x, node.emit(IndexOp::TopK, &[node.emit(op, &[len]), len]).with_output(1), 0))
}
