//! Executes the operators that decode and encode images.

use super::host_data::{generate_strings, read_string};
use crate::executor::call::Call;
use crate::graph::{CodecOp, FramePolicy};
use tenrec_core::{DType, Result, ensure, invalid, unsupported};
use tenrec_engine::Value;
use tenrec_image::{Image, JpegEncoding};
use tenrec_ops as ops;

/// The offset of the bit depth in a PNG file.
const PNG_BIT_DEPTH_OFFSET: usize = 24;

pub fn execute_codec_op(op: &CodecOp, call: &Call<'_>) -> Result<Value> {
    match *op {
        CodecOp::Decode { ref options, frames, uses_fast_dct, requires_full_precision } => {
            let bytes = read_string(call, 0, "contents")?;
            if requires_full_precision && bytes.starts_with(b"\x89PNG") && bytes.get(PNG_BIT_DEPTH_OFFSET) == Some(&16)
            {
                return Err(unsupported!("a 16-bit PNG can be decoded only to uint8"));
            }
            let decode = if uses_fast_dct { tenrec_image::decode_with_fast_dct } else { tenrec_image::decode };
            create_pixel_tensor(call, decode(&bytes, options).map_err(convert_error)?, frames)
        }
        CodecOp::EncodeJpeg(ref options) => {
            let quality = if call.inputs.len() > 1 { call.read_int(1, "quality")? } else { options.quality.into() };
            ensure!((0..=100).contains(&quality), "expected a quality in [0, 100], got {quality}");
            let options = JpegEncoding { quality: quality as u8, ..options.clone() };
            encode_images(call, |image| tenrec_image::encode_jpeg(image, &options, 1))
        }
        CodecOp::EncodePng { level } => encode_images(call, |image| tenrec_image::encode_png(image, level)),
    }
}

fn convert_error(cause: tenrec_image::Error) -> tenrec_core::Error {
    invalid!("{cause}")
}

fn create_pixel_tensor(call: &Call<'_>, image: Image, policy: FramePolicy) -> Result<Value> {
    let frame_count = image.frame_count.unwrap_or(1);
    let is_stacked =
        policy == FramePolicy::AlwaysStack || (policy == FramePolicy::KeepAll && image.frame_count.is_some());
    ensure!(is_stacked || frame_count == 1, "expected a still image, got an animation of {frame_count} frames");
    let shape = [frame_count, image.height, image.width, image.channels];
    call.from_slice(&image.pixels, &shape[usize::from(!is_stacked)..], DType::Uint8)
}

/// Applies `encode` to each `[height, width, channels]` slice of input 0.
fn encode_images(call: &Call<'_>, encode: impl Fn(&Image) -> tenrec_image::Result<Vec<u8>>) -> Result<Value> {
    let images = call.tensor(0)?;
    ops::check_dtype("image", &images, DType::Uint8)?;
    let &[ref batch @ .., height, width, channels] = images.shape() else {
        return Err(invalid!("expected image to have rank 3 or more, got {images:?}"));
    };
    let (buffer, image_bytes) = (call.read(&images)?, height * width * channels);
    generate_strings(batch, |index| {
        let pixels = buffer.cast::<u8>()[index * image_bytes..][..image_bytes].to_vec();
        Ok(encode(&Image { frame_count: None, height, width, channels, pixels }).map_err(convert_error)?.into())
    })
}
