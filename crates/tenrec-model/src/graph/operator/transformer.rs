//! The layers of transformers.

use std::ops::Range;
use tenrec_core::DType;

/// The intermediate result that [`TransformerOp::Attention`] returns as its scores.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ScoreStage {
    #[default]
    Scaled,
    Capped,
    Masked,
    Normalized,
}

/// The attributes of [`TransformerOp::Attention`].
#[derive(Debug, Default)]
pub struct AttentionOptions {
    /// The numbers of query heads and of key and value heads, which inputs of rank 3 require.
    pub head_counts: [Option<usize>; 2],
    /// The factor of the scores. The default is `1 / sqrt(head size)`.
    pub scale: Option<f64>,
    /// Replaces each score with `cap * tanh(score / cap)`.
    pub score_cap: Option<f64>,
    /// Whether each query attends only to the keys up to its own position.
    pub is_causal: bool,
    /// With `is_causal`, the maximum number of keys that a query attends to.
    pub window_size: Option<usize>,
    /// What is added to the score of a key that the input `padding` excludes.
    pub padding_score: f64,
    /// The dtype of the softmax, if it is not the compute dtype of the inputs.
    pub softmax_dtype: Option<DType>,
    pub score_stage: ScoreStage,
}

/// An operator that keeps a whole layer visible to the executor. An input with `?` may be absent.
///
/// A tensor of heads is `[batch, heads, length, head size]` or `[batch, length, heads * head size]`.
#[derive(Debug)]
pub enum TransformerOp {
    /// `(x, scale?, offset?)`: normalizes over the axes from `axis`, in at least float32. Also returns the mean and the
    /// inverse standard deviation. Without `subtracts_mean`, it is an RMS norm.
    LayerNorm { axis: i64, epsilon: f64, subtracts_mean: bool },
    /// `(query, key, value, mask?, past_key?, past_value?, key_lengths?, query_offsets?, padding?, sinks?)`: returns
    /// the result, all keys, all values and the scores.
    ///
    /// - `mask` is a bool that is true to attend, or a float to add. It excludes the keys after its end.
    /// - `query_offsets` has the position of the first query of each sequence, which by default follows the past keys.
    /// - `padding` has integers. A `[batch, keys]` or `[batch, queries, keys]` mask is 0 for a key to exclude. A vector
    ///   has the end of the keys of each sequence, and then optionally the start of those of each.
    /// - `sinks` has a score for each head, or one for all, which takes part in the softmax but has no value.
    Attention(AttentionOptions),
    /// `(query, key, value, bias)`: adds consecutive parts of `bias` to the three, except to one of rank 4.
    AddProjectionBias,
    /// `(entries, past?, offsets, min_length)`: returns a cache of heads that has, for each sequence, the first `offset`
    /// entries of `past`, then `entries`, and then zeros. It is at least as long as `past`.
    WriteCache,
    /// `(x, cos, sin, positions?)`: rotates pairs among the first `rotated_size` elements of each head, by default one
    /// for each column of `cos`. A pair is adjacent if `is_interleaved`, and otherwise has one element in each half.
    ///
    /// `positions` selects rows of `cos` and `sin`. If its rank is under 2, it is the position of the first token.
    /// Without `head_count`, each head is rotated whole.
    RotaryEmbedding { head_count: Option<usize>, rotated_size: Option<usize>, is_interleaved: bool },
}

impl TransformerOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        if matches!(self, TransformerOp::WriteCache) { 3..4 } else { 0..0 }
    }
}
