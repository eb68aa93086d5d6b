//! Temporary buffers that each thread reuses, so that they stay in its cache.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use tenrec_core::{AlignedBuffer, EXACT_BLOCKS, Result};

/// The maximum length of a buffer that a thread keeps (4 MB). A longer one returns to the shared pool.
const MAX_CACHED_LEN: usize = 1 << 20;

thread_local! {
    /// A stack, so that each nesting depth gets its own buffer back. Its length is the deepest nesting in the kernels,
    /// which bounds the memory of an idle thread.
    static FREE_BUFFERS: RefCell<Vec<AlignedBuffer>> = const { RefCell::new(Vec::new()) };
}

/// A temporary `[f32]` with arbitrary contents, aligned to a cache line.
pub struct Scratch {
    buffer: AlignedBuffer,
    len: usize,
}

impl Scratch {
    /// Returns a buffer of `len` elements.
    pub fn new(len: usize) -> Result<Scratch> {
        if EXACT_BLOCKS {
            return Ok(Scratch { buffer: AlignedBuffer::new(len)?, len });
        }
        let cached = FREE_BUFFERS.with_borrow_mut(Vec::pop).filter(|buffer| buffer.len() >= len);
        Ok(Scratch { buffer: cached.map_or_else(|| AlignedBuffer::new(len.max(1024)), Ok)?, len })
    }
}

impl Deref for Scratch {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.buffer.cast()[..self.len]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer.cast_mut()[..self.len]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if EXACT_BLOCKS {
            return;
        }
        let buffer = if self.buffer.len() <= MAX_CACHED_LEN {
            std::mem::take(&mut self.buffer)
        } else {
            AlignedBuffer::default()
        };
        FREE_BUFFERS.with_borrow_mut(|cached| cached.push(buffer));
    }
}
