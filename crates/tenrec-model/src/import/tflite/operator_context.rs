//! What the converter of one TFLite operator is given, and what it returns.
//!
//! A quantized tensor is *stored* as integers `q`, *centered* as `q - zero_point`, or *real* as `scale` times that.

use super::operands::{OperandEmitter, TensorOperand};
use super::options::ACTIVATION_OPTION;
use super::tensor_def::TensorDef;
use crate::graph::{Graph, Operator, QuantizationOp, ScaleLayout, ValueId};
use crate::import::attributes::AttributeReader;
use std::ops::Deref;
use tenrec_core::{DType, Result, ensure, invalid, unsupported};
use tenrec_ops::UnaryOp;

/// The first output of the node that has the outputs of an operator, by their [representation](super::operands).
pub enum Converted {
    /// The importer quantizes each output, or casts it to its declared dtype.
    Real(ValueId),
    Stored(ValueId),
    /// The operator has one output, which is stored in output 0 of the node and centered in output 1.
    Quantized(ValueId),
}

/// Emits the nodes for one operator.
pub type OperatorConverter = fn(&OperatorContext<'_>) -> Result<Converted>;

/// Each row has a space-separated list of operator names, and their converter.
pub type OperatorTable = &'static [(&'static str, OperatorConverter)];

/// The parts of the importer that control flow and recurrent operators need.
pub trait ModelScope {
    /// Returns the subgraph `index`, whose inputs and outputs are stored representations.
    fn import_subgraph(&self, index: usize) -> Result<Graph>;

    /// Makes the subgraph `index` run once, before the first run of the model.
    fn add_initializer(&self, index: usize);
}

/// The fused activations that clamp to a range, with that range.
const CLAMPS: &[(&str, [f32; 2])] = &[
    ("NONE", [f32::NEG_INFINITY, f32::INFINITY]),
    ("RELU", [0.0, f32::INFINITY]),
    ("RELU6", [0.0, 6.0]),
    ("RELU_N1_TO_1", [-1.0, 1.0]),
];

/// One operator during its conversion. It dereferences to the [`OperandEmitter`].
pub struct OperatorContext<'a> {
    pub emitter: OperandEmitter<'a>,
    pub scope: &'a dyn ModelScope,
    pub options: AttributeReader<'a>,
    /// `None` is an optional input that is omitted. A variable tensor is the handle of a resource.
    pub inputs: &'a [Option<TensorOperand<'a>>],
    pub outputs: &'a [&'a TensorDef<'a>],
}

impl<'a> OperatorContext<'a> {
    /// [Ignores](AttributeReader::ignore) the options `names`, and returns `self`.
    pub fn ignoring(&self, names: &[&str]) -> &Self {
        self.options.ignore(names);
        self
    }

    pub fn find_operand(&self, index: usize) -> Option<TensorOperand<'a>> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn get_operand(&self, index: usize) -> Result<TensorOperand<'a>> {
        self.find_operand(index).ok_or_else(|| invalid!("expected a tensor for input {index}, got none"))
    }

    /// Returns the first output.
    pub fn get_output(&self) -> Result<&'a TensorDef<'a>> {
        self.outputs.first().copied().ok_or_else(|| invalid!("expected an output, got none"))
    }

    /// Returns the real representation of input `index`.
    pub fn get_real(&self, index: usize) -> Result<ValueId> {
        self.emit_real(self.get_operand(index)?)
    }

    /// Like [`OperatorContext::get_real`], for an optional input.
    pub fn find_real(&self, index: usize) -> Result<Option<ValueId>> {
        self.find_operand(index).map(|operand| self.emit_real(operand)).transpose()
    }

    /// Returns the real representation of each input, of which there must be `N`.
    pub fn get_inputs<const N: usize>(&self) -> Result<[ValueId; N]> {
        self.list_inputs()?.try_into().map_err(|_| invalid!("expected {N} inputs, got {}", self.inputs.len()))
    }

    /// Returns the real representation of each input, of which there must be at least one.
    pub fn list_inputs(&self) -> Result<Vec<ValueId>> {
        (0..self.inputs.len().max(1)).map(|index| self.get_real(index)).collect()
    }

    /// Returns the stored representation of each input.
    pub fn list_stored_inputs(&self) -> Result<Vec<ValueId>> {
        (0..self.inputs.len()).map(|index| Ok(self.get_operand(index)?.stored)).collect()
    }

    /// Emits `operator` on the real representation of the inputs, of which there must be `N`.
    pub fn apply<const N: usize>(&self, operator: impl Into<Operator>) -> Result<Converted> {
        Ok(Converted::Real(self.emit(operator, &self.get_inputs::<N>()?)))
    }

    /// Applies `emit_function` to the real representation of the only input.
    pub fn map_input(&self, emit_function: impl FnOnce(ValueId) -> ValueId) -> Result<Converted> {
        self.get_inputs().map(|[x]| Converted::Real(emit_function(x)))
    }

    /// Applies the fused activation, which must be a clamp, to the real `x`.
    pub fn emit_fused_activation(&self, x: ValueId) -> Result<ValueId> {
        Ok(match self.options.get_choice(ACTIVATION_OPTION, CLAMPS)? {
            [f32::NEG_INFINITY, _] => x,
            [0.0, f32::INFINITY] => self.unary(UnaryOp::Relu, x),
            [0.0, 6.0] => self.unary(UnaryOp::Relu6, x),
            [min, max] => self.clip(x, min.into(), max.into()),
        })
    }

    /// Returns the real `x` after the fused activation.
    pub fn finish_real(&self, x: ValueId) -> Result<Converted> {
        self.emit_fused_activation(x).map(Converted::Real)
    }

    /// Returns the quantized output whose centered representation is `x * multipliers`, rounded, after the fused
    /// activation. There is one multiplier, or one for each index of the last axis.
    pub fn requantize(&self, x: ValueId, multipliers: &[f32]) -> Result<Converted> {
        let output = self.get_output()?;
        let (Some((scale, zero_point)), Some(parameters)) = (output.get_uniform_quantization(), &output.quantization)
        else {
            return Err(unsupported!("an output that is not quantized with one scale"));
        };
        let [lowest, highest] = match output.spec.dtype {
            Some(DType::Uint8) => [0.0, 255.0],
            Some(DType::Int8) => [-128.0, 127.0],
            Some(DType::Int16) => [-32768.0, 32767.0],
            Some(DType::Int32) => [i32::MIN as f32, i32::MAX as f32],
            _ => return Err(unsupported!("a quantized output of type {}", output.spec)),
        };
        let quantize_bound = |bound: f32| ((bound / scale).round() + zero_point as f32).clamp(lowest, highest) as i32;
        let bounds = Some(self.options.get_choice(ACTIVATION_OPTION, CLAMPS)?.map(quantize_bound));
        let op = QuantizationOp::Quantize { layout: ScaleLayout::per_axis(-1), bounds, is_scale_inverted: true };
        ensure!(self.outputs.len() == 1, "expected 1 output, got {}", self.outputs.len());
        Ok(Converted::Quantized(
            self.emit(op, &[x, self.floats(multipliers), self.emit_zero_points(output, parameters)?]),
        ))
    }

    /// Returns the scale of each of the first `N` inputs and that of the output, if each of them has exactly one.
    pub fn get_uniform_scales<const N: usize>(&self) -> Option<([f32; N], f32)> {
        let get_scale = |tensor: &TensorDef<'_>| Some(tensor.get_uniform_quantization()?.0);
        let scales = (0..N).map(|index| get_scale(self.find_operand(index)?.definition)).collect::<Option<Vec<_>>>()?;
        Some((scales.try_into().ok()?, get_scale(self.outputs.first()?)?))
    }
}

impl<'a> Deref for OperatorContext<'a> {
    type Target = OperandEmitter<'a>;

    fn deref(&self) -> &OperandEmitter<'a> {
        &self.emitter
    }
}
