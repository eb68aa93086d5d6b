//! Schedules pending nodes when they are read, or when leaving them pending would retain too much memory.

use super::background::{MIN_BACKGROUND_NS, submit_jobs};
use super::bindings::{BindingRegistry, release_if_stale};
use super::jobs::{create_job, is_profiling, run_jobs, wait_for_node};
use super::queue::{Audit, MAX_RETAINED_BYTES, PendingQueue};
use crate::compiler::Compiler;
use crate::lazy::{Capture, Job, JobStatus, LazyNode, NodeState};
use crate::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tenrec_core::{Backend, Buffer, Result};

/// The memory (64 MB) that the background thread's jobs may retain before the caller waits for them.
const MAX_SUBMITTED_BYTES: u64 = 64 << 20;
/// The same (256 MB, besides the largest buffer) for asynchronous reads. Waiting for those blocks a server's event
/// loop, so it only stops a caller that is far ahead of them.
const MAX_AWAITED_BYTES: u64 = 256 << 20;
/// The maximum size (32 MB) of the background thread's jobs themselves, with their compiled graphs.
const MAX_SUBMITTED_OVERHEAD_BYTES: u64 = 32 << 20;
/// A recording is aborted when the temporary constants that it captures exceed this size (256 MB).
const MAX_TRACED_BYTES: u64 = 256 << 20;
/// Releasing a smaller tensor is not counted. The limit on pending nodes bounds the total size of those.
const MIN_COUNTED_RELEASE_BYTES: u64 = 1024;

pub(crate) struct Scheduler {
    pub compiler: Compiler,
    pub bindings: Mutex<BindingRegistry>,
    queue: Mutex<PendingQueue>,
    /// Whether nodes that nothing has read may be computed on the background thread.
    pub has_background_thread: bool,
    /// Whether the background thread's jobs may retain more than [`MAX_SUBMITTED_BYTES`].
    may_exceed_submitted_limit: AtomicBool,
    /// Whether a weight of a recording may have been dropped.
    may_have_stale_bindings: AtomicBool,
}

impl Scheduler {
    pub fn new(backend: Arc<dyn Backend>, has_background_thread: bool) -> Scheduler {
        Scheduler {
            compiler: Compiler::new(backend),
            bindings: Mutex::default(),
            queue: Mutex::default(),
            has_background_thread,
            may_exceed_submitted_limit: false.into(),
            may_have_stale_bindings: false.into(),
        }
    }

    /// Records that the program created a tensor from `size_bytes` of data.
    pub fn count_upload(&self, size_bytes: u64) {
        lock(&self.queue).uploaded_bytes += size_bytes;
    }

    /// Records that scheduled replays keep `size_bytes` of replaced weights allocated.
    pub fn count_stale_weights(&self, size_bytes: u64) {
        let mut queue = lock(&self.queue);
        queue.stale_weight_bytes += size_bytes;
        queue.unaudited_bytes += size_bytes;
    }

    /// Records that the program is about to drop a handle to `node`. Returns whether [`Scheduler::enforce_limits`]
    /// may now free memory.
    pub fn count_release(&self, node: &Arc<LazyNode>) -> bool {
        if node.size_bytes() < MIN_COUNTED_RELEASE_BYTES {
            return false;
        }
        let is_bound_weight = node.is_bound_weight.load(Relaxed);
        if is_bound_weight {
            self.may_have_stale_bindings.store(true, Relaxed);
        }
        if Arc::strong_count(node) == 1 {
            return is_bound_weight;
        }
        let is_pending = node.is_pending();
        let mut queue = lock(&self.queue);
        // A pending node holds no buffer, but its size may have offset retained buffers in the last audit.
        if !is_pending || node.sequence_number < queue.audit_sequence_number {
            queue.unaudited_bytes += node.size_bytes();
        }
        is_bound_weight || queue.is_audit_due()
    }

    /// Tracks the new pending `node`, and enforces the limits on memory.
    pub fn enqueue(&self, node: &Arc<LazyNode>) {
        let mut queue = lock(&self.queue);
        queue.push(node);
        let is_audit_due = queue.is_audit_due();
        drop(queue);
        if is_audit_due || self.may_have_stale_bindings.load(Relaxed) {
            self.enforce_limits(true);
        }
    }

    /// Like [`Scheduler::enqueue`], for the `outputs` of new jobs.
    pub fn enqueue_outputs(&self, outputs: Vec<Arc<LazyNode>>) {
        let mut queue = lock(&self.queue);
        for output in outputs {
            queue.unaudited_bytes += output.size_bytes();
            queue.push(&output);
        }
        drop(queue);
        self.enforce_limits(true);
    }

    /// Frees the caches of dropped weights, and starts computing idle nodes if they retain too much memory. If
    /// `may_block`, it waits for other threads while the program uploads data faster than they consume it.
    ///
    /// It never fails: an error stays with the nodes that it affects, until one of them is read.
    pub fn enforce_limits(&self, may_block: bool) {
        let is_audit_due = lock(&self.queue).is_audit_due();
        if self.may_have_stale_bindings.swap(false, Relaxed) || is_audit_due {
            self.release_stale_bindings();
        }
        let mut queue = lock(&self.queue);
        if !queue.is_audit_due() {
            return;
        }
        let is_uploading = queue.uploaded_bytes >= MAX_RETAINED_BYTES / 2;
        if may_block && is_uploading {
            queue.uploaded_bytes = 0;
        }
        let mut audit = queue.audit();
        drop(queue);
        if let Some(trace) = audit.traced_node.take().and_then(|node| node.trace.clone())
            && audit.traced_bytes >= MAX_TRACED_BYTES
        {
            trace.close();
        }
        let roots = audit.is_over_limit.then(|| std::mem::take(&mut audit.idle_roots));
        if may_block {
            self.apply_backpressure(audit, is_uploading);
        }
        if let Some(roots) = roots {
            self.start_roots(roots);
        }
    }

    fn release_stale_bindings(&self) {
        let slots = lock(&self.bindings).get_slots();
        self.count_stale_weights(slots.iter().map(|slot| release_if_stale(slot)).sum());
    }

    /// Finishes the in-flight jobs of `audit` that are over their limits. Retained buffers count only if
    /// `checks_buffers`, because building more nodes does not add to them.
    fn apply_backpressure(&self, Audit { submitted, awaited, .. }: Audit, checks_buffers: bool) {
        let is_over_buffer_limit = submitted.retained_bytes >= MAX_SUBMITTED_BYTES;
        self.may_exceed_submitted_limit.store(is_over_buffer_limit && !checks_buffers, Relaxed);
        if (checks_buffers && is_over_buffer_limit) || submitted.get_overhead_bytes() >= MAX_SUBMITTED_OVERHEAD_BYTES {
            run_jobs(submitted.jobs);
        }
        if checks_buffers && awaited.retained_bytes - awaited.max_buffer_bytes >= MAX_AWAITED_BYTES {
            run_jobs(awaited.jobs);
        }
    }

    /// Computes `roots`, on the background thread if there is one and they take long enough.
    fn start_roots(&self, roots: Vec<Arc<LazyNode>>) {
        let Ok(jobs) = self.schedule_to_jobs(&roots) else { return };
        drop(roots);
        let is_long = jobs.iter().map(|job| job.estimated_ns).sum::<f64>() >= MIN_BACKGROUND_NS;
        if self.has_background_thread && is_long && !is_profiling() {
            self.may_exceed_submitted_limit.store(true, Relaxed);
            submit_jobs(&jobs);
        } else {
            run_jobs(jobs);
        }
    }

    /// Starts `targets` on the background thread, if there is one, where they take long enough to amortize that.
    pub fn evaluate_in_background(&self, targets: &[Arc<LazyNode>]) -> Result<()> {
        // A profile holds only the steps of the calling thread.
        if self.has_background_thread && !is_profiling() {
            let mut jobs = self.schedule_to_jobs(targets)?;
            jobs.retain(|job| job.estimated_ns >= MIN_BACKGROUND_NS && job.status() == JobStatus::Idle);
            if !jobs.is_empty() {
                submit_jobs(&jobs);
            }
        }
        Ok(())
    }

    /// Computes `node` on this thread, or waits for the thread that is computing it.
    pub fn evaluate(&self, node: &Arc<LazyNode>) -> Result<Buffer> {
        if let Some(buffer) = node.buffer() {
            return Ok(buffer);
        }
        self.schedule(std::slice::from_ref(node))?;
        wait_for_node(node)
    }

    /// Finishes the in-flight jobs that retain more memory than their limits.
    pub fn wait_for_excess_jobs(&self) {
        if self.may_exceed_submitted_limit.load(Relaxed) {
            let audit = lock(&self.queue).take_snapshot();
            self.apply_backpressure(audit, true);
        }
    }

    /// Computes `targets`. Only a transient error is returned; any other stays with the nodes that it affects.
    pub fn evaluate_all(&self, targets: &[Arc<LazyNode>]) -> Result<()> {
        run_jobs(self.schedule_to_jobs(targets)?).into_values().next().map_or(Ok(()), Err)
    }

    /// Computes every node that the program can still read, except those of a recording in progress.
    pub fn flush(&self) -> Result<()> {
        let Audit { idle_roots, submitted, awaited, .. } = lock(&self.queue).audit();
        run_jobs(submitted.jobs.into_iter().chain(awaited.jobs));
        self.evaluate_all(&idle_roots)
    }

    /// Schedules `targets`, and returns the distinct jobs of those that are not yet computed.
    fn schedule_to_jobs(&self, targets: &[Arc<LazyNode>]) -> Result<Vec<Arc<Job>>> {
        self.schedule(targets)?;
        let mut jobs = Vec::from_iter(targets.iter().filter_map(|node| node.job()));
        jobs.dedup_by_key(|job| job.sequence_number);
        Ok(jobs)
    }

    /// Creates one job for those of `targets` that are pending. That aborts any recording that they are part of.
    pub fn schedule(&self, targets: &[Arc<LazyNode>]) -> Result<()> {
        targets.iter().filter_map(|node| node.get_open_trace()).for_each(|trace| trace.close());
        let mut capture = capture_pending(targets);
        let target_count = capture.graph.outputs.len();
        if target_count == 0 {
            return Ok(());
        }
        let mut pending_ids = capture.add_shared_outputs();
        let shared_outputs = capture.graph.outputs[target_count..].iter().map(|&id| &capture.lazy_nodes[id]);
        if shared_outputs.clone().map(|node| node.size_bytes()).sum::<u64>() >= MAX_RETAINED_BYTES {
            let shared_outputs = Vec::from_iter(shared_outputs.map(|node| (node.sequence_number, node.size_bytes())));
            drop(capture);
            capture = capture_pending(&self.extend_targets(targets, &shared_outputs));
            pending_ids = capture.add_shared_outputs();
        }
        for id in pending_ids {
            if let NodeState::Pending(pending) = &mut *capture.lazy_nodes[id].state() {
                pending.was_left_pending = true;
            }
        }
        self.schedule_capture(capture)
    }

    /// Returns `targets`, preceded by every idle root if computing `targets` alone would store too much for the sake of
    /// other pending nodes, such as each iterate of a loop for its unread norm. `shared_outputs` has the sequence
    /// number and the size of each result that would be stored.
    fn extend_targets(&self, targets: &[Arc<LazyNode>], shared_outputs: &[(u64, u64)]) -> Vec<Arc<LazyNode>> {
        let Audit { mut idle_roots, unreferenced, .. } = lock(&self.queue).take_snapshot();
        let retained = shared_outputs.iter().filter(|(sequence_number, _)| unreferenced.contains(sequence_number));
        if retained.map(|(_, size_bytes)| size_bytes).sum::<u64>() < MAX_RETAINED_BYTES {
            idle_roots.clear();
        }
        idle_roots.extend_from_slice(targets);
        idle_roots
    }

    fn schedule_capture(&self, capture: Capture) -> Result<()> {
        let inputs = capture.get_inputs();
        let Capture { graph, lazy_nodes } = capture;
        let outputs = Vec::from_iter(graph.outputs.iter().map(|&id| lazy_nodes[id].clone()));
        let compiled = self.compiler.compile(graph, &|id| lazy_nodes[id].sequence_number)?;
        let job = create_job(compiled, inputs, None, &outputs);
        lock(&self.queue).unaudited_bytes += outputs.iter().map(|node| node.size_bytes()).sum::<u64>();
        for output in &outputs {
            let mut state = output.state();
            // Another thread may have scheduled it first. `lazy_nodes` keeps the operands from being dropped here.
            if matches!(*state, NodeState::Pending(_)) {
                *state = NodeState::Scheduled(job.clone());
            }
        }
        Ok(())
    }
}

fn capture_pending(targets: &[Arc<LazyNode>]) -> Capture {
    Capture::new(targets.iter().filter(|node| node.is_pending()), |_| false)
}
