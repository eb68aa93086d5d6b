//! The thread that runs jobs before anything reads their outputs, while the caller continues.

use super::jobs::{raise_job_status, run_jobs};
use crate::lazy::{Job, JobStatus};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, Weak};

/// The minimum estimated duration that amortizes waking the thread and moving the data between the cores' caches.
pub(super) const MIN_BACKGROUND_NS: f64 = 1e6;

/// The thread starts on first use. If it cannot be spawned, jobs run when their outputs are read.
static QUEUE: LazyLock<Sender<Vec<Weak<Job>>>> = LazyLock::new(|| {
    let (sender, receiver) = channel();
    _ = std::thread::Builder::new().name("tenrec-background".into()).spawn(|| run_batches(receiver));
    sender
});

/// A job whose outputs have all been dropped is skipped. An error is raised where an output is read.
fn run_batches(batches: Receiver<Vec<Weak<Job>>>) {
    batches.iter().for_each(|batch| drop(run_jobs(batch.iter().filter_map(Weak::upgrade))));
}

/// Queues `jobs`, with the jobs that they depend on, for the background thread.
pub(super) fn submit_jobs(jobs: &[Arc<Job>]) {
    jobs.iter().for_each(|job| raise_job_status(job.clone(), JobStatus::Submitted));
    _ = QUEUE.send(jobs.iter().map(Arc::downgrade).collect());
}
