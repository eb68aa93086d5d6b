//! Kernels that reshape, reorder, slice, join and pad tensors.

use crate::attr::Attr;
use crate::call::Call;
use crate::kernel::Kernel;
use tenrec_core::{Result, Shape, ensure};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, DataFormat, IntList, MaskedSlice, MirrorMode, Outputs};

const STRIDED_SLICE_ATTRS: &[&str] =
    &["begin", "end", "strides", "beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"];

type MoveBlocks = fn(&tenrec_engine::GraphBuilder, &Value, &[usize], &[[usize; 2]]) -> Result<Value>;

pub fn list_kernels() -> Vec<Kernel> {
    vec![
        Kernel::new("Identity", &["x"], &[], |call| Ok(call.input("x")?.value().clone())),
        Kernel::new("Reshape", &["x"], &["shape"], |call| {
            ops::reshape(call.input("x")?.value(), &call.attr("shape").integers()?)
        }),
        Kernel::new("ExpandDims", &["input"], &["dim"], |call| {
            ops::expand_dims(call.input("input")?.value(), call.attr("dim").integer_or(0)?)
        }),
        Kernel::new("Transpose", &["x"], &["perm"], transpose),
        Kernel::new("Reverse", &["x"], &["dims"], reverse),
        Kernel::new("FlipLeftRight", &["image"], &[], |call| {
            ops::reverse(call, call.input("image")?.require_rank(4)?.value(), &[2])
        }),
        Kernel::new("Tile", &["x"], &["reps"], |call| {
            ops::tile(call, call.input("x")?.value(), &call.attr("reps").sizes()?)
        }),
        Kernel::new("DepthToSpace", &["x"], &["blockSize", "dataFormat"], depth_to_space),
        Kernel::new("SpaceToBatchND", &["x"], &["blockShape", "paddings"], |call| {
            move_blocks(call, ops::space_to_batch, "paddings")
        }),
        Kernel::new("BatchToSpaceND", &["x"], &["blockShape", "crops"], |call| {
            move_blocks(call, ops::batch_to_space, "crops")
        }),
        Kernel::new("Slice", &["x"], &["begin", "size"], slice),
        Kernel::new("StridedSlice", &["x"], STRIDED_SLICE_ATTRS, strided_slice),
        Kernel::with_list("SplitV", &["x"], &["numOrSizeSplits", "axis"], split),
        Kernel::with_list("Unpack", &["value"], &["axis"], |call| {
            ops::unstack(call, call.input("value")?.value(), get_axis(call)?)
        }),
        Kernel::new("Concat", &[], &["axis"], |call| ops::concat(call, &call.input_list()?, get_axis(call)?))
            .variadic(),
        Kernel::new("Pack", &[], &["axis"], |call| ops::stack(call, &call.input_list()?, get_axis(call)?)).variadic(),
        Kernel::new("PadV2", &["x"], &["paddings", "constantValue"], pad),
        Kernel::new("MirrorPad", &["x"], &["paddings", "mode"], mirror_pad),
    ]
}

fn get_axis(call: &Call) -> Result<i64> {
    call.attr("axis").integer_or(0)
}

fn transpose(call: &Call) -> Result<Value> {
    let (x, perm) = (call.input("x")?, call.attr("perm"));
    let permutation = if perm.is_missing() { Shape::from_iter((0..x.rank()).rev()) } else { perm.sizes()? };
    ops::transpose(call, &x, &permutation)
}

/// TF.js ignores the axes of a scalar.
fn reverse(call: &Call) -> Result<Value> {
    let x = call.input("x")?;
    if x.rank() == 0 { Ok(x.value().clone()) } else { ops::reverse(call, &x, &call.attr("dims").axes(x.rank())?) }
}

fn depth_to_space(call: &Call) -> Result<Value> {
    let formats = [("NHWC", DataFormat::ChannelsLast), ("NCHW", DataFormat::ChannelsFirst)];
    let (block_size, format) = (call.attr("blockSize").positive_size()?, call.attr("dataFormat").one_of(&formats)?);
    ops::depth_to_space(call, call.input("x")?.value(), block_size, format)
}

/// Calls `op` with the block shape and with the paddings or crops in the attribute `margins_name`.
fn move_blocks(call: &Call, op: MoveBlocks, margins_name: &'static str) -> Result<Value> {
    let block_shape = call.attr("blockShape").sizes()?;
    op(call, call.input("x")?.value(), &block_shape, &call.attr(margins_name).pairs(block_shape.len())?)
}

fn slice(call: &Call) -> Result<Value> {
    let (begin, size) = (call.attr("begin").integers()?, call.attr("size").or(&Attr::Number(-1.0)).integers()?);
    // tfjs-core's suite matches this message.
    ensure!(
        begin.iter().all(|&start| start >= 0),
        "begin is {begin:?}, but slice() does not support negative begin indexing."
    );
    ops::slice(call, call.input("x")?.value(), &begin, &size)
}

fn strided_slice(call: &Call) -> Result<Value> {
    let (begin, end, strides) = (call.attr("begin").integers()?, call.attr("end").integers()?, call.attr("strides"));
    let strides =
        if strides.is_missing() { IntList::from_iter(begin.iter().map(|_| 1)) } else { strides.integers()? };
    let get_mask = |name| call.attr(name).integer_or(0);
    let slice = MaskedSlice {
        begin: &begin,
        end: &end,
        strides: &strides,
        begin_mask: get_mask("beginMask")?,
        end_mask: get_mask("endMask")?,
        ellipsis_mask: get_mask("ellipsisMask")?,
        new_axis_mask: get_mask("newAxisMask")?,
        shrink_axis_mask: get_mask("shrinkAxisMask")?,
    };
    ops::strided_slice(call, call.input("x")?.value(), &slice.decode()?)
}

fn split(call: &Call) -> Result<Outputs> {
    let (x, splits) = (call.input("x")?, call.attr("numOrSizeSplits"));
    match splits.value() {
        Attr::Number(_) => ops::split_evenly(call, &x, splits.positive_size()?, get_axis(call)?),
        _ => ops::split(call, &x, &splits.integers()?, get_axis(call)?),
    }
}

fn pad(call: &Call) -> Result<Value> {
    let x = call.input("x")?;
    ops::pad(call, &x, &call.attr("paddings").pairs(x.rank())?, call.attr("constantValue").number_or(0.0)?.into())
}

fn mirror_pad(call: &Call) -> Result<Value> {
    let (x, modes) = (call.input("x")?, [("reflect", MirrorMode::Reflect), ("symmetric", MirrorMode::Symmetric)]);
    ops::mirror_pad(call, &x, &call.attr("paddings").pairs(x.rank())?, call.attr("mode").one_of(&modes)?)
}
