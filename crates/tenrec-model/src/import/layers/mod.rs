//! Imports TF.js layers models for inference. Each call of a layer expands to operators of the model graph.

mod cells;
mod config;
mod convolution;
mod core_layers;
mod extensions;
mod layer;
mod merge;
mod network;
mod recurrent;
mod spatial;
mod topology;
mod weight_scope;

pub use config::TRAINING_KEY_SUFFIXES;
pub use layer::KERAS_CLASS_PREFIX;
pub use network::is_built_in_class;
pub use spatial::split_spatial_class;
pub use topology::MODEL_CLASSES;
pub use weight_scope::WeightScope;

use super::json::Json;
use super::tensor_data::Weights;
use crate::executor::GraphExecutor;
use crate::graph::{IdAllocator, NodeEmitter};
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::{Format, Summary};
use layer::{ImportState, LayerDef, LayerTensor};
use std::sync::Arc;
use tenrec_core::Result;
use topology::Topology;

/// Imports `topology`, which is a `modelTopology`. If `outputs` names layers, their outputs replace the model's own.
pub fn import_layers_model(
    runtime: &Arc<Runtime>,
    topology: &Json,
    weights: &Weights,
    outputs: &[String],
) -> Result<Model> {
    let mut summary = Summary::new(Format::Layers);
    summary.count_weights(weights.values());
    let state = ImportState { builder: runtime, weights, ids: IdAllocator::default(), summary: summary.into() };
    let model = LayerDef::new_root(&state, topology.get("model_config").unwrap_or(topology))?;
    let topology = Topology::parse(&model, outputs)?;
    let emitter = NodeEmitter::new(&state.ids, model.create_origin(), &[]);
    let graph = emitter.build_graph(topology.input_specs.len(), |emitter, inputs| {
        let inputs = Vec::from_iter(inputs.iter().copied().map(LayerTensor::unmasked));
        Ok(network::import_network(&topology, emitter, &inputs)?.iter().map(|output| output.value).collect())
    })?;
    let (inputs, outputs) = (topology.input_specs, topology.output_specs);
    let summary = Summary { inputs, outputs, ..state.summary.borrow().clone() };
    Ok(Model::new(GraphExecutor::new(graph, runtime.clone(), Arc::default())?, summary))
}
