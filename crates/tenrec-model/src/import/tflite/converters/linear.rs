//! Converts the convolutions and matrix products, in their float, dynamic-range and integer forms.

use super::window::read_window_options;
use crate::graph::{MathOp, ValueId, WindowOp};
use crate::import::tflite::operands::TensorOperand;
use crate::import::tflite::operator_context::{Converted, OperatorContext, OperatorTable};
use crate::import::tflite::options::ASYMMETRIC_OPTION;
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Padding};

pub const CONVERTERS: OperatorTable = &[
    ("CONV_2D", convert_conv),
    ("CONV_3D", |op| {
        let conv = WindowOp::Conv { options: read_window_options(op, 3)?, group_count: None };
        LinearOperands::from_inputs(op, [0, 1, 2], 4)?.emit(op, |x, filter| op.emit(conv, &[x, filter]))
    }),
    ("DEPTHWISE_CONV_2D", convert_depthwise_conv),
    ("TRANSPOSE_CONV", |op| {
        let conv = WindowOp::ConvTranspose { options: read_window_options(op, 2)?, is_depthwise: false };
        let (operands, shape) = (LinearOperands::from_inputs(op, [2, 1, 3], 0)?, op.get_real(0)?);
        operands.emit(op, |x, filter| op.emit(conv, &[x, op.move_axis(filter, 0, 2), shape]))
    }),
    ("CONV_3D_TRANSPOSE", |op| {
        let conv = WindowOp::ConvTranspose { options: read_window_options(op, 3)?, is_depthwise: false };
        let shape = op.get_real(0)?;
        LinearOperands::from_inputs(op, [2, 1, 3], 3)?.emit(op, |x, filter| op.emit(conv, &[x, filter, shape]))
    }),
    ("FULLY_CONNECTED", convert_fully_connected),
    ("BATCH_MATMUL", convert_batch_matmul),
];

/// The operands of `activation(product(x, weights) + bias)`, whose output channels are on the last axis.
struct LinearOperands<'a> {
    x: TensorOperand<'a>,
    weights: TensorOperand<'a>,
    bias: Option<TensorOperand<'a>>,
    /// The axis of `weights` that has the output channels.
    channel_axis: usize,
    /// In the dynamic-range form, the elements of `x` along the axes from this one share a scale.
    first_shared_axis: i64,
}

impl<'a> LinearOperands<'a> {
    /// Takes the inputs at the indices `x`, `weights` and `bias`, with a dynamic range for each entry of the batch.
    fn from_inputs(op: &OperatorContext<'a>, [x, weights, bias]: [usize; 3], channel_axis: usize) -> Result<Self> {
        let (x, weights, bias) = (op.get_operand(x)?, op.get_operand(weights)?, op.find_operand(bias));
        Ok(LinearOperands { x, weights, bias, channel_axis, first_shared_axis: 1 })
    }

    /// In the integer form, returns the factor from the accumulator of each output channel to the centered output.
    fn get_multipliers(&self, op: &OperatorContext<'_>) -> Option<Vec<f32>> {
        let (input_scale, _) = self.x.definition.get_uniform_quantization()?;
        let (output_scale, _) = op.outputs.first()?.get_uniform_quantization()?;
        let parameters = self.weights.definition.quantization.as_ref()?;
        let has_integer_bias = self.bias.is_none_or(|bias| bias.definition.spec.dtype.is_some_and(DType::is_integer));
        let has_channel_scales = parameters.scales.len() == 1 || parameters.axis == self.channel_axis;
        let multipliers = parameters.scales.iter().map(|scale| input_scale * scale / output_scale);
        (has_integer_bias && has_channel_scales).then(|| multipliers.collect())
    }

    /// Emits the operator. `emit_product` multiplies float32 tensors of the shapes of `x` and `weights`.
    fn emit(
        self,
        op: &OperatorContext<'_>,
        emit_product: impl FnOnce(ValueId, ValueId) -> ValueId,
    ) -> Result<Converted> {
        // The first restates the dtype of the bias. LiteRT's default kernels are asymmetric whatever the second says.
        op.options.ignore(&["quantized_bias_type", ASYMMETRIC_OPTION]);
        if let Some(multipliers) = self.get_multipliers(op) {
            let product = emit_product(op.emit_centered(self.x)?, op.emit_centered(self.weights)?);
            // An integer bias has the scale of the accumulator.
            let sum = self.bias.map_or(product, |bias| op.add(product, op.cast(bias.stored, DType::Float32)));
            return op.requantize(sum, &multipliers);
        }
        let mut x = op.emit_real(self.x)?;
        if self.weights.definition.quantization.is_some() && self.x.definition.spec.dtype == Some(DType::Float32) {
            x = op.round_to_dynamic_range(x, self.first_shared_axis, false);
        }
        let product = emit_product(x, op.emit_real(self.weights)?);
        op.finish_real(self.bias.map_or(Ok(product), |bias| op.emit_real(bias).map(|bias| op.add(product, bias)))?)
    }
}

/// The filter is `[output channels, height, width, input channels]`.
fn convert_conv(op: &OperatorContext<'_>) -> Result<Converted> {
    let (options, mut operands) = (read_window_options(op, 2)?, LinearOperands::from_inputs(op, [0, 1, 2], 0)?);
    // LiteRT runs a pointwise convolution of one group as a matrix product, which has a dynamic range for each pixel.
    if let (&[_, 1, 1, channel_count], [1, 1]) = (&operands.weights.definition.shape[..], &options.strides[..])
        && operands.x.definition.shape.last().is_none_or(|&input_count| input_count <= channel_count)
    {
        operands.first_shared_axis = -1;
    }
    let conv = WindowOp::Conv { options, group_count: None };
    operands.emit(op, |x, filter| op.emit(conv, &[x, op.move_axis(filter, 0, -1)]))
}

/// The filter is `[1, height, width, output channels]`. LiteRT derives the multiplier from the shapes too.
fn convert_depthwise_conv(op: &OperatorContext<'_>) -> Result<Converted> {
    let conv = WindowOp::DepthwiseConv(read_window_options(op.ignoring(&["depth_multiplier"]), 2)?);
    LinearOperands::from_inputs(op, [0, 1, 2], 3)?.emit(op, |x, filter| {
        let trailing_dims = op.concat(&[op.slice_shape(x, -1, None), op.ints(&[-1])], 0);
        op.emit(conv, &[x, op.reshape_from_axis(op.squeeze(filter, 0), 2, trailing_dims)])
    })
}

/// The weights are `[output channels, input channels]`, and the input is any tensor that consists of whole rows.
fn convert_fully_connected(op: &OperatorContext<'_>) -> Result<Converted> {
    op.options.require_default("weights_format", "DEFAULT")?;
    let mut operands = LinearOperands { first_shared_axis: -1, ..LinearOperands::from_inputs(op, [0, 1, 2], 0)? };
    let matrix_shape = op.concat(&[op.ints(&[-1]), op.slice_shape(operands.weights.stored, -1, None)], 0);
    let leading_dims = op.options.get_flag("keep_num_dims")?.then(|| op.slice_shape(operands.x.stored, 0, Some(-1)));
    operands.x = operands.x.rearrange(|x| op.reshape(x, matrix_shape));
    operands.emit(op, |x, weights| {
        let product = op.emit(MathOp::MatMul { transposed: [false, true] }, &[x, weights]);
        leading_dims
            .map_or(product, |dims| op.reshape(product, op.concat(&[dims, op.slice_shape(product, -1, None)], 0)))
    })
}

fn convert_batch_matmul(op: &OperatorContext<'_>) -> Result<Converted> {
    let (mut x, weights, is_transposed) = (op.get_operand(0)?, op.get_operand(1)?, op.options.get_flag("adj_y")?);
    let is_x_transposed = op.options.get_flag("adj_x")?;
    if is_x_transposed {
        x = x.rearrange(|x| op.move_axis(x, -1, -2));
    }
    let channel_axis = weights.definition.shape.len().saturating_sub(1 + usize::from(is_transposed));
    LinearOperands { x, weights, bias: None, channel_axis, first_shared_axis: -1 }.emit(op, |x, weights| {
        // Integers that are not quantized accumulate in the dtype of the output.
        let dtype =
            op.outputs.first().filter(|output| output.quantization.is_none()).and_then(|output| output.spec.dtype);
        let operands = [x, weights].map(|operand| dtype.map_or(operand, |dtype| op.cast(operand, dtype)));
        op.emit(MathOp::MatMul { transposed: [false, is_transposed] }, &operands)
    })
}

/// MediaPipe's `Convolution2DTransposeBias`. Its output has `stride * (len - 1) + window` positions for an input of
/// `len`, and `SAME` padding limits `window` there to `(len - 1) % stride + 1`.
pub fn convert_transpose_conv_with_bias(op: &OperatorContext<'_>) -> Result<Converted> {
    let options = read_window_options(op, 2)?;
    let strides = op.ints(&Vec::from_iter(options.strides.iter().map(|&stride| stride as i64)));
    LinearOperands::from_inputs(op, [0, 1, 2], 0)?.emit(op, |x, filter| {
        let last_index = op.binary_scalar(BinaryOp::Sub, op.slice_shape(x, 1, Some(3)), 1);
        let mut window = op.slice_shape(filter, 1, Some(3));
        if options.padding == Padding::Same {
            let limit = op.binary_scalar(BinaryOp::Add, op.binary(BinaryOp::FloorMod, last_index, strides), 1);
            window = op.binary(BinaryOp::Minimum, window, limit);
        }
        let size = op.add(op.mul(last_index, strides), window);
        let shape = op.concat(&[op.slice_shape(x, 0, Some(1)), size, op.slice_shape(filter, 0, Some(1))], 0);
        let filter = op.move_axis(filter, 0, 2);
        op.emit(WindowOp::ConvTranspose { options, is_depthwise: false }, &[x, filter, shape])
    })
}
