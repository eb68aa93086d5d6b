//! Parses how the layers of a Keras 3 model are connected.

use super::serialization::sort_values;
use super::tensor::{Argument, Arguments, LayerDType, SymbolicTensor};
use crate::import::json::{Json, get_elements, get_entries};
use crate::summary::PartialShape;
use rustc_hash::FxHashMap;
use tenrec_core::shape::MAX_RANK;
use tenrec_core::{Result, invalid};

/// One output of one call: the name of the layer, the index of the call and that of the output.
pub type SourceRef<'a> = (&'a str, usize, usize);

/// The translated outputs of each call, by the name of its layer and its index.
pub type CallOutputs<'a> = FxHashMap<(&'a str, usize), Vec<SymbolicTensor>>;

pub fn parse_shape(json: &Json) -> Option<PartialShape> {
    let parse_dim = |dim: &Json| if dim.is_null() { Some(None) } else { u32::try_from(dim.as_u64()?).ok().map(Some) };
    let dims = json.as_array().filter(|dims| dims.len() <= MAX_RANK)?;
    dims.iter().map(|dim| Some(parse_dim(dim)?.map(|dim| dim as usize))).collect()
}

pub fn parse_reference(json: &Json) -> Option<SourceRef<'_>> {
    let parse_index = |index: &Json| usize::try_from(index.as_u64()?).ok();
    Some((json[0].as_str()?, parse_index(&json[1])?, parse_index(&json[2])?))
}

/// Returns the references in nested lists and dictionaries, such as a model's `output_layers`.
pub fn parse_references(json: &Json) -> Result<Vec<SourceRef<'_>>> {
    let children = match (parse_reference(json), json) {
        (Some(reference), _) => return Ok(vec![reference]),
        (_, Json::Array(elements)) => Vec::from_iter(elements),
        (_, Json::Object(entries)) => sort_values(entries),
        _ => return Err(invalid!("a reference to a layer is malformed")),
    };
    Ok(children.into_iter().map(parse_references).collect::<Result<Vec<_>>>()?.concat())
}

/// Returns the tensor of `reference`, or `None` if its call has not been translated.
pub fn find_tensor(outputs: &CallOutputs<'_>, (layer, call, output): SourceRef<'_>) -> Result<Option<SymbolicTensor>> {
    let Some(tensors) = outputs.get(&(layer, call)) else { return Ok(None) };
    tensors.get(output).cloned().map(Some).ok_or_else(|| invalid!("the layer {layer:?} has no output {output}"))
}

/// Parses an argument, or returns `None` if it has a tensor whose call has not been translated.
fn parse_argument(json: &Json, outputs: &CallOutputs<'_>) -> Result<Option<Argument>> {
    let children = match json {
        _ if json["class_name"] == "__keras_tensor__" => {
            let config = &json["config"];
            let reference = parse_reference(&config["keras_history"]);
            let tensor = find_tensor(outputs, reference.ok_or_else(|| invalid!("a keras_history is malformed"))?)?;
            let (dtype, shape) = (LayerDType::parse(&config["dtype"])?, parse_shape(&config["shape"]));
            return Ok(tensor.map(|tensor| Argument::Tensor(SymbolicTensor { dtype, shape, ..tensor })));
        }
        Json::Array(elements) => Vec::from_iter(elements),
        Json::Object(entries) => sort_values(entries),
        _ => Vec::new(),
    };
    let children =
        children.into_iter().map(|child| parse_argument(child, outputs)).collect::<Result<Option<Vec<_>>>>()?;
    let is_constant = |children: &[Argument]| children.iter().all(|child| matches!(child, Argument::Constant(_)));
    Ok(children.map(|list| if is_constant(&list) { Argument::Constant(json.clone()) } else { Argument::List(list) }))
}

/// Parses an element of a layer's `inbound_nodes`, or returns `None` if an input has not been translated.
pub fn parse_arguments(node: &Json, outputs: &CallOutputs<'_>) -> Result<Option<Arguments>> {
    let mut arguments = Arguments::default();
    if node.is_array() {
        // This is TF.js's form, in a config that was partly converted.
        let tensors = parse_references(node)?.into_iter().map(|reference| find_tensor(outputs, reference));
        let Some(tensors) = tensors.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
        arguments.positional.push_back(Argument::List(tensors.into_iter().map(Argument::Tensor).collect()));
    }
    for json in get_elements(&node["args"]) {
        let Some(argument) = parse_argument(json, outputs)? else { return Ok(None) };
        arguments.positional.push_back(argument);
    }
    let keywords = if node.is_array() { &node[0][3] } else { &node["kwargs"] };
    for (name, json) in get_entries(keywords) {
        let Some(argument) = parse_argument(json, outputs)? else { return Ok(None) };
        arguments.keywords.push((name.clone(), argument));
    }
    Ok(Some(arguments))
}

/// Converts a class name as Keras does for the path of its weights: `Conv2DTranspose` becomes `conv2d_transpose`.
pub fn convert_to_snake_case(class: &str) -> String {
    let (characters, mut name) = (Vec::from_iter(class.chars()), String::new());
    for (index, character) in characters.iter().enumerate() {
        let is_lowercase = |index: usize| characters.get(index).is_some_and(char::is_ascii_lowercase);
        let starts_word = index > 0 && (is_lowercase(index - 1) || is_lowercase(index + 1));
        name.extend((character.is_ascii_uppercase() && starts_word).then_some('_'));
        name.extend(character.to_lowercase());
    }
    name
}
