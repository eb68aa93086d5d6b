//! Reads TF.js's files: a `model.json` and the weight shards next to it.

mod graph_json;
mod graph_model;
mod weights;

pub use graph_model::GraphModel;
pub use weights::decode_weights;

use super::files::read_file;
use super::json::{Json, get_elements, parse_json};
use super::keras::{is_keras3_config, translate_converter_output};
use super::layers::import_layers_model;
use super::tensor_data::Weights;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::runtime::Runtime;
use std::path::Path;
use std::sync::Arc;
use tenrec_core::invalid;

/// Loads the graph or layers model whose `model.json` is `path`. If `outputs` is not empty, it selects the outputs.
pub fn load_model(runtime: &Arc<Runtime>, path: &Path, outputs: &[String]) -> Result<Model> {
    let json = parse_json(&read_file(path)?).map_err(Error::file(path))?;
    let Some(topology) = json.get("modelTopology").filter(|topology| topology.is_object()) else {
        return Err(Error::file(path)(invalid!("it has no modelTopology, so it is not a TF.js model")));
    };
    let weights = weights::load_weights(runtime, &json["weightsManifest"], path)?;
    let model = match topology.get("node") {
        Some(_) => GraphModel::new(runtime, &json, &weights).and_then(|graph| graph.compile(&[], outputs)),
        None if is_keras3_config(topology) => import_keras3_model(runtime, &json, weights, outputs),
        None => import_layers_model(runtime, topology, &weights, outputs),
    };
    model.map_err(Error::file(path))
}

/// Imports the `model.json` `json` that TF.js's converter wrote for a Keras 3 model.
fn import_keras3_model(
    runtime: &Arc<Runtime>,
    json: &Json,
    mut weights: Weights,
    outputs: &[String],
) -> tenrec_core::Result<Model> {
    let specs =
        Vec::from_iter(get_elements(&json["weightsManifest"]).iter().flat_map(|group| get_elements(&group["weights"])));
    let translation = translate_converter_output(&json["modelTopology"], &specs)?;
    let rename = |(spec, name): (&&Json, String)| Some((name, weights.remove(spec["name"].as_str()?)?));
    let renamed = specs.iter().zip(translation.weight_names).filter_map(rename).collect();
    import_layers_model(runtime, &translation.topology, &renamed, outputs)
}
