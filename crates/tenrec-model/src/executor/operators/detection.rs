//! Executes the operators that select bounding boxes.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::DetectionOp;
use tenrec_core::{DType, Result};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, ClassSuppressionOptions, Detections};

pub fn execute_detection_op(op: &DetectionOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let (boxes, scores) = (&call.tensor(0)?, &call.tensor(1)?);
    Ok(match *op {
        DetectionOp::SuppressPerClass => {
            wrap_tensors([ops::suppress_per_class(call, boxes, scores, read_options(call, 3)?)?])
        }
        DetectionOp::CombinedSuppression { pads_per_class, clips_boxes } => {
            let (options, [_, _, class_count]) = (read_options(call, 4)?, ops::get_dims("scores", scores)?);
            let limit = if pads_per_class { options.max_per_class.saturating_mul(class_count) } else { usize::MAX };
            let max_total = call.read_size(3, "max_total_size")?.min(limit);
            let Detections { boxes, scores, classes, counts } =
                ops::combined_suppression(call, boxes, scores, options, max_total)?;
            let boxes = if clips_boxes { ops::clip_to_range(call, &boxes, 0.0, 1.0)? } else { boxes };
            wrap_tensors([boxes, scores, classes, counts])
        }
        DetectionOp::SuppressByOverlaps => {
            wrap_tensors([suppress_by_overlaps(call, boxes, scores, read_options(call, 3)?)?])
        }
    })
}

/// Reads the maximum count from input 2, and the two thresholds from the inputs at `threshold_index` and after it.
fn read_options(call: &Call<'_>, threshold_index: usize) -> Result<ClassSuppressionOptions> {
    let score_threshold = match threshold_index + 1 {
        index if index < call.inputs.len() => call.read_float(index, "score_threshold")? as f32,
        _ => f32::NEG_INFINITY,
    };
    Ok(ClassSuppressionOptions {
        // A model may pass the maximum int64 for no limit.
        max_per_class: usize::try_from(call.read_int(2, "max_output_size")?.max(0)).unwrap_or(usize::MAX),
        iou_threshold: call.read_float(threshold_index, "iou_threshold")? as f32,
        score_threshold,
    })
}

fn suppress_by_overlaps(
    call: &Call<'_>,
    overlaps: &Value,
    scores: &Value,
    options: ClassSuppressionOptions,
) -> Result<Value> {
    let [box_count] = ops::get_dims("scores", scores)?;
    ops::check_shape("overlaps", overlaps, &[box_count, box_count])?;
    let read_floats = |x| call.read_to_vec::<f32>(&call.cast(x, DType::Float32)?);
    let (overlaps, scores) = (read_floats(overlaps)?, read_floats(scores)?);
    let mut candidates = Vec::from_iter((0..box_count).filter(|&index| scores[index] > options.score_threshold));
    candidates.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut selected = Vec::new();
    for candidate in candidates {
        let is_suppressed = |other: &usize| overlaps[candidate * box_count + other] > options.iou_threshold;
        if selected.len() < options.max_per_class && !selected.iter().any(is_suppressed) {
            selected.push(candidate);
        }
    }
    call.create_vector(&selected, DType::Int32)
}
