//! The threads that run the tasks of asynchronous calls.
//!
//! libuv's pool is unsuitable: file I/O would wait for the tasks, and Node finishes all of its queued work before a
//! worker thread or the process ends.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use tenrec_core::{Error, Result};

/// The maximum number of threads of each pool. One task can use every core, so more would only add contention.
const MAX_THREADS: usize = 4;
/// The maximum estimated duration of a task in [`SHORT_TASKS`].
const MAX_SHORT_TASK_NS: f64 = 20e6;

/// Short tasks have their own pool, so that they never wait for long ones.
static SHORT_TASKS: TaskPool = TaskPool::new();
static LONG_TASKS: TaskPool = TaskPool::new();

type Task = Box<dyn FnOnce() + Send>;

struct Queue {
    tasks: VecDeque<Task>,
    thread_count: usize,
    /// The number of threads that are not running a task.
    idle_count: usize,
}

/// A first-in, first-out queue whose threads start on demand and never end.
struct TaskPool {
    queue: Mutex<Queue>,
    has_task: Condvar,
}

impl TaskPool {
    const fn new() -> TaskPool {
        let queue = Queue { tasks: VecDeque::new(), thread_count: 0, idle_count: 0 };
        TaskPool { queue: Mutex::new(queue), has_task: Condvar::new() }
    }

    fn lock_queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn submit(&'static self, task: Task) -> Result<()> {
        let mut queue = self.lock_queue();
        if queue.tasks.len() >= queue.idle_count && queue.thread_count < MAX_THREADS {
            // Model graphs nest recursively, so the stack is as large as that of libuv's threads.
            let builder = std::thread::Builder::new().name("tenrec-task".into()).stack_size(8 << 20);
            match builder.spawn(|| self.run_tasks()) {
                Ok(_) => (queue.thread_count, queue.idle_count) = (queue.thread_count + 1, queue.idle_count + 1),
                Err(error) if queue.thread_count == 0 => {
                    return Err(Error::Unsupported(format!("cannot start a thread: {error}")));
                }
                Err(_) => {}
            }
        }
        queue.tasks.push_back(task);
        drop(queue);
        self.has_task.notify_one();
        Ok(())
    }

    fn run_tasks(&self) {
        let mut queue = self.lock_queue();
        loop {
            let Some(task) = queue.tasks.pop_front() else {
                queue = self.has_task.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            queue.idle_count -= 1;
            drop(queue);
            task();
            queue = self.lock_queue();
            queue.idle_count += 1;
        }
    }
}

/// Runs `task`, which must not panic, on another thread. `estimated_ns` is its duration, or infinity if unknown.
pub fn submit_task(estimated_ns: f64, task: impl FnOnce() + Send + 'static) -> Result<()> {
    let pool = if estimated_ns <= MAX_SHORT_TASK_NS { &SHORT_TASKS } else { &LONG_TASKS };
    pool.submit(Box::new(task))
}
