//! The interface that a device implements.

use crate::plan::Plan;
use crate::{Buffer, Elem, Result};
use std::ops::Deref;
use std::sync::Arc;

/// A device that runs plans.
pub trait Backend: Send + Sync {
    /// Selects algorithms and memory for `plan`. The engine caches the result.
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>>;

    /// Computes `elem` of `args` directly into `destination`, without a plan. Each argument has as many elements as
    /// `destination`, or one element that is broadcast. Returns false if the device has no such fast path.
    fn map_into(&self, _elem: Elem, _args: &[&[u32]], _destination: &mut Destination<'_>) -> bool {
        false
    }

    /// Blocks until the device has completed all submitted work.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// A caller's array that receives the elements of a value.
pub enum Destination<'a> {
    /// Receives 32-bit elements.
    U32(&'a mut [u32]),
    /// Receives the low byte of each element, which is how bools are stored.
    U8(&'a mut [u8]),
}

impl Destination<'_> {
    /// The number of elements that it receives.
    pub fn element_count(&self) -> usize {
        match self {
            Destination::U32(elements) => elements.len(),
            Destination::U8(elements) => elements.len(),
        }
    }
}

/// An input of [`Executable::run`].
pub enum PlanInput<'a> {
    /// A buffer that the run must not modify.
    Shared(&'a Buffer),
    /// A buffer whose value the caller will not read again.
    ///
    /// If its only reader is an [`Op::UpdateSlice`](crate::Op::UpdateSlice) that takes it as the base, the run may
    /// update it in place and return it as that step's result. No other write is allowed, so a failed run can be
    /// repeated with the same inputs.
    Donated(&'a mut Buffer),
}

impl Deref for PlanInput<'_> {
    type Target = Buffer;

    #[inline]
    fn deref(&self) -> &Buffer {
        match self {
            PlanInput::Shared(buffer) => buffer,
            PlanInput::Donated(buffer) => buffer,
        }
    }
}

/// A compiled plan, which any number of threads may run concurrently.
pub trait Executable: Send + Sync {
    /// Computes the plan's outputs from `inputs`, and appends an entry for each step to `profile` if it is given.
    fn run(&self, inputs: &mut [PlanInput<'_>], profile: Option<&mut Vec<StepProfile>>) -> Result<Vec<Buffer>>;

    /// The estimated duration of a run in nanoseconds.
    fn estimated_ns(&self) -> f64;

    /// The bytes that a run allocates for intermediate results, if the backend plans them in advance; otherwise 0.
    fn workspace_bytes(&self) -> usize {
        0
    }

    /// The bytes that the compiled plan itself retains beyond a small constant for each step, such as tables.
    fn retained_bytes(&self) -> usize {
        0
    }
}

/// The measurements of one step of a run.
#[derive(Clone, Debug)]
pub struct StepProfile {
    /// The operations, with their algorithms and shapes.
    pub name: String,
    /// The duration.
    pub seconds: f64,
    /// The floating-point operations that the direct algorithm would perform.
    pub flops: f64,
    /// The total size of its inputs and outputs.
    pub bytes: f64,
}

impl StepProfile {
    /// Billions of floating-point operations per second.
    pub fn gflops(&self) -> f64 {
        self.to_billions_per_second(self.flops)
    }

    /// Gigabytes of inputs and outputs per second.
    pub fn gbps(&self) -> f64 {
        self.to_billions_per_second(self.bytes)
    }

    fn to_billions_per_second(&self, count: f64) -> f64 {
        count / 1e9 / self.seconds.max(1e-9)
    }
}
