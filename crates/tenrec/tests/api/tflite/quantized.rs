use super::writer::{Field::*, *};
use super::{assert_close, create_floats};
use tenrec::{DType, Tensor};

const AVERAGE_POOL_2D: Builtin = (1, 5);
const EMBEDDING_LOOKUP: Builtin = (7, 0);
const PAD: Builtin = (34, 0);
const LEAKY_RELU: Builtin = (98, 75);
const QUANTIZE: Builtin = (114, 0);

fn add_quantized_input(model: &mut TfliteWriter, shape: &[i32], scale: f32, zero_point: i64) -> i32 {
    let input = model.add_input(INT8, shape);
    model.quantize(input, &[scale], zero_point)
}

fn add_quantized_output(model: &mut TfliteWriter, tensor_type: u8, scale: f32, zero_point: i64) -> i32 {
    let output = model.add_output(tensor_type);
    model.quantize(output, &[scale], zero_point)
}

fn run_on_int8(model: &TfliteWriter, elements: &[i8], shape: &[usize]) -> Vec<Vec<i32>> {
    let outputs = model.run(&[&Tensor::from_slice(elements, shape).unwrap()]);
    outputs.iter().map(|output| output.cast(DType::Int32).unwrap().to_vec().unwrap()).collect()
}

#[test]
fn quantization_rounds_and_saturates_in_the_dtype_of_the_file() {
    let mut model = TfliteWriter::new();
    let (x, quantized) = (model.add_input(FLOAT32, &[5]), add_quantized_output(&mut model, UINT8, 0.5, 10));
    model.add_operator(QUANTIZE, &[], &[x], &[quantized]);
    model.add_float_operator(DEQUANTIZE, &[], &[quantized]);
    let outputs = model.run(&[&create_floats(&[-100.0, -0.3, 0.25, 0.75, 1e9], &[5])]);
    assert_eq!((outputs[0].dtype(), outputs[0].to_vec::<u8>().unwrap()), (DType::Uint8, vec![0, 9, 10, 12, 255]));
    assert_close(&outputs[1], &[5], &[-5.0, -0.5, 0.0, 1.0, 122.5]);
}

/// Returns an int8 convolution of a `[1, 1, 2, 1]` image with per-channel weights, followed by an addition.
pub fn create_integer_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let x = add_quantized_input(&mut model, &[1, 1, 2, 1], 0.5, 3);
    let (filter, bias) = (model.add_constant::<i8>(INT8, &[2, 1, 2, 1], &[4, 2, -1, 6]), model.add_ints(&[8, -4]));
    model.quantize(filter, &[0.25, 0.125], 0);
    let [y, sum] = [0.25, 0.5].map(|scale| add_quantized_output(&mut model, INT8, scale, -5));
    model.add_operator(CONV_2D, &[SAME, Int(1), Int(1), RELU6], &[x, filter, bias], &[y]);
    model.add_operator(ADD, &[], &[y, x], &[sum]);
    model
}

#[test]
fn an_integer_convolution_pads_with_the_zero_point_and_clamps_to_its_activation() {
    // The accumulators are [36, 54, 48, -14], and ReLU6 is [0, 24] in units of the output's scale.
    let outputs = run_on_int8(&create_integer_model(), &[5, 13], &[1, 1, 2, 1]);
    assert_eq!(outputs, [[13, 9, 19, -5], [6, 4, 17, 5]]);
}

#[test]
fn ties_round_as_each_operator_of_litert_does() {
    let mut model = TfliteWriter::new();
    let (x, zero) = (add_quantized_input(&mut model, &[1, 1, 4, 1], 1.0, 0), model.add_constant(INT8, &[1], &[0i8]));
    model.quantize(zero, &[1.0], 0);
    let [sum, product, average] = [2.0, 2.0, 1.0].map(|scale| add_quantized_output(&mut model, INT8, scale, 0));
    let one = model.add_constant(INT8, &[1], &[1i8]);
    model.quantize(one, &[1.0], 0);
    model.add_operator(ADD, &[], &[x, zero], &[sum]);
    model.add_operator(MUL, &[], &[x, one], &[product]);
    model.add_operator(AVERAGE_POOL_2D, &[VALID, Int(2), Int(1), Int(2), Int(1)], &[x], &[average]);
    let outputs = run_on_int8(&model, &[-5, 0, 0, 5], &[1, 1, 4, 1]);
    assert_eq!(outputs, [vec![-2, 0, 0, 3], vec![-2, 0, 0, 2], vec![-3, 3]]);
}

#[test]
fn data_movement_keeps_the_stored_integers() {
    let mut model = TfliteWriter::new();
    let (x, paddings) =
        (add_quantized_input(&mut model, &[256], 0.0123, -7), model.add_constant(INT32, &[1, 2], &[1, 0]));
    let padded = add_quantized_output(&mut model, INT8, 0.0123, -7);
    model.add_operator(PAD, &[], &[x, paddings], &[padded]);
    assert_eq!(
        run_on_int8(&model, &Vec::from_iter(-128..=127), &[256])[0],
        Vec::from_iter([-7].into_iter().chain(-128..128))
    );
}

#[test]
fn dynamic_range_quantization_rounds_each_row_of_the_input() {
    let mut model = TfliteWriter::new();
    let (x, weights) = (model.add_input(FLOAT32, &[3, 2]), model.add_constant::<i8>(INT8, &[1, 2], &[2, 0]));
    model.quantize(weights, &[0.5], 0);
    model.add_float_operator(FULLY_CONNECTED, &[], &[x, weights]);
    let outputs = model.run(&[&create_floats(&[10.4, 255.0, -0.1, 63.65, 0.0, 0.0], &[3, 2])]);
    assert_close(&outputs[0], &[3, 1], &[10.0, 0.0, 0.0]);
}

#[test]
fn an_int4_embedding_has_a_scale_for_each_row() {
    let mut model = TfliteWriter::new();
    let (ids, table) = (model.add_input(INT32, &[2]), model.add_constant::<u8>(INT4, &[3, 2], &[0x21, 0x00, 0x8f]));
    model.quantize(table, &[1.0, 2.0, 0.5], 0);
    model.add_float_operator(EMBEDDING_LOOKUP, &[], &[ids, table]);
    assert_close(&model.run(&[&Tensor::new(&[2, 0], &[2]).unwrap()])[0], &[2, 2], &[-0.5, -4.0, 1.0, 2.0]);
}

#[test]
fn leaky_relu_rounds_its_slopes_to_8_fraction_bits() {
    let mut model = TfliteWriter::new();
    let (x, y) = (add_quantized_input(&mut model, &[4], 1.0, 0), add_quantized_output(&mut model, INT8, 1.0, 0));
    model.add_operator(LEAKY_RELU, &[Float(0.1)], &[x], &[y]);
    // The slope is 26 / 256, so -64 gives a tie and -124 gives -12.6.
    assert_eq!(run_on_int8(&model, &[-124, -64, 0, 7], &[4]), [[-13, -6, 0, 7]]);
}

#[test]
fn hard_swish_has_the_fixed_point_results_of_litert() {
    let mut model = TfliteWriter::new();
    let (x, y) = (add_quantized_input(&mut model, &[8], 0.05, -10), add_quantized_output(&mut model, INT8, 0.03, -115));
    model.add_operator(HARD_SWISH, &[], &[x], &[y]);
    // Correct rounding would give 1 more for -64, -40, -28, -4, 8 and 44.
    let outputs = run_on_int8(&model, &[-128, -64, -40, -28, -4, 8, 44, 127], &[8]);
    assert_eq!(outputs, [[-115, -120, -128, -126, -110, -96, -30, 113]]);
}

#[test]
fn a_convolution_has_a_dynamic_range_for_each_pixel_only_if_it_is_pointwise() {
    let mut model = TfliteWriter::new();
    let (x, filter) = (model.add_input(FLOAT32, &[1, 1, 2, 1]), model.add_constant(INT8, &[1; 4], &[1i8]));
    model.quantize(filter, &[1.0], 0);
    for stride in [1, 2] {
        model.add_float_operator(CONV_2D, &[VALID, Int(1), Int(stride)], &[x, filter]);
    }
    let outputs = model.run(&[&create_floats(&[1.25, 255.0], &[1, 1, 2, 1])]);
    assert_close(&outputs[0], &[1, 1, 2, 1], &[1.25, 255.0]);
    assert_close(&outputs[1], &[1, 1, 2, 1], &[1.0, 255.0]);
}
