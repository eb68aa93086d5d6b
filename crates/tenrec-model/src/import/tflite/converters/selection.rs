//! Converts the operators that TFLite takes from TensorFlow's bit, diagonal, segment and signal ops.

use crate::graph::{DiagonalAlignment, IndexOp, SelectionOp};
use crate::import::tensorflow_ops::{
    emit_bitwise_xor, emit_buckets, emit_real_transform, emit_segment_count, emit_shift, emit_spectrogram, read_mfcc,
};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use crate::import::tflite::tensor_def::{ElementType, TensorDef};
use tenrec_core::{DType, Result, unsupported};
use tenrec_ops::{BinaryOp, Combiner};

/// The main diagonal is the longest, so any alignment has the same result.
const ALIGNMENT: DiagonalAlignment = DiagonalAlignment { upper_aligns_right: false, lower_aligns_right: false };

pub const CONVERTERS: OperatorTable = &[
    ("BITCAST", |op| {
        let x = op.get_operand(0)?;
        let dtype = get_native_dtype(x.definition).and(get_native_dtype(op.get_output()?))?;
        Ok(Converted::Stored(op.emit(SelectionOp::Bitcast(dtype), &[x.stored])))
    }),
    ("BITWISE_XOR", |op| op.get_inputs().map(|operands| Real(emit_bitwise_xor(op, operands)))),
    ("RIGHT_SHIFT", |op| {
        Ok(Real(emit_shift(op, BinaryOp::FloorDiv, op.get_inputs()?, get_native_dtype(op.get_output()?)?)))
    }),
    ("MATRIX_DIAG", |op| op.apply::<1>(SelectionOp::FromDiagonals(ALIGNMENT))),
    ("MATRIX_SET_DIAG", |op| op.apply::<2>(SelectionOp::SetDiagonals(ALIGNMENT))),
    ("REVERSE_SEQUENCE", |op| {
        let [sequence_axis, batch_axis] = [op.options.get_or("seq_dim", 0)?, op.options.get_or("batch_dim", 0)?];
        op.apply::<2>(SelectionOp::ReverseSequence { sequence_axis, batch_axis })
    }),
    ("SEGMENT_SUM", |op| {
        let [x, ids] = op.get_inputs()?;
        Ok(Real(op.emit(IndexOp::UnsortedSegmentSum, &[x, ids, emit_segment_count(op, ids)])))
    }),
    ("UNSORTED_SEGMENT_SUM", |op| op.apply::<3>(IndexOp::UnsortedSegmentSum)),
    ("UNSORTED_SEGMENT_PROD", |op| op.apply::<3>(SelectionOp::CombineSegments(Combiner::Product))),
    ("UNSORTED_SEGMENT_MIN", |op| op.apply::<3>(SelectionOp::CombineSegments(Combiner::Min))),
    ("UNSORTED_SEGMENT_MAX", |op| op.apply::<3>(SelectionOp::CombineSegments(Combiner::Max))),
    ("BUCKETIZE", |op| {
        let dtype = get_native_dtype(op.get_operand(0)?.definition)?;
        emit_buckets(op, op.builder, &op.options, op.get_real(0)?, dtype).map(Real)
    }),
    ("RFFT2D", |op| op.get_inputs().map(|operands| Real(emit_real_transform(op, operands, 2, false)))),
];

/// Returns the dtype of `tensor`, if its elements have the same bits in the model graph as in the file.
fn get_native_dtype(tensor: &TensorDef<'_>) -> Result<DType> {
    match tensor.element_type {
        ElementType::Native(dtype) => Ok(dtype),
        _ => Err(unsupported!("the type of tensor {:?}", tensor.spec.name)),
    }
}

/// The custom operator `AudioSpectrogram`.
pub fn convert_spectrogram(op: &OperatorContext<'_>) -> Result<Converted> {
    emit_spectrogram(op, op.builder, &op.options, op.get_real(0)?).map(Real)
}

/// The custom operator `Mfcc`.
pub fn convert_mfcc(op: &OperatorContext<'_>) -> Result<Converted> {
    op.apply::<2>(read_mfcc(&op.options)?)
}
