//! Executes the operators that rearrange or produce sparse tensors in coordinate format.

use super::ctc::{decode_by_beam_search, decode_greedily};
use super::host_data::{create_int64_vector, create_sparse_rows, read_row_ranges, read_string, take_slices};
use super::text::combine_hashes;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{CoordinateOp, CrossMode};
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BincountOptions, Indices};

pub fn execute_coordinate_op(op: &CoordinateOp, call: &Call<'_>) -> Result<RuntimeValues> {
    Ok(match *op {
        CoordinateOp::Reorder => wrap_tensors(SparseTensor::read(call, 0, 1)?.sort().to_outputs(call)?),
        CoordinateOp::Concat { axis } => wrap_tensors(concat_sparse(call, axis)?.sort().to_outputs(call)?),
        CoordinateOp::Slice => wrap_tensors(slice_sparse(call)?.to_outputs(call)?),
        CoordinateOp::FromRagged => wrap_tensors(convert_ragged(call)?.to_outputs(call)?),
        CoordinateOp::Cross { sparse_count, mode } => wrap_tensors(cross_features(call, sparse_count, mode)?),
        CoordinateOp::Bincount { is_ragged, is_binary } => {
            wrap_tensors([count_row_values(call, is_ragged, is_binary)?])
        }
        CoordinateOp::CtcGreedyDecode { blank_index, merges_repeated } => {
            wrap_tensors(decode_greedily(call, blank_index, merges_repeated)?)
        }
        CoordinateOp::CtcBeamSearch { beam_width, path_count, merges_repeated } => {
            wrap_tensors(decode_by_beam_search(call, beam_width, path_count, merges_repeated)?)
        }
    })
}

/// A sparse tensor whose indices are on the host.
struct SparseTensor {
    /// The index of each entry, and the position of its value in `values`.
    entries: Vec<(Vec<i64>, usize)>,
    values: Value,
    dense_shape: Vec<i64>,
}

impl SparseTensor {
    /// Reads the indices from input `first`, and the values and the dense shape from every `step`th input after it.
    fn read(call: &Call<'_>, first: usize, step: usize) -> Result<SparseTensor> {
        let (indices, values) = (call.tensor(first)?, call.tensor(first + step)?);
        let dense_shape = call.read_ints(first + 2 * step, "the dense shape")?.to_vec();
        let is_valid = !dense_shape.is_empty() && dense_shape.iter().all(|&dim| dim >= 0);
        ensure!(is_valid, "expected a dense shape of one or more valid dimensions, got {dense_shape:?}");
        ops::check_rank("values", &values, 1)?;
        ops::check_shape("indices", &indices, &[values.size(), dense_shape.len()])?;
        let indices = ops::read_integers(call, "indices", &indices)?;
        for index in indices.chunks(dense_shape.len()) {
            let is_in_bounds = index.iter().zip(&dense_shape).all(|(position, &dim)| (0..dim).contains(position));
            ensure!(is_in_bounds, "the index {index:?} is out of bounds for shape {dense_shape:?}");
        }
        let entries = indices.chunks(dense_shape.len()).map(<[i64]>::to_vec).zip(0..).collect();
        Ok(SparseTensor { entries, values, dense_shape })
    }

    fn sort(mut self) -> SparseTensor {
        self.entries.sort();
        self
    }

    fn to_outputs(&self, call: &Call<'_>) -> Result<[Value; 3]> {
        let indices = Vec::from_iter(self.entries.iter().flat_map(|(index, _)| index).copied());
        let positions = Vec::from_iter(self.entries.iter().map(|&(_, position)| position));
        Ok([
            call.from_slice(&indices, &[positions.len(), self.dense_shape.len()], DType::Int64)?,
            take_slices(call, &self.values, &positions, 0)?,
            create_int64_vector(call, &self.dense_shape)?,
        ])
    }
}

fn concat_sparse(call: &Call<'_>, axis: i64) -> Result<SparseTensor> {
    let part_count = call.inputs.len() / 3;
    let mut result = SparseTensor::read(call, 0, part_count)?;
    let axis = ops::resolve_axis(axis, result.dense_shape.len())?;
    for part in (1..part_count).map(|index| SparseTensor::read(call, index, part_count)) {
        let (SparseTensor { entries, values, dense_shape }, expected) = (part?, &mut result.dense_shape);
        let is_compatible = dense_shape.len() == expected.len()
            && (0..expected.len()).all(|other| other == axis || dense_shape[other] == expected[other]);
        ensure!(is_compatible, "expected shapes that differ only on axis {axis}, got {expected:?} and {dense_shape:?}");
        let offset = expected[axis];
        expected[axis] =
            offset.checked_add(dense_shape[axis]).ok_or_else(|| invalid!("axis {axis} overflows int64"))?;
        for (mut index, position) in entries {
            index[axis] += offset;
            result.entries.push((index, result.values.size() + position));
        }
        result.values = ops::concat(call, &[result.values, values], 0)?;
    }
    Ok(result)
}

fn slice_sparse(call: &Call<'_>) -> Result<SparseTensor> {
    let (mut tensor, starts, sizes) =
        (SparseTensor::read(call, 0, 1)?, call.read_ints(3, "start")?, call.read_ints(4, "size")?);
    let rank = tensor.dense_shape.len();
    let is_valid = [&starts, &sizes].iter().all(|list| list.len() == rank && list.iter().all(|&entry| entry >= 0));
    ensure!(is_valid, "expected {rank} non-negative integers for start and size, got {starts:?} and {sizes:?}");
    for (axis, (start, size)) in starts.into_iter().zip(sizes).enumerate() {
        tensor.dense_shape[axis] = (tensor.dense_shape[axis] - start).clamp(0, size);
        tensor.entries.retain_mut(|(index, _)| {
            index[axis] -= start;
            (0..size).contains(&index[axis])
        });
    }
    Ok(tensor)
}

fn convert_ragged(call: &Call<'_>) -> Result<SparseTensor> {
    let (values, nested_splits) = (call.tensor(0)?, call.tensors_from(1)?);
    ops::check_min_rank("the ragged values", &values, 1)?;
    ensure!((1..=shape::MAX_RANK).contains(&nested_splits.len()), "expected 1 to {} row splits", shape::MAX_RANK);
    let row_count = nested_splits[0].size().saturating_sub(1) as i64;
    let (mut indices, mut dense_shape) = (Vec::from_iter((0..row_count).map(|row| vec![row])), vec![row_count]);
    // Appends an axis, which has the next of `lens` for each current index.
    let mut append_axis = |lens: &mut dyn Iterator<Item = usize>| {
        let expand = |(index, len): (&Vec<i64>, usize)| {
            (0..len as i64).map(|last| [index, &[last][..]].concat()).collect::<Vec<_>>()
        };
        indices = indices.iter().zip(lens).flat_map(expand).collect();
    };
    for (level, splits) in nested_splits.iter().enumerate() {
        let child_count = nested_splits.get(level + 1).map_or(values.shape()[0], |next| next.size().saturating_sub(1));
        let rows = read_row_ranges(call, splits, child_count)?;
        dense_shape.push(rows.iter().map(ExactSizeIterator::len).max().unwrap_or(0) as i64);
        append_axis(&mut rows.iter().map(ExactSizeIterator::len));
    }
    for &dim in &values.shape()[1..] {
        dense_shape.push(dim as i64);
        append_axis(&mut std::iter::repeat(dim));
    }
    Ok(SparseTensor {
        entries: indices.into_iter().zip(0..).collect(),
        values: values.reshape(&[values.size()])?,
        dense_shape,
    })
}

/// One operand of a cross.
struct CrossedFeature {
    /// The text and the hash of each value. An integer is its own hash.
    values: Vec<(Arc<[u8]>, u64)>,
    /// The positions in `values` of each row's values.
    rows: Vec<Vec<usize>>,
}

impl CrossedFeature {
    /// `row_ids` has the row of each of `values`, which is less than `row_count`.
    fn new(call: &Call<'_>, values: &Value, row_count: usize, row_ids: impl Iterator<Item = usize>) -> Result<Self> {
        let mut rows = ops::try_repeat(Vec::new(), row_count)?;
        row_ids.enumerate().for_each(|(position, row)| rows[row].push(position));
        let values = if values.dtype() == DType::String {
            values.strings()?.iter().map(|text| (text.clone(), ops::compute_fingerprint(text))).collect()
        } else {
            let integers = ops::read_integers(call, "values", values)?.into_iter();
            integers.map(|value| (value.to_string().as_bytes().into(), value as u64)).collect()
        };
        Ok(CrossedFeature { values, rows })
    }
}

fn read_crossed_features(call: &Call<'_>, sparse_count: usize, input_count: usize) -> Result<Vec<CrossedFeature>> {
    let sparse_features = (0..sparse_count).map(|index| {
        let SparseTensor { entries, values, dense_shape } = SparseTensor::read(call, index, sparse_count)?;
        CrossedFeature::new(call, &values, dense_shape[0] as usize, entries.iter().map(|(index, _)| index[0] as usize))
    });
    let dense_features = (3 * sparse_count..input_count).map(|index| {
        let values = call.tensor(index)?;
        let [row_count, width] = ops::get_dims("a dense feature", &values)?;
        CrossedFeature::new(call, &values, row_count, (0..values.size()).map(|position| position / width))
    });
    let features = sparse_features.chain(dense_features).collect::<Result<Vec<_>>>()?;
    let row_counts = Vec::from_iter(features.iter().map(|feature| feature.rows.len()));
    let is_valid = !row_counts.is_empty() && row_counts.iter().all(|&count| count == row_counts[0]);
    ensure!(is_valid, "expected one or more features with equal batch sizes, got the sizes {row_counts:?}");
    Ok(features)
}

fn cross_features(call: &Call<'_>, sparse_count: usize, mode: CrossMode) -> Result<[Value; 3]> {
    let input_count = call.inputs.len().saturating_sub(matches!(mode, CrossMode::Join).into());
    let features = read_crossed_features(call, sparse_count, input_count)?;
    let get_row_dims = |row: usize| shape::Shape::from_iter(features.iter().map(|feature| feature.rows[row].len()));
    let row_lens = Vec::from_iter((0..features[0].rows.len()).map(|row| shape::size(&get_row_dims(row))));
    let [indices, dense_shape] = create_sparse_rows(call, &row_lens)?;
    // Each combination has one value of each feature, and the last feature varies fastest.
    let combinations = row_lens.iter().enumerate().flat_map(|(row, &len)| {
        let (features, strides) = (&features, shape::strides(&get_row_dims(row)));
        (0..len).map(move |index| {
            let positions = features
                .iter()
                .zip(&strides)
                .map(|(feature, stride)| &feature.values[feature.rows[row][index / stride % feature.rows[row].len()]]);
            Vec::from_iter(positions)
        })
    });
    let values = match mode {
        CrossMode::Join => {
            let separator = read_string(call, input_count, "sep")?;
            let texts =
                combinations.map(|parts| Vec::from_iter(parts.iter().map(|(text, _)| &text[..])).join(&separator[..]));
            Value::from_strings(texts.map(Arc::from).collect(), &indices.shape()[..1])?
        }
        CrossMode::Hash { key, bucket_count } => {
            let hashes = combinations.map(|parts| parts.iter().map(|&&(_, hash)| hash).fold(key, combine_hashes));
            create_int64_vector(call, &Vec::from_iter(hashes.map(|hash| (hash % bucket_count) as i64)))?
        }
    };
    Ok([indices, values, dense_shape])
}

fn count_row_values(call: &Call<'_>, is_ragged: bool, is_binary: bool) -> Result<Value> {
    let values = ops::read_integers(call, "values", &call.tensor(1)?)?;
    // The row of each value, and the number of rows. A sparse vector has no batch dimension.
    let (row_ids, batch): (Vec<_>, Vec<_>) = if is_ragged {
        let rows = read_row_ranges(call, &call.tensor(0)?, values.len())?;
        (rows.iter().enumerate().flat_map(|(row, range)| range.clone().map(move |_| row)).collect(), vec![rows.len()])
    } else {
        let SparseTensor { entries, dense_shape, .. } = SparseTensor::read(call, 0, 1)?;
        let batch = Vec::from_iter((dense_shape.len() > 1).then_some(dense_shape[0] as usize));
        (entries.iter().map(|(index, _)| index[0] as usize * batch.len()).collect(), batch)
    };
    let size_index = if is_ragged { 2 } else { 3 };
    let (bin_count, weights) = (call.read_size(size_index, "size")?, call.tensor(size_index + 1)?);
    let shape = ops::concat_dims(&[&batch, &[bin_count]]);
    let size = shape::checked_size(&shape)?;
    // A negative value stays negative, which is an error, and one that is too large is past every bin.
    let bins =
        ops::generate(call, &[values.len()], DType::Int64, &mut |position| match usize::try_from(values[position]) {
            Ok(value) if value < bin_count => (row_ids[position] * bin_count + value).into(),
            Ok(_) => size.into(),
            Err(_) => values[position].into(),
        })?;
    let options = BincountOptions { bin_count: size, is_batched: false, is_binary };
    ops::bincount(call, Indices::new(&bins, "Bincount", "values"), &weights, options)?.reshape(&shape)
}
