//! Converts the ops that create tensors.

use super::elementwise::emit_affine;
use crate::graph::{ArrayOp, Distribution, LayoutOp, RandomOp, ValueId};
use crate::import::onnx::onnx_op::{AttributeType, OnnxConverter, OnnxOp, require};
use tenrec_core::{DType, Result, invalid};
use tenrec_engine::Value;
use tenrec_ops::Comparison;

/// Returns the value of a `Constant` node, which is in its only attribute.
pub fn decode_constant(op: &OnnxOp<'_>) -> Result<Value> {
    let (builder, name) = (op.decoder.builder, op.attributes.first().map_or("value", |(name, _)| name));
    let get_attribute = |expected| require(name, op.find_attribute(name, expected)?);
    let create_strings = |strings: &[Vec<u8>], shape: &[usize]| {
        Value::from_strings(strings.iter().map(|bytes| bytes[..].into()).collect(), shape)
    };
    match name {
        "value" => require(name, op.find_tensor(name)?),
        "sparse_value" => {
            op.decoder.decode_sparse(require(name, get_attribute(AttributeType::SparseTensor)?.sparse_tensor.as_ref())?)
        }
        "value_float" => builder.float(get_attribute(AttributeType::Float)?.float),
        "value_int" => builder.scalar(get_attribute(AttributeType::Int)?.int, DType::Int64),
        "value_string" => create_strings(std::slice::from_ref(&get_attribute(AttributeType::String)?.string), &[]),
        "value_floats" => {
            let floats = &get_attribute(AttributeType::Floats)?.floats;
            builder.from_slice(floats, &[floats.len()], DType::Float32)
        }
        "value_ints" => {
            let ints = &get_attribute(AttributeType::Ints)?.ints;
            builder.from_slice(ints, &[ints.len()], DType::Int64)
        }
        "value_strings" => {
            let strings = &get_attribute(AttributeType::Strings)?.strings;
            create_strings(strings, &[strings.len()])
        }
        _ => Err(invalid!("expected an attribute with the constant's value, got {name:?}")),
    }
}

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("ConstantOfShape", |op| {
        let value =
            op.find_tensor("value")?.map_or_else(|| op.decoder.builder.float(0.0), |value| value.reshape(&[]))?;
        Ok(op.emit(ArrayOp::BroadcastTo, &[op.constant(&value), op.input(0)?]))
    }),
    ("Range", |op| {
        // The elements are computed in float64.
        op.ignore_attributes(&["stash_type"]);
        Ok(op.emit(LayoutOp::RangeOrEmpty, &op.leading_inputs::<3>()?))
    }),
    ("EyeLike", |op| {
        let diagonal = op.emit_scalar(op.get_int("k", 0)?, DType::Int64)?;
        let ones = cast_to_output_dtype(op, op.emit(ArrayOp::OnesLike, &[op.input(0)?]))?;
        Ok([false, true].into_iter().fold(ones, |x, is_upper| op.emit(LayoutOp::Triangle { is_upper }, &[x, diagonal])))
    }),
    ("RandomUniform", convert_uniform),
    ("RandomUniformLike", convert_uniform),
    ("RandomNormal", convert_normal),
    ("RandomNormalLike", convert_normal),
    ("Bernoulli", |op| {
        let samples = emit_samples(op, Distribution::Uniform, DType::Float32)?;
        cast_to_output_dtype(op, op.compare(Comparison::Less, samples, op.input(0)?))
    }),
    ("Multinomial", |op| {
        let inputs = [op.input(0)?, op.ints(&[op.get_int("sample_size", 1)?])];
        let classes = op.emit(RandomOp::Multinomial { seed: get_seed(op)? }, &inputs);
        Ok(op.cast(classes, op.find_dtype("dtype")?.unwrap_or(DType::Int32)))
    }),
];

/// Casts `x` to the attribute `dtype` or, without it, to the dtype of the input if there is one.
fn cast_to_output_dtype(op: &OnnxOp<'_>, x: ValueId) -> Result<ValueId> {
    Ok(match (op.find_dtype("dtype")?, op.optional_input(0)) {
        (Some(dtype), _) => op.cast(x, dtype),
        (None, Some(input)) => op.cast_like(x, input),
        (None, None) => x,
    })
}

fn get_seed(op: &OnnxOp<'_>) -> Result<u64> {
    // The low bit of a widened float32 is free, and setting it keeps a seed of 0 from selecting a random one.
    Ok(op.find_float("seed")?.map_or(0, |seed| seed.to_bits() | 1))
}

/// Emits samples with the shape of the input or, if there is none, of the attribute `shape`.
fn emit_samples(op: &OnnxOp<'_>, distribution: Distribution, dtype: DType) -> Result<ValueId> {
    let shape = match op.optional_input(0) {
        Some(input) => op.slice_shape(input, 0, None),
        None => op.ints(require("shape", op.get_ints("shape")?)?),
    };
    Ok(op.emit(RandomOp::Sample { distribution, dtype, seed: get_seed(op)? }, &[shape]))
}

fn convert_random(op: &OnnxOp<'_>, distribution: Distribution, scale: f64, offset: f64) -> Result<ValueId> {
    let dtype = op.find_dtype("dtype")?.filter(|dtype| dtype.is_float()).unwrap_or(DType::Float32);
    cast_to_output_dtype(op, emit_affine(op, emit_samples(op, distribution, dtype)?, scale, offset))
}

fn convert_uniform(op: &OnnxOp<'_>) -> Result<ValueId> {
    let (low, high) = (op.get_float("low", 0.0)?, op.get_float("high", 1.0)?);
    convert_random(op, Distribution::Uniform, high - low, low)
}

fn convert_normal(op: &OnnxOp<'_>) -> Result<ValueId> {
    convert_random(op, Distribution::StandardNormal, op.get_float("scale", 1.0)?, op.get_float("mean", 0.0)?)
}
