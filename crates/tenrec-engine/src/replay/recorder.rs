//! Traces one call on placeholders.

use super::folding::fold_part;
use super::hoist::{Variability, split_by_variability};
use super::recording::{InputSource, Parameter, Part, Recording};
use crate::engine::Engine;
use crate::graph::Subgraph;
use crate::lazy::{Capture, LazyNode, NodeState, PendingOp, Trace, Value, get_next_sequence_number};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tenrec_core::{DType, Layout, Op, Result, Shape};

/// A recording in progress.
///
/// Its placeholders carry real data, so the recorded call returns correct results whatever it does. Reading a value
/// that depends on a placeholder only aborts the recording.
pub struct Recorder {
    trace: Arc<Trace>,
    /// A node with a greater sequence number was created during the recording.
    start_sequence_number: u64,
    /// The placeholder of each parameter, and whether it is a weight.
    placeholders: Vec<(Arc<LazyNode>, bool)>,
}

impl Default for Recorder {
    fn default() -> Recorder {
        Recorder { trace: Arc::default(), start_sequence_number: get_next_sequence_number(), placeholders: Vec::new() }
    }
}

impl Recorder {
    /// Adds a parameter to the recording, and returns a placeholder with the data of `value` to use in its place.
    /// Results that depend only on constants and on parameters with `is_weight` are reused until a weight changes.
    pub fn add_parameter(&mut self, engine: &Engine, value: &Value, is_weight: bool) -> Value {
        let (size, dtype) = (value.size(), value.dtype());
        if dtype == DType::String {
            self.trace.close();
        }
        let node = if dtype == DType::String || size == 0 {
            value.node.clone()
        } else {
            let (op, shape) = (Op::View(Layout::identity(size)), Shape::from([size]));
            let inputs = [(value.node.clone(), shape.clone())].into_iter().collect();
            let copy = NodeState::Pending(PendingOp { op, inputs, shape, was_left_pending: false });
            let node = LazyNode::new(size, dtype, Some(self.trace.clone()), copy);
            engine.scheduler.enqueue(&node);
            node
        };
        self.placeholders.push((node.clone(), is_weight));
        Value { node, shape: value.shape.clone() }
    }

    /// Returns the recording that computes `outputs`, or `None` if it was aborted.
    pub fn finish(self, engine: &Engine, outputs: &[Value]) -> Result<Option<Recording>> {
        if !self.trace.is_open() || outputs.iter().any(|output| output.dtype() == DType::String) {
            return Ok(None);
        }
        let parameter_indices: FxHashMap<u64, usize> =
            self.placeholders.iter().enumerate().map(|(index, (node, _))| (node.sequence_number, index)).collect();
        let find_parameter = |node: &LazyNode| parameter_indices.get(&node.sequence_number).copied();
        let Capture { graph, lazy_nodes } = Capture::new(outputs.iter().map(|output| &output.node), |node| {
            find_parameter(node).is_some() || node.sequence_number < self.start_sequence_number
        });
        let [constant_part, prologue, body] =
            split_by_variability(&graph, |id| match find_parameter(&lazy_nodes[id]) {
                None => Variability::Constant,
                Some(index) if self.placeholders[index].1 => Variability::Weight,
                Some(_) => Variability::Argument,
            });
        let mut sources: FxHashMap<usize, InputSource> = (graph.input_ids())
            .map(|id| {
                (
                    id,
                    find_parameter(&lazy_nodes[id])
                        .map_or_else(|| InputSource::Constant(lazy_nodes[id].clone()), InputSource::Parameter),
                )
            })
            .collect();
        let constants = graph.input_ids().map(|id| &lazy_nodes[id]).filter(|node| find_parameter(node).is_none());
        engine.scheduler.schedule(&Vec::from_iter(constants.cloned()))?;

        // Returns the compiled part, and the id in `graph` of each of its outputs.
        let compile_part = |subgraph: Subgraph, sources: &FxHashMap<usize, InputSource>| {
            let sources = subgraph.original_input_ids().iter().map(|id| sources[id].clone()).collect();
            let Subgraph { graph, original_ids } = subgraph;
            let output_ids = Vec::from_iter(graph.outputs.iter().map(|&id| original_ids[id]));
            let compiled = engine.scheduler.compiler.compile(graph, &|id| lazy_nodes[original_ids[id]].sequence_number);
            compiled.map(|compiled| (Part::new(compiled, sources), output_ids))
        };
        let (part, output_ids) = compile_part(constant_part, &sources)?;
        let folded =
            fold_part(&engine.scheduler, &part.compiled, part.get_inputs(&[], &[], |_| true), part.has_index_check);
        engine.scheduler.enqueue_outputs(folded.new_nodes);
        sources.extend(output_ids.into_iter().zip(folded.nodes.into_iter().map(InputSource::Constant)));
        let (prologue, output_ids) = compile_part(prologue, &sources)?;
        sources.extend(output_ids.into_iter().zip((0..).map(InputSource::Folded)));
        let (body, _) = compile_part(body, &sources)?;

        let parameters = self.placeholders.iter().map(|(node, is_weight)| Parameter::new(node, *is_weight)).collect();
        let output_shapes = outputs.iter().map(|output| output.shape.clone()).collect();
        Ok(Some(Recording::new(engine, prologue, body, parameters, output_shapes)))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.trace.close();
    }
}
