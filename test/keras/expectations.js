// Compares outputs with Keras's, which generate.py has recorded.
const assert = require('node:assert/strict');
const EXPECTED = require('./expected.json');

/** Returns the sum of `values` with a different weight for each index. */
const computeChecksum = (values) => values.reduce((sum, value, index) => sum + value * Math.cos(index), 0);

/** Asserts that the plain tensors `outputs` are those that Keras computes for the case `name`. */
function assertKerasOutputs(outputs, name) {
  assert.deepEqual(
    outputs.map(({ shape }) => shape),
    EXPECTED[name].map(([shape]) => shape),
  );
  outputs.forEach(({ values }, index) => {
    const [actual, expected] = [computeChecksum(values), EXPECTED[name][index][1]];
    assert.ok(Math.abs(actual - expected) < 2e-4, `output ${index}: expected the checksum ${expected}, got ${actual}`);
  });
}

module.exports = { assertKerasOutputs };
