// Calls of reductions, matrix products, convolutions and pools.
const { tf } = require('../support');
const {
  forEachOp,
  pickAxis,
  pickAxes,
  createImages,
  createVolumes,
  pickSmallInts,
  pickPadding,
  withGradients,
  pickEpilogue,
  createFilter,
} = require('./helpers');

const reductions = {
  ...forEachOp('sum mean max min logSumExp', (name) => (rng) => {
    const x = rng.floats();
    const axes = pickAxes(rng, x);
    return [withGradients(rng, (x) => tf[name](x, axes), x), tf[name](rng.floats(x.shape), axes, true)];
  }),
  ...forEachOp(
    'all any',
    (name) =>
      (rng, x = rng.bools(rng.shape(), name === 'all' ? 0.9 : 0.1)) =>
        tf[name](x, pickAxes(rng, x)),
  ),
  ...forEachOp(
    'argMax argMin',
    (name) =>
      (rng, x = rng.numbers()) =>
        tf[name](x, pickAxis(rng, x)),
  ),
  ...forEachOp(
    'cumsum cumprod',
    (name) =>
      (rng, x = rng.floats(rng.shape(), 0.9, 1.1)) =>
        tf[name](x, pickAxis(rng, x), rng.chance(), rng.chance()),
  ),
  integerReductions: (rng, x = rng.ints()) => [
    x.sum(pickAxes(rng, x)),
    x.max(pickAxes(rng, x)),
    x.cumsum(pickAxis(rng, x)),
  ],
  prod: (rng, x = rng.floats(rng.shape(), 0.9, 1.1)) => x.prod(pickAxis(rng, x)),
  softmax: (rng) => withGradients(rng, (x) => tf.softmax(x), rng.floats()),
  batchNorm: (rng, x = createImages(rng), depth = [x.shape[3]]) =>
    withGradients(
      rng,
      (...all) => tf.batchNorm(...all),
      x,
      rng.floats(depth),
      rng.floats(depth, 0.5, 2),
      rng.floats(depth),
      rng.floats(depth),
    ),
  lrn: (rng, options = [rng.int(0, 5), 2, 0.3, rng.pick([0.5, 0.75])]) =>
    withGradients(rng, (x) => tf.localResponseNormalization(x, ...options), createImages(rng)),
  topk: (rng, x = rng.numbers()) => tf.topk(x, rng.int(0, x.shape.at(-1))),
  unique: (rng) => [
    tf.unique(rng.ints([rng.size()])),
    tf.unique(rng.bools(rng.shape(2)), 1),
    tf.unique(rng.strings([rng.size()])),
  ],
  searchSorted: (rng) =>
    tf.searchSorted(rng.ints([3, rng.size()], 0, 2).cumsum(1), rng.ints([3, rng.size()]), rng.pick(['left', 'right'])),
  multinomial: (rng) => tf.multinomial(tf.oneHot(rng.ints([3], 0, 4), 5, 0, -200, 'float32'), rng.size(), 1),
};

const products = {
  matMul: (
    rng,
    [m, k, n] = [rng.size(), rng.size(), rng.size()],
    [ta, tb] = [rng.chance(), rng.chance()],
    batch = pickSmallInts(rng, rng.int(0, 2)),
  ) =>
    withGradients(
      rng,
      (a, b) => a.matMul(b, ta, tb),
      rng.floats([...batch, ...(ta ? [k, m] : [m, k])]),
      rng.floats([...batch, ...(tb ? [n, k] : [k, n])]),
    ),
  sharedMatMul: (rng, k = rng.size()) => [
    rng.ints([2, rng.size(), k]).matMul(rng.ints([k, rng.size()])),
    rng.floats([rng.size(), k]).matMul(rng.floats([3, k, rng.size()])),
  ],
  fusedMatMul: (rng, k = rng.size(), n = rng.size()) =>
    tf.fused.matMul({ a: rng.floats([rng.size(), k]), b: rng.floats([k, n]), ...pickEpilogue(rng, n) }),
  einsum: (rng) => {
    const equation = rng.pick(['ij,jk->ik', 'bij,bkj->bki', 'ijk->ki', 'ij,k->kij', 'ij,ij->']);
    const dims = { i: rng.size(), j: rng.size(), k: rng.int(1, 5), b: rng.int(1, 3) };
    const terms = equation.split('->')[0].split(',');
    return tf.einsum(equation, ...terms.map((term) => rng.floats([...term].map((label) => dims[label]))));
  },
};

const windows = {
  ...forEachOp('conv2d depthwiseConv2d', (name) => (rng) => {
    const [x, outputs] = [createImages(rng), name === 'conv2d' ? rng.int(1, 20) : rng.int(1, 2)];
    const [filter, strides, pad] = [createFilter(rng, x, outputs), pickSmallInts(rng, 2), pickPadding(rng)];
    const channels = name === 'conv2d' ? outputs : outputs * x.shape[3];
    return [
      withGradients(rng, (x, filter) => tf[name](x, filter, strides, pad), x, filter),
      tf[name](x, filter, 1, [[0, 0], pickSmallInts(rng, 2, 0), pickSmallInts(rng, 2, 0), [0, 0]], 'NHWC', [
        rng.int(1, 2),
        rng.int(1, 2),
      ]),
      tf.fused[name]({ x, filter, strides, pad, ...pickEpilogue(rng, channels) }),
    ];
  }),
  channelsFirst: (rng, x = createImages(rng), strides = pickSmallInts(rng, 2), pad = pickPadding(rng)) =>
    withGradients(
      rng,
      (x, filter) => tf.conv2d(x, filter, strides, pad, 'NCHW'),
      x.transpose([0, 3, 1, 2]),
      createFilter(rng, x, 5),
    ),
  conv3d: (rng, x = createVolumes(rng), filter = createFilter(rng, x, 3), pad = pickPadding(rng)) => {
    const strides = filter.shape.slice(0, 3).map((size) => rng.int(1, size));
    return [
      withGradients(rng, (x, filter) => tf.conv3d(x, filter, strides, pad), x, filter),
      tf.conv3d(x, filter, 1, 'same', 'NDHWC', pickSmallInts(rng, 3)),
    ];
  },
  maxPool: (rng, window = [pickSmallInts(rng, 2), pickSmallInts(rng, 2), pickPadding(rng)]) => [
    withGradients(rng, (x) => tf.maxPool(x, ...window), createImages(rng)),
    tf.maxPoolWithArgmax(createImages(rng), ...window, rng.chance()),
    tf.maxPool(createImages(rng), 3, 2, 1, rng.pick(['floor', 'round'])),
  ],
  avgPool: (rng, window = [pickSmallInts(rng, 2), pickSmallInts(rng, 2)]) => [
    withGradients(rng, (x) => tf.avgPool(x, ...window, 'valid'), createImages(rng)),
    tf.avgPool(createImages(rng), ...window, 'same'),
  ],
  ...forEachOp('maxPool3d avgPool3d', (name) => (rng, window = [pickSmallInts(rng, 3), pickSmallInts(rng, 3)]) => [
    withGradients(rng, (x) => tf[name](x, window[0][0], window[1], 'valid'), createVolumes(rng)),
    tf[name](createVolumes(rng), ...window, 'valid'),
    tf[name](createVolumes(rng), 3, window[1], 'same'),
  ]),
  dilation2d: (rng, x = createImages(rng, 3), options = [rng.int(1, 2), pickPadding(rng), rng.int(1, 2)]) =>
    withGradients(
      rng,
      (x, filter) => tf.dilation2d(x, filter, ...options),
      x,
      rng.floats([...pickSmallInts(rng, 2), 3]),
    ),
};

module.exports = { ...reductions, ...products, ...windows };
