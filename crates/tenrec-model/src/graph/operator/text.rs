//! Operators on byte strings, and parsers of the records that they hold.

use super::state::Checkpoint;
use std::sync::Arc;
use tenrec_core::DType;

/// What a position or a length in a string counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextUnit {
    Byte,
    Utf8Character,
}

/// A 64-bit hash function of byte strings.
#[derive(Clone, Copy, Debug)]
pub enum StringHash {
    /// MurmurHash64A with TensorFlow's seed.
    Murmur,
    /// SipHash-2-4 with this key.
    Sip([u64; 2]),
}

/// The notation of a float: that of `%f`, `%e` or `%g` in C's `printf`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatNotation {
    Fixed,
    Scientific,
    General,
}

/// A conversion specification of C's `printf`.
#[derive(Clone, Copy, Debug)]
pub struct NumberFormat {
    /// One of ` `, `+`, `-` and `0`.
    pub flag: Option<char>,
    /// The minimum length in bytes.
    pub width: usize,
    pub precision: usize,
    pub notation: FloatNotation,
}

/// What happens to an invalid byte sequence or code point.
#[derive(Clone, Copy, Debug)]
pub enum InvalidTextPolicy {
    Fail,
    Drop,
    Replace(char),
}

/// An encoding of Unicode. UTF-16 and UTF-32 are big-endian.
#[derive(Clone, Copy, Debug)]
pub enum TextEncoding {
    Utf8,
    Utf16,
    Utf32,
}

/// The syntax of a line of comma-separated values.
#[derive(Debug)]
pub struct CsvFormat {
    pub delimiter: u8,
    /// Whether a field may be enclosed in double quotes.
    pub allows_quotes: bool,
    /// A field with this text is missing, as is an empty one.
    pub missing_marker: String,
    /// The indices of the fields to return. If it is empty, all are returned.
    pub selected_columns: Vec<usize>,
}

/// The tensors that one feature of a `tf.train.Example` is parsed into.
#[derive(Debug)]
pub enum FeatureLayout {
    /// The int64 indices, the values and the int64 dense shape of a sparse tensor.
    Sparse,
    /// One tensor with this shape for each example. Its default replaces a missing feature, unless that is empty.
    Dense(Vec<usize>),
    /// One tensor with any number of elements of this shape for each example, padded with its scalar default.
    Padded(Vec<usize>),
    /// The values, and their int64 row splits.
    Ragged,
}

/// An operator that reads all of its inputs on the host. The first input is a string tensor unless a tuple says otherwise.
#[derive(Debug)]
pub enum TextOp {
    /// Without `is_unicode`, only ASCII letters change.
    ChangeCase {
        to_uppercase: bool,
        is_unicode: bool,
    },
    /// Removes leading and trailing ASCII whitespace.
    Strip,
    /// Returns int32 lengths.
    Length(TextUnit),
    /// `(strings, start, length)`, which broadcast. A negative `start` counts from the end.
    Substring(TextUnit),
    /// `(parts...)`, which broadcast: concatenates their elements.
    Join {
        separator: String,
    },
    /// `(strings, axes)`: concatenates along each of `axes` in turn.
    ReduceJoin {
        separator: String,
        keeps_dims: bool,
    },
    /// `(strings, segment_ids, segment_count)`: concatenates the slices that have the same id.
    SegmentJoin {
        separator: String,
    },
    /// `(strings, separator)`: splits as Python's `str.split` does, at runs of whitespace if `separator` is empty.
    /// Returns the int64 indices, the values and the int64 dense shape of a sparse matrix of tokens.
    Split {
        max_splits: usize,
    },
    /// Returns the int64 hash of each string modulo `bucket_count`.
    HashToBuckets {
        hash: StringHash,
        bucket_count: u64,
    },
    /// Uses the URL-safe alphabet.
    EncodeBase64 {
        pads: bool,
    },
    /// Uses the URL-safe alphabet, with or without padding.
    DecodeBase64,
    /// `(x)`: returns a string for each element.
    FormatElements(NumberFormat),
    /// `(tensors...)`: returns a string scalar with each tensor between two of `literals`. Of each axis, it shows at
    /// most `edge_count` indices at each end.
    FormatTensors {
        literals: Vec<String>,
        edge_count: usize,
    },
    ParseNumbers(DType),
    /// Decodes UTF-8. Returns the int64 row splits, the int32 code points and the int64 byte offset of each.
    DecodeUnicode {
        policy: InvalidTextPolicy,
        rejects_control_characters: bool,
    },
    /// `(code_points, row_splits)`: returns a string for each row.
    EncodeUnicode {
        policy: InvalidTextPolicy,
        encoding: TextEncoding,
    },
    /// `(strings, byte_count)`: reads each string as a vector of `dtype`. The optional `byte_count` truncates it, or
    /// pads it with zeros.
    DecodeRaw {
        dtype: DType,
        is_little_endian: bool,
    },
    /// `(lines, defaults...)`: returns a tensor for each field, with the dtype of its default. A field whose default is
    /// empty is required.
    DecodeCsv(CsvFormat),
    /// `(examples, keys, defaults...)`: returns the tensors of each feature in turn. `examples` is a scalar or a vector
    /// of serialized `tf.train.Example`s, and there is a default for each dense or padded feature.
    ParseExamples(Vec<(DType, FeatureLayout)>),
    /// `(path)`: returns the contents of one of the model's asset files, which are string scalars keyed by path.
    ReadAsset(Arc<Checkpoint>),
}

/// An operator that applies a regular expression with RE2's syntax. If `pattern` is `None`, it is the last input.
#[cfg(feature = "regex")]
#[derive(Debug)]
pub enum RegexOp {
    /// `(strings, rewrite)`. In `rewrite`, `\0` is the match, `\1` to `\9` are its groups, and `\\` is a backslash.
    Replace { pattern: Option<regex::bytes::Regex>, replaces_all: bool },
    /// `(strings)`: returns whether each matches. `pattern` is anchored at both ends.
    FullMatch { pattern: Option<regex::bytes::Regex> },
}
