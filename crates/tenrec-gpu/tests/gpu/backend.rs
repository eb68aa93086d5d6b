//! The devices and the tolerances that the shared property tests use for this backend.

use crate::harness::Device;
use crate::support::list_forced_gpus;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tenrec_core::Elem::{self, *};
use tenrec_core::plan::Plan;
use tenrec_core::{Backend, Executable, Result};
use tenrec_engine::Engine;
use tenrec_gpu::Gpu;

/// One case in this many is run, since a software driver is slow to compile their shaders.
pub const CASE_SAMPLING_PERIOD: u64 = 5;

/// Compiles each plan for the next of `gpus`, so that the cases cover every variant at the cost of one.
struct RotatingBackend {
    gpus: Vec<Gpu>,
    plan_count: AtomicUsize,
}

impl Backend for RotatingBackend {
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        self.gpus[self.plan_count.fetch_add(1, Relaxed) % self.gpus.len()].compile(plan)
    }

    fn finish(&self) -> Result<()> {
        self.gpus[0].finish()
    }
}

pub fn create_devices() -> Vec<Device> {
    let create_device = |gpus: Vec<Gpu>| {
        let name = gpus[0].info().name.clone();
        Device { name, engine: Engine::new(Arc::new(RotatingBackend { gpus, plan_count: AtomicUsize::new(0) })) }
    };
    // A software driver compiles workgroup kernels four times slower than the others, so under half the plans get them.
    let gpus = list_forced_gpus();
    let rotation = Vec::from_iter([1, 0, 2, 0, 3, 0, 0].map(|index| gpus[index].clone()));
    // A hardware driver compiles fast enough to run every case with each variant too.
    let fixed_gpus = gpus.iter().filter(|gpu| !gpu.info().limits.is_software).map(|gpu| vec![gpu.clone()]);
    fixed_gpus.chain([rotation.clone(), rotation]).map(create_device).collect()
}

/// Returns the text in this backend's profiles that corresponds to the CPU's `algorithm`.
pub fn get_profile_name(_algorithm: &str) -> &str {
    "gpu: "
}

/// Returns the maximum error of `elem` in ULP, given the CPU's `bound` and the arguments and exact result in `numbers`.
pub fn get_ulp_tolerance(elem: Elem, bound: f64, mut numbers: impl Iterator<Item = f64>) -> f64 {
    let is_tiny = |x: f64| x != 0.0 && x.abs() < 1e-30;
    match elem {
        Abs | Neg | Ceil | Floor | Round | Relu | Relu6 | Sign | Max | Min | Step | Clip => bound,
        // Arithmetic may flush a subnormal operand or intermediate result to zero.
        _ if numbers.any(is_tiny) => f64::INFINITY,
        Add | Sub | Mul | Div | FloorDiv | Mod | Prelu | IntToFloat => bound,
        // `exp(y * log(x))` amplifies the logarithm's error of up to 3 ULP by up to 88.
        Pow => 256.0,
        _ => 8.0,
    }
}
