//! Convolutions, pools, their gradients, and resizes.

use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases, runs_algorithms};
use crate::reference::{ConvCase, add_random_epilogue, conv, depthwise, map_with, pool, resize};
use tenrec_core::shape;
use tenrec_core::{DType, Elem, PoolOp, Resize};

const NOT_FINITE: &[f64] = &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
/// The filters that have a Winograd transform.
pub const WINOGRAD_TAPS: [[usize; 2]; 6] = [[3, 3], [5, 5], [1, 3], [3, 1], [1, 7], [7, 1]];

/// Half of the cases have the square windows that models use, and half have arbitrary windows.
fn generate_conv_case(random: &mut CaseGenerator, max_side: usize, channels: usize) -> ConvCase {
    let input = [random.choose(&[1, 1, 2, 3]), random.dim(max_side), random.dim(max_side), random.dim(channels)];
    let square = [random.choose(&[1, 2, 3, 3, 3, 5, 7]), random.int(1..=2), 1];
    let axes = if random.bool() {
        [square; 2]
    } else {
        [0; 2].map(|_| [random.int(1..=5), random.int(1..=4), random.choose(&[1, 1, 2, 3])])
    };
    ConvCase::new(random, input, axes)
}

/// Convolves twice, because a filter that is used again is packed and cached.
fn check_conv(random: &mut CaseGenerator, x: &TestTensor, case: &ConvCase, output_channels: usize) {
    let filter = case.filter(random, output_channels);
    for max_epilogue_len in [0, 4] {
        add_random_epilogue(random, conv(x, &filter, case), max_epilogue_len)
            .check(TOLERANCE, (case, output_channels, max_epilogue_len));
    }
}

#[test]
fn general_convolutions() {
    for (count, max_side, input_channels, output_channels) in
        [(80, 24, 40, 80), (30, 100, 4, 40), (12, 9, 300, 200), (12, 60, 30, 3)]
    {
        for mut random in generate_cases(count) {
            let (case, output_channels) =
                (generate_conv_case(&mut random, max_side, input_channels), random.dim(output_channels));
            let x = random.floats(&case.input);
            check_conv(&mut random, &x, &case, output_channels);
        }
    }
}

#[test]
fn convolutions_with_large_dilations() {
    for mut random in generate_cases(20) {
        let input = [random.int(1..=2), random.int(20..=40), random.int(20..=40), random.dim(150)];
        let axes = [0; 2].map(|_| [random.int(2..=3), random.choose(&[1, 1, 2]), random.int(4..=24)]);
        let (case, output_channels) = (ConvCase::new(&mut random, input, axes), random.dim(40));
        let x = random.floats(&input);
        check_conv(&mut random, &x, &case, output_channels);
    }
}

#[test]
fn pointwise_convolutions() {
    for mut random in generate_cases(40) {
        let (input, stride) =
            ([random.int(1..=2), random.dim(40), random.dim(40), random.dim(200)], random.choose(&[1, 1, 2]));
        let (case, output_channels, x) =
            (ConvCase::new(&mut random, input, [[1, stride, 1]; 2]), random.dim(200), random.floats(&input));
        check_conv(&mut random, &x, &case, output_channels);
    }
}

#[test]
fn convolutions_of_many_pixels_to_channels_that_fill_no_vector() {
    for mut random in generate_cases(12) {
        let (input, output_channels) =
            ([1, random.int(36..=50), random.int(36..=50), random.dim(12)], 4 * random.int(0..=4) + random.int(1..=3));
        let (axis, x) = ([random.choose(&[1, 3]), 1, 1], random.floats(&input));
        let case = ConvCase::new(&mut random, input, [axis; 2]);
        check_conv(&mut random, &x, &case, output_channels);
    }
}

#[test]
fn convolutions_of_many_zeros() {
    for mut random in generate_cases(16) {
        let (input, output_channels) =
            ([random.int(1..=2), random.dim(14), random.dim(14), random.int(32..=150)], random.int(120..=300));
        let axis = random.choose(&[[1, 1, 1], [1, 1, 1], [1, 2, 1], [3, 2, 1], [2, 1, 2]]);
        let (case, x) = (ConvCase::new(&mut random, input, [axis; 2]), random.sparse(&input));
        check_conv(&mut random, &x, &case, output_channels);
    }
}

/// Checks convolutions that are large enough for Winograd's algorithm, on images that `modify_input` returns.
fn check_winograd(count: u64, modify_input: fn(&mut CaseGenerator, TestTensor) -> TestTensor) {
    for taps in WINOGRAD_TAPS {
        let mut is_reached = false;
        // A sample of the cases is extended until one of them uses the algorithm.
        let sampled_count = generate_cases(count).count() as u64;
        for seed in 0..count.max(sampled_count) {
            if is_reached && seed >= sampled_count {
                break;
            }
            let mut random = CaseGenerator(fastrand::Rng::with_seed(seed));
            let input = [random.int(1..=2), random.int(7..=33), random.int(7..=33), random.int(24..=100)];
            let (case, output_channels) =
                (ConvCase::new(&mut random, input, taps.map(|size| [size, 1, 1])), random.int(24..=100));
            let x = random.floats(&input);
            let x = modify_input(&mut random, x);
            is_reached |= runs_algorithms(&["Winograd"], || check_conv(&mut random, &x, &case, output_channels));
        }
        assert!(is_reached, "no case of {taps:?} taps used Winograd's algorithm");
    }
}

#[test]
fn winograd_convolutions() {
    check_winograd(5, |_, x| x);
}

#[test]
fn winograd_spreads_no_nan_or_infinity() {
    check_winograd(3, |random, x| random.inject_values(&x, NOT_FINITE));
}

#[test]
fn depthwise_convolutions() {
    for (count, max_side, channels) in [(120, 30, 70), (20, 110, 20), (12, 14, 700)] {
        for mut random in generate_cases(count) {
            let case = generate_conv_case(&mut random, max_side, channels);
            let (x, filter) = (random.floats(&case.input), case.depthwise_filter(&mut random));
            let x = if random.int(0..=3) == 0 { random.inject_values(&x, NOT_FINITE) } else { x };
            add_random_epilogue(&mut random, depthwise(&x, &filter, &case), 3).check(TOLERANCE, case);
        }
    }
}

#[test]
fn pools() {
    for mut random in generate_cases(150) {
        let mut case = generate_conv_case(&mut random, 40, 70);
        if random.int(0..=5) == 0 {
            case = ConvCase::new(&mut random, case.input, [1, 2].map(|axis| [case.input[axis], case.input[axis], 1]));
        }
        let x = random.floats(&case.input);
        add_random_epilogue(&mut random, pool(PoolOp::Average, &x, &case), 2).check(TOLERANCE, case);
        pool(PoolOp::Max, &random.inject_values(&x, NOT_FINITE), &case).check(0.0, case);
    }
}

#[test]
fn filter_gradients() {
    for (count, max_side, input_channels, output_channels) in [(70, 24, 40, 80), (12, 130, 4, 20), (8, 9, 300, 200)] {
        for mut random in generate_cases(count) {
            let (case, output_channels) =
                (generate_conv_case(&mut random, max_side, input_channels), random.dim(output_channels));
            let (x, dy, input_channels) =
                (random.floats(&case.input), random.floats(&case.shape(output_channels)), case.input[3]);
            let mut sums = vec![0.0; shape::size(&case.taps()) * input_channels * output_channels];
            for (pixel, dy) in dy.expected.chunks(output_channels).enumerate() {
                for (tap, source) in case.list_taps(pixel) {
                    let rows = sums[tap * input_channels * output_channels..].chunks_mut(output_channels);
                    for (x, row) in x.expected[source * input_channels..][..input_channels].iter().zip(rows) {
                        row.iter_mut().zip(dy).for_each(|(sum, dy)| *sum += x * dy);
                    }
                }
            }
            TestTensor::from_op(
                &[&x, &dy],
                |engine, x| engine.conv_filter_grad(x[0], x[1], case.window),
                |index| sums[index],
            )
            .check(TOLERANCE, (case, output_channels));
        }
    }
}

#[test]
fn depthwise_filter_and_max_pool_gradients() {
    for mut random in generate_cases(80) {
        let (max_side, channels) = random.choose(&[(30, 70), (30, 70), (120, 9)]);
        let case = generate_conv_case(&mut random, max_side, channels);
        let channels = case.input[3];
        // Few distinct values produce ties, in which the first maximum must receive the gradient.
        let x = TestTensor::new(&case.input, DType::Float32, |_| random.int(0..=8) as f64 - 4.0);
        let dy = random.floats(&case.shape(channels));
        let (mut filter_gradient, mut x_gradient) =
            (vec![0.0; shape::size(&case.taps()) * channels], vec![0.0; x.expected.len()]);
        for (index, dy) in dy.expected.iter().enumerate() {
            let of_channel = |pixel: usize| pixel * channels + index % channels;
            let list_taps =
                || case.list_taps(index / channels).map(|(tap, source)| (of_channel(tap), of_channel(source)));
            list_taps().for_each(|(tap, source)| filter_gradient[tap] += x.expected[source] * dy);
            if let Some((_, argmax)) = list_taps().min_by(|a, b| x.expected[b.1].total_cmp(&x.expected[a.1])) {
                x_gradient[argmax] += dy;
            }
        }
        TestTensor::from_op(
            &[&x, &dy],
            |engine, x| engine.depthwise_filter_grad(x[0], x[1], case.window),
            |index| filter_gradient[index],
        )
        .check(TOLERANCE, case);
        TestTensor::from_op(
            &[&x, &dy],
            |engine, x| engine.max_pool_grad(x[0], x[1], case.window),
            |index| x_gradient[index],
        )
        .check(TOLERANCE, case);
    }
}

#[test]
fn resizes() {
    for mut random in generate_cases(120) {
        let (max_side, channels) = random.choose(&[(150, 4), (30, 70)]);
        let input = [random.int(1..=2), random.dim(max_side), random.dim(max_side), random.dim(channels)];
        let size = if random.int(0..=2) == 0 {
            [2 * input[1], 2 * input[2]]
        } else {
            [random.dim(max_side), random.dim(max_side)]
        };
        let (align_corners, half_pixel_centers) = random.choose(&[(false, false), (true, false), (false, true)]);
        let options = Resize { bilinear: random.bool(), align_corners, half_pixel_centers };
        let x = if options.bilinear { random.floats(&input) } else { random.numbers(&input) };
        resize(options, &x, size).check(if options.bilinear { TOLERANCE } else { 0.0 }, (options, input, size));
        // The temporary cast is dropped before the read, so the resize is its only reader.
        let pixels = random.ints(-255..=255, &input);
        let resized = resize(options, &map_with(Elem::IntToFloat, [&pixels], DType::Float32, |[x]| x), size);
        resized.check(TOLERANCE, (options, input, size));
    }
}
