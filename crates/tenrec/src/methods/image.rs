//! Methods on `[batch, height, width, channels]` images.

use crate::dispatch::kernel_call;
use crate::tensor::Tensor;
use tenrec_core::{PoolOp, Resize};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_kernels::Attr;
use tenrec_kernels::promotion::{promote_factors, promote_to_float};
use tenrec_model::Result;
use tenrec_ops::{self as ops, WindowOptions};

/// The padding of an image for a [`Window`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Padding {
    /// None.
    #[default]
    Valid,
    /// Enough for `ceil(input / stride)` windows.
    Same,
    /// `[[top, bottom], [left, right]]`, in pixels.
    Explicit([[usize; 2]; 2]),
}

impl Padding {
    /// Returns it as TF.js's `pad` attribute.
    fn to_attr(self) -> Attr {
        match self {
            Padding::Valid => "valid".into(),
            Padding::Same => "same".into(),
            Padding::Explicit([height, width]) => [[0, 0], height, width, [0, 0]].into(),
        }
    }
}

/// How a filter or a pool slides over an image. The default has no padding, and strides and dilations of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The distance between consecutive windows, as `[height, width]`.
    pub strides: [usize; 2],
    /// The distance between consecutive filter taps, as `[height, width]`. Pools ignore it.
    pub dilations: [usize; 2],
    /// The padding of the image.
    pub padding: Padding,
}

impl Default for Window {
    fn default() -> Window {
        Window { strides: [1, 1], dilations: [1, 1], padding: Padding::Valid }
    }
}

impl Window {
    fn to_options(self) -> WindowOptions {
        let padding = match self.padding {
            Padding::Valid => ops::Padding::Valid,
            Padding::Same => ops::Padding::Same,
            Padding::Explicit(paddings) => ops::Padding::Explicit(paddings.into()),
        };
        WindowOptions {
            strides: self.strides.into(),
            dilations: self.dilations.into(),
            padding,
            ..WindowOptions::default()
        }
    }
}

type ConvOp = fn(&GraphBuilder, &Value, &Value, &WindowOptions) -> tenrec_core::Result<Value>;

/// Images, which are `[batch, height, width, channels]`.
impl Tensor {
    /// Convolves with a `[height, width, input channels, output channels]` filter. If the image has a multiple of the
    /// filter's input channels, it is a grouped convolution.
    pub fn conv2d(&self, filter: &Tensor, window: Window) -> Result<Tensor> {
        self.convolve("Conv2D", ops::conv, filter, window)
    }

    /// Convolves each channel with its own part of a `[height, width, channels, multiplier]` filter.
    pub fn depthwise_conv2d(&self, filter: &Tensor, window: Window) -> Result<Tensor> {
        self.convolve("DepthwiseConv2dNative", ops::depthwise_conv, filter, window)
    }

    fn convolve(&self, kernel_name: &'static str, op: ConvOp, filter: &Tensor, window: Window) -> Result<Tensor> {
        let Window { strides, dilations, padding } = window;
        let call = kernel_call!(kernel_name, &[self, filter], "strides": strides, "pad": padding.to_attr(), "dilations": dilations);
        self.device.dispatch(call, &|graph| {
            ops::check_rank("x", &self.value, 4)?;
            let [x, filter] = promote_factors(graph, &self.value, &filter.value)?;
            op(graph, &x, &filter, &window.to_options())
        })
    }

    /// Returns the maximum of each window of `size`.
    pub fn max_pool(&self, size: [usize; 2], window: Window) -> Result<Tensor> {
        self.pool("MaxPool", PoolOp::Max, size, window)
    }

    /// Returns the mean of each window of `size`, excluding the padding.
    pub fn avg_pool(&self, size: [usize; 2], window: Window) -> Result<Tensor> {
        self.pool("AvgPool", PoolOp::Average, size, window)
    }

    fn pool(&self, kernel_name: &'static str, op: PoolOp, size: [usize; 2], window: Window) -> Result<Tensor> {
        let Window { strides, padding, .. } = window;
        let call = kernel_call!(kernel_name, &[self], "strides": strides, "pad": padding.to_attr(), "filterSize": size);
        self.device.dispatch(call, &|graph| {
            ops::check_rank("x", &self.value, 4)?;
            let x = if op == PoolOp::Max { self.value.clone() } else { promote_to_float(graph, &self.value)? };
            ops::pool(graph, op, &x, &size, &Window { dilations: [1, 1], ..window }.to_options())
        })
    }

    /// Resizes to `[height, width]` with bilinear interpolation and half-pixel centers, as TensorFlow 2 does.
    pub fn resize_bilinear(&self, size: [usize; 2]) -> Result<Tensor> {
        self.resize("ResizeBilinear", size, true)
    }

    /// Like [`Tensor::resize_bilinear`], with nearest-neighbor interpolation.
    pub fn resize_nearest(&self, size: [usize; 2]) -> Result<Tensor> {
        self.resize("ResizeNearestNeighbor", size, false)
    }

    fn resize(&self, kernel_name: &'static str, size: [usize; 2], bilinear: bool) -> Result<Tensor> {
        self.device.dispatch(kernel_call!(kernel_name, &[self], "size": size, "halfPixelCenters": true), &|graph| {
            let images = if bilinear { promote_to_float(graph, &self.value)? } else { self.value.clone() };
            ops::resize(graph, &images, size, Resize { bilinear, align_corners: false, half_pixel_centers: true })
        })
    }
}
