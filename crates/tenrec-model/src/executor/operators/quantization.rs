//! Executes the operators of affine quantization.

use super::packed_weights::dequantize_packed;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{QuantizationOp, ScaleLayout};
use tenrec_core::{DType, Result, Shape, ensure};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Comparison, Indices, Reduction, UnaryOp, binary_with_scalar};

pub fn execute_quantization_op(op: &QuantizationOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let get_parameter = |index, layout| align_parameter(call, &call.tensor(index)?, x, layout);
    Ok(match *op {
        QuantizationOp::Quantize { layout, bounds, is_scale_inverted } => {
            let (scale, op) =
                (get_parameter(1, layout)?, if is_scale_inverted { BinaryOp::Mul } else { BinaryOp::Div });
            let scaled = ops::binary(call, op, &call.cast(x, scale.dtype())?, &scale)?;
            wrap_tensors(round_and_saturate(call, &scaled, &get_parameter(2, layout)?, bounds)?)
        }
        QuantizationOp::Dequantize(layout) => {
            let (scale, mut centered) = (get_parameter(1, layout)?, call.cast(x, DType::Float32)?);
            if call.inputs.len() > 2 {
                centered = ops::sub(call, &centered, &call.cast(&get_parameter(2, layout)?, DType::Float32)?)?;
            }
            let real = ops::mul(call, &centered, &call.cast(&scale, DType::Float32)?)?;
            wrap_tensors([call.cast(&real, scale.dtype())?])
        }
        QuantizationOp::DequantizePacked { bit_width, block_size, len } => {
            wrap_tensors([dequantize_packed(call, x, bit_width, block_size, len)?])
        }
        QuantizationOp::FitRange { first_axis, dtype, is_symmetric } => {
            wrap_tensors(fit_range(call, x, first_axis, dtype, is_symmetric)?)
        }
    })
}

/// Returns the scale or zero point `parameter` in a shape that broadcasts to that of `x`.
pub fn align_parameter(graph: &GraphBuilder, parameter: &Value, x: &Value, layout: ScaleLayout) -> Result<Value> {
    if parameter.size() == 1 {
        return parameter.reshape(&[]);
    }
    let axis = ops::resolve_axis(layout.axis, x.rank())?;
    let len = x.shape()[axis];
    if layout.block_size > 0 {
        let mut expected = Shape::from(x.shape());
        expected[axis] = len.div_ceil(layout.block_size);
        ops::check_shape("the scale and the zero point", parameter, &expected)?;
        let blocks = ops::generate(graph, &[len], DType::Int32, &mut |index| (index / layout.block_size).into())?;
        return ops::gather(graph, parameter, Indices::new(&blocks, "Quantize", "blocks"), axis as i64, 0);
    }
    if parameter.rank() > 1 {
        return Ok(parameter.clone());
    }
    ops::check_shape("the parameter of each index of the axis", parameter, &[len])?;
    parameter.reshape(&Shape::from_iter((axis..x.rank()).map(|other| if other == axis { len } else { 1 })))
}

/// Returns the minimum and the maximum of the integer `dtype`.
fn get_integer_range(dtype: DType) -> Result<[f32; 2]> {
    ensure!(dtype.is_integer(), "expected an integer dtype for the zero point, got {dtype}");
    let value_count = (8.0 * dtype.size_bytes() as f32).exp2();
    let min = if dtype.is_unsigned() { 0.0 } else { -value_count / 2.0 };
    Ok([min, min + value_count - 1.0])
}

/// Returns the outputs of [`QuantizationOp::Quantize`], where `scaled` is `x / scale`.
pub fn round_and_saturate(
    graph: &GraphBuilder,
    scaled: &Value,
    zero_point: &Value,
    bounds: Option<[i32; 2]>,
) -> Result<[Value; 2]> {
    let (dtype, zero_point) = (zero_point.dtype(), graph.cast(zero_point, DType::Float32)?);
    let bounds = bounds.map_or(get_integer_range(dtype)?, |bounds| bounds.map(|bound| bound as f32));
    let [min, max] = bounds.map(|bound| ops::sub(graph, &graph.float(bound)?, &zero_point));
    let clipped = ops::clip(graph, &graph.cast(scaled, DType::Float32)?, &min?, &max?)?;
    let centered = ops::unary(graph, UnaryOp::Round, &clipped)?;
    Ok([graph.cast(&ops::add(graph, &centered, &zero_point)?, dtype)?, centered])
}

fn fit_range(graph: &GraphBuilder, x: &Value, first_axis: i64, dtype: DType, is_symmetric: bool) -> Result<[Value; 2]> {
    ops::check_dtype("x", x, DType::Float32)?;
    let first_axis = if first_axis == 0 { 0 } else { ops::resolve_axis(first_axis, x.rank())? };
    let axes = Vec::from_iter(first_axis as i64..x.rank() as i64);
    let get_bound = |reduction, op| binary_with_scalar(graph, op, &ops::reduce(graph, reduction, x, &axes, true)?, 0.0);
    let (min, max) = (get_bound(Reduction::Min, BinaryOp::Minimum)?, get_bound(Reduction::Max, BinaryOp::Maximum)?);
    let ([lowest, highest], negated_min) = (get_integer_range(dtype)?, ops::unary(graph, UnaryOp::Neg, &min)?);
    let (op, step_count) = if is_symmetric { (BinaryOp::Maximum, highest) } else { (BinaryOp::Add, highest - lowest) };
    let scale =
        binary_with_scalar(graph, BinaryOp::Div, &ops::binary(graph, op, &max, &negated_min)?, step_count.into())?;
    let is_zero = ops::compare(graph, Comparison::Equal, &scale, &graph.float(0.0)?)?;
    let scale = ops::select(graph, &is_zero, &graph.float(1.0)?, &scale)?;
    if is_symmetric {
        return Ok([scale, graph.scalar(0, dtype)?]);
    }
    let offset = ops::div(graph, &negated_min, &scale)?;
    let [zero_point, _] = round_and_saturate(graph, &offset, &graph.scalar(f64::from(lowest), dtype)?, None)?;
    Ok([scale, zero_point])
}
