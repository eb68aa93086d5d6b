//! Converts the operators that create, measure and rearrange tensors.

use crate::graph::{ArrayOp, ValueId};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use tenrec_core::{DType, Result, ensure};
use tenrec_ops::{DataFormat, MirrorMode};

pub const CONVERTERS: OperatorTable = &[
    ("SHAPE", |op| op.ignoring(&["out_type"]).apply::<1>(ArrayOp::Shape { start: 0, end: None, dtype: DType::Int32 })),
    ("RANK", |op| op.apply::<1>(ArrayOp::Rank)),
    ("BROADCAST_ARGS", |op| op.apply::<2>(ArrayOp::BroadcastShapes)),
    ("ZEROS_LIKE", |op| op.apply::<1>(ArrayOp::ZerosLike)),
    ("FILL", |op| {
        let [shape, value] = op.get_inputs()?;
        Ok(Real(op.emit(ArrayOp::BroadcastTo, &[op.reshape(value, op.ints(&[])), shape])))
    }),
    ("RANGE", |op| op.apply::<3>(ArrayOp::Range)),
    ("ONE_HOT", |op| op.apply::<4>(ArrayOp::OneHot { axis: op.options.get_or("axis", 0)? })),
    // Sparse constants are expanded when they are decoded.
    ("DENSIFY", |op| Ok(Converted::Stored(op.bundle(&[op.get_operand(0)?.stored])))),
    ("RESHAPE", convert_reshape),
    ("EXPAND_DIMS", |op| op.apply::<2>(ArrayOp::ExpandDims)),
    ("SQUEEZE", |op| op.apply::<1>(ArrayOp::Squeeze { axes: op.options.get_or("squeeze_dims", Vec::new())?.into() })),
    ("TRANSPOSE", |op| op.apply::<2>(ArrayOp::Transpose)),
    ("TILE", |op| op.apply::<2>(ArrayOp::Tile)),
    ("BROADCAST_TO", |op| op.apply::<2>(ArrayOp::BroadcastTo)),
    ("REVERSE_V2", |op| op.apply::<2>(ArrayOp::Reverse)),
    ("PAD PADV2", |op| if op.inputs.len() > 2 { op.apply::<3>(ArrayOp::Pad) } else { op.apply::<2>(ArrayOp::Pad) }),
    ("MIRROR_PAD", |op| {
        let modes = [("REFLECT", MirrorMode::Reflect), ("SYMMETRIC", MirrorMode::Symmetric)];
        op.apply::<2>(ArrayOp::MirrorPad(op.options.get_choice("mode", &modes)?))
    }),
    ("SPACE_TO_BATCH_ND", |op| op.apply::<3>(ArrayOp::SpaceToBatch)),
    ("BATCH_TO_SPACE_ND", |op| op.apply::<3>(ArrayOp::BatchToSpace)),
    ("SPACE_TO_DEPTH", |op| {
        let block_size = op.options.get_positive("block_size")?;
        op.apply::<1>(ArrayOp::SpaceToDepth { block_size, format: DataFormat::ChannelsLast })
    }),
    ("DEPTH_TO_SPACE", |op| {
        let block_size = op.options.get_positive("block_size")?;
        op.apply::<1>(ArrayOp::DepthToSpace { block_size, format: DataFormat::ChannelsLast })
    }),
    ("CONCATENATION", |op| op.finish_real(op.concat(&op.list_inputs()?, op.options.get_or("axis", 0)?))),
    ("PACK", |op| {
        check_count(op, "values_count", op.inputs.len())?;
        let stack = ArrayOp::Stack { axis: op.options.get_or("axis", 0)?, ignores_unit_dims: false };
        Ok(Real(op.emit(stack, &op.list_inputs()?)))
    }),
    ("UNPACK", |op| {
        let expected_count = Some(check_count(op, "num", op.outputs.len())?);
        op.apply::<1>(ArrayOp::Unstack { axis: op.options.get_or("axis", 0)?, expected_count })
    }),
    ("SPLIT", |op| {
        let ([axis, x], count) = (op.get_inputs()?, check_count(op, "num_splits", op.outputs.len())?);
        Ok(Real(op.emit(ArrayOp::SplitEvenly { count }, &[x, axis])))
    }),
    ("SPLIT_V", |op| check_count(op, "num_splits", op.outputs.len()).and_then(|_| op.apply::<3>(ArrayOp::Split))),
    ("SLICE", |op| op.apply::<3>(ArrayOp::Slice)),
    ("STRIDED_SLICE", convert_strided_slice),
];

/// Returns `count`, the number of inputs or outputs, if the option `name` equals it.
fn check_count(op: &OperatorContext<'_>, name: &str, count: usize) -> Result<usize> {
    let actual: usize = op.options.get_or(name, 0)?;
    ensure!(actual == count, "expected {count} for {name}, got {actual}");
    Ok(count)
}

/// The shape is the second input if that is a vector, and otherwise the option, in which `[0]` denotes a scalar.
fn convert_reshape(op: &OperatorContext<'_>) -> Result<Converted> {
    let dims: Vec<i64> = op.options.get_or("new_shape", Vec::new())?;
    let shape: ValueId = match op.find_operand(1) {
        Some(shape) if shape.definition.shape.len() == 1 || dims.is_empty() => shape.stored,
        _ => op.ints(if dims == [0] { &[] } else { &dims }),
    };
    Ok(Real(op.reshape(op.get_real(0)?, shape)))
}

/// With the option `offset`, the ends are relative to the starts.
fn convert_strided_slice(op: &OperatorContext<'_>) -> Result<Converted> {
    let [x, begin, end, strides] = op.get_inputs()?;
    let names = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
    let [begin_mask, end_mask, ellipsis, new_axis, shrink_axis] = names.map(|name| op.options.get_or(name, 0));
    let masks = Box::new([begin_mask?, end_mask?, ellipsis?, new_axis?, shrink_axis?]);
    let end = if op.options.get_flag("offset")? { op.add(begin, end) } else { end };
    Ok(Real(op.emit(ArrayOp::StridedSlice { masks }, &[x, begin, end, strides])))
}
