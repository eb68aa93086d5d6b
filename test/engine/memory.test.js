// The engine's memory follows the live tensors, not the amount of unread work or the number of recordings.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout } = require('node:timers/promises');
const { assertBoundedLoops } = require('./assert-bounded-loops');
const { tf } = require('./support');

const MEGABYTE = 2 ** 20;
const getAllocatedMegabytes = () => tf.memory().numBytesAllocated / MEGABYTE;

/** Returns how many megabytes more than before are allocated after `run`, and at its peak. */
function measureGrowth(run) {
  const initial = getAllocatedMegabytes();
  tf.backend().resetPeakMemory();
  run();
  return { final: getAllocatedMegabytes() - initial, peak: tf.memory().peakBytesAllocated / MEGABYTE - initial };
}

/** Predicts three times on ones of `shape`, so that the recording binds its weights. */
function predictRepeatedly(model, shape) {
  for (let call = 0; call < 3; call++) tf.tidy(() => void model.predict(tf.ones(shape)).dataSync());
}

test('random unread loops stay within twice the live bytes plus a fixed budget', () => assertBoundedLoops('tenrec', 7));

test('appending with concat takes a small multiple of the result', () => {
  const { peak } = measureGrowth(() => {
    let rows = tf.zeros([1, 8192]);
    for (let row = 1; row < 512; row++) {
      const previous = rows;
      rows = tf.tidy(() => previous.concat(tf.tensor(new Float32Array(8192).fill(row), [1, 8192])));
      previous.dispose();
    }
    assert.equal(
      tf.tidy(() => rows.max().arraySync()),
      511,
    );
    rows.dispose();
  });
  assert.ok(peak < 6 * 16, `the peak is ${peak} MB for a result of 16 MB`);
});

test('the disposed input of an unread scalar is released while the program idles', { timeout: 600_000 }, async () => {
  for (const hasIntermediate of [false, true]) {
    const initial = getAllocatedMegabytes();
    const input = tf.tensor(new Float32Array(32 * MEGABYTE).fill(2));
    const operand = hasIntermediate ? input.abs() : input.clone();
    input.dispose();
    const mean = operand.mean();
    operand.dispose();
    while (getAllocatedMegabytes() > initial + 32) await setTimeout(5);
    assert.equal(mean.arraySync(), 2);
  }
});

test('uploads wait for background jobs that are slower than the program', () => {
  const weights = tf.ones([64, 256]);
  const project = tf.jit((batch) => batch.matMul(weights).tanh());
  const average = tf.jit((x) => x.mean());
  const [values, means] = [new Float32Array(MEGABYTE / 2), []];
  const { peak } = measureGrowth(() => {
    for (let step = 0; step < 200; step++) {
      means.push(tf.tidy(() => average(project(tf.tensor(values.fill(step), [8192, 64])))));
    }
    assert.equal(means.at(-1).arraySync(), 1);
  });
  assert.ok(peak < 200, `the peak is ${peak} MB for 400 MB of uploads`);
});

test('recordings release replaced weights', () => {
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 1024, inputShape: [1024], useBias: false })] });
  predictRepeatedly(model, [1, 1024]);
  const { final } = measureGrowth(() => {
    for (let batchSize = 2; batchSize <= 12; batchSize++) {
      tf.tidy(() => model.setWeights([tf.fill([1024, 1024], batchSize / 7)]));
      predictRepeatedly(model, [batchSize, 1024]);
    }
  });
  assert.ok(final < 8, `${final} MB more are allocated for 4 MB of weights`);
  model.dispose();
});

test('recordings share what they derive from the weights, and tf.memory() reports it', () => {
  const gru = tf.layers.gru({ units: 512, inputShape: [null, 512], recurrentInitializer: 'glorotUniform' });
  const model = tf.sequential({ layers: [gru] });
  predictRepeatedly(model, [1, 2, 512]);
  const { final } = measureGrowth(() => {
    for (let length = 3; length <= 12; length++) predictRepeatedly(model, [1, length, 512]);
  });
  assert.ok(final < 3, `${final} MB more are allocated for 6 MB of weights`);
  assert.ok(tf.memory().numBytesCached > 6 * MEGABYTE);
  model.dispose();
});

test('a failed result makes no unrelated op throw', () => {
  const model = tf.sequential({ layers: [tf.layers.embedding({ inputDim: 10, outputDim: 4, inputLength: 2 })] });
  model.predict(tf.tensor([[1, 2]])).dataSync();
  const failed = model.predict(tf.tensor([[1, 99]])).softmax();
  const sums = Array.from({ length: 24 }, () => tf.tidy(() => tf.tensor(new Float32Array(MEGABYTE).fill(1)).sum()));
  assert.deepEqual(new Set(sums.map((sum) => sum.arraySync())), new Set([MEGABYTE]));
  assert.throws(() => failed.dataSync(), /99 is not in/);
});
