//! Ops that take or replace parts of a tensor of any dtype.

use crate::axes::{IntList, remove_dim, resolve_axis};
use crate::indices::saturate_to_int32;
use crate::movement::{Outputs, move_elements, move_from_sources, move_to_outputs};
use crate::strided_view::StridedView;
use smallvec::SmallVec;
use tenrec_core::{Result, Shape, ensure};
use tenrec_engine::{GraphBuilder, Value};

/// The maximum number of results of one call. An empty tensor can have a dimension of any size at no cost.
const MAX_OUTPUT_COUNT: usize = 1 << 20;
/// The maximum number of entries of a [`MaskedSlice`], whose masks have one bit for each.
const MAX_MASKED_ENTRIES: usize = 32;

/// Returns `len` consecutive slices of `x` along `axis`, from `start`.
pub fn narrow(graph: &GraphBuilder, x: &Value, axis: usize, start: usize, len: usize) -> Result<Value> {
    let is_valid = x.shape().get(axis).is_some_and(|&dim| start.saturating_add(len) <= dim);
    ensure!(is_valid, "cannot take {len} slices from index {start} of {x:?} along axis {axis}");
    move_elements(graph, x, &|x| StridedView::new(x.shape()).narrow(axis, start, len).apply(graph, x))
}

/// Returns the block of `x` that starts at `begin` and has `size`. A size of -1 extends to the end of its axis, and
/// the axes past the end of either list are whole.
pub fn slice(graph: &GraphBuilder, x: &Value, begin: &[i64], size: &[i64]) -> Result<Value> {
    let rank = x.rank();
    ensure!(
        begin.len().max(size.len()) <= rank,
        "expected at most {rank} entries, got begin {begin:?} and size {size:?}"
    );
    let mut view = StridedView::new(x.shape());
    for (axis, &dim) in x.shape().iter().enumerate() {
        let start = begin.get(axis).copied().unwrap_or(0);
        let max_len = (dim as i64).saturating_sub(start);
        let len = size.get(axis).copied().filter(|&len| len != -1).unwrap_or(max_len);
        let is_valid = start >= 0 && (0..=max_len).contains(&len);
        ensure!(is_valid, "begin {begin:?} and size {size:?} are out of bounds for {x:?}");
        view = view.narrow(axis, start as usize, len as usize);
    }
    move_elements(graph, x, &|x| view.apply(graph, x))
}

/// One entry between the brackets of a NumPy slice. A negative index counts from the end of its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceEntry {
    /// `...`: all axes that no other entry indexes.
    Ellipsis,
    /// `np.newaxis`: a new dimension of size 1.
    NewAxis,
    /// One index, whose axis is removed.
    Index(i64),
    /// `begin:end:step`.
    #[expect(missing_docs)]
    Range { begin: Option<i64>, end: Option<i64>, step: i64 },
}

/// TensorFlow's encoding of [`SliceEntry`]s. Bit `i` of each mask applies to entry `i`.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaskedSlice<'a> {
    /// The start or the index of each entry.
    pub begin: &'a [i64],
    /// The end of each entry.
    pub end: &'a [i64],
    /// The step of each entry. Its length is the number of entries.
    pub strides: &'a [i64],
    /// The entries whose start is omitted.
    pub begin_mask: i64,
    /// The entries whose end is omitted.
    pub end_mask: i64,
    /// The entry that is a [`SliceEntry::Ellipsis`].
    pub ellipsis_mask: i64,
    /// The entries that are a [`SliceEntry::NewAxis`].
    pub new_axis_mask: i64,
    /// The entries that are a [`SliceEntry::Index`].
    pub shrink_axis_mask: i64,
}

impl MaskedSlice<'_> {
    /// Decodes the entries.
    pub fn decode(&self) -> Result<SmallVec<SliceEntry, 6>> {
        let is_valid = self.strides.len() <= MAX_MASKED_ENTRIES && !self.strides.contains(&0);
        ensure!(is_valid, "expected at most {MAX_MASKED_ENTRIES} non-zero strides, got {:?}", self.strides);
        let has_one_ellipsis = self.ellipsis_mask.count_ones() <= 1;
        ensure!(has_one_ellipsis, "expected an ellipsis mask of at most one bit, got {}", self.ellipsis_mask);
        let decode_entry = |(index, &step): (usize, &i64)| {
            let is_set = |mask: i64| mask >> index & 1 == 1;
            let get_bound = |bounds: &[i64], mask| bounds.get(index).copied().filter(|_| !is_set(mask));
            match () {
                _ if is_set(self.ellipsis_mask) => SliceEntry::Ellipsis,
                _ if is_set(self.new_axis_mask) => SliceEntry::NewAxis,
                _ if is_set(self.shrink_axis_mask) => SliceEntry::Index(get_bound(self.begin, 0).unwrap_or(0)),
                _ => {
                    let (begin, end) = (get_bound(self.begin, self.begin_mask), get_bound(self.end, self.end_mask));
                    SliceEntry::Range { begin, end, step }
                }
            }
        };
        Ok(self.strides.iter().enumerate().map(decode_entry).collect())
    }
}

/// Returns the first index and the number of indices that `begin:end:step` selects from a dimension of size `dim`.
fn resolve_range(begin: Option<i64>, end: Option<i64>, step: i64, dim: i64) -> (usize, usize) {
    let (min, max) = if step > 0 { (0, dim) } else { (-1, dim - 1) };
    let (default_begin, default_end) = if step > 0 { (min, max) } else { (max, min) };
    let resolve_bound = |bound: i64| (if bound < 0 { bound + dim } else { bound }).clamp(min, max);
    let (begin, end) = (begin.map_or(default_begin, resolve_bound), end.map_or(default_end, resolve_bound));
    let distance = ((end - begin) * step.signum()).max(0) as u64;
    (begin.max(0) as usize, distance.div_ceil(step.unsigned_abs()) as usize)
}

/// Returns `x[entries]`, as NumPy defines it.
pub fn strided_slice(graph: &GraphBuilder, x: &Value, entries: &[SliceEntry]) -> Result<Value> {
    let indexed_rank =
        entries.iter().filter(|entry| !matches!(entry, SliceEntry::Ellipsis | SliceEntry::NewAxis)).count();
    ensure!(indexed_rank <= x.rank(), "expected a slice of at most {} axes for {x:?}, got {indexed_rank}", x.rank());
    let (mut view, mut shape, mut axis) = (StridedView::new(x.shape()), Shape::new(), 0);
    let mut ellipsis_rank = x.rank() - indexed_rank;
    for &entry in entries {
        match entry {
            SliceEntry::NewAxis => shape.push(1),
            SliceEntry::Ellipsis => {
                shape.extend(&x.shape()[axis..][..ellipsis_rank]);
                axis += std::mem::take(&mut ellipsis_rank);
            }
            SliceEntry::Index(index) => {
                let dim = x.shape()[axis] as i64;
                ensure!((-dim..dim).contains(&index), "index {index} is out of range for axis {axis} of {x:?}");
                view = view.narrow(axis, index.rem_euclid(dim) as usize, 1);
                axis += 1;
            }
            SliceEntry::Range { begin, end, step } => {
                ensure!(step != 0, "expected a non-zero step on axis {axis}, got 0");
                let (start, len) = resolve_range(begin, end, step, x.shape()[axis] as i64);
                view = view.slice(axis, start, len, step as isize);
                shape.push(len);
                axis += 1;
            }
        }
    }
    shape.extend(&x.shape()[axis..]);
    move_elements(graph, x, &|x| view.apply(graph, x)?.reshape(&shape))
}

/// Returns `part_count` consecutive parts of `x` along `axis`, where `get_len` returns the length of each.
fn split_with(
    graph: &GraphBuilder,
    x: &Value,
    axis: usize,
    part_count: usize,
    get_len: &dyn Fn(usize) -> usize,
) -> Result<Outputs> {
    ensure!(part_count <= MAX_OUTPUT_COUNT, "expected at most {MAX_OUTPUT_COUNT} results, got {part_count}");
    move_to_outputs(graph, std::slice::from_ref(x), &|sources| {
        let mut end = 0;
        let take_part = |len| {
            end += len;
            narrow(graph, &sources[0], axis, end - len, len)
        };
        (0..part_count).map(get_len).map(take_part).collect()
    })
}

/// Splits `x` along `axis` into parts of `sizes`, of which one may be -1 and is then inferred.
pub fn split(graph: &GraphBuilder, x: &Value, sizes: &[i64], axis: i64) -> Result<Outputs> {
    let axis = resolve_axis(axis, x.rank())?;
    let (dim, mut lens) = (x.shape()[axis] as i64, IntList::from(sizes));
    let sum_lens = |lens: &[i64]| lens.iter().fold(0i64, |sum, &len| sum.saturating_add(len));
    if let Some(inferred) = lens.iter().position(|&len| len == -1) {
        lens[inferred] = (dim - 1).saturating_sub(sum_lens(&lens));
    }
    let is_valid = sum_lens(&lens) == dim && lens.iter().all(|&len| len >= 0);
    ensure!(is_valid, "expected sizes that sum to {dim}, of which one may be -1, got {sizes:?}");
    split_with(graph, x, axis, lens.len(), &|part| lens[part] as usize)
}

/// Splits `x` along `axis` into `part_count` parts of equal size.
pub fn split_evenly(graph: &GraphBuilder, x: &Value, part_count: usize, axis: i64) -> Result<Outputs> {
    let axis = resolve_axis(axis, x.rank())?;
    let dim = x.shape()[axis];
    ensure!(
        part_count > 0 && dim.is_multiple_of(part_count),
        "expected a number of parts that divides {dim}, got {part_count}"
    );
    split_with(graph, x, axis, part_count, &|_| dim / part_count)
}

/// Returns each slice of `x` along `axis`, without that dimension.
pub fn unstack(graph: &GraphBuilder, x: &Value, axis: i64) -> Result<Outputs> {
    let axis = resolve_axis(axis, x.rank())?;
    let shape = remove_dim(x.shape(), axis);
    split_with(graph, x, axis, x.shape()[axis], &|_| 1)?.iter().map(|part| part.reshape(&shape)).collect()
}

/// Returns `len` consecutive slices of `x` along `axis` from the integer scalar `offset`, which is clamped so that they
/// are in bounds. Another offset reuses the plan.
pub fn dynamic_slice(graph: &GraphBuilder, x: &Value, axis: i64, offset: &Value, len: usize) -> Result<Value> {
    let (axis, offset) = (resolve_axis(axis, x.rank())?, saturate_to_int32(graph, "offset", offset)?);
    move_elements(graph, x, &|x| graph.dynamic_slice(x, axis, &offset, len))
}

/// Returns `base` with `update` in place of its slices along `axis` from the integer scalar `offset`, which is clamped
/// so that they are in bounds. If `base` has no other handle when the result is computed, it is updated in place.
pub fn update_slice(graph: &GraphBuilder, base: &Value, update: &Value, axis: i64, offset: &Value) -> Result<Value> {
    let (axis, offset) = (resolve_axis(axis, base.rank())?, saturate_to_int32(graph, "offset", offset)?);
    move_from_sources(graph, &[base.clone(), update.clone()], &|sources| {
        graph.update_slice(&sources[0], &sources[1], axis, &offset)
    })
}
