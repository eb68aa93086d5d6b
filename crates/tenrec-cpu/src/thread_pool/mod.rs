//! A fork-join thread pool for jobs that last microseconds.
//!
//! A caller leases workers as a [`Team`], and runs jobs on it. Concurrent callers get disjoint teams, which together
//! with the callers have no more threads than the pool.

mod caller_count;
mod job;
mod pool;
mod team;
mod worker;

pub use pool::ThreadPool;
pub use team::Team;
