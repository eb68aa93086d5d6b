//! Pools bilinear samples of boxes in channels-first images, on the host.

use crate::executor::call::Call;
use crate::graph::RoiAlignOptions;
use tenrec_core::{DType, HostArgs, HostFn, Result, ensure, unsupported};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, HostCall};

/// The maximum number of samples along one side of a bin, which bounds the work for an oversized box.
const MAX_SAMPLE_COUNT: usize = 1 << 12;

static ROI_ALIGN: HostFn = HostFn { name: "RoiAlign", run: run_roi_align };

pub fn compute_roi_align(call: &Call<'_>, options: &RoiAlignOptions) -> Result<Value> {
    let (images, boxes, indices) = (call.tensor(0)?, call.tensor(1)?, call.tensor(2)?);
    let ([batch, channels, height, width], [box_count]) =
        (ops::get_dims("x", &images)?, ops::get_dims("batch_indices", &indices)?);
    ops::check_shape("rois", &boxes, &[box_count, 4])?;
    ensure!(height > 0 && width > 0, "expected images with pixels, got {images:?}");
    if images.dtype().compute_dtype() != DType::Float32 {
        return Err(unsupported!("expected float16 or float32 images, got {images:?}"));
    }
    let indices = ops::saturate_to_int32(call, "batch_indices", &indices)?;
    let indices = call.flatten_checked_indices(&indices, &[[0, batch as i32 - 1]], "RoiAlign", "batch_indices")?;
    let RoiAlignOptions { size: [rows, columns], sample_count, scale, has_half_pixel_centers, is_max } = *options;
    let params = &[sample_count as f64, scale, has_half_pixel_centers.into(), is_max.into()];
    let (shape, dtype) = (&[box_count, channels, rows, columns], images.dtype());
    HostCall { function: &ROI_ALIGN, params, shape, dtype, parallel_rank: 1, operations_per_element: 50 }
        .defer(call, &[&images, &call.cast(&boxes, DType::Float32)?, &indices])
}

/// Returns the two pixels and weights of each sample of each of `bin_count` bins of `start..end`, on an axis of `len`.
fn list_samples(args: &HostArgs<'_>, bounds: [f32; 2], bin_count: usize, len: usize) -> Result<Vec<Vec<(usize, f32)>>> {
    let (declared_count, scale, has_half_pixel_centers) =
        (args.params[0] as usize, args.params[1] as f32, args.params[2] != 0.0);
    let [start, end] = bounds.map(|bound| bound * scale - if has_half_pixel_centers { 0.5 } else { 0.0 });
    let bin_len = if has_half_pixel_centers { end - start } else { (end - start).max(1.0) } / bin_count as f32;
    let count = if declared_count > 0 { declared_count } else { bin_len.ceil() as usize };
    ensure!(count <= MAX_SAMPLE_COUNT, "a bin of {count} samples exceeds the limit of {MAX_SAMPLE_COUNT}");
    let find_taps = |position: f32| {
        let coverage = f32::from((-1.0..=len as f32).contains(&position));
        let position = position.max(0.0).min(len as f32 - 1.0);
        let first = (position as usize).min(len - 1);
        [(first, coverage * (1.0 - position.fract())), ((first + 1).min(len - 1), coverage * position.fract())]
    };
    let list_bin = |bin: usize| {
        let positions =
            (0..count).map(|sample| start + bin as f32 * bin_len + (sample as f32 + 0.5) * bin_len / count as f32);
        positions.flat_map(find_taps).collect()
    };
    Ok((0..bin_count).map(list_bin).collect())
}

/// `args.params` has the fields of [`RoiAlignOptions`] after `size`.
fn run_roi_align(args: &HostArgs<'_>, output: &mut [u32]) -> Result<()> {
    let ([channels, height, width], is_max) = ([1, 2, 3].map(|axis| args.shapes[0][axis]), args.params[3] != 0.0);
    let mut output = output.iter_mut();
    for index in args.rows.clone() {
        let [left, top, right, bottom] = args.input::<[f32; 4]>(1)[index];
        let y_bins = list_samples(args, [top, bottom], args.shape[2], height)?;
        let x_bins = list_samples(args, [left, right], args.shape[3], width)?;
        let planes = args.input::<f32>(0).chunks(height * width).skip(args.input::<u32>(2)[index] as usize * channels);
        for plane in planes.take(channels) {
            let bins = y_bins.iter().flat_map(|y_taps| x_bins.iter().map(move |x_taps| (y_taps, x_taps)));
            for ((y_taps, x_taps), result) in bins.zip(&mut output) {
                let weigh_row = |&(y, y_weight): &(usize, f32)| {
                    x_taps.iter().map(move |&(x, weight)| y_weight * weight * plane[y * width + x])
                };
                let (terms, sample_count) =
                    (y_taps.iter().flat_map(weigh_row), (y_taps.len() * x_taps.len() / 4).max(1));
                let pooled = if is_max {
                    terms.reduce(f32::max).unwrap_or(0.0)
                } else {
                    terms.sum::<f32>() / sample_count as f32
                };
                *result = pooled.to_bits();
            }
        }
    }
    Ok(())
}
