//! JPEG: baseline and progressive, in gray, YCbCr, RGB, CMYK and YCCK.

use libjpeg_turbo_rs::{PixelFormat, ScalingFactor};
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use crate::{DecodeOptions, Error, Image, Result, check_file_length, check_pixel_count, to_corrupt_error};

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

pub(crate) const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

/// The attributes of TensorFlow's DecodeJpeg.
#[derive(Clone, Debug)]
pub struct JpegDecoding {
    /// The downscaling factor: 1, 2, 4 or 8. The height and width are rounded up.
    pub ratio: usize,
    /// Interpolates subsampled chroma instead of repeating it. A downscaled image is always interpolated.
    pub interpolates_chroma: bool,
    /// Accepts a truncated file, whose missing part is gray.
    pub recovers_truncated: bool,
    /// Otherwise accepts a truncated file that has this fraction of its rows; missing rows are black. This applies only
    /// to a baseline file with the default `ratio` and `interpolates_chroma`.
    pub acceptable_fraction: f64,
}

impl Default for JpegDecoding {
    fn default() -> Self {
        Self { ratio: 1, interpolates_chroma: true, recovers_truncated: false, acceptable_fraction: 1.0 }
    }
}

/// Returns a decoder that has read the headers of `bytes`, and checks the size that they declare.
fn read_headers<'a>(bytes: &'a [u8], options: &JpegDecoding) -> Result<Decoder<'a>> {
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), create_decoder_options());
    decoder.decode_headers().map_err(to_corrupt_error("JPEG"))?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    check_pixel_count(1, height, width)?;
    if !options.recovers_truncated {
        let min_bytes = compute_min_bits(&mut decoder) as f64 / 8.0 * options.acceptable_fraction.min(1.0);
        check_file_length("JPEG", bytes, min_bytes as u64)?;
    }
    Ok(decoder)
}

/// Decodes with libjpeg's fast integer DCT. A CMYK, RGB or damaged file goes to [`decode`], which has TensorFlow's
/// rules for those.
pub(crate) fn decode_with_fast_dct(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    let (pixel_format, channels) = match (read_headers(bytes, &options.jpeg)?.input_colorspace(), options.channels) {
        (Some(ColorSpace::Luma), _) | (Some(ColorSpace::YCbCr), Some(1)) => (PixelFormat::Grayscale, 1),
        (Some(ColorSpace::YCbCr), _) => (PixelFormat::Rgb, 3),
        _ => return decode(bytes, options),
    };
    get_scale(options.jpeg.ratio)?;
    let decoded = libjpeg_turbo_rs::Decoder::new(bytes).and_then(|mut decoder| {
        decoder.set_output_format(pixel_format);
        decoder.set_scale(ScalingFactor::try_new(1, options.jpeg.ratio as u32)?);
        decoder.set_fast_upsample(!options.jpeg.interpolates_chroma);
        decoder.set_fast_dct(true);
        decoder.set_stop_on_warning(true);
        decoder.decode_image()
    });
    match decoded {
        Ok(image) => {
            Ok(Image { frame_count: None, height: image.height, width: image.width, channels, pixels: image.data })
        }
        Err(_) => decode(bytes, options),
    }
}

pub(crate) fn decode(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    let JpegDecoding { ratio, interpolates_chroma, recovers_truncated, acceptable_fraction } = options.jpeg;
    // After an early end-of-image marker, the decoder fills in gray.
    let terminated = recovers_truncated.then(|| [bytes, &END_OF_IMAGE].concat());
    let bytes = terminated.as_deref().unwrap_or(bytes);
    let (mut decoder, decoder_options) = (read_headers(bytes, &options.jpeg)?, create_decoder_options());
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let input_colorspace = decoder.input_colorspace();
    let is_luma_only = input_colorspace == Some(ColorSpace::YCbCr) && options.channels == Some(1);
    let output =
        if is_luma_only || input_colorspace == Some(ColorSpace::Luma) { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(decoder_options.jpeg_set_out_colorspace(output).jpeg_set_scale(get_scale(ratio)?));
    // Incremental mode reports the end of the data, where the default mode fills in gray. Strict mode would also reject
    // the harmless deviations of some cameras.
    decoder.set_incremental_mode(!recovers_truncated);

    let mut image = Image::allocate(None, height.div_ceil(ratio), width.div_ceil(ratio), output.num_components())?;
    let repeats_chroma =
        !interpolates_chroma && ratio == 1 && input_colorspace == Some(ColorSpace::YCbCr) && !is_luma_only;
    let decoded = if repeats_chroma {
        decode_with_nearest_chroma(&mut decoder, &mut image)
    } else {
        decoder.decode_into(&mut image.pixels)
    };
    match decoded {
        Err(error) if error.is_recoverable_eof() => {
            accept_truncated(image, decoder.decoded_scanlines().unwrap_or(0), acceptable_fraction)
        }
        other => other.map(|()| image).map_err(to_corrupt_error("JPEG")),
    }
}

fn create_decoder_options() -> DecoderOptions {
    let max_dim = usize::from(u16::MAX);
    DecoderOptions::default().set_max_width(max_dim).set_max_height(max_dim).set_strict_mode(false)
}

/// Returns the EXIF data of the JPEG `bytes`, if it has any.
pub(crate) fn read_exif(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), create_decoder_options());
    decoder.decode_headers().ok()?;
    decoder.exif().cloned()
}

/// Returns a lower bound on the size of the entropy-coded data. After an early end-of-image marker, the decoder would
/// fill in any number of missing blocks.
fn compute_min_bits(decoder: &mut Decoder) -> u64 {
    let bits_per_block = match decoder.info().map(|info| info.sof) {
        // Arithmetic coding has no lower bound. The library does not export this enum, so it cannot be matched by name.
        Some(coding) if format!("{coding:?}").contains("arithmetic") => 0,
        // One Huffman code for the DC coefficient and one for end-of-block, which progressive blocks can share in a
        // run.
        Some(coding) if coding.is_sequential_dct() => 2,
        _ => 1,
    };
    let planes = decoder.raw_output().layout().into_iter().flatten();
    planes.map(|plane| bits_per_block * (plane.width.div_ceil(8) * plane.height.div_ceil(8)) as u64).sum()
}

fn get_scale(ratio: usize) -> Result<Option<JpegScale>> {
    match ratio {
        1 => Ok(None),
        2 => Ok(Some(JpegScale::Half)),
        4 => Ok(Some(JpegScale::Quarter)),
        8 => Ok(Some(JpegScale::Eighth)),
        _ => Err(Error::Argument(format!("ratio: expected 1, 2, 4 or 8, got {ratio}"))),
    }
}

/// Accepts `image` if the decoded `row_count` is at least `acceptable_fraction` of its height, and zeroes the rest.
fn accept_truncated(mut image: Image, row_count: usize, acceptable_fraction: f64) -> Result<Image> {
    if (row_count as f64) < acceptable_fraction.min(1.0) * image.height as f64 {
        return Err(to_corrupt_error("JPEG")("the file ends before the last row"));
    }
    image.pixels[row_count * image.width * image.channels..].fill(0);
    Ok(image)
}

/// Decodes YCbCr to RGB with each chroma sample repeated, for which the library has no setting.
fn decode_with_nearest_chroma(decoder: &mut Decoder, image: &mut Image) -> std::result::Result<(), DecodeErrors> {
    let mut raw = decoder.raw_output();
    let [layout @ .., _] = raw.layout().ok_or(DecodeErrors::FormatStatic("the planes are too large"))?;
    let mut planes = layout.map(|plane| vec![0; plane.byte_size]);
    raw.decode_into_planes(&mut planes.each_mut().map(Vec::as_mut_slice))?;
    let max_horizontal_factor = layout.iter().fold(1, |max, plane| plane.horizontal_sampling_factor.max(max));
    let max_vertical_factor = layout.iter().fold(1, |max, plane| plane.vertical_sampling_factor.max(max));
    for (y, row) in image.pixels.as_chunks_mut::<3>().0.chunks_exact_mut(image.width).enumerate() {
        let rows = [0, 1, 2]
            .map(|i| &planes[i][y * layout[i].vertical_sampling_factor / max_vertical_factor * layout[i].stride..]);
        for (x, pixel) in row.iter_mut().enumerate() {
            *pixel = ycbcr_to_rgb(
                [0, 1, 2].map(|i| rows[i][x * layout[i].horizontal_sampling_factor / max_horizontal_factor]),
            );
        }
    }
    Ok(())
}

/// Converts one pixel as JFIF defines.
fn ycbcr_to_rgb(ycbcr: [u8; 3]) -> [u8; 3] {
    let [y, cb, cr] = ycbcr.map(f32::from);
    let (cb, cr) = (cb - 128.0, cr - 128.0);
    [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb].map(|value| (value + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use libjpeg_turbo_rs::{Encoder, Subsampling};

    #[test]
    fn smallest_file_of_each_entropy_coding_passes_the_length_check() {
        const SIZE: usize = 1001;
        let gray = vec![128; SIZE * SIZE * 3];
        for subsampling in [Subsampling::S444, Subsampling::S420, Subsampling::S411] {
            for (progressive, arithmetic) in [(false, false), (true, false), (false, true), (true, true)] {
                let encoder = Encoder::new(&gray, SIZE, SIZE, PixelFormat::Rgb).subsampling(subsampling);
                let file =
                    encoder.progressive(progressive).arithmetic(arithmetic).optimize_huffman(!arithmetic).encode();
                assert!(decode(&file.unwrap(), &DecodeOptions::default()).unwrap().pixels == gray);
            }
        }
    }
}
