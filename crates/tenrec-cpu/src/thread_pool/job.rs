//! One parallel loop, with work stealing.
//!
//! The tasks are partitioned into one contiguous range for each thread, so that a thread gets the same part of
//! successive tensors and finds it in its own cache. A thread whose queue is empty steals the second half of another's.
//! A thread's *rank* is its index among the threads of the job. The calling thread has rank 0.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tenrec_cpu_simd::partition_range;

/// One thread's part of a job. It must run every task that the iterator yields.
pub type TaskLoop<'a> = dyn Fn(&mut dyn Iterator<Item = usize>) + Sync + 'a;

/// A range of task indices, packed into one atomic so that tasks can be taken from either end.
#[derive(Default)]
pub struct TaskQueue(AtomicU64);

impl TaskQueue {
    fn encode(tasks: Range<usize>) -> u64 {
        (tasks.start as u64) << 32 | tasks.end as u64
    }

    /// Sets the tasks of a queue that is empty.
    fn set_tasks(&self, tasks: Range<usize>) {
        self.0.store(TaskQueue::encode(tasks), Relaxed);
    }

    /// Atomically removes tasks, unless the queue is empty. `split` returns the range to take and the range to keep.
    fn take_tasks(&self, split: impl Fn(Range<usize>) -> [Range<usize>; 2]) -> Option<Range<usize>> {
        let mut bits = self.0.load(Relaxed);
        loop {
            let tasks = (bits >> 32) as usize..bits as u32 as usize;
            let [taken, remaining] = split(Some(tasks).filter(|tasks| !tasks.is_empty())?);
            match self.0.compare_exchange(bits, TaskQueue::encode(remaining), Relaxed, Relaxed) {
                Ok(_) => return Some(taken),
                Err(current) => bits = current,
            }
        }
    }
}

pub struct Job<'a> {
    task_count: usize,
    /// The remaining tasks of each rank. A rank's first task is never in its queue, and so cannot be stolen.
    queues: &'a [&'a TaskQueue],
    body: &'a TaskLoop<'a>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl<'a> Job<'a> {
    /// Distributes `task_count` tasks, at most `u32::MAX`, to `queues`, which are empty and no more than the tasks.
    pub fn new(task_count: usize, queues: &'a [&'a TaskQueue], body: &'a TaskLoop<'a>) -> Job<'a> {
        let job = Job { task_count, queues, body, panic: Mutex::new(None) };
        if task_count > queues.len() {
            for (rank, queue) in queues.iter().enumerate() {
                let tasks = job.get_initial_tasks(rank);
                queue.set_tasks(tasks.start + 1..tasks.end);
            }
        }
        job
    }

    fn get_initial_tasks(&self, rank: usize) -> Range<usize> {
        partition_range(rank, self.queues.len(), self.task_count)
    }

    /// Returns the next task in the queue of `rank`. If that is empty, it steals from another queue.
    fn take_next_task(&self, rank: usize) -> Option<usize> {
        if self.task_count == self.queues.len() {
            return None;
        }
        let own_queue = self.queues[rank];
        if let Some(task) = own_queue.take_tasks(|Range { start, end }| [start..start + 1, start + 1..end]) {
            return Some(task.start);
        }
        let split_in_half = |Range { start, end }: Range<usize>| [start.midpoint(end)..end, start..start.midpoint(end)];
        let mut victims = self.queues[rank + 1..].iter().chain(&self.queues[..rank]);
        let stolen = victims.find_map(|victim| victim.take_tasks(split_in_half))?;
        own_queue.set_tasks(stolen.start + 1..stolen.end);
        Some(stolen.start)
    }

    /// Runs the tasks of `rank`, and then steals until all queues are empty. It keeps a panic for [`Job::finish`].
    pub fn run_rank(&self, rank: usize) {
        let later_tasks = std::iter::from_fn(|| self.take_next_task(rank));
        let mut tasks = std::iter::once(self.get_initial_tasks(rank).start).chain(later_tasks);
        let result = catch_unwind(AssertUnwindSafe(|| (self.body)(&mut tasks)));
        if let (Err(panic), Ok(mut slot)) = (result, self.panic.try_lock()) {
            *slot = Some(panic);
        }
    }

    /// Resumes the panic of a task, if there was one. Every rank must have returned.
    pub fn finish(self) {
        if let Ok(Some(panic)) = self.panic.into_inner() {
            resume_unwind(panic);
        }
    }
}
