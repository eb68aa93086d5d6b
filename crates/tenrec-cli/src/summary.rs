//! Formats an output tensor as one line of text.

use crate::number::{Number, read_numbers};
use anyhow::Result;
use tenrec::{DType, Tensor};

/// The number of leading elements that a summary prints.
const PREVIEW_LEN: usize = 6;

/// Formats the first [`PREVIEW_LEN`] elements of `tensor` and, if it has more, its minimum, maximum and mean.
pub fn summarize_tensor(tensor: &Tensor) -> Result<String> {
    let flat = tensor.reshape(&[tensor.size() as isize])?;
    let preview = format_elements(&flat.slice(&[0], &[tensor.size().min(PREVIEW_LEN) as isize])?)?.join(", ");
    Ok(match tensor.size() {
        ..=PREVIEW_LEN => format!("[{preview}]"),
        _ if tensor.dtype().is_real() => format!("{}  [{preview}, ...]", format_statistics(tensor)?),
        _ => format!("[{preview}, ...]"),
    })
}

fn format_elements(tensor: &Tensor) -> Result<Vec<String>> {
    let format_bytes = |bytes: &Vec<u8>| format!("{:?}", String::from_utf8_lossy(bytes));
    Ok(match tensor.dtype() {
        DType::Bool => tensor.to_vec::<bool>()?.iter().map(bool::to_string).collect(),
        DType::Complex64 => tensor.to_vec::<[f32; 2]>()?.iter().map(|parts| format!("{parts:.4?}")).collect(),
        DType::String => tensor.to_vec::<Vec<u8>>()?.iter().map(format_bytes).collect(),
        dtype => read_numbers(tensor)?.map(|number| format_number(number, dtype)).collect(),
    })
}

/// Formats an element of `dtype`: a float32 with four decimals, and any other exactly.
fn format_number(number: Number, dtype: DType) -> String {
    if dtype == DType::Float32 { format!("{:.4}", number.to_f64()) } else { number.to_string() }
}

/// Formats the minimum, the maximum with its flat index, and the mean of the real `tensor`. A NaN propagates to all.
fn format_statistics(tensor: &Tensor) -> Result<String> {
    let mut numbers = read_numbers(tensor)?.enumerate().peekable();
    let Some(&(_, first)) = numbers.peek() else { return Ok(String::new()) };
    let (mut min, mut max, mut max_index, mut sum) = (first, first, 0, 0.0);
    for (index, number) in numbers {
        sum += number.to_f64();
        if number.to_f64().is_nan() {
            (min, max, max_index) = (number, number, index);
            break;
        } else if number < min {
            min = number;
        } else if number > max {
            (max, max_index) = (number, index);
        }
    }
    let [min, max] = [min, max].map(|number| format_number(number, tensor.dtype()));
    Ok(format!("min {min}, max {max} at {max_index}, mean {:.4}", sum / tensor.size() as f64))
}
