//! The elementwise functions in float64 and in exact integer arithmetic.

use tenrec_core::{Elem, Scalar};

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

/// Applies `elem` to the first `elem.arity()` of `args`. An integer result is correct modulo 2^64.
pub(super) fn apply_elem(elem: Elem, args: [Scalar; 3]) -> Scalar {
    match elem {
        Elem::Select => args[if args[0].to_i128() != 0 { 1 } else { 2 }],
        // Storing the result in its dtype converts it.
        Elem::ToInt | Elem::IntToFloat => args[0],
        _ => apply_int_elem(elem, args).unwrap_or_else(|| apply_float_elem(elem, args.map(Scalar::to_f64))),
    }
}

fn apply_int_elem(elem: Elem, args: [Scalar; 3]) -> Option<Scalar> {
    let [Scalar::Int(x), Scalar::Int(y), _] = args else { return None };
    Some(Scalar::Int(match elem {
        Elem::IntAbs => x.abs(),
        Elem::IntNeg => -x,
        Elem::IntAdd => x.wrapping_add(y),
        Elem::IntSub => x.wrapping_sub(y),
        Elem::IntMul => x.wrapping_mul(y),
        Elem::IntMax => x.max(y),
        Elem::IntMin => x.min(y),
        Elem::IntAnd => x & y,
        Elem::IntOr => x | y,
        Elem::IntFloorDiv | Elem::IntMod if y == 0 => 0,
        Elem::IntFloorDiv => floor_divide(x, y),
        Elem::IntMod => x - y * floor_divide(x, y),
        Elem::IntPow => raise_to_power(x, y),
        Elem::IntEqual => (x == y).into(),
        Elem::IntNotEqual => (x != y).into(),
        Elem::IntLess => (x < y).into(),
        Elem::IntLessEqual => (x <= y).into(),
        _ => return None,
    }))
}

fn floor_divide(dividend: i128, divisor: i128) -> i128 {
    (dividend * divisor.signum()).div_euclid(divisor.abs())
}

/// Returns `base` to the power `exponent` modulo 2^128. A negative exponent truncates the exact result toward zero.
fn raise_to_power(mut base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let (mut result, mut exponent) = (1i128, exponent.unsigned_abs());
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result.wrapping_mul(base);
        }
        (base, exponent) = (base.wrapping_mul(base), exponent / 2);
    }
    result
}

fn apply_float_elem(elem: Elem, [x, y, z]: [f64; 3]) -> Scalar {
    let clamp_below = |value: f64, min: f64| if value < min { min } else { value };
    let clamp_above = |value: f64, max: f64| if value > max { max } else { value };
    let scaled_elu = |scale: f64, alpha: f64| if x > 0.0 { scale * x } else { scale * alpha * libm::expm1(x) };
    Scalar::Float(match elem {
        Elem::IsNan => return x.is_nan().into(),
        Elem::IsInf => return x.is_infinite().into(),
        Elem::IsFinite => return x.is_finite().into(),
        Elem::Equal => return (x == y).into(),
        Elem::NotEqual => return (x != y).into(),
        Elem::Less => return (x < y).into(),
        Elem::LessEqual => return (x <= y).into(),
        Elem::Abs => x.abs(),
        Elem::Neg => -x,
        Elem::Ceil => x.ceil(),
        Elem::Floor => x.floor(),
        Elem::Round => x.round_ties_even(),
        Elem::Sqrt => x.sqrt(),
        Elem::Rsqrt => x.sqrt().recip(),
        Elem::Relu => clamp_below(x, 0.0),
        Elem::Relu6 => clamp_above(clamp_below(x, 0.0), 6.0),
        Elem::Sign if x.abs() > 0.0 => x.signum(),
        Elem::Sign => 0.0,
        Elem::Exp => libm::exp(x),
        Elem::Expm1 => libm::expm1(x),
        Elem::Log => libm::log(x),
        Elem::Log1p => libm::log1p(x),
        Elem::Erf => libm::erf(x),
        Elem::Sigmoid if x < 0.0 => libm::exp(x) / (1.0 + libm::exp(x)),
        Elem::Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Elem::Softplus => clamp_below(x, 0.0) + libm::log1p(libm::exp(-x.abs())),
        Elem::Elu => scaled_elu(1.0, 1.0),
        Elem::Selu => scaled_elu(SELU_SCALE, SELU_ALPHA),
        Elem::Sin => libm::sin(x),
        Elem::Cos => libm::cos(x),
        Elem::Tan => libm::tan(x),
        Elem::Asin => libm::asin(x),
        Elem::Acos => libm::acos(x),
        Elem::Atan => libm::atan(x),
        Elem::Sinh => libm::sinh(x),
        Elem::Cosh => libm::cosh(x),
        Elem::Tanh => libm::tanh(x),
        Elem::Asinh => libm::asinh(x),
        Elem::Acosh => libm::acosh(x),
        Elem::Atanh => libm::atanh(x),
        Elem::Add => x + y,
        Elem::Sub => x - y,
        Elem::Mul => x * y,
        Elem::Div => x / y,
        Elem::FloorDiv => (x / y).floor(),
        Elem::Mod if x % y != 0.0 && (x < 0.0) != (y < 0.0) => x % y + y,
        Elem::Mod => x % y,
        Elem::Pow => libm::pow(x, y),
        Elem::Atan2 => libm::atan2(x, y),
        Elem::Hypot => libm::hypot(x, y),
        Elem::Max | Elem::Min if y.is_nan() => y,
        Elem::Max => clamp_below(x, y),
        Elem::Min => clamp_above(x, y),
        Elem::Prelu if x < 0.0 => x * y,
        Elem::Prelu => x,
        Elem::Step if x > 0.0 => 1.0,
        Elem::Step if x.is_nan() => x,
        Elem::Step => y,
        Elem::Clip => clamp_above(clamp_below(x, y), z),
        Elem::ToInt | Elem::IntToFloat | Elem::Select => unreachable!("{elem:?} takes any dtype"),
        Elem::HardSwish
        | Elem::HardSwishScaledGate
        | Elem::HardSwishScaledInput
        | Elem::PreluAbs
        | Elem::PreluReluAbs
        | Elem::PreluMinMax => unreachable!("{elem:?} is created after legalization"),
        Elem::IntAbs
        | Elem::IntNeg
        | Elem::IntAdd
        | Elem::IntSub
        | Elem::IntMul
        | Elem::IntMax
        | Elem::IntMin
        | Elem::IntAnd
        | Elem::IntOr
        | Elem::IntFloorDiv
        | Elem::IntMod
        | Elem::IntPow
        | Elem::IntEqual
        | Elem::IntNotEqual
        | Elem::IntLess
        | Elem::IntLessEqual => panic!("{elem:?}: expected integers, got floats"),
    })
}
