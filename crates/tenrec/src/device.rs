//! The devices that compute tensors.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use tenrec_core::{Backend, StepProfile, invalid};
use tenrec_cpu::{Cpu, SimdLevel};
use tenrec_engine::Engine;
#[cfg(feature = "gpu")]
use tenrec_gpu::Gpu;
use tenrec_kernels::Kernel;
use tenrec_model::{Error, Result, Runtime};

/// A backend with its kernels and its cache of plans. Clones share them.
#[derive(Clone)]
pub struct Device {
    pub(crate) runtime: Arc<Runtime>,
    description: Arc<str>,
    #[cfg(feature = "gpu")]
    pub(crate) gpu: Option<Arc<Gpu>>,
}

impl Device {
    /// The process's shared CPU device, which is the default for tensors and models.
    /// It has a thread for each core, and honors `TENREC_THREADS` and `TENREC_SIMD`.
    pub fn cpu() -> Result<Device> {
        static SHARED: OnceLock<tenrec_core::Result<Device>> = OnceLock::new();
        Ok(SHARED.get_or_init(|| Cpu::from_env().map(Device::on_cpu)).clone()?)
    }

    /// Creates a CPU device with its own kernel registry and `thread_count` threads, including the caller.
    pub fn cpu_with_threads(thread_count: usize) -> Device {
        Device::on_cpu(Cpu::with(SimdLevel::best(), thread_count.max(1)))
    }

    /// The process's shared GPU, through Vulkan, Metal or DX12. Results stay on it until they are read.
    /// After that GPU is lost, this opens a new one.
    ///
    /// ```no_run
    /// # use tenrec::{Device, Tensor};
    /// let x = Tensor::full(-1.5, &[100, 100])?.to(&Device::gpu()?);
    /// assert_eq!(x.matmul(&x)?.to_vec::<f32>()?[0], 225.0);
    /// # Ok::<(), tenrec::Error>(())
    /// ```
    #[cfg(feature = "gpu")]
    pub fn gpu() -> Result<Device> {
        static SHARED: std::sync::Mutex<Option<Device>> = std::sync::Mutex::new(None);
        match &mut *SHARED.lock().unwrap_or_else(std::sync::PoisonError::into_inner) {
            Some(device) if !device.gpu.as_deref().is_some_and(Gpu::is_lost) => Ok(device.clone()),
            slot => Ok(slot.insert(Device::on_gpu(Gpu::from_env(Arc::new(Cpu::from_env()?))?)).clone()),
        }
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn on_gpu(gpu: Gpu) -> Device {
        Device { gpu: Some(Arc::new(gpu.clone())), ..Device::new(format!("gpu: {}", gpu.info().name), gpu) }
    }

    fn on_cpu(cpu: Cpu) -> Device {
        Device::new(format!("cpu ({}, threads: {})", cpu.level().name(), cpu.thread_count()), cpu)
    }

    fn new(description: String, backend: impl Backend + 'static) -> Device {
        Device {
            runtime: Arc::new(Runtime::new(Engine::new(Arc::new(backend)))),
            description: description.into(),
            #[cfg(feature = "gpu")]
            gpu: None,
        }
    }

    /// Adds `kernel` to this device, or replaces the one with its name for [`Device::run`] and for the methods of
    /// tensors. Graph models that are loaded afterwards use it for an op of that name that Tenrec lacks.
    ///
    /// ```
    /// use tenrec::kernel::{Elem, Kernel};
    /// use tenrec::{DType, Device, Tensor};
    ///
    /// let device = Device::cpu()?;
    /// device.register(Kernel::new("Cube", &["x"], &[], |call| {
    ///     let x = call.input("x")?.float()?;
    ///     let square = call.map(Elem::Mul, &[&x, &x], DType::Float32)?;
    ///     call.map(Elem::Mul, &[&square, &x], DType::Float32)
    /// }));
    /// let cubes = device.run("Cube", &[&Tensor::new(&[2.0, -3.0], &[2])?], &[])?;
    /// assert_eq!(cubes[0].to_vec::<f32>()?, [8.0, -27.0]);
    /// # Ok::<(), tenrec::Error>(())
    /// ```
    pub fn register(&self, kernel: Kernel) {
        self.runtime.register(kernel);
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> Vec<&'static str> {
        self.runtime.kernel_names()
    }

    /// Computes every pending tensor, and waits until the device has completed that work.
    pub fn finish(&self) -> Result<()> {
        Ok(self.runtime.finish()?)
    }

    /// Calls `function`, and returns its result with the measurements of each step that it computed.
    pub fn profile<T>(&self, function: impl FnOnce() -> Result<T>) -> Result<(T, Vec<StepProfile>)> {
        self.runtime.start_profile()?;
        let (result, steps) = (function(), self.runtime.finish_profile());
        Ok((result?, steps?))
    }
}

/// Returns the shared device named `cpu` or `gpu`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device> {
        match name {
            "cpu" => Device::cpu(),
            #[cfg(feature = "gpu")]
            "gpu" => Device::gpu(),
            _ => Err(invalid!("expected the device \"cpu\" or, with the gpu feature, \"gpu\", got {name:?}").into()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
