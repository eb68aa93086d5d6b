//! Translates the layers that are the identity outside training: dropout, noise and image augmentation.

use crate::import::json::Json;
use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::operation::is_listed;
use crate::import::keras::serialization::flatten_array;
use crate::import::keras::tensor::SymbolicTensor;
use serde_json::json;
use tenrec_core::{Result, invalid};

pub const NOISE_CLASSES: &str =
    "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout GaussianDropout GaussianNoise";
const IMAGE_CLASSES: &str = "RandomFlip RandomRotation RandomZoom RandomTranslation RandomContrast RandomBrightness";
/// The classes whose behaviour in training is not implemented.
const INFERENCE_ONLY_CLASSES: &str = "RandomColorDegeneration RandomColorJitter RandomElasticTransform RandomErasing \
    RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization RandomSaturation \
    RandomSharpness RandomShear RandAugment AugMix CutMix MixUp";

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    let translate: CallTranslator = match class {
        "StochasticDepth" => {
            |call| if call.is_inference_only { emit_identity(call) } else { translate_drop_path(call) }
        }
        "ActivityRegularization" => translate_inference_only,
        _ if is_listed(NOISE_CLASSES, class) => translate_noise,
        _ if is_listed(IMAGE_CLASSES, class) => translate_image_augmentation,
        _ if is_listed(INFERENCE_ONLY_CLASSES, class) => {
            |call| if call.is_inference_only { emit_identity(call) } else { translate_inference_only(call) }
        }
        _ => return None,
    };
    Some(translate)
}

/// Replaces the layer, none of whose keys has an effect, by a linear activation.
fn emit_identity(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.keep_remaining();
    (call.spec.class, call.spec.config) = ("Activation".into(), json!({ "activation": "linear" }));
    call.emit_mask_preserving()
}

fn translate_inference_only(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.untrainable_setting = Some(call.spec.class.clone());
    emit_identity(call)
}

/// Stochastic depth is a dropout of whole samples.
fn translate_drop_path(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let x = call.take_input()?;
    let noise_shape = Vec::from_iter((0..x.require_shape()?.len()).map(|axis| (axis > 0).then_some(1)));
    call.spec.class = "Dropout".into();
    call.spec.rename("drop_path_rate", "rate");
    call.spec.set("noise_shape", noise_shape);
    Ok(vec![call.emit(&[&x])?.with_rank(x.rank())])
}

fn translate_noise(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    if call.is_inference_only {
        return emit_identity(call);
    }
    let spec = &mut call.spec;
    spec.keep("rate stddev");
    match &spec.class[..] {
        "Dropout" => spec.keep("noise_shape"),
        class @ ("SpatialDropout2D" | "SpatialDropout3D") => {
            let rank = if class == "SpatialDropout2D" { 2 } else { 3 };
            let channel_axis = if spec.take("data_format") == "channels_first" { 1 } else { rank + 1 };
            let get_dim = |axis| (axis != 0 && axis != channel_axis).then_some(1);
            spec.class = "Dropout".into();
            spec.set("noise_shape", Vec::from_iter((0..rank + 2).map(get_dim)));
        }
        _ => {}
    }
    call.emit_mask_preserving()
}

/// Copies `key` as `[min, max]`. One number `x` means `[-x, x]`, with a minimum of at least `lower_bound`.
fn keep_range(call: &mut KerasCall<'_, '_>, key: &str, lower_bound: f64) -> Result<()> {
    let value = call.spec.take(key);
    let numbers: Option<Vec<f64>> =
        flatten_array(&value).and_then(|(_, elements)| elements.into_iter().map(Json::as_f64).collect());
    let range = match numbers.unwrap_or_default()[..] {
        [radius] => [(-radius.abs()).max(lower_bound), radius.abs()],
        [a, b] => [a.min(b), a.max(b)],
        _ => return Err(invalid!("expected 1 or 2 numbers for {key}")),
    };
    call.spec.set(key, range.to_vec());
    Ok(())
}

fn translate_image_augmentation(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    if call.is_inference_only {
        return emit_identity(call);
    }
    let class = call.spec.class.clone();
    call.spec.is_extension = true;
    call.spec.keep_data_format()?;
    // It applies only to a dictionary of images and boxes, which is rejected as an input.
    call.spec.ignore("bounding_box_format");
    match &class[..] {
        "RandomFlip" => _ = call.spec.keep_choice("mode", "horizontal_and_vertical horizontal vertical")?,
        "RandomContrast" | "RandomBrightness" => {
            keep_range(call, "factor", if class == "RandomContrast" { 0.0 } else { -1.0 })?;
            call.spec.keep("value_range");
        }
        _ => {
            keep_range(call, if class == "RandomRotation" { "factor" } else { "height_factor" }, f64::NEG_INFINITY)?;
            if class == "RandomTranslation" || !call.spec.peek("width_factor").is_null() {
                keep_range(call, "width_factor", f64::NEG_INFINITY)?;
            }
            call.spec.keep_choice("fill_mode", "reflect constant wrap nearest")?;
            call.spec.keep_choice("interpolation", "bilinear nearest")?;
            call.spec.keep("fill_value");
            call.spec.require_default("value_range", [0, 255])?;
        }
    }
    call.emit_rank_preserving()
}
