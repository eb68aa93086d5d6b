//! Imports TFLite (LiteRT) files.
//!
//! `model_def` parses the FlatBuffer, `subgraph_importer` walks its operators, and `converters` has the translation of
//! each. Quantization becomes explicit nodes around float32 operators; see `operands`.

mod constants;
mod converters;
mod flatbuffer;
mod flexbuffer;
mod model_def;
mod op_names;
mod operands;
mod operator_context;
mod options;
mod sparsity;
mod subgraph_importer;
mod tensor_def;

use super::LoadOptions;
use crate::executor::{GraphExecutor, fold_constants};
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::TensorSpec;
use flatbuffer::FlatBuffer;
use model_def::{ModelDef, NamedTensor, SubgraphDef, TfliteSignature};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use subgraph_importer::SubgraphImporter;
use tenrec_core::{Result, invalid};

/// Imports the TFLite file `bytes`, for the signature and the outputs in `options`.
pub fn import_tflite_model(runtime: &Arc<Runtime>, bytes: &[u8], options: &LoadOptions) -> Result<Model> {
    let file = FlatBuffer::new(bytes);
    let model = ModelDef::parse(&file)?;
    let signature = select_signature(&model.signatures, &options.signature)?;
    let subgraph_index = signature.map_or(0, |signature| signature.subgraph_index);
    let subgraph = model.get_subgraph(subgraph_index)?;
    file.reserve_memory(subgraph.inputs.len() + subgraph.outputs.len(), model_def::MAX_NAME_LEN)?;
    let inputs = name_tensors(subgraph, &subgraph.inputs, signature.map(|signature| &signature.inputs[..]));
    let mut outputs = name_tensors(subgraph, &subgraph.outputs, signature.map(|signature| &signature.outputs[..]));
    if !options.outputs.is_empty() {
        outputs = options.outputs.iter().map(|name| find_output(subgraph, &outputs, name)).collect::<Result<_>>()?;
    }
    let importer = SubgraphImporter::new(&model, runtime);
    let [input_indices, output_indices] =
        [&inputs, &outputs].map(|tensors| Vec::from_iter(tensors.iter().map(|&(_, index)| index)));
    let mut graph = importer.import_function(subgraph_index, &input_indices, &output_indices)?;
    let (initializers, mut summary) = importer.finish()?;
    let create_spec = |(name, index): NamedTensor| TensorSpec { name, ..subgraph.tensors[index].spec.clone() };
    [summary.inputs, summary.outputs] = [inputs, outputs].map(|tensors| tensors.into_iter().map(create_spec).collect());
    fold_constants(&mut graph, runtime);
    let state = Arc::default();
    for initializer in initializers.into_iter().filter(|_| summary.unsupported.is_empty()) {
        GraphExecutor::new(initializer, runtime.clone(), Arc::clone(&state))?.interpret(&[])?;
    }
    Ok(Model::new(GraphExecutor::new(graph, runtime.clone(), state)?, summary))
}

/// Returns the signature `key`. The default key falls back to the first signature, if there is one. The empty key
/// selects none, unless a signature has it.
fn select_signature<'a>(signatures: &'a [TfliteSignature], key: &str) -> Result<Option<&'a TfliteSignature>> {
    match signatures.iter().find(|signature| signature.key == key) {
        None if key == LoadOptions::default().signature => Ok(signatures.first()),
        None if !key.is_empty() => {
            let keys = Vec::from_iter(signatures.iter().map(|signature| &signature.key));
            Err(invalid!("expected a signature out of {keys:?}, got {key:?}"))
        }
        signature => Ok(signature),
    }
}

/// Returns the inputs or outputs `indices` of `subgraph` in their order, with the names that `signature_entries` has
/// for them, or else with their own.
fn name_tensors(
    subgraph: &SubgraphDef<'_>,
    indices: &[usize],
    signature_entries: Option<&[NamedTensor]>,
) -> Vec<NamedTensor> {
    let mut keys = FxHashMap::<usize, Vec<&String>>::default();
    for (key, index) in signature_entries.unwrap_or_default().iter().rev() {
        keys.entry(*index).or_default().push(key);
    }
    let name_tensor = |&index: &usize| {
        (keys.get_mut(&index).and_then(Vec::pop).unwrap_or(&subgraph.tensors[index].spec.name).clone(), index)
    };
    indices.iter().map(name_tensor).collect()
}

/// Returns the one of `outputs`, or else the tensor of `subgraph`, that has `name`.
fn find_output(subgraph: &SubgraphDef<'_>, outputs: &[NamedTensor], name: &str) -> Result<NamedTensor> {
    let index = outputs.iter().find(|(key, _)| key == name).map(|&(_, index)| index);
    let index = index.or_else(|| subgraph.tensors.iter().position(|tensor| tensor.spec.name == name));
    Ok((name.into(), index.ok_or_else(|| invalid!("the model has no output or tensor {name:?}"))?))
}
