use super::writer::{Field::*, *};
use super::{assert_close, create_floats};

const SVDF: Builtin = (27, 6);
const UNIDIRECTIONAL_SEQUENCE_LSTM: Builtin = (44, 71);
const BIDIRECTIONAL_SEQUENCE_RNN: Builtin = (46, 70);

/// The weights of an LSTM of one unit in the order of its inputs: 4 for the input, 4 recurrent, 3 peepholes, 4 biases,
/// and a projection with its bias.
const LSTM_WEIGHTS: [f32; 17] =
    [0.5, -0.3, 0.9, 0.2, 0.1, 0.4, -0.6, 0.7, 0.3, -0.2, 0.8, 0.1, 1.0, -0.1, 0.2, 1.5, 0.05];
const CELL_CLIP: f32 = 0.8;

/// Returns an LSTM of [`LSTM_WEIGHTS`] for sequences of 2 steps. With `couples_gates`, it has no input gate.
pub fn create_lstm_model(couples_gates: bool) -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let mut inputs = vec![model.add_input(FLOAT32, &[1, 2, 1])];
    for (index, weight) in LSTM_WEIGHTS.into_iter().enumerate() {
        let shape = if index < 8 || index == 15 { &[1, 1][..] } else { &[1] };
        inputs.push(if couples_gates && [0, 4, 8, 11].contains(&index) {
            -1
        } else {
            model.add_floats(shape, &[weight])
        });
    }
    inputs.extend([model.add_variable(&[1, 1]), model.add_variable(&[1, 1])]);
    model.add_float_operator(UNIDIRECTIONAL_SEQUENCE_LSTM, &[TANH, Float(CELL_CLIP)], &inputs);
    model
}

#[test]
fn an_lstm_continues_from_the_state_of_the_previous_run() {
    let (weights, sigmoid) = (LSTM_WEIGHTS, |x: f32| 1.0 / (1.0 + (-x).exp()));
    for couples_gates in [false, true] {
        let (model, mut output, mut cell) = (create_lstm_model(couples_gates).load(), 0.0, 0.0);
        for sequence in [[1.0, 3.0], [2.0, -1.0], [0.5, 4.0]] {
            let expected = sequence.map(|x: f32| {
                let sums = [0, 1, 2, 3].map(|gate| weights[gate] * x + weights[4 + gate] * output + weights[11 + gate]);
                let forget = sigmoid(sums[1] + weights[9] * cell);
                let input = if couples_gates { 1.0 - forget } else { sigmoid(sums[0] + weights[8] * cell) };
                cell = (forget * cell + input * sums[2].tanh()).clamp(-CELL_CLIP, CELL_CLIP);
                output = sigmoid(sums[3] + weights[10] * cell) * cell.tanh() * weights[15] + weights[16];
                output
            });
            assert_close(&model.run(&[&create_floats(&sequence, &[1, 2, 1])]).unwrap()[0], &[1, 2, 1], &expected);
        }
    }
}

#[test]
fn a_bidirectional_rnn_aligns_its_backward_outputs_with_the_input() {
    let mut model = TfliteWriter::new();
    let (x, one, bias) =
        (model.add_input(FLOAT32, &[3, 1, 1]), model.add_floats(&[1, 1], &[1.0]), model.add_floats(&[1], &[0.0]));
    let [forward, backward] = [(); 2].map(|()| model.add_variable(&[1, 1]));
    let inputs = [x, one, one, bias, forward, one, one, bias, backward, -1, -1, -1];
    model.add_float_operator(BIDIRECTIONAL_SEQUENCE_RNN, &[Byte(1), RELU, Byte(1)], &inputs);
    let outputs = model.run(&[&create_floats(&[1.0, 2.0, 4.0], &[3, 1, 1])]);
    assert_close(&outputs[0], &[3, 1, 2], &[1.0, 7.0, 3.0, 6.0, 7.0, 4.0]);
}

#[test]
fn svdf_filters_the_history_of_its_runs() {
    let mut model = TfliteWriter::new();
    let (x, features) = (model.add_input(FLOAT32, &[1, 1]), model.add_floats(&[2, 1], &[1.0, 100.0]));
    let inputs = [x, features, model.add_floats(&[2, 2], &[10.0, 1.0, 0.0, 1.0]), -1, model.add_variable(&[1, 4])];
    model.add_float_operator(SVDF, &[Int(2)], &inputs);
    let model = model.load();
    for (x, expected) in [(1.0, 101.0), (2.0, 212.0), (3.0, 323.0)] {
        assert_close(&model.run(&[&create_floats(&[x], &[1, 1])]).unwrap()[0], &[1, 1], &[expected]);
    }
}
