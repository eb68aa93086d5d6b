//! The CPU device: an instruction set and a thread pool.

use crate::platform::count_cores;
use crate::thread_pool::{Team, ThreadPool};
use std::sync::{Arc, LazyLock};
use tenrec_core::Result;
use tenrec_core::{ensure, invalid};
use tenrec_cpu_simd::SimdLevel;

/// The maximum value of `TENREC_THREADS`.
const MAX_THREADS: usize = 1024;

/// The CPU as a backend. Clones share one thread pool.
#[derive(Clone)]
pub struct Cpu {
    level: SimdLevel,
    pool: Arc<ThreadPool>,
}

impl Cpu {
    /// Returns the backend with the best instruction set and the process-wide pool of one thread for each physical core.
    pub fn new() -> Cpu {
        static SHARED: LazyLock<Cpu> = LazyLock::new(|| Cpu::with(SimdLevel::best(), count_cores()));
        SHARED.clone()
    }

    /// Like [`Cpu::new`], but honors `TENREC_SIMD` and `TENREC_THREADS`, which are read at the first call.
    pub fn from_env() -> Result<Cpu> {
        static SHARED: LazyLock<Result<Cpu>> = LazyLock::new(|| {
            let get_variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
            let (level, thread_count) = (get_variable("TENREC_SIMD"), get_variable("TENREC_THREADS"));
            if level.is_none() && thread_count.is_none() {
                return Ok(Cpu::new());
            }
            let level = level.map_or(Ok(SimdLevel::best()), |name| SimdLevel::from_name_or_lower(&name))?;
            let parse_count =
                |text: String| text.parse().map_err(|_| invalid!("TENREC_THREADS: expected a number, got {text:?}"));
            let thread_count = thread_count.map_or(Ok(count_cores()), parse_count)?;
            ensure!(
                (1..=MAX_THREADS).contains(&thread_count),
                "TENREC_THREADS: expected 1 to {MAX_THREADS}, got {thread_count}"
            );
            Ok(Cpu::with(level, thread_count))
        });
        SHARED.clone()
    }

    /// Creates a backend for `level` with its own pool of `thread_count` threads, including the calling thread.
    pub fn with(level: SimdLevel, thread_count: usize) -> Cpu {
        Cpu { level, pool: Arc::new(ThreadPool::new(thread_count)) }
    }

    /// The instruction set in use.
    pub fn level(&self) -> SimdLevel {
        self.level
    }

    /// The number of threads, including the calling thread.
    pub fn thread_count(&self) -> usize {
        self.pool.thread_count()
    }

    /// Returns a team of the pool's workers for jobs that take `estimated_ns` in total.
    pub(crate) fn create_team(&self, estimated_ns: f64) -> Team<'_> {
        Team::new(&self.pool, estimated_ns)
    }
}

impl Default for Cpu {
    fn default() -> Cpu {
        Cpu::new()
    }
}
