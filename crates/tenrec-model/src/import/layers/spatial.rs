//! Converts the layers over one to three spatial axes: convolution, pooling, padding, cropping and resizing.

use super::config::{LayerCall, LayerConverter};
use super::convolution::{convert_conv, convert_conv_transpose, convert_depthwise_conv};
use super::layer::LayerTensor;
use crate::graph::{ArrayOp, FitMode, ValueId, WindowOp};
use crate::import::attributes::{Attribute, FromAttribute};
use tenrec_core::{DType, PoolOp, Resize, Result};
use tenrec_ops::{Padding, Reduction, SliceEntry, WindowOptions};

/// Converts a layer whose input and output have their channels last, and the given number of spatial axes.
type SpatialConverter = fn(&LayerCall<'_>, ValueId, usize) -> Result<ValueId>;

pub fn find_converter(class: &str) -> Option<LayerConverter> {
    match class {
        "Resizing" => Some(convert_resizing),
        "CenterCrop" => Some(|call| {
            convert_image_fit(call, FitMode::CenterCrop { follows_tfjs: !call.config.layer.is_extension }, true)
        }),
        _ => parse_spatial_class(class).and(Some(convert_spatial_layer)),
    }
}

/// Splits a class such as `Conv2DTranspose` around its number of spatial axes, and also returns that number.
pub fn split_spatial_class(class: &str) -> Option<((&str, &str), usize)> {
    (1..=3).find_map(|rank| Some((class.split_once(&format!("{rank}D"))?, rank)))
}

/// Returns the converter of a class such as `Conv2D`, and its number of spatial axes.
fn parse_spatial_class(class: &str) -> Option<(SpatialConverter, usize)> {
    let (family, rank) = split_spatial_class(class)?;
    let converter: SpatialConverter = match family {
        ("Conv", "") => convert_conv,
        ("Conv", "Transpose") => convert_conv_transpose,
        ("DepthwiseConv", "") => |call, x, rank| convert_depthwise_conv(call, x, rank, false),
        ("SeparableConv", "") => |call, x, rank| convert_depthwise_conv(call, x, rank, true),
        ("MaxPooling", "") => |call, x, rank| convert_pooling(call, x, rank, PoolOp::Max),
        ("AveragePooling", "") => {
            |call, x, rank| convert_pooling(call, call.cast(x, call.config.dtype), rank, PoolOp::Average)
        }
        ("GlobalMaxPooling", "") => |call, x, rank| convert_global_pooling(call, x, rank, Reduction::Max),
        ("GlobalAveragePooling", "") => {
            |call, x, rank| convert_global_pooling(call, call.cast(x, call.config.dtype), rank, Reduction::Mean)
        }
        ("ZeroPadding", "") => convert_zero_padding,
        ("Cropping", "") => convert_cropping,
        ("UpSampling", "") => convert_upsampling,
        _ => return None,
    };
    Some((converter, rank))
}

fn convert_spatial_layer(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    let (convert, rank) = parse_spatial_class(call.config.layer.class).expect("find_converter has parsed the class");
    call.map_input(|x| {
        let x = call.emit(ArrayOp::EnsureShape(Box::new(Some(vec![None; rank + 2]))), &[x]);
        call.with_channels_last(x, call.config.has_channels_first()?, |x| convert(call, x, rank))
    })
}

fn convert_pooling(call: &LayerCall<'_>, x: ValueId, rank: usize, op: PoolOp) -> Result<ValueId> {
    let size = call.config.get_per_axis_or("pool_size", rank, 2)?;
    let strides = call.config.get_per_axis("strides", rank)?.unwrap_or_else(|| size.clone());
    let padding = call.config.get_choice("padding", &[("valid", &Padding::Valid), ("same", &Padding::Same)])?.clone();
    Ok(call.emit(WindowOp::Pool { op, size, options: WindowOptions { strides, padding, ..Default::default() } }, &[x]))
}

fn convert_global_pooling(call: &LayerCall<'_>, x: ValueId, rank: usize, reduction: Reduction) -> Result<ValueId> {
    Ok(call.reduce(reduction, x, &Vec::from_iter(1..=rank as i64), call.config.get_flag("keepdims")?))
}

/// Returns `[before, after]` for the batch and each spatial axis. `key` has one number, one for each axis, or a pair
/// for each axis.
fn read_margins(call: &LayerCall<'_>, key: &str, rank: usize) -> Result<Vec<[i64; 2]>> {
    let parse_pair = |attribute: &Attribute| match Vec::<usize>::from_attribute(attribute)?[..] {
        [both] => Some([both as i64; 2]),
        [before, after] => Some([before as i64, after as i64]),
        _ => None,
    };
    let margins = match call.config.get_or(key, &Attribute::Int(1))? {
        Attribute::List(entries) if entries.len() == rank => entries.iter().map(parse_pair).collect(),
        Attribute::List(entries) if entries.len() > 1 && rank > 1 => None,
        attribute => parse_pair(attribute).map(|pair| vec![pair; rank]),
    };
    let expected = format_args!("a number, or an entry for each of {rank} axes");
    Ok([vec![[0, 0]], margins.ok_or_else(|| call.config.create_invalid_error(key, expected))?].concat())
}

fn convert_zero_padding(call: &LayerCall<'_>, x: ValueId, rank: usize) -> Result<ValueId> {
    let paddings = [read_margins(call, "padding", rank)?, vec![[0, 0]]].concat();
    Ok(call.emit(ArrayOp::Pad, &[x, call.ints(paddings.as_flattened())]))
}

fn convert_cropping(call: &LayerCall<'_>, x: ValueId, rank: usize) -> Result<ValueId> {
    let to_entry = |[before, after]: [i64; 2]| SliceEntry::Range {
        begin: Some(before),
        end: (after > 0).then_some(-after),
        step: 1,
    };
    Ok(call.emit(ArrayOp::StaticSlice(read_margins(call, "cropping", rank)?.into_iter().map(to_entry).collect()), &[x]))
}

/// A bilinear upsampling uses half-pixel centers in Keras, but not in TF.js.
fn convert_upsampling(call: &LayerCall<'_>, x: ValueId, rank: usize) -> Result<ValueId> {
    let factors = call.config.get_per_axis_or("size", rank, 2)?;
    let interpolations = [("nearest", false), ("bilinear", true)];
    let bilinear = call.config.get_choice("interpolation", &interpolations[..if rank == 2 { 2 } else { 1 }])?;
    let &[height_factor, width_factor] = &factors[..] else {
        return Ok((1..)
            .zip(factors)
            .fold(x, |x, (axis, count)| call.emit(ArrayOp::RepeatSlices { axis, count }, &[x])));
    };
    let size = call.mul(call.slice_shape(x, 1, Some(3)), call.ints(&[height_factor as i64, width_factor as i64]));
    let x = if bilinear { call.cast(x, DType::Float32) } else { x };
    let half_pixel_centers = bilinear && call.config.layer.is_extension;
    Ok(call.emit(WindowOp::Resize(Resize { bilinear, align_corners: false, half_pixel_centers }), &[x, size]))
}

fn convert_resizing(call: &LayerCall<'_>) -> Result<Vec<LayerTensor>> {
    // They apply only to pad_to_aspect_ratio, which is rejected.
    call.config.ignore(&["fill_mode", "fill_value"]);
    let mode =
        if call.config.get_flag("crop_to_aspect_ratio")? { FitMode::CropToAspectRatio } else { FitMode::Stretch };
    convert_image_fit(call, mode, call.config.get_choice("interpolation", &[("bilinear", true), ("nearest", false)])?)
}

/// The input may be one image without a batch.
fn convert_image_fit(call: &LayerCall<'_>, mode: FitMode, is_bilinear: bool) -> Result<Vec<LayerTensor>> {
    let size = [call.config.get_positive("height")?, call.config.get_positive("width")?];
    let emit_fit = |x| call.emit(WindowOp::FitImage { size, mode, is_bilinear }, &[x]);
    let has_channels_first = call.config.has_channels_first()?;
    call.map_input(|x| {
        Ok(if has_channels_first { call.move_axis(emit_fit(call.move_axis(x, -3, -1)), -1, -3) } else { emit_fit(x) })
    })
}
