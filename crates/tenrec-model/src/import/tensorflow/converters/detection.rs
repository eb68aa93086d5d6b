//! Converts every form of non-maximum suppression.

use crate::graph::{DetectionOp, ValueId, WindowOp};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::Result;

pub const CONVERTERS: ConverterTable = &[
    ("NonMaxSuppression", |node| {
        let [boxes, scores, max_count] = node.get_inputs()?;
        let iou_threshold = node.scalar_like(node.attributes.get_or("iou_threshold", 0.5)?, scores);
        Ok(node.emit(WindowOp::NonMaxSuppression { pads_output: false }, &[boxes, scores, max_count, iou_threshold]))
    }),
    ("NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5", convert_suppression),
    ("NonMaxSuppressionWithOverlaps", |node| node.apply(DetectionOp::SuppressByOverlaps)),
    ("CombinedNonMaxSuppression", |node| {
        node.apply(DetectionOp::CombinedSuppression {
            pads_per_class: node.attributes.get_flag("pad_per_class")?,
            clips_boxes: node.attributes.get_or("clip_boxes", true)?,
        })
    }),
];

/// Version 4 does not return the scores. TF.js never pads the outputs of version 5.
fn convert_suppression(node: &OpContext<'_>) -> Result<ValueId> {
    let returns_scores = node.definition.op().ends_with('5');
    let pads_output = node.attributes.get_flag("pad_to_max_output_size")? && !(returns_scores && node.is_tfjs());
    let indices = node.apply(WindowOp::NonMaxSuppression { pads_output })?;
    Ok(if returns_scores { indices } else { node.bundle(&[indices, indices.with_output(2)]) })
}
