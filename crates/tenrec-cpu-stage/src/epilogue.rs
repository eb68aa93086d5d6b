//! Epilogues: the leading instructions of an elementwise program, which a kernel applies to each output tile while it
//! is in registers. They round exactly as the standalone functions do, so fusion changes no bits.

use crate::epilogue_match::EpilogueMatcher;
use crate::epilogue_op::{EpilogueOp, EpilogueOperand, EpilogueSteps, MAX_EPILOGUE_STEPS};
use std::ops::Range;
use tenrec_core::plan::{Arg, Program};
use tenrec_cpu_simd::InputView;

/// The fused elementwise steps for an output of `width` columns.
#[derive(Clone, Default)]
pub struct Epilogue {
    steps: EpilogueSteps,
    width: usize,
}

impl Epilogue {
    /// Fuses as many leading instructions of `program` as possible, and returns their count too. The program's loads
    /// are the inputs of the stage from `first_input` on.
    pub fn from_program(program: &Program, first_input: usize, width: usize) -> (Epilogue, usize) {
        let matcher = EpilogueMatcher { program, first_input, width };
        let (mut steps, mut fused_count, mut x) = (Vec::new(), 0, Arg::Head);
        while let Some((count, new_steps)) = matcher.match_next(fused_count, x) {
            let (end, later_instructions) = (fused_count + count, &program.instructions[fused_count + count..]);
            // The tile holds only the latest value, so no later instruction may read an earlier one.
            let is_overwritten = |arg: &Arg| *arg == x || matches!(*arg, Arg::Result(index) if index + 1 < end);
            if steps.len() + new_steps.len() > MAX_EPILOGUE_STEPS
                || later_instructions.iter().any(|instruction| instruction.args.iter().any(is_overwritten))
            {
                break;
            }
            steps.extend(new_steps);
            (x, fused_count) = (Arg::Result(end - 1), end);
        }
        (Epilogue { steps, width }, fused_count)
    }

    /// Declares that `input` has only `width` columns and is implicitly padded with zeros. Returns false, and changes
    /// nothing, unless a step adds `input` as a whole matrix.
    pub fn narrow_operand(&mut self, input: usize, width: usize) -> bool {
        for (op, operand) in &mut self.steps {
            if let (EpilogueOp::AddMatrix, Some(operand)) = (*op, operand)
                && (operand.input, operand.offset, operand.row_stride) == (input, 0, self.width)
            {
                (*op, operand.row_stride, operand.width) = (EpilogueOp::AddNarrowMatrix, width, width);
                return true;
            }
        }
        false
    }

    /// The number of steps.
    #[inline]
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Returns the offsets of `input` that the matrix `rows` of the output read. It is empty if no step reads `input`.
    #[inline]
    pub fn get_input_range(&self, input: usize, rows: Range<usize>) -> Range<usize> {
        let operand = self.steps.iter().filter_map(|(_, operand)| *operand).find(|operand| operand.input == input);
        operand.map_or(0..0, |operand| operand.get_input_range(&rows, &(0..self.width)))
    }

    /// Slices the operands in `inputs` to the matrix `rows` and the `columns` of the output.
    #[inline]
    pub fn bind<'a>(&self, inputs: &[InputView<'a>], rows: Range<usize>, columns: Range<usize>) -> BoundEpilogue<'a> {
        let mut bound =
            BoundEpilogue { len: self.steps.len(), row_count: rows.len(), width: columns.len(), ..BoundEpilogue::NONE };
        for (step, &(op, operand)) in bound.steps.iter_mut().zip(&self.steps) {
            step.op = op;
            if let Some(operand @ EpilogueOperand { input, row_stride, is_scalar, width, .. }) = operand {
                let (elements, width) = (
                    inputs[input].get(operand.get_input_range(&rows, &columns)),
                    width.min(columns.end).saturating_sub(columns.start),
                );
                *step = BoundStep { op, elements, row_stride, is_scalar, width };
            }
        }
        bound
    }
}

/// A step whose operand is sliced to a submatrix of the output.
#[derive(Clone, Copy)]
pub struct BoundStep<'a> {
    pub op: EpilogueOp,
    pub elements: &'a [f32],
    pub row_stride: usize,
    pub is_scalar: bool,
    pub width: usize,
}

/// An epilogue whose operands are known to be in bounds for a submatrix of `row_count` by `width` elements.
#[derive(Clone)]
pub struct BoundEpilogue<'a> {
    steps: [BoundStep<'a>; MAX_EPILOGUE_STEPS],
    len: usize,
    row_count: usize,
    width: usize,
}

impl BoundEpilogue<'_> {
    /// The empty epilogue, which covers a submatrix of any size.
    pub const NONE: BoundEpilogue<'static> = BoundEpilogue {
        steps: [BoundStep { op: EpilogueOp::ExtraOperand, elements: &[0.0], row_stride: 0, is_scalar: true, width: 0 };
            MAX_EPILOGUE_STEPS],
        len: 0,
        row_count: usize::MAX,
        width: usize::MAX,
    };

    /// Whether its operands are in bounds for `row_count` rows and `width` columns.
    #[inline]
    pub fn covers(&self, row_count: usize, width: usize) -> bool {
        row_count <= self.row_count && width <= self.width
    }

    #[inline(always)]
    pub(crate) fn steps(&self) -> &[BoundStep<'_>] {
        &self.steps[..self.len.min(MAX_EPILOGUE_STEPS)]
    }
}
