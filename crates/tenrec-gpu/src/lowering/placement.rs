//! Places each step of a plan on the GPU or on the host.

use super::movement::lower_flat_offsets;
use super::packing::lower_round_trip;
use super::primitives::lower_step;
use super::row_groups::{RowGroup, find_row_groups, get_step};
use crate::driver::DeviceInfo;
use crate::graph::{Node, NodeGraph, NodeKind};
use std::sync::Arc;
use tenrec_core::indices::decode_bounds;
use tenrec_core::plan::{Plan, Step};
use tenrec_core::{Backend, DType, Executable, Op, Result, shape};

/// The maximum number of loop iterations for one element, and for one tile. Mesa's lavapipe silently ends an
/// invocation's loops after 65,535 iterations in total, and other drivers abort a shader that runs for seconds.
const MAX_ELEMENT_ITERATIONS: usize = 4096;
const MAX_TILE_ITERATIONS: usize = 30_000;

/// The GPU and the host that a plan is lowered for.
#[derive(Clone)]
pub(crate) struct LoweringTarget {
    pub device_info: DeviceInfo,
    /// The backend for the steps that do not run on the GPU.
    pub host: Arc<dyn Backend>,
    /// A step runs on the host if its inputs are there and no tensor of it has more elements than this.
    pub host_elements: usize,
}

/// The state of lowering one plan.
struct PlanLowering<'a> {
    target: &'a LoweringTarget,
    plan: &'a Plan,
    graph: NodeGraph,
    /// Indexed by the plan's value id: that of the graph, once it is lowered.
    graph_ids: Vec<usize>,
    /// Indexed by the plan's value id.
    use_counts: Vec<usize>,
}

/// Lowers `plan`. `is_input_on_host` has the location of each of its inputs.
pub(crate) fn lower_plan(target: &LoweringTarget, plan: &Plan, is_input_on_host: &[bool]) -> Result<NodeGraph> {
    let (graph, use_counts) = (NodeGraph::new(&plan.inputs, is_input_on_host, &target.device_info), count_uses(plan));
    let row_groups =
        if graph.get_workgroup_limits().is_some() { find_row_groups(plan, &use_counts) } else { Vec::new() };
    let mut value_groups = vec![None; use_counts.len()];
    for group in &row_groups {
        group.member_ids.iter().for_each(|&id| value_groups[id] = Some(group));
    }
    let mut lowering = PlanLowering { target, plan, graph, graph_ids: (0..use_counts.len()).collect(), use_counts };
    for (id, group) in value_groups.into_iter().enumerate().skip(plan.inputs.len()) {
        match group {
            None => lowering.lower_value(id)?,
            Some(group) if group.member_ids.last() == Some(&id) => lowering.lower_row_group(group)?,
            Some(_) => {}
        }
    }
    lowering.graph.output_ids = plan.outputs.iter().map(|&id| lowering.graph_ids[id]).collect();
    Ok(lowering.graph)
}

impl PlanLowering<'_> {
    /// Whether the plan's value `id`, which has been lowered, is small and on the host.
    fn is_small_host_value(&self, id: usize) -> bool {
        let graph_id = self.graph_ids[id];
        self.graph.is_on_host[graph_id] && self.graph.lens[graph_id] <= self.target.host_elements
    }

    /// Lowers the step that computes the plan's value `id`.
    fn lower_value(&mut self, id: usize) -> Result<()> {
        let (target, step) = (self.target, get_step(self.plan, id));
        if let Some((dtype, unpacked_id)) = match_round_trip(self.plan, &self.use_counts, step)
            && !self.graph.is_on_host[self.graph_ids[step.inputs[0].id]]
        {
            self.graph_ids[id] = lower_round_trip(&mut self.graph, dtype, self.graph_ids[unpacked_id]);
            return Ok(());
        }
        let prefers_host = step.size() <= target.host_elements && step.sources().all(|id| self.is_small_host_value(id));
        let (step, graph) = (remap_value_ids(step, |id| self.graph_ids[id]), &mut self.graph);
        let device_id = if prefers_host { None } else { try_lower_for_device(target, graph, &step)? };
        self.graph_ids[id] = device_id.map_or_else(|| add_host_node(target, graph, &step), Ok)?;
        Ok(())
    }

    /// Lowers `group` as one node if it suits the device, and otherwise each of its members alone.
    fn lower_row_group(&mut self, group: &RowGroup) -> Result<()> {
        let (first_id, last_id) = (group.member_ids[0], group.member_ids[group.member_ids.len() - 1]);
        let mut sources = group.member_ids.iter().flat_map(|&id| get_step(self.plan, id).sources());
        let fits_buffer = |id| self.graph.lens[self.graph_ids[id]] <= self.target.device_info.max_tensor_len;
        if !self.is_small_host_value(get_step(self.plan, first_id).inputs[0].id)
            && sources.all(|id| group.member_ids.contains(&id) || fits_buffer(id))
            && let Some(graph_id) =
                group.create_program(self.plan, &self.graph_ids).try_lower(&mut self.graph, "Normalize")
        {
            self.graph_ids[last_id] = graph_id;
            return Ok(());
        }
        group.member_ids.iter().try_for_each(|&id| self.lower_value(id))
    }
}

/// Returns, indexed by value id, how many times the steps and the outputs of `plan` read the value.
fn count_uses(plan: &Plan) -> Vec<usize> {
    let mut use_counts = vec![0; plan.inputs.len() + plan.steps.len()];
    plan.steps.iter().flat_map(Step::sources).chain(plan.outputs.iter().copied()).for_each(|id| use_counts[id] += 1);
    use_counts
}

/// If `step` is the only consumer of an [`Op::Pack`] and unpacks the same elements again, returns their dtype and the
/// value id of the pack's operand.
fn match_round_trip(plan: &Plan, use_counts: &[usize], step: &Step) -> Option<(DType, usize)> {
    let Some(Op::Unpack(dtype)) = step.op else { return None };
    let packed_id = step.inputs[0].id;
    let producer = &plan.steps[packed_id.checked_sub(plan.inputs.len())?];
    let is_round_trip = producer.op == Some(Op::Pack(dtype))
        && use_counts[packed_id] == 1
        && shape::size(&producer.inputs[0].shape) == step.size()
        && [step, producer].iter().all(|step| step.program.instructions.is_empty());
    is_round_trip.then(|| (dtype, producer.inputs[0].id))
}

fn remap_value_ids(step: &Step, get_new_id: impl Fn(usize) -> usize) -> Step {
    let mut step = step.clone();
    step.inputs.iter_mut().for_each(|operand| operand.id = get_new_id(operand.id));
    step.program.loads.iter_mut().for_each(|load| load.source = get_new_id(load.source));
    step
}

/// Adds the shader nodes for `step` and returns its value id, if it has shaders and they are within the device's limits.
fn try_lower_for_device(target: &LoweringTarget, graph: &mut NodeGraph, step: &Step) -> Result<Option<usize>> {
    if let Some(op @ Op::Host(host_op)) = &step.op
        && op.is_index_check()
    {
        if graph.is_on_host[step.inputs[0].id] {
            return Ok(None);
        }
        let (indices_id, executable) = (step.inputs[0].id, compile_for_host(target, graph, step)?.0);
        let check = Node::new("", graph.lens[indices_id], NodeKind::IndexCheck(executable));
        let checked_id = graph.add_node(check.with_input(indices_id, 0));
        return Ok(Some(lower_flat_offsets(graph, checked_id, &decode_bounds(&host_op.params))));
    }
    let first_new_id = graph.value_count();
    let result_id = lower_step(graph, step);
    let new_ids = first_new_id..graph.value_count();
    let fits_buffers =
        step.sources().chain(new_ids.clone()).all(|id| graph.lens[id] <= target.device_info.max_tensor_len);
    if fits_buffers && new_ids.filter_map(|id| graph.get_node(id)).all(is_within_iteration_limit) {
        return Ok(result_id);
    }
    graph.truncate(first_new_id);
    Ok(None)
}

fn is_within_iteration_limit(node: &Node) -> bool {
    let is_tiled = matches!(node.kind, NodeKind::Tiled(_));
    node.iteration_count <= if is_tiled { MAX_TILE_ITERATIONS } else { MAX_ELEMENT_ITERATIONS }
}

fn add_host_node(target: &LoweringTarget, graph: &mut NodeGraph, step: &Step) -> Result<usize> {
    let (executable, input_ids) = compile_for_host(target, graph, step)?;
    let node = Node::new("", step.size(), NodeKind::Host(executable));
    Ok(graph.add_node(input_ids.into_iter().fold(node, |node, id| node.with_input(id, 0))))
}

/// Compiles `step` as a plan of its own, and also returns the value id of each input of that plan.
fn compile_for_host(
    target: &LoweringTarget,
    graph: &NodeGraph,
    step: &Step,
) -> Result<(Arc<dyn Executable>, Vec<usize>)> {
    let mut input_ids = Vec::from_iter(step.sources());
    input_ids.sort_unstable();
    input_ids.dedup();
    let plan = Plan {
        inputs: input_ids.iter().map(|&id| graph.lens[id]).collect(),
        steps: vec![remap_value_ids(step, |id| input_ids.partition_point(|&input_id| input_id < id))],
        outputs: vec![input_ids.len()],
    };
    Ok((target.host.compile(plan)?, input_ids))
}
