//! PNG, with the pixels that TensorFlow gets from libpng.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder, Info, Limits, Transformations};

use crate::channels::{LUMA_SHIFT, compute_scaled_luma, convert_channels};
use crate::{DecodeOptions, Image, MAX_PIXELS, Result, to_corrupt_error};

fn create_decoder(bytes: &[u8]) -> Decoder<Cursor<&[u8]>> {
    let mut decoder = Decoder::new_with_limits(Cursor::new(bytes), Limits { bytes: 8 * MAX_PIXELS as usize });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder
}

/// Returns the EXIF data of the PNG `bytes`, if it has any. Its chunk may precede or follow the pixels.
pub(crate) fn read_exif(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut reader = create_decoder(bytes).read_info().ok()?;
    // An error in a later chunk does not affect an EXIF chunk that has been read.
    _ = reader.finish();
    reader.info().exif_metadata.as_deref().map(<[u8]>::to_vec)
}

pub(crate) fn decode(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    let mut decoder = create_decoder(bytes);
    let header = decoder.read_header_info().map_err(to_corrupt_error("PNG"))?;
    let (height, width) = (header.height as usize, header.width as usize);
    let pixel_count = crate::check_pixel_count(1, height, width)?;
    let mut reader = decoder.read_info().map_err(to_corrupt_error("PNG"))?;
    let (color, depth) = reader.output_color_type();
    let sample_bytes = if depth == BitDepth::Sixteen { 2 } else { 1 };
    let mut pixels = vec![0; pixel_count * color.samples() * sample_bytes];
    reader.next_frame(&mut pixels).map_err(to_corrupt_error("PNG"))?;

    // A transparent color adds an alpha channel only to a palette image, or if `options.channels` requests one.
    let info = reader.info();
    let file_channels = if info.color_type == ColorType::Indexed { color } else { info.color_type }.samples();
    let channels = options.channels.unwrap_or(file_channels);
    if channels < 3 && color.samples() >= 3 && (get_gamma(info).is_some() || sample_bytes == 2) {
        desaturate(&mut pixels, color.samples(), sample_bytes, get_gamma(info).unwrap_or(1.0));
    }
    if sample_bytes == 2 {
        pixels = pixels.into_iter().step_by(2).collect();
    }
    Ok(convert_channels(Image { frame_count: None, height, width, channels: color.samples(), pixels }, channels))
}

/// Returns the exponent from linear light to the file's samples, if `info` has one that is not close to 1.
fn get_gamma(info: &Info) -> Option<f64> {
    info.gamma().map(|gamma| f64::from(gamma.into_value())).filter(|gamma| *gamma > 0.0 && (gamma - 1.0).abs() > 0.05)
}

/// Replaces each color in `pixels` by its luma, computed in linear light at the file's bit depth, as libpng does.
fn desaturate(pixels: &mut [u8], channels: usize, sample_bytes: usize, gamma: f64) {
    let max = (1u32 << (8 * sample_bytes)) - 1;
    let build_table = |exponent: f64| -> Vec<u32> {
        (0..=max)
            .map(|value| ((f64::from(value) / f64::from(max)).powf(exponent) * f64::from(max)).round() as u32)
            .collect()
    };
    let (to_linear, from_linear) = (build_table(1.0 / gamma), build_table(gamma));
    for pixel in pixels.chunks_exact_mut(channels * sample_bytes) {
        let read_sample = |channel: usize| {
            pixel[channel * sample_bytes..][..sample_bytes]
                .iter()
                .fold(0, |value, &byte| value << 8 | usize::from(byte))
        };
        let rgb = [0, 1, 2].map(read_sample);
        if rgb != [rgb[0]; 3] {
            let linear_luma =
                (compute_scaled_luma(rgb.map(|value| to_linear[value])) + (1 << (LUMA_SHIFT - 1))) >> LUMA_SHIFT;
            // Only the high byte of a 16-bit sample is kept later.
            pixel[..3 * sample_bytes].fill((from_linear[linear_luma as usize] >> (8 * (sample_bytes - 1))) as u8);
        }
    }
}
