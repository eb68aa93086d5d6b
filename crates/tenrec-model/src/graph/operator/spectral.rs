//! Operators on signals whose complex numbers are pairs of floats.

use std::ops::Range;
use tenrec_core::DType;

/// An operator on a signal whose last dimension is 1 for real elements, or 2 for real and imaginary parts.
#[derive(Clone, Debug)]
pub enum SpectralOp {
    /// `(signal, length?, axis)`: the discrete Fourier transform. With `is_one_sided`, the spectrum has only the
    /// non-negative frequencies, and the result of the inverse is real.
    Dft { is_inverse: bool, is_one_sided: bool },
    /// `(signal, step, length)`: the `[batch, frames, length, parts]` windows of `[batch, samples, parts]`.
    Frames,
    /// `(mel_count, dft_length, sample_rate, min_hertz, max_hertz)`: the `[frequencies, mel_count]` triangular filters,
    /// whose corners are rounded down to frequency bins.
    MelFilters(DType),
}

impl SpectralOp {
    pub(super) fn host_input_range(&self) -> Range<usize> {
        if matches!(self, SpectralOp::MelFilters(_)) { 0..5 } else { 1..3 }
    }
}
