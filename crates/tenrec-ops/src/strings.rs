//! Ops on byte strings. They run at the call, because strings are not stored in the lazy graph.

use crate::checks::{check_dtype, check_rank};
use crate::fingerprint::compute_fingerprint;
use crate::host::{create_int_vector, generate, generate_bits, try_with_capacity};
use crate::indices::read_as_int32;
use crate::ragged::{build_row_splits, list_row_ranges};
use regex_lite::Regex;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::shape::MAX_SIZE;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::{GraphBuilder, Strings, Value};

/// The bytes that a string takes beyond its contents: its reference counts, its pointer and the allocator's header.
const STRING_OVERHEAD_BYTES: usize = 48;

fn get_strings(name: &str, x: &Value) -> Result<Strings> {
    check_dtype(name, x, DType::String)?;
    x.strings()
}

/// Returns an empty vector for `count` strings. It first tries to allocate their `total_bytes` at once, because the
/// allocation of one string aborts on failure.
fn reserve_strings(count: usize, total_bytes: usize) -> Result<Vec<Arc<[u8]>>> {
    try_with_capacity::<u8>(count.saturating_mul(STRING_OVERHEAD_BYTES).saturating_add(total_bytes))?;
    try_with_capacity(count)
}

/// Returns the FarmHash fingerprint of each string of `input` modulo `bucket_count`, wrapped to the integer `dtype`.
pub fn hash_to_buckets(graph: &GraphBuilder, input: &Value, bucket_count: i64, dtype: DType) -> Result<Value> {
    let strings = get_strings("input", input)?;
    ensure!(bucket_count > 0, "the number of buckets must be at least 1, got {bucket_count}");
    ensure!(dtype.is_integer(), "expected an integer dtype for the buckets, got {dtype}");
    generate(graph, input.shape(), dtype, &mut |index| {
        (compute_fingerprint(&strings[index]) % bucket_count as u64).into()
    })
}

/// Replaces the first match of the regular expression `pattern` in each string of `x`, or all if `replaces_all`.
/// `get_template` takes the number of groups of `pattern`, including the whole match, and returns the replacement, in
/// which `${1}` and `${name}` are groups and `$$` is a dollar sign.
pub fn regex_replace(
    x: &Value,
    pattern: &str,
    get_template: &dyn Fn(usize) -> Result<String>,
    replaces_all: bool,
) -> Result<Value> {
    let strings = get_strings("x", x)?;
    let regex = Regex::new(pattern).map_err(|error| invalid!("invalid pattern '{pattern}': {error}"))?;
    // A limit of 0 replaces every match.
    let (template, limit) = (get_template(regex.captures_len())?, usize::from(!replaces_all));
    let mut results = reserve_strings(x.size(), 0)?;
    results.extend(
        strings.iter().map(|bytes| regex.replacen(&String::from_utf8_lossy(bytes), limit, &template).as_bytes().into()),
    );
    Value::from_strings(results, x.shape())
}

/// Returns the parts of `text` between any of the bytes in `delimiters`, or its single bytes if that is empty.
fn split_tokens<'a>(text: &'a [u8], delimiters: &'a [u8], skips_empty: bool) -> impl Iterator<Item = &'a [u8]> {
    let (single_bytes, delimited) = if delimiters.is_empty() { (text, &[][..]) } else { (&[][..], text) };
    let is_kept = move |token: &&[u8]| !(delimited.is_empty() || skips_empty && token.is_empty());
    single_bytes.chunks(1).chain(delimited.split(|byte| delimiters.contains(byte)).filter(is_kept))
}

/// Splits each string of the vector `input` at any of the bytes of the scalar `delimiter`. Returns the indices, the
/// values and the dense shape of a sparse matrix of tokens.
pub fn string_split(graph: &GraphBuilder, input: &Value, delimiter: &Value, skips_empty: bool) -> Result<[Value; 3]> {
    check_rank("input", input, 1)?;
    check_rank("delimiter", delimiter, 0)?;
    let (texts, delimiters) = (get_strings("input", input)?, get_strings("delimiter", delimiter)?);
    let list_tokens = |row: usize| split_tokens(&texts[row], &delimiters[0], skips_empty);
    let splits = build_row_splits(texts.len(), &|row| Ok(list_tokens(row).count()))?;
    let (token_count, max_width) =
        (splits[texts.len()] as usize, list_row_ranges(&splits).map(|range| range.len()).max());
    let mut tokens = reserve_strings(token_count, texts.iter().map(|text| text.len()).sum())?;
    tokens.extend((0..texts.len()).flat_map(list_tokens).map(Arc::from));
    let mut coordinates = list_row_ranges(&splits)
        .enumerate()
        .flat_map(|(row, range)| (0..range.len()).flat_map(move |column| [row, column]));
    let indices = generate_bits(graph, &[token_count, 2], DType::Int32, |_| coordinates.next().unwrap_or(0) as u32)?;
    let dense_shape = create_int_vector(graph, &[texts.len() as i32, max_width.unwrap_or(0) as i32])?;
    Ok([indices, Value::from_strings(tokens, &[token_count])?, dense_shape])
}

/// The options of [`string_ngrams`].
#[derive(Clone, Copy, Debug)]
pub struct NGramOptions<'a> {
    /// The number of tokens in each kind of n-gram.
    pub widths: &'a [usize],
    /// The string between two tokens.
    pub separator: &'a [u8],
    /// The token that pads the start of a sequence.
    pub left_pad: &'a [u8],
    /// The token that pads the end of a sequence.
    pub right_pad: &'a [u8],
    /// The maximum number of padding tokens on each side. An n-gram always has at least one token of the sequence.
    pub pad_width: Option<usize>,
    /// Joins a whole sequence into one n-gram if it is too short for any width.
    pub preserves_short_sequences: bool,
}

/// The `count` n-grams of `width` tokens in one sequence, which has `pad_width` padding tokens on each side.
struct NGramGroup {
    width: usize,
    pad_width: usize,
    count: usize,
}

impl NGramOptions<'_> {
    fn list_groups(&self, sequence_len: usize) -> Vec<NGramGroup> {
        let create_group = |&width: &usize| {
            let pad_width = self.pad_width.unwrap_or(width).min(width - 1);
            NGramGroup { width, pad_width, count: sequence_len.saturating_add(2 * pad_width + 1).saturating_sub(width) }
        };
        let mut groups = Vec::from_iter(self.widths.iter().map(create_group).filter(|group| group.count > 0));
        if groups.is_empty() && self.preserves_short_sequences && sequence_len > 0 {
            let pad_width = self.pad_width.unwrap_or(0);
            groups.push(NGramGroup {
                width: sequence_len.saturating_add(pad_width.saturating_mul(2)),
                pad_width,
                count: 1,
            });
        }
        groups
    }

    /// Appends the n-grams of `group` in `sequence` to `ngrams`.
    fn join_tokens(&self, sequence: &[Arc<[u8]>], group: &NGramGroup, ngrams: &mut Vec<Arc<[u8]>>) {
        let get_token = |position: usize| match position.checked_sub(group.pad_width) {
            Some(index) => sequence.get(index).map_or(self.right_pad, |token| token),
            None => self.left_pad,
        };
        let mut ngram = Vec::new();
        ngrams.extend((0..group.count).map(|start| {
            ngram.clear();
            (start..start + group.width)
                .for_each(|position| ngram.extend(self.separator.iter().chain(get_token(position))));
            Arc::from(&ngram[self.separator.len()..])
        }));
    }
}

fn check_sequence_splits(splits: &[i32], token_count: usize) -> Result<()> {
    let (first, last) = (splits.first().unwrap_or(&0), splits.last().map_or(token_count, |&last| last as usize));
    ensure!(*first == 0, "First split value must be 0, got {first}");
    for &[start, end] in splits.array_windows() {
        ensure!(
            (start..=token_count as i32).contains(&end),
            "the split value {end} must be in [{start}, {token_count}]"
        );
    }
    ensure!(last == token_count, "Last split value must be data size, {token_count}, got {last}");
    Ok(())
}

/// Returns the n-grams of each sequence of the tokens `data`, which the row `splits` delimit, and their int32 row splits.
pub fn string_ngrams(
    graph: &GraphBuilder,
    data: &Value,
    splits: &Value,
    options: NGramOptions<'_>,
) -> Result<[Value; 2]> {
    check_rank("the row splits", splits, 1)?;
    let has_valid_widths = options.widths.iter().all(|width| (1..=MAX_SIZE).contains(width));
    ensure!(has_valid_widths, "expected positive n-gram widths, got {:?}", options.widths);
    let (tokens, splits) = (get_strings("data", data)?, read_as_int32(graph, "the row splits", splits)?);
    check_sequence_splits(splits.cast(), tokens.len())?;
    let sequences = Vec::from_iter(list_row_ranges(splits.cast()));
    // As in TensorFlow, an input with no tokens has no n-grams, even of padding.
    let list_groups =
        |sequence: &Range<usize>| if tokens.is_empty() { Vec::new() } else { options.list_groups(sequence.len()) };
    let group_sizes = sequences.iter().flat_map(list_groups).map(|group| group.count.saturating_mul(group.width));
    let joined_token_count = group_sizes.fold(0, usize::saturating_add);
    ensure!(joined_token_count <= MAX_SIZE, "the n-grams exceed the limit of {MAX_SIZE} tokens");
    let new_splits = build_row_splits(sequences.len(), &|row| {
        Ok(list_groups(&sequences[row]).iter().map(|group| group.count).sum())
    })?;
    let ngram_count = new_splits[sequences.len()] as usize;
    let mean_token_bytes = tokens.iter().map(|token| token.len()).sum::<usize>().div_ceil(tokens.len().max(1));
    let bytes_per_token =
        mean_token_bytes.max(options.left_pad.len()).max(options.right_pad.len()) + options.separator.len();
    let mut ngrams = reserve_strings(ngram_count, joined_token_count.saturating_mul(bytes_per_token))?;
    for sequence in &sequences {
        list_groups(sequence)
            .iter()
            .for_each(|group| options.join_tokens(&tokens[sequence.clone()], group, &mut ngrams));
    }
    Ok([Value::from_strings(ngrams, &[ngram_count])?, create_int_vector(graph, &new_splits[..splits.len()])?])
}
