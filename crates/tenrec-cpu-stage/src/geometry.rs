//! The shapes of a convolution or a pool on NHWC images.

use crate::epilogue::Epilogue;
use std::fmt;
use std::ops::Range;
use tenrec_core::{Window, WindowAxis};
use tenrec_cpu_simd::scale_range;

/// The shape of one image.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct ImageShape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl ImageShape {
    /// The number of elements in one row of pixels.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.width * self.channels
    }
}

/// The shapes of a convolution or a pool. Image rows are numbered through the whole batch.
#[derive(Clone, Copy)]
pub struct ConvGeometry {
    /// The number of images.
    pub batch: usize,
    /// The shape of each input image.
    pub input: ImageShape,
    /// The shape of each output image.
    pub output: ImageShape,
    /// The filter size, strides, dilations and padding.
    pub window: Window,
}

impl fmt::Display for ConvGeometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ConvGeometry { batch, input, output, window: Window { y, x } } = self;
        write!(
            f,
            "{}x{}/{} [{batch}, {}, {}, {}] to {}",
            y.size,
            x.size,
            y.stride.max(x.stride),
            input.height,
            input.width,
            input.channels,
            output.channels
        )
    }
}

/// Returns the intersection of `positions` with `0..len`.
#[inline]
pub fn clip_range(positions: Range<isize>, len: usize) -> Range<usize> {
    positions.start.clamp(0, len as isize) as usize..positions.end.clamp(0, len as isize) as usize
}

impl ConvGeometry {
    /// Creates the geometry from the NHWC shapes of the input and the `output`.
    #[inline]
    pub fn new([batch, height, width, channels]: [usize; 4], output: &[usize], window: Window) -> ConvGeometry {
        let output = ImageShape { height: output[1], width: output[2], channels: output[3] };
        ConvGeometry { batch, input: ImageShape { height, width, channels }, output, window }
    }

    /// Swaps height and width if the images have a single row, so that threads can partition a 1-D convolution.
    pub fn swap_spatial_axes(self) -> ConvGeometry {
        let ConvGeometry { input, output, window, .. } = self;
        if input.height > 1 || output.height > 1 || window.y.size > 1 || window.y.pad != 0 {
            return self;
        }
        let swap_axes = |image: ImageShape| ImageShape { height: image.width, width: 1, ..image };
        ConvGeometry {
            input: swap_axes(input),
            output: swap_axes(output),
            window: Window { y: window.x, x: WindowAxis::POINTWISE },
            ..self
        }
    }

    /// Whether there is a single window that covers the whole image, as in global pooling.
    #[inline]
    pub fn is_global(&self) -> bool {
        let covers = |axis: WindowAxis, len| axis.dilation == 1 && axis.get_valid_taps(0, len).len() == len;
        self.output.height * self.output.width == 1
            && covers(self.window.y, self.input.height)
            && covers(self.window.x, self.input.width)
    }

    /// The number of output rows in the batch.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.batch * self.output.height
    }

    /// The number of output pixels in the batch.
    #[inline]
    pub fn pixel_count(&self) -> usize {
        self.row_count() * self.output.width
    }

    /// The number of positions in the window.
    #[inline]
    pub fn tap_count(&self) -> usize {
        self.window.y.size.saturating_mul(self.window.x.size)
    }

    /// Returns the input rows that the output `rows` read.
    #[inline]
    pub fn get_input_rows(&self, rows: &Range<usize>) -> Range<usize> {
        let get_window_rows = |row: usize| {
            let (image, y) = (row / self.output.height, row % self.output.height);
            let inside = clip_range(self.window.y.get_input_range(y..y + 1), self.input.height);
            image * self.input.height + inside.start..image * self.input.height + inside.end
        };
        get_window_rows(rows.start).start..get_window_rows(rows.end - 1).end
    }

    /// Implements [`Stage::get_input_range`](crate::Stage::get_input_range) for a stage whose inputs are the image,
    /// `operand_count - 1` operands that are read in full, and the operands of `epilogue`.
    pub fn get_stage_input_range(
        &self,
        operand_count: usize,
        epilogue: &Epilogue,
        input: usize,
        rows: Range<usize>,
    ) -> Option<Range<usize>> {
        match input {
            0 => Some(scale_range(&self.get_input_rows(&rows), self.input.row_len())),
            _ if input < operand_count => None,
            _ => Some(epilogue.get_input_range(input, scale_range(&rows, self.output.width))),
        }
    }

    /// Whether any window extends into the padding.
    #[inline]
    pub fn is_padded(&self) -> bool {
        let reads_padding =
            |axis: WindowAxis, output_len, len| axis.pad > 0 || axis.get_input_range(0..output_len).end > len as isize;
        reads_padding(self.window.y, self.output.height, self.input.height)
            || reads_padding(self.window.x, self.output.width, self.input.width)
    }
}
