//! Translates dense layers, embeddings, activations, normalization, reshaping and numeric preprocessing.

use crate::import::json::{Json, get_elements};
use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::operation::{Operation, create_axis_index_config};
use crate::import::keras::serialization::flatten_array;
use crate::import::keras::tensor::{Argument, SymbolicTensor};
use serde_json::json;
use tenrec_core::{Result, ensure, invalid};

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    Some(match class {
        "Dense" => |call| {
            call.spec.keep("units");
            call.spec.keep_activation("activation", "linear")?;
            call.spec.add_variable("kernel");
            call.spec.add_variable_if("use_bias", "bias");
            call.emit_mask_preserving()
        },
        "EinsumDense" => translate_einsum_dense,
        "Embedding" => translate_embedding,
        "Masking" => translate_masking,
        "Activation" | "Identity" => |call| {
            call.spec.class = "Activation".into();
            call.spec.keep_activation("activation", "linear")?;
            call.emit_mask_preserving()
        },
        "ReLU" => translate_relu,
        "LeakyReLU" => translate_leaky_relu,
        "ELU" => translate_elu,
        "PReLU" => |call| {
            call.spec.keep("shared_axes");
            call.spec.add_variable("alpha");
            call.emit_mask_preserving()
        },
        "Softmax" => translate_softmax,
        "BatchNormalization" => translate_batch_normalization,
        "LayerNormalization" | "GroupNormalization" => |call| {
            call.spec.is_extension = true;
            call.spec.keep(if call.spec.class == "GroupNormalization" {
                "axis epsilon groups"
            } else {
                "axis epsilon"
            });
            call.spec.add_variable_if("scale", "gamma");
            call.spec.add_variable_if("center", "beta");
            call.emit_mask_preserving()
        },
        "RMSNormalization" => |call| {
            call.spec.is_extension = true;
            call.spec.keep("axis epsilon");
            call.spec.add_variable("scale");
            call.emit_rank_preserving()
        },
        "UnitNormalization" => |call| {
            call.spec.is_extension = true;
            call.spec.keep("axis");
            call.emit_mask_preserving()
        },
        "Normalization" => translate_normalization,
        // `keras.applications.ConvNeXt*` define this class.
        "LayerScale" => |call| {
            call.spec.is_extension = true;
            call.spec.ignore("init_values projection_dim");
            call.spec.add_variable("gamma").location.name = "";
            call.emit_rank_preserving()
        },
        "Rescaling" => |call| {
            call.spec.keep("scale offset");
            call.emit_mask_preserving()
        },
        "Flatten" => translate_flatten,
        "Reshape" | "Permute" => |call| {
            let key = if call.spec.class == "Reshape" { "target_shape" } else { "dims" };
            call.spec.keep(key);
            // TF.js's class leaves the size of a dimension of -1 unknown.
            call.spec.is_extension = key == "target_shape" && get_elements(&call.spec.config[key]).contains(&json!(-1));
            call.emit_with_rank(Some(get_elements(&call.spec.config[key]).len() + 1))
        },
        "RepeatVector" => |call| {
            call.spec.keep("n");
            call.emit_with_rank(Some(3))
        },
        "CategoryEncoding" => translate_category_encoding,
        "Discretization" => translate_discretization,
        _ => return None,
    })
}

/// Returns `equation` with lowercase labels, because TF.js changes the case of the strings in a config.
pub fn normalize_equation(equation: &Json) -> Result<String> {
    let (text, mut labels) = (equation.as_str().unwrap_or_default(), Vec::new());
    ensure!(text.contains("->"), "expected an equation with explicit output labels, got {equation}");
    let relabel = |character: char| {
        if !character.is_ascii_alphabetic() {
            return ",.->".contains(character).then_some(character);
        }
        if !labels.contains(&character) {
            labels.push(character);
        }
        ('a'..='z').nth(labels.iter().position(|&label| label == character)?)
    };
    let normalized: Option<_> = text.chars().filter(|character| *character != ' ').map(relabel).collect();
    normalized.ok_or_else(|| invalid!("expected an equation of at most 26 letters, got {equation}"))
}

fn translate_einsum_dense(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let spec = &mut call.spec;
    let equation = normalize_equation(&spec.take("equation"))?;
    spec.is_extension = true;
    spec.set("equation", equation);
    spec.keep_activation("activation", "linear")?;
    spec.add_variable("kernel");
    // The shapes of the weights restate `output_shape` and `bias_axes`.
    spec.ignore("output_shape");
    let has_bias = !spec.take("bias_axes").is_null();
    spec.set("use_bias", has_bias);
    if has_bias {
        spec.add_variable("bias");
    }
    call.emit_with_rank(None)
}

fn translate_embedding(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let ids = call.take_input()?;
    let mask_zero = call.spec.take("mask_zero") == true;
    let mask = mask_zero.then(|| call.apply_elementwise("not_equal", &[(&ids).into(), Argument::constant(0)]));
    call.spec.keep("input_dim output_dim");
    // Without it, TF.js warns about any input of a rank other than 2.
    call.spec.set("batch_input_shape", ids.rank().map(|rank| vec![Json::Null; rank]));
    call.spec.add_variable("embeddings");
    Ok(vec![call.emit(&[&ids])?.with_rank(ids.rank().map(|rank| rank + 1)).with_mask(mask.transpose()?)])
}

fn translate_masking(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (x, mask_value) = (call.take_input()?, call.spec.take("mask_value").as_f64().unwrap_or_default());
    let is_different = call.apply_elementwise("not_equal", &[(&x).into(), Argument::constant(mask_value)])?;
    let mask = call.apply("any", &[(&is_different).into()], json!({ "axes": [-1] }))?;
    let operands = [(&call.expand_dims(&mask, -1)?).into(), (&x).into(), Argument::constant(0.0)];
    let output = call.emit_operation(Operation::new("where", &operands, json!({}))?)?.remove(0);
    Ok(vec![output.with_rank(x.rank()).with_mask(Some(mask))])
}

pub fn translate_relu(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.keep("max_value");
    for key in ["negative_slope", "threshold"] {
        let value = call.spec.take(key);
        if !value.is_null() && value.as_f64() != Some(0.0) {
            call.spec.is_extension = true;
            call.spec.set(key, value);
        }
    }
    call.emit_mask_preserving()
}

pub fn translate_leaky_relu(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.class = "LeakyReLU".into();
    call.spec.rename("negative_slope", "alpha");
    call.emit_mask_preserving()
}

pub fn translate_elu(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.class = "ELU".into();
    call.spec.is_extension = call.spec.peek("alpha").as_f64().is_some_and(|alpha| alpha != 1.0);
    call.spec.keep("alpha");
    call.emit_mask_preserving()
}

pub fn translate_softmax(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (x, axes) = (call.take_input()?, call.spec.take_integers("axis")?.unwrap_or(vec![-1]));
    call.spec.is_extension = axes != [-1];
    call.spec.set("axis", if let [axis] = axes[..] { json!(axis) } else { json!(axes) });
    Ok(vec![call.emit_masked(&[&x], x.get_mask())?.with_rank(x.rank()).with_mask(x.get_mask())])
}

fn translate_batch_normalization(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (x, spec) = (call.take_input()?, &mut call.spec);
    spec.keep("axis momentum epsilon");
    // The first applies only to several devices, and the second only with `renorm`, which is rejected.
    spec.ignore("synchronized renorm_momentum");
    spec.add_variable_if("scale", "gamma");
    spec.add_variable_if("center", "beta");
    // TF.js's class trains only with both, up to rank 4, and updates its statistics even when it is frozen.
    spec.is_extension = spec.variables.len() < 2
        || x.rank().is_some_and(|rank| rank > 4)
        || spec.config["trainable"] == false
        || call.is_inference_only;
    spec.set("is_inference_only", call.is_inference_only.then_some(true));
    spec.add_statistics(&["moving_mean", "moving_variance"]);
    Ok(vec![call.emit_masked(&[&x], x.get_mask())?.with_rank(x.rank()).with_mask(x.get_mask())])
}

/// The moments are weights, or else flat lists in the config with one element for each index of `axis`.
fn translate_normalization(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let spec = &mut call.spec;
    let mut axes = spec.take_integers("axis")?.unwrap_or_default();
    axes.sort_by_key(|&axis| (axis < 0, axis));
    spec.is_extension = true;
    spec.keep("invert");
    if spec.peek("mean").is_null() {
        spec.add_statistics(&["mean", "variance", "count"]);
    } else {
        let moments = [spec.take("mean"), spec.take("variance")];
        let arrays = flatten_array(&moments[0]).zip(flatten_array(&moments[1])).filter(|(a, b)| a.0 == b.0);
        let ((shape, mean), (_, variance)) =
            arrays.ok_or_else(|| invalid!("expected arrays of the same shape for mean and variance"))?;
        // The moments align with the last of the axes, and broadcast along their dimensions of size 1.
        axes = axes.into_iter().rev().zip(shape.iter().rev()).filter(|pair| *pair.1 != 1).map(|pair| pair.0).collect();
        spec.set("mean", Json::from_iter(mean.into_iter().cloned()));
        spec.set("variance", Json::from_iter(variance.into_iter().cloned()));
    }
    spec.set("axis", axes);
    call.emit_mask_preserving()
}

fn translate_flatten(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (x, has_channels_first) = (call.take_input()?, call.spec.keep_data_format()?);
    // TF.js's class rejects a rank below 3 and unknown dimensions.
    let is_accepted = x.rank().map_or(has_channels_first, |rank| rank > 2);
    if !is_accepted {
        (call.spec.class, call.spec.config) = ("Reshape".into(), json!({ "target_shape": [-1] }));
        call.spec.is_extension = true;
    }
    Ok(vec![call.emit(&[&x])?.with_rank(Some(2))])
}

fn translate_category_encoding(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (ids, depth) = (call.take_input()?, call.spec.take_integer("num_tokens")?);
    let mode = call.spec.keep_choice("output_mode", "multi_hot one_hot count")?;
    let (shape, config) = (ids.require_shape()?, json!({ "depth": depth }));
    if mode == "one_hot" && (shape.len() < 2 || shape.last() != Some(&Some(1))) {
        return call.emit_operation(Operation::new("one_hot", &[(&ids).into()], config)?);
    }
    let operands = [(&call.apply("one_hot", &[(&ids).into()], config)?).into()];
    call.emit_operation(match mode {
        "one_hot" => Operation::new("get_item", &operands, create_axis_index_config(-2, json!(0))),
        _ => Operation::new(if mode == "count" { "sum" } else { "max" }, &operands, json!({ "axes": [-2] })),
    }?)
}

/// The index of a bin is the number of boundaries that do not exceed the value.
fn translate_discretization(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    call.spec.require_default("output_mode", "int")?;
    // They configure only `adapt`.
    call.spec.ignore("epsilon num_bins");
    let (x, boundaries) = (call.take_input()?, call.spec.take("bin_boundaries"));
    let operands = [(&call.expand_dims(&x, -1)?).into(), Argument::Constant(boundaries)];
    let is_above = call.apply_elementwise("greater_equal", &operands)?;
    call.emit_operation(Operation::new("sum", &[(&is_above).into()], json!({ "axes": [-1] }))?)
}
