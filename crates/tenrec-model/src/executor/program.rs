//! A graph in executable form: each value has a register, and each read says whether it is the last.

use crate::graph::{ControlOp, Effect, Graph, Node, Operator, Origin, ValueId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use tenrec_core::{Result, invalid};

/// One read of a register.
pub struct Operand {
    pub register: usize,
    /// Whether no later step reads the register. The value is then moved out, so that the planner can fuse the
    /// tensor and a list can be updated in place.
    pub is_last_use: bool,
}

/// A node whose value ids have been replaced by registers.
pub struct Step {
    pub origin: Arc<Origin>,
    pub operator: Operator,
    pub subprograms: Box<[Program]>,
    /// The inputs, followed by the control inputs that can be dead.
    pub operands: Box<[Operand]>,
    pub input_count: usize,
    /// The output index and the register of each output that is used.
    pub results: SmallVec<(usize, usize), 1>,
}

/// A list of steps. Its inputs are in the first registers.
pub struct Program {
    pub steps: Vec<Step>,
    pub input_count: usize,
    pub register_count: usize,
    pub output_registers: Vec<usize>,
}

/// Assigns registers while the nodes are visited in reverse, so that the first read that it sees is the last use.
struct RegisterAllocator {
    node_indices: FxHashMap<usize, usize>,
    registers: FxHashMap<ValueId, usize>,
    /// For each register, whether a read has been seen.
    is_read: Vec<bool>,
    /// [`Step::results`] for each node.
    results: Vec<SmallVec<(usize, usize), 1>>,
}

impl RegisterAllocator {
    fn add_read(&mut self, value: &ValueId) -> Result<Operand> {
        let register = match self.registers.get(value) {
            Some(&register) => register,
            None => {
                let producer = self.node_indices.get(&value.node);
                let producer = producer.ok_or_else(|| invalid!("a tensor is used outside the loop that defines it"))?;
                let register = self.is_read.len();
                self.results[*producer].push((value.output, register));
                self.registers.insert(*value, register);
                self.is_read.push(false);
                register
            }
        };
        Ok(Operand { register, is_last_use: !std::mem::replace(&mut self.is_read[register], true) })
    }
}

impl Program {
    /// Compiles `graph`. With `has_dead_inputs`, its inputs can be [dead](super::RuntimeValue::Dead).
    pub fn compile(graph: Graph, has_dead_inputs: bool) -> Result<Program> {
        let Graph { inputs, nodes, outputs } = graph;
        let produces_dead_values = |node: &Node| {
            matches!(node.operator, Operator::Control(ControlOp::Switch | ControlOp::DataflowLoop { .. }))
        };
        let has_dead_values = has_dead_inputs || nodes.iter().any(produces_dead_values);
        let mut allocator = RegisterAllocator {
            node_indices: nodes.iter().enumerate().map(|(index, node)| (node.id, index)).collect(),
            registers: inputs.iter().copied().zip(0..).collect(),
            is_read: vec![false; inputs.len()],
            results: vec![SmallVec::new(); nodes.len()],
        };
        let output_registers =
            outputs.iter().map(|output| Ok(allocator.add_read(output)?.register)).collect::<Result<_>>()?;
        let mut steps = Vec::with_capacity(nodes.len());
        for Node { origin, operator, inputs, control_inputs, subgraphs, .. } in nodes.into_iter().rev() {
            let guards = control_inputs.iter().filter(|_| has_dead_values && !operator.accepts_dead_inputs());
            let operands = inputs.iter().chain(guards).rev().map(|value| allocator.add_read(value));
            let mut operands = operands.collect::<Result<Box<[_]>>>()?;
            operands.reverse();
            let compile_subgraph = |subgraph| Program::compile(subgraph, operator.accepts_dead_inputs());
            let subprograms = subgraphs.into_iter().map(compile_subgraph).collect::<Result<_>>()?;
            let (input_count, results) = (inputs.len(), SmallVec::new());
            steps.push(Step { origin, operator, subprograms, operands, input_count, results });
        }
        steps.reverse();
        steps.iter_mut().zip(allocator.results).for_each(|(step, results)| step.results = results);
        Ok(Program { steps, input_count: inputs.len(), register_count: allocator.is_read.len(), output_registers })
    }

    /// Calls `visit` on each step at any depth.
    pub fn visit_steps(&self, visit: &mut impl FnMut(&Step)) {
        for step in &self.steps {
            visit(step);
            step.subprograms.iter().for_each(|subprogram| subprogram.visit_steps(visit));
        }
    }

    /// Whether a step at any depth modifies a resource.
    pub fn has_mutation(&self) -> bool {
        self.steps.iter().any(|step| step.operator.effect() == Effect::Mutation || step.has_nested_mutation())
    }
}

impl Step {
    /// Whether one of its subprograms modifies a resource.
    pub fn has_nested_mutation(&self) -> bool {
        self.subprograms.iter().any(Program::has_mutation)
    }
}
