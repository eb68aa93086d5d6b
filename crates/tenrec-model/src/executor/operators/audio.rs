//! Executes the operators that decode audio and compute speech features.

use super::host_data::read_string;
use crate::executor::call::Call;
use crate::executor::value::{RuntimeValues, wrap_tensors};
use crate::graph::AudioOp;
use std::f64::consts::PI;
use tenrec_core::{DType, Result, ensure, invalid};
use tenrec_engine::Value;
use tenrec_ops::{self as ops, BinaryOp, UnaryOp};

/// The format tag of integer PCM in a WAV file.
const PCM_FORMAT: u16 = 1;
/// The minimum energy of a mel band, which keeps its logarithm finite.
const MIN_BAND_ENERGY: f64 = 1e-12;

pub fn execute_audio_op(op: &AudioOp, call: &Call<'_>) -> Result<RuntimeValues> {
    Ok(match *op {
        AudioOp::DecodeWav { channel_count, sample_count } => {
            wrap_tensors(decode_wav(call, channel_count, sample_count)?)
        }
        AudioOp::Mfcc { frequency_range, band_count, coefficient_count } => {
            let energies = compute_band_energies(call, frequency_range, band_count)?;
            wrap_tensors([compute_cepstrum(call, &energies, band_count, coefficient_count)?])
        }
    })
}

/// Returns the body of the first chunk named `id` in the RIFF `file`.
fn find_chunk<'a>(file: &'a [u8], id: &str) -> Result<&'a [u8]> {
    let is_wav = file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE");
    ensure!(is_wav, "expected contents to be a WAV file");
    let mut rest = &file[12..];
    while let Some((&[ref name @ .., a, b, c, d], tail)) = rest.split_first_chunk::<8>() {
        let size_bytes = u32::from_le_bytes([a, b, c, d]) as usize;
        let Some(body) = tail.get(..size_bytes) else { break };
        if name == id.as_bytes() {
            return Ok(body);
        }
        // A chunk is padded to an even size.
        rest = tail.get(size_bytes.next_multiple_of(2)..).unwrap_or_default();
    }
    Err(invalid!("the WAV file has no complete {id:?} chunk"))
}

fn decode_wav(call: &Call<'_>, channel_count: Option<usize>, sample_count: Option<usize>) -> Result<[Value; 2]> {
    let file = read_string(call, 0, "contents")?;
    let fields =
        Vec::from_iter(find_chunk(&file, "fmt ")?.as_chunks().0.iter().take(8).copied().map(u16::from_le_bytes));
    let [PCM_FORMAT, stored_channel_count @ 1..=u16::MAX, rate_low, rate_high, _, _, _, 16] = fields[..] else {
        return Err(invalid!("expected a WAV file of 16-bit PCM samples in one or more channels"));
    };
    let (samples, stored_channel_count) = (find_chunk(&file, "data")?.as_chunks().0, usize::from(stored_channel_count));
    let stored_sample_count = samples.len() / stored_channel_count;
    let shape = [sample_count.unwrap_or(stored_sample_count), channel_count.unwrap_or(stored_channel_count)];
    let audio = ops::generate(call, &shape, DType::Float32, &mut |index| {
        let (sample, channel) = (index / shape[1], (index % shape[1]).min(stored_channel_count - 1));
        let bytes =
            if sample < stored_sample_count { samples[sample * stored_channel_count + channel] } else { [0; 2] };
        (f32::from(i16::from_le_bytes(bytes)) / 32768.0).into()
    })?;
    Ok([audio, call.int(i32::from(rate_high) << 16 | i32::from(rate_low))?])
}

/// Converts `frequency` from hertz to the mel scale.
fn convert_to_mel(frequency: f64) -> f64 {
    1127.0 * (frequency / 700.0).ln_1p()
}

/// Returns the weighted sum of the magnitudes of the frequency bins in each of `band_count` bands.
fn compute_band_energies(call: &Call<'_>, [lowest, highest]: [f64; 2], band_count: usize) -> Result<Value> {
    let (powers, sample_rate) = (call.tensor(0)?, call.read_size(1, "sample_rate")?);
    let [_, _, bin_count] = ops::get_dims("spectrogram", &powers)?;
    ensure!(
        bin_count > 1 && sample_rate > 0,
        "expected 2 or more bins and a positive sample_rate, got {bin_count} and {sample_rate}"
    );
    let bin_width = 0.5 * sample_rate as f64 / (bin_count - 1) as f64;
    let used_bins = (1.5 + lowest / bin_width) as usize..=(highest / bin_width) as usize;
    ensure!(
        *used_bins.end() < bin_count,
        "expected upper_frequency_limit to be at most half of {sample_rate}, got {highest}"
    );
    let band_spacing = (convert_to_mel(highest) - convert_to_mel(lowest)) / (band_count + 1) as f64;
    let weights = ops::generate(call, &[bin_count, band_count], DType::Float32, &mut |index| {
        let (bin, band) = (index / band_count, index % band_count);
        // The center of `band` is at the position `band + 1`.
        let position = (convert_to_mel(bin as f64 * bin_width) - convert_to_mel(lowest)) / band_spacing;
        let weight = (1.0 - (position - (band + 1) as f64).abs()).max(0.0);
        (if used_bins.contains(&bin) { weight } else { 0.0 }).into()
    })?;
    ops::matmul(call, &ops::unary(call, UnaryOp::Sqrt, &powers)?, &weights, [false; 2])
}

/// Returns the first `coefficient_count` terms of the DCT-II of the logarithms of `energies`.
fn compute_cepstrum(call: &Call<'_>, energies: &Value, band_count: usize, coefficient_count: usize) -> Result<Value> {
    let basis = ops::generate(call, &[band_count, coefficient_count], DType::Float32, &mut |index| {
        let (band, coefficient) = ((index / coefficient_count) as f64, (index % coefficient_count) as f64);
        ((2.0 / band_count as f64).sqrt() * (PI * coefficient * (band + 0.5) / band_count as f64).cos()).into()
    })?;
    let floored = ops::binary_with_scalar(call, BinaryOp::Maximum, energies, MIN_BAND_ENERGY)?;
    ops::matmul(call, &ops::unary(call, UnaryOp::Log, &floored)?, &basis, [false; 2])
}
