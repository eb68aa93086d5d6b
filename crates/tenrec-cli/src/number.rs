//! Converts between tensors of any real dtype and numbers on the host, without loss.

use anyhow::{Context, Result};
use std::fmt;
use std::ops::RangeInclusive;
use tenrec::{DType, Tensor};

/// The largest magnitude up to which a float64 identifies an integer. A larger one may have been rounded.
const MAX_SAFE_INTEGER: f64 = ((1u64 << f64::MANTISSA_DIGITS) - 1) as f64;

/// An element of any real dtype. A bool is the integer 0 or 1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// Returns the nearest float64.
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    /// Returns `None` for a float that has a fraction, is not finite, or exceeds [`MAX_SAFE_INTEGER`].
    fn to_integer(self) -> Option<i128> {
        match self {
            Number::Integer(value) => Some(value),
            Number::Float(value) => (value.fract() == 0.0 && value.abs() <= MAX_SAFE_INTEGER).then_some(value as i128),
        }
    }
}

/// Prints every digit of an integer, and the shortest text that parses back to a float.
impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Integer(value) => write!(formatter, "{value}"),
            Number::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

/// Returns the elements of `tensor`, whose dtype must be real, in row-major order.
pub fn read_numbers(tensor: &Tensor) -> Result<Box<dyn Iterator<Item = Number>>> {
    Ok(match tensor.dtype() {
        DType::Uint64 => Box::new(tensor.to_vec::<u64>()?.into_iter().map(|value| Number::Integer(value.into()))),
        dtype if dtype.is_float() => Box::new(tensor.cast(DType::Float64)?.to_vec()?.into_iter().map(Number::Float)),
        _ => {
            Box::new(tensor.cast(DType::Int64)?.to_vec::<i64>()?.into_iter().map(|value| Number::Integer(value.into())))
        }
    })
}

/// Returns the values of `dtype`, or `None` unless it is an integer type or bool.
fn get_integer_range(dtype: DType) -> Option<RangeInclusive<i128>> {
    let value_count = 1i128 << (8 * dtype.size_bytes());
    match dtype {
        DType::Bool => Some(0..=1),
        _ if dtype.is_unsigned() => Some(0..=value_count - 1),
        _ if dtype.is_integer() => Some(-value_count / 2..=value_count / 2 - 1),
        _ => None,
    }
}

/// Creates a tensor of `shape` and the numeric `dtype` from `numbers`. A float dtype rounds them. An integer dtype or
/// bool fails on the first one that it cannot represent.
pub fn create_tensor(numbers: impl Iterator<Item = Number>, shape: &[usize], dtype: DType) -> Result<Tensor> {
    let Some(range) = get_integer_range(dtype) else {
        return Ok(Tensor::from_slice(&Vec::from_iter(numbers.map(Number::to_f64)), shape)?.cast(dtype)?);
    };
    let to_bits = |(index, number): (usize, Number)| {
        let integer = number.to_integer().filter(|integer| range.contains(integer));
        let format_error =
            || format!("element {index}: expected a value that {dtype} represents exactly, got {number}");
        // A uint64 above `i64::MAX` wraps here, and wraps back in the cast below.
        integer.map(|integer| integer as i64).with_context(format_error)
    };
    let elements = numbers.enumerate().map(to_bits).collect::<Result<Vec<_>>>()?;
    Ok(Tensor::from_slice(&elements, shape)?.cast(dtype)?)
}
