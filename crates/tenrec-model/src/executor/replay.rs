//! Records the part of a program that does not depend on the values of its inputs, and replays it.
//!
//! While recording, a step is *deferred* if it needs those values (such as non-maximum suppression or a branch on a
//! result), is random, uses mutable state, or depends on a deferred step. A replay computes the tensors that the
//! deferred steps read, and then interprets those steps.

use super::call::Context;
use super::interpreter::{collect_outputs, create_registers, run_step};
use super::interrupt::{DeferReason, Interrupt, ReplayFallback};
use super::program::Program;
use super::state::State;
use super::value::{RuntimeValue, RuntimeValues, wrap_tensors};
use crate::graph::Effect;
use tenrec_core::{DType, Result};
use tenrec_engine::{Recorder, Recording, Value};

/// A recording of one program for one set of input shapes.
pub struct ProgramRecording {
    recording: Recording,
    /// The registers that the deferred steps and the outputs read, with their recorded values.
    live_registers: Vec<(usize, RuntimeValue)>,
    /// For each tensor in `live_registers`, whether the next output of `recording` replaces it.
    is_recorded_output: Vec<bool>,
    /// The indices of the deferred steps.
    deferred_steps: Vec<usize>,
    /// Why the first of them is deferred.
    pub fallback: Option<ReplayFallback>,
}

fn is_string(input: &Value) -> bool {
    input.dtype() == DType::String
}

/// Runs `program` on placeholders for `inputs`. The inner error says why the run cannot be replayed.
pub fn record_program(
    context: &Context<'_>,
    program: &Program,
    inputs: &[Value],
) -> Result<std::result::Result<ProgramRecording, ReplayFallback>> {
    let (engine, mut recorder) = (context.runtime, Recorder::default());
    let create_placeholder = |input| match is_string(input) {
        true => RuntimeValue::Token,
        false => RuntimeValue::Tensor(recorder.add_parameter(engine, input, false)),
    };
    let mut registers = create_registers(program, inputs.iter().map(create_placeholder).collect())?;
    let mut is_deferred = Vec::from_iter((0..registers.len()).map(|index| inputs.get(index).is_some_and(is_string)));
    let (deferred_steps, fallback) = trace_steps(context, program, &mut registers, &mut is_deferred)?;
    if let Some(fallback) = mark_mutated_resources(context.state, program, &registers) {
        return Ok(Err(fallback));
    }
    let deferred_operands = deferred_steps.iter().flat_map(|&index| &program.steps[index].operands);
    let mut live = Vec::from_iter(deferred_operands.map(|operand| operand.register));
    live.extend(&program.output_registers);
    live.retain(|&register| register >= inputs.len() && !is_deferred[register]);
    live.sort_unstable();
    live.dedup();
    // A traced tensor is replaced by a scalar, so that the recording does not retain this run's intermediates.
    let (mut outputs, mut is_recorded_output, filler) = (Vec::new(), Vec::new(), engine.int(0)?);
    let mut extract_output = |tensor: &Value| {
        let is_traced = tensor.is_traced();
        is_recorded_output.push(is_traced);
        outputs.extend(is_traced.then(|| tensor.clone()));
        if is_traced { filler.clone() } else { tensor.clone() }
    };
    let live_registers =
        live.into_iter().map(|index| (index, registers[index].map_tensors(&mut extract_output))).collect();
    let recording = recorder.finish(engine, &outputs)?.ok_or(ReplayFallback::RecordingAborted);
    Ok(recording.map(|recording| ProgramRecording {
        recording,
        live_registers,
        is_recorded_output,
        deferred_steps,
        fallback,
    }))
}

/// Runs each step that can be recorded, and sets `is_deferred` for the output registers of the others. Returns the
/// indices of the others, and the reason for the first.
fn trace_steps(
    context: &Context<'_>,
    program: &Program,
    registers: &mut [RuntimeValue],
    is_deferred: &mut [bool],
) -> Result<(Vec<usize>, Option<ReplayFallback>)> {
    let (mut deferred_steps, mut fallback) = (Vec::new(), None);
    for (index, step) in program.steps.iter().enumerate() {
        // Before the first deferred step, only the registers of string inputs are deferred.
        let mut reason = DeferReason::Strings;
        if !step.operands.iter().any(|operand| is_deferred[operand.register]) {
            match run_step(context, step, registers, false) {
                Ok(()) => continue,
                Err(Interrupt::Deferred(own_reason)) => reason = own_reason,
                Err(Interrupt::Failed(error)) => return Err(error),
            }
        }
        let (name, op) = (&step.origin.name, &step.origin.op);
        fallback.get_or_insert_with(|| ReplayFallback::DeferredNode { name: name.clone(), op: op.clone(), reason });
        deferred_steps.push(index);
        step.results.iter().for_each(|&(_, register)| is_deferred[register] = true);
    }
    Ok((deferred_steps, fallback))
}

/// Marks each resource that a step modifies as mutable. Returns a fallback if the recording may hold the value of one.
fn mark_mutated_resources(state: &State, program: &Program, registers: &[RuntimeValue]) -> Option<ReplayFallback> {
    let mut fallback = None;
    for step in program.steps.iter().filter(|step| step.operator.effect() == Effect::Mutation) {
        match step.operands.first().map(|operand| &registers[operand.register]) {
            Some(RuntimeValue::Resource(name)) if state.is_mutable(name) => {}
            Some(RuntimeValue::Resource(name)) => {
                state.mark_mutable(name);
                fallback.get_or_insert(ReplayFallback::StateChanged);
            }
            // The resource comes from a deferred or untaken branch, so it could be any.
            _ => fallback = Some(ReplayFallback::NestedMutation),
        }
    }
    fallback
}

impl ProgramRecording {
    /// Returns the outputs of `program`, which it was recorded from, for `inputs` of the recorded shapes.
    pub fn replay(&self, context: &Context<'_>, program: &Program, inputs: &[Value]) -> Result<RuntimeValues> {
        let arguments = inputs.iter().filter(|input| !is_string(input));
        let mut outputs = self.recording.replay(context.runtime, arguments)?.into_iter();
        let mut is_recorded_output = self.is_recorded_output.iter();
        let mut registers = create_registers(program, wrap_tensors(inputs.iter().cloned()))?;
        for (register, value) in &self.live_registers {
            registers[*register] = value.map_tensors(|constant| {
                let output = is_recorded_output.next().filter(|&&is_output| is_output).and_then(|_| outputs.next());
                output.unwrap_or_else(|| constant.clone())
            });
        }
        for &index in &self.deferred_steps {
            run_step(context, &program.steps[index], &mut registers, true)?;
        }
        Ok(collect_outputs(program, &registers))
    }

    /// The approximate memory that dropping it would free.
    pub fn get_size_bytes(&self) -> usize {
        let own_bytes = size_of_val(&self.live_registers[..]) + size_of_val(&self.deferred_steps[..]);
        self.recording.get_size_bytes() + own_bytes + self.is_recorded_output.len() * size_of::<Value>()
    }
}
