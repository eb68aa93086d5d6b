//! Schedules the parts of a recording, and shares their folded results between recordings.
//!
//! A model has a recording for each input shape, and each derives the same results from the weights, such as slices of
//! a recurrent kernel. Those are identified by a 128-bit fingerprint of their expression, so they and their prepacked
//! forms exist once.

use crate::compiler::CompiledGraph;
use crate::graph::Graph;
use crate::lazy::{BoundInputs, LazyNode, NodeState};
use crate::scheduler::{Scheduler, create_job};
use crate::sync::lock;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tenrec_core::Op;

/// Smaller results (4 KB) are not shared, which saves fingerprinting in the training steps of small models.
const MIN_SHARED_BYTES: u64 = 4096;
/// An input of up to this size is identified by its contents, because each recording creates its own scalars.
const MAX_CONTENT_HASHED_BYTES: u64 = 64;

/// Creates the job that runs `compiled`, and returns its outputs. They must then be passed to the scheduler's queue.
pub(super) fn schedule_part(
    compiled: &Arc<CompiledGraph>,
    inputs: Vec<Arc<LazyNode>>,
    bound_inputs: Option<Arc<BoundInputs>>,
    has_index_check: bool,
) -> Vec<Arc<LazyNode>> {
    let has_unchecked_indices = has_index_check || inputs.iter().any(|input| input.has_unchecked_indices.load(Relaxed));
    let output_nodes = compiled.graph().outputs.iter().map(|&id| &compiled.graph().nodes[id]);
    let outputs =
        Vec::from_iter(output_nodes.map(|node| LazyNode::new(node.size(), node.dtype, None, NodeState::placeholder())));
    let job = create_job(compiled.clone(), inputs, bound_inputs, &outputs);
    for output in &outputs {
        output.replace_state(NodeState::Scheduled(job.clone()));
        output.has_unchecked_indices.store(has_unchecked_indices, Relaxed);
    }
    outputs
}

/// The outputs of a part that depends only on weights and constants.
pub(super) struct FoldedResults {
    pub nodes: Vec<Arc<LazyNode>>,
    /// Those of `nodes` that no other recording had, and that must be passed to the scheduler's queue.
    pub new_nodes: Vec<Arc<LazyNode>>,
}

/// Like [`schedule_part`], but replaces each output that another recording holds. If all are replaced, nothing runs.
pub(super) fn fold_part(
    scheduler: &Scheduler,
    compiled: &Arc<CompiledGraph>,
    inputs: Vec<Arc<LazyNode>>,
    has_index_check: bool,
) -> FoldedResults {
    let graph = compiled.graph();
    let has_large_output = graph.outputs.iter().any(|&id| graph.nodes[id].compute_size_bytes() >= MIN_SHARED_BYTES);
    let fingerprints = if has_large_output { compute_fingerprints(graph, &inputs) } else { Vec::new() };
    let mut nodes = schedule_part(compiled, inputs, None, has_index_check);
    let (mut registry, mut new_nodes) = (lock(&scheduler.bindings), Vec::new());
    for (node, &id) in nodes.iter_mut().zip(&graph.outputs) {
        let fingerprint = fingerprints.get(id).copied();
        if let Some(shared_node) = fingerprint.and_then(|fingerprint| registry.find_folded(fingerprint)) {
            *node = shared_node;
        } else {
            fingerprint.into_iter().for_each(|fingerprint| registry.insert_folded(fingerprint, node));
            new_nodes.push(node.clone());
        }
    }
    FoldedResults { nodes, new_nodes }
}

/// Returns the fingerprint of each node of `graph` when it runs on `inputs`.
fn compute_fingerprints(graph: &Graph, inputs: &[Arc<LazyNode>]) -> Vec<u128> {
    let (mut fingerprints, mut inputs) = (Vec::<u128>::with_capacity(graph.nodes.len()), inputs.iter());
    for node in &graph.nodes {
        let mut hasher = DefaultHasher::new();
        (&node.op, &node.shape, node.dtype).hash(&mut hasher);
        node.inputs.iter().for_each(|operand| (fingerprints[operand.id], &operand.shape).hash(&mut hasher));
        if let Some(input) = (node.op == Op::Input).then(|| inputs.next()).flatten() {
            let is_small = input.size_bytes() <= MAX_CONTENT_HASHED_BYTES;
            match is_small.then(|| input.buffer()).flatten().filter(|buffer| buffer.device_buffer().is_none()) {
                Some(buffer) => (0u8, &buffer[..]).hash(&mut hasher),
                None => (1u8, input.sequence_number).hash(&mut hasher),
            }
        }
        // SipHash has 256 bits of state, so finishing it before and after one more byte gives independent halves.
        let low_half = hasher.finish();
        hasher.write_u8(0);
        fingerprints.push(u128::from(hasher.finish()) << 64 | u128::from(low_half));
    }
    fingerprints
}
