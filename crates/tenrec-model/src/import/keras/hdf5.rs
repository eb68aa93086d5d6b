//! Reads the subset of HDF5 that Keras writes through h5py: the original structures for groups and object headers,
//! contiguous datasets, and attributes of strings. It borrows from the file. The names of the structures are those of
//! the HDF5 File Format Specification.

use super::budget::ByteBudget;
use crate::limits::MAX_DEPTH;
use half::{bf16, f16};
use std::collections::BTreeMap;
use tenrec_core::{DType, Error, Result, ensure, invalid, shape, unsupported};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
/// A nested model adds two levels of groups, and the variables of a sublayer a few more.
const MAX_GROUP_DEPTH: usize = 2 * MAX_DEPTH + 8;
/// What an object and a smaller structure count toward the budget, which ends a walk through a cycle of addresses.
const OBJECT_COST_BYTES: usize = 1024;
const STRUCTURE_COST_BYTES: usize = 32;

// The types of header messages.
const DATASPACE: usize = 0x1;
const LINK_INFO: usize = 0x2;
const DATATYPE: usize = 0x3;
const DATA_LAYOUT: usize = 0x8;
const ATTRIBUTE: usize = 0xc;
const CONTINUATION: usize = 0x10;
const SYMBOL_TABLE: usize = 0x11;

// The classes of datatypes.
const FIXED_POINT: usize = 0;
const FLOATING_POINT: usize = 1;
const FIXED_STRING: usize = 3;
const OPAQUE: usize = 5;
const VARIABLE_LENGTH: usize = 9;

fn create_corruption_error(detail: &str) -> Error {
    invalid!("the HDF5 data is truncated or corrupt: {detail}")
}

fn create_feature_error(feature: &str) -> Error {
    unsupported!("HDF5 with {feature} is not supported; save the model again with Keras")
}

/// The bytes from some offset of a file. Each read checks their length.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| create_corruption_error("an address or a size is out of range"))
    }

    fn skip(mut self, length: usize) -> Result<Cursor<'a>> {
        self.take(length).map(|_| self)
    }

    /// Reads a little-endian integer of `length` bytes, which saturates at `usize::MAX`.
    fn read(&mut self, length: usize) -> Result<usize> {
        let value = self.take(length)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Ok(usize::try_from(value).unwrap_or(usize::MAX))
    }

    /// Skips `signature`, which must be next.
    fn expect(self, signature: &[u8]) -> Result<Cursor<'a>> {
        let create_error = || create_corruption_error(&format!("expected \"{}\"", signature.escape_ascii()));
        self.0.strip_prefix(signature).map(Cursor).ok_or_else(create_error)
    }
}

/// Returns `bytes` up to the first zero as text.
fn decode_text(bytes: &[u8]) -> Result<&str> {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    str::from_utf8(text).map_err(|_| create_corruption_error("a string is not UTF-8"))
}

fn parse_dataspace(mut message: Cursor<'_>) -> Result<Vec<usize>> {
    let (version, rank) = (message.read(1)?, message.read(1)?);
    message.take(if version == 1 { 6 } else { 2 })?;
    (0..rank).map(|_| message.read(8)).collect()
}

struct Datatype {
    class: usize,
    flags: usize,
    size_bytes: usize,
}

impl Datatype {
    fn parse(mut message: Cursor<'_>) -> Result<Datatype> {
        Ok(Datatype { class: message.read(1)? & 0xf, flags: message.read(3)?, size_bytes: message.read(4)? })
    }
}

/// A group or a dataset.
pub struct Hdf5Object<'a> {
    pub members: BTreeMap<&'a str, Hdf5Object<'a>>,
    /// The type and the data of each message of its header.
    messages: Vec<(usize, Cursor<'a>)>,
}

impl<'a> Hdf5Object<'a> {
    fn find_message(&self, message_type: usize) -> Option<Cursor<'a>> {
        self.messages.iter().find(|message| message.0 == message_type).map(|message| message.1)
    }

    fn get_message(&self, message_type: usize) -> Result<Cursor<'a>> {
        self.find_message(message_type).ok_or_else(|| create_corruption_error("the header of a dataset is incomplete"))
    }

    pub fn is_dataset(&self) -> bool {
        self.find_message(SYMBOL_TABLE).is_none()
    }

    /// Returns the object at `path`, which is relative to this one.
    pub fn get_descendant(&self, path: &str) -> Result<&Hdf5Object<'a>> {
        let descendant = path.split('/').try_fold(self, |group, name| group.members.get(name));
        descendant.ok_or_else(|| invalid!("the HDF5 data has no object {path:?}"))
    }
}

pub struct Hdf5File<'a> {
    bytes: Cursor<'a>,
    pub budget: ByteBudget,
}

impl<'a> Hdf5File<'a> {
    /// Parses the structure of the file `bytes`, and returns it with its root group.
    pub fn open(bytes: &'a [u8], budget: ByteBudget) -> Result<(Hdf5File<'a>, Hdf5Object<'a>)> {
        let mut superblock = Cursor(bytes).expect(SIGNATURE)?;
        let version = superblock.read(1)?;
        if version > 1 {
            return Err(create_feature_error(&format!("a superblock of version {version}")));
        }
        // These are the sizes of addresses and of lengths. The end of the file follows two other addresses.
        let mut addresses = superblock.skip(4)?.expect(&[8, 8])?.skip(9 + 4 * version + 16)?;
        let (expected_length, root_address) = (addresses.read(8)?, addresses.skip(16)?.read(8)?);
        if bytes.len() < expected_length {
            return Err(create_corruption_error(&format!("expected {expected_length} bytes, got {}", bytes.len())));
        }
        let file = Hdf5File { bytes: Cursor(bytes), budget };
        file.read_object(root_address, 0).map(|root| (file, root))
    }

    /// Reads the object whose header is at `address` and that has `depth` ancestors, with all its members.
    fn read_object(&self, address: usize, depth: usize) -> Result<Hdf5Object<'a>> {
        ensure!(depth <= MAX_GROUP_DEPTH, "HDF5 groups are nested past the limit of {MAX_GROUP_DEPTH} levels");
        self.budget.consume(OBJECT_COST_BYTES)?;
        let mut object = Hdf5Object { members: BTreeMap::new(), messages: self.read_messages(address)? };
        if object.find_message(LINK_INFO).is_some() {
            return Err(create_feature_error("a group of link messages, as a name that is not ASCII requires,"));
        }
        if let Some(symbol_table) = object.find_message(SYMBOL_TABLE) {
            for (name, member_address) in self.read_symbol_table(symbol_table)? {
                object.members.insert(name, self.read_object(member_address, depth + 1)?);
            }
        }
        Ok(object)
    }

    fn read_messages(&self, header_address: usize) -> Result<Vec<(usize, Cursor<'a>)>> {
        let header = self.bytes.skip(header_address)?;
        if header.0.starts_with(b"OHDR") {
            return Err(create_feature_error("an object header of version 2"));
        }
        let first_length = header.expect(&[1])?.skip(7)?.read(4)?;
        let (mut blocks, mut messages) = (vec![Cursor(header.skip(16)?.take(first_length)?)], Vec::new());
        while let Some(mut block) = blocks.pop() {
            while !block.0.is_empty() {
                self.budget.consume(STRUCTURE_COST_BYTES)?;
                let (message_type, length, _flags) = (block.read(2)?, block.read(2)?, block.read(4)?);
                let mut data = Cursor(block.take(length)?);
                if message_type == CONTINUATION {
                    blocks.push(Cursor(self.bytes.skip(data.read(8)?)?.take(data.read(8)?)?));
                } else {
                    messages.push((message_type, data));
                }
            }
        }
        Ok(messages)
    }

    /// Returns the name and the header address of each member of the group that has the symbol table `message`.
    fn read_symbol_table(&self, mut message: Cursor<'a>) -> Result<Vec<(&'a str, usize)>> {
        let (mut pending_nodes, mut members) = (vec![message.read(8)?], Vec::new());
        let heap_address = self.bytes.skip(message.read(8)?)?.expect(b"HEAP")?.skip(20)?.read(8)?;
        let names = self.bytes.skip(heap_address)?;
        while let Some(address) = pending_nodes.pop() {
            // It is a node of the B-tree, whose entries are a key and a child, or a leaf with symbol table entries.
            let node = self.bytes.skip(address)?;
            let (is_leaf, entry_count) = (node.0.starts_with(b"SNOD"), node.skip(6)?.read(2)?);
            let mut entries = if is_leaf { node.skip(8)? } else { node.expect(b"TREE")?.skip(20)? };
            self.budget.consume((1 + entry_count) * STRUCTURE_COST_BYTES)?;
            for _ in 0..entry_count {
                let (name_offset, child_address) = (entries.read(8)?, entries.read(8)?);
                if !is_leaf {
                    pending_nodes.push(child_address);
                    continue;
                }
                let name = decode_text(names.skip(name_offset)?.0)?;
                self.budget.consume(name.len())?;
                members.push((name, child_address));
                entries.take(24)?;
            }
        }
        Ok(members)
    }

    /// Returns the strings of the attribute `name` of `object`, if it has one. An attribute of another type has none.
    pub fn read_strings(&self, object: &Hdf5Object<'a>, name: &str) -> Result<Option<Vec<&'a str>>> {
        for &(_, mut message) in object.messages.iter().filter(|message| message.0 == ATTRIBUTE) {
            self.budget.consume(STRUCTURE_COST_BYTES)?;
            let (version, _flags) = (message.read(1)?, message.read(1)?);
            let lengths = [message.read(2)?, message.read(2)?, message.read(2)?];
            // Version 3 adds the character set of the name, and only version 1 pads its fields.
            message.take(usize::from(version == 3))?;
            let mut take_field =
                |index: usize| message.take(lengths[index].next_multiple_of(if version == 1 { 8 } else { 1 }));
            if decode_text(take_field(0)?)? != name {
                continue;
            }
            let (datatype, dims) = (Datatype::parse(Cursor(take_field(1)?))?, parse_dataspace(Cursor(take_field(2)?))?);
            let is_text = [FIXED_STRING, VARIABLE_LENGTH].contains(&datatype.class);
            let read_element = |_| {
                let is_inline = datatype.class == FIXED_STRING;
                let bytes =
                    if is_inline { message.take(datatype.size_bytes) } else { self.read_heap_object(&mut message) }?;
                self.budget.consume(STRUCTURE_COST_BYTES + bytes.len()).and_then(|()| decode_text(bytes))
            };
            return (0..if is_text { shape::check(&dims)? } else { 0 })
                .map(read_element)
                .collect::<Result<_>>()
                .map(Some);
        }
        Ok(None)
    }

    /// Reads a reference to a variable-length string from `elements`, and returns that string from the global heap.
    fn read_heap_object(&self, elements: &mut Cursor<'a>) -> Result<&'a [u8]> {
        let (length, address, index) = (elements.read(4)?, elements.read(8)?, elements.read(4)?);
        if length == 0 {
            return Ok(&[]);
        }
        let mut objects = self.bytes.skip(address)?.expect(b"GCOL")?.skip(12)?;
        loop {
            self.budget.consume(1)?;
            let (object_index, _reference_count, size) = (objects.read(2)?, objects.read(6)?, objects.read(8)?);
            let mut data = Cursor(objects.take(size)?);
            match object_index {
                0 => return Err(create_corruption_error("a string is missing from the global heap")),
                _ if object_index == index => return data.take(length),
                _ => objects.take(size.next_multiple_of(8) - size)?,
            };
        }
    }

    /// Returns the `size_bytes` stored bytes of `dataset`.
    fn read_raw_data(&self, dataset: &Hdf5Object<'a>, size_bytes: usize) -> Result<&'a [u8]> {
        let mut layout = dataset.get_message(DATA_LAYOUT)?;
        let (mut data, stored_bytes) = match (layout.read(1)?, layout.read(1)?) {
            // An empty dataset has no address.
            _ if size_bytes == 0 => return Ok(&[]),
            (3 | 4, 0) => (layout.skip(2)?, layout.read(2)?),
            (3 | 4, 1) => (self.bytes.skip(layout.read(8)?)?, layout.read(8)?),
            _ => return Err(create_feature_error("chunked or compressed storage")),
        };
        if stored_bytes != size_bytes {
            return Err(create_corruption_error(&format!(
                "expected {size_bytes} bytes of elements, got {stored_bytes}"
            )));
        }
        data.take(size_bytes)
    }

    /// Appends the elements of `dataset` to `output` as little-endian float32 or int32, and returns their shape and dtype.
    pub fn read_dataset(&self, dataset: &Hdf5Object<'a>, output: &mut Vec<u8>) -> Result<(Vec<usize>, DType)> {
        let dims = parse_dataspace(dataset.get_message(DATASPACE)?)?;
        let Datatype { class, flags, size_bytes } = Datatype::parse(dataset.get_message(DATATYPE)?)?;
        let count = shape::check(&dims)?;
        let (data, output_bytes) =
            (self.read_raw_data(dataset, count.saturating_mul(size_bytes))?, count.saturating_mul(4));
        self.budget.consume(output_bytes)?;
        output.try_reserve(output_bytes).map_err(|_| Error::OutOfMemory { bytes: output_bytes })?;
        let (is_big_endian, is_signed) = (flags & 1 != 0, flags & 8 != 0);
        match (class, size_bytes) {
            (FLOATING_POINT | FIXED_POINT, _) if is_big_endian => {
                return Err(create_feature_error("big-endian numbers"));
            }
            (FLOATING_POINT, 4) => output.extend_from_slice(data),
            (FIXED_POINT, 4) if is_signed => output.extend_from_slice(data),
            (FLOATING_POINT, 2) => {
                convert_elements(data, output, |bits| f16::from_le_bytes(bits).to_f32().to_le_bytes())
            }
            (FLOATING_POINT, 8) => {
                convert_elements(data, output, |bits| (f64::from_le_bytes(bits) as f32).to_le_bytes())
            }
            (OPAQUE, 2) if self.read_strings(dataset, "dtype")?.is_some_and(|names| names == ["bfloat16"]) => {
                convert_elements(data, output, |bits| bf16::from_le_bytes(bits).to_f32().to_le_bytes());
            }
            // Only counters are wide integers, so saturating changes no output.
            (FIXED_POINT, 8) if is_signed => convert_elements(data, output, |bits| {
                (i64::from_le_bytes(bits).clamp(i32::MIN.into(), i32::MAX.into()) as i32).to_le_bytes()
            }),
            (FIXED_POINT, _) => {
                return Err(unsupported!("integers of {size_bytes} bytes, as in a quantized layer, are not supported"));
            }
            _ => return Err(unsupported!("the HDF5 datatype class {class} of {size_bytes} bytes is not supported")),
        }
        Ok((dims, if class == FIXED_POINT { DType::Int32 } else { DType::Float32 }))
    }
}

fn convert_elements<const SIZE: usize>(data: &[u8], output: &mut Vec<u8>, convert: fn([u8; SIZE]) -> [u8; 4]) {
    output.extend(data.as_chunks().0.iter().copied().flat_map(convert));
}
