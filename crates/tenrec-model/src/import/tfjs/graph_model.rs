//! Imports TF.js graph models.

use super::graph_json::{parse_graph, parse_shape};
use crate::executor::RuntimeValue;
use crate::graph::{Operator, ResourceOp};
use crate::import::json::{Json, get_entries, get_string, parse_json};
use crate::import::tensor_data::Weights;
use crate::import::tensorflow::dtypes::find_dtype;
use crate::import::tensorflow::{Dialect, GraphEndpoint, GraphSession, NodeDef, get_node_name};
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::{Format, Summary, TensorSpec};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use tenrec_core::{Result, invalid};
use tenrec_engine::Value;

/// A TF.js graph model, from which the function between any of its tensors can be compiled.
pub struct GraphModel {
    session: GraphSession,
    inputs: Vec<GraphEndpoint>,
    outputs: Vec<GraphEndpoint>,
    summary: Summary,
}

impl GraphModel {
    /// Parses `json`, the text of a `model.json`. It uses `weights` and ignores the weights manifest.
    pub fn parse(
        runtime: &Arc<Runtime>,
        json: &str,
        weights: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<Self> {
        GraphModel::new(runtime, &parse_json(json.as_bytes())?, &weights.into_iter().collect())
    }

    pub(super) fn new(runtime: &Arc<Runtime>, json: &Json, weights: &Weights) -> Result<GraphModel> {
        let (mut summary, state) = (Summary::new(Format::Graph), Arc::default());
        summary.count_weights(weights.values());
        let create_session = |key: &str| {
            parse_graph(&json[key], weights).map(|graph| GraphSession {
                graph,
                runtime: runtime.clone(),
                state: Arc::clone(&state),
            })
        };
        let mut session = create_session("modelTopology")?;
        let signature = json["userDefinedMetadata"].get("signature").unwrap_or(&json["signature"]);
        let resources =
            run_initializer(&create_session("modelInitializer")?, &json["initializerSignature"], &mut summary)?;
        bind_captured_inputs(&mut session, &signature["inputs"], &resources)?;
        let mut inputs = parse_endpoints(&session, &signature["inputs"])?;
        if inputs.is_empty() {
            inputs = filter_nodes(&session, |node| node.op() == "Placeholder" && node.bound_value.is_none())?;
        }
        let mut outputs = parse_endpoints(&session, &signature["outputs"])?;
        if outputs.is_empty() {
            outputs = find_sink_nodes(&session)?;
            outputs
                .retain(|sink| session.graph.body.find_node(&sink.tensor_name).is_some_and(|node| node.op() != "NoOp"));
        }
        if outputs.is_empty() {
            // Every node has a consumer, so compiling all of them reports a cycle.
            outputs = filter_nodes(&session, |_| true)?;
        }
        Ok(GraphModel { session, inputs, outputs, summary })
    }

    /// Compiles the function from `inputs` to `outputs`. Each is a key of the signature or a tensor of the graph, and
    /// an empty list selects the model's own.
    pub fn compile(&self, inputs: &[String], outputs: &[String]) -> Result<Model> {
        let inputs = self.session.select_endpoints(&self.inputs, inputs)?;
        self.session.compile(&inputs, &self.session.select_endpoints(&self.outputs, outputs)?, self.summary.clone())
    }
}

/// Runs the graph that initializes the tables. Returns the `resourceId` of each output in `signature`, and an operator
/// that produces its value.
fn run_initializer<'a>(
    initializer: &GraphSession,
    signature: &'a Json,
    summary: &mut Summary,
) -> Result<Vec<(&'a Json, Operator)>> {
    let outputs = Vec::from_iter(get_entries(&signature["outputs"]).map(|(_, output)| output));
    let targets = Vec::from_iter(find_sink_nodes(initializer)?.iter().map(|sink| format!("^{}", sink.tensor_name)));
    let fetches =
        outputs.iter().map(|output| get_string(output, "name")).chain(targets.iter().map(|name| Ok(&name[..])));
    let mut values =
        initializer.run_initializer(&[], &fetches.collect::<Result<Vec<_>>>()?, None, summary)?.into_iter();
    let mut create_operator = || match values.next().unwrap_or_default() {
        RuntimeValue::Resource(name) => ResourceOp::Handle(name).into(),
        value => value.as_tensor().cloned().into(),
    };
    Ok(outputs.into_iter().map(|output| (&output["resourceId"], create_operator())).collect())
}

/// Whether the signature entry `input` is bound to an output of the initializer.
fn is_captured(input: &Json) -> bool {
    !input["resourceId"].is_null()
}

fn bind_captured_inputs(session: &mut GraphSession, inputs: &Json, resources: &[(&Json, Operator)]) -> Result<()> {
    for (key, input) in get_entries(inputs).filter(|(_, input)| is_captured(input)) {
        let resource = resources.iter().find(|(id, _)| **id == input["resourceId"]);
        let (_, operator) = resource.ok_or_else(|| invalid!("the initializer has no output for input {key:?}"))?;
        if let Some(index) = session.graph.body.find_index(get_string(input, "name")?) {
            session.graph.body.nodes[index].bound_value = Some(operator.clone());
        }
    }
    Ok(())
}

/// Parses the inputs or the outputs of a signature. As in TF.js, an entry that names no node is skipped, and a
/// placeholder's own dtype and shape override the entry's.
fn parse_endpoints(session: &GraphSession, entries: &Json) -> Result<Vec<GraphEndpoint>> {
    let mut endpoints = Vec::new();
    for (key, entry) in get_entries(entries).filter(|(_, entry)| !is_captured(entry)) {
        let Ok(GraphEndpoint { spec, tensor_name }) = session.find_endpoint(&[], get_string(entry, "name")?) else {
            continue;
        };
        let is_placeholder = spec.dtype.is_some();
        let dtype = spec.dtype.or_else(|| Some(Dialect::TfJs.map_dtype(find_dtype(entry["dtype"].as_str()?)?)));
        let shape = if is_placeholder { spec.shape } else { parse_shape(&entry["tensorShape"]) };
        let name = key.strip_suffix(":0").unwrap_or(key).into();
        endpoints.push(GraphEndpoint { spec: TensorSpec { name, dtype, shape }, tensor_name });
    }
    Ok(endpoints)
}

fn filter_nodes(session: &GraphSession, predicate: impl Fn(&NodeDef) -> bool) -> Result<Vec<GraphEndpoint>> {
    let nodes = session.graph.body.nodes.iter().filter(|node| predicate(node));
    nodes.map(|node| session.find_endpoint(&[], &node.origin.name)).collect()
}

/// Returns the nodes that have no consumer.
fn find_sink_nodes(session: &GraphSession) -> Result<Vec<GraphEndpoint>> {
    let inputs = session.graph.body.nodes.iter().flat_map(|node| &node.inputs);
    let consumed: FxHashSet<_> = inputs.map(|input| get_node_name(input)).collect();
    filter_nodes(session, |node| !consumed.contains(node.origin.name.as_str()))
}
