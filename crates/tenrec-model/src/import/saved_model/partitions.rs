//! Assembles a partitioned variable, which a checkpoint stores as one tensor for each of its slices.

use super::proto::{BundleEntry, TensorSlice};
use crate::graph::Checkpoint;
use tenrec_core::{Result, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

/// Appends `value` in TensorFlow's order-preserving code: `n` big-endian bytes that hold `7 * n` bits of two's
/// complement, with the first `n` bits inverted.
fn encode_signed(value: i64, key: &mut Vec<u8>) {
    let bit_count = 65 - (value ^ (value >> 63)).leading_zeros();
    let byte_count = bit_count.div_ceil(7) as usize;
    let header = ((1i128 << byte_count) - 1) << (7 * byte_count);
    key.extend(&(i128::from(value) ^ header).to_be_bytes()[16 - byte_count..]);
}

/// Returns the key under which a checkpoint stores `slice` of the variable `name`.
fn encode_slice_key(name: &[u8], slice: &TensorSlice) -> Vec<u8> {
    // The number 0, the name with its terminator, and the rank after its length in bytes. A UTF-8 name has no escapes.
    let mut key = [&[0], name, &[0, 1, 1, slice.ranges.len() as u8]].concat();
    for range in &slice.ranges {
        [range.start, range.len.unwrap_or(-1)].into_iter().for_each(|number| encode_signed(number, &mut key));
    }
    key
}

/// Removes the slices of the variable `name`, whose index entry is `entry`, from `checkpoint`, and returns all of it.
pub fn assemble_variable(
    graph: &GraphBuilder,
    checkpoint: &mut Checkpoint,
    name: &[u8],
    entry: &BundleEntry,
) -> Result<Value> {
    let (shape, mut parts) = (entry.shape.to_static_shape()?, Vec::new());
    for slice in &entry.slices {
        let part =
            checkpoint.remove(&encode_slice_key(name, slice)).ok_or_else(|| invalid!("a slice is missing"))??;
        ensure!(part.rank() == shape.len() && slice.ranges.len() == shape.len(), "a slice has the wrong rank");
        parts.push((Vec::from_iter(slice.ranges.iter().map(|range| range.start)), part));
    }
    parts.sort_by(|a, b| a.0.cmp(&b.0));
    // The slices form a grid. Each pass merges those whose starts differ only on `axis`.
    for axis in (0..shape.len()).rev() {
        let merge_group = |group: &[(Vec<i64>, Value)]| {
            let tensors = Vec::from_iter(group.iter().map(|(_, part)| part.clone()));
            Ok((group[0].0.clone(), ops::concat(graph, &tensors, axis as i64)?))
        };
        parts = parts.chunk_by(|a, b| a.0[..axis] == b.0[..axis]).map(merge_group).collect::<Result<_>>()?;
    }
    let whole = parts.pop().map(|(_, whole)| whole).filter(|whole| whole.shape() == &shape[..]);
    whole.ok_or_else(|| invalid!("its slices do not cover the shape {shape:?}"))
}
