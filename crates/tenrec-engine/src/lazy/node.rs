//! The nodes of the lazy graph, and the jobs that compute them.
//!
//! A node moves through these states: *pending* (it holds a primitive and its operands), *scheduled* (a job holds a
//! compiled plan for it), and then *evaluated* or *failed*.

use super::trace::Trace;
use crate::compiler::CompiledGraph;
use crate::sync::lock;
use smallvec::SmallVec;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use tenrec_core::{Buffer, DType, Error, Op, Shape};

/// The elements of a string tensor. Each is shared, so rearranging them copies no text.
pub type Strings = Arc<Vec<Arc<[u8]>>>;

/// Returns a number that is greater than every one that it returned before.
pub(crate) fn get_next_sequence_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// The storage that all reshapes of a tensor share.
pub(crate) struct LazyNode {
    /// Identifies the node, and orders nodes by their creation.
    pub sequence_number: u64,
    pub element_count: usize,
    pub dtype: DType,
    /// The recording whose parameters it depends on.
    pub trace: Option<Arc<Trace>>,
    /// Whether it depends on a deferred index check that is not known to have passed.
    pub has_unchecked_indices: AtomicBool,
    /// Whether a recording caches results that are derived from it as a weight.
    pub is_bound_weight: AtomicBool,
    state: Mutex<NodeState>,
}

pub(crate) enum NodeState {
    Pending(PendingOp),
    Scheduled(Arc<Job>),
    Evaluated(Buffer),
    Strings(Strings),
    Failed(Error),
}

pub(crate) struct PendingOp {
    pub op: Op,
    /// Each operand, with the shape that it is read with.
    pub inputs: SmallVec<(Arc<LazyNode>, Shape), 2>,
    pub shape: Shape,
    /// Whether a plan has already computed it as an intermediate result without storing it.
    pub was_left_pending: bool,
}

/// A compiled graph with its inputs. The first thread that needs one of its outputs runs it.
pub(crate) struct Job {
    pub sequence_number: u64,
    pub compiled: Arc<CompiledGraph>,
    /// The inputs of the graph that are not in `bound_inputs`. None is pending. It is emptied when the job is done.
    pub inputs: Mutex<Vec<Arc<LazyNode>>>,
    pub bound_inputs: Option<Arc<BoundInputs>>,
    pub outputs: Vec<Weak<LazyNode>>,
    /// An upper estimate of the duration of this job and of the unfinished jobs that it depended on when it was created.
    pub estimated_ns: f64,
    /// A [`JobStatus`].
    pub status: AtomicU8,
    /// Locked while the job runs.
    pub is_done: Mutex<bool>,
}

/// For each input of a graph, its buffer if it is the same in many jobs. Sharing it spares a replay from cloning and
/// locking the node of every weight.
pub(crate) struct BoundInputs(pub Vec<Option<Buffer>>);

/// Which thread is expected to run a job. It only increases.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum JobStatus {
    /// None, until an output is read.
    Idle,
    /// The background thread.
    Submitted,
    /// A thread that serves an asynchronous read.
    Awaited,
}

impl Job {
    pub fn status(&self) -> JobStatus {
        [JobStatus::Idle, JobStatus::Submitted, JobStatus::Awaited][usize::from(self.status.load(Relaxed))]
    }

    /// Raises the status to at least `status`, and returns whether that changed it.
    pub fn raise_status(&self, status: JobStatus) -> bool {
        self.status.fetch_max(status as u8, Relaxed) < status as u8
    }

    /// The unfinished jobs that compute its inputs.
    pub fn get_dependencies(&self) -> Vec<Arc<Job>> {
        lock(&self.inputs).iter().filter_map(|input| input.job()).collect()
    }
}

impl NodeState {
    /// A state that is replaced before any reader can see it.
    pub fn placeholder() -> NodeState {
        NodeState::Failed(Error::Internal(String::new()))
    }
}

impl LazyNode {
    pub fn new(element_count: usize, dtype: DType, trace: Option<Arc<Trace>>, state: NodeState) -> Arc<LazyNode> {
        let has_unchecked_indices = matches!(&state, NodeState::Pending(PendingOp { op, inputs, .. })
            if op.is_index_check() || inputs.iter().any(|(input, _)| input.has_unchecked_indices.load(Relaxed)));
        Arc::new(LazyNode {
            sequence_number: get_next_sequence_number(),
            element_count,
            dtype,
            trace,
            has_unchecked_indices: has_unchecked_indices.into(),
            is_bound_weight: false.into(),
            state: Mutex::new(state),
        })
    }

    pub fn size_bytes(&self) -> u64 {
        self.element_count as u64 * self.dtype.size_bytes() as u64
    }

    pub fn state(&self) -> MutexGuard<'_, NodeState> {
        lock(&self.state)
    }

    /// Sets the state and returns the old one, which is thus dropped after the lock is released.
    pub fn replace_state(&self, state: NodeState) -> NodeState {
        // A device may defer the checks until its buffer is downloaded.
        if matches!(&state, NodeState::Evaluated(buffer) if buffer.device_buffer().is_none()) {
            self.has_unchecked_indices.store(false, Relaxed);
        }
        std::mem::replace(&mut *self.state(), state)
    }

    pub fn is_pending(&self) -> bool {
        matches!(*self.state(), NodeState::Pending(_))
    }

    /// The job that will compute it, if it is scheduled.
    pub fn job(&self) -> Option<Arc<Job>> {
        if let NodeState::Scheduled(job) = &*self.state() { Some(job.clone()) } else { None }
    }

    /// Its buffer, if it is evaluated.
    pub fn buffer(&self) -> Option<Buffer> {
        if let NodeState::Evaluated(buffer) = &*self.state() { Some(buffer.clone()) } else { None }
    }

    /// The recording in progress that it depends on.
    pub fn get_open_trace(&self) -> Option<&Arc<Trace>> {
        self.trace.as_ref().filter(|trace| trace.is_open())
    }

    /// Moves the nodes that only this one's state keeps alive to `operands`.
    fn take_operands(&mut self, operands: &mut SmallVec<Arc<LazyNode>, 2>) {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        match std::mem::replace(state, NodeState::placeholder()) {
            NodeState::Pending(pending) => operands.extend(pending.inputs.into_iter().map(|(node, _)| node)),
            NodeState::Scheduled(job) => {
                if let Some(job) = Arc::into_inner(job) {
                    operands.extend(job.inputs.into_inner().unwrap_or_else(PoisonError::into_inner));
                }
            }
            _ => {}
        }
    }
}

impl Drop for LazyNode {
    /// Frees a chain of any length without recursion.
    fn drop(&mut self) {
        let mut operands = SmallVec::new();
        self.take_operands(&mut operands);
        while let Some(node) = operands.pop() {
            if let Some(mut node) = Arc::into_inner(node) {
                node.take_operands(&mut operands);
            }
        }
    }
}
