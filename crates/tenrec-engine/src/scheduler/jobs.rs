//! Creates and runs jobs. A job is created on the thread that builds the graph, and any thread may run it.

use crate::compiler::CompiledGraph;
use crate::lazy::{BoundInputs, Job, JobStatus, LazyNode, NodeState, get_next_sequence_number};
use crate::sync::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex};
use tenrec_core::{Buffer, Error, PlanInput, Result, StepProfile, invalid};

thread_local! {
    /// The steps that this thread has run, while it is being profiled.
    static PROFILE: RefCell<Option<Vec<StepProfile>>> = const { RefCell::new(None) };
}

pub(crate) fn is_profiling() -> bool {
    PROFILE.with_borrow(Option::is_some)
}

/// Replaces this thread's profile with `steps`, where `None` stops profiling, and returns the old one.
pub(crate) fn set_profile(steps: Option<Vec<StepProfile>>) -> Option<Vec<StepProfile>> {
    PROFILE.replace(steps)
}

/// Creates the job that computes `outputs` with `compiled`. The caller must then set them to [`NodeState::Scheduled`].
pub(crate) fn create_job(
    compiled: Arc<CompiledGraph>,
    inputs: Vec<Arc<LazyNode>>,
    bound_inputs: Option<Arc<BoundInputs>>,
    outputs: &[Arc<LazyNode>],
) -> Arc<Job> {
    let mut visited_jobs = FxHashSet::default();
    let dependencies = inputs.iter().filter_map(|input| input.job());
    let dependency_ns: f64 =
        dependencies.filter(|job| visited_jobs.insert(job.sequence_number)).map(|job| job.estimated_ns).sum();
    Arc::new(Job {
        sequence_number: get_next_sequence_number(),
        estimated_ns: compiled.estimated_ns() + dependency_ns,
        compiled,
        inputs: Mutex::new(inputs),
        bound_inputs,
        outputs: outputs.iter().map(Arc::downgrade).collect(),
        status: AtomicU8::new(JobStatus::Idle as u8),
        is_done: Mutex::new(false),
    })
}

/// Raises `job` and the unfinished jobs that it depends on to at least `status`.
pub(super) fn raise_job_status(job: Arc<Job>, status: JobStatus) {
    let mut stack = vec![job];
    while let Some(job) = stack.pop() {
        if job.raise_status(status) {
            stack.extend(job.get_dependencies());
        }
    }
}

/// Returns the buffer of `node`, which must not be pending, after running its job or waiting for the thread that does.
pub(crate) fn wait_for_node(node: &LazyNode) -> Result<Buffer> {
    let transient_errors = node.job().map(|job| run_jobs([job])).unwrap_or_default();
    get_node_result(node, &transient_errors)
}

/// The error of each job that could not finish for lack of a resource, by its sequence number. The affected outputs
/// stay scheduled and the job keeps its inputs, so no data is lost and the next read tries again.
pub(super) type TransientErrors = FxHashMap<u64, Error>;

fn get_node_result(node: &LazyNode, transient_errors: &TransientErrors) -> Result<Buffer> {
    match &*node.state() {
        NodeState::Evaluated(buffer) => Ok(buffer.clone()),
        NodeState::Failed(error) => Err(error.clone()),
        NodeState::Strings(_) => Err(invalid!("expected a numeric dtype, got string")),
        NodeState::Scheduled(job) => Err(transient_errors[&job.sequence_number].clone()),
        NodeState::Pending(_) => unreachable!("a node is scheduled before it is read"),
    }
}

/// Runs `jobs` and the unfinished jobs that they depend on, in the order of their creation. That order is topological,
/// and frees intermediate results as early as eager execution would.
pub(super) fn run_jobs(jobs: impl IntoIterator<Item = Arc<Job>>) -> TransientErrors {
    let (mut newest_first, mut transient_errors) = (SmallVec::<Arc<Job>, 2>::new(), TransientErrors::default());
    let mut jobs = SmallVec::<_, 2>::from_iter(jobs);
    if let [job] = &jobs[..]
        && job.get_dependencies().is_empty()
    {
        newest_first.append(&mut jobs);
    }
    let mut frontier = BinaryHeap::from_iter(jobs.into_iter().map(ByAge));
    while let Some(ByAge(job)) = frontier.pop() {
        if !newest_first.last().is_some_and(|last| Arc::ptr_eq(last, &job)) {
            frontier.extend(job.get_dependencies().into_iter().map(ByAge));
            newest_first.push(job);
        }
    }
    while let Some(job) = newest_first.pop() {
        if let Some(error) = run_job(&job, &transient_errors) {
            transient_errors.insert(job.sequence_number, error);
        }
    }
    transient_errors
}

/// Orders jobs by their sequence number.
struct ByAge(Arc<Job>);

impl Ord for ByAge {
    fn cmp(&self, other: &ByAge) -> std::cmp::Ordering {
        self.0.sequence_number.cmp(&other.0.sequence_number)
    }
}

impl PartialOrd for ByAge {
    fn partial_cmp(&self, other: &ByAge) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByAge {
    fn eq(&self, other: &ByAge) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByAge {}

/// Runs `job`, whose dependencies have been run, unless it is done. Returns a transient error if it stays unfinished.
fn run_job(job: &Job, transient_errors: &TransientErrors) -> Option<Error> {
    let mut is_done = lock(&job.is_done);
    if *is_done {
        return None;
    }
    let mut donated = take_donated_buffers(job);
    let get_input = |input: &Arc<LazyNode>| get_node_result(input, transient_errors);
    let inputs: SmallVec<Result<Buffer>, 4> = lock(&job.inputs).iter().map(get_input).collect();
    let results = catch_unwind(AssertUnwindSafe(|| compute_outputs(job, &inputs, &mut donated)))
        .unwrap_or_else(|panic| vec![Err(Error::from_panic(panic)); job.outputs.len()]);
    let mut transient_error = None;
    for (output, result) in job.outputs.iter().zip(results) {
        match (output.upgrade(), result) {
            (None, _) => {}
            (Some(node), Ok(buffer)) => drop(node.replace_state(NodeState::Evaluated(buffer))),
            (Some(_), Err(error)) if error.is_transient() => transient_error = Some(error),
            (Some(node), Err(error)) => drop(node.replace_state(NodeState::Failed(error))),
        }
    }
    *is_done = transient_error.is_none();
    if *is_done {
        let _inputs = std::mem::take(&mut *lock(&job.inputs));
    } else {
        for (index, buffer) in donated {
            lock(&job.inputs)[index].replace_state(NodeState::Evaluated(buffer));
        }
    }
    transient_error
}

/// Buffers that were moved out of their nodes, each with its index in [`Job::inputs`].
type DonatedBuffers = SmallVec<(usize, Buffer), 2>;

/// Takes the buffer of each input that the plan can update in place and that only `job` refers to.
fn take_donated_buffers(job: &Job) -> DonatedBuffers {
    let to_unbound_index = |index: usize| match job.bound_inputs.as_deref() {
        Some(BoundInputs(bound)) if bound[index].is_some() => None,
        Some(BoundInputs(bound)) => Some(bound[..index].iter().filter(|buffer| buffer.is_none()).count()),
        None => Some(index),
    };
    let take_buffer = |index: usize| {
        let node = &lock(&job.inputs)[index];
        let buffer = node.buffer().filter(|_| Arc::strong_count(node) == 1)?;
        node.replace_state(NodeState::placeholder());
        Some((index, buffer))
    };
    job.compiled.donatable_inputs.iter().filter_map(|&index| take_buffer(to_unbound_index(index)?)).collect()
}

/// Runs the compiled graph. `inputs` has an entry for each of [`Job::inputs`], which is ignored if it was `donated`.
fn compute_outputs(job: &Job, inputs: &[Result<Buffer>], donated: &mut DonatedBuffers) -> Vec<Result<Buffer>> {
    let mut donated = donated.iter_mut().peekable();
    let mut unbound_inputs = inputs.iter().enumerate().map(|(index, input)| {
        match donated.next_if(|(donated_index, _)| *donated_index == index) {
            Some((_, buffer)) => Ok(PlanInput::Donated(buffer)),
            None => input.as_ref().map(PlanInput::Shared),
        }
    });
    let all_inputs: SmallVec<_, 4> = match job.bound_inputs.as_deref() {
        Some(BoundInputs(bound)) => bound
            .iter()
            .filter_map(|buffer| {
                buffer.as_ref().map(|buffer| Ok(PlanInput::Shared(buffer))).or_else(|| unbound_inputs.next())
            })
            .collect(),
        None => unbound_inputs.collect(),
    };
    PROFILE.with_borrow_mut(|profile| {
        if all_inputs.iter().all(|input| input.is_ok()) {
            return job
                .compiled
                .run(&mut SmallVec::<_, 4>::from_iter(all_inputs.into_iter().flatten()), profile.as_mut());
        }
        let to_result =
            |input: std::result::Result<PlanInput<'_>, &Error>| Ok(Buffer::clone(&*input.map_err(Error::clone)?));
        job.compiled.run_partitioned(all_inputs.into_iter().map(to_result), profile.as_mut())
    })
}

/// The planned computation of one value, which any thread can carry out.
pub struct Task(Arc<LazyNode>);

impl Task {
    /// Creates the task for `node`, which must not be pending.
    pub(crate) fn new(node: Arc<LazyNode>) -> Task {
        node.job().into_iter().for_each(|job| raise_job_status(job, JobStatus::Awaited));
        Task(node)
    }

    /// The estimated duration of [`Task::wait`] in nanoseconds.
    pub fn estimated_ns(&self) -> f64 {
        self.0.job().map_or(0.0, |job| job.estimated_ns)
    }

    /// Computes the value, or waits for the thread that is computing it, and returns it in host memory.
    pub fn wait(&self) -> Result<Buffer> {
        wait_for_node(&self.0)?.to_host()
    }
}
