//! Ops that sort, deduplicate and search.

use crate::axes::{replace_dim, resolve_axis};
use crate::binary::{BinaryOp, binary_with_scalar};
use crate::checks::{check_min_rank, check_real, create_argument_error, get_common_dtype, get_dims};
use crate::complex::interleave_parts;
use crate::gather::gather_unchecked;
use crate::host::{HostCall, HostNumber, Unaligned, create_int_vector, create_iota, decode_dtype, dispatch_dtype};
use crate::host::{encode_dtype, try_with_capacity};
use crate::select::select;
use crate::unary::{UnaryOp, unary};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use tenrec_core::{DType, Error, HostArgs, HostFn, Result, shape};
use tenrec_engine::{GraphBuilder, Value};

/// Returns the `k` largest elements of the real `x` along its last axis in descending order, and their indices. NaN is
/// the largest, and equal elements keep their order.
pub fn top_k(graph: &GraphBuilder, x: &Value, k: usize) -> Result<[Value; 2]> {
    check_real("x", x)?;
    check_min_rank("x", x, 1)?;
    let [row_count, len, _] = shape::split_at_axis(x.shape(), x.rank() - 1);
    let indices = graph.top_k(&x.reshape(&[row_count, len])?, k)?;
    let values = graph.gather(&x.reshape(&[row_count, 1, len, 1])?, &indices)?;
    let shape = replace_dim(x.shape(), x.rank() - 1, k);
    Ok([values.reshape(&shape)?, indices.reshape(&shape)?])
}

/// The distinct keys of a sequence, with ids in the order of their first occurrence.
struct DistinctKeys {
    /// The id of each element of the sequence.
    ids: Vec<i32>,
    /// The index of the first occurrence of each id.
    first_indices: Vec<i32>,
}

impl DistinctKeys {
    fn new<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Result<DistinctKeys> {
        let (mut ids, mut first_indices) = (try_with_capacity(keys.len())?, try_with_capacity(keys.len())?);
        let mut ids_by_key = FxHashMap::default();
        for (index, key) in keys.enumerate() {
            let bytes = ids_by_key.len().saturating_mul(2 * size_of::<(K, i32)>());
            ids_by_key.try_reserve(1).map_err(|_| Error::OutOfMemory { bytes })?;
            let next_id = first_indices.len() as i32;
            let id = *ids_by_key.entry(key).or_insert(next_id);
            if id == next_id {
                first_indices.push(index as i32);
            }
            ids.push(id);
        }
        Ok(DistinctKeys { ids, first_indices })
    }
}

/// Whether [`unique`] merges NaNs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NanEquality {
    /// Each NaN is distinct, as in TensorFlow.
    Distinct,
    /// All NaNs are one value, as in NumPy.
    Equal,
}

/// Returns a matrix with one row for each slice of `x` along `axis`. Two rows have the same bits if their slices are equal.
fn create_slice_keys(graph: &GraphBuilder, x: &Value, axis: usize, nan_equality: NanEquality) -> Result<Value> {
    let elements = match x.dtype() {
        DType::String => create_int_vector(graph, &DistinctKeys::new(x.strings()?.iter())?.ids)?,
        dtype => graph.cast(x, dtype.compute_dtype())?,
    };
    let [outer, len, inner] = shape::split_at_axis(x.shape(), axis);
    let slices = graph.transpose(&elements.reshape(&[outer, len, inner])?, &[1, 0, 2])?;
    let keys = interleave_parts(graph, &slices.reshape(&[len, outer.saturating_mul(inner)])?)?;
    if !keys.dtype().is_float() || keys.size() == 0 {
        return Ok(keys);
    }
    // Adding 0 gives both zeros the same bits.
    let is_nan = unary(graph, UnaryOp::IsNan, &keys)?;
    let numbers = binary_with_scalar(graph, BinaryOp::Add, &keys, 0.0)?;
    let keys = select(graph, &is_nan, &graph.scalar(f64::NAN, keys.dtype())?, &numbers)?;
    if nan_equality == NanEquality::Equal {
        return Ok(keys);
    }
    let row_ids = select(graph, &is_nan, &create_iota(graph, 0, &[len, 1])?, &graph.int(-1)?)?;
    let key_bits = graph.bitcast(&keys, &[len, keys.dtype().get_storage_len(keys.shape()[1])], DType::Int32)?;
    graph.concat(&[key_bits, row_ids], 1)
}

/// Returns the distinct slices of `x` along `axis` in the order of their first occurrence, and the index of each slice
/// of `x` among them.
pub fn unique(graph: &GraphBuilder, x: &Value, axis: i64, nan_equality: NanEquality) -> Result<[Value; 2]> {
    let axis = resolve_axis(axis, x.rank())?;
    let (keys, len) = (graph.read(&create_slice_keys(graph, x, axis, nan_equality)?)?, x.shape()[axis]);
    let distinct = match keys.len() / len.max(1) {
        1 => DistinctKeys::new(keys.iter().copied())?,
        key_len => DistinctKeys::new((0..len).map(|index| &keys[index * key_len..][..key_len]))?,
    };
    let values = gather_unchecked(graph, x, axis, &create_int_vector(graph, &distinct.first_indices)?)?;
    Ok([values, create_int_vector(graph, &distinct.ids)?])
}

/// Where [`search_sorted`] inserts a value among the elements that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchSide {
    /// Before them: the lower bound.
    Left,
    /// After them: the upper bound.
    Right,
}

/// Returns the index at which each element of the matrix `values` is inserted into the same row of `sorted` to keep it
/// in ascending order.
pub fn search_sorted(graph: &GraphBuilder, sorted: &Value, values: &Value, side: SearchSide) -> Result<Value> {
    check_real("values", values)?;
    get_common_dtype(sorted, values)?;
    let ([row_count, len], [value_row_count, _]) =
        (get_dims("the sorted sequence", sorted)?, get_dims("values", values)?);
    if row_count != value_row_count {
        return Err(create_argument_error(
            "values",
            values,
            format_args!("the {row_count} rows of the sorted sequence"),
        ));
    }
    let call = HostCall {
        function: &SEARCH_SORTED,
        params: &[encode_dtype(values), f64::from(side == SearchSide::Right)],
        shape: values.shape(),
        dtype: DType::Int32,
        parallel_rank: 2,
        operations_per_element: 8 * (len + 1).ilog2() as usize,
    };
    call.defer(graph, &[sorted, values])
}

static SEARCH_SORTED: HostFn = HostFn {
    name: "SearchSorted",
    run: |args, result| dispatch_dtype!(decode_dtype(args.params[0]), run_search_sorted(args, result)),
};

fn run_search_sorted<T: HostNumber>(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let ([sorted, values], len) = ([0, 1].map(|input| args.input::<Unaligned<T>>(input)), args.shapes[0][1]);
    let is_right = args.params[1] != 0.0;
    for (index, insertion_index) in args.rows.clone().zip(result) {
        let (row, Unaligned(value)) = (&sorted[index / args.shape[1] * len..][..len], values[index]);
        *insertion_index = row.partition_point(|&Unaligned(x)| (x < value) | (is_right & (x == value))) as u32;
    }
    Ok(())
}
