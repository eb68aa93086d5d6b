//! Reads the options of a custom operator from a FlexBuffer: a map whose values are scalars, strings or vectors.
//!
//! A value is stored in a *slot* of its parent's width, in place or as a backward offset, and has a *packed type*: its
//! type times 4, plus the base-2 logarithm of the width of its own elements.

use crate::import::attributes::Attribute;
use tenrec_core::{Result, invalid};

/// The maximum number of entries of the map, and of bytes of a key.
const MAX_MAP_LEN: usize = 256;
/// The maximum total number of values and string bytes.
const MAX_VALUE_COUNT: usize = 1 << 16;

const NULL: u8 = 0;
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const STRING: u8 = 5;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
/// The vectors of [`INT`], [`UINT`] and [`FLOAT`] have consecutive types from this one.
const INT_VECTOR: u8 = 11;
const FLOAT_VECTOR: u8 = 13;
const BOOL: u8 = 26;

/// The location of a value in its parent.
#[derive(Clone, Copy)]
struct Slot {
    offset: usize,
    width: usize,
}

impl Slot {
    /// Returns the slot that is `count` slots after this one, or before it for a negative `count`.
    fn advance(self, count: isize) -> Option<Slot> {
        Some(Slot { offset: self.offset.checked_add_signed(count.checked_mul(self.width as isize)?)?, ..self })
    }
}

struct FlexReader<'a> {
    bytes: &'a [u8],
    remaining_value_count: usize,
}

impl FlexReader<'_> {
    fn read_uint(&self, Slot { offset, width }: Slot) -> Option<u64> {
        let bytes = self.bytes.get(offset..)?.get(..width).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn read_size(&self, slot: Slot) -> Option<usize> {
        self.read_uint(slot)?.try_into().ok()
    }

    /// Returns the first slot, of `width` bytes, of the object that `slot` refers to.
    fn follow_offset(&self, slot: Slot, width: usize) -> Option<Slot> {
        Some(Slot { offset: slot.offset.checked_sub(self.read_size(slot)?)?, width })
    }

    /// Returns the first slot and the length of the string, vector or map in `slot`.
    fn find_elements(&mut self, slot: Slot, packed_type: u8) -> Option<(Slot, usize)> {
        let first = self.follow_offset(slot, 1 << (packed_type & 3))?;
        let len = self.read_size(first.advance(-1)?)?;
        self.remaining_value_count = self.remaining_value_count.checked_sub(len)?;
        Some((first, len))
    }

    /// Reads `len` values from `first`. Without an `element_type`, their packed types follow them.
    fn read_elements(
        &mut self,
        first: Slot,
        len: usize,
        element_type: Option<u8>,
        depth: usize,
    ) -> Option<Vec<Attribute>> {
        let types_offset = first.advance(len as isize)?.offset;
        let read_element = |index: usize| {
            let packed_type =
                element_type.map(|kind| kind << 2).or_else(|| self.bytes.get(types_offset + index).copied())?;
            self.read_value(first.advance(index as isize)?, packed_type, depth + 1)
        };
        (0..len).map(read_element).collect()
    }

    /// Returns [`Attribute::Object`] for a nested vector or map, and for the types that no operator reads.
    fn read_value(&mut self, slot: Slot, packed_type: u8, depth: usize) -> Option<Attribute> {
        let bits = self.read_uint(slot)?;
        let unused_bit_count = 64 - 8 * slot.width;
        Some(match packed_type >> 2 {
            NULL => Attribute::Null,
            BOOL => Attribute::Bool(bits != 0),
            INT => Attribute::Int((bits << unused_bit_count) as i64 >> unused_bit_count),
            UINT => Attribute::Int(bits.try_into().ok()?),
            FLOAT if slot.width == 4 => Attribute::Float(f32::from_bits(bits as u32).into()),
            FLOAT if slot.width == 8 => Attribute::Float(f64::from_bits(bits)),
            STRING => {
                let (first, len) = self.find_elements(slot, packed_type)?;
                Attribute::String(String::from_utf8_lossy(self.bytes.get(first.offset..)?.get(..len)?).into())
            }
            kind @ VECTOR..=FLOAT_VECTOR if depth == 1 => {
                let (first, len) = self.find_elements(slot, packed_type)?;
                let element_type = kind.checked_sub(INT_VECTOR).map(|index| INT + index);
                Attribute::List(self.read_elements(first, len, element_type, depth)?)
            }
            _ => Attribute::Object,
        })
    }

    fn read_key(&self, slot: Slot) -> Option<String> {
        let bytes = self.bytes.get(self.follow_offset(slot, 1)?.offset..)?;
        Some(String::from_utf8_lossy(&bytes[..bytes.iter().take(MAX_MAP_LEN).position(|&byte| byte == 0)?]).into())
    }

    fn read_root_map(&mut self) -> Option<Vec<(String, Attribute)>> {
        let &[packed_type, width] = self.bytes.last_chunk()?;
        let root = Slot { offset: self.bytes.len().checked_sub(2 + usize::from(width))?, width: width.into() };
        (packed_type >> 2 == MAP).then_some(())?;
        let (first, len) = self.find_elements(root, packed_type).filter(|&(_, len)| len <= MAX_MAP_LEN)?;
        let first_key = self.follow_offset(first.advance(-3)?, self.read_size(first.advance(-2)?)?.min(16))?;
        let values = (0..).zip(self.read_elements(first, len, None, 0)?);
        values.map(|(index, value)| Some((self.read_key(first_key.advance(index)?)?, value))).collect()
    }
}

/// Returns the entries of the map in `bytes`, or none if `bytes` is empty.
pub fn parse_flexbuffer_map(bytes: &[u8]) -> Result<Vec<(String, Attribute)>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    FlexReader { bytes, remaining_value_count: MAX_VALUE_COUNT }.read_root_map().ok_or_else(|| {
        invalid!("expected a FlexBuffer map of at most {MAX_MAP_LEN} entries and {MAX_VALUE_COUNT} values as options")
    })
}
