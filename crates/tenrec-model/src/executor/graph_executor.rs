//! Runs a model graph, and decides when to record it.

use super::call::Context;
use super::interpreter::run_program;
use super::interrupt::ReplayFallback;
use super::program::Program;
use super::replay::{ProgramRecording, record_program};
use super::state::{State, lock};
use super::value::{RuntimeValues, wrap_tensors};
use crate::graph::{Graph, Operator};
use crate::runtime::Runtime;
use std::sync::{Arc, Mutex};
use tenrec_core::{DType, Result, Shape};
use tenrec_engine::{LruCache, Value};

/// The capacity for recordings is this (64 MB) plus [`WEIGHT_COPY_COUNT`] times the size of the weights.
const BASE_CAPACITY_BYTES: usize = 64 << 20;
/// The capacity for tensors that are derived from the weights, such as folded constants, in multiples of the weights'
/// size. All recordings share those tensors, and their bytes count toward the size of one of them.
const WEIGHT_COPY_COUNT: usize = 2;
/// This many input shapes are recorded at their first run, and later ones at their second. With many shapes, such as
/// sentence lengths, most recordings would never be replayed.
const MAX_EAGERLY_RECORDED_SHAPES: usize = 16;
/// The capacity for the keys of input shapes that have run once without being recorded (64 KB).
const UNRECORDED_CAPACITY_BYTES: usize = 64 << 10;
/// The size that a cache entry is charged for its key and its bookkeeping.
const ENTRY_OVERHEAD_BYTES: usize = 1 << 10;

/// The shape and the dtype of each input.
type InputTypes = Vec<(Shape, DType)>;
type RecordingResult = std::result::Result<Arc<ProgramRecording>, ReplayFallback>;

struct RecordingCache {
    /// The versions of the kernel registry and of the state that the entries were recorded with.
    versions: [u64; 2],
    recordings: LruCache<InputTypes, RecordingResult>,
    /// The input types that have been interpreted once, and are recorded if they recur.
    unrecorded: LruCache<InputTypes, ()>,
    /// The number of recordings since `versions` last changed.
    recorded_count: usize,
}

/// A compiled graph with its state and its recordings. Any number of threads may run it at once.
pub struct GraphExecutor {
    program: Arc<Program>,
    runtime: Arc<Runtime>,
    state: Arc<State>,
    has_nested_mutation: bool,
    cache: Mutex<RecordingCache>,
    /// How the last run was executed.
    last_run: Mutex<Option<RecordingResult>>,
}

impl GraphExecutor {
    pub fn new(graph: Graph, runtime: Arc<Runtime>, state: Arc<State>) -> Result<GraphExecutor> {
        Ok(GraphExecutor::from_program(Arc::new(Program::compile(graph, false)?), runtime, state))
    }

    /// Returns an executor on `runtime` with the same program and state, and without recordings.
    pub fn with_runtime(&self, runtime: Arc<Runtime>) -> GraphExecutor {
        GraphExecutor::from_program(self.program.clone(), runtime, self.state.clone())
    }

    fn from_program(program: Arc<Program>, runtime: Arc<Runtime>, state: Arc<State>) -> GraphExecutor {
        let capacity_bytes = measure_weights(&program, &state).saturating_mul(WEIGHT_COPY_COUNT);
        let cache = Mutex::new(RecordingCache {
            versions: [0; 2],
            recordings: LruCache::new(capacity_bytes.saturating_add(BASE_CAPACITY_BYTES)),
            unrecorded: LruCache::new(UNRECORDED_CAPACITY_BYTES),
            recorded_count: 0,
        });
        let has_nested_mutation = program.steps.iter().any(|step| step.has_nested_mutation());
        GraphExecutor { program, runtime, state, has_nested_mutation, cache, last_run: Mutex::default() }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Whether a run modifies a variable or a table.
    pub fn has_mutation(&self) -> bool {
        self.program.has_mutation()
    }

    /// Returns why the last run did not replay from start to end, or `None` if it did or if there has been no run.
    pub fn get_replay_fallback(&self) -> Option<ReplayFallback> {
        lock(&self.last_run).clone()?.map_or_else(Some, |recording| recording.fallback.clone())
    }

    /// Runs every step without recording.
    pub fn interpret(&self, inputs: &[Value]) -> Result<RuntimeValues> {
        Ok(run_program(&self.create_context(false), &self.program, wrap_tensors(inputs.iter().cloned()))?)
    }

    /// Returns the outputs for `inputs`, from a recording if possible. A variable is dereferenced.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Result<Value>>> {
        let recording = self.get_or_record(inputs)?;
        *lock(&self.last_run) = Some(recording.clone());
        let outputs = match recording {
            Ok(recording) => recording.replay(&self.create_context(false), &self.program, inputs),
            Err(_) => self.interpret(inputs),
        };
        Ok(outputs?.iter().map(|output| self.state.dereference(output)).collect())
    }

    fn create_context(&self, is_recording: bool) -> Context<'_> {
        Context { runtime: &self.runtime, state: &self.state, is_recording }
    }

    fn get_versions(&self) -> [u64; 2] {
        [self.runtime.version(), self.state.version()]
    }

    fn get_or_record(&self, inputs: &[Value]) -> Result<RecordingResult> {
        if self.has_nested_mutation {
            return Ok(Err(ReplayFallback::NestedMutation));
        }
        let key: InputTypes = inputs.iter().map(|input| (input.shape().into(), input.dtype())).collect();
        let mut cache = lock(&self.cache);
        let versions = self.get_versions();
        if cache.versions != versions {
            cache.recordings.clear();
            (cache.versions, cache.recorded_count) = (versions, 0);
        }
        if let Some(recording) = cache.recordings.get(&key) {
            return Ok(recording.clone());
        }
        if cache.recorded_count >= MAX_EAGERLY_RECORDED_SHAPES && cache.unrecorded.get(&key).is_none() {
            cache.unrecorded.insert(key, (), ENTRY_OVERHEAD_BYTES);
            return Ok(Err(ReplayFallback::NewShape));
        }
        // Other threads can replay while this one records.
        drop(cache);
        let recording = record_program(&self.create_context(true), &self.program, inputs)?.map(Arc::new);
        let size_bytes = recording.as_ref().map_or(0, |recording| recording.get_size_bytes());
        let mut cache = lock(&self.cache);
        if self.get_versions() != versions {
            return Ok(Err(ReplayFallback::StateChanged));
        }
        cache.recordings.insert(key, recording.clone(), size_bytes + ENTRY_OVERHEAD_BYTES);
        cache.recorded_count += 1;
        Ok(recording)
    }
}

/// Returns the total size of the constants of `program` and the resources of `state`, in bytes.
fn measure_weights(program: &Program, state: &State) -> usize {
    let get_size_bytes = |tensor: &Value| tensor.size().saturating_mul(tensor.dtype().size_bytes());
    let mut size_bytes = state.collect_tensors().iter().map(get_size_bytes).fold(0, usize::saturating_add);
    program.visit_steps(&mut |step| {
        if let Operator::Constant(constant) = &step.operator
            && let Ok(tensor) = &**constant
        {
            size_bytes = size_bytes.saturating_add(get_size_bytes(tensor));
        }
    });
    size_bytes
}
