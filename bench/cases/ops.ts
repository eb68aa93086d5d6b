import type { Tensor } from '@tensorflow/tfjs';
import { type AnyTensor, type BenchmarkCase, createOpCase } from '../case';
import { floatSpec, intSpec, type Tf, weightSpec } from '../inputs';

const SIZES = { '1k': 1_000, '200k': 200_000, '6M': 6_000_000 };

export const elementwiseCases: BenchmarkCase[] = (['exp', 'ceil', 'neg', 'square', 'isFinite'] as const).flatMap(
  (name) =>
    Object.entries(SIZES).map(([label, size]) =>
      createOpCase(`elementwise/${name} ${label}`, [floatSpec([size], -5, 5)], (tf, x) => tf[name](x)),
    ),
);

function gelu(tf: Tf, x: Tensor): Tensor {
  return tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.div(x, Math.SQRT2)), 1));
}

function layerNorm(tf: Tf, x: Tensor, scale: Tensor, offset: Tensor): Tensor {
  const { mean, variance } = tf.moments(x, -1, true);
  return tf.add(tf.mul(tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, 1e-5))), scale), offset);
}

function attention(tf: Tf, query: Tensor, key: Tensor, value: Tensor): Tensor {
  return tf.matMul(tf.softmax(tf.mul(tf.matMul(query, key, false, true), 0.125)), value);
}

function runElementwiseChain(tf: Tf, x: Tensor, y: Tensor): Tensor {
  for (let i = 0; i < 100; i++) x = tf.tanh(tf.add(tf.mul(x, y), y));
  return x;
}

function runRecurrence(tf: Tf, x: Tensor, matrix: Tensor): Tensor {
  for (let i = 0; i < 50; i++) {
    const [gate, update] = tf.split(tf.matMul(x, matrix), 2, 1);
    x = tf.add(tf.mul(tf.sigmoid(gate), x), tf.tanh(update));
  }
  return x;
}

const matMul = (tf: Tf, a: Tensor, b: Tensor) => tf.matMul(a, b);
const conv =
  (stride: number, dilation = 1) =>
  (tf: Tf, x: AnyTensor, filter: AnyTensor) =>
    tf.conv2d(x, filter, stride, 'same', 'NHWC', dilation);
const depthwise = (stride: number) => (tf: Tf, x: AnyTensor, filter: AnyTensor) =>
  tf.depthwiseConv2d(x, filter, stride, 'same');

const matMulCases = [
  createOpCase('ops/dot 100k', [floatSpec([100_000], 0), floatSpec([100_000], 0)], (tf, a, b) => tf.dot(a, b)),
  createOpCase('ops/matmul 1x1024x1024', [floatSpec([1, 1024]), weightSpec([1024, 1024])], matMul),
  createOpCase('ops/matmul 1024x1024x1', [weightSpec([1024, 1024]), floatSpec([1024, 1])], matMul),
  createOpCase('ops/matmul 32x784x128', [floatSpec([32, 784]), weightSpec([784, 128])], matMul),
  ...[16, 64, 256, 1000].map((n) =>
    createOpCase(`ops/matmul ${n}x${n}`, [floatSpec([n, n]), floatSpec([n, n])], matMul),
  ),
  createOpCase('ops/matmul batch 64 of 32x32', [floatSpec([64, 32, 32]), floatSpec([64, 32, 32])], matMul),
  createOpCase('ops/matmul transposed 512', [floatSpec([512, 512]), floatSpec([512, 512])], (tf, a, b) =>
    tf.matMul(a, b, true, true),
  ),
];

const convolutionCases = [
  createOpCase('ops/conv 1x1', [floatSpec([1, 56, 56, 64]), weightSpec([1, 1, 64, 128])], conv(1)),
  createOpCase('ops/conv 3x3', [floatSpec([1, 56, 56, 64]), weightSpec([3, 3, 64, 64])], conv(1)),
  createOpCase('ops/conv 3x3 deep', [floatSpec([1, 14, 14, 256]), weightSpec([3, 3, 256, 256])], conv(1)),
  createOpCase('ops/conv 3x3 rgb stride 2', [floatSpec([1, 224, 224, 3]), weightSpec([3, 3, 3, 32])], conv(2)),
  createOpCase('ops/conv 7x7 rgb stride 2', [floatSpec([1, 224, 224, 3]), weightSpec([7, 7, 3, 64])], conv(2)),
  createOpCase('ops/conv 5x5 one channel', [floatSpec([1, 256, 256, 1]), weightSpec([5, 5, 1, 1])], conv(1)),
  createOpCase('ops/conv 3x3 dilated', [floatSpec([1, 32, 32, 64]), weightSpec([3, 3, 64, 64])], conv(1, 2)),
  createOpCase(
    'ops/conv bias relu',
    [floatSpec([1, 56, 56, 32]), weightSpec([3, 3, 32, 32]), weightSpec([32])],
    (tf, x, filter, bias) => tf.relu(tf.add(conv(1)(tf, x, filter), bias)),
  ),
  createOpCase('ops/depthwise 3x3', [floatSpec([1, 112, 112, 32]), weightSpec([3, 3, 32, 1])], depthwise(1)),
  createOpCase('ops/depthwise 5x5 stride 2', [floatSpec([1, 56, 56, 144]), weightSpec([5, 5, 144, 1])], depthwise(2)),
  createOpCase(
    'ops/conv separable',
    [floatSpec([1, 56, 56, 64]), weightSpec([3, 3, 64, 1]), weightSpec([1, 1, 64, 128])],
    (tf, x, depth, point) => tf.separableConv2d(x, depth, point, 1, 'same'),
  ),
  createOpCase('ops/conv transposed', [floatSpec([1, 32, 32, 64]), weightSpec([4, 4, 32, 64])], (tf, x, filter) =>
    tf.conv2dTranspose(x, filter, [1, 64, 64, 32], 2, 'same'),
  ),
  createOpCase('ops/conv 1-D', [floatSpec([1, 4000, 32]), weightSpec([9, 32, 32])], (tf, x, filter) =>
    tf.conv1d(x, filter, 1, 'same'),
  ),
  createOpCase('ops/conv 1-D long filter', [floatSpec([1, 44100, 1]), weightSpec([256, 1, 1])], (tf, x, filter) =>
    tf.conv1d(x, filter, 2, 'valid'),
  ),
  createOpCase('ops/conv 3-D', [floatSpec([1, 16, 16, 16, 16]), weightSpec([3, 3, 3, 16, 16])], (tf, x, filter) =>
    tf.conv3d(x, filter, 1, 'same'),
  ),
];

const reductionCases = (['sum', 'max'] as const).flatMap((name) =>
  [0, 1, 2, undefined].map((axis) =>
    createOpCase(
      `ops/${name} ${axis === undefined ? 'all' : `axis ${axis}`}`,
      [floatSpec([64, 128, 128], 0)],
      (tf, x) => tf[name](x, axis),
    ),
  ),
);

const matrix = floatSpec([1000, 1000]);
const heads = floatSpec([8, 128, 64]);
const photo = floatSpec([1, 480, 640, 3], 0, 255);

export const opCases: BenchmarkCase[] = [
  ...matMulCases,
  ...convolutionCases,
  createOpCase('ops/max pool', [floatSpec([1, 112, 112, 64])], (tf, x) => tf.maxPool(x, 3, 2, 'same')),
  createOpCase('ops/attention', [heads, heads, heads], attention),
  createOpCase('ops/gelu', [floatSpec([128, 3072], -3, 3)], gelu),
  createOpCase('ops/layer norm', [floatSpec([512, 768]), weightSpec([768]), weightSpec([768])], layerNorm),
  createOpCase('ops/softmax', [floatSpec([256, 1000], -5, 5)], (tf, x) => tf.softmax(x)),
  ...reductionCases,
  createOpCase('ops/mean over pixels', [floatSpec([1, 56, 56, 128], 0)], (tf, x) => tf.mean(x, [1, 2])),
  createOpCase('ops/argmax', [matrix], (tf, x) => tf.argMax(x, 1)),
  createOpCase('ops/transpose', [matrix], (tf, x) => tf.transpose(x)),
  createOpCase('ops/transpose to channels first', [photo], (tf, x) => tf.transpose(x, [0, 3, 1, 2])),
  createOpCase('ops/gather rows', [weightSpec([30_000, 128]), intSpec([2048], 30_000)], (tf, table, rows) =>
    tf.gather(table, rows),
  ),
  createOpCase('ops/gather columns', [matrix, intSpec([200], 1000)], (tf, x, columns) => tf.gather(x, columns, 1)),
  createOpCase('ops/top-k', [floatSpec([64, 10_000])], (tf, x) => tf.topk(x, 10)),
  ...[0, 1].map((axis) => createOpCase(`ops/cumsum axis ${axis}`, [matrix], (tf, x) => tf.cumsum(x, axis))),
  createOpCase('ops/fft', [{ ...floatSpec([64, 1024]), dtype: 'complex64' }], (tf, x) => tf.spectral.fft(x)),
  createOpCase('ops/rfft', [floatSpec([64, 512])], (tf, x) => tf.spectral.rfft(x)),
  createOpCase('ops/resize bilinear down', [photo], (tf, x) => tf.image.resizeBilinear(x, [224, 224])),
  createOpCase('ops/resize bilinear up', [floatSpec([1, 32, 32, 64])], (tf, x) =>
    tf.image.resizeBilinear(x, [128, 128]),
  ),
  createOpCase('ops/resize nearest', [photo], (tf, x) => tf.image.resizeNearestNeighbor(x, [300, 300])),
  createOpCase('ops/300 tiny elementwise', [floatSpec([16]), floatSpec([16])], runElementwiseChain),
  createOpCase('ops/300 tiny mixed', [floatSpec([1, 16]), weightSpec([16, 32])], runRecurrence),
];
