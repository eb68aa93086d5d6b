use super::writer::{Field::*, *};
use super::{assert_close, create_floats};
use tenrec::{DType, Tensor};

const DEPTHWISE_CONV_2D: Builtin = (4, 2);
const MAX_POOL_2D: Builtin = (17, 5);
const RESHAPE: Builtin = (22, 17);
const SOFTMAX: Builtin = (25, 9);
const STRIDED_SLICE: Builtin = (45, 32);
const SPLIT: Builtin = (49, 35);
const ARG_MAX: Builtin = (56, 40);
const TRANSPOSE_CONV: Builtin = (67, 49);
const BATCH_MATMUL: Builtin = (126, 101);
const RFFT2D: Builtin = (131, 0);
const REAL: Builtin = (134, 0);
const GELU: Builtin = (150, 116);

fn create_range(shape: &[usize]) -> Tensor {
    create_floats(&Vec::from_iter((1..=shape.iter().product()).map(|value: usize| value as f32)), shape)
}

/// Returns a model with one operator of each kind of window, on a `[1, 2, 3, 1]` image.
pub fn create_window_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let x = model.add_input(FLOAT32, &[1, 2, 3, 1]);
    let (filter, bias) = (model.add_floats(&[2, 1, 2, 1], &[1.0, 1.0, 1.0, -1.0]), model.add_floats(&[2], &[0.0, 1.5]));
    model.add_float_operator(CONV_2D, &[VALID, Int(1), Int(1), RELU6, Int(2)], &[x, filter, bias]);
    let depthwise_filter = model.add_floats(&[1, 2, 1, 2], &[1.0, 10.0, 2.0, 0.0]);
    model.add_float_operator(DEPTHWISE_CONV_2D, &[SAME, Int(2), Int(1), Int(2)], &[x, depthwise_filter, -1]);
    model.add_float_operator(MAX_POOL_2D, &[SAME, Int(2), Int(1), Int(2), Int(1)], &[x]);
    let shape = model.add_ints(&[1, 2, 4, 2]);
    model.add_float_operator(TRANSPOSE_CONV, &[VALID, Int(1), Int(1), RELU], &[shape, filter, x]);
    model
}

#[test]
fn windows_follow_their_layouts_and_options() {
    let outputs = create_window_model().run(&[&create_range(&[1, 2, 3, 1])]);
    assert_close(&outputs[0], &[1, 2, 1, 2], &[4.0, 0.0, 6.0, 0.0]);
    assert_close(&outputs[1], &[1, 2, 2, 2], &[9.0, 10.0, 15.0, 30.0, 4.0, 40.0, 6.0, 60.0]);
    assert_close(&outputs[2], &[1, 2, 2, 1], &[2.0, 3.0, 5.0, 6.0]);
    let transposed = [1, 1, 3, 1, 5, 1, 3, 0, 4, 4, 9, 1, 11, 1, 6, 0];
    assert_close(&outputs[3], &[1, 2, 4, 2], &transposed.map(|value| value as f32));
}

#[test]
fn matrix_products_flatten_or_keep_their_dimensions() {
    let mut model = TfliteWriter::new();
    let (x, weights) = (model.add_input(FLOAT32, &[1, 2, 2]), model.add_floats(&[1, 2], &[1.0, 10.0]));
    let wide_weights = model.add_floats(&[1, 4], &[1.0; 4]);
    model.add_float_operator(FULLY_CONNECTED, &[], &[x, weights, -1]);
    model.add_float_operator(FULLY_CONNECTED, &[Absent, Absent, Byte(1)], &[x, weights]);
    model.add_float_operator(FULLY_CONNECTED, &[], &[x, wide_weights]);
    model.add_float_operator(BATCH_MATMUL, &[Byte(1), Byte(1)], &[x, weights]);
    let outputs = model.run(&[&create_range(&[1, 2, 2])]);
    assert_close(&outputs[0], &[2, 1], &[21.0, 43.0]);
    assert_close(&outputs[1], &[1, 2, 1], &[21.0, 43.0]);
    assert_close(&outputs[2], &[1, 1], &[10.0]);
    assert_close(&outputs[3], &[1, 2, 1], &[31.0, 42.0]);
}

#[test]
fn activations_use_their_options() {
    let mut model = TfliteWriter::new();
    let x = model.add_input(FLOAT32, &[2]);
    model.add_float_operator(SOFTMAX, &[Float(3f32.ln() / 2.0)], &[x]);
    model.add_float_operator(HARD_SWISH, &[], &[x]);
    model.add_float_operator(GELU, &[], &[x]);
    model.add_float_operator(GELU, &[Byte(1)], &[x]);
    let outputs = model.run(&[&create_floats(&[-1.0, 1.0], &[2])]);
    assert_close(&outputs[0], &[2], &[0.25, 0.75]);
    assert_close(&outputs[1], &[2], &[-1.0 / 3.0, 2.0 / 3.0]);
    assert_close(&outputs[2], &[2], &[-0.158655, 0.841345]);
    assert_close(&outputs[3], &[2], &[-0.158808, 0.841192]);
}

#[test]
fn data_movement_takes_options_or_inputs() {
    let mut model = TfliteWriter::new();
    let x = model.add_input(FLOAT32, &[1, 4]);
    let [shape, begin, lengths, strides] = [[4, 1], [0, 1], [1, 2], [1, 1]].map(|values| model.add_ints(&values));
    model.add_float_operator(RESHAPE, &[Ints(vec![2, -1])], &[x]);
    model.add_float_operator(RESHAPE, &[Ints(vec![2, -1])], &[x, shape]);
    model.add_float_operator(
        STRIDED_SLICE,
        &[Absent, Absent, Absent, Absent, Int(1), Byte(1)],
        &[x, begin, lengths, strides],
    );
    let (axis, [first, second, index]) =
        (model.add_ints(&[-1]), [FLOAT32, FLOAT32, INT64].map(|code| model.add_output(code)));
    model.add_operator(SPLIT, &[Int(2)], &[axis, x], &[first, second]);
    model.add_operator(ARG_MAX, &[Byte(INT64)], &[x, axis], &[index]);
    let outputs = model.run(&[&create_range(&[1, 4])]);
    assert_eq!([outputs[0].shape(), outputs[1].shape()], [[2, 2], [4, 1]]);
    assert_close(&outputs[2], &[2], &[2.0, 3.0]);
    assert_close(&outputs[4], &[1, 2], &[3.0, 4.0]);
    assert_eq!((outputs[5].dtype(), outputs[5].to_vec::<i64>().unwrap()), (DType::Int64, vec![3]));
}

#[test]
fn rfft2d_pads_and_truncates_to_its_lengths() {
    let mut model = TfliteWriter::new();
    let (x, spectrum) = (model.add_input(FLOAT32, &[1, 2, 3]), model.add_tensor(COMPLEX64, &[]));
    let lengths = model.add_ints(&[4, 2]);
    model.add_operator(RFFT2D, &[], &[x, lengths], &[spectrum]);
    model.add_float_operator(REAL, &[], &[spectrum]);
    assert_close(
        &model.run(&[&create_range(&[1, 2, 3])])[0],
        &[1, 4, 2],
        &[12.0, -2.0, 3.0, -1.0, -6.0, 0.0, 3.0, -1.0],
    );
}
