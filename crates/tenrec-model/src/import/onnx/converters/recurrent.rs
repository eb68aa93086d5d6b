//! Converts RNN, GRU and LSTM to one scan for each direction. The input is projected for all steps at once.

use super::elementwise::{emit_affine, emit_elu, emit_hard_sigmoid, emit_scaled, emit_thresholded_relu};
use super::layout::{emit_dim, emit_iota};
use crate::graph::{ArrayOp, ControlOp, MathOp, NodeEmitter, ValueId};
use crate::import::activations::find_activation;
use crate::import::onnx::onnx_op::{AttributeType, OnnxOp, list_outputs};
use tenrec_core::{DType, Result, ensure, unsupported};
use tenrec_ops::{BinaryOp, Comparison, SliceEntry, UnaryOp};

/// Emits a gate's activation function.
type GateActivation = Box<dyn Fn(&NodeEmitter<'_>, ValueId) -> ValueId>;

/// Emits an activation function with the parameters alpha and beta.
type ParametricActivation = fn(&NodeEmitter<'_>, ValueId, f64, f64) -> ValueId;

/// The values that a cell reads in one step of one direction.
struct CellStep<'a> {
    graph: &'a NodeEmitter<'a>,
    /// The hidden state and, for an LSTM, the cell state.
    states: &'a [ValueId],
    /// The product of the input and its weights, plus their bias.
    projected: ValueId,
    /// The recurrent weights `[gates * hidden, hidden]`, or the parts that [`Cell::split_weights`] returned.
    weights: &'a [ValueId],
    activations: &'a [GateActivation],
    /// The limit of the magnitude of the argument of each gate's activation.
    clip: Option<f64>,
}

impl CellStep<'_> {
    fn multiply(&self, state: ValueId, weights: ValueId) -> ValueId {
        self.graph.emit(MathOp::MatMul { transposed: [false, true] }, &[state, weights])
    }

    fn activate(&self, index: usize, x: ValueId) -> ValueId {
        self.activations[index](self.graph, self.clip.map_or(x, |limit| self.graph.clip(x, -limit, limit)))
    }

    fn complement(&self, gate: ValueId) -> ValueId {
        self.graph.binary(BinaryOp::Sub, self.graph.scalar_like(1, gate), gate)
    }
}

#[derive(Clone, Copy)]
enum Cell {
    Simple,
    /// With `resets_after_product`, the reset gate multiplies the product of the state and its weights.
    Gru {
        resets_after_product: bool,
    },
    /// With `couples_gates`, the forget gate is the complement of the input gate.
    Lstm {
        couples_gates: bool,
    },
}

pub fn convert_rnn(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    convert_layer(op, Cell::Simple, &["Tanh"], get_weights(op)?)
}

pub fn convert_gru(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    convert_layer(
        op,
        Cell::Gru { resets_after_product: op.get_flag("linear_before_reset", false)? },
        &["Sigmoid", "Tanh"],
        get_weights(op)?,
    )
}

pub fn convert_lstm(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    emit_lstm(op, get_weights(op)?)
}

/// Converts an LSTM with the given input and recurrent `weights`.
pub fn emit_lstm(op: &OnnxOp<'_>, weights: [ValueId; 2]) -> Result<Vec<ValueId>> {
    let cell = Cell::Lstm { couples_gates: op.get_flag("input_forget", false)? };
    convert_layer(op, cell, &["Sigmoid", "Tanh", "Tanh"], weights)
}

fn get_weights(op: &OnnxOp<'_>) -> Result<[ValueId; 2]> {
    Ok([op.input(1)?, op.input(2)?])
}

impl Cell {
    fn state_count(self) -> usize {
        if matches!(self, Cell::Lstm { .. }) { 2 } else { 1 }
    }

    /// Returns [`CellStep::weights`] for `direction`. A GRU has the weights of its two gates, those of its candidate,
    /// and the candidate's optional `recurrent_bias`. An LSTM also has its optional three peepholes.
    fn split_weights(
        self,
        op: &OnnxOp<'_>,
        weights: ValueId,
        direction: usize,
        recurrent_bias: Option<ValueId>,
    ) -> Result<Vec<ValueId>> {
        let weights = emit_entry(op, weights, direction);
        let split_gates = |x| list_outputs(op.emit(ArrayOp::SplitEvenly { count: 3 }, &[x, op.ints(&[0])]), 3);
        Ok(match self {
            Cell::Simple => vec![weights],
            Cell::Gru { .. } => {
                let parts = split_gates(weights);
                [op.concat(&parts[..2], 0), parts[2]]
                    .into_iter()
                    .chain(recurrent_bias.map(|x| split_gates(x)[2]))
                    .collect()
            }
            Cell::Lstm { .. } => {
                let peepholes = op.optional_input(7).map(|x| split_gates(emit_entry(op, x, direction)));
                [weights].into_iter().chain(peepholes.into_iter().flatten()).collect()
            }
        })
    }

    /// Returns the part of `recurrent_bias` that can be added to the projected input.
    fn get_hoisted_bias(self, op: &OnnxOp<'_>, recurrent_bias: ValueId) -> ValueId {
        let Cell::Gru { .. } = self else { return recurrent_bias };
        let [update, reset, candidate] = op.split_last_axis(recurrent_bias);
        op.concat(&[update, reset, op.emit(ArrayOp::ZerosLike, &[candidate])], 0)
    }

    /// Emits one step, and returns the new states.
    fn emit_step(self, step: &CellStep<'_>) -> Vec<ValueId> {
        let (graph, hidden) = (step.graph, step.states[0]);
        let product = step.multiply(hidden, step.weights[0]);
        match self {
            Cell::Simple => vec![step.activate(0, graph.add(product, step.projected))],
            Cell::Gru { resets_after_product } => {
                let (inputs, products) =
                    (graph.split_last_axis::<3>(step.projected), graph.split_last_axis::<2>(product));
                let [update, reset] = [0, 1].map(|gate| step.activate(0, graph.add(inputs[gate], products[gate])));
                let project = |x| {
                    step.weights[2..].iter().fold(step.multiply(x, step.weights[1]), |sum, &bias| graph.add(sum, bias))
                };
                let recurrent = if resets_after_product {
                    graph.mul(reset, project(hidden))
                } else {
                    project(graph.mul(reset, hidden))
                };
                let candidate = step.activate(1, graph.add(inputs[2], recurrent));
                vec![graph.add(graph.mul(step.complement(update), candidate), graph.mul(update, hidden))]
            }
            Cell::Lstm { couples_gates } => {
                // The order of the gates, and of their peepholes, is input, output and forget.
                let gates = graph.split_last_axis::<4>(graph.add(product, step.projected));
                let emit_gate = |index: usize, cell| {
                    let peephole = step.weights.get(1 + index).map(|&weights| graph.mul(weights, cell));
                    step.activate(0, peephole.map_or(gates[index], |term| graph.add(gates[index], term)))
                };
                let input = emit_gate(0, step.states[1]);
                let forget = if couples_gates { step.complement(input) } else { emit_gate(2, step.states[1]) };
                let cell = graph.add(graph.mul(forget, step.states[1]), graph.mul(input, step.activate(1, gates[3])));
                vec![graph.mul(emit_gate(1, cell), step.activations[2](graph, cell)), cell]
            }
        }
    }
}

/// Emits `x[index]`.
fn emit_entry(graph: &NodeEmitter<'_>, x: ValueId, index: usize) -> ValueId {
    graph.emit(ArrayOp::StaticSlice([SliceEntry::Index(index as i64)].into()), &[x])
}

/// Returns the activations of all directions. Each function that has parameters takes the next alpha and beta.
fn parse_activations(op: &OnnxOp<'_>, defaults: &[&str], direction_count: usize) -> Result<Vec<GateActivation>> {
    let names = match op.find_attribute("activations", AttributeType::Strings)? {
        Some(attribute) => Vec::from_iter(attribute.strings.iter().map(|name| String::from_utf8_lossy(name))),
        None => defaults.repeat(direction_count).into_iter().map(Into::into).collect(),
    };
    let expected = defaults.len() * direction_count;
    ensure!(names.len() >= expected, "expected {expected} activations, got {names:?}");
    let mut parameters =
        [op.get_floats("activation_alpha")?, op.get_floats("activation_beta")?].map(|x| x.unwrap_or_default().iter());
    let mut next = |index: usize, default: f64| parameters[index].next().map_or(default, |&value| value.into());
    let parse = |name: &str| -> Result<GateActivation> {
        let name = name.to_ascii_lowercase();
        let (emit, alpha, beta): (ParametricActivation, f64, f64) = match &name[..] {
            "affine" => (emit_affine, next(0, 1.0), next(1, 0.0)),
            "hardsigmoid" => (emit_hard_sigmoid, next(0, 0.2), next(1, 0.5)),
            "scaledtanh" => (
                |graph, x, alpha, beta| {
                    emit_scaled(graph, graph.unary(UnaryOp::Tanh, emit_scaled(graph, x, beta)), alpha)
                },
                next(0, 1.0),
                next(1, 1.0),
            ),
            "leakyrelu" => (|graph, x, alpha, _| graph.binary_scalar(BinaryOp::Prelu, x, alpha), next(0, 0.01), 0.0),
            "thresholdedrelu" => (|graph, x, alpha, _| emit_thresholded_relu(graph, x, alpha), next(0, 1.0), 0.0),
            "elu" => (|graph, x, alpha, _| emit_elu(graph, x, alpha), next(0, 1.0), 0.0),
            _ => return Ok(Box::new(find_activation(&name).ok_or_else(|| unsupported!("activation {name:?}"))?)),
        };
        Ok(Box::new(move |graph, x| emit(graph, x, alpha, beta)))
    };
    names.iter().map(|name| &name[..]).map(parse).collect()
}

/// The inputs of a layer with the time or the direction on axis 0.
struct LayerInputs {
    cell: Cell,
    /// `[steps, batch, features]`.
    x: ValueId,
    /// The `[directions, gates * hidden, features]` input weights, and the recurrent ones.
    weights: [ValueId; 2],
    /// The bool `[steps, batch, 1]` that is true within each sequence's length, if they have lengths.
    mask: Option<ValueId>,
    /// Each is `[directions, batch, hidden]`.
    initial_states: Vec<Option<ValueId>>,
    clip: Option<f64>,
}

fn convert_layer(
    op: &OnnxOp<'_>,
    cell: Cell,
    default_activations: &[&str],
    weights: [ValueId; 2],
) -> Result<Vec<ValueId>> {
    let directions: &[bool] = op.get_choice(
        "direction",
        &[("forward", &[false][..]), ("reverse", &[true]), ("bidirectional", &[false, true])],
    )?;
    let activations = parse_activations(op, default_activations, directions.len())?;
    let is_batch_first = op.get_flag("layout", false)?;
    let move_batch = |x, from, to| if is_batch_first { op.move_axis(x, from, to) } else { x };
    let hidden_size = op.find_size("hidden_size")?;
    op.emit(ArrayOp::EnsureShape(Some(vec![Some(directions.len()), None, hidden_size]).into()), &[weights[1]]);
    let x = move_batch(op.input(0)?, 0, 1);
    let mask = op.optional_input(4).map(|lengths| {
        let steps = op.expand_dims(emit_iota(op, emit_dim(op, x, 0)), -1);
        op.expand_dims(op.compare(Comparison::Less, op.cast(steps, DType::Int32), lengths), -1)
    });
    let initial_states =
        (5..5 + cell.state_count()).map(|index| Some(move_batch(op.optional_input(index)?, 0, 1))).collect();
    let layer = LayerInputs { cell, x, weights, mask, initial_states, clip: op.find_float("clip")? };
    let emit = |(index, activations)| emit_direction(op, &layer, index, directions[index], activations);
    let results = activations.chunks(default_activations.len()).take(directions.len()).enumerate().map(emit);
    let results = results.collect::<Result<Vec<_>>>()?;
    let stack_directions = |index: usize| {
        let (parts, axis) = (Vec::from_iter(results.iter().map(|outputs| outputs[index])), i64::from(index == 0));
        move_batch(op.emit(ArrayOp::Stack { axis, ignores_unit_dims: false }, &parts), axis + 1, 0)
    };
    Ok((0..=cell.state_count()).map(stack_directions).collect())
}

/// Returns the `[steps, batch, hidden]` outputs of one direction, followed by its final states.
fn emit_direction(
    op: &OnnxOp<'_>,
    layer: &LayerInputs,
    direction: usize,
    is_reversed: bool,
    activations: &[GateActivation],
) -> Result<Vec<ValueId>> {
    let LayerInputs { cell, x, weights: [input_weights, recurrent_weights], mask, clip, .. } = *layer;
    let biases = op.optional_input(3).map(|biases| op.split_last_axis::<2>(emit_entry(op, biases, direction)));
    let product = op.emit(MathOp::MatMul { transposed: [false, true] }, &[x, emit_entry(op, input_weights, direction)]);
    let projected = biases
        .map_or(product, |[input, recurrent]| op.add(product, op.add(input, cell.get_hoisted_bias(op, recurrent))));
    let weights = cell.split_weights(op, recurrent_weights, direction, biases.map(|[_, recurrent]| recurrent))?;
    let state_shape = op.concat(&[op.slice_shape(x, 1, Some(2)), op.slice_shape(recurrent_weights, 2, None)], 0);
    let zeros = op.emit(ArrayOp::BroadcastTo, &[op.scalar_like(0, x), state_shape]);
    let states = layer.initial_states.iter().map(|state| state.map_or(zeros, |state| emit_entry(op, state, direction)));
    let inputs = Vec::from_iter(states.chain(weights.iter().copied()).chain([projected]).chain(mask));
    let (state_count, carried_count) = (cell.state_count(), cell.state_count() + weights.len());
    let body = op.build_graph(inputs.len(), |graph, inputs| {
        let (states, weights, mask) =
            (&inputs[..state_count], &inputs[state_count..carried_count], inputs.get(carried_count + 1));
        let updated =
            cell.emit_step(&CellStep { graph, states, projected: inputs[carried_count], weights, activations, clip });
        let apply_mask = |new, old| mask.map_or(new, |&mask| graph.select(mask, new, old));
        let output = mask.map_or(updated[0], |_| apply_mask(updated[0], graph.scalar_like(0, updated[0])));
        let states = updated.iter().zip(states).map(|(&new, &old)| apply_mask(new, old));
        Ok(states.chain(weights.iter().copied()).chain([output]).collect())
    })?;
    let scan = ControlOp::Scan { state_count: carried_count, axis: 0, is_reversed };
    let first = op.emit_with_subgraphs(scan.into(), &inputs, vec![body]);
    // The scan stacks its outputs in iteration order.
    let outputs = first.with_output(carried_count);
    let outputs = if is_reversed { op.emit(ArrayOp::Reverse, &[outputs, op.ints(&[0])]) } else { outputs };
    Ok([outputs].into_iter().chain(list_outputs(first, state_count)).collect())
}
