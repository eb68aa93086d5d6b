//! Converts the layers that run cells over time, in one direction or both.

use super::cells::{RecurrentCell, parse_cells};
use super::config::{LayerCall, LayerConfig, LayerConverter, with_config};
use super::layer::{LayerDef, LayerTensor};
use crate::graph::{ArrayOp, ControlOp, MathOp, NodeEmitter, ResourceOp, ValueId};
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_ops::{BinaryOp, Reduction};

pub fn find_converter(class: &str) -> Option<LayerConverter> {
    match class {
        "SimpleRNN" | "GRU" | "LSTM" | "ConvLSTM2D" | "RNN" => {
            Some(|call| RecurrentLayer::parse(call.config)?.emit(call, call.inputs))
        }
        "Bidirectional" => Some(convert_bidirectional),
        _ => None,
    }
}

/// Applies `emit_body` to all time steps of `x`, which has the shape `[batch, time, ...]`, as one batch.
pub fn apply_to_time_steps(
    graph: &NodeEmitter<'_>,
    x: ValueId,
    emit_body: impl FnOnce(ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    let y = emit_body(graph.emit(ArrayOp::MergeLeadingDims, &[x]))?;
    Ok(graph.emit(ArrayOp::SplitLeadingDim, &[y, x]))
}

struct RecurrentLayer {
    cells: Vec<RecurrentCell>,
    dtype: DType,
    is_reversed: bool,
    returns_sequence: bool,
    returns_states: bool,
    /// Whether the output is zero at a masked time step. Otherwise it repeats the previous output.
    zeroes_masked_outputs: bool,
    /// Whether the output is zero before the first time step that is not masked. Otherwise it is the initial state.
    starts_output_at_zero: bool,
    /// Whether each time step is an image with its channels first.
    has_channels_first: bool,
    /// The prefix of the names of the variables that carry the states between runs, if the layer is stateful.
    variable_prefix: Option<String>,
}

impl RecurrentLayer {
    fn parse(config: &LayerConfig<'_>) -> Result<RecurrentLayer> {
        // The first only selects an implementation, and the others only declare the shape of the input.
        config.ignore(&["unroll", "input_dim", "input_length"]);
        Ok(RecurrentLayer {
            cells: parse_cells(config)?,
            dtype: config.dtype,
            is_reversed: config.get_flag("go_backwards")?,
            returns_sequence: config.get_flag("return_sequences")?,
            returns_states: config.get_flag("return_state")?,
            zeroes_masked_outputs: config.get_flag("zero_output_for_mask")?,
            starts_output_at_zero: config.layer.is_extension,
            has_channels_first: config.has_channels_first()?,
            variable_prefix: config.get_flag("stateful")?.then(|| config.layer.scope.create_key()),
        })
    }

    /// Returns the layer's outputs. `inputs` are the sequence and, optionally, the initial states.
    fn emit(&self, graph: &NodeEmitter<'_>, inputs: &[LayerTensor]) -> Result<Vec<LayerTensor>> {
        let (&LayerTensor { value: x, mask }, given_states) =
            inputs.split_first().ok_or_else(|| invalid!("expected an input"))?;
        let move_channels = |x, from, to| if self.has_channels_first { graph.move_axis(x, from, to) } else { x };
        let (x, first_cell) = (move_channels(graph.cast(x, self.dtype), 2, -1), &self.cells[0]);
        let projected = apply_to_time_steps(graph, x, |x| Ok(first_cell.emit_projection(graph, x)))?;
        let given_states =
            Vec::from_iter(given_states.iter().map(|state| move_channels(graph.cast(state.value, self.dtype), 1, -1)));
        let mut scan_inputs = self.emit_initial_states(graph, projected, &given_states)?;
        let state_count = scan_inputs.len();
        let mask_dims = if first_cell.is_convolutional() { &[1, 1, 1][..] } else { &[1] };
        scan_inputs.extend(
            [projected].into_iter().chain(mask.map(|mask| graph.reshape_from_axis(mask, 2, graph.ints(mask_dims)))),
        );
        let body = graph.build_graph(scan_inputs.len(), |graph, inputs| {
            Ok(self.emit_step(graph, &inputs[..state_count], inputs[state_count], inputs.get(state_count + 1).copied()))
        })?;
        let scan = ControlOp::Scan { state_count, axis: 1, is_reversed: self.is_reversed };
        let results = graph.emit_with_subgraphs(scan.into(), &scan_inputs, vec![body]);
        let final_states = Vec::from_iter((0..state_count).map(|index| results.with_output(index)));
        for (index, &state) in final_states.iter().enumerate() {
            if let Some(variable) = self.emit_variable(graph, index) {
                graph.emit(ResourceOp::AssignLazily, &[variable, state]);
            }
        }
        let convert_state = |&state: &ValueId| LayerTensor::unmasked(move_channels(state, -1, 1));
        let output = match self.returns_sequence {
            true => LayerTensor { value: move_channels(results.with_output(state_count), -1, 2), mask },
            false => convert_state(&final_states[0]),
        };
        let output = match mask.filter(|_| self.starts_output_at_zero) {
            Some(mask) => LayerTensor { value: self.emit_leading_zeros(graph, output.value, mask), ..output },
            None => output,
        };
        Ok([output].into_iter().chain(final_states.iter().filter(|_| self.returns_states).map(convert_state)).collect())
    }

    /// Zeroes `output` until the first time step that `mask` keeps.
    fn emit_leading_zeros(&self, graph: &NodeEmitter<'_>, output: ValueId, mask: ValueId) -> ValueId {
        let has_started = if self.returns_sequence {
            let mask = if self.is_reversed { graph.emit(ArrayOp::Reverse, &[mask, graph.ints(&[1])]) } else { mask };
            let cumsum = MathOp::Accumulate { is_product: false, options: Default::default() };
            graph.cast(graph.emit(cumsum, &[graph.cast(mask, DType::Int32), graph.ints(&[1])]), DType::Bool)
        } else {
            graph.reduce(Reduction::Any, mask, &[1], false)
        };
        graph.select(graph.expand_dims(has_started, -1), output, graph.scalar_like(0, output))
    }

    /// Emits the variable for state `index`, if the layer is stateful.
    fn emit_variable(&self, graph: &NodeEmitter<'_>, index: usize) -> Option<ValueId> {
        Some(graph.emit(ResourceOp::Handle(format!("{}/{index}", self.variable_prefix.as_ref()?).into()), &[]))
    }

    /// Returns `given_states`, or else the states of the previous run, or else zeros. As in TF.js, the states of the
    /// last cell are first.
    fn emit_initial_states(
        &self,
        graph: &NodeEmitter<'_>,
        projected: ValueId,
        given_states: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let unit_counts =
            Vec::from_iter(self.cells.iter().rev().flat_map(|cell| vec![cell.unit_count; cell.state_count()]));
        let (expected, actual) = (unit_counts.len(), given_states.len());
        ensure!(actual == 0 || actual == expected, "expected 0 or {expected} initial states, got {actual}");
        let leading_dims = [graph.slice_shape(projected, 0, Some(1)), graph.slice_shape(projected, 2, Some(-1))];
        let emit_state = |(index, unit_count): (usize, usize)| {
            let shape = graph.concat(&[leading_dims[0], leading_dims[1], graph.ints(&[unit_count as i64])], 0);
            let state = given_states.get(index).copied().unwrap_or_else(|| {
                let zeros = graph.emit(ArrayOp::Zeros(self.dtype), &[shape]);
                self.emit_variable(graph, index)
                    .map_or(zeros, |variable| graph.emit(ResourceOp::Read, &[variable, zeros]))
            });
            graph.emit(ArrayOp::EnsureShape(Box::new(None)), &[state, shape])
        };
        Ok(unit_counts.into_iter().enumerate().map(emit_state).collect())
    }

    /// Returns the next states and, if the layer returns a sequence, the output. `projected` is for the first cell.
    fn emit_step(
        &self,
        graph: &NodeEmitter<'_>,
        states: &[ValueId],
        projected: ValueId,
        mask: Option<ValueId>,
    ) -> Vec<ValueId> {
        let (mut results, mut remaining_states) = (Vec::new(), states);
        for cell in &self.cells {
            let own_states;
            (remaining_states, own_states) = remaining_states.split_at(remaining_states.len() - cell.state_count());
            let x = results.first().map_or(projected, |&output| cell.emit_projection(graph, output));
            results = [cell.emit_step(graph, x, own_states), results].concat();
        }
        if let Some(mask) = mask {
            results.iter_mut().zip(states).for_each(|(next, &previous)| *next = graph.select(mask, *next, previous));
        }
        let (output, zeroing_mask) = (results[0], mask.filter(|_| self.zeroes_masked_outputs));
        let emit_output =
            || zeroing_mask.map_or(output, |mask| graph.select(mask, output, graph.scalar_like(0, output)));
        results.extend(self.returns_sequence.then(emit_output));
        results
    }
}

fn convert_bidirectional(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (config, layer) = (call.config, call.config.layer);
    config.ignore(&["layer", "backward_layer"]);
    let own_backward = layer.config.get("backward_layer").filter(|json| json.is_object());
    let parse_direction = |json, hint: &str| {
        let direction: LayerDef<'_> = layer.parse_wrapped(json)?.with_weight_path_hint(hint.into());
        with_config(&direction, RecurrentLayer::parse)
    };
    let forward = parse_direction(&layer.config["layer"], "/forward_")?;
    let mut backward = parse_direction(own_backward.unwrap_or(&layer.config["layer"]), "/backward_")?;
    backward.is_reversed ^= own_backward.is_none();
    let (&x, states) = call.inputs.split_first().ok_or_else(|| invalid!("expected an input"))?;
    let (forward_states, backward_states) = states.split_at(states.len() / 2);
    let forward_outputs = forward.emit(call, &[&[x], forward_states].concat())?;
    let backward_outputs = backward.emit(call, &[&[x], backward_states].concat())?;
    let (a, b) = (forward_outputs[0].value, backward_outputs[0].value);
    let b = if forward.returns_sequence { call.emit(ArrayOp::Reverse, &[b, call.ints(&[1])]) } else { b };
    let merged = merge_directions(call, a, b)?.into_iter().map(|value| LayerTensor { value, ..forward_outputs[0] });
    Ok(merged.chain(forward_outputs[1..].iter().chain(&backward_outputs[1..]).copied()).collect())
}

/// Combines the outputs `a` and `b` of the two directions. An explicit null for `merge_mode` returns both.
fn merge_directions(call: &LayerCall<'_>, a: ValueId, b: ValueId) -> Result<Vec<ValueId>> {
    if call.config.layer.config.get("merge_mode").is_some_and(|mode| mode.is_null()) {
        return Ok(vec![a, b]);
    }
    let modes: [(&str, &dyn Fn() -> ValueId); 4] = [
        ("concat", &|| call.concat(&[a, b], -1)),
        ("sum", &|| call.add(a, b)),
        ("mul", &|| call.mul(a, b)),
        ("ave", &|| call.binary_scalar(BinaryOp::Mul, call.add(a, b), 0.5)),
    ];
    Ok(vec![call.config.get_choice("merge_mode", &modes)?()])
}
