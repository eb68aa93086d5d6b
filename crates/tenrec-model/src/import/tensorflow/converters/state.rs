//! Converts the ops on variables and hash tables.

use crate::graph::{ResourceOp, TextColumn, TextOp, ValueId, VocabularyFormat};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use std::sync::Arc;
use tenrec_core::{Result, invalid};
use tenrec_ops::BinaryOp;

/// The `shared_name` with which TensorFlow asks for a resource that is not shared.
const ANONYMOUS_NAME: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
/// Each update is atomic, and the tensors carry their dtype.
const UPDATE_METADATA: &[&str] = &["use_locking", "dtype"];

pub const CONVERTERS: ConverterTable = &[
    ("VarHandleOp Variable VariableV2", |node| {
        node.ignoring(&["dtype", "shape", "debug_name", "allowed_devices"])
            .apply(ResourceOp::Handle(get_resource_name(node)?))
    }),
    ("HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensorsV2", convert_table),
    ("ReadVariableOp", |node| node.ignoring(&["dtype"]).apply_to(ResourceOp::Read, &[0])),
    ("VarIsInitializedOp IsVariableInitialized", |node| node.ignoring(&["dtype"]).apply(ResourceOp::IsInitialized)),
    ("AssignVariableOp Assign", |node| {
        let validates_shape = node.attributes.get_or("validate_shape", node.definition.op() == "Assign")?;
        node.ignoring(UPDATE_METADATA).apply(ResourceOp::Assign { validates_shape })
    }),
    ("AssignAddVariableOp AssignAdd", |node| node.ignoring(UPDATE_METADATA).apply(ResourceOp::Update(BinaryOp::Add))),
    ("AssignSubVariableOp AssignSub", |node| node.ignoring(UPDATE_METADATA).apply(ResourceOp::Update(BinaryOp::Sub))),
    // It reads the model's own checkpoint, whatever file its first input names.
    ("RestoreV2", |node| match node.ignoring(&["dtypes"]).checkpoint {
        Some(checkpoint) => node.apply_to(ResourceOp::Restore(checkpoint.clone()), &[1, 2]),
        None => node.apply(invalid!("a checkpoint can be read only while the model is loaded")),
    }),
    ("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2", |node| {
        node.ignoring(&["Tout"]).apply(ResourceOp::TableImport)
    }),
    ("InitializeTableFromTextFile InitializeTableFromTextFileV2", convert_vocabulary_file),
    ("LookupTableInsert LookupTableInsertV2", |node| node.ignoring(&["Tout"]).apply(ResourceOp::TableInsert)),
    ("LookupTableRemoveV2", |node| node.apply(ResourceOp::TableRemove)),
    ("LookupTableExport LookupTableExportV2", |node| node.ignoring(&["Tkeys"]).apply(ResourceOp::TableExport)),
    ("LookupTableFind LookupTableFindV2", |node| node.ignoring(&["Tout"]).apply(ResourceOp::TableFind)),
    ("LookupTableSize LookupTableSizeV2", |node| node.apply(ResourceOp::TableSize(node.int64()))),
];

/// TF.js identifies a table only by the name of its node.
fn get_resource_name(node: &OpContext<'_>) -> Result<Arc<str>> {
    let (container, shared_name) =
        (node.attributes.get_or("container", "")?, node.attributes.get_or("shared_name", "")?);
    let is_shared = !matches!(shared_name, "" | ANONYMOUS_NAME) && !node.is_tfjs();
    let name = if is_shared { shared_name } else { &node.definition.origin.name };
    Ok(if container.is_empty() { name.into() } else { format!("{container}/{name}").into() })
}

/// In TensorFlow an immutable table must be initialized before a lookup. Any other table starts empty.
fn convert_table(node: &OpContext<'_>) -> Result<ValueId> {
    let name = get_resource_name(node.ignoring(&["value_shape", "use_node_name_sharing"]))?;
    let read_dtype = |name| node.dialect.read_dtype(&node.attributes, name);
    let dtypes = read_dtype("key_dtype")?.zip(read_dtype("value_dtype")?).map(Into::into);
    let starts_empty = node.is_tfjs() || node.definition.op().starts_with("Mutable");
    node.apply(ResourceOp::TableHandle { name, dtypes, starts_empty })
}

fn convert_vocabulary_file(node: &OpContext<'_>) -> Result<ValueId> {
    let ([table, path], attributes) = (node.get_inputs()?, &node.attributes);
    let offset = attributes.get_or("offset", 0)?;
    let read_column = |name| match attributes.get::<i64>(name)? {
        -2 => Ok(TextColumn::WholeLine),
        -1 => Ok(TextColumn::LineIndex { offset }),
        _ => attributes.get(name).map(TextColumn::Field),
    };
    let &[delimiter] = attributes.get_or("delimiter", "\t")?.as_bytes() else {
        return Err(attributes.create_invalid_error("delimiter", "one byte"));
    };
    let format = VocabularyFormat {
        key_column: read_column("key_index")?,
        value_column: read_column("value_index")?,
        delimiter,
        line_count: attributes.get_or("vocab_size", -1i64)?.try_into().ok(),
    };
    let text = node.emit(TextOp::ReadAsset(node.assets.clone()), &[path]);
    Ok(node.emit(ResourceOp::TableImportText(format.into()), &[table, text]))
}
