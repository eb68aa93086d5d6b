//! Executes the operators that resample and tile images.
//!
//! A resize is separable. For each axis, the host computes the *taps* of each output index, which are input indices
//! with weights. The device gathers, multiplies and sums them.

mod taps;

use crate::executor::call::Call;
use crate::graph::ImageOp;
use taps::{Taps, compute_area_taps, compute_bicubic_taps, compute_kernel_taps, get_axis_scale};
use tenrec_core::{DType, Result, ensure, invalid, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Reduction, StridedView, WindowOptions};

pub fn execute_image_op(op: &ImageOp, call: &Call<'_>) -> Result<Value> {
    match *op {
        ImageOp::ResizeBicubic { aligns_corners, has_half_pixel_centers } => resize_images(call, &|_, lens, index| {
            compute_bicubic_taps(index, get_axis_scale(lens, aligns_corners), lens[0], has_half_pixel_centers)
        }),
        ImageOp::ResizeArea { aligns_corners } => resize_images(call, &|_, lens, index| {
            compute_area_taps(index, get_axis_scale(lens, aligns_corners), lens[0])
        }),
        ImageOp::ScaleAndTranslate { kernel, antialiases } => {
            let (scales, translations) = (read_float_pair(call, 2, "scale")?, read_float_pair(call, 3, "translation")?);
            ensure!(scales.iter().all(|&scale| scale > 0.0), "expected a positive scale, got {scales:?}");
            resize_images(call, &|axis, [input_len, _], index| {
                let inverse_scale = 1.0 / scales[axis];
                let center = (index as f32 + 0.5) * inverse_scale - inverse_scale * translations[axis];
                compute_kernel_taps(kernel, center, if antialiases { inverse_scale.max(1.0) } else { 1.0 }, input_len)
            })
        }
        ImageOp::ExtractPatches { ref size, ref options } => extract_patches(call, &call.tensor(0)?, size, options),
    }
}

fn read_float_pair(call: &Call<'_>, index: usize, name: &str) -> Result<[f32; 2]> {
    match call.read_scalars(index, name)?[..] {
        [y, x] => Ok([y, x].map(|scalar| scalar.to_f64() as f32)),
        ref scalars => Err(invalid!("expected 2 elements for {name}, got {}", scalars.len())),
    }
}

/// Resizes input 0 to the size in input 1. `get_taps` takes 0 for the height or 1 for the width, the input and output
/// lengths of that axis, and an output index.
fn resize_images(call: &Call<'_>, get_taps: &dyn Fn(usize, [usize; 2], usize) -> Taps) -> Result<Value> {
    let (images, size) = (call.tensor(0)?, call.read_image_size(1, "size")?);
    let [batch, height, width, channels] = ops::get_dims("images", &images)?;
    ops::check_real("images", &images)?;
    ensure!(!size.contains(&0) && height * width > 0, "cannot resize {images:?} to {size:?}: both must have pixels");
    shape::checked_size(&[batch, size[0], size[1], channels])?;
    [0, 1].into_iter().try_fold(call.cast(&images, DType::Float32)?, |images, axis| {
        let (lens, mut taps) = ([images.shape()[axis + 1], size[axis]], ops::try_with_capacity(size[axis])?);
        taps.extend((0..size[axis]).map(|index| get_taps(axis, lens, index)));
        apply_taps(call, &images, axis + 1, &taps)
    })
}

/// Returns the float32 `x` with one index of `axis` for each of `taps`: the weighted sum of those slices.
fn apply_taps(graph: &GraphBuilder, x: &Value, axis: usize, taps: &[Taps]) -> Result<Value> {
    let ([outer, input_len, inner], output_len) = (shape::split_at_axis(x.shape(), axis), taps.len());
    let tap_count = taps.iter().map(Vec::len).fold(1, usize::max);
    // The padding has an index that is out of range, for which the gather returns zeros.
    let get_tap = |index: usize| taps[index % output_len].get(index / output_len).copied().unwrap_or((input_len, 0.0));
    let indices =
        ops::generate(graph, &[1, tap_count * output_len], DType::Int32, &mut |index| get_tap(index).0.into())?;
    let weights =
        ops::generate(graph, &[tap_count, output_len, 1], DType::Float32, &mut |index| get_tap(index).1.into())?;
    let samples = graph.gather(&x.reshape(&[1, outer, input_len, inner])?, &indices)?;
    let terms = ops::mul(graph, &samples.reshape(&[outer, tap_count, output_len, inner])?, &weights)?;
    let shape = ops::concat_dims(&[&x.shape()[..axis], &[output_len], &x.shape()[axis + 1..]]);
    ops::reduce(graph, Reduction::Sum, &terms, &[1], false)?.reshape(&shape)
}

fn extract_patches(graph: &GraphBuilder, x: &Value, size: &[usize], options: &WindowOptions) -> Result<Value> {
    let spatial_rank = size.len();
    ops::check_rank("images", x, spatial_rank + 2)?;
    let output_dims = options.get_output_dims(&x.shape()[1..=spatial_rank], size)?;
    let get_step = |steps: &[usize], axis: usize| steps.get(axis).copied().unwrap_or(1);
    // TensorFlow's SAME padding is what the windows need beyond the input, and with VALID padding they need none.
    let mut paddings = vec![[0; 2]; x.rank()];
    for axis in 0..spatial_rank {
        let window_span = (size[axis] - 1) * get_step(&options.dilations, axis) + 1;
        let end =
            output_dims[axis].checked_sub(1).map_or(0, |last| last * get_step(&options.strides, axis) + window_span);
        let total = end.saturating_sub(x.shape()[axis + 1]);
        paddings[axis + 1] = [total / 2, total - total / 2];
    }
    let padded = ops::pad(graph, x, &paddings, 0.into())?;
    let (strides, mut view) = (shape::strides(padded.shape()), StridedView::new(padded.shape()));
    for axis in 0..spatial_rank {
        let tap_stride = strides[axis + 1].wrapping_mul(get_step(&options.dilations, axis)) as isize;
        view = view.slice(axis + 1, 0, output_dims[axis], get_step(&options.strides, axis) as isize);
        view = view.insert_axis(spatial_rank + 1 + axis, size[axis], tap_stride);
    }
    let patch_size = shape::size(size).saturating_mul(x.shape()[spatial_rank + 1]);
    view.apply(graph, &padded)?.reshape(&ops::concat_dims(&[&x.shape()[..1], &output_dims, &[patch_size]]))
}
