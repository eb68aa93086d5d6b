//! Converts dense layers, activations, normalization, reshaping and preprocessing.

use super::config::{LayerCall, LayerConverter, add_bias};
use super::layer::{LayerTensor, MASKED_LOGIT};
use crate::graph::{ArrayOp, IndexOp, MathOp, ValueId};
use crate::import::attributes::{Attribute, FromAttribute};
use tenrec_core::{DType, Result, ensure};
use tenrec_ops::{BinaryOp, Comparison, Reduction, UnaryOp};

/// The keys of the layers that are the identity outside training.
const REGULARIZATION_KEYS: &[&str] =
    &["rate", "noise_shape", "stddev", "l1", "l2", "data_format", "factor", "interpolation"];
/// The keys of batch normalization that affect only training or select an implementation.
const BATCH_NORM_TRAINING_KEYS: &[&str] =
    &["momentum", "renorm", "renorm_clipping", "renorm_momentum", "fused", "synchronized", "virtual_batch_size"];

pub fn find_converter(class: &str) -> Option<LayerConverter> {
    Some(match class {
        "Dropout"
        | "SpatialDropout1D"
        | "SpatialDropout2D"
        | "SpatialDropout3D"
        | "AlphaDropout"
        | "GaussianNoise"
        | "GaussianDropout"
        | "ActivityRegularization"
        | "RandomWidth"
        | "RandomHeight" => |call| {
            call.config.ignore(REGULARIZATION_KEYS);
            Ok(call.inputs.to_vec())
        },
        "Dense" => convert_dense,
        "Embedding" => convert_embedding,
        "Masking" => convert_masking,
        "Activation" => {
            |call| call.map_input_keeping_mask(|x| Ok(call.config.get_activation("activation", "linear")?(call, x)))
        }
        "ReLU" => convert_relu,
        "LeakyReLU" => |call| {
            let slope = call.config.get_or("alpha", call.config.get_or("negative_slope", 0.3)?)?;
            call.map_input_keeping_mask(|x| Ok(call.binary_scalar(BinaryOp::Prelu, x, slope)))
        },
        "PReLU" => convert_prelu,
        "ELU" => |call| match call.config.get_or("alpha", 1.0)? {
            1.0 => call.map_input_keeping_mask(|x| Ok(call.unary(UnaryOp::Elu, x))),
            alpha => call.map_input_keeping_mask(|x| {
                let y = call.unary(UnaryOp::Elu, x);
                Ok(call.binary_scalar(BinaryOp::Prelu, y, alpha))
            }),
        },
        "ThresholdedReLU" => |call| {
            call.map_input_keeping_mask(|x| {
                Ok(emit_thresholded_relu(call, x, call.config.get_or("theta", 1.0)?, 0.0, f64::INFINITY))
            })
        },
        "Softmax" => convert_softmax,
        "BatchNormalization" | "BatchNormalizationV1" => |call| {
            call.config.ignore(BATCH_NORM_TRAINING_KEYS);
            convert_normalization(call, &["moving_mean", "moving_variance"])
        },
        "LayerNormalization" => |call| convert_normalization(call, &[]),
        "Flatten" => convert_flatten,
        "Reshape" => convert_reshape,
        "Permute" => |call| {
            let permutation = [vec![0], call.config.get("dims")?].concat();
            call.map_input(|x| Ok(call.emit(ArrayOp::Transpose, &[x, call.ints(&permutation)])))
        },
        "RepeatVector" => |call| {
            let repeats = call.ints(&[1, call.config.get_positive("n")? as i64, 1]);
            call.map_input(|x| Ok(call.emit(ArrayOp::Tile, &[call.expand_dims(x, 1), repeats])))
        },
        "Rescaling" => convert_rescaling,
        "CategoryEncoding" => convert_category_encoding,
        _ => return None,
    })
}

fn convert_dense(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, units) = (call.config, call.config.get_positive("units")?);
    let (kernel, bias) = (config.get_weight("kernel", &[None, Some(units)])?, config.get_bias(&[units])?);
    let activation = config.get_activation("activation", "linear")?;
    call.map_input_keeping_mask(|x| Ok(activation(call, add_bias(call, call.matmul(x, call.constant(&kernel)), &bias))))
}

fn convert_embedding(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let config = call.config;
    // It only declares the shape of the input.
    config.ignore(&["input_length"]);
    let table = config.get_weight("embeddings", &[Some(config.get("input_dim")?), Some(config.get("output_dim")?)])?;
    let ids = call.emit(MathOp::CastToIndices, &[call.get_only_input()?.value]);
    let mask = config.get_flag("mask_zero")?.then(|| call.compare_scalar(Comparison::NotEqual, ids, 0));
    let value = call.emit(IndexOp::Gather { batch_rank: 0 }, &[call.constant(&table), ids, call.ints(&[0])]);
    Ok(vec![LayerTensor { value, mask }])
}

fn convert_masking(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let x = call.cast(call.get_only_input()?.value, call.config.dtype);
    let is_different = call.compare_scalar(Comparison::NotEqual, x, call.config.get_or("mask_value", 0.0)?);
    let mask = call.reduce(Reduction::Any, is_different, &[-1], true);
    Ok(vec![LayerTensor { value: call.mul(x, call.cast(mask, call.config.dtype)), mask: Some(call.squeeze(mask, -1)) }])
}

fn convert_relu(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (threshold, slope) = (call.config.get_or("threshold", 0.0)?, call.config.get_or("negative_slope", 0.0)?);
    let max = call.config.get_or("max_value", f64::INFINITY)?;
    call.map_input_keeping_mask(|x| {
        Ok(match max {
            _ if threshold != 0.0 || slope != 0.0 => emit_thresholded_relu(call, x, threshold, slope, max),
            f64::INFINITY => call.unary(UnaryOp::Relu, x),
            6.0 => call.unary(UnaryOp::Relu6, x),
            _ => call.clip(x, 0.0, max),
        })
    })
}

/// Emits `min(x, max)` where `x` exceeds `threshold`, and `slope * (x - threshold)` elsewhere.
fn emit_thresholded_relu(call: &LayerCall<'_>, x: ValueId, threshold: f64, slope: f64, max: f64) -> ValueId {
    let below = call.binary_scalar(BinaryOp::Mul, call.binary_scalar(BinaryOp::Sub, x, threshold), slope);
    call.select(
        call.compare_scalar(Comparison::Greater, x, threshold),
        call.binary_scalar(BinaryOp::Minimum, x, max),
        below,
    )
}

/// The slopes have the shape of one sample, with size 1 on `shared_axes`.
fn convert_prelu(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (slopes, shared_axes) =
        (call.config.get_weight_of_any_shape("alpha")?, call.config.get_or("shared_axes", Vec::new())?);
    let is_unit = |&axis: &usize| slopes.shape().get(axis.wrapping_sub(1)) == Some(&1);
    ensure!(
        shared_axes.iter().all(is_unit),
        "expected weight \"alpha\" to have size 1 on shared_axes {shared_axes:?}, got {slopes:?}"
    );
    let sample_dims = (1..).zip(slopes.shape()).map(|(axis, &dim)| (!shared_axes.contains(&axis)).then_some(dim));
    let input_shape = Box::new(Some([None].into_iter().chain(sample_dims).collect()));
    call.map_input_keeping_mask(|x| {
        Ok(call.binary(BinaryOp::Prelu, call.emit(ArrayOp::EnsureShape(input_shape), &[x]), call.constant(&slopes)))
    })
}

fn convert_softmax(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (axes, mask) = (call.config.get_or("axis", vec![-1])?.into(), call.get_only_input()?.mask);
    call.map_input_keeping_mask(|x| {
        let to_offsets = |mask| call.select(mask, call.scalar_like(0, x), call.scalar_like(MASKED_LOGIT, x));
        Ok(call.emit(MathOp::Softmax { axes, is_log: false }, &[mask.map_or(x, |mask| call.add(x, to_offsets(mask)))]))
    })
}

/// `moment_names` are the weights with the stored mean and variance, if the layer has them.
fn convert_normalization(call: &LayerCall<'_>, moment_names: &[&str]) -> Result<Vec<LayerTensor>> {
    let config = call.config;
    let (axes, epsilon) = (config.get_or("axis", vec![-1])?.into(), config.get_or("epsilon", 1e-3)?);
    let (has_scale, has_offset) =
        (config.is_weight_enabled("scale", "gamma")?, config.is_weight_enabled("center", "beta")?);
    let names = has_scale
        .then_some("gamma")
        .into_iter()
        .chain(has_offset.then_some("beta"))
        .chain(moment_names.iter().copied());
    // The operator checks their sizes against the input.
    let parameters = names.map(|name| call.emit_weight(name)).collect::<Result<Vec<_>>>()?;
    call.map_input_keeping_mask(|x| {
        Ok(call.emit(MathOp::Normalize { axes, epsilon, has_scale, has_offset }, &[vec![x], parameters].concat()))
    })
}

fn convert_flatten(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let has_channels_first = call.config.has_channels_first()?;
    call.map_input(|x| {
        Ok(call.reshape_from_axis(if has_channels_first { call.move_axis(x, 1, -1) } else { x }, 1, call.ints(&[-1])))
    })
}

/// A dimension that is null or negative is inferred.
fn convert_reshape(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let parse_dim =
        |dim: &Attribute| if *dim == Attribute::Null { Some(-1) } else { Some(i64::from_attribute(dim)?.max(-1)) };
    let dims: Option<Vec<_>> = call.config.get::<Vec<&Attribute>>("target_shape")?.into_iter().map(parse_dim).collect();
    let dims = dims.ok_or_else(|| call.config.create_invalid_error("target_shape", "integers"))?;
    call.map_input(|x| Ok(call.reshape_from_axis(x, 1, call.ints(&dims))))
}

/// `scale` and `offset` each have one number, or one for each channel.
fn convert_rescaling(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let emit_vector = |key, default: f64| {
        let values = call.config.get_or(key, vec![default])?;
        call.emit_array(&[values.len()], call.config.dtype, &values)
    };
    call.map_input_keeping_mask(|x| Ok(call.add(call.mul(x, emit_vector("scale", 1.0)?), emit_vector("offset", 0.0)?)))
}

fn convert_category_encoding(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let token_count = call.config.get_positive("num_tokens")? as i64;
    let modes = [("multi_hot", (true, false)), ("one_hot", (true, true)), ("count", (false, false))];
    let (is_binary, is_one_hot) = call.config.get_choice("output_mode", &modes)?;
    let no_weights = call.emit(ArrayOp::Zeros(call.config.dtype), &[call.ints(&[0])]);
    let all_tokens = call
        .emit(ArrayOp::Range, &[call.cast(call.ints(&[0]), DType::Int32), call.ints(&[token_count]), call.ints(&[1])]);
    call.map_input(|x| {
        // A one-hot sample has one token, whose own axis is optional.
        let x = if is_one_hot { call.reshape_from_axis(x, 1, call.ints(&[1])) } else { x };
        // The lookup rejects a token that is out of range.
        let tokens = call.emit(
            IndexOp::Gather { batch_rank: 0 },
            &[all_tokens, call.emit(MathOp::CastToIndices, &[x]), call.ints(&[0])],
        );
        Ok(call
            .emit(IndexOp::Bincount { is_batched: true, is_binary }, &[tokens, no_weights, call.ints(&[token_count])]))
    })
}
