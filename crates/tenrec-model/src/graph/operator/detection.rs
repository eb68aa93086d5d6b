//! Non-maximum suppression over several classes, or with given overlaps.

use std::ops::Range;

/// An operator that selects bounding boxes, which are rows `[y1, x1, y2, x2]`. A box is selected only if its score is
/// greater than `score_threshold`, which is negative infinity if that input is absent.
#[derive(Clone, Debug)]
pub enum DetectionOp {
    /// `(boxes, scores, max_per_class, iou_threshold, score_threshold)`: see `tenrec_ops::suppress_per_class`.
    SuppressPerClass,
    /// `(boxes, scores, max_per_class, max_total, iou_threshold, score_threshold)`: returns the fields of
    /// `tenrec_ops::Detections`, in their order there.
    CombinedSuppression {
        /// Limits `max_total` to `max_per_class` times the number of classes.
        pads_per_class: bool,
        /// Limits the returned coordinates to `[0, 1]`.
        clips_boxes: bool,
    },
    /// `(overlaps, scores, max_count, overlap_threshold, score_threshold)`: returns the int32 indices of the selected
    /// boxes. `overlaps` is the matrix of the overlap of each pair of boxes.
    SuppressByOverlaps,
}

impl DetectionOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            DetectionOp::CombinedSuppression { .. } => 2..6,
            DetectionOp::SuppressPerClass | DetectionOp::SuppressByOverlaps => 0..5,
        }
    }
}
