//! Bounds checks for tensors of indices, and the flattening of index tuples to row-major offsets.

use crate::primitive::INDEX_CHECK_NAME;
use crate::{Error, HostArgs, HostFn, Result};
use smallvec::SmallVec;

/// The minimum and maximum valid values of one component of an index tuple.
pub type Bounds = [i32; 2];

/// The number of tuples that one iteration of the vectorized check covers.
const CHUNK_TUPLES: usize = 32;

/// Runs [`check_bounds`] and then [`flatten_indices`] as a step of a plan, with [`encode_params`] as its parameters.
/// A GPU backend may flatten on the device and defer the check.
pub static CHECK_INDICES: HostFn = HostFn { name: INDEX_CHECK_NAME, run: check_and_flatten };

/// Encodes `bounds` and the name of the `argument` that errors mention as the parameters of [`CHECK_INDICES`].
pub fn encode_params(argument: &str, bounds: &[Bounds]) -> Vec<f64> {
    let numbers = bounds.as_flattened().iter().copied().chain(argument.bytes().map(i32::from));
    [bounds.len() as f64].into_iter().chain(numbers.map(f64::from)).collect()
}

/// Decodes the bounds from `params`, which [`encode_params`] returned.
pub fn decode_bounds(params: &[f64]) -> SmallVec<Bounds, 4> {
    params[1..].chunks(2).take(params[0] as usize).map(|pair| [pair[0] as i32, pair[1] as i32]).collect()
}

fn check_and_flatten(args: &HostArgs, offsets: &mut [u32]) -> Result<()> {
    let bounds = decode_bounds(args.params);
    let argument = String::from_iter(args.params[1 + 2 * bounds.len()..].iter().map(|&byte| char::from(byte as u8)));
    check_bounds(&argument, args.input(0), &bounds)?;
    flatten_indices(args.input(0), &bounds, bytemuck::cast_slice_mut(offsets));
    Ok(())
}

/// Checks each tuple of `bounds.len()` consecutive `indices` against `bounds`. The error names `argument`.
pub fn check_bounds(argument: &str, indices: &[i32], bounds: &[Bounds]) -> Result<()> {
    let is_outside = |index: i32, [min, max]: Bounds| (index < min) | (index > max);
    // The loop vectorizes because it has no early exit and reads the bounds from an array of the same length.
    let repeated_bounds = SmallVec::<Bounds, { 4 * CHUNK_TUPLES }>::from_iter(
        bounds.iter().copied().cycle().take((CHUNK_TUPLES * bounds.len()).min(indices.len())),
    );
    let has_violation = |chunk: &[i32]| {
        chunk.iter().zip(&repeated_bounds).fold(false, |any, (&index, &bounds)| any | is_outside(index, bounds))
    };
    if !indices.chunks(repeated_bounds.len().max(1)).any(has_violation) {
        return Ok(());
    }
    let mut elements = indices.iter().copied().zip(bounds.iter().copied().cycle()).enumerate();
    match elements.find(|&(_, (value, bounds))| is_outside(value, bounds)) {
        Some((position, (value, bounds))) => {
            Err(Error::IndexOutOfRange { argument: argument.into(), position, value, bounds })
        }
        None => Ok(()),
    }
}

/// Writes the row-major offset of each tuple of `bounds.len()` consecutive `indices` to `offsets`.
pub fn flatten_indices(indices: &[i32], bounds: &[Bounds], offsets: &mut [i32]) {
    // A constant tuple length lets the inner loop unroll.
    match *bounds {
        [a, b] => flatten_tuples(indices, &[a, b], offsets),
        [a, b, c] => flatten_tuples(indices, &[a, b, c], offsets),
        _ => flatten_tuples(indices, bounds, offsets),
    }
}

#[inline(always)]
fn flatten_tuples(indices: &[i32], bounds: &[Bounds], offsets: &mut [i32]) {
    for (offset, tuple) in offsets.iter_mut().zip(indices.chunks_exact(bounds.len())) {
        let components = tuple.iter().zip(bounds).skip(1);
        *offset = components.fold(tuple[0], |sum, (&index, [_, max])| sum.wrapping_mul(max + 1).wrapping_add(index));
    }
}
