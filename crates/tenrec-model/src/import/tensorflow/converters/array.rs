//! Converts the ops that forward, check, create, rearrange and index tensors.

use crate::graph::{ArrayOp, ControlOp, IndexOp, Operator, ValueId};
use crate::import::tensorflow::op_context::{ConverterTable, OpContext};
use crate::summary::to_partial_shape;
use tenrec_core::{DType, Result};
use tenrec_ops::{DataFormat, MirrorMode, Reduction, SearchSide, UnaryOp};

pub const CONVERTERS: ConverterTable = &[
    ("Identity IdentityN RefIdentity DeepCopy GuaranteeConst Snapshot StopGradient NextIteration LoopCond", |node| {
        node.apply(ControlOp::Identity)
    }),
    // A branch returns these only for its gradient. No op that reads them is supported.
    ("OptionalFromValue OptionalNone FakeParam", |node| {
        Ok(node.ignoring(&["Toutput_types", "dtype", "shape"]).ints(&[]))
    }),
    // Selects the implementation of a function for the CPU, or else the default, which is the last.
    ("DeviceIndex", |node| {
        let names = node.attributes.get_or::<Vec<&str>>("device_names", Vec::new())?;
        let index = names.iter().position(|&name| name == "CPU").unwrap_or(names.len());
        Ok(node.constant(&node.builder.int(index as i32)?))
    }),
    ("PreventGradient", |node| node.ignoring(&["message"]).apply(ControlOp::Identity)),
    ("PlaceholderWithDefault", |node| node.ignoring(&["dtype", "shape"]).apply(ControlOp::Identity)),
    // A library does not write to its caller's terminal.
    ("Print PrintV2", |node| {
        node.ignoring(&["message", "first_n", "summarize", "output_stream", "end"]).apply(ControlOp::Identity)
    }),
    ("NoOp DisableCopyOnRead TensorArrayCloseV3", |node| node.apply(ControlOp::Identity)),
    ("Switch", |node| node.apply(ControlOp::Switch)),
    ("Merge", |node| node.apply(ControlOp::Merge)),
    ("Assert", |node| {
        node.ignoring(&["summarize"]).apply(ControlOp::Assert { message: "the assertion failed".into() })
    }),
    ("CheckNumerics CheckNumericsV2", convert_check_numerics),
    // TensorFlow has the shape as an attribute, and TF.js as an input.
    ("EnsureShape", |node| {
        let dims = node.attributes.get_optional::<Vec<i64>>("shape")?;
        node.apply(ArrayOp::EnsureShape(Box::new(dims.map(|dims| to_partial_shape(&dims)))))
    }),
    ("Shape ShapeN VariableShape", convert_shapes),
    ("Size", |node| node.apply(ArrayOp::Size(node.get_index_dtype("out_type", DType::Int32)?))),
    ("Rank", |node| node.apply(ArrayOp::Rank)),
    ("BroadcastArgs", |node| node.apply(ArrayOp::BroadcastShapes)),
    ("Fill", |node| {
        let [shape, value] = node.ignoring(&["index_type"]).get_inputs()?;
        Ok(node.emit(ArrayOp::BroadcastTo, &[node.reshape(value, node.ints(&[])), shape]))
    }),
    ("Zeros", |node| node.apply(ArrayOp::Zeros(node.get_dtype("T")?))),
    // Its elements are undefined unless `init` is set, so zeros are valid.
    ("Empty", |node| node.ignoring(&["init"]).apply(ArrayOp::Zeros(node.get_dtype("dtype")?))),
    ("Ones", |node| Ok(node.emit(ArrayOp::OnesLike, &[node.apply(ArrayOp::Zeros(node.get_dtype("T")?))?]))),
    ("ZerosLike", |node| node.apply(ArrayOp::ZerosLike)),
    ("OnesLike", |node| node.apply(ArrayOp::OnesLike)),
    ("Range", |node| node.apply(if node.is_tfjs() { ArrayOp::LenientRange } else { ArrayOp::Range })),
    ("LinSpace", |node| node.apply(ArrayOp::LinSpace)),
    ("OneHot", |node| node.apply(ArrayOp::OneHot { axis: node.attributes.get_or("axis", -1)? })),
    ("Diag", |node| node.apply(ArrayOp::Diag)),
    ("MatrixBandPart", |node| node.apply(ArrayOp::BandPart)),
    ("Reshape", |node| node.apply(ArrayOp::Reshape { kept_rank: 0 })),
    ("ExpandDims", |node| node.apply(ArrayOp::ExpandDims)),
    ("Squeeze", |node| {
        let axes = node.attributes.get_or("axis", node.attributes.get_or("squeeze_dims", Vec::new())?)?;
        node.apply(ArrayOp::Squeeze { axes: axes.into() })
    }),
    ("Transpose", |node| node.apply(ArrayOp::Transpose)),
    ("Tile", |node| node.apply(ArrayOp::Tile)),
    ("BroadcastTo", |node| node.apply(ArrayOp::BroadcastTo)),
    ("Reverse ReverseV2", |node| node.apply(ArrayOp::Reverse)),
    ("Pad PadV2", convert_pad),
    ("MirrorPad", |node| {
        let modes = [("REFLECT", MirrorMode::Reflect), ("SYMMETRIC", MirrorMode::Symmetric)];
        node.apply(ArrayOp::MirrorPad(node.attributes.get_choice("mode", &modes)?))
    }),
    ("SpaceToBatchND", |node| node.apply(ArrayOp::SpaceToBatch)),
    ("BatchToSpaceND", |node| node.apply(ArrayOp::BatchToSpace)),
    ("SpaceToDepth", |node| {
        read_block(node).and_then(|(block_size, format)| node.apply(ArrayOp::SpaceToDepth { block_size, format }))
    }),
    ("DepthToSpace", |node| {
        read_block(node).and_then(|(block_size, format)| node.apply(ArrayOp::DepthToSpace { block_size, format }))
    }),
    ("Concat", |node| node.apply(ArrayOp::Concat)),
    ("ConcatV2", |node| Ok(node.emit(ArrayOp::Concat, &node.rotate_inputs(1)))),
    ("Pack", |node| {
        node.apply(ArrayOp::Stack { axis: node.attributes.get_or("axis", 0)?, ignores_unit_dims: node.is_tfjs() })
    }),
    ("Unpack", |node| {
        let expected_count = node.attributes.get_optional("num")?.filter(|_| !node.is_tfjs());
        node.apply(ArrayOp::Unstack { axis: node.attributes.get_or("axis", 0)?, expected_count })
    }),
    ("Split", |node| {
        node.apply_to(ArrayOp::SplitEvenly { count: node.attributes.get_positive("num_split")? }, &[1, 0])
    }),
    ("SplitV", |node| node.ignoring(&["num_split"]).apply(ArrayOp::Split)),
    ("Slice", |node| node.apply(ArrayOp::Slice)),
    ("StridedSlice", |node| node.apply(read_strided_slice(node)?)),
    ("Gather GatherV2 ResourceGather", convert_gather),
    ("GatherNd ResourceGatherNd", |node| {
        apply_with_checked_indices(node.ignoring(&["dtype"]), IndexOp::GatherNd, node.inputs)
    }),
    ("ScatterNd", |node| apply_with_checked_indices(node, IndexOp::ScatterNd, node.inputs)),
    ("TensorScatterUpdate", |node| apply_with_checked_indices(node, IndexOp::ScatterUpdate, node.inputs)),
    // Indices are always checked against their bounds, but need not be sorted.
    ("SparseToDense", |node| node.ignoring(&["validate_indices"]).apply_to(IndexOp::SparseToDense, &[0, 2, 1, 3])),
    ("UnsortedSegmentSum", |node| node.apply(IndexOp::UnsortedSegmentSum)),
    ("Bincount", |node| node.apply_to(IndexOp::Bincount { is_batched: false, is_binary: false }, &[0, 2, 1])),
    ("DenseBincount", |node| {
        node.apply_to(
            IndexOp::Bincount { is_batched: true, is_binary: node.attributes.get_flag("binary_output")? },
            &[0, 2, 1],
        )
    }),
    // Sorted results are also valid if `sorted` is false.
    ("TopKV2", |node| {
        let index_dtype = node.ignoring(&["sorted"]).get_index_dtype("index_type", DType::Int32)?;
        Ok(node.cast_outputs(node.apply(IndexOp::TopK)?, &[None, Some(index_dtype)]))
    }),
    ("LowerBound", |node| convert_search(node, SearchSide::Left)),
    ("UpperBound", |node| convert_search(node, SearchSide::Right)),
];

fn convert_check_numerics(node: &OpContext<'_>) -> Result<ValueId> {
    let [x] = node.get_inputs()?;
    let is_finite = node.flatten(node.unary(UnaryOp::IsFinite, x));
    let message = format!("the tensor has NaN or infinite values: {:?}", node.attributes.get_or("message", "")?);
    let assertion = node
        .emit(ControlOp::Assert { message: message.into() }, &[node.reduce(Reduction::All, is_finite, &[0], false)]);
    Ok(node.bundle(&[x, assertion.with_output(ValueId::COMPLETION)]))
}

fn convert_shapes(node: &OpContext<'_>) -> Result<ValueId> {
    let op = ArrayOp::Shape { start: 0, end: None, dtype: node.get_index_dtype("out_type", DType::Int32)? };
    match node.inputs {
        [_] => node.apply(op),
        inputs => Ok(node.bundle(&Vec::from_iter(inputs.iter().map(|&x| node.emit(op.clone(), &[x]))))),
    }
}

/// TF.js's `Pad` may have its fill value as an attribute.
fn convert_pad(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, paddings] = node.get_inputs()?;
    match node.attributes.get_optional::<f64>("constant_value")? {
        Some(fill) => Ok(node.emit(ArrayOp::Pad, &[x, paddings, node.scalar_like(fill, x)])),
        None => node.apply(ArrayOp::Pad),
    }
}

/// Returns the block size and the data format.
fn read_block(node: &OpContext<'_>) -> Result<(usize, DataFormat)> {
    let format = if node.has_channels_first()? { DataFormat::ChannelsFirst } else { DataFormat::ChannelsLast };
    Ok((node.attributes.get_positive("block_size")?, format))
}

pub fn read_strided_slice(node: &OpContext<'_>) -> Result<ArrayOp> {
    let mut masks = Box::new([0; 5]);
    for (mask, name) in
        masks.iter_mut().zip(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"])
    {
        *mask = node.attributes.get_or(name, 0)?;
    }
    Ok(ArrayOp::StridedSlice { masks })
}

/// Without an axis input, the axis is the first after the batch. TF.js converts indices of any dtype.
fn convert_gather(node: &OpContext<'_>) -> Result<ValueId> {
    let [x, indices] = node.ignoring(&["validate_indices", "dtype"]).get_inputs()?;
    let batch_rank = node.attributes.get_or("batch_dims", 0)?;
    let indices = if node.is_tfjs() { node.cast(indices, DType::Int32) } else { indices };
    let axis = node.inputs.get(2).copied().unwrap_or_else(|| node.ints(&[batch_rank]));
    Ok(node.emit(IndexOp::Gather { batch_rank }, &[x, indices, axis]))
}

/// An index that is out of range is an error, so the policy `IGNORE` is rejected.
pub fn apply_with_checked_indices(
    node: &OpContext<'_>,
    op: impl Into<Operator>,
    inputs: &[ValueId],
) -> Result<ValueId> {
    node.attributes.get_choice("bad_indices_policy", &[("", ()), ("DEFAULT", ()), ("ERROR", ())])?;
    Ok(node.emit(op, inputs))
}

fn convert_search(node: &OpContext<'_>, side: SearchSide) -> Result<ValueId> {
    Ok(node.cast(node.apply(IndexOp::SearchSorted(side))?, node.get_index_dtype("out_type", DType::Int32)?))
}
