// cpu-reference.test.js compares gradients with the cpu backend. These tests cover the geometries that it gets wrong or
// rejects, by an identity: for a linear map f and any x and dy, the sum of dy × f(x) equals that of x × gradient(dy).
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertMatchesCpu, evaluate, runKernel, tf } = require('./support');

function dot(a, b) {
  assert.deepEqual(a.shape, b.shape);
  const other = b.dataSync();
  return a.dataSync().reduce((sum, value, i) => sum + value * other[i], 0);
}

/** `generateCase` returns `y` and, for a `dy`, pairs of an input in which `y` is linear and its gradient. */
function testAdjoint(name, generateCase) {
  test(`the gradient of ${name} is its adjoint`, () => {
    for (let seed = 0; seed < 150; seed++) {
      tf.tidy(() => {
        const rng = new Random(seed, seed % 25 === 0 ? 40 : 6);
        const { y, gradients } = generateCase(rng);
        const dy = rng.floats(y.shape);
        for (const [input, gradient] of gradients(dy)) {
          const [error, scale] = [dot(y, dy) - dot(input, gradient), Math.sqrt(dot(y, y))];
          assert.ok(Math.abs(error) <= 1e-5 * scale + 1e-6, `seed ${seed}: the error is ${error}`);
        }
      });
    }
  });
}

/** Returns a 2-D or 3-D input, and the attributes of a window of size 4 or less that fits it. */
function generateGeometry(rng, spatialRank, channels, channelsFirst) {
  const arrange = (batch, spatialDims, depth) =>
    channelsFirst ? [batch, depth, ...spatialDims] : [batch, ...spatialDims, depth];
  const perAxis = (max) => rng.list(spatialRank, () => rng.int(1, max));
  const pairs = arrange(
    [0, 0],
    rng.list(spatialRank, () => [rng.int(0, 5), rng.int(0, 5)]),
    [0, 0],
  );
  const pad = rng.pick(['same', 'valid', rng.int(0, 3), pairs]);
  const dimRoundingMode = typeof pad === 'string' ? undefined : rng.pick(['floor', 'round', 'ceil']);
  const dataFormat = [
    ['NHWC', 'NCHW'],
    ['NDHWC', 'NCDHW'],
  ][spatialRank - 2][Number(channelsFirst)];
  const spatialDims = rng.list(spatialRank, (axis) => (axis < 2 ? rng.size(pad === 'same' ? 1 : 10) : 10));
  return {
    x: rng.floats(arrange(rng.int(1, 2), spatialDims, channels)),
    windowSize: perAxis(4),
    attrs: { strides: perAxis(5), dilations: perAxis(3), pad, dimRoundingMode, dataFormat },
  };
}

for (const [name, spatialRank, suffix] of [
  ['Conv2D', 2, ''],
  ['DepthwiseConv2dNative', 2, ''],
  ['Conv3D', 3, 'V2'],
]) {
  testAdjoint(name, (rng) => {
    const channels = rng.int(1, 5);
    const { x, windowSize, attrs } = generateGeometry(rng, spatialRank, channels, rng.chance());
    const filter = rng.floats([...windowSize, channels, rng.int(1, 3)]);
    const gradients = (dy) => [
      [x, runKernel(`${name}BackpropInput${suffix}`, { dy, filter }, { ...attrs, inputShape: x.shape })],
      [filter, runKernel(`${name}BackpropFilter${suffix}`, { x, dy }, { ...attrs, filterShape: filter.shape })],
    ];
    return { y: runKernel(name, { x, filter }, attrs), gradients };
  });

  test(`${name} and its input's gradient are the same for int32 and for integral floats`, () => {
    for (let seed = 0; seed < 40; seed++) {
      const [floats, ints] = ['float32', 'int32'].map((dtype) =>
        evaluate(() => {
          const [rng, createIntegral] = [new Random(seed), (shape) => rng.ints(shape).cast(dtype)];
          const { x, windowSize, attrs } = generateGeometry(rng, spatialRank, 3, rng.chance());
          const filter = createIntegral([...windowSize, 3, rng.int(1, 3)]);
          const y = runKernel(name, { x: createIntegral(x.shape), filter }, attrs);
          const backward = { ...attrs, inputShape: x.shape };
          return [y, runKernel(`${name}BackpropInput${suffix}`, { dy: createIntegral(y.shape), filter }, backward)];
        }),
      );
      const rounded = floats.map(({ shape, values }) => ({
        shape,
        dtype: 'int32',
        values: values.map((value) => Math.round(value) | 0),
      }));
      assert.deepEqual(ints, rounded, `seed ${seed}`);
    }
  });
}

// Max pools are linear too, in the maximum elements.
for (const [name, spatialRank] of [
  ['AvgPool', 2],
  ['AvgPool3D', 3],
  ['MaxPool', 2],
  ['MaxPool3D', 3],
]) {
  testAdjoint(name, (rng) => {
    const { x, windowSize, attrs } = generateGeometry(rng, spatialRank, rng.int(1, 5), false);
    // A window may not lie entirely in the padding, and the suite requires another gradient for explicit padding.
    const pad = typeof attrs.pad === 'string' ? attrs.pad : rng.int(0, Math.min(...windowSize) - 1);
    const poolAttrs = { strides: attrs.strides, pad, filterSize: windowSize };
    return {
      y: runKernel(name, { x }, poolAttrs),
      gradients: (dy) => [[x, runKernel(`${name}Grad`, { dy, input: x }, poolAttrs)]],
    };
  });
}

for (const name of ['resizeBilinear', 'resizeNearestNeighbor']) {
  testAdjoint(name, (rng) => {
    const [x, size] = [rng.floats([2, rng.size(), rng.size(), 3]), [rng.size(), rng.size()]];
    const modes = rng.pick([
      [false, false],
      [true, false],
      [false, true],
    ]);
    const resize = (x) => tf.image[name](x, size, ...modes);
    return { y: resize(x), gradients: (dy) => [[x, tf.grad(resize)(x, dy)]] };
  });
}

const OPTIMIZERS = {
  sgd: () => tf.train.sgd(0.05),
  momentum: () => tf.train.momentum(0.05, 0.9),
  nesterov: () => tf.train.momentum(0.05, 0.9, true),
  adagrad: () => tf.train.adagrad(0.05),
  adadelta: () => tf.train.adadelta(0.5, 0.9, 1e-4),
  adam: () => tf.train.adam(0.01, 0.9, 0.999, 1e-4),
  adamax: () => tf.train.adamax(0.01, 0.9, 0.999, 1e-4),
  rmsprop: () => tf.train.rmsprop(0.01, 0.9, 0.5, 1e-4, true),
};

for (const [name, createOptimizer] of Object.entries(OPTIMIZERS)) {
  test(`${name} matches the cpu backend`, () =>
    assertMatchesCpu(
      () => {
        const [rng, optimizer] = [new Random(1), createOptimizer()];
        const [x, target] = [rng.floats([32, 20]), rng.floats([32, 3])];
        const variables = [rng.floats([20, 17], -0.3, 0.3), rng.floats([17, 3], -0.3, 0.3)].map((start) =>
          tf.variable(start),
        );
        const loss = () => tf.losses.meanSquaredError(target, x.matMul(variables[0]).tanh().matMul(variables[1]));
        const results = [
          rng.list(10, () => optimizer.minimize(loss, true, variables)),
          variables.map((v) => v.clone()),
        ];
        tf.dispose(variables);
        optimizer.dispose();
        return results;
      },
      1e-4,
      name,
    ));
}
