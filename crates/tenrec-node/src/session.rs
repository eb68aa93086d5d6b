//! The exported class `NodeSession`. Its methods for models and images are in `models.rs` and `image.rs`.

use crate::array::{RetainedArray, with_borrowed_arguments};
use crate::context::{Context, catch_errors};
use napi::bindgen_prelude::{Function, Object, Unknown};
use napi::{Env, Result};
use napi_derive::napi;
use std::sync::Arc;
use tenrec_bridge::{Handle, Session};
use tenrec_core::{Backend, ensure};
use tenrec_cpu::Cpu;
use tenrec_engine::EngineOptions;
use tenrec_gpu::Gpu;

/// An engine with the tensors of one TF.js backend. It is freed when JavaScript collects it.
#[napi]
pub struct NodeSession {
    pub(crate) context: Context,
    gpu: Option<Gpu>,
}

fn create_context(env: &Env, backend: Arc<dyn Backend>, cpu: Cpu, has_background_thread: bool) -> Result<Context> {
    let is_eager = std::env::var_os("TENREC_FUSE").is_some_and(|value| value == "0");
    let options = EngineOptions { is_eager, has_background_thread };
    Context::new(env, catch_errors(|| Ok(Session::new(backend, cpu, options)))?)
}

#[napi]
impl NodeSession {
    /// Opens a session on the CPU, within the limits of `TENREC_THREADS` and `TENREC_SIMD`. If `max_threads` is
    /// below the size of the process's thread pool, the session has its own pool.
    #[napi(factory)]
    pub fn open_cpu(env: &Env, max_threads: Option<u32>) -> Result<NodeSession> {
        let cpu = catch_errors(Cpu::from_env)?;
        let thread_count =
            max_threads.map(|count| count as usize).filter(|count| (1..cpu.thread_count()).contains(count));
        let cpu = thread_count.map_or(cpu.clone(), |count| Cpu::with(cpu.level(), count));
        Ok(NodeSession { context: create_context(env, Arc::new(cpu.clone()), cpu, true)?, gpu: None })
    }

    /// Returns whether the process has a GPU that is not emulated on the CPU.
    #[napi]
    pub fn has_hardware_gpu() -> bool {
        let open_gpu = || Gpu::from_env(Arc::new(Cpu::from_env()?));
        catch_errors(open_gpu).is_ok_and(|gpu| !gpu.info().limits.is_software)
    }

    /// Opens a session on the GPU. Work on tensors of at most `host_elements` elements stays on the CPU.
    #[napi(factory)]
    pub fn open_gpu(env: &Env, host_elements: Option<u32>) -> Result<NodeSession> {
        let cpu = catch_errors(Cpu::from_env)?;
        let gpu = catch_errors(|| Gpu::from_env(Arc::new(cpu.clone())))?;
        let gpu = host_elements.into_iter().fold(gpu, |gpu, count| gpu.with_host_elements(count as usize));
        Ok(NodeSession { context: create_context(env, Arc::new(gpu.clone()), cpu, false)?, gpu: Some(gpu) })
    }

    /// The name of the adapter and its API, for a session on the GPU.
    #[napi(getter)]
    pub fn gpu_name(&self) -> Option<String> {
        self.gpu.as_ref().map(|gpu| gpu.info().name.clone())
    }

    /// Returns whether the session is on a GPU that is known to be lost.
    #[napi]
    pub fn is_gpu_lost(&self) -> bool {
        self.gpu.as_ref().is_some_and(Gpu::is_lost)
    }

    /// Returns the size of the caches of the session's GPU, or 0.
    #[napi]
    pub fn get_gpu_cached_bytes(&self) -> f64 {
        self.gpu.as_ref().map_or(0, Gpu::get_cached_bytes) as f64
    }

    /// Returns the function `(argumentBuffer, typedArray?)` that makes the calls of `tenrec-bridge`. A method would
    /// unwrap and type-check its receiver on every call.
    #[napi]
    pub fn create_invoker<'env>(&self, env: &'env Env) -> Result<Function<'env, (), ()>> {
        let context = self.context.clone();
        env.create_function_from_closure("invoke", move |call| {
            with_borrowed_arguments(&call, |buffer, array| {
                context.with_session(|session| tenrec_bridge::invoke(session, buffer, array))
            })
        })
    }

    /// Computes the numeric `tensor` and copies it to the typed array `destination`, both on another thread. The
    /// caller must not use `destination` until the promise settles.
    #[napi]
    pub fn read_async<'env>(&self, env: &'env Env, tensor: Handle, destination: Unknown<'_>) -> Result<Object<'env>> {
        let (task, size_bytes) = self.context.with_session(|session| {
            let value = session.get_value(tensor)?;
            Ok((session.engine().schedule(value)?, value.size() * value.dtype().size_bytes()))
        })?;
        // SAFETY: the only caller, `readValues`, has just allocated `destination` and exposes it after the promise.
        let mut array = unsafe { RetainedArray::new(destination, self.context.teardown_lock().clone()) }?;
        let estimated_ns = task.estimated_ns();
        let work = move || {
            let result = catch_errors(|| {
                let actual = array.size_bytes();
                ensure!(actual == size_bytes, "read: expected an array of {size_bytes} bytes, got {actual}");
                array.write(&task.wait()?.cast()[..size_bytes]);
                Ok(())
            });
            Ok((array, result))
        };
        self.context.spawn_promise(env, estimated_ns, work, |env, output| {
            let (array, result) = output?;
            array.release(env).and(result)
        })
    }

    /// Tells the garbage collector that the native memory of JavaScript objects has changed by `delta_bytes`.
    #[napi]
    pub fn adjust_external_memory(&self, env: &Env, delta_bytes: i64) -> Result<()> {
        env.adjust_external_memory(delta_bytes).map(drop)
    }
}
