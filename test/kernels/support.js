// Shared by the kernel tests: TF.js with both backends, seeded inputs, and comparisons.
const assert = require('node:assert/strict');
const tf = require('@tensorflow/tfjs');
const { createGenerator } = require('../seed');
require('tenrec/backend');

// Silences the cpu backend's advice to install tfjs-node.
tf.env().set('PROD', true);

/** Generates seeded random values and tensors. `scale` is the maximum of `size()`. */
class Random {
  constructor(seed, scale = 6) {
    this.uniform = createGenerator(seed);
    this.scale = scale;
  }

  /** Returns an integer from `low` to `high`, inclusive. */
  int(low, high) {
    return low + Math.floor(this.uniform() * (high - low + 1));
  }

  chance(probability = 0.5) {
    return this.uniform() < probability;
  }

  pick(options) {
    return options[this.int(0, options.length - 1)];
  }

  list(length, create) {
    return Array.from({ length }, (_, index) => create(index));
  }

  permutation(length) {
    const keys = this.list(length, () => this.uniform());
    return this.list(length, (index) => index).sort((a, b) => keys[a] - keys[b]);
  }

  size(min = 1) {
    return min + this.int(this.scale > 16 ? this.scale / 2 : 0, this.scale - 1);
  }

  /** A shape with two axes that grow with the scale. */
  shape(rank = this.int(1, 4)) {
    return this.permutation(rank).map((position) => (position < 2 ? this.size() : this.int(1, 4)));
  }

  /** A shape that broadcasts to `shape`. */
  broadcastableShape(shape) {
    return shape.slice(this.int(0, shape.length)).map((dim) => (this.chance(0.3) ? 1 : dim));
  }

  tensor(shape, dtype, create) {
    return tf.tensor(this.list(tf.util.sizeFromShape(shape), create), shape, dtype);
  }

  floats(shape = this.shape(), low = -2, high = 2) {
    return this.tensor(shape, 'float32', () => low + this.uniform() * (high - low));
  }

  ints(shape = this.shape(), low = -9, high = 9) {
    return this.tensor(shape, 'int32', () => this.int(low, high));
  }

  bools(shape = this.shape(), probability = 0.5) {
    return this.tensor(shape, 'bool', () => this.chance(probability));
  }

  complex(shape = this.shape()) {
    return tf.complex(this.floats(shape), this.floats(shape));
  }

  strings(shape = this.shape()) {
    return this.tensor(shape, 'string', () => this.list(this.int(0, 9), () => this.pick('ab c,d1')).join(''));
  }

  /** float32 or int32. */
  numbers(shape = this.shape()) {
    return this.chance() ? this.floats(shape) : this.ints(shape);
  }
}

/** Returns the shape, dtype and values of `tensor` as serializable data. */
function snapshot(tensor) {
  return { shape: tensor.shape, dtype: tensor.dtype, values: Array.from(tensor.dataSync()) };
}

/** Snapshots of the tensors that `create` returns on the current backend, which are then disposed. */
function evaluate(create) {
  let snapshots;
  tf.tidy(() => void (snapshots = tf.tensor_util.getTensorsInContainer(create()).map(snapshot)));
  return snapshots;
}

async function onBackend(name, callback) {
  assert.ok(await tf.setBackend(name));
  try {
    return await callback();
  } finally {
    await tf.setBackend('tenrec');
  }
}

/** Asserts that floats agree within `tolerance` in relative L2 error. NaN, infinities and other dtypes must match exactly. */
function assertClose(actual, expected, tolerance, label) {
  assert.deepEqual([actual.shape, actual.dtype], [expected.shape, expected.dtype], `${label}: shape or dtype`);
  const isFloat = expected.dtype === 'float32' || expected.dtype === 'complex64';
  let [error, norm] = [0, 0];
  expected.values.forEach((value, index) => {
    if (isFloat && Number.isFinite(value)) {
      error += (actual.values[index] - value) ** 2;
      norm += value ** 2;
    } else if (!Object.is(actual.values[index], value)) {
      assert.fail(`${label}: element ${index} is ${actual.values[index]}, expected ${value}`);
    }
  });
  // The minimum norm of 1 keeps a result that cancels to almost zero from failing on rounding error.
  const relative = Math.sqrt(error / Math.max(norm, 1));
  assert.ok(relative <= tolerance, `${label}: relative error ${relative}`);
}

function assertAllClose(actual, expected, tolerance, label) {
  assert.equal(actual.length, expected.length, `${label}: number of results`);
  expected.forEach((result, index) => assertClose(actual[index], result, tolerance, `${label}, result ${index}`));
}

/** Asserts that the tensors that `create` returns on Tenrec match those on TF.js's cpu backend. */
async function assertMatchesCpu(create, tolerance, label) {
  const expected = await onBackend('cpu', () => evaluate(create));
  assertAllClose(evaluate(create), expected, tolerance, label);
}

const runKernel = (name, inputs, attrs) => tf.engine().runKernel(name, inputs, attrs);

module.exports = {
  Random,
  assertAllClose,
  assertClose,
  assertMatchesCpu,
  evaluate,
  onBackend,
  runKernel,
  snapshot,
  tf,
};
