//! Resizing and its gradient.

use crate::checks::{check_rank, check_real, check_shape, check_single_precision, get_dims};
use crate::host::try_with_capacity;
use crate::separable_grad::{GradientTerm, accumulate_terms, backpropagate_axis};
use tenrec_core::{HostArgs, HostFn, Resize, Result};
use tenrec_engine::{GraphBuilder, Value};

/// Resamples `images` to `[height, width]`. Bilinear interpolation takes float16 and float32, and nearest-neighbor
/// interpolation takes any real dtype.
pub fn resize(graph: &GraphBuilder, images: &Value, size: [usize; 2], options: Resize) -> Result<Value> {
    check_rank("images", images, 4)?;
    if options.bilinear { check_single_precision("images", images) } else { check_real("images", images) }?;
    graph.resize(options, images, size)
}

/// Returns the gradient of [`resize`] with respect to its input of `input_shape`, from the result's gradient `dy`.
pub fn resize_grad(graph: &GraphBuilder, input_shape: [usize; 4], dy: &Value, options: Resize) -> Result<Value> {
    let ([batch, height, width, channels], [_, output_height, output_width, _]) = (input_shape, get_dims("dy", dy)?);
    check_shape("dy", dy, &[batch, output_height, output_width, channels])?;
    let params = [options.bilinear, options.align_corners, options.half_pixel_centers].map(f64::from);
    // The height goes first: its inner loops are long, and after an upscale it shrinks the work of the width.
    let rows = backpropagate_axis(graph, &RESIZE_GRAD, &params, dy, 1, height)?;
    backpropagate_axis(graph, &RESIZE_GRAD, &params, &rows, 2, width)
}

/// The GPU backend has a shader for this name, with the same inputs and parameters.
static RESIZE_GRAD: HostFn = HostFn { name: "tenrec::ResizeGrad", run: run_resize_grad };

fn run_resize_grad(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let [bilinear, align_corners, half_pixel_centers] = [0, 1, 2].map(|index| args.params[index] != 0.0);
    let (options, output_len) = (Resize { bilinear, align_corners, half_pixel_centers }, args.shapes[0][1]);
    let mut terms = try_with_capacity(2 * output_len)?;
    for source in 0..output_len {
        let ([first, second], weight) = options.get_sample(source, args.shape[1], output_len);
        let samples = [(first, 1.0 - weight), (second, weight)].into_iter().take(1 + usize::from(bilinear));
        terms.extend(samples.map(|(target, weight)| GradientTerm { source, targets: target..target + 1, weight }));
    }
    accumulate_terms(args, result, &terms);
    Ok(())
}
