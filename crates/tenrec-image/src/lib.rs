//! Decodes JPEG, PNG, GIF, BMP and WebP, and encodes JPEG and PNG.
//!
//! The codecs are libraries. This crate adds TensorFlow's rules for channels, bit depth and animation, and a limit
//! on size that is checked before any pixel is decoded.
//!
//! ```
//! use tenrec_image::{DecodeOptions, Image, decode, encode_png};
//!
//! let red = Image { frame_count: None, height: 1, width: 1, channels: 3, pixels: vec![255, 0, 0] };
//! let gray = decode(&encode_png(&red, 1)?, &DecodeOptions { channels: Some(1), ..Default::default() })?;
//! assert_eq!(gray.pixels, [76]);
//! # Ok::<(), tenrec_image::Error>(())
//! ```

mod bmp;
mod channels;
mod encode;
mod gif;
mod jpeg;
mod photo;
mod png;
mod strips;
mod webp;

use channels::convert_channels;
pub use encode::{DensityUnit, JpegEncoding, encode_jpeg, encode_png};
pub use jpeg::JpegDecoding;
pub use photo::decode_photo;

/// The maximum pixel count of an image, summed over its frames. As int32 RGBA they take 4 GiB.
pub const MAX_PIXELS: u64 = 1 << 28;

/// 8-bit pixels in row-major order with interleaved channels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The number of frames of a GIF or an animated WebP; `None` for a still image.
    pub frame_count: Option<usize>,
    /// The height in pixels.
    pub height: usize,
    /// The width in pixels.
    pub width: usize,
    /// 1 for gray, 2 for gray and alpha, 3 for RGB, 4 for RGBA.
    pub channels: usize,
    /// The samples of every frame.
    pub pixels: Vec<u8>,
}

/// The options of [`decode`].
#[derive(Clone, Debug, Default)]
pub struct DecodeOptions {
    /// The channel count to convert to; `None` keeps that of the file.
    pub channels: Option<usize>,
    /// Whether to return only the first frame of an animation, as a still image.
    pub keeps_only_first_frame: bool,
    /// The options that apply only to JPEG.
    pub jpeg: JpegDecoding,
}

/// An error from decoding or encoding.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes are of no supported format.
    #[error("expected an image (BMP, JPEG, PNG, GIF or WebP), but got {0}")]
    UnknownFormat(String),
    /// The codec rejected the data.
    #[error("the {format} data is corrupt or truncated: {cause}")]
    Corrupt {
        /// The format that the file signature indicates.
        format: &'static str,
        /// The codec's error message.
        cause: String,
    },
    /// The image has more than [`MAX_PIXELS`].
    #[error("the image has {0} pixels, but at most {MAX_PIXELS} are allowed")]
    TooLarge(u128),
    /// An option or a shape is out of range.
    #[error("{0}")]
    Argument(String),
}

/// The result of decoding or encoding.
pub type Result<T> = std::result::Result<T, Error>;

/// Decodes an image of any supported format, which is detected from the signature of `bytes`.
pub fn decode(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    decode_any_format(bytes, options, jpeg::decode)
}

/// Like [`decode`], but a JPEG is decoded with the less accurate DCT that TensorFlow uses by default. It is a separate
/// function so that a program that does not call it links only one JPEG decoder.
pub fn decode_with_fast_dct(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    decode_any_format(bytes, options, jpeg::decode_with_fast_dct)
}

fn decode_any_format(
    bytes: &[u8],
    options: &DecodeOptions,
    decode_jpeg: fn(&[u8], &DecodeOptions) -> Result<Image>,
) -> Result<Image> {
    if let Some(channels) = options.channels.filter(|channels| !(1..=4).contains(channels)) {
        return Err(Error::Argument(format!("channels: expected 1 to 4, got {channels}")));
    }
    let image = match detect_format(bytes)? {
        Format::Jpeg => decode_jpeg(bytes, options),
        Format::Png => png::decode(bytes, options),
        Format::Gif => gif::decode(bytes, options),
        Format::Bmp => bmp::decode(bytes),
        Format::WebP => webp::decode(bytes, options),
    }?;
    let channels = options.channels.unwrap_or(image.channels);
    Ok(convert_channels(image, channels))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Jpeg,
    Png,
    Gif,
    Bmp,
    WebP,
}

/// Returns the format that the signature of the file `bytes` indicates.
fn detect_format(bytes: &[u8]) -> Result<Format> {
    match bytes {
        [0xff, 0xd8, 0xff, ..] => Ok(Format::Jpeg),
        [0x89, b'P', b'N', b'G', ..] => Ok(Format::Png),
        [b'G', b'I', b'F', b'8', ..] => Ok(Format::Gif),
        [b'B', b'M', ..] => Ok(Format::Bmp),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Ok(Format::WebP),
        [] => Err(Error::UnknownFormat("no data".into())),
        _ => Err(Error::UnknownFormat(format!("data that starts \"{}\"", bytes[..bytes.len().min(12)].escape_ascii()))),
    }
}

impl Image {
    /// Returns `[height, width, channels]`, or `[frame_count, height, width, channels]` for an animation.
    pub fn shape(&self) -> Vec<u32> {
        self.frame_count.into_iter().chain([self.height, self.width, self.channels]).map(|dim| dim as u32).collect()
    }

    /// Allocates a black image, or fails if it has no pixels or more than [`MAX_PIXELS`].
    fn allocate(frame_count: Option<usize>, height: usize, width: usize, channels: usize) -> Result<Self> {
        let count = check_pixel_count(frame_count.unwrap_or(1), height, width)?;
        Ok(Self { frame_count, height, width, channels, pixels: vec![0; count * channels] })
    }

    fn frame_size_bytes(&self) -> usize {
        self.height * self.width * self.channels
    }
}

/// Returns `frame_count * height * width`, or fails if that is 0 or more than [`MAX_PIXELS`].
fn check_pixel_count(frame_count: usize, height: usize, width: usize) -> Result<usize> {
    match frame_count as u128 * height as u128 * width as u128 {
        0 => Err(Error::Argument("the image has no pixels".into())),
        count if count > u128::from(MAX_PIXELS) => Err(Error::TooLarge(count)),
        count => Ok(count as usize),
    }
}

/// Rejects a `file` of fewer than `min_bytes` bytes, so that a forged header cannot cause a large allocation.
fn check_file_length(format: &'static str, file: &[u8], min_bytes: u64) -> Result<()> {
    match file.len() {
        len if len as u64 >= min_bytes => Ok(()),
        len => {
            Err(to_corrupt_error(format)(format!("expected at least {min_bytes} bytes for its dimensions, got {len}")))
        }
    }
}

/// Returns a function that converts an error of the codec for `format` to [`Error::Corrupt`].
fn to_corrupt_error<E: std::fmt::Display>(format: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::Corrupt { format, cause: cause.to_string().trim().to_owned() }
}
