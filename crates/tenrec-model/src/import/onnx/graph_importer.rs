//! Translates ONNX graphs to model graphs. It resolves names, inlines functions, and calls each op's converter.

use super::converters::{convert_node, decode_constant, is_default_domain};
use super::dependencies::{list_captured_names, schedule_nodes};
use super::onnx_op::{OnnxOp, Tracked};
use super::proto;
use super::tensors::TensorDecoder;
use crate::error::add_location;
use crate::graph::{Graph, IdAllocator, NodeEmitter, Origin, ValueId};
use crate::limits::MAX_DEPTH;
use crate::summary::Summary;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tenrec_core::{Error, Result, ensure, invalid, unsupported};
use tenrec_engine::Value;

/// The versions of the default domain's operator set that the converters implement.
const SUPPORTED_OPSETS: RangeInclusive<i64> = 7..=27;

/// What a name refers to.
#[derive(Clone)]
enum Binding {
    /// A stored tensor. Each use emits its own node, so that subgraphs need not capture it.
    Constant(Result<Value>),
    /// A stored tensor of 4-bit integers as 8-bit ones, and the error for an op that does not accept those.
    Widened(Value, Error),
    Computed(ValueId),
    /// An optional input of a function that the caller has omitted.
    Omitted,
}

type Scope<'a> = FxHashMap<&'a str, Binding>;
type Attributes<'a> = Vec<(&'a str, &'a proto::OnnxAttribute)>;

/// The context of the nodes of the main graph or of one call of a function, including those in subgraphs.
#[derive(Clone, Copy)]
pub struct CallFrame<'a> {
    opsets: &'a [proto::Opset],
    /// The attributes of the call, followed by the function's defaults.
    attributes: &'a [(&'a str, &'a proto::OnnxAttribute)],
    /// The number of enclosing subgraphs and calls.
    depth: usize,
}

impl<'a> CallFrame<'a> {
    pub fn new(opsets: &'a [proto::Opset]) -> CallFrame<'a> {
        CallFrame { opsets, attributes: &[], depth: 0 }
    }

    fn enter_nested(self) -> Result<CallFrame<'a>> {
        ensure!(self.depth < MAX_DEPTH, "subgraphs and functions exceed the limit of {MAX_DEPTH} levels");
        Ok(CallFrame { depth: self.depth + 1, ..self })
    }

    fn get_default_opset(&self) -> Result<i64> {
        let opset = self.opsets.iter().find(|opset| is_default_domain(&opset.domain));
        opset.map(|opset| opset.version).ok_or_else(|| invalid!("the model imports no opset of the default domain"))
    }

    /// Returns the attributes of `node`, with each reference replaced by the caller's value or dropped.
    fn resolve_attributes(&self, node: &'a proto::OnnxNode) -> Result<Attributes<'a>> {
        let mut resolved = Vec::new();
        for attribute in &node.attributes {
            if attribute.reference.is_empty() {
                resolved.push((attribute.name.as_str(), attribute));
            } else if let Some(&(name, value)) = self.attributes.iter().find(|(name, _)| *name == attribute.reference) {
                ensure!(value.graph.is_none(), "expected the function's attribute {name:?} not to be a graph");
                resolved.push((attribute.name.as_str(), value));
            }
        }
        Ok(resolved)
    }
}

/// Imports the graphs of one model.
pub struct OnnxImporter<'a> {
    decoder: TensorDecoder<'a>,
    /// The model's own functions, by domain, name and overload.
    functions: FxHashMap<[&'a str; 3], &'a proto::OnnxFunction>,
    ids: IdAllocator,
    summary: RefCell<&'a mut Summary>,
}

impl<'a> OnnxImporter<'a> {
    /// Creates an importer that adds the ops and weights that it finds to `summary`.
    pub fn new(model: &'a proto::OnnxModel, decoder: TensorDecoder<'a>, summary: &'a mut Summary) -> OnnxImporter<'a> {
        let functions = model.functions.iter().map(|f| ([&f.domain[..], &f.name, &f.overload], f)).collect();
        OnnxImporter { decoder, functions, ids: IdAllocator::default(), summary: RefCell::new(summary) }
    }

    /// Returns the part of the main `graph` that computes `outputs` from `inputs`.
    pub fn import_main_graph(
        &self,
        graph: &proto::OnnxGraph,
        inputs: &[&str],
        outputs: &[&str],
        frame: CallFrame<'_>,
    ) -> Result<Graph> {
        self.import_graph(graph, Scope::default(), inputs, outputs, frame)
    }

    /// `scope` has the constants of the enclosing graphs that `graph` uses.
    fn import_graph<'s>(
        &self,
        graph: &'s proto::OnnxGraph,
        mut scope: Scope<'s>,
        inputs: &[&'s str],
        outputs: &[&str],
        frame: CallFrame<'_>,
    ) -> Result<Graph> {
        let origin =
            Arc::new(Origin { name: outputs.first().copied().unwrap_or_default().into(), op: "output".into() });
        NodeEmitter::new(&self.ids, origin, &[]).build_graph(inputs.len(), |emitter, input_ids| {
            // A subgraph's own inputs precede its captures, and hide any with the same name.
            scope.extend(inputs.iter().zip(input_ids).rev().map(|(&name, &id)| (name, Binding::Computed(id))));
            self.bind_initializers(graph, &mut scope)?;
            self.import_nodes(&graph.nodes, outputs, &mut scope, emitter, frame)?;
            let emit_output = |name: &&str| {
                self.emit_binding(emitter, find_binding(&scope, name)?).ok_or_else(|| invalid!("an output is omitted"))
            };
            outputs.iter().map(emit_output).collect()
        })
    }

    fn bind_initializers<'s>(&self, graph: &'s proto::OnnxGraph, scope: &mut Scope<'s>) -> Result<()> {
        let dense = graph.initializers.iter().map(|tensor| (tensor, self.decoder.decode_dense(tensor)));
        let sparse =
            graph.sparse_initializers.iter().map(|tensor| (&tensor.values, self.decoder.decode_sparse(tensor)));
        for (tensor, value) in dense.chain(sparse) {
            match &value {
                Ok(value) => self.summary.borrow_mut().count_weights([value]),
                Err(error @ Error::Unsupported(_)) => {
                    if let Some(widened) = self.decoder.decode_nibbles(tensor)? {
                        self.summary.borrow_mut().count_weights([&widened]);
                        scope.insert(&tensor.fields.name, Binding::Widened(widened, error.clone()));
                        continue;
                    }
                }
                Err(error) => return Err(error.clone()),
            }
            scope.insert(&tensor.fields.name, Binding::Constant(value));
        }
        Ok(())
    }

    fn emit_binding(&self, emitter: &NodeEmitter<'_>, binding: &Binding) -> Option<ValueId> {
        match binding {
            Binding::Constant(tensor) => {
                if let Err(error) = tensor {
                    self.summary.borrow_mut().unsupported.insert(error.to_string());
                }
                Some(emitter.emit(tensor.clone(), &[]))
            }
            Binding::Widened(_, error) => self.emit_binding(emitter, &Binding::Constant(Err(error.clone()))),
            Binding::Computed(id) => Some(*id),
            Binding::Omitted => None,
        }
    }

    /// Adds those of `nodes` that `outputs` depend on to `parent`, and binds their outputs in `scope`.
    fn import_nodes<'s>(
        &self,
        nodes: &'s [proto::OnnxNode],
        outputs: &[&str],
        scope: &mut Scope<'s>,
        parent: &NodeEmitter<'_>,
        frame: CallFrame<'_>,
    ) -> Result<()> {
        for node in schedule_nodes(nodes, outputs)? {
            self.ids.allocate_source_node()?;
            let name = if node.name.is_empty() { node.outputs.concat() } else { node.name.clone() };
            let op = match is_default_domain(&node.domain) {
                true => node.op_type.clone(),
                false => format!("{}.{}", node.domain, node.op_type),
            };
            let origin = Arc::new(Origin { name, op });
            let emitter = NodeEmitter::new(&self.ids, origin.clone(), &[]);
            let results = match self.functions.get(&[&node.domain[..], &node.op_type, &node.overload]) {
                Some(function) => self.inline_function(node, function, scope, &emitter, frame),
                None => self.import_op(node, &origin, scope, &emitter, frame),
            };
            let results = results.map_err(|cause| add_location(&origin, cause))?;
            let (expected, actual) =
                (results.len(), node.outputs.iter().rposition(|name| !name.is_empty()).unwrap_or(0) + 1);
            ensure!(actual <= expected, "{origin}: expected at most {expected} outputs, got {actual}");
            scope.extend(node.outputs.iter().map(String::as_str).zip(results));
            parent.append(emitter);
        }
        Ok(())
    }

    fn inline_function(
        &self,
        node: &proto::OnnxNode,
        function: &proto::OnnxFunction,
        outer_scope: &Scope<'_>,
        emitter: &NodeEmitter<'_>,
        frame: CallFrame<'_>,
    ) -> Result<Vec<Binding>> {
        let (expected, actual) = (function.inputs.len(), node.inputs.len());
        ensure!(actual <= expected, "expected at most {expected} inputs, got {actual}");
        let mut scope = Scope::default();
        for (index, name) in function.inputs.iter().enumerate() {
            scope.insert(name, find_binding(outer_scope, node.inputs.get(index).map_or("", String::as_str))?.clone());
        }
        let mut attributes = frame.resolve_attributes(node)?;
        attributes.extend(function.default_attributes.iter().map(|attribute| (attribute.name.as_str(), attribute)));
        let has_opset = function.opsets.iter().any(|opset| is_default_domain(&opset.domain));
        let opsets = if has_opset { &function.opsets } else { frame.opsets };
        let outputs = Vec::from_iter(function.outputs.iter().map(String::as_str));
        let frame = CallFrame { opsets, attributes: &attributes, ..frame.enter_nested()? };
        self.import_nodes(&function.nodes, &outputs, &mut scope, emitter, frame)?;
        outputs.iter().map(|name| find_binding(&scope, name).cloned()).collect()
    }

    /// Converts `node`. If Tenrec does not implement it, the summary lists it, and its outputs fail when they run.
    fn import_op(
        &self,
        node: &proto::OnnxNode,
        origin: &Origin,
        scope: &Scope<'_>,
        emitter: &NodeEmitter<'_>,
        frame: CallFrame<'_>,
    ) -> Result<Vec<Binding>> {
        self.summary.borrow_mut().count_op(&origin.op);
        let description = match self.convert_op(node, scope, emitter, frame) {
            Ok(Some(results)) => return Ok(results),
            Ok(None) => origin.op.clone(),
            Err(Error::Unsupported(feature)) if feature.starts_with("opset") => feature,
            Err(Error::Unsupported(feature)) => format!("{} with {feature}", origin.op),
            Err(error) => return Err(error),
        };
        let failure = emitter.emit(unsupported!("{description} is not supported"), &[]);
        self.summary.borrow_mut().unsupported.insert(description);
        Ok(vec![Binding::Computed(failure); node.outputs.len()])
    }

    /// Returns `None` if `node` has no converter.
    fn convert_op(
        &self,
        node: &proto::OnnxNode,
        scope: &Scope<'_>,
        emitter: &NodeEmitter<'_>,
        frame: CallFrame<'_>,
    ) -> Result<Option<Vec<Binding>>> {
        let is_standard = is_default_domain(&node.domain);
        let opset = if is_standard { frame.get_default_opset()? } else { *SUPPORTED_OPSETS.end() };
        if !SUPPORTED_OPSETS.contains(&opset) {
            return Err(unsupported!("opset {opset}, outside {SUPPORTED_OPSETS:?}"));
        }
        if is_standard && let ("Identity", [input], []) = (&node.op_type[..], &node.inputs[..], &node.attributes[..]) {
            return Ok(Some(vec![find_binding(scope, input)?.clone()]));
        }
        let (constants, capture_names, captures) = resolve_captures(node, scope)?;
        let import_subgraph = |graph: &proto::OnnxGraph| {
            let inputs = Vec::from_iter(graph.inputs.iter().map(|x| &x.name[..]).chain(capture_names.iter().copied()));
            let outputs = Vec::from_iter(graph.outputs.iter().map(|output| &output.name[..]));
            self.import_graph(graph, constants.clone(), &inputs, &outputs, frame.enter_nested()?)
        };
        let mut widening_error = None;
        let emit_input = |name: &String| {
            Ok(Tracked::new(match find_binding(scope, name)? {
                Binding::Widened(tensor, error) => {
                    widening_error = Some(Tracked::new(error));
                    Some(emitter.constant(tensor))
                }
                binding => self.emit_binding(emitter, binding),
            }))
        };
        let inputs = node.inputs.iter().map(emit_input).collect::<Result<_>>()?;
        let attributes = frame.resolve_attributes(node)?.into_iter().map(|(name, x)| (name, Tracked::new(x))).collect();
        let (captures, import_subgraph, decoder) = (&captures[..], &import_subgraph, self.decoder);
        let op =
            OnnxOp { emitter, opset, node, inputs, widening_error, attributes, captures, import_subgraph, decoder };
        let results = match &node.op_type[..] {
            "Constant" if is_standard => Some(vec![Binding::Constant(Ok(decode_constant(&op)?))]),
            _ => convert_node(&op)?.map(|outputs| outputs.into_iter().map(Binding::Computed).collect()),
        };
        results.map(|results| op.check_all_read().map(|()| results)).transpose()
    }
}

fn find_binding<'s>(scope: &'s Scope<'_>, name: &str) -> Result<&'s Binding> {
    match scope.get(name) {
        _ if name.is_empty() => Ok(&Binding::Omitted),
        Some(binding) => Ok(binding),
        None => Err(invalid!("no input, initializer or node defines the value {name:?}")),
    }
}

/// Splits the outer values that the subgraphs of `node` use into a scope of constants, and the names and the ids of
/// the computed values.
fn resolve_captures<'s>(
    node: &'s proto::OnnxNode,
    scope: &Scope<'_>,
) -> Result<(Scope<'s>, Vec<&'s str>, Vec<ValueId>)> {
    let (mut constants, mut names, mut ids) = (Scope::default(), Vec::new(), Vec::new());
    for name in list_captured_names(node) {
        match find_binding(scope, name)? {
            Binding::Computed(id) => {
                names.push(name);
                ids.push(*id);
            }
            binding => _ = constants.insert(name, binding.clone()),
        }
    }
    Ok((constants, names, ids))
}
