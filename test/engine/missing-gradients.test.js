// The gradients that Tenrec adds to TF.js.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertReplayed, onBackend, tf } = require('./support');

const random = new Random(2);
const int32 = (values) => tf.tensor(values, undefined, 'int32');

/**
 * Compares the gradient of each input of `fn`, in a random direction, with a central difference. That is exact up to
 * rounding, because each function here is at most quadratic in each input near the given point.
 */
function assertGradientsMatchDifferences(fn, inputs) {
  const STEP = 1 / 16;
  const dy = random.floats(fn(...inputs).shape);
  const project = (...args) =>
    fn(...args)
      .mul(dy)
      .sum();
  tf.grads(project)(inputs).forEach((gradient, index) => {
    const direction = random.floats(gradient.shape, -1, 1);
    const evaluateAt = (step) => project(...inputs.with(index, inputs[index].add(direction.mul(step)))).arraySync();
    const expected = (evaluateAt(STEP) - evaluateAt(-STEP)) / (2 * STEP);
    const actual = gradient.mul(direction).sum().arraySync();
    const tolerance = 1e-3 * (1 + gradient.norm().arraySync());
    assert.ok(Math.abs(actual - expected) <= tolerance, `${fn}, input ${index}: expected ${expected}, got ${actual}`);
  });
}

const CONVOLUTIONS = [
  [(x, filter) => tf.conv1d(x, filter, 1, 'same', 'NWC', 3), [2, 9, 2], [3, 2, 4]],
  [(x, filter) => tf.conv2d(x, filter, 1, 'valid', 'NHWC', [2, 3]), [2, 8, 9, 2], [3, 2, 2, 3]],
  [(x, filter) => tf.conv2d(x, filter, 1, 'same', 'NCHW', 2), [1, 2, 6, 5], [2, 3, 2, 3]],
  [(x, filter) => tf.depthwiseConv2d(x, filter, 2, 'same'), [1, 6, 6, 3], [3, 3, 3, 2]],
  [(x, filter) => tf.conv3d(x, filter, 1, 'same', 'NDHWC', 2), [1, 4, 5, 4, 2], [2, 2, 2, 2, 2]],
  [(x, filter) => tf.fused.conv2d({ x, filter, strides: 1, pad: 'same', dilations: 2 }), [5, 5, 2], [3, 3, 2, 2]],
  [
    (x, filter, bias) => tf.fused.conv2d({ x, filter, bias, strides: 1, pad: 'valid', dilations: [2, 2] }),
    [2, 6, 6, 2],
    [2, 2, 2, 3],
    [3],
  ],
  [
    (x, filter, bias) => tf.fused.conv2d({ x, filter, bias, strides: 1, pad: 'same', dilations: [2, 2] }),
    [1, 5, 5, 2],
    [3, 3, 2, 1],
    [],
  ],
];

test('dilated convolutions have gradients', () => {
  for (const [fn, ...shapes] of CONVOLUTIONS)
    assertGradientsMatchDifferences(
      fn,
      shapes.map((shape) => random.floats(shape)),
    );
});

test('the gradients of convolutions have gradients', () => {
  for (const [fn, xShape, filterShape] of CONVOLUTIONS.slice(0, 5)) {
    for (const index of [0, 1]) {
      const getGradient = (...inputs) => tf.grads((x, filter) => fn(x, filter).square().sum())(inputs)[index];
      assertGradientsMatchDifferences(getGradient, [random.floats(xShape), random.floats(filterShape)]);
    }
  }
});

test("other backends keep TF.js's error for a dilated convolution", async () => {
  await onBackend('cpu', () => {
    for (const [fn, ...shapes] of [CONVOLUTIONS[1], CONVOLUTIONS[6]]) {
      assert.throws(() => tf.grads(fn)(shapes.map((shape) => tf.ones(shape))), /dilation rates greater than 1/);
    }
  });
});

test('a model with dilated layers trains, and its steps replay', async () => {
  const options = { filters: 2, kernelSize: 2, dilationRate: 2, padding: 'same' };
  const model = tf.sequential({
    layers: [
      tf.layers.conv2d({ ...options, inputShape: [5, 5, 1] }),
      tf.layers.conv2d({ ...options, activation: 'tanh' }),
      tf.layers.conv2d({ ...options, activation: 'elu' }),
    ],
  });
  model.compile({ optimizer: tf.train.adam(0.02), loss: 'meanSquaredError' });
  const { history } = await model.fit(random.floats([4, 5, 5, 1]), tf.ones([4, 5, 5, 2]), { epochs: 40, verbose: 0 });
  assert.ok(history.loss.at(-1) < history.loss[0] / 10);
  assertReplayed(model, 'train');
});

test('einsum and the kernels that select or rearrange elements have gradients', () => {
  const cases = [
    [(a, b) => tf.einsum('bij, bjk -> bki', a, b), [2, 3, 4], [2, 4, 5]],
    [(a, b) => tf.einsum('ij,kl->jk', a, b), [2, 3], [4, 2]],
    [(a, b) => tf.einsum('i,i->', a, b), [3], [3]],
    [(a) => tf.einsum('ijk->ki', a), [2, 3, 4]],
    [(x) => tf.gatherND(x, int32([[[0, 1]], [[2, 0]], [[0, 1]]])), [3, 2, 4]],
    [(x) => tf.gatherND(x, int32([1, 0])), [3, 2]],
    [(updates) => tf.scatterND(int32([[3], [0], [3]]), updates, [5, 2]), [3, 2]],
    [(updates) => tf.scatterND(int32([3, 0]), updates, [5]), [2]],
    [(x, updates) => tf.tensorScatterUpdate(x, int32([[2], [0]]), updates), [4, 3], [2, 3]],
    [(x) => tf.stridedSlice(x, [3, 0, 1], [0, 4, 2], [-1, 2, 1], 0, 0, 0, 0, 4), [4, 5, 3]],
    [(x) => tf.depthToSpace(x, 2), [2, 2, 3, 8]],
    [(x) => tf.diag(x), [2, 3]],
    [(x) => tf.image.flipLeftRight(x), [1, 2, 3, 2]],
  ];
  for (const [fn, ...shapes] of cases)
    assertGradientsMatchDifferences(
      fn,
      shapes.map((shape) => random.floats(shape)),
    );
  assertGradientsMatchDifferences((x) => tf.depthToSpace(x, 2, 'NCHW'), [random.floats([2, 8, 2, 3])]);
  assertGradientsMatchDifferences(
    (x) => tf.topk(x, 2).values,
    [
      tf.tensor([
        [1, 5, 3],
        [9, 2, 4],
      ]),
    ],
  );
});

test('a mask from a comparison has a zero gradient', () => {
  const x = tf.tensor([-2, 1, 3]);
  const createMask = (y) => y.less(0).toFloat().add(y.greater(2)).add(y.equal(7));
  assert.deepEqual(
    tf
      .grad((y) => y.mul(createMask(y)))(x)
      .arraySync(),
    [1, 0, 1],
  );
});
