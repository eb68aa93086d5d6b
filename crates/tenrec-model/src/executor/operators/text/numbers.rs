//! Formats numbers as C's `printf` does, and parses them.

use super::editing::strip_whitespace;
use crate::executor::call::Call;
use crate::executor::operators::host_data::{generate_strings, map_strings};
use crate::graph::{FloatNotation, NumberFormat};
use tenrec_core::{DType, Result, Scalar, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops as ops;

/// Parses `text`, which may have surrounding whitespace, as a number that the real `dtype` can hold.
fn parse_number(text: &[u8], dtype: DType) -> Result<Scalar> {
    let digits = str::from_utf8(strip_whitespace(text)).unwrap_or_default();
    let number = match dtype {
        DType::Float32 => digits.parse::<f32>().ok().map(Scalar::from),
        _ if dtype.is_float() => digits.parse().ok().map(Scalar::Float),
        _ if dtype.is_integer() => digits.parse().ok().map(Scalar::Int).filter(|number| number.cast(dtype) == *number),
        _ => None,
    };
    number.ok_or_else(|| invalid!("expected a number of dtype {dtype}, got {:?}", String::from_utf8_lossy(text)))
}

/// Applies [`parse_number`] to each element of the string tensor `x`.
pub fn parse_numbers(graph: &GraphBuilder, x: &Value, dtype: DType) -> Result<Value> {
    ensure!(dtype.is_real(), "expected a real dtype to parse, got {dtype}");
    let numbers = x.strings()?.iter().map(|text| parse_number(text, dtype)).collect::<Result<Vec<_>>>()?;
    ops::generate(graph, x.shape(), dtype, &mut |index| numbers[index])
}

/// Returns the mantissa of `value` with `precision` decimals, and its decimal exponent.
fn split_scientific(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

fn format_float(value: f64, notation: FloatNotation, precision: usize) -> String {
    let strip_zeros = |digits: String| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').into(),
        false => digits,
    };
    match notation {
        _ if !value.is_finite() => value.to_string().to_lowercase(),
        FloatNotation::Fixed => format!("{value:.precision$}"),
        FloatNotation::Scientific => {
            let (mantissa, exponent) = split_scientific(value, precision);
            format!("{mantissa}e{exponent:+03}")
        }
        FloatNotation::General => {
            let decimal_count = precision.saturating_sub(1);
            match split_scientific(value, decimal_count) {
                (_, exponent) if (-4..=decimal_count as i32).contains(&exponent) => {
                    strip_zeros(format!("{value:.*}", (decimal_count as i32 - exponent) as usize))
                }
                (mantissa, exponent) => format!("{}e{exponent:+03}", strip_zeros(mantissa)),
            }
        }
    }
}

/// Pads `text` with spaces to the width of `format`.
fn pad_with_spaces(text: &[u8], format: NumberFormat) -> Vec<u8> {
    let padding = &vec![b' '; format.width.saturating_sub(text.len())][..];
    if format.flag == Some('-') { [text, padding].concat() } else { [padding, text].concat() }
}

fn format_number(number: Scalar, format: NumberFormat) -> Vec<u8> {
    let text = match number {
        Scalar::Int(value) => value.to_string(),
        Scalar::Float(value) => format_float(value, format.notation, format.precision),
    };
    let (sign, digits) = text.split_at(text.starts_with('-').into());
    let text = match format.flag {
        Some(flag @ (' ' | '+')) if sign.is_empty() => format!("{flag}{digits}"),
        Some('0') if number.to_f64().is_finite() => {
            format!("{sign}{digits:0>width$}", width = format.width.saturating_sub(sign.len()))
        }
        _ => text,
    };
    pad_with_spaces(text.as_bytes(), format)
}

pub fn format_elements(call: &Call<'_>, x: &Value, format: NumberFormat) -> Result<Value> {
    if x.dtype() == DType::String {
        return map_strings(x, |text| Ok(pad_with_spaces(text, format).into()));
    }
    ops::check_real("input", x)?;
    let buffer = call.read(x)?;
    generate_strings(x.shape(), |index| {
        Ok(match Scalar::load(x.dtype(), buffer.cast(), index) {
            flag if x.dtype() == DType::Bool => (flag.to_i128() != 0).to_string().as_bytes().into(),
            number => format_number(number, format).into(),
        })
    })
}

/// Formats `value` with the significant digits that its float `dtype` guarantees or, if those do not identify it,
/// with enough to identify any.
fn format_round_trip(value: f64, dtype: DType) -> String {
    let (parsed_dtype, precisions) = if dtype == DType::Float64 { (dtype, [15, 17]) } else { (DType::Float32, [6, 9]) };
    let [short, long] = precisions.map(|precision| format_float(value, FloatNotation::General, precision));
    if parse_number(short.as_bytes(), parsed_dtype).is_ok_and(|parsed| parsed.to_f64() == value) { short } else { long }
}

/// Returns `text` in double quotes, with C's escapes for the ASCII characters that need one.
fn quote_string(text: &[u8]) -> Vec<u8> {
    let escape_byte = |&byte: &u8| match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => byte.escape_ascii().collect(),
        _ if byte.is_ascii_control() => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    "\"".bytes().chain(text.iter().flat_map(escape_byte)).chain("\"".bytes()).collect()
}

/// Writes a tensor in nested brackets, as `tf.print` does.
struct TensorPrinter<'a> {
    shape: &'a [usize],
    /// The maximum number of indices to show at each end of an axis.
    edge_count: usize,
    /// Returns the text of the element at a row-major index.
    format_element: &'a dyn Fn(usize) -> Vec<u8>,
}

impl TensorPrinter<'_> {
    /// Appends the slice that spans the axes from `axis`, and starts at the element `offset`, to `output`.
    fn write_slice(&self, axis: usize, offset: usize, output: &mut Vec<u8>) {
        let Some((&len, inner_dims)) = self.shape[axis..].split_first() else {
            return output.extend((self.format_element)(offset));
        };
        let indent = if inner_dims.is_empty() { 1 } else { axis + 1 };
        let separator = ["\n".repeat(inner_dims.len()), " ".repeat(indent)].concat();
        let omitted = self.edge_count.min(len)..len.saturating_sub(self.edge_count);
        output.push(b'[');
        for index in (0..len).filter(|index| *index == omitted.start || !omitted.contains(index)) {
            output.extend(separator.bytes().filter(|_| index > 0));
            if omitted.contains(&index) {
                output.extend(b"...");
            } else {
                self.write_slice(axis + 1, offset + index * shape::size(inner_dims), output);
            }
        }
        output.push(b']');
    }
}

fn write_tensor(call: &Call<'_>, x: &Value, edge_count: usize, output: &mut Vec<u8>) -> Result<()> {
    let dtype = x.dtype();
    let format_element: &dyn Fn(usize) -> Vec<u8> = if dtype == DType::String {
        let strings = x.strings()?;
        &move |index| quote_string(&strings[index])
    } else {
        ops::check_real("inputs", x)?;
        let buffer = call.read(x)?;
        &move |index| match Scalar::load(dtype, buffer.cast(), index) {
            Scalar::Int(value) => value.to_string().into(),
            Scalar::Float(value) => format_round_trip(value, dtype).into(),
        }
    };
    let shape = if x.size() == 0 { &[0] } else { x.shape() };
    TensorPrinter { shape, edge_count, format_element }.write_slice(0, 0, output);
    Ok(())
}

pub fn format_tensors(call: &Call<'_>, literals: &[String], edge_count: usize) -> Result<Value> {
    let mut text = Vec::new();
    for (index, literal) in literals.iter().enumerate() {
        if index > 0 {
            write_tensor(call, &call.tensor(index - 1)?, edge_count, &mut text)?;
        }
        text.extend(literal.bytes());
    }
    ops::fill_with_string(&text, &[])
}
