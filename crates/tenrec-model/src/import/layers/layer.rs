//! A layer's entry in a model file, and the tensors that pass between layers.

use super::weight_scope::WeightScope;
use crate::graph::{IdAllocator, Origin, ValueId};
use crate::import::json::{Json, get_string};
use crate::import::tensor_data::Weights;
use crate::limits::MAX_DEPTH;
use crate::summary::Summary;
use std::cell::RefCell;
use std::sync::Arc;
use tenrec_core::{Result, ensure};
use tenrec_engine::GraphBuilder;

/// The prefix of the extension classes, which have Keras 3's behaviour where TF.js lacks it.
pub const KERAS_CLASS_PREFIX: &str = "Keras>";
/// The logit of a position that a mask excludes from a softmax.
pub const MASKED_LOGIT: f64 = -1e9;

/// What the layers of one model share during its import.
pub struct ImportState<'a> {
    pub builder: &'a GraphBuilder,
    pub weights: &'a Weights,
    pub ids: IdAllocator,
    pub summary: RefCell<Summary>,
}

/// An input or an output of a layer.
#[derive(Clone, Copy)]
pub struct LayerTensor {
    pub value: ValueId,
    /// A bool tensor without the last axis of `value`, which is false for the time steps to skip.
    pub mask: Option<ValueId>,
}

impl LayerTensor {
    pub fn unmasked(value: ValueId) -> LayerTensor {
        LayerTensor { value, mask: None }
    }
}

/// A layer, a recurrent cell or a model.
#[derive(Clone)]
pub struct LayerDef<'a> {
    pub state: &'a ImportState<'a>,
    /// Without [`KERAS_CLASS_PREFIX`].
    pub class: &'a str,
    /// Whether its class has that prefix.
    pub is_extension: bool,
    pub name: &'a str,
    /// The value of its `config` field.
    pub config: &'a Json,
    pub scope: WeightScope<'a>,
    depth: usize,
}

impl<'a> LayerDef<'a> {
    /// Parses the outermost model.
    pub fn new_root(state: &'a ImportState<'a>, json: &'a Json) -> Result<LayerDef<'a>> {
        let scope = WeightScope::default();
        LayerDef { state, class: "", is_extension: false, name: "", config: json, scope, depth: 0 }.parse_wrapped(json)
    }

    /// Parses a layer of this model.
    pub fn parse_member(&self, json: &'a Json) -> Result<LayerDef<'a>> {
        LayerDef { scope: self.scope.enter_model(), ..*self }.parse_wrapped(json)
    }

    /// Parses a layer or a cell that this one wraps.
    pub fn parse_wrapped(&self, json: &'a Json) -> Result<LayerDef<'a>> {
        ensure!(self.depth < MAX_DEPTH, "layers are nested past the limit of {MAX_DEPTH} levels");
        let (class, config) = (get_string(json, "class_name")?, &json["config"]);
        let name = json["name"].as_str().or(config["name"].as_str()).unwrap_or(class);
        let (is_extension, class) =
            (class.starts_with(KERAS_CLASS_PREFIX), class.trim_start_matches(KERAS_CLASS_PREFIX));
        let mut layer = LayerDef { class, is_extension, name, config, depth: self.depth + 1, ..self.clone() };
        layer.scope.add_owner(name);
        Ok(layer)
    }

    /// Prefers weights whose path contains `hint`.
    pub fn with_weight_path_hint(mut self, hint: String) -> LayerDef<'a> {
        self.scope.add_hint(hint);
        self
    }

    pub fn create_origin(&self) -> Arc<Origin> {
        Arc::new(Origin { name: self.name.into(), op: self.class.into() })
    }
}
