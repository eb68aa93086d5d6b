//! The workers that one caller has leased.

use super::job::{Job, TaskLoop, TaskQueue};
use super::pool::ThreadPool;
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::sync::Mutex;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tenrec_cpu_stage::ParallelFor;

/// The estimated duration in nanoseconds from which a caller is entitled to its share of the workers. Shorter work
/// takes only workers that are free, since it would end before other teams could release theirs.
const MIN_COUNTED_NS: f64 = 100_000.0;

/// The indices of workers in a pool.
type WorkerIndices = SmallVec<usize, 16>;

/// A calling thread with the workers that it has leased. It leases them as its jobs need them, and keeps them until it
/// is dropped or other callers need their shares.
pub struct Team<'a> {
    pool: &'a ThreadPool,
    is_counted: bool,
    /// It is locked during a job, and nothing waits for the lock.
    workers: Mutex<WorkerIndices>,
}

impl<'a> Team<'a> {
    /// Creates a team for jobs that take `estimated_ns` in total.
    pub fn new(pool: &'a ThreadPool, estimated_ns: f64) -> Team<'a> {
        let is_counted = estimated_ns >= MIN_COUNTED_NS;
        if is_counted {
            pool.caller_count.increment();
        }
        Team { pool, is_counted, workers: Mutex::default() }
    }

    /// Calls `body` on up to `max_thread_count` threads, each with an iterator over that thread's tasks, which are
    /// mostly consecutive indices in `0..task_count`. Returns when all tasks are done.
    ///
    /// The calling thread also runs tasks, and never waits for a worker that has not started.
    pub fn run_task_loops(&self, task_count: usize, max_thread_count: usize, body: &TaskLoop<'_>) {
        let max_thread_count = max_thread_count.min(task_count).min(self.pool.thread_count());
        if max_thread_count > 1
            && task_count <= u32::MAX as usize
            && let Ok(mut workers) = self.workers.try_lock()
            && let worker_count @ 1.. = self.lease_workers(&mut workers, max_thread_count - 1)
        {
            return self.run_job(&workers[..worker_count], task_count, body);
        }
        body(&mut (0..task_count))
    }

    /// Releases the `workers` beyond this team's share, and leases free ones until it has `max_count` or its share.
    /// Returns how many of them a job may use.
    fn lease_workers(&self, workers: &mut WorkerIndices, max_count: usize) -> usize {
        let worker_count = self.pool.get_threads().len();
        let share = ((worker_count + 1) / self.pool.caller_count.get_recent_peak()).saturating_sub(1);
        self.release_workers(workers, share);
        let count = share.min(max_count);
        for (index, is_leased) in self.pool.is_leased[..worker_count].iter().enumerate() {
            if workers.len() >= count {
                break;
            }
            if !is_leased.load(Relaxed) && !is_leased.swap(true, Acquire) {
                workers.push(index);
            }
        }
        count.min(workers.len())
    }

    /// Returns all but the first `kept_count` of `workers` to the pool.
    fn release_workers(&self, workers: &mut WorkerIndices, kept_count: usize) {
        workers.iter().skip(kept_count).for_each(|&index| self.pool.is_leased[index].store(false, Release));
        workers.truncate(kept_count);
    }

    /// Runs `task_count` tasks on this thread and the leased `workers`, which are fewer than the tasks.
    fn run_job(&self, workers: &[usize], task_count: usize, body: &TaskLoop<'_>) {
        let (own_queue, threads) = (CachePadded::<TaskQueue>::default(), self.pool.get_threads());
        let states = || workers.iter().map(|&index| &self.pool.states[index]);
        let queues: SmallVec<_, 16> = [&*own_queue].into_iter().chain(states().map(|state| state.queue())).collect();
        let job = Job::new(task_count, &queues, body);
        for ((state, &index), rank) in states().zip(workers).zip(1..) {
            // SAFETY: the lease and the lock exclude other callers, and each worker is waited for below.
            unsafe { state.offer_job(&job, rank, &threads[index]) };
        }
        job.run_rank(0);
        for (state, rank) in states().zip(1..) {
            if state.retract_job(&job) {
                job.run_rank(rank);
            }
        }
        states().for_each(|state| state.wait_until_idle());
        job.finish();
    }
}

impl ParallelFor for Team<'_> {
    fn run_tasks(&self, task_count: usize, body: &(dyn Fn(usize) + Sync)) {
        self.run_task_loops(task_count, usize::MAX, &|tasks| tasks.for_each(body));
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        let mut workers = std::mem::take(self.workers.get_mut().unwrap_or_else(PoisonError::into_inner));
        self.release_workers(&mut workers, 0);
        if self.is_counted {
            self.pool.caller_count.decrement();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::atomic::AtomicUsize;

    fn assert_each_task_runs_once(team: &Team<'_>, task_count: usize) {
        let counts: Vec<_> = (0..task_count).map(|_| AtomicUsize::new(0)).collect();
        team.run_tasks(task_count, &|task| _ = counts[task].fetch_add(1, Relaxed));
        assert!(counts.iter().all(|count| count.load(Relaxed) == 1));
    }

    /// Runs a job on `team`, and returns the workers that it has afterward.
    fn list_workers_after_job(team: &Team<'_>) -> Vec<usize> {
        assert_each_task_runs_once(team, 16);
        team.workers.lock().unwrap().to_vec()
    }

    #[test]
    fn runs_each_task_once_for_concurrent_callers() {
        let pool = ThreadPool::new(6);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for round in 0..if cfg!(miri) { 6 } else { 1000 } {
                        let team = Team::new(&pool, (round % 2) as f64 * MIN_COUNTED_NS);
                        (round..round + 3).for_each(|job| assert_each_task_runs_once(&team, job % 11));
                    }
                });
            }
        });
    }

    #[test]
    fn gives_concurrent_callers_equal_and_disjoint_shares() {
        let pool = ThreadPool::new(8);
        let first = Team::new(&pool, MIN_COUNTED_NS);
        assert_eq!(list_workers_after_job(&first).len(), 7);
        let second = Team::new(&pool, MIN_COUNTED_NS);
        assert_eq!([list_workers_after_job(&first), list_workers_after_job(&second)], [[0, 1, 2], [3, 4, 5]]);
    }

    #[test]
    fn takes_no_workers_from_another_team_for_short_work() {
        let pool = ThreadPool::new(4);
        let (long, short) = (Team::new(&pool, MIN_COUNTED_NS), Team::new(&pool, 0.0));
        assert_eq!([&long, &short, &long].map(|team| list_workers_after_job(team).len()), [3, 0, 3]);
    }

    #[test]
    fn propagates_a_panic_and_remains_usable() {
        let pool = ThreadPool::new(2);
        let run_failing_job = || Team::new(&pool, 0.0).run_tasks(8, &|task| assert_ne!(task, 6));
        assert!(catch_unwind(AssertUnwindSafe(run_failing_job)).is_err());
        assert_eq!(list_workers_after_job(&Team::new(&pool, 0.0)), [0]);
    }
}
