//! Kernels on strings.

use crate::call::Call;
use crate::kernel::Kernel;
use tenrec_core::{DType, Result};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, NGramOptions, Outputs};

const NGRAM_ATTRS: &[&str] = &["separator", "nGramWidths", "leftPad", "rightPad", "padWidth", "preserveShortSequences"];

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("StringToHashBucketFast", &["input"], &["numBuckets"], |call| {
            ops::hash_to_buckets(call, call.input("input")?.value(), call.attr("numBuckets").integer()?, DType::Int32)
        }),
        Kernel::new("StaticRegexReplace", &["x"], &["pattern", "rewrite", "replaceGlobal"], regex_replace),
        Kernel::with_list("StringSplit", &["input", "delimiter"], &["skipEmpty"], |call| {
            let (input, delimiter) = (call.input("input")?, call.input("delimiter")?);
            Ok(ops::string_split(call, &input, &delimiter, call.attr("skipEmpty").boolean()?)?.into())
        }),
        Kernel::with_list("StringNGrams", &["data", "dataSplits"], NGRAM_ATTRS, string_ngrams),
    ]
}

/// Converts `rewrite` to a template for [`ops::regex_replace`], for a pattern of `group_count` groups.
/// A group may be JavaScript's `$1`, `$&` or `$<name>`, or TensorFlow's `\1`, which converted models contain.
fn convert_rewrite(rewrite: &str, group_count: usize) -> String {
    let (mut template, mut rest) = (String::new(), rewrite);
    while let Some(offset) = rest.find(['$', '\\']) {
        let (marker, after) = rest[offset..].split_at(1);
        let parse_group = |digit_count| {
            let digits = after.get(..digit_count).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
            digits.parse().ok().filter(|&group: &usize| group < group_count && (group > 0 || marker == "\\"))
        };
        let group_name = after.strip_prefix('<').and_then(|inside| inside.split_once('>')).filter(|_| marker == "$");
        let (replacement, consumed_len) = match (parse_group(2).filter(|_| marker == "$"), parse_group(1), group_name) {
            (Some(group), ..) => (format!("${{{group}}}"), 2),
            (_, Some(group), _) => (format!("${{{group}}}"), 1),
            (.., Some((name, _))) => (format!("${{{name}}}"), name.len() + 2),
            _ if marker == "\\" => (marker.to_owned(), 0),
            _ if after.starts_with('&') => ("${0}".to_owned(), 1),
            _ => ("$$".to_owned(), usize::from(after.starts_with('$'))),
        };
        template.extend([&rest[..offset], &replacement]);
        rest = &after[consumed_len..];
    }
    template + rest
}

fn regex_replace(call: &Call) -> Result<Value> {
    let (pattern, rewrite) = (call.attr("pattern").string()?, call.attr("rewrite").string()?);
    let get_template = |group_count| Ok(convert_rewrite(rewrite, group_count));
    ops::regex_replace(call.input("x")?.value(), pattern, &get_template, call.attr("replaceGlobal").boolean()?)
}

fn string_ngrams(call: &Call) -> Result<Outputs> {
    let pad_width = call.attr("padWidth");
    let options = NGramOptions {
        widths: &call.attr("nGramWidths").sizes()?,
        separator: call.attr("separator").string()?.as_bytes(),
        left_pad: call.attr("leftPad").string()?.as_bytes(),
        right_pad: call.attr("rightPad").string()?.as_bytes(),
        pad_width: (pad_width.integer()? >= 0).then(|| pad_width.size()).transpose()?,
        preserves_short_sequences: call.attr("preserveShortSequences").boolean()?,
    };
    Ok(ops::string_ngrams(call, call.input("data")?.value(), call.input("dataSplits")?.value(), options)?.into())
}
