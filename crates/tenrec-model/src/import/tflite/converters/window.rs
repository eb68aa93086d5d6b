//! Converts the pools and resizes.

use crate::graph::{ArrayOp, ValueId, WindowOp};
use crate::import::tflite::operator_context::{Converted, Converted::Real, OperatorContext, OperatorTable};
use std::num::NonZeroUsize;
use tenrec_core::{DType, PoolOp, Resize, Result, Shape, unsupported};
use tenrec_ops::{BinaryOp, Comparison, Padding, UnaryOp, WindowOptions};

/// A factor that moves a tie away from zero even after the rounding errors of an average in float32. It changes the
/// rounding of no other average of up to 2,048 integers of 8 bits.
const TIE_BREAKER: f64 = 1.0 + 1.0 / (1 << 21) as f64;
/// MediaPipe adds this to each index that it returns as a float.
const FLOAT_INDEX_OFFSET: f64 = 0.1;

pub const CONVERTERS: OperatorTable = &[
    ("MAX_POOL_2D", |op| op.finish_real(emit_pool(op, PoolOp::Max, op.get_real(0)?)?)),
    ("AVERAGE_POOL_2D", convert_average_pool),
    ("L2_POOL_2D", |op| {
        let mean_square = emit_pool(op, PoolOp::Average, op.unary(UnaryOp::Square, op.get_real(0)?))?;
        op.finish_real(op.unary(UnaryOp::Sqrt, mean_square))
    }),
    ("RESIZE_BILINEAR", convert_bilinear_resize),
    ("RESIZE_NEAREST_NEIGHBOR", |op| op.apply::<2>(read_resize(op, false)?)),
];

/// Reads the padding, the strides and the dilations for `rank` spatial axes.
pub fn read_window_options(op: &OperatorContext<'_>, rank: usize) -> Result<WindowOptions> {
    let mut options = WindowOptions::default();
    options.padding =
        op.options.get_choice("padding", &[("SAME", &Padding::Same), ("VALID", &Padding::Valid)])?.clone();
    for axis in &["d", "h", "w"][3 - rank..] {
        options.strides.push(op.options.get_positive(&format!("stride_{axis}"))?);
        options.dilations.push(op.options.get_or(&format!("dilation_{axis}_factor"), NonZeroUsize::MIN)?.get());
    }
    Ok(options)
}

fn read_pool_window(op: &OperatorContext<'_>) -> Result<(Shape, WindowOptions)> {
    let size = [op.options.get_positive("filter_height")?, op.options.get_positive("filter_width")?];
    Ok((size.into(), read_window_options(op, 2)?))
}

fn emit_pool(op: &OperatorContext<'_>, pool_op: PoolOp, x: ValueId) -> Result<ValueId> {
    let (size, options) = read_pool_window(op)?;
    Ok(op.emit(WindowOp::Pool { op: pool_op, size, options }, &[x]))
}

/// Returns the zero point of the first input, if that is quantized exactly as the output is.
fn find_preserved_zero_point(op: &OperatorContext<'_>) -> Option<i64> {
    let parameters = op.find_operand(0)?.definition.get_uniform_quantization()?;
    (op.outputs.first()?.get_uniform_quantization()? == parameters).then_some(parameters.1)
}

/// LiteRT averages the stored integers of a quantized tensor, and rounds ties away from zero.
fn convert_average_pool(op: &OperatorContext<'_>) -> Result<Converted> {
    let Some(zero_point) = find_preserved_zero_point(op) else {
        return op.finish_real(emit_pool(op, PoolOp::Average, op.get_real(0)?)?);
    };
    let stored = op.binary_scalar(BinaryOp::Add, op.emit_centered(op.get_operand(0)?)?, zero_point);
    let average = op.binary_scalar(BinaryOp::Mul, emit_pool(op, PoolOp::Average, stored)?, TIE_BREAKER);
    op.requantize(op.binary_scalar(BinaryOp::Sub, op.unary(UnaryOp::Round, average), zero_point), &[1.0])
}

fn read_resize(op: &OperatorContext<'_>, bilinear: bool) -> Result<WindowOp> {
    let [align_corners, half_pixel_centers] =
        [op.options.get_flag("align_corners")?, op.options.get_flag("half_pixel_centers")?];
    Ok(WindowOp::Resize(Resize { bilinear, align_corners, half_pixel_centers }))
}

/// LiteRT interpolates the integers of a quantized tensor, and rounds ties up.
fn convert_bilinear_resize(op: &OperatorContext<'_>) -> Result<Converted> {
    // These are deprecated, and the second input has the size.
    let (resize, size) = (read_resize(op.ignoring(&["new_height", "new_width"]), true)?, op.get_real(1)?);
    if find_preserved_zero_point(op).is_some() {
        return op
            .requantize(op.round_half_up(op.emit(resize, &[op.emit_centered(op.get_operand(0)?)?, size])), &[1.0]);
    }
    let (output, resized) = (op.get_output()?, op.emit(resize, &[op.cast(op.get_real(0)?, DType::Float32), size]));
    let has_plain_integers = output.quantization.is_none() && output.spec.dtype.is_some_and(DType::is_integer);
    Ok(Real(if has_plain_integers { op.round_half_up(resized) } else { resized }))
}

/// Reads a pool whose windows tile its input from the first pixel, as those of MediaPipe's models do.
fn read_tiling_window(op: &OperatorContext<'_>) -> Result<(Shape, WindowOptions)> {
    let (size, options) = read_pool_window(op)?;
    if size != options.strides || (options.padding == Padding::Same && size.iter().any(|&len| len > 2)) {
        return Err(unsupported!(
            "a {size:?} window at strides {:?} and {:?} padding",
            options.strides,
            options.padding
        ));
    }
    Ok((size, options))
}

/// MediaPipe's `MaxPoolingWithArgmax2D`, which also returns the row-major index of each maximum within its window.
pub fn convert_max_pool_with_argmax(op: &OperatorContext<'_>) -> Result<Converted> {
    let ([x], (size, options)) = (op.get_inputs()?, read_tiling_window(op)?);
    let [height, width] = [size[0] as i64, size[1] as i64];
    let offsets = op.emit(WindowOp::MaxPoolIndices { size, options, includes_batch: false }, &[x]);
    let get_dim = |axis: i64| op.cast(op.slice_shape(x, axis, Some(axis + 1)), DType::Int32);
    let pixels = op.binary(BinaryOp::FloorDiv, offsets, get_dim(3));
    let row = op.binary_scalar(BinaryOp::FloorMod, op.binary(BinaryOp::FloorDiv, pixels, get_dim(2)), height);
    let column = op.binary_scalar(BinaryOp::FloorMod, op.binary(BinaryOp::FloorMod, pixels, get_dim(2)), width);
    let indices = op.cast(op.add(op.binary_scalar(BinaryOp::Mul, row, width), column), DType::Float32);
    Ok(Real(op.bundle(&[emit_pool(op, PoolOp::Max, x)?, op.binary_scalar(BinaryOp::Add, indices, FLOAT_INDEX_OFFSET)])))
}

/// MediaPipe's `MaxUnpooling2D`, which writes each element at its index within a window of zeros.
pub fn convert_max_unpool(op: &OperatorContext<'_>) -> Result<Converted> {
    let ([x, indices], (size, _)) = (op.get_inputs()?, read_tiling_window(op)?);
    let [height, width] = [size[0] as i64, size[1] as i64];
    let positions = op.emit(ArrayOp::Range, &[0, height * width, 1].map(|bound| op.scalar_like(bound, x)));
    let positions = op.reshape(positions, op.ints(&[height, 1, width, 1]));
    let [values, indices] = [x, op.unary(UnaryOp::Floor, indices)].map(|x| op.expand_dims(op.expand_dims(x, 3), 2));
    let windows = op.select(op.compare(Comparison::Equal, indices, positions), values, op.scalar_like(0, x));
    Ok(Real(op.reshape(windows, op.mul(op.slice_shape(x, 0, None), op.ints(&[1, height, width, 1])))))
}
