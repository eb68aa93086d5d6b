//! Converts the ops that decode and encode images. As in TensorFlow, each decoder detects the format from the data.

use crate::graph::{ArrayOp, CodecOp, FramePolicy, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result};
use tenrec_image::{DecodeOptions, DensityUnit, JpegDecoding, JpegEncoding};
use tenrec_ops::BinaryOp;

/// The level of zlib that a `compression` of -1 selects.
const DEFAULT_PNG_LEVEL: u8 = 6;

pub const CONVERTERS: ConverterTable = &[
    ("DecodeJpeg DecodePng DecodeBmp", |node| emit_decoder(node, FramePolicy::RequireOne)),
    ("DecodeGif", |node| emit_decoder(node, FramePolicy::AlwaysStack)),
    ("DecodeImage", |node| {
        let expands_animations = node.attributes.get_or("expand_animations", true)?;
        emit_decoder(node, if expands_animations { FramePolicy::KeepAll } else { FramePolicy::KeepFirst })
    }),
    ("DecodeAndCropJpeg", |node| {
        let [_, window] = node.get_inputs()?;
        let [start, size] = node.split_last_axis(node.cast(window, DType::Int64));
        let [start, size] =
            [(start, 0), (size, -1)].map(|(pair, channel)| node.concat(&[pair, node.ints(&[channel])], 0));
        Ok(node.emit(ArrayOp::Slice, &[emit_decoder(node, FramePolicy::RequireOne)?, start, size]))
    }),
    ("ExtractJpegShape", |node| {
        let dtype = node.get_index_dtype("output_type", DType::Int32)?;
        Ok(node.cast(node.slice_shape(emit_decoder(node, FramePolicy::RequireOne)?, 0, None), dtype))
    }),
    ("EncodeJpeg EncodeJpegVariableQuality", convert_encode_jpeg),
    ("EncodePng", |node| {
        node.attributes.require_default("T", "DT_UINT8")?;
        match node.attributes.get_or("compression", -1i64)? {
            -1 => node.apply(CodecOp::EncodePng { level: DEFAULT_PNG_LEVEL }),
            level @ 0..=9 => node.apply(CodecOp::EncodePng { level: level as u8 }),
            _ => Err(node.attributes.create_invalid_error("compression", "an integer from -1 to 9")),
        }
    }),
];

fn emit_decoder(node: &OpContext<'_>, frames: FramePolicy) -> Result<ValueId> {
    let attributes = &node.attributes;
    let jpeg = JpegDecoding {
        ratio: attributes.get_or("ratio", 1)?,
        interpolates_chroma: attributes.get_or("fancy_upscaling", true)?,
        recovers_truncated: attributes.get_flag("try_recover_truncated")?,
        acceptable_fraction: attributes.get_or("acceptable_fraction", 1.0)?,
    };
    // A channel count of 0 keeps that of the file.
    let channels = attributes.get_or("channels", if frames == FramePolicy::AlwaysStack { 3 } else { 0 })?;
    let options = DecodeOptions {
        channels: (channels > 0).then_some(channels),
        keeps_only_first_frame: frames == FramePolicy::KeepFirst,
        jpeg,
    };
    let dct_methods = [("", true), ("INTEGER_FAST", true), ("INTEGER_ACCURATE", false)];
    let uses_fast_dct = attributes.get_choice("dct_method", &dct_methods)?;
    let is_float = attributes.get_choice("dtype", &[("DT_UINT8", false), ("DT_FLOAT", true)])?;
    let pixels =
        node.apply_to(CodecOp::Decode { options, frames, uses_fast_dct, requires_full_precision: is_float }, &[0])?;
    Ok(if is_float {
        node.binary_scalar(BinaryOp::Mul, node.cast(pixels, DType::Float32), 1.0 / 255.0)
    } else {
        pixels
    })
}

fn convert_encode_jpeg(node: &OpContext<'_>) -> Result<ValueId> {
    let attributes = &node.attributes;
    let read_bounded = |name, default: usize, max| match attributes.get_or(name, default)? {
        value if value <= max => Ok(value),
        _ => Err(attributes.create_invalid_error(name, format_args!("at most {max}"))),
    };
    let read_density = |name| read_bounded(name, 300, u16::MAX.into()).map(|density| density as u16);
    let options = JpegEncoding {
        quality: read_bounded("quality", 95, 100)? as u8,
        is_progressive: attributes.get_flag("progressive")?,
        optimizes_huffman_tables: attributes.get_flag("optimize_size")?,
        subsamples_chroma: attributes.get_or("chroma_downsampling", true)?,
        density_unit: attributes
            .get_choice("density_unit", &[("in", DensityUnit::Inch), ("cm", DensityUnit::Centimetre)])?,
        density: (read_density("x_density")?, read_density("y_density")?),
        xmp_metadata: attributes.get_or("xmp_metadata", "")?.into(),
    };
    let channels = attributes.get_choice("format", &[("", None), ("grayscale", Some(1)), ("rgb", Some(3))])?;
    let [image] = node.get_inputs()?;
    let image = node.emit(ArrayOp::EnsureShape(Box::new(Some(vec![None, None, channels]))), &[image]);
    Ok(node.emit(CodecOp::EncodeJpeg(options), &[&[image], &node.inputs[1..]].concat()))
}
