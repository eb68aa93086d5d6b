//! Runs the steps of a program in order.

use super::call::{Call, Context};
use super::control_flow::execute_control_op;
use super::interrupt::{DeferReason, Interrupt};
use super::operators::execute_operator;
use super::program::{Operand, Program, Step};
use super::value::{RuntimeValue, RuntimeValues};
use crate::error::add_location;
use crate::graph::{ControlOp, Effect, Operator, ValueId};
use tenrec_core::{DType, Error, ensure, invalid};
use tenrec_engine::Value;

/// Returns the outputs of `program` for `inputs`.
pub fn run_program(
    context: &Context<'_>,
    program: &Program,
    inputs: RuntimeValues,
) -> Result<RuntimeValues, Interrupt> {
    let mut registers = create_registers(program, inputs)?;
    program.steps.iter().try_for_each(|step| run_step(context, step, &mut registers, true))?;
    Ok(collect_outputs(program, &registers))
}

/// Returns the registers of `program`, of which the first hold `inputs` and the others are dead.
pub fn create_registers(program: &Program, inputs: RuntimeValues) -> Result<Vec<RuntimeValue>, Error> {
    let (expected, actual) = (program.input_count, inputs.len());
    ensure!(actual == expected, "expected {expected} inputs for a function or a model, got {actual}");
    let mut registers = inputs.into_vec();
    registers.resize(program.register_count, RuntimeValue::Dead);
    Ok(registers)
}

pub fn collect_outputs(program: &Program, registers: &[RuntimeValue]) -> RuntimeValues {
    program.output_registers.iter().map(|&register| registers[register].clone()).collect()
}

/// Writes the outputs of `step` to `registers`. With `moves_last_uses`, it clears those that no later step reads.
pub fn run_step(
    context: &Context<'_>,
    step: &Step,
    registers: &mut [RuntimeValue],
    moves_last_uses: bool,
) -> Result<(), Interrupt> {
    let read_operand = |operand: &Operand| match &mut registers[operand.register] {
        value if operand.is_last_use && moves_last_uses => std::mem::take(value),
        value => value.clone(),
    };
    let mut inputs: RuntimeValues = step.operands.iter().map(read_operand).collect();
    let accepts_dead_inputs = step.operator.accepts_dead_inputs();
    if !accepts_dead_inputs && inputs.iter().any(RuntimeValue::is_dead) {
        return Ok(());
    }
    inputs.truncate(step.input_count);
    if let Some(reason) = context.is_recording.then(|| find_defer_reason(context, &step.operator, &inputs)).flatten() {
        return Err(Interrupt::Deferred(reason));
    }
    let mut outputs = match execute_step(step, Call { context, origin: &step.origin, inputs }) {
        Err(Interrupt::Failed(cause)) => return Err(add_location(&step.origin, cause).into()),
        result => result?,
    };
    let has_run = !accepts_dead_inputs || !outputs.iter().all(RuntimeValue::is_dead);
    for &(index, register) in &step.results {
        registers[register] = match outputs.get_mut(index) {
            Some(output) => std::mem::take(output),
            None if index != ValueId::COMPLETION => Err(invalid!("{}: there is no output {index}", step.origin))?,
            None if has_run => RuntimeValue::Token,
            None => RuntimeValue::Dead,
        };
    }
    Ok(())
}

fn execute_step(step: &Step, mut call: Call<'_>) -> Result<RuntimeValues, Interrupt> {
    let context = call.context;
    let run_subgraph = |index: usize, inputs| {
        let subprogram = step.subprograms.get(index).ok_or_else(|| invalid!("there is no subgraph {index}"))?;
        run_program(context, subprogram, inputs)
    };
    match &step.operator {
        Operator::Control(op) => execute_control_op(op, &mut call, &run_subgraph),
        operator => Ok(execute_operator(operator, &mut call)?),
    }
}

/// Returns why a recording cannot hold `operator` applied to `inputs`, if it cannot.
fn find_defer_reason(context: &Context<'_>, operator: &Operator, inputs: &[RuntimeValue]) -> Option<DeferReason> {
    let has_tensor = |values: &[RuntimeValue], predicate: fn(&Value) -> bool| {
        values.iter().any(|value| matches!(value, RuntimeValue::Tensor(tensor) if predicate(tensor)))
    };
    let is_mutable =
        |value: &RuntimeValue| matches!(value, RuntimeValue::Resource(name) if context.state.is_mutable(name));
    let host_input_range = operator.host_input_range();
    let host_input_range = &inputs[host_input_range.start.min(inputs.len())..host_input_range.end.min(inputs.len())];
    match operator.effect() {
        Effect::Random => Some(DeferReason::Random),
        Effect::Mutation => Some(DeferReason::MutableState),
        Effect::Pure if matches!(operator, Operator::Control(ControlOp::Identity)) => None,
        Effect::Pure if inputs.iter().any(is_mutable) => Some(DeferReason::MutableState),
        Effect::Pure if has_tensor(host_input_range, Value::is_traced) => Some(DeferReason::DataDependent),
        // Ops rearrange strings on the host, which reads their other inputs.
        Effect::Pure => (has_tensor(inputs, |tensor| tensor.dtype() == DType::String)
            && has_tensor(inputs, Value::is_traced))
        .then_some(DeferReason::Strings),
    }
}
