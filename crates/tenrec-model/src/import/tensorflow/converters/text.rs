//! Converts the ops that edit, hash, format and encode strings.

use crate::graph::{
    ArrayOp, FloatNotation, InvalidTextPolicy, NumberFormat, StringHash, TextEncoding, TextOp, TextUnit, ValueId,
};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result, ensure};

/// The maximum width and precision of a formatted number.
const MAX_FORMAT_DIGITS: usize = 1 << 12;

pub const CONVERTERS: ConverterTable = &[
    ("StringLower", |node| convert_case_change(node, false)),
    ("StringUpper", |node| convert_case_change(node, true)),
    ("StringStrip", |node| node.apply(TextOp::Strip)),
    ("StringLength", |node| node.apply(TextOp::Length(read_unit(node)?))),
    ("Substr", |node| node.apply(TextOp::Substring(read_unit(node)?))),
    ("StringJoin", |node| node.apply(TextOp::Join { separator: read_separator(node)? })),
    ("ReduceJoin", |node| {
        node.apply(TextOp::ReduceJoin {
            separator: read_separator(node)?,
            keeps_dims: node.attributes.get_flag("keep_dims")?,
        })
    }),
    ("UnsortedSegmentJoin", |node| node.apply(TextOp::SegmentJoin { separator: read_separator(node)? })),
    ("StringSplitV2", |node| node.apply(TextOp::Split { max_splits: read_limit(node, "maxsplit", -1)? })),
    ("StringToHashBucket", |node| emit_buckets(node, StringHash::Murmur)),
    ("StringToHashBucketStrong", |node| match node.attributes.get::<Vec<i64>>("key")?[..] {
        [first, second] => emit_buckets(node, StringHash::Sip([first as u64, second as u64])),
        _ => Err(node.attributes.create_invalid_error("key", "two integers")),
    }),
    ("EncodeBase64", |node| node.apply(TextOp::EncodeBase64 { pads: node.attributes.get_flag("pad")? })),
    ("DecodeBase64", |node| node.apply(TextOp::DecodeBase64)),
    ("AsString", convert_as_string),
    ("StringFormat", convert_format),
    ("StringToNumber", |node| node.apply(TextOp::ParseNumbers(node.get_dtype_or("out_type", DType::Float32)?))),
    ("UnicodeDecode UnicodeDecodeWithOffsets", |node| {
        let splits_dtype = node.get_index_dtype("Tsplits", DType::Int64)?;
        Ok(node.cast_outputs(emit_unicode_decoding(node)?, &[Some(splits_dtype), None, None]))
    }),
    ("UnicodeEncode", |node| node.ignoring(&["Tsplits"]).apply(read_unicode_encoding(node)?)),
    ("UnicodeTranscode", |node| {
        let ([x], row_splits) = (node.get_inputs()?, emit_unicode_decoding(node)?);
        let encoded = node.emit(read_unicode_encoding(node)?, &[row_splits.with_output(1), row_splits]);
        Ok(node.emit(ArrayOp::Reshape { kept_rank: 0 }, &[encoded, node.slice_shape(x, 0, None)]))
    }),
];

fn convert_case_change(node: &OpContext<'_>, to_uppercase: bool) -> Result<ValueId> {
    let is_unicode = node.attributes.get_choice("encoding", &[("", false), ("utf-8", true)])?;
    node.apply(TextOp::ChangeCase { to_uppercase, is_unicode })
}

fn read_unit(node: &OpContext<'_>) -> Result<TextUnit> {
    node.attributes.get_choice("unit", &[("BYTE", TextUnit::Byte), ("UTF8_CHAR", TextUnit::Utf8Character)])
}

fn read_separator(node: &OpContext<'_>) -> Result<String> {
    node.attributes.get_or("separator", "").map(String::from)
}

/// Returns the count in the attribute `name`, where a negative one means no limit.
fn read_limit(node: &OpContext<'_>, name: &str, default: i64) -> Result<usize> {
    Ok(node.attributes.get_or(name, default)?.try_into().unwrap_or(usize::MAX))
}

fn emit_buckets(node: &OpContext<'_>, hash: StringHash) -> Result<ValueId> {
    match node.attributes.get::<i64>("num_buckets")? {
        count @ 1.. => node.apply(TextOp::HashToBuckets { hash, bucket_count: count as u64 }),
        _ => Err(node.attributes.create_invalid_error("num_buckets", "a positive integer")),
    }
}

fn convert_as_string(node: &OpContext<'_>) -> Result<ValueId> {
    if node.get_dtype_or("T", DType::Float32)? == DType::Complex64 {
        return Err(node.attributes.create_unsupported_error("T"));
    }
    let read_digit_count = |name, default| match read_limit(node, name, -1)? {
        usize::MAX => Ok(default),
        count @ ..=MAX_FORMAT_DIGITS => Ok(count),
        _ => Err(node.attributes.create_invalid_error(name, format_args!("at most {MAX_FORMAT_DIGITS}"))),
    };
    let notation = match [node.attributes.get_flag("scientific")?, node.attributes.get_flag("shortest")?] {
        [true, _] => FloatNotation::Scientific,
        [_, true] => FloatNotation::General,
        _ => FloatNotation::Fixed,
    };
    let flags = [("", None), (" ", Some(' ')), ("+", Some('+')), ("-", Some('-')), ("0", Some('0'))];
    node.apply(TextOp::FormatElements(NumberFormat {
        flag: node.attributes.get_choice("fill", &flags)?,
        width: read_digit_count("width", 0)?,
        precision: read_digit_count("precision", 6)?,
        notation,
    }))
}

fn convert_format(node: &OpContext<'_>) -> Result<ValueId> {
    let (template, placeholder) =
        (node.attributes.get_or("template", "%s")?, node.attributes.get_or("placeholder", "%s")?);
    let (literals, input_count) = (Vec::from_iter(template.split(placeholder).map(String::from)), node.inputs.len());
    ensure!(literals.len() == input_count + 1, "expected {input_count} placeholders in the template {template:?}");
    node.apply(TextOp::FormatTensors { literals, edge_count: read_limit(node, "summarize", 3)? })
}

fn read_invalid_text_policy(node: &OpContext<'_>) -> Result<InvalidTextPolicy> {
    let code_point = node.attributes.get_or("replacement_char", char::REPLACEMENT_CHARACTER as usize)?;
    let replacement = char::from_u32(code_point as u32);
    let replacement = replacement.ok_or_else(|| node.attributes.create_unsupported_error("replacement_char"))?;
    let policies = [
        ("replace", InvalidTextPolicy::Replace(replacement)),
        ("strict", InvalidTextPolicy::Fail),
        ("ignore", InvalidTextPolicy::Drop),
    ];
    node.attributes.get_choice("errors", &policies)
}

fn emit_unicode_decoding(node: &OpContext<'_>) -> Result<ValueId> {
    node.attributes.get_choice("input_encoding", &[("UTF-8", ()), ("UTF8", ())])?;
    node.apply(TextOp::DecodeUnicode {
        policy: read_invalid_text_policy(node)?,
        rejects_control_characters: node.attributes.get_flag("replace_control_characters")?,
    })
}

fn read_unicode_encoding(node: &OpContext<'_>) -> Result<TextOp> {
    let encodings =
        [("UTF-8", TextEncoding::Utf8), ("UTF-16-BE", TextEncoding::Utf16), ("UTF-32-BE", TextEncoding::Utf32)];
    let encoding = node.attributes.get_choice("output_encoding", &encodings)?;
    Ok(TextOp::EncodeUnicode { policy: read_invalid_text_policy(node)?, encoding })
}
