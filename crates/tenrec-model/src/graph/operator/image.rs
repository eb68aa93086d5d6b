//! Operators that resample, tile, decode and encode `[batch, height, width, channels]` images.

use tenrec_core::Shape;
use tenrec_ops::WindowOptions;

/// The weight of an input pixel as a function of its distance from the sampled position.
#[derive(Clone, Copy, Debug)]
pub enum ScaleFilter {
    /// A windowed sinc with this radius.
    Lanczos(u8),
    /// With a standard deviation of 0.5 and a radius of 1.5.
    Gaussian,
    Box,
    Triangle,
    /// The cubic of Keys (1981) with `a = -0.5`.
    KeysCubic,
    /// The cubic of Mitchell and Netravali (1988) with `B = C = 1/3`.
    MitchellCubic,
}

/// An operator with TensorFlow's definition of its sampling positions and weights. A resize takes any real dtype, and
/// returns float32.
#[derive(Debug)]
pub enum ImageOp {
    /// `(images, size)`.
    ResizeBicubic { aligns_corners: bool, has_half_pixel_centers: bool },
    /// `(images, size)`: each output pixel is the mean of the area that it covers.
    ResizeArea { aligns_corners: bool },
    /// `(images, size, scale, translation)`: moves the position `p` to `p * scale + translation`. With `antialiases`, a
    /// downscale widens the kernel.
    ScaleAndTranslate { kernel: ScaleFilter, antialiases: bool },
    /// `(x)`: flattens each window of `size`, over any number of spatial axes, into the channels of one output pixel.
    ExtractPatches { size: Shape, options: WindowOptions },
}

/// What [`CodecOp::Decode`] does with the frames of an animation.
#[cfg(feature = "image")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FramePolicy {
    /// The result has rank 3, and several frames are an error.
    RequireOne,
    /// The result has rank 3.
    KeepFirst,
    /// The result has rank 4 for an animation, and otherwise rank 3.
    KeepAll,
    /// The result has rank 4, even for a still image.
    AlwaysStack,
}

/// An operator between encoded images, which are strings, and their uint8 pixels.
#[cfg(feature = "image")]
#[derive(Debug)]
pub enum CodecOp {
    /// `(contents)`: detects the format from the data. With `requires_full_precision`, a 16-bit PNG is an error.
    Decode {
        options: tenrec_image::DecodeOptions,
        frames: FramePolicy,
        uses_fast_dct: bool,
        requires_full_precision: bool,
    },
    /// `(image, quality)`: the optional `quality` replaces the field.
    EncodeJpeg(tenrec_image::JpegEncoding),
    /// `(images)`: returns a string for each `[height, width, channels]` slice. `level` is that of zlib.
    EncodePng { level: u8 },
}
