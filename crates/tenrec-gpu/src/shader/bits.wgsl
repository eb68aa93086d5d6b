// Classification, ordering and exact arithmetic on 32-bit elements.
// In the library, `a`, `b` and `c` are bit patterns, and `x` and `y` are floats. A magnitude has no sign bit.
// Frequent conditions are combined with `&` and `|`, since `&&` and `||` become branches.

const SIGN_BIT = 0x80000000u;

const ONE = 0x3f800000u;

const INFINITY = 0x7f800000u;

const NAN = 0x7fc00000u;

// Marks a missing index or offset.
const NO_INDEX = 0xffffffffu;

fn as_f32(a: u32) -> f32 { return bitcast<f32>(a); }

fn as_f32_vec4(a: vec4<u32>) -> vec4<f32> { return bitcast<vec4<f32>>(a); }

fn as_u32(x: f32) -> u32 { return bitcast<u32>(x); }

fn as_u32_vec4(x: vec4<f32>) -> vec4<u32> { return bitcast<vec4<u32>>(x); }

fn as_i32(a: u32) -> i32 { return bitcast<i32>(a); }

// An optimization barrier: the first uniform is 0. Without it, a compiler folds `x - x` to 0 even if `x` is NaN.
fn as_opaque_f32(a: u32) -> f32 { return as_f32(a ^ uniforms[0].x); }

// Returns `x`. Drivers reorder float arithmetic as if it were exact, but cannot do so across this call.
fn block_reassociation(x: f32) -> f32 { return as_opaque_f32(as_u32(x)); }

fn is_nan(a: u32) -> bool { return as_i32(a & ~SIGN_BIT) > as_i32(INFINITY); }

fn is_finite(a: u32) -> bool { return (a & INFINITY) != INFINITY; }

fn is_zero(a: u32) -> bool { return (a & ~SIGN_BIT) == 0u; }

// Also true for zero.
fn is_subnormal(a: u32) -> bool { return (a & INFINITY) == 0u; }

// False for -0 and NaN.
fn is_negative(a: u32) -> bool { return as_i32(a - 1u) < as_i32(SIGN_BIT | INFINITY); }

// Two's complement negation. With `select`, SwiftShader's compiler hangs on some chains of comparisons.
fn negate_if(a: u32, condition: bool) -> u32 { return (a ^ (0u - u32(condition))) + u32(condition); }

// Maps the float `a` to an integer with the same order. Both zeros map to 0.
fn get_sort_key(a: u32) -> i32 { return as_i32(negate_if(a & ~SIGN_BIT, a >= SIGN_BIT)); }

fn is_less(a: u32, b: u32) -> bool { return (get_sort_key(a) < get_sort_key(b)) & !is_nan(a) & !is_nan(b); }

fn propagate_nan(a: u32, result: u32) -> u32 { return select(result, a, is_nan(a)); }

// Returns the magnitude of `x` with the sign of `a`.
fn copy_sign(x: f32, a: u32) -> u32 { return (as_u32(x) & ~SIGN_BIT) | (a & SIGN_BIT); }

// Returns the magnitude of `a`, or `limit` if that is smaller or `a` is NaN.
fn clamp_magnitude(a: u32, limit: f32) -> u32 { return min(a & ~SIGN_BIT, as_u32(limit)); }

fn clip_float(a: u32, low: u32, high: u32) -> u32 {
    let raised = select(a, low, is_less(a, low));
    return select(raised, high, is_less(high, raised));
}

// Returns the greater float, or `a` if `b` is NaN.
fn select_greater(a: u32, b: u32) -> u32 { return select(a, b, is_less(a, b)); }

fn select_greater_vec4(a: vec4<u32>, b: vec4<u32>) -> vec4<u32> {
    return vec4(select_greater(a.x, b.x), select_greater(a.y, b.y), select_greater(a.z, b.z), select_greater(a.w, b.w));
}

fn truncate_to_int(a: u32) -> u32 {
    if (is_nan(a)) { return 0u; }
    if ((a & ~SIGN_BIT) >= as_u32(2147483648.0)) { return ~SIGN_BIT + (a >> 31u); }
    return bitcast<u32>(i32(as_f32(a)));
}

// The magnitude of a finite `a` is `get_significand(a) * 2^(get_exponent(a) - 150)`.
fn get_significand(a: u32) -> u32 { return (a & 0x7fffffu) | select(0x800000u, 0u, is_subnormal(a)); }

fn get_exponent(a: u32) -> u32 { return max((a >> 23u) & 0xffu, 1u); }

// Returns `2^n`, for `n` from -126 to 127.
fn get_power_of_two(n: i32) -> f32 { return as_f32(bitcast<u32>(n + 127) << 23u); }

// Whether `x * y` equals `a` without rounding.
fn is_exact_product(a: u32, x: f32, y: f32) -> bool {
    let low = get_significand(as_u32(x)) * get_significand(as_u32(y));
    return (x * y == as_f32(a)) & ((low == get_significand(a) << 23u) | (low == get_significand(a) << 24u));
}

// Returns `dividend * 2^shift / divisor`, rounded to the nearest integer, for 24-bit operands and a 24-bit result. The
// driver's division only provides an estimate, which the exact remainder corrects. A tie is impossible.
fn divide_significands(dividend: u32, divisor: u32, shift: u32) -> u32 {
    let reciprocal = 1.0 / f32(as_i32(divisor));
    let estimate = i32(f32(as_i32(dividend)) * get_power_of_two(as_i32(shift)) * reciprocal);
    // The products wrap, but their difference is small.
    let remainder = as_i32((dividend << shift) - bitcast<u32>(estimate) * divisor);
    let correction = i32(round(f32(remainder) * reciprocal));
    let twice_residual = 2 * (remainder - correction * as_i32(divisor));
    let last_step = i32(twice_residual > as_i32(divisor)) - i32(twice_residual < -as_i32(divisor));
    return bitcast<u32>(estimate + correction + last_step);
}

// Returns `a / b`, correctly rounded unless an operand or the result is subnormal. A driver's own division may be
// off by a few ULP, which would change the floor of a quotient near an integer.
fn divide_floats(a: u32, b: u32) -> u32 {
    let dividend = get_significand(a);
    let divisor = get_significand(b);
    let is_below_one = u32(dividend < divisor);
    let exponent = as_i32(get_exponent(a) - get_exponent(b) - is_below_one) + 127;
    // The leading bit of the significand adds 1 to the exponent.
    let magnitude = (bitcast<u32>(exponent - 1) << 23u) + divide_significands(dividend, divisor, 23u + is_below_one);
    let is_normal = (exponent > 0) & is_finite(a) & is_finite(b) & !is_subnormal(a) & !is_subnormal(b);
    // Drivers may multiply by `1 / b`, which underflows for a huge `b`.
    let prescale = select(1.0, 0.25, (b & ~SIGN_BIT) > 0x7e000000u);
    let special = block_reassociation(as_f32(a) * prescale) / block_reassociation(as_opaque_f32(b) * prescale);
    return select(as_u32(special), min(magnitude, INFINITY) | ((a ^ b) & SIGN_BIT), is_normal);
}

// Whether the rounded `a / b` is in (-1, 0), including the subnormal quotients that a GPU flushes to zero.
fn is_negative_fraction(a: u32, b: u32) -> bool {
    let dividend = a & ~SIGN_BIT;
    let divisor = b & ~SIGN_BIT;
    let raised = select(dividend + (150u << 23u), as_u32(f32(2u * dividend)), is_subnormal(a));
    return ((a ^ b) >= SIGN_BIT) & (dividend < divisor) & (divisor < raised) & is_finite(b);
}

fn compute_sqrt(a: u32) -> u32 {
    if (is_negative(a)) { return NAN; }
    if (is_zero(a) || !is_finite(a)) { return a; }
    if (is_subnormal(a)) { return as_u32(sqrt(f32(2u * a)) * get_power_of_two(-75)); }
    let estimate = sqrt(as_f32(a));
    let nearest_int = round(estimate);
    return as_u32(select(estimate, nearest_int, is_exact_product(a, nearest_int, nearest_int)));
}

// `a` and `b` are magnitudes, and `a >= b`.
fn compute_hypot(a: u32, b: u32) -> u32 {
    if (a == INFINITY || b == INFINITY) { return INFINITY; }
    if (is_nan(a) || is_subnormal(b)) { return a; }
    let exponent = min(as_i32(get_exponent(a)) - 127, 126);
    let scaled = vec2(as_f32(a), as_f32(b)) * get_power_of_two(-exponent);
    let sides = vec2(block_reassociation(scaled.x), block_reassociation(scaled.y));
    return as_u32(as_f32(compute_sqrt(as_u32(dot(sides, sides)))) * get_power_of_two(exponent));
}

// Returns `a` modulo `b` with the sign of `b`. It is exact, by long division of the significands.
fn compute_floor_mod(a: u32, b: u32) -> u32 {
    if (!is_finite(a) || is_nan(b) || is_zero(b)) { return NAN; }
    var remainder = a;
    if ((a & ~SIGN_BIT) >= (b & ~SIGN_BIT)) {
        var residue = get_significand(a) % get_significand(b);
        for (var remaining = get_exponent(a) - get_exponent(b); remaining > 0u; remaining -= min(remaining, 8u)) {
            residue = (residue << min(remaining, 8u)) % get_significand(b);
        }
        let fraction = block_reassociation(f32(residue) * get_power_of_two(-23));
        remainder = copy_sign(fraction * get_power_of_two(as_i32(get_exponent(b)) - 127), a);
    }
    return select(remainder, as_u32(as_f32(remainder) + as_f32(b)), !is_zero(remainder) && (remainder ^ b) >= SIGN_BIT);
}

// Returns the floor of the int32 `a / b`. It divides magnitudes, since GLSL leaves negative operands undefined.
fn floor_divide_ints(a: u32, b: u32) -> u32 {
    if (b == 0u) { return 0u; }
    let divisor = negate_if(b, b >= SIGN_BIT);
    let has_opposite_signs = (a ^ b) >= SIGN_BIT;
    let dividend = negate_if(a, a >= SIGN_BIT) + select(0u, divisor - 1u, has_opposite_signs);
    return negate_if(dividend / divisor, has_opposite_signs);
}

fn compute_int_pow(a: u32, b: u32) -> u32 {
    if (b >= SIGN_BIT) { return select(0u, select(1u, a, (b & 1u) == 1u), a == 1u || a == 0xffffffffu); }
    var result = 1u;
    var square = a;
    for (var remaining = b; remaining > 0u; remaining >>= 1u) {
        result *= select(1u, square, (remaining & 1u) == 1u);
        square *= square;
    }
    return result;
}

// Returns the sort key of `a`, or `nan_key` if `a` is NaN.
fn get_sort_key_or(a: u32, nan_key: u32) -> i32 { return select(get_sort_key(a), as_i32(nan_key), is_nan(a)); }

// Orders by descending key, and then by ascending index.
fn is_ranked_before(key: i32, index: u32, other_key: i32, other_index: u32) -> bool {
    return (key > other_key) | ((key == other_key) & (index < other_index));
}

// Returns the one that ranks first of two pairs of a sort key and an index.
fn select_first_ranked(first: vec2<u32>, second: vec2<u32>) -> vec2<u32> {
    return select(first, second, is_ranked_before(as_i32(second.x), second.y, as_i32(first.x), first.y));
}

// Returns the row and the column of the tap that follows `tap_position` in row-major order.
fn get_next_tap(tap_position: vec2<u32>, window_width: u32) -> vec2<u32> {
    let next_column = tap_position.y + 1u;
    return select(vec2(tap_position.x, next_column), vec2(tap_position.x + 1u, 0u), next_column == window_width);
}
