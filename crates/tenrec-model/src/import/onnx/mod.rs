//! Reads ONNX models.

mod converters;
mod dependencies;
mod graph_importer;
mod onnx_op;
mod proto;
mod tensors;

use super::external_data::ExternalData;
use crate::executor::{GraphExecutor, fold_constants};
use crate::graph::rewrite_expansions;
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::{Format, Summary, TensorSpec};
use graph_importer::{CallFrame, OnnxImporter};
use prost::Message;
use prost::bytes::Buf;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use tenrec_core::{Result, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tensors::{TensorDecoder, decode_dtype};

/// Loads the serialized `ModelProto` in `source`. If `outputs` is not empty, it names the values to compute.
pub fn load_model(
    runtime: &Arc<Runtime>,
    source: &mut dyn Buf,
    external_data: &dyn ExternalData,
    outputs: &[String],
) -> Result<Model> {
    let model = proto::OnnxModel::decode(source)
        .map_err(|cause| invalid!("it is a truncated or corrupt ONNX model: {cause}"))?;
    let graph = model.graph.as_ref().ok_or_else(|| invalid!("it has no graph, so it is not an ONNX model"))?;
    let mut summary = Summary::new(Format::Onnx);
    // An input that has an initializer is a weight.
    let weight_names: FxHashSet<_> = graph.initializers.iter().map(|tensor| &tensor.fields.name).collect();
    let inputs = Vec::from_iter(graph.inputs.iter().filter(|input| !weight_names.contains(&input.name)));
    summary.inputs = inputs.iter().map(|input| declare_tensor(input, &mut summary)).collect();
    let outputs = match outputs {
        [] => Vec::from_iter(graph.outputs.iter().map(|output| output.name.as_str())),
        _ => outputs.iter().map(String::as_str).collect(),
    };
    let declare_output = |name: &&str| match graph.outputs.iter().find(|output| output.name == *name) {
        Some(output) => declare_tensor(output, &mut summary),
        None => TensorSpec { name: (*name).into(), dtype: None, shape: None },
    };
    summary.outputs = outputs.iter().map(declare_output).collect();
    let inputs = Vec::from_iter(inputs.iter().map(|input| input.name.as_str()));
    let importer = OnnxImporter::new(&model, TensorDecoder { builder: runtime, external_data }, &mut summary);
    let mut graph = importer.import_main_graph(graph, &inputs, &outputs, CallFrame::new(&model.opsets))?;
    // Folding frees each weight that it replaces, unless the file's structure still holds it.
    drop(model);
    rewrite_expansions(&mut graph);
    fold_constants(&mut graph, runtime);
    Ok(Model::new(GraphExecutor::new(graph, runtime.clone(), Arc::default())?, summary))
}

/// Returns the declaration of an input or an output, and adds its dimension names or unsupported type to `summary`.
fn declare_tensor(info: &proto::ValueInfo, summary: &mut Summary) -> TensorSpec {
    let mut spec = TensorSpec { name: info.name.clone(), dtype: None, shape: None };
    let Some(value_type) = &info.value_type else { return spec };
    let Some(tensor) = &value_type.tensor else {
        summary.unsupported.insert(format!("the input or output {:?}, which is not a tensor", info.name));
        return spec;
    };
    match decode_dtype(tensor.dtype_code.into()) {
        Ok(dtype) => spec.dtype = Some(dtype),
        Err(_) if tensor.dtype_code == 0 => {}
        Err(error) => _ = summary.unsupported.insert(error.to_string()),
    }
    if let Some(proto::OnnxShape { dims }) = &tensor.shape {
        spec.shape = Some(dims.iter().map(|dim| dim.size?.try_into().ok()).collect());
        let names = dims.iter().map(|dim| dim.name.clone().filter(|name| !name.is_empty()));
        summary.dim_names.insert(info.name.clone(), names.collect());
    }
    spec
}

/// Decodes a serialized ONNX `TensorProto`, such as the `.pb` files of ONNX's test data.
pub fn decode_onnx_tensor(builder: &GraphBuilder, mut bytes: &[u8], external_data: &dyn ExternalData) -> Result<Value> {
    let tensor = proto::OnnxTensor::decode(&mut bytes as &mut dyn Buf);
    let tensor = tensor.map_err(|cause| invalid!("it is a truncated or corrupt ONNX tensor: {cause}"))?;
    TensorDecoder { builder, external_data }.decode_dense(&tensor)
}
