//! Tensors of indices: their conversion to int32, and their bounds checks.

use crate::checks::check_integer;
use crate::host::try_with_capacity;
use tenrec_core::indices::Bounds;
use tenrec_core::{Buffer, DType, Elem, Result, Scalar};
use tenrec_engine::{GraphBuilder, Value};

/// A tensor of indices of any integer dtype, with the names that its errors use.
///
/// An index that is out of range is an error at the call if the tensor is cheap to compute, and otherwise at each read
/// of a result that depends on it.
#[derive(Clone, Copy)]
pub struct Indices<'a> {
    /// The tensor.
    pub value: &'a Value,
    /// The name of the op in the caller's format.
    pub op_name: &'static str,
    /// The name of the argument in the caller's format.
    pub name: &'static str,
}

impl<'a> Indices<'a> {
    /// Names `value` as the argument `name` of the op `op_name`.
    pub fn new(value: &'a Value, op_name: &'static str, name: &'static str) -> Indices<'a> {
        Indices { value, op_name, name }
    }

    /// Returns an int32 vector with the row-major offset of each tuple of `bounds.len()` consecutive indices.
    pub(crate) fn flatten_checked(self, graph: &GraphBuilder, bounds: &[Bounds]) -> Result<Value> {
        graph.flatten_checked_indices(
            &saturate_to_int32(graph, self.name, self.value)?,
            bounds,
            self.op_name,
            self.name,
        )
    }
}

/// Returns the bounds of the indices of a dimension of size `dim`.
pub(crate) fn get_bounds(dim: usize) -> Bounds {
    [0, dim as i32 - 1]
}

/// Converts the integer argument `x` to int32. An element outside int32 becomes the nearest limit, so an index that
/// is out of range stays out of range.
pub fn saturate_to_int32(graph: &GraphBuilder, name: &str, x: &Value) -> Result<Value> {
    check_integer(name, x)?;
    let dtype = x.dtype();
    if dtype.compute_dtype() == DType::Int32 {
        return graph.cast(x, DType::Int32);
    }
    let mut clamped = graph.map(Elem::IntMin, &[x, &graph.scalar(i32::MAX, dtype)?], dtype)?;
    if !dtype.is_unsigned() {
        clamped = graph.map(Elem::IntMax, &[&clamped, &graph.scalar(i32::MIN, dtype)?], dtype)?;
    }
    graph.cast(&clamped, DType::Int32)
}

/// Computes the integer argument `x`, and returns its elements [saturated](saturate_to_int32) to int32.
pub(crate) fn read_as_int32(graph: &GraphBuilder, name: &str, x: &Value) -> Result<Buffer> {
    graph.read(&saturate_to_int32(graph, name, x)?)
}

/// Computes the integer argument `x`, and returns its elements. A uint64 past int64 saturates.
pub fn read_integers(graph: &GraphBuilder, name: &str, x: &Value) -> Result<Vec<i64>> {
    check_integer(name, x)?;
    let (buffer, mut integers) = (graph.read(x)?, try_with_capacity(x.size())?);
    integers.extend((0..x.size()).map(|index| load_integer(x.dtype(), buffer.cast(), index)));
    Ok(integers)
}

/// Reads element `index` of `bytes`, which hold integers of `dtype`. A uint64 past int64 saturates.
pub(crate) fn load_integer(dtype: DType, bytes: &[u8], index: usize) -> i64 {
    match dtype {
        DType::Int32 => i32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
        _ => Scalar::load(dtype, bytes, index).to_i128().min(i64::MAX.into()) as i64,
    }
}
