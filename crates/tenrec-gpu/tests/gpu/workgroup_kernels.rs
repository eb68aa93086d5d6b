//! Each workgroup kernel is selected for the shapes that it is meant for, fuses its neighbors, and matches the CPU.

use crate::comparison::{compare_with_cpu, create_small_ints};
use crate::support::{DESKTOP_LIMITS, PHONE_LIMITS};
use tenrec_core::{DType, Elem, PoolOp, ReduceOp, Result, Window, WindowAxis};
use tenrec_engine::{Engine, Value};
use tenrec_gpu::DeviceLimits;
use tenrec_ops::{BinaryOp, Reduction, UnaryOp};

fn with_saturation(saturating_invocations: usize) -> DeviceLimits {
    DeviceLimits { saturating_invocations, ..DESKTOP_LIMITS }
}

fn add_bias_and_relu(engine: &Engine, x: &Value) -> Result<Value> {
    let biased = tenrec_ops::add(engine, x, &create_small_ints(engine, &x.shape()[x.rank() - 1..])?)?;
    engine.map(Elem::Relu, &[&biased], DType::Float32)
}

fn multiply(engine: &Engine, batch: usize, [m, k, n]: [usize; 3], transposed: [bool; 2]) -> Result<Value> {
    let lhs = create_small_ints(engine, &if transposed[0] { [batch, k, m] } else { [batch, m, k] })?;
    let rhs = create_small_ints(engine, &if transposed[1] { [batch, n, k] } else { [batch, k, n] })?;
    add_bias_and_relu(engine, &engine.matmul(&lhs, &rhs, transposed)?)
}

fn create_window(size: usize, stride: usize) -> Window {
    let axis = WindowAxis { size, stride, dilation: 1, pad: size as isize / 2 };
    Window { y: axis, x: axis }
}

#[test]
fn each_matmul_tile_handles_transposed_and_unaligned_operands() {
    let tiles = [("128x128", [244, 120]), ("64x64", [180, 60]), ("64x32", [180, 28]), ("32x32", [28, 88])];
    // The tiles share the code of their loads, so each takes only two of the layouts.
    let layouts = [([true, true], 0), ([false, false], 0), ([true, false], 1)];
    for (index, (tile, [m, n])) in tiles.into_iter().chain([("4x4", [12, 20])]).enumerate() {
        for (transposed, excess) in [layouts[index % 3], layouts[(index + 1) % 3]] {
            let sizes = [m + excess, 36 + excess, n + excess];
            let steps = compare_with_cpu(with_saturation(1), 0.0, |engine| multiply(engine, 2, sizes, transposed));
            assert_eq!(steps, [format!("gpu: MatMul {tile}, Add Relu")]);
        }
    }
}

#[test]
fn a_matrix_by_a_vector_is_one_dispatch() {
    for (sizes, transposed, tile) in
        [([1, 900, 200], [false; 2], "1x4"), ([1, 900, 201], [true; 2], "1x4"), ([200, 900, 1], [false; 2], "4x4")]
    {
        let steps = compare_with_cpu(DESKTOP_LIMITS, 0.0, |engine| multiply(engine, 1, sizes, transposed));
        assert_eq!(steps, [format!("gpu: MatMul {tile}, Add Relu")]);
    }
}

#[test]
fn a_long_k_is_split_across_workgroups() {
    for (limits, sizes, tile) in
        [(with_saturation(1000), [60, 1100, 60], "64x64"), (PHONE_LIMITS, [5, 20_001, 7], "4x4")]
    {
        let steps = compare_with_cpu(limits, 0.0, |engine| multiply(engine, 1, sizes, [true, false]));
        assert_eq!(steps, [format!("gpu: MatMul {tile}"), "gpu: Reduce Sum, Add Relu".into()]);
    }
}

#[test]
fn convolutions_and_filter_gradients_are_implicit_gemms() {
    for (channels, [conv_tile, gradient_tile]) in [([12, 128], ["128x128"; 2]), ([3, 30], ["64x32", "32x32"])] {
        let window = create_window(3, 2);
        let create_image = |engine: &Engine| create_small_ints(engine, &[2, 21, 22, channels[0]]);
        let steps = compare_with_cpu(with_saturation(1), 0.0, |engine| {
            let filter = create_small_ints(engine, &[3, 3, channels[0], channels[1]])?;
            add_bias_and_relu(engine, &engine.conv(&create_image(engine)?, &filter, window, [11, 11])?)
        });
        assert_eq!(steps, [format!("gpu: Conv {conv_tile}, Add Relu")]);
        let steps = compare_with_cpu(with_saturation(1), 0.0, |engine| {
            let dy = create_small_ints(engine, &[2, 11, 11, channels[1]])?;
            engine.conv_filter_grad(&create_image(engine)?, &dy, window)
        });
        assert_eq!(steps, [format!("gpu: ConvFilterGrad {gradient_tile}")]);
    }
}

#[test]
fn depthwise_convolutions_reuse_inputs_if_that_leaves_enough_invocations() {
    for (saturation, size, stride, tile) in
        [(1, 3, 1, "4x4"), (1, 5, 2, "4x4"), (200, 3, 2, "2x4"), (5000, 3, 1, "1x4")]
    {
        let steps = compare_with_cpu(with_saturation(saturation), 0.0, |engine| {
            let (x, filter) =
                (create_small_ints(engine, &[2, 13, 13, 16])?, create_small_ints(engine, &[size, size, 16])?);
            let output = engine.depthwise(&x, &filter, create_window(size, stride), [13usize.div_ceil(stride); 2])?;
            add_bias_and_relu(engine, &output)
        });
        assert_eq!(steps, [format!("gpu: Depthwise {tile}, Add Relu")]);
    }
}

#[test]
fn a_reduction_fuses_its_loads_and_its_stores() {
    for (limits, shape) in [(DESKTOP_LIMITS, [3, 5000, 1]), (PHONE_LIMITS, [3, 4001, 1]), (PHONE_LIMITS, [2, 700, 12])]
    {
        let steps = compare_with_cpu(limits, 0.0, |engine| {
            let magnitudes = engine.map(Elem::Abs, &[&create_small_ints(engine, &shape)?], DType::Float32)?;
            engine.map(Elem::Neg, &[&engine.reduce(ReduceOp::Sum, &magnitudes)?], DType::Float32)
        });
        assert_eq!(steps, ["gpu: Abs, Reduce Sum, Neg"]);
    }
}

#[test]
fn a_global_pool_is_one_reduction() {
    let axis = WindowAxis { size: 14, ..WindowAxis::POINTWISE };
    for op in [PoolOp::Average, PoolOp::Max] {
        let steps = compare_with_cpu(DESKTOP_LIMITS, 1e-6, |engine| {
            engine.pool(op, &create_small_ints(engine, &[2, 14, 14, 24])?, Window { y: axis, x: axis }, [1, 1])
        });
        assert!(matches!(&steps[..], [only] if only.contains("Reduce")), "{steps:?}");
    }
}

fn normalize_layer(engine: &Engine, x: &Value) -> Result<Value> {
    let get_mean = |x: &Value| tenrec_ops::reduce(engine, Reduction::Mean, x, &[-1], true);
    let centered = tenrec_ops::sub(engine, x, &get_mean(x)?)?;
    let variance = get_mean(&tenrec_ops::mul(engine, &centered, &centered)?)?;
    let variance = tenrec_ops::binary_with_scalar(engine, BinaryOp::Add, &variance, 1e-5)?;
    let normalized = tenrec_ops::mul(engine, &centered, &tenrec_ops::unary(engine, UnaryOp::Rsqrt, &variance)?)?;
    add_bias_and_relu(engine, &normalized)
}

#[test]
fn softmax_and_normalizations_are_one_dispatch() {
    let functions: [fn(&Engine, &Value) -> Result<Value>; 3] =
        [normalize_layer, |engine, x| tenrec_ops::log_softmax(engine, x, &[-1]), |engine, x| engine.softmax(x)];
    for function in functions {
        for (limits, shape) in [(DESKTOP_LIMITS, [9, 768]), (PHONE_LIMITS, [1, 1001]), (PHONE_LIMITS, [300, 10])] {
            let steps = compare_with_cpu(limits, 1e-5, |engine| function(engine, &create_small_ints(engine, &shape)?));
            assert_eq!(steps.len(), 1, "{steps:?}");
        }
    }
}

#[test]
fn a_normalization_stores_a_statistic_that_is_read_outside_it() {
    compare_with_cpu(DESKTOP_LIMITS, 1e-5, |engine| {
        let x = create_small_ints(engine, &[20, 20])?;
        let maxima = tenrec_ops::reduce(engine, Reduction::Max, &x, &[-1], true)?;
        // The second use broadcasts the maxima along the other axis.
        tenrec_ops::mul(engine, &tenrec_ops::sub(engine, &x, &maxima)?, &maxima.reshape(&[1, 20])?)
    });
}

#[test]
fn transposes_are_tiled() {
    for (shape, permutation) in [([1, 1, 70, 45], [0, 1, 3, 2]), ([2, 33, 3, 40], [3, 0, 2, 1])] {
        let steps = compare_with_cpu(with_saturation(1), 0.0, |engine| {
            add_bias_and_relu(engine, &engine.transpose(&create_small_ints(engine, &shape)?, &permutation)?)
        });
        assert_eq!(steps, ["gpu: Transpose, Add Relu"]);
    }
}
