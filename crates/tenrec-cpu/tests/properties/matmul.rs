//! Matrix multiplication.

use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases, runs_algorithms};
use crate::reference::{add_random_epilogue, matmul};
use tenrec_core::DType;

/// Multiplies each pair twice, because an operand that is used again is packed and cached.
fn check_matmul(random: &mut CaseGenerator, batch: usize, [m, k, n]: [usize; 3]) {
    let (transposed, batches) =
        ([random.bool(), random.bool()], random.choose(&[[batch, batch], [batch, 1], [1, batch]]));
    let a = random.floats(&if transposed[0] { [batches[0], k, m] } else { [batches[0], m, k] });
    let b = random.weights(k, &if transposed[1] { [batches[1], n, k] } else { [batches[1], k, n] });
    for max_epilogue_len in [0, 4] {
        add_random_epilogue(random, matmul(&a, &b, transposed), max_epilogue_len)
            .check(TOLERANCE, (batches, [m, k, n], transposed, max_epilogue_len));
    }
}

#[test]
fn small_and_batched_products() {
    for mut random in generate_cases(150) {
        let (batch, sizes) = (random.dim(9), [0; 3].map(|_| random.dim(70)));
        check_matmul(&mut random, batch, sizes);
    }
}

#[test]
fn batches_of_tiny_products() {
    let mut is_reached = false;
    for mut random in generate_cases(60) {
        let (batch, [m, k, n]) = (random.dim(300) + 7, [random.int(1..=8), random.int(1..=8), random.dim(18)]);
        let transposed = [random.bool(), random.bool()];
        let a = random.floats(&if transposed[0] { [batch, k, m] } else { [batch, m, k] });
        let b = random.floats(&if transposed[1] { [batch, n, k] } else { [batch, k, n] });
        // A vector load also reads the following rows, which must not reach the result.
        let b = random.inject_values(&b, &[f64::NAN, f64::INFINITY]);
        is_reached |= runs_algorithms(&["SmallMatMul"], || {
            matmul(&a, &b, transposed).check(TOLERANCE, (batch, [m, k, n], transposed));
        });
        check_matmul(&mut random, batch, [m, k, n]);
    }
    assert!(is_reached, "no case used the stage for small products");
}

#[test]
fn products_with_a_wide_transposed_left_operand() {
    for mut random in generate_cases(4) {
        let [m, k, n] = [random.int(128..=330), random.choose(&[0, 1024]) + random.dim(90), random.int(96..=130)];
        let (a, b) = (random.floats(&[1, k, m]), random.weights(k, &[1, k, n]));
        add_random_epilogue(&mut random, matmul(&a, &b, [true, false]), 2).check(TOLERANCE, [m, k, n]);
    }
}

#[test]
fn products_of_a_single_long_row() {
    for mut random in generate_cases(16) {
        let sizes = [1, random.int(256..=1400), random.dim(150)];
        check_matmul(&mut random, 1, sizes);
    }
}

#[test]
fn integer_products_wrap() {
    for mut random in generate_cases(40) {
        let (batch, [m, k, n]) = (random.dim(4), [0; 3].map(|_| random.dim(90)));
        let (transposed, batches) =
            ([random.bool(), random.bool()], random.choose(&[[batch, batch], [batch, 1], [1, batch]]));
        // The sums exceed 32 bits, and are exact in float64.
        let a = random.ints(-99_999..=99_999, &if transposed[0] { [batches[0], k, m] } else { [batches[0], m, k] });
        let b = random.ints(-99_999..=99_999, &if transposed[1] { [batches[1], n, k] } else { [batches[1], k, n] });
        let mut product = matmul(&a, &b, transposed);
        product.expected.iter_mut().for_each(|sum| *sum = f64::from(*sum as i64 as i32));
        product.check(0.0, (batches, [m, k, n], transposed));
    }
}

#[test]
fn products_of_several_blocks() {
    for mut random in generate_cases(12) {
        let sizes = [0; 3].map(|_| random.int(100..=330));
        check_matmul(&mut random, 1, sizes);
    }
}

#[test]
fn thin_wide_and_deep_products() {
    for mut random in generate_cases(60) {
        let mut sizes = [random.dim(3000), random.dim(150), random.dim(12)];
        random.0.shuffle(&mut sizes);
        check_matmul(&mut random, 1, sizes);
    }
    for mut random in generate_cases(4) {
        let sizes = [random.int(37..=90), random.int(1025..=2500), random.int(40..=140)];
        check_matmul(&mut random, 1, sizes);
    }
}

#[test]
fn products_with_many_zeros() {
    for mut random in generate_cases(30) {
        let [m, k, n] =
            [random.dim(120), random.choose(&[32, 32, 32, 1000]) + random.int(0..=270), random.int(20..=420)];
        let (a, b) = (random.sparse(&[1, m, k]), random.weights(k, &[1, k, n]));
        // A zero may be skipped only where its weight is finite.
        let b = if random.int(0..=3) == 0 { random.inject_values(&b, &[f64::NAN, f64::INFINITY]) } else { b };
        for max_epilogue_len in [0, 0, 4] {
            add_random_epilogue(&mut random, matmul(&a, &b, [false; 2]), max_epilogue_len).check(TOLERANCE, [m, k, n]);
        }
    }
}

#[test]
fn products_with_weights_that_fit_float16() {
    for mut random in generate_cases(24) {
        let [m, k, n] = [random.dim(64), random.int(130..=1300), random.int(130..=200)];
        // The smallest unit makes the weights denormal in float16, and a larger LHS keeps their errors visible.
        let unit = random.choose(&[-24, -24, -15, -13]);
        let b =
            TestTensor::new(&[1, k, n], DType::Float32, |_| f64::from(random.0.i32(-2047..=2047)) * 2f64.powi(unit));
        let b =
            if random.int(0..=3) == 0 { random.inject_values(&b, &[0.1, 65536.0, f64::NAN, f64::INFINITY]) } else { b };
        let a =
            if random.bool() { random.sparse(&[1, m, k]) } else { random.uniform(2f64.powi(-15 - unit), &[1, m, k]) };
        for max_epilogue_len in [0, 0, 2] {
            add_random_epilogue(&mut random, matmul(&a, &b, [false; 2]), max_epilogue_len).check(TOLERANCE, [m, k, n]);
        }
    }
}

#[test]
fn nan_and_infinity_stay_in_their_row_and_column() {
    for mut random in generate_cases(40) {
        let [m, k, n] = [0; 3].map(|_| random.dim(90));
        let [a, b] = [[1, m, k], [1, k, n]].map(|shape| {
            let x = random.floats(&shape);
            random.inject_values(&x, &[f64::NAN, f64::INFINITY])
        });
        matmul(&a, &b, [false; 2]).check(TOLERANCE, [m, k, n]);
    }
}
