// The weights that a save writes have the length of their specs, and the values of the model.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { join } = require('node:path');
const { buffer } = require('node:stream/consumers');
const { test } = require('node:test');
const tf = require('tenrec');
const { createSmallModel, createTempDirectory } = require('./support');

/** The graph `y = x * w` for a weight `w` of two elements, without its data. */
const ARTIFACTS = {
  modelTopology: {
    node: [
      { name: 'x', op: 'Placeholder', attr: { dtype: { type: 'DT_FLOAT' } } },
      { name: 'w', op: 'Const' },
      { name: 'y', op: 'Mul', input: ['x', 'w'] },
    ],
    versions: { producer: 1 },
  },
  weightSpecs: [{ name: 'w', shape: [2], dtype: 'float32' }],
};

const encodeFloats = (...values) => Float32Array.from(values).buffer;
const createStream = (...chunks) => ReadableStream.from(chunks.map((chunk) => new Uint8Array(chunk)));
const loadWeight = async (source) => (await tf.loadGraphModel(source)).predict(tf.ones([2])).arraySync();

async function saveWeight(t, weightData) {
  const directory = createTempDirectory(t);
  await tf.io.fileSystem(directory).save({ ...ARTIFACTS, weightData });
  return directory;
}

/** Starts an HTTP server on loopback for the test `t`, and returns its URL. */
async function startServer(t, listener) {
  const server = http.createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test('a model loaded with streamWeights saves its own weights, even after its source has changed', async (t) => {
  const directory = await saveWeight(t, encodeFloats(2, 3));
  const url = await startServer(t, (request, response) => response.end(fs.readFileSync(join(directory, request.url))));
  const model = await tf.loadGraphModel(`${url}/model.json`, { streamWeights: true });
  fs.writeFileSync(join(directory, 'weights.bin'), Buffer.from(encodeFloats(7, 7)));
  const { modelArtifactsInfo } = await model.save(`file://${directory}`);
  assert.deepEqual([await loadWeight(`file://${directory}`), modelArtifactsInfo.weightDataBytes], [[2, 3], 8]);
  const artifacts = await model.save(tf.io.withSaveHandler(async (saved) => saved));
  assert.deepEqual(await loadWeight(tf.io.fromMemory(artifacts)), [2, 3]);
  await assert.rejects(model.save('unknown://model'), /Cannot find any save handlers/);
});

test('a layers model loaded with streamWeights has its weights, and saves them', async (t) => {
  const directory = createTempDirectory(t);
  await createSmallModel(tf, 2).save(`file://${directory}`);
  const expected = fs.readFileSync(join(directory, 'weights.bin'));
  const url = await startServer(t, (request, response) => response.end(fs.readFileSync(join(directory, request.url))));
  const options = { streamWeights: true };
  for (const source of [`${url}/model.json`, tf.io.http(`${url}/model.json`, options)]) {
    await (await tf.loadLayersModel(source, options)).save(`file://${directory}`);
    assert.deepEqual(fs.readFileSync(join(directory, 'weights.bin')), expected);
  }
  assert.equal((await import('tenrec')).loadLayersModel, tf.loadLayersModel);
});

test('quantized weights from a single-use stream are saved', async (t) => {
  const weightSpecs = [{ ...ARTIFACTS.weightSpecs[0], quantization: { dtype: 'uint8', min: 1, scale: 0.5 } }];
  const stream = createStream([2, 4]);
  const model = await tf.loadGraphModel({
    load: async () => ({ ...ARTIFACTS, weightSpecs, getWeightStream: () => stream }),
  });
  const directory = createTempDirectory(t);
  await model.save(tf.io.fileSystem(directory));
  assert.deepEqual(await loadWeight(`file://${directory}`), [2, 3]);
});

test('a handler saves weights that are streamed, in parts, or in a typed array', async (t) => {
  const sources = [
    { getWeightStream: () => createStream(encodeFloats(2), encodeFloats(3)) },
    { weightData: [encodeFloats(2), encodeFloats(3)] },
    { weightData: Float32Array.of(1, 2, 3, 4).subarray(1, 3) },
  ];
  for (const source of sources) {
    const directory = createTempDirectory(t);
    await tf.io.fileSystem(directory).save({ ...ARTIFACTS, ...source });
    assert.deepEqual(await loadWeight(`file://${directory}`), [2, 3]);
  }
});

test('weights that do not match their specs are rejected, and the previous model stays', async (t) => {
  const directory = await saveWeight(t, encodeFloats(2, 3));
  const stringSpecs = [{ name: 'w', shape: [1], dtype: 'string' }];
  const cases = [
    [{}, /expected 8 bytes, got 0/],
    [{ weightData: encodeFloats(1) }, /expected 8 bytes, got 4/],
    [{ weightData: encodeFloats(1, 1, 1) }, /expected 8 bytes, got 12/],
    [{ weightData: encodeFloats(1), weightSpecs: undefined }, /expected 0 bytes, got 4/],
    [{ weightData: Uint32Array.of(9, 0).buffer, weightSpecs: stringSpecs }, /expected 13 bytes, got 8/],
    [{ weightData: encodeFloats(1), weightSpecs: [{ name: 'w', shape: [1], dtype: 'int64' }] }, /dtype of weight 'w'/],
    [{ getWeightStream: () => createStream(encodeFloats(1)) }, /expected 8 bytes, got 4/],
    [
      { getWeightStream: () => new ReadableStream({ pull: () => assert.fail('connection reset') }) },
      /connection reset/,
    ],
    [{ weightData: encodeFloats(1, 1), modelTopology: Buffer.from('graph') }, /expected a JSON modelTopology/],
  ];
  for (const [fields, message] of cases) {
    await assert.rejects(tf.io.fileSystem(directory).save({ ...ARTIFACTS, ...fields }), message);
  }
  assert.deepEqual(fs.readdirSync(directory), ['model.json', 'weights.bin']);
  assert.deepEqual(await loadWeight(`file://${directory}`), [2, 3]);
});

test('nodeHTTPRequest uploads streamed weights, and none that do not match their specs', async (t) => {
  const bodies = [];
  const url = await startServer(t, async (request, response) => {
    bodies.push(await buffer(request));
    response.end();
  });
  const handler = tf.io.nodeHTTPRequest(url);
  await assert.rejects(handler.save({ ...ARTIFACTS, weightData: encodeFloats(1) }), /expected 8 bytes, got 4/);
  await handler.save({ ...ARTIFACTS, getWeightStream: () => createStream(encodeFloats(2), encodeFloats(3)) });
  assert.deepEqual(
    bodies.map((body) => body.includes(Buffer.from(encodeFloats(2, 3)))),
    [true],
  );
});
