//! The Winograd (Toom-Cook) transforms along one axis.
//!
//! With `N` interpolation points, `M` outputs of a filter of `N - M + 1` taps take `N` multiplications. The points are
//! 0, pairs `±p`, and infinity, in that order. The two points of a pair share the even and the odd part of their sums.
//! `N = 1` is the identity.

use tenrec_cpu_simd::tile_prelude::*;

/// Returns the positive point of each pair. They are near 1 and exact in binary, which keeps the rounding error low.
const fn get_point_pairs(point_count: usize) -> &'static [f32] {
    match point_count {
        4 => &[1.0],
        6 => &[0.625, 1.5],
        8 => &[0.5, 1.0, 2.0],
        10 => &[0.375, 0.75, 1.25, 2.5],
        _ => &[],
    }
}

/// Returns the coefficients, constant first, of the product of `z - p²` over all pairs except `skipped_pair`.
const fn expand_polynomial(point_count: usize, skipped_pair: usize) -> [f32; 5] {
    let (mut coefficients, mut pair) = ([1.0, 0.0, 0.0, 0.0, 0.0], 0);
    while pair < get_point_pairs(point_count).len() {
        if pair != skipped_pair {
            let ([a, b, c, d, e], root) =
                (coefficients, get_point_pairs(point_count)[pair] * get_point_pairs(point_count)[pair]);
            coefficients = [-root * a, a - root * b, b - root * c, c - root * d, d - root * e];
        }
        pair += 1;
    }
    coefficients
}

/// Returns the sum of `coefficients[i] * inputs[first + 2 * i]` for `i` up to `degree`, whose coefficient is 1.
#[inline(always)]
fn sum_every_other<S: TileIsa, const N: usize>(
    simd: S,
    inputs: &[Vector<S>; N],
    first: usize,
    coefficients: &[f32; 5],
    degree: usize,
) -> Vector<S> {
    let mut sum = inputs[first + 2 * degree];
    for power in 0..degree {
        sum = simd.mul_add(inputs[first + 2 * power], simd.splat(coefficients[power]), sum);
    }
    sum
}

/// Transforms `N` adjacent inputs to the `N` interpolation points.
#[inline(always)]
pub fn transform_input<S: TileIsa, const N: usize>(simd: S, inputs: [Vector<S>; N]) -> [Vector<S>; N] {
    let mut points = inputs;
    if N > 1 {
        let (full_polynomial, partial_polynomials) = const {
            (
                expand_polynomial(N, usize::MAX),
                [expand_polynomial(N, 0), expand_polynomial(N, 1), expand_polynomial(N, 2), expand_polynomial(N, 3)],
            )
        };
        let pair_count = N / 2 - 1;
        points[0] = sum_every_other::<S, N>(simd, &inputs, 0, &full_polynomial, pair_count);
        points[N - 1] = sum_every_other::<S, N>(simd, &inputs, 1, &full_polynomial, pair_count);
        for (pair, &p) in const { get_point_pairs(N) }.iter().enumerate() {
            let even = sum_every_other::<S, N>(simd, &inputs, 2, &partial_polynomials[pair], pair_count - 1);
            let odd = sum_every_other::<S, N>(simd, &inputs, 1, &partial_polynomials[pair], pair_count - 1);
            points[2 * pair + 1] = simd.mul_add(odd, simd.splat(p), even);
            points[2 * pair + 2] = simd.mul_add(odd, simd.splat(-p), even);
        }
    }
    points
}

/// Transforms the products at the `N` interpolation points to `M` adjacent outputs.
#[inline(always)]
pub fn transform_output<S: TileIsa, const N: usize, const M: usize>(
    simd: S,
    products: [Vector<S>; N],
) -> [Vector<S>; M] {
    let mut outputs = [products[0]; M];
    if N > 1 {
        outputs[M - 1] = products[N - 1];
        for (pair, &p) in const { get_point_pairs(N) }.iter().enumerate() {
            let (plus, minus) = (products[2 * pair + 1], products[2 * pair + 2]);
            let (parity_sums, mut power) = ([plus + minus, plus - minus], 1.0);
            for (index, output) in outputs.iter_mut().enumerate() {
                let is_first_term = pair == 0 && index > 0 && index < M - 1;
                *output = if is_first_term {
                    parity_sums[index % 2] * simd.splat(power)
                } else {
                    simd.mul_add(parity_sums[index % 2], simd.splat(power), *output)
                };
                power *= p;
            }
        }
    }
    outputs
}

/// Returns the coefficient of filter tap `tap`, out of `tap_count`, at interpolation point `point`, out of
/// `point_count`.
pub fn get_filter_coefficient(point_count: usize, point: usize, tap_count: usize, tap: usize) -> f64 {
    if point == point_count - 1 {
        return f64::from(u8::from(tap == tap_count - 1));
    }
    let finite_points: Vec<f64> =
        std::iter::once(0.0).chain(get_point_pairs(point_count).iter().flat_map(|&p| [p, -p])).map(f64::from).collect();
    let distances =
        finite_points.iter().filter(|&&other| other != finite_points[point]).map(|other| finite_points[point] - other);
    finite_points[point].powi(tap as i32) / distances.product::<f64>()
}
