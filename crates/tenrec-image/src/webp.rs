//! WebP: lossy, lossless and animated.

use std::io::Cursor;

use image_webp::WebPDecoder;

use crate::{DecodeOptions, Image, Result, to_corrupt_error};

pub(crate) fn decode(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(to_corrupt_error("WebP"))?;
    let (width, height) = decoder.dimensions();
    let frame_count = (decoder.is_animated() && !options.keeps_only_first_frame).then(|| decoder.num_frames() as usize);
    let mut image =
        Image::allocate(frame_count, height as usize, width as usize, 3 + usize::from(decoder.has_alpha()))?;
    if frame_count.is_some() {
        let len = image.frame_size_bytes();
        for frame in image.pixels.chunks_exact_mut(len) {
            decoder.read_frame(frame).map_err(to_corrupt_error("WebP"))?;
        }
    } else {
        decoder.read_image(&mut image.pixels).map_err(to_corrupt_error("WebP"))?;
    }
    Ok(image)
}
