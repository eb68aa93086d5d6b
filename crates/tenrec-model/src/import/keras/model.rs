//! Translates a Keras 3 model call by call, including nested models and wrapped layers.

use super::call::{CallTranslator, KerasCall};
use super::functional::{list_calls, parse_output_references, remove_input_masks};
use super::layer_spec::LayerSpec;
use super::network::Network;
use super::source_graph::{
    CallOutputs, SourceRef, convert_to_snake_case, find_tensor, parse_arguments, parse_references, parse_shape,
};
use super::tensor::{Argument, Arguments, LayerDType, OutputRef, SymbolicTensor};
use super::translators::{find_layer_translator, find_operation_translator, get_default_training};
use super::weights::{LayerLocation, WeightBinder};
use crate::error::add_location;
use crate::graph::IdAllocator;
use crate::import::json::{Json, get_elements, get_string};
use crate::import::layers::{KERAS_CLASS_PREFIX, MODEL_CLASSES, is_built_in_class};
use crate::limits::MAX_DEPTH;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;
use std::collections::BTreeMap;
use tenrec_core::{Result, ensure, invalid, unsupported};

/// A layer, an operation or a model in the file.
#[derive(Clone)]
struct SourceLayer<'file> {
    json: &'file Json,
    /// Its name in the file.
    source_name: &'file str,
    /// Its name in the translation, which is unique among all nested models.
    name: String,
    location: LayerLocation<'file>,
    depth: usize,
    is_inference_only: bool,
}

/// A translated model, in which masks are further inputs and outputs.
struct TranslatedModel {
    class: &'static str,
    config: Json,
    /// The indices of the inputs whose masks follow the inputs.
    masked_inputs: Vec<usize>,
    /// For each output, its tensor in the model's own network and the index of the output that has its mask.
    outputs: Vec<(SymbolicTensor, Option<usize>)>,
}

pub struct ModelTranslator<'file> {
    pub binder: WeightBinder<'file>,
    /// The class of each custom layer, by its name.
    pub custom_layers: BTreeMap<String, String>,
    /// Whether the file is from before Keras 3.16. Its calls may then list the default of the argument `training` as if
    /// it had been passed, and its recurrent layers pass their masks on.
    is_before_3_16: bool,
    names_by_directory: FxHashMap<String, String>,
    used_names: FxHashSet<String>,
    ids: IdAllocator,
}

/// Returns the class of the entry `json` without the package that it was registered under.
fn get_class(json: &Json) -> Result<&str> {
    Ok(get_string(json, "class_name")?.rsplit('>').next().unwrap_or_default())
}

/// Whether `json` is of one of Keras's own classes. Only a `.keras` archive records the module.
fn is_keras_class(json: &Json) -> bool {
    let is_keras_module =
        |module: &Json| module.as_str().is_some_and(|module| module.split('.').next() == Some("keras"));
    json.get("module").is_none_or(is_keras_module)
        && !json["class_name"].as_str().is_some_and(|name| name.contains('>'))
}

/// Returns the translator of `json` if it is an operation. Some have the class name of a layer, but none is trainable.
fn find_operation(json: &Json) -> Option<CallTranslator> {
    let has_keras3_node = json["inbound_nodes"][0].is_object();
    let is_operation = has_keras3_node && json["config"].get("trainable").is_none() && is_keras_class(json);
    find_operation_translator(json["class_name"].as_str().filter(|_| is_operation)?)
}

impl<'file> ModelTranslator<'file> {
    pub fn new(binder: WeightBinder<'file>, keras_version: &str) -> ModelTranslator<'file> {
        let version = Vec::from_iter(keras_version.split('.').map_while(|part| part.parse::<u32>().ok()));
        let (custom_layers, names_by_directory, used_names, ids) = Default::default();
        let is_before_3_16 = version[..] < [3, 16][..];
        ModelTranslator { binder, custom_layers, is_before_3_16, names_by_directory, used_names, ids }
    }

    /// Returns the `class_name` and the `config` in TF.js's format of the outermost model `json`.
    pub fn translate_root(&mut self, json: &'file Json) -> Result<Json> {
        let (class, name) = (get_class(json)?, json["config"]["name"].as_str().unwrap_or("model"));
        if !MODEL_CLASSES.contains(&class) {
            return Err(unsupported!("the subclassed model {class:?} is Python code; export it as a SavedModel"));
        }
        let (location, name) = (LayerLocation::default(), name.to_owned());
        let root = SourceLayer { json, source_name: "", name, location, depth: 0, is_inference_only: false };
        let TranslatedModel { class, mut config, .. } = self.translate_model(&root, &[], false)?;
        config["name"] = root.name.into();
        Ok(json!({ "class_name": class, "config": config }))
    }

    /// Returns the name of the layer in `directory`. TF.js restricts the characters of a name, and requires the names
    /// of weights to differ even between nested models.
    fn allocate_name(&mut self, directory: &str, source_name: &str) -> String {
        let create_name = || {
            let valid = source_name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_");
            let base =
                if valid.starts_with(|c: char| c.is_ascii_alphanumeric()) { valid } else { format!("layer{valid}") };
            let mut candidates = [base.clone()].into_iter().chain((1..).map(|index| format!("{base}-{index}")));
            candidates.find(|name| self.used_names.insert(name.clone())).unwrap_or(base)
        };
        self.names_by_directory.entry(directory.into()).or_insert_with(create_name).clone()
    }

    fn list_members(&mut self, model: &SourceLayer<'file>) -> Result<Vec<SourceLayer<'file>>> {
        let (mut counts, mut members) = (FxHashMap::<String, usize>::default(), Vec::new());
        for json in get_elements(&model.json["config"]["layers"]) {
            let source_name = json["name"].as_str().map_or_else(|| get_string(&json["config"], "name"), Ok)?;
            // An archive numbers the layers of each class, without the operations.
            let prefix = if find_operation(json).is_some() { "@" } else { "" };
            let base = format!("{prefix}{}", convert_to_snake_case(get_class(json)?));
            let index = *counts.entry(base.clone()).and_modify(|count| *count += 1).or_default();
            let key = if index == 0 { base } else { format!("{base}_{index}") };
            let location = model.location.enter_member(source_name, &key);
            let name = self.allocate_name(&location.directory, source_name);
            members.push(SourceLayer { json, source_name, name, location, depth: model.depth + 1, ..*model });
        }
        Ok(members)
    }

    /// Translates `model`. An input has a mask if its element of `arguments` has one. With `returns_masks`, the masks of
    /// the outputs are outputs too.
    fn translate_model(
        &mut self,
        model: &SourceLayer<'file>,
        arguments: &[SymbolicTensor],
        returns_masks: bool,
    ) -> Result<TranslatedModel> {
        let (members, mut network) = (self.list_members(model)?, Network::default());
        let (config, is_sequential) = (&model.json["config"], get_class(model.json)? == "Sequential");
        let (mut inputs, mut outputs_by_call) = (Vec::new(), CallOutputs::default());
        for (index, member) in list_input_layers(config, &members, is_sequential)?.into_iter().enumerate() {
            let mut input = add_input_layer(&mut network, member)?;
            if arguments.get(index).is_some_and(|argument| argument.mask.is_some()) {
                input.mask = Some(network.add_mask_input(&member.name, &input)?);
            }
            outputs_by_call.insert((member.source_name, 0), vec![input.clone()]);
            inputs.push(input);
        }
        let outputs = if is_sequential {
            let apply_layer = |input, member| {
                let outputs = self.translate_call(&mut network, member, Arguments::from_tensor(input))?;
                Argument::List(outputs.into_iter().map(Argument::Tensor).collect()).into_tensor()
            };
            vec![members[1..].iter().try_fold(inputs[0].clone(), apply_layer)?]
        } else {
            self.translate_functional_calls(&mut network, config, &members, outputs_by_call)?
        };
        Ok(assemble_model(&network, &inputs, outputs, is_sequential, returns_masks))
    }

    /// Translates each call of `members` after those that produce its inputs, and returns the outputs of the model.
    fn translate_functional_calls(
        &mut self,
        network: &mut Network,
        config: &'file Json,
        members: &[SourceLayer<'file>],
        mut outputs_by_call: CallOutputs<'file>,
    ) -> Result<Vec<SymbolicTensor>> {
        let entries = Vec::from_iter(members.iter().map(|member| (member.source_name, member.json)));
        let output_references = parse_output_references(config, &entries)?;
        let calls = list_calls(&entries, &output_references).into_iter();
        let mut pending = Vec::from_iter(calls.map(|(member, index, node)| (&members[member], index, node)));
        while let Some(&(first, ..)) = pending.first() {
            let pending_count = pending.len();
            for (member, index, node) in std::mem::take(&mut pending) {
                let locate = |cause| add_location(format_args!("layer {:?}", member.source_name), cause);
                let Some(arguments) = parse_arguments(node, &outputs_by_call).map_err(locate)? else {
                    pending.push((member, index, node));
                    continue;
                };
                let outputs = self.translate_call(network, member, arguments)?;
                if member.json["class_name"] == "MultiHeadAttention" {
                    remove_input_masks(node, &mut outputs_by_call);
                }
                let is_unique = outputs_by_call.insert((member.source_name, index), outputs).is_none();
                ensure!(is_unique, "two layers are named {:?}", member.source_name);
            }
            ensure!(
                pending.len() < pending_count,
                "an input of layer {:?} is missing or in a cycle",
                first.source_name
            );
        }
        let find_output = |reference: SourceRef<'_>| {
            let (name, call, _) = reference;
            find_tensor(&outputs_by_call, reference)?
                .ok_or_else(|| invalid!("there is no layer {name:?}, or it has no call {call}"))
        };
        output_references.into_iter().map(find_output).collect()
    }

    fn translate_call(
        &mut self,
        network: &mut Network,
        layer: &SourceLayer<'file>,
        arguments: Arguments,
    ) -> Result<Vec<SymbolicTensor>> {
        let class = get_class(layer.json)?;
        let locate = |cause| add_location(format_args!("{:?} ({})", layer.source_name, class.escape_debug()), cause);
        self.dispatch_call(network, layer.clone(), class, arguments).map_err(locate)
    }

    fn dispatch_call(
        &mut self,
        network: &mut Network,
        mut layer: SourceLayer<'file>,
        class: &str,
        mut arguments: Arguments,
    ) -> Result<Vec<SymbolicTensor>> {
        self.ids.allocate_source_node()?;
        ensure!(layer.depth < MAX_DEPTH, "layers are nested past the limit of {MAX_DEPTH} levels");
        match arguments.take_keyword("training").into_constant()?.as_bool() {
            training if self.is_before_3_16 && training == get_default_training(class) => {}
            Some(true) => return Err(unsupported!("the call argument training=True is not supported")),
            training => layer.is_inference_only |= training.is_some(),
        }
        let is_keras_class = is_keras_class(layer.json);
        if is_keras_class && MODEL_CLASSES.contains(&class) {
            return self.translate_nested_model(network, &layer, arguments);
        }
        let (spec, SourceLayer { name, location, is_inference_only, .. }) = (LayerSpec::parse(layer.json)?, &layer);
        let wrapped =
            (is_keras_class && class == "TimeDistributed").then(|| self.translate_wrapped(&layer, &arguments));
        let (binder, is_before_3_16) = (&mut self.binder, self.is_before_3_16);
        let mut call = KerasCall {
            network,
            binder,
            location,
            name,
            spec,
            arguments,
            is_inference_only: *is_inference_only,
            is_before_3_16,
        };
        let outputs = match (find_operation(layer.json), find_layer_translator(class).filter(|_| is_keras_class)) {
            _ if let Some(wrapped) = wrapped => translate_time_distributed(&mut call, wrapped?),
            (Some(translate), _) => translate(&mut call),
            (_, Some(translate)) => call.spec.translate_common_keys().and_then(|()| translate(&mut call)),
            _ => {
                self.custom_layers.insert(name.clone(), class.into());
                translate_custom_layer(&mut call, class, layer.json.get("inbound_nodes").is_none())
            }
        }?;
        call.spec.finish().and_then(|_| call.arguments.reject_unconsumed()).map(|()| outputs)
    }

    fn translate_nested_model(
        &mut self,
        network: &mut Network,
        model: &SourceLayer<'file>,
        mut arguments: Arguments,
    ) -> Result<Vec<SymbolicTensor>> {
        let mut inputs = arguments.take_first().into_tensors()?;
        arguments.apply_masks(&mut inputs)?;
        arguments.reject_unconsumed()?;
        let TranslatedModel { class, config, masked_inputs, outputs } = self.translate_model(model, &inputs, true)?;
        let masks = masked_inputs.into_iter().filter_map(|index| inputs[index].mask);
        let sources = Vec::from_iter(inputs.iter().map(|input| input.source).chain(masks));
        let OutputRef { call, .. } = network.add_call(&model.name, class, config, &sources)?;
        let to_outer_tensor = |(output, (tensor, mask_index)): (usize, (SymbolicTensor, Option<usize>))| {
            let mask = mask_index.map(|output| OutputRef { call, output });
            SymbolicTensor { source: OutputRef { call, output }, mask, ..tensor }
        };
        Ok(outputs.into_iter().enumerate().map(to_outer_tensor).collect())
    }

    /// Returns the entry of the layer inside the `TimeDistributed` `wrapper`, and the rank of its output.
    fn translate_wrapped(
        &mut self,
        wrapper: &SourceLayer<'file>,
        arguments: &Arguments,
    ) -> Result<(Json, Option<usize>)> {
        let (json, location) = (&wrapper.json["config"]["layer"], wrapper.location.enter_wrapper());
        let inner = SourceLayer { json, location, depth: wrapper.depth + 1, ..wrapper.clone() };
        let (mut network, first) = (Network::default(), arguments.positional.front().cloned());
        let x = first.ok_or_else(|| invalid!("expected a positional input"))?.into_tensor()?;
        let mut input =
            network.add_input("time_step.input", x.dtype, Vec::new())?.with_rank(x.rank().map(|rank| rank.max(1) - 1));
        // A mask of time steps means nothing within one step, unless it has further axes.
        if x.mask.is_some() && x.rank() != Some(3) {
            input.mask = Some(network.add_mask_input("time_step", &input)?);
        }
        let outputs = self.translate_call(&mut network, &inner, Arguments::from_tensor(input))?;
        let sources = Vec::from_iter(outputs.iter().map(|output| output.source));
        match network.list_sequential_layers(&sources).as_deref() {
            Some([_, layer]) => Ok((layer.clone(), outputs[0].rank())),
            _ => Err(unsupported!("this wrapped layer is not supported with its settings or with a mask")),
        }
    }
}

fn translate_time_distributed(
    call: &mut KerasCall<'_, '_>,
    (layer, step_rank): (Json, Option<usize>),
) -> Result<Vec<SymbolicTensor>> {
    call.spec.translate_common_keys()?;
    call.spec.ignore("layer");
    call.spec.set("layer", layer);
    let x = call.take_input()?;
    Ok(vec![call.emit(&[&x])?.with_rank(step_rank.map(|rank| rank + 1)).with_mask(call.get_sequence_mask(&x))])
}

/// The maximum number of outputs of a custom layer, whose config does not state their number.
const MAX_CUSTOM_OUTPUTS: usize = 16;

/// Passes the config of a custom layer on to the `class` that a program registers.
fn translate_custom_layer(
    call: &mut KerasCall<'_, '_>,
    class: &str,
    has_one_output: bool,
) -> Result<Vec<SymbolicTensor>> {
    if is_built_in_class(class) || call.spec.class.starts_with(KERAS_CLASS_PREFIX) {
        return Err(unsupported!("this class is not supported, and TF.js's class of the same name may differ from it"));
    }
    call.spec.class = class.into();
    call.spec.ignore("dtype");
    call.spec.keep_remaining();
    call.binder.bind_all(call.location, call.name)?;
    let positional = std::mem::take(&mut call.arguments.positional);
    let inputs = Argument::List(positional.into()).into_tensors()?;
    call.arguments.take_keyword("mask");
    if inputs.iter().any(|input| input.mask.is_some()) {
        return Err(unsupported!("a mask on the input of a custom layer is not supported"));
    }
    let first = call.emit(&Vec::from_iter(&inputs))?;
    Ok((0..if has_one_output { 1 } else { MAX_CUSTOM_OUTPUTS }).map(|index| first.get_sibling(index)).collect())
}

fn list_input_layers<'a, 'file>(
    config: &Json,
    members: &'a [SourceLayer<'file>],
    is_sequential: bool,
) -> Result<Vec<&'a SourceLayer<'file>>> {
    let is_input = |member: &&SourceLayer<'_>| member.json["class_name"] == "InputLayer";
    if is_sequential {
        let first = members.first().filter(is_input);
        return Ok(vec![
            first.ok_or_else(|| invalid!("expected an InputLayer first; build the model before saving it"))?,
        ]);
    }
    let find_layer = |(name, ..): (&str, usize, usize)| {
        let member = members.iter().filter(is_input).find(|member| member.source_name == name);
        member.ok_or_else(|| invalid!("there is no InputLayer {name:?}"))
    };
    parse_references(&config["input_layers"])?.into_iter().map(find_layer).collect()
}

fn add_input_layer(network: &mut Network, layer: &SourceLayer<'_>) -> Result<SymbolicTensor> {
    let mut translate = || {
        let mut spec = LayerSpec::parse(layer.json)?;
        let shapes = [spec.take("batch_shape"), spec.take("batch_input_shape"), spec.take("batchInputShape")];
        let shape = shapes.iter().find_map(parse_shape).ok_or_else(|| invalid!("expected a shape for batch_shape"))?;
        let dtype = LayerDType::parse(&spec.take("dtype"))?;
        spec.finish().and_then(|_| network.add_input(&layer.name, dtype, shape))
    };
    translate().map_err(|cause| add_location(format_args!("{:?} (InputLayer)", layer.source_name), cause))
}

fn assemble_model(
    network: &Network,
    inputs: &[SymbolicTensor],
    outputs: Vec<SymbolicTensor>,
    is_sequential: bool,
    returns_masks: bool,
) -> TranslatedModel {
    let mut sources = Vec::from_iter(outputs.iter().map(|output| output.source));
    let add_mask_output = |output: SymbolicTensor| {
        let mask_index = output.mask.filter(|_| returns_masks).map(|mask| {
            sources.iter().position(|&source| source == mask).unwrap_or_else(|| {
                sources.push(mask);
                sources.len() - 1
            })
        });
        (output, mask_index)
    };
    let outputs = outputs.into_iter().map(add_mask_output).collect();
    let is_used = network.find_used_calls(&sources);
    let has_used_mask = |&index: &usize| inputs[index].mask.is_some_and(|mask| is_used[mask.call]);
    let masked_inputs = Vec::from_iter((0..inputs.len()).filter(has_used_mask));
    let masks = masked_inputs.iter().filter_map(|&index| inputs[index].mask);
    let input_sources = Vec::from_iter(inputs.iter().map(|input| input.source).chain(masks));
    let (class, config) = match is_sequential.then(|| network.list_sequential_layers(&sources)).flatten() {
        Some(layers) => ("Sequential", json!({ "layers": layers })),
        None => ("Model", network.create_functional_config(&input_sources, &sources)),
    };
    TranslatedModel { class, config, masked_inputs, outputs }
}
