//! Tensors during the import, and the conversions between the representations of a quantized one.
//!
//! | Representation | Elements |
//! | --- | --- |
//! | Stored | The integers `q` in the tensor's dtype |
//! | Centered | `q - zero_point` as float32, on which sums of products are exact up to 2^24 |
//! | Real | `scale * (q - zero_point)` as float32 |
//!
//! The three are the same for a tensor that is not quantized.

use super::tensor_def::{AffineParameters, TensorDef};
use crate::graph::{NodeEmitter, QuantizationOp, ScaleLayout, ValueId};
use std::ops::Deref;
use tenrec_core::{DType, Result, Scalar, ensure};
use tenrec_engine::GraphBuilder;
use tenrec_ops::{BinaryOp, UnaryOp};

/// A tensor of the file, with the values of the model graph that hold it.
#[derive(Clone, Copy)]
pub struct TensorOperand<'a> {
    pub definition: &'a TensorDef<'a>,
    pub stored: ValueId,
    /// The centered representation, if the node that quantized the tensor has produced it.
    pub centered: Option<ValueId>,
}

impl<'a> TensorOperand<'a> {
    pub fn new(definition: &'a TensorDef<'a>, stored: ValueId) -> TensorOperand<'a> {
        TensorOperand { definition, stored, centered: None }
    }

    /// Applies the data movement `emit_movement` to each representation. It must preserve the axis of the scales.
    pub fn rearrange(self, emit_movement: impl Fn(ValueId) -> ValueId) -> TensorOperand<'a> {
        TensorOperand { stored: emit_movement(self.stored), centered: self.centered.map(emit_movement), ..self }
    }
}

/// A [`NodeEmitter`], to which it dereferences, that also creates constants and converts between representations.
#[derive(Clone, Copy)]
pub struct OperandEmitter<'a> {
    pub nodes: &'a NodeEmitter<'a>,
    pub builder: &'a GraphBuilder,
}

impl OperandEmitter<'_> {
    pub fn float(&self, value: f32) -> ValueId {
        self.emit(self.builder.float(value), &[])
    }

    /// Emits a float32 vector.
    pub fn floats(&self, values: &[f32]) -> ValueId {
        self.emit(self.builder.from_slice(values, &[values.len()], DType::Float32), &[])
    }

    /// Emits the vector of the zero points of `tensor` in its dtype.
    pub fn emit_zero_points(&self, tensor: &TensorDef<'_>, parameters: &AffineParameters) -> Result<ValueId> {
        let (dtype, zero_points) = (tensor.spec.dtype.unwrap_or(DType::Int32), &parameters.zero_points);
        for &zero_point in zero_points {
            let is_in_range = Scalar::from(zero_point).cast(dtype).to_i128() == zero_point.into();
            ensure!(
                is_in_range,
                "tensor {:?}: expected a zero point that fits {dtype}, got {zero_point}",
                tensor.spec.name
            );
        }
        let vector =
            tenrec_ops::generate(self.builder, &[zero_points.len()], dtype, &mut |index| zero_points[index].into())?;
        Ok(self.constant(&vector))
    }

    /// Emits `scale * (q - zero_point)` for the quantized `operand`.
    fn emit_scaled(
        &self,
        operand: TensorOperand<'_>,
        parameters: &AffineParameters,
        scale: ValueId,
    ) -> Result<ValueId> {
        let op = QuantizationOp::Dequantize(ScaleLayout::per_axis(parameters.axis as i64));
        Ok(match operand.centered {
            Some(centered) => self.emit(op, &[centered, scale]),
            None => self.emit(op, &[operand.stored, scale, self.emit_zero_points(operand.definition, parameters)?]),
        })
    }

    pub fn emit_real(&self, operand: TensorOperand<'_>) -> Result<ValueId> {
        let Some(parameters) = &operand.definition.quantization else { return Ok(operand.stored) };
        self.emit_scaled(operand, parameters, self.floats(&parameters.scales))
    }

    pub fn emit_centered(&self, operand: TensorOperand<'_>) -> Result<ValueId> {
        match (&operand.definition.quantization, operand.centered) {
            (Some(parameters), None) => self.emit_scaled(operand, parameters, self.float(1.0)),
            (_, centered) => Ok(centered.unwrap_or(operand.stored)),
        }
    }

    /// Emits the conversion of the real numbers `real` to `tensor`.
    pub fn emit_from_real<'t>(&self, real: ValueId, tensor: &'t TensorDef<'t>) -> Result<TensorOperand<'t>> {
        let Some(parameters) = &tensor.quantization else {
            return Ok(TensorOperand::new(tensor, tensor.spec.dtype.map_or(real, |dtype| self.cast(real, dtype))));
        };
        let layout = ScaleLayout::per_axis(parameters.axis as i64);
        let inverse_scales = self.floats(&Vec::from_iter(parameters.scales.iter().map(|scale| scale.recip())));
        let op = QuantizationOp::Quantize { layout, bounds: None, is_scale_inverted: true };
        let stored = self.emit(op, &[real, inverse_scales, self.emit_zero_points(tensor, parameters)?]);
        Ok(TensorOperand { definition: tensor, stored, centered: Some(stored.with_output(1)) })
    }

    pub fn round_half_up(&self, x: ValueId) -> ValueId {
        self.unary(UnaryOp::Floor, self.binary_scalar(BinaryOp::Add, x, 0.5))
    }

    /// Rounds the float32 `x` to 8 bits, with a scale for each index of the axes before `first_axis`. LiteRT does so
    /// before it multiplies a float tensor by quantized weights, which it calls dynamic-range quantization.
    pub fn round_to_dynamic_range(&self, x: ValueId, first_axis: i64, is_symmetric: bool) -> ValueId {
        let scale = self.emit(QuantizationOp::FitRange { first_axis, dtype: DType::Int8, is_symmetric }, &[x]);
        let layout = ScaleLayout::per_axis(0);
        let op = QuantizationOp::Quantize { layout, bounds: None, is_scale_inverted: false };
        let centered = self.emit(op, &[x, scale, scale.with_output(1)]).with_output(1);
        self.emit(QuantizationOp::Dequantize(layout), &[centered, scale])
    }
}

impl<'a> Deref for OperandEmitter<'a> {
    type Target = NodeEmitter<'a>;

    fn deref(&self) -> &NodeEmitter<'a> {
        self.nodes
    }
}
