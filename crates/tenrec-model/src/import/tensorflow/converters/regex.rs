//! Converts the ops that apply regular expressions.

use crate::graph::{RegexOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use crate::re2::compile_pattern;
use tenrec_core::{Result, invalid};

pub const CONVERTERS: ConverterTable = &[
    ("RegexReplace StaticRegexReplace", convert_regex_replace),
    ("RegexFullMatch StaticRegexFullMatch", |node| {
        node.apply(RegexOp::FullMatch { pattern: compile_static_pattern(node, true)? })
    }),
];

/// Compiles the attribute `pattern`. The ops whose names do not start with `Static` have an input instead.
fn compile_static_pattern(node: &OpContext<'_>, is_anchored: bool) -> Result<Option<::regex::bytes::Regex>> {
    let is_static = node.definition.op().starts_with("Static");
    is_static.then(|| compile_pattern(node.attributes.get("pattern")?, is_anchored)).transpose()
}

fn convert_regex_replace(node: &OpContext<'_>) -> Result<ValueId> {
    let (pattern, replaces_all) =
        (compile_static_pattern(node, false)?, node.attributes.get_or("replace_global", true)?);
    if pattern.is_none() {
        return node.apply_to(RegexOp::Replace { pattern, replaces_all }, &[0, 2, 1]);
    }
    let ([x], rewrite) = (node.get_inputs()?, node.attributes.get_or("rewrite", "")?);
    let rewrite = if node.is_tfjs() { translate_javascript_rewrite(rewrite)? } else { rewrite.into() };
    Ok(node.emit(RegexOp::Replace { pattern, replaces_all }, &[x, node.strings(&[&rewrite])?]))
}

/// In TF.js, `rewrite` has JavaScript's syntax: a backslash is literal, and `$` refers to a group.
fn translate_javascript_rewrite(rewrite: &str) -> Result<String> {
    let (mut translated, mut characters) = (String::new(), rewrite.chars().peekable());
    while let Some(character) = characters.next() {
        match (character, characters.next_if(|next| character == '$' && "$&123456789`'<".contains(*next))) {
            ('\\', _) => translated += r"\\",
            (_, None | Some('$')) => translated.push(character),
            (_, Some('&')) => translated += r"\0",
            (_, Some(digit @ '1'..='9')) => translated.extend(['\\', digit]),
            (_, Some(other)) => return Err(invalid!("expected $$, $& or $1 to $9 in rewrite, got ${other}")),
        }
    }
    Ok(translated)
}
