//! Imports the nodes that some fetches depend on. Function calls are inlined, and branches and loop bodies become
//! subgraphs.

use super::converters::convert_op;
use super::frames::{FrameBoundaries, FrameBoundary, convert_frames};
use super::graph_def::{FunctionDef, GraphDef, NodeDef, NodeMap, get_node_name};
use super::op_context::OpContext;
use super::output_names::resolve_output_index;
use crate::error::add_location;
use crate::graph::{Checkpoint, ControlOp, Graph, IdAllocator, Node, NodeEmitter, NodeId, ValueId};
use crate::import::attributes::AttributeReader;
use crate::limits::MAX_DEPTH;
use crate::runtime::Runtime;
use crate::summary::Summary;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tenrec_core::{Error, Result, ensure, invalid};

/// The attributes of calls and control flow ops that only describe types or guide TensorFlow's scheduler.
const CALL_METADATA: &[&str] =
    &["T", "Tin", "Tout", "Tcond", "output_shapes", "parallel_iterations", "config", "config_proto", "executor_type"];

/// The attributes with which TensorFlow Serving merges the calls of concurrent requests. Here each call runs alone.
const BATCHING_METADATA: &[&str] = &[
    "Tcaptured",
    "allowed_batch_sizes",
    "batch_padding_policy",
    "batch_timeout_micros",
    "batching_queue",
    "container",
    "enable_large_batch_splitting",
    "max_batch_size",
    "max_enqueued_batches",
    "num_batch_threads",
    "shared_name",
];

pub struct GraphImporter<'a> {
    graph: &'a GraphDef,
    runtime: &'a Runtime,
    checkpoint: Option<Arc<Checkpoint>>,
    summary: &'a mut Summary,
    ids: IdAllocator,
    frame_boundaries: FrameBoundaries,
    /// The error for a placeholder that is not fed. An unsupported op takes priority.
    unfed_placeholder: Option<Error>,
    call_depth: usize,
}

/// The main graph, or one call of a function, during its traversal.
struct Scope<'a> {
    body: &'a NodeMap,
    /// The parameters or feeds, by node name and output index.
    arguments: FxHashMap<(&'a str, usize), ValueId>,
    /// The id of each node that has been reached, by its index in `body`.
    node_ids: FxHashMap<usize, NodeId>,
    /// The indices of the nodes that have been reached but not imported.
    worklist: Vec<usize>,
    /// The control input of an inlined function's nodes that have no inputs.
    entry: Option<ValueId>,
}

impl<'a> Scope<'a> {
    /// Creates a scope in which each of `arguments` is the corresponding output of the node `source`.
    fn new(body: &'a NodeMap, arguments: impl Iterator<Item = (&'a str, usize)>, source: NodeId) -> Scope<'a> {
        let arguments = arguments.enumerate().map(|(index, key)| (key, ValueId::new(source, index))).collect();
        Scope { body, arguments, node_ids: FxHashMap::default(), worklist: Vec::new(), entry: None }
    }
}

impl<'a> GraphImporter<'a> {
    pub fn new(
        graph: &'a GraphDef,
        runtime: &'a Runtime,
        checkpoint: Option<Arc<Checkpoint>>,
        summary: &'a mut Summary,
    ) -> GraphImporter<'a> {
        let (ids, frame_boundaries) = Default::default();
        GraphImporter {
            graph,
            runtime,
            checkpoint,
            summary,
            ids,
            frame_boundaries,
            unfed_placeholder: None,
            call_depth: 0,
        }
    }

    /// Returns the function from the tensors `feeds` to the tensors `fetches`.
    pub fn import_graph(mut self, feeds: &[&'a str], fetches: &[&str]) -> Result<Graph> {
        let body = &self.graph.body;
        let arguments = feeds.iter().map(|&feed| Ok((get_node_name(feed), resolve_output_index(body, feed)?)));
        let (source, mut nodes) = (self.ids.allocate_source_node()?, Vec::new());
        let scope = Scope::new(body, arguments.collect::<Result<Vec<_>>>()?.into_iter(), source);
        let outputs = self.import_reachable(scope, fetches, &mut nodes)?;
        match self.unfed_placeholder.take() {
            Some(error) if self.summary.unsupported.is_empty() => Err(error),
            _ => self.finish_graph(nodes, source, feeds.len(), outputs),
        }
    }

    fn import_subgraph(&mut self, function_name: &str) -> Result<Graph> {
        let (source, mut nodes) = (self.ids.allocate_source_node()?, Vec::new());
        let (function, mut outputs) = self.import_function(function_name, source, None, &mut nodes)?;
        outputs.truncate(function.results.len());
        self.finish_graph(nodes, source, function.parameters.len(), outputs)
    }

    fn finish_graph(
        &self,
        nodes: Vec<Node>,
        source: NodeId,
        input_count: usize,
        outputs: Vec<ValueId>,
    ) -> Result<Graph> {
        let inputs = (0..input_count).map(|index| ValueId::new(source, index)).collect();
        Graph::new(inputs, convert_frames(nodes, &self.frame_boundaries, &self.ids)?, outputs)
    }

    /// Appends the body of the function `name` to `nodes`, with the outputs of `source` as its arguments. Returns its
    /// results, followed by its control results.
    fn import_function(
        &mut self,
        name: &str,
        source: NodeId,
        entry: Option<ValueId>,
        nodes: &mut Vec<Node>,
    ) -> Result<(&'a FunctionDef, Vec<ValueId>)> {
        let function = self.graph.functions.get(name).ok_or_else(|| invalid!("there is no function {name:?}"))?;
        ensure!(self.call_depth < MAX_DEPTH, "function {name:?} is nested past the limit of {MAX_DEPTH} levels");
        let parameters = function.parameters.iter().map(|name| (name.as_str(), 0));
        let scope = Scope { entry, ..Scope::new(&function.body, parameters, source) };
        let control_results = Vec::from_iter(function.control_results.iter().map(|name| format!("^{name}")));
        let roots = Vec::from_iter(function.results.iter().chain(&control_results).map(String::as_str));
        self.call_depth += 1;
        let values = self.import_reachable(scope, &roots, nodes)?;
        self.call_depth -= 1;
        Ok((function, values))
    }

    /// Appends the nodes that the tensor references `roots` depend on to `nodes`, and returns the values of `roots`.
    fn import_reachable(
        &mut self,
        mut scope: Scope<'a>,
        roots: &[&str],
        nodes: &mut Vec<Node>,
    ) -> Result<Vec<ValueId>> {
        let values = roots.iter().map(|root| self.resolve_reference(&mut scope, root, false)).collect::<Result<_>>()?;
        while let Some(index) = scope.worklist.pop() {
            let definition = &scope.body.nodes[index];
            let mut node =
                Node::new(scope.node_ids[&index], definition.origin.clone(), ControlOp::Identity, Vec::new());
            node.control_inputs.extend(scope.entry.filter(|_| definition.inputs.is_empty()));
            for reference in &definition.inputs {
                let value = self.resolve_reference(&mut scope, reference, definition.op() == "Merge");
                let inputs = if reference.starts_with('^') { &mut node.control_inputs } else { &mut node.inputs };
                inputs.push(value.map_err(|cause| add_location(&definition.origin, cause))?);
            }
            self.import_node(definition, node, nodes)?;
        }
        Ok(values)
    }

    /// Returns the value that `reference` names, and queues its node if it has not been reached.
    fn resolve_reference(&self, scope: &mut Scope<'a>, reference: &str, is_merge_input: bool) -> Result<ValueId> {
        let (name, output) = (get_node_name(reference), resolve_output_index(scope.body, reference)?);
        let arguments: &FxHashMap<(&str, usize), ValueId> = &scope.arguments;
        if let Some(value) = arguments.get(&(name, output)) {
            return Ok(*value);
        }
        let index = scope.body.find_index(name).ok_or_else(|| invalid!("there is no node {name:?}"))?;
        if let Entry::Vacant(entry) = scope.node_ids.entry(index) {
            entry.insert(self.ids.allocate_source_node()?);
            scope.worklist.push(index);
        }
        let output = match scope.body.nodes[index].op() {
            "NextIteration" if is_merge_input => ValueId::BACK_EDGE,
            _ if reference.starts_with('^') => ValueId::COMPLETION,
            _ => output,
        };
        Ok(ValueId::new(scope.node_ids[&index], output))
    }

    /// Appends the nodes for `definition` to `nodes`. `node` is an identity with its id and its inputs.
    fn import_node(&mut self, definition: &NodeDef, mut node: Node, nodes: &mut Vec<Node>) -> Result<()> {
        let (op, attributes) = (definition.op(), AttributeReader::new(&definition.attributes));
        let locate = |cause| add_location(&definition.origin, cause);
        let is_call = matches!(op, "PartitionedCall" | "StatefulPartitionedCall" | "BatchFunction");
        if op == "BatchFunction" {
            attributes.ignore(BATCHING_METADATA);
        }
        if is_call || self.graph.functions.contains_key(op) {
            let callee = if is_call { attributes.get("f").map_err(locate)? } else { op };
            self.inline_call(callee, &mut node, nodes)?;
        } else {
            self.summary.count_op(op);
            match (op, &definition.bound_value) {
                (_, Some(operator)) => {
                    (node.operator, node.inputs) = (operator.clone(), Vec::new());
                    attributes.ignore(&["value", "dtype", "shape"]);
                }
                ("Const", None) => return Err(locate(invalid!("the model has no weight for it"))),
                ("Placeholder", None) => {
                    let error = locate(invalid!("an output depends on it, but it is not an input"));
                    node.operator = self.unfed_placeholder.insert(error).clone().into();
                    attributes.ignore(&["dtype", "shape"]);
                }
                _ if self.import_control_flow(op, &attributes, &mut node).map_err(locate)? => {}
                _ => return self.convert_node(definition, node, nodes).map_err(locate),
            }
        }
        if let Err(error) = attributes.reject_unconsumed(|name| CALL_METADATA.contains(&name)) {
            self.summary.unsupported.insert(format!("{op} with {error}"));
        }
        nodes.push(node);
        Ok(())
    }

    /// Appends the body of the function `name` to `nodes`, and makes the identity `call` return its results.
    fn inline_call(&mut self, name: &str, call: &mut Node, nodes: &mut Vec<Node>) -> Result<()> {
        let arguments = std::mem::take(&mut call.inputs);
        let (id, actual) = (self.ids.allocate_source_node()?, arguments.len());
        let control_inputs = std::mem::take(&mut call.control_inputs);
        nodes.push(Node { control_inputs, ..Node::new(id, call.origin.clone(), ControlOp::Identity, arguments) });
        let entry = ValueId::new(id, ValueId::COMPLETION);
        let (function, mut results) = self.import_function(name, id, Some(entry), nodes)?;
        let expected = function.parameters.len();
        ensure!(actual == expected, "{}: expected {expected} inputs for function {name:?}, got {actual}", call.origin);
        call.control_inputs = results.split_off(function.results.len());
        call.control_inputs.push(entry);
        call.inputs = results;
        Ok(())
    }

    /// If `op` has subgraphs or delimits a loop frame, completes `node` and returns true.
    fn import_control_flow(&mut self, op: &str, attributes: &AttributeReader<'_>, node: &mut Node) -> Result<bool> {
        let (operator, function_names) = match op.strip_prefix("Stateless").unwrap_or(op) {
            "If" => (ControlOp::If, vec![attributes.get("else_branch")?, attributes.get("then_branch")?]),
            "While" => (ControlOp::While, vec![attributes.get("cond")?, attributes.get("body")?]),
            "Case" => {
                let branches: Vec<&str> = attributes.get("branches")?;
                ensure!(!branches.is_empty(), "expected at least one branch");
                (ControlOp::Case { branch_count: branches.len() }, branches)
            }
            "Enter" => {
                let (name, is_constant) = (attributes.get::<&str>("frame_name")?, attributes.get_flag("is_constant")?);
                self.frame_boundaries.insert(node.id, FrameBoundary::Enter { frame_name: name.into(), is_constant });
                return Ok(true);
            }
            "Exit" => {
                self.frame_boundaries.insert(node.id, FrameBoundary::Exit);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        node.operator = operator.into();
        node.subgraphs = function_names.into_iter().map(|name| self.import_subgraph(name)).collect::<Result<_>>()?;
        Ok(true)
    }

    /// Appends the nodes that the op's converter emits. An unsupported op or attribute is added to the summary.
    fn convert_node(&mut self, definition: &NodeDef, mut node: Node, nodes: &mut Vec<Node>) -> Result<()> {
        let context = OpContext {
            emitter: NodeEmitter::new(&self.ids, node.origin.clone(), &node.control_inputs),
            definition,
            attributes: AttributeReader::new(&definition.attributes),
            inputs: &node.inputs,
            dialect: self.graph.dialect,
            checkpoint: self.checkpoint.as_ref(),
            assets: &self.graph.assets,
            builder: self.runtime,
        };
        let description = match convert_op(&context, self.runtime) {
            Some(Ok(result)) => {
                nodes.append(&mut context.emitter.finish_as(node.id, result));
                return Ok(());
            }
            Some(Err(Error::Unsupported(attribute))) => format!("{} with {attribute}", definition.op()),
            Some(Err(error)) => return Err(error),
            None => definition.op().into(),
        };
        drop(context);
        node.operator = Error::Unsupported(format!("{description} is not supported")).into();
        self.summary.unsupported.insert(description);
        nodes.push(node);
        Ok(())
    }
}
