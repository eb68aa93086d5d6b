//! Reductions and cumulative sums and products.

use crate::axes::{AxisSet, remove_dim, resolve_axis};
use crate::binary::div;
use crate::checks::{check_dtype, check_numeric, check_real};
use crate::complex::{interleave_parts, scan_complex_product};
use crate::reshape::reverse;
use crate::slice::narrow;
use tenrec_core::{ArgReduceOp, DType, ReduceOp, Result, Scan, Shape, shape};
use tenrec_engine::{GraphBuilder, Value};

/// A function that combines the elements along some axes. The result has the dtype of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Reduction {
    Sum,
    Product,
    /// The mean of integers is summed in 64 bits and truncated toward zero.
    Mean,
    Max,
    Min,
    /// The logical AND of bools.
    All,
    /// The logical OR of bools.
    Any,
}

/// Reduces `axes` of `x`, which remain with size 1 if `keep_dims`. An empty list reduces nothing.
pub fn reduce(graph: &GraphBuilder, reduction: Reduction, x: &Value, axes: &[i64], keep_dims: bool) -> Result<Value> {
    let op = match reduction {
        Reduction::Sum | Reduction::Mean => check_numeric("x", x).map(|()| ReduceOp::Sum),
        Reduction::Product => check_numeric("x", x).map(|()| ReduceOp::Product),
        Reduction::Max => check_real("x", x).map(|()| ReduceOp::Max),
        Reduction::Min => check_real("x", x).map(|()| ReduceOp::Min),
        Reduction::All => check_dtype("x", x, DType::Bool).map(|()| ReduceOp::Min),
        Reduction::Any => check_dtype("x", x, DType::Bool).map(|()| ReduceOp::Max),
    }?;
    let accumulator_dtype = match x.dtype() {
        DType::Float16 => DType::Float32,
        dtype if reduction == Reduction::Mean && dtype.is_integer() && dtype != DType::Uint64 => DType::Int64,
        dtype => dtype,
    };
    let mut result =
        reduce_axes(graph, op, graph.cast(x, accumulator_dtype)?, AxisSet::new(axes, x.shape())?, keep_dims)?;
    if reduction == Reduction::Mean {
        result = div(graph, &result, &graph.scalar(x.size() / result.size().max(1), accumulator_dtype)?)?;
    }
    graph.cast(&result, x.dtype())
}

/// Reduces each run of adjacent `axes` in one pass, with no transpose.
fn reduce_axes(graph: &GraphBuilder, op: ReduceOp, mut x: Value, axes: AxisSet, keep_dims: bool) -> Result<Value> {
    let (mut shape, rank, mut end) = (Shape::from(x.shape()), x.rank(), 0);
    while let Some(start) = (end..rank).find(|&axis| axes.contains(axis)) {
        end = (start..rank).find(|&axis| !axes.contains(axis) && shape[axis] != 1).unwrap_or(rank);
        let blocks = x.reshape(&[&shape[..start], &shape[start..end], &shape[end..]].map(shape::size))?;
        x = if x.dtype() == DType::Complex64 { reduce_complex(graph, op, &blocks) } else { graph.reduce(op, &blocks) }?;
        shape[start..end].fill(1);
    }
    x.reshape(&Shape::from_iter((0..rank).filter(|&axis| keep_dims || !axes.contains(axis)).map(|axis| shape[axis])))
}

/// Returns the sum or the product along the middle axis of the complex `[outer, len, inner]`.
fn reduce_complex(graph: &GraphBuilder, op: ReduceOp, z: &Value) -> Result<Value> {
    let [outer, len, inner] = z.dims()?;
    match op {
        ReduceOp::Sum => graph.bitcast(&graph.reduce(op, &interleave_parts(graph, z)?)?, &[outer, inner], z.dtype()),
        _ if len == 0 => graph.full(1, &[outer, inner], z.dtype()),
        _ => narrow(graph, &scan_complex_product(graph, z)?, 1, len - 1, 1),
    }
}

/// Returns the index of the first maximum or minimum of the real `x` along `axis`, ignoring NaN.
pub fn arg_reduce(graph: &GraphBuilder, op: ArgReduceOp, x: &Value, axis: i64) -> Result<Value> {
    check_real("x", x)?;
    let axis = resolve_axis(axis, x.rank())?;
    graph.arg_reduce(op, &x.reshape(&shape::split_at_axis(x.shape(), axis))?)?.reshape(&remove_dim(x.shape(), axis))
}

/// The options of [`cumsum`] and [`cumprod`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanOptions {
    /// Excludes each element from its own result.
    pub exclusive: bool,
    /// Accumulates from the last element to the first.
    pub reverse: bool,
}

/// Returns the cumulative sum of `x` along `axis`.
pub fn cumsum(graph: &GraphBuilder, x: &Value, axis: i64, options: ScanOptions) -> Result<Value> {
    scan_axis(graph, x, axis, false, options)
}

/// Returns the cumulative product of `x` along `axis`.
pub fn cumprod(graph: &GraphBuilder, x: &Value, axis: i64, options: ScanOptions) -> Result<Value> {
    scan_axis(graph, x, axis, true, options)
}

fn scan_axis(graph: &GraphBuilder, x: &Value, axis: i64, is_product: bool, options: ScanOptions) -> Result<Value> {
    check_numeric("x", x)?;
    let mut blocks = x.reshape(&shape::split_at_axis(x.shape(), resolve_axis(axis, x.rank())?))?;
    if !(is_product && x.dtype() == DType::Complex64) {
        let (parts, ScanOptions { exclusive, reverse }) = (interleave_parts(graph, &blocks)?, options);
        let scan = Scan {
            is_product,
            number_kind: parts.dtype().number_kind(),
            is_exclusive: exclusive,
            is_reversed: reverse,
        };
        return graph.bitcast(&graph.scan(scan, &parts)?, x.shape(), x.dtype());
    }
    let (len, reversed_axes) = (blocks.shape()[1], if options.reverse { &[1][..] } else { &[] });
    blocks = reverse(graph, &blocks, reversed_axes)?;
    if options.exclusive {
        blocks = narrow(graph, &graph.pad(&blocks, &[[0, 0], [1, 0], [0, 0]], 1)?, 1, 0, len)?;
    }
    reverse(graph, &scan_complex_product(graph, &blocks)?, reversed_axes)?.reshape(x.shape())
}
