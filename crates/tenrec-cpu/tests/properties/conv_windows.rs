//! Bounds the error of each output of a convolution by its own window, at sizes that select Winograd's algorithm.

use crate::convolutions::WINOGRAD_TAPS;
use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases, runs_algorithms};
use crate::reference::{ConvCase, conv, convolve_elements, map, unravel_index};
use std::cell::RefCell;
use std::fmt::Debug;
use tenrec_core::{DType, Elem, WindowAxis};

/// The maximum error of an output, as a fraction of the sum of `|x| |w|` over its window.
const WINDOW_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug)]
enum InputKind {
    Dense,
    Rectified,
    Integers,
    BinaryMask,
    Sparse,
    ZeroRegion,
    IntegerRegion,
    TinyRegion,
    OutlierPixel,
    OutlierElement,
    LargeChannels,
    WideRange,
}

#[derive(Clone, Copy, Debug)]
enum FilterKind {
    Dense,
    Integers,
    Ones,
    ZeroTaps,
    OutlierWeight,
    OutlierTap,
    OutlierTapOfSomeChannels,
    TwoGroups,
    IgnoresLargeChannels,
}

/// The input channels that [`InputKind::LargeChannels`] scales are those below this.
const LARGE_CHANNEL_LIMIT: usize = 4;

fn generate_uniform(random: &mut CaseGenerator) -> f64 {
    random.0.f64() * 2.0 - 1.0
}

/// Returns a factor from 3 to 1e12. Half are below 1e4, where an outlier is hardest to tell from ordinary data.
fn generate_outlier_factor(random: &mut CaseGenerator) -> f64 {
    3.0 * 10f64.powf(random.0.f64() * random.choose(&[3.5, 11.5]))
}

fn generate_input(random: &mut CaseGenerator, kind: InputKind, shape: [usize; 4]) -> TestTensor {
    let (factor, unit) = (generate_outlier_factor(random), 2f64.powi(random.choose(&[0, 0, -8, 20])));
    let [center_y, center_x] = [1, 2].map(|axis| random.int(0..=shape[axis] - 1));
    let (radius, density) = (random.int(1..=6), random.choose(&[0.002, 0.02, 0.1]));
    let (large_channels, pixel_factors) = (
        random.int(1..=LARGE_CHANNEL_LIMIT),
        Vec::from_iter((0..shape[1] * shape[2]).map(|_| factor.powf(generate_uniform(random) / 2.0))),
    );
    TestTensor::new(&shape, DType::Float32, |index| {
        let [_, y, x, channel] = unravel_index(index, shape);
        let (distance, value) = (y.abs_diff(center_y).max(x.abs_diff(center_x)), generate_uniform(random));
        match kind {
            InputKind::Rectified => value.max(0.0),
            InputKind::Integers => (value * 255.0).round() * unit,
            InputKind::BinaryMask => f64::from(random.0.f64() < density),
            InputKind::Sparse if random.0.f64() >= density => 0.0,
            InputKind::ZeroRegion if distance <= radius => 0.0,
            InputKind::IntegerRegion if distance <= radius => (value * 4.0).round() / 4.0,
            InputKind::TinyRegion if distance <= radius => value / factor,
            InputKind::OutlierPixel if distance == 0 => value * factor,
            InputKind::OutlierElement if distance == 0 && channel == radius => factor,
            // The outlier is small relative to the large channels, but not in an output that ignores those.
            InputKind::LargeChannels if channel < large_channels || distance == 0 => value * factor,
            InputKind::WideRange => value * pixel_factors[y * shape[2] + x],
            _ => value,
        }
    })
}

fn generate_filter(random: &mut CaseGenerator, kind: FilterKind, shape: [usize; 4]) -> TestTensor {
    let (factor, tap_count) = (generate_outlier_factor(random), shape[0] * shape[1]);
    let (special_tap, unit) = (random.int(0..=tap_count - 1), 2f64.powi(random.choose(&[0, 0, -4])));
    TestTensor::new(&shape, DType::Float32, |index| {
        let [tap, channel, output] = unravel_index(index, [tap_count, shape[2], shape[3]]);
        let value = generate_uniform(random);
        match kind {
            FilterKind::Integers => (value * 7.0).round() * unit,
            FilterKind::Ones => 1.0,
            FilterKind::ZeroTaps if tap > special_tap.min(tap_count - 2) => 0.0,
            FilterKind::OutlierWeight if (tap, channel, output) == (special_tap, 5, 3) => factor,
            FilterKind::OutlierTap if tap == special_tap => value * factor,
            FilterKind::OutlierTapOfSomeChannels if tap == special_tap && channel < 8 => value * factor,
            FilterKind::TwoGroups if channel % 2 != output % 2 => 0.0,
            FilterKind::IgnoresLargeChannels if channel < LARGE_CHANNEL_LIMIT && output % 5 == 0 => 0.0,
            _ => value,
        }
    })
}

fn list_magnitudes(x: &TestTensor) -> Vec<f64> {
    x.expected.iter().map(|value| value.abs()).collect()
}

/// Checks one random convolution with `taps`. Returns whether its plan selected Winograd's algorithm.
fn check_windows(random: &mut CaseGenerator, taps: [usize; 2], kinds: (InputKind, FilterKind)) -> bool {
    let input = [random.choose(&[1, 1, 2]), random.int(14..=26), random.int(14..=26), random.int(24..=48)];
    let (case, output_channels) = (ConvCase::new(random, input, taps.map(|size| [size, 1, 1])), random.int(24..=48));
    let x = generate_input(random, kinds.0, input);
    let filter = generate_filter(random, kinds.1, [taps[0], taps[1], input[3], output_channels]);
    let mut bounds = convolve_elements(&list_magnitudes(&x), &list_magnitudes(&filter), &case, output_channels);
    // With an integer filter, the direct algorithm is exact in each window whose inputs have at most 8 significant bits.
    if matches!(kinds.1, FilterKind::Integers | FilterKind::Ones) {
        let is_long = Vec::from_iter(x.expected.iter().map(|&value| f64::from((value as f32).to_bits() & 0xffff != 0)));
        let long_counts = convolve_elements(&is_long, &vec![1.0; filter.expected.len() / output_channels], &case, 1);
        if matches!(kinds.0, InputKind::Integers | InputKind::BinaryMask | InputKind::IntegerRegion) {
            let exact_pixels = bounds.chunks_mut(output_channels).zip(long_counts).filter(|(_, count)| *count == 0.0);
            exact_pixels.for_each(|(bounds, _)| bounds.fill(0.0));
        }
    }
    check_bounds(&x, &filter, &case, &bounds, kinds)
}

/// Asserts that the error of each output is within [`WINDOW_TOLERANCE`] times its entry in `bounds`. Returns whether
/// the plan selected Winograd's algorithm.
fn check_bounds(x: &TestTensor, filter: &TestTensor, case: &ConvCase, bounds: &[f64], kinds: impl Debug) -> bool {
    runs_algorithms(&["Winograd"], || {
        let result = conv(x, filter, case);
        result.check_with(|device, actual| {
            for (index, ((actual, expected), bound)) in actual.iter().zip(&result.expected).zip(bounds).enumerate() {
                assert!(
                    (actual - expected).abs() <= WINDOW_TOLERANCE * bound,
                    "{device}: expected {expected:e} within {WINDOW_TOLERANCE:e} * {bound:e} at index {index}, got \
                     {actual:e}, for {kinds:?} and {case:?}"
                );
            }
        });
    })
}

/// Checks each pair of `inputs` and `filters` with every filter size that has a Winograd transform.
fn check_kinds(inputs: &[InputKind], filters: &[FilterKind]) {
    for mut random in generate_cases(1) {
        for kinds in inputs.iter().flat_map(|&input| filters.iter().map(move |&filter| (input, filter))) {
            let winograd_count = WINOGRAD_TAPS.iter().filter(|&&taps| check_windows(&mut random, taps, kinds)).count();
            assert!(winograd_count > 0, "no case of {kinds:?} selected Winograd's algorithm");
        }
    }
}

#[test]
fn small_integers_are_exact() {
    let inputs = [InputKind::Integers, InputKind::BinaryMask, InputKind::IntegerRegion];
    check_kinds(&inputs, &[FilterKind::Integers, FilterKind::Ones]);
}

#[test]
fn sparse_and_wide_range_inputs_stay_in_their_windows() {
    use InputKind::*;
    let inputs = [
        Dense,
        Rectified,
        BinaryMask,
        Sparse,
        ZeroRegion,
        TinyRegion,
        OutlierPixel,
        OutlierElement,
        LargeChannels,
        WideRange,
    ];
    check_kinds(&inputs, &[FilterKind::Dense]);
    check_kinds(&[LargeChannels], &[FilterKind::IgnoresLargeChannels, FilterKind::TwoGroups]);
}

#[test]
fn zero_and_outlier_weights_affect_only_their_taps() {
    use FilterKind::*;
    let filters = [ZeroTaps, OutlierWeight, OutlierTap, OutlierTapOfSomeChannels];
    check_kinds(&[InputKind::Rectified, InputKind::ZeroRegion], &filters);
}

#[test]
fn outliers_near_the_threshold_stay_in_their_windows_with_the_largest_tiles() {
    for mut random in generate_cases(3) {
        let (input, output_channels) = ([1, 36, 36, random.choose(&[96, 128, 192])], 32);
        let case = ConvCase::same(input, 3);
        // One outlier in every 8x8 block of pixels, with factors from 2 to 1024.
        let factors = Vec::from_iter((0..25).map(|_| 2f64.powf(1.0 + 9.0 * random.0.f64())));
        let x = TestTensor::new(&input, DType::Float32, |index| {
            let [_, y, x, _] = unravel_index(index, input);
            random.0.f64() * if y % 8 == 1 && x % 8 == 1 { factors[y / 8 * 5 + x / 8] } else { 1.0 }
        });
        let filter = case.filter(&mut random, output_channels);
        let bounds = convolve_elements(&x.expected, &list_magnitudes(&filter), &case, output_channels);
        assert!(check_bounds(&x, &filter, &case, &bounds, "outliers"), "{case:?} did not select Winograd's algorithm");
    }
}

#[test]
fn rejected_tiles_apply_the_epilogue() {
    for mut random in generate_cases(6) {
        let (input, output_channels) = ([2, random.int(20..=30), random.int(20..=40), 32], random.int(24..=70));
        let (case, x) = (ConvCase::same(input, 3), generate_input(&mut random, InputKind::ZeroRegion, input));
        let (filter, residual) =
            (case.filter(&mut random, output_channels), random.floats(&case.shape(output_channels)));
        let sum = map(Elem::Add, &conv(&x, &filter, &case), &residual);
        sum.check(TOLERANCE, case);
    }
}

#[test]
fn a_causal_1d_convolution_ignores_later_inputs() {
    const LEN: usize = 256;
    const CHANNELS: usize = 48;
    for (mut random, size) in generate_cases(2).zip([3, 7].into_iter().cycle()) {
        let mut case = ConvCase::same([1, 1, LEN, CHANNELS], 1);
        case.window.x = WindowAxis { size, pad: size as isize - 1, ..WindowAxis::POINTWISE };
        let (x, filter) = (random.floats(&case.input), case.filter(&mut random, CHANNELS));
        let past_len = (4 * random.int(1..=60) + 1) * CHANNELS;
        let get_changed = |index: usize| x.expected[index] * if index < past_len { 1.0 } else { -0.5 };
        let [original, changed] = [&x, &TestTensor::new(&case.input, DType::Float32, get_changed)].map(|x| {
            let pasts = RefCell::new(Vec::new());
            conv(x, &filter, &case).check_with(|_, actual| pasts.borrow_mut().push(actual[..past_len].to_vec()));
            pasts.into_inner()
        });
        assert!(original == changed, "later inputs changed the first {past_len} outputs of {case:?}");
    }
}
