//! Converts scatters, segment reductions, and the other ops that select, count or reorder elements.

use super::array::{apply_with_checked_indices, read_strided_slice};
use crate::graph::{ArrayOp, IndexOp, MathOp, Operator, ResourceOp, SelectionOp, SparseOp, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use crate::import::tensorflow_ops::{emit_buckets, emit_segment_count};
use tenrec_core::{DType, Result};
use tenrec_ops::{BinaryOp, Combiner, Comparison, NanEquality, Reduction, ScanOptions, UnaryOp};

pub const CONVERTERS: ConverterTable = &[
    (
        "TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax ScatterNdNonAliasingAdd \
         ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax",
        |node| convert_scatter(node, node.get_inputs()?),
    ),
    (
        "InplaceUpdate InplaceAdd InplaceSub ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub \
         ResourceScatterMul ResourceScatterMin ResourceScatterMax",
        |node| convert_scatter(node, emit_row_operands(node, node.get_inputs()?)),
    ),
    ("TensorStridedSliceUpdate ResourceStridedSliceAssign", convert_slice_update),
    ("UnsortedSegmentProd SegmentProd SegmentProdV2", |node| convert_segments(node, Combiner::Product)),
    ("UnsortedSegmentMin SegmentMin SegmentMinV2", |node| convert_segments(node, Combiner::Min)),
    ("UnsortedSegmentMax SegmentMax SegmentMaxV2", |node| convert_segments(node, Combiner::Max)),
    ("SegmentSum SegmentSumV2", |node| convert_segments(node, Combiner::Sum)),
    ("SegmentMean", |node| node.get_inputs().map(|[x, ids]| emit_scaled_sums(node, [x, ids], None, Divisor::Size))),
    ("SparseSegmentSumWithNumSegments", |node| convert_sparse_segments(node, Divisor::One)),
    ("SparseSegmentMeanWithNumSegments", |node| convert_sparse_segments(node, Divisor::Size)),
    ("SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", |node| {
        convert_sparse_segments(node, Divisor::SquareRootOfSize)
    }),
    ("ReverseSequence", |node| {
        node.apply(SelectionOp::ReverseSequence {
            sequence_axis: node.attributes.get("seq_dim")?,
            batch_axis: node.attributes.get_or("batch_dim", 0)?,
        })
    }),
    ("Roll", |node| node.ignoring(&["Tshift"]).apply(SelectionOp::Roll)),
    ("DynamicPartition", |node| {
        node.apply(SelectionOp::DynamicPartition { count: node.attributes.get_positive("num_partitions")? })
    }),
    ("DynamicStitch ParallelDynamicStitch", |node| node.apply(SelectionOp::DynamicStitch)),
    ("Bitcast", |node| {
        node.get_exact_dtype("T").and_then(|_| node.apply(SelectionOp::Bitcast(node.get_exact_dtype("type")?)))
    }),
    ("Bucketize", |node| {
        let ([x], dtype) = (node.get_inputs()?, node.get_dtype_or("T", DType::Float32)?);
        emit_buckets(node, node.builder, &node.attributes, x, dtype)
    }),
    ("HistogramFixedWidth", convert_histogram),
    ("UniqueWithCounts UniqueWithCountsV2", convert_unique_with_counts),
    ("InvertPermutation", |node| {
        let [x] = node.get_inputs()?;
        let positions = node.cast(emit_flat_indices(node, x), node.get_index_dtype("T", DType::Int32)?);
        Ok(node.emit(IndexOp::ScatterUpdate, &emit_row_operands(node, [x, x, positions])))
    }),
    ("UnravelIndex", convert_unravel_index),
    ("InTopK InTopKV2", convert_in_top_k),
    ("NthElement", convert_nth_element),
];

/// The last word of the op's name says how an update is combined with the element that it targets.
fn convert_scatter(node: &OpContext<'_>, [x, indices, mut updates]: [ValueId; 3]) -> Result<ValueId> {
    let name = node.definition.op();
    if name.ends_with("Sub") {
        updates = node.binary(BinaryOp::Sub, node.scalar_like(0, updates), updates);
    }
    let op = match &name[name.len() - 3..] {
        "Add" | "Sub" => SelectionOp::ScatterCombine(Combiner::Sum).into(),
        "Mul" => SelectionOp::ScatterCombine(Combiner::Product).into(),
        "Min" => SelectionOp::ScatterCombine(Combiner::Min).into(),
        "Max" => SelectionOp::ScatterCombine(Combiner::Max).into(),
        _ => Operator::from(IndexOp::ScatterUpdate),
    };
    apply_with_checked_indices(node, op, &[x, indices, updates]).map(|result| assign_if_resource(node, result))
}

/// Returns `result`. If the op modifies a variable, which is its first input, `result` is also assigned to that.
fn assign_if_resource(node: &OpContext<'_>, result: ValueId) -> ValueId {
    if !node.definition.op().starts_with("Resource") {
        return result;
    }
    node.ignoring(&["dtype", "use_locking"])
        .emit(ResourceOp::Assign { validates_shape: false }, &[node.inputs[0], result])
}

/// Emits the inputs of a scatter for `rows`, a tensor of any shape, as indices of axis 0. `updates` is broadcast.
fn emit_row_operands(node: &OpContext<'_>, [x, rows, updates]: [ValueId; 3]) -> [ValueId; 3] {
    let rows_shape = node.concat(&[node.slice_shape(rows, 0, None), node.slice_shape(x, 1, None)], 0);
    let updates = node.emit(ArrayOp::BroadcastTo, &[updates, rows_shape]);
    let updates = node.reshape(updates, node.concat(&[node.ints(&[-1]), node.slice_shape(x, 1, None)], 0));
    [x, node.reshape(rows, node.ints(&[-1, 1])), updates]
}

/// Emits the int32 row-major index of each element of `x`, in its shape.
fn emit_flat_indices(node: &OpContext<'_>, x: ValueId) -> ValueId {
    let size = node.emit(ArrayOp::Size(DType::Int32), &[x]);
    let indices = node.emit(ArrayOp::Range, &[node.scalar_like(0, size), size, node.scalar_like(1, size)]);
    node.reshape(indices, node.slice_shape(x, 0, None))
}

/// Slices the indices of the elements, and scatters the update to those.
fn convert_slice_update(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, begin, end, strides, update] = node.get_inputs()?;
    let indices = node.emit(read_strided_slice(node)?, &[emit_flat_indices(node, x), begin, end, strides]);
    let updated = node.emit(IndexOp::ScatterUpdate, &emit_row_operands(node, [node.flatten(x), indices, update]));
    Ok(assign_if_resource(node, node.reshape(updated, node.slice_shape(x, 0, None))))
}

/// Emits the number of slices in each of `count` segments, in a shape that broadcasts with the reduced `result`.
fn emit_segment_sizes(node: &OpContext<'_>, ids: ValueId, count: ValueId, result: ValueId) -> ValueId {
    let ones = node.emit(ArrayOp::BroadcastTo, &[node.scalar_like(1, result), node.slice_shape(ids, 0, None)]);
    let sizes = node.emit(IndexOp::UnsortedSegmentSum, &[ones, ids, count]);
    node.emit(ArrayOp::AlignRanks { axis: -1 }, &[sizes, result])
}

/// Without a segment count as input, the minimum and the maximum of an empty segment are 0.
fn convert_segments(node: &OpContext<'_>, combiner: Combiner) -> Result<ValueId> {
    let [x, ids] = node.get_inputs()?;
    let count = node.inputs.get(2).copied().unwrap_or_else(|| emit_segment_count(node, ids));
    let result = node.emit(SelectionOp::CombineSegments(combiner), &[x, ids, count]);
    if node.inputs.len() > 2 || matches!(combiner, Combiner::Sum | Combiner::Product) {
        return Ok(result);
    }
    let is_empty = node.compare_scalar(Comparison::Equal, emit_segment_sizes(node, ids, count, result), 0);
    Ok(node.select(is_empty, node.scalar_like(0, result), result))
}

/// What the sum of a segment is divided by, unless the segment is empty.
#[derive(PartialEq)]
enum Divisor {
    One,
    Size,
    SquareRootOfSize,
}

fn emit_scaled_sums(node: &OpContext<'_>, [x, ids]: [ValueId; 2], count: Option<ValueId>, divisor: Divisor) -> ValueId {
    let count = count.unwrap_or_else(|| emit_segment_count(node, ids));
    let sums = node.emit(IndexOp::UnsortedSegmentSum, &[x, ids, count]);
    if divisor == Divisor::One {
        return sums;
    }
    let sizes = node.binary_scalar(BinaryOp::Maximum, emit_segment_sizes(node, ids, count, sums), 1);
    node.binary(BinaryOp::Div, sums, if divisor == Divisor::Size { sizes } else { node.unary(UnaryOp::Sqrt, sizes) })
}

fn convert_sparse_segments(node: &OpContext<'_>, divisor: Divisor) -> Result<ValueId> {
    let [x, indices, ids] = node.ignoring(&["sparse_gradient"]).get_inputs()?;
    Ok(emit_scaled_sums(node, [node.gather(x, indices, 0), ids], node.inputs.get(3).copied(), divisor))
}

/// A value outside the range counts in the nearest bin.
fn convert_histogram(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, range, bin_count] = node.get_inputs()?;
    let [values, bounds, float_count] = [x, range, bin_count].map(|input| node.cast(input, DType::Float64));
    let [low, high] = node.split_last_axis(bounds);
    let bin_width = node.binary(BinaryOp::Div, node.binary(BinaryOp::Sub, high, low), float_count);
    let offsets = node.binary(BinaryOp::Sub, node.binary(BinaryOp::Maximum, node.flatten(values), low), low);
    let last_bin = node.binary_scalar(BinaryOp::Sub, float_count, 1);
    let bins = node
        .cast(node.binary(BinaryOp::Minimum, node.binary(BinaryOp::Div, offsets, bin_width), last_bin), DType::Int32);
    let ones = node.cast(node.emit(ArrayOp::OnesLike, &[bins]), node.get_index_dtype("dtype", DType::Int32)?);
    Ok(node.emit(IndexOp::UnsortedSegmentSum, &[ones, bins, bin_count]))
}

fn convert_unique_with_counts(node: &OpContext<'_>) -> Result<ValueId> {
    let distinct = node.apply(SparseOp::Unique(NanEquality::Distinct))?;
    let ids = node.cast(distinct.with_output(1), node.get_index_dtype("out_idx", DType::Int32)?);
    Ok(node.bundle(&[distinct, ids, emit_segment_sizes(node, ids, emit_segment_count(node, ids), ids)]))
}

/// The result has a row for each dimension, which is a scalar if the indices are.
fn convert_unravel_index(node: &OpContext<'_>) -> Result<ValueId> {
    let [indices, dims] = node.get_inputs()?;
    let options = ScanOptions { exclusive: true, reverse: true };
    let strides = node.emit(MathOp::Accumulate { is_product: true, options }, &[dims, node.ints(&[0])]);
    let aligned = node.emit(ArrayOp::AlignRanks { axis: -1 }, &[node.expand_dims(indices, 0), strides, dims]);
    let quotients = node.binary(BinaryOp::FloorDiv, aligned, aligned.with_output(1));
    Ok(node.binary(BinaryOp::FloorMod, quotients, aligned.with_output(2)))
}

/// Ties count in favor of the target. The result is false if the target is out of range, or a prediction is not finite.
fn convert_in_top_k(node: &OpContext<'_>) -> Result<ValueId> {
    let [predictions, targets] = node.get_inputs()?;
    let k = if let Some(&k) = node.inputs.get(2) { k } else { node.ints(&[node.attributes.get("k")?]) };
    let [on, off] = [1, 0].map(|value| node.scalar_like(value, predictions));
    let mask = node.emit(ArrayOp::OneHot { axis: -1 }, &[targets, node.slice_shape(predictions, -1, None), on, off]);
    let target_scores = node.reduce(Reduction::Sum, node.mul(mask, predictions), &[-1], true);
    let is_ahead = node.cast(node.compare(Comparison::Greater, predictions, target_scores), DType::Int32);
    let is_in_top = node.compare(Comparison::Less, node.reduce(Reduction::Sum, is_ahead, &[-1], false), k);
    let is_finite = node.reduce(Reduction::All, node.unary(UnaryOp::IsFinite, predictions), &[-1], false);
    let is_in_range = node.reduce(Reduction::Any, node.cast(mask, DType::Bool), &[-1], false);
    Ok(node.binary(BinaryOp::LogicalAnd, is_in_top, node.binary(BinaryOp::LogicalAnd, is_finite, is_in_range)))
}

/// Selects the element at index `n` in ascending order along the last axis, or in descending order with `reverse`.
fn convert_nth_element(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, n] = node.get_inputs()?;
    let descending = node.emit(IndexOp::TopK, &[x, node.slice_shape(x, -1, None)]);
    let is_descending = node.attributes.get_flag("reverse")?;
    let sorted = if is_descending { descending } else { node.emit(ArrayOp::Reverse, &[descending, node.ints(&[-1])]) };
    Ok(node.gather(sorted, n, -1))
}
