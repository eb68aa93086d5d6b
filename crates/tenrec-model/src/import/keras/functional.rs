//! Lists the calls and the outputs of a functional model. Each of its `layers` is a name with an entry of the config.

use super::call_order::{CallId, rank_calls};
use super::serialization::sort_values;
use super::source_graph::{CallOutputs, SourceRef, parse_reference, parse_references};
use crate::import::json::{Json, get_elements};
use rustc_hash::FxHashSet;
use tenrec_core::Result;

/// Returns the tensors in the nested arguments `json`, in the order in which Keras flattens them.
fn list_tensors(json: &Json) -> Vec<SourceRef<'_>> {
    match json {
        _ if let Some(reference) = parse_reference(&json["config"]["keras_history"]) => vec![reference],
        Json::Array(elements) => elements.iter().flat_map(list_tensors).collect(),
        Json::Object(entries) => sort_values(entries).into_iter().flat_map(list_tensors).collect(),
        _ => Vec::new(),
    }
}

fn list_producers<'a>(tensors: &[SourceRef<'a>]) -> Vec<CallId<'a>> {
    tensors.iter().map(|&(layer, call, _)| (layer, call)).collect()
}

/// Returns the outputs of the model `config`, with its calls numbered as in `keras_history`.
pub fn parse_output_references<'a>(config: &'a Json, layers: &[(&str, &Json)]) -> Result<Vec<SourceRef<'a>>> {
    // In `output_layers`, the calls of a nested functional model are numbered from 1.
    let functional_layers = layers.iter().filter(|(_, json)| json["config"].get("output_layers").is_some());
    let functional_names = FxHashSet::from_iter(functional_layers.map(|layer| layer.0));
    let renumber = |(name, call, output): SourceRef<'a>| {
        (name, call.saturating_sub(functional_names.contains(name).into()), output)
    };
    Ok(parse_references(&config["output_layers"])?.into_iter().map(renumber).collect())
}

/// Returns each call as the index of its layer, its own index and its arguments, in the order in which Keras runs them.
pub fn list_calls<'a>(layers: &[(&'a str, &'a Json)], outputs: &[SourceRef<'a>]) -> Vec<(usize, usize, &'a Json)> {
    let mut calls = Vec::new();
    for (layer, (_, json)) in layers.iter().enumerate() {
        calls.extend(get_elements(&json["inbound_nodes"]).iter().enumerate().map(|(index, node)| (layer, index, node)));
    }
    let producers =
        calls.iter().map(|&(layer, index, node)| ((layers[layer].0, index), list_producers(&list_tensors(node))));
    let ranks = rank_calls(&producers.collect(), &list_producers(outputs));
    calls.sort_by_key(|&(layer, index, _)| ranks.get(&(layers[layer].0, index)).copied());
    calls
}

/// Removes the masks of the tensors among the arguments `node` from `outputs_by_call`, as `MultiHeadAttention` does.
pub fn remove_input_masks<'a>(node: &'a Json, outputs_by_call: &mut CallOutputs<'a>) {
    for (layer, call, output) in list_tensors(node) {
        if let Some(tensor) = outputs_by_call.get_mut(&(layer, call)).and_then(|tensors| tensors.get_mut(output)) {
            tensor.mask = None;
        }
    }
}
