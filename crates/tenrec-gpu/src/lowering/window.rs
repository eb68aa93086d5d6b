//! The geometry of a window that slides over an image, and the WGSL that locates its taps (filter positions).
//!
//! Positions are unsigned and wrap, so one comparison detects the padding on both sides of an axis. The `emit_*`
//! functions append `suffix` to the variables that they define; a tiled kernel passes `$m` to get a set for each row.

use super::operands::ImageShape;
use tenrec_core::plan::Operand;
use tenrec_core::{Window, WindowAxis};

/// Splits element `i` of an image into its `pixel` and its `channel`.
pub(super) const PIXEL_COORDINATES: &str = "let pixel = i / channels;\nlet channel = i - pixel * channels;";

#[derive(Clone, Copy)]
pub(super) struct WindowGeometry {
    pub window: Window,
    /// The value id of the input image.
    pub input_id: usize,
    pub input: ImageShape,
    pub output: ImageShape,
}

impl WindowGeometry {
    pub fn new(window: Window, input: &Operand, output_shape: &[usize]) -> WindowGeometry {
        let (input_id, input) = (input.id, ImageShape::new(&input.shape));
        WindowGeometry { window, input_id, input, output: ImageShape::new(output_shape) }
    }

    pub fn tap_count(&self) -> usize {
        self.window.y.size.saturating_mul(self.window.x.size)
    }

    /// Whether each output pixel reads only the input pixel at the same position.
    pub fn is_pointwise(&self) -> bool {
        [self.window.y, self.window.x] == [WindowAxis::POINTWISE; 2]
            && (self.input.height, self.input.width) == (self.output.height, self.output.width)
    }

    /// Whether there is one window for each image, and it covers all of that image.
    pub fn is_global(&self) -> bool {
        let covers_axis = |axis: WindowAxis, len| axis.get_valid_taps(0, len).len() == len;
        (self.output.height, self.output.width) == (1, 1)
            && covers_axis(self.window.y, self.input.height)
            && covers_axis(self.window.x, self.input.width)
    }

    /// The uniforms that the WGSL of this module uses.
    pub fn uniforms(&self) -> [(&'static str, usize); 13] {
        let Window { y, x } = self.window;
        [
            ("height", self.input.height),
            ("width", self.input.width),
            ("channels", self.input.channels),
            ("output_height", self.output.height),
            ("output_width", self.output.width),
            ("tap_count", self.tap_count()),
            ("window_width", x.size),
            ("stride_y", y.stride),
            ("stride_x", x.stride),
            ("dilation_y", y.dilation),
            ("dilation_x", x.dilation),
            ("pad_y", y.pad as usize),
            ("pad_x", x.pad as usize),
        ]
    }
}

/// Defines the `batch_index` of the output pixel `pixel`, and the input position `top` and `left` of its window.
pub(super) fn emit_window_origin(pixel: &str, suffix: &str) -> String {
    format!(
        "let output_row{suffix} = {pixel} / output_width;
        let batch_index{suffix} = output_row{suffix} / output_height;
        let top{suffix} = (output_row{suffix} - batch_index{suffix} * output_height) * stride_y - pad_y;
        let left{suffix} = ({pixel} - output_row{suffix} * output_width) * stride_x - pad_x;"
    )
}

/// For the tap at `tap_position` of the window that [`emit_window_origin`] located, defines whether it `is_inside` the
/// image, and the offset `lhs_offset` of its first channel.
pub(super) fn emit_tap_offset(suffix: &str) -> String {
    format!(
        "let y{suffix} = top{suffix} + tap_position.x * dilation_y;
        let x{suffix} = left{suffix} + tap_position.y * dilation_x;
        let is_inside{suffix} = (y{suffix} < height) & (x{suffix} < width);
        let lhs_offset{suffix} = ((batch_index{suffix} * height + y{suffix}) * width + x{suffix}) * channels;"
    )
}

/// Returns a loop that runs `body` for each `tap`, whose row and column in the window are `tap_position`.
pub(super) fn emit_tap_loop(body: &str) -> String {
    format!(
        "var tap_position = vec2(0u);
        for (var tap = 0u; tap < tap_count; tap++) {{
            {body}
            tap_position = get_next_tap(tap_position, window_width);
        }}"
    )
}
