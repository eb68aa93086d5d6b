use crate::support::*;
use tenrec_core::DType::{Float16, Float32, Float64, Int8, Int32, Int64, Uint8, Uint64};
use tenrec_core::{Result, Scalar};
use tenrec_ops::{self as ops, BinaryOp, Reduction, ScanOptions, UnaryOp};

#[test]
fn integer_division_matches_i128_at_the_limits_of_each_dtype() {
    for dtype in list_number_dtypes().filter(|dtype| dtype.is_integer()) {
        let top_bit = 1i128 << (8 * dtype.size_bytes() - 1);
        let numbers =
            [top_bit, top_bit + 1, top_bit - 1, -7, -2, -1, 0, 1, 3, 7].map(|number| Scalar::Int(number).cast(dtype));
        let (a, b) = (create_tensor(&numbers, &[numbers.len(), 1], dtype), create_vector(&numbers, dtype));
        let check = |op, compute: fn(i128, i128) -> i128| {
            let pairs = numbers.iter().flat_map(|a| numbers.map(|b| (a.to_i128(), b.to_i128())));
            let expected = Vec::from_iter(pairs.map(|(a, b)| Scalar::Int(if b == 0 { 0 } else { compute(a, b) })));
            assert_elements(ops::binary(&ENGINE, op, &a, &b), dtype, &expected);
        };
        check(BinaryOp::Div, |a, b| a / b);
        check(BinaryOp::TruncateMod, |a, b| a % b);
        check(BinaryOp::FloorMod, |a, b| (a % b + b) % b);
    }
}

#[test]
fn float_truncation_and_sign_keep_special_values() {
    for dtype in [Float16, Float32, Float64] {
        let (a, b) = (
            create_vector(&[-7.5, 7.5, -0.0, -4.0, f64::NAN], dtype),
            create_vector(&[2.0, -2.0, 1.0, 2.0, 1.0], dtype),
        );
        assert_elements(ops::binary(&ENGINE, BinaryOp::TruncateMod, &a, &b), dtype, &[-1.5, 1.5, -0.0, -0.0, f64::NAN]);
        assert_elements(
            ops::binary(&ENGINE, BinaryOp::TruncateDiv, &a, &b),
            dtype,
            &[-3.0, -3.0, -0.0, -2.0, f64::NAN],
        );
        assert_elements(ops::unary(&ENGINE, UnaryOp::Sign, &a), dtype, &[-1.0, 1.0, 0.0, -1.0, f64::NAN]);
    }
}

#[test]
fn wide_dtypes_are_computed_in_their_own_precision() {
    let (integers, floats) = (create_vector(&[WIDE, 2], Int64), create_vector(&[1.7e9 + 0.25, 1.0], Float64));
    assert_elements(ops::reduce(&ENGINE, Reduction::Sum, &integers, &[0], false), Int64, &[WIDE + 2]);
    assert_elements(ops::cumsum(&ENGINE, &integers, -1, ScanOptions::default()), Int64, &[WIDE, WIDE + 2]);
    assert_elements(
        ops::einsum(&ENGINE, "i,i", &[integers.clone(), create_vector(&[3, 1], Int64)]),
        Int64,
        &[3 * WIDE + 2],
    );
    assert_elements(ops::top_k(&ENGINE, &integers, 1).map(|[values, _]| values), Int64, &[WIDE]);
    assert_elements(ops::range(&ENGINE, [WIDE, WIDE + 3, 2].map(Scalar::from), Int64), Int64, &[WIDE, WIDE + 2]);
    assert_elements(ops::reduce(&ENGINE, Reduction::Mean, &floats, &[0], false), Float64, &[0.85e9 + 0.625]);
    assert_elements(ops::unary(&ENGINE, UnaryOp::Sign, &create_vector(&[u64::MAX, 0], Uint64)), Uint64, &[1, 0]);
}

#[test]
fn a_mean_does_not_overflow_its_dtype() {
    for (dtype, element) in [(Uint8, 200.0), (Int8, -128.0), (Int32, 2_147_483_647.0), (Float16, 60_000.0)] {
        assert_elements(
            ops::reduce(&ENGINE, Reduction::Mean, &create_vector(&[element; 3], dtype), &[0], false),
            dtype,
            &[element],
        );
    }
    assert_elements(ops::reduce(&ENGINE, Reduction::Mean, &create_vector(&[-1, -2], Int32), &[0], false), Int32, &[-1]);
}

#[test]
fn clip_bounds_saturate_to_the_dtype() {
    assert_elements(ops::clip_to_range(&ENGINE, &create_vector(&[0, 7, 255], Uint8), -5.0, 300.0), Uint8, &[0, 7, 255]);
    assert_elements(
        ops::clip_to_range(&ENGINE, &create_vector(&[-WIDE, WIDE], Int64), -3.5, f64::INFINITY),
        Int64,
        &[-3, WIDE],
    );
}

#[test]
fn the_length_of_a_range_is_rounded_in_its_dtype() -> Result<()> {
    let bounds = [0.0f32, 1.0, 0.01].map(Scalar::from);
    assert_eq!(
        [ops::range(&ENGINE, bounds, Float32)?.size(), ops::range(&ENGINE, bounds, Float64)?.size()],
        [100, 101]
    );
    assert_error(ops::range(&ENGINE, [3, 0, 1].map(Scalar::from), Int32), "expected a step that reaches 0 from 3");
    Ok(())
}

#[test]
fn operands_are_never_converted_implicitly() {
    let (integers, floats) = (create_vector(&[1], Int32), create_vector(&[1], Float32));
    assert_error(ops::add(&ENGINE, &integers, &floats), "expected matching dtypes, got int32 and float32");
    assert_error(ops::unary(&ENGINE, UnaryOp::Exp, &integers), "for which Exp is defined, got int32[1]");
}

#[test]
fn einsum_supports_diagonals_ellipses_and_several_operands() {
    let (matrix, vector) = (create_tensor(&[1, 2, 3, 4], &[2, 2], Float32), create_vector(&[1, 10], Float32));
    let (row, batch) = (vector.reshape(&[1, 2]).unwrap(), matrix.reshape(&[2, 1, 2]).unwrap());
    let single = std::slice::from_ref(&matrix);
    let cases: [(_, &[_], &[i32]); 6] = [
        ("ii->i", single, &[1, 4]),
        ("ii", single, &[5]),
        ("ji", single, &[1, 3, 2, 4]),
        ("i,ij,j->", &[vector.clone(), matrix.clone(), vector], &[451]),
        ("...i,...i->...", &[row, matrix.clone()], &[21, 43]),
        ("...i,...i", &[batch, matrix.clone()], &[5, 11, 11, 25]),
    ];
    for (equation, tensors, expected) in cases {
        assert_elements(ops::einsum(&ENGINE, equation, tensors), Float32, expected);
    }
    assert_error(ops::einsum(&ENGINE, "ij->ii", single), "expected distinct output labels");
}
