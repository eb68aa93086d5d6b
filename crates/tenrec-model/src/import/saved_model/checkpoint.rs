//! Reads TensorFlow checkpoints: an index, which is a LevelDB table, and shards of raw tensors.

use super::partitions::assemble_variable;
use super::proto::{BundleEntry, BundleHeader};
use super::tensors::decode_content;
use crate::error::{Error, add_location};
use crate::graph::Checkpoint;
use crate::import::files::read_file;
use crate::import::tensorflow::dtypes::{find_dtype, get_type_name};
use prost::Message;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use tenrec_core::{DType, Result, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};

/// The last bytes of a table.
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER_BYTES: usize = 48;
/// A block is followed by its compression type and its checksum.
const TRAILER_BYTES: usize = 5;
/// The maximum length of a tensor's name. Keys share prefixes, so without a limit they could be larger than the file.
const MAX_KEY_BYTES: usize = 1 << 12;

/// Reads the checkpoint whose index file is `index_path`.
pub fn load_checkpoint(graph: &GraphBuilder, index_path: &Path) -> crate::error::Result<Checkpoint> {
    let (header, entries) = parse_index(&read_file(index_path)?).map_err(Error::file(index_path))?;
    let (mut checkpoint, mut bytes) = (Checkpoint::default(), Vec::new());
    for (name, entry) in entries {
        let locate = |cause| add_location(format_args!("{:?}", String::from_utf8_lossy(&name)), cause);
        // The keys of slices start with a zero, so they precede those of their variables.
        if !entry.slices.is_empty() {
            let tensor = assemble_variable(graph, &mut checkpoint, &name, &entry).map_err(locate);
            checkpoint.insert(name, tensor);
            continue;
        }
        let shard_path = index_path.with_extension(format!("data-{:05}-of-{:05}", entry.shard, header.shard_count));
        read_entry(&shard_path, &entry, &mut bytes).map_err(Error::io(&shard_path))?;
        let tensor = decode_entry(graph, &entry, &bytes).map_err(locate).map_err(Error::file(&shard_path))?;
        checkpoint.insert(name, tensor);
    }
    Ok(checkpoint)
}

/// Replaces `bytes` with the data of `entry`, up to the end of the shard.
fn read_entry(shard_path: &Path, entry: &BundleEntry, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    let available = std::fs::metadata(shard_path)?.len().saturating_sub(entry.offset).min(entry.size);
    bytes.clear();
    if available > 0 {
        let mut file = File::open(shard_path)?;
        file.seek(SeekFrom::Start(entry.offset))?;
        bytes.try_reserve_exact(available as usize)?;
        file.take(available).read_to_end(bytes)?;
    }
    Ok(())
}

/// The outer error means that the file is corrupt. The inner one is raised only if the model uses the tensor.
fn decode_entry(graph: &GraphBuilder, entry: &BundleEntry, bytes: &[u8]) -> Result<Result<Value>> {
    ensure!(bytes.len() as u64 == entry.size, "expected {} bytes, but the file ends after {}", entry.size, bytes.len());
    let (shape, type_name) = (entry.shape.to_static_shape()?, get_type_name(entry.dtype));
    match find_dtype(type_name) {
        Some(DType::String) => return decode_strings(bytes, &shape, entry.checksum).map(Ok),
        Some(_) => verify_checksum(crc32c::crc32c(bytes), entry.checksum)?,
        None => {}
    }
    Ok(decode_content(graph, type_name, bytes, &shape))
}

/// `bytes` has a varint length for each string, the checksum of the lengths, and then the strings. `checksum` covers
/// each length as 4 bytes.
fn decode_strings(mut bytes: &[u8], shape: &[usize], checksum: u32) -> Result<Value> {
    let lens = (0..shape::size(shape)).map(|_| read_varint(&mut bytes)).collect::<Result<Vec<_>>>()?;
    let lens_checksum = lens.iter().fold(0, |sum, &len| crc32c::crc32c_append(sum, &(len as u32).to_le_bytes()));
    verify_checksum(crc32c::crc32c_append(lens_checksum, bytes), checksum)?;
    take_bytes(&mut bytes, 4)?;
    Value::from_strings(lens.iter().map(|&len| Ok(take_bytes(&mut bytes, len)?.into())).collect::<Result<_>>()?, shape)
}

/// Compares the CRC-32C `actual` with `stored`, which is masked by a rotation and an offset.
fn verify_checksum(actual: u32, stored: u32) -> Result<()> {
    ensure!(actual.rotate_right(15).wrapping_add(0xa282_ead8) == stored, "it is corrupt: a checksum does not match");
    Ok(())
}

fn create_corruption_error() -> tenrec_core::Error {
    invalid!("it is truncated or corrupt")
}

fn take_bytes<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes.split_off(..len).ok_or_else(create_corruption_error)
}

fn read_varint(bytes: &mut &[u8]) -> Result<usize> {
    prost::decode_length_delimiter(bytes).map_err(|_| create_corruption_error())
}

type Entries = Vec<(Vec<u8>, BundleEntry)>;

fn parse_index(table: &[u8]) -> Result<(BundleHeader, Entries)> {
    ensure!(table.len() >= FOOTER_BYTES && table.ends_with(&MAGIC), "it is truncated, or is not a checkpoint index");
    let mut footer = &table[table.len() - FOOTER_BYTES..];
    // Skip the handle of the metaindex block.
    read_block(table, &mut footer)?;
    let (mut header, mut entries, mut previous_name) = (None, Vec::new(), None);
    for (_, mut handle) in parse_records(read_block(table, &mut footer)?)? {
        for (name, value) in parse_records(read_block(table, &mut handle)?)? {
            ensure!(
                previous_name.replace(name.clone()).is_none_or(|previous| previous < name),
                "its keys are out of order"
            );
            match name.first() {
                None => header = Some(BundleHeader::decode(value).map_err(|_| create_corruption_error())?),
                Some(_) => entries.push((name, BundleEntry::decode(value).map_err(|_| create_corruption_error())?)),
            }
        }
    }
    let header = header.filter(|header| !header.is_big_endian);
    Ok((header.ok_or_else(|| invalid!("it has no header, or is from a big-endian machine"))?, entries))
}

/// Consumes an offset and a length from `handle`, and returns that block of `table`.
fn read_block<'a>(table: &'a [u8], handle: &mut &[u8]) -> Result<&'a [u8]> {
    let mut rest = table.get(read_varint(handle)?..).ok_or_else(create_corruption_error)?;
    let (contents, trailer) = (take_bytes(&mut rest, read_varint(handle)?)?, take_bytes(&mut rest, TRAILER_BYTES)?);
    verify_checksum(
        crc32c::crc32c_append(crc32c::crc32c(contents), &trailer[..1]),
        u32::from_le_bytes(trailer[1..].as_chunks().0[0]),
    )?;
    ensure!(trailer[0] == 0, "it is compressed, which is not supported");
    Ok(contents)
}

/// Returns the keys and values of `block`. Each key stores the length of the prefix that it shares with the previous
/// one. The block ends with the offsets of its restart points, and their count.
fn parse_records(block: &[u8]) -> Result<Vec<(Vec<u8>, &[u8])>> {
    let (rest, &restart_count) = block.split_last_chunk().ok_or_else(create_corruption_error)?;
    let end = rest.len().checked_sub((u32::from_le_bytes(restart_count) as usize).saturating_mul(4));
    let (mut rest, mut key, mut records) = (&rest[..end.ok_or_else(create_corruption_error)?], Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (prefix_len, suffix_len, value_len) =
            (read_varint(&mut rest)?, read_varint(&mut rest)?, read_varint(&mut rest)?);
        ensure!(
            prefix_len <= key.len() && prefix_len.saturating_add(suffix_len) <= MAX_KEY_BYTES,
            "{}",
            create_corruption_error()
        );
        key.truncate(prefix_len);
        key.extend(take_bytes(&mut rest, suffix_len)?);
        records.push((key.clone(), take_bytes(&mut rest, value_len)?));
    }
    Ok(records)
}
