use super::writer::{Field::*, *};
use super::{assert_close, create_floats};

fn encode_struct(fields: &[i32]) -> Vec<u8> {
    bytemuck::cast_slice(fields).into()
}

/// Returns a model of scores for 3 boxes, of which the first two overlap, and for the background and 2 classes.
pub fn create_detection_model(uses_regular_nms: bool) -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let encodings =
        model.add_floats(&[1, 3, 4], &[[0.0; 4], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 5.0 * 2f32.ln(), 0.0]].concat());
    let anchors =
        model.add_floats(&[3, 4], &[[0.5, 0.5, 1.0, 1.0], [0.5, 0.5, 1.0, 1.0], [5.0, 5.0, 1.0, 2.0]].concat());
    let inputs = [encodings, model.add_input(FLOAT32, &[1, 3, 3]), anchors];
    let options = encode_flexbuffer_map(&[
        ("h_scale", Float(5.0)),
        ("max_classes_per_detection", Int(1)),
        ("max_detections", Int(4)),
        ("nms_iou_threshold", Float(0.5)),
        ("nms_score_threshold", Float(0.25)),
        ("num_classes", Int(2)),
        ("use_regular_nms", Byte(uses_regular_nms.into())),
        ("w_scale", Float(5.0)),
        ("x_scale", Float(10.0)),
        ("y_scale", Float(20.0)),
    ]);
    model.add_custom_operator::<4>(("TFLite_Detection_PostProcess", 1), options, &inputs);
    model
}

#[test]
fn detection_postprocessing_suppresses_across_or_within_classes() {
    let scores = create_floats(&[1.0, 0.8, 0.1, 1.0, 0.2, 0.9, 1.0, 0.25, 0.0], &[1, 3, 3]);
    let [first, second, third] = [[0.0, 0.0, 1.0, 1.0], [0.0, 0.1, 1.0, 1.1], [4.0, 4.0, 6.0, 6.0]];
    let cases = [
        (false, [second, third, [0.0; 4], [0.0; 4]], [0.9, 0.25, 0.0, 0.0], 2.0),
        (true, [second, first, third, [0.0; 4]], [0.9, 0.8, 0.25, 0.0], 3.0),
    ];
    for (uses_regular_nms, boxes, best_scores, count) in cases {
        let outputs = create_detection_model(uses_regular_nms).run(&[&scores]);
        assert_close(&outputs[0], &[1, 4, 4], boxes.as_flattened());
        assert_close(&outputs[1], &[1, 4], &[1.0, 0.0, 0.0, 0.0]);
        assert_close(&outputs[2], &[1, 4], &best_scores);
        assert_close(&outputs[3], &[1], &[count]);
    }
}

/// Returns a model that crops a `[1, 4, 4, 1]` image around three landmarks, of which the first two are on a column.
pub fn create_landmark_model() -> TfliteWriter {
    let mut model = TfliteWriter::new();
    let image = model.add_input(FLOAT32, &[1, 4, 4, 1]);
    let landmarks = model.add_floats(&[1, 3, 3], &[1.0, 1.0, 9.0, 1.0, 3.0, 9.0, 5.0, 2.0, 9.0]);
    let size = [("output_height", Int(2)), ("output_width", Int(2))];
    let rotation = [("left_rotation_idx", Int(0)), ("right_rotation_idx", Int(1))];
    let region = [("scale_x", Float(1.0)), ("scale_y", Float(1.0)), ("subset_idxs", Ints(vec![0, 1, 2]))];
    let options = encode_flexbuffer_map(&[&size[..], &rotation, &region].concat());
    let [matrix] = model.add_custom_operator(("Landmarks2TransformMatrix", 2), options, &[landmarks]);
    model.add_custom_operator::<1>(("TransformTensorBilinear", 2), encode_flexbuffer_map(&size), &[image, matrix]);
    model.add_custom_operator::<1>(("TransformLandmarks", 2), Vec::new(), &[landmarks, matrix]);
    model
}

#[test]
fn landmarks_select_a_rotated_crop() {
    let image = create_floats(&Vec::from_iter((0..16).map(|value| value as f32)), &[1, 4, 4, 1]);
    let outputs = create_landmark_model().run(&[&image]);
    let matrix = [[0.0, -2.0, 0.0, 5.0], [1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    assert_close(&outputs[0], &[1, 4, 4], matrix.as_flattened());
    // The first row of the crop is at x = 3.5, beyond the last pixel.
    assert_close(&outputs[1], &[1, 2, 2, 1], &[0.0, 0.0, 5.5, 9.5]);
    assert_close(&outputs[2], &[1, 3, 3], &[3.0, 2.0, 9.0, -1.0, 2.0, 9.0, 1.0, 6.0, 9.0]);
}

#[test]
fn unpooling_restores_the_positions_of_the_maxima() {
    let mut model = TfliteWriter::new();
    let (x, options) = (model.add_input(FLOAT32, &[1, 2, 4, 1]), encode_struct(&[1, 2, 2, 2, 2, 0, 0, 0, 0, 0]));
    let pooled = model.add_custom_operator::<2>(("MaxPoolingWithArgmax2D", 1), options.clone(), &[x]);
    model.add_custom_operator::<1>(("MaxUnpooling2D", 1), options, &pooled);
    let outputs = model.run(&[&create_floats(&[1.0, 2.0, 3.0, 8.0, 7.0, 4.0, 5.0, 6.0], &[1, 2, 4, 1])]);
    assert_close(&outputs[1], &[1, 1, 2, 1], &[2.1, 1.1]);
    assert_close(&outputs[2], &[1, 2, 4, 1], &[0.0, 0.0, 0.0, 8.0, 7.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_transposed_convolution_with_a_bias_derives_its_output_size() {
    let mut model = TfliteWriter::new();
    let x = model.add_input(FLOAT32, &[1, 1, 2, 1]);
    let inputs = [x, model.add_floats(&[1, 1, 3, 1], &[1.0, 2.0, 3.0]), model.add_floats(&[1], &[0.5])];
    for padding in [1, 2] {
        model.add_custom_operator::<1>(("Convolution2DTransposeBias", 1), encode_struct(&[padding, 2, 1]), &inputs);
    }
    let outputs = model.run(&[&create_floats(&[1.0, 10.0], &[1, 1, 2, 1])]);
    assert_close(&outputs[0], &[1, 1, 4, 1], &[1.5, 2.5, 13.5, 20.5]);
    assert_close(&outputs[1], &[1, 1, 5, 1], &[1.5, 2.5, 13.5, 20.5, 30.5]);
}

#[test]
fn a_spectrogram_has_a_hann_window_and_feeds_mfcc() {
    let mut model = TfliteWriter::new();
    let (audio, sample_rate) = (model.add_input(FLOAT32, &[4, 1]), model.add_ints(&[8000]));
    let options = encode_flexbuffer_map(&[("magnitude_squared", Byte(1)), ("stride", Int(4)), ("window_size", Int(4))]);
    let [spectrogram] = model.add_custom_operator(("AudioSpectrogram", 1), options, &[audio]);
    let options = encode_flexbuffer_map(&[("dct_coefficient_count", Int(1)), ("filterbank_channel_count", Int(1))]);
    model.add_custom_operator::<1>(("Mfcc", 1), options, &[spectrogram, sample_rate]);
    let outputs = model.run(&[&create_floats(&[1.0; 4], &[4, 1])]);
    assert_close(&outputs[0], &[1, 1, 3], &[4.0, 1.0, 0.0]);
    assert_eq!(outputs[1].shape(), [1, 1, 1]);
}
