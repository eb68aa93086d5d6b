//! JPEG and PNG encoding, with the attributes of TensorFlow's EncodeJpeg and EncodePng.

use std::ops::Range;

use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling};
use png::DeflateCompression;

use crate::strips::{self, McuGrid};
use crate::{Error, Image, Result, check_pixel_count};

/// The unit of a JPEG's pixel density. The discriminants are those of JFIF.
#[derive(Clone, Copy, Debug)]
pub enum DensityUnit {
    /// Pixels per inch.
    Inch = 1,
    /// Pixels per centimetre.
    Centimetre = 2,
}

/// The options of [`encode_jpeg`].
#[derive(Clone, Debug)]
pub struct JpegEncoding {
    /// From 0 to 100.
    pub quality: u8,
    /// Writes a progressive JPEG.
    pub is_progressive: bool,
    /// Optimizes the Huffman tables for the image.
    pub optimizes_huffman_tables: bool,
    /// Stores chroma at half the width and height.
    pub subsamples_chroma: bool,
    /// The unit of `density`.
    pub density_unit: DensityUnit,
    /// The horizontal and the vertical number of pixels for each `density_unit`.
    pub density: (u16, u16),
    /// XMP metadata, which is embedded unless it is empty.
    pub xmp_metadata: String,
}

/// Encodes a gray or RGB image, on up to `thread_count` threads unless `is_progressive` or
/// `optimizes_huffman_tables` is set.
pub fn encode_jpeg(image: &Image, options: &JpegEncoding, thread_count: usize) -> Result<Vec<u8>> {
    check_pixel_count(1, image.height, image.width)?;
    let format = match image.channels {
        1 => PixelFormat::Grayscale,
        3 => PixelFormat::Rgb,
        channels => return Err(Error::Argument(format!("expected 1 or 3 channels, got {channels}"))),
    };
    let to_jpeg_dim = |dim: usize| {
        u16::try_from(dim)
            .map_err(|_| Error::Argument(format!("expected a height and width of at most 65535, got {dim}")))
    };
    let is_subsampled = options.subsamples_chroma && format == PixelFormat::Rgb;
    let (subsampling, mcu_size) = if is_subsampled { (Subsampling::S420, 16) } else { (Subsampling::S444, 8) };
    let grid = McuGrid { height: to_jpeg_dim(image.height)?, width: to_jpeg_dim(image.width)?, mcu_size };
    let encode_rows = |rows: Range<usize>| {
        let row_bytes = image.width * image.channels;
        let pixels = image.pixels.get(rows.start * row_bytes..rows.end * row_bytes);
        let pixels = pixels.ok_or_else(|| to_argument_error("image has too few samples for its shape"))?;
        let encoder = Encoder::new(pixels, image.width, rows.len(), format).subsampling(subsampling);
        apply_jpeg_options(encoder, options).encode().map_err(to_argument_error)
    };
    if options.is_progressive || options.optimizes_huffman_tables {
        encode_rows(0..image.height)
    } else {
        strips::encode_in_strips(&grid, thread_count, encode_rows)
    }
}

fn apply_jpeg_options<'a>(encoder: Encoder<'a>, options: &'a JpegEncoding) -> Encoder<'a> {
    let encoder = encoder
        .quality(options.quality.clamp(1, 100))
        .force_baseline(true)
        .progressive(options.is_progressive)
        .optimize_huffman(options.optimizes_huffman_tables)
        .density(options.density_unit as u8, options.density.0, options.density.1);
    if options.xmp_metadata.is_empty() { encoder } else { encoder.xmp_data(options.xmp_metadata.as_bytes()) }
}

/// Encodes an image of 1 to 4 channels at a zlib `level` from 0 (stored) to 9.
pub fn encode_png(image: &Image, level: u8) -> Result<Vec<u8>> {
    check_pixel_count(1, image.height, image.width)?;
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, image.width as u32, image.height as u32);
    encoder.set_color(match image.channels {
        1 => png::ColorType::Grayscale,
        2 => png::ColorType::GrayscaleAlpha,
        3 => png::ColorType::Rgb,
        4 => png::ColorType::Rgba,
        channels => return Err(Error::Argument(format!("expected 1 to 4 channels, got {channels}"))),
    });
    encoder.set_deflate_compression(match level {
        0 => DeflateCompression::NoCompression,
        // Several times as fast as zlib's level 1, at a similar size.
        1 => DeflateCompression::FdeflateUltraFast,
        level => DeflateCompression::Level(level.min(9)),
    });
    let mut writer = encoder.write_header().map_err(to_argument_error)?;
    writer.write_image_data(&image.pixels).map_err(to_argument_error)?;
    writer.finish().map_err(to_argument_error)?;
    Ok(bytes)
}

fn to_argument_error(cause: impl std::fmt::Display) -> Error {
    Error::Argument(cause.to_string())
}
