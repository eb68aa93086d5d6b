use super::writer::{Field::*, *};
use super::{assert_close, create_floats};
use tenrec::{Result, Tensor};

const REVERSE_SEQUENCE: Builtin = (112, 87);
const MATRIX_DIAG: Builtin = (113, 0);
const SEGMENT_SUM: Builtin = (125, 0);
const BUCKETIZE: Builtin = (147, 115);
const UNSORTED_SEGMENT_MAX: Builtin = (154, 0);
const BITCAST: Builtin = (159, 0);
const BITWISE_XOR: Builtin = (160, 0);
const RIGHT_SHIFT: Builtin = (161, 0);
const NON_MAX_SUPPRESSION_V5: Builtin = (121, 0);
const DYNAMIC_UPDATE_SLICE: Builtin = (151, 0);

#[test]
fn an_update_is_clamped_to_the_bounds_and_replays_at_any_offset() -> Result<()> {
    let mut model = TfliteWriter::new();
    let (base, update) = (model.add_floats(&[2, 3], &[0.0; 6]), model.add_floats(&[1, 2], &[1.0, 2.0]));
    let offsets = model.add_input(INT32, &[2]);
    model.add_float_operator(DYNAMIC_UPDATE_SLICE, &[], &[base, update, offsets]);
    let model = model.load();
    for (offsets, expected) in [([1, 0], [0.0, 0.0, 0.0, 1.0, 2.0, 0.0]), ([-4, 9], [0.0, 1.0, 2.0, 0.0, 0.0, 0.0])] {
        assert_close(&model.run(&[&Tensor::new(&offsets, &[2])?])?[0], &[2, 3], &expected);
        assert!(model.get_replay_fallback().is_none());
    }
    Ok(())
}

#[test]
fn suppression_removes_a_box_at_the_iou_threshold_and_is_soft_only_without_one() {
    let create_model = |sigma: f32| {
        let mut model = TfliteWriter::new();
        let boxes = model.add_floats(&[2, 4], &[0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 2.0]);
        let operands = [boxes, model.add_input(FLOAT32, &[2]), model.add_constant(INT32, &[], &[2])];
        let parameters = [0.5, 0.0, sigma].map(|value| model.add_floats(&[], &[value]));
        let outputs = [INT32, FLOAT32, INT32].map(|tensor_type| model.add_output(tensor_type));
        model.add_operator(NON_MAX_SUPPRESSION_V5, &[], &[operands, parameters].concat(), &outputs);
        model
    };
    assert_close(&create_model(0.0).run(&[&create_floats(&[0.5, 0.75], &[2])])[1], &[2], &[0.75, 0.0]);
    assert!(create_model(0.5).get_load_error().contains("NON_MAX_SUPPRESSION_V5 with a positive soft_nms_sigma"));
}

#[test]
fn segments_sequences_and_diagonals_select_by_position() {
    let mut model = TfliteWriter::new();
    let (x, rows) = (model.add_input(FLOAT32, &[2]), model.add_floats(&[1, 3], &[1.0, 2.0, 3.0]));
    let [sorted_ids, ids, count, lengths] = [&[0, 2][..], &[0, 0], &[1], &[2]].map(|values| model.add_ints(values));
    model.add_float_operator(SEGMENT_SUM, &[], &[x, sorted_ids]);
    model.add_float_operator(UNSORTED_SEGMENT_MAX, &[], &[x, ids, count]);
    model.add_float_operator(MATRIX_DIAG, &[], &[x]);
    model.add_float_operator(REVERSE_SEQUENCE, &[Int(1)], &[rows, lengths]);
    let outputs = model.run(&[&create_floats(&[-4.0, -3.0], &[2])]);
    assert_close(&outputs[0], &[3], &[-4.0, 0.0, -3.0]);
    assert_close(&outputs[1], &[1], &[-3.0]);
    assert_close(&outputs[2], &[2, 2], &[-4.0, 0.0, 0.0, -3.0]);
    assert_close(&outputs[3], &[1, 3], &[2.0, 1.0, 3.0]);
}

#[test]
fn integers_are_shifted_reinterpreted_and_bucketized() -> Result<()> {
    let mut model = TfliteWriter::new();
    let (x, counts, one) = (model.add_input(INT32, &[2]), model.add_ints(&[1, 40]), model.add_floats(&[1], &[1.0]));
    let outputs = [INT32; 4].map(|tensor_type| model.add_output(tensor_type));
    model.add_operator(BITWISE_XOR, &[], &[x, counts], &outputs[..1]);
    model.add_operator(RIGHT_SHIFT, &[], &[x, counts], &outputs[1..2]);
    model.add_operator(BITCAST, &[], &[one], &outputs[2..3]);
    model.add_operator(BUCKETIZE, &[Floats(vec![0.0, 7.0])], &[x], &outputs[3..]);
    let outputs = model.run(&[&Tensor::new(&[7, -9], &[2])?]);
    let values = outputs.iter().map(Tensor::to_vec).collect::<Result<Vec<Vec<i32>>>>()?;
    assert_eq!(values, [vec![6, -9 ^ 40], vec![3, -1], vec![0x3f80_0000], vec![2, 0]]);
    Ok(())
}
