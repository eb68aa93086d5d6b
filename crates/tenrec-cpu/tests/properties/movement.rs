//! Strided copies, padding, concatenation, gathers and scatters, all of which are exact.

use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases};
use crate::reference::{combine, concat, pad, slice_randomly, unravel_index, view};
use tenrec_core::{NumberKind, ReduceOp, ScatterReduction};

/// Returns a shape of two to five dimensions, which is either small or large enough for threads.
fn generate_shape(random: &mut CaseGenerator) -> Vec<usize> {
    let size = random.choose(&[2_000, 300_000]);
    match random.int(2..=5) {
        2 => random.shape::<2>(size).to_vec(),
        3 => random.shape::<3>(size).to_vec(),
        4 => random.shape::<4>(size).to_vec(),
        _ => random.shape::<5>(size).to_vec(),
    }
}

#[test]
fn transposes_and_slices() {
    for mut random in generate_cases(200) {
        let shape = generate_shape(&mut random);
        let (x, mut order) = (random.numbers(&shape), Vec::from_iter(0..shape.len()));
        if random.int(0..=2) > 0 {
            random.0.shuffle(&mut order);
        }
        slice_randomly(&mut random, &x, &order).check(0.0, (&shape, &order));
    }
}

#[test]
fn transposes_that_interleave_few_rows() {
    for mut random in generate_cases(30) {
        let [outer, row_count, len] = [random.dim(20), random.int(2..=4), random.dim(3000)];
        let x = random.numbers(&[outer, row_count, len]);
        view(&x, 0, &[outer, len, row_count], &[(row_count * len) as isize, 1, len as isize]).check(0.0, x.shape());
    }
}

#[test]
fn broadcasts() {
    for mut random in generate_cases(60) {
        let (shape, mut size) = (generate_shape(&mut random), 1);
        let mut strides = vec![0; shape.len()];
        for axis in (0..shape.len()).rev().filter(|_| random.bool()) {
            strides[axis] = size as isize;
            size *= shape[axis];
        }
        view(&random.numbers(&[size]), 0, &shape, &strides).check(0.0, (&shape, &strides));
    }
}

#[test]
fn pads() {
    for mut random in generate_cases(60) {
        let shape = generate_shape(&mut random);
        let mut amount = |len: usize| random.int(0..=1) * random.int(0..=(len / 2).clamp(1, 20));
        let padding = Vec::from_iter(shape.iter().map(|&len| [amount(len), amount(len)]));
        pad(&random.floats(&shape), &padding, random.choose(&[0.0, -1.5])).check(0.0, (&shape, &padding));
    }
}

#[test]
fn concatenations() {
    for mut random in generate_cases(80) {
        let [outer, width] = random.shape(60_000);
        let shapes = Vec::from_iter((0..random.int(2..=5)).map(|_| [outer, random.dim(width)]));
        // The producer of a pending operand may write directly into the result.
        let parts = Vec::from_iter(shapes.iter().map(|&[outer, width]| match random.int(0..=2) {
            0 => view(&random.floats(&[width, outer]), 0, &[outer, width], &[1, outer as isize]),
            1 => pad(&random.floats(&[outer, width]), &[[0, 0], [1, 0]], 0.0),
            _ => random.floats(&[outer, width]),
        }));
        let concatenated = concat(&Vec::from_iter(&parts), 1);
        drop(parts);
        concatenated.check(0.0, shapes);
    }
}

#[test]
fn gathers() {
    for mut random in generate_cases(80) {
        let ([outer, len, inner], batch) = (random.shape(50_000), random.int(1..=3));
        let (x, count) = (random.numbers(&[batch, outer, len, inner]), random.dim(2 * len));
        let indices = random.ints(-1..=len as i32, &[batch, count]);
        let element = |index| {
            let [b, o, position, i] = unravel_index(index, [batch, outer, count, inner]);
            let index = indices.expected[b * count + position] as isize as usize;
            if index < len { x.expected[((b * outer + o) * len + index) * inner + i] } else { 0.0 }
        };
        TestTensor::from_op(&[&x, &indices], |engine, x| engine.gather(x[0], x[1]), element)
            .check(0.0, (x.shape(), count));
    }
}

#[test]
fn scatters() {
    for mut random in generate_cases(80) {
        let [len, inner] = random.shape(150_000);
        let (count, number) = (random.dim(2 * len), random.choose(&[NumberKind::Float, NumberKind::Int]));
        let [base, rows] = [[len, inner], [count, inner]].map(|shape| {
            if number == NumberKind::Float { random.floats(&shape) } else { random.ints(i32::MIN..=i32::MAX, &shape) }
        });
        let (indices, reduction) = (
            random.ints(-1..=len as i32, &[count]),
            random.choose(&[ScatterReduction::Replace, ScatterReduction::Add(number)]),
        );
        let (mut expected, dtype) = (base.expected.clone(), base.dtype());
        for (&index, row) in indices.expected.iter().zip(rows.expected.chunks(inner)) {
            for (old, &new) in expected.chunks_mut(inner).nth(index as isize as usize).into_iter().flatten().zip(row) {
                *old =
                    if reduction == ScatterReduction::Replace { new } else { combine(ReduceOp::Sum, dtype, *old, new) };
            }
        }
        TestTensor::from_op(
            &[&base, &indices, &rows],
            |engine, x| engine.scatter(reduction, x[0], x[1], x[2]),
            |index| expected[index],
        )
        .check(TOLERANCE, (reduction, len, inner, count));
    }
}
