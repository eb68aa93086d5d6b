//! Executes the Fourier transforms and filter banks of signals whose complex numbers are pairs of floats.

use super::special_functions::{compute_inverse_real_fft, resize_last_axis};
use crate::executor::call::Call;
use crate::graph::SpectralOp;
use tenrec_core::{DType, Result, ensure, unsupported};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, StridedView};

pub fn execute_spectral_op(op: &SpectralOp, call: &Call<'_>) -> Result<Value> {
    match *op {
        SpectralOp::Dft { is_inverse, is_one_sided } => compute_dft(call, &call.tensor(0)?, is_inverse, is_one_sided),
        SpectralOp::Frames => extract_frames(call, &call.tensor(0)?),
        SpectralOp::MelFilters(dtype) => create_mel_filters(call, dtype),
    }
}

fn compute_dft(call: &Call<'_>, x: &Value, is_inverse: bool, is_one_sided: bool) -> Result<Value> {
    let axis = ops::resolve_axis(call.read_int(2, "axis")?, x.rank())?;
    let is_valid = axis + 1 < x.rank() && matches!(x.shape(), [.., 1 | 2]);
    ensure!(is_valid, "expected axis {axis} to precede a last dimension of 1 or 2, got {x:?}");
    if x.dtype().compute_dtype() != DType::Float32 {
        return Err(unsupported!("expected a float16 or float32 signal, got {x:?}"));
    }
    let default_len = if is_inverse && is_one_sided { 2 * x.shape()[axis].saturating_sub(1) } else { x.shape()[axis] };
    let len = if call.has_input(1) { call.read_size(1, "dft_length")? } else { default_len };
    let pairs = resize_last_axis(call, &ops::move_axis(call, &call.cast(x, DType::Float32)?, axis as i64, -2)?, 2)?;
    let signal = call.bitcast(&pairs, &pairs.shape()[..x.rank() - 1], DType::Complex64)?;
    let result = if is_inverse && is_one_sided {
        ops::expand_dims(&compute_inverse_real_fft(call, &signal, len)?, -1)?
    } else {
        let spectrum = ops::fft(call, &resize_last_axis(call, &signal, len)?, is_inverse)?;
        let spectrum = resize_last_axis(call, &spectrum, if is_one_sided { len / 2 + 1 } else { len })?;
        call.bitcast(&spectrum, &ops::concat_dims(&[spectrum.shape(), &[2]]), DType::Float32)?
    };
    call.cast(&ops::move_axis(call, &result, -2, axis as i64)?, x.dtype())
}

fn extract_frames(call: &Call<'_>, signal: &Value) -> Result<Value> {
    let signal = &if signal.rank() == 2 { ops::expand_dims(signal, -1)? } else { signal.clone() };
    let [_, sample_count, part_count] = ops::get_dims("signal", signal)?;
    let (step, len) = (call.read_size(1, "frame_step")?, call.read_size(2, "frame_length")?);
    let is_valid = step > 0 && (1..=sample_count).contains(&len);
    ensure!(is_valid, "expected a positive frame_step and a frame_length in [1, {sample_count}], got {step} and {len}");
    let frames = StridedView::new(signal.shape()).slice(1, 0, (sample_count - len) / step + 1, step as isize);
    frames.insert_axis(2, len, part_count as isize).apply(call, signal)
}

fn create_mel_filters(call: &Call<'_>, dtype: DType) -> Result<Value> {
    ensure!(dtype.is_real(), "expected a real output dtype, got {dtype}");
    let (mel_count, dft_len) = (call.read_size(0, "num_mel_bins")?, call.read_size(1, "dft_length")?);
    let sample_rate = call.read_float(2, "sample_rate")?;
    let edges = [call.read_float(3, "lower_edge_hertz")?, call.read_float(4, "upper_edge_hertz")?];
    let [min_mel, max_mel] = edges.map(|hertz| 2595.0 * (1.0 + hertz / 700.0).log10());
    let get_corner_bin = |corner: usize| {
        let mel = min_mel + corner as f64 * (max_mel - min_mel) / (mel_count + 2) as f64;
        ((dft_len + 1) as f64 * 700.0 * (10f64.powf(mel / 2595.0) - 1.0) / sample_rate).floor()
    };
    ops::generate(call, &[dft_len / 2 + 1, mel_count], dtype, &mut |index| {
        let (bin, [start, peak, end]) =
            ((index / mel_count) as f64, [0, 1, 2].map(|i| get_corner_bin(index % mel_count + i)));
        let weight = if bin < peak { (bin - start) / (peak - start) } else { (end - bin) / (end - peak) };
        if bin == peak { 1.0 } else { weight.max(0.0) }.into()
    })
}
