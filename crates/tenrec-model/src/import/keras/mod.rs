//! Translates Keras 3 models to TF.js's layers format, which both TF.js and the layers importer then load.
//!
//! A layer keeps its class if TF.js computes the same under that name. Any other becomes an *extension class*, whose
//! name starts with `Keras>`. Masks and call arguments, which TF.js does not pass on as Keras does, become inputs and
//! config keys.

mod budget;
mod call;
mod call_order;
mod container;
mod functional;
mod hdf5;
mod layer_spec;
mod model;
mod network;
mod operation;
mod serialization;
mod source_graph;
mod tensor;
mod translators;
mod weights;

use super::file_format::{FileFormat, detect_file_format};
use super::json::{Json, get_elements, get_string, parse_json};
use super::layers::import_layers_model;
use super::tensor_data::{Weights, decode_tensor};
use crate::model::Model;
use crate::runtime::Runtime;
use container::{KerasFile, read_archive, read_hdf5_model};
use model::ModelTranslator;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;
use tenrec_core::{DType, Result, invalid, shape};
use weights::{StoredWeight, WeightBinder, WeightLayout};

/// A model in TF.js's layers format.
pub struct Translation {
    pub topology: Json,
    /// The new name of each weight.
    pub weight_names: Vec<String>,
    /// The class of each layer that a program must implement, by the layer's name. It is `None` for a model of Keras 2
    /// or TF.js, which needs no translation.
    custom_layers: Option<BTreeMap<String, String>>,
}

/// Whether the model config or `modelTopology` `json` is Keras 3's. No other has these keys.
pub fn is_keras3_config(json: &Json) -> bool {
    match json {
        Json::Array(elements) => elements.iter().any(is_keras3_config),
        Json::Object(entries) => {
            let is_input = json["class_name"] == "InputLayer" && json["config"].get("batch_shape").is_some();
            is_input || entries.contains_key("keras_history") || entries.values().any(is_keras3_config)
        }
        _ => false,
    }
}

fn translate_config(
    config: &Json,
    version: &str,
    weights: &[StoredWeight],
    layout: WeightLayout,
) -> Result<Translation> {
    if layout == WeightLayout::Named && !version.starts_with('3') && !is_keras3_config(config) {
        // TF.js's format is that of Keras 2.
        let weight_names = weights.iter().map(|weight| weight.path.clone()).collect();
        return Ok(Translation { topology: config.clone(), weight_names, custom_layers: None });
    }
    let mut translator = ModelTranslator::new(WeightBinder::new(weights, layout)?, version);
    let topology = translator.translate_root(config)?;
    Ok(Translation {
        topology,
        weight_names: translator.binder.finish()?,
        custom_layers: Some(translator.custom_layers),
    })
}

/// Translates the `modelTopology` that TF.js's converter wrote, with the manifest entries `weight_specs`.
pub fn translate_converter_output(topology: &Json, weight_specs: &[&Json]) -> Result<Translation> {
    let parse_spec = |spec: &&Json| {
        let shape = source_graph::parse_shape(&spec["shape"]).and_then(|dims| dims.into_iter().collect());
        Ok(StoredWeight {
            path: get_string(spec, "name")?.into(),
            group: String::new(),
            shape: shape.ok_or_else(|| invalid!("expected a list of sizes for the shape of {}", spec["name"]))?,
            dtype: if spec["dtype"] == "int32" { DType::Int32 } else { DType::Float32 },
        })
    };
    let weights = weight_specs.iter().map(parse_spec).collect::<Result<Vec<_>>>()?;
    let mut config = topology.get("model_config").unwrap_or(topology).clone();
    serialization::unwrap_sequences(&mut config);
    translate_config(&config, topology["keras_version"].as_str().unwrap_or_default(), &weights, WeightLayout::Named)
}

fn translate_file(bytes: &[u8]) -> Result<(KerasFile, Translation)> {
    let file = match detect_file_format(bytes) {
        Some(FileFormat::Zip) => read_archive(bytes),
        Some(FileFormat::Hdf5) => read_hdf5_model(bytes),
        format => {
            let actual =
                format.map_or("a file that is empty, corrupt or of an unknown format", FileFormat::description);
            Err(invalid!("expected a .keras archive or an HDF5 file, got {actual}"))
        }
    }?;
    let translation = translate_config(&file.model_config, &file.keras_version, &file.weights, file.layout)?;
    Ok((file, translation))
}

/// Translates a Keras model for TF.js, and returns a JSON object and the data of the weights. The object has TF.js's
/// `modelTopology` and `weightSpecs`, and `customLayers`, which maps the name of each custom layer to its class, or is
/// null if the model is not Keras 3's and is returned unchanged.
///
/// `bytes` are a `.keras` or `.h5` file, or a JSON object with the `modelTopology` and the `weightSpecs` that TF.js's
/// converter wrote. For that object the returned data is empty, and the weights keep their order.
pub fn translate_keras(bytes: &[u8]) -> Result<(String, Vec<u8>)> {
    let (translation, mut specs, weight_data) = if bytes.starts_with(b"{\"modelTopology\"") {
        let json = parse_json(bytes)?;
        let specs = get_elements(&json["weightSpecs"]);
        (translate_converter_output(&json["modelTopology"], &Vec::from_iter(specs))?, specs.to_vec(), Vec::new())
    } else {
        let (file, translation) = translate_file(bytes)?;
        let create_spec = |weight: &StoredWeight| json!({ "shape": weight.shape, "dtype": weight.dtype.name() });
        (translation, file.weights.iter().map(create_spec).collect(), file.weight_data)
    };
    let Translation { topology, weight_names, custom_layers } = translation;
    specs.iter_mut().zip(weight_names).for_each(|(spec, name)| spec["name"] = name.into());
    let json = json!({ "modelTopology": topology, "weightSpecs": specs, "customLayers": custom_layers });
    Ok((json.to_string(), weight_data))
}

/// Imports the `.keras` or `.h5` file `bytes`. If `outputs` names layers, their outputs replace the model's own.
pub fn import_keras_model(runtime: &Arc<Runtime>, bytes: &[u8], outputs: &[String]) -> Result<Model> {
    let (file, translation) = translate_file(bytes)?;
    let (mut weights, mut remaining) = (Weights::default(), &file.weight_data[..]);
    for (StoredWeight { shape, dtype, .. }, name) in file.weights.iter().zip(translation.weight_names) {
        let data;
        (data, remaining) = remaining.split_at(shape::size(shape) * dtype.size_bytes());
        weights.insert(name, decode_tensor(runtime, data, shape, *dtype)?);
    }
    import_layers_model(runtime, &translation.topology, &weights, outputs)
}
