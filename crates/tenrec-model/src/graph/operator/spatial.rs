//! Pools, transposed convolutions and samplers whose geometry is derived from the shape of their input.

use std::ops::Range;
use tenrec_core::Shape;
use tenrec_ops::WindowOptions;

/// How [`SpatialOp::Pool`] reduces a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoolReduction {
    Max,
    /// Also returns the int64 offset in `x` of each maximum. With `is_column_major`, the first spatial axis varies
    /// fastest in that offset.
    MaxWithIndices {
        is_column_major: bool,
    },
    Sum,
    /// With `counts_padding`, the divisor includes the taps in the padding.
    Average {
        counts_padding: bool,
    },
}

/// The function of the distance that weighs the elements around a sampled position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SampleKernel {
    Nearest,
    Linear,
    /// Keys' cubic convolution, with the slope `a` at distance 1.
    Cubic {
        a: f64,
    },
}

/// What [`SpatialOp::GridSample`] reads outside its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BorderMode {
    Zeros,
    Edge,
    Reflect,
}

/// The attributes of [`SpatialOp::RoiAlign`].
#[derive(Clone, Copy, Debug)]
pub struct RoiAlignOptions {
    /// The height and the width of each result.
    pub size: [usize; 2],
    /// The number of samples along each side of a bin, or 0 for about one in each input pixel.
    pub sample_count: usize,
    /// The factor from the coordinates of the boxes to pixels.
    pub scale: f64,
    /// Whether pixel centers are at half-integer coordinates. If not, a box is at least one pixel wide and high.
    pub has_half_pixel_centers: bool,
    /// Takes the maximum of the weighted pixels of each bin instead of the mean of its samples.
    pub is_max: bool,
}

/// An operator on `[batch, channels, spatial dimensions...]`, unless it says otherwise.
#[derive(Debug)]
pub enum SpatialOp {
    /// `(x)`. Rounding up adds no window that starts after the input. The data format of `options` is not used.
    Pool { reduction: PoolReduction, size: Shape, options: WindowOptions },
    /// `(x, indices, output_shape?)`: writes each element at its offset in zeros of the size that the pool had.
    MaxUnpool { size: Shape, options: WindowOptions },
    /// `(x, filter)`, with the channels last, and a `[window..., group output channels, input channels]` filter.
    /// `output_dims`, unless it is empty, replaces the padding. `output_padding` extends the end of each axis.
    ConvTranspose { options: WindowOptions, group_count: usize, output_padding: Shape, output_dims: Shape },
    /// `(columns, image_dims, window_size)`: sums the `[batch, channels * taps, windows]` patches into images.
    SumPatches(WindowOptions),
    /// `(x, grid)`: samples at the coordinates in `[-1, 1]` of `[batch, output dimensions..., spatial rank]`, which
    /// list the last axis first.
    GridSample { kernel: SampleKernel, border: BorderMode, aligns_corners: bool },
    /// `(theta, shape)`: the grid of the affine transforms `[batch, spatial rank, spatial rank + 1]`.
    AffineGrid { aligns_corners: bool },
    /// `(images, boxes, image_indices)`, where each box is `[x1, y1, x2, y2]`.
    RoiAlign(RoiAlignOptions),
    /// `(x, region?, scales?, sizes?)`: resizes any axes. Exactly one of `scales` and `sizes` has elements.
    Resample(ResampleOptions),
}

/// How [`SpatialOp::Resample`] maps an output index to an input position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CoordinateMode {
    /// `(index + 0.5) / scale - 0.5`.
    HalfPixel,
    /// Like `HalfPixel`, and centers the output if its length was rounded.
    HalfPixelSymmetric,
    /// Like `HalfPixel`, but 0 for an output of length 1.
    HalfPixelOrZero,
    /// `(index + 0.5) / scale`.
    HalfPixelUnshifted,
    /// The first and the last index map to those of the input.
    AlignCorners,
    /// Like `AlignCorners`, for the output length before it is rounded to an integer.
    AlignCornersUnrounded,
    /// `index / scale`.
    Asymmetric,
    /// Like `AlignCorners`, within the fractions of the input that `region` lists: all starts, then all ends.
    Region,
}

/// How [`SampleKernel::Nearest`] rounds a position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NearestRounding {
    HalfDown,
    HalfUp,
    Floor,
    Ceil,
    /// `Floor` for an upsample, and `Ceil` for a downsample.
    ByScale,
}

/// How the `sizes` of [`SpatialOp::Resample`] bound its result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AspectRatioPolicy {
    Stretch,
    /// One scale for all axes, which makes no dimension larger than its size.
    NotLarger,
    /// One scale for all axes, which makes no dimension smaller than its size.
    NotSmaller,
}

/// The attributes of [`SpatialOp::Resample`].
#[derive(Debug)]
pub struct ResampleOptions {
    /// The axes that the other inputs describe. If it is empty, they describe all.
    pub axes: Box<[i64]>,
    pub kernel: SampleKernel,
    pub coordinate_mode: CoordinateMode,
    pub rounding: NearestRounding,
    pub aspect_ratio_policy: AspectRatioPolicy,
    /// Widens the kernel in a downsample.
    pub antialiases: bool,
    /// Gives no weight to positions outside the input, instead of repeating its edge.
    pub excludes_outside: bool,
    /// The result where [`CoordinateMode::Region`] maps outside the input.
    pub extrapolation_value: f64,
}

impl SpatialOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        match self {
            SpatialOp::MaxUnpool { .. } => 2..3,
            SpatialOp::SumPatches(_) | SpatialOp::AffineGrid { .. } | SpatialOp::Resample(_) => 1..4,
            _ => 0..0,
        }
    }
}
