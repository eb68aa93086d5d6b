//! Expands the `fused_ops` of a fused convolution or matrix product. The planner fuses them again.

use crate::graph::{MathOp, ValueId};
use crate::import::activations::find_activation;
use crate::import::tensorflow::op_context::OpContext;
use tenrec_core::{Result, invalid};
use tenrec_ops::BinaryOp;

/// Applies the node's `fused_ops` to the channels-last `y`. Their operands follow the node's first two inputs.
pub fn emit_fused_ops(node: &OpContext<'_>, y: ValueId, has_channels_first: bool) -> Result<ValueId> {
    // The count is implied by `fused_ops`. The others apply only to a fused op that reads them below.
    node.attributes.ignore(&["num_args", "epsilon", "leakyrelu_alpha"]);
    node.attributes.require_default("num_host_args", 0i64)?;
    let mut operands = node.inputs.iter().skip(2).copied();
    let mut next_operand = || operands.next().ok_or_else(|| invalid!("expected more inputs for its fused_ops"));
    // An operand in the node's data format may have a lower rank, so it is applied in that format.
    let apply_in_data_format = |op, y, operand| match has_channels_first {
        true => node.move_axis(node.binary(op, node.move_axis(y, -1, 1), operand), 1, -1),
        false => node.binary(op, y, operand),
    };
    node.attributes.get_or::<Vec<&str>>("fused_ops", Vec::new())?.into_iter().try_fold(y, |y, name| {
        Ok(match name.to_lowercase().as_str() {
            "biasadd" => node.add(y, next_operand()?),
            "add" => apply_in_data_format(BinaryOp::Add, y, next_operand()?),
            "prelu" => apply_in_data_format(BinaryOp::Prelu, y, next_operand()?),
            "leakyrelu" => emit_leaky_relu(node, y, "leakyrelu_alpha")?,
            "fusedbatchnorm" => {
                let inputs = [y, next_operand()?, next_operand()?, next_operand()?, next_operand()?];
                emit_stored_batch_norm(node, inputs, node.attributes.get_or("epsilon", 1e-4)?)
            }
            _ => emit_named_activation(node, name, y)?,
        })
    })
}

pub fn emit_named_activation(node: &OpContext<'_>, name: &str, x: ValueId) -> Result<ValueId> {
    Ok(find_activation(name).ok_or_else(|| node.attributes.create_unsupported_error("fused_ops"))?(node, x))
}

/// The slope is in the attribute `slope_name`.
pub fn emit_leaky_relu(node: &OpContext<'_>, x: ValueId, slope_name: &str) -> Result<ValueId> {
    Ok(node.binary_scalar(BinaryOp::Prelu, x, node.attributes.get_or(slope_name, 0.2)?))
}

/// `inputs` are the channels-last tensor, the scale, the offset, the mean and the variance.
pub fn emit_stored_batch_norm(node: &OpContext<'_>, inputs: [ValueId; 5], epsilon: f64) -> ValueId {
    node.emit(MathOp::Normalize { axes: [-1].into(), epsilon, has_scale: true, has_offset: true }, &inputs)
}
