const { tf } = require('../support');

const forEachOp = (names, createGenerator) =>
  Object.fromEntries(names.split(' ').map((name) => [name, createGenerator(name)]));
const pickAxis = (rng, x) => rng.int(0, x.rank - 1);
const pickAxes = (rng, x) => rng.permutation(x.rank).slice(rng.int(0, x.rank - 1));
const createImages = (rng, channels = rng.int(1, 9)) => rng.floats([rng.int(1, 2), rng.size(5), rng.size(5), channels]);
const createVolumes = (rng) => rng.floats([rng.int(1, 2), rng.int(4, 6), rng.int(4, 7), rng.size(4), rng.int(1, 4)]);
const pickSmallInts = (rng, count, min = 1) => rng.list(count, () => rng.int(min, 3));
const pickPadding = (rng) => rng.pick(['same', 'valid']);
const pickSortedInts = (rng, count, high) => rng.list(count, () => rng.int(0, high)).sort((a, b) => a - b);
const createIntVector = (values) => tf.tensor1d(values, 'int32');
/** Row splits that divide `length` values among `rows`. */
const createRowSplits = (rng, rows, length) => createIntVector([0, ...pickSortedInts(rng, rows - 1, length), length]);
/** `count` indices into `shape`. */
const createIndices = (rng, count, shape) =>
  rng.tensor([count, shape.length], 'int32', (i) => rng.int(0, shape[i % shape.length] - 1));

/** The result of `f` and its gradients for a random `dy`. */
function withGradients(rng, f, ...inputs) {
  const y = f(...inputs);
  return [y, tf.grads(f)(inputs, rng.floats(y.shape))];
}

/** Two tensors whose shapes broadcast. */
function createBroadcastPair(rng, createA, createB = createA) {
  const shape = rng.shape();
  const shapes = rng.pick([
    [shape, rng.broadcastableShape(shape)],
    [rng.broadcastableShape(shape), shape],
  ]);
  return [createA(shapes[0]), createB(shapes[1])];
}

/** A bias and an activation for a fused kernel with `channels`. */
const pickEpilogue = (rng, channels) => ({
  bias: rng.chance(0.8) ? rng.floats([channels]) : undefined,
  activation: rng.pick(['linear', 'relu', 'relu6', 'elu', 'sigmoid', 'prelu', 'leakyrelu']),
  preluActivationWeights: rng.floats([channels]),
  leakyreluAlpha: 0.3,
});

const createFilter = (rng, x, outputs) => rng.floats([...pickSmallInts(rng, x.rank - 2), x.shape.at(-1), outputs]);

/** Boxes with both corners in about [0, 1]. */
const createBoxes = (rng, count) => rng.floats([count, 4], -0.1, 1.1);

module.exports = {
  forEachOp,
  pickAxis,
  pickAxes,
  createImages,
  createVolumes,
  pickSmallInts,
  pickPadding,
  pickSortedInts,
  createIntVector,
  createRowSplits,
  createIndices,
  withGradients,
  createBroadcastPair,
  pickEpilogue,
  createFilter,
  createBoxes,
};
