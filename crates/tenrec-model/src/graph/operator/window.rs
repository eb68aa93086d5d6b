//! Convolutions, pools and image operators. The channels are on the last axis.

use std::ops::Range;
use tenrec_core::{PoolOp, Resize, Shape};
use tenrec_ops::{FillMode, Interpolation, WindowOptions};

/// How [`WindowOp::FitImage`] reaches its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FitMode {
    /// Resizes the whole image.
    Stretch,
    /// Crops the center to the aspect ratio of the size, and resizes that.
    CropToAspectRatio,
    /// Crops the center to the size. An image that is too small is treated as by [`FitMode::CropToAspectRatio`].
    /// With `follows_tfjs`, a single excess column is removed from the left and not from the right.
    CenterCrop { follows_tfjs: bool },
}

/// An operator over the one to three spatial dimensions of its input.
#[derive(Debug)]
pub enum WindowOp {
    /// `(x, filter)`. Without a `group_count`, it is inferred from the shapes.
    Conv {
        options: WindowOptions,
        group_count: Option<usize>,
    },
    /// `(x, filter)`.
    DepthwiseConv(WindowOptions),
    /// `(x, filter, output_shape)`.
    ConvTranspose {
        options: WindowOptions,
        is_depthwise: bool,
    },
    Pool {
        op: PoolOp,
        size: Shape,
        options: WindowOptions,
    },
    /// `(x)`: the flat int32 index of the maximum of each window.
    MaxPoolIndices {
        size: Shape,
        options: WindowOptions,
        includes_batch: bool,
    },
    /// `(x, filter)`: morphological dilation.
    Dilation(WindowOptions),
    /// `(images, size)`.
    Resize(Resize),
    /// `(images)`, or one image without a batch. A bilinear resize returns float32, except in a center crop.
    FitImage {
        size: [usize; 2],
        mode: FitMode,
        is_bilinear: bool,
    },
    /// `(images, boxes, image_indices, size)`.
    CropAndResize {
        interpolation: Interpolation,
        extrapolation_value: f32,
    },
    /// `(images, transforms, size, fill_value)`, where `fill_value` is optional.
    Transform {
        interpolation: Interpolation,
        fill_mode: FillMode,
    },
    /// `(boxes, scores, max_count, iou_threshold, score_threshold, soft_sigma)`, of which the last two are optional.
    /// Returns the selected indices, their scores and their count.
    NonMaxSuppression {
        pads_output: bool,
    },
}

impl WindowOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            WindowOp::Resize(_) => 1..2,
            WindowOp::CropAndResize { .. } => 3..4,
            WindowOp::NonMaxSuppression { pads_output: false } => 0..6,
            _ => 2..6,
        }
    }
}
