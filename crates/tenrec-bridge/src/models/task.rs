//! The long calls, which a binding may run on another thread.

use crate::call_types::Response;
use crate::session::{Handle, Session};
use tenrec_core::{Error, Result};

/// The last part of a task. It runs on the JavaScript thread, and sets the session's response.
type Continuation = Box<dyn FnOnce(&mut Session) -> Result<()> + Send>;

/// Work that needs no access to its session until it has a result.
pub struct ModelTask(Box<dyn FnOnce() -> Result<Continuation> + Send>);

impl ModelTask {
    /// Creates a task that runs `work` on any thread, and then passes its result to `set_response`.
    pub(super) fn new<T: Send + 'static>(
        work: impl FnOnce() -> Result<T> + Send + 'static,
        set_response: fn(&mut Session, T) -> Result<()>,
    ) -> ModelTask {
        ModelTask(Box::new(move || {
            let result = work()?;
            Ok(Box::new(move |session: &mut Session| set_response(session, result)))
        }))
    }

    /// Does the work on the calling thread. Returns a task that only sets the response.
    pub fn run(self) -> Result<ModelTask> {
        let continuation = self.0()?;
        Ok(ModelTask(Box::new(|| Ok(continuation))))
    }
}

impl Session {
    /// Returns a new handle to `task`.
    pub fn insert_task(&mut self, task: ModelTask) -> Handle {
        self.models.tasks.insert(task) as Handle
    }

    /// Frees `handle`, and returns the task that it referred to.
    pub fn take_task(&mut self, handle: Handle) -> Result<ModelTask> {
        let task = self.models.tasks.try_remove(handle as usize);
        task.ok_or_else(|| Error::Internal(format!("no task has the handle {handle}")))
    }

    pub(super) fn finish_task(&mut self, handle: Handle) -> Result<Response> {
        let continuation = self.take_task(handle)?.0()?;
        continuation(self).map(|()| Response)
    }
}
