//! Converts the ops that resample images, and non-maximum suppression.

use crate::graph::{
    AspectRatioPolicy, BorderMode, CoordinateMode, DetectionOp, NearestRounding, ResampleOptions, RoiAlignOptions,
    SampleKernel, SpatialOp, ValueId,
};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, require};
use tenrec_core::{DType, Result};
use tenrec_ops::BinaryOp;

/// The coefficient of the cubic kernel in GridSample, and its default in Resize.
const CUBIC_COEFFICIENT: f32 = -0.75;

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("Resize", convert_resize),
    ("Upsample", convert_resize),
    ("GridSample", convert_grid_sample),
    ("AffineGrid", |op| {
        let aligns_corners = op.get_flag("align_corners", false)?;
        Ok(op.emit(SpatialOp::AffineGrid { aligns_corners }, &op.leading_inputs::<2>()?))
    }),
    ("RoiAlign", |op| {
        let modes = [("half_pixel", op.opset >= 16), ("output_half_pixel", false)];
        let options = RoiAlignOptions {
            size: [op.get_count("output_height", Some(1))?, op.get_count("output_width", Some(1))?],
            sample_count: op.find_size("sampling_ratio")?.unwrap_or(0),
            scale: op.get_float("spatial_scale", 1.0)?,
            has_half_pixel_centers: op.get_choice("coordinate_transformation_mode", &modes)?,
            is_max: op.get_choice("mode", &[("avg", false), ("max", true)])?,
        };
        Ok(op.emit(SpatialOp::RoiAlign(options), &op.leading_inputs::<3>()?))
    }),
    ("NonMaxSuppression", convert_suppression),
];

/// Before opset 11, Resize and Upsample have only a `mode` and scales, and asymmetric coordinates.
fn convert_resize(op: &OnnxOp<'_>) -> Result<ValueId> {
    use {AspectRatioPolicy::*, CoordinateMode::*, NearestRounding::*};
    let is_legacy = op.opset < 11 || op.node.op_type == "Upsample";
    let cubic = SampleKernel::Cubic { a: op.get_float("cubic_coeff_a", CUBIC_COEFFICIENT)? };
    let kernels = [("nearest", SampleKernel::Nearest), ("linear", SampleKernel::Linear), ("cubic", cubic)];
    let coordinate_modes = [
        ("half_pixel", HalfPixel),
        ("half_pixel_symmetric", HalfPixelSymmetric),
        ("pytorch_half_pixel", HalfPixelOrZero),
        ("tf_half_pixel_for_nn", HalfPixelUnshifted),
        // From opset 19, ONNX's tests require a fractional length. Models before it expect PyTorch's integer one.
        ("align_corners", if op.opset >= 19 { AlignCornersUnrounded } else { AlignCorners }),
        ("asymmetric", Asymmetric),
        ("tf_crop_and_resize", Region),
    ];
    let roundings = [("round_prefer_floor", HalfDown), ("round_prefer_ceil", HalfUp), ("floor", Floor), ("ceil", Ceil)];
    let policies = [("stretch", Stretch), ("not_larger", NotLarger), ("not_smaller", NotSmaller)];
    let options = ResampleOptions {
        axes: op.get_ints("axes")?.unwrap_or_default().into(),
        kernel: op.get_choice("mode", &kernels)?,
        coordinate_mode: if is_legacy {
            Asymmetric
        } else {
            op.get_choice("coordinate_transformation_mode", &coordinate_modes)?
        },
        rounding: if is_legacy { ByScale } else { op.get_choice("nearest_mode", &roundings)? },
        aspect_ratio_policy: op.get_choice("keep_aspect_ratio_policy", &policies)?,
        antialiases: op.get_flag("antialias", false)?,
        excludes_outside: op.get_flag("exclude_outside", false)?,
        extrapolation_value: op.get_float("extrapolation_value", 0.0)?,
    };
    let inputs = match op.opset {
        ..9 => {
            let scales = require("scales", op.get_floats("scales")?)?;
            let scales = op.decoder.builder.from_slice(scales, &[scales.len()], DType::Float32)?;
            vec![op.input(0)?, op.absent(), op.constant(&scales)]
        }
        _ if is_legacy => vec![op.input(0)?, op.absent(), op.input(1)?],
        _ => op.list_inputs(1, 4)?,
    };
    Ok(op.emit(SpatialOp::Resample(options), &inputs))
}

fn convert_grid_sample(op: &OnnxOp<'_>) -> Result<ValueId> {
    let (linear, cubic) = (SampleKernel::Linear, SampleKernel::Cubic { a: CUBIC_COEFFICIENT.into() });
    let kernels = [
        ("linear", linear),
        ("bilinear", linear),
        ("nearest", SampleKernel::Nearest),
        ("cubic", cubic),
        ("bicubic", cubic),
    ];
    let borders = [("zeros", BorderMode::Zeros), ("border", BorderMode::Edge), ("reflection", BorderMode::Reflect)];
    let operator = SpatialOp::GridSample {
        kernel: op.get_choice("mode", &kernels)?,
        border: op.get_choice("padding_mode", &borders)?,
        aligns_corners: op.get_flag("align_corners", false)?,
    };
    Ok(op.emit(operator, &op.leading_inputs::<2>()?))
}

fn convert_suppression(op: &OnnxOp<'_>) -> Result<ValueId> {
    let [mut boxes, scores] = op.leading_inputs()?;
    if op.get_flag("center_point_box", false)? {
        // The order of x and y does not affect the overlap.
        let [centers, sizes] = op.split_last_axis(boxes);
        let radii = op.binary_scalar(BinaryOp::Mul, sizes, 0.5);
        boxes = op.concat(&[op.binary(BinaryOp::Sub, centers, radii), op.add(centers, radii)], -1);
    }
    let [max_count, iou_threshold] = [2, 3].map(|index| op.optional_input(index).unwrap_or_else(|| op.ints(&[0])));
    let inputs = [boxes, scores, op.binary_scalar(BinaryOp::Maximum, max_count, 0), iou_threshold];
    let selected =
        op.emit(DetectionOp::SuppressPerClass, &Vec::from_iter(inputs.into_iter().chain(op.optional_input(4))));
    Ok(op.cast(selected, DType::Int64))
}
