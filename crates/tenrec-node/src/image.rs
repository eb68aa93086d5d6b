//! The codecs of `tf.node`. `js/node/codecs.ts` describes them, and its callers check the range of each option.

use crate::context::catch_errors;
use crate::session::NodeSession;
use napi::bindgen_prelude::{Either, Object, Uint8ArraySlice};
use napi::{Env, Error, JsValue, Result};
use napi_derive::napi;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tenrec_bridge::Handle;
use tenrec_core::{AlignedBuffer, DType, invalid, populate_pages};
use tenrec_engine::{Engine, Value};
use tenrec_image::{DecodeOptions, DensityUnit, Image, JpegDecoding, JpegEncoding};

/// The approximate time that a codec takes to encode one sample, which classifies an encoding as short or long.
const ENCODE_NS_PER_SAMPLE: f64 = 10.0;

/// An image as JavaScript holds it.
#[napi(object)]
pub struct ImagePixels<'env> {
    /// The frame count (of an animation only), the height, the width and the channel count.
    pub shape: Vec<u32>,
    /// One byte for each sample, or the handle of an int32 tensor.
    pub pixels: Either<Uint8ArraySlice<'env>, Handle>,
}

/// See [`DecodeOptions`] and [`JpegDecoding`].
#[napi(object)]
pub struct DecodeArguments {
    pub channels: u32,
    pub keeps_only_first_frame: bool,
    pub ratio: u32,
    pub interpolates_chroma: bool,
    pub recovers_truncated: bool,
    pub acceptable_fraction: f64,
}

/// See [`JpegEncoding`].
#[napi(object)]
pub struct JpegArguments {
    pub quality: u8,
    pub is_progressive: bool,
    pub optimizes_huffman_tables: bool,
    pub subsamples_chroma: bool,
    pub is_density_per_inch: bool,
    pub x_density: u16,
    pub y_density: u16,
    pub xmp_metadata: String,
}

/// Runs `codec`. Its error, or its panic on malformed data, becomes an error that starts with the name `caller`.
fn run_codec<T>(caller: &str, codec: impl FnOnce() -> tenrec_image::Result<T>) -> tenrec_core::Result<T> {
    match catch_unwind(AssertUnwindSafe(codec)) {
        Ok(result) => result.map_err(|error| invalid!("{caller}: {error}")),
        Err(_) => Err(invalid!("{caller}: the codec failed on this image")),
    }
}

/// Returns the samples of `image` as int32. They are stored as uint8, and a plan that reads them fuses the cast.
fn create_sample_tensor(engine: &Engine, image: &Image) -> tenrec_core::Result<Value> {
    let mut buffer = AlignedBuffer::with_size_bytes(image.pixels.len())?;
    populate_pages(buffer.cast_mut());
    buffer.cast_mut()[..image.pixels.len()].copy_from_slice(&image.pixels);
    let shape = Vec::from_iter(image.shape().into_iter().map(|dim| dim as usize));
    engine.cast(&engine.from_buffer(buffer, &shape, DType::Uint8)?, DType::Int32)
}

#[napi]
impl NodeSession {
    /// Decodes `contents` to an array, or to a tensor if `returns_handle`. An error starts with the name `caller`.
    #[napi(catch_unwind)]
    pub fn decode_image<'env>(
        &self,
        env: &'env Env,
        caller: String,
        contents: &[u8],
        arguments: DecodeArguments,
        returns_handle: bool,
    ) -> Result<ImagePixels<'env>> {
        let options = DecodeOptions {
            channels: (arguments.channels != 0).then_some(arguments.channels as usize),
            keeps_only_first_frame: arguments.keeps_only_first_frame,
            jpeg: JpegDecoding {
                ratio: arguments.ratio as usize,
                interpolates_chroma: arguments.interpolates_chroma,
                recovers_truncated: arguments.recovers_truncated,
                acceptable_fraction: arguments.acceptable_fraction,
            },
        };
        let image = catch_errors(|| run_codec(&caller, || tenrec_image::decode(contents, &options)))?;
        let pixels = if returns_handle {
            Either::B(self.context.with_session(|session| {
                let samples = create_sample_tensor(session.engine(), &image)?;
                Ok(session.insert_value(samples))
            })?)
        } else {
            Either::A(Uint8ArraySlice::copy_from(env, &image.pixels)?)
        };
        Ok(ImagePixels { shape: image.shape(), pixels })
    }

    /// Resolves to the JPEG file of `image`.
    #[napi(catch_unwind)]
    pub fn encode_jpeg<'env>(
        &self,
        env: &'env Env,
        image: ImagePixels<'_>,
        arguments: JpegArguments,
    ) -> Result<Object<'env>> {
        let options = JpegEncoding {
            quality: arguments.quality,
            is_progressive: arguments.is_progressive,
            optimizes_huffman_tables: arguments.optimizes_huffman_tables,
            subsamples_chroma: arguments.subsamples_chroma,
            density_unit: if arguments.is_density_per_inch { DensityUnit::Inch } else { DensityUnit::Centimetre },
            density: (arguments.x_density, arguments.y_density),
            xmp_metadata: arguments.xmp_metadata,
        };
        let thread_count = self.context.with_session(|session| Ok(session.cpu().thread_count()))?;
        self.spawn_encoding(env, "encodeJpeg", &image, move |image| {
            tenrec_image::encode_jpeg(image, &options, thread_count)
        })
    }

    /// Resolves to the PNG file of `image`, with the zlib compression `level`.
    #[napi(catch_unwind)]
    pub fn encode_png<'env>(&self, env: &'env Env, image: ImagePixels<'_>, level: u8) -> Result<Object<'env>> {
        self.spawn_encoding(env, "encodePng", &image, move |image| tenrec_image::encode_png(image, level))
    }
}

impl NodeSession {
    /// Computes the samples of `source` and calls `encode`, both on another thread. Resolves to the file's bytes.
    fn spawn_encoding<'env>(
        &self,
        env: &'env Env,
        caller: &'static str,
        source: &ImagePixels<'_>,
        encode: impl FnOnce(&Image) -> tenrec_image::Result<Vec<u8>> + Send + 'static,
    ) -> Result<Object<'env>> {
        let &[height, width, channels] = &source.shape[..] else {
            return Err(Error::from_reason(format!("{caller}: expected rank 3, got shape {:?}", source.shape)));
        };
        let [height, width, channels] = [height, width, channels].map(|dim| dim as usize);
        let (pixels, task) = match &source.pixels {
            Either::A(bytes) => (bytes.to_vec(), None),
            &Either::B(tensor) => {
                let task =
                    self.context.with_session(|session| session.engine().schedule(session.get_value(tensor)?))?;
                (Vec::new(), Some(task))
            }
        };
        let estimated_ns = ENCODE_NS_PER_SAMPLE * height as f64 * width as f64 * channels as f64
            + task.as_ref().map_or(0.0, |task| task.estimated_ns());
        let work = move || {
            let pixels = match task {
                Some(task) => task.wait()?.iter().map(|&sample| sample as u8).collect(),
                None => pixels,
            };
            run_codec(caller, || encode(&Image { frame_count: None, height, width, channels, pixels }))
        };
        self.context
            .spawn_promise(env, estimated_ns, work, |env, file| Ok(Uint8ArraySlice::copy_from(env, file?)?.raw()))
    }
}
