//! Matches the instructions of an elementwise program to epilogue operations.

use crate::epilogue_op::{EpilogueOp, EpilogueOperand, EpilogueSteps, HAS_RARE_OPS};
use tenrec_core::plan::{Arg, Instruction, Program};
use tenrec_core::{Axis, Elem, Layout};

/// Translates the instructions of `program` to epilogue steps.
pub struct EpilogueMatcher<'a> {
    pub program: &'a Program,
    /// The index of `program.loads[0]` among the inputs of the stage.
    pub first_input: usize,
    /// The number of columns of the output.
    pub width: usize,
}

impl EpilogueMatcher<'_> {
    /// Returns `arg` as an operand, if it is a load that is a scalar or is contiguous along the columns.
    fn get_operand(&self, arg: Arg) -> Option<EpilogueOperand> {
        let Arg::Load(index) = arg else { return None };
        let layout: &Layout = &self.program.loads[index].layout;
        let row_stride = match *layout.axes() {
            _ if layout.is_scalar() => 0,
            [Axis { stride: 1, len }] if len == self.width => 0,
            [Axis { stride: 1, .. }] => self.width,
            [Axis { stride: stride @ 0.., .. }, Axis { stride: 1, len }] if len == self.width => stride as usize,
            _ => return None,
        };
        Some(EpilogueOperand {
            input: self.first_input + index,
            offset: layout.offset(),
            row_stride,
            is_scalar: layout.is_scalar(),
            width: self.width,
        })
    }

    /// Returns how many instructions from number `index` on apply to `x` as one unit, and their steps.
    pub fn match_next(&self, index: usize, x: Arg) -> Option<(usize, EpilogueSteps)> {
        match &self.program.instructions[index..] {
            [Instruction { elem: Elem::Sigmoid, args }, Instruction { elem: Elem::Mul, args: factors }, ..]
                if HAS_RARE_OPS && args[0] == x && factors.contains(&x) && factors.contains(&Arg::Result(index)) =>
            {
                Some((2, vec![(EpilogueOp::Swish, None)]))
            }
            instructions => Some((1, self.match_instruction(instructions.first()?, x)?)),
        }
    }

    /// Returns the steps for `instruction`, if it applies to `x`, the value that the tile holds.
    fn match_instruction(&self, instruction: &Instruction, x: Arg) -> Option<EpilogueSteps> {
        let Instruction { elem, args } = instruction;
        if let Elem::Add | Elem::Mul = elem {
            let operand = self.get_operand(args[1 - args.iter().position(|&arg| arg == x)?])?;
            let op = match (elem, operand.row_stride > 0) {
                (Elem::Add, false) => EpilogueOp::Add,
                (Elem::Add, true) => EpilogueOp::AddMatrix,
                (_, false) => EpilogueOp::Mul,
                (_, true) => EpilogueOp::MulMatrix,
            };
            return Some(vec![(op, Some(operand))]);
        }
        let ops = get_epilogue_ops(*elem).filter(|_| args[0] == x)?;
        if args.len() == 1 {
            return Some(vec![(ops[0], None)]);
        }
        let get_row_invariant_operand = |arg| self.get_operand(arg).filter(|operand| operand.row_stride == 0);
        ops.iter().zip(&args[1..]).map(|(&op, &arg)| Some((op, Some(get_row_invariant_operand(arg)?)))).collect()
    }
}

/// Returns the operations that compute `elem` of the tile: one for each further argument, or one if there is none.
fn get_epilogue_ops(elem: Elem) -> Option<&'static [EpilogueOp]> {
    use EpilogueOp::*;
    Some(match elem {
        Elem::Relu => &[Relu],
        Elem::Relu6 => &[Relu6],
        Elem::Sub => &[Sub],
        Elem::Prelu => &[Prelu],
        Elem::Clip => &[AtLeast, AtMost],
        Elem::HardSwish => &[HardSwish],
        Elem::HardSwishScaledGate => &[HardSwishScaledGate, ExtraOperand],
        Elem::HardSwishScaledInput => &[HardSwishScaledInput, ExtraOperand],
        Elem::Max if HAS_RARE_OPS => &[Max],
        Elem::Min if HAS_RARE_OPS => &[Min],
        Elem::PreluAbs if HAS_RARE_OPS => &[PreluAbs],
        Elem::PreluReluAbs if HAS_RARE_OPS => &[PreluReluAbs],
        Elem::PreluMinMax if HAS_RARE_OPS => &[PreluMinMax, ExtraOperand, ExtraOperand],
        _ => return None,
    })
}
