//! The elementwise functions, in WGSL.
//!
//! Drivers may assume that no float is NaN or infinite, flush subnormals to zero, and implement their built-in
//! functions with low accuracy. So classification and comparison operate on the bits, and the library builds the
//! transcendental functions from additions and multiplications.

use crate::template::VectorWidth;
use tenrec_core::Elem::{self, *};

/// Returns the expression for the bits of the result of `elem`. The bits of its arguments are `a` to `d`, and the
/// first two are also available as the floats `x` and `y`.
fn get_expression(elem: Elem) -> &'static str {
    match elem {
        Abs => "a & ~SIGN_BIT",
        Neg => "a ^ SIGN_BIT",
        Ceil => "Floor(a ^ SIGN_BIT) ^ SIGN_BIT",
        Floor => "select(copy_sign(floor(x), a), SIGN_BIT | ONE, is_negative(a) & is_subnormal(a))",
        Round => "copy_sign(round(x), a)",
        Sqrt => "compute_sqrt(a)",
        Rsqrt => "select(as_u32(1.0 / as_f32(compute_sqrt(a))), a | INFINITY, is_zero(a))",
        Relu => "select(a, 0u, is_negative(a))",
        Relu6 => "select(Relu(a), as_u32(6.0), (as_i32(a) > as_i32(as_u32(6.0))) & !is_nan(a))",
        Sign => "select((a & SIGN_BIT) | ONE, 0u, is_zero(a) | is_nan(a))",
        Exp => "compute_exp(a)",
        Expm1 => "compute_expm1(a)",
        Log => "compute_log(a)",
        Log1p => "compute_log1p(a)",
        Erf => "propagate_nan(a, copy_sign(compute_erf(as_f32(clamp_magnitude(a, 5.0))), a))",
        Sigmoid => "propagate_nan(a, as_u32(compute_sigmoid(as_f32(compute_exp(a | SIGN_BIT)), a >= SIGN_BIT)))",
        Softplus => "as_u32(as_f32(Relu(a)) + as_f32(compute_log1p(compute_exp(a | SIGN_BIT))))",
        Elu => "select(a, compute_expm1(a), is_negative(a))",
        Selu => "as_u32(as_f32(Elu(a)) * select(1.050701, 1.7580993, a >= SIGN_BIT))",
        Sin => "compute_sin(a & ~SIGN_BIT, 0u) ^ (a & SIGN_BIT)",
        Cos => "compute_sin(a & ~SIGN_BIT, 1u)",
        Tan => "compute_tan(a & ~SIGN_BIT) ^ (a & SIGN_BIT)",
        Asin => "Atan2(a, compute_sqrt_one_minus_square(x))",
        Acos => "Atan2(compute_sqrt_one_minus_square(x), a)",
        Atan => "Atan2(a, ONE)",
        Atan2 => "select(copy_sign(compute_atan2(a & ~SIGN_BIT, b), a), NAN, is_nan(a) | is_nan(b))",
        Sinh => "compute_sinh(a & ~SIGN_BIT) | (a & SIGN_BIT)",
        Cosh => "compute_cosh(a & ~SIGN_BIT)",
        Tanh => "propagate_nan(a, copy_sign(compute_tanh(as_f32(clamp_magnitude(a, 10.0))), a))",
        Asinh => "compute_asinh(a & ~SIGN_BIT) | (a & SIGN_BIT)",
        Acosh => "compute_acosh(a)",
        Atanh => "compute_atanh(a & ~SIGN_BIT) | (a & SIGN_BIT)",
        IsNan => "u32(is_nan(a))",
        IsInf => "u32((a & ~SIGN_BIT) == INFINITY)",
        IsFinite => "u32(is_finite(a))",
        ToInt => "truncate_to_int(a)",
        IntAbs => "negate_if(a, a >= SIGN_BIT)",
        IntNeg => "0u - a",
        IntToFloat => "as_u32(f32(as_i32(a)))",
        Add => "as_u32(as_opaque_f32(a) + y)",
        Sub => "as_u32(as_opaque_f32(a) - y)",
        Mul => "as_u32(x * y)",
        Div => "divide_floats(a, b)",
        FloorDiv => "select(Floor(divide_floats(a, b)), SIGN_BIT | ONE, is_negative_fraction(a, b))",
        Mod => "compute_floor_mod(a, b)",
        Pow => "compute_pow(a, b)",
        Hypot => "compute_hypot(max(Abs(a), Abs(b)), min(Abs(a), Abs(b)))",
        Max => "select(a, b, is_nan(b) | is_less(a, b))",
        Min => "select(a, b, is_nan(b) | is_less(b, a))",
        Prelu => "select(a, as_u32(x * y), is_negative(a))",
        Step => "propagate_nan(a, select(b, ONE, as_i32(a) > 0))",
        Equal => "u32((get_sort_key(a) == get_sort_key(b)) & !is_nan(a))",
        NotEqual => "1u - Equal(a, b)",
        Less => "u32(is_less(a, b))",
        LessEqual => "Less(a, b) | Equal(a, b)",
        IntAdd => "a + b",
        IntSub => "a - b",
        IntMul => "a * b",
        IntMax => "select(a, b, as_i32(a) < as_i32(b))",
        IntMin => "select(a, b, as_i32(b) < as_i32(a))",
        IntAnd => "a & b",
        IntOr => "a | b",
        IntFloorDiv => "floor_divide_ints(a, b)",
        IntMod => "select(a - b * floor_divide_ints(a, b), 0u, b == 0u)",
        IntPow => "compute_int_pow(a, b)",
        IntEqual => "u32(a == b)",
        IntNotEqual => "u32(a != b)",
        IntLess => "u32(as_i32(a) < as_i32(b))",
        IntLessEqual => "u32(as_i32(a) <= as_i32(b))",
        Select => "select(c, b, a != 0u)",
        Clip => "clip_float(a, b, c)",
        HardSwish => "Mul(a, Relu6(Add(a, b)))",
        HardSwishScaledGate => "Mul(a, Mul(Relu6(Add(a, b)), c))",
        HardSwishScaledInput => "Mul(Mul(a, c), Relu6(Add(a, b)))",
        PreluAbs => "Add(Mul(Sub(a, Abs(a)), b), a)",
        PreluReluAbs => "Add(Mul(Sub(a, Abs(a)), b), Relu(a))",
        PreluMinMax => "Add(Mul(Min(c, a), d), Max(b, a))",
    }
}

/// Returns the declarations of the scalar function that is named after `elem`, and of its `vec4` form.
pub(super) fn emit_elem_functions(elem: Elem) -> [String; 2] {
    let emit_arguments = |suffix: &str| {
        Vec::from_iter(["a", "b", "c", "d"][..elem.arity()].iter().map(|name| format!("{name}{suffix}"))).join(", ")
    };
    let name = format!("{elem:?}");
    let vec4_name = VectorWidth::Vec4.get_function_name(&name);
    let floats = ["let x = as_f32(a); ", "let y = as_f32(b); "][..elem.arity().min(2)].concat();
    let lanes = [".x", ".y", ".z", ".w"].map(|lane| format!("{name}({})", emit_arguments(lane))).join(", ");
    [
        format!("fn {name}({}) -> u32 {{ {floats}return {}; }}", emit_arguments(": u32"), get_expression(elem)),
        format!("fn {vec4_name}({}) -> vec4<u32> {{ return vec4({lanes}); }}", emit_arguments(": vec4<u32>")),
    ]
}
