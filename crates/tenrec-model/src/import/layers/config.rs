//! Reads a layer's config and weights. A key that the importer does not consume makes the layer unsupported.

use super::layer::{LayerDef, LayerTensor};
use crate::graph::{NodeEmitter, ValueId};
use crate::import::activations::{Activation, find_activation};
use crate::import::attributes::{Attribute, AttributeReader};
use crate::import::json::{Json, get_entries};
use crate::summary::TensorSpec;
use std::num::NonZeroUsize;
use std::ops::Deref;
use tenrec_core::{DType, Result, Shape, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops::{BinaryOp, Reduction, UnaryOp};

/// The keys of any layer that identify it, declare its input or its dtype, or affect only training.
const COMMON_KEYS: &[&str] = &["name", "trainable", "dtype", "batch_input_shape", "batch_shape", "input_dtype", "seed"];
/// The keys of an extension class that describe its weights and inputs, or affect only training.
const EXTENSION_KEYS: &[&str] = &["variables", "has_mask", "is_inference_only"];
/// The suffixes of the keys that affect only how weights are initialized and trained.
pub const TRAINING_KEY_SUFFIXES: &[&str] = &["_initializer", "_regularizer", "_constraint"];

/// The config of one layer. It dereferences to an [`AttributeReader`].
pub struct LayerConfig<'a> {
    pub layer: &'a LayerDef<'a>,
    reader: AttributeReader<'a>,
    /// The dtype that the layer computes in. Like TF.js, it uses float32 for the 16-bit float dtypes.
    pub dtype: DType,
}

fn to_attribute(json: &Json) -> Attribute {
    match json {
        Json::Null => Attribute::Null,
        Json::Bool(value) => Attribute::Bool(*value),
        Json::Number(number) => {
            number.as_i64().map(Attribute::Int).or(number.as_f64().map(Attribute::Float)).unwrap_or(Attribute::Null)
        }
        Json::String(value) => Attribute::String(value.clone()),
        Json::Array(values) => Attribute::List(values.iter().map(to_attribute).collect()),
        Json::Object(_) => Attribute::Object,
    }
}

/// Calls `read` with the config of `layer`, and then rejects any key that it has not consumed. A key whose value is
/// null or false is accepted, because that is how Keras writes an option that is off.
pub fn with_config<T>(layer: &LayerDef<'_>, read: impl FnOnce(&LayerConfig<'_>) -> Result<T>) -> Result<T> {
    let entries = Vec::from_iter(get_entries(layer.config).map(|(key, value)| (key.clone(), to_attribute(value))));
    let is_float64 = layer.config["dtype"] == "float64" || layer.config["dtype"]["config"]["name"] == "float64";
    let dtype = if is_float64 { DType::Float64 } else { DType::Float32 };
    let config = LayerConfig { layer, reader: AttributeReader::new(&entries), dtype };
    let result = read(&config)?;
    config.reject_unconsumed(|key| {
        COMMON_KEYS.contains(&key)
            || (layer.is_extension && EXTENSION_KEYS.contains(&key))
            || TRAINING_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix))
            || layer.config[key] == false
    })?;
    Ok(result)
}

impl<'a> LayerConfig<'a> {
    /// Returns a positive number for each of `axis_count` axes, from one number or a list.
    pub fn get_per_axis(&self, key: &str, axis_count: usize) -> Result<Option<Shape>> {
        let Some(values) = self.get_optional::<Vec<NonZeroUsize>>(key)? else { return Ok(None) };
        self.broadcast_to_axes(key, Shape::from_iter(values.into_iter().map(NonZeroUsize::get)), axis_count).map(Some)
    }

    /// Like [`LayerConfig::get_per_axis`], with `default` on each axis if `key` is absent.
    pub fn get_per_axis_or(&self, key: &str, axis_count: usize, default: usize) -> Result<Shape> {
        Ok(self.get_per_axis(key, axis_count)?.unwrap_or_else(|| vec![default; axis_count].into()))
    }

    /// Returns `values`, which were read from `key` and have one entry or `axis_count`, with `axis_count` entries.
    pub fn broadcast_to_axes(&self, key: &str, values: Shape, axis_count: usize) -> Result<Shape> {
        match values[..] {
            [value] => Ok(vec![value; axis_count].into()),
            _ if values.len() == axis_count => Ok(values),
            _ => Err(self.create_invalid_error(key, format_args!("1 or {axis_count} numbers"))),
        }
    }

    pub fn has_channels_first(&self) -> Result<bool> {
        self.get_choice("data_format", &[("channels_last", false), ("channels_first", true)])
    }

    /// Returns the activation that `key` names with a string or with an object's `class_name`.
    pub fn get_activation(&self, key: &str, default: &'a str) -> Result<Activation> {
        let json = &self.layer.config[key];
        let name = match json["class_name"].as_str() {
            Some(name) if get_entries(&json["config"]).next().is_none() => name,
            _ if json.is_object() => return Err(self.create_unsupported_error(key)),
            _ => self.get_or(key, default)?,
        };
        self.ignore(&[key]);
        find_activation(name).ok_or_else(|| self.create_unsupported_error(key))
    }

    /// Returns the layer's next weight, which is called `name`, in the layer's dtype.
    pub fn get_weight_of_any_shape(&self, name: &str) -> Result<Value> {
        let state = self.layer.state;
        state.builder.cast(self.layer.scope.find_weight(state.weights, name)?, self.dtype)
    }

    /// Like [`LayerConfig::get_weight_of_any_shape`], and checks the dimensions that the config determines.
    pub fn get_weight(&self, name: &str, shape: &[Option<usize>]) -> Result<Value> {
        let weight = self.get_weight_of_any_shape(name)?;
        let expected = TensorSpec { name: String::new(), dtype: Some(self.dtype), shape: Some(shape.to_vec()) };
        ensure!(
            expected.admits(weight.shape()),
            "expected weight {name:?} to be {expected} by the config, got {weight:?}"
        );
        Ok(weight)
    }

    /// Returns the flag `key`, which is true by default and says whether the layer has the weight `name`.
    pub fn is_weight_enabled(&self, key: &str, name: &str) -> Result<bool> {
        let is_enabled = self.get_or(key, true)?;
        let is_consistent = is_enabled || !self.layer.scope.has_weight(self.layer.state.weights, name);
        ensure!(is_consistent, "expected weight {name:?} to be absent, because {key} is false");
        Ok(is_enabled)
    }

    /// Returns the weight `bias` of `shape`, unless `use_bias` is false.
    pub fn get_bias(&self, shape: &[usize]) -> Result<Option<Value>> {
        let shape = Vec::from_iter(shape.iter().copied().map(Some));
        self.is_weight_enabled("use_bias", "bias")?.then(|| self.get_weight("bias", &shape)).transpose()
    }
}

impl<'a> Deref for LayerConfig<'a> {
    type Target = AttributeReader<'a>;

    fn deref(&self) -> &AttributeReader<'a> {
        &self.reader
    }
}

/// One call of a layer during its conversion. It dereferences to the [`NodeEmitter`].
pub struct LayerCall<'a> {
    pub config: &'a LayerConfig<'a>,
    pub emitter: &'a NodeEmitter<'a>,
    pub inputs: &'a [LayerTensor],
}

/// Emits the nodes for one call of a layer, and returns its outputs.
pub type LayerConverter = fn(&LayerCall<'_>) -> Result<Vec<LayerTensor>>;

impl LayerCall<'_> {
    pub fn get_only_input(&self) -> Result<LayerTensor> {
        if let &[input] = self.inputs {
            Ok(input)
        } else {
            Err(invalid!("expected 1 input, got {}", self.inputs.len()))
        }
    }

    /// Emits the layer's next weight, which is called `name`.
    pub fn emit_weight(&self, name: &str) -> Result<ValueId> {
        Ok(self.constant(&self.config.get_weight_of_any_shape(name)?))
    }

    /// Emits a constant with the row-major `values`.
    pub fn emit_array(&self, shape: &[usize], dtype: DType, values: &[f64]) -> Result<ValueId> {
        ensure!(shape::check(shape)? == values.len(), "expected shape {shape:?}, got {} values", values.len());
        let builder = self.config.layer.state.builder;
        Ok(self.constant(&tenrec_ops::generate(builder, shape, dtype, &mut |index| values[index].into())?))
    }

    /// Divides `x` by its L2 norm over `axes`, whose square is at least `min_squared_norm`.
    pub fn emit_l2_normalization(&self, x: ValueId, axes: &[i64], min_squared_norm: f64) -> ValueId {
        let squared_norm = self.reduce(Reduction::Sum, self.unary(UnaryOp::Square, x), axes, true);
        self.mul(x, self.unary(UnaryOp::Rsqrt, self.binary_scalar(BinaryOp::Maximum, squared_norm, min_squared_norm)))
    }

    /// Applies `emit_body` to the only input, and drops its mask.
    pub fn map_input(&self, emit_body: impl FnOnce(ValueId) -> Result<ValueId>) -> Result<Vec<LayerTensor>> {
        Ok(vec![LayerTensor::unmasked(emit_body(self.get_only_input()?.value)?)])
    }

    /// Applies `emit_body`, which does not mix time steps, to the only input in the layer's dtype, and keeps its mask.
    pub fn map_input_keeping_mask(
        &self,
        emit_body: impl FnOnce(ValueId) -> Result<ValueId>,
    ) -> Result<Vec<LayerTensor>> {
        let LayerTensor { value, mask } = self.get_only_input()?;
        Ok(vec![LayerTensor { value: emit_body(self.cast(value, self.config.dtype))?, mask }])
    }
}

impl<'a> Deref for LayerCall<'a> {
    type Target = NodeEmitter<'a>;

    fn deref(&self) -> &NodeEmitter<'a> {
        self.emitter
    }
}

/// Emits `x + bias`, or returns `x` if there is no `bias`.
pub fn add_bias(graph: &NodeEmitter<'_>, x: ValueId, bias: &Option<Value>) -> ValueId {
    bias.as_ref().map_or(x, |bias| graph.add(x, graph.constant(bias)))
}
