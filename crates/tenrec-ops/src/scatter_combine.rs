//! Scatters and segment reductions that combine slices by their sum, product, minimum or maximum.

use crate::checks::{check_dtype, check_numeric, check_real, check_shape, get_dims};
use crate::host::{HostCall, HostNumber, Unaligned, decode_dtype, dispatch_dtype, encode_dtype};
use crate::indices::Indices;
use crate::scatter::{add_rows, flatten_segments, flatten_updates, resolve_destinations};
use tenrec_core::{DType, HostArgs, HostFn, Result, Scalar};
use tenrec_engine::{GraphBuilder, Value};

/// How a scatter combines an update with the element at its destination. A minimum or maximum with NaN is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Combiner {
    Sum,
    Product,
    Min,
    Max,
}

impl Combiner {
    /// Every combiner, indexed by its discriminant.
    const ALL: [Combiner; 4] = [Combiner::Sum, Combiner::Product, Combiner::Min, Combiner::Max];

    /// Returns the finite element of `dtype` that leaves any other finite one unchanged.
    fn get_identity(self, dtype: DType) -> Scalar {
        let float_max = match dtype {
            DType::Float16 => 65504.0,
            DType::Float32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        let bit_count = 8 * dtype.size_bytes();
        let integer_min = if dtype.is_unsigned() { 0 } else { -1 << (bit_count - 1) };
        match self {
            Combiner::Sum => 0.into(),
            Combiner::Product => 1.into(),
            Combiner::Min if dtype.is_float() => Scalar::Float(float_max),
            Combiner::Max if dtype.is_float() => Scalar::Float(-float_max),
            Combiner::Min => Scalar::Int(integer_min + (1 << bit_count) - 1),
            Combiner::Max => Scalar::Int(integer_min),
        }
    }
}

/// Returns the matrix `base` with each row of `updates` combined into the row at its entry of the int32 vector `rows`.
/// An entry that is out of range is ignored. Only a sum takes complex numbers.
pub fn combine_rows(
    graph: &GraphBuilder,
    combiner: Combiner,
    base: &Value,
    rows: &Value,
    updates: &Value,
) -> Result<Value> {
    let ([_, row_len], [update_count]) = (get_dims("base", base)?, get_dims("rows", rows)?);
    check_dtype("rows", rows, DType::Int32)?;
    check_numeric("updates", updates)?;
    check_dtype("updates", updates, base.dtype())?;
    check_shape("updates", updates, &[update_count, row_len])?;
    if combiner == Combiner::Sum {
        return add_rows(graph, base, rows, updates);
    }
    check_real("updates", updates)?;
    let call = HostCall {
        function: &COMBINE_ROWS,
        params: &[encode_dtype(base), f64::from(combiner as u8)],
        shape: base.shape(),
        dtype: base.dtype(),
        parallel_rank: 0,
        operations_per_element: 1 + updates.size() / base.size().max(1),
    };
    call.defer(graph, &[base, rows, updates])
}

static COMBINE_ROWS: HostFn = HostFn {
    name: "ScatterCombine",
    run: |args, result| {
        dispatch_dtype!(decode_dtype(args.params[0]), run_combine_rows(args, result));
        Ok(())
    },
};

fn run_combine_rows<T: HostNumber>(args: &HostArgs<'_>, result: &mut [u32]) {
    let (combiner, [row_count, row_len]) = (Combiner::ALL[args.params[1] as usize], [args.shape[0], args.shape[1]]);
    let is_nan = |element: T| element.partial_cmp(&element).is_none();
    let combine = |current: T, update: T| match combiner {
        Combiner::Sum => current.add(update),
        Combiner::Product => current.mul(update),
        Combiner::Min if update < current || is_nan(update) => update,
        Combiner::Max if update > current || is_nan(update) => update,
        Combiner::Min | Combiner::Max => current,
    };
    result.copy_from_slice(args.input(0));
    let result: &mut [Unaligned<T>] = bytemuck::cast_slice_mut(result);
    // As a `u32`, a negative row is out of range too.
    let updates = args.input::<u32>(1).iter().zip(args.input::<Unaligned<T>>(2).chunks_exact(row_len.max(1)));
    for (&row, update) in updates.filter(|&(&row, _)| (row as usize) < row_count) {
        for (current, update) in result[row as usize * row_len..].iter_mut().zip(update) {
            *current = Unaligned(combine(current.0, update.0));
        }
    }
}

/// Like [`scatter_update`](crate::scatter_update), but combines each of `updates` with the slice at its destination.
pub fn scatter_combine(
    graph: &GraphBuilder,
    combiner: Combiner,
    tensor: &Value,
    indices: Indices<'_>,
    updates: &Value,
) -> Result<Value> {
    let destinations = resolve_destinations(graph, indices, tensor.shape())?;
    let (base, updates) =
        (tensor.reshape(&destinations.matrix_shape)?, flatten_updates("updates", updates, &destinations)?);
    combine_rows(graph, combiner, &base, &destinations.rows, &updates)?.reshape(tensor.shape())
}

/// Like [`unsorted_segment_sum`](crate::unsorted_segment_sum), for any `combiner`. The minimum of an empty segment is
/// the greatest finite value of the dtype, and its maximum is the least.
pub fn combine_segments(
    graph: &GraphBuilder,
    combiner: Combiner,
    x: &Value,
    segment_ids: Indices<'_>,
    segment_count: usize,
) -> Result<Value> {
    let (rows, slices, shape) = flatten_segments(graph, x, segment_ids, segment_count)?;
    let base = graph.full(combiner.get_identity(x.dtype()), &[segment_count, slices.shape()[1]], x.dtype())?;
    combine_rows(graph, combiner, &base, &rows, &slices)?.reshape(&shape)
}
