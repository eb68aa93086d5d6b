//! A compiled function of values, and its replay.

use super::folding::{fold_part, schedule_part};
use crate::compiler::CompiledGraph;
use crate::engine::Engine;
use crate::lazy::{BoundInputs, LazyNode, Value};
use crate::scheduler::{Binding, BindingSlot};
use crate::sync::lock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use tenrec_core::{DType, Result, Shape, ensure};

/// Dropping a weight of at least this size (64 KB) frees what was derived from it at once. For a smaller one that
/// happens at the next audit of memory, which spares the training steps of small models a search.
const MIN_WATCHED_WEIGHT_BYTES: u64 = 64 << 10;

/// Where an input of a part of a recording comes from.
#[derive(Clone)]
pub(super) enum InputSource {
    /// The parameter at this index.
    Parameter(usize),
    Constant(Arc<LazyNode>),
    /// The output of the prologue at this index.
    Folded(usize),
}

impl InputSource {
    fn get_node<'a>(&'a self, arguments: &[&'a Arc<LazyNode>], folded: &'a [Arc<LazyNode>]) -> &'a Arc<LazyNode> {
        match self {
            InputSource::Parameter(index) => arguments[*index],
            InputSource::Constant(node) => node,
            InputSource::Folded(index) => &folded[*index],
        }
    }
}

/// A compiled part of a recording.
pub(super) struct Part {
    pub compiled: Arc<CompiledGraph>,
    /// The source of each input.
    sources: Vec<InputSource>,
    pub has_index_check: bool,
}

impl Part {
    pub fn new(compiled: Arc<CompiledGraph>, sources: Vec<InputSource>) -> Part {
        let has_index_check = compiled.graph().nodes.iter().any(|node| node.op.is_index_check());
        Part { compiled, sources, has_index_check }
    }

    /// Returns the node of each input whose source satisfies `is_selected`.
    pub fn get_inputs(
        &self,
        arguments: &[&Arc<LazyNode>],
        folded: &[Arc<LazyNode>],
        is_selected: impl Fn(&InputSource) -> bool,
    ) -> Vec<Arc<LazyNode>> {
        let sources = self.sources.iter().filter(|source| is_selected(source));
        sources.map(|source| source.get_node(arguments, folded).clone()).collect()
    }
}

pub(super) struct Parameter {
    element_count: usize,
    dtype: DType,
    is_weight: bool,
}

impl Parameter {
    pub fn new(placeholder: &LazyNode, is_weight: bool) -> Parameter {
        Parameter { element_count: placeholder.element_count, dtype: placeholder.dtype, is_weight }
    }
}

/// A compiled function of values, which a [`Recorder`](super::Recorder) returns.
///
/// It holds its constants but not its weights: what it derives from a weight is freed after that weight is dropped.
pub struct Recording {
    prologue: Part,
    body: Part,
    parameters: Vec<Parameter>,
    output_shapes: Vec<Shape>,
    binding: Arc<BindingSlot>,
}

impl Recording {
    pub(super) fn new(
        engine: &Engine,
        prologue: Part,
        body: Part,
        parameters: Vec<Parameter>,
        output_shapes: Vec<Shape>,
    ) -> Recording {
        Recording { prologue, body, parameters, output_shapes, binding: lock(&engine.scheduler.bindings).create_slot() }
    }

    /// The approximate memory that dropping it would free: its plans, and the constants that nothing else holds.
    pub fn get_size_bytes(&self) -> usize {
        let constant_bytes = self.prologue.sources.iter().chain(&self.body.sources).map(|source| match source {
            InputSource::Constant(node) if Arc::strong_count(node) == 1 => node.size_bytes() as usize,
            _ => 0,
        });
        self.prologue.compiled.size_bytes() + self.body.compiled.size_bytes() + constant_bytes.sum::<usize>()
    }

    /// Returns the outputs for `arguments`, which match the recorded parameters in size and dtype. The outputs are
    /// computed together when the first of them is read.
    pub fn replay<'a>(&self, engine: &Engine, arguments: impl IntoIterator<Item = &'a Value>) -> Result<Vec<Value>> {
        let arguments = Vec::from_iter(arguments.into_iter().map(|argument| &argument.node));
        let (expected, actual) = (self.parameters.len(), arguments.len());
        ensure!(actual == expected, "expected {expected} arguments for the recording, got {actual}");
        let mut slot = lock(&self.binding);
        let is_current = slot.as_ref().is_some_and(|binding| {
            self.select_weights(&arguments).map(Arc::as_ptr).eq(binding.weights.iter().map(Weak::as_ptr))
        });
        self.schedule_arguments(engine, &arguments, is_current)?;
        let mut new_nodes = Vec::new();
        let binding = match &mut *slot {
            Some(binding) if is_current => binding,
            slot => {
                engine.scheduler.count_stale_weights(slot.take().map_or(0, Binding::release));
                slot.insert(self.bind_weights(engine, &arguments, &mut new_nodes))
            }
        };
        if is_current && binding.bound_inputs.is_none() {
            binding.bound_inputs = self.get_bound_inputs(&arguments, &binding.folded);
        }
        let bound_inputs = binding.bound_inputs.clone();
        let is_unbound = |source: &InputSource| bound_inputs.is_none() || self.changes_on_each_replay(source);
        let inputs = self.body.get_inputs(&arguments, &binding.folded, is_unbound);
        drop(slot);
        let outputs = schedule_part(&self.body.compiled, inputs, bound_inputs, self.body.has_index_check);
        new_nodes.extend_from_slice(&outputs);
        engine.scheduler.enqueue_outputs(new_nodes);
        Ok(outputs
            .into_iter()
            .zip(&self.output_shapes)
            .map(|(node, shape)| Value { node, shape: shape.clone() })
            .collect())
    }

    fn select_weights<'a>(&self, arguments: &[&'a Arc<LazyNode>]) -> impl Iterator<Item = &'a Arc<LazyNode>> {
        arguments.iter().zip(&self.parameters).filter(|(_, parameter)| parameter.is_weight).map(|(&node, _)| node)
    }

    fn changes_on_each_replay(&self, source: &InputSource) -> bool {
        matches!(*source, InputSource::Parameter(index) if !self.parameters[index].is_weight)
    }

    /// Checks and schedules `arguments`, without the weights if `skips_weights`.
    fn schedule_arguments(&self, engine: &Engine, arguments: &[&Arc<LazyNode>], skips_weights: bool) -> Result<()> {
        let mut nodes = Vec::new();
        for (index, (&node, parameter)) in arguments.iter().zip(&self.parameters).enumerate() {
            let &Parameter { element_count, dtype, is_weight } = parameter;
            if !(skips_weights && is_weight) {
                ensure!(
                    (node.element_count, node.dtype) == (element_count, dtype),
                    "expected {element_count} elements of {dtype} for argument {index} of the recording, got {} of {}",
                    node.element_count,
                    node.dtype
                );
                nodes.push(node.clone());
            }
        }
        engine.scheduler.schedule(&nodes)
    }

    /// Schedules the prologue for the weights among `arguments`, and appends the nodes that it creates to `new_nodes`.
    fn bind_weights(
        &self,
        engine: &Engine,
        arguments: &[&Arc<LazyNode>],
        new_nodes: &mut Vec<Arc<LazyNode>>,
    ) -> Binding {
        let Part { compiled, has_index_check, .. } = &self.prologue;
        let folded = fold_part(
            &engine.scheduler,
            compiled,
            self.prologue.get_inputs(arguments, &[], |_| true),
            *has_index_check,
        );
        new_nodes.extend(folded.new_nodes);
        let (mut weights, mut weight_bytes) = (Vec::new(), 0);
        for weight in self.select_weights(arguments) {
            weight.is_bound_weight.store(weight.size_bytes() >= MIN_WATCHED_WEIGHT_BYTES, Relaxed);
            weight_bytes += weight.size_bytes();
            weights.push(Arc::downgrade(weight));
        }
        Binding { weights, weight_bytes, folded: folded.nodes, bound_inputs: None }
    }

    /// Returns the buffers of the body's inputs that do not change on each replay, if they have all been computed.
    fn get_bound_inputs(&self, arguments: &[&Arc<LazyNode>], folded: &[Arc<LazyNode>]) -> Option<Arc<BoundInputs>> {
        let get_buffer = |source: &InputSource| match self.changes_on_each_replay(source) {
            true => Some(None),
            false => source.get_node(arguments, folded).buffer().map(Some),
        };
        Some(Arc::new(BoundInputs(self.body.sources.iter().map(get_buffer).collect::<Option<_>>()?)))
    }
}
