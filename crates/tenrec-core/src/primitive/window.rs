//! The geometry of convolutions, pools and resizes.

use std::ops::Range;

/// How a window slides along one spatial axis. A *tap* is one position of the filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    /// The number of taps.
    pub size: usize,
    /// The distance between consecutive windows, in input positions.
    pub stride: usize,
    /// The distance between consecutive taps, in input positions.
    pub dilation: usize,
    /// The padding before the input. It is negative if the first window starts inside the input. The padding after
    /// the input is implied by the output size.
    pub pad: isize,
}

impl WindowAxis {
    /// One tap at each input position.
    pub const POINTWISE: WindowAxis = WindowAxis { size: 1, stride: 1, dilation: 1, pad: 0 };

    /// The dilated size of the window, in input positions.
    #[inline]
    pub fn span(&self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// Returns the input position of `tap` for the output position `output`. It may lie in the padding.
    #[inline]
    pub fn get_input_position(&self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation) as isize - self.pad
    }

    /// Returns the input positions, including padding, that the non-empty range `outputs` reads.
    #[inline]
    pub fn get_input_range(&self, outputs: Range<usize>) -> Range<isize> {
        self.get_input_position(outputs.start, 0)..self.get_input_position(outputs.end - 1, self.size - 1) + 1
    }

    /// Returns the taps for the output position `output` that lie inside an input of `input_len` positions.
    #[inline]
    pub fn get_valid_taps(&self, output: usize, input_len: usize) -> Range<usize> {
        let start = self.get_input_position(output, 0);
        let count_taps_before = |position: isize| {
            let distance = (position - start).max(0) as usize;
            (if self.dilation == 1 { distance } else { distance.div_ceil(self.dilation) }).min(self.size)
        };
        count_taps_before(0)..count_taps_before(input_len as isize)
    }
}

/// A window that slides over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The height axis.
    pub y: WindowAxis,
    /// The width axis.
    pub x: WindowAxis,
}

/// The attributes of [`Op::Resize`](crate::Op::Resize), as TensorFlow defines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resize {
    /// Interpolates floats instead of copying the nearest element.
    pub bilinear: bool,
    /// Aligns the centers of the corner pixels of the input and the output.
    pub align_corners: bool,
    /// Puts pixel centers at half-integer coordinates.
    pub half_pixel_centers: bool,
}

impl Resize {
    /// Returns the distance between consecutive output pixels, in input pixels.
    pub fn get_scale(&self, input_len: usize, output_len: usize) -> f32 {
        let corner_offset = usize::from(self.align_corners && output_len > 1);
        (input_len - corner_offset) as f32 / (output_len - corner_offset) as f32
    }

    /// The coordinate of the center of pixel 0.
    pub fn center_offset(&self) -> f32 {
        if self.half_pixel_centers { 0.5 } else { 0.0 }
    }

    /// Returns the two input positions that the output position `index` interpolates, and the weight of the second.
    pub fn get_sample(&self, index: usize, input_len: usize, output_len: usize) -> ([usize; 2], f32) {
        let center = (index as f32 + self.center_offset()) * self.get_scale(input_len, output_len);
        let clamp = |position: f32| (position as usize).min(input_len - 1);
        if self.bilinear {
            let position = center - self.center_offset();
            ([clamp(position.floor()), clamp(position.ceil())], position - position.floor())
        } else {
            ([clamp(if self.align_corners { center.round() } else { center.floor() }); 2], 0.0)
        }
    }
}
