const assert = require('node:assert/strict');
const { test } = require('node:test');
const { fuzzKernels } = require('./fuzz');
const { tf } = require('./support');

test('mutated kernel calls return results or errors that name the kernel and an argument', () => {
  const count = 20_000;
  const { accepted, failures } = fuzzKernels({ count, seed: 1 });
  assert.deepEqual(failures, []);
  assert.ok(accepted > count / 5 && accepted < count, `${accepted} calls were accepted`);
  assert.equal(tf.backend().numDataIds(), 0);
  assert.deepEqual(tf.tensor([1, 2]).square().arraySync(), [1, 4]);
});
