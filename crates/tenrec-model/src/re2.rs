//! Compiles regular expressions that have the syntax of RE2, which TensorFlow uses, with the `regex` crate.
//!
//! The two differ in three ways. In RE2, `\d`, `\s`, `\w` and `\b` are ASCII only, a character class has no nested
//! classes or set operators, and any escaped punctuation or unpaired brace is a literal.

use regex::bytes::Regex;
use std::fmt::Write;
use tenrec_core::{Result, invalid};

/// Compiles `pattern`. With `is_anchored`, it matches only a whole string.
pub fn compile_pattern(pattern: &str, is_anchored: bool) -> Result<Regex> {
    let translated = translate_pattern(pattern);
    let compile = |text: &str| {
        Regex::new(text).map_err(|cause| {
            // The earlier lines of a syntax error show the translated pattern.
            let message = cause.to_string();
            invalid!("invalid pattern {pattern:?}: {}", message.lines().last().unwrap_or_default())
        })
    };
    // The bare pattern is compiled first, because the anchoring group would balance one such as `a)(b`.
    let regex = compile(&translated)?;
    if is_anchored { compile(&format!(r"\A(?:{translated})\z")) } else { Ok(regex) }
}

fn translate_pattern(pattern: &str) -> String {
    let (mut rest, mut output) = (pattern, String::new());
    while let Some(character) = take_character(&mut rest) {
        match character {
            '\\' => translate_escape(&mut rest, &mut output),
            '[' => translate_class(&mut rest, &mut output),
            '{' if !starts_with_repetition_count(rest) => push_literal('{', &mut output),
            _ => output.push(character),
        }
    }
    output
}

fn take_character(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

/// Removes the text up to and including `terminator` from `rest`, or all of it, and returns that without `terminator`.
fn take_until<'a>(rest: &mut &'a str, terminator: &str) -> &'a str {
    let (taken, remainder) = rest.split_once(terminator).unwrap_or((rest, ""));
    *rest = remainder;
    taken
}

fn push_literal(character: char, output: &mut String) {
    _ = write!(output, r"\x{{{:x}}}", u32::from(character));
}

/// Whether `rest`, which follows an opening brace, starts with `n}`, `n,}` or `n,m}`.
fn starts_with_repetition_count(rest: &str) -> bool {
    let is_count = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    rest.split_once('}').is_some_and(|(bounds, _)| {
        let (min, max) = bounds.split_once(',').unwrap_or((bounds, ""));
        !min.is_empty() && is_count(min) && is_count(max)
    })
}

/// Consumes the escape sequence whose backslash precedes `rest`.
fn translate_escape(rest: &mut &str, output: &mut String) {
    let Some(character) = take_character(rest) else { return output.push('\\') };
    let negation = if character.is_ascii_uppercase() { "^" } else { "" };
    match character {
        'd' | 'D' => output.extend(["[", negation, "0-9]"]),
        's' | 'S' => output.extend(["[", negation, r"\t\n\f\r ]"]),
        'w' | 'W' => output.extend(["[", negation, "0-9A-Za-z_]"]),
        'b' | 'B' => _ = write!(output, r"(?-u:\{character})"),
        'C' => output.push_str("(?s-u:.)"),
        'Q' => take_until(rest, r"\E").chars().for_each(|quoted| push_literal(quoted, output)),
        'p' | 'P' | 'x' if rest.starts_with('{') => {
            let argument = &take_until(rest, "}")[1..];
            _ = match argument.strip_prefix('^') {
                Some(name) => write!(output, r"[^\{character}{{{name}}}]"),
                None => write!(output, r"\{character}{{{argument}}}"),
            };
        }
        // An octal code has up to three digits. One digit other than 0 is a backreference, which neither supports.
        '0'..='7' if character == '0' || rest.starts_with(|next: char| next.is_digit(8)) => {
            let len = rest.chars().take(2).take_while(|next| next.is_digit(8)).count();
            let digits = [character].into_iter().chain(rest[..len].chars());
            let code = digits.fold(0, |code, digit| code * 8 + digit.to_digit(8).unwrap_or(0));
            *rest = &rest[len..];
            push_literal(char::from_u32(code).unwrap_or_default(), output);
        }
        _ if character.is_ascii_alphanumeric() => output.extend(['\\', character]),
        _ => push_literal(character, output),
    }
}

/// Consumes the character class whose opening bracket precedes `rest`.
fn translate_class(rest: &mut &str, output: &mut String) {
    output.push('[');
    if rest.starts_with('^') {
        output.extend(take_character(rest));
    }
    let (mut is_first, mut can_start_range, mut is_in_range) = (true, false, false);
    while let Some(character) = take_character(rest) {
        let mut is_single_character = true;
        match character {
            ']' if !is_first => return output.push(']'),
            '-' if can_start_range && !rest.starts_with(']') => {
                output.push('-');
                (can_start_range, is_in_range) = (false, true);
                continue;
            }
            '[' if rest.starts_with(':') && rest[1..].contains(":]") => {
                output.extend(["[", take_until(rest, ":]"), ":]"]);
                is_single_character = false;
            }
            '\\' => {
                is_single_character = !rest.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']);
                translate_escape(rest, output);
            }
            _ if character.is_alphanumeric() => output.push(character),
            _ => push_literal(character, output),
        }
        (is_first, can_start_range, is_in_range) = (false, is_single_character && !is_in_range, false);
    }
}
