//! Host functions that visit each 2-D window of channels-last images, such as to find the position of its maximum.

use super::geometry::{AxisGeometry, decode_window, get_output_shape};
use crate::gather::gather_unchecked;
use crate::host::{HostCall, HostNumber, Unaligned, decode_dtype, dispatch_dtype, encode_dtype, try_repeat};
use tenrec_core::{DType, HostArgs, HostFn, Result};
use tenrec_engine::{GraphBuilder, Value};

/// The index in [`HostArgs::params`] of the first parameter after the two axes of the window.
const FIRST_EXTRA_PARAM: usize = 8;

/// The tensor that a flat index refers to.
#[derive(Clone, Copy, PartialEq)]
pub enum IndexSpace {
    /// All images.
    Batch,
    /// One image.
    Image,
    /// The filter.
    Filter,
}

/// Returns the flat index of the first maximum of `images`, plus `filter` if there is one, in each window and channel.
/// NaN is ignored, and the index is -1 for a window that lies entirely in the padding.
pub fn find_window_maxima(
    graph: &GraphBuilder,
    images: &Value,
    filter: Option<&Value>,
    geometry: &[AxisGeometry],
    index_space: IndexSpace,
) -> Result<Value> {
    let (inputs, params) =
        (Vec::from_iter([images].into_iter().chain(filter)), [encode_dtype(images), f64::from(index_space as u8)]);
    defer_over_windows(graph, &WINDOW_ARGMAX, &params, &inputs, geometry, DType::Int32)
}

/// Returns the element of `source` at each of the flat `indices` that [`find_window_maxima`] returned.
pub fn gather_flat(graph: &GraphBuilder, source: &Value, indices: &Value) -> Result<Value> {
    gather_unchecked(graph, &source.reshape(&[source.size()])?, 0, indices)?.reshape(indices.shape())
}

/// Adds a call of `function`, which uses [`for_each_window`] on the first of `inputs`, with a result of `dtype`.
pub fn defer_over_windows(
    graph: &GraphBuilder,
    function: &'static HostFn,
    extra_params: &[f64],
    inputs: &[&Value],
    geometry: &[AxisGeometry],
    dtype: DType,
) -> Result<Value> {
    let params = &[&geometry[0].encode_window()[..], &geometry[1].encode_window(), extra_params].concat();
    let shape = &get_output_shape(inputs[0].shape()[0], geometry, inputs[0].shape()[3]);
    let operations_per_element =
        geometry.iter().fold(2usize, |count, axis| count.saturating_mul(axis.window.size.min(axis.input_len)));
    HostCall { function, params, shape, dtype, parallel_rank: 2, operations_per_element }.defer(graph, inputs)
}

/// A filter tap that lies inside the image, as the flat index of its first channel in each [`IndexSpace`].
pub struct TapOffsets {
    pub batch: usize,
    pub image: usize,
    pub filter: usize,
}

/// A function of the channels of one output pixel and the taps of its window.
type VisitWindow<'a> = &'a mut dyn FnMut(&mut [u32], &mut dyn Iterator<Item = TapOffsets>);

/// Calls `visit` for each pixel of `result`.
pub fn for_each_window(args: &HostArgs<'_>, result: &mut [u32], visit: VisitWindow<'_>) {
    let (y_window, x_window) = (decode_window(args.params), decode_window(&args.params[4..]));
    let (height, width, channels) = (args.shapes[0][1], args.shapes[0][2], args.shape[3]);
    for (row, pixels) in args.rows.clone().zip(result.chunks_exact_mut(args.shape[2] * channels)) {
        let (image_offset, y) = (row / args.shape[1] * height * width * channels, row % args.shape[1]);
        for (x, pixel) in pixels.chunks_exact_mut(channels).enumerate() {
            let get_offsets = |y_tap: usize, x_tap: usize| {
                let (input_y, input_x) = (y_window.get_input_position(y, y_tap), x_window.get_input_position(x, x_tap));
                let image = (input_y as usize * width + input_x as usize) * channels;
                let filter = y_tap.wrapping_mul(x_window.size).wrapping_add(x_tap).wrapping_mul(channels);
                TapOffsets { batch: image_offset + image, image, filter }
            };
            let list_row_taps = |y_tap| x_window.get_valid_taps(x, width).map(move |x_tap| get_offsets(y_tap, x_tap));
            visit(pixel, &mut y_window.get_valid_taps(y, height).flat_map(list_row_taps));
        }
    }
}

static WINDOW_ARGMAX: HostFn = HostFn {
    name: "WindowArgMax",
    run: |args, result| dispatch_dtype!(decode_dtype(args.params[FIRST_EXTRA_PARAM]), run_window_argmax(args, result)),
};

fn run_window_argmax<T: HostNumber>(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    const NO_INDEX: u32 = u32::MAX;
    let (images, channels) = (args.input::<Unaligned<T>>(0), args.shape[3]);
    let index_space = args.params[FIRST_EXTRA_PARAM + 1] as usize;
    let (mut maxima, zeros) = (try_repeat(T::LOWEST, channels)?, try_repeat(Unaligned(T::zeroed()), channels)?);
    for_each_window(args, result, &mut |indices, taps| {
        maxima.fill(T::LOWEST);
        indices.fill(NO_INDEX);
        for tap in taps {
            let weights = if args.inputs.len() > 1 { &args.input(1)[tap.filter..] } else { &zeros[..] };
            let tap_offset = [tap.batch, tap.image, tap.filter][index_space] as u32;
            let candidates =
                images[tap.batch..].iter().zip(weights).map(|(&Unaligned(x), &Unaligned(weight))| x.add(weight));
            for (channel, ((index, max), candidate)) in indices.iter_mut().zip(&mut maxima).zip(candidates).enumerate()
            {
                let is_greater = candidate > *max;
                *index = if is_greater | (*index == NO_INDEX) { tap_offset + channel as u32 } else { *index };
                *max = if is_greater { candidate } else { *max };
            }
        }
    });
    Ok(())
}
