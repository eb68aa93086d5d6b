//! Decides which nodes are stored in a buffer, and which are inlined into the shader of their only consumer.

use crate::driver::MAX_INPUT_BUFFERS;
use crate::graph::{Node, NodeGraph, NodeInput, NodeKind};

/// The maximum number of node bodies in a shader after the driver has inlined every call. It bounds compile time.
const MAX_INLINED_COPIES: usize = 24;
/// The maximum number of loop iterations for each output `vec4` of a fused shader. More would lower GPU occupancy.
const MAX_FUSED_ITERATIONS: usize = 2048;
/// Recomputing up to this many elements costs less than the dispatch that would store them.
const MAX_RECOMPUTED_ELEMENTS: f64 = 4096.0;

/// The maximum loop iterations of a node in the loads of a workgroup kernel, which has fewer invocations to share them.
const MAX_LOAD_ITERATIONS: usize = 4;

/// The nodes of one shader. Its *root* is the node whose result is stored.
#[derive(Default)]
pub(crate) struct FusionGroup {
    /// The value ids of its nodes, with the root first.
    pub member_ids: Vec<usize>,
    /// The value ids that it reads from buffers, in binding order.
    pub input_ids: Vec<usize>,
    /// The member that [drives the shader](Node::is_head), of which there is at most one.
    pub head_id: Option<usize>,
    iteration_count: usize,
    copy_count: usize,
}

/// The cost of evaluating a node inside a group.
#[derive(Clone, Copy)]
struct InlineUse {
    /// The value id of the group's root.
    root_id: usize,
    /// The number of the node's elements that the whole dispatch evaluates, counting repeats.
    total_evaluations: f64,
    /// The same, for one `vec4` of the root.
    evaluations_per_vec4: usize,
    /// The number of call sites at which the driver inlines the node.
    copy_count: usize,
    /// Whether each `vec4` of the root evaluates only the node's `vec4` at the same offset.
    is_identity: bool,
    /// Whether it is evaluated in a load of a workgroup kernel.
    is_workgroup_load: bool,
}

impl InlineUse {
    fn as_root(root_id: usize, node: &Node) -> InlineUse {
        let total_evaluations = node.len as f64;
        InlineUse {
            root_id,
            total_evaluations,
            evaluations_per_vec4: 4,
            copy_count: 1,
            is_identity: true,
            is_workgroup_load: false,
        }
    }

    /// Given this use of `node`, returns the use of its input `input_index`, if `node` can inline inputs.
    fn get_input_use(self, node: &Node, input_index: usize) -> Option<InlineUse> {
        let NodeInput { load_count, is_identity, .. } = node.inputs[input_index];
        match &node.kind {
            NodeKind::PerElement { scalar, vec4 } => {
                let vec4_site_count = vec4.as_ref().map_or(0, |template| template.count_load_sites(input_index));
                Some(InlineUse {
                    total_evaluations: self.total_evaluations * load_count as f64 / node.len as f64,
                    evaluations_per_vec4: self.evaluations_per_vec4.saturating_mul(load_count.div_ceil(node.len)),
                    copy_count: self.copy_count * scalar.count_load_sites(input_index).max(vec4_site_count),
                    is_identity: self.is_identity && is_identity,
                    ..self
                })
            }
            NodeKind::Workgroup(kernel) => Some(InlineUse {
                root_id: self.root_id,
                total_evaluations: load_count as f64,
                evaluations_per_vec4: load_count.div_ceil(kernel.workgroup_count.saturating_mul(kernel.workgroup_size)),
                copy_count: kernel.template.count_load_sites(input_index),
                is_identity: false,
                is_workgroup_load: true,
            }),
            NodeKind::Tiled(_) | NodeKind::Host(_) | NodeKind::IndexCheck(_) => None,
        }
    }
}

/// The consumers of a value.
#[derive(Clone, Copy)]
enum Consumers {
    None,
    /// One node, which can inline it.
    Single(InlineUse),
    /// Any others, so the value must be stored.
    Materialized,
}

impl FusionGroup {
    /// Adds `node`, whose value id is `id`, unless it is cheaper to store it. Returns whether it was added.
    fn try_add_member(&mut self, graph: &NodeGraph, id: usize, node: &Node, inline_use: InlineUse) -> bool {
        let mut input_ids = Vec::from_iter(self.input_ids.iter().copied().filter(|&input_id| input_id != id));
        for input in node.inputs.iter().filter(|input| !graph.is_uniform(input.id)) {
            if !input_ids.contains(&input.id) {
                input_ids.push(input.id);
            }
        }
        let added_iterations = inline_use.evaluations_per_vec4.saturating_mul(node.iteration_count);
        let iteration_count = self.iteration_count.saturating_add(if node.is_head() { 0 } else { added_iterations });
        let copy_count = self.copy_count + inline_use.copy_count;
        let is_profitable = match node.kind {
            NodeKind::PerElement { .. } if node.is_rematerialized => true,
            NodeKind::PerElement { .. }
                if inline_use.is_workgroup_load && node.iteration_count > MAX_LOAD_ITERATIONS =>
            {
                false
            }
            NodeKind::PerElement { .. } => inline_use.total_evaluations <= MAX_RECOMPUTED_ELEMENTS.max(node.len as f64),
            NodeKind::Tiled(_) | NodeKind::Workgroup(_) => inline_use.is_identity && self.head_id.is_none(),
            NodeKind::Host(_) | NodeKind::IndexCheck(_) => false,
        };
        let is_within_limits = iteration_count <= MAX_FUSED_ITERATIONS
            && input_ids.len() <= MAX_INPUT_BUFFERS
            && copy_count <= MAX_INLINED_COPIES;
        let is_added = inline_use.root_id == id || (is_profitable && is_within_limits);
        if is_added {
            self.member_ids.push(id);
            self.head_id = self.head_id.or(node.is_head().then_some(id));
            (self.input_ids, self.iteration_count, self.copy_count) = (input_ids, iteration_count, copy_count);
        }
        is_added
    }
}

/// Returns, indexed by value id, whether the node can be the epilogue of a [head](Node::is_head) that only it reads.
/// That takes no more dispatches than evaluating it in the loads of the next kernel, and keeps those loads simple.
fn find_epilogues(graph: &NodeGraph) -> Vec<bool> {
    let nodes = || (0..graph.value_count()).filter_map(|id| Some((id, graph.get_node(id)?)));
    let mut use_counts = vec![0; graph.value_count()];
    let input_ids = nodes().flat_map(|(_, node)| node.inputs.iter().map(|input| &input.id));
    input_ids.chain(&graph.output_ids).for_each(|&id| use_counts[id] += 1);
    let mut is_epilogue = vec![false; graph.value_count()];
    for (id, node) in nodes() {
        let mut fusible_inputs = node.inputs.iter().filter(|input| input.is_identity && use_counts[input.id] == 1);
        is_epilogue[id] =
            fusible_inputs.any(|input| is_epilogue[input.id] || graph.get_node(input.id).is_some_and(Node::is_head));
    }
    is_epilogue
}

/// Returns the groups of `graph` in execution order. A node that no output depends on is in none.
pub(crate) fn fuse_nodes(graph: &NodeGraph) -> Vec<FusionGroup> {
    let mut groups = Vec::from_iter((0..graph.value_count()).map(|_| FusionGroup::default()));
    let (mut consumers, is_epilogue) = (vec![Consumers::None; graph.value_count()], find_epilogues(graph));
    graph.output_ids.iter().for_each(|&id| consumers[id] = Consumers::Materialized);
    for (id, node) in (0..graph.value_count()).rev().filter_map(|id| Some((id, graph.get_node(id)?))) {
        let inline_use = match consumers[id] {
            Consumers::None => continue,
            Consumers::Single(only)
                if !(only.is_workgroup_load && is_epilogue[id])
                    && groups[only.root_id].try_add_member(graph, id, node, only) =>
            {
                only
            }
            _ => {
                let root_use = InlineUse::as_root(id, node);
                groups[id].try_add_member(graph, id, node, root_use);
                root_use
            }
        };
        for (input_index, input) in node.inputs.iter().enumerate() {
            consumers[input.id] = match (consumers[input.id], inline_use.get_input_use(node, input_index)) {
                (Consumers::None, Some(input_use)) => Consumers::Single(input_use),
                _ => Consumers::Materialized,
            };
        }
    }
    groups.retain(|group| !group.member_ids.is_empty());
    groups
}
