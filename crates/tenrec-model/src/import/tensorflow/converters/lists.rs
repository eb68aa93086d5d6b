//! Converts the ops on TensorLists and TensorArrays.
//!
//! The elements of a TensorArray travel in its *flow*, which is the last input of each op and the output of each write.

use crate::graph::{ListOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::Result;

pub const CONVERTERS: ConverterTable = &[
    ("EmptyTensorList", |node| create_list(node, node.ints(&[0]), node.get_inputs::<1>()?[0])),
    ("TensorListReserve", |node| node.get_inputs().and_then(|[shape, len]| create_list(node, len, shape))),
    ("TensorListFromTensor", |node| {
        let [tensor, shape] = node.get_inputs()?;
        Ok(node.emit(ListOp::Extend, &[create_list(node, node.ints(&[0]), shape)?, tensor]))
    }),
    ("TensorListSplit", |node| {
        let [tensor, shape, lengths] = node.get_inputs()?;
        Ok(node.emit(ListOp::Split { can_grow: true }, &[create_list(node, node.ints(&[0]), shape)?, lengths, tensor]))
    }),
    ("TensorListScatter TensorListScatterV2", |node| {
        let [tensor, indices, shape] = node.get_inputs()?;
        let len = node.inputs.get(3).copied().unwrap_or_else(|| node.ints(&[0]));
        Ok(node.emit(ListOp::Scatter { can_grow: true }, &[create_list(node, len, shape)?, indices, tensor]))
    }),
    ("TensorListScatterIntoExistingList", |node| node.apply_to(ListOp::Scatter { can_grow: true }, &[0, 2, 1])),
    ("TensorListSetItem", |node| {
        node.apply(ListOp::Write { can_grow: node.attributes.get_flag("resize_if_index_out_of_bounds")? })
    }),
    ("TensorListPushBack", |node| node.apply(ListOp::Push)),
    ("TensorListResize", |node| node.apply(ListOp::Resize)),
    ("TensorListPopBack", |node| node.apply(ListOp::Pop)),
    ("TensorListLength", |node| node.apply(ListOp::Length)),
    ("TensorListGetItem", |node| node.apply(ListOp::Read)),
    ("TensorListGather", |node| node.apply(ListOp::Gather)),
    ("TensorListStack", |node| {
        node.apply(ListOp::Stack { expected_len: node.attributes.get_or("num_elements", -1i64)?.try_into().ok() })
    }),
    ("TensorListConcat TensorListConcatV2", |node| {
        emit_with_element_shape(node, ListOp::Concat { length_dtype: node.int64() }, node.inputs, "element_shape", &[])
    }),
    ("TensorArrayV3", create_array),
    ("TensorArrayWriteV3", |node| node.apply_to(ListOp::Write { can_grow: false }, &[3, 1, 2])),
    ("TensorArrayScatterV3", |node| node.apply_to(ListOp::Scatter { can_grow: false }, &[3, 1, 2])),
    ("TensorArraySplitV3", |node| node.apply_to(ListOp::Split { can_grow: false }, &[3, 2, 1])),
    ("TensorArraySizeV3", |node| node.apply_to(ListOp::Length, &[1])),
    ("TensorArrayReadV3", |node| node.ignoring(&["dtype"]).apply_to(ListOp::Read, &[2, 1])),
    ("TensorArrayGatherV3", |node| {
        let [_, indices, flow] = node.ignoring(&["dtype"]).get_inputs()?;
        emit_with_element_shape(node, ListOp::Gather, &[flow, indices], "element_shape", &[])
    }),
    ("TensorArrayConcatV3", |node| {
        let [_, flow] = node.ignoring(&["dtype"]).get_inputs()?;
        emit_with_element_shape(
            node,
            ListOp::Concat { length_dtype: node.int64() },
            &[flow],
            "element_shape_except0",
            &[-1],
        )
    }),
];

fn create_list(node: &OpContext<'_>, len: ValueId, element_shape: ValueId) -> Result<ValueId> {
    Ok(node.emit(ListOp::Create { dtype: node.get_dtype("element_dtype")?, is_dynamic: false }, &[len, element_shape]))
}

/// Emits `op` on `inputs` and, if the shape attribute `name` has a rank, on `leading_dims` followed by that shape.
fn emit_with_element_shape(
    node: &OpContext<'_>,
    op: ListOp,
    inputs: &[ValueId],
    name: &str,
    leading_dims: &[i64],
) -> Result<ValueId> {
    let shape = node.attributes.get_optional::<Vec<i64>>(name)?.map(|dims| node.ints(&[leading_dims, &dims].concat()));
    Ok(node.emit(op, &[inputs, shape.as_slice()].concat()))
}

/// The handle only has to be live, so it is the size. A second reference to the list would prevent writes in place.
fn create_array(node: &OpContext<'_>) -> Result<ValueId> {
    // These only name the array, or enable errors for misuse.
    let [len] = node.ignoring(&["tensor_array_name", "clear_after_read", "identical_element_shapes"]).get_inputs()?;
    let op = ListOp::Create { dtype: node.get_dtype("dtype")?, is_dynamic: node.attributes.get_flag("dynamic_size")? };
    Ok(node.bundle(&[len, emit_with_element_shape(node, op, &[len], "element_shape", &[])?]))
}
