//! An engine with the tensors and recordings that JavaScript holds in it.

use crate::argument_buffer::RequestReader;
use slab::Slab;
use std::sync::Arc;
use tenrec_core::{Backend, Result, invalid};
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, EngineOptions, Recorder, Recording, Value};
use tenrec_kernels::{Attr, Registry};

/// The index by which JavaScript refers to a tensor, a recording, a model or a task of a session.
pub type Handle = u32;

/// The initial capacity of a response, so that short ones need no allocation when wasm memory is full.
const MIN_RESPONSE_CAPACITY: usize = 256;

/// The native state of one TF.js backend.
pub struct Session {
    pub(crate) engine: Engine,
    pub(crate) options: EngineOptions,
    #[cfg(feature = "models")]
    pub(crate) models: crate::models::ModelStore,
    pub(crate) cpu: Cpu,
    pub(crate) registry: Registry,
    pub(crate) values: Slab<Value>,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) recordings: Slab<Recording>,
    /// The latest variable-length response.
    pub(crate) response: Vec<f64>,
    /// Empty vectors for a kernel's inputs and attributes, whose allocations each kernel call reuses.
    pub(crate) kernel_arguments: (Vec<Option<Value>>, Vec<Attr>),
}

impl Session {
    /// Creates a session that computes on `backend`, and uses `cpu` to copy data from and to JavaScript.
    pub fn new(backend: Arc<dyn Backend>, cpu: Cpu, options: EngineOptions) -> Session {
        Session {
            #[cfg(feature = "models")]
            models: crate::models::ModelStore::new(backend.clone(), options),
            engine: Engine::with_options(backend, options),
            options,
            cpu,
            registry: Registry::builtin(),
            values: Slab::new(),
            recorder: None,
            recordings: Slab::new(),
            response: Vec::with_capacity(MIN_RESPONSE_CAPACITY),
            kernel_arguments: Default::default(),
        }
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Returns the engine of its models, once it has one. That engine's pending work may read this session's tensors.
    fn get_model_engine(&self) -> Option<&Engine> {
        cfg_select! {
            feature = "models" => self.models.get_engine(),
            _ => None,
        }
    }

    /// Returns its own engine, and then that of its models.
    pub(crate) fn list_engines(&self) -> impl Iterator<Item = &Engine> {
        std::iter::once(&self.engine).chain(self.get_model_engine())
    }

    /// Returns the size of the caches of the process and of its engines.
    pub(crate) fn get_cached_bytes(&self) -> usize {
        let model_stats = self.get_model_engine().map(Engine::get_cache_stats);
        self.engine.get_cache_stats().total_bytes()
            + model_stats.map_or(0, |stats| stats.plan_bytes + stats.folded_constant_bytes)
    }

    /// The CPU that copies its data.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// Returns the tensor that `handle` refers to.
    pub fn get_value(&self, handle: Handle) -> Result<&Value> {
        self.values.get(handle as usize).ok_or_else(|| invalid!("the tensor is disposed"))
    }

    /// Returns a new handle to `value`.
    pub fn insert_value(&mut self, value: Value) -> Handle {
        self.values.insert(value) as Handle
    }

    /// Frees `handle`. Returns whether [`Engine::release_memory`] may then free memory.
    pub fn free_value(&mut self, handle: Handle) -> bool {
        let Some(value) = self.values.try_remove(handle as usize) else { return false };
        self.list_engines().fold(false, |is_due, engine| engine.notify_release(&value) | is_due)
    }

    /// Decodes a `request` of a count and that many tensor handles.
    pub(crate) fn decode_handles(&self, request: &[f64]) -> Result<Vec<&Value>> {
        let mut reader = RequestReader(request);
        (0..reader.read_usize()?).map(|_| self.get_value(reader.read_usize()? as Handle)).collect()
    }

    /// Decodes a tensor handle and the shape to view it with. The handle -1 is an omitted tensor, and has no shape.
    pub(crate) fn decode_tensor(&self, reader: &mut RequestReader<'_>) -> Result<Option<Value>> {
        let handle = reader.read_number()?;
        if handle < 0.0 { Ok(None) } else { self.get_value(handle as Handle)?.reshape(&reader.read_shape()?).map(Some) }
    }

    /// Decodes a count and that many [tensors](Session::decode_tensor), and skips the omitted ones.
    pub(crate) fn decode_tensors(&self, reader: &mut RequestReader<'_>) -> Result<Vec<Value>> {
        (0..reader.read_usize()?).filter_map(|_| self.decode_tensor(reader).transpose()).collect()
    }

    /// Sets the response to a count and, for each of `outputs`, its new handle, dtype, rank and dimensions. An output
    /// that shares the data of `inputs[i]` gets the handle `-1 - i`, so that TF.js reuses that input's data id.
    pub(crate) fn encode_outputs(
        &mut self,
        outputs: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
        inputs: &[Option<Value>],
    ) {
        let outputs = outputs.into_iter();
        self.response.clear();
        self.response.push(outputs.len() as f64);
        for output in outputs {
            let is_aliased = |input: &Option<Value>| {
                input.as_ref().is_some_and(|input| input.shares_data_with(&output) && input.dtype() == output.dtype())
            };
            let aliased_index = inputs.iter().position(is_aliased);
            let handle = aliased_index.map_or(self.values.vacant_key() as f64, |index| -1.0 - index as f64);
            self.response.extend([handle, f64::from(output.dtype() as u8), output.rank() as f64]);
            self.response.extend(output.shape().iter().map(|&dim| dim as f64));
            if aliased_index.is_none() {
                self.insert_value(output);
            }
        }
    }

    /// Replaces the response with `numbers`.
    pub(crate) fn set_response(&mut self, numbers: impl IntoIterator<Item = f64>) {
        self.response.clear();
        self.response.extend(numbers);
    }
}
