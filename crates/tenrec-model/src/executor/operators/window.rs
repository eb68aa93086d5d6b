//! Executes the convolutions, pools and image operators.

use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::{FitMode, WindowOp};
use tenrec_core::{DType, Resize, Result, ensure};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, CropOptions, Indices, SelectedBoxes, SuppressionOptions, TransformOptions};

pub fn execute_window_op(op: &WindowOp, call: &Call<'_>) -> Result<RuntimeValues> {
    let x = &call.tensor(0)?;
    let tensor = match *op {
        WindowOp::Conv { ref options, group_count } => {
            let [x, filter] = call.promoted_pair(0)?;
            if let (Some(count), &[.., channels], &[.., group_channels, _]) = (group_count, x.shape(), filter.shape()) {
                let expected = group_channels.saturating_mul(count);
                ensure!(
                    channels == expected,
                    "expected {expected} channels for {count} groups of the filter {filter:?}, got {x:?}"
                );
            }
            ops::conv(call, &x, &filter, options)
        }
        WindowOp::DepthwiseConv(ref options) => {
            call.promoted_pair(0).and_then(|[x, filter]| ops::depthwise_conv(call, &x, &filter, options))
        }
        WindowOp::ConvTranspose { ref options, is_depthwise } => {
            let convolve = if is_depthwise { ops::depthwise_conv_transpose } else { ops::conv_transpose };
            convolve(call, x, &call.tensor(1)?, &call.read_shape(2)?, options)
        }
        WindowOp::Pool { op, ref size, ref options } => ops::pool(call, op, x, size, options),
        WindowOp::MaxPoolIndices { ref size, ref options, includes_batch } => {
            ops::max_pool_indices(call, x, size, options, includes_batch)
        }
        WindowOp::Dilation(ref options) => ops::dilation_2d(call, x, &call.tensor(1)?, options),
        WindowOp::Resize(options) => ops::resize(call, x, call.read_image_size(1, "size")?, options),
        WindowOp::FitImage { size, mode, is_bilinear } if x.rank() == 3 => {
            ops::squeeze(&fit_images(call, &ops::expand_dims(x, 0)?, size, mode, is_bilinear)?, &[0])
        }
        WindowOp::FitImage { size, mode, is_bilinear } => fit_images(call, x, size, mode, is_bilinear),
        WindowOp::CropAndResize { interpolation, extrapolation_value } => {
            let options =
                CropOptions { size: call.read_image_size(3, "crop_size")?, interpolation, extrapolation_value };
            ops::crop_and_resize(
                call,
                x,
                &call.tensor(1)?,
                Indices::new(&call.tensor(2)?, "CropAndResize", "box_ind"),
                options,
            )
        }
        WindowOp::Transform { interpolation, fill_mode } => {
            let (size, fill_value) =
                (Some(call.read_image_size(2, "output_shape")?), read_optional(call, 3, "fill_value", 0.0)?);
            // TensorFlow also interpolates integers in float32.
            let images =
                if x.dtype().is_integer() && x.dtype().size_bytes() < 8 { &call.cast(x, DType::Float32)? } else { x };
            let options = TransformOptions { size, interpolation, fill_mode, fill_value };
            call.cast(&ops::transform_images(call, images, &call.tensor(1)?, options)?, x.dtype())
        }
        WindowOp::NonMaxSuppression { pads_output } => return suppress_boxes(call, pads_output),
    };
    Ok(wrap_tensors([tensor?]))
}

/// Reads the scalar input `index`, or returns `default` if there is none.
fn read_optional(call: &Call<'_>, index: usize, name: &str, default: f32) -> Result<f32> {
    Ok(if index < call.inputs.len() { call.read_float(index, name)? as f32 } else { default })
}

fn suppress_boxes(call: &Call<'_>, pads_output: bool) -> Result<RuntimeValues> {
    let options = SuppressionOptions {
        max_output_size: call.read_size(2, "max_output_size")?,
        iou_threshold: call.read_float(3, "iou_threshold")? as f32,
        score_threshold: read_optional(call, 4, "score_threshold", f32::NEG_INFINITY)?,
        soft_nms_sigma: read_optional(call, 5, "soft_nms_sigma", 0.0)?,
        pads_output,
    };
    let SelectedBoxes { indices, scores, count } =
        ops::non_max_suppression(call, &call.tensor(0)?, &call.tensor(1)?, options)?;
    Ok(wrap_tensors([indices, scores, count]))
}

fn fit_images(call: &Call<'_>, images: &Value, size: [usize; 2], mode: FitMode, is_bilinear: bool) -> Result<Value> {
    let [_, height, width, _] = ops::get_dims("images", images)?;
    let crop = |[top, left]: [usize; 2], [height, width]: [usize; 2]| {
        ops::narrow(call, &ops::narrow(call, images, 1, top, height)?, 2, left, width)
    };
    if let FitMode::CenterCrop { follows_tfjs } = mode
        && height >= size[0]
        && width >= size[1]
    {
        let left = if follows_tfjs && width - size[1] == 1 { 1 } else { (width - size[1]) / 2 };
        return crop([(height - size[0]) / 2, left], size);
    }
    let cropped_size = match mode {
        FitMode::Stretch => [height, width],
        _ => [height.min(width * size[0] / size[1]), width.min(height * size[1] / size[0])],
    };
    let cropped = crop([(height - cropped_size[0]) / 2, (width - cropped_size[1]) / 2], cropped_size)?;
    let cropped = if is_bilinear { call.cast(&cropped, DType::Float32)? } else { cropped };
    let resized = ops::resize(
        call,
        &cropped,
        size,
        Resize { bilinear: is_bilinear, align_corners: false, half_pixel_centers: true },
    )?;
    if matches!(mode, FitMode::CenterCrop { .. }) { call.cast(&resized, images.dtype()) } else { Ok(resized) }
}
