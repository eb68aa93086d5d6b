//! Random networks, whose layers are fused into groups and run in row tiles.

use crate::harness::{CaseGenerator, TOLERANCE, TestTensor, generate_cases, runs_algorithms};
use crate::reference::{
    ConvCase, add_random_epilogue, concat, conv, depthwise, map, matmul, pad, pool, reduce, reshape, resize,
    slice_randomly, softmax,
};
use tenrec_core::{Elem, PoolOp, ReduceOp, Resize};

/// Layers do not enlarge an image that has this many elements.
const MAX_GROWN_LEN: usize = 150_000;

fn create_square_case(random: &mut CaseGenerator, x: &TestTensor, sizes: &[usize]) -> ConvCase {
    let axis = [random.choose(sizes), random.choose(&[1, 1, 1, 2]), random.choose(&[1, 1, 1, 1, 2])];
    ConvCase::new(random, x.dims(), [axis; 2])
}

fn convolve(random: &mut CaseGenerator, x: &TestTensor, case: &ConvCase, output_channels: usize) -> TestTensor {
    let filter = case.filter(random, output_channels);
    add_random_epilogue(random, conv(x, &filter, case), 2)
}

/// A convolution with 'same' padding and a random epilogue.
fn convolve_same(random: &mut CaseGenerator, x: &TestTensor, size: usize, output_channels: usize) -> TestTensor {
    convolve(random, x, &ConvCase::same(x.dims(), size), output_channels)
}

fn convolve_depthwise(random: &mut CaseGenerator, x: &TestTensor, case: &ConvCase) -> TestTensor {
    let filter = case.depthwise_filter(random);
    add_random_epilogue(random, depthwise(x, &filter, case), 2)
}

/// Expands, filters each channel, projects, and adds the input.
fn inverted_residual(random: &mut CaseGenerator, x: &TestTensor) -> TestTensor {
    let (channels, size) = (x.shape()[3], random.choose(&[3, 5]));
    let wide = convolve_same(random, x, 1, (3 * channels).min(100));
    let filtered = convolve_depthwise(random, &wide, &ConvCase::same(wide.dims(), size));
    map(Elem::Add, &convolve_same(random, &filtered, 1, channels), x)
}

/// Scales each channel by a function of the means of all.
fn squeeze_and_excite(random: &mut CaseGenerator, x: &TestTensor) -> TestTensor {
    let [_, height, width, channels] = x.dims();
    let global_case = ConvCase::new(random, x.dims(), [[height, height, 1], [width, width, 1]]);
    let means = pool(PoolOp::Average, x, &ConvCase { output: [1, 1], ..global_case });
    map(Elem::Mul, x, &map(Elem::Sigmoid, &convolve_same(random, &means, 1, channels), x))
}

fn add_random_layer(random: &mut CaseGenerator, x: &TestTensor) -> TestTensor {
    let [batch, height, width, channels] = x.dims();
    let (pixels, may_grow) = (batch * height * width, x.expected.len() < MAX_GROWN_LEN);
    let output_channels = random.dim((MAX_GROWN_LEN / pixels).clamp(8, 96));
    match random.int(0..=15) {
        0..=2 => {
            let case = create_square_case(random, x, &[1, 1, 2, 3, 3]);
            convolve(random, x, &case, output_channels)
        }
        3 | 4 => {
            let case = create_square_case(random, x, &[3, 3, 5]);
            convolve_depthwise(random, x, &case)
        }
        5 => pool(random.choose(&[PoolOp::Max, PoolOp::Average]), x, &ConvCase::same(x.dims(), 3).with_double_stride()),
        6 if may_grow => {
            let options = Resize { bilinear: random.bool(), align_corners: false, half_pixel_centers: random.bool() };
            resize(options, x, [2 * height, 2 * width])
        }
        7 if may_grow => {
            let (branch, second_branch) = (
                convolve_same(random, x, 3, output_channels),
                convolve_same(random, x, 1, output_channels.div_ceil(2)),
            );
            concat(&[&branch, x, &second_branch][..random.int(2..=3)], 3)
        }
        8 => {
            let padding = [0, 1, 1, random.choose(&[0, 0, 9])]
                .map(|max_padding| [random.int(0..=max_padding), random.int(0..=max_padding)]);
            pad(x, &padding, random.choose(&[0.0, 0.0, 0.5]))
        }
        9 => {
            let order = random.choose(&[[0, 1, 2, 3], [0, 1, 2, 3], [0, 2, 1, 3]]);
            slice_randomly(random, x, &order)
        }
        10 => squeeze_and_excite(random, x),
        11 => {
            let weights = random.weights(channels, &[1, channels, output_channels]);
            let product = matmul(&reshape(x, &[1, pixels, channels]), &weights, [false; 2]);
            add_random_epilogue(random, reshape(&product, &[batch, height, width, output_channels]), 2)
        }
        12 if random.bool() => reshape(&softmax(&reshape(x, &[pixels, channels])), x.shape()),
        12 => {
            let maxima = reduce(ReduceOp::Max, &reshape(x, &[pixels, channels, 1]));
            map(Elem::Sub, x, &reshape(&maxima, &[batch, height, width, 1]))
        }
        13 => map(Elem::Add, &convolve_same(random, x, 3, channels), x),
        _ => inverted_residual(random, x),
    }
}

fn check_network(random: &mut CaseGenerator, seed: usize) {
    let (side, channels) = random.choose(&[(12, 100), (40, 40), (100, 8)]);
    let shape =
        [random.choose(&[1, 1, 2, 3]), random.int(side / 2..=side), random.int(side / 2..=side), random.dim(channels)];
    let (mut x, mut retained, layer_count) = (random.floats(&shape), Vec::new(), random.int(2..=8));
    for _ in 0..layer_count {
        let next = add_random_layer(random, &x);
        // A value that the program retains must stay readable after fusion.
        let previous = std::mem::replace(&mut x, next);
        retained.extend((random.int(0..=5) == 0).then_some(previous));
    }
    for result in [&x].into_iter().chain(&retained) {
        result.check(TOLERANCE * layer_count as f64, format_args!("network {seed}"));
    }
}

#[test]
fn random_networks() {
    let mut is_fused = false;
    for (seed, mut random) in generate_cases(70).enumerate() {
        is_fused |= runs_algorithms(&["Conv", "Depthwise"], || check_network(&mut random, seed));
    }
    assert!(is_fused, "no network ran two layers in one step");
}

/// Checks what `build` makes of an image and a number of channels that is greater than the image's.
fn check_block(build: fn(&mut CaseGenerator, &TestTensor, usize) -> TestTensor) {
    for mut random in generate_cases(40) {
        let shape = [random.int(1..=2), random.dim(24), random.dim(24), random.dim(100)];
        let (x, wider_channels) = (random.floats(&shape), shape[3] + random.dim(100));
        build(&mut random, &x, wider_channels).check(2.0 * TOLERANCE, (shape, wider_channels));
    }
}

#[test]
fn residuals_with_padded_channels() {
    check_block(|random, x, wider_channels| {
        let (extra, case) = (wider_channels - x.shape()[3], ConvCase::same(x.dims(), random.choose(&[1, 1, 3])));
        let before = random.choose(&[0, 0, 0, 1]);
        let residual =
            pad(x, &[[0; 2], [0; 2], [0; 2], [before, extra - before]], random.choose(&[0.0, 0.0, 0.0, 0.5]));
        let sum = map(Elem::Add, &conv(x, &case.filter(random, wider_channels), &case), &residual);
        if random.int(0..=4) == 0 { map(Elem::Max, &sum, &residual) } else { add_random_epilogue(random, sum, 2) }
    });
}

/// An image of few rows and many channels is split among threads by channels.
#[test]
fn expansions_of_small_images() {
    for mut random in generate_cases(12) {
        let shape = [random.int(1..=2), random.int(1..=7), random.int(1..=7), random.int(40..=100)];
        let (x, wide_channels) = (random.floats(&shape), random.int(100..=500));
        let wide = convolve_same(&mut random, &x, 1, wide_channels);
        let case = ConvCase::same(wide.dims(), random.choose(&[3, 5]));
        let filtered = convolve_depthwise(&mut random, &wide, &case);
        let result = if random.bool() { pool(PoolOp::Max, &filtered, &case) } else { filtered };
        result.check(3.0 * TOLERANCE, (shape, wide_channels));
    }
}

#[test]
fn sums_of_two_branches() {
    check_block(|random, x, wider_channels| {
        map(Elem::Add, &convolve_same(random, x, 1, wider_channels), &convolve_same(random, x, 1, wider_channels))
    });
}

#[test]
fn pointwise_convolutions_of_enlarged_images() {
    check_block(|random, x, wider_channels| {
        let options = Resize { bilinear: random.bool(), align_corners: false, half_pixel_centers: random.bool() };
        let size = [1, 2].map(|axis| x.shape()[axis] * random.int(3..=5) / 2);
        convolve_same(random, &resize(options, x, size), 1, wider_channels / 2)
    });
}

#[test]
fn elementwise_chains() {
    for mut random in generate_cases(100) {
        let size = random.choose(&[500, 100_000]);
        let shape: [usize; 3] = random.shape(size);
        let (x, order) = (random.floats(&shape), random.choose(&[[0, 1, 2], [0, 1, 2], [2, 0, 1]]));
        let x = if random.bool() { slice_randomly(&mut random, &x, &order) } else { x };
        add_random_epilogue(&mut random, x, 12).check(TOLERANCE, shape);
    }
}
