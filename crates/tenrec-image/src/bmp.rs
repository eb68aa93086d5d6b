//! BMP. As in TensorFlow, an 8-bit gray file has one channel and a 32-bit file has four.

use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::bmp::BmpDecoder;

use crate::channels::convert_channels;
use crate::{Image, Result, to_corrupt_error};

pub(crate) fn decode(bytes: &[u8]) -> Result<Image> {
    let decoder = BmpDecoder::new(Cursor::new(bytes)).map_err(to_corrupt_error("BMP"))?;
    let (width, height) = decoder.dimensions();
    let is_gray = decoder.get_palette().is_some_and(|colors| colors.iter().all(|&[r, g, b]| r == g && g == b));
    let mut image =
        Image::allocate(None, height as usize, width as usize, decoder.color_type().channel_count().into())?;
    decoder.read_image(&mut image.pixels).map_err(to_corrupt_error("BMP"))?;
    Ok(match BmpHeader::read(bytes) {
        _ if is_gray => convert_channels(image, 1),
        Some(header) if header.bits_per_pixel == 32 && image.channels == 3 => {
            read_padding_as_alpha(image, bytes, &header)
        }
        _ => image,
    })
}

/// The header fields that the decoder does not expose.
struct BmpHeader {
    pixel_offset: usize,
    is_top_down: bool,
    bits_per_pixel: i32,
}

impl BmpHeader {
    /// Returns `None` for an OS/2 header, which has no 32-bit form.
    fn read(bytes: &[u8]) -> Option<Self> {
        let read_field = |offset: usize| Some(i32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?));
        let header = Self {
            pixel_offset: read_field(10)? as usize,
            is_top_down: read_field(22)? < 0,
            bits_per_pixel: read_field(28)? & 0xffff,
        };
        (read_field(14)? >= 40).then_some(header)
    }
}

/// Adds the fourth byte of each pixel, which the format calls padding but most writers fill with alpha.
fn read_padding_as_alpha(image: Image, bytes: &[u8], header: &BmpHeader) -> Image {
    let mut image = convert_channels(image, 4);
    let stored_rows = bytes.get(header.pixel_offset..).unwrap_or_default().chunks_exact(4 * image.width);
    for (index, stored) in stored_rows.take(image.height).enumerate() {
        let row = if header.is_top_down { index } else { image.height - 1 - index };
        for (pixel, stored) in
            image.pixels[row * stored.len()..].as_chunks_mut::<4>().0.iter_mut().zip(stored.as_chunks::<4>().0)
        {
            pixel[3] = stored[3];
        }
    }
    image
}
