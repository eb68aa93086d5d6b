//! Converts the normalization layers that TF.js lacks.

use crate::graph::{ArrayOp, MathOp, ValueId};
use crate::import::layers::config::LayerCall;
use crate::import::layers::layer::LayerTensor;
use tenrec_core::Result;
use tenrec_ops::{BinaryOp, Reduction, UnaryOp};

/// The minimum standard deviation that `Normalization` divides by.
const MIN_STANDARD_DEVIATION: f64 = 1e-7;

/// Emits `x * scale + offset`, where both have one element for each index of `axes`.
fn emit_affine(call: &LayerCall<'_>, x: ValueId, axes: &[i64], scale: ValueId, offset: ValueId) -> ValueId {
    let moments = [ArrayOp::ZerosLike, ArrayOp::OnesLike].map(|op| call.emit(op, &[scale]));
    let op = MathOp::Normalize { axes: axes.into(), epsilon: 0.0, has_scale: true, has_offset: true };
    call.emit(op, &[x, scale, offset, moments[0], moments[1]])
}

pub fn convert_group_normalization(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let config = call.config;
    let (axis, groups, epsilon) =
        (config.get_or("axis", -1)?, config.get::<i64>("groups")?, config.get_or("epsilon", 1e-3)?);
    call.map_input_keeping_mask(|x| {
        let x = call.move_axis(x, axis, -1);
        let channel_count = call.slice_shape(x, -1, None);
        let group_count = if groups == -1 { channel_count } else { call.ints(&[groups]) };
        let dims = [call.ints(&[-1]), group_count, call.binary(BinaryOp::FloorDiv, channel_count, group_count)];
        let op = MathOp::Normalize { axes: [1, 3].into(), epsilon, has_scale: false, has_offset: false };
        let normalized = call.emit(op, &[call.reshape_from_axis(x, 1, call.concat(&dims, 0))]);
        let mut y = call.reshape(normalized, call.slice_shape(x, 0, None));
        for (key, name, op) in [("scale", "gamma", BinaryOp::Mul), ("center", "beta", BinaryOp::Add)] {
            if config.is_weight_enabled(key, name)? {
                y = call.binary(op, y, call.emit_weight(name)?);
            }
        }
        Ok(call.move_axis(y, -1, axis))
    })
}

pub fn convert_rms_normalization(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (axes, epsilon) = (call.config.get_or("axis", vec![-1])?, call.config.get_or("epsilon", 1e-6)?);
    let scale = call.emit_weight("scale")?;
    call.map_input_keeping_mask(|x| {
        let mean_square = call.reduce(Reduction::Mean, call.unary(UnaryOp::Square, x), &axes, true);
        let normalized =
            call.mul(x, call.unary(UnaryOp::Rsqrt, call.binary_scalar(BinaryOp::Add, mean_square, epsilon)));
        Ok(emit_affine(call, normalized, &axes, scale, call.emit(ArrayOp::ZerosLike, &[scale])))
    })
}

pub fn convert_unit_normalization(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (axes, min_norm) = (call.config.get_or("axis", vec![-1])?, call.config.get_or("epsilon", 1e-12)?);
    call.map_input_keeping_mask(|x| Ok(call.emit_l2_normalization(x, &axes, min_norm * min_norm)))
}

/// Converts `Normalization`, whose moments are in its config or else are weights.
pub fn convert_feature_normalization(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let emit_moment = |name| match call.config.get_optional::<Vec<f64>>(name)? {
        Some(values) => call.emit_array(&[values.len()], call.config.dtype, &values),
        None => call.emit_weight(name),
    };
    let (mean, variance) = (emit_moment("mean")?, emit_moment("variance")?);
    let variance = call.binary_scalar(BinaryOp::Maximum, variance, MIN_STANDARD_DEVIATION.powi(2));
    let (axes, is_inverted) = (call.config.get_or("axis", Vec::new())?, call.config.get_flag("invert")?);
    call.map_input_keeping_mask(|x| {
        if is_inverted {
            return Ok(emit_affine(call, x, &axes, call.unary(UnaryOp::Sqrt, variance), mean));
        }
        let op = MathOp::Normalize { axes: axes.into(), epsilon: 0.0, has_scale: false, has_offset: false };
        Ok(call.emit(op, &[x, mean, variance]))
    })
}
