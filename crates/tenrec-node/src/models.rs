//! The model calls that only the addon has: those that use threads, the file system or TensorFlow's graphs. The others
//! are in `tenrec-bridge`. `js/addon.ts` describes them.

use crate::context::Context;
use crate::session::NodeSession;
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;
use std::path::Path;
use tenrec_bridge::{Handle, to_core_error};
use tenrec_core::{Shape, invalid};
use tenrec_engine::Value;
use tenrec_model::{GraphModel, MetaGraph, SavedModel, SignatureTensor, to_tfjs_dtype};

/// The estimated duration of loading or running a model. It selects the thread pool for long tasks.
const UNKNOWN_DURATION_NS: f64 = f64::INFINITY;

/// A tensor of the session, with the shape to view it with.
#[napi(object)]
pub struct TensorHandle {
    pub handle: Handle,
    pub shape: Vec<u32>,
    pub dtype: String,
}

/// A meta graph of a SavedModel, with the variables that its signatures share.
#[napi]
pub struct SavedGraph {
    context: Context,
    /// `None` after `dispose`.
    graph: Option<SavedModel>,
}

#[napi]
impl SavedGraph {
    #[napi]
    pub fn compile(&self, signature: String) -> Result<Handle> {
        self.context.with_session(|session| {
            let graph = self.graph.as_ref().ok_or_else(|| invalid!("the model is disposed"))?;
            session.insert_model(graph.compile(&signature, &[]).map_err(to_core_error)?)
        })
    }

    #[napi]
    pub fn dispose(&mut self) {
        self.graph = None;
    }
}

#[napi]
impl NodeSession {
    #[napi]
    pub fn run_task<'env>(&self, env: &'env Env, task: Handle) -> Result<Object<'env>> {
        let (task, context) = (self.context.with_session(|session| session.take_task(task))?, self.context.clone());
        self.context.spawn_promise(
            env,
            UNKNOWN_DURATION_NS,
            || task.run(),
            move |_, task| {
                let task = task?;
                context.with_session(|session| Ok(session.insert_task(task)))
            },
        )
    }

    #[napi]
    pub fn share_model(&self, owner: &NodeSession, model: Handle) -> Result<Handle> {
        let model = owner.context.with_session(|session| session.get_model(model).cloned())?;
        self.context.with_session(|session| session.insert_model(model.with_runtime(&session.get_model_runtime())))
    }

    #[napi]
    pub fn decode_weights(&self, specs: String, data: &[u8]) -> Result<Vec<TensorHandle>> {
        self.context.with_session(|session| {
            let weights = tenrec_model::decode_weights(session.engine(), &specs, data)?;
            let insert_value = |value: Value| TensorHandle {
                shape: value.shape().iter().map(|&dim| dim as u32).collect(),
                dtype: value.dtype().name().into(),
                handle: session.insert_value(value),
            };
            Ok(weights.into_iter().map(insert_value).collect())
        })
    }

    #[napi]
    pub fn compile_graph(
        &self,
        json: String,
        weight_names: Vec<String>,
        weights: Vec<TensorHandle>,
        inputs: Vec<String>,
        outputs: Vec<String>,
    ) -> Result<Handle> {
        self.context.with_session(|session| {
            let schedule_weight = |TensorHandle { handle, shape, .. }| {
                let shape = Shape::from_iter(shape.into_iter().map(|dim| dim as usize));
                let weight = session.get_value(handle)?.reshape(&shape)?;
                session.engine().schedule(&weight).map(|_| weight)
            };
            let weights = weights.into_iter().map(schedule_weight).collect::<tenrec_core::Result<Vec<_>>>()?;
            let graph = GraphModel::parse(&session.get_model_runtime(), &json, weight_names.into_iter().zip(weights));
            session.insert_model(graph.and_then(|graph| graph.compile(&inputs, &outputs))?)
        })
    }

    #[napi]
    pub fn open_saved_model<'env>(&self, env: &'env Env, path: String, tags: Vec<String>) -> Result<Object<'env>> {
        let context = self.context.clone();
        let runtime = context.with_session(|session| Ok(session.get_model_runtime()))?;
        let work = move || SavedModel::open(&runtime, Path::new(&path), &tags).map_err(to_core_error);
        self.context
            .spawn_promise(env, UNKNOWN_DURATION_NS, work, |_, graph| Ok(SavedGraph { context, graph: Some(graph?) }))
    }

    #[napi]
    pub fn list_meta_graphs<'env>(&self, env: &'env Env, path: String) -> Result<Object<'env>> {
        let work = move || MetaGraph::list(Path::new(&path)).map_err(to_core_error);
        self.context.spawn_promise(env, UNKNOWN_DURATION_NS, work, |_, graphs| {
            Ok(Vec::from_iter(graphs?.into_iter().map(to_graph_info)))
        })
    }
}

#[napi(object, object_from_js = false)]
pub struct TensorInfo {
    pub key: String,
    pub name: String,
    pub dtype: Option<&'static str>,
    pub tf_dtype: &'static str,
    pub shape: Vec<i64>,
}

#[napi(object, object_from_js = false)]
pub struct SignatureInfo {
    pub name: String,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
}

#[napi(object, object_from_js = false)]
pub struct GraphInfo {
    pub tags: Vec<String>,
    pub signatures: Vec<SignatureInfo>,
}

fn to_graph_info(MetaGraph { tags, signatures }: MetaGraph) -> GraphInfo {
    let to_tensor_info = |SignatureTensor { spec, tensor_name, tf_dtype }| {
        let shape = spec.shape.into_iter().flatten().map(|dim| dim.map_or(-1, |dim| dim as i64)).collect();
        TensorInfo {
            key: spec.name,
            name: tensor_name,
            dtype: spec.dtype.map(|dtype| to_tfjs_dtype(dtype).name()),
            tf_dtype,
            shape,
        }
    };
    let signatures = signatures.into_iter().map(|(name, signature)| {
        let [inputs, outputs] =
            [signature.inputs, signature.outputs].map(|tensors| tensors.into_iter().map(to_tensor_info).collect());
        SignatureInfo { name, inputs, outputs }
    });
    GraphInfo { tags, signatures: signatures.collect() }
}
