//! The state that the exported objects of one session share, and the creation of promises.

use crate::array::TeardownLock;
use crate::task_pool::submit_task;
use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Error, Result};
use std::sync::{Arc, Mutex, PoisonError};
use tenrec_bridge::{Session, catch_panic};

/// Runs `body`, and converts its error or its panic to a JavaScript exception.
pub fn catch_errors<T>(body: impl FnOnce() -> tenrec_core::Result<T>) -> Result<T> {
    catch_panic(body).map_err(|error| Error::from_reason(error.to_string()))
}

/// A shared reference to a session and to the lifetime of its JavaScript environment.
#[derive(Clone)]
pub struct Context {
    /// Only the JavaScript thread locks it. The mutex lets a promise's continuation pass through another thread.
    session: Arc<Mutex<Session>>,
    teardown_lock: TeardownLock,
}

impl Context {
    pub fn new(env: &Env, session: Session) -> Result<Context> {
        Ok(Context { session: Arc::new(Mutex::new(session)), teardown_lock: TeardownLock::new(env)? })
    }

    pub fn teardown_lock(&self) -> &TeardownLock {
        &self.teardown_lock
    }

    /// Runs `body`, which must not call into JavaScript, with exclusive access to the session.
    pub fn with_session<T>(&self, body: impl FnOnce(&mut Session) -> tenrec_core::Result<T>) -> Result<T> {
        let mut session = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        catch_errors(|| body(&mut session))
    }

    /// Runs `work` on another thread, and returns a promise of what `finish` makes of its result on the JavaScript
    /// thread. `estimated_ns` is the duration of `work`, or infinity if that is unknown.
    ///
    /// The promise keeps the event loop alive. Teardown of the environment does not wait for `work`, and cancels it
    /// if it has not started.
    pub fn spawn_promise<'env, T: Send + 'static, Resolved: ToNapiValue + 'static>(
        &self,
        env: &'env Env,
        estimated_ns: f64,
        work: impl FnOnce() -> tenrec_core::Result<T> + Send + 'static,
        finish: impl FnOnce(&Env, Result<T>) -> Result<Resolved> + Send + 'static,
    ) -> Result<Object<'env>> {
        let (deferred, promise) = env.create_deferred()?;
        let teardown_lock = self.teardown_lock.clone();
        let task = move || {
            if !teardown_lock.is_torn_down() {
                let result = catch_errors(work);
                deferred.resolve(move |env: Env| finish(&env, result));
            }
        };
        catch_errors(|| submit_task(estimated_ns, task))?;
        Ok(promise)
    }
}
