//! Decodes the little-endian elements of stored tensors.

use rustc_hash::FxHashMap;
use tenrec_core::{AlignedBuffer, DType, Result, ensure, populate_pages, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The weights of a model, by name.
pub type Weights = FxHashMap<String, Value>;

fn check_byte_count(bytes: &[u8], shape: &[usize], element_bytes: usize) -> Result<usize> {
    let size = shape::check(shape)?;
    let (expected, actual) = (size as u64 * element_bytes as u64, bytes.len());
    ensure!(actual as u64 == expected, "expected {expected} bytes for shape {shape:?}, got {actual}");
    Ok(size)
}

/// Creates a tensor of `shape` and the numeric `dtype` from its little-endian `bytes`. Any nonzero bool is true.
pub fn decode_tensor(graph: &GraphBuilder, bytes: &[u8], shape: &[usize], dtype: DType) -> Result<Value> {
    let size = check_byte_count(bytes, shape, dtype.size_bytes())?;
    let mut buffer = AlignedBuffer::new(dtype.get_storage_len(size))?;
    populate_pages(buffer.cast_mut());
    let (elements, padding) = buffer.cast_mut::<u8>().split_at_mut(bytes.len());
    elements.copy_from_slice(bytes);
    padding.fill(0);
    if dtype == DType::Bool {
        elements.iter_mut().for_each(|element| *element = u8::from(*element != 0));
    }
    graph.from_buffer(buffer, shape, dtype)
}

/// Creates a tensor of `shape` and the 32-bit `dtype`. `convert` returns the bits of an element from its `N` `bytes`.
pub fn decode_with<const N: usize>(
    graph: &GraphBuilder,
    bytes: &[u8],
    shape: &[usize],
    dtype: DType,
    convert: impl Fn([u8; N]) -> u32,
) -> Result<Value> {
    let mut buffer = AlignedBuffer::new(check_byte_count(bytes, shape, N)?)?;
    populate_pages(buffer.cast_mut());
    buffer.iter_mut().zip(bytes.as_chunks().0).for_each(|(element, &stored)| *element = convert(stored));
    graph.from_buffer(buffer, shape, dtype)
}
