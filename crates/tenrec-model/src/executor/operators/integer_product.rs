//! Executes the exact products of quantized tensors on the float32 kernels.

use super::mixed_dtypes::multiply_matrices_or_vectors;
use crate::executor::call::Call;
use crate::graph::IntegerProductOp;
use tenrec_core::{DType, Result, Shape, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Reduction, WindowOptions};

/// The maximum number of products of integers in `[-255, 255]` whose every partial sum is exact in float32.
const MAX_EXACT_TERMS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

pub fn execute_integer_product_op(op: &IntegerProductOp, call: &Call<'_>) -> Result<Value> {
    let x = &call.tensor(0)?;
    match op {
        IntegerProductOp::WidenBytes => {
            ensure!(matches!(x.dtype(), DType::Int8 | DType::Uint8), "expected dtype int8 or uint8, got {x:?}");
            call.cast(x, DType::Float32)
        }
        IntegerProductOp::MatMul => {
            multiply_matrices_or_vectors([x, &call.tensor(1)?], &|a, b| multiply_small_integers(call, a, b))
        }
        IntegerProductOp::Conv { options, group_count } => {
            convolve_small_integers(call, [x, &call.tensor(1)?], *group_count, options)
        }
    }
}

/// Returns the exact int32 product of the matrices `a` and `b`, which hold float32 integers in `[-255, 255]`.
///
/// The inner dimension is split into a batch of chunks whose float32 sums are exact.
fn multiply_small_integers(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<Value> {
    ops::check_min_rank("a", a, 2)?;
    ops::check_min_rank("b", b, 2)?;
    let ((a_dims, k), (b_batch, b_matrix)) =
        ((&a.shape()[..a.rank() - 1], a.shape()[a.rank() - 1]), b.shape().split_at(b.rank() - 2));
    if k <= MAX_EXACT_TERMS || k != b_matrix[0] {
        return graph.cast(&ops::matmul(graph, a, b, [false; 2])?, DType::Int32);
    }
    if b.rank() == 2 && a.rank() > 2 {
        let product = multiply_small_integers(graph, &a.reshape(&[shape::size(a_dims), k])?, b)?;
        return product.reshape(&ops::concat_dims(&[a_dims, &b_matrix[1..]]));
    }
    // A chunk count that divides `k` needs no padding, which would copy the weights.
    let min_count = k.div_ceil(MAX_EXACT_TERMS);
    let count = (min_count..=2 * min_count).find(|&count| k.is_multiple_of(count)).unwrap_or(min_count);
    let chunks = [count, k.div_ceil(count)];
    let pad_axis = |x: &Value, axis: usize| {
        let padding = |other| [0, if other == axis { shape::size(&chunks) - k } else { 0 }];
        graph.pad(x, &Vec::from_iter((0..x.rank()).map(padding)), 0)
    };
    let a = pad_axis(a, a.rank() - 1)?.reshape(&ops::concat_dims(&[a_dims, &chunks]))?;
    let b = pad_axis(b, b.rank() - 2)?.reshape(&ops::concat_dims(&[b_batch, &chunks, &b_matrix[1..]]))?;
    let sums = ops::matmul(graph, &ops::move_axis(graph, &a, -2, -3)?, &b, [false; 2])?;
    ops::reduce(graph, Reduction::Sum, &graph.cast(&sums, DType::Int32)?, &[-3], false)
}

/// Returns the exact int32 convolution of the channels-last `x` and `filter`, which hold float32 integers in
/// `[-255, 255]`. The channels of each group are split into chunks whose float32 sums are exact.
fn convolve_small_integers(
    graph: &GraphBuilder,
    [x, filter]: [&Value; 2],
    group_count: usize,
    options: &WindowOptions,
) -> Result<Value> {
    ops::check_min_rank("x", x, 3)?;
    ops::check_rank("filter", filter, x.rank())?;
    let (pixel_dims, channel_axis) = (&x.shape()[..x.rank() - 1], filter.rank() - 2);
    let (group_channels, tap_count) = (filter.shape()[channel_axis], shape::size(&filter.shape()[..channel_axis]));
    let is_valid = group_channels > 0 && x.shape()[x.rank() - 1] == group_channels.saturating_mul(group_count);
    ensure!(is_valid, "expected {group_count} groups of the channels of the filter {filter:?}, got {x:?}");
    let max_chunk_len = MAX_EXACT_TERMS / tap_count.max(1);
    if max_chunk_len == 0 {
        return ops::conv(graph, &graph.cast(x, DType::Int32)?, &graph.cast(filter, DType::Int32)?, options);
    }
    let groups = x.reshape(&ops::concat_dims(&[pixel_dims, &[group_count, group_channels]]))?;
    let convolve_chunk = |start: usize| {
        let len = max_chunk_len.min(group_channels - start);
        let shape = Shape::from_iter(pixel_dims.iter().copied().chain([group_count * len]));
        let chunk = ops::narrow(graph, &groups, x.rank(), start, len)?.reshape(&shape)?;
        graph.cast(
            &ops::conv(graph, &chunk, &ops::narrow(graph, filter, channel_axis, start, len)?, options)?,
            DType::Int32,
        )
    };
    ops::add_n(graph, &(0..group_channels).step_by(max_chunk_len).map(convolve_chunk).collect::<Result<Vec<_>>>()?)
}
