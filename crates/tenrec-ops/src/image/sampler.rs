//! Samples a float32 image at fractional coordinates, for the host functions that warp images.

use std::slice::ChunksExactMut;
use tenrec_core::{HostArgs, shape};

/// How an image is sampled between its pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Interpolation {
    Nearest,
    Bilinear,
}

/// A coordinate on one axis, which is `fraction` of the distance from pixel `index` to the next.
#[derive(Clone, Copy)]
pub struct SamplePosition {
    index: i64,
    fraction: f32,
}

impl SamplePosition {
    /// A position that reads only the fill color.
    pub const OUTSIDE: SamplePosition = SamplePosition { index: -2, fraction: 0.0 };

    /// Splits `coordinate`. Unless `is_bilinear`, it is rounded to the nearest pixel, with ties toward infinity.
    pub fn new(coordinate: f64, is_bilinear: bool) -> SamplePosition {
        let coordinate = if is_bilinear { coordinate } else { coordinate + 0.5 };
        if !(-1.0..shape::MAX_SIZE as f64).contains(&coordinate) {
            return SamplePosition::OUTSIDE;
        }
        // This avoids `floor`, which is a library call on baseline x86-64.
        let index = if coordinate < 0.0 { -1 } else { coordinate as i64 };
        SamplePosition { index, fraction: if is_bilinear { (coordinate - index as f64) as f32 } else { 0.0 } }
    }
}

/// One image of a batch, with a fill color outside its bounds.
pub struct ImageSampler<'a> {
    pixels: &'a [f32],
    pub height: usize,
    pub width: usize,
    /// One element for each channel.
    fill_color: &'a [f32],
}

impl<'a> ImageSampler<'a> {
    /// Samples image `batch_index` of the first input of `args`.
    pub fn new(args: &HostArgs<'a>, batch_index: usize, fill_color: &'a [f32]) -> ImageSampler<'a> {
        let (shape, size) = (&args.shapes[0], shape::size(&args.shapes[0][1..]));
        let pixels = &args.input(0)[batch_index * size..][..size];
        ImageSampler { pixels, height: shape[1], width: shape[2], fill_color }
    }

    fn get_pixel(&self, y: i64, x: i64) -> &'a [f32] {
        let channels = self.fill_color.len();
        if (y as u64) < self.height as u64 && (x as u64) < self.width as u64 {
            &self.pixels[(y as usize * self.width + x as usize) * channels..][..channels]
        } else {
            self.fill_color
        }
    }

    /// Writes the channels at the position `y`, `x` to `pixel`.
    pub fn sample(&self, y: SamplePosition, x: SamplePosition, pixel: &mut [f32]) {
        if y.fraction == 0.0 && x.fraction == 0.0 {
            return pixel
                .iter_mut()
                .zip(self.get_pixel(y.index, x.index))
                .for_each(|(channel, &value)| *channel = value);
        }
        let (next_y, next_x) = (y.index + i64::from(y.fraction != 0.0), x.index + i64::from(x.fraction != 0.0));
        let top = self.get_pixel(y.index, x.index).iter().zip(self.get_pixel(y.index, next_x));
        let bottom = self.get_pixel(next_y, x.index).iter().zip(self.get_pixel(next_y, next_x));
        let lerp = |from: f32, to: f32, fraction: f32| from + (to - from) * fraction;
        for ((channel, (&a, &b)), (&c, &d)) in pixel.iter_mut().zip(top).zip(bottom) {
            *channel = lerp(lerp(a, b, x.fraction), lerp(c, d, x.fraction), y.fraction);
        }
    }
}

/// Calls `fill_row` with the batch index, the y coordinate and the pixels of each image row of `result`.
pub fn for_each_row(
    args: &HostArgs<'_>,
    result: &mut [u32],
    fill_row: &mut dyn FnMut(usize, usize, ChunksExactMut<'_, f32>),
) {
    let rows = bytemuck::cast_slice_mut(result).chunks_exact_mut(args.shape[2] * args.shape[3]);
    for (row, pixels) in args.rows.clone().zip(rows) {
        fill_row(row / args.shape[1], row % args.shape[1], pixels.chunks_exact_mut(args.shape[3]));
    }
}
