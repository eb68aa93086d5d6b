//! The engine: a graph builder together with control over when and where its values are computed.

use crate::builder::GraphBuilder;
use crate::lazy::{LazyNode, NodeState, PendingOp, Value};
use crate::scheduler::{Scheduler, Task, set_profile, wait_for_node};
use crate::sync::lock;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tenrec_core::{Backend, Buffer, DType, Destination, MemoryStats, Op, Result, StepProfile};

/// The options of [`Engine::with_options`].
#[derive(Clone, Copy, Debug, Default)]
pub struct EngineOptions {
    /// Runs each primitive alone when it is called, which is the reference for testing fusion.
    pub is_eager: bool,
    /// Allows a background thread to compute values that have not been read, so that the caller is not blocked.
    pub has_background_thread: bool,
}

/// The memory that caches hold, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct CacheStats {
    /// The approximate size of this engine's compiled plans.
    pub plan_bytes: usize,
    /// The results that this engine's recordings derived from weights and constants.
    pub folded_constant_bytes: usize,
    /// The process's weights in the layouts of kernels.
    pub prepacked_bytes: usize,
    /// The process's freed buffers that are kept for reuse.
    pub pooled_bytes: usize,
}

impl CacheStats {
    /// The sum of the fields.
    pub fn total_bytes(&self) -> usize {
        self.plan_bytes + self.folded_constant_bytes + self.prepacked_bytes + self.pooled_bytes
    }
}

/// Builds a lazy graph through the [`GraphBuilder`] that it dereferences to, and runs that graph on a backend.
pub struct Engine {
    builder: GraphBuilder,
}

impl Deref for Engine {
    type Target = GraphBuilder;

    fn deref(&self) -> &GraphBuilder {
        &self.builder
    }
}

fn collect_nodes<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<Arc<LazyNode>> {
    values.into_iter().map(|value| value.node.clone()).collect()
}

impl Engine {
    /// Creates an engine on `backend` with the default options.
    pub fn new(backend: Arc<dyn Backend>) -> Engine {
        Engine::with_options(backend, EngineOptions::default())
    }

    /// Creates an engine on `backend`.
    pub fn with_options(backend: Arc<dyn Backend>, options: EngineOptions) -> Engine {
        Engine { builder: GraphBuilder::new(Scheduler::new(backend, options.has_background_thread), options.is_eager) }
    }

    /// Like [`GraphBuilder::read`], but leaves the buffer on the backend's device.
    pub fn evaluate(&self, value: &Value) -> Result<Buffer> {
        self.scheduler.evaluate(&value.node)
    }

    /// Computes `values` as one plan. An error in a value's data is raised only when that value is read.
    pub fn evaluate_all<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        self.scheduler.evaluate_all(&collect_nodes(values))
    }

    /// Plans `values` together, and starts them on the background thread if they take long enough. It skips the values
    /// of a recording in progress, and does nothing without a background thread or while profiling.
    pub fn evaluate_in_background<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        self.scheduler.evaluate_in_background(&collect_nodes(values.into_iter().filter(|value| !value.is_traced())))
    }

    /// If `value` is one elementwise function of evaluated 32-bit operands, computes it directly into `destination`
    /// and returns true.
    ///
    /// The value stays pending, which saves a plan and a pass over memory. It is stored if it is read again.
    pub fn try_evaluate_into(&self, value: &Value, destination: &mut Destination<'_>) -> bool {
        let is_legal = |dtype| matches!(dtype, DType::Float32 | DType::Int32);
        let is_direct = destination.element_count() == value.size() && value.node.trace.is_none();
        if !is_direct || !(is_legal(value.dtype()) || value.dtype() == DType::Bool) {
            return false;
        }
        let (elem, operands) = match &mut *value.node.state() {
            NodeState::Pending(PendingOp {
                op: Op::Map(elem),
                inputs,
                was_left_pending: was_left_pending @ false,
                ..
            }) => {
                let get_operand = |(node, _): &(Arc<LazyNode>, _)| {
                    node.buffer().filter(|buffer| is_legal(node.dtype) && [1, value.size()].contains(&buffer.len()))
                };
                let Some(operands) = inputs.iter().map(get_operand).collect::<Option<SmallVec<Buffer, 3>>>() else {
                    return false;
                };
                *was_left_pending = true;
                (*elem, operands)
            }
            _ => return false,
        };
        let args = SmallVec::<&[u32], 3>::from_iter(operands.iter().map(|buffer| &buffer[..]));
        self.scheduler.compiler.backend().map_into(elem, &args, destination)
    }

    /// Plans the computation of the numeric `value`, for any thread to carry out.
    pub fn schedule(&self, value: &Value) -> Result<Task> {
        self.scheduler.schedule(std::slice::from_ref(&value.node))?;
        Ok(Task::new(value.node.clone()))
    }

    /// Plans `values` as one job without starting it, so that another engine accounts for them as its inputs.
    pub fn schedule_all<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        self.scheduler.schedule(&collect_nodes(values))
    }

    /// Call it before a synchronous read of `value`. If that read must compute, the caller blocks anyway, so this also
    /// waits for the background jobs that retain more memory than their limit.
    pub fn prepare_blocking_read(&self, value: &Value) {
        if value.node.is_pending() || value.node.job().is_some() {
            self.scheduler.wait_for_excess_jobs();
        }
    }

    /// Runs the deferred index checks that `value` depends on, and returns the error of one that fails. It returns at
    /// once if there are none. Checks that depend on the parameters of a recording in progress abort it.
    pub fn check_indices(&self, value: &Value) -> Result<()> {
        if !value.node.has_unchecked_indices.load(Relaxed) {
            return Ok(());
        }
        let (mut stack, mut visited) = (vec![value.node.clone()], FxHashSet::default());
        let (mut checks, mut dependents) = (Vec::new(), Vec::new());
        while let Some(node) = stack.pop() {
            if !node.has_unchecked_indices.load(Relaxed) || !visited.insert(node.sequence_number) {
                continue;
            }
            match &*node.state() {
                NodeState::Pending(pending) if !pending.op.is_index_check() => {
                    stack.extend(pending.inputs.iter().map(|(operand, _)| operand.clone()));
                    dependents.push(Arc::downgrade(&node));
                }
                _ => checks.push(node.clone()),
            }
        }
        self.scheduler.evaluate_all(&checks)?;
        for node in &checks {
            wait_for_node(node)?.device_buffer().map_or(Ok(()), |buffer| buffer.run_deferred_checks())?;
        }
        for node in checks.into_iter().chain(dependents.iter().filter_map(|node| node.upgrade())) {
            node.has_unchecked_indices.store(false, Relaxed);
        }
        Ok(())
    }

    /// Counts `value`, which another engine created, as an upload to this one, so that a program that passes data
    /// faster than the background thread consumes it waits for that thread.
    pub fn notify_import(&self, value: &Value) {
        self.scheduler.count_upload(value.node.size_bytes());
    }

    /// Tells the engine that the program is about to drop its handle `value`. Returns whether
    /// [`Engine::release_memory`] may then free memory; the next primitive that is built does that too.
    pub fn notify_release(&self, value: &Value) -> bool {
        self.scheduler.count_release(&value.node)
    }

    /// Starts computing the unread values that keep large released tensors allocated, and frees what recordings derived
    /// from released weights. Call it when the program becomes idle. It does not wait for other threads.
    pub fn release_memory(&self) {
        self.scheduler.enforce_limits(false);
    }

    /// Measures the caches.
    pub fn get_cache_stats(&self) -> CacheStats {
        let MemoryStats { prepacked_bytes, pooled_bytes, .. } = MemoryStats::read();
        let folded_constant_bytes = lock(&self.scheduler.bindings).get_folded_bytes() as usize;
        CacheStats {
            plan_bytes: self.scheduler.compiler.cached_bytes(),
            folded_constant_bytes,
            prepacked_bytes,
            pooled_bytes,
        }
    }

    /// Computes every value that is still pending. An error in a value's data is raised only when that value is read.
    pub fn flush(&self) -> Result<()> {
        self.scheduler.flush()
    }

    /// Like [`Engine::flush`], and also waits until the device has completed the work.
    pub fn finish(&self) -> Result<()> {
        self.flush()?;
        self.scheduler.compiler.backend().finish()
    }

    /// Flushes, and starts measuring each step that the calling thread runs.
    pub fn start_profile(&self) -> Result<()> {
        self.flush()?;
        set_profile(Some(Vec::new()));
        Ok(())
    }

    /// Flushes, and returns the steps since [`Engine::start_profile`].
    pub fn finish_profile(&self) -> Result<Vec<StepProfile>> {
        let flush_result = self.flush();
        let steps = set_profile(None).unwrap_or_default();
        flush_result.map(|()| steps)
    }
}
