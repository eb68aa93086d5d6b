//! Decodes an image as an image viewer shows it, which TensorFlow's decoders do not.

use std::io::Cursor;

use image::metadata::Orientation;
use libjpeg_turbo_rs::decode::marker::{JpegMetadata, MarkerReader};
use libjpeg_turbo_rs::{DecodeWarning, decompress_lenient};

use crate::{DecodeOptions, Error, Format, Image, Result, decode, detect_format, jpeg, png};

/// The identifier that precedes EXIF data in a JPEG. Some writers also put it into a PNG or WebP chunk.
const EXIF_IDENTIFIER: &[u8] = b"Exif\0\0";
/// The number of DCT coefficients in a block.
const COEFFICIENT_COUNT: u8 = 64;

/// Decodes the first frame of the file `bytes` to `channels` channels. Unlike [`decode`], it applies the EXIF
/// orientation of a JPEG, PNG or WebP, and accepts a JPEG that lacks only its end-of-image marker.
pub fn decode_photo(bytes: &[u8], channels: usize) -> Result<Image> {
    let options = DecodeOptions { channels: Some(channels), keeps_only_first_frame: true, ..Default::default() };
    let format = detect_format(bytes)?;
    let image = match decode(bytes, &options) {
        Err(error @ Error::Corrupt { .. }) if format == Format::Jpeg => {
            let terminated = [bytes, &jpeg::END_OF_IMAGE].concat();
            // `decode` comes first, because it checks the dimensions before it allocates.
            decode(&terminated, &options).ok().filter(|_| is_complete_jpeg(&terminated)).ok_or(error)
        }
        result => result,
    }?;
    Ok(apply_orientation(image, read_orientation(format, bytes).unwrap_or(Orientation::NoTransforms)))
}

/// Returns whether the JPEG `bytes` has all of its scans, and each scan has all of its blocks.
fn is_complete_jpeg(bytes: &[u8]) -> bool {
    let is_truncation = |warning: &DecodeWarning| {
        matches!(warning, DecodeWarning::TruncatedData { .. } | DecodeWarning::HuffmanError { .. })
    };
    // An arithmetic decoder continues with zeros after a marker, so it cannot detect missing data.
    MarkerReader::new(bytes).read_markers().is_ok_and(|metadata| !metadata.is_arithmetic && has_all_scans(&metadata))
        && decompress_lenient(bytes).is_ok_and(|image| !image.warnings.iter().any(is_truncation))
}

/// Returns whether the scans of `metadata` code every coefficient of every component down to its lowest bit.
fn has_all_scans(metadata: &JpegMetadata) -> bool {
    let scans = Vec::from_iter(metadata.scans.iter().map(|scan| &scan.header).chain([&metadata.scan]));
    let is_coded = |component_id: u8, coefficient: u8| {
        scans.iter().any(|scan| {
            let has_last_bit = scan.succ_low == 0 && (scan.spec_start..=scan.spec_end).contains(&coefficient);
            (has_last_bit || !metadata.frame.is_progressive)
                && scan.components.iter().any(|component| component.component_id == component_id)
        })
    };
    let components = &metadata.frame.components;
    components.iter().all(|component| (0..COEFFICIENT_COUNT).all(|coefficient| is_coded(component.id, coefficient)))
}

/// Returns the EXIF orientation of the file `bytes`, or `None` if it is absent or malformed.
fn read_orientation(format: Format, bytes: &[u8]) -> Option<Orientation> {
    let exif = match format {
        Format::Jpeg => jpeg::read_exif(bytes),
        Format::Png => png::read_exif(bytes),
        Format::WebP => image_webp::WebPDecoder::new(Cursor::new(bytes)).ok()?.exif_metadata().ok()?,
        Format::Gif | Format::Bmp => None,
    }?;
    Orientation::from_exif_chunk(exif.strip_prefix(EXIF_IDENTIFIER).unwrap_or(&exif))
}

/// Rotates and flips the still `image` from its stored orientation to its displayed one.
fn apply_orientation(image: Image, orientation: Orientation) -> Image {
    // The flips apply to the stored image, before the transpose.
    let (flips_rows, flips_columns, transposes) = match orientation {
        Orientation::NoTransforms => return image,
        Orientation::FlipHorizontal => (false, true, false),
        Orientation::Rotate180 => (true, true, false),
        Orientation::FlipVertical => (true, false, false),
        Orientation::Rotate90FlipH => (false, false, true),
        Orientation::Rotate90 => (true, false, true),
        Orientation::Rotate270FlipH => (true, true, true),
        Orientation::Rotate270 => (false, true, true),
    };
    let (height, width) = if transposes { (image.width, image.height) } else { (image.height, image.width) };
    let mut pixels = Vec::with_capacity(image.pixels.len());
    for y in 0..height {
        for x in 0..width {
            let (row, column) = if transposes { (x, y) } else { (y, x) };
            let row = if flips_rows { image.height - 1 - row } else { row };
            let column = if flips_columns { image.width - 1 - column } else { column };
            pixels.extend(&image.pixels[(row * image.width + column) * image.channels..][..image.channels]);
        }
    }
    Image { height, width, pixels, ..image }
}

#[cfg(test)]
mod tests {
    use super::*;
    use libjpeg_turbo_rs::{Encoder, PixelFormat};

    #[test]
    fn a_jpeg_is_accepted_without_its_end_marker_but_not_without_data() {
        const SIZE: usize = 24;
        let noise = Vec::from_iter((0..SIZE * SIZE * 3).map(|index| (index * index % 251) as u8));
        for (progressive, restart_rows) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
            let encoder = Encoder::new(&noise, SIZE, SIZE, PixelFormat::Rgb).restart_rows(restart_rows);
            let file = encoder.progressive(progressive).encode().unwrap();
            let expected = decode_photo(&file, 3).unwrap();
            let data_len = file.len() - jpeg::END_OF_IMAGE.len();
            for len in data_len..file.len() {
                assert_eq!(decode_photo(&file[..len], 3).unwrap(), expected);
            }
            for len in 0..data_len {
                assert!(decode_photo(&file[..len], 3).is_err(), "progressive {progressive}: {len} of {data_len} bytes");
            }
        }
        let file = Encoder::new(&noise, SIZE, SIZE, PixelFormat::Rgb).arithmetic(true).encode().unwrap();
        assert!(decode_photo(&file[..file.len() - 100], 3).is_err());
    }
}
