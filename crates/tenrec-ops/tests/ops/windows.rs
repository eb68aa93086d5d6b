use crate::support::*;
use tenrec_core::DType::{Float32, Int32, Int64};
use tenrec_core::{PoolOp, Result};
use tenrec_ops::{self as ops, DataFormat, Padding, WindowOptions};

#[test]
fn one_dimensional_windows_take_every_dtype() {
    let options = &WindowOptions::default();
    for dtype in list_number_dtypes() {
        let (x, filter) = (create_tensor(&[1, 4, 2], &[1, 3, 1], dtype), create_tensor(&[1, 10], &[2, 1, 1], dtype));
        assert_elements(ops::conv(&ENGINE, &x, &filter, options), dtype, &[41, 24]);
        assert_elements(ops::conv_transpose(&ENGINE, &x, &filter, &[1, 4, 1], options), dtype, &[1, 14, 42, 20]);
        assert_elements(ops::pool(&ENGINE, PoolOp::Max, &x, &[2], options), dtype, &[4, 4]);
    }
}

#[test]
fn grouped_convolutions_keep_their_groups_apart() {
    let options = &WindowOptions { data_format: DataFormat::ChannelsFirst, ..WindowOptions::default() };
    let x = create_tensor(&[1, 2, 3, 4], &[1, 4, 1], Float32);
    for (filter_shape, expected) in [([1, 2, 2], &[201, 4030][..]), ([1, 1, 4], &[1, 20, 300, 4000])] {
        let filter = create_tensor(&[1, 10, 100, 1000], &filter_shape, Float32);
        assert_elements(ops::conv(&ENGINE, &x, &filter, options), Float32, expected);
    }
}

#[test]
fn wide_integers_stay_exact() -> Result<()> {
    let options = &WindowOptions { padding: Padding::Same, ..WindowOptions::default() };
    let images = create_tensor(&[-WIDE, 1 - WIDE], &[1, 1, 2, 1], Int64);
    assert_elements(ops::pool(&ENGINE, PoolOp::Max, &images, &[1, 2], options), Int64, &[1 - WIDE; 2]);
    assert_elements(ops::max_pool_indices(&ENGINE, &images, &[1, 2], options, false), Int32, &[1, 1]);
    let filter = create_tensor(&[3, 0], &[1, 2, 1], Int64);
    assert_elements(ops::dilation_2d(&ENGINE, &images, &filter, options), Int64, &[3 - WIDE, 4 - WIDE]);
    assert_elements(
        ops::depthwise_conv(&ENGINE, &images, &filter.reshape(&[1, 2, 1, 1])?, options),
        Int64,
        &[-3 * WIDE, 3 - 3 * WIDE],
    );
    Ok(())
}

#[test]
fn space_to_depth_inverts_depth_to_space() -> Result<()> {
    let elements = Vec::from_iter(0..32);
    for (format, shape) in [(DataFormat::ChannelsLast, [1, 2, 2, 8]), (DataFormat::ChannelsFirst, [1, 8, 2, 2])] {
        let expanded = ops::depth_to_space(&ENGINE, &create_tensor(&elements, &shape, Int64), 2, format)?;
        assert_elements(ops::space_to_depth(&ENGINE, &expanded, 2, format), Int64, &elements);
    }
    Ok(())
}
