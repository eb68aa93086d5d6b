//! The codecs of `tf.node`. `js/node/codecs.ts` calls them, and its callers check the range of each option.

use crate::host::{ByteBuffer, run_export, send_bytes};
use tenrec_core::{Error, Result};
use tenrec_image::{DecodeOptions, DensityUnit, Image, JpegDecoding, JpegEncoding};

fn to_core_error(error: tenrec_image::Error) -> Error {
    Error::Invalid(error.to_string())
}

/// Receives an image file of `size_bytes`, and sends its shape as `u32`s and then its samples.
#[unsafe(no_mangle)]
extern "C" fn image_decode(
    size_bytes: usize,
    channels: usize,
    keeps_only_first_frame: bool,
    ratio: usize,
    interpolates_chroma: bool,
    recovers_truncated: bool,
    acceptable_fraction: f64,
) -> f64 {
    run_export(|| {
        let jpeg = JpegDecoding { ratio, interpolates_chroma, recovers_truncated, acceptable_fraction };
        let options = DecodeOptions { channels: (channels != 0).then_some(channels), keeps_only_first_frame, jpeg };
        let image = tenrec_image::decode(&ByteBuffer::receive(size_bytes)?, &options).map_err(to_core_error)?;
        send_bytes(bytemuck::cast_slice(&image.shape()));
        send_bytes(&image.pixels);
        Ok(0.0)
    })
}

/// Receives the samples of an image of `shape`, and sends the file that `codec` returns.
fn run_encoder(shape: [usize; 3], codec: impl FnOnce(&Image) -> Result<Vec<u8>>) -> f64 {
    run_export(|| {
        let [height, width, channels] = shape;
        let pixels = ByteBuffer::receive(height * width * channels)?.to_vec();
        send_bytes(&codec(&Image { frame_count: None, height, width, channels, pixels })?);
        Ok(0.0)
    })
}

/// Receives the XMP metadata after the samples.
#[unsafe(no_mangle)]
extern "C" fn image_encode_jpeg(
    height: usize,
    width: usize,
    channels: usize,
    quality: u8,
    is_progressive: bool,
    optimizes_huffman_tables: bool,
    subsamples_chroma: bool,
    is_density_per_inch: bool,
    x_density: u16,
    y_density: u16,
    xmp_size_bytes: usize,
) -> f64 {
    run_encoder([height, width, channels], |image| {
        let options = JpegEncoding {
            quality,
            is_progressive,
            optimizes_huffman_tables,
            subsamples_chroma,
            density_unit: if is_density_per_inch { DensityUnit::Inch } else { DensityUnit::Centimetre },
            density: (x_density, y_density),
            xmp_metadata: String::from_utf8_lossy(&ByteBuffer::receive(xmp_size_bytes)?).into_owned(),
        };
        tenrec_image::encode_jpeg(image, &options, 1).map_err(to_core_error)
    })
}

#[unsafe(no_mangle)]
extern "C" fn image_encode_png(height: usize, width: usize, channels: usize, level: u8) -> f64 {
    run_encoder([height, width, channels], |image| tenrec_image::encode_png(image, level).map_err(to_core_error))
}
