//! Samples a channels-first tensor at computed coordinates, with one gather for each tap.

use crate::executor::call::Call;
use crate::graph::{BorderMode, SampleKernel};
use tenrec_core::{DType, Result, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, BinaryOp, Comparison, UnaryOp, binary_with_scalar};

/// The maximum number of spatial axes. The number of taps is exponential in it.
const MAX_SPATIAL_RANK: usize = 4;

/// One source of each output: its int32 offset among the pixels, or -1 outside them, and its weight.
struct Tap {
    offsets: Value,
    weights: Value,
}

/// Evaluates the polynomial with `coefficients`, highest power first.
fn evaluate_polynomial(graph: &GraphBuilder, x: &Value, coefficients: &[f64]) -> Result<Value> {
    coefficients[1..].iter().try_fold(graph.full(coefficients[0], x.shape(), x.dtype())?, |sum, &coefficient| {
        binary_with_scalar(graph, BinaryOp::Add, &ops::mul(graph, &sum, x)?, coefficient)
    })
}

/// Maps the integral float `positions` into an axis of `len`, or to -1, and converts them to int32.
fn apply_border(
    graph: &GraphBuilder,
    positions: &Value,
    len: f64,
    border: BorderMode,
    aligns_corners: bool,
) -> Result<Value> {
    let clamped = ops::clip_to_range(graph, positions, 0.0, len - 1.0)?;
    let indices = match border {
        BorderMode::Edge => clamped,
        BorderMode::Zeros => {
            let is_inside = ops::compare(graph, Comparison::Equal, positions, &clamped)?;
            ops::select(graph, &is_inside, positions, &graph.scalar(-1, positions.dtype())?)?
        }
        BorderMode::Reflect => {
            let (period, mirror) =
                if aligns_corners { (2.0 * len - 2.0, 2.0 * len - 2.0) } else { (2.0 * len, 2.0 * len - 1.0) };
            let phases = binary_with_scalar(graph, BinaryOp::FloorMod, positions, period.max(1.0))?;
            ops::binary(graph, BinaryOp::Minimum, &phases, &evaluate_polynomial(graph, &phases, &[-1.0, mirror])?)?
        }
    };
    graph.cast(&indices, DType::Int32)
}

/// Returns the integral position and the weight of each tap of `kernel` at the float `positions`.
fn list_axis_taps(graph: &GraphBuilder, positions: &Value, kernel: SampleKernel) -> Result<Vec<[Value; 2]>> {
    // Each row has the distance of a tap from the rounded position, and its weight as a polynomial in the remainder.
    let (rounding, rows): (_, &[(f64, &[f64])]) = match kernel {
        SampleKernel::Nearest => (UnaryOp::Round, &[(0.0, &[1.0])]),
        SampleKernel::Linear => (UnaryOp::Floor, &[(0.0, &[-1.0, 1.0]), (1.0, &[1.0, 0.0])]),
        SampleKernel::Cubic { a } => (
            UnaryOp::Floor,
            &[
                (-1.0, &[a, -2.0 * a, a, 0.0]),
                (0.0, &[a + 2.0, -a - 3.0, 0.0, 1.0]),
                (1.0, &[-a - 2.0, 2.0 * a + 3.0, -a, 0.0]),
                (2.0, &[-a, a, 0.0, 0.0]),
            ],
        ),
    };
    let rounded = ops::unary(graph, rounding, positions)?;
    let remainders = ops::sub(graph, positions, &rounded)?;
    let create_tap = |&(distance, coefficients): &(f64, &[f64])| {
        Ok([
            binary_with_scalar(graph, BinaryOp::Add, &rounded, distance)?,
            evaluate_polynomial(graph, &remainders, coefficients)?,
        ])
    };
    rows.iter().map(create_tap).collect()
}

/// Extends `outer`, a tap over the earlier axes, with `indices` and `weights` on an axis of `len`.
fn extend_tap(graph: &GraphBuilder, outer: &Tap, [indices, weights]: [&Value; 2], len: usize) -> Result<Tap> {
    let offsets = ops::add(graph, &ops::mul(graph, &outer.offsets, &graph.int(len as i32)?)?, indices)?;
    let lowest = ops::binary(graph, BinaryOp::Minimum, &outer.offsets, indices)?;
    let is_outside = ops::compare(graph, Comparison::Less, &lowest, &graph.int(0)?)?;
    Ok(Tap {
        offsets: ops::select(graph, &is_outside, &lowest, &offsets)?,
        weights: ops::mul(graph, &outer.weights, weights)?,
    })
}

pub fn compute_grid_sample(
    call: &Call<'_>,
    kernel: SampleKernel,
    border: BorderMode,
    aligns_corners: bool,
) -> Result<Value> {
    let (x, grid) = (call.tensor(0)?, call.tensor(1)?);
    ops::check_float("x", &x)?;
    ops::check_float("grid", &grid)?;
    let rank = x.rank().saturating_sub(2);
    let is_valid = (1..=MAX_SPATIAL_RANK).contains(&rank) && grid.rank() == x.rank() && grid.shape()[0] == x.shape()[0];
    ensure!(is_valid && grid.shape()[rank + 1] == rank, "expected a grid of coordinates for {x:?}, got {grid:?}");
    let ([batch, channels], input_dims, output_dims) =
        ([0, 1].map(|i| x.shape()[i]), &x.shape()[2..], &grid.shape()[1..=rank]);
    let (dtype, count) = (x.dtype().compute_dtype(), shape::size(output_dims));
    let coordinates = ops::unstack(call, &call.cast(&grid, dtype)?.reshape(&[batch, count, rank])?, -1)?;
    let mut taps = vec![Tap { offsets: call.int(0)?, weights: call.scalar(1, dtype)? }];
    for (&len, coordinates) in input_dims.iter().zip(coordinates.iter().rev()) {
        let shifted = binary_with_scalar(call, BinaryOp::Add, coordinates, 1.0)?;
        let line = if aligns_corners { [(len as f64 - 1.0) / 2.0, 0.0] } else { [len as f64 / 2.0, -0.5] };
        let mut extended = Vec::new();
        for [positions, weights] in list_axis_taps(call, &evaluate_polynomial(call, &shifted, &line)?, kernel)? {
            let indices = apply_border(call, &positions, len as f64, border, aligns_corners)?;
            for outer in &taps {
                extended.push(extend_tap(call, outer, [&indices, &weights], len)?);
            }
        }
        taps = extended;
    }
    let pixels =
        ops::move_axis(call, &call.cast(&x, dtype)?, 1, -1)?.reshape(&[batch, 1, shape::size(input_dims), channels])?;
    let weigh =
        |tap: &Tap| ops::mul(call, &call.gather(&pixels, &tap.offsets)?, &tap.weights.reshape(&[batch, 1, count, 1])?);
    let sums = ops::add_n(call, &taps.iter().map(weigh).collect::<Result<Vec<_>>>()?)?;
    let result = call.cast(&sums, x.dtype())?.reshape(&ops::concat_dims(&[&[batch], output_dims, &[channels]]))?;
    ops::move_axis(call, &result, -1, 1)
}

pub fn compute_affine_grid(call: &Call<'_>, aligns_corners: bool) -> Result<Value> {
    let (theta, size) = (call.tensor(0)?, call.read_shape(1)?);
    ensure!((4..=5).contains(&size.len()), "expected 4 or 5 entries in size, got {size:?}");
    let (dims, rank) = (&size[2..], size.len() - 2);
    ops::check_float("theta", &theta)?;
    ops::check_shape("theta", &theta, &[size[0], rank, rank + 1])?;
    let strides = shape::strides(dims);
    // Each row has the coordinates of one pixel, last axis first, and a 1.
    let points = ops::generate(call, &[shape::size(dims), rank + 1], theta.dtype(), &mut |index| {
        let Some(axis) = (rank - 1).checked_sub(index % (rank + 1)) else { return 1.into() };
        let (position, len) = ((index / (rank + 1) / strides[axis] % dims[axis]) as f64, dims[axis] as f64);
        let fraction = if aligns_corners { position / (len - 1.0).max(1.0) } else { (position + 0.5) / len };
        (2.0 * fraction - 1.0).into()
    })?;
    ops::matmul(call, &points, &theta, [false, true])?.reshape(&ops::concat_dims(&[&size[..1], dims, &[rank]]))
}
