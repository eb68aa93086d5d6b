//! Kernels that resample images, and non-maximum suppression.

use crate::attr::{Attr, NamedAttr};
use crate::call::Call;
use crate::kernel::Kernel;
use tenrec_core::{Resize, Result};
use tenrec_engine::Value;
use tenrec_ops::{
    self as ops, CropOptions, FillMode, Interpolation, SelectedBoxes, SuppressionOptions, TransformOptions,
};

/// The alpha channel of the pixels that a rotation fills with an RGB color.
const OPAQUE_ALPHA: f64 = 255.0;

const RESIZE_ATTRS: &[&str] = &["alignCorners", "halfPixelCenters", "size"];
const BOX_INPUTS: &[&str] = &["boxes", "scores"];
const NEAREST: (&str, Interpolation) = ("nearest", Interpolation::Nearest);
const BILINEAR: (&str, Interpolation) = ("bilinear", Interpolation::Bilinear);
const FILL_MODES: &[(&str, FillMode)] = &[
    ("constant", FillMode::Constant),
    ("nearest", FillMode::Nearest),
    ("reflect", FillMode::Reflect),
    ("wrap", FillMode::Wrap),
];

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("ResizeBilinear", &["images"], RESIZE_ATTRS, |call| resize(call, true)),
        Kernel::new("ResizeNearestNeighbor", &["images"], RESIZE_ATTRS, |call| resize(call, false)),
        Kernel::new("ResizeBilinearGrad", &["images", "dy"], &RESIZE_ATTRS[..2], |call| resize_grad(call, true)),
        Kernel::new("ResizeNearestNeighborGrad", &["images", "dy"], &RESIZE_ATTRS[..2], |call| {
            resize_grad(call, false)
        }),
        Kernel::new(
            "CropAndResize",
            &["image", "boxes", "boxInd"],
            &["cropSize", "method", "extrapolationValue"],
            crop_and_resize,
        ),
        Kernel::new("RotateWithOffset", &["image"], &["radians", "fillValue", "center"], rotate),
        Kernel::new(
            "Transform",
            &["image", "transforms"],
            &["interpolation", "fillMode", "fillValue", "outputShape"],
            transform,
        ),
        Kernel::new("NonMaxSuppressionV3", BOX_INPUTS, &["maxOutputSize", "iouThreshold", "scoreThreshold"], |call| {
            Ok(suppress_boxes(call)?.indices)
        }),
        Kernel::with_list(
            "NonMaxSuppressionV4",
            BOX_INPUTS,
            &["maxOutputSize", "iouThreshold", "scoreThreshold", "padToMaxOutputSize"],
            |call| suppress_boxes(call).map(|selected| [selected.indices, selected.count].into()),
        ),
        Kernel::with_list(
            "NonMaxSuppressionV5",
            BOX_INPUTS,
            &["maxOutputSize", "iouThreshold", "scoreThreshold", "softNmsSigma"],
            |call| suppress_boxes(call).map(|selected| [selected.indices, selected.scores].into()),
        ),
    ]
}

fn parse_resize_options(call: &Call, bilinear: bool) -> Result<Resize> {
    let (align_corners, half_pixel_centers) =
        (call.attr("alignCorners").boolean()?, call.attr("halfPixelCenters").boolean()?);
    Ok(Resize { bilinear, align_corners, half_pixel_centers })
}

fn resize(call: &Call, bilinear: bool) -> Result<Value> {
    let images = call.input("images")?;
    let images = if bilinear { images.promote_to_float()? } else { images.value().clone() };
    ops::resize(call, &images, call.attr("size").pair()?, parse_resize_options(call, bilinear)?)
}

fn resize_grad(call: &Call, bilinear: bool) -> Result<Value> {
    let input_shape = ops::get_dims("images", call.input("images")?.value())?;
    ops::resize_grad(call, input_shape, &call.input("dy")?.promote_to_float()?, parse_resize_options(call, bilinear)?)
}

fn crop_and_resize(call: &Call) -> Result<Value> {
    let options = CropOptions {
        size: call.attr("cropSize").pair()?,
        interpolation: call.attr("method").one_of(&[BILINEAR, NEAREST])?,
        extrapolation_value: call.attr("extrapolationValue").number_or(0.0)? as f32,
    };
    let (images, boxes) = (call.input("image")?, call.input("boxes")?.float()?);
    ops::crop_and_resize(call, &images, &boxes, call.get_indices("boxInd")?, options)
}

/// Returns the numbers of `attr`, which has one or `count` of them.
fn parse_numbers(attr: NamedAttr<'_>, count: usize) -> Result<Vec<f64>> {
    if ![1, count].contains(&attr.elements().len()) {
        return Err(attr.create_error(format_args!("one number or {count}")));
    }
    attr.elements().map(NamedAttr::number).collect()
}

fn rotate(call: &Call) -> Result<Value> {
    let center = parse_numbers(call.attr("center").or(&Attr::Number(0.5)), 2)?;
    let mut fill_color = parse_numbers(call.attr("fillValue").or(&Attr::Number(0.0)), 3)?;
    fill_color.extend((fill_color.len() == 3).then_some(OPAQUE_ALPHA));
    let (images, radians) = (call.input("image")?.promote_to_float()?, call.attr("radians").number()?);
    ops::rotate(call, &images, radians, [center[0], center[center.len() - 1]], &fill_color)
}

fn transform(call: &Call) -> Result<Value> {
    let size = call.attr("outputShape");
    let options = TransformOptions {
        size: (!size.is_missing()).then(|| size.pair()).transpose()?,
        interpolation: call.attr("interpolation").one_of(&[NEAREST, BILINEAR])?,
        fill_mode: call.attr("fillMode").one_of(FILL_MODES)?,
        fill_value: call.attr("fillValue").number_or(0.0)? as f32,
    };
    ops::transform_images(call, &call.input("image")?.promote_to_float()?, &call.input("transforms")?.float()?, options)
}

fn suppress_boxes(call: &Call) -> Result<SelectedBoxes> {
    let (limit, pads_output) = (call.attr("maxOutputSize"), call.attr("padToMaxOutputSize").boolean()?);
    let options = SuppressionOptions {
        max_output_size: if pads_output {
            limit.size()?
        } else {
            limit.integer()?.max(0).try_into().unwrap_or(usize::MAX)
        },
        iou_threshold: call.attr("iouThreshold").number_or(0.5)? as f32,
        score_threshold: call.attr("scoreThreshold").number_or(f64::NEG_INFINITY)? as f32,
        soft_nms_sigma: call.attr("softNmsSigma").number_or(0.0)? as f32,
        pads_output,
    };
    let (boxes, scores) = (call.input("boxes")?.promote_to_float()?, call.input("scores")?.promote_to_float()?);
    ops::non_max_suppression(call, &boxes, &scores, options)
}
