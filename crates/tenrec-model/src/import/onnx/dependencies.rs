//! Finds the nodes that some outputs depend on, and the outer values that a subgraph captures.

use super::proto;
use crate::graph::sort_postorder;
use rustc_hash::{FxHashMap, FxHashSet};
use tenrec_core::{Result, ensure, invalid};

/// Returns the names that the subgraphs of `node` use without defining them, in order of first use.
pub fn list_captured_names(node: &proto::OnnxNode) -> Vec<&str> {
    let (mut captured, mut seen) = (Vec::new(), FxHashSet::default());
    for graph in node.attributes.iter().filter_map(|attribute| attribute.graph.as_deref()) {
        let initializers = graph.initializers.iter().chain(graph.sparse_initializers.iter().map(|x| &x.values));
        let defined: FxHashSet<&str> = (graph.inputs.iter().map(|input| &input.name))
            .chain(initializers.map(|tensor| &tensor.fields.name))
            .chain(graph.nodes.iter().flat_map(|node| &node.outputs))
            .map(String::as_str)
            .collect();
        let used = graph.nodes.iter().flat_map(list_used_names).chain(graph.outputs.iter().map(|x| x.name.as_str()));
        captured.extend(used.filter(|name| !defined.contains(name) && seen.insert(*name)));
    }
    captured
}

fn list_used_names(node: &proto::OnnxNode) -> impl Iterator<Item = &str> {
    node.inputs.iter().map(String::as_str).filter(|name| !name.is_empty()).chain(list_captured_names(node))
}

/// Returns those of `nodes` that `outputs` depend on, in topological order. A sorted list keeps its order.
pub fn schedule_nodes<'a>(nodes: &'a [proto::OnnxNode], outputs: &[&str]) -> Result<Vec<&'a proto::OnnxNode>> {
    let mut producers = FxHashMap::default();
    for (index, node) in nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            ensure!(producers.insert(name.as_str(), index).is_none(), "two nodes produce the value {name:?}");
        }
    }
    let find_producer = |name: &str| producers.get(name).copied();
    // It is `None` for a node that no output depends on.
    let mut dependencies: Vec<Option<Vec<usize>>> = vec![None; nodes.len()];
    let mut worklist = Vec::from_iter(outputs.iter().filter_map(|name| find_producer(name)));
    while let Some(index) = worklist.pop() {
        if dependencies[index].is_none() {
            worklist.extend(
                &*dependencies[index].insert(list_used_names(&nodes[index]).filter_map(find_producer).collect()),
            );
        }
    }
    let roots = (0..nodes.len()).filter(|&index| dependencies[index].is_some());
    let order = sort_postorder(nodes.len(), roots, |index| dependencies[index].iter().flatten().copied());
    let describe_cycle = |index: usize| invalid!("the graph has a cycle through {:?}", nodes[index].outputs);
    Ok(order.map_err(describe_cycle)?.into_iter().map(|index| &nodes[index]).collect())
}
