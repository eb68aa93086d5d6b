//! Executes the control flow operators.

use super::call::{Call, Context};
use super::interrupt::{DeferReason, Interrupt};
use super::value::{RuntimeValue, RuntimeValues, wrap_tensors};
use crate::graph::ControlOp;
use crate::limits::MAX_ITERATIONS;
use std::iter::repeat_n;
use tenrec_core::{DType, Error, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// The number of iterations of an interpreted loop that are computed as one plan. More amortize the cost of running
/// a plan, and fewer leave less to plan after the last iteration.
const ITERATIONS_PER_PLAN: usize = 8;

type StepResult = Result<RuntimeValues, Interrupt>;
/// Runs the node's subgraph at an index on some inputs.
type SubgraphRunner<'a> = dyn Fn(usize, RuntimeValues) -> StepResult + 'a;

pub fn execute_control_op(op: &ControlOp, call: &mut Call<'_>, run_subgraph: &SubgraphRunner<'_>) -> StepResult {
    match *op {
        ControlOp::Identity => Ok(std::mem::take(&mut call.inputs)),
        ControlOp::Switch => {
            let live_output = usize::from(call.context.read_condition(&call.tensor(1)?)?);
            let mut outputs: RuntimeValues = repeat_n(RuntimeValue::Dead, 2).collect();
            outputs[live_output] = call.inputs.swap_remove(0);
            Ok(outputs)
        }
        ControlOp::Merge => Ok(match call.inputs.iter().position(|input| !input.is_dead()) {
            Some(index) => [call.inputs.swap_remove(index), RuntimeValue::Tensor(call.int(index as i32)?)].into(),
            None => repeat_n(RuntimeValue::Dead, 2).collect(),
        }),
        ControlOp::If => {
            run_subgraph(call.context.read_condition(&call.tensor(0)?)?.into(), call.inputs.drain(1..).collect())
        }
        ControlOp::Case { branch_count } => {
            let index = usize::try_from(call.read_int(0, "branch_index")?).unwrap_or(usize::MAX);
            run_subgraph(index.min(branch_count - 1), call.inputs.drain(1..).collect())
        }
        ControlOp::While => run_while_loop(call, run_subgraph),
        ControlOp::DataflowLoop { ref is_initial_value, carried_count } => {
            run_dataflow_loop(call, is_initial_value, carried_count, run_subgraph)
        }
        ControlOp::Scan { state_count, axis, is_reversed } => {
            run_scan(call, state_count, axis, is_reversed, run_subgraph)
        }
        ControlOp::Loop { carried_count, ref empty_stacks } => {
            run_counted_loop(call, carried_count, empty_stacks, run_subgraph)
        }
        ControlOp::Assert { ref message } => Ok(check_assertion(call, message).map(|()| RuntimeValues::new())?),
    }
}

fn check_assertion(call: &Call<'_>, message: &str) -> Result<(), Error> {
    if call.context.read_condition(&call.tensor(0)?)? {
        return Ok(());
    }
    let mut message = String::from(message);
    for detail in call.tensors_from(1)?.iter().filter(|detail| detail.dtype() == DType::String && detail.size() == 1) {
        message += &format!(": {:?}", String::from_utf8_lossy(&detail.strings()?[0]));
    }
    Err(Error::Invalid(message))
}

fn run_while_loop(call: &mut Call<'_>, run_subgraph: &SubgraphRunner<'_>) -> StepResult {
    let (context, mut variables) = (call.context, std::mem::take(&mut call.inputs));
    for iteration in 0..=MAX_ITERATIONS {
        evaluate_periodically(context, iteration, &variables)?;
        let condition =
            context.state.dereference(run_subgraph(0, variables.clone())?.first().unwrap_or(&RuntimeValue::Token))?;
        if !read_loop_condition(context, &condition)? {
            return Ok(variables);
        }
        variables = run_subgraph(1, variables)?;
    }
    Err(create_iteration_limit_error())
}

/// Computes `condition`, or defers the loop if a recording would depend on its value.
fn read_loop_condition(context: &Context<'_>, condition: &Value) -> Result<bool, Interrupt> {
    if context.is_recording && condition.is_traced() {
        return Err(Interrupt::Deferred(DeferReason::DataDependent));
    }
    Ok(context.read_condition(condition)?)
}

fn run_counted_loop(
    call: &mut Call<'_>,
    carried_count: usize,
    empty_stacks: &[Value],
    run_subgraph: &SubgraphRunner<'_>,
) -> StepResult {
    let max_count = if call.has_input(0) { call.read_int(0, "the trip count")? } else { i64::MAX };
    let mut condition = call.optional_tensor(1)?.map_or_else(|| call.scalar(true, DType::Bool), Ok)?;
    let mut carried: RuntimeValues = call.inputs.drain(2..2 + carried_count).collect();
    let mut stacks = vec![Vec::new(); empty_stacks.len()];
    for iteration in 0..max_count {
        evaluate_periodically(call.context, iteration as usize, &carried)?;
        if !read_loop_condition(call.context, &condition.reshape(&[])?)? {
            break;
        }
        if iteration as usize == MAX_ITERATIONS {
            return Err(create_iteration_limit_error());
        }
        let counters = wrap_tensors([call.scalar(iteration, DType::Int64)?, condition]);
        carried =
            run_subgraph(0, counters.into_iter().chain(carried).chain(call.inputs[2..].iter().cloned()).collect())?;
        condition = carried.remove(0).as_tensor()?.clone();
        for (stack, output) in stacks.iter_mut().zip(carried.drain(carried_count..)) {
            stack.push(output.as_tensor()?.clone());
        }
    }
    for (parts, empty) in stacks.iter().zip(empty_stacks) {
        carried.push(RuntimeValue::Tensor(if parts.is_empty() { empty.clone() } else { ops::stack(call, parts, 0)? }));
    }
    Ok(carried)
}

fn run_dataflow_loop(
    call: &mut Call<'_>,
    is_initial_value: &[bool],
    carried_count: usize,
    run_subgraph: &SubgraphRunner<'_>,
) -> StepResult {
    let mut carried: RuntimeValues = repeat_n(RuntimeValue::Dead, carried_count).collect();
    for iteration in 0..=MAX_ITERATIONS {
        evaluate_periodically(call.context, iteration, call.inputs.iter().chain(&carried))?;
        let pass_input = |(input, &is_initial): (&mut RuntimeValue, _)| {
            if is_initial { std::mem::take(input) } else { input.clone() }
        };
        carried =
            run_subgraph(0, call.inputs.iter_mut().zip(is_initial_value).map(pass_input).chain(carried).collect())?;
        let exits: RuntimeValues = carried.drain(carried_count..).collect();
        if carried.iter().all(RuntimeValue::is_dead) || !exits.iter().all(RuntimeValue::is_dead) {
            return Ok(exits);
        }
    }
    Err(create_iteration_limit_error())
}

fn run_scan(
    call: &Call<'_>,
    state_count: usize,
    axis: usize,
    is_reversed: bool,
    run_subgraph: &SubgraphRunner<'_>,
) -> StepResult {
    let sequences = call.tensors_from(state_count)?;
    let slices =
        sequences.iter().map(|sequence| ops::unstack(call, sequence, axis as i64)).collect::<Result<Vec<_>, _>>()?;
    let step_count = slices.first().map_or(0, |slices| slices.len());
    if step_count == 0 || slices.iter().any(|slices| slices.len() != step_count) {
        return Err(invalid!("expected sequences of one nonzero length on axis {axis}, got {sequences:?}").into());
    }
    let (mut states, mut outputs) = (RuntimeValues::from(&call.inputs[..state_count]), Vec::<Vec<Value>>::new());
    for step in (0..step_count).map(|step| if is_reversed { step_count - 1 - step } else { step }) {
        states.extend(slices.iter().map(|slices| RuntimeValue::Tensor(slices[step].clone())));
        states = run_subgraph(0, states)?;
        outputs.resize(states.len() - state_count, Vec::new());
        for (collected, output) in outputs.iter_mut().zip(states.drain(state_count..)) {
            collected.push(output.as_tensor()?.clone());
        }
    }
    let stacked = outputs.iter().map(|parts| ops::stack(call, parts, axis as i64)).collect::<Result<Vec<_>, _>>()?;
    states.extend(wrap_tensors(stacked));
    Ok(states)
}

/// Outside a recording, computes a loop's `variables` every [`ITERATIONS_PER_PLAN`] iterations. Each batch of
/// iterations then has the same graph as the previous one, and reuses its plan. Lists are computed only the first
/// time, because their elements are slices whose offsets would differ from batch to batch.
fn evaluate_periodically<'a>(
    context: &Context<'_>,
    iteration: usize,
    variables: impl IntoIterator<Item = &'a RuntimeValue>,
) -> Result<(), Error> {
    if context.is_recording || iteration % ITERATIONS_PER_PLAN != 1 {
        return Ok(());
    }
    let mut tensors = Vec::new();
    for variable in variables {
        match variable {
            RuntimeValue::Tensor(tensor) => tensors.push(tensor),
            RuntimeValue::List(list) if iteration == 1 => tensors.extend(list.elements.iter().flatten()),
            _ => {}
        }
    }
    context.runtime.evaluate_all(tensors)
}

fn create_iteration_limit_error() -> Interrupt {
    invalid!("the loop exceeds the limit of {MAX_ITERATIONS} iterations").into()
}
