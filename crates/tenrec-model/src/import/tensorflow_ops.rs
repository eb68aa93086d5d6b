//! Expands the TensorFlow ops that other formats have too, and that are not a single operator.

use super::attributes::AttributeReader;
use crate::graph::{AudioOp, ImageOp, IndexOp, MathOp, NodeEmitter, SelectionOp, ValueId};
use std::f64::consts::TAU;
use tenrec_core::{DType, Result, ensure};
use tenrec_engine::GraphBuilder;
use tenrec_ops::{BinaryOp, Reduction, SearchSide, UnaryOp, WindowOptions};

pub fn emit_bitwise_xor(graph: &NodeEmitter<'_>, [a, b]: [ValueId; 2]) -> ValueId {
    graph.binary(BinaryOp::Sub, graph.binary(BinaryOp::BitwiseOr, a, b), graph.binary(BinaryOp::BitwiseAnd, a, b))
}

/// Applies `op` with a power of 2, in two halves so that neither overflows. TensorFlow clamps the number of bits.
pub fn emit_shift(graph: &NodeEmitter<'_>, op: BinaryOp, [x, bit_count]: [ValueId; 2], dtype: DType) -> ValueId {
    let bit_count = graph.clip(bit_count, 0.0, (8 * dtype.size_bytes() - 1) as f64);
    let half = graph.binary_scalar(BinaryOp::FloorDiv, bit_count, 2);
    let shift = |x, exponent| graph.binary(op, x, graph.binary(BinaryOp::Pow, graph.scalar_like(2, x), exponent));
    shift(shift(x, half), graph.binary(BinaryOp::Sub, bit_count, half))
}

/// Emits one more than the greatest of `ids`, or 0 if there are none.
pub fn emit_segment_count(graph: &NodeEmitter<'_>, ids: ValueId) -> ValueId {
    let max_id = graph.reduce(Reduction::Max, graph.flatten(ids), &[0], false);
    graph.binary_scalar(BinaryOp::Add, graph.binary_scalar(BinaryOp::Maximum, max_id, -1), 1)
}

/// Emits the bucket of each element of `x` among the attribute `boundaries`.
/// TensorFlow compares any `dtype` but float64 with the boundaries in float32, and puts NaN in the last bucket.
pub fn emit_buckets(
    graph: &NodeEmitter<'_>,
    builder: &GraphBuilder,
    attributes: &AttributeReader<'_>,
    x: ValueId,
    dtype: DType,
) -> Result<ValueId> {
    let boundaries = attributes.get_or::<Vec<f64>>("boundaries", Vec::new())?;
    if !boundaries.is_sorted() {
        return Err(attributes.create_invalid_error("boundaries", "ascending numbers"));
    }
    let dtype = if dtype == DType::Float64 { DType::Float64 } else { DType::Float32 };
    let sorted = tenrec_ops::generate(builder, &[1, boundaries.len()], dtype, &mut |index| boundaries[index].into())?;
    let values = graph.expand_dims(graph.flatten(graph.cast(x, dtype)), 0);
    let buckets = graph.emit(IndexOp::SearchSorted(SearchSide::Right), &[graph.constant(&sorted), values]);
    let buckets =
        graph.select(graph.unary(UnaryOp::IsNan, values), graph.scalar_like(boundaries.len(), buckets), buckets);
    Ok(graph.reshape(buckets, graph.slice_shape(x, 0, None)))
}

/// Transforms the negative `axis` of the complex `x`, after resizing it to `len` if that is given.
pub fn emit_axis_transform(
    graph: &NodeEmitter<'_>,
    x: ValueId,
    axis: i64,
    len: Option<ValueId>,
    is_inverse: bool,
) -> ValueId {
    let x = graph.move_axis(x, axis, -1);
    let x = len.map_or(x, |len| graph.emit(SelectionOp::ResizeLastAxis, &[x, len]));
    graph.move_axis(graph.emit(MathOp::Fft { is_inverse }, &[x]), -1, axis)
}

/// Transforms the last `rank` axes of `x` with the lengths `lens`. The last axis is real on one side.
pub fn emit_real_transform(graph: &NodeEmitter<'_>, [x, lens]: [ValueId; 2], rank: i64, is_inverse: bool) -> ValueId {
    let get_len = |axis| graph.gather(lens, graph.ints(&[rank + axis]), 0);
    let transform_last = |x| graph.emit(MathOp::RealFft { is_inverse }, &[x, get_len(-1)]);
    let transform_others =
        |x| (-rank..-1).fold(x, |x, axis| emit_axis_transform(graph, x, axis, Some(get_len(axis)), is_inverse));
    if is_inverse { transform_last(transform_others(x)) } else { transform_others(transform_last(x)) }
}

/// Transforms each frame of each channel, after a periodic Hann window and zero padding to a power of 2.
pub fn emit_spectrogram(
    graph: &NodeEmitter<'_>,
    builder: &GraphBuilder,
    attributes: &AttributeReader<'_>,
    audio: ValueId,
) -> Result<ValueId> {
    let window_len = attributes.get_positive("window_size")?;
    let options = WindowOptions { strides: [attributes.get_positive("stride")?].into(), ..Default::default() };
    let signals = graph.expand_dims(graph.move_axis(audio, 1, 0), -1);
    let frames = graph.emit(ImageOp::ExtractPatches { size: [window_len].into(), options }, &[signals]);
    let window = tenrec_ops::generate(builder, &[window_len], DType::Float32, &mut |index| {
        (0.5 - 0.5 * (TAU * index as f64 / window_len as f64).cos()).into()
    })?;
    let fft_len = graph.ints(&[window_len.next_power_of_two() as i64]);
    let spectra =
        graph.emit(MathOp::RealFft { is_inverse: false }, &[graph.mul(frames, graph.constant(&window)), fft_len]);
    let magnitudes = graph.unary(UnaryOp::Abs, spectra);
    Ok(if attributes.get_flag("magnitude_squared")? { graph.unary(UnaryOp::Square, magnitudes) } else { magnitudes })
}

pub fn read_mfcc(attributes: &AttributeReader<'_>) -> Result<AudioOp> {
    let (lowest, highest) =
        (attributes.get_or("lower_frequency_limit", 20.0)?, attributes.get_or("upper_frequency_limit", 4000.0)?);
    let (band_count, coefficient_count) =
        (attributes.get_or("filterbank_channel_count", 40)?, attributes.get_or("dct_coefficient_count", 13)?);
    ensure!((0.0..highest).contains(&lowest), "expected lower_frequency_limit in [0, {highest}), got {lowest}");
    ensure!(
        (1..=band_count).contains(&coefficient_count),
        "expected dct_coefficient_count in [1, {band_count}], got {coefficient_count}"
    );
    Ok(AudioOp::Mfcc { frequency_range: [lowest, highest], band_count, coefficient_count })
}
