//! Converts the Fourier transforms, window functions and mel filters.

use super::layout::{emit_dim, emit_iota};
use crate::graph::{SpectralOp, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp};
use std::f64::consts::TAU;
use tenrec_core::{DType, Result, invalid};
use tenrec_ops::{BinaryOp, UnaryOp};

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("DFT", |op| {
        let axis = match op.opset {
            ..20 => op.ints(&[op.get_int("axis", 1)?]),
            _ => op.optional_input(2).unwrap_or_else(|| op.ints(&[-2])),
        };
        let dft = SpectralOp::Dft {
            is_inverse: op.get_flag("inverse", false)?,
            is_one_sided: op.get_flag("onesided", false)?,
        };
        Ok(op.emit(dft, &[op.input(0)?, op.input_or_absent(1), axis]))
    }),
    ("STFT", |op| {
        let ([signal, step], window) = (op.leading_inputs()?, op.optional_input(2));
        let len = op.optional_input(3).or_else(|| window.map(|window| emit_dim(op, window, 0)));
        let len = len.ok_or_else(|| invalid!("expected a window or a frame_length"))?;
        let frames = op.emit(SpectralOp::Frames, &[signal, step, len]);
        let frames = window.map_or(frames, |window| op.mul(frames, op.expand_dims(window, -1)));
        let dft = SpectralOp::Dft { is_inverse: false, is_one_sided: op.get_flag("onesided", true)? };
        Ok(op.emit(dft, &[frames, op.absent(), op.ints(&[2])]))
    }),
    ("HannWindow", |op| convert_cosine_window(op, &[0.5, -0.5])),
    ("HammingWindow", |op| convert_cosine_window(op, &[25.0 / 46.0, -21.0 / 46.0])),
    ("BlackmanWindow", |op| convert_cosine_window(op, &[0.42, -0.5, 0.08])),
    ("MelWeightMatrix", |op| Ok(op.emit(SpectralOp::MelFilters(get_output_dtype(op)?), &op.leading_inputs::<5>()?))),
];

fn get_output_dtype(op: &OnnxOp<'_>) -> Result<DType> {
    Ok(op.find_dtype("output_datatype")?.unwrap_or(DType::Float32))
}

/// Emits the window `Σ coefficients[k] * cos(2π * k * index / period)`.
fn convert_cosine_window(op: &OnnxOp<'_>, coefficients: &[f64]) -> Result<ValueId> {
    let len = op.cast(op.input(0)?, DType::Int64);
    let period = op.binary_scalar(BinaryOp::Sub, len, !op.get_flag("periodic", true)?);
    let phases = op.binary(BinaryOp::Div, emit_iota(op, len), op.cast(period, DType::Float64));
    let window = coefficients.iter().zip(0..).fold(op.scalar_like(0, phases), |sum, (&coefficient, harmonic)| {
        let cosines = op.unary(UnaryOp::Cos, op.binary_scalar(BinaryOp::Mul, phases, TAU * f64::from(harmonic)));
        op.add(sum, op.binary_scalar(BinaryOp::Mul, cosines, coefficient))
    });
    Ok(op.cast(window, get_output_dtype(op)?))
}
