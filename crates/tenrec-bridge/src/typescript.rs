//! Generates the TypeScript side of the tables of calls, formatted as Prettier would.

use crate::argument_buffer::{ARGUMENTS_OFFSET, CONSTANTS, RELEASE_FLAG_OFFSET};
use crate::call_types::Signature;
use crate::calls;

const SESSION_PREAMBLE: &str = "\
// Generated from crates/tenrec-bridge/src/calls.rs, which says how to update it. Do not edit.

/** The index by which JavaScript refers to a tensor, a recording, a model or a task of a session. */
export type Handle = number;

export type NumericArray = Float32Array | Int32Array | Uint8Array;
";

const SESSION_CLASS_START: &str = "
/** The calls of a native session. A request or a response is a list of numbers in the argument buffer's payload. */
export abstract class SessionCalls {
  /** Decodes a response of `length` UTF-16 code units to rows of cells. */
  protected abstract getTable(length: number): string[][];
";

const ABSTRACT_METHODS: &str = "  \
  /** Makes the call `index` with the scalar arguments `a`, `b` and `c`, and returns its encoded result. */
  protected abstract call(index: number, array?: NumericArray, a?: number, b?: number, c?: number): number;
  /** Returns an array that starts with the response of `length` numbers. It is valid until the next call. */
  protected abstract getResponse(length: number): Float64Array;
";

fn to_camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first_word = words.next().unwrap_or_default().to_owned();
    words.fold(first_word, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// Formats `lines`, each of which starts with a space, as a JSDoc comment.
fn format_doc_comment(lines: &[&str], indent: &str) -> String {
    match lines {
        [line] if indent.len() + line.len() + "/** */".len() <= 120 => format!("{indent}/**{line} */\n"),
        _ => {
            let body = lines.iter().map(|line| format!("{indent} *{line}\n")).collect::<String>();
            format!("{indent}/**\n{body}{indent} */\n")
        }
    }
}

fn format_method(index: usize, signature: &Signature) -> String {
    let Signature { doc_lines, name, parameters, array_names, return_type, body } = signature;
    assert!(parameters.len() <= RELEASE_FLAG_OFFSET - ARGUMENTS_OFFSET, "{name} has too many scalar parameters");
    let mut declarations = Vec::new();
    let mut arguments = vec![index.to_string()];
    arguments.extend(array_names.first().or(parameters.first().and(Some(&"undefined"))).map(|name| name.to_string()));
    for &(name, typescript_type) in *parameters {
        let name = to_camel_case(name);
        declarations.push(format!("{name}: {typescript_type}"));
        arguments.push(if typescript_type == "boolean" { format!("+{name}") } else { name });
    }
    declarations.extend(array_names.iter().map(|name| format!("{name}: NumericArray")));
    let (doc_comment, name, declarations) =
        (format_doc_comment(doc_lines, "  "), to_camel_case(name), declarations.join(", "));
    let body = body.replace("CALL", &format!("this.call({})", arguments.join(", ")));
    format!("\n{doc_comment}  {name}({declarations}): {return_type} {{\n    {body}\n  }}\n")
}

fn format_constant(&(doc_lines, name, value): &(&[&str], &str, usize)) -> String {
    format!("{}export const {name} = {value};\n", format_doc_comment(doc_lines, ""))
}

fn format_table_hash(hash: usize) -> String {
    format_constant(&(&[" Identifies this version of the table of calls."], "TABLE_HASH", hash))
}

/// Formats the rest of a class with a method for each of `signatures`, whose call indices start at `first_index`.
fn format_class_body(first_index: usize, signatures: &[Signature]) -> String {
    let methods = (first_index..).zip(signatures).map(|(index, signature)| format_method(index, signature));
    format!("{ABSTRACT_METHODS}{}}}\n", String::from_iter(methods))
}

fn generate_session_calls() -> String {
    let constants = format_table_hash(calls::TABLE_HASH) + &String::from_iter(CONSTANTS.iter().map(format_constant));
    format!("{SESSION_PREAMBLE}\n{constants}{SESSION_CLASS_START}{}", format_class_body(0, calls::SIGNATURES))
}

#[cfg(feature = "models")]
fn generate_model_calls() -> String {
    use crate::models::{FIRST_CALL_INDEX, calls};
    const PREAMBLE: &str = "\
// Generated from crates/tenrec-bridge/src/models/calls.rs, which says how to update it. Do not edit.
import type { Handle, NumericArray } from '../engine/calls';
";
    const CLASS_START: &str = "
/** The calls of a native session that has the model importers. */
export abstract class ModelCalls {
  /** Decodes a response of `length` UTF-16 code units. */
  protected abstract getText(length: number): string;
";
    let class_body = format_class_body(FIRST_CALL_INDEX, calls::SIGNATURES);
    let dtypes = String::from_iter(tenrec_core::DType::ALL.iter().map(|dtype| format!("  '{dtype}',\n")));
    let dtypes =
        format!("/** The engine's dtypes, by index. */\nexport const ENGINE_DTYPES = [\n{dtypes}] as const;\n");
    format!("{PREAMBLE}\n{}{dtypes}{CLASS_START}{class_body}", format_table_hash(calls::TABLE_HASH))
}

/// Returns the path, relative to the repository's root, and the contents of each generated file.
pub fn generate_typescript() -> Vec<(&'static str, String)> {
    vec![
        ("js/engine/calls.ts", generate_session_calls()),
        #[cfg(feature = "models")]
        ("js/models/calls.ts", generate_model_calls()),
    ]
}
