//! Links the shader library. A shader gets only the declarations that it uses, since drivers compile slowly.

use super::elem::emit_elem_functions;
use crate::template::is_identifier_char;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;
use tenrec_core::Elem;

/// In these files, blank lines separate the declarations.
const LIBRARY_FILES: &[&str] = &[
    include_str!("bits.wgsl"),
    include_str!("complex.wgsl"),
    include_str!("exponential.wgsl"),
    include_str!("float16.wgsl"),
    include_str!("sampling.wgsl"),
    include_str!("subgroup.wgsl"),
    include_str!("texture.wgsl"),
    include_str!("trigonometric.wgsl"),
];

fn split_identifiers(source: &str) -> impl Iterator<Item = &str> {
    source.split(|character| !is_identifier_char(character)).filter(|identifier| !identifier.is_empty())
}

fn strip_comments(source: &str) -> String {
    Vec::from_iter(source.lines().filter(|line| !line.trim().starts_with("//"))).join("\n")
}

/// The source of each function, constant and struct, by its name, which follows the keyword.
static DECLARATIONS: LazyLock<FxHashMap<String, String>> = LazyLock::new(|| {
    let from_files = LIBRARY_FILES.iter().flat_map(|file| file.split("\n\n")).map(strip_comments);
    let sources = from_files.chain(Elem::ALL.iter().flat_map(|&elem| emit_elem_functions(elem)));
    sources.filter_map(|source| Some((split_identifiers(&source).nth(1)?.to_owned(), source.clone()))).collect()
});

/// Returns `source`, followed by the library declarations that it uses directly or indirectly.
pub(crate) fn link_library(source: &str) -> String {
    let (mut linked, mut linked_names, mut stack) = (source.to_owned(), FxHashSet::default(), vec![source]);
    while let Some(user) = stack.pop() {
        for (name, declaration) in split_identifiers(user).filter_map(|name| DECLARATIONS.get_key_value(name)) {
            if linked_names.insert(name) {
                linked = linked + declaration + "\n";
                stack.push(declaration);
            }
        }
    }
    linked
}
