//! Executes the operators on variables and hash tables.

use super::tables::{self, materialize_tensor};
use crate::executor::call::Call;
use crate::executor::state::lock;
use crate::executor::value::{RuntimeValue, RuntimeValues, wrap_tensors};
use crate::graph::{Checkpoint, ResourceOp};
use std::sync::Arc;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp};

pub fn execute_resource_op(op: &ResourceOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let state = call.context.state;
    let is_initialized =
        || Ok::<_, tenrec_core::Error>(lock(&state.get_resource(get_name(call)?).contents).value.is_some());
    let no_outputs = |()| RuntimeValues::new();
    let tensor = match op {
        ResourceOp::Handle(name) => return Ok([RuntimeValue::Resource(name.clone())].into()),
        ResourceOp::TableHandle { name, dtypes, starts_empty } => {
            let table = state.get_resource(name);
            let mut contents = lock(&table.contents);
            contents.table_dtypes = *dtypes;
            if *starts_empty {
                contents.value.get_or_insert(RuntimeValue::Token);
            }
            return Ok([RuntimeValue::Resource(name.clone())].into());
        }
        ResourceOp::Read => call.tensor(usize::from(call.inputs.len() > 1 && !is_initialized()?))?,
        ResourceOp::IsInitialized => call.scalar(is_initialized()?, DType::Bool)?,
        ResourceOp::Assign { validates_shape } => return Ok([assign_variable(call, *validates_shape)?].into()),
        ResourceOp::AssignLazily => {
            let value = call.tensor(1)?;
            call.context.runtime.check_indices(&value)?;
            state.update(get_name(call)?, |contents| {
                contents.value.insert(RuntimeValue::Tensor(value)).as_tensor().cloned()
            })?
        }
        ResourceOp::Update(op) => update_variable(call, *op)?,
        ResourceOp::Restore(checkpoint) => return restore_tensors(call, checkpoint),
        ResourceOp::TableImport => return tables::import_entries(call, get_name(call)?).map(no_outputs),
        ResourceOp::TableImportText(format) => {
            return tables::import_vocabulary(call, get_name(call)?, format).map(no_outputs);
        }
        ResourceOp::TableInsert => return tables::insert_entries(call, get_name(call)?).map(no_outputs),
        ResourceOp::TableRemove => return tables::remove_entries(call, get_name(call)?).map(no_outputs),
        ResourceOp::TableExport => return tables::export_entries(call, get_name(call)?).map(wrap_tensors),
        ResourceOp::TableFind => tables::find_values(call, get_name(call)?)?,
        ResourceOp::TableSize(dtype) => {
            call.scalar(lock(&state.get_resource(get_name(call)?).contents).rows.len(), *dtype)?
        }
    };
    Ok(wrap_tensors([tensor]))
}

/// Returns the name of the resource in input 0.
fn get_name<'a>(call: &'a Call<'_>) -> Result<&'a Arc<str>> {
    match call.input(0)? {
        RuntimeValue::Resource(name) => Ok(name),
        _ => Err(invalid!("expected a variable or a table for input 0")),
    }
}

fn assign_variable(call: &Call<'_>, validates_shape: bool) -> Result<RuntimeValue> {
    let value = match call.input(1)? {
        RuntimeValue::Resource(_) | RuntimeValue::Tensor(_) => {
            RuntimeValue::Tensor(materialize_tensor(call, call.tensor(1)?)?)
        }
        other => other.clone(),
    };
    call.context.state.update(get_name(call)?, |contents| {
        if let (true, Some(RuntimeValue::Tensor(old)), RuntimeValue::Tensor(new)) =
            (validates_shape, &contents.value, &value)
        {
            ensure!(old.shape() == new.shape(), "expected a value of shape {:?}, got {new:?}", old.shape());
        }
        Ok(contents.value.insert(value).clone())
    })
}

fn update_variable(call: &Call<'_>, op: BinaryOp) -> Result<Value> {
    let (name, operand) = (get_name(call)?, call.tensor(1)?);
    call.context.state.update(name, |contents| {
        let result = materialize_tensor(call, ops::binary(call, op, &contents.get_tensor(name)?, &operand)?)?;
        contents.value = Some(RuntimeValue::Tensor(result.clone()));
        Ok(result)
    })
}

/// Returns the part of `tensor` that `spec`, an element of the `slices` of [`ResourceOp::Restore`], selects.
fn slice_stored_tensor(call: &Call<'_>, tensor: &Value, spec: &str) -> Result<Value> {
    let parse_range = |range: &str| match range.split_once(',') {
        Some((start, len)) => start.parse::<i64>().ok().zip(len.parse::<i64>().ok()),
        None => (range == "-").then_some((0, -1)),
    };
    let ranges: Option<(Vec<_>, Vec<_>)> =
        spec.rsplit(' ').take(1).flat_map(|ranges| ranges.split(':')).map(parse_range).collect();
    let (starts, lens) = ranges.ok_or_else(|| invalid!("expected a shape and a slice, got {spec:?}"))?;
    ops::slice(call, tensor, &starts, &lens)
}

fn restore_tensors(call: &Call<'_>, checkpoint: &Checkpoint) -> Result<RuntimeValues> {
    let find_tensor = |(name, spec): (&Arc<[u8]>, &Arc<[u8]>)| match checkpoint.get(&name[..]) {
        Some(Ok(tensor)) if !spec.is_empty() => {
            slice_stored_tensor(call, tensor, &String::from_utf8_lossy(spec)).map(RuntimeValue::Tensor)
        }
        Some(tensor) => Ok(tensor.clone().into()),
        None => Err(invalid!("the checkpoint has no tensor {:?}", String::from_utf8_lossy(name))),
    };
    call.tensor(0)?.strings()?.iter().zip(call.tensor(1)?.strings()?.iter()).map(find_tensor).collect()
}
