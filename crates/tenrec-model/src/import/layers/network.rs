//! Imports the calls of a model's layers in order. Nested models and wrapped layers are inlined.

use super::config::{LayerCall, LayerConverter, with_config};
use super::layer::{LayerDef, LayerTensor};
use super::recurrent::apply_to_time_steps;
use super::topology::{CallSite, MODEL_CLASSES, Topology};
use super::{core_layers, extensions, merge, recurrent, spatial};
use crate::error::add_location;
use crate::graph::{NodeEmitter, ValueId};
use rustc_hash::FxHashMap;
use tenrec_core::{DType, Error, Result, ensure, invalid};

/// Emits the nodes of `topology` applied to `inputs`, and returns its outputs.
pub fn import_network(
    topology: &Topology<'_>,
    emitter: &NodeEmitter<'_>,
    inputs: &[LayerTensor],
) -> Result<Vec<LayerTensor>> {
    let (expected, actual) = (topology.input_specs.len(), inputs.len());
    ensure!(actual == expected, "expected {expected} inputs, got {actual}");
    let mut outputs_by_call: FxHashMap<_, _> =
        inputs.iter().map(|&input| LayerOutputs::Known(vec![input])).enumerate().collect();
    let look_up = |outputs_by_call: &FxHashMap<usize, LayerOutputs>, values: &[ValueId]| {
        values.iter().map(|value| outputs_by_call[&value.node].get(value.output)).collect::<Result<Vec<_>>>()
    };
    for CallSite { id, layer, inputs, keyword_argument } in &topology.calls {
        layer.state.summary.borrow_mut().count_op(layer.class);
        layer.scope.restart_lookups();
        let inputs = look_up(&outputs_by_call, inputs).map_err(|cause| add_location(layer.create_origin(), cause))?;
        outputs_by_call.insert(*id, import_layer(layer, emitter, &inputs, *keyword_argument)?);
    }
    look_up(&outputs_by_call, &topology.outputs)
}

enum LayerOutputs {
    Known(Vec<LayerTensor>),
    /// The layer is unsupported, so one failing node represents any number of outputs.
    Unsupported(ValueId),
}

impl LayerOutputs {
    fn get(&self, index: usize) -> Result<LayerTensor> {
        match self {
            LayerOutputs::Known(outputs) => {
                outputs.get(index).copied().ok_or_else(|| invalid!("a layer has no output {index}"))
            }
            LayerOutputs::Unsupported(value) => Ok(LayerTensor::unmasked(*value)),
        }
    }
}

fn find_converter(class: &str) -> Option<LayerConverter> {
    match class {
        "TimeDistributed" => Some(convert_time_distributed),
        _ if MODEL_CLASSES.contains(&class) => Some(convert_nested_model),
        _ => [core_layers::find_converter, merge::find_converter, recurrent::find_converter, spatial::find_converter]
            .iter()
            .find_map(|find| find(class)),
    }
}

/// Whether TF.js has a layer of `class`, or the importer does.
pub fn is_built_in_class(class: &str) -> bool {
    find_converter(class).is_some()
}

/// Calls `convert`. The only mask that an extension class sees is its last input, and it passes none on.
fn convert_layer(call: &LayerCall<'_>, convert: LayerConverter) -> Result<Vec<LayerTensor>> {
    let layer = call.config.layer;
    if !layer.is_extension {
        return convert(call);
    }
    let drop_mask = |tensor: &LayerTensor| LayerTensor::unmasked(tensor.value);
    let mut inputs = Vec::from_iter(call.inputs.iter().map(drop_mask));
    if layer.config["has_mask"] == true && inputs.len() > 1 {
        inputs[0].mask = inputs.pop().map(|mask| call.cast(mask.value, DType::Bool));
    }
    Ok(convert(&LayerCall { inputs: &inputs, ..*call })?.iter().map(drop_mask).collect())
}

/// Appends the nodes for one call of `layer` to `parent`. Anything unsupported is added to the summary.
fn import_layer(
    layer: &LayerDef<'_>,
    parent: &NodeEmitter<'_>,
    inputs: &[LayerTensor],
    keyword_argument: Option<&str>,
) -> Result<LayerOutputs> {
    let (class, state) = (layer.class, layer.state);
    state.ids.allocate_source_node()?;
    let emitter = NodeEmitter::new(&state.ids, layer.create_origin(), &[]);
    let converter = extensions::find_converter(class).filter(|_| layer.is_extension).or_else(|| find_converter(class));
    let description = match (converter, keyword_argument) {
        (None, _) => class.into(),
        (_, Some(name)) => format!("{class} with the call argument {name}"),
        (Some(convert), None) => {
            match with_config(layer, |config| convert_layer(&LayerCall { config, emitter: &emitter, inputs }, convert))
            {
                Ok(outputs) => {
                    parent.append(emitter);
                    return Ok(LayerOutputs::Known(outputs));
                }
                Err(Error::Unsupported(setting)) => format!("{class} with {setting}"),
                Err(cause) => return Err(add_location(layer.create_origin(), cause)),
            }
        }
    };
    let failure = parent.emit(Error::Unsupported(format!("{description} is not supported")), &[]);
    state.summary.borrow_mut().unsupported.insert(description);
    Ok(LayerOutputs::Unsupported(failure))
}

fn convert_nested_model(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    call.config.ignore(&["layers", "input_layers", "output_layers", "build_input_shape"]);
    import_network(&Topology::parse(call.config.layer, &[])?, call, call.inputs)
}

fn convert_time_distributed(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    call.config.ignore(&["layer"]);
    let (inner, input) = (call.config.layer.parse_wrapped(&call.config.layer.config["layer"])?, call.get_only_input()?);
    let value = apply_to_time_steps(call, input.value, |x| {
        Ok(import_layer(&inner, call, &[LayerTensor::unmasked(x)], None)?.get(0)?.value)
    })?;
    Ok(vec![LayerTensor { value, ..input }])
}
