//! Reads a file through a small buffer, so that a decoder copies each weight once, to its final allocation.

use crate::error::{Error, Result};
use prost::bytes::Buf;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use tenrec_core::invalid;

/// The size of one read (128 KB), which amortizes the system call and stays in the L2 cache.
const CHUNK_BYTES: usize = 128 << 10;

/// The contents of a regular file as a [`Buf`]. After an I/O error it yields zeros until [`FileStream::finish`].
pub struct FileStream {
    file: File,
    chunk: Vec<u8>,
    /// The index in `chunk` of the next byte.
    offset: usize,
    /// The number of bytes of the file after `chunk`.
    unread_len: usize,
    error: Option<std::io::Error>,
}

impl FileStream {
    /// Opens `path`. It rejects a device or a pipe, which might never end.
    pub fn open(path: &Path) -> Result<FileStream> {
        let metadata = std::fs::metadata(path).map_err(Error::io(path))?;
        let unread_len = usize::try_from(metadata.len()).ok().filter(|_| metadata.is_file());
        let unread_len = unread_len.ok_or_else(|| Error::file(path)(invalid!("it is not a regular file")))?;
        let file = File::open(path).map_err(Error::io(path))?;
        let mut stream = FileStream { file, chunk: Vec::new(), offset: 0, unread_len, error: None };
        stream.read_chunk();
        Ok(stream)
    }

    /// Returns the first I/O error, if there was one.
    pub fn finish(self) -> std::io::Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    fn read_chunk(&mut self) {
        self.chunk.resize(self.unread_len.min(CHUNK_BYTES), 0);
        (self.offset, self.unread_len) = (0, self.unread_len - self.chunk.len());
        if let Err(error) = self.file.read_exact(&mut self.chunk) {
            self.chunk.fill(0);
            self.error.get_or_insert(error);
        }
    }
}

impl Buf for FileStream {
    fn remaining(&self) -> usize {
        self.chunk.len() - self.offset + self.unread_len
    }

    fn chunk(&self) -> &[u8] {
        &self.chunk[self.offset..]
    }

    fn advance(&mut self, mut count: usize) {
        while count >= self.chunk().len() && self.unread_len > 0 {
            count -= self.chunk().len();
            self.read_chunk();
        }
        self.offset += count;
    }
}
