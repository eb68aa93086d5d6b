//! Non-maximum suppression of bounding boxes.

use crate::checks::{check_shape, check_single_precision, get_dims};
use crate::host::{HostCall, generate_bits, try_with_capacity};
use crate::slice::narrow;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use tenrec_core::{DType, HostArgs, HostFn, Result};
use tenrec_engine::{GraphBuilder, Value};

/// The options of [`non_max_suppression`].
#[derive(Clone, Copy, Debug)]
pub struct SuppressionOptions {
    /// The maximum number of boxes to select.
    pub max_output_size: usize,
    /// A box is removed if its intersection over union (IoU) with a selected box is greater than this.
    pub iou_threshold: f32,
    /// A box is removed unless its score is greater than this.
    pub score_threshold: f32,
    /// If it is positive, an overlap scales a score by `exp(-IoU² / (2 * sigma))` instead of removing the box.
    pub soft_nms_sigma: f32,
    /// Pads the results with zeros to `max_output_size`. Their shape is then static, so they are computed lazily.
    pub pads_output: bool,
}

/// The results of [`non_max_suppression`].
#[derive(Clone, Debug)]
pub struct SelectedBoxes {
    /// The int32 index of each selected box, in descending order of score.
    pub indices: Value,
    /// The score of each selected box.
    pub scores: Value,
    /// The number of selected boxes, without the padding, as an int32 scalar.
    pub count: Value,
}

/// Greedily selects among `boxes`, which have rows `[y1, x1, y2, x2]`, by their `scores`. Both are float16 or float32.
pub fn non_max_suppression(
    graph: &GraphBuilder,
    boxes: &Value,
    scores: &Value,
    options: SuppressionOptions,
) -> Result<SelectedBoxes> {
    let [box_count] = get_dims("scores", scores)?;
    check_shape("boxes", boxes, &[box_count, 4])?;
    check_single_precision("boxes", boxes)?;
    check_single_precision("scores", scores)?;
    if options.pads_output {
        return defer_padded_suppression(graph, boxes, scores, options);
    }
    let read_floats = |x| graph.read(&graph.cast(x, DType::Float32)?);
    let selected = select_boxes(read_floats(boxes)?.cast(), read_floats(scores)?.cast(), options)?;
    let selected_scores =
        generate_bits(graph, &[selected.len()], DType::Float32, |rank| selected[rank].score.to_bits())?;
    Ok(SelectedBoxes {
        indices: generate_bits(graph, &[selected.len()], DType::Int32, |rank| selected[rank].index)?,
        scores: graph.cast(&selected_scores, scores.dtype())?,
        count: graph.int(selected.len() as i32)?,
    })
}

fn defer_padded_suppression(
    graph: &GraphBuilder,
    boxes: &Value,
    scores: &Value,
    options: SuppressionOptions,
) -> Result<SelectedBoxes> {
    let max_count = options.max_output_size.min(scores.size());
    let call = HostCall {
        function: &PADDED_SUPPRESSION,
        params: &[options.iou_threshold, options.score_threshold, options.soft_nms_sigma].map(f64::from),
        shape: &[1 + 2 * max_count],
        dtype: DType::Int32,
        parallel_rank: 0,
        operations_per_element: scores.size().saturating_mul(4),
    };
    let packed = call.defer(graph, &[boxes, scores])?;
    let unpack_vector = |start| {
        graph.pad(&narrow(graph, &packed, 0, start, max_count)?, &[[0, options.max_output_size - max_count]], 0)
    };
    let selected_scores = graph.bitcast(&unpack_vector(1 + max_count)?, &[options.max_output_size], DType::Float32)?;
    Ok(SelectedBoxes {
        indices: unpack_vector(1)?,
        scores: graph.cast(&selected_scores, scores.dtype())?,
        count: narrow(graph, &packed, 0, 0, 1)?.reshape(&[])?,
    })
}

static PADDED_SUPPRESSION: HostFn = HostFn { name: "NonMaxSuppression", run: run_padded_suppression };

/// Writes the number of selected boxes, then their padded indices, then the bits of their padded scores.
fn run_padded_suppression(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let [iou_threshold, score_threshold, soft_nms_sigma] = [0, 1, 2].map(|index| args.params[index] as f32);
    let max_output_size = result.len() / 2;
    let options =
        SuppressionOptions { max_output_size, iou_threshold, score_threshold, soft_nms_sigma, pads_output: true };
    let selected = select_boxes(args.input(0), args.input(1), options)?;
    result.fill(0);
    result[0] = selected.len() as u32;
    for (rank, candidate) in selected.iter().enumerate() {
        (result[1 + rank], result[1 + max_output_size + rank]) = (candidate.index, candidate.score.to_bits());
    }
    Ok(())
}

#[derive(PartialEq)]
pub(super) struct Candidate {
    pub score: f32,
    /// The index of its box.
    pub index: u32,
    /// The number of selected boxes whose overlap `score` already accounts for.
    applied_count: u32,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    /// Among equal scores, the lowest index is the greatest. No score is NaN.
    fn cmp(&self, other: &Candidate) -> Ordering {
        self.score.partial_cmp(&other.score).unwrap_or(Ordering::Equal).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Candidate) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A box as its minimum and maximum `[y, x]`.
#[derive(Clone, Copy)]
struct BoundingBox {
    min: [f32; 2],
    max: [f32; 2],
}

impl BoundingBox {
    fn new([y1, x1, y2, x2]: [f32; 4]) -> BoundingBox {
        BoundingBox { min: [y1.min(y2), x1.min(x2)], max: [y1.max(y2), x1.max(x2)] }
    }

    fn area(&self) -> f32 {
        (self.max[0] - self.min[0]) * (self.max[1] - self.min[1])
    }

    fn compute_iou(&self, other: &BoundingBox) -> f32 {
        let get_overlap =
            |axis: usize| (self.max[axis].min(other.max[axis]) - self.min[axis].max(other.min[axis])).max(0.0);
        let intersection = get_overlap(0) * get_overlap(1);
        if intersection > 0.0 { intersection / (self.area() + other.area() - intersection) } else { 0.0 }
    }
}

/// Returns the selected boxes in descending order of score.
pub(super) fn select_boxes(boxes: &[[f32; 4]], scores: &[f32], options: SuppressionOptions) -> Result<Vec<Candidate>> {
    let SuppressionOptions { max_output_size, iou_threshold, score_threshold, soft_nms_sigma, .. } = options;
    let mut queue = try_with_capacity(scores.len())?;
    let candidates = scores.iter().zip(0..).map(|(&score, index)| Candidate { score, index, applied_count: 0 });
    queue.extend(candidates.filter(|candidate| candidate.score > score_threshold));
    let (mut selected, mut selected_boxes) =
        (try_with_capacity(queue.len())?, try_with_capacity::<BoundingBox>(queue.len())?);
    let mut queue = BinaryHeap::from(queue);
    while selected.len() < max_output_size
        && let Some(candidate) = queue.pop()
    {
        let candidate_box = BoundingBox::new(boxes[candidate.index as usize]);
        let mut ious = selected_boxes[candidate.applied_count as usize..]
            .iter()
            .rev()
            .map(|other| candidate_box.compute_iou(other));
        let score = if soft_nms_sigma > 0.0 {
            let decay = |score: f32, iou: f32| score * (-0.5 / soft_nms_sigma * iou * iou).exp();
            ious.filter(|&iou| iou > 0.0).fold(candidate.score, decay)
        } else if ious.any(|iou| iou > iou_threshold) {
            continue;
        } else {
            candidate.score
        };
        if score == candidate.score {
            selected.push(candidate);
            selected_boxes.push(candidate_box);
        } else if score > score_threshold {
            queue.push(Candidate { score, applied_count: selected_boxes.len() as u32, ..candidate });
        }
    }
    Ok(selected)
}
