//! The worker threads that all callers share.

use super::caller_count::CallerCount;
use super::worker::WorkerState;
use crate::platform::{Thread, spawn_thread};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

pub struct ThreadPool {
    /// One for each worker. A calling thread is not a worker.
    pub(super) states: Arc<[WorkerState]>,
    /// For each worker, whether it is in a team: the workers that one caller has leased.
    pub(super) is_leased: Arc<[AtomicBool]>,
    /// Spawned by the first job that needs them.
    threads: OnceLock<Vec<Thread>>,
    pub(super) caller_count: CallerCount,
}

impl ThreadPool {
    /// Creates a pool on which a job runs on up to `thread_count` threads, including the calling thread.
    pub fn new(thread_count: usize) -> ThreadPool {
        ThreadPool {
            states: (1..thread_count).map(|_| WorkerState::default()).collect(),
            is_leased: (1..thread_count).map(|_| AtomicBool::new(false)).collect(),
            threads: OnceLock::new(),
            caller_count: CallerCount::new(),
        }
    }

    pub fn thread_count(&self) -> usize {
        self.states.len() + 1
    }

    /// Returns the worker threads. The first call spawns them, or as many as the system allows.
    pub(super) fn get_threads(&self) -> &[Thread] {
        let spawn = |index: usize| {
            let (states, is_leased) = (self.states.clone(), self.is_leased.clone());
            spawn_thread(format!("tenrec-{}", index + 1), move || states[index].run_jobs(&is_leased[index]))
        };
        self.threads.get_or_init(|| (0..self.states.len()).map_while(spawn).collect())
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.states.iter().for_each(WorkerState::close);
        self.threads.get().into_iter().flatten().for_each(Thread::unpark);
    }
}
