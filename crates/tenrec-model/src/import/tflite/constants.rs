//! Decodes the stored tensors of a TFLite file.

use super::flatbuffer::FlatBuffer;
use super::sparsity::expand_sparse;
use super::tensor_def::{ElementType, TensorDef};
use crate::import::tensor_data::{decode_tensor, decode_with};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid, shape, unsupported};
use tenrec_engine::{GraphBuilder, Value};

/// The approximate memory for one string, besides its bytes.
const STRING_OVERHEAD_BYTES: usize = 32;

/// Identifies decoded elements by the address and length of their data, their type, and their number.
type ConstantKey = (usize, usize, ElementType, usize);

/// Decodes constants, once for all dense tensors that share a buffer.
pub struct ConstantDecoder<'a> {
    graph: &'a GraphBuilder,
    file: &'a FlatBuffer<'a>,
    cache: RefCell<FxHashMap<ConstantKey, Value>>,
}

impl<'a> ConstantDecoder<'a> {
    pub fn new(graph: &'a GraphBuilder, file: &'a FlatBuffer<'a>) -> ConstantDecoder<'a> {
        ConstantDecoder { graph, file, cache: RefCell::default() }
    }

    /// Returns the elements of `tensor` in its own dtype, without dequantizing them.
    pub fn get_or_decode(&self, tensor: &TensorDef<'_>) -> Result<Value> {
        let size = shape::check(&tensor.shape)?;
        // Sparse tensors with the same values may have different indices.
        let address =
            if tensor.sparsity.is_some() { std::ptr::from_ref(tensor).addr() } else { tensor.data.as_ptr().addr() };
        let key = (address, tensor.data.len(), tensor.element_type, size);
        if let Some(value) = self.cache.borrow().get(&key) {
            return value.reshape(&tensor.shape);
        }
        let value = self.decode(tensor, size)?;
        self.cache.borrow_mut().insert(key, value.clone());
        Ok(value)
    }

    /// Returns the constants that have been decoded.
    pub fn into_values(self) -> Vec<Value> {
        self.cache.into_inner().into_values().collect()
    }

    fn decode(&self, tensor: &TensorDef<'_>, size: usize) -> Result<Value> {
        let (graph, data, shape) = (self.graph, tensor.data, &tensor.shape[..]);
        self.file.reserve_memory(data.len(), 4)?;
        match (tensor.element_type, tensor.sparsity) {
            (ElementType::Native(DType::String), None) => {
                self.file.reserve_memory(size, STRING_OVERHEAD_BYTES)?;
                let strings =
                    decode_strings(data, size).ok_or_else(|| invalid!("expected the data of {size} strings"))?;
                Value::from_strings(strings, shape)
            }
            (ElementType::Native(dtype), None) => decode_tensor(graph, data, shape, dtype),
            (ElementType::Native(dtype), Some(sparsity)) if dtype.is_real() => {
                self.file.reserve_memory(size, dtype.size_bytes())?;
                decode_tensor(graph, &expand_sparse(sparsity, data, shape, dtype.size_bytes())?, shape, dtype)
            }
            (ElementType::PackedInt { bit_count }, None) => {
                decode_tensor(graph, &unpack_integers(data, size, bit_count)?, shape, DType::Int8)
            }
            (ElementType::BFloat16, None) => {
                decode_with(graph, data, shape, DType::Float32, |bytes| u32::from(u16::from_le_bytes(bytes)) << 16)
            }
            (_, Some(_)) => Err(unsupported!("a sparse constant of this type")),
            (_, None) => Err(unsupported!("a constant of this type")),
        }
    }
}

/// Sign-extends the first `count` integers of `bit_count` bits in `data` to a byte each.
fn unpack_integers(data: &[u8], count: usize, bit_count: usize) -> Result<Vec<u8>> {
    let count_per_byte = 8 / bit_count;
    let (expected, actual) = (count.div_ceil(count_per_byte), data.len());
    ensure!(actual == expected, "expected {expected} bytes for {count} integers of {bit_count} bits, got {actual}");
    let unpack = |index: usize| {
        let high_aligned = data[index / count_per_byte] << (8 - bit_count * (index % count_per_byte + 1));
        (high_aligned.cast_signed() >> (8 - bit_count)).cast_unsigned()
    };
    Ok((0..count).map(unpack).collect())
}

/// `data` has the number of strings, the offset of each and of the end as uint32, and then their bytes.
fn decode_strings(data: &[u8], count: usize) -> Option<Vec<Arc<[u8]>>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let header = data.as_chunks().0.get(..count + 2)?;
    let read_entry = |index: usize| u32::from_le_bytes(header[index]) as usize;
    (read_entry(0) == count).then_some(())?;
    (1..=count).map(|index| data.get(read_entry(index)..read_entry(index + 1)).map(Arc::from)).collect()
}
