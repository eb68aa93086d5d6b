//! Engines and profiles for the tests that are specific to the GPU.

use std::sync::Arc;
use tenrec_core::Buffer;
use tenrec_cpu::Cpu;
use tenrec_engine::{Engine, Value};
use tenrec_gpu::{DeviceLimits, Driver, Gpu};

/// The limits of a discrete GPU.
pub const DESKTOP_LIMITS: DeviceLimits = DeviceLimits {
    is_software: false,
    has_subgroups: true,
    workgroup_memory_bytes: 32 << 10,
    max_workgroup_invocations: 1024,
    saturating_invocations: 1 << 16,
    max_draw_buffers: 8,
};

/// The limits of a small mobile GPU.
pub const PHONE_LIMITS: DeviceLimits = DeviceLimits { saturating_invocations: 1 << 13, ..DeviceLimits::WEBGPU_MINIMUM };

/// Opens the process's shared GPU, on which every step with a shader runs there.
pub fn open_shared_gpu() -> Gpu {
    Gpu::from_env(Arc::new(Cpu::new())).unwrap().with_host_elements(0)
}

/// Opens the shared GPU with the kernels for `limits`, as far as it supports them.
pub fn open_forced_gpu(limits: DeviceLimits) -> Gpu {
    let gpu = open_shared_gpu();
    let supported = gpu.info().limits;
    gpu.with_limits(DeviceLimits {
        has_subgroups: limits.has_subgroups && supported.has_subgroups,
        max_workgroup_invocations: limits.max_workgroup_invocations.min(supported.max_workgroup_invocations),
        ..limits
    })
}

/// Returns the shared GPU with limits that together select every variant, with a software driver's first. Few saturating
/// invocations make small shapes take the kernels for large ones.
pub fn list_forced_gpus() -> Vec<Gpu> {
    let limits = [
        DeviceLimits::SOFTWARE,
        DESKTOP_LIMITS,
        DeviceLimits { saturating_invocations: 1024, ..DeviceLimits::WEBGPU_MINIMUM },
        DeviceLimits { saturating_invocations: 1, ..DESKTOP_LIMITS },
    ];
    limits.into_iter().map(open_forced_gpu).collect()
}

pub fn create_engine(driver: impl Driver + 'static, host_elements: usize) -> Engine {
    Engine::new(Arc::new(Gpu::new(driver, Arc::new(Cpu::new()), host_elements)))
}

/// Creates an engine on the [shared GPU](open_shared_gpu).
pub fn create_shared_engine() -> Engine {
    Engine::new(Arc::new(open_shared_gpu()))
}

/// Returns the storage of the result of `build`, and the name of each step that computed it.
pub fn profile_steps(engine: &Engine, build: impl FnOnce() -> Value) -> (Buffer, Vec<String>) {
    engine.start_profile().unwrap();
    let result = engine.read(&build()).unwrap();
    (result, engine.finish_profile().unwrap().into_iter().map(|step| step.name).collect())
}
