//! Reductions, scans, ArgMax, TopK, softmax and Fourier transforms.

use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases};
use crate::reference::{add_random_epilogue, combine, iter_reduced_axis, reduce, softmax, unravel_index};
use std::f64::consts::TAU;
use tenrec_core::{ArgReduceOp, DType, NumberKind, ReduceOp, Scan};

/// Returns `[outer, len, inner]`, often with an `outer` or `inner` of 1.
fn generate_reduction_shape(random: &mut CaseGenerator) -> [usize; 3] {
    let size = random.choose(&[3_000, 400_000]);
    let [a, b] = random.shape(size);
    let all = random.shape(size);
    random.choose(&[[a, b, 1], [1, a, b], [1, a * b, 1], all])
}

/// Returns integers, or floats for which the reduction `op` over `len` of them is well conditioned.
fn generate_operands(random: &mut CaseGenerator, op: ReduceOp, shape @ [_, len, _]: [usize; 3]) -> TestTensor {
    let spread = 1.0 / (len as f64).sqrt();
    match (op, random.bool()) {
        // Products of odd numbers never wrap to zero.
        (_, true) => TestTensor::new(&shape, DType::Int32, |_| (random.0.i32(..) | 1).into()),
        // Each factor adds a rounding error, so most of a long product is ones.
        (ReduceOp::Product, _) => TestTensor::new(&shape, DType::Float32, |_| {
            if random.0.f64() < spread { 0.9 + 0.2 * random.0.f64() } else { 1.0 }
        }),
        _ => TestTensor::new(&shape, DType::Float32, |_| random.0.f64() - 0.25),
    }
}

#[test]
fn reductions() {
    for mut random in generate_cases(200) {
        let (op, shape) = (
            random.choose(&[ReduceOp::Sum, ReduceOp::Sum, ReduceOp::Product, ReduceOp::Max, ReduceOp::Min]),
            generate_reduction_shape(&mut random),
        );
        let mut x = generate_operands(&mut random, op, shape);
        if x.dtype() == DType::Float32 && random.int(0..=3) == 0 {
            x = random.inject_values(&x, &[f64::NAN, f64::INFINITY]);
        }
        reduce(op, &x).check(TOLERANCE, (op, shape));
    }
}

#[test]
fn reductions_between_elementwise_functions() {
    for mut random in generate_cases(40) {
        let shape = generate_reduction_shape(&mut random);
        let x = random.floats(&shape);
        let reduced = reduce(ReduceOp::Max, &add_random_epilogue(&mut random, x, 3));
        add_random_epilogue(&mut random, reduced, 2).check(TOLERANCE, shape);
    }
}

#[test]
fn long_sums_keep_their_accuracy() {
    for shape in [[1, 3_000_001, 1], [1, 1_000_001, 3], [1, 40_001, 67]] {
        reduce(ReduceOp::Sum, &TestTensor::new(&shape, DType::Float32, |_| 0.1)).check(TOLERANCE, shape);
    }
}

#[test]
fn scans() {
    for mut random in generate_cases(80) {
        let (op, shape @ [outer, len, inner]) =
            (random.choose(&[ReduceOp::Sum, ReduceOp::Product]), generate_reduction_shape(&mut random));
        let x = generate_operands(&mut random, op, shape);
        let number = if x.dtype() == DType::Float32 { NumberKind::Float } else { NumberKind::Int };
        let scan = Scan {
            is_product: op == ReduceOp::Product,
            number_kind: number,
            is_exclusive: random.bool(),
            is_reversed: random.bool(),
        };
        let mut expected = x.expected.clone();
        for column in 0..outer * inner {
            let mut total = f64::from(scan.is_product);
            for step in (0..len).map(|step| if scan.is_reversed { len - 1 - step } else { step }) {
                let index = (column / inner * len + step) * inner + column % inner;
                let next = combine(op, x.dtype(), total, x.expected[index]);
                (expected[index], total) = (if scan.is_exclusive { total } else { next }, next);
            }
        }
        TestTensor::from_op(&[&x], |engine, x| engine.scan(scan, x[0]), |index| expected[index])
            .check(TOLERANCE, (scan, shape));
    }
}

/// Returns values with many ties. Floats include a few that are not finite.
fn generate_with_ties(random: &mut CaseGenerator, shape: &[usize]) -> TestTensor {
    let (dtype, max_value) = (random.choose(&[DType::Float32, DType::Int32]), random.choose(&[3, 1_000_000]));
    let x = TestTensor::new(shape, dtype, |_| random.0.i32(-max_value..=max_value).into());
    random.inject_values(&x, &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0])
}

#[test]
fn arg_reductions() {
    for mut random in generate_cases(100) {
        let (op, shape) = (random.choose(&[ArgReduceOp::Max, ArgReduceOp::Min]), generate_reduction_shape(&mut random));
        let (x, sign) = (generate_with_ties(&mut random, &shape), if op == ArgReduceOp::Max { -1.0 } else { 1.0 });
        let element = |index| {
            let numbers = iter_reduced_axis(&x, index).map(|x| x * sign).enumerate().filter(|(_, x)| !x.is_nan());
            numbers.min_by(|a, b| a.1.partial_cmp(&b.1).unwrap()).map_or(0.0, |(index, _)| index as f64)
        };
        TestTensor::from_op(&[&x], |engine, x| engine.arg_reduce(op, x[0]), element).check(0.0, (op, shape));
    }
}

#[test]
fn top_k() {
    for mut random in generate_cases(60) {
        let [rows, len] = random.shape(60_000);
        let (x, k) = (generate_with_ties(&mut random, &[rows, len]), random.dim(len));
        let mut top_indices = x.expected.chunks(len).flat_map(|row| {
            let mut order = Vec::from_iter(0..len);
            order.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap_or(row[b].is_nan().cmp(&row[a].is_nan())));
            order.into_iter().take(k)
        });
        TestTensor::from_op(&[&x], |engine, x| engine.top_k(x[0], k), |_| top_indices.next().unwrap() as f64)
            .check(0.0, [rows, len, k]);
    }
}

#[test]
fn softmaxes() {
    for mut random in generate_cases(80) {
        let (size, limit) = (random.choose(&[3_000, 200_000]), random.choose(&[1.0, 10.0, 200.0]));
        let shape: [usize; 2] = random.shape(size);
        let x = random.uniform(limit, &shape);
        softmax(&random.inject_values(&x, &[0.0, 0.0, f64::NEG_INFINITY, f64::NAN])).check(TOLERANCE, (shape, limit));
    }
}

#[test]
fn fourier_transforms() {
    for mut random in generate_cases(30) {
        let (rows, len, inverse) = (random.dim(20), random.dim(300), random.bool());
        let (x, sign) = (random.floats(&[rows, len, 2]), if inverse { 1.0 } else { -1.0 });
        let twiddles = Vec::from_iter((0..len).map(|step| (sign * TAU * step as f64 / len as f64).sin_cos()));
        let element = |index| {
            let [row, frequency, part] = unravel_index(index, [rows, len, 2]);
            let terms = x.expected[row * 2 * len..].chunks(2).take(len).enumerate().map(|(time, z)| {
                let (sin, cos) = twiddles[time * frequency % len];
                [z[0] * cos - z[1] * sin, z[0] * sin + z[1] * cos][part]
            });
            terms.sum::<f64>() / if inverse { len as f64 } else { 1.0 }
        };
        TestTensor::from_op(&[&x], |engine, x| engine.fft(x[0], inverse), element)
            .check(TOLERANCE, (rows, len, inverse));
    }
}
