//! Converts the ops on sets and on sparse, ragged and string tensors.

use crate::graph::{NGramSpec, SparseOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result};
use tenrec_ops::{NanEquality, RowPartition};

pub const CONVERTERS: ConverterTable = &[
    ("Where", |node| Ok(node.cast(node.apply(SparseOp::NonZero)?, node.int64()))),
    ("Unique UniqueV2", |node| {
        apply_with_index_output(
            node,
            SparseOp::Unique(if node.is_tfjs() { NanEquality::Equal } else { NanEquality::Distinct }),
        )
    }),
    ("ListDiff", |node| apply_with_index_output(node, SparseOp::SetDifference)),
    ("SparseFillEmptyRows", |node| {
        Ok(node
            .cast_outputs(node.apply(SparseOp::FillEmptyRows)?, &[Some(node.int64()), None, None, Some(node.int64())]))
    }),
    ("SparseReshape", |node| Ok(node.cast_outputs(node.apply(SparseOp::Reshape)?, &[Some(node.int64()); 2]))),
    ("SparseSegmentSum", |node| node.ignoring(&["sparse_gradient"]).apply(SparseOp::SegmentReduce { is_mean: false })),
    ("SparseSegmentMean", |node| node.ignoring(&["sparse_gradient"]).apply(SparseOp::SegmentReduce { is_mean: true })),
    (
        "RaggedRange",
        |node| Ok(node.cast_outputs(node.apply(SparseOp::RaggedRange)?, &[read_splits_dtype(node)?, None])),
    ),
    ("RaggedGather", convert_ragged_gather),
    ("RaggedTensorToTensor", convert_ragged_to_dense),
    ("StringSplit", |node| {
        let tokens = node.apply(SparseOp::StringSplit { skips_empty: node.attributes.get_or("skip_empty", true)? })?;
        Ok(node.cast_outputs(tokens, &[Some(node.int64()), None, Some(node.int64())]))
    }),
    ("StringNGrams", convert_ngrams),
    ("StringToHashBucketFast", |node| {
        node.apply(SparseOp::HashToBuckets { bucket_count: node.attributes.get("num_buckets")?, dtype: node.int64() })
    }),
];

/// Applies an `op` whose second output has indices of the dtype `out_idx`.
fn apply_with_index_output(node: &OpContext<'_>, op: SparseOp) -> Result<ValueId> {
    Ok(node.cast_outputs(node.apply(op)?, &[None, Some(node.get_index_dtype("out_idx", DType::Int32)?)]))
}

fn read_splits_dtype(node: &OpContext<'_>) -> Result<Option<DType>> {
    node.get_index_dtype("Tsplits", DType::Int64).map(Some)
}

fn convert_ragged_gather(node: &OpContext<'_>) -> Result<ValueId> {
    let result = node.ignoring(&["PARAMS_RAGGED_RANK"]).emit(SparseOp::RaggedGather, &node.rotate_inputs(2));
    let ragged_rank = node.attributes.get_or("OUTPUT_RAGGED_RANK", 1usize)?.min(tenrec_core::shape::MAX_RANK);
    Ok(node.cast_outputs(result, &[vec![read_splits_dtype(node)?; ragged_rank], vec![None]].concat()))
}

fn convert_ragged_to_dense(node: &OpContext<'_>) -> Result<ValueId> {
    let parse_partition = |name: &str| match name {
        "ROW_SPLITS" => Ok(RowPartition::RowSplits),
        "VALUE_ROWIDS" => Ok(RowPartition::ValueRowIds),
        "FIRST_DIM_SIZE" => Ok(RowPartition::FirstDimSize),
        _ => Err(node.attributes.create_unsupported_error("row_partition_types")),
    };
    let names: Vec<&str> = node.ignoring(&["num_row_partition_tensors"]).attributes.get("row_partition_types")?;
    node.apply(SparseOp::RaggedToDense(names.into_iter().map(parse_partition).collect::<Result<_>>()?))
}

fn convert_ngrams(node: &OpContext<'_>) -> Result<ValueId> {
    let get_string = |name| node.attributes.get_or(name, "").map(String::from);
    let spec = NGramSpec {
        widths: node.attributes.get("ngram_widths")?,
        separator: get_string("separator")?,
        left_pad: get_string("left_pad")?,
        right_pad: get_string("right_pad")?,
        pad_width: node.attributes.get::<i64>("pad_width")?.try_into().ok(),
        preserves_short_sequences: node.attributes.get_flag("preserve_short_sequences")?,
    };
    Ok(node.cast_outputs(node.apply(SparseOp::NGrams(spec))?, &[None, read_splits_dtype(node)?]))
}
