//! Each elementwise function against its definition, to the error bound that `tenrec-cpu-math` states.

use crate::backend::get_ulp_tolerance;
use crate::harness::{CaseGenerator, TestTensor, generate_cases};
use crate::reference::map_with;
use tenrec_core::DType::{self, Float32, Int32};
use tenrec_core::Elem::{self, *};

/// The number of arguments in each case. It is odd, so that every vector width leaves a remainder.
const LEN: usize = 40_001;
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

const SPECIAL_FLOATS: [f32; 14] = [
    0.0,
    0.5,
    1.0,
    2.0,
    2.5,
    3.0,
    88.7,
    103.9,
    2_147_483_648.0,
    1e-45,
    f32::MIN_POSITIVE,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];
const SPECIAL_INTS: [i32; 7] = [0, 1, 2, 31, 16_777_217, i32::MAX, i32::MIN];

type Arguments = [f64; 3];

/// A function's input dtype, output dtype, error bound in ULP, and reference implementation.
struct Definition(DType, DType, f64, fn(Arguments) -> f64);

fn ints([x, y, _]: Arguments) -> (i32, i32) {
    (x as i32, y as i32)
}

fn floor_mod(x: f64, y: f64) -> f64 {
    let remainder = x % y;
    if remainder != 0.0 && (remainder < 0.0) != (y < 0.0) { remainder + y } else { remainder }
}

/// Replaces `x` with `low` if it is less, and then with `high` if it is greater.
fn clip(x: f64, low: f64, high: f64) -> f64 {
    let raised = if x < low { low } else { x };
    if raised > high { high } else { raised }
}

fn get_definition(elem: Elem) -> Definition {
    let within_ulp = |ulp, expected| Definition(Float32, Float32, ulp, expected);
    let rounded = |expected| within_ulp(0.5, expected);
    let of_float = |expected| Definition(Float32, Int32, 0.0, expected);
    let of_int = |expected| Definition(Int32, Int32, 0.0, expected);
    match elem {
        Abs => rounded(|[x, ..]| x.abs()),
        Neg => rounded(|[x, ..]| -x),
        Ceil => rounded(|[x, ..]| x.ceil()),
        Floor => rounded(|[x, ..]| x.floor()),
        Round => rounded(|[x, ..]| x.round_ties_even()),
        Sqrt => rounded(|[x, ..]| x.sqrt()),
        Rsqrt => within_ulp(1.5, |[x, ..]| x.sqrt().recip()),
        Relu => rounded(|[x, ..]| clip(x, 0.0, f64::INFINITY)),
        Relu6 => rounded(|[x, ..]| clip(x, 0.0, 6.0)),
        Sign => rounded(|[x, ..]| f64::from(x > 0.0) - f64::from(x < 0.0)),
        Exp => within_ulp(1.5, |[x, ..]| x.exp()),
        Expm1 => within_ulp(2.0, |[x, ..]| x.exp_m1()),
        Log => within_ulp(1.5, |[x, ..]| x.ln()),
        Log1p => within_ulp(2.0, |[x, ..]| x.ln_1p()),
        Erf => within_ulp(2.0, |[x, ..]| libm::erf(x)),
        Sigmoid => within_ulp(3.0, |[x, ..]| 1.0 / (1.0 + (-x).exp())),
        Softplus => within_ulp(3.0, |[x, ..]| x.max(0.0) + (-x.abs()).exp().ln_1p()),
        Elu => within_ulp(3.0, |[x, ..]| if x > 0.0 { x } else { x.exp_m1() }),
        Selu => within_ulp(3.0, |[x, ..]| SELU_SCALE * if x > 0.0 { x } else { SELU_ALPHA * x.exp_m1() }),
        Sin => within_ulp(2.0, |[x, ..]| x.sin()),
        Cos => within_ulp(2.0, |[x, ..]| x.cos()),
        Tan => within_ulp(4.0, |[x, ..]| x.tan()),
        Asin => within_ulp(4.0, |[x, ..]| x.asin()),
        Acos => within_ulp(4.0, |[x, ..]| x.acos()),
        Atan => within_ulp(3.0, |[x, ..]| x.atan()),
        Sinh => within_ulp(4.0, |[x, ..]| x.sinh()),
        Cosh => within_ulp(4.0, |[x, ..]| x.cosh()),
        Tanh => within_ulp(3.0, |[x, ..]| x.tanh()),
        Asinh => within_ulp(3.0, |[x, ..]| libm::asinh(x)),
        Acosh => within_ulp(3.0, |[x, ..]| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        Atanh => within_ulp(3.0, |[x, ..]| libm::atanh(x)),
        IsNan => of_float(|[x, ..]| x.is_nan().into()),
        IsInf => of_float(|[x, ..]| x.is_infinite().into()),
        IsFinite => of_float(|[x, ..]| x.is_finite().into()),
        ToInt => of_float(|[x, ..]| (x as i32).into()),
        IntAbs => of_int(|x| ints(x).0.wrapping_abs().into()),
        IntNeg => of_int(|x| ints(x).0.wrapping_neg().into()),
        IntToFloat => Definition(Int32, Float32, 0.5, |[x, ..]| x),
        Add => rounded(|[x, y, _]| x + y),
        Sub => rounded(|[x, y, _]| x - y),
        Mul => rounded(|[x, y, _]| x * y),
        Div => rounded(|[x, y, _]| x / y),
        FloorDiv => rounded(|[x, y, _]| (x as f32 / y as f32).floor().into()),
        Mod => rounded(|[x, y, _]| floor_mod(x, y)),
        Pow => within_ulp(1.5, |[x, y, _]| x.powf(y)),
        Atan2 => within_ulp(3.0, |[y, x, _]| y.atan2(x)),
        Hypot => within_ulp(1.0, |[x, y, _]| x.hypot(y)),
        Max => rounded(|[x, y, _]| if y.is_nan() { y } else { clip(x, y, f64::INFINITY) }),
        Min => rounded(|[x, y, _]| if y.is_nan() { y } else { clip(x, f64::NEG_INFINITY, y) }),
        Prelu => rounded(|[x, slope, _]| if x < 0.0 { x * slope } else { x }),
        Step => rounded(|[x, low, _]| if x <= 0.0 { low } else { x.signum() }),
        Equal => of_float(|[x, y, _]| (x == y).into()),
        NotEqual => of_float(|[x, y, _]| (x != y).into()),
        Less => of_float(|[x, y, _]| (x < y).into()),
        LessEqual => of_float(|[x, y, _]| (x <= y).into()),
        IntAdd => of_int(|x| ints(x).0.wrapping_add(ints(x).1).into()),
        IntSub => of_int(|x| ints(x).0.wrapping_sub(ints(x).1).into()),
        IntMul => of_int(|x| ints(x).0.wrapping_mul(ints(x).1).into()),
        IntMax => of_int(|[x, y, _]| x.max(y)),
        IntMin => of_int(|[x, y, _]| x.min(y)),
        IntAnd => of_int(|x| (ints(x).0 & ints(x).1).into()),
        IntOr => of_int(|x| (ints(x).0 | ints(x).1).into()),
        IntFloorDiv => of_int(|[x, y, _]| if y == 0.0 { 0.0 } else { ((x / y).floor() as i64 as i32).into() }),
        IntMod => of_int(|[x, y, _]| if y == 0.0 { 0.0 } else { floor_mod(x, y) }),
        IntPow => of_int(|[x, y, _]| match y < 0.0 {
            true if x == 0.0 => 0.0,
            true => x.powf(y).trunc(),
            false => (x as i32).wrapping_pow(y as u32).into(),
        }),
        IntEqual => of_int(|[x, y, _]| (x == y).into()),
        IntNotEqual => of_int(|[x, y, _]| (x != y).into()),
        IntLess => of_int(|[x, y, _]| (x < y).into()),
        IntLessEqual => of_int(|[x, y, _]| (x <= y).into()),
        Select => of_int(|[condition, if_true, if_false]| if condition != 0.0 { if_true } else { if_false }),
        Clip => rounded(|[x, low, high]| clip(x, low, high)),
        HardSwish | HardSwishScaledGate | HardSwishScaledInput | PreluAbs | PreluReluAbs | PreluMinMax => {
            unreachable!("`add_random_epilogue` tests {elem:?} through its expression")
        }
    }
}

/// Special values, every magnitude, and the ranges in which functions are mostly used.
fn generate_argument(random: &mut CaseGenerator, dtype: DType) -> f64 {
    let sign = random.choose(&[1.0, -1.0]);
    match (dtype, random.int(0..=7)) {
        (Int32, 0 | 1) => sign * f64::from(random.choose(&SPECIAL_INTS)),
        (Int32, _) => (random.0.i32(..) >> random.int(0..=31)).into(),
        (_, 0) => sign * f64::from(random.choose(&SPECIAL_FLOATS)),
        (_, 1 | 2) => f32::from_bits(random.0.u32(..)).into(),
        (_, 3) => sign * (1.0 + random.choose(&[1.0, -1.0]) * (-16.0 * random.0.f64()).exp()),
        _ => sign * random.0.f64() * random.choose(&[1.0, 1.0, 4.0, 20.0, 110.0, 2e6]),
    }
}

/// Returns the distance from `actual` to `expected` in float32 ULP. A zero must have the expected sign.
fn get_ulp_error(actual: f64, expected: f64) -> f64 {
    /// The value one ULP above `f32::MAX`.
    const OVERFLOW: f64 = f32::MAX as f64 + (1u128 << 104) as f64;
    if actual.is_nan() || expected.is_nan() || expected == 0.0 {
        let is_equal = actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan();
        return if is_equal { 0.0 } else { f64::INFINITY };
    }
    let [actual, expected] = [actual, expected].map(|x| x.clamp(-OVERFLOW, OVERFLOW));
    (actual - expected).abs() / libm::ldexp(1.0, libm::ilogb(expected).clamp(-126, 127) - 23)
}

#[test]
fn every_function_is_within_its_bound() {
    for mut random in generate_cases(3) {
        let mut generate =
            |dtype| [0; 3].map(|_| TestTensor::new(&[LEN], dtype, |_| generate_argument(&mut random, dtype)));
        let (floats, ints) = (generate(Float32), generate(Int32));
        for &elem in Elem::ALL.iter().filter(|elem| !elem.is_composite()) {
            let Definition(input_dtype, output_dtype, bound, expected) = get_definition(elem);
            let [x, y, z] = if input_dtype == Float32 { &floats } else { &ints };
            let result = match elem.arity() {
                1 => map_with(elem, [x], output_dtype, |[x]| expected([x, 0.0, 0.0])),
                2 => map_with(elem, [x, y], output_dtype, |[x, y]| expected([x, y, 0.0])),
                _ => map_with(elem, [x, y, z], output_dtype, expected),
            };
            if output_dtype == Int32 {
                result.check(0.0, elem);
                continue;
            }
            result.check_with(|device, actual| {
                for (index, (&actual, &expected)) in actual.iter().zip(&result.expected).enumerate() {
                    let (error, arguments) =
                        (get_ulp_error(actual, expected), [x, y, z].map(|x| x.expected[index] as f32));
                    let arguments = &arguments[..elem.arity()];
                    assert!(
                        error <= get_ulp_tolerance(elem, bound, arguments.iter().map(|&x| x.into()).chain([expected])),
                        "{device}: {elem:?}{arguments:?} is {actual:e}, {error} ULP from {expected:e}"
                    );
                }
            });
        }
    }
}
