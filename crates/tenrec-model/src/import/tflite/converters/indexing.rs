//! Converts the operators that take or return indices.

use crate::graph::{IndexOp, MathOp, QuantizationOp, ScaleLayout, SparseOp};
use crate::import::tflite::operands::TensorOperand;
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use tenrec_core::{ArgReduceOp, DType, Result};
use tenrec_ops::NanEquality;

pub const CONVERTERS: OperatorTable = &[
    ("GATHER", |op| {
        let (axis, batch_rank) = (op.options.get_or("axis", 0)?, op.options.get_or("batch_dims", 0)?);
        emit_gather(op, op.get_operand(0)?, op.get_operand(1)?, axis, batch_rank)
    }),
    ("EMBEDDING_LOOKUP", |op| emit_gather(op, op.get_operand(1)?, op.get_operand(0)?, 0, 0)),
    ("GATHER_ND", |op| op.apply::<2>(IndexOp::GatherNd)),
    ("SCATTER_ND", |op| op.apply::<3>(IndexOp::ScatterNd)),
    ("DYNAMIC_UPDATE_SLICE", |op| op.apply::<3>(IndexOp::UpdateBlock)),
    // Indices are always checked against their bounds, but need not be sorted.
    ("SPARSE_TO_DENSE", |op| {
        let [indices, shape, values, default] = op.ignoring(&["validate_indices"]).get_inputs()?;
        Ok(Real(op.emit(IndexOp::SparseToDense, &[indices, values, shape, default])))
    }),
    ("TOPK_V2", |op| op.apply::<2>(IndexOp::TopK)),
    ("ARG_MAX", |op| convert_arg_reduction(op, ArgReduceOp::Max)),
    ("ARG_MIN", |op| convert_arg_reduction(op, ArgReduceOp::Min)),
    ("WHERE", |op| op.apply::<1>(SparseOp::NonZero)),
    ("UNIQUE", |op| op.ignoring(&["out_type"]).apply::<1>(SparseOp::Unique(NanEquality::Distinct))),
];

fn convert_arg_reduction(op: &OperatorContext<'_>, reduction: ArgReduceOp) -> Result<Converted> {
    let [x, axis] = op.ignoring(&["out_type"]).get_inputs()?;
    let is_bool = op.get_operand(0)?.definition.spec.dtype == Some(DType::Bool);
    Ok(Real(op.emit(MathOp::ArgReduce(reduction), &[if is_bool { op.cast(x, DType::Int32) } else { x }, axis])))
}

/// It dequantizes only the selected rows of a quantized `table`, so that an embedding stays in its stored size.
fn emit_gather(
    op: &OperatorContext<'_>,
    table: TensorOperand<'_>,
    indices: TensorOperand<'_>,
    axis: i64,
    batch_rank: i64,
) -> Result<Converted> {
    let gather = |x| op.emit(IndexOp::Gather { batch_rank }, &[x, indices.stored, op.ints(&[axis])]);
    Ok(Real(match &table.definition.quantization {
        Some(parameters) if parameters.scales.len() == 1 => op.emit_real(table.rearrange(gather))?,
        Some(parameters) if parameters.zero_points.len() == 1 && (parameters.axis, axis, batch_rank) == (0, 0, 0) => {
            let column_shape =
                Vec::from_iter((0..table.definition.shape.len()).map(|axis| if axis == 0 { -1 } else { 1 }));
            let scales = gather(op.reshape(op.floats(&parameters.scales), op.ints(&column_shape)));
            let inputs = [gather(table.stored), scales, op.emit_zero_points(table.definition, parameters)?];
            op.emit(QuantizationOp::Dequantize(ScaleLayout::per_axis(0)), &inputs)
        }
        _ => gather(op.emit_real(table)?),
    }))
}
