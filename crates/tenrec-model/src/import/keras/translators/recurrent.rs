//! Translates recurrent layers. Their inputs are the sequence, any initial states and any mask.

use crate::import::json::Json;
use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::layer_spec::{LayerSpec, create_unsupported_error};
use crate::import::keras::tensor::SymbolicTensor;
use serde_json::json;
use tenrec_core::{Result, ensure, unsupported};

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    match class {
        "SimpleRNN" | "GRU" | "LSTM" | "RNN" | "ConvLSTM2D" => Some(translate_recurrent),
        "Bidirectional" => Some(translate_bidirectional),
        _ => None,
    }
}

/// The sequence and the initial states of a call.
struct RecurrentInputs {
    sequence: SymbolicTensor,
    states: Vec<SymbolicTensor>,
    /// The mask of the time steps to compute.
    mask: Option<SymbolicTensor>,
}

impl RecurrentInputs {
    fn take(call: &mut KerasCall<'_, '_>) -> Result<RecurrentInputs> {
        let has_explicit_mask = call.arguments.keywords.iter().any(|(name, value)| name == "mask" && !value.is_null());
        let (sequence, states) = (call.take_input()?, call.arguments.take("initial_state").into_tensors()?);
        // Keras fills in the argument `mask` only if a call has no other tensor than the sequence.
        let mask = sequence.get_mask().filter(|_| has_explicit_mask || states.is_empty());
        Ok(RecurrentInputs { sequence, states, mask })
    }

    /// Adds the layer, and returns its outputs. The first `sequence_count` are sequences.
    fn emit(
        &self,
        call: &mut KerasCall<'_, '_>,
        output_count: usize,
        sequence_count: usize,
    ) -> Result<Vec<SymbolicTensor>> {
        let x = &self.sequence;
        let first = call.emit_masked(&Vec::from_iter([x].into_iter().chain(&self.states)), self.mask.clone())?;
        let get_output = |index| match index < sequence_count {
            true => first.get_sibling(index).with_rank(x.rank()).with_mask(call.get_sequence_mask(x)),
            false => first.get_sibling(index).with_rank(x.rank().map(|rank| rank.max(1) - 1)),
        };
        Ok((0..output_count).map(get_output).collect())
    }
}

/// Consumes the keys of a cell, which `spec` of a layer such as `LSTM` also has, and adds its variables.
fn translate_cell(spec: &mut LayerSpec, is_inference_only: bool) -> Result<()> {
    if spec.class == "ConvLSTM2D" {
        spec.keep("filters kernel_size strides dilation_rate");
        spec.keep_choice("padding", "valid same")?;
        spec.keep_choice("data_format", "channels_last")?;
    }
    spec.keep("units unit_forget_bias reset_after");
    if is_inference_only {
        spec.ignore("dropout recurrent_dropout")
    } else {
        spec.keep("dropout recurrent_dropout")
    }
    // They select an implementation.
    spec.ignore("implementation use_cudnn");
    spec.keep_activation("activation", "tanh")?;
    if spec.class != "SimpleRNN" {
        spec.keep_activation("recurrent_activation", "sigmoid")?;
    }
    spec.add_variable("kernel");
    spec.add_variable("recurrent_kernel");
    spec.add_variable_if("use_bias", "bias");
    spec.variables.iter_mut().for_each(|variable| variable.location.directory = "cell/".into());
    Ok(())
}

/// Translates one direction, and returns its number of states. An `RNN` becomes the layer of its cell.
fn translate_direction(spec: &mut LayerSpec, has_mask: bool, is_inference_only: bool) -> Result<usize> {
    if spec.class == "RNN" {
        let mut cell = LayerSpec::parse(&spec.take("cell"))?;
        cell.class = cell.class.strip_suffix("Cell").unwrap_or(&cell.class).into();
        if !["SimpleRNN", "GRU", "LSTM"].contains(&&cell.class[..]) {
            return Err(create_unsupported_error("cell", &cell.class.into()));
        }
        cell.translate_common_keys()?;
        translate_cell(&mut cell, is_inference_only)?;
        (spec.class, spec.config) = cell.finish()?;
        (spec.variables, spec.untrainable_setting) = (cell.variables, cell.untrainable_setting);
    } else {
        translate_cell(spec, is_inference_only)?;
    }
    spec.keep("return_sequences return_state go_backwards stateful");
    spec.ignore("unroll");
    if spec.take("zero_output_for_mask") == true && has_mask {
        if spec.config["return_sequences"] != true {
            return Err(unsupported!("zero_output_for_mask without return_sequences is not supported"));
        }
        spec.set("zero_output_for_mask", true);
    }
    Ok(if spec.class.contains("LSTM") { 2 } else { 1 })
}

fn translate_recurrent(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (inputs, spec) = (RecurrentInputs::take(call)?, &mut call.spec);
    let has_mask = inputs.mask.is_some();
    let state_count = translate_direction(spec, has_mask, call.is_inference_only)?;
    spec.is_extension = has_mask || !inputs.states.is_empty() || spec.config["reset_after"] == true;
    if spec.is_extension && spec.class == "ConvLSTM2D" {
        return Err(unsupported!("a mask or an initial state is not supported"));
    }
    let output_count = if spec.config["return_state"] == true { 1 + state_count } else { 1 };
    let sequence_count = usize::from(spec.config["return_sequences"] == true);
    inputs.emit(call, output_count, sequence_count)
}

fn translate_bidirectional(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (inputs, spec) = (RecurrentInputs::take(call)?, &mut call.spec);
    let mut state_count = 0;
    for (key, attribute) in [("layer", "forward_layer"), ("backward_layer", "backward_layer")] {
        let json = spec.take(key);
        let mut direction = LayerSpec::parse(&json)?;
        ensure!(
            ["SimpleRNN", "GRU", "LSTM", "RNN"].contains(&&direction.class[..]),
            "expected SimpleRNN, GRU, LSTM or RNN for {key}, got {:?}",
            direction.class
        );
        direction.translate_common_keys()?;
        direction.ignore("zero_output_for_mask");
        state_count += translate_direction(&mut direction, false, call.is_inference_only)?;
        direction.set("zero_output_for_mask", direction.config["return_sequences"] == true);
        direction.is_extension = true;
        let (class, config) = direction.finish()?;
        spec.set(key, json!({ "class_name": class, "config": config }));
        spec.untrainable_setting = spec.untrainable_setting.take().or(direction.untrainable_setting);
        for mut variable in direction.variables {
            variable.name.insert_str(0, &format!("{attribute}/"));
            variable.location.directory.insert_str(0, &format!("{attribute}/"));
            variable.location.sublayer_name = json["config"]["name"].as_str().map(String::from);
            spec.variables.push(variable);
        }
    }
    spec.is_extension = true;
    let is_merged = !spec.peek("merge_mode").is_null();
    spec.keep_choice("merge_mode", "concat sum mul ave")?;
    if !is_merged {
        spec.config["merge_mode"] = Json::Null;
    }
    let (merged_count, forward) = (if is_merged { 1 } else { 2 }, &spec.config["layer"]["config"]);
    let output_count = merged_count + if forward["return_state"] == true { state_count } else { 0 };
    let sequence_count = if forward["return_sequences"] == true { merged_count } else { 0 };
    inputs.emit(call, output_count, sequence_count)
}
