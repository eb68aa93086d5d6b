// The background thread starts on variables and replayed calls before they are read, without changing any result.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout } = require('node:timers/promises');

process.env.TENREC_THREADS = '2';
const { tf } = require('./support');

const MATRIX_SIZE = 1024;
const ones = tf.ones([MATRIX_SIZE, MATRIX_SIZE]);
const computeRowSum = (x) => x.matMul(ones).max();

/** Resolves once another thread has computed the scalar `tensor`. A read with a limit of 0 ms computes nothing. */
async function waitUntilComputed(tensor) {
  const backend = tf.backend();
  while (!backend.native.readNumbers(backend.getEntry(tensor.dataId).handle, 0)) await setTimeout(5);
}

test('a variable and the result of a replay are computed without a read', { timeout: 600_000 }, async () => {
  for (const createTensor of [() => tf.variable(computeRowSum(ones)), () => tf.jit(computeRowSum)(ones)]) {
    const tensor = createTensor();
    await null;
    await waitUntilComputed(tensor);
    assert.equal(tensor.arraySync(), MATRIX_SIZE);
  }
});

test('steps that are computed while the next is built run in order', () => {
  const total = tf.variable(tf.scalar(0));
  const runStep = () => {
    const previous = total.add(0);
    total.assign(computeRowSum(ones.mul(total.div(MATRIX_SIZE).add(1))));
    return previous.arraySync() / MATRIX_SIZE;
  };
  const results = [tf.tidy(runStep), tf.tidy(runStep), tf.tidy(runStep), total.arraySync() / MATRIX_SIZE];
  assert.deepEqual(results, [0, 1, 2, 3]);
});

test('an invalid index behind one variable does not affect the others', async () => {
  const gatherOne = tf.jit((index) => tf.gather([1, 2], index));
  const createVariable = (index) => tf.tidy(() => tf.variable(gatherOne(tf.tensor1d([index], 'int32')).neg()));
  const [valid, invalid] = [0, 7].map(createVariable);
  await null;
  assert.deepEqual(valid.arraySync(), [-1]);
  assert.throws(() => invalid.arraySync(), /7 is not in/);
  invalid.dispose();
});

test('profileSteps includes the work behind a variable', () => {
  const steps = tf.profileSteps(() => [tf.variable(computeRowSum(ones)), tf.scalar(1).arraySync()]);
  assert.match(steps.map(({ name }) => name).join(), /MatMul/);
});
