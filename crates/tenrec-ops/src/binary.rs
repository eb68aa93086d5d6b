//! Elementwise functions of two tensors, which broadcast.

use crate::checks::{check_dtype, check_shape, get_common_dtype};
use crate::complex::{apply_bilinear, apply_complex_elem, apply_to_parts};
use crate::host::generate_bits;
use crate::unary::{UnaryOp, unary};
use tenrec_core::{DType, Elem, Result, invalid};
use tenrec_engine::{GraphBuilder, Value};

/// An elementwise function of two tensors of one dtype, which is also that of the result.
///
/// Integers wrap, and their division by zero returns 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Truncates toward zero for integers.
    Div,
    FloorDiv,
    TruncateDiv,
    /// The remainder of [`BinaryOp::FloorDiv`], which has the sign of the divisor.
    FloorMod,
    /// The remainder of [`BinaryOp::TruncateDiv`], which has the sign of the dividend.
    TruncateMod,
    Pow,
    Maximum,
    Minimum,
    /// `|a - b|²`.
    SquaredDifference,
    Atan2,
    /// `a` where it is not negative, otherwise `a * b`.
    Prelu,
    BitwiseAnd,
    BitwiseOr,
    LogicalAnd,
    LogicalOr,
}

/// An elementwise comparison. Strings are ordered by their bytes, and complex numbers are not ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl BinaryOp {
    /// Returns the one primitive that computes it for `dtype`, if there is one.
    fn get_elem(self, dtype: DType) -> Option<Elem> {
        let (float, integer) = match self {
            BinaryOp::LogicalAnd => return (dtype == DType::Bool).then_some(Elem::IntAnd),
            BinaryOp::LogicalOr => return (dtype == DType::Bool).then_some(Elem::IntOr),
            BinaryOp::Add => (Some(Elem::Add), Some(Elem::IntAdd)),
            BinaryOp::Sub => (Some(Elem::Sub), Some(Elem::IntSub)),
            BinaryOp::Mul => (Some(Elem::Mul), Some(Elem::IntMul)),
            BinaryOp::FloorDiv => (Some(Elem::FloorDiv), Some(Elem::IntFloorDiv)),
            BinaryOp::FloorMod => (Some(Elem::Mod), Some(Elem::IntMod)),
            BinaryOp::Pow => (Some(Elem::Pow), Some(Elem::IntPow)),
            BinaryOp::Maximum => (Some(Elem::Max), Some(Elem::IntMax)),
            BinaryOp::Minimum => (Some(Elem::Min), Some(Elem::IntMin)),
            BinaryOp::Div => (Some(Elem::Div), None),
            BinaryOp::Atan2 => (Some(Elem::Atan2), None),
            BinaryOp::Prelu => (Some(Elem::Prelu), None),
            BinaryOp::BitwiseAnd => (None, Some(Elem::IntAnd)),
            BinaryOp::BitwiseOr => (None, Some(Elem::IntOr)),
            BinaryOp::TruncateDiv | BinaryOp::TruncateMod | BinaryOp::SquaredDifference => (None, None),
        };
        if dtype.is_float() { float } else { integer.filter(|_| dtype.is_integer()) }
    }
}

/// Applies `op` to the elements of `a` and `b`.
pub fn binary(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    let dtype = get_common_dtype(a, b)?;
    if let Some(elem) = op.get_elem(dtype) {
        return graph.map(elem, &[a, b], dtype);
    }
    let result = match op {
        _ if matches!(dtype, DType::Bool | DType::String) => None,
        BinaryOp::SquaredDifference => {
            let difference = sub(graph, a, b)?;
            Some(mul(graph, &unary(graph, UnaryOp::Conj, &difference)?, &difference)?)
        }
        _ if dtype == DType::Complex64 => apply_to_complex(graph, op, a, b)?,
        BinaryOp::TruncateDiv | BinaryOp::TruncateMod if dtype.is_float() => Some(truncate_floats(graph, op, a, b)?),
        BinaryOp::Div | BinaryOp::TruncateDiv | BinaryOp::TruncateMod => Some(truncate_integers(graph, op, a, b)?),
        _ => None,
    };
    result.ok_or_else(|| invalid!("expected operands of a dtype for which {op:?} is defined, got {dtype}"))
}

/// [`BinaryOp::Add`].
pub fn add(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<Value> {
    binary(graph, BinaryOp::Add, a, b)
}

/// [`BinaryOp::Sub`].
pub fn sub(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<Value> {
    binary(graph, BinaryOp::Sub, a, b)
}

/// [`BinaryOp::Mul`].
pub fn mul(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<Value> {
    binary(graph, BinaryOp::Mul, a, b)
}

/// [`BinaryOp::Div`].
pub fn div(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<Value> {
    binary(graph, BinaryOp::Div, a, b)
}

/// Applies `op` to each element of `a` and the constant `b`, which is converted to the dtype of `a`.
pub fn binary_with_scalar(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: f64) -> Result<Value> {
    binary(graph, op, a, &graph.scalar(b, a.dtype())?)
}

/// Returns the sum of one or more `tensors` of one shape and dtype.
pub fn add_n(graph: &GraphBuilder, tensors: &[Value]) -> Result<Value> {
    let (first, rest) = tensors.split_first().ok_or_else(|| invalid!("expected one or more tensors, got none"))?;
    rest.iter().try_fold(first.clone(), |sum, term| {
        check_dtype("all tensors", term, first.dtype())?;
        check_shape("all tensors", term, first.shape())?;
        add(graph, &sum, term)
    })
}

fn apply_to_complex(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: &Value) -> Result<Option<Value>> {
    match op {
        BinaryOp::Add | BinaryOp::Sub => {
            let [real, imag] = apply_to_parts(graph, [a, b], &|a, b| binary(graph, op, a, b))?;
            graph.complex(&real, &imag).map(Some)
        }
        BinaryOp::Mul => apply_bilinear(graph, [a, b], &|a, b| mul(graph, a, b)).map(Some),
        BinaryOp::Div => apply_complex_elem(graph, Elem::Div, &[a, b]),
        BinaryOp::Pow => apply_complex_elem(graph, Elem::Pow, &[a, b]),
        _ => Ok(None),
    }
}

fn is_negative(graph: &GraphBuilder, x: &Value) -> Result<Value> {
    compare(graph, Comparison::Less, x, &graph.scalar(0, x.dtype())?)
}

/// Computes the quotient or remainder of a float division that truncates toward zero.
fn truncate_floats(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    let map = |elem, inputs: &[&Value]| graph.map(elem, inputs, a.dtype());
    if op == BinaryOp::TruncateDiv {
        let quotient = div(graph, a, b)?;
        let [up, down] = [map(Elem::Ceil, &[&quotient])?, map(Elem::Floor, &[&quotient])?];
        return map(Elem::Select, &[&is_negative(graph, &quotient)?, &up, &down]);
    }
    let magnitude = map(Elem::Mod, &[&map(Elem::Abs, &[a])?, &map(Elem::Abs, &[b])?])?;
    // The reciprocal has the sign of a zero dividend.
    let signed = map(Elem::Add, &[a, &unary(graph, UnaryOp::Reciprocal, a)?])?;
    map(Elem::Select, &[&is_negative(graph, &signed)?, &map(Elem::Neg, &[&magnitude])?, &magnitude])
}

/// Computes the quotient or remainder of an integer division that truncates toward zero. It corrects the floored
/// result, because the absolute value of the minimum integer overflows.
fn truncate_integers(graph: &GraphBuilder, op: BinaryOp, a: &Value, b: &Value) -> Result<Value> {
    let remainder = binary(graph, BinaryOp::FloorMod, a, b)?;
    let signs_differ = compare(graph, Comparison::NotEqual, &is_negative(graph, a)?, &is_negative(graph, b)?)?;
    let is_rounded_down = binary(graph, BinaryOp::LogicalAnd, &signs_differ, &graph.cast(&remainder, DType::Bool)?)?;
    let correction = graph.cast(&is_rounded_down, a.dtype())?;
    match op {
        BinaryOp::TruncateMod => sub(graph, &remainder, &mul(graph, &correction, b)?),
        _ => add(graph, &binary(graph, BinaryOp::FloorDiv, a, b)?, &correction),
    }
}

/// Compares the elements of `a` and `b`, which have one dtype, and returns bool.
pub fn compare(graph: &GraphBuilder, comparison: Comparison, a: &Value, b: &Value) -> Result<Value> {
    let dtype = get_common_dtype(a, b)?;
    if dtype == DType::String {
        let [a, b] = rank_strings(graph, a, b)?;
        return compare(graph, comparison, &a, &b);
    }
    if dtype == DType::Complex64 && matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
        let parts = apply_to_parts(graph, [a, b], &|a, b| compare(graph, comparison, a, b))?;
        let elem = if comparison == Comparison::Equal { Elem::IntAnd } else { Elem::IntOr };
        return graph.map(elem, &parts.each_ref(), DType::Bool);
    }
    let (float, integer, operands) = match comparison {
        Comparison::Equal => (Elem::Equal, Elem::IntEqual, [a, b]),
        Comparison::NotEqual => (Elem::NotEqual, Elem::IntNotEqual, [a, b]),
        Comparison::Less => (Elem::Less, Elem::IntLess, [a, b]),
        Comparison::LessEqual => (Elem::LessEqual, Elem::IntLessEqual, [a, b]),
        Comparison::Greater => (Elem::Less, Elem::IntLess, [b, a]),
        Comparison::GreaterEqual => (Elem::LessEqual, Elem::IntLessEqual, [b, a]),
    };
    graph.map(if dtype.is_float() { float } else { integer }, &operands, DType::Bool)
}

/// Returns int32 tensors that compare with each other as the strings of `a` and `b` do.
fn rank_strings(graph: &GraphBuilder, a: &Value, b: &Value) -> Result<[Value; 2]> {
    let mut sorted = (if a.size() <= b.size() { a } else { b }).strings()?.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    // The strings of the smaller tensor have odd ranks, and any string between two of them has an even rank.
    let get_ranks = |x: &Value| {
        let strings = x.strings()?;
        generate_bits(graph, x.shape(), DType::Int32, |index| {
            sorted.binary_search(&strings[index]).map_or_else(|gap| 2 * gap, |found| 2 * found + 1) as u32
        })
    };
    Ok([get_ranks(a)?, get_ranks(b)?])
}
