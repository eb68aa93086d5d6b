//! Escapes the names in models and files for terminals and for paths.

use std::collections::HashSet;
use std::io::{self, Write};

/// The maximum character count of an output file's name, which keeps it under the 255-byte limit of file systems.
const MAX_FILE_NAME_CHARS: usize = 60;

/// Returns `text` with its control characters and invisible characters escaped.
pub fn escape_unprintable(text: &str) -> String {
    let escape =
        |c: char| if "\\'\"".contains(c) || c.is_alphanumeric() { c.into() } else { c.escape_debug().to_string() };
    text.chars().map(escape).collect()
}

/// Writes `rows`, indented and with aligned columns.
pub fn write_table<const N: usize>(
    out: &mut impl Write,
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| escape_unprintable(&cell))));
    let widths: [_; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max());
    for row in &rows {
        let padded = |(cell, width): (&String, Option<usize>)| {
            format!("  {cell}{}", " ".repeat(width.unwrap_or(0) - cell.chars().count()))
        };
        writeln!(out, "{}", String::from_iter(row.iter().zip(widths).map(padded)).trim_end())?;
    }
    Ok(())
}

/// Returns a sanitized file name for each of `names`. The results are distinct, even if case is ignored.
pub fn create_file_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut used_names = HashSet::new();
    let create_name = |name: &str| {
        // Long names usually differ in their suffix.
        let suffix = name.chars().skip(name.chars().count().saturating_sub(MAX_FILE_NAME_CHARS));
        let sanitized = String::from_iter(suffix.map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }));
        let sanitized = if sanitized.is_empty() { "_".into() } else { sanitized };
        let mut candidates = [sanitized.clone()].into_iter().chain((2..).map(|copy| format!("{sanitized}-{copy}")));
        candidates.find(|candidate| used_names.insert(candidate.to_lowercase())).unwrap_or_default()
    };
    names.into_iter().map(create_name).collect()
}
