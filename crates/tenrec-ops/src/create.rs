//! Ops that create tensors from numbers and shapes.

use crate::axes::{concat_dims, insert_dim, resolve_axis};
use crate::checks::{check_dtype, check_integer, check_rank};
use crate::host::{HostCall, create_iota, decode_dtype, encode_dtype, try_repeat};
use crate::indices::{load_integer, saturate_to_int32};
use crate::movement::move_elements;
use crate::select::select;
use std::ops::Range;
use std::sync::Arc;
use tenrec_core::shape::{self, MAX_SIZE};
use tenrec_core::{AlignedBuffer, DType, Elem, HostArgs, HostFn, Result, Scalar, ensure, invalid};
use tenrec_engine::{GraphBuilder, Value};

/// Creates a tensor of zeros, or of empty strings.
pub fn zeros(graph: &GraphBuilder, shape: &[usize], dtype: DType) -> Result<Value> {
    if dtype == DType::String { fill_with_string(b"", shape) } else { graph.full(0, shape, dtype) }
}

/// Creates a tensor whose every element is `string`.
pub fn fill_with_string(string: &[u8], shape: &[usize]) -> Result<Value> {
    Value::from_strings(try_repeat(Arc::from(string), shape::checked_size(shape)?)?, shape)
}

/// Returns the number of elements `start + index * step` before `limit`, which is 0 if `step` points away from it.
/// Returns `None` if `step` is 0 or the number exceeds the limit of a dimension.
///
/// The division is rounded in `dtype`, as in TensorFlow, so the number can differ between float32 and float64.
pub fn get_range_len([start, limit, step]: [Scalar; 3], dtype: DType) -> Option<usize> {
    let round = |value: f64| Scalar::Float(value).cast(dtype.compute_dtype()).to_f64();
    let len = match dtype {
        _ if step.to_f64() == 0.0 => return None,
        _ if dtype.is_float() => round(round(limit.to_f64() - start.to_f64()) / step.to_f64()).ceil(),
        _ => {
            let (distance, step) = (limit.to_i128() - start.to_i128(), step.to_i128());
            ((distance * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs().max(1)) as f64
        }
    };
    (len <= MAX_SIZE as f64).then_some(len as usize)
}

/// Writes `start + index * step` to consecutive `elements` of `buffer`, which stores the real `dtype`. It is exact for
/// integers, and is otherwise computed in float64.
pub(crate) fn write_sequence(
    buffer: &mut AlignedBuffer,
    dtype: DType,
    elements: Range<usize>,
    [start, step]: [Scalar; 2],
) {
    let (first, increment) = (start.to_f64(), step.to_f64());
    let get_float = |index: i32| first + f64::from(index) * increment;
    match dtype {
        DType::Float32 => {
            buffer[elements].iter_mut().zip(0..).for_each(|(bits, index)| *bits = (get_float(index) as f32).to_bits())
        }
        DType::Int32 => {
            buffer[elements].iter_mut().zip(0..).for_each(|(bits, index)| *bits = get_float(index) as i32 as u32)
        }
        _ => elements.zip(0..).for_each(|(offset, index)| {
            let element = match (start, step) {
                (Scalar::Int(start), Scalar::Int(step)) => Scalar::Int(start + i128::from(index) * step),
                _ => Scalar::Float(get_float(index)),
            };
            element.store(dtype, buffer.cast_mut(), offset);
        }),
    }
}

/// Allocates the storage of `len` elements of `dtype` for [`write_sequence`], which does not write its padding.
pub(crate) fn allocate_sequence(dtype: DType, len: usize) -> Result<AlignedBuffer> {
    let storage_len = dtype.get_storage_len(shape::checked_size(&[len])?);
    if dtype.is_packed() { AlignedBuffer::zeroed(storage_len) } else { AlignedBuffer::new(storage_len) }
}

/// Creates the vector of the real `dtype` with the `len` elements `start + index * step`.
pub fn sequence(graph: &GraphBuilder, start: Scalar, step: Scalar, len: usize, dtype: DType) -> Result<Value> {
    ensure!(dtype.is_real(), "expected a real dtype, got {dtype}");
    let mut buffer = allocate_sequence(dtype, len)?;
    write_sequence(&mut buffer, dtype, 0..len, [start, step]);
    graph.from_buffer(buffer, &[len], dtype)
}

/// Creates the vector of `dtype` from `start` up to, but excluding, `limit` in increments of `step`. It is an error
/// if `step` points away from `limit`.
pub fn range(graph: &GraphBuilder, [start, limit, step]: [Scalar; 3], dtype: DType) -> Result<Value> {
    ensure!(dtype.is_real(), "expected a real dtype, got {dtype}");
    let [start, limit, step] = [start, limit, step].map(|number| number.cast(dtype));
    let is_toward_limit = if step.to_f64() > 0.0 { start <= limit } else { start >= limit };
    let len = get_range_len([start, limit, step], dtype).filter(|_| is_toward_limit).ok_or_else(|| {
        let [start, limit, step] = [start, limit, step].map(Scalar::to_f64);
        invalid!("expected a step that reaches {limit} from {start} within {MAX_SIZE} elements, got {step}")
    })?;
    sequence(graph, start, step, len, dtype)
}

/// Creates the vector of `count` evenly spaced elements from `start` to `stop`, inclusive.
pub fn linspace(graph: &GraphBuilder, start: f64, stop: f64, count: usize, dtype: DType) -> Result<Value> {
    let step = if count > 1 { (stop - start) / (count - 1) as f64 } else { 0.0 };
    sequence(graph, start.into(), step.into(), count, dtype)
}

/// Inserts a dimension of size `depth` at `axis` of the result, which is the scalar `on_value` at each of the integer
/// `indices` and `off_value` elsewhere. An index that is out of range selects nothing.
pub fn one_hot(
    graph: &GraphBuilder,
    indices: &Value,
    depth: usize,
    [on_value, off_value]: [&Value; 2],
    axis: i64,
) -> Result<Value> {
    let (indices, axis) = (saturate_to_int32(graph, "indices", indices)?, resolve_axis(axis, indices.rank() + 1)?);
    let shape = insert_dim(indices.shape(), axis, depth);
    if shape::checked_size(&shape)? == 0 {
        return zeros(graph, &shape, on_value.dtype());
    }
    let [outer, _, inner] = shape::split_at_axis(&shape, axis);
    let operands = [&indices.reshape(&[outer, 1, inner])?, &create_iota(graph, 0, &[depth, 1])?];
    let is_selected = graph.map(Elem::IntEqual, &operands, DType::Bool)?;
    select(graph, &is_selected, &on_value.reshape(&[])?, &off_value.reshape(&[])?)?.reshape(&shape)
}

/// Returns the tensor of twice the rank of `x` that has `x` on its diagonal and zeros elsewhere.
pub fn diag(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    let (len, shape) = (x.size(), concat_dims(&[x.shape(), x.shape()]));
    move_elements(graph, x, &|x| {
        // Appending `len` zeros to each element moves the next one a row down and a column to the right.
        let padded = graph.pad(&x.reshape(&[len, 1])?, &[[0, 0], [0, len]], 0)?;
        graph.view(&padded, 0, &[len * len], &[1])?.reshape(&shape)
    })
}

/// Returns the shape that the shapes in the integer vectors `s0` and `s1` broadcast to. A negative dimension, which
/// denotes an unknown size, broadcasts like any other.
pub fn broadcast_shapes(graph: &GraphBuilder, s0: &Value, s1: &Value) -> Result<Value> {
    check_integer("s0", s0)?;
    check_rank("s0", s0, 1)?;
    check_rank("s1", s1, 1)?;
    check_dtype("s1", s1, s0.dtype())?;
    let call = HostCall {
        function: &BROADCAST_SHAPES,
        params: &[encode_dtype(s0)],
        shape: &[s0.size().max(s1.size())],
        dtype: s0.dtype(),
        parallel_rank: 0,
        operations_per_element: 10,
    };
    call.run_or_defer(graph, &[s0, s1])
}

static BROADCAST_SHAPES: HostFn = HostFn { name: "BroadcastArgs", run: run_broadcast_shapes };

fn run_broadcast_shapes(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (dtype, rank) = (decode_dtype(args.params[0]), args.shape[0]);
    for axis in 0..rank {
        let [a, b] = [0, 1].map(|input| {
            let index = (axis + args.shapes[input][0]).checked_sub(rank);
            index.map_or(1, |index| load_integer(dtype, args.input(input), index))
        });
        ensure!(a == b || a == 1 || b == 1, "s0 and s1 do not broadcast: they have {a} and {b} on axis {axis}");
        Scalar::from(if a == 1 { b } else { a }).store(dtype, bytemuck::cast_slice_mut(result), axis);
    }
    Ok(())
}
