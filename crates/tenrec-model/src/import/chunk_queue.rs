//! A file in memory that is freed while it is decoded, so that it and its weights are never both complete.

use prost::bytes::Buf;
use std::collections::VecDeque;

/// The consecutive chunks of a file as a [`Buf`]. It frees each chunk when the reader has passed it.
pub struct ChunkQueue {
    chunks: VecDeque<Vec<u8>>,
    /// The index in the first chunk of the next byte.
    offset: usize,
    remaining_bytes: usize,
}

impl ChunkQueue {
    pub fn new(chunks: Vec<Vec<u8>>) -> ChunkQueue {
        let remaining_bytes = chunks.iter().map(Vec::len).sum();
        ChunkQueue {
            chunks: chunks.into_iter().filter(|chunk| !chunk.is_empty()).collect(),
            offset: 0,
            remaining_bytes,
        }
    }
}

impl Buf for ChunkQueue {
    fn remaining(&self) -> usize {
        self.remaining_bytes
    }

    fn chunk(&self) -> &[u8] {
        self.chunks.front().map_or(&[], |chunk| &chunk[self.offset..])
    }

    fn advance(&mut self, count: usize) {
        self.remaining_bytes -= count;
        self.offset += count;
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= self.offset) {
            self.offset -= chunk.len();
        }
    }
}
