//! Translates the layers that combine several inputs, with Keras 3's rules for their masks.

use crate::import::keras::call::{CallTranslator, KerasCall};
use crate::import::keras::operation::Operation;
use crate::import::keras::tensor::{Argument, SymbolicTensor};
use serde_json::json;
use tenrec_core::{Result, ensure, invalid, unsupported};

pub fn find_translator(class: &str) -> Option<CallTranslator> {
    Some(match class {
        "Add" | "Average" | "Subtract" | "Multiply" | "Maximum" | "Minimum" => translate_elementwise,
        "Concatenate" => translate_concatenate,
        "Dot" => |call| {
            call.spec.keep("axes normalize");
            let inputs = call.take_inputs()?;
            Ok(vec![call.emit_promoted(&inputs)?])
        },
        // `keras.applications.InceptionResNetV2` defines this class.
        "CustomScaleLayer" => |call| {
            let (inputs, scale) = (call.take_inputs()?, Argument::Constant(call.spec.take("scale")));
            let [x, residual] = &inputs[..] else { return Err(invalid!("expected 2 inputs, got {}", inputs.len())) };
            let scaled = call.apply_elementwise("mul", &[residual.into(), scale])?;
            call.emit_operation(Operation::new("add", &[x.into(), (&scaled).into()], json!({}))?)
        },
        _ => return None,
    })
}

/// Returns the mask that keeps a step if any of `inputs` does. An input without a mask keeps all steps.
fn merge_masks(call: &mut KerasCall<'_, '_>, inputs: &[SymbolicTensor]) -> Result<Option<SymbolicTensor>> {
    let masks: Option<_> = inputs.iter().map(SymbolicTensor::get_mask).collect();
    call.reduce_masks("logical_or", masks.unwrap_or_default())
}

/// Replaces the steps of `x` that `mask` excludes by `fill`.
fn fill_masked_steps(
    call: &mut KerasCall<'_, '_>,
    x: &SymbolicTensor,
    mask: Option<SymbolicTensor>,
    fill: Argument,
) -> Result<SymbolicTensor> {
    let Some(mask) = mask else { return Ok(x.clone()) };
    let condition = call.expand_dims(&mask, -1)?;
    call.apply_elementwise("where", &[(&condition).into(), x.into(), fill])
}

fn translate_elementwise(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let mut inputs = call.take_inputs()?;
    let (mask, rank) = (merge_masks(call, &inputs)?, inputs.iter().filter_map(SymbolicTensor::rank).max());
    match &call.spec.class[..] {
        "Subtract" => {
            let has_equal_ranks = inputs.iter().all(|input| input.rank() == rank);
            ensure!(inputs.len() == 2 && has_equal_ranks, "expected 2 inputs of the same rank");
            let operation = Operation::new("sub", &Vec::from_iter(inputs.iter().map(Argument::from)), json!({}))?;
            return Ok(vec![call.emit_operation(operation)?.remove(0).with_mask(mask)]);
        }
        // A masked factor is 1, and the product is 0 where all are masked.
        "Multiply" => {
            for input in &mut inputs {
                *input = fill_masked_steps(call, input, input.get_mask(), Argument::constant(1))?;
            }
            if let Some(first) = inputs.first_mut() {
                *first = fill_masked_steps(call, first, mask.clone(), Argument::constant(0))?;
            }
        }
        "Maximum" | "Minimum" if inputs.iter().any(|input| input.mask.is_some()) => {
            return Err(unsupported!("an input with a mask is not supported"));
        }
        _ => {}
    }
    Ok(vec![call.emit_promoted(&inputs)?.with_rank(rank).with_mask(mask)])
}

fn translate_concatenate(call: &mut KerasCall<'_, '_>) -> Result<Vec<SymbolicTensor>> {
    let (inputs, axis) = (call.take_inputs()?, call.spec.take("axis").as_i64().unwrap_or(-1));
    let rank = inputs.first().and_then(SymbolicTensor::rank);
    let joins_features = axis == -1 || rank.is_some_and(|rank| axis == rank as i64 - 1);
    let mask = if joins_features || inputs.iter().all(|input| input.mask.is_none()) {
        merge_masks(call, &inputs)?
    } else {
        let mut get_mask = |input: &SymbolicTensor| {
            let Some(mask) = input.get_mask() else {
                let ones = call.apply_elementwise("ones_like", &[input.into()])?;
                return call.apply("any", &[(&ones).into()], json!({ "axes": [-1] })).map(Argument::Tensor);
            };
            Ok(Argument::Tensor(mask))
        };
        let masks = inputs.iter().map(&mut get_mask).collect::<Result<Vec<_>>>()?;
        Some(call.apply("concat", &masks, json!({ "axis": if axis < 0 { axis + 1 } else { axis } }))?)
    };
    call.spec.set("axis", axis);
    Ok(vec![call.emit_promoted(&inputs)?.with_rank(rank).with_mask(mask)])
}
