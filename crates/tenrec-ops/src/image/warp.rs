//! Ops that sample images at computed coordinates: crops, rotations and projective transforms.

use super::sampler::{ImageSampler, Interpolation, SamplePosition, for_each_row};
use crate::checks::{check_dtype, check_rank, check_real, check_shape, check_single_precision, get_dims};
use crate::host::{HostCall, try_repeat, try_with_capacity};
use crate::indices::{Indices, get_bounds};
use tenrec_core::{DType, HostArgs, HostFn, Result, ensure};
use tenrec_engine::{GraphBuilder, Value};

/// The estimated scalar operations for one sample.
const OPERATIONS_PER_SAMPLE: usize = 16;

/// Adds a call of `function`, whose result has `shape` and the dtype of the images, which are the first of `inputs`.
fn defer_warp(
    graph: &GraphBuilder,
    function: &'static HostFn,
    params: &[f64],
    inputs: &[&Value],
    shape: &[usize],
) -> Result<Value> {
    let dtype = inputs[0].dtype();
    HostCall { function, params, shape, dtype, parallel_rank: 2, operations_per_element: OPERATIONS_PER_SAMPLE }
        .defer(graph, inputs)
}

/// The options of [`crop_and_resize`].
#[derive(Clone, Copy, Debug)]
pub struct CropOptions {
    /// The height and width of each result.
    pub size: [usize; 2],
    /// The interpolation.
    pub interpolation: Interpolation,
    /// The value of samples outside the image.
    pub extrapolation_value: f32,
}

/// Resamples each of the float32 `boxes`, `[y1, x1, y2, x2]` in fractions of the image, from the image of the real
/// `images` that its entry of `image_indices` selects. The result is float32, as TensorFlow defines it.
pub fn crop_and_resize(
    graph: &GraphBuilder,
    images: &Value,
    boxes: &Value,
    image_indices: Indices<'_>,
    options: CropOptions,
) -> Result<Value> {
    let ([batch, _, _, channels], [box_count, _]) = (get_dims("image", images)?, get_dims("boxes", boxes)?);
    check_real("image", images)?;
    check_dtype("boxes", boxes, DType::Float32)?;
    check_shape("boxes", boxes, &[box_count, 4])?;
    check_shape(image_indices.name, image_indices.value, &[box_count])?;
    let inputs =
        [&graph.cast(images, DType::Float32)?, boxes, &image_indices.flatten_checked(graph, &[get_bounds(batch)])?];
    let params = [(options.interpolation == Interpolation::Bilinear).into(), options.extrapolation_value.into()];
    defer_warp(graph, &CROP_AND_RESIZE, &params, &inputs, &[box_count, options.size[0], options.size[1], channels])
}

/// The GPU backend has a shader for this name, with the same inputs and parameters.
static CROP_AND_RESIZE: HostFn = HostFn { name: "tenrec::CropAndResize", run: run_crop_and_resize };

fn run_crop_and_resize(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (is_bilinear, fill_color) = (args.params[0] != 0.0, try_repeat(args.params[1] as f32, args.shape[3])?);
    // Returns the position of sample `index` of a box, along its height (`axis` 0) or its width (`axis` 1).
    let get_position = |corners: &[f32], axis: usize, index: usize| {
        let (sample_count, max_coordinate) = (args.shape[axis + 1], args.shapes[0][axis + 1] as f64 - 1.0);
        let (start, end) = (f64::from(corners[axis]), f64::from(corners[axis + 2]));
        // Dividing first makes the last sample exact.
        let fraction = if sample_count > 1 { index as f64 / (sample_count - 1) as f64 } else { 0.5 };
        let coordinate = (start + (end - start) * fraction) * max_coordinate;
        (0.0..=max_coordinate).contains(&coordinate).then(|| SamplePosition::new(coordinate, is_bilinear))
    };
    let mut x_positions = try_with_capacity(args.shape[2])?;
    for_each_row(args, result, &mut |box_index, y, pixels| {
        let corners = &args.input(1)[4 * box_index..];
        if y == 0 || x_positions.is_empty() {
            x_positions.clear();
            x_positions.extend((0..args.shape[2]).map(|x| get_position(corners, 1, x)));
        }
        let (image, y) =
            (ImageSampler::new(args, args.inputs[2][box_index] as usize, &fill_color), get_position(corners, 0, y));
        for (pixel, &x) in pixels.zip(&x_positions) {
            let (y, x) = y.zip(x).unwrap_or((SamplePosition::OUTSIDE, SamplePosition::OUTSIDE));
            image.sample(y, x, pixel);
        }
    });
    Ok(())
}

/// Rotates the float16 or float32 `images` counterclockwise by `radians` around `center`, which is `[x, y]` in fractions
/// of the image, with nearest-neighbor interpolation. `fill_color` is repeated over the channels of uncovered pixels.
pub fn rotate(
    graph: &GraphBuilder,
    images: &Value,
    radians: f64,
    center: [f64; 2],
    fill_color: &[f64],
) -> Result<Value> {
    check_rank("image", images, 4)?;
    check_single_precision("image", images)?;
    ensure!(!fill_color.is_empty(), "expected a fill color of one or more channels, got none");
    let (sin, cos) = radians.sin_cos();
    let rotation = [sin, cos, center[0] * images.shape()[2] as f64, center[1] * images.shape()[1] as f64];
    defer_warp(graph, &ROTATE, &[&rotation[..], fill_color].concat(), &[images], images.shape())
}

/// The GPU backend has a shader for this name, with the same inputs and parameters.
static ROTATE: HostFn = HostFn { name: "tenrec::Rotate", run: run_rotate };

fn run_rotate(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let [sin, cos, center_x, center_y] = [0, 1, 2, 3].map(|index| args.params[index]);
    let mut fill_color = try_with_capacity(args.shape[3])?;
    fill_color.extend(args.params[4..].iter().cycle().take(args.shape[3]).map(|&value| value as f32));
    for_each_row(args, result, &mut |batch_index, y, pixels| {
        let (image, dy) = (ImageSampler::new(args, batch_index, &fill_color), y as f64 - center_y);
        for (pixel, x) in pixels.zip(0i32..) {
            let dx = f64::from(x) - center_x;
            let (y, x) = (dx * sin + dy * cos + center_y, dx * cos - dy * sin + center_x);
            image.sample(SamplePosition::new(y, false), SamplePosition::new(x, false), pixel);
        }
    });
    Ok(())
}

/// How [`transform_images`] extends an image past its edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FillMode {
    /// With the fill value.
    Constant,
    /// With the nearest pixel.
    Nearest,
    /// With its mirror image.
    Reflect,
    /// With its opposite edge.
    Wrap,
}

impl FillMode {
    /// Every mode, indexed by its discriminant.
    const ALL: [FillMode; 4] = [FillMode::Constant, FillMode::Nearest, FillMode::Reflect, FillMode::Wrap];

    /// Maps `coordinate` into an axis of `len` pixels, as TensorFlow defines it.
    fn map_coordinate(self, coordinate: f32, len: f32) -> f32 {
        let max_coordinate = len - 1.0;
        let mapped = match self {
            FillMode::Constant => return coordinate,
            _ if (0.0..=max_coordinate).contains(&coordinate) => return coordinate,
            _ if len <= 1.0 => return 0.0,
            FillMode::Nearest => coordinate,
            FillMode::Reflect => {
                let phase = coordinate.rem_euclid(2.0 * len);
                if phase < len { phase } else { 2.0 * len - phase - 1.0 }
            }
            FillMode::Wrap => coordinate - len * ((coordinate / max_coordinate).trunc() - f32::from(coordinate < 0.0)),
        };
        mapped.clamp(0.0, max_coordinate)
    }
}

/// The options of [`transform_images`].
#[derive(Clone, Copy, Debug)]
pub struct TransformOptions {
    /// The height and width of the result, if they are not those of the input.
    pub size: Option<[usize; 2]>,
    /// The interpolation.
    pub interpolation: Interpolation,
    /// How samples outside the image are filled.
    pub fill_mode: FillMode,
    /// The value for [`FillMode::Constant`].
    pub fill_value: f32,
}

/// Applies projective `transforms` to the float16 or float32 `images`. They are float32, with one row for all images or
/// for each. A row has the first 8 elements of the 3x3 matrix that maps an output pixel's `[x, y, 1]` to the input.
pub fn transform_images(
    graph: &GraphBuilder,
    images: &Value,
    transforms: &Value,
    options: TransformOptions,
) -> Result<Value> {
    let [batch, height, width, channels] = get_dims("image", images)?;
    check_single_precision("image", images)?;
    check_dtype("transforms", transforms, DType::Float32)?;
    if transforms.shape() != [1, 8] {
        check_shape("transforms", transforms, &[batch, 8])?;
    }
    let [height, width] = options.size.unwrap_or([height, width]);
    let is_bilinear = options.interpolation == Interpolation::Bilinear;
    let params = [is_bilinear.into(), (options.fill_mode as u8).into(), options.fill_value.into()];
    defer_warp(graph, &TRANSFORM, &params, &[images, transforms], &[batch, height, width, channels])
}

/// The GPU backend has a shader for this name, with the same inputs and parameters.
static TRANSFORM: HostFn = HostFn { name: "tenrec::Transform", run: run_transform };

fn run_transform(args: &HostArgs<'_>, result: &mut [u32]) -> Result<()> {
    let (is_bilinear, fill_mode) = (args.params[0] != 0.0, FillMode::ALL[args.params[1] as usize]);
    let fill_color = try_repeat(args.params[2] as f32, args.shape[3])?;
    let get_position = |coordinate: f32, len: usize| match fill_mode.map_coordinate(coordinate, len as f32) {
        // TensorFlow rounds ties away from zero.
        -0.5 if !is_bilinear => SamplePosition::OUTSIDE,
        coordinate => SamplePosition::new(coordinate.into(), is_bilinear),
    };
    for_each_row(args, result, &mut |batch_index, y, pixels| {
        let image = ImageSampler::new(args, batch_index, &fill_color);
        let matrix = &args.input::<f32>(1)[batch_index % args.shapes[1][0] * 8..][..8];
        for (pixel, x) in pixels.zip(0i32..) {
            let project =
                |row: usize, offset: f32| matrix[3 * row] * x as f32 + matrix[3 * row + 1] * y as f32 + offset;
            match project(2, 1.0) {
                0.0 => pixel.copy_from_slice(&fill_color),
                scale => {
                    let (y, x) = (project(1, matrix[5]) / scale, project(0, matrix[2]) / scale);
                    image.sample(get_position(y, image.height), get_position(x, image.width), pixel);
                }
            }
        }
    });
    Ok(())
}
