//! Converts the LSTM, RNN and SVDF operators. Their state is in variable tensors, which start as zeros and persist
//! between runs.

use crate::graph::{ArrayOp, ControlOp, MathOp, ResourceOp, ValueId};
use crate::import::activations::Activation;
use crate::import::tflite::operands::{OperandEmitter, TensorOperand};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use crate::import::tflite::options::{ACTIVATION_OPTION, ASYMMETRIC_OPTION};
use crate::import::tflite::tensor_def::TensorDef;
use std::cell::RefCell;
use tenrec_core::{DType, Result, ensure, unsupported};
use tenrec_ops::{BinaryOp, Reduction, SliceEntry, UnaryOp};

const LAYER_NORM_EPSILON: f64 = 1e-8;

const ACTIVATIONS: &[(&str, Activation)] = &[
    ("NONE", |_, x| x),
    ("RELU", |graph, x| graph.unary(UnaryOp::Relu, x)),
    ("RELU6", |graph, x| graph.unary(UnaryOp::Relu6, x)),
    ("RELU_N1_TO_1", |graph, x| graph.clip(x, -1.0, 1.0)),
    ("TANH", |graph, x| graph.unary(UnaryOp::Tanh, x)),
];

pub const CONVERTERS: OperatorTable = &[
    ("RNN", |op| convert_step(op, RecurrentCell::Rnn { first_input: 1 })),
    ("LSTM", |op| op.options.require_default("kernel_type", "FULL").and_then(|()| convert_step(op, LSTM_CELL))),
    ("UNIDIRECTIONAL_SEQUENCE_RNN", |op| convert_sequence(op, RecurrentCell::Rnn { first_input: 1 })),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", |op| {
        op.options.require_default("diagonal_recurrent_tensors", false).and_then(|()| convert_sequence(op, LSTM_CELL))
    }),
    ("BIDIRECTIONAL_SEQUENCE_RNN", |op| {
        convert_bidirectional(op, [1, 5].map(|first_input| RecurrentCell::Rnn { first_input }), 9, false)
    }),
    ("BIDIRECTIONAL_SEQUENCE_LSTM", |op| {
        let create_cell =
            |(first_input, first_state)| RecurrentCell::Lstm { first_input, first_state, first_norm: None };
        convert_bidirectional(op, [(1, 35), (18, 37)].map(create_cell), 39, true)
    }),
    ("SVDF", convert_svdf),
];

/// A recurrent cell, with the indices of its tensors among the inputs of the operator.
#[derive(Clone, Copy)]
enum RecurrentCell {
    /// The input weights, the recurrent weights, the bias and the state are consecutive.
    Rnn { first_input: usize },
    /// From `first_input` come 4 input weights, 4 recurrent weights, 3 peephole weights, 4 biases, and the weights and
    /// bias of the projection. From `first_state` come the output state and the cell state, and from `first_norm` 4
    /// scales of layer normalization. Gates are in the order input, forget, candidate, output.
    Lstm { first_input: usize, first_state: usize, first_norm: Option<usize> },
}

const LSTM_CELL: RecurrentCell = RecurrentCell::Lstm { first_input: 1, first_state: 18, first_norm: Some(20) };

/// Emits one step of a cell in a subgraph, which receives the values of the outer graph that it uses as inputs.
struct StepEmitter<'a> {
    outer: &'a OperatorContext<'a>,
    inner: OperandEmitter<'a>,
    /// The subgraph's inputs for captured values, and the outer values that they have been assigned so far.
    capture_slots: &'a [ValueId],
    captured: &'a RefCell<Vec<ValueId>>,
}

/// The maximum number of values that one step captures.
const CAPTURE_SLOT_COUNT: usize = 16;

impl StepEmitter<'_> {
    fn capture(&self, outer_value: ValueId) -> ValueId {
        self.captured.borrow_mut().push(outer_value);
        self.capture_slots[self.captured.borrow().len() - 1]
    }

    fn capture_input(&self, index: usize) -> Result<Option<ValueId>> {
        Ok(self.outer.find_real(index)?.map(|value| self.capture(value)))
    }

    /// Like [`emit_dense`], for an `x` of the step.
    fn emit_dense(&self, x: ValueId, weight_indices: &[usize]) -> Result<ValueId> {
        let weights = self.capture(concat_inputs(self.outer, weight_indices)?);
        multiply_by_weights(self.outer, self.inner, x, weights, weight_indices[0])
    }

    /// Limits `x` to the magnitude in the option `name`, if that is positive.
    fn emit_clip(&self, x: ValueId, name: &str) -> Result<ValueId> {
        let limit: f64 = self.outer.options.get_or(name, 0.0)?;
        Ok(if limit > 0.0 { self.inner.clip(x, -limit, limit) } else { x })
    }
}

fn concat_inputs(op: &OperatorContext<'_>, indices: &[usize]) -> Result<ValueId> {
    Ok(op.concat(&indices.iter().map(|&index| op.get_real(index)).collect::<Result<Vec<_>>>()?, 0))
}

/// Multiplies `x` by the transpose of `weights`, which are stored as the input `weights_index` of `op` is.
fn multiply_by_weights(
    op: &OperatorContext<'_>,
    graph: OperandEmitter<'_>,
    mut x: ValueId,
    weights: ValueId,
    weights_index: usize,
) -> Result<ValueId> {
    let is_symmetric = !op.options.get_flag(ASYMMETRIC_OPTION)?;
    let [input, stored_weights] = [op.get_operand(0)?.definition, op.get_operand(weights_index)?.definition];
    if stored_weights.quantization.is_some() && input.quantization.is_none() {
        x = graph.round_to_dynamic_range(x, -1, is_symmetric);
    }
    Ok(graph.emit(MathOp::MatMul { transposed: [false, true] }, &[x, weights]))
}

/// Multiplies `x` by each of the `[units, features]` inputs at `weight_indices`, and concatenates the products.
fn emit_dense(op: &OperatorContext<'_>, x: ValueId, weight_indices: &[usize]) -> Result<ValueId> {
    multiply_by_weights(op, op.emitter, x, concat_inputs(op, weight_indices)?, weight_indices[0])
}

/// Returns the handle of the variable tensor in input `index`, and its real value.
fn read_state<'a>(op: &OperatorContext<'a>, index: usize) -> Result<(TensorOperand<'a>, ValueId)> {
    let variable = op.get_operand(index)?;
    ensure!(variable.definition.is_variable, "expected a variable tensor for input {index}");
    let dims = Vec::from_iter(variable.definition.shape.iter().map(|&dim| dim as i64));
    let zeros = op.emit(ArrayOp::Zeros(DType::Float32), &[op.ints(&dims)]);
    Ok((variable, op.emit(ResourceOp::Read, &[variable.stored, zeros])))
}

/// Rounds the real `x` to the nearest value that `tensor` can store.
fn round_to_tensor(graph: OperandEmitter<'_>, x: ValueId, tensor: &TensorDef<'_>) -> Result<ValueId> {
    graph.emit_real(graph.emit_from_real(x, tensor)?)
}

impl RecurrentCell {
    /// Returns the indices of the input weights. An LSTM without an input gate couples it to the forget gate.
    fn list_input_weights(self, op: &OperatorContext<'_>) -> Vec<usize> {
        match self {
            RecurrentCell::Rnn { first_input } => vec![first_input],
            RecurrentCell::Lstm { first_input, .. } => {
                (first_input + usize::from(op.find_operand(first_input).is_none())..first_input + 4).collect()
            }
        }
    }

    /// Returns the indices of the variable tensors, of which the first has the output.
    fn list_states(self) -> Vec<usize> {
        match self {
            RecurrentCell::Rnn { first_input } => vec![first_input + 3],
            RecurrentCell::Lstm { first_state, .. } => vec![first_state, first_state + 1],
        }
    }

    /// Returns the next `states`, where `projected` is the product of the step's input and the input weights.
    fn emit_step(self, step: &StepEmitter<'_>, projected: ValueId, states: &[ValueId]) -> Result<Vec<ValueId>> {
        let (graph, activation) = (step.inner, step.outer.options.get_choice(ACTIVATION_OPTION, ACTIVATIONS)?);
        let input_weights = self.list_input_weights(step.outer);
        let recurrent_weights =
            Vec::from_iter(input_weights.iter().map(|index| index + if states.len() == 1 { 1 } else { 4 }));
        let sums = graph.add(projected, step.emit_dense(states[0], &recurrent_weights)?);
        match self {
            RecurrentCell::Rnn { first_input } => {
                Ok(vec![activation(&graph, graph.add(sums, step.capture(step.outer.get_real(first_input + 2)?)))])
            }
            RecurrentCell::Lstm { first_input, first_norm, .. } => {
                let gates = LstmGates { step, first_input, first_norm, activation };
                gates.emit_states(sums, input_weights.len(), states[1])
            }
        }
    }

    /// Runs the cell along `time_axis` of `x`, updates its variables, and returns the output of each step.
    fn emit_sequence(
        self,
        op: &OperatorContext<'_>,
        x: ValueId,
        time_axis: usize,
        is_reversed: bool,
    ) -> Result<ValueId> {
        let states = self.list_states().into_iter().map(|index| read_state(op, index)).collect::<Result<Vec<_>>>()?;
        let (state_count, captured) = (states.len() + CAPTURE_SLOT_COUNT, RefCell::default());
        let body = op.build_graph(state_count + 1, |nodes, inputs| {
            let (previous, capture_slots) = inputs[..state_count].split_at(states.len());
            let inner = OperandEmitter { nodes, builder: op.builder };
            let step = StepEmitter { outer: op, inner, capture_slots, captured: &captured };
            let next = self.emit_step(&step, inputs[state_count], previous)?.into_iter().zip(&states);
            let next = next.map(|(state, (variable, _))| round_to_tensor(inner, state, variable.definition));
            let next = next.collect::<Result<Vec<_>>>()?;
            Ok([&next, capture_slots, &next[..1]].concat())
        })?;
        let mut inputs = Vec::from_iter(states.iter().map(|&(_, value)| value).chain(captured.into_inner()));
        inputs.resize(state_count, x);
        inputs.push(emit_dense(op, x, &self.list_input_weights(op))?);
        let scan = op.emit_with_subgraphs(
            ControlOp::Scan { state_count, axis: time_axis, is_reversed }.into(),
            &inputs,
            vec![body],
        );
        for (index, (variable, _)) in states.iter().enumerate() {
            op.emit(ResourceOp::AssignLazily, &[variable.stored, scan.with_output(index)]);
        }
        let outputs = scan.with_output(state_count);
        Ok(if is_reversed { op.emit(ArrayOp::Reverse, &[outputs, op.ints(&[time_axis as i64])]) } else { outputs })
    }
}

/// The part of a step of a [`RecurrentCell::Lstm`] that follows the matrix products.
struct LstmGates<'a> {
    step: &'a StepEmitter<'a>,
    first_input: usize,
    first_norm: Option<usize>,
    activation: Activation,
}

impl LstmGates<'_> {
    /// Adds the peephole term for `cell` to the `sum` of gate `index`, normalizes it, and adds the bias.
    fn emit_logits(&self, index: usize, mut sum: ValueId, cell: ValueId) -> Result<ValueId> {
        let (step, graph) = (self.step, self.step.inner);
        let peephole_index = [Some(8), Some(9), None, Some(10)][index].map(|offset| self.first_input + offset);
        if let Some(weights) = peephole_index.map_or(Ok(None), |index| step.capture_input(index))? {
            sum = graph.add(sum, graph.mul(cell, weights));
        }
        if let Some(scale) = self.first_norm.map_or(Ok(None), |first| step.capture_input(first + index))? {
            let norm = MathOp::Normalize {
                axes: [-1].into(),
                epsilon: LAYER_NORM_EPSILON,
                has_scale: true,
                has_offset: false,
            };
            sum = graph.emit(norm, &[sum, scale]);
        }
        Ok(graph.add(sum, step.capture(step.outer.get_real(self.first_input + 11 + index)?)))
    }

    /// Returns the output and the next cell state, from the concatenated `sums` of the last `gate_count` gates.
    fn emit_states(&self, sums: ValueId, gate_count: usize, cell: ValueId) -> Result<Vec<ValueId>> {
        let (step, graph) = (self.step, self.step.inner);
        let parts = graph.emit(ArrayOp::SplitEvenly { count: gate_count }, &[sums, graph.ints(&[-1])]);
        let emit_logits = |index: usize, cell| self.emit_logits(index, parts.with_output(index + gate_count - 4), cell);
        let emit_gate = |index, cell| emit_logits(index, cell).map(|logits| graph.unary(UnaryOp::Sigmoid, logits));
        let forget = emit_gate(1, cell)?;
        let input =
            if gate_count == 4 { emit_gate(0, cell)? } else { graph.binary(BinaryOp::Sub, graph.float(1.0), forget) };
        let candidate = (self.activation)(&graph, emit_logits(2, cell)?);
        let cell = step.emit_clip(graph.add(graph.mul(forget, cell), graph.mul(input, candidate)), "cell_clip")?;
        let mut output = graph.mul(emit_gate(3, cell)?, (self.activation)(&graph, cell));
        // The limit applies only to a projection.
        if step.outer.ignoring(&["proj_clip"]).find_operand(self.first_input + 15).is_some() {
            output = step.emit_dense(output, &[self.first_input + 15])?;
            output = step.capture_input(self.first_input + 16)?.map_or(output, |bias| graph.add(output, bias));
            output = step.emit_clip(output, "proj_clip")?;
        }
        Ok(vec![output, cell])
    }
}

fn read_time_axis(op: &OperatorContext<'_>, is_time_major_by_default: bool) -> Result<usize> {
    Ok(usize::from(!op.options.get_or("time_major", is_time_major_by_default)?))
}

fn convert_step(op: &OperatorContext<'_>, cell: RecurrentCell) -> Result<Converted> {
    Ok(Real(op.squeeze(cell.emit_sequence(op, op.expand_dims(op.get_real(0)?, 0), 0, false)?, 0)))
}

fn convert_sequence(op: &OperatorContext<'_>, cell: RecurrentCell) -> Result<Converted> {
    cell.emit_sequence(op, op.get_real(0)?, read_time_axis(op, false)?, false).map(Real)
}

/// The optional input `auxiliary_index` is the input of the backward cell. Weights for it would follow.
fn convert_bidirectional(
    op: &OperatorContext<'_>,
    [forward, backward]: [RecurrentCell; 2],
    auxiliary_index: usize,
    is_time_major_by_default: bool,
) -> Result<Converted> {
    if op.inputs.iter().skip(auxiliary_index + 1).flatten().any(|weights| !weights.definition.shape.contains(&0)) {
        return Err(unsupported!("weights for an auxiliary input"));
    }
    let (x, time_axis) = (op.get_real(0)?, read_time_axis(op, is_time_major_by_default)?);
    let backward_x = op.find_real(auxiliary_index)?.unwrap_or(x);
    let outputs =
        [forward.emit_sequence(op, x, time_axis, false)?, backward.emit_sequence(op, backward_x, time_axis, true)?];
    Ok(Real(if op.options.get_flag("merge_outputs")? { op.concat(&outputs, -1) } else { op.bundle(&outputs) }))
}

/// The inputs are `x`, the `[filters, features]` and `[filters, history]` weights, the optional bias, and the state,
/// which has the latest `history` products of each filter. Each unit sums `rank` consecutive filters.
fn convert_svdf(op: &OperatorContext<'_>) -> Result<Converted> {
    let ((variable, state), time_weights) = (read_state(op, 4)?, op.get_real(2)?);
    let rank = op.options.get_positive("rank")? as i64;
    let history = op.reshape_from_axis(state, 1, op.slice_shape(time_weights, 0, None));
    let without_oldest = [SliceEntry::Ellipsis, SliceEntry::Range { begin: Some(1), end: None, step: 1 }];
    let latest = round_to_tensor(op.emitter, emit_dense(op, op.get_real(0)?, &[1])?, variable.definition)?;
    let history =
        op.concat(&[op.emit(ArrayOp::StaticSlice(without_oldest.into()), &[history]), op.expand_dims(latest, -1)], -1);
    op.emit(ResourceOp::AssignLazily, &[variable.stored, op.reshape_from_axis(history, 1, op.ints(&[-1]))]);
    let filtered = op.reduce(Reduction::Sum, op.mul(history, time_weights), &[-1], false);
    let sums = op.reduce(Reduction::Sum, op.reshape_from_axis(filtered, 1, op.ints(&[-1, rank])), &[-1], false);
    let activation = op.options.get_choice(ACTIVATION_OPTION, ACTIVATIONS)?;
    Ok(Real(activation(op, op.find_real(3)?.map_or(sums, |bias| op.add(sums, bias)))))
}
