//! Converts the ops that measure and rearrange tensors.

use crate::graph::{ArrayOp, LayoutOp, MathOp, NodeEmitter, PadMode, ValueId};
use crate::import::onnx::onnx_op::{OnnxConverter, OnnxOp, list_outputs, require};
use tenrec_core::{DType, Result, ensure};
use tenrec_ops::DataFormat;

pub const CONVERTERS: &[(&str, OnnxConverter)] = &[
    ("Shape", |op| Ok(op.slice_shape(op.input(0)?, op.get_int("start", 0)?, op.find_int("end")?))),
    ("Size", |op| Ok(op.emit(ArrayOp::Size(DType::Int64), &[op.input(0)?]))),
    ("Reshape", |op| {
        let [x, shape] = op.leading_inputs()?;
        let allows_zero = op.get_flag("allowzero", false)?;
        Ok(if allows_zero { op.reshape(x, shape) } else { op.emit(LayoutOp::ReshapeCopyingZeros, &[x, shape]) })
    }),
    ("Flatten", |op| Ok(op.emit(LayoutOp::Flatten { axis: op.get_int("axis", 1)? }, &[op.input(0)?]))),
    ("Squeeze", |op| {
        let axes = op.get_ints_or_input("axes", 1, 13)?.unwrap_or_else(|| op.absent());
        Ok(op.emit(LayoutOp::RemoveAxes, &[op.input(0)?, axes]))
    }),
    ("Unsqueeze", |op| {
        Ok(op.emit(LayoutOp::InsertAxes, &[op.input(0)?, require("axes", op.get_ints_or_input("axes", 1, 13)?)?]))
    }),
    ("Transpose", |op| {
        Ok(match op.get_ints("perm")? {
            Some(permutation) => op.emit(ArrayOp::Transpose, &[op.input(0)?, op.ints(permutation)]),
            None => op.emit(LayoutOp::ReverseAxes, &[op.input(0)?]),
        })
    }),
    ("Expand", |op| Ok(op.emit(LayoutOp::Expand, &op.leading_inputs::<2>()?))),
    ("Tile", |op| Ok(op.emit(ArrayOp::Tile, &op.leading_inputs::<2>()?))),
    ("Concat", |op| Ok(op.concat(&op.inputs_from(0)?, require("axis", op.find_int("axis")?)?))),
    ("Slice", convert_slice),
    ("Pad", convert_pad),
    ("CenterCropPad", |op| {
        let axes = op.get_ints("axes")?.map_or_else(|| op.absent(), |axes| op.ints(axes));
        Ok(op.emit(LayoutOp::CenterCropOrPad, &[op.input(0)?, op.input(1)?, axes]))
    }),
    ("Trilu", |op| Ok(op.emit(LayoutOp::Triangle { is_upper: op.get_flag("upper", true)? }, &op.list_inputs(1, 2)?))),
    ("DepthToSpace", |op| {
        let (x, block_size) = (op.input(0)?, op.get_count("blocksize", None)?);
        Ok(match op.get_choice("mode", &[("DCR", false), ("CRD", true)])? {
            false => op.emit(ArrayOp::DepthToSpace { block_size, format: DataFormat::ChannelsFirst }, &[x]),
            true => op.emit(LayoutOp::PixelShuffle { block_size }, &[x]),
        })
    }),
    ("SpaceToDepth", |op| {
        let (block_size, format) = (op.get_count("blocksize", None)?, DataFormat::ChannelsFirst);
        Ok(op.emit(ArrayOp::SpaceToDepth { block_size, format }, &[op.input(0)?]))
    }),
    ("BitCast", |op| Ok(op.emit(MathOp::ReinterpretElements(require("to", op.find_dtype("to")?)?), &[op.input(0)?]))),
];

/// Emits the size of `axis` of `x` as an int64 scalar.
pub fn emit_dim(graph: &NodeEmitter<'_>, x: ValueId, axis: i64) -> ValueId {
    graph.squeeze(graph.slice_shape(x, axis, axis.checked_add(1).filter(|&end| end != 0)), 0)
}

/// Emits `x` with the shape of `like`.
pub fn emit_reshape_like(graph: &NodeEmitter<'_>, x: ValueId, like: ValueId) -> ValueId {
    graph.reshape(x, graph.slice_shape(like, 0, None))
}

/// Emits the `vector` in a shape that broadcasts along `axis` of `x`.
pub fn emit_aligned(graph: &NodeEmitter<'_>, vector: ValueId, x: ValueId, axis: i64) -> ValueId {
    graph.emit(LayoutOp::AlignToAxis { axis }, &[vector, x])
}

/// Emits the int64 vector `0..len`, where `len` is an int64 scalar.
pub fn emit_iota(graph: &NodeEmitter<'_>, len: ValueId) -> ValueId {
    graph.emit(LayoutOp::RangeOrEmpty, &[graph.scalar_like(0, len), len, graph.scalar_like(1, len)])
}

fn convert_slice(op: &OnnxOp<'_>) -> Result<ValueId> {
    if op.opset >= 10 {
        return Ok(op.emit(LayoutOp::SliceAxes, &op.list_inputs(3, 5)?));
    }
    let mut inputs = vec![op.input(0)?];
    for name in ["starts", "ends"] {
        inputs.push(op.ints(require(name, op.get_ints(name)?)?));
    }
    inputs.extend(op.get_ints("axes")?.map(|axes| op.ints(axes)));
    Ok(op.emit(LayoutOp::SliceAxes, &inputs))
}

fn convert_pad(op: &OnnxOp<'_>) -> Result<ValueId> {
    use PadMode::{Constant, Edge, Reflect, Wrap};
    let mode =
        op.get_choice("mode", &[("constant", Constant), ("reflect", Reflect), ("edge", Edge), ("wrap", Wrap)])?;
    let inputs = if op.opset >= 11 {
        op.list_inputs(2, 4)?
    } else {
        let fill = op.emit_scalar(op.get_float("value", 0.0)?, DType::Float32)?;
        vec![op.input(0)?, op.ints(require("pads", op.get_ints("pads")?)?), fill]
    };
    Ok(op.emit(LayoutOp::PadAxes(mode), &inputs))
}

pub fn convert_split(op: &OnnxOp<'_>) -> Result<Vec<ValueId>> {
    let (x, axis, count) = (op.input(0)?, op.get_int("axis", 0)?, op.node.outputs.len());
    let declared_count = op.get_count("num_outputs", Some(count))?;
    ensure!(declared_count == count, "expected {declared_count} outputs, got {count}");
    // Channels are split on the last axis, so that the transposes of the surrounding convolutions cancel. Without
    // convolutions, the planner merges these transposes into the slices.
    let splits_channels = axis == 1;
    let (x, axis) = if splits_channels { (op.move_axis(x, 1, -1), -1) } else { (x, axis) };
    let first = match op.get_ints_or_input("split", 1, 13)? {
        Some(sizes) => op.emit(ArrayOp::Split, &[x, sizes, op.ints(&[axis])]),
        None if op.opset >= 18 => op.emit(LayoutOp::SplitIntoChunks { axis, count }, &[x]),
        None => op.emit(ArrayOp::SplitEvenly { count }, &[x, op.ints(&[axis])]),
    };
    let restore_layout = |part| if splits_channels { op.move_axis(part, -1, 1) } else { part };
    Ok(list_outputs(first, count).into_iter().map(restore_layout).collect())
}
