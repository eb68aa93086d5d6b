//! A worker thread, and the handshake by which a caller gives it a job.

use super::job::{Job, TaskQueue};
use crate::platform::{Instant, Thread};
use crossbeam_utils::CachePadded;
use std::ptr::{from_ref, null_mut, without_provenance_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread;
use std::time::Duration;

/// How long an idle worker spins before it parks: longer than the JavaScript between two kernel calls, and short enough
/// that an idle process uses no CPU.
const SPIN_TIMEOUT: Duration = Duration::from_micros(400);
/// The same for a worker that is in a team, which is waiting out a group that uses fewer threads.
const LEASED_SPIN_TIMEOUT: Duration = Duration::from_micros(2000);
/// The number of spins between reading the clock and yielding.
const SPIN_COUNT: usize = 1024;

/// [`JobSlot::job`] is null when idle, the address of a [`Job`] that has not been accepted, or one of these.
const RUNNING: *mut Job<'static> = without_provenance_mut(1);
const CLOSED: *mut Job<'static> = without_provenance_mut(2);

/// What a worker needs to start on a job, in one cache line.
#[derive(Default)]
struct JobSlot {
    job: AtomicPtr<Job<'static>>,
    rank: AtomicUsize,
    queue: TaskQueue,
}

#[derive(Default)]
pub struct WorkerState {
    slot: CachePadded<JobSlot>,
    is_parked: CachePadded<AtomicBool>,
}

impl WorkerState {
    pub fn queue(&self) -> &TaskQueue {
        &self.slot.queue
    }

    /// Offers `rank` of `job` to this worker, which runs on `thread`.
    ///
    /// # Safety
    /// The worker is idle, no other thread offers it a job, and `job` lives until [`WorkerState::retract_job`] has
    /// returned true or [`WorkerState::wait_until_idle`] has returned.
    pub unsafe fn offer_job(&self, job: &Job<'_>, rank: usize, thread: &Thread) {
        self.slot.rank.store(rank, Relaxed);
        self.slot.job.store(from_ref(job).cast_mut().cast(), Release);
        // A worker that is about to park may be missed. That is harmless, because its job is then retracted.
        if self.is_parked.load(Relaxed) && self.is_parked.swap(false, Relaxed) {
            thread.unpark();
        }
    }

    /// Withdraws the offer of `job`. Returns false if the worker has accepted it.
    pub fn retract_job(&self, job: &Job<'_>) -> bool {
        let job = from_ref(job).cast_mut().cast();
        self.slot.job.load(Relaxed) == job && self.slot.job.compare_exchange(job, null_mut(), Relaxed, Relaxed).is_ok()
    }

    pub fn wait_until_idle(&self) {
        while !spin_until(|| self.slot.job.load(Acquire).is_null()) {
            thread::yield_now();
        }
    }

    /// Makes the idle worker exit when it next runs.
    pub fn close(&self) {
        self.slot.job.store(CLOSED, Release);
    }

    /// The body of the worker's thread.
    pub fn run_jobs(&self, is_leased: &AtomicBool) {
        loop {
            self.wait_for_offer(is_leased);
            let job_pointer = self.slot.job.load(Relaxed);
            if job_pointer == CLOSED {
                return;
            }
            if !job_pointer.is_null()
                && let Ok(job) = self.slot.job.compare_exchange(job_pointer, RUNNING, AcqRel, Relaxed)
            {
                // SAFETY: by the contract of `offer_job`, the job lives until this slot is null again.
                unsafe { &*job }.run_rank(self.slot.rank.load(Relaxed));
                self.slot.job.store(null_mut(), Release);
            }
        }
    }

    fn wait_for_offer(&self, is_leased: &AtomicBool) {
        let mut idle_since = None;
        while !spin_until(|| !self.slot.job.load(Relaxed).is_null()) {
            let idle_time = idle_since.get_or_insert_with(Instant::now).elapsed();
            if idle_time < SPIN_TIMEOUT || (idle_time < LEASED_SPIN_TIMEOUT && is_leased.load(Relaxed)) {
                thread::yield_now();
            } else {
                self.is_parked.store(true, Relaxed);
                thread::park();
                idle_since = None;
            }
        }
    }
}

/// Spins for up to [`SPIN_COUNT`] iterations, and returns whether `is_ready` became true.
fn spin_until(is_ready: impl Fn() -> bool) -> bool {
    (0..SPIN_COUNT).any(|_| {
        is_ready() || {
            std::hint::spin_loop();
            false
        }
    })
}
