// Complex numbers, as `vec2(real, imaginary)`, for Fourier transforms.

// Returns number `index` from the `pair` of numbers that contains it.
fn get_complex(pair: vec4<u32>, index: u32) -> vec2<f32> {
    return bitcast<vec2<f32>>(select(pair.xy, pair.zw, (index & 1u) == 1u));
}

fn multiply_complex(x: vec2<f32>, y: vec2<f32>) -> vec2<f32> { return x.x * y + x.y * vec2(-y.y, y.x); }

// Returns `exp(direction * 2 pi i * index / count)`, for `index < count <= 2^30` and the float bits `direction` of 1 or
// -1. The quadrant is found in integers, so a quarter turn is exact.
fn get_unit_root(index: u32, count: u32, direction: u32) -> vec2<f32> {
    let quadrant = 4u * index / count;
    let angle = Mul(Div(as_u32(f32(4u * index - quadrant * count)), as_u32(f32(count))), as_u32(1.5707964));
    let reduced = vec2(as_f32(Cos(angle)), as_f32(Sin(angle)));
    let turned = select(reduced, vec2(-reduced.y, reduced.x), (quadrant & 1u) == 1u);
    return select(turned, -turned, quadrant >= 2u) * vec2(1.0, as_f32(direction));
}

// Returns `value * value % modulus` without overflow, for operands of at most 2^30.
fn square_modulo(value: u32, modulus: u32) -> u32 {
    var result = 0u;
    for (var mask = 1u << 30u; mask > 0u; mask >>= 1u) {
        result = (2u * result + select(0u, value, (value & mask) != 0u)) % modulus;
    }
    return result;
}
