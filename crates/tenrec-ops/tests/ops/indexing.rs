use crate::support::*;
use tenrec_core::DType::{Float32, Float64, Int32, Int64, Uint32, Uint64};
use tenrec_core::{Error, Result};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, Indices, NanEquality, SearchSide};

fn name_indices(value: &Value) -> Indices<'_> {
    Indices::new(value, "Op", "indices")
}

#[test]
fn gather_and_scatter_take_every_data_and_index_dtype() {
    for dtype in list_number_dtypes() {
        for index_dtype in list_number_dtypes().filter(|dtype| dtype.is_integer()) {
            let (x, indices) = (create_vector(&[10, 20, 30], dtype), create_vector(&[2, 0, 2], index_dtype));
            assert_elements(ops::gather(&ENGINE, &x, name_indices(&indices), 0, 0), dtype, &[30, 10, 30]);
            assert_elements(ops::scatter_nd(&ENGINE, name_indices(&indices), &x, &[3]), dtype, &[20, 0, 40]);
            assert_elements(ops::scatter_update(&ENGINE, &x, name_indices(&indices), &x), dtype, &[20, 20, 30]);
        }
    }
}

#[test]
fn a_wide_index_does_not_wrap_into_range() {
    let x = create_vector(&[10, 20], Float32);
    for (index, dtype) in
        [((1i64 << 32) + 1, Int64), (1 - (1 << 32), Int64), (1 << 32, Uint64), ((1 << 32) - 1, Uint32)]
    {
        let indices = create_vector(&[index], dtype);
        let result = ops::gather(&ENGINE, &x, name_indices(&indices), 0, 0);
        assert!(matches!(result, Err(Error::IndexOutOfRange { .. })), "{index}: {result:?}");
        let [on_value, off_value] = [1, 0].map(|value| ENGINE.int(value).unwrap());
        assert_elements(ops::one_hot(&ENGINE, &indices, 2, [&on_value, &off_value], -1), Int32, &[0, 0]);
    }
}

#[test]
fn unique_and_search_distinguish_adjacent_wide_values() -> Result<()> {
    let [values, indices] =
        ops::unique(&ENGINE, &create_vector(&[WIDE, WIDE - 1, WIDE], Int64), 0, NanEquality::Equal)?;
    assert_elements(Ok(values), Int64, &[WIDE, WIDE - 1]);
    assert_elements(Ok(indices), Int32, &[0, 1, 0]);
    let sorted = create_tensor(&[WIDE - 1, WIDE, WIDE + 1], &[1, 3], Int64);
    assert_elements(ops::search_sorted(&ENGINE, &sorted, &sorted, SearchSide::Right), Int32, &[1, 2, 3]);
    Ok(())
}

#[test]
fn unique_merges_nans_only_on_request() {
    for dtype in [Float32, Float64] {
        let x = create_vector(&[f64::NAN, 0.0, f64::NAN, -0.0], dtype);
        let get_indices = |nan_equality| ops::unique(&ENGINE, &x, 0, nan_equality).map(|[_, indices]| indices);
        assert_elements(get_indices(NanEquality::Equal), Int32, &[0, 1, 0, 1]);
        assert_elements(get_indices(NanEquality::Distinct), Int32, &[0, 1, 2, 1]);
    }
}

#[test]
fn sparse_shapes_may_exceed_int32() -> Result<()> {
    let indices = create_tensor(&[1, (1i64 << 40) - 1], &[1, 2], Int64);
    let dense_shape = create_vector(&[2, 1i64 << 40], Int64);
    let [flat_indices, flat_shape] =
        ops::sparse_reshape(&ENGINE, &indices, &dense_shape, &create_vector(&[-1], Int64))?;
    assert_elements(Ok(flat_indices), Int64, &[(1i64 << 41) - 1]);
    assert_elements(Ok(flat_shape), Int64, &[1i64 << 41]);
    let values = create_vector(&[5], Int32);
    let [filled_indices, ..] = ops::sparse_fill_empty_rows(&ENGINE, &indices, &values, &dense_shape, &ENGINE.int(0)?)?;
    assert_elements(Ok(filled_indices), Int64, &[0, 0, 1, (1i64 << 40) - 1]);
    Ok(())
}
