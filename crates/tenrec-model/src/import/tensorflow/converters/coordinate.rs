//! Converts the ops that rearrange, multiply and cross sparse tensors, and the CTC decoders, which return them.

use crate::graph::{ArrayOp, CoordinateOp, CrossMode, IndexOp, MathOp, SelectionOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Combiner, Reduction, SliceEntry, UnaryOp};

/// The attributes of a cross that restate the dtypes of its inputs and its output.
const CROSS_TYPE_ATTRIBUTES: &[&str] = &["sparse_types", "dense_types", "out_type", "internal_type"];

pub const CONVERTERS: ConverterTable = &[
    ("SparseReorder", |node| node.apply(CoordinateOp::Reorder)),
    ("SparseConcat", |node| node.apply(CoordinateOp::Concat { axis: node.attributes.get("concat_dim")? })),
    ("SparseSlice", |node| node.apply(CoordinateOp::Slice)),
    ("RaggedTensorToSparse", |node| {
        Ok(node.ignoring(&["RAGGED_RANK", "Tsplits"]).emit(CoordinateOp::FromRagged, &node.rotate_inputs(1)))
    }),
    ("SparseCross", convert_cross),
    ("SparseCrossV2", |node| node.apply(create_cross(node, CrossMode::Join)?)),
    ("SparseBincount", |node| convert_bincount(node, false)),
    ("RaggedBincount", |node| convert_bincount(node, true)),
    ("SparseTensorDenseMatMul", convert_sparse_matmul),
    ("SparseTensorDenseAdd", |node| node.apply_to(SelectionOp::ScatterCombine(Combiner::Sum), &[3, 0, 1])),
    ("SparseDenseCwiseAdd", |node| convert_elementwise(node, BinaryOp::Add)),
    ("SparseDenseCwiseMul", |node| convert_elementwise(node, BinaryOp::Mul)),
    ("SparseDenseCwiseDiv", |node| convert_elementwise(node, BinaryOp::Div)),
    ("SparseReduceSum", |node| {
        let [indices, values, shape, axes] = node.get_inputs()?;
        let op = MathOp::Reduce { reduction: Reduction::Sum, keeps_dims: node.attributes.get_flag("keep_dims")? };
        Ok(node.emit(op, &[node.emit(IndexOp::ScatterNd, &[indices, values, shape]), axes]))
    }),
    ("CTCGreedyDecoder", |node| {
        node.apply(CoordinateOp::CtcGreedyDecode {
            blank_index: node.attributes.get_or("blank_index", -1)?,
            merges_repeated: node.attributes.get_flag("merge_repeated")?,
        })
    }),
    ("CTCBeamSearchDecoder", |node| {
        node.apply(CoordinateOp::CtcBeamSearch {
            beam_width: node.attributes.get_positive("beam_width")?,
            path_count: node.attributes.get_positive("top_paths")?,
            merges_repeated: node.attributes.get_or("merge_repeated", true)?,
        })
    }),
];

fn create_cross(node: &OpContext<'_>, mode: CrossMode) -> Result<CoordinateOp> {
    let sparse_count = node.ignoring(CROSS_TYPE_ATTRIBUTES).attributes.get_or("N", 0usize)?.min(node.inputs.len());
    Ok(CoordinateOp::Cross { sparse_count, mode })
}

/// Without a bucket count, a hash is reduced to a non-negative int64.
fn convert_cross(node: &OpContext<'_>) -> Result<ValueId> {
    let (key, bucket_count) = (node.attributes.get::<i64>("hash_key")?, node.attributes.get::<i64>("num_buckets")?);
    if node.attributes.get_flag("hashed_output")? {
        let bucket_count = (if bucket_count > 0 { bucket_count } else { i64::MAX }) as u64;
        return node.apply(create_cross(node, CrossMode::Hash { key: key as u64, bucket_count })?);
    }
    Ok(node.emit(create_cross(node, CrossMode::Join)?, &[node.inputs, &[node.strings(&["_X_"])?]].concat()))
}

fn convert_bincount(node: &OpContext<'_>, is_ragged: bool) -> Result<ValueId> {
    node.apply(CoordinateOp::Bincount { is_ragged, is_binary: node.attributes.get_flag("binary_output")? })
}

/// Scales a row of the dense matrix by each value of the sparse one, and sums those of each output row.
fn convert_sparse_matmul(node: &OpContext<'_>) -> Result<ValueId> {
    let [indices, mut values, shape, mut dense] = node.get_inputs()?;
    let is_complex = node.get_dtype_or("T", DType::Float32)? == DType::Complex64;
    let conjugate = |x| if is_complex { node.unary(UnaryOp::Conj, x) } else { x };
    let row_axis = i64::from(node.attributes.get_flag("adjoint_a")?);
    if row_axis == 1 {
        values = conjugate(values);
    }
    if node.attributes.get_flag("adjoint_b")? {
        dense = conjugate(node.move_axis(dense, 0, 1));
    }
    let select =
        |x, axis| node.emit(ArrayOp::StaticSlice([SliceEntry::Ellipsis, SliceEntry::Index(axis)].into()), &[x]);
    let terms = node.mul(node.gather(dense, select(indices, 1 - row_axis), 0), node.expand_dims(values, -1));
    Ok(node.emit(IndexOp::UnsortedSegmentSum, &[terms, select(indices, row_axis), select(shape, row_axis)]))
}

/// Applies `op` to each value of a sparse tensor, and to the element of a dense one at its index.
fn convert_elementwise(node: &OpContext<'_>, op: BinaryOp) -> Result<ValueId> {
    let [indices, values, shape, dense] = node.get_inputs()?;
    Ok(node.binary(
        op,
        values,
        node.emit(IndexOp::GatherNd, &[node.emit(ArrayOp::BroadcastTo, &[dense, shape]), indices]),
    ))
}
