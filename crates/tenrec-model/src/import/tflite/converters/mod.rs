//! Converts each TFLite operator to operators of the model graph. Each module has a table for one family.
//!
//! An option that names the dtype of an output is ignored, because the importer casts each output to the dtype that
//! its tensor declares.

mod array;
mod control;
mod detection;
mod hard_swish;
mod indexing;
mod landmarks;
mod linear;
mod math;
mod recurrent;
mod selection;
mod window;

use super::flexbuffer::parse_flexbuffer_map;
use super::model_def::{OperatorCode, OperatorDef};
use super::operator_context::{OperatorConverter, OperatorTable};
use super::options::decode_options;
use crate::import::attributes::Attribute;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tenrec_core::{Result, unsupported};

static BUILTIN_CONVERTERS: LazyLock<FxHashMap<&str, OperatorConverter>> = LazyLock::new(|| {
    let tables: [OperatorTable; _] = [
        array::CONVERTERS,
        control::CONVERTERS,
        detection::CONVERTERS,
        indexing::CONVERTERS,
        linear::CONVERTERS,
        math::CONVERTERS,
        recurrent::CONVERTERS,
        selection::CONVERTERS,
        window::CONVERTERS,
    ];
    let rows = tables.into_iter().flatten();
    rows.flat_map(|&(names, converter)| names.split_whitespace().map(move |name| (name, converter))).collect()
});

/// How a custom operator encodes its options.
#[derive(Clone, Copy)]
enum OptionsEncoding {
    FlexBuffer,
    /// A C struct of int32, of which the leading ones have these names. The others are scratch space.
    Struct(&'static [&'static str]),
}

const POOL_STRUCT: OptionsEncoding =
    OptionsEncoding::Struct(&["padding", "stride_w", "stride_h", "filter_width", "filter_height", "activation"]);

/// The name, the version, the encoding of the options and the converter of each custom operator.
const CUSTOM_OPERATORS: &[(&str, i32, OptionsEncoding, OperatorConverter)] = &[
    ("TFLite_Detection_PostProcess", 1, OptionsEncoding::FlexBuffer, detection::convert_detection_postprocess),
    ("AudioSpectrogram", 1, OptionsEncoding::FlexBuffer, selection::convert_spectrogram),
    ("Mfcc", 1, OptionsEncoding::FlexBuffer, selection::convert_mfcc),
    ("Landmarks2TransformMatrix", 2, OptionsEncoding::FlexBuffer, landmarks::convert_landmarks_to_matrix),
    ("TransformLandmarks", 2, OptionsEncoding::FlexBuffer, landmarks::convert_transform_landmarks),
    ("TransformTensorBilinear", 2, OptionsEncoding::FlexBuffer, landmarks::convert_transform_tensor),
    ("MaxPoolingWithArgmax2D", 1, POOL_STRUCT, window::convert_max_pool_with_argmax),
    ("MaxUnpooling2D", 1, POOL_STRUCT, window::convert_max_unpool),
    (
        "Convolution2DTransposeBias",
        1,
        OptionsEncoding::Struct(&["padding", "stride_w", "stride_h", "activation"]),
        linear::convert_transpose_conv_with_bias,
    ),
];

fn find_custom_operator(code: &OperatorCode) -> Result<(OptionsEncoding, OperatorConverter)> {
    match CUSTOM_OPERATORS.iter().find(|(name, ..)| *name == code.name) {
        Some(&(_, version, encoding, converter)) if version == code.version => Ok((encoding, converter)),
        Some(_) => Err(unsupported!("version = {}", code.version)),
        None => Err(unsupported!("")),
    }
}

/// Returns the converter for `code`, or an `Unsupported` error, which is empty if no version of it is implemented.
///
/// The version of a built-in operator only summarizes its options and dtypes, so it is not checked.
pub fn find_converter(code: &OperatorCode) -> Result<OperatorConverter> {
    if code.is_custom {
        return Ok(find_custom_operator(code)?.1);
    }
    let name = code.name.as_str();
    let converter = BUILTIN_CONVERTERS.get(name).copied().or_else(|| math::find_elementwise_converter(name));
    converter.ok_or_else(|| unsupported!(""))
}

/// Returns the options of `operator`, which has a [converter](find_converter), as attributes.
pub fn parse_options(operator: &OperatorDef<'_>) -> Result<Vec<(String, Attribute)>> {
    if !operator.code.is_custom {
        return operator
            .builtin_options
            .map_or(Ok(Vec::new()), |(options_type, table)| decode_options(options_type, table));
    }
    let OptionsEncoding::Struct(names) = find_custom_operator(&operator.code)?.0 else {
        return parse_flexbuffer_map(operator.custom_options);
    };
    let decode_field = |(&name, &bytes): (&&str, _)| match (name, i32::from_le_bytes(bytes)) {
        ("padding", 1) => (name.into(), Attribute::String("SAME".into())),
        ("padding", 2) => (name.into(), Attribute::String("VALID".into())),
        // MediaPipe's models have no activation, so any other value is left unconsumed, which rejects it.
        ("activation", 0) => (name.into(), Attribute::Null),
        (_, value) => (name.into(), Attribute::Int(value.into())),
    };
    Ok(names.iter().zip(operator.custom_options.as_chunks().0).map(decode_field).collect())
}
