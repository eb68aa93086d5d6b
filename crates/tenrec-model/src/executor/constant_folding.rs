//! Replaces the nodes that depend only on constants with their results, once, when a model is loaded.
//!
//! A recording folds constants too, but it retains the originals, and an interpreted step folds nothing. This pass
//! lets a weight that is stored in another layout or dtype exist only in the form that the kernels read.

use super::call::{Call, Context};
use super::operators::execute_operator;
use super::state::State;
use super::value::{RuntimeValue, RuntimeValues};
use crate::graph::{ArrayOp, ControlOp, Effect, Graph, Node, NodeId, Operator, QuantizationOp, ValueId};
use crate::runtime::Runtime;
use rustc_hash::{FxHashMap, FxHashSet};
use tenrec_engine::Value;

/// A result with more elements than this and than its inputs is not folded, so that a broadcast can still fuse.
const MAX_EXPANDED_SIZE: usize = 1 << 10;

/// Folds the constants of `graph` and its subgraphs, and removes unused constants. The results are computed lazily.
pub fn fold_constants(graph: &mut Graph, runtime: &Runtime) {
    let context = Context { runtime, state: &State::default(), is_recording: false };
    let mut constants = FxHashMap::<ValueId, RuntimeValue>::default();
    for node in &mut graph.nodes {
        node.subgraphs.iter_mut().for_each(|subgraph| fold_constants(subgraph, runtime));
        if is_absent_marker(node) {
            constants.insert(ValueId::new(node.id, ValueId::COMPLETION), RuntimeValue::Token);
        } else if let Some(result) = try_fold(&context, node, &constants) {
            constants.insert(ValueId::new(node.id, 0), RuntimeValue::Tensor(result.clone()));
            // A matmul reads a transposed matrix in place, and the original may have other uses, as tied embeddings do.
            let is_transpose = matches!(node.operator, Operator::Array(ArrayOp::Transpose));
            if !is_transpose || result.rank() != 2 || result.size() <= MAX_EXPANDED_SIZE {
                (node.operator, node.inputs) = (Ok(result).into(), Vec::new());
            }
        }
    }
    let dependencies = graph.nodes.iter().flat_map(Node::dependencies).chain(&graph.outputs);
    let used: FxHashSet<NodeId> = dependencies.map(|value| value.node).collect();
    graph.nodes.retain(|node| used.contains(&node.id) || !matches!(node.operator, Operator::Constant(_)));
}

fn is_absent_marker(node: &Node) -> bool {
    matches!(node.operator, Operator::Control(ControlOp::Identity)) && node.dependencies().next().is_none()
}

/// Returns the only output of `node`, if it should be folded. A node that fails is kept, and fails when it runs.
fn try_fold(context: &Context<'_>, node: &Node, constants: &FxHashMap<ValueId, RuntimeValue>) -> Option<Value> {
    let is_foldable = !matches!(node.operator, Operator::Control(_) | Operator::Resource(_) | Operator::Custom(_));
    (is_foldable && node.operator.effect() == Effect::Pure && node.control_inputs.is_empty()).then_some(())?;
    let inputs: RuntimeValues = node.inputs.iter().map(|id| constants.get(id).cloned()).collect::<Option<_>>()?;
    let input_size =
        inputs.iter().filter_map(|input| input.as_tensor().ok()).map(Value::size).fold(0, usize::saturating_add);
    let outputs = execute_operator(&node.operator, &mut Call { context, origin: &node.origin, inputs }).ok()?;
    let [RuntimeValue::Tensor(result)] = &outputs[..] else { return None };
    let is_worth_storing = match node.operator {
        // An interpreted run would otherwise unpack all weights again.
        Operator::Constant(_) | Operator::Quantization(QuantizationOp::DequantizePacked { .. }) => true,
        _ => result.size() <= input_size.max(MAX_EXPANDED_SIZE),
    };
    is_worth_storing.then(|| result.clone())
}
