//! Bounds the memory and the time that reading a Keras file takes by the size of that file.

use std::cell::Cell;
use tenrec_core::{Result, ensure};

/// The contents of a file may take this many times its size, plus [`EXPANSION_ALLOWANCE_BYTES`]. Keras compresses
/// nothing, so this only leaves room for an archive that was compressed afterwards.
const MAX_EXPANSION_RATIO: usize = 16;
const EXPANSION_ALLOWANCE_BYTES: usize = 16 << 20;

/// The number of bytes that may still be extracted from a file.
pub struct ByteBudget {
    limit_bytes: usize,
    used_bytes: Cell<usize>,
}

impl ByteBudget {
    pub fn new(file_bytes: usize) -> ByteBudget {
        let limit_bytes = file_bytes.saturating_mul(MAX_EXPANSION_RATIO).saturating_add(EXPANSION_ALLOWANCE_BYTES);
        ByteBudget { limit_bytes, used_bytes: Cell::new(0) }
    }

    pub fn consume(&self, size_bytes: usize) -> Result<()> {
        self.used_bytes.update(|used| used.saturating_add(size_bytes));
        let (used, limit) = (self.used_bytes.get(), self.limit_bytes);
        ensure!(used <= limit, "the contents expand past the limit of {limit} bytes for a file of this size");
        Ok(())
    }
}
