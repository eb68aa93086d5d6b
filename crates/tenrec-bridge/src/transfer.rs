//! Copies elements between JavaScript and tensors. Both directions copy, so that changing an array never changes a
//! tensor.

use crate::argument_buffer::{RequestReader, get_prefix};
use crate::session::{Handle, Session};
use tenrec_core::{AlignedBuffer, DType, Destination, Result, Scalar, ensure, invalid, shape};
use tenrec_engine::Value;

/// The minimum size of an all-zero array whose pages are left untouched. A smaller one shares its pages with others.
const MIN_UNTOUCHED_BYTES: usize = 1 << 16;
/// The maximum number of elements for which any one elementwise function is assumed to meet a read's time limit.
const MAX_DIRECT_ELEMENTS: usize = 1 << 15;

/// The typed array that JavaScript passes to a call. The addon can address its memory, and a wasm module cannot.
pub trait TypedArray {
    /// Its size in bytes.
    fn size_bytes(&self) -> usize;
    /// Returns its contents, which may be a copy.
    fn get_bytes(&mut self) -> Result<&[u8]>;
    /// Returns a copy of its contents that the caller owns.
    fn copy_to_vec(&mut self) -> Result<Vec<u8>>;
    /// Returns its memory, if that can be written in place.
    fn get_memory(&mut self) -> Option<&mut [u8]>;
    /// Overwrites it with `bytes`, which has the same size.
    fn set_bytes(&mut self, bytes: &[u8]);
}

fn get_dtype(dtype_index: usize) -> Result<DType> {
    DType::ALL.get(dtype_index).copied().ok_or_else(|| invalid!("no dtype has the index {dtype_index}"))
}

/// Returns the dtype of the numbers that JavaScript sees, and how many of them form one element of `dtype`.
fn get_components(dtype: DType) -> (DType, usize) {
    if dtype == DType::Complex64 { (DType::Float32, 2) } else { (dtype, 1) }
}

/// Tests `bytes` in chunks, which the compiler vectorizes, and stops at the first nonzero chunk.
fn is_all_zero(bytes: &[u8]) -> bool {
    bytes.chunks(256).all(|chunk| chunk.iter().fold(0, |bits, byte| bits | byte) == 0)
}

fn check_array_size(value: &Value, expected: usize, array: &dyn TypedArray) -> Result<()> {
    let actual = array.size_bytes();
    ensure!(actual == expected, "read: expected an array of {expected} bytes for {value:?}, got {actual}");
    Ok(())
}

/// Returns the memory of `array` as a destination for elements of `dtype`, if it is addressable and aligned.
fn get_destination(array: &mut dyn TypedArray, dtype: DType) -> Option<Destination<'_>> {
    match (array.get_memory()?, dtype) {
        (memory, DType::Bool) => Some(Destination::U8(memory)),
        (memory, _) => bytemuck::try_cast_slice_mut(memory).ok().map(Destination::U32),
    }
}

impl Session {
    /// Returns the handle of a flat tensor that owns `buffer`, which holds `number_count` components of `dtype`.
    fn insert_buffer(&mut self, buffer: AlignedBuffer, number_count: usize, dtype: DType) -> Result<Handle> {
        let value = self.engine.from_buffer(buffer, &[number_count / get_components(dtype).1], dtype)?;
        Ok(self.insert_value(value))
    }

    pub(crate) fn write_numbers(&mut self, dtype_index: usize, numbers: &[f64]) -> Result<Handle> {
        let dtype = get_dtype(dtype_index)?;
        let (component_dtype, _) = get_components(dtype);
        let mut buffer = AlignedBuffer::with_size_bytes(numbers.len() * component_dtype.size_bytes())?;
        for (index, &number) in numbers.iter().enumerate() {
            Scalar::Float(number).store(component_dtype, buffer.cast_mut(), index);
        }
        self.insert_buffer(buffer, numbers.len(), dtype)
    }

    pub(crate) fn write_array(&mut self, dtype_index: usize, len: usize, array: &mut dyn TypedArray) -> Result<Handle> {
        let dtype = get_dtype(dtype_index)?;
        let (component_dtype, component_count) = get_components(dtype);
        shape::checked_size(&[len / component_count])?;
        let (bytes, size_bytes) = (array.get_bytes()?, len.saturating_mul(component_dtype.size_bytes()));
        // TF.js initializes each weight of a LayersModel with zeros, and drops those unread when it loads the real ones.
        if bytes.len() == size_bytes && size_bytes >= MIN_UNTOUCHED_BYTES && is_all_zero(bytes) {
            return self.insert_buffer(AlignedBuffer::zeroed(size_bytes.div_ceil(4))?, len, dtype);
        }
        let mut buffer = AlignedBuffer::with_size_bytes(size_bytes)?;
        match (dtype, bytemuck::try_cast_slice(bytes)) {
            (DType::Bool, _) if bytes.len() == len => {
                buffer.cast_mut::<u8>().iter_mut().zip(bytes).for_each(|(element, &byte)| *element = byte.min(1));
            }
            (DType::Int32, _) if bytes.len() == len => self.cpu.widen(bytes, &mut buffer, u8::MAX),
            (_, Ok(elements)) if bytes.len() == size_bytes => self.cpu.copy_in(elements, &mut buffer),
            _ if bytes.len() == size_bytes => buffer.cast_mut()[..size_bytes].copy_from_slice(bytes),
            _ => {
                return Err(invalid!(
                    "write: expected {size_bytes} bytes for {len} {dtype} values, got {}",
                    bytes.len()
                ));
            }
        }
        self.insert_buffer(buffer, len, dtype)
    }

    pub(crate) fn write_strings(&mut self, request: &[f64], mut bytes: &[u8]) -> Result<Handle> {
        let mut reader = RequestReader(request);
        let count = reader.read_usize()?;
        let strings = (0..count).map(|_| {
            let string = bytes.split_off(..reader.read_usize()?);
            Ok(string.ok_or_else(|| invalid!("write: the lengths of the strings exceed the array"))?.into())
        });
        let value = Value::from_strings(strings.collect::<Result<_>>()?, &[count])?;
        Ok(self.insert_value(value))
    }

    /// Returns whether reading `value` is estimated to block the calling thread for at most `max_ms` milliseconds.
    fn can_read_within(&self, value: &Value, max_ms: f64) -> Result<bool> {
        if max_ms == f64::INFINITY {
            self.engine.prepare_blocking_read(value);
            return Ok(true);
        }
        // A wasm module has no thread to hand the computation to, so it avoids only the wait for a download.
        let is_short = cfg!(target_arch = "wasm32") || self.engine.schedule(value)?.estimated_ns() <= max_ms * 1e6;
        Ok(is_short && self.engine.evaluate(value)?.device_buffer().is_none())
    }

    pub(crate) fn read_numbers(&self, tensor: Handle, max_ms: f64, payload: &mut [f64]) -> Result<bool> {
        let value = self.get_value(tensor)?;
        if !self.can_read_within(value, max_ms)? {
            return Ok(false);
        }
        let (buffer, (component_dtype, component_count)) = (self.engine.read(value)?, get_components(value.dtype()));
        for (index, number) in get_prefix(payload, value.size() * component_count)?.iter_mut().enumerate() {
            *number = Scalar::load(component_dtype, buffer.cast(), index).to_f64();
        }
        Ok(true)
    }

    /// Copies the numeric `tensor` to `array`, unless that is estimated to take more than `max_ms` milliseconds.
    /// Returns whether it did.
    pub fn read_array(&self, tensor: Handle, max_ms: f64, array: &mut dyn TypedArray) -> Result<bool> {
        let value = self.get_value(tensor)?;
        let (dtype, size_bytes) = (value.dtype(), value.size() * value.dtype().size_bytes());
        check_array_size(value, size_bytes, array)?;
        if (max_ms == f64::INFINITY || (max_ms > 0.0 && value.size() <= MAX_DIRECT_ELEMENTS))
            && let Some(mut destination) = get_destination(array, dtype)
            && self.engine.try_evaluate_into(value, &mut destination)
        {
            return Ok(true);
        }
        if !self.can_read_within(value, max_ms)? {
            return Ok(false);
        }
        let buffer = self.engine.read(value)?;
        match get_destination(array, dtype) {
            Some(mut destination @ Destination::U32(_)) => self.cpu.copy_out(&buffer, &mut destination),
            _ => array.set_bytes(&buffer.cast()[..size_bytes]),
        }
        Ok(true)
    }

    pub(crate) fn read_strings(&self, tensor: Handle, array: &mut dyn TypedArray) -> Result<()> {
        let value = self.get_value(tensor)?;
        let bytes = value.strings()?.concat();
        check_array_size(value, bytes.len(), array)?;
        array.set_bytes(&bytes);
        Ok(())
    }
}
