//! Converts `HARD_SWISH`. LiteRT computes its 8-bit form in 16-bit fixed point, which is not correctly rounded. The
//! differences grow through a deep model, so a lookup table reproduces that arithmetic.

use crate::graph::IndexOp;
use crate::import::tflite::operator_context::{Converted, OperatorContext};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, UnaryOp};

/// The largest magnitude of a centered 8-bit element.
const MAX_CENTERED: i64 = 255;
/// The factor that moves a centered element to the high bits of an int16.
const INPUT_FACTOR: i64 = 128;
/// The fixed-point representation of 1, with 15 fraction bits.
const ONE: i64 = 1 << 15;

/// A positive factor, as `mantissa / ONE * 2^exponent`.
struct FixedPointFactor {
    mantissa: i64,
    exponent: i32,
}

impl FixedPointFactor {
    fn new(factor: f32) -> FixedPointFactor {
        let (fraction, exponent) = libm::frexpf(factor);
        // Beyond these exponents, every int16 is shifted to 0 or saturates.
        let exponent = exponent.clamp(-32, 32);
        FixedPointFactor { mantissa: ((fraction * ONE as f32).round() as i64).min(ONE - 1), exponent }
    }

    /// Multiplies `x` by the mantissa, and rounds ties up.
    fn apply_mantissa(&self, x: i64) -> i64 {
        (x * self.mantissa + ONE / 2) >> 15
    }

    /// Applies a negative exponent to `x`, and rounds ties away from zero.
    fn shift_right(&self, x: i64) -> i64 {
        let bit_count = (-self.exponent).max(0);
        x.signum() * ((x.abs() + (1 << bit_count >> 1)) >> bit_count)
    }
}

/// Returns the centered output for each centered input from `-MAX_CENTERED`, or `None` if LiteRT rejects the scales.
fn compute_table(input_scale: f32, output_scale: f32) -> Option<Vec<f32>> {
    let [output_factor, gate_factor] =
        [output_scale, 3.0 / ONE as f32].map(|scale| FixedPointFactor::new(input_scale / INPUT_FACTOR as f32 / scale));
    let saturate = |x: i64| x.clamp(-ONE, ONE - 1);
    let compute_entry = |centered: i64| {
        let x = centered * INPUT_FACTOR;
        // `x / 3`, which saturates to the range from -1 to 1.
        let signed_gate = match gate_factor.exponent {
            exponent @ 1.. => saturate(2 * gate_factor.apply_mantissa(saturate(x << (exponent - 1)))),
            _ => gate_factor.shift_right(gate_factor.apply_mantissa(x)),
        };
        output_factor.shift_right((signed_gate + ONE) / 2 * output_factor.apply_mantissa(x) / ONE) as f32
    };
    (output_factor.exponent <= 0).then(|| (-MAX_CENTERED..=MAX_CENTERED).map(compute_entry).collect())
}

pub fn convert_hard_swish(op: &OperatorContext<'_>) -> Result<Converted> {
    let x = op.get_operand(0)?;
    let scales = op.get_uniform_scales().filter(|_| x.definition.is_8_bit());
    let Some(table) = scales.and_then(|([input_scale], output_scale)| compute_table(input_scale, output_scale)) else {
        let emit_gate = |x| op.unary(UnaryOp::Relu6, op.binary_scalar(BinaryOp::Add, x, 3));
        return op.map_input(|x| op.mul(x, op.binary_scalar(BinaryOp::Mul, emit_gate(x), 1.0 / 6.0)));
    };
    let indices = op.cast(op.binary_scalar(BinaryOp::Add, op.emit_centered(x)?, MAX_CENTERED), DType::Int32);
    op.requantize(op.emit(IndexOp::Gather { batch_rank: 0 }, &[op.floats(&table), indices, op.ints(&[0])]), &[1.0])
}
