//! A TensorFlow graph with its state, from which models are compiled.

use super::graph_def::GraphDef;
use super::graph_importer::GraphImporter;
use crate::executor::{GraphExecutor, RuntimeValue, State};
use crate::graph::Checkpoint;
use crate::import::attributes::AttributeReader;
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::{Summary, TensorSpec, to_partial_shape};
use std::sync::Arc;
use tenrec_core::{Result, ensure, invalid};
use tenrec_engine::Value;

/// An input or an output of a model.
#[derive(Clone)]
pub struct GraphEndpoint {
    pub spec: TensorSpec,
    /// The reference to its tensor in the graph.
    pub tensor_name: String,
}

/// A graph, and the variables and tables that the models compiled from it share.
pub struct GraphSession {
    pub graph: GraphDef,
    pub runtime: Arc<Runtime>,
    pub state: Arc<State>,
}

impl GraphSession {
    /// Returns the endpoint in `signature` with the key `name`, or else the tensor of the graph with that name.
    pub fn find_endpoint(&self, signature: &[GraphEndpoint], name: &str) -> Result<GraphEndpoint> {
        let keys = [name, name.strip_suffix(":0").unwrap_or(name)];
        if let Some(endpoint) = signature.iter().find(|endpoint| keys.contains(&endpoint.spec.name.as_str())) {
            return Ok(endpoint.clone());
        }
        let node =
            self.graph.body.find_node(name).ok_or_else(|| invalid!("there is no input, output or node {name:?}"))?;
        let mut spec = TensorSpec { name: name.into(), dtype: None, shape: None };
        if node.op().starts_with("Placeholder") {
            let attributes = AttributeReader::new(&node.attributes);
            spec.dtype = self.graph.dialect.read_dtype(&attributes, "dtype").ok().flatten();
            spec.shape = attributes.get::<Vec<i64>>("shape").ok().map(|dims| to_partial_shape(&dims));
        }
        Ok(GraphEndpoint { spec, tensor_name: name.into() })
    }

    /// [Finds](GraphSession::find_endpoint) each of `names`, or returns all of `signature` if there are none.
    pub fn select_endpoints(&self, signature: &[GraphEndpoint], names: &[String]) -> Result<Vec<GraphEndpoint>> {
        match names {
            [] => Ok(signature.to_vec()),
            _ => names.iter().map(|name| self.find_endpoint(signature, name)).collect(),
        }
    }

    /// Compiles the function from `inputs` to `outputs`, and adds its endpoints and ops to `summary`.
    pub fn compile(&self, inputs: &[GraphEndpoint], outputs: &[GraphEndpoint], mut summary: Summary) -> Result<Model> {
        let [feeds, fetches] = [inputs, outputs]
            .map(|endpoints| Vec::from_iter(endpoints.iter().map(|endpoint| endpoint.tensor_name.as_str())));
        let executor = self.create_executor(&feeds, &fetches, None, &mut summary)?;
        ensure!(!outputs.is_empty(), "the graph has no outputs");
        [summary.inputs, summary.outputs] =
            [inputs, outputs].map(|endpoints| endpoints.iter().map(|endpoint| endpoint.spec.clone()).collect());
        Ok(Model::new(executor, summary))
    }

    /// Computes `fetches` once, to initialize state. Restore ops read `checkpoint`. If an op is unsupported, it is
    /// added to `summary`, and nothing runs or is returned.
    pub fn run_initializer(
        &self,
        feeds: &[(&str, Value)],
        fetches: &[&str],
        checkpoint: Option<Arc<Checkpoint>>,
        summary: &mut Summary,
    ) -> Result<Vec<RuntimeValue>> {
        let (names, tensors): (Vec<_>, Vec<_>) = feeds.iter().cloned().unzip();
        let mut own_summary = Summary::new(summary.format);
        let executor = self.create_executor(&names, fetches, checkpoint, &mut own_summary)?;
        let is_supported = own_summary.unsupported.is_empty();
        summary.unsupported.append(&mut own_summary.unsupported);
        Ok(if is_supported { executor.interpret(&tensors)?.into_vec() } else { Vec::new() })
    }

    fn create_executor(
        &self,
        feeds: &[&str],
        fetches: &[&str],
        checkpoint: Option<Arc<Checkpoint>>,
        summary: &mut Summary,
    ) -> Result<GraphExecutor> {
        let graph = GraphImporter::new(&self.graph, &self.runtime, checkpoint, summary).import_graph(feeds, fetches)?;
        GraphExecutor::new(graph, self.runtime.clone(), self.state.clone())
    }
}
