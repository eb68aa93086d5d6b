//! Translates the layers over one to three spatial axes: convolution, pooling, padding, cropping and resizing.

use crate::import::json::Json;
use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::layer_spec::{LayerSpec, create_unsupported_error};
use crate::import::keras::serialization::parse_integers;
use crate::import::keras::tensor::SymbolicTensor;
use crate::import::layers::split_spatial_class;
use tenrec_core::{Result, invalid};

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    let family = match class {
        "Resizing" | "CenterCrop" => return Some(translate_image_fit),
        _ => split_spatial_class(class)?.0,
    };
    Some(match family {
        ("Conv", "" | "Transpose") | ("DepthwiseConv" | "SeparableConv", "") => translate_convolution,
        ("MaxPooling" | "AveragePooling", "") => translate_pooling,
        ("GlobalMaxPooling" | "GlobalAveragePooling", "") => translate_global_pooling,
        ("ZeroPadding" | "Cropping", "") => translate_margins,
        ("UpSampling", "") => translate_upsampling,
        _ => return None,
    })
}

fn get_spatial_rank(spec: &LayerSpec) -> usize {
    split_spatial_class(&spec.class).map_or(2, |(_, rank)| rank)
}

/// Copies `key` as a list of `rank` integers, and returns it.
fn keep_per_axis(spec: &mut LayerSpec, key: &str, rank: usize, default: Option<i64>) -> Result<Vec<i64>> {
    let values = match spec.take_integers(key)?.or(default.map(|value| vec![value])).unwrap_or_default()[..] {
        [value] => vec![value; rank],
        ref values if values.len() == rank => values.to_vec(),
        _ => return Err(invalid!("expected 1 or {rank} integers for {key}")),
    };
    spec.set(key, values.clone());
    Ok(values)
}

fn translate_convolution(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (rank, class, spec) = (get_spatial_rank(&call.spec), call.spec.class.clone(), &mut call.spec);
    let is_transposed = class.ends_with("Transpose");
    keep_per_axis(spec, "kernel_size", rank, None)?;
    keep_per_axis(spec, "strides", rank, Some(1))?;
    let is_dilated = keep_per_axis(spec, "dilation_rate", rank, Some(1))?.iter().any(|&rate| rate != 1);
    if is_dilated && is_transposed {
        return Err(create_unsupported_error("dilation_rate", &spec.config["dilation_rate"]));
    }
    let padding = spec.keep_choice("padding", if class == "Conv1D" { "valid same causal" } else { "valid same" })?;
    let has_channels_first = spec.keep_data_format()?;
    spec.keep("filters");
    spec.keep_activation("activation", "linear")?;
    let has_setting = |spec: &LayerSpec, key| spec.config.get(key).is_some_and(|value| *value != 1);
    // Whether TF.js's class implements the settings, and keeps them when it is saved.
    let is_in_tfjs = if is_transposed {
        spec.require_default("groups", 1)?;
        let has_output_padding = !spec.peek("output_padding").is_null();
        has_output_padding.then(|| keep_per_axis(spec, "output_padding", rank, None)).transpose()?;
        spec.add_variable("kernel");
        rank == 2 && !has_output_padding
    } else if class.starts_with("Conv") {
        spec.keep("groups");
        spec.add_variable("kernel");
        !has_setting(spec, "groups") && padding != "causal"
    } else if class.starts_with("Depthwise") {
        spec.keep("depth_multiplier");
        spec.add_variable("depthwise_kernel").location.name = "kernel";
        let has_penalty = has_setting(spec, "depthwise_regularizer") || has_setting(spec, "depthwise_constraint");
        rank == 2 && !is_dilated && !has_penalty
    } else {
        spec.keep("depth_multiplier");
        spec.add_variable("depthwise_kernel");
        spec.add_variable("pointwise_kernel");
        rank == 2 && !is_dilated && !has_setting(spec, "depth_multiplier")
    };
    spec.is_extension = !is_in_tfjs || has_channels_first;
    spec.add_variable_if("use_bias", "bias");
    call.emit_with_rank(Some(rank + 2))
}

fn translate_pooling(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (rank, spec) = (get_spatial_rank(&call.spec), &mut call.spec);
    let size = keep_per_axis(spec, "pool_size", rank, Some(2))?;
    if spec.peek("strides").is_null() {
        spec.set("strides", size);
    } else {
        keep_per_axis(spec, "strides", rank, None)?;
    }
    spec.keep_choice("padding", "valid same")?;
    spec.keep_choice("data_format", if rank == 1 { "channels_last" } else { "channels_last channels_first" })?;
    call.emit_with_rank(Some(rank + 2))
}

fn translate_global_pooling(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (x, rank) = (call.take_input()?, get_spatial_rank(&call.spec));
    let (has_channels_first, keeps_dims) = (call.spec.keep_data_format()?, call.spec.take("keepdims") == true);
    call.spec.set("keepdims", keeps_dims.then_some(true));
    call.spec.is_extension = keeps_dims || rank == 3 || (rank == 1 && has_channels_first);
    let mask = x.get_mask().filter(|_| call.spec.class == "GlobalAveragePooling1D");
    Ok(vec![call.emit_masked(&[&x], mask)?.with_rank(Some(if keeps_dims { rank + 2 } else { 2 }))])
}

/// The translated margins are `[before, after]` for each spatial axis.
fn translate_margins(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (rank, spec) = (get_spatial_rank(&call.spec), &mut call.spec);
    let key = if spec.class.starts_with("Cropping") { "cropping" } else { "padding" };
    let margins = match parse_integers(&spec.take(key)).unwrap_or_default()[..] {
        ref amounts if amounts.iter().any(|&amount| amount < 0) => Vec::new(),
        [amount] => vec![[amount; 2]; rank],
        ref amounts if amounts.len() == rank => amounts.iter().map(|&amount| [amount; 2]).collect(),
        ref amounts => amounts.as_chunks().0.to_vec(),
    };
    if margins.len() != rank {
        return Err(invalid!("expected non-negative amounts for each of {rank} axes for {key}"));
    }
    spec.set(key, Json::from_iter(margins.into_iter().map(Json::from)));
    spec.is_extension = spec.keep_data_format()? || spec.class != "ZeroPadding2D";
    call.emit_with_rank(Some(rank + 2))
}

fn translate_upsampling(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (rank, spec) = (get_spatial_rank(&call.spec), &mut call.spec);
    keep_per_axis(spec, "size", rank, Some(2))?;
    let interpolation = spec.keep_choice("interpolation", if rank == 2 { "nearest bilinear" } else { "nearest" })?;
    // TF.js's bilinear upsampling does not use half-pixel centers.
    spec.is_extension = spec.keep_data_format()? || rank != 2 || interpolation == "bilinear";
    call.emit_with_rank(Some(rank + 2))
}

pub fn translate_image_fit(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let spec = &mut call.spec;
    spec.is_extension = true;
    spec.keep("height width");
    spec.keep_data_format()?;
    spec.ignore("bounding_box_format");
    if spec.class == "Resizing" {
        spec.keep("crop_to_aspect_ratio");
        spec.keep_choice("interpolation", "bilinear nearest")?;
        // They apply only with `pad_to_aspect_ratio`, which is rejected.
        spec.ignore("fill_mode fill_value");
    }
    call.emit_rank_preserving()
}
