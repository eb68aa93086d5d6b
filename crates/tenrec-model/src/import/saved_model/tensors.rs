//! Decodes TensorFlow's stored tensors.

use super::proto;
use crate::import::tensor_data::{decode_tensor, decode_with};
use crate::import::tensorflow::dtypes::{BFLOAT16, find_dtype, get_type_name};
use tenrec_core::{DType, Result, ensure, shape, unsupported};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

fn get_stored_dtype(type_name: &str) -> Result<DType> {
    find_dtype(type_name).ok_or_else(|| unsupported!("a stored tensor has dtype {type_name}, which is not supported"))
}

/// Creates a tensor of `shape` from the raw `bytes` of elements of TensorFlow's numeric type `type_name`.
pub fn decode_content(graph: &GraphBuilder, type_name: &str, bytes: &[u8], shape: &[usize]) -> Result<Value> {
    match get_stored_dtype(type_name)? {
        dtype if type_name == BFLOAT16 => {
            decode_with(graph, bytes, shape, dtype, |bits| u32::from(u16::from_le_bytes(bits)) << 16)
        }
        dtype => decode_tensor(graph, bytes, shape, dtype),
    }
}

/// Decodes a `TensorProto`. If it lists fewer elements than its shape has, the last is repeated, or else zero.
pub fn decode_constant(graph: &GraphBuilder, tensor: &proto::Tensor) -> Result<Value> {
    let (shape, type_name) = (tensor.shape.to_static_shape()?, get_type_name(tensor.dtype));
    if !tensor.content.is_empty() {
        return decode_content(graph, type_name, &tensor.content, &shape);
    }
    let (elements, size) = (decode_repeated_fields(graph, type_name, tensor)?, shape::size(&shape));
    let last = match elements.size() {
        len if len == size => return elements.reshape(&shape),
        0 => ops::zeros(graph, &[], elements.dtype())?,
        len => {
            ensure!(len < size, "expected at most {size} elements for a constant of shape {shape:?}, got {len}");
            ops::narrow(graph, &elements, 0, len - 1, 1)?
        }
    };
    let repeated = ops::broadcast_to(graph, &last, &[size - elements.size()])?;
    ops::concat(graph, &[elements, repeated], 0)?.reshape(&shape)
}

/// Returns the elements in the field of `tensor` for its type, as a vector.
fn decode_repeated_fields(graph: &GraphBuilder, type_name: &str, tensor: &proto::Tensor) -> Result<Value> {
    let element_bytes = match get_stored_dtype(type_name)? {
        DType::String => {
            let strings = tensor.strings.iter().map(|string| string[..].into()).collect();
            return Value::from_strings(strings, &[tensor.strings.len()]);
        }
        _ if type_name == BFLOAT16 => 2,
        dtype => dtype.size_bytes(),
    };
    let integers =
        [&tensor.ints, &tensor.longs, &tensor.bools, &tensor.half_bits, &tensor.unsigned_ints, &tensor.unsigned_longs];
    let integers = integers.into_iter().flatten().flat_map(|value| value.to_le_bytes().into_iter().take(element_bytes));
    let floats = tensor.floats.iter().chain(&tensor.complex_parts).flat_map(|value| value.to_le_bytes());
    let doubles = tensor.doubles.iter().flat_map(|value| value.to_le_bytes());
    let bytes = Vec::from_iter(integers.chain(floats).chain(doubles));
    decode_content(graph, type_name, &bytes, &[bytes.len() / element_bytes])
}
