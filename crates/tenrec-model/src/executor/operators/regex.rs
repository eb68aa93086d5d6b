//! Executes the operators that apply regular expressions.

use super::host_data::{map_strings, read_string};
use crate::executor::call::Call;
use crate::graph::RegexOp;
use crate::re2::compile_pattern;
use regex::bytes::Regex;
use std::borrow::Cow;
use tenrec_core::{DType, Result, invalid};
use tenrec_engine::Value;
use tenrec_ops as ops;

pub fn execute_regex_op(op: &RegexOp, call: &Call<'_>) -> Result<Value> {
    let x = &call.tensor(0)?;
    match op {
        RegexOp::Replace { pattern, replaces_all } => {
            let regex = get_or_compile(call, pattern, false)?;
            let template = translate_rewrite(&read_string(call, 1, "rewrite")?, regex.captures_len())?;
            map_strings(x, |text| match replaces_all {
                true => Ok(replace_all_matches(&regex, text, &template).into()),
                false => Ok(regex.replace(text, &template[..])[..].into()),
            })
        }
        RegexOp::FullMatch { pattern } => {
            let (regex, strings) = (get_or_compile(call, pattern, true)?, x.strings()?);
            ops::generate(call, x.shape(), DType::Bool, &mut |index| regex.is_match(&strings[index]).into())
        }
    }
}

/// Replaces each match in `text` with `template`. After an empty match, RE2 skips a whole UTF-8 character, whereas
/// [`Regex::replace_all`] skips one byte.
fn replace_all_matches(regex: &Regex, text: &[u8], template: &[u8]) -> Vec<u8> {
    let (mut output, mut offset, mut previous_end) = (Vec::new(), 0, None);
    while let Some(groups) = regex.captures_at(text, offset) {
        let range = groups.get_match().range();
        if previous_end != Some(range.end) {
            output.extend(&text[offset..range.start]);
            groups.expand(template, &mut output);
            (offset, previous_end) = (range.end, Some(range.end));
            continue;
        }
        // A UTF-8 character has at most 4 bytes.
        let Some(chunk) = text[offset..text.len().min(offset + 4)].utf8_chunks().next() else { break };
        let len = chunk.valid().chars().next().map_or(1, char::len_utf8);
        output.extend(&text[offset..][..len]);
        offset += len;
    }
    output.extend(&text[offset..]);
    output
}

/// Returns `pattern`, or compiles the last input if that is `None`.
fn get_or_compile<'a>(call: &Call<'_>, pattern: &'a Option<Regex>, is_anchored: bool) -> Result<Cow<'a, Regex>> {
    if let Some(regex) = pattern {
        return Ok(Cow::Borrowed(regex));
    }
    let text = read_string(call, call.inputs.len() - 1, "pattern")?;
    compile_pattern(&String::from_utf8_lossy(&text), is_anchored).map(Cow::Owned)
}

/// Converts `rewrite` to a template of the `regex` crate. `group_count` includes the whole match.
fn translate_rewrite(rewrite: &[u8], group_count: usize) -> Result<Vec<u8>> {
    let (mut template, mut bytes) = (Vec::new(), rewrite.iter().copied());
    while let Some(byte) = bytes.next() {
        match (byte, if byte == b'\\' { bytes.next() } else { None }) {
            (b'$', _) => template.extend(b"$$"),
            (_, Some(digit @ b'0'..=b'9')) if usize::from(digit - b'0') < group_count => {
                template.extend([b'$', b'{', digit, b'}']);
            }
            (b'\\', escaped) if escaped != Some(b'\\') => {
                let rewrite = String::from_utf8_lossy(rewrite);
                return Err(invalid!(
                    "expected a group of the pattern or a backslash after each backslash in rewrite, got '{rewrite}'"
                ));
            }
            _ => template.push(byte),
        }
    }
    Ok(template)
}
