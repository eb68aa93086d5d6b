//! The interface of the thread pool, which lets kernels use it without depending on its implementation.

use std::sync::Mutex;

/// A parallel loop.
pub trait ParallelFor: Sync {
    /// Calls `body` once for each index in `0..task_count`, and returns when all calls have returned.
    fn run_tasks(&self, task_count: usize, body: &(dyn Fn(usize) + Sync));
}

/// Splits `items` into consecutive parts of `part_lens`, and calls `body` in parallel with each index and part.
pub fn for_each_part<T: Send>(
    thread_pool: &dyn ParallelFor,
    mut items: &mut [T],
    part_lens: impl Iterator<Item = usize>,
    body: impl Fn(usize, &mut [T]) + Sync,
) {
    let take_part = |len| Mutex::new(items.split_off_mut(..len).expect("`part_lens` sum to at most `items.len()`"));
    let parts: Vec<_> = part_lens.map(take_part).collect();
    thread_pool
        .run_tasks(parts.len(), &|index| body(index, &mut parts[index].lock().expect("each part is locked once")));
}
