//! Converts the ops that resample images, extract patches and adjust colors.

use super::window::{read_spatial, read_window_options};
use crate::graph::{ImageOp, ScaleFilter, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Comparison, Padding, Reduction, UnaryOp};

pub const CONVERTERS: ConverterTable = &[
    ("ResizeBicubic", |node| {
        node.apply(ImageOp::ResizeBicubic {
            aligns_corners: node.attributes.get_flag("align_corners")?,
            has_half_pixel_centers: node.attributes.get_flag("half_pixel_centers")?,
        })
    }),
    ("ResizeArea", |node| {
        node.apply(ImageOp::ResizeArea { aligns_corners: node.attributes.get_flag("align_corners")? })
    }),
    ("ScaleAndTranslate", convert_scale_and_translate),
    ("ExtractImagePatches", |node| convert_patches(node, Some("rates"))),
    ("ExtractVolumePatches", |node| convert_patches(node, None)),
    ("RGBToHSV", |node| {
        let color = HueColor::from_rgb(node)?;
        Ok(node.concat(&[color.hue, color.emit_saturation(node), color.value], -1))
    }),
    ("HSVToRGB", |node| {
        let [hue, saturation, value] = node.split_last_axis(node.get_inputs::<1>()?[0]);
        Ok(HueColor { hue, chroma: node.mul(saturation, value), value }.emit_rgb(node))
    }),
    ("AdjustHue", |node| {
        let (color, [_, delta]) = (HueColor::from_rgb(node)?, node.get_inputs()?);
        let hue = node.binary_scalar(BinaryOp::FloorMod, node.add(color.hue, delta), 1);
        emit_like_input(node, HueColor { hue, ..color }.emit_rgb(node))
    }),
    ("AdjustSaturation", |node| {
        let (color, [_, factor]) = (HueColor::from_rgb(node)?, node.get_inputs()?);
        let saturation = node.clip(node.mul(color.emit_saturation(node), factor), 0.0, 1.0);
        emit_like_input(node, HueColor { chroma: node.mul(saturation, color.value), ..color }.emit_rgb(node))
    }),
    ("AdjustContrastv2", |node| {
        let [images, factor] = node.get_inputs()?;
        let mean = node.reduce(Reduction::Mean, images, &[-3, -2], true);
        emit_like_input(node, node.add(node.mul(node.binary(BinaryOp::Sub, images, mean), factor), mean))
    }),
];

fn convert_scale_and_translate(node: &OpContext<'_>) -> Result<ValueId> {
    let kernels = [
        ("lanczos3", ScaleFilter::Lanczos(3)),
        ("lanczos1", ScaleFilter::Lanczos(1)),
        ("lanczos5", ScaleFilter::Lanczos(5)),
        ("gaussian", ScaleFilter::Gaussian),
        ("box", ScaleFilter::Box),
        ("triangle", ScaleFilter::Triangle),
        ("keyscubic", ScaleFilter::KeysCubic),
        ("mitchellcubic", ScaleFilter::MitchellCubic),
    ];
    let kernel = node.attributes.get_choice("kernel_type", &kernels)?;
    node.apply(ImageOp::ScaleAndTranslate { kernel, antialiases: node.attributes.get_or("antialias", true)? })
}

fn convert_patches(node: &OpContext<'_>, dilations_name: Option<&str>) -> Result<ValueId> {
    let options = read_window_options(node, dilations_name)?;
    if matches!(options.padding, Padding::Explicit(_)) {
        return Err(node.attributes.create_unsupported_error("padding"));
    }
    node.apply(ImageOp::ExtractPatches { size: read_spatial(node, "ksizes")?, options })
}

/// Casts `result`, which a float32 parameter may have promoted, to the dtype of the images.
fn emit_like_input(node: &OpContext<'_>, result: ValueId) -> Result<ValueId> {
    Ok(node.cast(result, node.get_dtype_or("T", DType::Float32)?))
}

/// The colors of an image. Each field has one channel.
struct HueColor {
    /// In `[0, 1]`, from red through green and blue back to red.
    hue: ValueId,
    /// The difference between the greatest and the least of red, green and blue.
    chroma: ValueId,
    /// The greatest of red, green and blue.
    value: ValueId,
}

impl HueColor {
    /// Converts the first input of `node`. The hue of gray is 0.
    fn from_rgb(node: &OpContext<'_>) -> Result<HueColor> {
        let [red, green, blue] = node.split_last_axis(node.get_inputs::<1>()?[0]);
        let [value, min] =
            [BinaryOp::Maximum, BinaryOp::Minimum].map(|op| node.binary(op, red, node.binary(op, green, blue)));
        let chroma = node.binary(BinaryOp::Sub, value, min);
        let emit_sextant = |next, previous, center: i32| {
            node.binary_scalar(
                BinaryOp::Add,
                node.binary(BinaryOp::Div, node.binary(BinaryOp::Sub, next, previous), chroma),
                center,
            )
        };
        let is_greatest = |channel| node.compare(Comparison::Equal, channel, value);
        let sextant = node.select(is_greatest(green), emit_sextant(blue, red, 2), emit_sextant(red, green, 4));
        let sextant = node.select(is_greatest(red), emit_sextant(green, blue, 0), sextant);
        let hue = node.binary_scalar(BinaryOp::FloorMod, node.binary_scalar(BinaryOp::Div, sextant, 6), 1);
        Ok(HueColor { hue: emit_where_positive(node, chroma, hue), chroma, value })
    }

    fn emit_saturation(&self, node: &OpContext<'_>) -> ValueId {
        emit_where_positive(node, self.value, node.binary(BinaryOp::Div, self.chroma, self.value))
    }

    fn emit_rgb(&self, node: &OpContext<'_>) -> ValueId {
        let sextant = node.binary_scalar(BinaryOp::Mul, self.hue, 6);
        // Emits 0 within one sextant of `center`, rising to 1 at two sextants from it.
        let emit_ramp = |center: i32| {
            let distance = node.unary(UnaryOp::Abs, node.binary_scalar(BinaryOp::Sub, sextant, center));
            node.clip(node.binary_scalar(BinaryOp::Sub, distance, 1), 0.0, 1.0)
        };
        // Red is centered where the hue wraps around, so it is the complement of cyan.
        let red_deficit = node.binary(BinaryOp::Sub, node.scalar_like(1, sextant), emit_ramp(3));
        let deficits = node.concat(&[red_deficit, emit_ramp(2), emit_ramp(4)], -1);
        node.binary(BinaryOp::Sub, self.value, node.mul(self.chroma, deficits))
    }
}

/// Emits `result` where `condition` is positive, and 0 elsewhere.
fn emit_where_positive(node: &OpContext<'_>, condition: ValueId, result: ValueId) -> ValueId {
    node.select(node.compare_scalar(Comparison::Greater, condition, 0), result, node.scalar_like(0, result))
}
