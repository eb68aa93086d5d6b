// Calls of elementwise and data movement kernels.
const { tf } = require('../support');
const {
  forEachOp,
  pickAxis,
  pickAxes,
  createImages,
  pickSmallInts,
  createIntVector,
  withGradients,
  createBroadcastPair,
} = require('./helpers');

const elementwise = {
  ...forEachOp(
    'asinh atan cos cosh elu erf exp expm1 leakyRelu neg relu relu6 selu sigmoid sin sinh softplus square tanh',
    (name) => (rng) => withGradients(rng, (x) => tf[name](x), rng.floats()),
  ),
  ...forEachOp(
    'acos asin atanh log log1p reciprocal rsqrt sqrt tan',
    (name) => (rng) => withGradients(rng, (x) => tf[name](x), rng.floats(rng.shape(), 0.1, 0.9)),
  ),
  ...forEachOp('ceil floor', (name) => (rng) => tf[name](rng.floats())),
  ...forEachOp('abs round sign step onesLike zerosLike clone', (name) => (rng) => tf[name](rng.numbers())),
  ...forEachOp('isFinite isInf isNaN', (name) => (rng) => tf[name](rng.ints(rng.shape(), -1, 1).toFloat().log())),
  ...forEachOp(
    'add sub mul atan2',
    (name) => (rng) =>
      withGradients(rng, (a, b) => tf[name](a, b), ...createBroadcastPair(rng, (shape) => rng.floats(shape))),
  ),
  // TF.js's gradients of these do not broadcast.
  ...forEachOp('maximum minimum squaredDifference', (name) => (rng, x = rng.floats()) => [
    withGradients(rng, (a, b) => tf[name](a, b), x, rng.floats(x.shape)),
    tf[name](...createBroadcastPair(rng, (shape) => rng.floats(shape))),
  ]),
  ...forEachOp(
    'div pow mod',
    (name) => (rng) =>
      withGradients(rng, (a, b) => tf[name](a, b), ...createBroadcastPair(rng, (shape) => rng.floats(shape, 0.5, 2))),
  ),
  ...forEachOp('equal notEqual less lessEqual greater greaterEqual', (name) => (rng) => [
    tf[name](...createBroadcastPair(rng, (shape) => rng.numbers(shape).round())),
    tf[name](...createBroadcastPair(rng, (shape) => rng.strings(shape))),
  ]),
  ...forEachOp(
    'logicalAnd logicalOr logicalXor',
    (name) => (rng) => tf[name](...createBroadcastPair(rng, (shape) => rng.bools(shape))),
  ),
  acosh: (rng) => tf.acosh(rng.floats(rng.shape(), 1, 50)),
  integers: (rng) => {
    const nonZero = (shape) => rng.tensor(shape, 'int32', () => rng.pick([-5, -2, 1, 3, 7]));
    const [a, b] = createBroadcastPair(rng, (shape) => rng.ints(shape), nonZero);
    return [a.add(b), a.sub(b), a.mul(b), a.floorDiv(b), a.mod(b), a.maximum(b), a.minimum(b), a.pow(b.abs())];
  },
  bitwiseAnd: (rng, shape = rng.shape()) => tf.bitwiseAnd(rng.ints(shape), rng.ints(shape)),
  prelu: (rng, x = rng.floats()) =>
    withGradients(rng, (x, alpha) => tf.prelu(x, alpha), x, rng.floats(rng.broadcastableShape(x.shape))),
  clipByValue: (rng) => rng.numbers().clipByValue(-1, rng.int(0, 3)),
  where: (rng, x = rng.numbers()) =>
    tf.where(rng.bools(rng.broadcastableShape(x.shape)), x, rng.numbers(rng.broadcastableShape(x.shape))),
  addN: (rng, shape = rng.shape()) => tf.addN(rng.list(rng.int(1, 4), () => rng.floats(shape))),
  cast: (rng) =>
    rng.pick([rng.floats(), rng.ints(), rng.bools(), rng.complex()]).cast(rng.pick(['float32', 'int32', 'bool'])),
  complex: (rng, a = rng.complex(), b = rng.complex(a.shape)) => [
    a.add(b),
    a.sub(b),
    a.mul(b),
    a.abs(),
    tf.real(a),
    tf.imag(b),
  ],
  fft: (rng, x = rng.complex([rng.int(1, 3), rng.size()])) => [tf.spectral.fft(x), tf.spectral.ifft(x)],
};

const shapes = {
  fill: (rng) => [tf.fill(rng.shape(), rng.uniform()), tf.fill(rng.shape(), 7, 'int32'), tf.fill(rng.shape(), 'ab')],
  range: (rng) => tf.range(rng.int(-9, 0), rng.size(), rng.int(1, 3), rng.pick(['float32', 'int32'])),
  linspace: (rng) => tf.linspace(rng.uniform(), rng.int(-9, 9), rng.size(2)),
  oneHot: (rng) => tf.oneHot(rng.ints(rng.shape(2), -1, 7), rng.int(2, 6), 3, -1, rng.pick(['float32', 'int32'])),
  diag: (rng) => tf.diag(rng.numbers([rng.size(), 2])),
  broadcastArgs: (rng) => tf.broadcastArgs(...createBroadcastPair(rng, createIntVector)),
  reshape: (rng, x = rng.numbers()) => [x.reshape([-1, x.shape[0]]), x.expandDims(rng.int(-x.rank, x.rank))],
  transpose: (rng, x = rng.numbers(rng.shape(rng.int(2, 6)))) => x.transpose(rng.permutation(x.rank)),
  reverse: (rng, x = rng.numbers()) => x.reverse(pickAxes(rng, x)),
  tile: (rng, x = rng.chance() ? rng.numbers() : rng.strings()) => x.tile(rng.list(x.rank, () => rng.int(1, 2))),
  slice: (rng, x = rng.chance() ? rng.numbers() : rng.strings(), begin = x.shape.map((n) => rng.int(0, n - 1))) =>
    x.slice(
      begin,
      x.shape.map((n, i) => rng.int(1, n - begin[i])),
    ),
  stridedSlice: (rng, x = rng.numbers(), bounds = () => x.shape.map((n) => rng.int(-n, n - 1))) =>
    tf.stridedSlice(
      x,
      bounds(),
      bounds(),
      x.shape.map(() => rng.pick([1, 1, 2, 3, -1, -2])),
      rng.int(0, 15),
      rng.int(0, 15),
    ),
  maskedSlice: (rng) => {
    const [ellipsis, newAxis, shrink] = rng.permutation(4).map((position) => 1 << position);
    return tf.stridedSlice(
      rng.numbers(rng.shape(4)),
      [0, -1, 0, 0],
      [2, 9, -1, 3],
      [1, 1, 1, 1],
      0,
      0,
      ellipsis,
      newAxis,
      shrink,
    );
  },
  split: (rng, x = rng.numbers([rng.size(), 6, rng.size()])) => [
    x.split(3, 1),
    x.split([1, -1, 2], -2),
    x.unstack(pickAxis(rng, x)),
  ],
  concat: (rng, x = rng.pick([rng.floats(), rng.complex(), rng.strings()])) => tf.concat([x, x, x], pickAxis(rng, x)),
  stack: (rng, x = rng.floats()) => tf.stack([x, rng.floats(x.shape)], rng.int(0, x.rank)),
  pad: (rng, x = rng.numbers()) =>
    x.pad(
      rng.list(x.rank, () => pickSmallInts(rng, 2, 0)),
      rng.int(0, 1),
    ),
  mirrorPad: (rng, x = rng.numbers()) =>
    x.mirrorPad(
      x.shape.map((n) => rng.list(2, () => rng.int(0, Math.min(n - 1, 4)))),
      rng.pick(['reflect', 'symmetric']),
    ),
  highRank: (rng, x = rng.floats(rng.list(rng.int(7, 11), () => rng.pick([1, 2, 2, 3])))) => {
    const [axis, other, ones] = [pickAxis(rng, x), rng.floats(rng.broadcastableShape(x.shape)), x.shape.map(() => 1)];
    return [
      [x.mul(other), tf.where(other.greater(0), x, other), x.prelu(other), x.transpose(rng.permutation(x.rank))],
      [
        x.sum(pickAxes(rng, x)),
        x.max(pickAxes(rng, x), true),
        x.argMin(axis),
        x.cumsum(axis),
        x.softmax(),
        tf.topk(x, 1),
      ],
      [
        x.reverse(pickAxes(rng, x)),
        x.tile(ones.with(axis, 2)),
        x.concat(x, axis),
        x.gather([0, 0], axis),
        x.unstack(axis),
      ],
      [x.pad(x.shape.map((_, at) => [Number(at === axis), 0])), x.slice(x.shape.map((n) => rng.int(0, n - 1)))],
      [tf.stridedSlice(x, ones, ones, ones.with(axis, -1), 2047, 2047), x.matMul(x, false, true)],
    ];
  },
  depthToSpace: (rng) => tf.depthToSpace(createImages(rng, 36), rng.int(2, 3)),
  blocks: (rng, x = rng.floats([2, 2 * rng.size() + 1, 3 * rng.size(), 3])) => {
    const batched = x.spaceToBatchND(
      [2, 3],
      [
        [1, 2],
        [3, 0],
      ],
    );
    return [batched, batched.batchToSpaceND([2, 3], [pickSmallInts(rng, 2, 0), pickSmallInts(rng, 2, 0)])];
  },
};

module.exports = { ...elementwise, ...shapes };
