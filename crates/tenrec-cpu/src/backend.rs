//! The CPU's implementation of [`Backend`].

use crate::cpu::Cpu;
use crate::exec::compiled::CompiledPlan;
use crate::exec::verifier::verify_plan;
use std::sync::Arc;
use tenrec_core::plan::Plan;
use tenrec_core::{Backend, Destination, Elem, Executable, Result};

impl Cpu {
    /// Like [`Backend::compile`], but also checks that the schedule writes each element once, reads only what is
    /// written, and overlaps no live values. That takes time proportional to the tensors, so it is meant for tests.
    pub fn compile_verified(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        let compiled = CompiledPlan::new(self, plan);
        verify_plan(&compiled)?;
        Ok(Arc::new(compiled))
    }
}

impl Backend for Cpu {
    fn compile(&self, plan: Plan) -> Result<Arc<dyn Executable>> {
        Ok(Arc::new(CompiledPlan::new(self, plan)))
    }

    fn map_into(&self, elem: Elem, args: &[&[u32]], destination: &mut Destination<'_>) -> bool {
        self.map_out(elem, args, destination);
        true
    }
}
