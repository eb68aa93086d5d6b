//! The operations that an epilogue can apply to a tile in registers.

use std::ops::Range;

/// The maximum number of steps in an epilogue. The rest of a longer program runs as a separate stage.
pub const MAX_EPILOGUE_STEPS: usize = 8;
/// Whether there are the operations that a microkernel calls out of line. The wasm module omits them to stay small.
pub const HAS_RARE_OPS: bool = !cfg!(target_arch = "wasm32");

/// An operation on the tile `x` with the operand `y`, which is the same in every row unless stated otherwise.
/// One that is named after an `Elem` computes that function.
#[derive(Clone, Copy, PartialEq)]
pub enum EpilogueOp {
    Add,
    Sub,
    Mul,
    Max,
    Min,
    AtLeast,
    AtMost,
    Prelu,
    Relu,
    Relu6,
    /// `x * sigmoid(x)`.
    Swish,
    HardSwish,
    HardSwishScaledGate,
    HardSwishScaledInput,
    PreluAbs,
    PreluReluAbs,
    PreluMinMax,
    /// Holds one more operand of the preceding operation.
    ExtraOperand,
    /// `x + y`, where `y` differs between rows, as a residual connection does.
    AddMatrix,
    /// `x * y`, where `y` differs between rows.
    MulMatrix,
    /// Like `AddMatrix`, where `y` has fewer columns than `x` and is padded with zeros.
    AddNarrowMatrix,
}

/// An operand whose element `(row, column)` is at `offset + row * row_stride + column`, or at `offset` for a scalar.
#[derive(Clone, Copy)]
pub struct EpilogueOperand {
    /// Its index among the inputs of the stage.
    pub input: usize,
    pub offset: usize,
    pub row_stride: usize,
    pub is_scalar: bool,
    /// Its number of columns.
    pub width: usize,
}

pub type EpilogueSteps = Vec<(EpilogueOp, Option<EpilogueOperand>)>;

impl EpilogueOperand {
    /// Returns the offsets that `rows` and `columns` of the output read.
    #[inline]
    pub fn get_input_range(&self, rows: &Range<usize>, columns: &Range<usize>) -> Range<usize> {
        if self.is_scalar {
            return self.offset..self.offset + 1;
        }
        self.offset + rows.start * self.row_stride + columns.start.min(self.width - 1)
            ..self.offset + (rows.end - 1) * self.row_stride + columns.end.min(self.width)
    }
}
