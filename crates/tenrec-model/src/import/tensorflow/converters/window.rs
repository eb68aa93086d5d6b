//! Converts the convolutions, pools and image ops.

use super::fused::emit_fused_ops;
use crate::graph::{ArrayOp, IndexOp, ValueId, WindowOp};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use std::num::NonZeroUsize;
use tenrec_core::{DType, PoolOp, Resize, Result, Shape};
use tenrec_ops::{FillMode, Interpolation, Padding, Reduction, WindowOptions};

const INTERPOLATIONS: &[(&str, Interpolation)] =
    &[("bilinear", Interpolation::Bilinear), ("nearest", Interpolation::Nearest)];

pub const CONVERTERS: ConverterTable = &[
    ("Conv2D Conv3D _FusedConv2D", |node| convert_conv(node, |options| WindowOp::Conv { options, group_count: None })),
    ("DepthwiseConv2d DepthwiseConv2dNative FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", |node| {
        convert_conv(node, WindowOp::DepthwiseConv)
    }),
    ("Conv1D", convert_conv_1d),
    ("Conv2DBackpropInput Conv3DBackpropInputV2", |node| convert_conv_transpose(node, false)),
    ("DepthwiseConv2dNativeBackpropInput", |node| convert_conv_transpose(node, true)),
    ("MaxPool MaxPool3D", |node| convert_pool(node, PoolOp::Max)),
    ("AvgPool AvgPool3D", |node| convert_pool(node, PoolOp::Average)),
    ("MaxPoolWithArgmax", convert_max_pool_with_indices),
    ("Dilation2D", |node| node.apply(WindowOp::Dilation(read_window_options(node, Some("rates"))?))),
    ("ResizeBilinear", |node| convert_resize(node, true)),
    ("ResizeNearestNeighbor", |node| convert_resize(node, false)),
    ("CropAndResize", |node| {
        let extrapolation_value = node.attributes.get_or("extrapolation_value", 0.0)? as f32;
        node.apply(WindowOp::CropAndResize {
            interpolation: node.attributes.get_choice("method", INTERPOLATIONS)?,
            extrapolation_value,
        })
    }),
    ("ImageProjectiveTransformV2 ImageProjectiveTransformV3", convert_transform),
];

/// Reorders `entries`, which has one for each axis in the node's data format, so that the channels are last.
fn reorder_to_channels_last<T>(node: &OpContext<'_>, mut entries: Vec<T>) -> Result<Vec<T>> {
    if node.has_channels_first()? && entries.len() > 2 {
        entries[1..].rotate_left(1);
    }
    Ok(entries)
}

/// Returns the channels-last entries of the attribute `name`, which are none if it is absent.
fn read_per_axis(node: &OpContext<'_>, name: &str) -> Result<Vec<usize>> {
    let entries = node.attributes.get_or::<Vec<NonZeroUsize>>(name, Vec::new())?;
    reorder_to_channels_last(node, entries.into_iter().map(NonZeroUsize::get).collect())
}

/// Returns the spatial entries of the attribute `name`, whose entries for the batch and the channels must be 1.
pub fn read_spatial(node: &OpContext<'_>, name: &str) -> Result<Shape> {
    match read_per_axis(node, name)?[..] {
        [] => Ok(Shape::new()),
        [1, ref spatial @ .., 1] if !spatial.is_empty() => Ok(spatial.into()),
        _ => Err(node.attributes.create_unsupported_error(name)),
    }
}

fn read_padding(node: &OpContext<'_>) -> Result<Padding> {
    let amounts = node.attributes.get_or::<Vec<usize>>("explicit_paddings", Vec::new())?;
    let modes = [("VALID", Some(&Padding::Valid)), ("SAME", Some(&Padding::Same)), ("EXPLICIT", None)];
    match (
        node.attributes.get_choice("padding", &modes)?,
        &reorder_to_channels_last(node, amounts.as_chunks().0.to_vec())?[..],
    ) {
        (Some(padding), []) => Ok(padding.clone()),
        (None, [[0, 0], spatial @ .., [0, 0]]) => Ok(Padding::Explicit(spatial.into())),
        _ => Err(node.attributes.create_unsupported_error("explicit_paddings")),
    }
}

/// Reads the strides, the padding and, if the op has them, the dilations in the attribute `dilations_name`.
pub fn read_window_options(node: &OpContext<'_>, dilations_name: Option<&str>) -> Result<WindowOptions> {
    node.attributes.ignore(&["use_cudnn_on_gpu"]);
    node.attributes.require_default("filter_format", "HWIO")?;
    let dilations = dilations_name.map_or(Ok(Shape::new()), |name| read_spatial(node, name))?;
    Ok(WindowOptions {
        strides: read_spatial(node, "strides")?,
        dilations,
        padding: read_padding(node)?,
        ..Default::default()
    })
}

fn convert_conv(node: &OpContext<'_>, create_op: fn(WindowOptions) -> WindowOp) -> Result<ValueId> {
    let ([x, filter], has_channels_first) = (node.get_inputs()?, node.has_channels_first()?);
    let op = create_op(read_window_options(node, Some("dilations"))?);
    node.with_channels_last(x, has_channels_first, |x| {
        emit_fused_ops(node, node.emit(op, &[x, filter]), has_channels_first)
    })
}

/// Only TF.js has this op.
fn convert_conv_1d(node: &OpContext<'_>) -> Result<ValueId> {
    let ([x, filter], read_step) =
        (node.get_inputs()?, |name| node.attributes.get_or(name, 1).map(|step| Shape::from([step])));
    let options = WindowOptions {
        strides: read_step("stride")?,
        dilations: read_step("dilation")?,
        padding: read_padding(node)?,
        ..Default::default()
    };
    node.with_channels_last(x, node.has_channels_first()?, |x| {
        Ok(node.emit(WindowOp::Conv { options, group_count: None }, &[x, filter]))
    })
}

fn convert_conv_transpose(node: &OpContext<'_>, is_depthwise: bool) -> Result<ValueId> {
    let ([mut shape, filter, x], has_channels_first) = (node.get_inputs()?, node.has_channels_first()?);
    let options = read_window_options(node, Some("dilations"))?;
    if has_channels_first {
        let order = reorder_to_channels_last(node, Vec::from_iter(0..options.strides.len() as i64 + 2))?;
        shape = node.emit(IndexOp::Gather { batch_rank: 0 }, &[shape, node.ints(&order), node.ints(&[0])]);
    }
    node.with_channels_last(x, has_channels_first, |x| {
        Ok(node.emit(WindowOp::ConvTranspose { options, is_depthwise }, &[x, filter, shape]))
    })
}

fn convert_pool(node: &OpContext<'_>, op: PoolOp) -> Result<ValueId> {
    let ([x], size) = (node.get_inputs()?, read_per_axis(node, "ksize")?);
    node.with_channels_last(x, node.has_channels_first()?, |x| match size[..] {
        // A max pool may reduce disjoint groups of channels instead of spatial windows.
        [1, 1, 1, group_size] if group_size > 1 && op == PoolOp::Max => {
            if read_per_axis(node, "strides")? != size || matches!(read_padding(node)?, Padding::Explicit(_)) {
                return Err(node.attributes.create_unsupported_error("ksize"));
            }
            let images = node.emit(ArrayOp::EnsureShape(Box::new(Some(vec![None; 4]))), &[x]);
            Ok(node.reduce(
                Reduction::Max,
                node.reshape_from_axis(images, 3, node.ints(&[-1, group_size as i64])),
                &[-1],
                false,
            ))
        }
        _ => Ok(node.emit(
            WindowOp::Pool { op, size: read_spatial(node, "ksize")?, options: read_window_options(node, None)? },
            &[x],
        )),
    })
}

fn convert_max_pool_with_indices(node: &OpContext<'_>) -> Result<ValueId> {
    node.attributes.require_default("data_format", "NHWC")?;
    let (size, options) = (read_spatial(node, "ksize")?, read_window_options(node, None)?);
    let maxima = node.apply(WindowOp::Pool { op: PoolOp::Max, size: size.clone(), options: options.clone() })?;
    let includes_batch = node.attributes.get_flag("include_batch_in_index")?;
    let indices = node.apply(WindowOp::MaxPoolIndices { size, options, includes_batch })?;
    Ok(node.bundle(&[maxima, node.cast(indices, node.get_index_dtype("Targmax", DType::Int64)?)]))
}

/// TensorFlow defines a bilinear resize of any dtype to compute and return float32.
fn convert_resize(node: &OpContext<'_>, bilinear: bool) -> Result<ValueId> {
    let [images, size] = node.get_inputs()?;
    let (align_corners, half_pixel_centers) =
        (node.attributes.get_flag("align_corners")?, node.attributes.get_flag("half_pixel_centers")?);
    let images = if bilinear { node.cast(images, DType::Float32) } else { images };
    Ok(node.emit(WindowOp::Resize(Resize { bilinear, align_corners, half_pixel_centers }), &[images, size]))
}

fn convert_transform(node: &OpContext<'_>) -> Result<ValueId> {
    let fill_modes = [
        ("constant", FillMode::Constant),
        ("nearest", FillMode::Nearest),
        ("reflect", FillMode::Reflect),
        ("wrap", FillMode::Wrap),
    ];
    let interpolation = node.ignoring(&["dtype"]).attributes.get_choice("interpolation", INTERPOLATIONS)?;
    node.apply(WindowOp::Transform { interpolation, fill_mode: node.attributes.get_choice("fill_mode", &fill_modes)? })
}
