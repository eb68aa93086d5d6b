//! Convolutions, pools and resizes of `[batch, height, width, channels]` images.
//!
//! Backends implement these for float32. A forward convolution or pool of any other dtype is lowered to a matmul or a
//! reduction of the image's patches, so that it keeps its precision.

use super::graph_builder::{GraphBuilder, check_real, get_common_dtype};
use crate::lazy::Value;
use tenrec_core::shape::{self, MAX_SIZE};
use tenrec_core::{DType, Elem, Op, PoolOp, ReduceOp, Resize, Result, Scalar, Window, ensure, unsupported};

fn has_native_kernel(x: &Value) -> bool {
    x.dtype().compute_dtype() == DType::Float32 || x.size() == 0
}

impl GraphBuilder {
    /// [`Op::Conv`] of `x` with `filter`, to an image of `[height, width]`.
    pub fn conv(&self, x: &Value, filter: &Value, window: Window, [height, width]: [usize; 2]) -> Result<Value> {
        let ([batch, _, _, channels], [rows, columns, input_channels, output_channels]) = (x.dims()?, filter.dims()?);
        ensure!(input_channels == channels, "filter has {input_channels} input channels, but x has {channels}");
        check_window(&window, [rows, columns], [height, width])?;
        get_common_dtype(x, filter)?;
        let shape = [batch, height, width, output_channels];
        if has_native_kernel(x) || shape::size(&shape) == 0 {
            return self.add_linear_node(Op::Conv(window), &[x, filter], &shape);
        }
        let (patches, k) = (self.extract_patches(x, window, [height, width], 0.into())?, rows * columns * channels);
        let filter = filter.reshape(&[1, k, output_channels])?;
        self.matmul(&patches.reshape(&[1, batch * height * width, k])?, &filter, [false; 2])?.reshape(&shape)
    }

    /// [`Op::Depthwise`] of `x` with `filter`, to an image of `[height, width]`.
    pub fn depthwise(&self, x: &Value, filter: &Value, window: Window, [height, width]: [usize; 2]) -> Result<Value> {
        let ([batch, _, _, channels], [rows, columns, input_channels]) = (x.dims()?, filter.dims()?);
        ensure!(input_channels == channels, "filter has {input_channels} input channels, but x has {channels}");
        check_window(&window, [rows, columns], [height, width])?;
        let (shape, dtype) = ([batch, height, width, channels], get_common_dtype(x, filter)?);
        if has_native_kernel(x) || shape::size(&shape) == 0 {
            return self.add_linear_node(Op::Depthwise(window), &[x, filter], &shape);
        }
        let patches = self.extract_patches(x, window, [height, width], 0.into())?;
        let multiply = if dtype.is_float() { Elem::Mul } else { Elem::IntMul };
        let products = self.map(multiply, &[&patches, &filter.reshape(&[rows * columns, channels])?], dtype)?;
        self.reduce(ReduceOp::Sum, &products)?.reshape(&shape)
    }

    /// [`Op::Pool`] of the float `x`, to an image of `[height, width]`.
    pub fn pool(&self, op: PoolOp, x: &Value, window: Window, [height, width]: [usize; 2]) -> Result<Value> {
        let ([batch, _, _, channels], dtype) = (x.dims()?, x.dtype());
        ensure!(dtype.is_float(), "expected a float dtype, got {dtype}");
        check_window(&window, [window.y.size, window.x.size], [height, width])?;
        let shape = [batch, height, width, channels];
        if x.size() == 0 && op == PoolOp::Max {
            return self.full(f64::NEG_INFINITY, &shape, dtype);
        }
        if has_native_kernel(x) || shape::size(&shape) == 0 {
            return self.add_linear_node(Op::Pool(op, window), &[x], &shape);
        }
        let reduce_windows =
            |op, x: &Value, fill: f64| self.reduce(op, &self.extract_patches(x, window, [height, width], fill.into())?);
        let result = if op == PoolOp::Max {
            let (is_nan, lowest) = (self.map(Elem::IsNan, &[x], DType::Bool)?, self.scalar(f64::NEG_INFINITY, dtype)?);
            reduce_windows(ReduceOp::Max, &self.map(Elem::Select, &[&is_nan, &lowest, x], dtype)?, f64::NEG_INFINITY)?
        } else {
            let counts = reduce_windows(ReduceOp::Sum, &self.full(1, x.shape(), dtype)?, 0.0)?;
            let divisors = self.map(Elem::Max, &[&counts, &self.scalar(1, dtype)?], dtype)?;
            self.map(Elem::Div, &[&reduce_windows(ReduceOp::Sum, x, 0.0)?, &divisors], dtype)?
        };
        result.reshape(&shape)
    }

    /// Returns the window of each output pixel as `[pixels, taps, channels]`, with `fill` in the padding.
    fn extract_patches(&self, x: &Value, window: Window, [height, width]: [usize; 2], fill: Scalar) -> Result<Value> {
        check_real(x)?;
        let [batch, input_height, input_width, channels] = x.dims()?;
        let ranges = [window.y.get_input_range(0..height), window.x.get_input_range(0..width)];
        let [y_padding, x_padding] = [(&ranges[0], input_height), (&ranges[1], input_width)]
            .map(|(range, len)| [-range.start, range.end - len as isize].map(|padding| padding.max(0) as usize));
        let padded = self.pad(x, &[[0; 2], y_padding, x_padding, [0; 2]], fill)?;
        let strides = shape::strides(padded.shape());
        let offset = ranges[0].start.max(0) as usize * strides[1] + ranges[1].start.max(0) as usize * strides[2];
        let Window { y, x } = window;
        let view_strides = [
            strides[0],
            y.stride * strides[1],
            x.stride * strides[2],
            y.dilation * strides[1],
            x.dilation * strides[2],
            1,
        ];
        let shape = [batch, height, width, y.size, x.size, channels];
        let patches = self.view(&padded, offset, &shape, &view_strides.map(|stride| stride as isize))?;
        patches.reshape(&[batch * height * width, y.size * x.size, channels])
    }

    /// [`Op::ConvFilterGrad`].
    pub fn conv_filter_grad(&self, x: &Value, dy: &Value, window: Window) -> Result<Value> {
        let [input_channels, output_channels] = check_gradient(x, dy, &window)?;
        let shape = [window.y.size, window.x.size, input_channels, output_channels];
        self.add_linear_node(Op::ConvFilterGrad(window), &[x, dy], &shape)
    }

    /// [`Op::DepthwiseFilterGrad`].
    pub fn depthwise_filter_grad(&self, x: &Value, dy: &Value, window: Window) -> Result<Value> {
        let [channels, dy_channels] = check_gradient(x, dy, &window)?;
        ensure!(channels == dy_channels, "dy has {dy_channels} channels, but x has {channels}");
        self.add_linear_node(Op::DepthwiseFilterGrad(window), &[x, dy], &[window.y.size, window.x.size, channels])
    }

    /// [`Op::MaxPoolGrad`].
    pub fn max_pool_grad(&self, x: &Value, dy: &Value, window: Window) -> Result<Value> {
        let [channels, dy_channels] = check_gradient(x, dy, &window)?;
        ensure!(channels == dy_channels, "dy has {dy_channels} channels, but the input has {channels}");
        self.add_linear_node(Op::MaxPoolGrad(window), &[x, dy], x.shape())
    }

    /// [`Op::Resize`] of `x` to an image of `[height, width]`.
    pub fn resize(&self, resize: Resize, x: &Value, [height, width]: [usize; 2]) -> Result<Value> {
        let [batch, _, _, channels] = x.dims()?;
        let shape = [batch, height, width, channels];
        ensure!(x.size() > 0 || shape::size(&shape) == 0, "cannot resize an empty image of shape {:?}", x.shape());
        if shape == *x.shape() {
            return Ok(x.clone());
        }
        if resize.bilinear && !has_native_kernel(x) {
            return Err(unsupported!("bilinear resizing supports float16 and float32, got {}", x.dtype()));
        }
        self.add_node(Op::Resize(resize), &[x], &shape, x.dtype())
    }
}

/// Checks that `window` has `filter_size` taps, and that no input position for `output_size` overflows.
fn check_window(window: &Window, filter_size: [usize; 2], output_size: [usize; 2]) -> Result<()> {
    for ((axis, tap_count), output_len) in [window.y, window.x].into_iter().zip(filter_size).zip(output_size) {
        ensure!(axis.size == tap_count, "filter has {tap_count} taps on an axis, but the window has {}", axis.size);
        ensure!(
            axis.size.min(axis.stride).min(axis.dilation) > 0,
            "window sizes, strides and dilations must be positive"
        );
        let max_position =
            output_len.saturating_mul(axis.stride).saturating_add(axis.size.saturating_mul(axis.dilation));
        ensure!(max_position.max(axis.pad.unsigned_abs()) <= MAX_SIZE, "the window extends past position {MAX_SIZE}");
    }
    Ok(())
}

/// Checks the image `x` against the gradient `dy` of a windowed result, and returns the channel count of each.
fn check_gradient(x: &Value, dy: &Value, window: &Window) -> Result<[usize; 2]> {
    let ([batch, _, _, channels], [dy_batch, height, width, dy_channels]) = (x.dims()?, dy.dims()?);
    ensure!(batch == dy_batch, "dy has a batch of {dy_batch}, but x has {batch}");
    check_window(window, [window.y.size, window.x.size], [height, width])?;
    if get_common_dtype(x, dy)?.compute_dtype() != DType::Float32 {
        return Err(unsupported!("the gradients of windowed ops support float16 and float32, got {}", x.dtype()));
    }
    Ok([channels, dy_channels])
}
