//! The fusion pass: gathers elementwise nodes into programs, and makes each program the epilogue of the primitive
//! that feeds it. The *root* of a step is its last node, and its *head* is its one node that is not elementwise.

use crate::graph::{Graph, Node};
use tenrec_core::plan::{Arg, Instruction, Load, Operand, Plan, Program, Step};
use tenrec_core::{Axis, Layout, Op};

/// The maximum number of nodes in one program, which bounds its temporaries and the search for equal loads.
const MAX_PROGRAM_NODES: usize = 48;
/// A view of up to this many elements is read in place for any strides. A larger one whose innermost axis is strided
/// is faster as a blocked copy.
const MAX_SMALL_VIEW_SIZE: usize = 256;

/// The consumers of a node's result.
#[derive(Clone, Copy, PartialEq)]
enum Consumers {
    None,
    /// Only the program with this root, which reads it at its own indices.
    Program(usize),
    /// Any others, so the result must be materialized.
    Materialized,
}

impl Consumers {
    fn add(&mut self, consumer: Consumers) {
        *self = if *self == Consumers::None || *self == consumer { consumer } else { Consumers::Materialized };
    }
}

/// Whether a backend can apply a program to the results of `op` as it produces them.
fn supports_epilogue(op: &Op) -> bool {
    matches!(op, Op::MatMul { .. } | Op::Conv(_) | Op::Depthwise(_) | Op::Pool(..))
}

/// Returns how the elementwise `node` reads `operand`. It reads through a view where that is cheap.
fn get_load(graph: &Graph, node: &Node, operand: &Operand) -> Load {
    let layout = Layout::broadcast(&operand.shape, &node.shape);
    if let Node { op: Op::View(view), inputs, .. } = &graph.nodes[operand.id]
        && let Some(layout) = layout.compose(view)
        && (layout.size() <= MAX_SMALL_VIEW_SIZE || matches!(layout.axes().last(), Some(Axis { stride: 0 | 1, .. })))
    {
        return Load { source: inputs[0].id, layout };
    }
    Load { source: operand.id, layout }
}

/// Returns, indexed by node id, the members of the step with that root (last first) and the node's consumers. Dead
/// nodes are in no step, and each of `forced_roots` is the root of one.
fn group_nodes(graph: &Graph, forced_roots: &[usize]) -> (Vec<Vec<usize>>, Vec<Consumers>) {
    let mut consumers = vec![Consumers::None; graph.nodes.len()];
    let mut members = vec![Vec::new(); graph.nodes.len()];
    let mut has_head = vec![false; graph.nodes.len()];
    graph.outputs.iter().chain(forced_roots).for_each(|&id| consumers[id] = Consumers::Materialized);
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let is_map = matches!(node.op, Op::Map(_));
        let root = match consumers[id] {
            Consumers::None => continue,
            Consumers::Program(root) if is_map && members[root].len() < MAX_PROGRAM_NODES => root,
            Consumers::Program(root) if supports_epilogue(&node.op) && !has_head[root] => root,
            _ => id,
        };
        members[root].push(id);
        has_head[root] |= !is_map;
        for operand in &node.inputs {
            if is_map {
                let Load { source, layout } = get_load(graph, node, operand);
                let is_aligned = layout.is_identity(graph.nodes[source].size());
                consumers[source].add(if is_aligned { Consumers::Program(root) } else { Consumers::Materialized });
            } else {
                consumers[operand.id].add(Consumers::Materialized);
            }
        }
    }
    (members, consumers)
}

/// Where two primitives feed one program, the program becomes the epilogue of the later one. Returns the last node of
/// each branch that depends only on the earlier one, such as its bias and activation, so that it gets its own epilogue.
fn find_side_branch_roots(graph: &Graph, consumers: &[Consumers]) -> Vec<usize> {
    let (mut heads, mut roots) = (vec![None; graph.nodes.len()], Vec::new());
    for (id, node) in graph.nodes.iter().enumerate().filter(|&(id, _)| consumers[id] != Consumers::None) {
        if supports_epilogue(&node.op) {
            heads[id] = Some(id);
        } else if let Op::Map(_) = node.op {
            let fused_operands =
                node.inputs.iter().map(|operand| operand.id).filter(|&id| consumers[id] != Consumers::Materialized);
            let last_head = fused_operands.clone().filter_map(|id| heads[id]).max();
            roots.extend(
                fused_operands.filter(|&id| heads[id].is_some_and(|head| head != id && Some(head) != last_head)),
            );
            heads[id] = last_head;
        }
    }
    roots
}

/// Returns the argument for `load`, and appends it to `program` unless an equal load is there.
fn add_load(program: &mut Program, load: Load) -> Arg {
    Arg::Load(program.loads.iter().position(|other| *other == load).unwrap_or_else(|| {
        program.loads.push(load);
        program.loads.len() - 1
    }))
}

/// Returns the step that computes `members`, given the plan's value id for each earlier node.
fn build_step(graph: &Graph, members: &[usize], value_ids: &[usize]) -> Step {
    let shape = graph.nodes[members[0]].shape.clone();
    let mut step = Step { op: None, inputs: Vec::new(), shape, program: Program::default() };
    let mut member_args: Vec<(usize, Arg)> = Vec::with_capacity(members.len());
    for &id in members.iter().rev() {
        let node = &graph.nodes[id];
        if let Op::Map(elem) = node.op {
            let to_arg = |operand| {
                let load = get_load(graph, node, operand);
                let member_arg = member_args.iter().find(|(member, _)| *member == load.source).map(|&(_, arg)| arg);
                member_arg
                    .unwrap_or_else(|| add_load(&mut step.program, Load { source: value_ids[load.source], ..load }))
            };
            let args = node.inputs.iter().map(to_arg).collect();
            member_args.push((id, Arg::Result(step.program.instructions.len())));
            step.program.instructions.push(Instruction { elem, args });
        } else {
            member_args.push((id, Arg::Head));
            step.op = Some(node.op.clone());
            step.shape = node.shape.clone();
            step.inputs = node.inputs.iter().map(|x| Operand { id: value_ids[x.id], shape: x.shape.clone() }).collect();
        }
    }
    step
}

pub(super) fn fuse_graph(graph: &Graph) -> Plan {
    let mut plan = Plan { inputs: Vec::new(), steps: Vec::new(), outputs: Vec::new() };
    let mut value_ids = vec![usize::MAX; graph.nodes.len()];
    for id in graph.input_ids() {
        value_ids[id] = plan.inputs.len();
        plan.inputs.push(graph.nodes[id].size());
    }
    let (groups, consumers) = group_nodes(graph, &[]);
    let forced_roots = find_side_branch_roots(graph, &consumers);
    let groups = if forced_roots.is_empty() { groups } else { group_nodes(graph, &forced_roots).0 };
    for (root, members) in groups.iter().enumerate() {
        if !members.is_empty() && graph.nodes[root].op != Op::Input {
            plan.steps.push(build_step(graph, members, &value_ids));
            value_ids[root] = plan.inputs.len() + plan.steps.len() - 1;
        }
    }
    plan.outputs = graph.outputs.iter().map(|&id| value_ids[id]).collect();
    plan
}
