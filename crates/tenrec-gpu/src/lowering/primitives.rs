//! Selects the lowering of each primitive.

use super::matmul::MatrixOperand;
use super::operands::{AxisOperand, ImageShape, StridedValue};
use super::window::WindowGeometry;
use super::workgroup::transpose::try_lower_transpose;
use super::{convolution, elementwise, fft, matmul, movement, packing, pooling, reductions, scan, scatter, selection};
use super::{separable_grad, warps};
use crate::graph::NodeGraph;
use tenrec_core::plan::Step;
use tenrec_core::{HostOp, Op};

/// Adds the shader nodes for `step` and returns its value id, or returns `None` if its primitive has no shader.
pub(super) fn lower_step(graph: &mut NodeGraph, step: &Step) -> Option<usize> {
    let head = match &step.op {
        Some(op) => Some(lower_primitive(graph, op, step)?),
        None => None,
    };
    Some(elementwise::lower_program(graph, &step.program, head, step.size()))
}

/// Lowers the host functions of `tenrec-ops` that have shaders. The prefix of their names sets them apart from those
/// of custom kernels.
fn try_lower_host_function(graph: &mut NodeGraph, host_op: &HostOp, step: &Step) -> Option<usize> {
    let (params, dy) = (&host_op.params[..], || AxisOperand::new(&step.inputs[0]));
    match host_op.function.name.strip_prefix("tenrec::")? {
        "CropAndResize" => Some(warps::lower_crop_and_resize(graph, step, params)),
        "Rotate" => warps::try_lower_rotate(graph, step, params),
        "Transform" => Some(warps::lower_transform(graph, step, params)),
        "AvgPoolGrad" => separable_grad::try_lower_average_pool_grad(graph, dy(), step.shape[1], params),
        "ResizeGrad" => separable_grad::try_lower_resize_grad(graph, dy(), step.shape[1], params),
        _ => None,
    }
}

fn lower_primitive(graph: &mut NodeGraph, op: &Op, step: &Step) -> Option<StridedValue> {
    let Step { inputs, shape, .. } = step;
    let axis_operand = |index: usize| AxisOperand::new(&inputs[index]);
    let forward = |window| WindowGeometry::new(window, &inputs[0], shape);
    // For a gradient, input 1 has the shape of the forward output.
    let backward = |window| WindowGeometry::new(window, &inputs[0], &inputs[1].shape);
    let id = match *op {
        Op::View(ref layout) => {
            let view = StridedValue { id: inputs[0].id, layout: layout.clone() };
            let Some(id) = try_lower_transpose(graph, &view) else { return Some(view) };
            id
        }
        Op::MatMul { transposed } => {
            let [lhs, rhs] = [0, 1].map(|index| MatrixOperand::new(&inputs[index], transposed[index]));
            return Some(matmul::lower_matmul(graph, "MatMul", lhs, rhs));
        }
        Op::Conv(window) => return Some(convolution::lower_conv(graph, forward(window), inputs[1].id)),
        Op::Depthwise(window) => {
            return Some(convolution::lower_depthwise(graph, forward(window), inputs[1].id));
        }
        Op::ConvFilterGrad(window) => {
            return Some(convolution::lower_conv_filter_grad(graph, backward(window), inputs[1].id));
        }
        Op::DepthwiseFilterGrad(window) => {
            convolution::lower_depthwise_filter_grad(graph, backward(window), inputs[1].id)
        }
        Op::Pool(pool_op, window) => pooling::lower_pool(graph, pool_op, forward(window)),
        Op::MaxPoolGrad(window) => pooling::lower_max_pool_grad(graph, backward(window), inputs[1].id),
        Op::Concat => movement::lower_concat(graph, inputs.iter().map(AxisOperand::new).collect()),
        Op::Pad { ref before, fill } => movement::lower_pad(graph, inputs[0].id, &inputs[0].shape, before, fill, shape),
        Op::Gather => movement::lower_gather(graph, &inputs[0], &inputs[1]),
        Op::Resize(resize) => movement::lower_resize(graph, resize, &inputs[0], ImageShape::new(shape)),
        Op::Reduce(reduce_op, kind) => reductions::lower_reduce(graph, reduce_op, kind, axis_operand(0)),
        Op::Softmax => reductions::lower_softmax(graph, axis_operand(0)),
        Op::ArgReduce(reduce_op, kind) => selection::lower_arg_reduce(graph, reduce_op, kind, axis_operand(0)),
        Op::TopK(kind) => selection::lower_top_k(graph, kind, axis_operand(0), shape[1]),
        Op::Pack(dtype) => packing::lower_pack(graph, dtype, inputs[0].id),
        Op::Unpack(dtype) => packing::lower_unpack(graph, dtype, inputs[0].id, step.size()),
        Op::UpdateSlice => movement::lower_update_slice(graph, axis_operand(0), axis_operand(1), inputs[2].id),
        Op::Scan(scan) => scan::lower_scan(graph, scan, axis_operand(0)),
        Op::Scatter(_) if scatter::is_too_slow_to_sort(graph, &inputs[1]) => return None,
        Op::Scatter(reduction) => scatter::lower_scatter(graph, reduction, inputs),
        Op::Fft { is_inverse } => {
            fft::lower_fft(graph, fft::ComplexRows { id: inputs[0].id, row_count: shape[0], len: shape[1] }, is_inverse)
        }
        Op::Host(ref host_op) => try_lower_host_function(graph, host_op, step)?,
        Op::Input | Op::Map(_) | Op::Cast | Op::Bitcast => unreachable!("{op:?} is never the primitive of a step"),
    };
    Some(StridedValue::contiguous(id, step.size()))
}
