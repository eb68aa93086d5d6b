//! Executes the operators that build and edit lists. An edit is in place if nothing else holds the list.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValue, TensorList};
use crate::graph::ListEditOp;
use crate::limits::MAX_LIST_LEN;
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

pub fn execute_list_edit_op(op: &ListEditOp, call: &mut Call<'_>) -> Result<RuntimeValue> {
    let create_list = |tensors: Vec<Value>, dtype| {
        tensors.iter().try_for_each(|tensor| ops::check_dtype("each element", tensor, dtype))?;
        let elements = tensors.into_iter().map(Some).collect();
        Ok(RuntimeValue::List(Arc::new(TensorList { elements, dtype, element_shape: None, is_dynamic: true })))
    };
    match *op {
        ListEditOp::IsPresent => call.scalar(call.has_input(0), DType::Bool).map(RuntimeValue::Tensor),
        ListEditOp::FromTensors => create_list(call.tensors_from(0)?, call.tensor(0)?.dtype()),
        ListEditOp::FromSplit { axis, keeps_dim } => {
            create_list(split_tensor(call, axis, keeps_dim)?, call.tensor(0)?.dtype())
        }
        ListEditOp::Get => {
            let list = take_list(call)?;
            let element = &list.elements[read_position(call, list.elements.len(), false)?];
            element.clone().map(RuntimeValue::Tensor).ok_or_else(|| invalid!("the element has not been written"))
        }
        ListEditOp::Insert => {
            let (mut list, tensor) = (take_list(call)?, call.tensor(2)?);
            ops::check_dtype("the element", &tensor, list.dtype)?;
            ensure!(list.elements.len() < MAX_LIST_LEN, "the list exceeds the limit of {MAX_LIST_LEN} elements");
            let position = read_position(call, list.elements.len(), true)?;
            Arc::make_mut(&mut list).elements.insert(position, Some(tensor));
            Ok(RuntimeValue::List(list))
        }
        ListEditOp::Remove => {
            let mut list = take_list(call)?;
            let position = read_position(call, list.elements.len(), false)?;
            Arc::make_mut(&mut list).elements.remove(position);
            Ok(RuntimeValue::List(list))
        }
        ListEditOp::Join { axis, is_stack } => {
            let tensors = Vec::from_iter(take_list(call)?.elements.iter().flatten().cloned());
            let join = if is_stack { ops::stack } else { ops::concat };
            join(call, &tensors, axis).map(RuntimeValue::Tensor)
        }
    }
}

fn take_list(call: &mut Call<'_>) -> Result<Arc<TensorList>> {
    match call.inputs.first_mut().map(std::mem::take) {
        Some(RuntimeValue::List(list)) => Ok(list),
        _ => Err(invalid!("expected a sequence as the first input")),
    }
}

/// Reads the position in a list of `len` from input 1, which is the last valid one by default.
fn read_position(call: &Call<'_>, len: usize, allows_end: bool) -> Result<usize> {
    let (len, last) = (len as i64, len as i64 - i64::from(!allows_end));
    let position = if call.has_input(1) { call.read_int(1, "position")? } else { last };
    ensure!((-len..=last).contains(&position), "position {position} is out of range for a sequence of {len} elements");
    Ok(if position < 0 { position + len } else { position } as usize)
}

fn split_tensor(call: &Call<'_>, axis: i64, keeps_dim: bool) -> Result<Vec<Value>> {
    let x = call.tensor(0)?;
    let len = x.shape()[ops::resolve_axis(axis, x.rank())?];
    let chunk_len = match call.optional_tensor(1)? {
        None if !keeps_dim => return Ok(ops::unstack(call, &x, axis)?.into_vec()),
        Some(sizes) if sizes.rank() > 0 => {
            return Ok(ops::split(call, &x, &call.read_ints(1, "split")?, axis)?.into_vec());
        }
        None => 1,
        Some(_) => call.read_size(1, "split")?,
    };
    let is_valid = chunk_len > 0 && len / chunk_len < MAX_LIST_LEN;
    ensure!(is_valid, "expected a split of {x:?} into at most {MAX_LIST_LEN} parts, got parts of {chunk_len}");
    let sizes = Vec::from_iter((0..len).step_by(chunk_len).map(|start| chunk_len.min(len - start) as i64));
    Ok(ops::split(call, &x, &sizes, axis)?.into_vec())
}
