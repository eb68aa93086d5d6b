//! Converts non-maximum suppression, and the post-processing operator of SSD detectors.

use crate::graph::{ArrayOp, ControlOp, DetectionOp, IndexOp, ValueId, WindowOp};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Comparison, Reduction, SliceEntry, UnaryOp};

const DEFAULT_DETECTIONS_PER_CLASS: usize = 100;
/// With these arguments, LiteRT both decays scores and removes boxes.
const MIXED_SUPPRESSION: &str = "a positive soft_nms_sigma and an iou_threshold below 1";

pub const CONVERTERS: OperatorTable = &[
    ("NON_MAX_SUPPRESSION_V4", |op| {
        let indices = emit_suppression(op, op.get_inputs::<5>()?.into());
        Ok(Real(op.bundle(&[indices, indices.with_output(2)])))
    }),
    ("NON_MAX_SUPPRESSION_V5", convert_soft_suppression),
];

/// `inputs` are the boxes, the scores, the maximum count, the IoU and score thresholds and, optionally, sigma.
///
/// LiteRT also suppresses a box whose IoU equals the threshold, so this lowers the threshold by one ULP.
fn emit_suppression(op: &OperatorContext<'_>, mut inputs: Vec<ValueId>) -> ValueId {
    let lowered = op.mul(inputs[3], op.float(1f32.next_down()));
    inputs[3] = op.binary(BinaryOp::Sub, lowered, op.float(f32::MIN_POSITIVE));
    op.emit(WindowOp::NonMaxSuppression { pads_output: true }, &inputs)
}

fn convert_soft_suppression(op: &OperatorContext<'_>) -> Result<Converted> {
    let inputs = op.get_inputs::<6>()?;
    let read_constant = |index| op.find_operand(index)?.definition.data.try_into().ok().map(f32::from_le_bytes);
    if read_constant(5).zip(read_constant(3)).is_some_and(|(sigma, threshold)| sigma > 0.0 && threshold < 1.0) {
        return Err(unsupported!("{MIXED_SUPPRESSION}"));
    }
    let is_hard = op.compare_scalar(Comparison::LessEqual, inputs[5], 0);
    let is_only_soft = op.compare_scalar(Comparison::GreaterEqual, inputs[3], 1);
    let message = format!("{MIXED_SUPPRESSION} is not supported").into();
    op.emit(ControlOp::Assert { message }, &[op.binary(BinaryOp::LogicalOr, is_hard, is_only_soft)]);
    Ok(Real(emit_suppression(op, inputs.into())))
}

fn slice_last_axis(op: &OperatorContext<'_>, x: ValueId, begin: i64, end: Option<i64>) -> ValueId {
    let entries = [SliceEntry::Ellipsis, SliceEntry::Range { begin: Some(begin), end, step: 1 }];
    op.emit(ArrayOp::StaticSlice(entries.into()), &[x])
}

/// Returns the corners of the boxes whose `encodings` are scaled offsets from `anchors`. Both have rows that start with
/// `[y, x, height, width]`.
fn decode_boxes(op: &OperatorContext<'_>, encodings: ValueId, anchors: ValueId) -> Result<ValueId> {
    let get_pair = |x, start| slice_last_axis(op, x, start, Some(start + 2));
    let unscale_pair = |start, names: [&str; 2]| {
        let scales: [f64; 2] = [op.options.get(names[0])?, op.options.get(names[1])?];
        Result::Ok(op.binary(BinaryOp::Div, get_pair(encodings, start), op.floats(&scales.map(|scale| scale as f32))))
    };
    let centers = op.add(op.mul(unscale_pair(0, ["y_scale", "x_scale"])?, get_pair(anchors, 2)), get_pair(anchors, 0));
    let sizes = op.mul(op.unary(UnaryOp::Exp, unscale_pair(2, ["h_scale", "w_scale"])?), get_pair(anchors, 2));
    let half_sizes = op.binary_scalar(BinaryOp::Mul, sizes, 0.5);
    Ok(op.concat(&[op.binary(BinaryOp::Sub, centers, half_sizes), op.add(centers, half_sizes)], -1))
}

/// The decoded inputs of `TFLite_Detection_PostProcess`, for one image.
struct Candidates {
    /// `[anchors, 4]`.
    boxes: ValueId,
    /// `[anchors, classes]`.
    scores: ValueId,
    max_count: i64,
    /// The IoU threshold and the exclusive score threshold.
    thresholds: [ValueId; 2],
}

impl Candidates {
    /// Suppresses boxes within each class. Returns the boxes, classes and scores as `[max_count, 1, ..]`, and the count.
    fn suppress_per_class(&self, op: &OperatorContext<'_>, max_per_class: i64) -> ([ValueId; 3], ValueId) {
        let [boxes, scores] = [op.expand_dims(self.boxes, 1), self.scores].map(|x| op.expand_dims(x, 0));
        let inputs = [[boxes, scores], [op.ints(&[max_per_class]), op.ints(&[self.max_count])], self.thresholds];
        let first = op.emit(
            DetectionOp::CombinedSuppression { pads_per_class: false, clips_boxes: false },
            inputs.as_flattened(),
        );
        ([0, 2, 1].map(|output| op.move_axis(first.with_output(output), 0, 1)), first.with_output(3))
    }

    /// Suppresses boxes by their best scores, and returns `class_count` classes for each. The results are as those of
    /// [`Candidates::suppress_per_class`], but `[max_count, class_count, ..]`.
    fn suppress_across_classes(&self, op: &OperatorContext<'_>, class_count: i64) -> ([ValueId; 3], ValueId) {
        let best_scores = op.reduce(Reduction::Max, self.scores, &[1], false);
        let inputs = [&[self.boxes, best_scores, op.ints(&[self.max_count])][..], &self.thresholds].concat();
        let indices = op.emit(WindowOp::NonMaxSuppression { pads_output: true }, &inputs);
        let gather_selected = |x| op.emit(IndexOp::Gather { batch_rank: 0 }, &[x, indices, op.ints(&[0])]);
        let scores = op.emit(IndexOp::TopK, &[gather_selected(self.scores), op.ints(&[class_count])]);
        let boxes =
            op.emit(ArrayOp::Tile, &[op.expand_dims(gather_selected(self.boxes), 1), op.ints(&[1, class_count, 1])]);
        let ranks = op.emit(ArrayOp::Range, &[0, self.max_count, 1].map(|bound| op.scalar_like(bound, self.scores)));
        let is_selected = op.expand_dims(op.compare(Comparison::Less, ranks, indices.with_output(2)), 1);
        let classes = op.cast(scores.with_output(1), DType::Float32);
        let results = [(op.expand_dims(is_selected, 2), boxes), (is_selected, classes), (is_selected, scores)];
        (results.map(|(mask, x)| op.select(mask, x, op.float(0.0))), indices.with_output(2))
    }
}

/// `TFLite_Detection_PostProcess`, from the box encodings, class scores and anchors to the boxes, classes, scores and
/// count. The first three have `max_detections * max_classes_per_detection` entries, padded with zeros.
pub fn convert_detection_postprocess(op: &OperatorContext<'_>) -> Result<Converted> {
    // They are for TensorFlow's converter.
    let options = &op
        .ignoring(&[
            "_output_quantized",
            "_output_types",
            "_output_shapes",
            "_support_output_type_float_in_quantized_op",
        ])
        .options;
    let [encodings, scores, anchors] = op.get_inputs()?;
    let read_count = |name| options.get_positive(name).map(|count| count as i64);
    let [max_count, classes_per_box, class_count] =
        [read_count("max_detections")?, read_count("max_classes_per_detection")?, read_count("num_classes")?];
    let max_per_class = options.get_or("detections_per_class", DEFAULT_DETECTIONS_PER_CLASS)? as i64;
    let [iou_threshold, score_threshold]: [f64; 2] =
        [options.get("nms_iou_threshold")?, options.get_or("nms_score_threshold", 0.0)?];
    let candidates = Candidates {
        boxes: decode_boxes(op, op.squeeze(encodings, 0), anchors)?,
        // A column before those of the classes is the background.
        scores: slice_last_axis(op, op.squeeze(scores, 0), -class_count, None),
        max_count,
        thresholds: [iou_threshold as f32, (score_threshold as f32).next_down()].map(|threshold| op.float(threshold)),
    };
    let returned_class_count = classes_per_box.min(class_count);
    let ((results, count), [row_padding, column_padding]) = match options.get_flag("use_regular_nms")? {
        true => (candidates.suppress_per_class(op, max_per_class), [max_count * (classes_per_box - 1), 0]),
        false => {
            (candidates.suppress_across_classes(op, returned_class_count), [0, classes_per_box - returned_class_count])
        }
    };
    let [boxes, classes, scores] = [0, 1, 2].map(|index| {
        let (paddings, rank) = ([0, row_padding, 0, column_padding, 0, 0], if index == 0 { 3 } else { 2 });
        let padded = op.emit(ArrayOp::Pad, &[results[index], op.ints(&paddings[..2 * rank])]);
        op.reshape(padded, op.ints(&[1, -1, 4][..rank]))
    });
    Ok(Real(op.bundle(&[boxes, classes, scores, op.reshape(count, op.ints(&[1]))])))
}
