//! Convolutions are exact on small integers and all-zero windows, and an outlier affects only its own windows.

use crate::support::{PHONE_LIMITS, open_forced_gpu};
use fastrand::Rng;
use std::sync::Arc;
use tenrec_core::{DType, Window, WindowAxis};
use tenrec_engine::Engine;
use tenrec_gpu::DeviceLimits;

const OUTLIER: f64 = 1e30;

/// A convolution of one square image, with stride 1 and an output of the same size.
#[derive(Clone, Copy, Debug)]
struct ConvCase {
    side: usize,
    filter_side: usize,
    input_channels: usize,
    /// `None` for a depthwise convolution.
    output_channels: Option<usize>,
}

impl ConvCase {
    /// Returns the exact output at the row-major `index`, and the sum of the magnitudes of its terms.
    fn compute_output(&self, x: &[f64], filter: &[f64], index: usize) -> (f64, f64) {
        let ConvCase { side, filter_side, input_channels, output_channels } = *self;
        let column_count = output_channels.unwrap_or(input_channels);
        let (pixel, column) = (index / column_count, index % column_count);
        let (mut sum, mut magnitude) = (0.0, 0.0);
        for tap in 0..filter_side * filter_side {
            let positions = [pixel / side + tap / filter_side, pixel % side + tap % filter_side];
            let [y, x_position] = positions.map(|position| position.wrapping_sub(filter_side / 2));
            if y >= side || x_position >= side {
                continue;
            }
            for channel in if output_channels.is_some() { 0..input_channels } else { column..column + 1 } {
                let row = if output_channels.is_some() { tap * input_channels + channel } else { tap };
                let term = x[(y * side + x_position) * input_channels + channel] * filter[row * column_count + column];
                (sum, magnitude) = (sum + term, magnitude + term.abs());
            }
        }
        (sum, magnitude)
    }
}

#[test]
fn convolutions_are_exact_outside_the_windows_of_an_outlier() {
    for limits in [DeviceLimits::SOFTWARE, PHONE_LIMITS] {
        check_exactness(&Engine::new(Arc::new(open_forced_gpu(limits))));
    }
}

fn check_exactness(engine: &Engine) {
    let cases =
        [(16, 3, 32, Some(32)), (34, 5, 3, Some(6)), (12, 1, 2100, Some(8)), (16, 3, 24, None), (16, 5, 7, None)];
    for (seed, (side, filter_side, input_channels, output_channels)) in (0..).zip(cases) {
        let (case, mut rng) = (ConvCase { side, filter_side, input_channels, output_channels }, Rng::with_seed(seed));
        let x_shape = [1, side, side, input_channels];
        let filter_shape =
            Vec::from_iter([filter_side, filter_side, input_channels].into_iter().chain(output_channels));
        let mut create_ints =
            |shape: &[usize]| Vec::from_iter((0..shape.iter().product()).map(|_: usize| f64::from(rng.i32(-9..=9))));
        let (mut x, filter) = (create_ints(&x_shape), create_ints(&filter_shape));
        // The top half is zero, apart from one outlier.
        x[..side / 2 * side * input_channels].fill(0.0);
        x[(2 * side + 2) * input_channels] = OUTLIER;
        let [x_value, filter_value] = [(&x, &x_shape[..]), (&filter, &filter_shape[..])].map(|(elements, shape)| {
            engine.from_slice(&Vec::from_iter(elements.iter().map(|&x| x as f32)), shape, DType::Float32).unwrap()
        });
        let axis = WindowAxis { size: filter_side, pad: filter_side as isize / 2, ..WindowAxis::POINTWISE };
        let output = match output_channels {
            Some(_) => engine.conv(&x_value, &filter_value, Window { y: axis, x: axis }, [side; 2]),
            None => engine.depthwise(&x_value, &filter_value, Window { y: axis, x: axis }, [side; 2]),
        };
        for (index, actual) in engine.read_to_vec::<f32>(&output.unwrap()).unwrap().into_iter().enumerate() {
            let (expected, magnitude) = case.compute_output(&x, &filter, index);
            let tolerance = if magnitude >= OUTLIER { 1e-6 * magnitude } else { 0.0 };
            assert!(
                (f64::from(actual) - expected).abs() <= tolerance,
                "{case:?}: expected {expected} at {index}, got {actual}"
            );
        }
    }
}
