// The coordinates at which crops, rotations and projective transforms sample an image. They are float bits, and NaN
// stands for a sample that has the fill color.

// The index of a position that reads only the fill color.
const OUTSIDE_INDEX = 0xfffffffeu;

// A coordinate that is `fraction` of the distance from pixel `index` to the next. An index of -1 wraps.
struct SamplePosition { index: u32, fraction: f32 }

// Splits the coordinate `a`. Unless `is_bilinear`, it is rounded to the nearest pixel, with ties toward infinity.
fn get_sample_position(a: u32, is_bilinear: bool) -> SamplePosition {
    if (is_nan(a) | is_less(a, as_u32(-1.0)) | is_less(as_u32(1e9), a)) { return SamplePosition(OUTSIDE_INDEX, 0.0); }
    let low = floor(as_f32(a));
    let fraction = as_f32(a) - low;
    let index = bitcast<u32>(i32(low)) + u32(!is_bilinear & (fraction >= 0.5));
    return SamplePosition(index, select(0.0, fraction, is_bilinear));
}

// Returns the coordinate of sample `index` of `count` from `start` to `end`, which are fractions of `len` pixels.
// It divides last, so that a coordinate on an edge or halfway between pixels is exact.
fn get_crop_coordinate(start: u32, end: u32, index: u32, count: u32, len: u32) -> u32 {
    let weights = select(vec2(f32(count - 1u - index), f32(index)), vec2(1.0), count == 1u);
    let corners = vec2(as_f32(start), as_f32(end));
    let max_coordinate = f32(len - 1u);
    let quotient = Div(as_u32(dot(corners, weights) * max_coordinate), as_u32(weights.x + weights.y));
    let ends = corners * max_coordinate;
    let coordinate = Clip(quotient, as_u32(min(ends.x, ends.y)), as_u32(max(ends.x, ends.y)));
    let is_outside = !is_finite(start) | !is_finite(end) | is_negative(coordinate) | is_less(as_u32(max_coordinate), coordinate);
    return select(coordinate, NAN, is_outside);
}

// Returns `x * coefficients.x + y * coefficients.y + coefficients.z`, rounded after each operation.
fn apply_affine(coefficients: vec3<u32>, x: f32, y: f32) -> u32 {
    let sum = block_reassociation(as_f32(coefficients.x) * x) + block_reassociation(as_f32(coefficients.y) * y);
    return Add(as_u32(sum), coefficients.z);
}

// Each of these maps the coordinate `a`, which is outside an axis of `len` pixels, towards it.
fn reflect_coordinate(a: u32, len: f32) -> u32 {
    let phase = Mod(a, as_u32(2.0 * len));
    return select(phase, Sub(Sub(as_u32(2.0 * len), phase), ONE), !is_nan(phase) & !is_less(phase, as_u32(len)));
}

fn wrap_coordinate(a: u32, len: f32) -> u32 {
    let period_count = trunc(as_f32(Div(a, as_u32(len - 1.0)))) - f32(is_negative(a));
    return select(NAN, Sub(a, as_u32(len * period_count)), is_finite(a));
}

// Returns `a` if it is inside an axis of `len` pixels, and otherwise `mapped`, clamped to that axis.
fn clamp_coordinate(a: u32, mapped: u32, len: f32) -> u32 {
    let is_inside = !is_nan(a) & !is_negative(a) & !is_less(as_u32(len - 1.0), a);
    return select(select(Clip(mapped, 0u, as_u32(len - 1.0)), 0u, len <= 1.0), a, is_inside);
}
