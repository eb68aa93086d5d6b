const assert = require('node:assert/strict');
const { EventEmitter } = require('node:events');
const { test } = require('node:test');
const tf = require('tenrec');
const { createSmallModel } = require('./support');

/** Runs `train` with `process.stderr.isTTY` set to `isTTY`, and returns the logged lines and the writes to stderr. */
async function captureOutput(t, isTTY, train) {
  const [lines, stderrWrites] = [[], []];
  const stderr = {
    isTTY,
    columns: 60,
    cursorTo() {},
    clearLine() {},
    write: (text) => text && stderrWrites.push(text),
  };
  t.mock.method(console, 'log', (line) => lines.push(line));
  t.mock.getter(process, 'stderr', () => Object.assign(new EventEmitter(), stderr));
  await train(createSmallModel(tf, 0)).finally(() => t.mock.restoreAll());
  return { lines, stderrWrites };
}

const fitWith = (options) => (model) => model.fit(tf.ones([8, 3]), tf.ones([8, 1]), { batchSize: 2, ...options });

test('fit prints two lines an epoch, and draws a bar on a terminal', async (t) => {
  const { lines, stderrWrites } = await captureOutput(t, true, fitWith({ epochs: 2, validationSplit: 0.5 }));
  assert.deepEqual([lines.length, lines[0], lines[2]], [4, 'Epoch 1 / 2', 'Epoch 2 / 2']);
  assert.match(lines[1], /^\d+ms \d+us\/step - loss=0\.980 val_loss=0\.922$/);
  assert.match(stderrWrites[0], /^eta=\d+\.\d ={9}>-{10} loss=1\.00$/);
});

test('no progress bar is written to a pipe, and verbose 0 is silent', async (t) => {
  assert.deepEqual((await captureOutput(t, false, fitWith({}))).stderrWrites, []);
  assert.deepEqual(await captureOutput(t, true, fitWith({ verbose: 0 })), { lines: [], stderrWrites: [] });
});

test('a dataset of unknown length shows its batch number', async (t) => {
  const dataset = tf.data.generator(function* () {
    yield { xs: tf.ones([2, 3]), ys: tf.ones([2, 1]) };
  });
  const { stderrWrites } = await captureOutput(t, true, (model) => model.fitDataset(dataset, { epochs: 1 }));
  assert.deepEqual(stderrWrites, ['batch 1 loss=1.00']);
});
