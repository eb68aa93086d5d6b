//! Reads the tables of a FlatBuffer without generated code. Every access is bounds-checked.
//!
//! A field is identified by its id, which is its index in the table's declaration in the schema.

use bytemuck::Pod;
use std::cell::Cell;
use tenrec_core::{Result, ensure, invalid};

/// Any number of offsets may refer to one object, so a small file can describe a huge model. The memory for the
/// decoded model is therefore limited to [`BASE_BUDGET_BYTES`] plus this many times the size of the file.
const MAX_EXPANSION: u64 = 64;
const BASE_BUDGET_BYTES: u64 = 64 << 20;
/// The approximate size of the decoded form of a table.
const DECODED_TABLE_BYTES: usize = 256;

/// The bytes of a file, and the memory that remains for decoding it.
pub struct FlatBuffer<'a> {
    bytes: &'a [u8],
    remaining_bytes: Cell<u64>,
}

impl<'a> FlatBuffer<'a> {
    pub fn new(bytes: &'a [u8]) -> FlatBuffer<'a> {
        FlatBuffer { bytes, remaining_bytes: Cell::new(BASE_BUDGET_BYTES + MAX_EXPANSION * bytes.len() as u64) }
    }

    /// Accounts for an allocation of `count` items of `item_bytes` each. It fails beyond the limit for the file.
    pub fn reserve_memory(&self, count: usize, item_bytes: usize) -> Result<()> {
        let remaining = self.remaining_bytes.get().checked_sub((count as u64).saturating_mul(item_bytes as u64));
        self.remaining_bytes.set(remaining.unwrap_or(0));
        ensure!(
            remaining.is_some(),
            "the decoded model exceeds the limit of {} MB plus {MAX_EXPANSION} times the size of the file",
            BASE_BUDGET_BYTES >> 20
        );
        Ok(())
    }

    /// Returns the `len` bytes at `offset` from the start of the file.
    pub fn get_bytes(&self, offset: u64, len: u64) -> Result<&'a [u8]> {
        let file_len = self.bytes.len();
        ensure!(
            offset.saturating_add(len) <= file_len as u64,
            "the file is truncated or corrupt: expected {len} bytes at offset {offset}, but it has {file_len} bytes"
        );
        Ok(&self.bytes[offset as usize..][..len as usize])
    }

    fn read_scalar<T: Pod>(&self, offset: u64) -> Result<T> {
        self.get_bytes(offset, size_of::<T>() as u64).map(bytemuck::pod_read_unaligned)
    }

    /// Returns the offset that the relative offset at `offset` refers to.
    fn follow_offset(&self, offset: u64) -> Result<u64> {
        Ok(offset + u64::from(self.read_scalar::<u32>(offset)?))
    }

    pub fn get_root(&'a self) -> Result<FlatTable<'a>> {
        FlatTable::new(self, self.follow_offset(0)?)
    }
}

/// One table of a [`FlatBuffer`]. An absent vector or string is empty.
#[derive(Clone, Copy)]
pub struct FlatTable<'a> {
    file: &'a FlatBuffer<'a>,
    offset: u64,
    /// The entries of the vtable: the offset of each field within the table, or 0 if it is absent.
    field_offsets: &'a [[u8; 2]],
}

impl<'a> FlatTable<'a> {
    fn new(file: &'a FlatBuffer<'a>, offset: u64) -> Result<FlatTable<'a>> {
        let create_error = || invalid!("the file is corrupt: the table at offset {offset} has no valid vtable");
        let vtable_offset = offset.checked_add_signed(-i64::from(file.read_scalar::<i32>(offset)?));
        let vtable_offset = vtable_offset.ok_or_else(create_error)?;
        let vtable = file.get_bytes(vtable_offset, file.read_scalar::<u16>(vtable_offset)?.into())?;
        file.reserve_memory(1, DECODED_TABLE_BYTES + vtable.len())?;
        Ok(FlatTable { file, offset, field_offsets: vtable.get(4..).ok_or_else(create_error)?.as_chunks().0 })
    }

    fn find_field(&self, id: usize) -> Option<u64> {
        let offset = u16::from_le_bytes(*self.field_offsets.get(id)?);
        (offset != 0).then(|| self.offset + u64::from(offset))
    }

    /// Returns the ids of the fields that are present.
    pub fn list_field_ids(&self) -> impl Iterator<Item = usize> {
        (0..self.field_offsets.len()).filter(|&id| self.find_field(id).is_some())
    }

    /// Returns the scalar field `id`, or 0 if it is absent.
    pub fn read_scalar<T: Pod>(&self, id: usize) -> Result<T> {
        self.find_field(id).map_or(Ok(T::zeroed()), |offset| self.file.read_scalar(offset))
    }

    pub fn get_table(&self, id: usize) -> Result<Option<FlatTable<'a>>> {
        self.find_field(id).map(|offset| FlatTable::new(self.file, self.file.follow_offset(offset)?)).transpose()
    }

    /// Returns the offset and the bytes of the elements of the vector `id`.
    fn find_elements(&self, id: usize, element_bytes: usize) -> Result<(u64, &'a [u8])> {
        let Some(field_offset) = self.find_field(id) else { return Ok((0, &[])) };
        let offset = self.file.follow_offset(field_offset)?;
        let len = u64::from(self.file.read_scalar::<u32>(offset)?);
        Ok((offset + 4, self.file.get_bytes(offset + 4, len * element_bytes as u64)?))
    }

    pub fn get_bytes(&self, id: usize) -> Result<&'a [u8]> {
        Ok(self.find_elements(id, 1)?.1)
    }

    pub fn read_string(&self, id: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_vector(id)?).into())
    }

    pub fn read_vector<T: Pod>(&self, id: usize) -> Result<Vec<T>> {
        let (_, bytes) = self.find_elements(id, size_of::<T>())?;
        // Callers widen the elements to at most 8 bytes.
        self.file.reserve_memory(bytes.len() / size_of::<T>(), 8)?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    /// Applies `parse` to each table of the vector `id`.
    pub fn parse_tables<T>(&self, id: usize, mut parse: impl FnMut(FlatTable<'a>) -> Result<T>) -> Result<Vec<T>> {
        let (start, bytes) = self.find_elements(id, 4)?;
        let offsets = (start..start + bytes.len() as u64).step_by(4);
        offsets.map(|offset| parse(FlatTable::new(self.file, self.file.follow_offset(offset)?)?)).collect()
    }
}
