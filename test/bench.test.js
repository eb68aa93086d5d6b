require('tsx/cjs');
const assert = require('node:assert/strict');
const { test } = require('node:test');
const tf = require('@tensorflow/tfjs');
const { kernelCases } = require('../bench/cases/kernels.ts');
const { sampleValues, computeMaxRelativeError } = require('../bench/relative-error.ts');

test('the kernel benchmark covers every kernel but Draw, which needs a canvas', () => {
  const benchmarked = new Set(kernelCases.map(({ id }) => id.match(/\/(\w+)/)[1]));
  const missing = tf.getKernelsForBackend('cpu').filter(({ kernelName }) => !benchmarked.has(kernelName));
  assert.deepEqual(
    missing.map(({ kernelName }) => kernelName),
    ['Draw'],
  );
});

test('the relative error detects different values, NaNs and lengths', () => {
  const computeError = (actual, expected) => computeMaxRelativeError([sampleValues(actual)], [sampleValues(expected)]);
  assert.equal(computeError([NaN, Infinity, 1], [NaN, Infinity, 1]), 0);
  assert.ok(Math.abs(computeError([3, 4.5], [3, 4]) - 0.1) < 1e-9);
  assert.equal(computeError([NaN], [1]), Infinity);
  assert.equal(computeError([1], [1, 0]), Infinity);
});
