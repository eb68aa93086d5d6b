//! Parses how the layers of a sequential or functional model are connected.

use super::layer::LayerDef;
use crate::error::add_location;
use crate::graph::{ControlOp, Node, ValueId, sort_topologically};
use crate::import::json::{Json, get_elements, get_entries};
use crate::summary::TensorSpec;
use rustc_hash::{FxHashMap, FxHashSet};
use tenrec_core::{DType, Error, Result, ensure, invalid};

pub const MODEL_CLASSES: [&str; 3] = ["Sequential", "Model", "Functional"];

/// One output of one call of a layer, as the model file refers to it.
#[derive(Clone, Copy)]
struct TensorRef<'a> {
    layer: &'a str,
    call: usize,
    output: usize,
    /// The keyword arguments of the call that receives the tensor.
    arguments: &'a Json,
}

impl<'a> TensorRef<'a> {
    /// The first output of the first call of `layer`.
    fn first(layer: &'a str) -> TensorRef<'a> {
        TensorRef { layer, call: 0, output: 0, arguments: &Json::Null }
    }

    /// Parses nested lists or objects of `[layer, call, output, arguments]`, where `arguments` is optional.
    fn parse_all(json: &'a Json) -> Result<Vec<TensorRef<'a>>> {
        let parse_index = |json: &Json| Some(u32::try_from(json.as_u64()?).ok()? as usize);
        let children = match json {
            Json::Array(fields) if fields.first().is_some_and(Json::is_string) => {
                let parsed = json[0].as_str().zip(parse_index(&json[1])).zip(parse_index(&json[2]));
                let ((layer, call), output) =
                    parsed.ok_or_else(|| invalid!("a reference to layer {} is malformed", json[0]))?;
                return Ok(vec![TensorRef { layer, call, output, arguments: &json[3] }]);
            }
            Json::Array(children) => Vec::from_iter(children),
            Json::Object(children) if !children.contains_key("args") => Vec::from_iter(children.values()),
            _ => return Err(invalid!("its inputs are not in TF.js's format")),
        };
        Ok(children.into_iter().map(TensorRef::parse_all).collect::<Result<Vec<_>>>()?.concat())
    }

    fn create_missing_error(self) -> Error {
        invalid!("there is no layer {:?}, or it has no call {}", self.layer, self.call)
    }
}

/// A model as its file lists it.
struct ModelListing<'a> {
    /// Each layer, with the inputs of each of its calls.
    layers: Vec<(LayerDef<'a>, Vec<Vec<TensorRef<'a>>>)>,
    inputs: Vec<(TensorRef<'a>, TensorSpec)>,
    outputs: Vec<TensorRef<'a>>,
}

/// Returns the layers in a model's `config`. In old files, the config of a sequential model is that list itself.
fn get_layer_list(config: &Json) -> &[Json] {
    get_elements(config.get("layers").unwrap_or(config))
}

/// Returns the input that a layer's `config` declares. As in TF.js, the batch may have any size.
fn parse_input_spec(name: &str, mut config: &Json) -> TensorSpec {
    while let Some(first_layer) = get_layer_list(config).first() {
        config = &first_layer["config"];
    }
    let dims = config.get("batch_input_shape").unwrap_or(&config["batch_shape"]).as_array();
    let parse_dim = |(axis, dim): (usize, &Json)| dim.as_u64().filter(|_| axis > 0).map(|dim| dim as usize);
    let dtype = config["dtype"].as_str().and_then(DType::from_name).filter(|&dtype| dtype != DType::Float16);
    let shape = dims.map(|dims| dims.iter().enumerate().map(parse_dim).collect());
    TensorSpec { name: name.into(), dtype: dtype.or(Some(DType::Float32)), shape }
}

impl<'a> ModelListing<'a> {
    fn parse_sequential(model: &LayerDef<'a>) -> Result<ModelListing<'a>> {
        let members =
            get_layer_list(model.config).iter().map(|json| model.parse_member(json)).collect::<Result<Vec<_>>>()?;
        let first = members.first().ok_or_else(|| invalid!("it has no layers"))?;
        let input_name = if first.class == "InputLayer" { first.name.into() } else { format!("{}_input", first.name) };
        let (mut previous, mut layers) = (TensorRef::first(""), Vec::new());
        let inputs = vec![(previous, parse_input_spec(&input_name, first.config))];
        for member in members.into_iter().filter(|member| member.class != "InputLayer") {
            let input = std::mem::replace(&mut previous, TensorRef::first(member.name));
            layers.push((member, vec![vec![input]]));
        }
        Ok(ModelListing { layers, inputs, outputs: vec![previous] })
    }

    fn parse_functional(model: &LayerDef<'a>) -> Result<ModelListing<'a>> {
        let parse_layer = |json: &'a Json| {
            let layer = model.parse_member(json)?;
            let calls = get_elements(&json["inbound_nodes"]).iter().map(TensorRef::parse_all).collect::<Result<_>>();
            calls.map_err(|cause| add_location(layer.create_origin(), cause)).map(|calls| (layer, calls))
        };
        let layers: Vec<(LayerDef<'a>, _)> =
            get_layer_list(model.config).iter().map(parse_layer).collect::<Result<_>>()?;
        let parse_input = |input: TensorRef<'a>| {
            let (layer, _) = layers
                .iter()
                .find(|(layer, _)| layer.name == input.layer)
                .ok_or_else(|| input.create_missing_error())?;
            Ok((input, parse_input_spec(input.layer, layer.config)))
        };
        let inputs =
            TensorRef::parse_all(&model.config["input_layers"])?.into_iter().map(parse_input).collect::<Result<_>>()?;
        Ok(ModelListing { layers, inputs, outputs: TensorRef::parse_all(&model.config["output_layers"])? })
    }

    /// Returns the index by which references denote the first listed call of each layer. Call 0 of a nested model is
    /// its own definition, unless its first call built it.
    fn get_first_call_indices(&self) -> Vec<usize> {
        let references = self.layers.iter().flat_map(|(_, calls)| calls).flatten().chain(&self.outputs);
        let zero_based: FxHashSet<_> =
            references.filter(|tensor| tensor.call == 0).map(|tensor| tensor.layer).collect();
        let is_one_based =
            |layer: &LayerDef<'_>| MODEL_CLASSES.contains(&layer.class) && !zero_based.contains(layer.name);
        self.layers.iter().map(|(layer, _)| is_one_based(layer).into()).collect()
    }
}

/// One call of a layer.
pub struct CallSite<'a> {
    /// The model's inputs have the first ids, and the calls have the others.
    pub id: usize,
    pub layer: LayerDef<'a>,
    /// Outputs of other calls, or inputs of the model, by their ids.
    pub inputs: Vec<ValueId>,
    /// The name of a keyword argument, such as `training` or `mask`, that is neither null nor false.
    pub keyword_argument: Option<&'a str>,
}

/// The calls that some outputs of a model depend on.
pub struct Topology<'a> {
    /// In topological order.
    pub calls: Vec<CallSite<'a>>,
    pub outputs: Vec<ValueId>,
    pub input_specs: Vec<TensorSpec>,
    pub output_specs: Vec<TensorSpec>,
}

impl<'a> Topology<'a> {
    /// Parses `model`. If `output_layers` is not empty, the first output of each replaces the model's own outputs.
    pub fn parse(model: &LayerDef<'a>, output_layers: &'a [String]) -> Result<Topology<'a>> {
        ensure!(
            MODEL_CLASSES.contains(&model.class),
            "expected a class among {MODEL_CLASSES:?}, got {:?}",
            model.class
        );
        let listing = if model.class == "Sequential" {
            ModelListing::parse_sequential(model)
        } else {
            ModelListing::parse_functional(model)
        }?;
        let mut ids: FxHashMap<_, _> =
            listing.inputs.iter().map(|(input, _)| (input.layer, input.call)).zip(0..).collect();
        let mut calls = Vec::from_iter(listing.inputs.iter().map(|_| None));
        for ((layer, layer_calls), first_index) in listing.layers.iter().zip(listing.get_first_call_indices()) {
            for (index, inputs) in (first_index..).zip(layer_calls) {
                ensure!(
                    ids.insert((layer.name, index), calls.len()).is_none(),
                    "two layers are named {:?}",
                    layer.name
                );
                calls.push(Some((layer, &inputs[..])));
            }
        }
        let resolve = |tensor: &TensorRef<'a>| {
            Ok(ValueId::new(
                *ids.get(&(tensor.layer, tensor.call)).ok_or_else(|| tensor.create_missing_error())?,
                tensor.output,
            ))
        };
        let selected = output_layers
            .iter()
            .map(|name| TensorRef { call: (!ids.contains_key(&(name, 0))).into(), ..TensorRef::first(name) });
        let output_refs = if output_layers.is_empty() { listing.outputs.clone() } else { selected.collect() };
        let outputs = output_refs.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        ensure!(!outputs.is_empty(), "it has no outputs");
        Ok(Topology {
            calls: sort_reachable_calls(&calls, &outputs, resolve)?,
            outputs,
            input_specs: listing.inputs.iter().map(|(_, spec)| spec.clone()).collect(),
            output_specs: create_output_specs(&output_refs),
        })
    }
}

/// Returns the `calls` that `outputs` depend on, in topological order.
/// `calls` is indexed by id, with `None` for an input.
fn sort_reachable_calls<'a>(
    calls: &[Option<(&LayerDef<'a>, &[TensorRef<'a>])>],
    outputs: &[ValueId],
    resolve: impl Fn(&TensorRef<'a>) -> Result<ValueId>,
) -> Result<Vec<CallSite<'a>>> {
    let (mut worklist, mut visited, mut nodes) = (outputs.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(ValueId { node: id, .. }) = worklist.pop() {
        let Some((layer, inputs)) = calls[id].filter(|_| visited.insert(id)) else { continue };
        let inputs = inputs.iter().map(&resolve).collect::<Result<Vec<_>>>()?;
        worklist.extend(&inputs);
        nodes.push(Node::new(id, layer.create_origin(), ControlOp::Identity, inputs));
    }
    let create_call_site = |Node { id, inputs, .. }| {
        let (layer, references) = calls[id]?;
        let mut arguments = references.iter().flat_map(|reference| get_entries(reference.arguments));
        let keyword_argument =
            arguments.find(|(_, value)| !value.is_null() && **value != false).map(|(name, _)| &name[..]);
        Some(CallSite { id, layer: layer.clone(), inputs, keyword_argument })
    };
    Ok(sort_topologically(nodes)?.into_iter().filter_map(create_call_site).collect())
}

/// An output has the name of its layer, followed by `:1`, `:2` and so on if that layer has several among `outputs`.
fn create_output_specs(outputs: &[TensorRef<'_>]) -> Vec<TensorSpec> {
    let mut previous_counts = FxHashMap::<&str, usize>::default();
    let create_spec = |&TensorRef { layer, .. }| {
        let index = *previous_counts.entry(layer).and_modify(|count| *count += 1).or_default();
        TensorSpec {
            name: if index == 0 { layer.into() } else { format!("{layer}:{index}") },
            dtype: None,
            shape: None,
        }
    };
    outputs.iter().map(create_spec).collect()
}
