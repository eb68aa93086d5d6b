//! Non-maximum suppression for each class of each image in a batch.

use super::suppression::{SuppressionOptions, select_boxes};
use crate::checks::{check_shape, check_single_precision, get_dims};
use crate::host::{HostCall, try_with_capacity};
use crate::slice::narrow;
use tenrec_core::{DType, HostArgs, HostFn, Result};
use tenrec_engine::{GraphBuilder, Value};

/// The elements of one detection in the packed result of [`COMBINED_SUPPRESSION`]: 4 coordinates, a score and a class.
const DETECTION_LEN: usize = 6;

/// The criteria by which the boxes of one class are selected.
#[derive(Clone, Copy, Debug)]
pub struct ClassSuppressionOptions {
    /// The maximum number of boxes to select for one class of one image.
    pub max_per_class: usize,
    /// A box is removed if its intersection over union with a selected box of its class is greater than this.
    pub iou_threshold: f32,
    /// A box is removed unless its score is greater than this.
    pub score_threshold: f32,
}

impl From<ClassSuppressionOptions> for SuppressionOptions {
    fn from(options: ClassSuppressionOptions) -> SuppressionOptions {
        let ClassSuppressionOptions { max_per_class: max_output_size, iou_threshold, score_threshold } = options;
        SuppressionOptions { max_output_size, iou_threshold, score_threshold, soft_nms_sigma: 0.0, pads_output: false }
    }
}

/// Selects among `boxes` of shape `[batch, box_count, 4]`, with rows `[y1, x1, y2, x2]`, by their `scores` of shape
/// `[batch, class_count, box_count]`. Returns an int32 row `[image, class, box]` for each selected box, ordered by
/// image, class and descending score.
pub fn suppress_per_class(
    graph: &GraphBuilder,
    boxes: &Value,
    scores: &Value,
    options: ClassSuppressionOptions,
) -> Result<Value> {
    let [batch, class_count, box_count] = get_dims("scores", scores)?;
    check_shape("boxes", boxes, &[batch, box_count, 4])?;
    check_single_precision("boxes", boxes)?;
    check_single_precision("scores", scores)?;
    let read_floats = |x| graph.read(&graph.cast(x, DType::Float32)?);
    let (boxes, scores, mut rows) = (read_floats(boxes)?, read_floats(scores)?, Vec::new());
    for (index, scores) in scores.cast::<f32>().chunks_exact(box_count.max(1)).enumerate() {
        let (image, class) = (index / class_count, index % class_count);
        let selected = select_boxes(&boxes.cast()[image * box_count..][..box_count], scores, options.into())?;
        rows.extend(selected.iter().map(|candidate| [image as u32, class as u32, candidate.index]));
    }
    graph.from_slice(rows.as_flattened(), &[rows.len(), 3], DType::Int32)
}

/// The results of [`combined_suppression`]. Those of each image are in descending order of score, padded with zeros.
#[derive(Clone, Debug)]
pub struct Detections {
    /// float32 of shape `[batch, max_total, 4]`.
    pub boxes: Value,
    /// float32 of shape `[batch, max_total]`.
    pub scores: Value,
    /// The class indices, as float32 of shape `[batch, max_total]`.
    pub classes: Value,
    /// The number of detections in each image, without the padding, as int32 of shape `[batch]`.
    pub counts: Value,
}

/// Selects boxes for each class, and keeps the `max_total` with the highest scores in each image. `scores` has shape
/// `[batch, box_count, class_count]`. `boxes` has shape `[batch, box_count, class_count, 4]`, or a third dimension of 1
/// if the classes share their boxes.
pub fn combined_suppression(
    graph: &GraphBuilder,
    boxes: &Value,
    scores: &Value,
    options: ClassSuppressionOptions,
    max_total: usize,
) -> Result<Detections> {
    let [batch, box_count, class_count] = get_dims("scores", scores)?;
    let boxes_per_anchor = if boxes.shape().get(2) == Some(&1) { 1 } else { class_count };
    check_shape("boxes", boxes, &[batch, box_count, boxes_per_anchor, 4])?;
    check_single_precision("boxes", boxes)?;
    check_single_precision("scores", scores)?;
    let detections_len = max_total.saturating_mul(DETECTION_LEN);
    let call = HostCall {
        function: &COMBINED_SUPPRESSION,
        params: &[options.max_per_class as f64, options.iou_threshold.into(), options.score_threshold.into()],
        shape: &[batch, detections_len.saturating_add(1)],
        dtype: DType::Int32,
        parallel_rank: 1,
        operations_per_element: (box_count * class_count).saturating_mul(4).div_ceil(detections_len.max(1)),
    };
    let packed = call.defer(graph, &[boxes, scores])?;
    let detection_bits = narrow(graph, &packed, 1, 1, detections_len)?;
    let detections = graph.bitcast(&detection_bits, &[batch, max_total, DETECTION_LEN], DType::Float32)?;
    Ok(Detections {
        boxes: narrow(graph, &detections, 2, 0, 4)?,
        scores: narrow(graph, &detections, 2, 4, 1)?.reshape(&[batch, max_total])?,
        classes: narrow(graph, &detections, 2, 5, 1)?.reshape(&[batch, max_total])?,
        counts: narrow(graph, &packed, 1, 0, 1)?.reshape(&[batch])?,
    })
}

static COMBINED_SUPPRESSION: HostFn = HostFn { name: "CombinedNonMaxSuppression", run: run_combined_suppression };

/// Writes a row for each image: the number of detections, then the bits of each padded detection.
fn run_combined_suppression(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let options = ClassSuppressionOptions {
        max_per_class: (args.params[0] as usize).min(args.shape[1] / DETECTION_LEN),
        iou_threshold: args.params[1] as f32,
        score_threshold: args.params[2] as f32,
    };
    result.fill(0);
    for (image, row) in args.rows.clone().zip(result.chunks_exact_mut(args.shape[1])) {
        let mut detections = detect_in_image(args, image, options)?;
        detections.sort_by(|a, b| b[4].total_cmp(&a[4]));
        detections.truncate(row.len() / DETECTION_LEN);
        row[0] = detections.len() as u32;
        row[1..][..detections.len() * DETECTION_LEN].copy_from_slice(bytemuck::cast_slice(&detections));
    }
    Ok(())
}

/// Returns the selected boxes of every class of `image`, each followed by its score and its class.
fn detect_in_image(
    args: &HostArgs<'_>,
    image: usize,
    options: ClassSuppressionOptions,
) -> Result<Vec<[f32; DETECTION_LEN]>> {
    let (box_count, boxes_per_anchor, class_count) = (args.shapes[0][1], args.shapes[0][2], args.shapes[1][2]);
    let (all_boxes, all_scores) = (args.input::<[f32; 4]>(0), args.input::<f32>(1));
    let (mut boxes, mut scores) = (try_with_capacity(box_count)?, try_with_capacity(box_count)?);
    let (anchors, mut detections) = (image * box_count..(image + 1) * box_count, Vec::new());
    for class in 0..class_count {
        boxes.clear();
        scores.clear();
        for anchor in anchors.clone() {
            let score = all_scores[anchor * class_count + class];
            if score > options.score_threshold {
                boxes.push(all_boxes[anchor * boxes_per_anchor + class % boxes_per_anchor]);
                scores.push(score);
            }
        }
        for candidate in select_boxes(&boxes, &scores, options.into())? {
            let [y1, x1, y2, x2] = boxes[candidate.index as usize];
            detections.push([y1, x1, y2, x2, candidate.score, class as f32]);
        }
    }
    Ok(detections)
}
