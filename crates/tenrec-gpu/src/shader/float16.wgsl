// Conversions between the bits of float16 and of float32. WGSL leaves the rounding, the overflow and the subnormals of
// `pack2x16float` to the driver, so these use integer arithmetic. Both keep the payload of a NaN and make it quiet.

// The difference between the exponent biases of float32 and float16, at the position of float32's exponent.
const F16_BIAS_DIFFERENCE = 0x38000000u;

// Returns `value / 2^shift`, rounded to the nearest integer with ties to even. `shift` is from 1 to 31.
fn shift_right_rounded(value: u32, shift: u32) -> u32 {
    return (value + (1u << (shift - 1u)) - 1u + ((value >> shift) & 1u)) >> shift;
}

// Rounds the float32 `a` to the nearest float16, with ties to even.
fn encode_f16(a: u32) -> u32 {
    let magnitude = a & ~SIGN_BIT;
    let exponent = magnitude >> 23u;
    // A carry out of the significand increments the exponent, up to that of infinity.
    let normal = min(shift_right_rounded(magnitude - F16_BIAS_DIFFERENCE, 13u), 0x7c00u);
    // A subnormal float16 counts units of 2^-24, and the unit of the float32 significand is 2^(exponent - 150).
    let subnormal = shift_right_rounded(get_significand(a), 126u - clamp(exponent, 95u, 112u));
    let rounded = select(normal, subnormal, exponent <= 112u);
    return select(rounded, 0x7e00u | ((a >> 13u) & 0x3ffu), is_nan(a)) | ((a >> 16u) & 0x8000u);
}

fn encode_f16_vec4(a: vec4<u32>) -> vec4<u32> {
    return vec4(encode_f16(a.x), encode_f16(a.y), encode_f16(a.z), encode_f16(a.w));
}

// Converts the float16 in the low 16 bits of `a` to float32, which is exact.
fn decode_f16(a: u32) -> u32 {
    let magnitude = a & 0x7fffu;
    let subnormal = as_u32(f32(magnitude) * get_power_of_two(-24));
    let finite = select((magnitude << 13u) + F16_BIAS_DIFFERENCE, subnormal, magnitude < 0x400u);
    let non_finite = select(NAN, INFINITY, magnitude == 0x7c00u) | (magnitude << 13u);
    return select(finite, non_finite, magnitude >= 0x7c00u) | ((a & 0x8000u) << 16u);
}

fn decode_f16_vec4(a: vec4<u32>) -> vec4<u32> {
    return vec4(decode_f16(a.x), decode_f16(a.y), decode_f16(a.z), decode_f16(a.w));
}
