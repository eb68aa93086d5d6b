//! Non-maximum suppression over several classes.

use crate::support::{ENGINE, assert_elements, assert_error, create_tensor};
use tenrec_core::{DType::*, Result};
use tenrec_ops::{self as ops, ClassSuppressionOptions};

/// The first two boxes have an IoU of 0.5, and the third overlaps neither.
const BOXES: [i32; 12] = [0, 0, 2, 2, 0, 0, 2, 1, 3, 3, 4, 4];
const OPTIONS: ClassSuppressionOptions =
    ClassSuppressionOptions { max_per_class: usize::MAX, iou_threshold: 0.4, score_threshold: 1.0 };

#[test]
fn suppression_is_independent_for_each_class() {
    let (boxes, scores) = (create_tensor(&BOXES, &[1, 3, 4], Float32), [9, 8, 1, 2, 3, 4]);
    let select =
        |shape, options| ops::suppress_per_class(&ENGINE, &boxes, &create_tensor(&scores, shape, Float32), options);
    assert_elements(select(&[1, 2, 3], OPTIONS), Int32, &[0, 0, 0, 0, 1, 2, 0, 1, 1]);
    let top_one = ClassSuppressionOptions { max_per_class: 1, ..OPTIONS };
    assert_elements(select(&[1, 2, 3], top_one), Int32, &[0, 0, 0, 0, 1, 2]);
    assert_error(select(&[1, 3, 2], OPTIONS), "expected boxes to have shape [1, 2, 4]");
}

#[test]
fn combined_suppression_merges_the_classes_by_score_and_pads_with_zeros() -> Result<()> {
    let boxes = create_tensor(&BOXES, &[1, 3, 1, 4], Float32);
    let scores = create_tensor(&[2, 9, 3, 8, 4, 1], &[1, 3, 2], Float32);
    let detections = ops::combined_suppression(&ENGINE, &boxes, &scores, OPTIONS, 4)?;
    assert_elements(Ok(detections.boxes), Float32, &[0, 0, 2, 2, 3, 3, 4, 4, 0, 0, 2, 1, 0, 0, 0, 0]);
    assert_elements(Ok(detections.scores), Float32, &[9, 4, 3, 0]);
    assert_elements(Ok(detections.classes), Float32, &[1, 0, 0, 0]);
    assert_elements(Ok(detections.counts), Int32, &[3]);
    Ok(())
}
