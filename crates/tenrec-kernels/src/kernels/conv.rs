//! Convolutions, grayscale dilation, and their gradients.

use super::fused::apply_epilogue;
use super::window_attrs::{get_first_spatial_axis, parse_gradient_options, parse_window_options};
use crate::call::Call;
use crate::kernel::Kernel;
use crate::promotion::promote_factors;
use tenrec_core::{Result, Shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Padding, WindowOptions};

const FORWARD_ATTRS: &[&str] = &["strides", "pad", "dataFormat", "dilations", "dimRoundingMode"];
const FUSED_ATTRS: &[&str] =
    &["strides", "pad", "dataFormat", "dilations", "dimRoundingMode", "activation", "leakyreluAlpha"];
const INPUT_GRAD_ATTRS: &[&str] = &["strides", "pad", "dataFormat", "dilations", "dimRoundingMode", "inputShape"];
const FILTER_GRAD_ATTRS: &[&str] = &["strides", "pad", "dataFormat", "dilations", "dimRoundingMode", "filterShape"];
const DILATION_ATTRS: &[&str] = &["strides", "pad", "dilations"];

#[derive(Clone, Copy, PartialEq)]
enum ConvVariant {
    Conv2d,
    Conv3d,
    Depthwise,
}

impl ConvVariant {
    /// The rank of the input, the filter and the result.
    fn rank(self) -> usize {
        if self == ConvVariant::Conv3d { 5 } else { 4 }
    }
}

pub fn list_kernels() -> Vec<Kernel> {
    let mut kernels = vec![
        Kernel::new("Dilation2D", &["x", "filter"], DILATION_ATTRS, dilate),
        Kernel::new("Dilation2DBackpropInput", &["x", "filter", "dy"], DILATION_ATTRS, |call| {
            dilation_grad(call, ops::dilation_2d_input_grad)
        }),
        Kernel::new("Dilation2DBackpropFilter", &["x", "filter", "dy"], DILATION_ATTRS, |call| {
            dilation_grad(call, ops::dilation_2d_filter_grad)
        }),
    ];
    for (name, variant) in [("FusedConv2D", ConvVariant::Conv2d), ("FusedDepthwiseConv2D", ConvVariant::Depthwise)] {
        let input_names = &["x", "filter", "bias", "preluActivationWeights"];
        kernels.push(Kernel::new(name, input_names, FUSED_ATTRS, move |call| convolve(call, variant)));
    }
    for (variant, [forward_name, input_grad_name, filter_grad_name]) in [
        (ConvVariant::Conv2d, ["Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"]),
        (ConvVariant::Conv3d, ["Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"]),
        (
            ConvVariant::Depthwise,
            ["DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"],
        ),
    ] {
        kernels.extend([
            Kernel::new(forward_name, &["x", "filter"], FORWARD_ATTRS, move |call| convolve(call, variant)),
            Kernel::new(input_grad_name, &["dy", "filter"], INPUT_GRAD_ATTRS, move |call| input_grad(call, variant)),
            Kernel::new(filter_grad_name, &["x", "dy"], FILTER_GRAD_ATTRS, move |call| filter_grad(call, variant)),
        ]);
    }
    kernels
}

/// Returns the input `name`, of `rank`, and the filter, of `filter_rank`, in their common dtype.
fn get_operands(call: &Call, name: &'static str, rank: usize, filter_rank: usize) -> Result<[Value; 2]> {
    promote_factors(
        call,
        call.input(name)?.require_rank(rank)?.value(),
        call.input("filter")?.require_rank(filter_rank)?.value(),
    )
}

/// Returns the attribute `name` as a shape of `rank` dimensions.
fn parse_shape(call: &Call, name: &'static str, rank: usize) -> Result<Shape> {
    let shape = call.attr(name).shape()?;
    if shape.len() == rank {
        Ok(shape)
    } else {
        Err(call.attr(name).create_error(format_args!("a shape of rank {rank}")))
    }
}

/// Lowers a convolution with its bias and activation, which a kernel that is not fused lacks.
fn convolve(call: &Call, variant: ConvVariant) -> Result<Value> {
    let rank = variant.rank();
    let [x, filter] = get_operands(call, "x", rank, rank)?;
    let options = parse_window_options(call, x.shape(), &filter.shape()[..rank - 2])?;
    let op = if variant == ConvVariant::Depthwise { ops::depthwise_conv } else { ops::conv };
    apply_epilogue(call, op(call, &x, &filter, &options)?, options.data_format)
}

/// tfjs-core's suite requires that 'same' padding at stride 1 ignores the pixels of `dy` that lie past `input_shape`.
fn crop_gradient(call: &Call, dy: Value, input_shape: &[usize], options: &WindowOptions) -> Result<Value> {
    if options.padding != Padding::Same || options.strides[..] != [1, 1] {
        return Ok(dy);
    }
    let height_axis = get_first_spatial_axis(options.data_format);
    (height_axis..height_axis + 2)
        .try_fold(dy, |dy, axis| ops::narrow(call, &dy, axis, 0, input_shape[axis].min(dy.shape()[axis])))
}

fn input_grad(call: &Call, variant: ConvVariant) -> Result<Value> {
    let rank = variant.rank();
    let ([dy, filter], input_shape) = (get_operands(call, "dy", rank, rank)?, parse_shape(call, "inputShape", rank)?);
    let options = parse_gradient_options(call, &input_shape, &filter.shape()[..rank - 2], dy.shape())?;
    match variant {
        ConvVariant::Depthwise => ops::depthwise_conv_transpose(call, &dy, &filter, &input_shape, &options),
        _ => ops::conv_transpose(
            call,
            &crop_gradient(call, dy, &input_shape, &options)?,
            &filter,
            &input_shape,
            &options,
        ),
    }
}

fn filter_grad(call: &Call, variant: ConvVariant) -> Result<Value> {
    let rank = variant.rank();
    let get_floats = |name| call.input(name)?.require_rank(rank)?.promote_to_float();
    let (x, dy, filter_shape) = (get_floats("x")?, get_floats("dy")?, parse_shape(call, "filterShape", rank)?);
    let options = parse_gradient_options(call, x.shape(), &filter_shape[..rank - 2], dy.shape())?;
    let op = if variant == ConvVariant::Depthwise { ops::depthwise_conv_filter_grad } else { ops::conv_filter_grad };
    op(call, &x, &dy, &filter_shape, &options)
}

fn dilate(call: &Call) -> Result<Value> {
    let [x, filter] = get_operands(call, "x", 4, 3)?;
    ops::dilation_2d(call, &x, &filter, &parse_window_options(call, x.shape(), &filter.shape()[..2])?)
}

fn dilation_grad(call: &Call, op: fn(&GraphBuilder, [&Value; 3], &WindowOptions) -> Result<Value>) -> Result<Value> {
    let ([x, filter], dy) = (get_operands(call, "x", 4, 3)?, call.input("dy")?.require_rank(4)?.promote_to_float()?);
    op(call, [&x, &filter, &dy], &parse_gradient_options(call, x.shape(), &filter.shape()[..2], dy.shape())?)
}
