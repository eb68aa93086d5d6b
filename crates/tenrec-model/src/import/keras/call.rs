//! One call of a layer or an operation during its translation.

use super::layer_spec::LayerSpec;
use super::network::Network;
use super::operation::{Operation, create_expansion_config};
use super::tensor::{Argument, Arguments, LayerDType, OutputRef, SymbolicTensor};
use super::weights::{LayerLocation, WeightBinder};
use crate::import::json::Json;
use serde_json::json;
use tenrec_core::Result;

/// Adds the layers for a call to the network, and returns its outputs.
pub type CallTranslator = fn(&mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>>;

pub struct KerasCall<'a, 'file> {
    pub network: &'a mut Network,
    pub binder: &'a mut WeightBinder<'file>,
    pub location: &'a LayerLocation<'file>,
    /// The name of the translated layer, which starts the names of its weights.
    pub name: &'a str,
    pub spec: LayerSpec,
    pub arguments: Arguments,
    /// Whether this call or that of an enclosing model has `training=False`.
    pub is_inference_only: bool,
    /// Whether the file is from before Keras 3.16.
    pub is_before_3_16: bool,
}

impl KerasCall<'_, '_> {
    /// Takes the only input, with the argument `mask` in place of its own mask if the call has one.
    pub fn take_input(&mut self) -> Result<SymbolicTensor> {
        let input = self.arguments.take_first().into_tensor()?;
        let mask = self.take_mask("mask", &input)?;
        Ok(input.with_mask(mask))
    }

    /// Takes a list of inputs, with the elements of the argument `mask` in place of their own masks.
    pub fn take_inputs(&mut self) -> Result<Vec<SymbolicTensor>> {
        let mut inputs = self.arguments.take_first().into_tensors()?;
        self.arguments.apply_masks(&mut inputs)?;
        Ok(inputs)
    }

    /// Returns the keyword argument `name` or, by default, the mask of `input`.
    pub fn take_mask(&mut self, name: &str, input: &SymbolicTensor) -> Result<Option<SymbolicTensor>> {
        Ok(self.arguments.take_keyword(name).into_tensors()?.into_iter().next().or(input.get_mask()))
    }

    /// Returns the mask of the sequence that a recurrent layer or `TimeDistributed` computes from `input`. From Keras
    /// 3.16, they pass none on.
    pub fn get_sequence_mask(&self, input: &SymbolicTensor) -> Option<SymbolicTensor> {
        input.get_mask().filter(|_| self.is_before_3_16)
    }

    /// Copies the dropout rates `keys`, unless the call never trains.
    pub fn keep_dropout_rates(&mut self, keys: &str) {
        if self.is_inference_only { self.spec.ignore(keys) } else { self.spec.keep(keys) }
    }

    /// Adds an operation that is a step of this layer.
    pub fn apply(&mut self, operation: &str, operands: &[Argument], attributes: Json) -> Result<SymbolicTensor> {
        self.network.add_auxiliary(self.name, Operation::new(operation, operands, attributes)?)
    }

    pub fn apply_elementwise(&mut self, operation: &str, operands: &[Argument]) -> Result<SymbolicTensor> {
        self.apply(operation, operands, json!({}))
    }

    pub fn expand_dims(&mut self, x: &SymbolicTensor, axis: i64) -> Result<SymbolicTensor> {
        self.apply("get_item", &[x.into()], create_expansion_config(axis))
    }

    /// Combines `masks` with the logical `operation`.
    pub fn reduce_masks(&mut self, operation: &str, masks: Vec<SymbolicTensor>) -> Result<Option<SymbolicTensor>> {
        let mut masks = masks.into_iter();
        let Some(first) = masks.next() else { return Ok(None) };
        masks.try_fold(first, |a, b| self.apply_elementwise(operation, &[(&a).into(), (&b).into()])).map(Some)
    }

    /// Adds the translated layer, and returns its first output, which has no mask.
    pub fn emit(&mut self, inputs: &[&SymbolicTensor]) -> Result<SymbolicTensor> {
        self.emit_sources(inputs.iter().map(|input| input.source).collect(), LayerDType::Float32)
    }

    /// Like [`KerasCall::emit`] for a class that requires its `inputs` to have one dtype. Any mix becomes float32.
    pub fn emit_promoted(&mut self, inputs: &[SymbolicTensor]) -> Result<SymbolicTensor> {
        let is_mixed = inputs.iter().any(|input| input.dtype != inputs[0].dtype);
        let mut promote = |input: &SymbolicTensor| {
            if !is_mixed || input.dtype == LayerDType::Float32 {
                return Ok(input.source);
            }
            Ok(self.network.add_auxiliary(self.name, Operation::new_cast(input.into(), LayerDType::Float32)?)?.source)
        };
        let sources = inputs.iter().map(&mut promote).collect::<Result<_>>()?;
        self.emit_sources(sources, LayerDType::Float32)
    }

    /// Like [`KerasCall::emit`], and passes `mask` as the last input of an extension class.
    pub fn emit_masked(&mut self, inputs: &[&SymbolicTensor], mask: Option<SymbolicTensor>) -> Result<SymbolicTensor> {
        self.spec.is_extension |= mask.is_some();
        self.spec.set("has_mask", mask.as_ref().map(|_| true));
        self.emit(&Vec::from_iter(inputs.iter().copied().chain(&mask)))
    }

    /// Adds a layer of one input, whose output has the same rank and mask.
    pub fn emit_mask_preserving(&mut self) -> Result<Vec<SymbolicTensor>> {
        let x = self.take_input()?;
        Ok(vec![self.emit(&[&x])?.with_rank(x.rank()).with_mask(x.get_mask())])
    }

    /// Adds a layer of one input, whose output has the same rank and no mask.
    pub fn emit_rank_preserving(&mut self) -> Result<Vec<SymbolicTensor>> {
        Ok(self.emit_mask_preserving()?.into_iter().map(|output| output.with_mask(None)).collect())
    }

    /// Adds a layer of one input, whose output has `rank` and no mask.
    pub fn emit_with_rank(&mut self, rank: Option<usize>) -> Result<Vec<SymbolicTensor>> {
        let x = self.take_input()?;
        Ok(vec![self.emit(&[&x])?.with_rank(rank)])
    }

    /// Adds `operation` as the translated layer.
    pub fn emit_operation(&mut self, operation: Operation) -> Result<Vec<SymbolicTensor>> {
        (self.spec.class, self.spec.is_extension, self.spec.config) = ("Operation".into(), true, operation.config);
        Ok(vec![self.emit_sources(operation.inputs, operation.dtype)?])
    }

    fn emit_sources(&mut self, mut inputs: Vec<OutputRef>, dtype: LayerDType) -> Result<SymbolicTensor> {
        let (class, mut config) = self.spec.finish()?;
        let variables = self.bind_variables()?;
        if self.spec.is_extension && !variables.is_empty() {
            config["variables"] = variables.into();
        }
        if let (Some(setting), Some(input)) = (&self.spec.untrainable_setting, inputs.first_mut()) {
            // TF.js changes the case of any string in a config that is not a name.
            let reason = json!({ "name": format!("{setting} in the layer {}", self.name) });
            let config = json!({ "operation": "identity", "operands": [{}], "untrainable_setting": reason });
            *input = self.network.add_auxiliary(self.name, Operation { config, inputs: vec![*input], dtype })?.source;
        }
        Ok(SymbolicTensor::new(self.network.add_call(self.name, &class, config, &inputs)?, dtype))
    }

    /// Binds each variable to its stored weight, and returns their options, names, shapes and dtypes.
    fn bind_variables(&mut self) -> Result<Vec<Json>> {
        let mut entries = Vec::new();
        // TF.js's own classes derive the shapes from the config.
        let needs_weights = self.spec.is_extension || !self.binder.is_topology_only();
        for variable in self.spec.variables.iter().filter(|_| needs_weights) {
            let name = format!("{}/{}", self.name, variable.name);
            let weight = self.binder.bind(self.location, &variable.location, name)?;
            let entry = entries.push_mut(variable.options.clone());
            entry["name"] = variable.name.clone().into();
            entry["shape"] = weight.shape.clone().into();
            entry["dtype"] = weight.dtype.name().into();
        }
        Ok(entries)
    }
}
