//! Converts the extension classes that the [translation of Keras 3](crate::import::keras) emits. Those that are not
//! here have the converter of the class without the prefix.

mod attention;
mod normalization;
mod operation;

use super::config::{LayerCall, LayerConverter, add_bias};
use super::layer::LayerTensor;
use crate::graph::{MathOp, ValueId};
use tenrec_core::Result;
use tenrec_ops::{BinaryOp, Reduction};

/// The keys of the image augmentation layers, which are the identity outside training.
const AUGMENTATION_KEYS: &[&str] = &[
    "data_format",
    "mode",
    "factor",
    "height_factor",
    "width_factor",
    "fill_mode",
    "fill_value",
    "interpolation",
    "value_range",
];

pub fn find_converter(class: &str) -> Option<LayerConverter> {
    Some(match class {
        "Operation" => operation::convert_operation,
        "MultiHeadAttention" => attention::convert_multi_head_attention,
        "Attention" | "AdditiveAttention" => attention::convert_single_head_attention,
        "Softmax" => attention::convert_masked_softmax,
        "GroupNormalization" => normalization::convert_group_normalization,
        "RMSNormalization" => normalization::convert_rms_normalization,
        "UnitNormalization" => normalization::convert_unit_normalization,
        "Normalization" => normalization::convert_feature_normalization,
        "EinsumDense" => convert_einsum_dense,
        "LayerScale" => |call| call.map_input_keeping_mask(|x| Ok(call.mul(x, call.emit_weight("gamma")?))),
        "GlobalAveragePooling1D" => convert_masked_average,
        "RandomFlip" | "RandomRotation" | "RandomZoom" | "RandomTranslation" | "RandomContrast"
        | "RandomBrightness" => |call| {
            call.config.ignore(AUGMENTATION_KEYS);
            call.map_input_keeping_mask(Ok)
        },
        _ => return None,
    })
}

fn convert_einsum_dense(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, kernel) = (call.config, call.emit_weight("kernel")?);
    let bias = config.get_flag("use_bias")?.then(|| config.get_weight_of_any_shape("bias")).transpose()?;
    let (equation, activation) = (config.get::<&str>("equation")?, config.get_activation("activation", "linear")?);
    call.map_input_keeping_mask(|x| {
        Ok(activation(
            call,
            add_bias(call, call.emit(MathOp::Einsum { equation: equation.into() }, &[x, kernel]), &bias),
        ))
    })
}

/// Averages the time steps that the mask keeps.
fn convert_masked_average(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, mask) = (call.config, call.get_only_input()?.mask);
    let (time_axis, keeps_dims) = (if config.has_channels_first()? { 2 } else { 1 }, config.get_flag("keepdims")?);
    let reduce_steps = |reduction, x: ValueId| call.reduce(reduction, x, &[time_axis], keeps_dims);
    call.map_input_keeping_mask(|x| {
        let Some(mask) = mask else { return Ok(reduce_steps(Reduction::Mean, x)) };
        let mask = call.expand_dims(mask, 3 - time_axis);
        let sum = reduce_steps(Reduction::Sum, call.select(mask, x, call.scalar_like(0, x)));
        Ok(call.binary(BinaryOp::Div, sum, reduce_steps(Reduction::Sum, call.cast(mask, config.dtype))))
    })
}
