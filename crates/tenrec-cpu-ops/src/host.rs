//! The stage that calls a host function.

use smallvec::SmallVec;
use std::ops::Range;
use tenrec_core::plan::Step;
use tenrec_core::shape;
use tenrec_core::{HostArgs, HostOp, Result, Shape};
use tenrec_cpu_simd::MatrixViewMut;
use tenrec_cpu_stage::{CostModel, Stage, StageArgs, StageSpec};

/// [`Op::Host`](tenrec_core::Op::Host).
pub struct HostStage {
    op: HostOp,
    shapes: Vec<Shape>,
    shape: Shape,
}

impl HostStage {
    /// Creates the stage for `op`, which is the primitive of `step`.
    pub fn new(op: &HostOp, step: &Step) -> HostStage {
        HostStage {
            op: op.clone(),
            shapes: step.inputs.iter().map(|input| input.shape.clone()).collect(),
            shape: step.shape.clone(),
        }
    }
}

impl Stage for HostStage {
    fn name(&self) -> String {
        format!("{} {:?}", self.op.function.name, self.shape)
    }

    fn get_spec(&self, costs: &CostModel) -> StageSpec {
        StageSpec::new(
            self.op.rows,
            shape::size(&self.shape) / self.op.rows,
            self.op.work as f64 * costs.scalar_operation_ns,
        )
    }

    fn get_input_range(&self, _: usize, _: Range<usize>) -> Option<Range<usize>> {
        None
    }

    fn run(&self, args: &StageArgs<'_>, out: MatrixViewMut<'_>) -> Result<()> {
        let inputs: SmallVec<&[u32], 4> = args.inputs.iter().map(|input| bytemuck::cast_slice(input.data)).collect();
        let host_args = HostArgs {
            inputs: &inputs,
            shapes: &self.shapes,
            shape: &self.shape,
            params: &self.op.params,
            rows: args.rows.clone(),
        };
        (self.op.function.run)(&host_args, bytemuck::cast_slice_mut(out.into_slice()))
            .map_err(|error| error.in_kernel(self.op.kernel))
    }
}
