//! The backend under test. `tenrec-gpu` runs the same tests with its own version of this file.

use crate::harness::Device;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use tenrec_core::plan::Plan;
use tenrec_core::{Backend, Destination, Elem, Error, Executable, Result};
use tenrec_cpu::{Cpu, SimdLevel};
use tenrec_engine::Engine;

/// A CPU backend that verifies every plan.
struct VerifyingCpu(Cpu);

impl Backend for VerifyingCpu {
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        let result = catch_unwind(AssertUnwindSafe(|| self.0.compile_verified(plan.clone())));
        result.unwrap_or_else(|panic| Err(Error::from_panic(panic))).inspect_err(|error| {
            // The engine could recover from an error or a panic by splitting the plan, which would hide the defect.
            _ = writeln!(std::io::stderr(), "{error}, in {plan:?}");
            std::process::exit(1);
        })
    }

    fn map_into(&self, elem: Elem, args: &[&[u32]], destination: &mut Destination<'_>) -> bool {
        self.0.map_into(elem, args, destination)
    }
}

/// One case in this many is run.
pub const CASE_SAMPLING_PERIOD: u64 = 1;

pub fn create_devices() -> Vec<Device> {
    let levels = SimdLevel::available().into_iter().flat_map(|level| [(level, 1), (level, 3)]);
    let device = |(level, thread_count): (SimdLevel, usize)| Device {
        name: format!("{} on {thread_count} threads", level.name()),
        engine: Engine::new(Arc::new(VerifyingCpu(Cpu::with(level, thread_count)))),
    };
    levels.chain([8, 2, 2].map(|thread_count| (SimdLevel::best(), thread_count))).map(device).collect()
}

/// Returns the text in this backend's profiles that corresponds to the CPU's `algorithm`.
pub fn get_profile_name(algorithm: &str) -> &str {
    algorithm
}

/// Returns the maximum error of `elem` in ULP, given the CPU's `bound` and the arguments and exact result in
/// `_numbers`.
pub fn get_ulp_tolerance(_elem: Elem, bound: f64, _numbers: impl Iterator<Item = f64>) -> f64 {
    bound
}
