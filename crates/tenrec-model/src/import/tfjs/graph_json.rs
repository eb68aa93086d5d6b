//! Converts the JSON form of a TensorFlow graph to a [`GraphDef`].

use crate::error::add_location;
use crate::graph::Origin;
use crate::import::attributes::{Attribute, FromAttribute};
use crate::import::json::{Json, get_elements, get_entries, get_string};
use crate::import::tensor_data::Weights;
use crate::import::tensorflow::{Dialect, FunctionDef, GraphDef, NodeDef, NodeMap};
use crate::summary::{PartialShape, to_partial_shape};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use std::sync::Arc;
use tenrec_core::{Result, invalid};

/// Parses `topology`. The value of each `Const` is the entry of `weights` with its name.
pub fn parse_graph(topology: &Json, weights: &Weights) -> Result<GraphDef> {
    let functions = get_elements(&topology["library"]["function"]).iter().map(|json| parse_function(json, weights));
    let (body, functions) = (parse_nodes(&topology["node"], weights)?, functions.collect::<Result<_>>()?);
    Ok(GraphDef { body, functions, dialect: Dialect::TfJs, assets: Arc::default() })
}

fn parse_nodes(nodes: &Json, weights: &Weights) -> Result<NodeMap> {
    let parse_node = |json| {
        let (name, op) = (get_string(json, "name")?, get_string(json, "op")?);
        // Attributes that start with an underscore are annotations for TensorFlow's own runtime.
        let entries = get_entries(&json["attr"]).filter(|(key, _)| !key.starts_with('_'));
        let attributes = entries.map(|(key, value)| Ok((key.clone(), parse_attribute(value)?))).collect::<Result<_>>();
        let weight = weights.get(name).filter(|_| op == "Const");
        Ok(NodeDef {
            origin: Arc::new(Origin { name: name.into(), op: op.into() }),
            attributes: attributes.map_err(|cause| add_location(format_args!("{name:?}"), cause))?,
            inputs: get_elements(&json["input"]).iter().map(parse_name).collect::<Result<_>>()?,
            bound_value: weight.map(|weight| Ok(weight.clone()).into()),
        })
    };
    NodeMap::new(get_elements(nodes).iter().map(parse_node).collect::<Result<_>>()?)
}

/// Returns the name and the definition of the function `json`.
fn parse_function(json: &Json, weights: &Weights) -> Result<(String, FunctionDef)> {
    let get_names = |key| get_elements(&json["signature"][key]).iter().map(|argument| get_string(argument, "name"));
    let definition = FunctionDef {
        parameters: get_names("inputArg").map(|name| Ok(name?.into())).collect::<Result<_>>()?,
        results: get_names("outputArg")
            .map(|name| Ok(get_string(&json["ret"], name?)?.into()))
            .collect::<Result<_>>()?,
        control_results: get_entries(&json["controlRet"]).map(|(_, name)| parse_name(name)).collect::<Result<_>>()?,
        body: parse_nodes(&json["nodeDef"], weights)?,
    };
    Ok((get_string(&json["signature"], "name")?.into(), definition))
}

fn parse_name(json: &Json) -> Result<String> {
    json.as_str().map(String::from).ok_or_else(|| invalid!("expected a string for the name of an input"))
}

/// `json` is an object whose only key is the kind of its value.
fn parse_attribute(json: &Json) -> Result<Attribute> {
    match get_entries(json).next() {
        Some((kind, lists)) if kind == "list" => {
            let values = get_entries(lists)
                .flat_map(|(kind, list)| get_elements(list).iter().map(|json| parse_value(kind, json)));
            values.collect::<Result<_>>().map(Attribute::List)
        }
        Some((kind, json)) => parse_value(kind, json),
        None => Ok(Attribute::Null),
    }
}

fn parse_value(kind: &str, json: &Json) -> Result<Attribute> {
    Ok(match (kind, json) {
        ("s", _) => {
            let bytes = parse_bytes(json).ok_or_else(|| invalid!("expected base64 for a string attribute"))?;
            Attribute::String(String::from_utf8_lossy(&bytes).into())
        }
        ("i" | "f", _) | ("type", Json::Number(_)) => parse_number(json)?,
        ("b", Json::Bool(value)) => Attribute::Bool(*value),
        ("type", Json::String(name)) => Attribute::String(name.clone()),
        ("func", _) => Attribute::String(get_string(json, "name")?.into()),
        ("shape", _) if json["unknownRank"] == true => Attribute::Null,
        ("shape", _) => {
            let parse_dim = |dim: &Json| dim.get("size").map_or(Ok(Attribute::Int(0)), parse_number);
            Attribute::List(get_elements(&json["dim"]).iter().map(parse_dim).collect::<Result<_>>()?)
        }
        _ => Attribute::Object,
    })
}

/// `json` is base64 or, from old converters, a list of bytes.
fn parse_bytes(json: &Json) -> Option<Vec<u8>> {
    match json {
        Json::String(text) => STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok(),
        _ => json.as_array()?.iter().map(|byte| byte.as_u64()?.try_into().ok()).collect(),
    }
}

/// 64-bit integers, infinities and NaN are strings.
fn parse_number(json: &Json) -> Result<Attribute> {
    let integer = json.as_i64().or_else(|| json.as_str()?.parse().ok()).map(Attribute::Int);
    let number = integer.or_else(|| json.as_f64().or_else(|| json.as_str()?.parse().ok()).map(Attribute::Float));
    number.ok_or_else(|| invalid!("expected a number for a numeric attribute"))
}

/// Parses a `TensorShapeProto`. Returns `None` if it is absent or its rank is unknown.
pub fn parse_shape(json: &Json) -> Option<PartialShape> {
    let dims = parse_value("shape", json).ok().filter(|_| json.is_object())?;
    Some(to_partial_shape(&Vec::from_attribute(&dims)?))
}
