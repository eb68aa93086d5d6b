// Trigonometric functions and their inverses, by range reduction and Taylor series.
// `a` and `b` are the bit patterns of floats.

const PI = 3.14159265;

// Returns the high 32 bits of the 64-bit product of `a` and `b`.
fn multiply_high(a: u32, b: u32) -> u32 {
    let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}

// Returns the 32 bits of 1 / 2π that start at `bit_offset`. The binary point precedes bit 32.
fn get_inverse_tau_bits(bit_offset: u32) -> u32 {
    var digits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
    let index = bit_offset >> 5u;
    let shift = bit_offset & 31u;
    return (digits[index] << shift) | ((digits[index + 1u] >> 1u) >> (31u - shift));
}

// The angle `quadrant_count * π/2 ± 2π * fraction`, where `high` and `low` are the 64 bits of the fraction.
struct ReducedAngle { quadrant_count: u32, sign_bit: u32, high: u32, low: u32 }

// Payne-Hanek reduction of a magnitude `a` above π/4. Integer arithmetic keeps it accurate for the largest floats.
fn reduce_angle(a: u32) -> ReducedAngle {
    let m = get_significand(a);
    let bit_offset = get_exponent(a) - 118u;
    let middle = get_inverse_tau_bits(bit_offset + 32u);
    let low = m * middle + multiply_high(m, get_inverse_tau_bits(bit_offset + 64u));
    let high = m * get_inverse_tau_bits(bit_offset) + multiply_high(m, middle) + u32(low < m * middle);
    let nearest = (high + 0x20000000u) >> 30u;
    let remainder = high - (nearest << 30u);
    let sign_mask = 0u - (remainder >> 31u);
    return ReducedAngle(nearest, remainder & SIGN_BIT, remainder ^ sign_mask, low ^ sign_mask);
}

// Returns `sin(a + quadrant_count * π/2)` for the magnitude `a`.
fn compute_sin(a: u32, quadrant_count: u32) -> u32 {
    if (!is_finite(a)) { return NAN; }
    var x = as_f32(a);
    var quadrant = quadrant_count;
    if (x > PI / 4.0) {
        let reduced = reduce_angle(a);
        let fraction = f32(reduced.high) + f32(reduced.low) * get_power_of_two(-32);
        x = as_f32(copy_sign(2.0 * PI * fraction * get_power_of_two(-32), reduced.sign_bit));
        quadrant += reduced.quadrant_count;
    }
    let s = -x * x;
    let sin_x = x * (1.0 + s * (1.0 / 6.0 + s * (1.0 / 120.0 + s * (1.0 / 5040.0 + s * (1.0 / 362880.0)))));
    let cos_x = 1.0 + s * (0.5 + s * (1.0 / 24.0 + s * (1.0 / 720.0 + s * (1.0 / 40320.0))));
    return as_u32(select(sin_x, cos_x, (quadrant & 1u) == 1u)) ^ ((quadrant & 2u) << 30u);
}

// `a` is a magnitude. Near a pole one ULP is large, so long division computes the reciprocal of the reduced angle.
fn compute_tan(a: u32) -> u32 {
    let ratio = as_u32(as_f32(compute_sin(a, 0u)) / as_f32(compute_sin(a, 1u)));
    if (!is_finite(a) || (ratio & ~SIGN_BIT) < as_u32(32.0)) { return ratio; }
    let reduced = reduce_angle(a);
    var divisor = vec2(reduced.high, reduced.low);
    var exponent = -31;
    for (; divisor.x < 0x40000000u && exponent < 31; exponent++) {
        divisor = (divisor << vec2(1u)) | vec2(divisor.y >> 31u, 0u);
    }
    var remainder = get_inverse_tau_bits(32u);
    var digits = 0u;
    for (var remaining = 31u; remaining > 0u; remaining--) {
        let next_bit = u32(2u * remainder >= divisor.x);
        remainder = 2u * remainder - next_bit * divisor.x;
        digits = 2u * digits + next_bit;
    }
    let s = 1.0 / (as_f32(ratio) * as_f32(ratio));
    return copy_sign(f32(digits - u32(f32(digits) * s * (1.0 / 3.0 - s / 5.0))) * get_power_of_two(exponent), ratio);
}

// Returns the bits of `sqrt(1 - x * x)`. The factored form avoids cancellation where `abs(x)` is near 1.
fn compute_sqrt_one_minus_square(x: f32) -> u32 {
    return compute_sqrt(as_u32(block_reassociation(1.0 - x) * block_reassociation(1.0 + x)));
}

// For `x` from 0 to 1.
fn compute_atan(x: f32) -> f32 {
    let is_shifted = x > 0.41421357;
    let t = select(x, block_reassociation(x - 1.0) / (x + 1.0), is_shifted);
    let s = -t * t;
    let tail = 1.0 / 9.0 + s * (1.0 / 11.0 + s * (1.0 / 13.0 + s * (1.0 / 15.0)));
    return select(0.0, PI / 4.0, is_shifted)
        + t * (1.0 + s * (1.0 / 3.0 + s * (1.0 / 5.0 + s * (1.0 / 7.0 + s * tail))));
}

// Returns `atan2(y, x)`, given the magnitude `abs_y` and the bits `x_bits`.
fn compute_atan2(abs_y: u32, x_bits: u32) -> f32 {
    let abs_x = x_bits & ~SIGN_BIT;
    let smaller = min(abs_y, abs_x);
    let larger = max(abs_y, abs_x);
    var slope = 0.0;
    if (smaller == larger) {
        slope = f32(larger != 0u);
    } else if (larger != INFINITY) {
        slope = select(as_f32(divide_floats(smaller, larger)), f32(smaller) / f32(larger), is_subnormal(larger));
    }
    let octant_angle = compute_atan(slope);
    let quadrant_angle = select(octant_angle, PI / 2.0 - octant_angle, abs_y > abs_x);
    return select(quadrant_angle, PI - quadrant_angle, x_bits >= SIGN_BIT);
}
