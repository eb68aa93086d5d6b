//! Scatters and segment reductions with each combiner.

use crate::support::{ENGINE, WIDE, assert_elements, assert_error, create_vector, list_number_dtypes};
use tenrec_core::DType::*;
use tenrec_ops::{self as ops, Combiner, Indices};

#[test]
fn a_scatter_combines_duplicate_indices_in_every_dtype() {
    let indices = create_vector(&[2, 0, 2], Int64);
    let cases = [
        (Combiner::Sum, [11, 9, 12]),
        (Combiner::Product, [28, 9, 30]),
        (Combiner::Min, [4, 9, 1]),
        (Combiner::Max, [7, 9, 6]),
    ];
    for (dtype, (combiner, expected)) in list_number_dtypes().flat_map(|dtype| cases.map(|case| (dtype, case))) {
        let [tensor, updates] = [[4, 9, 5], [6, 7, 1]].map(|elements| create_vector(&elements, dtype));
        let result = ops::scatter_combine(&ENGINE, combiner, &tensor, Indices::new(&indices, "Scatter", "i"), &updates);
        assert_elements(result, dtype, &expected);
    }
}

#[test]
fn an_empty_segment_has_the_limit_of_its_dtype_and_a_negative_id_is_dropped() {
    let ids = create_vector(&[0, -1, 0], Int32);
    let combine = |combiner, x, segment_count| {
        ops::combine_segments(&ENGINE, combiner, &x, Indices::new(&ids, "Segment", "ids"), segment_count)
    };
    assert_elements(combine(Combiner::Max, create_vector(&[WIDE, i64::MAX, 3], Int64), 2), Int64, &[WIDE, i64::MIN]);
    assert_elements(combine(Combiner::Min, create_vector(&[7, 0, 9], Uint8), 2), Uint8, &[7, 255]);
    let floats = create_vector(&[f32::NAN, 0.0, 1.0], Float32);
    assert_elements(combine(Combiner::Min, floats.clone(), 2), Float32, &[f32::NAN, f32::MAX]);
    assert_error(combine(Combiner::Min, floats, 0), "ids");
}
