//! A compiled graph: one plan, or a sequence of partitions where one plan would need too much memory.
//!
//! Reordering, fusion and common subexpression elimination can all extend the lifetimes of results, so that a plan
//! for many steps of a loop holds one result for each step. A plan is therefore accepted only if its peak memory is
//! close to that of eager execution. Otherwise the graph is planned in program order, and halved until each partition
//! is accepted. The same halving isolates a failure at run time to the outputs that depend on it.

use super::liveness::{ProgramOrder, get_plan_peak_bytes};
use crate::graph::{Graph, Subgraph};
use crate::planner::plan_graph;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::{Backend, Buffer, Error, Executable, Op, PlanInput, Result, StepProfile};

/// The memory (16 MB) that a plan may use beyond the peak of eager execution. Less would split more plans.
const MAX_EXCESS_BYTES: u64 = 16 << 20;
/// The approximate size of one node in a graph and in its compiled plan.
const BYTES_PER_NODE: usize = 1024;

/// A plan for the nodes at consecutive positions of the program order.
struct Partition {
    positions: Range<usize>,
    executable: Arc<dyn Executable>,
    /// The node ids of its inputs and its outputs.
    input_ids: Vec<usize>,
    output_ids: Vec<usize>,
}

pub(crate) struct CompiledGraph {
    backend: Arc<dyn Backend>,
    graph: Arc<Graph>,
    order: ProgramOrder,
    /// The plan for the whole graph, if it was accepted.
    whole: Option<Arc<dyn Executable>>,
    /// The plans otherwise.
    partitions: Vec<Partition>,
    /// The indices of the inputs that an [`Op::UpdateSlice`] takes as its base.
    pub donatable_inputs: Vec<usize>,
}

/// The result of each node that has been computed and is still live, indexed by node id.
type NodeResults = Vec<Option<Result<Buffer>>>;

fn split_in_half(positions: Range<usize>) -> [Range<usize>; 2] {
    let middle = positions.start.midpoint(positions.end);
    [positions.start..middle, middle..positions.end]
}

impl CompiledGraph {
    pub(super) fn new(
        backend: Arc<dyn Backend>,
        graph: Arc<Graph>,
        get_sequence_number: &dyn Fn(usize) -> u64,
    ) -> Result<CompiledGraph> {
        let order = ProgramOrder::new(&graph, get_sequence_number);
        let update_slices = graph.nodes.iter().filter(|node| node.op == Op::UpdateSlice);
        let base_ids = Vec::from_iter(update_slices.map(|node| node.inputs[0].id));
        let donatable_inputs = graph.input_ids().enumerate().filter(|(_, id)| base_ids.contains(id));
        let donatable_inputs = donatable_inputs.map(|(index, _)| index).collect();
        let max_bytes = order.get_peak_bytes(&graph) + MAX_EXCESS_BYTES;
        let mut compiled =
            CompiledGraph { backend, graph, order, whole: None, partitions: Vec::new(), donatable_inputs };
        compiled.whole = compiled.compile_within(Graph::clone(&compiled.graph), max_bytes)?;
        if compiled.whole.is_none() {
            compiled.add_partitions(0..compiled.order.node_ids.len(), max_bytes)?;
        }
        Ok(compiled)
    }

    /// Compiles `graph`, unless its results would take more than `max_bytes` at once.
    fn compile_within(&self, graph: Graph, max_bytes: u64) -> Result<Option<Arc<dyn Executable>>> {
        let plan = plan_graph(graph);
        if get_plan_peak_bytes(&plan) > max_bytes {
            return Ok(None);
        }
        // Fragmentation can make the backend's workspace larger than the peak of the live results.
        let executable = self.backend.compile(plan)?;
        Ok((executable.workspace_bytes() as u64 <= max_bytes.saturating_add(max_bytes / 4)).then_some(executable))
    }

    fn add_partitions(&mut self, positions: Range<usize>, max_bytes: u64) -> Result<()> {
        let limit = if positions.len() > 1 { max_bytes } else { u64::MAX };
        match self.compile_partition(positions.clone(), &self.order.node_ids[positions.clone()], limit)? {
            Some(partition) => self.partitions.push(partition),
            None => split_in_half(positions).into_iter().try_for_each(|half| self.add_partitions(half, max_bytes))?,
        }
        Ok(())
    }

    /// Compiles `members`, which are some of the nodes at `positions`, unless they need more than `max_bytes`.
    fn compile_partition(
        &self,
        positions: Range<usize>,
        members: &[usize],
        max_bytes: u64,
    ) -> Result<Option<Partition>> {
        let output_ids = Vec::from_iter(members.iter().copied().filter(|&id| self.order.is_live_after(id, &positions)));
        let subgraph: Subgraph = self.graph.extract_subgraph(members, &output_ids);
        let input_ids = subgraph.original_input_ids();
        let executable = self.compile_within(subgraph.graph, max_bytes)?;
        Ok(executable.map(|executable| Partition { positions, executable, input_ids, output_ids }))
    }

    fn executables(&self) -> impl Iterator<Item = &Arc<dyn Executable>> {
        self.whole.iter().chain(self.partitions.iter().map(|partition| &partition.executable))
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn estimated_ns(&self) -> f64 {
        self.executables().map(|executable| executable.estimated_ns()).sum()
    }

    /// The approximate memory that it retains.
    pub fn size_bytes(&self) -> usize {
        self.graph.nodes.len() * BYTES_PER_NODE + self.executables().map(|plan| plan.retained_bytes()).sum::<usize>()
    }

    /// Computes each output from `inputs`. An output fails only if it depends on a node that fails.
    pub fn run(&self, inputs: &mut [PlanInput<'_>], mut profile: Option<&mut Vec<StepProfile>>) -> Vec<Result<Buffer>> {
        match self.whole.as_ref().map(|executable| executable.run(inputs, profile.as_deref_mut())) {
            Some(Ok(buffers)) => buffers.into_iter().map(Ok).collect(),
            Some(Err(error)) if !self.is_isolable(&error) => vec![Err(error); self.graph.outputs.len()],
            _ => self.run_partitioned(inputs.iter().map(|input| Ok(Buffer::clone(input))), profile),
        }
    }

    /// Whether smaller plans may avoid `error` for some outputs.
    fn is_isolable(&self, error: &Error) -> bool {
        match error.root_cause() {
            Error::OutOfMemory { .. } => true,
            Error::Device(_) | Error::Internal(_) => false,
            _ => self.graph.outputs.len() > 1,
        }
    }

    /// Like [`CompiledGraph::run`], for `inputs` that may have failed.
    pub fn run_partitioned(
        &self,
        inputs: impl Iterator<Item = Result<Buffer>>,
        mut profile: Option<&mut Vec<StepProfile>>,
    ) -> Vec<Result<Buffer>> {
        let mut results: NodeResults = vec![None; self.graph.nodes.len()];
        self.graph.input_ids().zip(inputs).for_each(|(id, input)| results[id] = Some(input));
        if self.whole.is_some() {
            self.run_range(0..self.order.node_ids.len(), None, &mut results, profile.as_deref_mut());
        }
        for partition in &self.partitions {
            self.run_range(partition.positions.clone(), Some(partition), &mut results, profile.as_deref_mut());
        }
        self.graph.outputs.iter().map(|&id| results[id].clone().expect("outputs are live to the end")).collect()
    }

    /// Sets the `results` of the nodes at `positions` that are live afterwards. `precompiled` is their plan, if any.
    fn run_range(
        &self,
        positions: Range<usize>,
        precompiled: Option<&Partition>,
        results: &mut NodeResults,
        mut profile: Option<&mut Vec<StepProfile>>,
    ) {
        let members = self.propagate_errors(positions.clone(), results);
        let outcome = match precompiled.filter(|_| members.len() == positions.len()) {
            _ if members.is_empty() => Ok(()),
            Some(partition) => run_partition(partition, results, profile.as_deref_mut()),
            None => self.compile_partition(positions.clone(), &members, u64::MAX).and_then(|partition| {
                run_partition(&partition.expect("there is no limit"), results, profile.as_deref_mut())
            }),
        };
        match outcome {
            Ok(()) => {}
            Err(error) if members.len() > 1 && self.is_isolable(&error) => {
                for half in split_in_half(positions.clone()) {
                    self.run_range(half, None, results, profile.as_deref_mut());
                }
            }
            Err(error) => members.iter().for_each(|&id| results[id] = Some(Err(error.clone()))),
        }
        let operands = self.order.node_ids[positions.clone()].iter().flat_map(|&id| &self.graph.nodes[id].inputs);
        operands.filter(|operand| !self.order.is_live_after(operand.id, &positions)).for_each(|x| results[x.id] = None);
    }

    /// Fails each node at `positions` that has a failed operand, and returns the ids of the others.
    fn propagate_errors(&self, positions: Range<usize>, results: &mut NodeResults) -> Vec<usize> {
        let mut members = Vec::with_capacity(positions.len());
        for &id in &self.order.node_ids[positions] {
            let operands = &self.graph.nodes[id].inputs;
            match operands.iter().find_map(|operand| results[operand.id].as_ref()?.as_ref().err()) {
                Some(error) => results[id] = Some(Err(error.clone())),
                None => members.push(id),
            }
        }
        members
    }
}

fn run_partition(
    partition: &Partition,
    results: &mut NodeResults,
    profile: Option<&mut Vec<StepProfile>>,
) -> Result<()> {
    let get_input = |&id: &usize| match &results[id] {
        Some(Ok(buffer)) => PlanInput::Shared(buffer),
        _ => unreachable!("the operands of a partition have been computed"),
    };
    let outputs = partition.executable.run(&mut Vec::from_iter(partition.input_ids.iter().map(get_input)), profile)?;
    partition.output_ids.iter().zip(outputs).for_each(|(&id, buffer)| results[id] = Some(Ok(buffer)));
    Ok(())
}
