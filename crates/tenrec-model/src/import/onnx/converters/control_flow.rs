//! Converts the branches, loops, sequences and optional values.
//!
//! The *captures* of a node are the values of the enclosing graph that its subgraphs read. They follow its own inputs.

use crate::graph::{ArrayOp, ControlOp, Graph, ListEditOp, ListOp, NodeEmitter, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, list_outputs, require};
use crate::import::onnx::proto;
use crate::import::onnx::tensors::decode_dtype;
use tenrec_core::{DType, Result, Shape, ensure, unsupported};
use tenrec_engine::Value;

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("SequenceEmpty", |op| {
        let dtype = op.find_dtype("dtype")?.unwrap_or(DType::Float32);
        Ok(op.emit(ListOp::Create { dtype, is_dynamic: true }, &[op.ints(&[0])]))
    }),
    ("SequenceConstruct", |op| Ok(op.emit(ListEditOp::FromTensors, &op.inputs_from(0)?))),
    ("SequenceLength", |op| Ok(op.cast(op.emit(ListOp::Length, &[op.input(0)?]), DType::Int64))),
    ("SequenceAt", |op| Ok(op.emit(ListEditOp::Get, &op.leading_inputs::<2>()?))),
    ("SequenceInsert", |op| Ok(op.emit(ListEditOp::Insert, &[op.input(0)?, op.input_or_absent(2), op.input(1)?]))),
    ("SequenceErase", |op| Ok(op.emit(ListEditOp::Remove, &op.list_inputs(1, 2)?))),
    ("SplitToSequence", |op| {
        let split = ListEditOp::FromSplit { axis: op.get_int("axis", 0)?, keeps_dim: op.get_flag("keepdims", true)? };
        Ok(op.emit(split, &op.list_inputs(1, 2)?))
    }),
    ("ConcatFromSequence", |op| {
        let (axis, is_stack) = (require("axis", op.find_int("axis")?)?, op.get_flag("new_axis", false)?);
        Ok(op.emit(ListEditOp::Join { axis, is_stack }, &[op.input(0)?]))
    }),
    ("Optional", |op| {
        // An empty optional is the marker of an absent input, which has no type.
        op.ignore_attributes(&["type"]);
        Ok(op.input_or_absent(0))
    }),
    ("OptionalGetElement", |op| op.input(0)),
    ("OptionalHasElement", |op| Ok(op.emit(ListEditOp::IsPresent, &[op.input_or_absent(0)]))),
];

/// Imports the subgraph in the attribute `name`, whose `[input count, output count]` must be `expected`.
fn import_body(op: &OnnxOp<'_>, name: &str, expected: [usize; 2]) -> Result<Graph> {
    let body = op.get_graph(name)?;
    let actual = [body.inputs.len(), body.outputs.len()];
    ensure!(actual == expected, "expected {name} to have {expected:?} inputs and outputs, got {actual:?}");
    (op.import_subgraph)(body)
}

pub fn convert_if(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let output_count = op.node.outputs.len();
    let branches = ["else_branch", "then_branch"].into_iter().map(|name| import_body(op, name, [0, output_count]));
    let inputs = [&[op.reshape(op.input(0)?, op.ints(&[]))], op.captures].concat();
    Ok(list_outputs(
        op.emit_with_subgraphs(ControlOp::If.into(), &inputs, branches.collect::<Result<_>>()?),
        output_count,
    ))
}

/// Returns the stack of no values of the type that `output` declares. Its unknown dimensions are 0.
fn create_empty_stack(op: &OnnxOp<'_>, output: &proto::ValueInfo) -> Result<Value> {
    let tensor = output.value_type.as_ref().and_then(|value_type| value_type.tensor.as_ref());
    let dtype = tensor.and_then(|tensor| decode_dtype(tensor.dtype_code.into()).ok()).unwrap_or(DType::Float32);
    let dims = tensor.and_then(|tensor| tensor.shape.as_ref()).into_iter().flat_map(|shape| &shape.dims);
    let dims = dims.map(|dim| dim.size.and_then(|size| size.try_into().ok()).unwrap_or(0));
    tenrec_ops::zeros(op.decoder.builder, &Shape::from_iter([0].into_iter().chain(dims)), dtype)
}

pub fn convert_loop(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let (initial_values, declared_outputs) = (op.inputs_from(2)?, &op.get_graph("body")?.outputs);
    let (carried_count, output_count) =
        (initial_values.len(), declared_outputs.len().saturating_sub(1).max(initial_values.len()));
    let body = import_body(op, "body", [2 + carried_count, 1 + output_count])?;
    let empty_stacks = declared_outputs[1 + carried_count..].iter().map(|output| create_empty_stack(op, output));
    let operator = ControlOp::Loop { carried_count, empty_stacks: empty_stacks.collect::<Result<_>>()? };
    let inputs = [&op.list_inputs(0, 2)?, &initial_values, op.captures].concat();
    Ok(list_outputs(op.emit_with_subgraphs(operator.into(), &inputs, vec![body]), output_count))
}

/// Returns the attribute `name`, which has `count` entries that are 0 by default.
fn get_scan_entries(op: &OnnxOp<'_>, name: &str, count: usize) -> Result<Vec<i64>> {
    let entries = op.get_ints(name)?.map_or_else(|| vec![0; count], <[i64]>::to_vec);
    ensure!(entries.len() == count, "expected {count} entries in {name}, got {entries:?}");
    Ok(entries)
}

/// The captures are states that the body returns unchanged. In opset 8, an outer scan iterates over the batch.
pub fn convert_scan(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let has_batch = op.opset < 9;
    if has_batch && op.optional_input(0).is_some() {
        return Err(unsupported!("sequence_lens"));
    }
    let (inputs, sequence_count) = (op.inputs_from(has_batch.into())?, op.get_count("num_scan_inputs", None)?);
    ensure!(sequence_count <= inputs.len(), "expected {sequence_count} inputs to scan, got {} inputs", inputs.len());
    let (state_count, capture_count) = (inputs.len() - sequence_count, op.captures.len());
    let output_count = op.get_graph("body")?.outputs.len().max(state_count);
    let mut body = import_body(op, "body", [inputs.len(), output_count])?;
    body.inputs.rotate_right(capture_count);
    body.outputs.splice(..0, body.inputs[..capture_count].iter().copied());
    let direction_name = if has_batch { "directions" } else { "scan_input_directions" };
    let input_layout = [
        get_scan_entries(op, "scan_input_axes", sequence_count)?,
        get_scan_entries(op, direction_name, sequence_count)?,
    ];
    let stack_count = output_count - state_count;
    let output_layout = [
        get_scan_entries(op, "scan_output_axes", stack_count)?,
        get_scan_entries(op, "scan_output_directions", stack_count)?,
    ];
    // It maps `(captures..., states..., sequences...)` to `(captures..., states..., stacks...)`.
    let emit_scan = |graph: &NodeEmitter<'_>, inputs: &[ValueId]| {
        let reverse_if =
            |direction: i64, x| if direction == 0 { x } else { graph.emit(ArrayOp::Reverse, &[x, graph.ints(&[0])]) };
        let (mut inputs, state_count) = (inputs.to_vec(), capture_count + state_count);
        for (index, sequence) in inputs[state_count..].iter_mut().enumerate() {
            *sequence = reverse_if(input_layout[1][index], graph.move_axis(*sequence, input_layout[0][index], 0));
        }
        let scan = ControlOp::Scan { state_count, axis: 0, is_reversed: false };
        let mut outputs =
            list_outputs(graph.emit_with_subgraphs(scan.into(), &inputs, vec![body]), capture_count + output_count);
        for (index, stack) in outputs[state_count..].iter_mut().enumerate() {
            *stack = graph.move_axis(reverse_if(output_layout[1][index], *stack), 0, output_layout[0][index]);
        }
        Ok(outputs)
    };
    let inputs = [op.captures, &inputs].concat();
    let outputs = if has_batch {
        let scan = ControlOp::Scan { state_count: capture_count, axis: 0, is_reversed: false };
        let first = op.emit_with_subgraphs(scan.into(), &inputs, vec![op.build_graph(inputs.len(), emit_scan)?]);
        list_outputs(first, capture_count + output_count)
    } else {
        emit_scan(op, &inputs)?
    };
    Ok(outputs[capture_count..].to_vec())
}
