//! The Rust types of a tensor's elements.

use half::f16;
use half::slice::HalfFloatSliceExt;
use tenrec_core::{DType, Result, invalid};
use tenrec_engine::{GraphBuilder, Value};

/// The Rust type of the elements of a dtype: a primitive integer or float, [`f16`](struct@f16), `bool`, `[f32; 2]` for
/// complex64, and `String` or `Vec<u8>` for a string.
pub trait Element: Sized + sealed::Storage {
    /// The dtype of a tensor of these elements.
    const DTYPE: DType;
}

/// Every [`Element`] except `f64`, so that a float literal such as `1.0` is inferred to be `f32`.
///
/// [`Tensor::from_slice`](crate::Tensor::from_slice) takes `f64`.
#[diagnostic::on_unimplemented(note = "`Tensor::from_slice` takes every element type, including `f64`")]
pub trait InferredElement: Element {}

pub(crate) mod sealed {
    use super::*;

    pub trait Storage: Sized {
        /// Creates a tensor of `shape` from a copy of `elements`.
        fn store(graph: &GraphBuilder, elements: &[Self], shape: &[usize]) -> Result<Value>;
        /// Computes `value`, which has the dtype of this type, and copies its elements.
        fn load(graph: &GraphBuilder, value: &Value) -> Result<Vec<Self>>;
    }
}

macro_rules! impl_elements {
    ($($element:ty => $dtype:ident, $store:expr, $load:expr $(, $marker:ident)?;)*) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Storage for $element {
            fn store(graph: &GraphBuilder, elements: &[Self], shape: &[usize]) -> Result<Value> {
                $store(graph, elements, shape)
            }

            fn load(graph: &GraphBuilder, value: &Value) -> Result<Vec<Self>> {
                $load(graph, value)
            }
        }

        $(impl $marker for $element {})?
    )*};
}

impl_elements! {
    f64 => Float64, store_numbers, GraphBuilder::read_to_vec;
    f32 => Float32, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    f16 => Float16, store_float16, load_float16, InferredElement;
    i8 => Int8, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    u8 => Uint8, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    i16 => Int16, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    u16 => Uint16, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    i32 => Int32, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    u32 => Uint32, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    i64 => Int64, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    u64 => Uint64, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    [f32; 2] => Complex64, store_numbers, GraphBuilder::read_to_vec, InferredElement;
    bool => Bool, store_bools, load_bools, InferredElement;
    Vec<u8> => String, store_strings, load_byte_strings, InferredElement;
    String => String, store_strings, load_utf8_strings, InferredElement;
}

fn store_numbers<T: Element + bytemuck::Pod>(graph: &GraphBuilder, elements: &[T], shape: &[usize]) -> Result<Value> {
    graph.from_slice(elements, shape, T::DTYPE)
}

fn store_float16(graph: &GraphBuilder, elements: &[f16], shape: &[usize]) -> Result<Value> {
    graph.from_slice(elements.reinterpret_cast(), shape, DType::Float16)
}

fn load_float16(graph: &GraphBuilder, value: &Value) -> Result<Vec<f16>> {
    Ok(graph.read_to_vec(value)?.into_iter().map(f16::from_bits).collect())
}

fn store_bools(graph: &GraphBuilder, elements: &[bool], shape: &[usize]) -> Result<Value> {
    graph.from_slice(bytemuck::cast_slice::<bool, u8>(elements), shape, DType::Bool)
}

fn load_bools(graph: &GraphBuilder, value: &Value) -> Result<Vec<bool>> {
    Ok(graph.read_to_vec::<u8>(value)?.into_iter().map(|byte| byte != 0).collect())
}

fn store_strings(_: &GraphBuilder, strings: &[impl AsRef<[u8]>], shape: &[usize]) -> Result<Value> {
    Value::from_strings(strings.iter().map(|string| string.as_ref().into()).collect(), shape)
}

fn load_byte_strings(_: &GraphBuilder, value: &Value) -> Result<Vec<Vec<u8>>> {
    Ok(value.strings()?.iter().map(|string| string.to_vec()).collect())
}

fn load_utf8_strings(graph: &GraphBuilder, value: &Value) -> Result<Vec<String>> {
    let decode = |bytes| String::from_utf8(bytes).map_err(|_| invalid!("a string is not UTF-8; read it as Vec<u8>"));
    load_byte_strings(graph, value)?.into_iter().map(decode).collect()
}
