//! Imports TensorFlow SavedModels.

mod assets;
mod checkpoint;
mod graph_proto;
mod partitions;
mod proto;
mod tensors;

use super::files::read_file;
use super::tensorflow::dtypes::{find_dtype, get_type_name};
use super::tensorflow::{GraphEndpoint, GraphSession, get_node_name};
use crate::error::{Error, Result};
use crate::graph::Checkpoint;
use crate::model::Model;
use crate::runtime::Runtime;
use crate::summary::{Format, Summary, TensorSpec, to_partial_shape};
use proto::decode_message;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tenrec_core::{invalid, unsupported};
use tenrec_engine::Value;

/// The file in a SavedModel's directory that holds its graphs.
pub const GRAPH_FILE_NAME: &str = "saved_model.pb";
/// The signature that names the main op, which initializes the tables.
const MAIN_OP_SIGNATURE: &str = "__saved_model_init_op";
/// The collections that name the main op in TensorFlow 1.
const MAIN_OP_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];
/// The collection of the initializer of each table, which TensorFlow runs if there is no main op.
const TABLE_INITIALIZER_COLLECTION: &str = "table_initializer";

/// The description of one of the graphs in a SavedModel.
#[derive(Clone, Debug)]
pub struct MetaGraph {
    /// The tags that select it.
    pub tags: Vec<String>,
    /// Its signatures, by key.
    pub signatures: BTreeMap<String, Signature>,
}

/// The inputs and outputs of a function in a SavedModel, each sorted by key.
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub struct Signature {
    pub inputs: Vec<SignatureTensor>,
    pub outputs: Vec<SignatureTensor>,
}

/// An input or an output of a [`Signature`].
#[derive(Clone, Debug)]
pub struct SignatureTensor {
    /// Its key in the signature, its dtype and its shape.
    pub spec: TensorSpec,
    /// Its name in the graph. It is empty for a sparse or ragged tensor.
    pub tensor_name: String,
    /// The name of its dtype in TensorFlow, such as `DT_FLOAT`.
    pub tf_dtype: &'static str,
}

impl SignatureTensor {
    fn from_proto((key, info): (&String, &proto::TensorInfo)) -> SignatureTensor {
        let tf_dtype = get_type_name(info.dtype);
        let shape = info.shape.as_ref().and_then(proto::Shape::get_dims).map(|dims| to_partial_shape(&dims));
        let spec = TensorSpec { name: key.clone(), dtype: find_dtype(tf_dtype), shape };
        SignatureTensor { spec, tensor_name: info.name.clone(), tf_dtype }
    }

    fn to_endpoint(&self) -> tenrec_core::Result<GraphEndpoint> {
        match self.tensor_name.as_str() {
            "" => Err(unsupported!("{:?} is sparse or ragged, which is not supported", self.spec.name)),
            tensor => Ok(GraphEndpoint { spec: self.spec.clone(), tensor_name: tensor.into() }),
        }
    }
}

impl MetaGraph {
    /// Describes the graphs of the SavedModel in `directory`, without loading them.
    pub fn list(directory: &Path) -> Result<Vec<MetaGraph>> {
        Ok(read_meta_graphs(&directory.join(GRAPH_FILE_NAME))?.iter().map(MetaGraph::from_proto).collect())
    }

    fn from_proto(graph: &proto::MetaGraphProto) -> MetaGraph {
        let convert_signature = |(key, signature): (&String, &proto::SignatureProto)| {
            let [inputs, outputs] = [&signature.inputs, &signature.outputs]
                .map(|tensors| tensors.iter().map(SignatureTensor::from_proto).collect());
            (key.clone(), Signature { inputs, outputs })
        };
        let signatures = graph.signatures.iter().filter(|(key, _)| *key != MAIN_OP_SIGNATURE).map(convert_signature);
        MetaGraph { tags: graph.info.tags.clone(), signatures: signatures.collect() }
    }
}

fn read_meta_graphs(path: &Path) -> Result<Vec<proto::MetaGraphProto>> {
    Ok(decode_message::<proto::SavedModelProto>(read_file(path)?.into()).map_err(Error::file(path))?.meta_graphs)
}

/// One graph of a SavedModel, with its variables restored. The models of its signatures share them.
pub struct SavedModel {
    path: PathBuf,
    session: GraphSession,
    signatures: BTreeMap<String, Signature>,
    summary: Summary,
}

impl SavedModel {
    /// Loads the graph whose set of tags equals `tags` from `directory`.
    pub fn open(runtime: &Arc<Runtime>, directory: &Path, tags: &[String]) -> Result<SavedModel> {
        let path = directory.join(GRAPH_FILE_NAME);
        let meta_graphs = read_meta_graphs(&path)?;
        let has_tags =
            |meta: &&proto::MetaGraphProto| BTreeSet::from_iter(&meta.info.tags) == BTreeSet::from_iter(tags);
        let Some(meta_graph) = meta_graphs.iter().find(has_tags) else {
            let available = Vec::from_iter(meta_graphs.iter().map(|meta| &meta.info.tags));
            return Err(Error::file(&path)(invalid!("it has no graph with tags {tags:?}, only {available:?}")));
        };
        let graph =
            decode_message(meta_graph.graph.clone()).and_then(|graph| graph_proto::convert_graph(runtime, graph));
        let mut graph = graph.map_err(Error::file(&path))?;
        assets::bind_assets(&path, meta_graph, &mut graph)?;
        let index_path = directory.join("variables").join("variables.index");
        let has_variables = graph.body.nodes.iter().any(|node| node.op().starts_with("Var"));
        let has_checkpoint = meta_graph.saver.is_some() && (has_variables || index_path.exists());
        let checkpoint = has_checkpoint.then(|| checkpoint::load_checkpoint(runtime, &index_path)).transpose()?;
        let session = GraphSession { graph, runtime: runtime.clone(), state: Arc::default() };
        let summary = initialize_state(&session, meta_graph, checkpoint).map_err(Error::file(&path))?;
        Ok(SavedModel { path, session, signatures: MetaGraph::from_proto(meta_graph).signatures, summary })
    }

    /// Compiles the signature with the key `signature`. If `outputs` is not empty, it replaces the signature's outputs.
    pub fn compile(&self, signature: &str, outputs: &[String]) -> Result<Model> {
        let compile_signature = || {
            let available = Vec::from_iter(self.signatures.keys());
            let found = self.signatures.get(signature);
            let found = found.ok_or_else(|| invalid!("it has no signature {signature:?}, only {available:?}"))?;
            let [inputs, own_outputs] = [&found.inputs, &found.outputs].map(|tensors| {
                tensors.iter().map(SignatureTensor::to_endpoint).collect::<tenrec_core::Result<Vec<_>>>()
            });
            self.session.compile(
                &inputs?,
                &self.session.select_endpoints(&own_outputs?, outputs)?,
                self.summary.clone(),
            )
        };
        compile_signature().map_err(Error::file(&self.path))
    }
}

/// Runs the graph's own ops that restore its variables from `checkpoint` and initialize its tables.
fn initialize_state(
    session: &GraphSession,
    meta_graph: &proto::MetaGraphProto,
    checkpoint: Option<Checkpoint>,
) -> tenrec_core::Result<Summary> {
    let mut summary = Summary::new(Format::SavedModel);
    let mut run_op = |op: &str, feeds: &[(&str, Value)], checkpoint| {
        session.run_initializer(feeds, &[&format!("^{}", get_node_name(op))], checkpoint, &mut summary)
    };
    if let Some((saver, checkpoint)) = meta_graph.saver.as_ref().zip(checkpoint) {
        let unused_path = Value::from_strings(vec![Arc::default()], &[])?;
        run_op(&saver.restore_op, &[(&saver.filename_tensor, unused_path)], Some(Arc::new(checkpoint)))?;
    }
    for op in find_table_initializers(meta_graph) {
        run_op(op, &[], None)?;
    }
    summary.count_weights(&session.state.collect_tensors());
    Ok(summary)
}

/// Returns the name of the main op or, if there is none, the name of each table's own initializer.
fn find_table_initializers(meta_graph: &proto::MetaGraphProto) -> Vec<&String> {
    let get_collection =
        |key| meta_graph.collections.get(key).into_iter().flat_map(|collection| &collection.nodes.names);
    let signature = meta_graph.signatures.get(MAIN_OP_SIGNATURE);
    let main_ops = signature.into_iter().flat_map(|signature| signature.outputs.values()).map(|output| &output.name);
    let main_ops = Vec::from_iter(main_ops.chain(MAIN_OP_COLLECTIONS.into_iter().flat_map(get_collection)));
    if main_ops.is_empty() { get_collection(TABLE_INITIALIZER_COLLECTION).collect() } else { main_ops }
}
