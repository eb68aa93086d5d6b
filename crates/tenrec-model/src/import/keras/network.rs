//! Collects the layers and calls of one translated model, and writes its config in TF.js's format.

use super::operation::Operation;
use super::tensor::{LayerDType, OutputRef, SymbolicTensor};
use crate::import::json::Json;
use crate::import::layers::{KERAS_CLASS_PREFIX, MODEL_CLASSES};
use crate::summary::PartialShape;
use rustc_hash::FxHashMap;
use serde_json::json;
use tenrec_core::{Result, unsupported};

struct NetworkCall {
    /// An index into [`Network::layers`].
    layer: usize,
    inputs: Vec<OutputRef>,
    /// Whether the file has no such layer. It is omitted unless another call uses it.
    is_auxiliary: bool,
}

#[derive(Default)]
pub struct Network {
    /// The `class_name` and the `config` of each layer, in the order of their first calls.
    layers: Vec<Json>,
    layer_indices: FxHashMap<String, usize>,
    /// In topological order.
    calls: Vec<NetworkCall>,
}

impl Network {
    fn push_call(&mut self, name: &str, class: &str, mut config: Json, inputs: Vec<OutputRef>) -> Result<OutputRef> {
        config["name"] = name.into();
        let entry = json!({ "class_name": class, "config": config });
        let layer = *self.layer_indices.entry(name.into()).or_insert(self.layers.len());
        match self.layers.get(layer) {
            None => self.layers.push(entry),
            Some(known) if *known == entry => {}
            // TF.js passes no arguments other than tensors to a layer, so they are part of its config.
            Some(_) => {
                return Err(unsupported!("calls of one layer with different masks or options are not supported"));
            }
        }
        self.calls.push(NetworkCall { layer, inputs, is_auxiliary: false });
        Ok(OutputRef { call: self.calls.len() - 1, output: 0 })
    }

    fn mark_auxiliary(&mut self, output: OutputRef) -> OutputRef {
        self.calls[output.call].is_auxiliary = true;
        output
    }

    /// Adds a call of the layer `name`, and returns its first output. `config` must be an object.
    pub fn add_call(&mut self, name: &str, class: &str, config: Json, inputs: &[OutputRef]) -> Result<OutputRef> {
        let mut distinct_inputs = Vec::new();
        for &input in inputs {
            // TF.js disposes a tensor too early if it occurs twice among the inputs of a call.
            let is_repeated = distinct_inputs.contains(&input);
            let config = json!({ "operation": "identity", "operands": [{}] });
            let copy = Operation { config, inputs: vec![input], dtype: LayerDType::Float32 };
            distinct_inputs.push(if is_repeated { self.add_auxiliary(name, copy)?.source } else { input });
        }
        self.push_call(name, class, config, distinct_inputs)
    }

    /// Adds a step of the translation of the layer `owner`.
    pub fn add_auxiliary(&mut self, owner: &str, operation: Operation) -> Result<SymbolicTensor> {
        let name =
            format!("{owner}.{}_{}", operation.config["operation"].as_str().unwrap_or_default(), self.calls.len());
        let class = format!("{KERAS_CLASS_PREFIX}Operation");
        let output = self.add_call(&name, &class, operation.config, &operation.inputs)?;
        Ok(SymbolicTensor::new(self.mark_auxiliary(output), operation.dtype))
    }

    pub fn add_input(&mut self, name: &str, dtype: LayerDType, shape: PartialShape) -> Result<SymbolicTensor> {
        let config = json!({ "batch_input_shape": shape, "dtype": dtype.name() });
        let source = self.push_call(name, "InputLayer", config, Vec::new())?;
        Ok(SymbolicTensor { shape: Some(shape), ..SymbolicTensor::new(source, dtype) })
    }

    /// Adds an input for the mask of `input`, which is called `name`.
    pub fn add_mask_input(&mut self, name: &str, input: &SymbolicTensor) -> Result<OutputRef> {
        // A mask lacks the last axis of its tensor.
        let shape = vec![None; input.rank().unwrap_or_default().max(2) - 1];
        let mask = self.add_input(&format!("{name}.mask"), LayerDType::Bool, shape)?;
        Ok(self.mark_auxiliary(mask.source))
    }

    /// Returns whether each call is part of the model that has `outputs`.
    pub fn find_used_calls(&self, outputs: &[OutputRef]) -> Vec<bool> {
        let mut is_used = Vec::from_iter(self.calls.iter().map(|call| !call.is_auxiliary));
        outputs.iter().for_each(|output| is_used[output.call] = true);
        for (index, call) in self.calls.iter().enumerate().rev() {
            if is_used[index] {
                call.inputs.iter().for_each(|input| is_used[input.call] = true);
            }
        }
        is_used
    }

    /// Returns the layers, from the input to the only one of `outputs`, if each is applied once to the previous one.
    pub fn list_sequential_layers(&self, outputs: &[OutputRef]) -> Option<Vec<Json>> {
        let (is_used, mut previous, mut layers) = (self.find_used_calls(outputs), None, Vec::new());
        for (index, call) in self.calls.iter().enumerate().filter(|&(index, _)| is_used[index]) {
            if call.inputs != previous.as_slice() {
                return None;
            }
            previous = Some(OutputRef { call: index, output: 0 });
            layers.push(self.layers[call.layer].clone());
        }
        (outputs == previous.as_slice() && self.layers.len() == self.calls.len()).then_some(layers)
    }

    /// Returns the used calls of each layer in the order in which TF.js creates them. It passes over the layers
    /// repeatedly, and creates the calls whose inputs exist.
    fn order_calls(&self, is_used: &[bool]) -> Vec<Vec<usize>> {
        let mut pending = Vec::from_iter((0..self.calls.len()).filter(|&index| is_used[index]));
        pending.sort_by_key(|&index| self.calls[index].layer);
        let (mut is_created, mut calls_by_layer) = (vec![false; self.calls.len()], vec![Vec::new(); self.layers.len()]);
        while !pending.is_empty() {
            pending.retain(|&index| {
                is_created[index] = self.calls[index].inputs.iter().all(|input| is_created[input.call]);
                calls_by_layer[self.calls[index].layer].extend(is_created[index].then_some(index));
                !is_created[index]
            });
        }
        calls_by_layer
    }

    /// Returns the config of the functional model from `inputs` to `outputs`.
    pub fn create_functional_config(&self, inputs: &[OutputRef], outputs: &[OutputRef]) -> Json {
        let calls_by_layer = self.order_calls(&self.find_used_calls(outputs));
        let mut node_indices = vec![0; self.calls.len()];
        for (layer, calls) in self.layers.iter().zip(&calls_by_layer) {
            // Node 0 of a nested model is its own definition.
            let first_index = usize::from(MODEL_CLASSES.iter().any(|&class| layer["class_name"] == class));
            (first_index..).zip(calls).for_each(|(node_index, &call)| node_indices[call] = node_index);
        }
        let list_references = |tensors: &[OutputRef]| -> Json {
            let get_name = |call: usize| &self.layers[self.calls[call].layer]["config"]["name"];
            tensors
                .iter()
                .map(|&OutputRef { call, output }| json!([get_name(call), node_indices[call], output]))
                .collect()
        };
        let create_entry = |(layer, calls): (&Json, &Vec<usize>)| {
            let input_lists = calls.iter().map(|&call| &self.calls[call].inputs[..]).filter(|list| !list.is_empty());
            let mut entry = layer.clone();
            entry["name"] = layer["config"]["name"].clone();
            entry["inbound_nodes"] = input_lists.map(list_references).collect();
            entry
        };
        let used_layers = self.layers.iter().zip(&calls_by_layer).filter(|(_, calls)| !calls.is_empty());
        let mut config = json!({ "input_layers": list_references(inputs), "output_layers": list_references(outputs) });
        config["layers"] = used_layers.map(create_entry).collect();
        config
    }
}
