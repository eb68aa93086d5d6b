//! The models of a session, and the runtime that they share.

use super::task::ModelTask;
use super::to_core_error;
use crate::session::{Handle, Session};
use slab::Slab;
use std::cell::OnceCell;
use std::sync::Arc;
use tenrec_core::{Backend, Result, invalid};
use tenrec_engine::{Engine, EngineOptions};
use tenrec_model::{Model, Runtime};

/// The files that JavaScript has copied for the next load task.
#[derive(Default)]
pub(super) struct ModelUpload {
    /// The consecutive parts of the model file.
    pub chunks: Vec<Vec<u8>>,
    /// The name and the contents of each file of external data.
    pub external_files: Vec<(String, Vec<u8>)>,
}

pub(crate) struct ModelStore {
    backend: Arc<dyn Backend>,
    options: EngineOptions,
    /// It has its own engine on the session's backend, because models also run on other threads.
    runtime: OnceCell<Arc<Runtime>>,
    pub(super) models: Slab<Arc<Model>>,
    pub(super) tasks: Slab<ModelTask>,
    pub(super) upload: ModelUpload,
}

impl ModelStore {
    pub fn new(backend: Arc<dyn Backend>, session_options: EngineOptions) -> ModelStore {
        let options = EngineOptions { is_eager: false, ..session_options };
        let (runtime, models, tasks, upload) = Default::default();
        ModelStore { backend, options, runtime, models, tasks, upload }
    }

    /// Returns the engine of the runtime, if that has been created.
    pub fn get_engine(&self) -> Option<&Engine> {
        self.runtime.get().map(|runtime| &***runtime)
    }
}

impl Session {
    /// Returns the runtime of its models, which the first call creates.
    pub fn get_model_runtime(&self) -> Arc<Runtime> {
        let ModelStore { backend, options, runtime, .. } = &self.models;
        runtime.get_or_init(|| Arc::new(Runtime::new(Engine::with_options(backend.clone(), *options)))).clone()
    }

    /// Returns a new handle to `model`, which belongs to [its runtime](Session::get_model_runtime). An unsupported op
    /// is an error.
    pub fn insert_model(&mut self, model: Model) -> Result<Handle> {
        model.check_supported().map_err(to_core_error)?;
        Ok(self.models.models.insert(Arc::new(model)) as Handle)
    }

    /// Returns the model that `handle` refers to.
    pub fn get_model(&self, handle: Handle) -> Result<&Arc<Model>> {
        self.models.models.get(handle as usize).ok_or_else(|| invalid!("the model is disposed"))
    }
}
