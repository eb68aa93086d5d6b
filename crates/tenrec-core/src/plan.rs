//! Plans: the fused steps that the planner produces and a backend compiles.
//!
//! Every element in a plan has 32 bits. The planner has already lowered narrower dtypes to [`Op::Unpack`] and
//! [`Op::Pack`], and 64-bit dtypes to pairs of elements and host functions.

use crate::{Elem, Layout, Op, Shape, shape};
use smallvec::SmallVec;

/// Steps in topological order. A *value id* numbers the plan's inputs first, and then the result of each step.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The element count of each input.
    pub inputs: Vec<usize>,
    /// The steps, in execution order.
    pub steps: Vec<Step>,
    /// The value id of each output. An output may be an input, and may be listed more than once.
    pub outputs: Vec<usize>,
}

/// A primitive, an elementwise program, or a primitive with a program as its epilogue.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The primitive. It is never [`Op::Input`], [`Op::Map`], [`Op::Cast`] or [`Op::Bitcast`].
    pub op: Option<Op>,
    /// The primitive's operands.
    pub inputs: Vec<Operand>,
    /// The shape of the primitive's result.
    pub shape: Shape,
    /// The elementwise operations, which read the primitive's result as [`Arg::Head`].
    pub program: Program,
}

impl Step {
    /// The element count of its result.
    pub fn size(&self) -> usize {
        shape::size(&self.shape)
    }

    /// The value ids that it reads: the primitive's operands, then the program's loads.
    pub fn sources(&self) -> impl Iterator<Item = usize> + '_ {
        self.inputs.iter().map(|operand| operand.id).chain(self.program.loads.iter().map(|load| load.source))
    }
}

/// One use of a value. The shape belongs to the use, so a reshape needs no operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The value id in a plan, or the index of the producing node in a graph.
    pub id: usize,
    /// The shape that the value is read with.
    pub shape: Shape,
}

/// A fused elementwise expression, evaluated at each index of a step's result.
///
/// The last instruction produces the result. Without instructions, the result is [`Arg::Head`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// The values that it reads.
    pub loads: Vec<Load>,
    /// The operations, in execution order.
    pub instructions: Vec<Instruction>,
}

/// A strided read of a value by a [`Program`].
#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    /// The value id.
    pub source: usize,
    /// Maps each index of the step's result to an element of `source`.
    pub layout: Layout,
}

/// One elementwise function in a [`Program`].
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The function.
    pub elem: Elem,
    /// Its arguments.
    pub args: SmallVec<Arg, 3>,
}

/// An argument of an [`Instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    /// The result of the step's primitive.
    Head,
    /// The load at this index of [`Program::loads`].
    Load(usize),
    /// The result of the earlier instruction at this index.
    Result(usize),
}
