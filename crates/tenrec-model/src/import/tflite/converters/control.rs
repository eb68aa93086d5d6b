//! Converts control flow, and the operators on variables and hash tables.

use crate::graph::{ControlOp, ResourceOp, ValueId};
use crate::import::tflite::operator_context::{Converted, Converted::Stored, OperatorContext, OperatorTable};
use tenrec_core::{DType, Result, ensure};

pub const CONVERTERS: OperatorTable = &[
    ("IF", |op| call_subgraphs(op, ControlOp::If, &[], &["else_subgraph_index", "then_subgraph_index"])),
    ("WHILE", |op| call_subgraphs(op, ControlOp::While, &[], &["cond_subgraph_index", "body_subgraph_index"])),
    // The other options describe the function that the subgraph defines, for delegates that have a kernel for it.
    ("STABLEHLO_COMPOSITE", |op| {
        op.options.ignore(&["name", "composite_attributes", "composite_attributes_format", "version"]);
        call_subgraphs(op, ControlOp::Case { branch_count: 1 }, &[op.ints(&[0])], &["decomposition_subgraph_index"])
    }),
    ("CALL_ONCE", |op| {
        op.scope.add_initializer(op.options.get_or("init_subgraph_index", 0)?);
        Ok(Stored(op.bundle(&[])))
    }),
    ("VAR_HANDLE", |op| {
        let [container, name] = [op.options.get_or("container", "")?, op.options.get_or("shared_name", "")?];
        Ok(Stored(op.emit(ResourceOp::Handle(format!("{container}/{name}").into()), &[])))
    }),
    ("READ_VARIABLE", |op| Ok(Stored(op.emit(ResourceOp::Read, &[op.get_operand(0)?.stored])))),
    ("ASSIGN_VARIABLE", |op| Ok(Stored(op.emit(ResourceOp::AssignLazily, &op.list_stored_inputs()?)))),
    ("HASHTABLE", |op| {
        let table_id: i64 = op.ignoring(&["key_dtype", "value_dtype"]).options.get_or("table_id", 0)?;
        let name = format!("table {table_id}").into();
        Ok(Stored(op.emit(ResourceOp::TableHandle { name, dtypes: None, starts_empty: true }, &[])))
    }),
    ("HASHTABLE_IMPORT", |op| op.apply::<3>(ResourceOp::TableImport)),
    ("HASHTABLE_FIND", |op| {
        let [table, keys, default] = op.get_inputs()?;
        Ok(Stored(op.emit(ResourceOp::TableFind, &[table, keys, op.reshape(default, op.ints(&[]))])))
    }),
    ("HASHTABLE_SIZE", |op| {
        op.map_input(|table| op.expand_dims(op.emit(ResourceOp::TableSize(DType::Int64), &[table]), 0))
    }),
];

/// Emits `control_op` on `selector` and the inputs, with the subgraphs that the options `index_names` refer to.
fn call_subgraphs(
    op: &OperatorContext<'_>,
    control_op: ControlOp,
    selector: &[ValueId],
    index_names: &[&str],
) -> Result<Converted> {
    let import_subgraph = |name: &&str| op.scope.import_subgraph(op.options.get_or(name, 0)?);
    let subgraphs = index_names.iter().map(import_subgraph).collect::<Result<Vec<_>>>()?;
    let inputs = [selector, &op.list_stored_inputs()?].concat();
    let [expected, actual] = [op.outputs.len(), subgraphs.last().map_or(0, |subgraph| subgraph.outputs.len())];
    ensure!(actual == expected, "expected a subgraph with {expected} outputs, got {actual}");
    ensure!(!inputs.is_empty(), "expected inputs, got none");
    Ok(Stored(op.emit_with_subgraphs(control_op.into(), &inputs, subgraphs)))
}
