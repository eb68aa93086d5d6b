//! The options of a sliding window, and the geometry that they resolve to for an input.

use crate::axes::{DataFormat, concat_dims};
use crate::checks::create_argument_error;
use smallvec::SmallVec;
use tenrec_core::shape::MAX_SIZE;
use tenrec_core::{Result, Shape, Window, WindowAxis, ensure};
use tenrec_engine::Value;

/// The padding of the spatial dimensions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Padding {
    /// None.
    #[default]
    Valid,
    /// Enough for `ceil(input / stride)` windows. An odd amount has its extra element at the end.
    Same,
    /// Like [`Padding::Same`], with the extra element at the start.
    SameLower,
    /// `[before, after]` for each spatial axis.
    Explicit(SmallVec<[usize; 2], 3>),
}

/// How the number of windows is rounded if the stride does not divide the padded input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Rounding {
    #[default]
    Floor,
    Round,
    Ceil,
}

/// How a filter or a pool slides over its input. The default has no padding, and strides and dilations of 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WindowOptions {
    /// The distance between consecutive windows on each spatial axis. It is 1 on every axis if this is empty.
    pub strides: Shape,
    /// The distance between consecutive filter taps on each spatial axis. It is 1 on every axis if this is empty.
    pub dilations: Shape,
    /// The padding.
    pub padding: Padding,
    /// The rounding of the output size, which [`Padding::Same`] ignores.
    pub rounding: Rounding,
    /// The layout of the input and the output. It does not affect a filter.
    pub data_format: DataFormat,
}

/// The windows along one spatial axis.
#[derive(Clone, Copy)]
pub struct AxisGeometry {
    pub window: WindowAxis,
    /// The size of the input, without padding.
    pub input_len: usize,
    /// The number of windows.
    pub output_len: usize,
}

impl AxisGeometry {
    /// One window of one tap at each of `len` positions.
    pub fn pointwise(len: usize) -> AxisGeometry {
        AxisGeometry { window: WindowAxis::POINTWISE, input_len: len, output_len: len }
    }

    /// Encodes the window as parameters of a host function.
    pub fn encode_window(&self) -> [f64; 4] {
        let WindowAxis { size, stride, dilation, pad } = self.window;
        [size as f64, stride as f64, dilation as f64, pad as f64]
    }
}

/// Decodes the first four `params`, which [`AxisGeometry::encode_window`] returned.
pub fn decode_window(params: &[f64]) -> WindowAxis {
    let [size, stride, dilation] = [0, 1, 2].map(|index| params[index] as usize);
    WindowAxis { size, stride, dilation, pad: params[3] as isize }
}

/// The geometry of each spatial axis.
pub type Geometry = SmallVec<AxisGeometry, 3>;

/// Returns the window over the last two spatial axes, and the output's height and width. A 1-D window is one row.
pub fn get_planar_window(geometry: &[AxisGeometry]) -> (Window, [usize; 2]) {
    let (y, x) = match geometry {
        [.., y, x] => (*y, *x),
        _ => (AxisGeometry::pointwise(1), geometry[0]),
    };
    (Window { y: y.window, x: x.window }, [y.output_len, x.output_len])
}

/// Returns the channels-last shape of the output.
pub fn get_output_shape(batch: usize, geometry: &[AxisGeometry], channels: usize) -> Shape {
    [batch].into_iter().chain(geometry.iter().map(|axis| axis.output_len)).chain([channels]).collect()
}

/// Requires the argument `x` to have a batch, one to three spatial dimensions and channels.
pub fn check_spatial_rank(name: &str, x: &Value) -> Result<()> {
    if (3..=5).contains(&x.rank()) {
        Ok(())
    } else {
        Err(create_argument_error(name, x, format_args!("rank 3, 4 or 5")))
    }
}

/// Views the channels-last `x` as `[images, height, width, channels]`. A 1-D input has a height of 1, and each plane
/// of a 3-D input is an image.
pub fn view_as_images(x: &Value) -> Result<Value> {
    match *x.shape() {
        [batch, width, channels] => x.reshape(&[batch, 1, width, channels]),
        [batch, depth, ref image @ .., channels] if image.len() == 2 => {
            x.reshape(&concat_dims(&[&[batch.saturating_mul(depth)], image, &[channels]]))
        }
        _ => Ok(x.clone()),
    }
}

impl WindowOptions {
    /// Returns the number of windows of `window_size` along each of the spatial `input_dims`.
    pub fn get_output_dims(&self, input_dims: &[usize], window_size: &[usize]) -> Result<Shape> {
        Ok(self.resolve(input_dims, window_size)?.iter().map(|axis| axis.output_len).collect())
    }

    /// Returns the window of `window_size` along each of the spatial `input_dims`, with its padding resolved.
    pub fn get_windows(&self, input_dims: &[usize], window_size: &[usize]) -> Result<Vec<WindowAxis>> {
        Ok(self.resolve(input_dims, window_size)?.iter().map(|axis| axis.window).collect())
    }

    /// Returns the geometry of a window of `window_size` over the channels-last `input_shape`.
    pub(super) fn get_geometry(&self, input_shape: &[usize], window_size: &[usize]) -> Result<Geometry> {
        self.resolve(&input_shape[1..input_shape.len() - 1], window_size)
    }

    /// Like [`WindowOptions::get_geometry`], and requires the channels-last `dy` to have the shape of the output.
    pub(super) fn get_gradient_geometry(
        &self,
        input_shape: &[usize],
        window_size: &[usize],
        dy: &Value,
        output_channels: usize,
    ) -> Result<Geometry> {
        let geometry = self.get_geometry(input_shape, window_size)?;
        let expected = get_output_shape(input_shape[0], &geometry, output_channels);
        if dy.shape() != &expected[..] {
            return Err(create_argument_error("dy", dy, format_args!("the channels-last shape {expected:?}")));
        }
        Ok(geometry)
    }

    fn resolve(&self, input_dims: &[usize], window_size: &[usize]) -> Result<Geometry> {
        let rank = input_dims.len();
        let check_entries = |name: &str, entries: &[usize]| {
            let is_valid = entries.len() == rank && entries.iter().all(|entry| (1..=MAX_SIZE).contains(entry));
            ensure!(is_valid, "expected {rank} positive {name}, got {entries:?}");
            Ok(())
        };
        check_entries("filter dimensions", window_size)?;
        for (name, entries) in [("strides", &self.strides), ("dilations", &self.dilations)] {
            if !entries.is_empty() {
                check_entries(name, entries)?;
            }
        }
        if let Padding::Explicit(paddings) = &self.padding {
            let is_valid = paddings.len() == rank && paddings.as_flattened().iter().all(|&amount| amount <= MAX_SIZE);
            ensure!(is_valid, "expected {rank} pairs of padding of at most {MAX_SIZE}, got {paddings:?}");
        }
        (0..rank).map(|axis| self.resolve_axis(axis, input_dims[axis], window_size[axis])).collect()
    }

    fn resolve_axis(&self, axis: usize, input_len: usize, size: usize) -> Result<AxisGeometry> {
        let [stride, dilation] =
            [&self.strides, &self.dilations].map(|entries| entries.get(axis).copied().unwrap_or(1));
        let window = WindowAxis { size, stride, dilation, pad: 0 };
        let (len, stride, span) = (input_len as i64, stride as i64, (size as i64 - 1) * dilation as i64 + 1);
        let count_windows = |[before, after]: [usize; 2]| {
            let rounding_bias = match self.rounding {
                Rounding::Floor => 0,
                Rounding::Round => stride / 2,
                Rounding::Ceil => stride - 1,
            };
            (before as i64, (len + before as i64 + after as i64 - span + stride + rounding_bias) / stride)
        };
        let (pad, output_len) = match &self.padding {
            Padding::Valid => count_windows([0, 0]),
            Padding::Explicit(paddings) => count_windows(paddings[axis]),
            Padding::Same | Padding::SameLower => {
                let output_len = input_len.div_ceil(window.stride) as i64;
                let total = ((output_len - 1) * stride + span - len).max(0);
                ((total + i64::from(self.padding == Padding::SameLower)) / 2, output_len)
            }
        };
        ensure!(output_len >= 0, "filter spans {span} positions, which exceeds a dimension of {len} and its padding");
        ensure!(
            (output_len * stride + span).max(pad) <= MAX_SIZE as i64,
            "the window extends past position {MAX_SIZE}"
        );
        Ok(AxisGeometry {
            window: WindowAxis { pad: pad as isize, ..window },
            input_len,
            output_len: output_len as usize,
        })
    }
}
