//! Thread creation, the core count and a clock: from the standard library, or in wasm from the JavaScript host.
//!
//! A browser's main thread is not allowed to block, so the threads of a job never contend for a blocking lock.

#[cfg(not(target_arch = "wasm32"))]
pub use native::*;
#[cfg(target_arch = "wasm32")]
pub use wasm::*;

#[cfg(not(target_arch = "wasm32"))]
mod native {
    pub use std::thread::Thread;
    pub use std::time::Instant;

    /// Returns the number of physical cores that the process may use, given its affinity and its cgroup's quota. A second
    /// hardware thread adds little to a core's arithmetic and spins beside it, so it is used only on a single core.
    pub fn count_cores() -> usize {
        match std::thread::available_parallelism().map_or(1, usize::from) {
            count @ ..=2 => count,
            count => count.min(num_cpus::get_physical().max(2)),
        }
    }

    /// Runs `body` on a new thread. Returns `None` if the system cannot create one.
    pub fn spawn_thread(name: String, body: impl FnOnce() + Send + 'static) -> Option<Thread> {
        Some(std::thread::Builder::new().name(name).spawn(body).ok()?.thread().clone())
    }
}

/// `js/wasm/host.ts` implements the imports.
#[cfg(target_arch = "wasm32")]
mod wasm {
    use std::ffi::c_void;
    use std::sync::{Arc, OnceLock};
    use std::time::Duration;

    type ThreadBody = Box<dyn FnOnce() + Send>;

    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        /// Milliseconds on this thread's clock.
        safe fn now() -> f64;
        /// Starts a worker that calls [`run_thread`] with `body`. Returns false if no worker can be created.
        fn start_thread(body: *mut c_void) -> bool;
    }

    /// Returns 1. The host passes its own thread count to [`Cpu::with`](crate::Cpu::with).
    pub fn count_cores() -> usize {
        1
    }

    #[derive(Clone, Copy)]
    pub struct Instant(f64);

    impl Instant {
        pub fn now() -> Instant {
            Instant(now())
        }

        pub fn elapsed(&self) -> Duration {
            Duration::from_secs_f64((now() - self.0).max(0.0) / 1e3)
        }
    }

    /// A thread that may not have started yet.
    #[derive(Clone, Default)]
    pub struct Thread(Arc<OnceLock<std::thread::Thread>>);

    impl Thread {
        pub fn unpark(&self) {
            if let Some(thread) = self.0.get() {
                thread.unpark();
            }
        }
    }

    /// Runs `body` on a new worker. Returns `None` if the host cannot create one.
    pub fn spawn_thread(_name: String, body: impl FnOnce() + Send + 'static) -> Option<Thread> {
        let thread = Thread::default();
        let handle = thread.clone();
        let body: ThreadBody = Box::new(move || {
            handle.0.get_or_init(std::thread::current);
            body();
        });
        // SAFETY: the host passes the pointer to `run_thread` at most once.
        unsafe { start_thread(Box::into_raw(Box::new(body)).cast()) }.then_some(thread)
    }

    /// # Safety
    /// `body` was passed to `start_thread` and has not run.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn run_thread(body: *mut c_void) {
        // SAFETY: the caller's contract.
        let body = unsafe { Box::from_raw(body.cast::<ThreadBody>()) };
        body();
    }
}
