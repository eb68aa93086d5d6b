//! The associative functions of reductions and scans.

use tenrec_core::{Elem, NumberKind, ReduceOp};

#[derive(Clone, Copy)]
pub(super) struct Combiner {
    pub op: ReduceOp,
    pub kind: NumberKind,
}

impl Combiner {
    /// Returns the name of its function in the shader library.
    pub fn get_name(self) -> String {
        let [float, int] = match self.op {
            ReduceOp::Sum => [Elem::Add, Elem::IntAdd],
            ReduceOp::Product => [Elem::Mul, Elem::IntMul],
            ReduceOp::Max => [Elem::Max, Elem::IntMax],
            ReduceOp::Min => [Elem::Min, Elem::IntMin],
        };
        format!("{:?}", if self.kind == NumberKind::Float { float } else { int })
    }

    /// Returns the expression for the bits of its identity element. It includes the first uniform, which is 0, so that
    /// no compiler folds an infinity or drops the addition that turns a sum of -0 into 0.
    pub fn emit_identity(self) -> String {
        format!("({}u | uniforms[0].x)", self.op.identity(self.kind))
    }

    /// Returns the expression that reduces the components of the `vec4<u32>` variable `vector`.
    pub fn emit_component_reduction(self, vector: &str) -> String {
        let name = self.get_name();
        format!("{name}({name}({vector}.x, {vector}.y), {name}({vector}.z, {vector}.w))")
    }
}
