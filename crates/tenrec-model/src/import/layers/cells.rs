//! Recurrent cells: their weights, and the nodes for one time step.

use super::config::{LayerConfig, add_bias, with_config};
use super::convolution::{ConvWindow, emit_conv};
use super::layer::LayerDef;
use crate::graph::{NodeEmitter, ValueId};
use crate::import::activations::Activation;
use crate::import::json::get_elements;
use tenrec_core::{Result, ensure, unsupported};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, Padding, WindowOptions};

/// The keys of a cell that affect only training or select an implementation.
const TRAINING_KEYS: &[&str] = &["dropout", "recurrent_dropout", "implementation", "unit_forget_bias"];

enum CellKind {
    Simple,
    /// The reset gate applies to the state. The weights are the parts of the recurrent kernel.
    Gru {
        gate_kernel: Value,
        candidate_kernel: Value,
    },
    /// The reset gate applies to the state's product with the recurrent kernel, which has its own bias.
    GruResetAfter {
        recurrent_bias: Option<Value>,
    },
    Lstm,
    /// An LSTM with convolutions in place of matrix products. The options are those of the input's.
    ConvLstm(WindowOptions),
}

/// One cell. Its first state is also its output.
pub struct RecurrentCell {
    kind: CellKind,
    /// The size of the last axis of each state.
    pub unit_count: usize,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Option<Value>,
    activation: Activation,
    gate_activation: Activation,
}

/// Returns the cells of a recurrent layer or cell, in the order that the input passes through them.
pub fn parse_cells(config: &LayerConfig<'_>) -> Result<Vec<RecurrentCell>> {
    let layer = config.layer;
    let parse_nested = |nested: LayerDef<'_>| with_config(&nested, parse_cells);
    match layer.class.trim_end_matches("Cell") {
        "RNN" => {
            // TF.js repeats the config of the cell in that of the layer.
            let cell_keys = layer.config["cell"]["config"].as_object().into_iter().flat_map(|config| config.keys());
            config.ignore(&Vec::from_iter(cell_keys.map(String::as_str).chain(["cell"])));
            if layer.config["cells"].is_array() {
                config.ignore(&[TRAINING_KEYS, &["units", "activation", "recurrent_activation", "use_bias"]].concat());
            }
            parse_nested(layer.parse_wrapped(&layer.config["cell"])?)
        }
        "StackedRNNCells" => {
            config.ignore(&["cells"]);
            let mut cells = Vec::new();
            for (index, json) in get_elements(&layer.config["cells"]).iter().enumerate() {
                // In the path of a weight, TF.js has the index of the cell and Keras has its name.
                let nested = layer.parse_wrapped(json)?.with_weight_path_hint(format!("/RNNCell_{index}/"));
                let name_hint = format!("/{}/", nested.name);
                cells.append(&mut parse_nested(nested.with_weight_path_hint(name_hint))?);
            }
            ensure!(!cells.is_empty(), "expected at least one cell");
            Ok(cells)
        }
        class => Ok(vec![RecurrentCell::parse(config, class)?]),
    }
}

impl RecurrentCell {
    fn parse(config: &LayerConfig<'_>, class: &str) -> Result<RecurrentCell> {
        let gate_count = match class {
            "SimpleRNN" => 1,
            "GRU" => 3,
            "LSTM" | "ConvLSTM2D" => 4,
            _ => return Err(unsupported!("the cell {:?}", config.layer.class)),
        };
        config.ignore(TRAINING_KEYS);
        let window = (class == "ConvLSTM2D").then(|| ConvWindow::parse(config, 2)).transpose()?;
        let unit_count = config.get_positive(if window.is_some() { "filters" } else { "units" })?;
        let width = gate_count * unit_count;
        let get_kernel = |name, input_dim| match &window {
            Some(window) => window.get_filter(config, name, [input_dim, Some(width)]),
            None => config.get_weight(name, &[input_dim, Some(width)]),
        };
        let (kernel, recurrent_kernel) =
            (get_kernel("kernel", None)?, get_kernel("recurrent_kernel", Some(unit_count))?);
        let resets_after = class == "GRU" && config.get_flag("reset_after")?;
        let mut bias = config.get_bias(&[2, width][usize::from(!resets_after)..])?;
        let narrow = |x: &Value, axis, start, len| ops::narrow(config.layer.state.builder, x, axis, start, len);
        let kind = match (class, window) {
            (_, Some(window)) => CellKind::ConvLstm(window.options),
            ("SimpleRNN", _) => CellKind::Simple,
            ("LSTM", _) => CellKind::Lstm,
            _ if resets_after => {
                let get_row = |row| bias.as_ref().map(|bias| narrow(bias, 0, row, 1)).transpose();
                let recurrent_bias = get_row(1)?;
                bias = get_row(0)?;
                CellKind::GruResetAfter { recurrent_bias }
            }
            _ => CellKind::Gru {
                gate_kernel: narrow(&recurrent_kernel, 1, 0, 2 * unit_count)?,
                candidate_kernel: narrow(&recurrent_kernel, 1, 2 * unit_count, unit_count)?,
            },
        };
        let (activation, gate_activation) = (
            config.get_activation("activation", "tanh")?,
            config.get_activation("recurrent_activation", "hard_sigmoid")?,
        );
        Ok(RecurrentCell { kind, unit_count, kernel, recurrent_kernel, bias, activation, gate_activation })
    }

    pub fn state_count(&self) -> usize {
        if matches!(self.kind, CellKind::Lstm | CellKind::ConvLstm(_)) { 2 } else { 1 }
    }

    /// Whether a time step of its input is an image, and not a vector.
    pub fn is_convolutional(&self) -> bool {
        matches!(self.kind, CellKind::ConvLstm(_))
    }

    /// Emits the part of a step that does not depend on the states, so that it can run on all time steps at once.
    pub fn emit_projection(&self, graph: &NodeEmitter<'_>, x: ValueId) -> ValueId {
        let product = match &self.kind {
            CellKind::ConvLstm(options) => emit_conv(graph, x, &self.kernel, options.clone(), 1),
            _ => graph.matmul(x, graph.constant(&self.kernel)),
        };
        add_bias(graph, product, &self.bias)
    }

    /// Returns the next states, from the [projection](RecurrentCell::emit_projection) `x` and the current `states`.
    pub fn emit_step(&self, graph: &NodeEmitter<'_>, x: ValueId, states: &[ValueId]) -> Vec<ValueId> {
        let (state, multiply) = (states[0], |x, kernel| graph.matmul(x, graph.constant(kernel)));
        match &self.kind {
            CellKind::Simple => vec![(self.activation)(graph, graph.add(x, multiply(state, &self.recurrent_kernel)))],
            CellKind::Gru { gate_kernel, candidate_kernel } => {
                let gates = graph.split_last_axis(multiply(state, gate_kernel));
                vec![self.emit_gru_update(graph, x, state, gates, |reset| {
                    multiply(graph.mul(reset, state), candidate_kernel)
                })]
            }
            CellKind::GruResetAfter { recurrent_bias } => {
                let [update, reset, candidate] =
                    graph.split_last_axis(add_bias(graph, multiply(state, &self.recurrent_kernel), recurrent_bias));
                vec![self.emit_gru_update(graph, x, state, [update, reset], |reset| graph.mul(reset, candidate))]
            }
            CellKind::Lstm => {
                self.emit_lstm_update(graph, graph.add(x, multiply(state, &self.recurrent_kernel)), states[1])
            }
            CellKind::ConvLstm(_) => {
                let options = WindowOptions { padding: Padding::Same, ..Default::default() };
                self.emit_lstm_update(
                    graph,
                    graph.add(x, emit_conv(graph, state, &self.recurrent_kernel, options, 1)),
                    states[1],
                )
            }
        }
    }

    /// `state_terms` are the state's contributions to the update and reset gates. `emit_candidate_term` maps the reset
    /// gate to its contribution to the candidate.
    fn emit_gru_update(
        &self,
        graph: &NodeEmitter<'_>,
        x: ValueId,
        state: ValueId,
        state_terms: [ValueId; 2],
        emit_candidate_term: impl Fn(ValueId) -> ValueId,
    ) -> ValueId {
        let input_terms: [ValueId; 3] = graph.split_last_axis(x);
        let [update, reset] =
            [0, 1].map(|gate| (self.gate_activation)(graph, graph.add(input_terms[gate], state_terms[gate])));
        let candidate = (self.activation)(graph, graph.add(input_terms[2], emit_candidate_term(reset)));
        let complement = graph.binary(BinaryOp::Sub, graph.scalar_like(1, update), update);
        graph.add(graph.mul(update, state), graph.mul(complement, candidate))
    }

    /// Returns the next hidden state and cell state. `gates` has the four gates before their activations.
    fn emit_lstm_update(&self, graph: &NodeEmitter<'_>, gates: ValueId, cell_state: ValueId) -> Vec<ValueId> {
        let [input, forget, candidate, output] = graph.split_last_axis(gates);
        let apply_gate = |gate, x| graph.mul((self.gate_activation)(graph, gate), x);
        let cell_state =
            graph.add(apply_gate(forget, cell_state), apply_gate(input, (self.activation)(graph, candidate)));
        vec![apply_gate(output, (self.activation)(graph, cell_state)), cell_state]
    }
}
