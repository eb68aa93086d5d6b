//! Converts the protocol buffer of a graph to a [`GraphDef`].

use super::proto::{self, AttrValue};
use super::tensors::decode_constant;
use crate::graph::Origin;
use crate::import::attributes::Attribute;
use crate::import::tensorflow::dtypes::get_type_name;
use crate::import::tensorflow::{Dialect, FunctionDef, GraphDef, NodeDef, NodeMap};
use prost::Message;
use std::sync::Arc;
use tenrec_core::{Result, invalid};
use tenrec_engine::GraphBuilder;

/// Creates the constants of `graph` with `builder`.
pub fn convert_graph(builder: &GraphBuilder, graph: proto::GraphProto) -> Result<GraphDef> {
    let functions = graph.library.functions.into_iter().map(|function| convert_function(builder, function));
    let (body, functions) = (convert_nodes(builder, graph.nodes)?, functions.collect::<Result<_>>()?);
    Ok(GraphDef { body, functions, dialect: Dialect::TensorFlow, assets: Arc::default() })
}

fn convert_nodes(builder: &GraphBuilder, nodes: Vec<proto::NodeProto>) -> Result<NodeMap> {
    let convert_node = |proto::NodeProto { name, op, inputs, attrs }| {
        let (mut attributes, mut bound_value) = (Vec::new(), None);
        // Attributes that start with an underscore are annotations for TensorFlow's own runtime.
        for entry in attrs.into_iter().filter(|entry| !entry.key.starts_with('_')) {
            match entry.value.value {
                Some(AttrValue::Tensor(tensor)) if op == "Const" => {
                    bound_value = Some(decode_constant(builder, &tensor).into());
                }
                Some(value) => attributes.push((entry.key, convert_attribute(value))),
                None => {}
            }
        }
        NodeDef { origin: Arc::new(Origin { name, op }), attributes, inputs, bound_value }
    };
    NodeMap::new(nodes.into_iter().map(convert_node).collect())
}

/// Returns the name and the definition of `function`.
fn convert_function(builder: &GraphBuilder, function: proto::Function) -> Result<(String, FunctionDef)> {
    let proto::Function { signature, nodes, results, control_results } = function;
    let find_result = |proto::Named { name }: &proto::Named| {
        results.get(name).cloned().ok_or_else(|| invalid!("function {:?} has no result {name:?}", signature.name))
    };
    let definition = FunctionDef {
        results: signature.outputs.iter().map(find_result).collect::<Result<_>>()?,
        parameters: signature.inputs.into_iter().map(|input| input.name).collect(),
        control_results: control_results.into_values().collect(),
        body: convert_nodes(builder, nodes)?,
    };
    Ok((signature.name, definition))
}

fn convert_attribute(value: AttrValue) -> Attribute {
    match value {
        // A converter rejects a string that is not UTF-8, if it reads it.
        AttrValue::String(bytes) => String::from_utf8(bytes).map_or(Attribute::Object, Attribute::String),
        AttrValue::Int(value) => Attribute::Int(value),
        AttrValue::Float(value) => Attribute::Float(value.into()),
        AttrValue::Bool(value) => Attribute::Bool(value),
        AttrValue::Type(value) => Attribute::String(get_type_name(value).into()),
        AttrValue::Shape(shape) => shape
            .get_dims()
            .map_or(Attribute::Null, |dims| Attribute::List(dims.into_iter().map(Attribute::Int).collect())),
        AttrValue::Function(function) => Attribute::String(function.name),
        AttrValue::Tensor(_) => Attribute::Object,
        AttrValue::List(list) => {
            let values = list.strings.into_iter().map(AttrValue::String);
            let values = values.chain(list.ints.into_iter().map(AttrValue::Int));
            let values = values.chain(list.floats.into_iter().map(AttrValue::Float));
            let values = values.chain(list.bools.into_iter().map(AttrValue::Bool));
            let values = values.chain(list.types.into_iter().map(AttrValue::Type));
            let values = values.chain(list.functions.into_iter().map(AttrValue::Function));
            // A corrupt shape becomes a value that no converter accepts.
            let decode_shape =
                |bytes| proto::Shape::decode(bytes).map_or(AttrValue::Tensor(Box::default()), AttrValue::Shape);
            let values = values.chain(list.shapes.into_iter().map(decode_shape));
            Attribute::List(values.map(convert_attribute).collect())
        }
    }
}
