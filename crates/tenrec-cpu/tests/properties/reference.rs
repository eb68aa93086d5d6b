//! Reference implementations in float64 of the primitives that several tests use.

use crate::harness::{CaseGenerator, TestTensor};
use tenrec_core::Elem;
use tenrec_core::shape;
use tenrec_core::{DType, PoolOp, ReduceOp, Resize, Shape, Window, WindowAxis};
use tenrec_engine::Value;

/// Returns the coordinates of the row-major `position` in `shape`.
pub fn unravel_index<const N: usize>(mut position: usize, shape: [usize; N]) -> [usize; N] {
    let mut index = [0; N];
    for axis in (0..N).rev() {
        (index[axis], position) = (position % shape[axis], position / shape[axis]);
    }
    index
}

/// Calls `visit` with each axis and the coordinate of the row-major `position` on it, last axis first.
fn for_each_coordinate(mut position: usize, shape: &[usize], mut visit: impl FnMut(usize, usize)) {
    for (axis, dim) in shape.iter().enumerate().rev() {
        visit(axis, position % dim);
        position /= dim;
    }
}

pub fn reshape(x: &TestTensor, shape: &[usize]) -> TestTensor {
    TestTensor::from_op(&[x], |_, x| x[0].reshape(shape), |index| x.expected[index])
}

/// Applies `elem`, whose reference is `expected`, to the broadcast `inputs`.
pub fn map_with<const N: usize>(
    elem: Elem,
    inputs: [&TestTensor; N],
    dtype: DType,
    expected: impl Fn([f64; N]) -> f64,
) -> TestTensor {
    let broadcast_shape =
        inputs.iter().fold(Shape::new(), |broadcast_shape, x| shape::broadcast(&broadcast_shape, x.shape()).unwrap());
    let read = |x: &TestTensor, index: usize| {
        let (input_shape, mut position, mut stride) = (x.shape(), 0, 1);
        for_each_coordinate(index, &broadcast_shape[broadcast_shape.len() - input_shape.len()..], |axis, index| {
            position += index % input_shape[axis] * stride;
            stride *= input_shape[axis];
        });
        x.expected[position]
    };
    TestTensor::from_op(
        &inputs,
        |engine, inputs| engine.map(elem, inputs, dtype),
        |index| expected(inputs.map(|x| read(x, index))),
    )
}

/// One of the float functions that models apply between layers. A unary one ignores `y`.
pub fn map(elem: Elem, x: &TestTensor, y: &TestTensor) -> TestTensor {
    let unary = |expected: fn(f64) -> f64| map_with(elem, [x], DType::Float32, |[x]| expected(x));
    let binary = |expected: fn(f64, f64) -> f64| map_with(elem, [x, y], DType::Float32, |[x, y]| expected(x, y));
    match elem {
        Elem::Relu => unary(|x| x.clamp(0.0, f64::INFINITY)),
        Elem::Relu6 => unary(|x| x.clamp(0.0, 6.0)),
        Elem::Sigmoid => unary(|x| 1.0 / (1.0 + (-x).exp())),
        Elem::Tanh => unary(f64::tanh),
        Elem::Elu => unary(|x| if x > 0.0 { x } else { x.exp_m1() }),
        Elem::Neg => unary(|x| -x),
        Elem::Abs => unary(f64::abs),
        Elem::Add => binary(|x, y| x + y),
        Elem::Sub => binary(|x, y| x - y),
        Elem::Mul => binary(|x, y| x * y),
        Elem::Max => binary(|x, y| if x < y || y.is_nan() { y } else { x }),
        Elem::Min => binary(|x, y| if x > y || y.is_nan() { y } else { x }),
        Elem::Prelu => binary(|x, slope| if x < 0.0 { x * slope } else { x }),
        _ => panic!("{elem:?} has no reference here"),
    }
}

fn scalar(value: f64) -> TestTensor {
    TestTensor::new(&[], DType::Float32, |_| value)
}

/// PReLU written with an absolute value, with or without its ReLU.
fn prelu_by_abs(random: &mut CaseGenerator, x: &TestTensor, slope: &TestTensor) -> TestTensor {
    let rectified = random.bool().then(|| map(Elem::Relu, x, x));
    let negative_part = map(Elem::Sub, x, &map(Elem::Abs, x, x));
    map(Elem::Add, rectified.as_ref().unwrap_or(x), &map(Elem::Mul, slope, &negative_part))
}

/// PReLU written with a maximum and a minimum. Their bounds differ, so that swapping them changes the result.
fn prelu_by_min_max(x: &TestTensor, slope: &TestTensor) -> TestTensor {
    let negative_part = map(Elem::Mul, &map(Elem::Min, &scalar(-0.125), x), slope);
    map(Elem::Add, &map(Elem::Max, &scalar(0.25), x), &negative_part)
}

/// `x * relu6(x + 3) / 6`, with its factors in any order.
fn hard_swish(random: &mut CaseGenerator, x: &TestTensor) -> TestTensor {
    let (gate, sixth) = (map(Elem::Relu6, &map(Elem::Add, x, &scalar(3.0)), x), scalar(1.0 / 6.0));
    let mut factors = [x, &gate, &sixth];
    random.0.shuffle(&mut factors);
    map(Elem::Mul, &map(Elem::Mul, factors[0], factors[1]), factors[2])
}

/// Applies up to `max_count` random functions to `x`, with operands that are scalars, rows, columns, tensors or `x`.
pub fn add_random_epilogue(random: &mut CaseGenerator, mut x: TestTensor, max_count: usize) -> TestTensor {
    use Elem::*;
    for _ in 0..random.int(0..=max_count) {
        let (shape, last) = (x.shape().to_vec(), x.shape().len() - 1);
        let column = [&shape[..last], &[1]].concat();
        let other = random.choose(&[&[][..], &shape[last..], &shape[last..], &shape[last..], &shape, &column]);
        let other = random.floats(other);
        x = match random.int(0..=11) {
            0 => map(Mul, &x, &map(Sigmoid, &x, &x)),
            1 => map(random.choose(&[Add, Sub, Mul]), &other, &x),
            4 => hard_swish(random, &x),
            5 => {
                map_with(Clip, [&x, &scalar(-0.5), &scalar(0.75)], DType::Float32, |[x, low, high]| x.clamp(low, high))
            }
            6 => prelu_by_abs(random, &x, &other),
            7 => prelu_by_min_max(&x, &other),
            2 | 3 => map(Add, &x, &other),
            _ => {
                map(random.choose(&[Relu, Relu, Relu6, Sigmoid, Tanh, Elu, Neg, Sub, Mul, Max, Min, Prelu]), &x, &other)
            }
        };
    }
    x
}

pub fn matmul(a: &TestTensor, b: &TestTensor, transposed: [bool; 2]) -> TestTensor {
    // The batch, the length of the axis that is kept, and the strides of that axis and of the summed one.
    let get_layout = |x: &TestTensor, keeps_last: bool| {
        let [batch, rows, columns] = x.dims();
        if keeps_last { (batch, columns, [1, columns]) } else { (batch, rows, [columns, 1]) }
    };
    let ((a_batch, m, a_strides), (b_batch, n, b_strides)) =
        (get_layout(a, transposed[0]), get_layout(b, !transposed[1]));
    let k = a.expected.len() / (a_batch * m);
    let element = |index| {
        let [batch, row, column] = unravel_index(index, [a_batch.max(b_batch), m, n]);
        let lhs = &a.expected[batch % a_batch * m * k + row * a_strides[0]..];
        let rhs = &b.expected[batch % b_batch * k * n + column * b_strides[0]..];
        (0..k).map(|i| lhs[i * a_strides[1]] * rhs[i * b_strides[1]]).sum()
    };
    TestTensor::from_op(&[a, b], |engine, x| engine.matmul(x[0], x[1], transposed), element)
}

/// The shapes of a convolution or a pool.
#[derive(Clone, Copy, Debug)]
pub struct ConvCase {
    pub input: [usize; 4],
    pub window: Window,
    pub output: [usize; 2],
}

impl ConvCase {
    /// Creates a case with `[size, stride, dilation]` on each of `axes`, and 'same', 'valid' or random padding.
    pub fn new(random: &mut CaseGenerator, input: [usize; 4], axes: [[usize; 3]; 2]) -> ConvCase {
        let padding_kind = random.int(0..=3);
        let [(y, height), (x, width)] = [0, 1].map(|axis| {
            let ([size, stride, dilation], len) = (axes[axis], input[axis + 1]);
            let span = (size - 1) * dilation + 1;
            let same = ((len.div_ceil(stride) - 1) * stride + span).saturating_sub(len);
            let [before, after] = match padding_kind {
                0 if span <= len => [0, 0],
                1 if span <= len => [random.int(0..=span), random.int(0..=span)],
                _ => [same / 2, same - same / 2],
            };
            (WindowAxis { size, stride, dilation, pad: before as isize }, (before + len + after - span) / stride + 1)
        });
        ConvCase { input, window: Window { y, x }, output: [height, width] }
    }

    /// A square window of an odd `size` that keeps the height and width.
    pub fn same(input: [usize; 4], size: usize) -> ConvCase {
        let axis = WindowAxis { size, pad: size as isize / 2, ..WindowAxis::POINTWISE };
        ConvCase { input, window: Window { y: axis, x: axis }, output: [input[1], input[2]] }
    }

    /// Every second window on each axis.
    pub fn with_double_stride(mut self) -> ConvCase {
        (self.window.y.stride, self.window.x.stride) = (2 * self.window.y.stride, 2 * self.window.x.stride);
        ConvCase { output: self.output.map(|len| len.div_ceil(2)), ..self }
    }

    pub fn filter(&self, random: &mut CaseGenerator, output_channels: usize) -> TestTensor {
        let ([height, width], inputs) = (self.taps(), self.input[3]);
        random.weights(height * width * inputs, &[height, width, inputs, output_channels])
    }

    pub fn depthwise_filter(&self, random: &mut CaseGenerator) -> TestTensor {
        let [height, width] = self.taps();
        random.weights(height * width, &[height, width, self.input[3]])
    }

    pub fn taps(&self) -> [usize; 2] {
        [self.window.y.size, self.window.x.size]
    }

    pub fn shape(&self, channels: usize) -> [usize; 4] {
        [self.input[0], self.output[0], self.output[1], channels]
    }

    /// Returns the index of each tap that is inside the image for output `pixel`, with the input pixel that it reads.
    pub fn list_taps(&self, pixel: usize) -> impl Iterator<Item = (usize, usize)> {
        let ([image, y, x, _], [_, height, width, _]) = (unravel_index(pixel, self.shape(1)), self.input);
        let list_axis_taps = |axis: WindowAxis, output: usize, len: usize| {
            let position = move |tap| ((output * axis.stride + tap * axis.dilation) as isize - axis.pad) as usize;
            (0..axis.size).map(move |tap| (tap, position(tap))).filter(move |&(_, position)| position < len)
        };
        let window = self.window;
        list_axis_taps(window.y, y, height).flat_map(move |(i, row)| {
            list_axis_taps(window.x, x, width)
                .map(move |(j, column)| (i * window.x.size + j, (image * height + row) * width + column))
        })
    }
}

/// Returns the convolution of the elements `x` with the elements `filter`, which has `output_channels`.
pub fn convolve_elements(x: &[f64], filter: &[f64], case: &ConvCase, output_channels: usize) -> Vec<f64> {
    let input_channels = case.input[3];
    let mut sums = vec![0.0; shape::size(&case.shape(output_channels))];
    for (pixel, sums) in sums.chunks_mut(output_channels).enumerate() {
        for (tap, source) in case.list_taps(pixel) {
            let weights = filter[tap * input_channels * output_channels..].chunks(output_channels);
            for (x, weights) in x[source * input_channels..][..input_channels].iter().zip(weights) {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += x * weight);
            }
        }
    }
    sums
}

pub fn conv(x: &TestTensor, filter: &TestTensor, case: &ConvCase) -> TestTensor {
    let sums = convolve_elements(&x.expected, &filter.expected, case, filter.shape()[3]);
    TestTensor::from_op(
        &[x, filter],
        |engine, x| engine.conv(x[0], x[1], case.window, case.output),
        |index| sums[index],
    )
}

pub fn depthwise(x: &TestTensor, filter: &TestTensor, case: &ConvCase) -> TestTensor {
    let channels = case.input[3];
    let element = |index: usize| {
        let read = |x: &TestTensor, pixel: usize| x.expected[pixel * channels + index % channels];
        case.list_taps(index / channels).map(|(tap, source)| read(filter, tap) * read(x, source)).sum()
    };
    TestTensor::from_op(&[x, filter], |engine, x| engine.depthwise(x[0], x[1], case.window, case.output), element)
}

pub fn pool(pooling: PoolOp, x: &TestTensor, case: &ConvCase) -> TestTensor {
    let channels = case.input[3];
    let element = |index: usize| {
        let values =
            || case.list_taps(index / channels).map(|(_, source)| x.expected[source * channels + index % channels]);
        match pooling {
            PoolOp::Max => values().fold(f64::NEG_INFINITY, f64::max),
            PoolOp::Average => values().sum::<f64>() / values().count().max(1) as f64,
        }
    };
    TestTensor::from_op(&[x], |engine, x| engine.pool(pooling, x[0], case.window, case.output), element)
}

/// The positions come from [`Resize::get_sample`], whose float32 rounding is part of the definition.
pub fn resize(resize: Resize, x: &TestTensor, size: [usize; 2]) -> TestTensor {
    let [batch, height, width, channels] = x.dims();
    let element = |index| {
        let [image, row, column, channel] = unravel_index(index, [batch, size[0], size[1], channels]);
        let interpolate = |([first, second], weight): ([usize; 2], f32), read: &dyn Fn(usize) -> f64| {
            read(first) + (read(second) - read(first)) * f64::from(weight)
        };
        interpolate(resize.get_sample(row, height, size[0]), &|row| {
            let row = &x.expected[(image * height + row) * width * channels + channel..];
            interpolate(resize.get_sample(column, width, size[1]), &|column| row[column * channels])
        })
    };
    TestTensor::from_op(&[x], |engine, x| engine.resize(resize, x[0], size), element)
}

pub fn view(x: &TestTensor, offset: usize, shape: &[usize], strides: &[isize]) -> TestTensor {
    let element = |index| {
        let mut position = offset as isize;
        for_each_coordinate(index, shape, |axis, index| position += index as isize * strides[axis]);
        x.expected[position as usize]
    };
    TestTensor::from_op(&[x], |engine, x| engine.view(x[0], offset, shape, strides), element)
}

/// `x` with its axes in `order`, each of which is cut to a random range and may be strided or reversed.
pub fn slice_randomly(random: &mut CaseGenerator, x: &TestTensor, order: &[usize]) -> TestTensor {
    let (dense_strides, mut offset) = (shape::strides(x.shape()), 0);
    let slice_axis = |&axis: &usize| {
        let dim = x.shape()[axis];
        let (start, step) = random.choose(&[(0, 1), (0, 1), (0, 1), (0, 1), (dim / 3, 1), (0, 2), (dim - 1, -1)]);
        offset += start * dense_strides[axis];
        (if step < 0 { dim } else { (dim - start).div_ceil(step as usize) }, step * dense_strides[axis] as isize)
    };
    let (shape, strides): (Vec<_>, Vec<_>) = order.iter().map(slice_axis).unzip();
    view(x, offset, &shape, &strides)
}

pub fn pad(x: &TestTensor, padding: &[[usize; 2]], fill: f32) -> TestTensor {
    let padded = Vec::from_iter(x.shape().iter().zip(padding).map(|(len, [before, after])| before + len + after));
    let strides = shape::strides(x.shape());
    let element = |index| {
        let mut position = Some(0);
        for_each_coordinate(index, &padded, |axis, index| {
            let inside = index.checked_sub(padding[axis][0]).filter(|&index| index < x.shape()[axis]);
            position = position.zip(inside).map(|(position, index)| position + index * strides[axis]);
        });
        position.map_or(fill.into(), |position| x.expected[position])
    };
    TestTensor::from_op(&[x], |engine, x| engine.pad(x[0], padding, fill), element)
}

pub fn concat(parts: &[&TestTensor], axis: usize) -> TestTensor {
    let outer = shape::size(&parts[0].shape()[..axis]);
    let row = |row| {
        parts.iter().flat_map(move |x| &x.expected[row * (x.expected.len() / outer)..][..x.expected.len() / outer])
    };
    let mut elements = (0..outer).flat_map(row);
    let clone_all = |parts: &[&Value]| Vec::from_iter(parts.iter().map(|&part| part.clone()));
    TestTensor::from_op(parts, |engine, parts| engine.concat(&clone_all(parts), axis), |_| *elements.next().unwrap())
}

/// Returns the elements along the middle axis of `[outer, len, inner]`, at `index` of `[outer, inner]`.
pub fn iter_reduced_axis(x: &TestTensor, index: usize) -> impl Iterator<Item = f64> {
    let [_, len, inner] = x.dims();
    x.expected[index / inner * len * inner + index % inner..].iter().step_by(inner).take(len).copied()
}

/// One step of a reduction: NaN propagates, and integers wrap.
pub fn combine(op: ReduceOp, dtype: DType, a: f64, b: f64) -> f64 {
    match (op, dtype) {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        (ReduceOp::Max, _) => a.max(b),
        (ReduceOp::Min, _) => a.min(b),
        (ReduceOp::Sum, DType::Float32) => a + b,
        (ReduceOp::Product, DType::Float32) => a * b,
        (ReduceOp::Sum, _) => (a as i32).wrapping_add(b as i32).into(),
        (ReduceOp::Product, _) => (a as i32).wrapping_mul(b as i32).into(),
    }
}

pub fn reduce(op: ReduceOp, x: &TestTensor) -> TestTensor {
    let element = |index| iter_reduced_axis(x, index).reduce(|a, b| combine(op, x.dtype(), a, b)).unwrap();
    TestTensor::from_op(&[x], |engine, x| engine.reduce(op, x[0]), element)
}

pub fn softmax(x: &TestTensor) -> TestTensor {
    let mut probabilities = x.expected.chunks(x.dims::<2>()[1]).flat_map(|row| {
        let max_value = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = row.iter().map(|x| (x - max_value).exp()).sum();
        row.iter().map(move |x| (x - max_value).exp() / total)
    });
    TestTensor::from_op(&[x], |engine, x| engine.softmax(x[0]), |_| probabilities.next().unwrap())
}
