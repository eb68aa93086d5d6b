//! Decodes the outputs of a network that was trained with connectionist temporal classification (Graves et al., 2006).

use super::host_data::{create_int64_vector, create_sparse_rows};
use crate::executor::call::Call;
use rustc_hash::FxHashMap;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// The logits of a batch of sequences.
struct Logits {
    /// Of shape `[time, batch, class_count]`.
    elements: Vec<f64>,
    class_count: usize,
    sequence_lens: Vec<usize>,
    dtype: DType,
}

impl Logits {
    fn read(call: &Call<'_>) -> Result<Logits> {
        let (logits, sequence_lens) = (call.tensor(0)?, call.read_sizes(1, "sequence_length")?.to_vec());
        let [max_len, batch, class_count] = ops::get_dims("inputs", &logits)?;
        ops::check_float("inputs", &logits)?;
        ensure!(class_count > 0, "expected inputs to have at least one class, got {logits:?}");
        let is_valid = sequence_lens.len() == batch && sequence_lens.iter().all(|&len| len <= max_len);
        ensure!(is_valid, "expected {batch} sequence lengths of at most {max_len}, got {sequence_lens:?}");
        let elements = call.read_to_vec(&call.cast(&logits, DType::Float64)?)?;
        Ok(Logits { elements, class_count, sequence_lens, dtype: logits.dtype() })
    }

    /// Returns the logits of each time step of the sequence `index`.
    fn list_steps(&self, index: usize) -> impl Iterator<Item = &[f64]> {
        let rows = self.elements.chunks(self.class_count).skip(index);
        rows.step_by(self.sequence_lens.len()).take(self.sequence_lens[index])
    }
}

/// Returns the indices, the values and the dense shape of the sparse matrix whose rows are `labelings`.
fn create_sparse_labels(call: &Call<'_>, labelings: &[Vec<i64>]) -> Result<[Value; 3]> {
    let [indices, dense_shape] = create_sparse_rows(call, &Vec::from_iter(labelings.iter().map(Vec::len)))?;
    Ok([indices, create_int64_vector(call, &labelings.concat())?, dense_shape])
}

/// A negative `blank_index` counts from the number of classes.
pub fn decode_greedily(call: &Call<'_>, blank_index: i64, merges_repeated: bool) -> Result<Vec<Value>> {
    let (logits, mut labelings, mut costs) = (Logits::read(call)?, Vec::new(), Vec::new());
    let blank = ops::resolve_axis(blank_index, logits.class_count)
        .map_err(|_| invalid!("expected a blank_index among {} classes, got {blank_index}", logits.class_count))?;
    for sequence in 0..logits.sequence_lens.len() {
        let (mut labels, mut cost) = (Vec::new(), 0.0);
        for step in logits.list_steps(sequence) {
            let best = (0..step.len()).fold(0, |best, class| if step[class] > step[best] { class } else { best });
            labels.push(best as i64);
            cost -= step[best];
        }
        labels.dedup_by(|next, previous| merges_repeated && next == previous);
        labels.retain(|&label| label != blank as i64);
        labelings.push(labels);
        costs.push(cost);
    }
    let costs = ops::generate(call, &[costs.len(), 1], logits.dtype, &mut |index| costs[index].into())?;
    Ok(create_sparse_labels(call, &labelings)?.into_iter().chain([costs]).collect())
}

/// Returns `ln(exp(a) + exp(b))`.
fn add_logarithms(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// The log probabilities of the alignments that produce one labeling.
#[derive(Clone, Copy)]
struct LogProbabilities {
    /// Of those that end in a blank.
    blank: f64,
    /// Of those that end in the last label.
    label: f64,
    total: f64,
}

impl LogProbabilities {
    const IMPOSSIBLE: Self = Self { blank: f64::NEG_INFINITY, label: f64::NEG_INFINITY, total: f64::NEG_INFINITY };

    fn new(blank: f64, label: f64) -> Self {
        Self { blank, label, total: add_logarithms(blank, label) }
    }
}

/// A labeling, as a node of the tree of all labelings that have been in the beam.
struct Prefix {
    /// The index of the labeling without the last label, and that label. It is `None` for the empty labeling.
    origin: Option<(usize, usize)>,
    /// Up to the previous time step.
    previous: LogProbabilities,
    /// Up to the current time step. It is [`LogProbabilities::IMPOSSIBLE`] outside the beam.
    current: LogProbabilities,
}

impl Prefix {
    /// Returns the log probability of the previous alignments after which `label` starts a new label.
    fn get_extension_probability(&self, label: usize) -> f64 {
        let is_repeated = self.origin.is_some_and(|(_, last_label)| last_label == label);
        if is_repeated { self.previous.blank } else { self.previous.total }
    }

    fn is_in_beam(&self) -> bool {
        self.current.total > f64::NEG_INFINITY
    }
}

/// A prefix beam search, which prunes in the same order as TensorFlow's, and therefore returns the same labelings.
struct BeamSearch {
    prefixes: Vec<Prefix>,
    /// Maps each [`Prefix::origin`] to its index in `prefixes`.
    indices: FxHashMap<(usize, usize), usize>,
    /// Indices in `prefixes`, in descending order of probability.
    beam: Vec<usize>,
    width: usize,
}

impl BeamSearch {
    fn new(width: usize) -> BeamSearch {
        let certain = LogProbabilities::new(0.0, f64::NEG_INFINITY);
        let prefixes = vec![Prefix { origin: None, previous: certain, current: certain }];
        BeamSearch { prefixes, indices: FxHashMap::default(), beam: vec![0], width }
    }

    /// Advances by one time step. The last of `logits` is that of the blank.
    fn advance(&mut self, logits: &[f64]) {
        let normalizer = logits.iter().copied().fold(f64::NEG_INFINITY, add_logarithms);
        let (blank, branches) = (logits.len() - 1, std::mem::take(&mut self.beam));
        branches.iter().for_each(|&index| self.prefixes[index].previous = self.prefixes[index].current);
        for &index in &branches {
            let Prefix { origin, previous, .. } = self.prefixes[index];
            let label = origin.map_or(f64::NEG_INFINITY, |(parent, label)| {
                let parent = &self.prefixes[parent];
                let extension =
                    if parent.is_in_beam() { parent.get_extension_probability(label) } else { f64::NEG_INFINITY };
                add_logarithms(previous.label, extension) + logits[label] - normalizer
            });
            self.prefixes[index].current = LogProbabilities::new(previous.total + logits[blank] - normalizer, label);
            self.insert_in_beam(index);
        }
        for index in branches {
            if self.can_enter_beam(self.prefixes[index].previous.total) {
                (0..blank).for_each(|label| self.extend_prefix(index, label, logits[label] - normalizer));
            }
        }
    }

    fn can_enter_beam(&self, total: f64) -> bool {
        total > self.beam.get(self.width - 1).map_or(f64::NEG_INFINITY, |&last| self.prefixes[last].current.total)
    }

    fn insert_in_beam(&mut self, index: usize) {
        let total = self.prefixes[index].current.total;
        self.beam.insert(self.beam.partition_point(|&other| self.prefixes[other].current.total >= total), index);
        if let Some(evicted) = self.beam.get(self.width).copied() {
            self.prefixes[evicted].current = LogProbabilities::IMPOSSIBLE;
            self.beam.pop();
        }
    }

    /// Offers the prefix `parent` followed by `label`, which has `log_probability` at this step, to the beam.
    fn extend_prefix(&mut self, parent: usize, label: usize, log_probability: f64) {
        let total = self.prefixes[parent].get_extension_probability(label) + log_probability;
        let index = match (self.indices.get(&(parent, label)).copied(), self.can_enter_beam(total)) {
            (Some(index), _) if self.prefixes[index].is_in_beam() => return,
            (None, false) => return,
            (Some(index), false) => return self.prefixes[index].previous = LogProbabilities::IMPOSSIBLE,
            (Some(index), true) => index,
            (None, true) => {
                let [previous, current] = [LogProbabilities::IMPOSSIBLE; 2];
                self.indices.insert((parent, label), self.prefixes.len());
                self.prefixes.push(Prefix { origin: Some((parent, label)), previous, current });
                self.prefixes.len() - 1
            }
        };
        self.prefixes[index].current = LogProbabilities::new(f64::NEG_INFINITY, total);
        self.insert_in_beam(index);
    }

    fn list_labels(&self, index: usize) -> Vec<i64> {
        let origins = std::iter::successors(self.prefixes[index].origin, |&(parent, _)| self.prefixes[parent].origin);
        let mut labels = Vec::from_iter(origins.map(|(_, label)| label as i64));
        labels.reverse();
        labels
    }
}

/// `beam_width` must be positive.
pub fn decode_by_beam_search(
    call: &Call<'_>,
    beam_width: usize,
    path_count: usize,
    merges_repeated: bool,
) -> Result<Vec<Value>> {
    let (logits, mut paths, mut totals) = (Logits::read(call)?, ops::try_repeat(Vec::new(), path_count)?, Vec::new());
    for sequence in 0..logits.sequence_lens.len() {
        let mut search = BeamSearch::new(beam_width);
        logits.list_steps(sequence).for_each(|step| search.advance(step));
        let found_count = search.beam.len();
        ensure!(found_count >= path_count, "expected {path_count} paths for sequence {sequence}, found {found_count}");
        for (labelings, &index) in paths.iter_mut().zip(&search.beam) {
            let mut labels = search.list_labels(index);
            labels.dedup_by(|next, previous| merges_repeated && next == previous);
            labelings.push(labels);
            totals.push(search.prefixes[index].current.total);
        }
    }
    let tensors = paths.iter().map(|labelings| create_sparse_labels(call, labelings)).collect::<Result<Vec<_>>>()?;
    let shape = [logits.sequence_lens.len(), path_count];
    let totals = ops::generate(call, &shape, logits.dtype, &mut |index| totals[index].into())?;
    Ok((0..3).flat_map(|part| tensors.iter().map(move |sparse| sparse[part].clone())).chain([totals]).collect())
}
