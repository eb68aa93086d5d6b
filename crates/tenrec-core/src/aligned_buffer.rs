//! Uniquely owned host memory.

use crate::{Result, pool};
use bytemuck::Pod;
use std::ops::{Deref, DerefMut};

/// The `u32`s in a cache line. Aligning to it keeps the widest vector loads within one line.
const CACHE_LINE_LEN: usize = 16;

/// Uniquely owned memory from the pool. It dereferences to `[u32]`, so its size is a multiple of 4 bytes.
///
/// It is aligned to a cache line if it is at least that long, and otherwise to 8 bytes.
#[derive(Default)]
pub struct AlignedBuffer {
    block: Vec<u32>,
    /// The index in `block` of the first element.
    offset: usize,
    len: usize,
}

impl AlignedBuffer {
    /// Allocates `len` `u32`s with arbitrary contents.
    pub fn new(len: usize) -> Result<AlignedBuffer> {
        AlignedBuffer::allocate(len, false)
    }

    /// Allocates `len` zero `u32`s. Pages that are new to the process take no memory until they are written.
    pub fn zeroed(len: usize) -> Result<AlignedBuffer> {
        AlignedBuffer::allocate(len, true)
    }

    /// Allocates `size_bytes` with arbitrary contents, followed by zeros up to a multiple of 4 bytes.
    pub fn with_size_bytes(size_bytes: usize) -> Result<AlignedBuffer> {
        let mut buffer = AlignedBuffer::new(size_bytes.div_ceil(4))?;
        buffer.cast_mut::<u8>()[size_bytes..].fill(0);
        Ok(buffer)
    }

    /// Allocates a copy of `elements`, followed by zeros up to a multiple of 4 bytes.
    pub fn from_slice<T: Pod>(elements: &[T]) -> Result<AlignedBuffer> {
        let bytes: &[u8] = bytemuck::cast_slice(elements);
        let mut buffer = AlignedBuffer::with_size_bytes(bytes.len())?;
        buffer.cast_mut()[..bytes.len()].copy_from_slice(bytes);
        Ok(buffer)
    }

    fn allocate(len: usize, is_zeroed: bool) -> Result<AlignedBuffer> {
        let alignment = if len < CACHE_LINE_LEN { len.clamp(1, 2) } else { CACHE_LINE_LEN };
        let padding = if pool::EXACT_BLOCKS { 0 } else { alignment - 1 };
        let block = pool::allocate_block(len.saturating_add(padding), is_zeroed)?;
        let offset = block.as_ptr().align_offset(alignment * 4).min(padding);
        Ok(AlignedBuffer { block, offset, len })
    }

    /// Its contents as elements of type `T`. If `T` is narrower than 32 bits, they include the padding.
    pub fn cast<T: Pod>(&self) -> &[T] {
        if self.is_empty() { &[] } else { bytemuck::cast_slice(self) }
    }

    /// The mutable form of [`AlignedBuffer::cast`].
    pub fn cast_mut<T: Pod>(&mut self) -> &mut [T] {
        if self.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(self) }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        &self.block[self.offset..self.offset + self.len]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.block[self.offset..self.offset + self.len]
    }
}

impl Drop for AlignedBuffer {
    fn drop(&mut self) {
        pool::free_block(std::mem::take(&mut self.block));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn is_aligned_to_a_cache_line() {
        for len in [16, 100, 5000, 1 << 20] {
            let buffer = AlignedBuffer::new(len).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr() as usize % 64), (len, 0));
        }
    }

    #[test]
    fn pads_bytes_with_zeros() {
        drop(AlignedBuffer::from_slice(&[u32::MAX; 2]));
        assert_eq!(AlignedBuffer::from_slice(&[7u8; 5]).unwrap().cast::<u8>(), [7, 7, 7, 7, 7, 0, 0, 0]);
    }

    #[test]
    fn returns_an_error_for_an_impossible_allocation() {
        assert!(matches!(AlignedBuffer::new(usize::MAX / 16), Err(Error::OutOfMemory { .. })));
    }
}
