//! Operators that decode audio and compute speech features, as TensorFlow's audio ops define them.

/// An operator on float32 audio of shape `[samples, channels]`, or on its spectrogram.
#[derive(Clone, Debug)]
pub enum AudioOp {
    /// `(contents)`: decodes a 16-bit PCM WAV file to samples in `[-1, 1)`, and also returns the int32 sample rate in
    /// hertz. A `channel_count` above the file's repeats its last channel, and a `sample_count` above it appends zeros.
    DecodeWav { channel_count: Option<usize>, sample_count: Option<usize> },
    /// `(power_spectrogram, sample_rate)`: replaces the frequency bins, in the last axis, with `coefficient_count`
    /// mel-frequency cepstral coefficients of `band_count` triangular bands that span `frequency_range` in hertz.
    Mfcc { frequency_range: [f64; 2], band_count: usize, coefficient_count: usize },
}
