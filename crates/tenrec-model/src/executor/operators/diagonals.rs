//! Reads and writes bands of diagonals of matrices, by gathering from the flattened matrices.

use super::host_data::take_slices;
use crate::executor::call::Call;
use crate::graph::DiagonalAlignment;
use tenrec_core::{Result, Shape, ensure, invalid, shape};
use tenrec_engine::Value;
use tenrec_ops as ops;

/// The diagonals `lowest..=highest` of a matrix. An offset above the main diagonal is positive.
struct Band {
    lowest: i64,
    highest: i64,
    row_count: i64,
    column_count: i64,
}

impl Band {
    fn new([lowest, highest]: [i64; 2], [row_count, column_count]: [usize; 2]) -> Result<Band> {
        let band = Band { lowest, highest, row_count: row_count as i64, column_count: column_count as i64 };
        let is_in_range = |offset| offset == 0 || (-band.row_count < offset && offset < band.column_count);
        ensure!(
            is_in_range(lowest) && is_in_range(highest),
            "expected diagonals of a {row_count}x{column_count} matrix for k, got {lowest} to {highest}"
        );
        Ok(band)
    }

    fn get_diagonal_len(&self, offset: i64) -> i64 {
        (self.row_count + offset.min(0)).min(self.column_count - offset.max(0))
    }

    fn get_max_len(&self) -> i64 {
        self.get_diagonal_len(0.clamp(self.lowest, self.highest))
    }

    /// Returns the shape of the tensor that stores the diagonals of one matrix.
    fn get_packed_dims(&self) -> Shape {
        let dims = [(self.highest - self.lowest + 1) as usize, self.get_max_len() as usize];
        dims[usize::from(self.lowest == self.highest)..].into()
    }

    /// Returns the row-major index of each element of the band in the matrix, and in the packed diagonals.
    fn list_indices(&self, alignment: DiagonalAlignment) -> impl Iterator<Item = [usize; 2]> {
        (self.lowest..=self.highest).flat_map(move |offset| {
            let (len, max_len) = (self.get_diagonal_len(offset), self.get_max_len());
            let aligns_right = if offset > 0 { alignment.upper_aligns_right } else { alignment.lower_aligns_right };
            let packed_start = (self.highest - offset) * max_len + if aligns_right { max_len - len } else { 0 };
            let matrix_start = offset.max(0) - offset.min(0) * self.column_count;
            (0..len).map(move |step| {
                [matrix_start + step * (self.column_count + 1), packed_start + step].map(|index| index as usize)
            })
        })
    }
}

/// Reads the lowest and the highest offset of a band from the optional input `index`.
fn read_offsets(call: &Call<'_>, index: usize) -> Result<[i64; 2]> {
    if index >= call.inputs.len() {
        return Ok([0, 0]);
    }
    let limits = -(shape::MAX_SIZE as i64)..=shape::MAX_SIZE as i64;
    match call.read_ints(index, "k")?[..] {
        [offset] if limits.contains(&offset) => Ok([offset, offset]),
        [lowest, highest] if lowest <= highest && limits.contains(&lowest) && limits.contains(&highest) => {
            Ok([lowest, highest])
        }
        ref offsets => Err(invalid!("expected one int32 offset or an ascending pair for k, got {offsets:?}")),
    }
}

/// Returns the scalar in the optional input `index`, or a zero with the dtype of `x`.
fn get_padding(call: &Call<'_>, index: usize, x: &Value) -> Result<Value> {
    call.optional_tensor(index)?.map_or_else(|| ops::zeros(call, &[], x.dtype()), |padding| padding.reshape(&[]))
}

/// Returns the batch dimensions of `matrices`, and the dimensions of each matrix.
pub fn split_batch<'a>(name: &str, matrices: &'a Value) -> Result<(&'a [usize], [usize; 2])> {
    ops::check_min_rank(name, matrices, 2)?;
    let (batch, dims) = matrices.shape().split_at(matrices.rank() - 2);
    Ok((batch, [dims[0], dims[1]]))
}

/// Concatenates the flattened matrices of `parts`, which share `batch`, and returns their elements at `sources`.
fn gather_elements(call: &Call<'_>, batch: &[usize], parts: [&Value; 2], sources: &[usize]) -> Result<Value> {
    let flatten = |part: &Value| part.reshape(&[shape::size(batch), shape::size(&part.shape()[batch.len()..])]);
    take_slices(call, &ops::concat(call, &[flatten(parts[0])?, flatten(parts[1])?], 1)?, sources, 1)
}

pub fn get_diagonals(call: &Call<'_>, matrices: &Value, alignment: DiagonalAlignment) -> Result<Value> {
    let (batch, dims) = split_batch("input", matrices)?;
    let band = Band::new(read_offsets(call, 1)?, dims)?;
    let mut sources = ops::try_repeat(shape::size(&dims), shape::checked_size(&band.get_packed_dims())?)?;
    band.list_indices(alignment).for_each(|[matrix_index, packed_index]| sources[packed_index] = matrix_index);
    let padding = ops::broadcast_to(call, &get_padding(call, 2, matrices)?, batch)?;
    gather_elements(call, batch, [matrices, &padding], &sources)?
        .reshape(&ops::concat_dims(&[batch, &band.get_packed_dims()]))
}

/// Returns `matrices` with `diagonals` written to the band whose offsets are in the optional input `band_index`.
pub fn set_diagonals(
    call: &Call<'_>,
    [matrices, diagonals]: [&Value; 2],
    band_index: usize,
    alignment: DiagonalAlignment,
) -> Result<Value> {
    let (batch, dims) = split_batch("input", matrices)?;
    let (band, size) = (Band::new(read_offsets(call, band_index)?, dims)?, shape::checked_size(&dims)?);
    ops::check_shape("diagonal", diagonals, &ops::concat_dims(&[batch, &band.get_packed_dims()]))?;
    let mut sources = ops::try_with_capacity(size)?;
    sources.extend(0..size);
    band.list_indices(alignment).for_each(|[matrix_index, packed_index]| sources[matrix_index] = size + packed_index);
    gather_elements(call, batch, [matrices, diagonals], &sources)?.reshape(matrices.shape())
}

pub fn create_from_diagonals(call: &Call<'_>, diagonals: &Value, alignment: DiagonalAlignment) -> Result<Value> {
    let [lowest, highest] = read_offsets(call, 1)?;
    let packed_rank = if lowest == highest { 1 } else { 2 };
    ops::check_min_rank("diagonal", diagonals, packed_rank)?;
    let (batch, max_len) =
        (&diagonals.shape()[..diagonals.rank() - packed_rank], diagonals.shape()[diagonals.rank() - 1]);
    let min_dims = [-highest.min(0), lowest.max(0)].map(|shift| max_len + shift as usize);
    let read_count = |index, name| match index < call.inputs.len() {
        true => call.read_int(index, name).map(|count| usize::try_from(count).ok()),
        false => Ok(None),
    };
    let dims = match [read_count(2, "num_rows")?, read_count(3, "num_cols")?] {
        [None, None] => [min_dims[0].max(min_dims[1]); 2],
        [row_count, column_count] => [row_count.unwrap_or(min_dims[0]), column_count.unwrap_or(min_dims[1])],
    };
    let background = ops::broadcast_to(call, &get_padding(call, 4, diagonals)?, &ops::concat_dims(&[batch, &dims]))?;
    set_diagonals(call, [&background, diagonals], 1, alignment)
}

pub fn get_tensor_diagonal(call: &Call<'_>, x: &Value) -> Result<Value> {
    let (dims, other_dims) = x.shape().split_at(x.rank() / 2);
    ensure!(dims == other_dims, "expected input to have a shape of two equal halves, got {x:?}");
    let len = shape::size(dims);
    let sources = Vec::from_iter((0..len).map(|index| index * (len + 1)));
    take_slices(call, &x.reshape(&[x.size()])?, &sources, 0)?.reshape(dims)
}
