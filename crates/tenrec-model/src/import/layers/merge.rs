//! Converts the layers that combine several inputs.

use super::config::{LayerCall, LayerConverter};
use super::layer::LayerTensor;
use crate::graph::{ArrayOp, MathOp, ValueId};
use tenrec_core::{DType, Result, invalid};
use tenrec_ops::{BinaryOp, Reduction};

/// The minimum squared norm that L2 normalization divides by.
const MIN_SQUARED_NORM: f64 = 1e-7;

pub fn find_converter(class: &str) -> Option<LayerConverter> {
    Some(match class {
        "Add" => |call| convert_elementwise(call, BinaryOp::Add),
        "Subtract" => |call| convert_elementwise(call, BinaryOp::Sub),
        "Multiply" => |call| convert_elementwise(call, BinaryOp::Mul),
        "Maximum" => |call| convert_elementwise(call, BinaryOp::Maximum),
        "Minimum" => |call| convert_elementwise(call, BinaryOp::Minimum),
        "Average" => |call| {
            let LayerTensor { value, mask } = convert_elementwise(call, BinaryOp::Add)?[0];
            Ok(vec![LayerTensor {
                value: call.binary_scalar(BinaryOp::Div, call.cast(value, call.config.dtype), call.inputs.len()),
                mask,
            }])
        },
        "Concatenate" => convert_concatenate,
        "Dot" => convert_dot,
        _ => return None,
    })
}

fn collect_values(call: &LayerCall<'_>) -> Vec<ValueId> {
    call.inputs.iter().map(|input| input.value).collect()
}

/// An input of lower rank gains axes after its batch. A time step of the output is masked if it is in any input.
fn convert_elementwise(call: &LayerCall<'_>, op: BinaryOp) -> Result<Vec<LayerTensor>> {
    let aligned = call.emit(ArrayOp::AlignRanks { axis: 1 }, &collect_values(call));
    let value =
        (1..call.inputs.len()).fold(aligned, |result, index| call.binary(op, result, aligned.with_output(index)));
    let mask = call.inputs.iter().filter_map(|input| input.mask).reduce(|a, b| call.binary(BinaryOp::LogicalAnd, a, b));
    Ok(vec![LayerTensor { value, mask }])
}

/// The masks are concatenated with one feature for each input, and then reduced over the features.
fn convert_concatenate(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let axis = call.config.get_or("axis", -1)?;
    let expand_mask = |input: &LayerTensor| {
        let create_all_true = || {
            let all_false = call.emit(ArrayOp::Zeros(DType::Bool), &[call.slice_shape(input.value, 0, Some(-1))]);
            call.emit(ArrayOp::OnesLike, &[all_false])
        };
        call.expand_dims(input.mask.unwrap_or_else(create_all_true), -1)
    };
    let mask = call.inputs.iter().any(|input| input.mask.is_some()).then(|| {
        call.reduce(
            Reduction::All,
            call.concat(&Vec::from_iter(call.inputs.iter().map(expand_mask)), axis),
            &[-1],
            false,
        )
    });
    Ok(vec![LayerTensor { value: call.concat(&collect_values(call), axis), mask }])
}

fn convert_dot(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let &[a, b] = call.inputs else { return Err(invalid!("expected 2 inputs, got {}", call.inputs.len())) };
    let axes = match call.config.get::<Vec<i64>>("axes")?[..] {
        [axis] => [axis; 2],
        [first, second] => [first, second],
        _ => return Err(call.config.create_invalid_error("axes", "1 or 2 integers")),
    };
    let is_normalized = call.config.get_flag("normalize")?;
    let operands = [(a, axes[0]), (b, axes[1])].map(|(input, axis)| {
        let x = call.cast(input.value, call.config.dtype);
        if is_normalized { call.emit_l2_normalization(x, &[axis], MIN_SQUARED_NORM) } else { x }
    });
    Ok(vec![LayerTensor::unmasked(call.emit(MathOp::BatchDot { axes }, &operands))])
}
