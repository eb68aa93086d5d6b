//! Dequantizes weights that are packed into bytes, with a scale for each block.

use super::special_functions::resize_last_axis;
use crate::executor::call::Call;
use tenrec_core::{DType, Result, ensure};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

/// Returns `x` with its last dimension replaced by `dims`.
fn reshape_rows(x: &Value, dims: &[usize]) -> Result<Value> {
    x.reshape(&ops::concat_dims(&[&x.shape()[..x.rank() - 1], dims]))
}

/// Returns the integers of `bit_width` in each row of `bytes` as float32.
fn unpack_rows(graph: &GraphBuilder, bytes: &Value, bit_width: usize) -> Result<Value> {
    ops::check_dtype("the packed data", bytes, DType::Uint8)?;
    ops::check_min_rank("the packed data", bytes, 1)?;
    let count = 8 / bit_width;
    let table = ops::generate(graph, &[1, 1, 256, count], DType::Float32, &mut |index| {
        (((index / count) >> (index % count * bit_width)) % (1 << bit_width)).into()
    })?;
    let elements = graph.gather(&table, &graph.cast(bytes, DType::Int32)?.reshape(&[1, bytes.size()])?)?;
    let (row_dims, byte_count) = (&bytes.shape()[..bytes.rank() - 1], bytes.shape()[bytes.rank() - 1]);
    elements.reshape(&ops::concat_dims(&[row_dims, &[byte_count.saturating_mul(count)]]))
}

/// Executes [`DequantizePacked`](crate::graph::QuantizationOp::DequantizePacked).
pub fn dequantize_packed(
    call: &Call<'_>,
    bytes: &Value,
    bit_width: usize,
    block_size: usize,
    len: Option<usize>,
) -> Result<Value> {
    let (elements, scales) = (unpack_rows(call, bytes, bit_width)?, call.tensor(1)?);
    let (row_dims, stored_len) = (&elements.shape()[..bytes.rank() - 1], elements.shape()[bytes.rank() - 1]);
    let len = len.unwrap_or(stored_len);
    let block_count = len.div_ceil(block_size);
    let is_valid = len > 0 && (len..=block_count * block_size).contains(&stored_len);
    ensure!(is_valid, "expected rows of {len} elements of {bit_width} bits in blocks of {block_size}, got {bytes:?}");
    let check_parameter = |name, parameter: &Value, column_count| {
        ops::check_shape(name, parameter, &ops::concat_dims(&[row_dims, &[column_count]]))
    };
    let align_to_blocks = |parameter: &Value| reshape_rows(&call.cast(parameter, DType::Float32)?, &[block_count, 1]);
    check_parameter("scales", &scales, block_count)?;
    let zero_points = match call.optional_tensor(2)? {
        None => call.scalar(1 << (bit_width - 1), DType::Float32)?,
        Some(packed) if packed.dtype() == DType::Uint8 => {
            check_parameter("zero_points", &packed, block_count.div_ceil(8 / bit_width))?;
            align_to_blocks(&resize_last_axis(call, &unpack_rows(call, &packed, bit_width)?, block_count)?)?
        }
        Some(floats) => check_parameter("zero_points", &floats, block_count).and_then(|()| align_to_blocks(&floats))?,
    };
    let padded_len = block_count * block_size;
    let blocks = reshape_rows(&resize_last_axis(call, &elements, padded_len)?, &[block_count, block_size])?;
    let result = ops::mul(call, &ops::sub(call, &blocks, &zero_points)?, &align_to_blocks(&scales)?)?;
    resize_last_axis(call, &result.reshape(&ops::concat_dims(&[row_dims, &[padded_len]]))?, len)
}
