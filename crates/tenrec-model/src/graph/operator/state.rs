//! Operators on lists, variables, tables and random generators.

use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::{DType, Result};
use tenrec_engine::Value;
use tenrec_ops::BinaryOp;

/// An operator on a list of tensors. A write returns a new list. An element that has not been written reads as zeros.
///
/// An `element_shape` input is optional. It has -1 for an unknown dimension, and is a scalar for an unknown rank.
/// With `can_grow`, a write past the end extends the list even if the list is not dynamic.
#[derive(Clone, Debug)]
pub enum ListOp {
    /// `(len, element_shape)`: a list of unwritten elements. A negative `len` is treated as 0. With `is_dynamic`,
    /// every write past the end extends it.
    Create { dtype: DType, is_dynamic: bool },
    /// `(list, index, tensor)`.
    Write { can_grow: bool },
    /// `(list, indices, tensor)`: writes each row of `tensor` at its entry in `indices`.
    Scatter { can_grow: bool },
    /// `(list, lengths, tensor)`: splits `tensor` along axis 0, and writes the parts from index 0.
    Split { can_grow: bool },
    /// `(list, tensor)`: appends `tensor`.
    Push,
    /// `(list, tensor)`: appends each row of `tensor`.
    Extend,
    /// `(list, len)`.
    Resize,
    /// `(list, element_shape)`: returns the list without its last element, and that element.
    Pop,
    /// `(list)`: returns the element count as an int32 scalar.
    Length,
    /// `(list, index, element_shape)`.
    Read,
    /// `(list, indices, element_shape)`: stacks the elements at `indices`.
    Gather,
    /// `(list, element_shape)`: stacks all elements.
    Stack { expected_len: Option<usize> },
    /// `(list, element_shape)`: concatenates all elements along axis 0, and also returns the length of each.
    Concat { length_dtype: DType },
}

impl ListOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            ListOp::Create { .. } => 0..2,
            ListOp::Push | ListOp::Extend => 0..0,
            ListOp::Write { .. } | ListOp::Scatter { .. } | ListOp::Split { .. } => 1..2,
            _ => 1..3,
        }
    }
}

/// Stored tensors by name. An error is raised only if a model uses that tensor.
pub type Checkpoint = FxHashMap<Vec<u8>, Result<Value>>;

/// The part of each line of a vocabulary file that becomes a key or a value.
#[derive(Clone, Copy, Debug)]
pub enum TextColumn {
    WholeLine,
    /// The zero-based index of the line, plus `offset`.
    LineIndex {
        offset: i64,
    },
    /// The field with this zero-based index.
    Field(usize),
}

/// The layout of a text file that has one entry of a table in each line.
#[derive(Debug)]
pub struct VocabularyFormat {
    pub key_column: TextColumn,
    pub value_column: TextColumn,
    /// The byte between two fields.
    pub delimiter: u8,
    /// The number of lines to read, or `None` for all.
    pub line_count: Option<usize>,
}

/// An operator on a variable or a hash table, which persists between runs.
#[derive(Clone, Debug)]
pub enum ResourceOp {
    /// Returns the resource with this name. Reading it before it is initialized is an error.
    Handle(Arc<str>),
    /// Like [`ResourceOp::Handle`], for a table with `dtypes` for its keys and its values, if they are known. With
    /// `starts_empty`, it is initialized without entries.
    TableHandle { name: Arc<str>, dtypes: Option<[DType; 2]>, starts_empty: bool },
    /// `(variable, default)`: returns the value, or the optional `default` if the variable is not initialized.
    Read,
    /// `(variable)`.
    IsInitialized,
    /// `(variable, value)`: also returns `value`. With `validates_shape`, the shape must not change.
    Assign { validates_shape: bool },
    /// `(variable, value)`: stores a tensor without computing it, so that it is computed together with the outputs.
    AssignLazily,
    /// `(variable, operand)`: atomically replaces the value with the result of the op, and returns it.
    Update(BinaryOp),
    /// `(names, slices)`: returns the tensor for each of `names`. Each of `slices` is empty for the whole tensor, or is its
    /// shape and a `start,len` or `-` for each axis, as in `4 3 0,2:-`.
    Restore(Arc<Checkpoint>),
    /// `(table, keys, values)`: replaces the contents.
    TableImport,
    /// `(table, text)`: replaces the contents with an entry for each line of the string scalar `text`.
    TableImportText(Arc<VocabularyFormat>),
    /// `(table, keys, values)`: adds entries, or replaces those with the same keys.
    TableInsert,
    /// `(table, keys)`.
    TableRemove,
    /// `(table)`: returns the keys and the values.
    TableExport,
    /// `(table, keys, default)`.
    TableFind,
    /// `(table)`: returns the number of keys.
    TableSize(DType),
}

/// A probability distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    /// On `[0, 1)`.
    Uniform,
    StandardNormal,
    /// The standard normal distribution, limited to `[-2, 2]`.
    TruncatedNormal,
}

/// An operator that draws random numbers. A `seed` of 0 selects a random seed.
#[derive(Clone, Debug)]
pub enum RandomOp {
    /// `(shape)`: floats.
    Sample { distribution: Distribution, dtype: DType, seed: u64 },
    /// `(shape, min, max)`: integers in `[min, max)`.
    UniformInt { dtype: DType, seed: u64 },
    /// `(logits, sample_count)`: int32 class indices.
    Multinomial { seed: u64 },
    /// `(seed)`: derives a uint64 `[1]` key and a uint64 `[2]` counter from two integers.
    PhiloxKeyCounter,
    /// `(key, counter, algorithm, parameters...)`: samples that are a pure function of the inputs.
    PhiloxSample(PhiloxDistribution),
}

/// What [`RandomOp::PhiloxSample`] draws. Each tuple lists the parameters.
#[derive(Clone, Copy, Debug)]
pub enum PhiloxDistribution {
    /// `(shape)`: float32 samples.
    Float(Distribution),
    /// `(shape, min, max)`: integers in `[min, max)`, with the dtype of `min`.
    Integer,
    /// `(logits, sample_count)`: int32 class indices for each row of `logits`.
    Categorical,
}
