//! Executes the operators on lists of tensors. A write is in place if nothing else holds the list.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValue, RuntimeValues, TensorList, wrap_tensors};
use crate::graph::ListOp;
use crate::limits::MAX_LIST_LEN;
use crate::summary::{PartialShape, to_partial_shape};
use std::sync::Arc;
use tenrec_core::{DType, Result, Shape, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

pub fn execute_list_op(op: &ListOp, call: &mut Call<'_>) -> Result<RuntimeValues> {
    if let ListOp::Create { dtype, is_dynamic } = *op {
        let mut list =
            TensorList { elements: Vec::new(), dtype, element_shape: read_element_shape(call, 1)?, is_dynamic };
        resize_list(&mut list, call.read_int(0, "size")?.max(0).try_into().unwrap_or(usize::MAX))?;
        return Ok([RuntimeValue::List(Arc::new(list))].into());
    }
    let Some(RuntimeValue::List(mut list)) = call.inputs.first_mut().map(std::mem::take) else {
        return Err(invalid!("expected a TensorList or the flow of a TensorArray"));
    };
    let tensor = match *op {
        ListOp::Length => call.int(list.elements.len() as i32)?,
        ListOp::Read => get_element(call, &list, call.read_size(1, "index")?, &read_element_shape(call, 2)?)?,
        ListOp::Gather => stack_elements(call, &list, &call.read_sizes(1, "indices")?, &read_element_shape(call, 2)?)?,
        ListOp::Stack { expected_len } => {
            let len = list.elements.len();
            let expected = expected_len.unwrap_or(len);
            ensure!(len == expected, "expected a list of {expected} elements, got {len}");
            stack_elements(call, &list, &Vec::from_iter(0..len), &read_element_shape(call, 1)?)?
        }
        ListOp::Concat { length_dtype } => return concat_elements(call, &list, length_dtype),
        _ => {
            let popped = modify_list(op, call, Arc::make_mut(&mut list))?;
            return Ok([RuntimeValue::List(list)].into_iter().chain(wrap_tensors(popped)).collect());
        }
    };
    Ok(wrap_tensors([tensor]))
}

/// Applies the write `op` to `list`. Returns the element that it removes, if any.
fn modify_list(op: &ListOp, call: &Call<'_>, list: &mut TensorList) -> Result<Option<Value>> {
    let len = list.elements.len();
    match *op {
        ListOp::Write { can_grow } => write_elements(list, [call.read_size(1, "index")?], [call.tensor(2)?], can_grow)?,
        ListOp::Scatter { can_grow } => {
            let (indices, rows) = (call.read_sizes(1, "indices")?, ops::unstack(call, &call.tensor(2)?, 0)?);
            ensure!(indices.len() == rows.len(), "expected {} indices, got {}", rows.len(), indices.len());
            write_elements(list, indices, rows, can_grow)?;
        }
        ListOp::Split { can_grow } => {
            write_elements(
                list,
                0..,
                ops::split(call, &call.tensor(2)?, &call.read_ints(1, "lengths")?, 0)?,
                can_grow,
            )?;
        }
        ListOp::Push => write_elements(list, [len], [call.tensor(1)?], true)?,
        ListOp::Extend => write_elements(list, len.., ops::unstack(call, &call.tensor(1)?, 0)?, true)?,
        ListOp::Resize => resize_list(list, call.read_size(1, "size")?)?,
        _ => {
            ensure!(len > 0, "cannot pop from an empty list");
            let element = get_element(call, list, len - 1, &read_element_shape(call, 1)?)?;
            list.elements.pop();
            return Ok(Some(element));
        }
    }
    Ok(None)
}

/// Reads the optional input `index`, which is a scalar if the rank is unknown.
fn read_element_shape(call: &Call<'_>, index: usize) -> Result<Option<PartialShape>> {
    let has_rank = call.optional_tensor(index)?.is_some_and(|shape| shape.rank() > 0);
    has_rank.then(|| Ok(to_partial_shape(&call.read_ints(index, "element_shape")?))).transpose()
}

fn resize_list(list: &mut TensorList, len: usize) -> Result<()> {
    ensure!(len <= MAX_LIST_LEN, "a list of {len} elements exceeds the limit of {MAX_LIST_LEN}");
    list.elements.resize(len, None);
    Ok(())
}

fn write_elements(
    list: &mut TensorList,
    indices: impl IntoIterator<Item = usize>,
    tensors: impl IntoIterator<Item = Value>,
    can_grow: bool,
) -> Result<()> {
    for (tensor, index) in tensors.into_iter().zip(indices) {
        let len = list.elements.len();
        ensure!(tensor.dtype() == list.dtype, "expected an element of dtype {}, got {tensor:?}", list.dtype);
        ensure!(
            index < len || can_grow || list.is_dynamic,
            "index {index} is out of range for a list of {len} elements"
        );
        resize_list(list, len.max(index + 1))?;
        list.elements[index] = Some(tensor);
    }
    Ok(())
}

/// Combines what `list` and an op's `shape_hint` know about the shape of the elements.
fn merge_element_shapes(list: &TensorList, shape_hint: &Option<PartialShape>) -> Option<PartialShape> {
    match (&list.element_shape, shape_hint) {
        (Some(own), Some(hint)) if own.len() == hint.len() => {
            Some(own.iter().zip(hint).map(|(a, b)| a.or(*b)).collect())
        }
        (own, hint) => own.clone().or(hint.clone()),
    }
}

/// Returns the declared shape of the elements if it is fully known, or else the shape of an element that is written.
fn infer_element_shape(list: &TensorList, shape_hint: &Option<PartialShape>) -> Result<Shape> {
    let declared = merge_element_shapes(list, shape_hint).and_then(|dims| dims.into_iter().collect());
    let shape = declared.or_else(|| Some(list.elements.iter().flatten().next()?.shape().into()));
    shape.ok_or_else(|| invalid!("an element has not been written, and its shape is unknown"))
}

fn get_element(call: &Call<'_>, list: &TensorList, index: usize, shape_hint: &Option<PartialShape>) -> Result<Value> {
    match list.elements.get(index) {
        Some(Some(element)) => Ok(element.clone()),
        Some(None) => ops::zeros(call, &infer_element_shape(list, shape_hint)?, list.dtype),
        None => Err(invalid!("index {index} is out of range for a list of {} elements", list.elements.len())),
    }
}

fn stack_elements(
    call: &Call<'_>,
    list: &TensorList,
    indices: &[usize],
    shape_hint: &Option<PartialShape>,
) -> Result<Value> {
    if indices.is_empty() {
        return ops::zeros(call, &[&[0], &infer_element_shape(list, shape_hint)?[..]].concat(), list.dtype);
    }
    let elements = indices.iter().map(|&index| get_element(call, list, index, shape_hint));
    ops::stack(call, &elements.collect::<Result<Vec<_>>>()?, 0)
}

fn concat_elements(call: &Call<'_>, list: &TensorList, length_dtype: DType) -> Result<RuntimeValues> {
    let element_shape = merge_element_shapes(list, &read_element_shape(call, 1)?);
    // Elements may differ in length, so another element does not give the length of an unwritten one.
    let is_length_known = element_shape.as_ref().is_some_and(|dims| matches!(dims[..], [Some(_), ..]));
    let is_complete = is_length_known || list.elements.iter().all(Option::is_some);
    ensure!(is_complete, "an element has not been written, and its length is unknown");
    let parts = (0..list.elements.len()).map(|index| get_element(call, list, index, &element_shape));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let result = if parts.is_empty() {
        let inner_dims = element_shape.iter().flatten().skip(1).map(|dim| dim.unwrap_or(0));
        ops::zeros(call, &Shape::from_iter([0].into_iter().chain(inner_dims)), list.dtype)?
    } else {
        ops::concat(call, &parts, 0)?
    };
    let lengths = Vec::from_iter(parts.iter().map(|part| part.shape().first().copied().unwrap_or(0)));
    Ok(wrap_tensors([result, call.create_vector(&lengths, length_dtype)?]))
}
