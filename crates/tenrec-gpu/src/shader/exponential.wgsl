// Exponentials, logarithms and the functions derived from them, by range reduction and Taylor series.
// `a` and `b` are the bit patterns of floats.

const LN_2 = 0.6931472;

// Returns `exp(x) - 1`, for `abs(x) <= 0.35`.
fn evaluate_expm1_series(x: f32) -> f32 {
    let tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0)));
    return x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail)));
}

// Cody-Waite reduction: `ln(2)` is split so that the product of its high part and `n` is exact.
fn compute_exp(a: u32) -> u32 {
    let x = as_f32(clamp_magnitude(a, 110.0) | (a & SIGN_BIT));
    let n = floor(x * 1.442695 + 0.5);
    let mantissa = 1.0 + evaluate_expm1_series(block_reassociation(x - n * 0.693359375) + n * 0.00021219444);
    // The scaling takes two steps, since `2^n` alone can overflow or underflow.
    let half_n = i32(n) >> 1u;
    let result = as_u32(block_reassociation(mantissa * get_power_of_two(half_n)) * get_power_of_two(i32(n) - half_n));
    return propagate_nan(a, select(result, INFINITY, x > 88.722835));
}

fn compute_expm1(a: u32) -> u32 {
    if (is_subnormal(a)) { return a; }
    if ((a & ~SIGN_BIT) < as_u32(0.35)) { return as_u32(evaluate_expm1_series(as_f32(a))); }
    return as_u32(as_f32(compute_exp(a)) - 1.0);
}

// Returns `ln((1 + s) / (1 - s))`, for `abs(s) <= 0.25`.
fn evaluate_log_series(s: f32) -> f32 {
    let t = s * s;
    return s * (2.0 + t * (2.0 / 3.0 + t * (2.0 / 5.0 + t * (2.0 / 7.0 + t * (2.0 / 9.0 + t * (2.0 / 11.0))))));
}

fn compute_log(a: u32) -> u32 {
    if (is_zero(a)) { return SIGN_BIT | INFINITY; }
    if (is_negative(a)) { return NAN; }
    if (!is_finite(a)) { return a; }
    let normal = select(a, as_u32(f32(a)), is_subnormal(a));
    let exponent = as_i32(normal - as_u32(0.70710678)) >> 23u;
    let mantissa = as_f32(normal - (bitcast<u32>(exponent) << 23u));
    let unbiased_exponent = f32(exponent - select(0, 149, is_subnormal(a)));
    let s = block_reassociation(mantissa - 1.0) / (mantissa + 1.0);
    return as_u32(unbiased_exponent * LN_2 + evaluate_log_series(s));
}

fn compute_log1p(a: u32) -> u32 {
    let x = as_f32(a);
    if ((a & ~SIGN_BIT) < as_u32(1e-8)) { return a; }
    if ((a & ~SIGN_BIT) < as_u32(0.4)) { return as_u32(evaluate_log_series(x / (2.0 + x))); }
    return compute_log(as_u32(1.0 + x));
}

// Returns `sigmoid(x)`, given `exp(-abs(x))` and the sign of `x`.
fn compute_sigmoid(exp_neg_abs: f32, has_sign_bit: bool) -> f32 {
    return select(1.0, exp_neg_abs, has_sign_bit) / (1.0 + exp_neg_abs);
}

// Raises the magnitude `a` to `b`. A small integer `b` uses repeated squaring, so that exact results stay exact.
fn compute_magnitude_pow(a: u32, b: u32, is_integer: bool) -> u32 {
    if (a == ONE) { return ONE; }
    if (is_zero(a) || a == INFINITY || !is_finite(b)) { return select(0u, INFINITY, (a > ONE) == (b < SIGN_BIT)); }
    if (is_integer && (b & ~SIGN_BIT) <= as_u32(32.0)) {
        var result = 1.0;
        var square = select(as_f32(a), 1.0 / as_f32(a), b >= SIGN_BIT);
        for (var remaining = u32(abs(as_f32(b))); remaining > 0u; remaining >>= 1u) {
            result *= select(1.0, square, (remaining & 1u) == 1u);
            square *= square;
        }
        return as_u32(result);
    }
    if (b == as_u32(0.5)) { return compute_sqrt(a); }
    return compute_exp(as_u32(as_f32(b) * as_f32(compute_log(a))));
}

fn compute_pow(a: u32, b: u32) -> u32 {
    if (is_zero(b) || a == ONE) { return ONE; }
    if (is_nan(a) || is_nan(b)) { return NAN; }
    let is_large_even = (b & ~SIGN_BIT) >= as_u32(16777216.0);
    let is_integer = is_large_even || (floor(as_f32(b)) == as_f32(b) && !is_subnormal(b));
    if (is_negative(a) && is_finite(a) && !is_integer) { return NAN; }
    let is_odd = is_integer && !is_large_even && (truncate_to_int(b) & 1u) == 1u;
    return compute_magnitude_pow(a & ~SIGN_BIT, b, is_integer) | select(0u, a & SIGN_BIT, is_odd);
}

// For `x` from 0 to 5. From 1 on, this is formula 7.1.26 of Abramowitz and Stegun.
fn compute_erf(x: f32) -> f32 {
    let s = -x * x;
    if (x < 1.0) {
        let tail = 1.0 / 9360.0 + s * (1.0 / 75600.0 + s * (1.0 / 685440.0 + s * (1.0 / 6894720.0)));
        let sum = 1.0 / 3.0 + s * (1.0 / 10.0 + s * (1.0 / 42.0 + s * (1.0 / 216.0 + s * (1.0 / 1320.0 + s * tail))));
        return 1.1283792 * x * (1.0 + s * sum);
    }
    let t = 1.0 / (1.0 + 0.3275911 * x);
    let factor = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return 1.0 - factor * as_f32(compute_exp(as_u32(s)));
}

// cosh, sinh, tanh, asinh and atanh take a magnitude. cosh squares `exp(x / 2)`, so that it does not overflow early.
fn compute_cosh(a: u32) -> u32 {
    if (a > as_u32(90.0)) { return max(a, INFINITY); }
    let sqrt_exp = as_f32(compute_exp(as_u32(0.5 * as_f32(a))));
    let half_exp = block_reassociation(0.5 * sqrt_exp) * sqrt_exp;
    return as_u32(select(half_exp + 0.25 / min(half_exp, 1e30), 1.0, a < as_u32(1e-4)));
}

fn compute_sinh(a: u32) -> u32 {
    if (a > as_u32(10.0)) { return compute_cosh(a); }
    let t = as_f32(compute_expm1(a));
    return as_u32(0.5 * (t + t / (t + 1.0)));
}

fn compute_tanh(x: f32) -> f32 {
    let t = as_f32(compute_expm1(as_u32(2.0 * x)));
    return select(t / (t + 2.0), 1.0, x > 9.0);
}

fn compute_asinh(a: u32) -> u32 {
    let x = as_f32(a);
    if (a > as_u32(1e8)) { return as_u32(as_f32(compute_log(a)) + LN_2); }
    return compute_log1p(as_u32(x + x * x / (1.0 + sqrt(1.0 + x * x))));
}

fn compute_acosh(a: u32) -> u32 {
    let t = block_reassociation(as_f32(a) - 1.0);
    if (a < ONE || a > INFINITY) { return NAN; }
    if (a > as_u32(1e8)) { return as_u32(as_f32(compute_log(a)) + LN_2); }
    return compute_log1p(as_u32(t + as_f32(compute_sqrt(as_u32(t * (t + 2.0))))));
}

fn compute_atanh(a: u32) -> u32 {
    let x = as_f32(a);
    if (a >= ONE) { return select(NAN, INFINITY, a == ONE); }
    return as_u32(0.5 * as_f32(compute_log1p(as_u32(2.0 * x / block_reassociation(1.0 - x)))));
}
