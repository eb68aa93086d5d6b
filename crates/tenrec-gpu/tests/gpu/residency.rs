//! The ops of training and of vision pipelines run without a host step, and match the CPU.

use crate::comparison::{compare_with_cpu, create_small_ints};
use crate::support::DESKTOP_LIMITS;
use fastrand::Rng;
use tenrec_core::{DType, NumberKind, Resize, ScatterReduction};
use tenrec_gpu::DeviceLimits;
use tenrec_ops::{CropOptions, FillMode, Indices, Interpolation, Padding, TransformOptions, WindowOptions};

const INTERPOLATIONS: [Interpolation; 2] = [Interpolation::Nearest, Interpolation::Bilinear];

#[test]
fn scatters_take_any_number_of_updates_to_one_row() {
    for (count, inner) in [(10_000, 1), (3000, 8), (100, 3)] {
        let mut random = Rng::with_seed(count as u64);
        let indices = Vec::from_iter((0..count).map(|_| if random.u8(..10) > 0 { 17 } else { random.i32(-2..52) }));
        for limits in [DeviceLimits::SOFTWARE, DESKTOP_LIMITS] {
            for reduction in [ScatterReduction::Add(NumberKind::Float), ScatterReduction::Replace] {
                compare_with_cpu(limits, 0.0, |engine| {
                    let (base, updates) =
                        (create_small_ints(engine, &[50, inner])?, create_small_ints(engine, &[count, inner])?);
                    engine.scatter(reduction, &base, &engine.from_slice(&indices, &[count], DType::Int32)?, &updates)
                });
            }
        }
    }
}

#[test]
fn fourier_transforms_take_any_length() {
    for (len, is_inverse) in [(1, false), (4096, false), (3 * 5 * 7 * 61, true), (10_007, false), (2 * 67, true)] {
        let tolerance = if is_inverse { 1e-5 } else { 1e-5 * (len as f32).sqrt() };
        compare_with_cpu(DESKTOP_LIMITS, tolerance, |engine| {
            engine.fft(
                &tenrec_ops::add(engine, &create_small_ints(engine, &[3, len, 2])?, &engine.float(1e-3)?)?,
                is_inverse,
            )
        });
    }
}

#[test]
fn average_pool_gradients_match_the_cpu() {
    let cases =
        [(2, 2, Padding::Valid, 5), (3, 1, Padding::Same, 11), (4, 3, Padding::Same, 4), (2, 4, Padding::Valid, 3)];
    for (index, (size, stride, padding, side)) in cases.into_iter().enumerate() {
        let (options, channels) =
            (WindowOptions { strides: [stride; 2][..].into(), padding, ..Default::default() }, 3 + index);
        for counts_padding in [false, true] {
            compare_with_cpu(DESKTOP_LIMITS, 1e-5, |engine| {
                let dy = create_small_ints(engine, &[2, side, side, channels])?;
                tenrec_ops::average_pool_grad(engine, &[2, 11, 11, channels], &dy, &[size; 2], &options, counts_padding)
            });
        }
    }
}

#[test]
fn resize_gradients_match_the_cpu() {
    for (align_corners, half_pixel_centers) in [(false, false), (true, false), (false, true)] {
        for bilinear in [false, true] {
            for (input, output) in [([7, 30], [23, 11]), ([1, 6], [9, 1]), ([5, 8], [10, 300])] {
                compare_with_cpu(DESKTOP_LIMITS, 1e-4, |engine| {
                    let dy = create_small_ints(engine, &[2, output[0], output[1], 3])?;
                    let options = Resize { bilinear, align_corners, half_pixel_centers };
                    tenrec_ops::resize_grad(engine, [2, input[0], input[1], 3], &dy, options)
                });
            }
        }
    }
}

#[test]
fn crops_match_the_cpu_on_edges_and_outside_the_image() {
    let boxes = [
        [0.0, 0.0, 1.0, 1.0],
        [0.13, 0.71, 1.0, 1.0],
        [0.93, 1.0, 0.21, 0.0],
        [-0.37, 0.11, 0.61, 1.43],
        [f32::NAN; 4],
    ];
    for interpolation in INTERPOLATIONS {
        for (size, channels) in [([9, 12], 3), ([1, 5], 4)] {
            compare_with_cpu(DESKTOP_LIMITS, 1e-4, |engine| {
                let (images, indices) = (create_small_ints(engine, &[2, 13, 16, channels])?, [1, 0, 1, 1, 0]);
                let (boxes, indices) = (
                    engine.from_slice(&boxes, &[5, 4], DType::Float32)?,
                    engine.from_slice(&indices, &[5], DType::Int32)?,
                );
                let options = CropOptions { size, interpolation, extrapolation_value: -9.0 };
                tenrec_ops::crop_and_resize(engine, &images, &boxes, Indices::new(&indices, "crop", "indices"), options)
            });
        }
    }
}

#[test]
fn rotations_match_the_cpu() {
    for (radians, channels, fill_color) in
        [(0.7, 3, &[7.0, 8.0, 9.0][..]), (std::f64::consts::FRAC_PI_2, 4, &[7.0]), (-2.9, 4, &[7.0, 8.0, 9.0])]
    {
        compare_with_cpu(DESKTOP_LIMITS, 0.0, |engine| {
            tenrec_ops::rotate(
                engine,
                &create_small_ints(engine, &[2, 14, 20, channels])?,
                radians,
                [0.5; 2],
                fill_color,
            )
        });
    }
}

#[test]
fn projective_transforms_match_the_cpu() {
    // The first has ties, and the divisor of the second is 0 in one column.
    let transforms = [[1.0f32, 0.0, -20.5, 0.0, 2.0, -7.5, 0.0, 0.0], [1.3, 0.4, -6.1, -0.7, 0.9, 3.3, -0.125, 0.0]];
    for fill_mode in [FillMode::Constant, FillMode::Nearest, FillMode::Reflect, FillMode::Wrap] {
        for interpolation in INTERPOLATIONS {
            compare_with_cpu(DESKTOP_LIMITS, 1e-4, |engine| {
                let images = create_small_ints(engine, &[2, 9, 12, 3])?;
                let options = TransformOptions { size: Some([15, 40]), interpolation, fill_mode, fill_value: 9.0 };
                tenrec_ops::transform_images(
                    engine,
                    &images,
                    &engine.from_slice(&transforms, &[2, 8], DType::Float32)?,
                    options,
                )
            });
        }
    }
}
