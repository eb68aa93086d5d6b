//! The structure of a TFLite file: its subgraphs, operators and signatures, with every tensor index checked.

use super::flatbuffer::{FlatBuffer, FlatTable};
use super::op_names::{CUSTOM_CODE, get_builtin_name};
use super::options::SECOND_UNION_BASE;
use super::tensor_def::TensorDef;
use crate::error::add_location;
use std::rc::Rc;
use tenrec_core::{Result, ensure, invalid};

const SCHEMA_VERSION: u32 = 3;
/// The maximum number of characters of a name that is kept. Names appear in messages and identify inputs and outputs.
pub const MAX_NAME_LEN: usize = 1024;

/// The type of an operator.
pub struct OperatorCode {
    pub name: String,
    pub is_custom: bool,
    pub version: i32,
}

/// One entry of a subgraph's `operators`.
pub struct OperatorDef<'a> {
    pub code: Rc<OperatorCode>,
    /// The tensor indices of its inputs. `None` is an optional input that is omitted.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// The type and the table of the options of a built-in operator.
    pub builtin_options: Option<(u16, FlatTable<'a>)>,
    pub custom_options: &'a [u8],
}

pub struct SubgraphDef<'a> {
    pub tensors: Vec<TensorDef<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// In execution order.
    pub operators: Vec<OperatorDef<'a>>,
}

/// The name and the tensor index of an input or an output.
pub type NamedTensor = (String, usize);

/// A subgraph, with names for its inputs and outputs.
pub struct TfliteSignature {
    pub key: String,
    pub subgraph_index: usize,
    pub inputs: Vec<NamedTensor>,
    pub outputs: Vec<NamedTensor>,
}

pub struct ModelDef<'a> {
    pub file: &'a FlatBuffer<'a>,
    pub subgraphs: Vec<SubgraphDef<'a>>,
    pub signatures: Vec<TfliteSignature>,
}

fn check_index(index: i64, count: usize, kind: &str) -> Result<usize> {
    let checked = usize::try_from(index).ok().filter(|&index| index < count);
    checked.ok_or_else(|| invalid!("the file is corrupt: expected {kind} index below {count}, got {index}"))
}

fn read_name(table: FlatTable<'_>, id: usize) -> Result<String> {
    Ok(table.read_string(id)?.chars().take(MAX_NAME_LEN).collect())
}

/// Returns the vector of bytes `id`, unless the fields `offset_id` and `offset_id + 1` locate the bytes after the
/// FlatBuffer, as they do in a file that may exceed 2 GB. An offset of 1 is a placeholder.
fn get_payload<'a>(file: &FlatBuffer<'a>, table: FlatTable<'a>, id: usize, offset_id: usize) -> Result<&'a [u8]> {
    match table.read_scalar::<u64>(offset_id)? {
        0 | 1 => table.get_bytes(id),
        offset => file.get_bytes(offset, table.read_scalar(offset_id + 1)?),
    }
}

fn parse_operator_code(table: FlatTable<'_>) -> Result<Rc<OperatorCode>> {
    // Codes up to 127 may be only in the 8-bit field.
    let code = table.read_scalar::<i32>(3)?.max(table.read_scalar::<i8>(0)?.into());
    let is_custom = code == CUSTOM_CODE;
    let name = if is_custom { read_name(table, 1)? } else { get_builtin_name(code) };
    Ok(Rc::new(OperatorCode { name, is_custom, version: table.read_scalar::<i32>(2)?.max(1) }))
}

fn read_tensor_indices(table: FlatTable<'_>, id: usize, tensor_count: usize) -> Result<Vec<usize>> {
    table.read_vector::<i32>(id)?.into_iter().map(|index| check_index(index.into(), tensor_count, "a tensor")).collect()
}

fn parse_operator<'a>(
    file: &FlatBuffer<'a>,
    table: FlatTable<'a>,
    codes: &[Rc<OperatorCode>],
    tensor_count: usize,
) -> Result<OperatorDef<'a>> {
    let parse_input =
        |index: i32| (index != -1).then(|| check_index(index.into(), tensor_count, "a tensor")).transpose();
    let builtin_options = match [table.read_scalar::<u8>(3)?, table.read_scalar(11)?].map(u16::from) {
        [0, 0] => None,
        [0, second_type] => table.get_table(12)?.map(|options| (SECOND_UNION_BASE + second_type, options)),
        [first_type, _] => table.get_table(4)?.map(|options| (first_type, options)),
    };
    Ok(OperatorDef {
        code: codes[check_index(table.read_scalar::<u32>(0)?.into(), codes.len(), "an operator code")?].clone(),
        inputs: table.read_vector(1)?.into_iter().map(parse_input).collect::<Result<_>>()?,
        outputs: read_tensor_indices(table, 2, tensor_count)?,
        builtin_options,
        custom_options: get_payload(file, table, 5, 9)?,
    })
}

fn parse_subgraph<'a>(
    file: &FlatBuffer<'a>,
    table: FlatTable<'a>,
    codes: &[Rc<OperatorCode>],
    buffers: &[&'a [u8]],
) -> Result<SubgraphDef<'a>> {
    let mut tensor_count = 0;
    let tensors = table.parse_tables(0, |tensor| {
        let name = Some(read_name(tensor, 3)?).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("tensor_{tensor_count}"));
        tensor_count += 1;
        TensorDef::parse(tensor, name.clone(), buffers)
            .map_err(|cause| add_location(format_args!("tensor {name:?}"), cause))
    })?;
    Ok(SubgraphDef {
        tensors,
        inputs: read_tensor_indices(table, 1, tensor_count)?,
        outputs: read_tensor_indices(table, 2, tensor_count)?,
        operators: table.parse_tables(3, |operator| parse_operator(file, operator, codes, tensor_count))?,
    })
}

fn parse_signature(table: FlatTable<'_>, subgraphs: &[SubgraphDef<'_>]) -> Result<TfliteSignature> {
    let subgraph_index = check_index(table.read_scalar::<u32>(4)?.into(), subgraphs.len(), "a subgraph")?;
    let tensor_count = subgraphs[subgraph_index].tensors.len();
    let parse_entry = |entry: FlatTable<'_>| {
        Ok((read_name(entry, 0)?, check_index(entry.read_scalar::<u32>(1)?.into(), tensor_count, "a tensor")?))
    };
    let (inputs, outputs) = (table.parse_tables(0, parse_entry)?, table.parse_tables(1, parse_entry)?);
    Ok(TfliteSignature { key: read_name(table, 2)?, subgraph_index, inputs, outputs })
}

impl<'a> ModelDef<'a> {
    pub fn parse(file: &'a FlatBuffer<'a>) -> Result<ModelDef<'a>> {
        let root = file.get_root()?;
        let version = root.read_scalar::<u32>(0)?;
        ensure!(version == SCHEMA_VERSION, "expected version {SCHEMA_VERSION} of TFLite's schema, got {version}");
        let codes = root.parse_tables(1, parse_operator_code)?;
        let buffers = root.parse_tables(4, |buffer| get_payload(file, buffer, 0, 1))?;
        let subgraphs = root.parse_tables(2, |subgraph| parse_subgraph(file, subgraph, &codes, &buffers))?;
        let signatures = root.parse_tables(7, |signature| parse_signature(signature, &subgraphs))?;
        Ok(ModelDef { file, subgraphs, signatures })
    }

    pub fn get_subgraph(&self, index: usize) -> Result<&SubgraphDef<'a>> {
        Ok(&self.subgraphs[check_index(index as i64, self.subgraphs.len(), "a subgraph")?])
    }
}
