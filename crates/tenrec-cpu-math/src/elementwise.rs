//! The SIMD body of each elementwise function, and the loop that they share.

use crate::double_precision::{hypot, modulo, pow};
use crate::exponential::{acosh, asinh, atanh, cosh, erf, exp, expm1, log, log1p, scaled_elu, sinh, softplus, tanh};
use crate::helpers::map_lanes;
use crate::trigonometric::{atan2, cos, sin, sqrt_one_minus_square, tan};
use tenrec_core::Elem;
use tenrec_cpu_simd::prelude::*;
use tenrec_cpu_simd::{
    max_or_nan, min_or_nan, prelu, prelu_min_max, relu6, scale_negative_part, shifted_relu6, sigmoid,
};

const SELU_SCALE: f32 = 1.050_701;
const SELU_SCALE_ALPHA: f32 = 1.758_099_3;
/// The vectors in one iteration of the most common functions, whose loop would otherwise take longer than its body.
const UNROLLED: usize = if cfg!(target_arch = "wasm32") { 1 } else { 4 };

/// Computes `elem` at each index of `out`. Each of `args` is as long as `out`, or has one element that is broadcast.
pub fn apply_elementwise(level: SimdLevel, elem: Elem, args: &[&[f32]], out: &mut [f32]) {
    dispatch!(level, simd => select_kernel(simd, elem, args, out))
}

/// Returns the estimated nanoseconds of `elem` for one vector.
pub fn estimate_vector_ns(elem: Elem) -> f64 {
    use Elem::*;
    match elem {
        Div | FloorDiv | Sqrt | Rsqrt => 1.5,
        Exp | Expm1 | Log | Sigmoid | Tanh | Elu | Selu | Erf | Atan | Atan2 | Pow => 3.0,
        Log1p | Softplus | Sin | Cos | Tan | Asin | Acos | Sinh | Cosh | Asinh | Acosh | Atanh | Hypot | Mod => 6.0,
        IntFloorDiv | IntMod | IntPow => 30.0,
        _ if elem.is_composite() => 0.8,
        _ => 0.3,
    }
}

#[inline(always)]
fn select_kernel<S: Isa>(simd: S, elem: Elem, args: &[&[f32]], out: &mut [f32]) {
    macro_rules! match_elem {
        ($($name:ident($($arg:ident),+) $($unroll:ident)? => $body:expr,)*) => {
            match elem {
                $(Elem::$name => outline!(simd, {
                    map_vectors::<S, _, { 1 $(* $unroll)? }>(simd, args, out, #[inline(always)] |[$($arg),+]| $body)
                }),)*
            }
        };
    }
    match_elem! {
        Abs(x) => x.abs(),
        Neg(x) => -x,
        Ceil(x) => x.ceil(),
        Floor(x) => x.floor(),
        Round(x) => x.round_ties_even(),
        Sqrt(x) => x.sqrt(),
        Rsqrt(x) => x.sqrt().recip(),
        Relu(x) UNROLLED => clamp_min::<S>(x, simd.splat(0.0)),
        Relu6(x) => relu6(simd, x),
        Sign(x) => x.abs().simd_gt(0.0).select(simd.splat(1.0).copysign(x), simd.splat(0.0)),
        Exp(x) => exp(simd, x),
        Expm1(x) => expm1(simd, x),
        Log(x) => log(simd, x),
        Log1p(x) => log1p(simd, x),
        Erf(x) => erf(simd, x),
        Sigmoid(x) => sigmoid(simd, [x])[0],
        Softplus(x) => softplus(simd, x),
        Elu(x) => scaled_elu(simd, x, 1.0, 1.0),
        Selu(x) => scaled_elu(simd, x, SELU_SCALE, SELU_SCALE_ALPHA),
        Sin(x) => sin(simd, x),
        Cos(x) => cos(simd, x),
        Tan(x) => tan(simd, x),
        Asin(x) => atan2(simd, x, sqrt_one_minus_square::<S>(x)),
        Acos(x) => atan2(simd, sqrt_one_minus_square::<S>(x), x),
        Atan(x) => atan2(simd, x, simd.splat(1.0)),
        Sinh(x) => sinh(simd, x),
        Cosh(x) => cosh(simd, x),
        Tanh(x) => tanh(simd, x),
        Asinh(x) => asinh(simd, x),
        Acosh(x) => acosh(simd, x),
        Atanh(x) => atanh(simd, x),
        IsNan(x) => mask_to_int(simd, x.is_nan()),
        IsInf(x) => mask_to_int(simd, x.is_infinite()),
        IsFinite(x) => mask_to_int(simd, x.is_finite()),
        ToInt(x) => bitcast_to_f32::<S>(x.to_int_precise()),
        IntAbs(x) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x).abs()),
        IntNeg(x) => bitcast_to_f32::<S>(-bitcast_to_i32::<S>(x)),
        IntToFloat(x) => bitcast_to_i32::<S>(x).to_float(),
        Add(x, y) UNROLLED => x + y,
        Sub(x, y) UNROLLED => x - y,
        Mul(x, y) UNROLLED => x * y,
        Div(x, y) => x / y,
        FloorDiv(x, y) => (x / y).floor(),
        Mod(x, y) => modulo(simd, x, y),
        Pow(x, y) => pow(simd, x, y),
        Atan2(y, x) => atan2(simd, y, x),
        Hypot(x, y) => hypot(simd, x, y),
        Max(x, y) => max_or_nan(simd, x, y),
        Min(x, y) => min_or_nan(simd, x, y),
        Prelu(x, slope) => prelu(simd, x, slope),
        Step(x, low) => x.simd_gt(0.0).select(simd.splat(1.0), x.is_nan().select(x, low)),
        Equal(x, y) => mask_to_int(simd, x.simd_eq(y)),
        NotEqual(x, y) => mask_to_int(simd, !x.simd_eq(y)),
        Less(x, y) => mask_to_int(simd, x.simd_lt(y)),
        LessEqual(x, y) => mask_to_int(simd, x.simd_le(y)),
        IntAdd(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) + bitcast_to_i32::<S>(y)),
        IntSub(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) - bitcast_to_i32::<S>(y)),
        IntMul(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) * bitcast_to_i32::<S>(y)),
        IntMax(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x).max(bitcast_to_i32::<S>(y))),
        IntMin(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x).min(bitcast_to_i32::<S>(y))),
        IntAnd(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) & bitcast_to_i32::<S>(y)),
        IntOr(x, y) => bitcast_to_f32::<S>(bitcast_to_i32::<S>(x) | bitcast_to_i32::<S>(y)),
        IntFloorDiv(x, y) => map_int_lanes(simd, x, y, |x, y| floor_div_mod(x, y).0),
        IntMod(x, y) => map_int_lanes(simd, x, y, |x, y| floor_div_mod(x, y).1),
        IntPow(x, y) => map_int_lanes(simd, x, y, pow_int),
        IntEqual(x, y) => mask_to_int(simd, bitcast_to_i32::<S>(x).simd_eq(bitcast_to_i32::<S>(y))),
        IntNotEqual(x, y) => mask_to_int(simd, bitcast_to_i32::<S>(x).simd_ne(bitcast_to_i32::<S>(y))),
        IntLess(x, y) => mask_to_int(simd, bitcast_to_i32::<S>(x).simd_lt(bitcast_to_i32::<S>(y))),
        IntLessEqual(x, y) => mask_to_int(simd, bitcast_to_i32::<S>(x).simd_le(bitcast_to_i32::<S>(y))),
        Select(condition, if_true, if_false) => bitcast_to_i32::<S>(condition).simd_eq(0).select(if_false, if_true),
        Clip(x, low, high) => clamp_max::<S>(clamp_min::<S>(x, low), high),
        HardSwish(x, shift) => x * shifted_relu6(simd, x, shift),
        HardSwishScaledGate(x, shift, scale) => x * (shifted_relu6(simd, x, shift) * scale),
        HardSwishScaledInput(x, shift, scale) => (x * scale) * shifted_relu6(simd, x, shift),
        PreluAbs(x, slope) => x + scale_negative_part(simd, x, slope),
        PreluReluAbs(x, slope) => clamp_min::<S>(x, simd.splat(0.0)) + scale_negative_part(simd, x, slope),
        PreluMinMax(x, low, high, slope) => prelu_min_max(simd, x, [low, high, slope]),
    }
}

/// Converts `condition` to the bits of int32 0 or 1.
#[inline(always)]
fn mask_to_int<S: Isa>(simd: S, condition: Mask<S>) -> F32s<S> {
    bitcast_to_f32::<S>(condition.select(simd.splat_int(1), simd.splat_int(0)))
}

#[inline(always)]
fn map_int_lanes<S: Isa>(simd: S, x: F32s<S>, y: F32s<S>, function: impl Fn(i32, i32) -> i32) -> F32s<S> {
    map_lanes(simd, x, y, |x, y| bytemuck::cast(function(bytemuck::cast(x), bytemuck::cast(y))))
}

/// Returns the floor of `x / y` and the remainder, or zeros if `y` is 0.
#[inline(always)]
fn floor_div_mod(x: i32, y: i32) -> (i32, i32) {
    if y == 0 {
        return (0, 0);
    }
    let (quotient, remainder) = (x.wrapping_div(y), x.wrapping_rem(y));
    if remainder != 0 && (remainder < 0) != (y < 0) { (quotient - 1, remainder + y) } else { (quotient, remainder) }
}

fn pow_int(base: i32, exponent: i32) -> i32 {
    if exponent < 0 && base.unsigned_abs() != 1 { 0 } else { base.wrapping_pow(exponent.unsigned_abs()) }
}

/// Sets each vector of `out` to `body` of the vectors at the same offset in the first `N` of `args`. The main
/// loop computes `UNROLL` vectors.
#[inline(always)]
fn map_vectors<S: Isa, const N: usize, const UNROLL: usize>(
    simd: S,
    args: &[&[f32]],
    out: &mut [f32],
    body: impl Fn([F32s<S>; N]) -> F32s<S>,
) {
    let len = out.len();
    let mut splats = [[simd.splat(0.0); UNROLL]; N];
    // Each source is a pointer and a mask for the offset. A scalar's mask is zero, so it always reads its broadcast.
    let mut sources = [(std::ptr::null(), 0); N];
    for ((source, splat), arg) in sources.iter_mut().zip(&mut splats).zip(&args[..N]) {
        *source = if arg.len() == 1 {
            *splat = [simd.splat(arg[0]); UNROLL];
            (splat.as_ptr().cast::<f32>(), 0)
        } else {
            (arg[..len].as_ptr(), usize::MAX)
        };
    }
    let (mut values, mut offset) = ([simd.splat(0.0); N], 0);
    // SAFETY: each source has `len` elements or `UNROLL` broadcast vectors, and no access goes past them.
    unsafe {
        while const { UNROLL > 1 } && offset + UNROLL * S::LANES <= len {
            for v in 0..UNROLL {
                for i in 0..N {
                    values[i] = simd.read(sources[i].0.add(offset & sources[i].1).add(v * S::LANES));
                }
                simd.write(out.as_mut_ptr().add(offset + v * S::LANES), body(values));
            }
            offset += UNROLL * S::LANES;
        }
        while offset + S::LANES <= len {
            for i in 0..N {
                values[i] = simd.read(sources[i].0.add(offset & sources[i].1));
            }
            simd.write(out.as_mut_ptr().add(offset), body(values));
            offset += S::LANES;
        }
        if offset < len {
            for i in 0..N {
                values[i] = simd.read_partial(sources[i].0.add(offset & sources[i].1), len - offset);
            }
            simd.write_partial(out.as_mut_ptr().add(offset), len - offset, body(values));
        }
    }
}
