// test/install checks these files with TensorBoard itself.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { BinaryReader, WireType } = require('@bufbuild/protobuf/wire');
const tf = require('tenrec');
const { root, createTempDirectory, createSmallModel } = require('./support');

/** Returns the last value of each field of the protobuf message `bytes`, keyed by field number. */
function decodeFields(bytes) {
  const [reader, result] = [new BinaryReader(bytes), {}];
  const readers = { [WireType.Varint]: 'int64', [WireType.Bit64]: 'double', [WireType.Bit32]: 'float' };
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    result[number] = reader[readers[type] ?? 'bytes']();
  }
  return result;
}

/** Returns the tag, step and value of each summary in the event file of `directory`. */
function readSummaries(directory) {
  const file = fs.readFileSync(join(directory, fs.readdirSync(directory)[0]));
  const events = [];
  for (let offset = 0; offset < file.length; offset += 16 + file.readUInt32LE(offset)) {
    events.push(decodeFields(file.subarray(offset + 12, offset + 12 + file.readUInt32LE(offset))));
  }
  return events.slice(1).map((event) => {
    const value = decodeFields(decodeFields(event[5])[1]);
    const data = value[2] ?? [...new Float32Array(Uint8Array.from(decodeFields(value[8])[4]).buffer)];
    return [Buffer.from(value[1]).toString(), Number(event[2]), data];
  });
}

test('scalars and histograms are written', (t) => {
  const directory = createTempDirectory(t);
  const writer = tf.node.summaryFileWriter(directory, 10, 1000, '.mine');
  writer.scalar('précision', 0.5, 1);
  writer.scalar('huge', tf.scalar(Infinity), 2 ** 40, 'A description');
  writer.histogram('spread', tf.tensor([0, 1, 1, 4, NaN]), 3, 2);
  writer.histogram('constant', tf.tensor([2, 2], [2], 'int32'), 4);
  writer.histogram('empty', tf.tensor([]), 5);
  writer.flush();
  assert.equal(tf.node.summaryFileWriter(directory), writer);
  assert.match(fs.readdirSync(directory).join(), /^events\.out\.tfevents\.[^,]*\.mine$/);
  assert.deepEqual(readSummaries(directory), [
    ['précision', 1, 0.5],
    ['huge', 2 ** 40, Infinity],
    ['spread', 3, [0, 2, 3, 2, 4, 1]],
    ['constant', 4, [1.5, 2.5, 2]],
    ['empty', 5, []],
  ]);
});

test('the queue is flushed when it exceeds maxQueue or after flushMillis', (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const directory = createTempDirectory(t);
  const writer = tf.node.summaryFileWriter(directory, 2, 1000);
  const written = [1, 2, 3, 4].map((step) => (writer.scalar('x', 0, step), readSummaries(directory).length));
  t.mock.timers.tick(1000);
  assert.deepEqual([...written, readSummaries(directory).length], [0, 0, 3, 3, 4]);
});

test('maxQueue and flushMillis may be fractional, infinite or null, as in tfjs-node', (t) => {
  const countWritten = (...options) => {
    const directory = createTempDirectory(t);
    const writer = tf.node.summaryFileWriter(directory, ...options);
    [1, 2, 3].forEach((step) => writer.scalar('x', 0, step));
    const count = readSummaries(directory).length;
    writer.flush();
    return count;
  };
  assert.deepEqual(
    [countWritten(2.5, 0.5), countWritten(Infinity, Infinity), countWritten(null, null, null)],
    [3, 0, 0],
  );
});

test('summaries that could not be written stay queued', (t) => {
  const directory = createTempDirectory(t);
  const writer = tf.node.summaryFileWriter(directory);
  writer.scalar('x', 7, 1);
  t.mock.method(fs, 'appendFileSync', () => assert.fail('no space left'), { times: 1 });
  assert.throws(() => writer.flush(), /no space left/);
  writer.flush();
  assert.deepEqual(readSummaries(directory), [['x', 1, 7]]);
});

test('the queue is written at exit, which it does not delay', (t) => {
  const directory = createTempDirectory(t);
  const script = `require('tenrec').node.summaryFileWriter(process.argv[1]).scalar('last', 7, 1)`;
  execFileSync(process.execPath, ['-e', script, directory], { cwd: root, timeout: 60_000 });
  assert.deepEqual(readSummaries(directory), [['last', 1, 7]]);
});

test('tensorBoard logs batches, epochs, validation and weights', async (t) => {
  const directory = createTempDirectory(t);
  const data = [tf.ones([4, 3]), tf.ones([4, 1])];
  const callbacks = tf.node.tensorBoard(directory, { updateFreq: 'batch', histogramFreq: 2 });
  const { history } = await createSmallModel(tf).fit(...data, {
    epochs: 2,
    batchSize: 2,
    validationData: data,
    verbose: 0,
    callbacks,
  });
  const readSeries = (run, prefix) => readSummaries(join(directory, run)).filter(([tag]) => tag.startsWith(prefix));
  const toEpochSummaries = (losses) => losses.map((loss, i) => ['epoch_loss', i + 1, Math.fround(loss)]);
  assert.deepEqual(readSeries('train', 'epoch_'), toEpochSummaries(history.loss));
  assert.deepEqual(readSeries('val', 'epoch_'), toEpochSummaries(history.val_loss));
  assert.deepEqual(
    readSeries('train', 'batch_').map(([, step]) => step),
    [1, 2, 3, 4],
  );
  assert.deepEqual(
    readSeries('train', 'hidden/kernel').map(([, step, buckets]) => [step, buckets.length]),
    [[0, 90]],
  );
});

test('an invalid argument throws an error that names it', (t) => {
  const writer = tf.node.summaryFileWriter(createTempDirectory(t));
  assert.throws(() => tf.node.summaryFileWriter(''), /logdir: expected a non-empty string/);
  assert.throws(() => writer.scalar('x', tf.ones([2]), 1), /value: expected a number or a tensor of rank 0/);
  assert.throws(() => writer.scalar('x', 1), /step: expected an integer/);
  assert.throws(() => writer.histogram('x', tf.ones([2]), 1, 0), /buckets/);
  assert.throws(() => tf.node.tensorBoard('logs', { updateFreq: 'step' }), /updateFreq: expected 'batch' or 'epoch'/);
});
