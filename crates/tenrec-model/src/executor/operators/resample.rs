//! Resizes any axes of a tensor, one at a time, from a table of source indices and weights for each.

use super::layout::{gather_at_computed_indices, reshape_to_axis};
use super::quantization::round_and_saturate;
use crate::executor::call::Call;
use crate::graph::{AspectRatioPolicy, CoordinateMode, NearestRounding, ResampleOptions, SampleKernel};
use tenrec_core::{DType, Resize, Result, Shape, ensure, shape};
use tenrec_engine::{GraphBuilder, Value};
use tenrec_ops::{self as ops, Reduction};

/// With more taps than this, one gather and a reduction replace a gather for each tap.
const MAX_UNROLLED_TAPS: usize = 4;

/// The geometry of one resized axis. Positions are computed in float32, as ONNX Runtime does, so that nearest-neighbor
/// sampling rounds alike.
struct ResizedAxis {
    axis: usize,
    input_len: usize,
    output_len: usize,
    scale: f32,
    /// The output length before it is rounded to an integer.
    exact_len: f32,
    /// The start and the end for [`CoordinateMode::Region`], as fractions of the input.
    region: [f32; 2],
}

impl ResizedAxis {
    /// Returns the input position of the output `index`.
    fn get_position(&self, index: usize, mode: CoordinateMode) -> f32 {
        let (index, last, [start, end]) = (index as f32, self.input_len as f32 - 1.0, self.region);
        let (half_pixel, last_output) = ((index + 0.5) / self.scale - 0.5, self.output_len as f32 - 1.0);
        match mode {
            CoordinateMode::HalfPixelOrZero | CoordinateMode::AlignCorners if self.output_len == 1 => 0.0,
            CoordinateMode::HalfPixel | CoordinateMode::HalfPixelOrZero => half_pixel,
            CoordinateMode::HalfPixelSymmetric => {
                self.input_len as f32 / 2.0 * (1.0 - self.output_len as f32 / self.exact_len) + half_pixel
            }
            CoordinateMode::HalfPixelUnshifted => (index + 0.5) / self.scale,
            CoordinateMode::AlignCorners => index * last / last_output,
            CoordinateMode::AlignCornersUnrounded if self.output_len == 1 => 0.0,
            CoordinateMode::AlignCornersUnrounded => index * last / (self.exact_len - 1.0),
            CoordinateMode::Asymmetric => index / self.scale,
            CoordinateMode::Region if self.output_len == 1 => 0.5 * (start + end) * last,
            CoordinateMode::Region => start * last + index * (end - start) * last / last_output,
        }
    }

    fn clamp_index(&self, position: f64) -> usize {
        (position as usize).min(self.input_len - 1)
    }

    fn find_nearest(&self, index: usize, options: &ResampleOptions) -> usize {
        let position = f64::from(self.get_position(index, options.coordinate_mode));
        self.clamp_index(match options.rounding {
            NearestRounding::HalfDown => (position - 0.5).ceil(),
            NearestRounding::HalfUp => (position + 0.5).floor(),
            NearestRounding::ByScale if self.scale >= 1.0 => position.floor(),
            NearestRounding::Floor => position.floor(),
            NearestRounding::Ceil | NearestRounding::ByScale => position.ceil(),
        })
    }

    /// Returns the number of taps of each output, and the source index and the weight of each tap of each output.
    fn compute_taps(&self, options: &ResampleOptions) -> Result<(usize, Vec<(usize, f64)>)> {
        let frequency = if options.antialiases { f64::from(self.scale).min(1.0) } else { 1.0 };
        let support = if options.kernel == SampleKernel::Linear { 1.0 } else { 2.0 };
        let radius = (support / frequency).ceil();
        let tap_count = (2.0 * radius) as usize;
        let mut taps = ops::try_with_capacity(shape::checked_size(&[self.output_len, tap_count])?)?;
        for index in 0..self.output_len {
            let position = f64::from(self.get_position(index, options.coordinate_mode));
            taps.extend((1..=tap_count).map(|tap| position.floor() - radius + tap as f64).map(|source| {
                let is_excluded = options.excludes_outside && !(0.0..self.input_len as f64).contains(&source);
                let weight = evaluate_kernel(options.kernel, (source - position).abs() * frequency);
                (self.clamp_index(source), if is_excluded { 0.0 } else { weight })
            }));
            let own_taps = &mut taps[index * tap_count..];
            let total: f64 = own_taps.iter().map(|tap| tap.1).sum();
            own_taps.iter_mut().filter(|_| total != 0.0).for_each(|tap| tap.1 /= total);
        }
        Ok((tap_count, taps))
    }

    /// Whether `primitive` samples it as `options` do.
    fn matches_primitive(&self, primitive: Resize, options: &ResampleOptions) -> bool {
        (0..self.output_len).all(|index| {
            let ([first, second], weight) = primitive.get_sample(index, self.input_len, self.output_len);
            let expected = self.get_position(index, options.coordinate_mode).clamp(0.0, self.input_len as f32 - 1.0);
            let actual = first as f32 + (second - first) as f32 * weight;
            match primitive.bilinear {
                true => (actual - expected).abs() <= 4.0 * f32::EPSILON * expected.max(1.0),
                false => first == self.find_nearest(index, options),
            }
        })
    }
}

/// Returns the weight of an element at `distance` from the sampled position.
fn evaluate_kernel(kernel: SampleKernel, distance: f64) -> f64 {
    match kernel {
        SampleKernel::Cubic { a } if distance <= 1.0 => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
        SampleKernel::Cubic { a } if distance < 2.0 => a * (distance - 1.0) * (distance - 2.0) * (distance - 2.0),
        _ => (1.0 - distance).max(0.0),
    }
}

fn read_floats(call: &Call<'_>, index: usize, name: &str) -> Result<Vec<f32>> {
    let scalars = call.has_input(index).then(|| call.read_scalars(index, name)).transpose()?.unwrap_or_default();
    Ok(scalars.into_iter().map(|scalar| scalar.to_f64() as f32).collect())
}

/// Returns the geometry of each axis of `x` that changes.
fn resolve_axes(call: &Call<'_>, x: &Value, options: &ResampleOptions) -> Result<Vec<ResizedAxis>> {
    let listed = if options.axes.is_empty() { &ops::list_axes(x.rank())[..] } else { &options.axes };
    let axes = listed.iter().map(|&axis| ops::resolve_axis(axis, x.rank())).collect::<Result<Shape>>()?;
    let (count, scales) = (axes.len(), read_floats(call, 2, "scales")?);
    ensure!((1..count).all(|end| !axes[..end].contains(&axes[end])), "expected distinct axes, got {axes:?}");
    let sizes = if call.has_input(3) { call.read_sizes(3, "sizes")? } else { Shape::new() };
    let is_valid = [[count, 0], [0, count]].contains(&[scales.len(), sizes.len()])
        && scales.iter().all(|&scale| scale > 0.0 && scale.is_finite());
    ensure!(is_valid, "expected {count} positive scales or {count} sizes, got {scales:?} and {sizes:?}");
    let region =
        if options.coordinate_mode == CoordinateMode::Region { read_floats(call, 1, "roi")? } else { Vec::new() };
    ensure!([0, 2 * count].contains(&region.len()), "expected {} entries in roi, got {region:?}", 2 * count);
    let size_ratios = || sizes.iter().zip(&axes).map(|(&size, &axis)| size as f32 / x.shape()[axis] as f32);
    let common_scale = match options.aspect_ratio_policy {
        AspectRatioPolicy::Stretch => None,
        AspectRatioPolicy::NotLarger => size_ratios().reduce(f32::min),
        AspectRatioPolicy::NotSmaller => size_ratios().reduce(f32::max),
    };
    let resolved = axes.iter().enumerate().map(|(index, &axis)| {
        let (input_len, len) = (x.shape()[axis], x.shape()[axis] as f32);
        let (scale, exact_len, output_len) = match (scales.get(index), common_scale) {
            (Some(&1.0), _) => (1.0, len, input_len),
            (Some(&scale), _) => (scale, scale * len, (scale * len) as usize),
            (None, Some(scale)) => (scale, scale * len, (scale * len).round() as usize),
            (None, None) => (sizes[index] as f32 / len, sizes[index] as f32, sizes[index]),
        };
        let region = if region.is_empty() { [0.0, 1.0] } else { [region[index], region[count + index]] };
        ResizedAxis { axis, input_len, output_len, scale, exact_len, region }
    });
    Ok(resolved.filter(|axis| axis.scale != 1.0 || axis.region != [0.0, 1.0]).collect())
}

pub fn resample(call: &Call<'_>, options: &ResampleOptions) -> Result<Value> {
    let x = call.tensor(0)?;
    let (mut axes, mut shape) = (resolve_axes(call, &x, options)?, Shape::from(x.shape()));
    axes.iter().for_each(|axis| shape[axis.axis] = axis.output_len);
    if shape::checked_size(&shape)? == 0 {
        return ops::zeros(call, &shape, x.dtype());
    }
    ensure!(x.size() > 0, "cannot resize the empty tensor {x:?} to {shape:?}");
    if let Some(result) = resize_with_primitive(call, &x, &shape, &axes, options)? {
        return Ok(result);
    }
    // Shrinking first leaves less work for the other axes.
    axes.sort_by(|a, b| a.scale.total_cmp(&b.scale));
    let compute_dtype = match x.dtype() {
        dtype if options.kernel == SampleKernel::Nearest => dtype,
        DType::Float64 => DType::Float64,
        _ => DType::Float32,
    };
    let result =
        axes.iter().try_fold(call.cast(&x, compute_dtype)?, |x, axis| resample_axis(call, &x, axis, options))?;
    let result = axes.iter().try_fold(result, |x, axis| extrapolate(call, x, axis, options))?;
    if result.dtype() == x.dtype() || x.dtype().is_float() {
        return call.cast(&result, x.dtype());
    }
    let [rounded, _] = round_and_saturate(call, &result, &call.scalar(0, x.dtype())?, None)?;
    Ok(rounded)
}

/// Returns the result of the resize primitive, if `x` is a batch of images that it samples as `options` do.
fn resize_with_primitive(
    graph: &GraphBuilder,
    x: &Value,
    shape: &[usize],
    axes: &[ResizedAxis],
    options: &ResampleOptions,
) -> Result<Option<Value>> {
    let bilinear = options.kernel == SampleKernel::Linear;
    let is_plain = x.rank() == 4
        && x.dtype().compute_dtype() == DType::Float32
        && (options.kernel == SampleKernel::Nearest || (bilinear && !options.antialiases))
        && options.coordinate_mode != CoordinateMode::Region;
    let keeps_axis = |kept| axes.iter().all(|axis| axis.axis != 0 && axis.axis != kept);
    let Some(channel_axis) = [1, 3].into_iter().find(|&axis| is_plain && keeps_axis(axis)) else { return Ok(None) };
    let mut primitives = [[false, true], [false, false], [true, false]]
        .into_iter()
        .map(|[align_corners, half_pixel_centers]| Resize { bilinear, align_corners, half_pixel_centers });
    let primitive = primitives.find(|&primitive| axes.iter().all(|axis| axis.matches_primitive(primitive, options)));
    let Some(primitive) = primitive else { return Ok(None) };
    let size = if channel_axis == 1 { [shape[2], shape[3]] } else { [shape[1], shape[2]] };
    let resized = graph.resize(primitive, &ops::move_axis(graph, x, channel_axis as i64, -1)?, size)?;
    ops::move_axis(graph, &resized, -1, channel_axis as i64).map(Some)
}

fn resample_axis(graph: &GraphBuilder, x: &Value, resized: &ResizedAxis, options: &ResampleOptions) -> Result<Value> {
    let (axis, len) = (resized.axis, resized.output_len);
    if options.kernel == SampleKernel::Nearest {
        return gather_at_computed_indices(graph, x, axis, len, &|index| resized.find_nearest(index, options));
    }
    let (tap_count, taps) = resized.compute_taps(options)?;
    // Weighs `count` entries of `taps`, from `start` in increments of `step`.
    let weigh_taps = |start: usize, step: usize, count: usize| {
        let sources = gather_at_computed_indices(graph, x, axis, count, &|index| taps[start + index * step].0)?;
        let weights = ops::generate(graph, &[count], x.dtype(), &mut |index| taps[start + index * step].1.into())?;
        ops::mul(graph, &sources, &reshape_to_axis(&weights, axis, x.rank())?)
    };
    if tap_count <= MAX_UNROLLED_TAPS {
        return ops::add_n(
            graph,
            &(0..tap_count).map(|tap| weigh_taps(tap, tap_count, len)).collect::<Result<Vec<_>>>()?,
        );
    }
    let shape = ops::concat_dims(&[&x.shape()[..axis], &[len, tap_count], &x.shape()[axis + 1..]]);
    ops::reduce(graph, Reduction::Sum, &weigh_taps(0, 1, taps.len())?.reshape(&shape)?, &[axis as i64 + 1], false)
}

/// Replaces the outputs whose region lies outside the input along one axis.
fn extrapolate(graph: &GraphBuilder, x: Value, axis: &ResizedAxis, options: &ResampleOptions) -> Result<Value> {
    if options.coordinate_mode != CoordinateMode::Region {
        return Ok(x);
    }
    let is_inside = ops::generate(graph, &[axis.output_len], DType::Bool, &mut |index| {
        (0.0..=axis.input_len as f32 - 1.0).contains(&axis.get_position(index, CoordinateMode::Region)).into()
    })?;
    let fill = graph.scalar(options.extrapolation_value, x.dtype())?;
    ops::select(graph, &reshape_to_axis(&is_inside, axis.axis, x.rank())?, &x, &fill)
}
