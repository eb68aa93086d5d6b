//! GIF. As in TensorFlow, each frame is drawn over the one before, starting from black, whatever its disposal method.

use gif::{ColorOutput, Decoder, Frame, MemoryLimit};

use crate::{DecodeOptions, Image, Result, check_file_length, to_corrupt_error};

/// A bound on LZW's expansion: a 12-bit code decodes to fewer than 4,096 pixels, and a shorter code to fewer per bit.
const MAX_PIXELS_PER_BYTE: u64 = 4096 * 8 / 12;

/// As in TensorFlow, a file that ends or is corrupt after at least one complete frame yields its complete frames.
pub(crate) fn decode(bytes: &[u8], options: &DecodeOptions) -> Result<Image> {
    let image = decode_frames(bytes, if options.keeps_only_first_frame { 1 } else { usize::MAX })?;
    Ok(if options.keeps_only_first_frame { Image { frame_count: None, ..image } } else { image })
}

/// Decodes the first `max_frames` frames of the file `bytes`, or all of them if it has fewer.
fn decode_frames(bytes: &[u8], max_frames: usize) -> Result<Image> {
    let (frame_count, height, width) = scan_frames(bytes, max_frames)?;
    let mut image = Image::allocate(Some(frame_count), height, width, 3)?;
    let mut decoder_options = gif::DecodeOptions::new();
    decoder_options.set_color_output(ColorOutput::RGBA);
    decoder_options.set_memory_limit(MemoryLimit::Unlimited);
    let mut decoder = decoder_options.read_info(bytes).map_err(to_corrupt_error("GIF"))?;
    let frame_bytes = image.frame_size_bytes();
    for index in 0..frame_count {
        let frame = match decoder.read_next_frame() {
            Ok(Some(frame)) => frame,
            // The incomplete frame may have enlarged the canvas, so the complete ones are decoded again.
            _ if index > 0 => {
                drop(image);
                return decode_frames(bytes, index);
            }
            Ok(None) => return Err(to_corrupt_error("GIF")("the first frame is missing")),
            Err(error) => return Err(to_corrupt_error("GIF")(error)),
        };
        let offset = index * frame_bytes;
        image.pixels.copy_within(offset.saturating_sub(frame_bytes)..offset, offset);
        draw_frame(frame, &mut image.pixels[offset..][..frame_bytes], width);
    }
    Ok(image)
}

/// Returns the number of valid frame headers, at most `max_frames`, and the height and width that fit the canvas and
/// each frame. It decompresses nothing.
fn scan_frames(bytes: &[u8], max_frames: usize) -> Result<(usize, usize, usize)> {
    let mut decoder_options = gif::DecodeOptions::new();
    decoder_options.skip_frame_decoding(true);
    let mut decoder = decoder_options.read_info(bytes).map_err(to_corrupt_error("GIF"))?;
    let (mut frame_count, mut height, mut width) = (0, usize::from(decoder.height()), usize::from(decoder.width()));
    while frame_count < max_frames {
        match read_frame_size(&mut decoder, bytes) {
            Ok(Some((frame_height, frame_width))) => {
                (frame_count, height, width) = (frame_count + 1, height.max(frame_height), width.max(frame_width));
            }
            Err(error) if frame_count == 0 => return Err(error),
            _ => break,
        }
    }
    Ok((frame_count, height, width))
}

/// Returns the height and width of the next frame of `decoder`, which reads the file `bytes`, or `None` at the trailer.
fn read_frame_size(decoder: &mut Decoder<&[u8]>, bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let Some(frame) = decoder.next_frame_info().map_err(to_corrupt_error("GIF"))? else { return Ok(None) };
    check_file_length("GIF", bytes, u64::from(frame.height) * u64::from(frame.width) / MAX_PIXELS_PER_BYTE)?;
    Ok(Some((frame.height.into(), frame.width.into())))
}

/// Draws the opaque pixels of `frame` onto the RGB `canvas` of `width` columns, with clipping.
fn draw_frame(frame: &Frame, canvas: &mut [u8], width: usize) {
    let source_rows = frame.buffer.as_chunks::<4>().0.chunks_exact(usize::from(frame.width).max(1));
    let rows = canvas.as_chunks_mut::<3>().0.chunks_exact_mut(width).skip(frame.top.into());
    for (row, source) in rows.zip(source_rows) {
        for (pixel, &[r, g, b, alpha]) in row.iter_mut().skip(frame.left.into()).zip(source) {
            if alpha != 0 {
                *pixel = [r, g, b];
            }
        }
    }
}
