// `tenrec-onnxruntime` on the addon.
require('tsx/cjs');
const assert = require('node:assert/strict');
const { stat } = require('node:fs/promises');
const { join } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const ort = require('../../packages/onnxruntime');
const { serve } = require('../../scripts/serve.ts');
const { assertSessionResults, writeModelFiles } = require('./expectations');
const { encodeEmbeddingModel, encodeMatrixPowerModel, encodeModel, encodeTransposeModel } = require('./onnx-files');
const { runSessions } = require('./probes');

const { InferenceSession, Tensor } = ort;
const createFeeds = () => ({ ids: new Tensor('int64', [1, 2]), scale: new Tensor('float32', [2], []) });
const EXPECTED_VECTORS = Float32Array.of(-6, 8, 10, -12);

for (const options of [{}, { executionProviders: [{ name: 'wasm' }], intraOpNumThreads: 1 }]) {
  test(`runs models of every tensor type with ${JSON.stringify(options)}`, async () =>
    assertSessionResults(await runSessions(ort, options)));
}

test('has the version of the main package, and loads no TF.js', () => {
  const { version, dependencies } = require('../../packages/onnxruntime/package.json');
  assert.equal(version, require('../../package.json').version);
  assert.deepEqual(dependencies, { 'onnxruntime-common': ort.env.versions.node });
  assert.equal(ort.env.versions.web, undefined);
  assert.doesNotMatch(Object.keys(require.cache).join('\n'), /@tensorflow/);
});

test('lists the inputs and outputs with their symbolic dimensions', async () => {
  const session = await InferenceSession.create(encodeEmbeddingModel());
  assert.deepEqual(session.inputNames, ['ids', 'scale']);
  assert.deepEqual(session.outputNames, ['vectors', 'squares']);
  assert.deepEqual(session.inputMetadata, [
    { name: 'ids', isTensor: true, type: 'int64', shape: ['length'] },
    { name: 'scale', isTensor: true, type: 'float32', shape: [] },
  ]);
  const fixed = await InferenceSession.create(encodeEmbeddingModel(), { freeDimensionOverrides: { length: 5 } });
  assert.deepEqual(fixed.outputMetadata[0].shape, [5, 2]);
});

test('finds external data beside a path or a URL', async (t) => {
  const directory = writeModelFiles(t);
  const site = await serve({ '/': directory }, false);
  t.after(site.close);
  const path = join(directory, 'embedding.onnx');
  for (const location of [path, pathToFileURL(path).href, `${site.url}embedding.onnx?version=a/b`]) {
    const session = await InferenceSession.create(location);
    assert.deepEqual((await session.run(createFeeds())).vectors.data, EXPECTED_VECTORS, location);
  }
  const externalData = [{ path: 'weights 100%.bin', data: new Blob([new Float32Array(6).fill(1)]) }];
  const session = await InferenceSession.create(path, { externalData });
  assert.deepEqual([...(await session.run(createFeeds())).vectors.data], [2, 2, 2, 2]);
});

test('loads a model of several chunks from memory', async () => {
  const rowCount = 2 ** 20 + 1;
  const embeddings = Float32Array.from({ length: 2 * rowCount }, (_, index) => index);
  const session = await InferenceSession.create(encodeEmbeddingModel(embeddings, rowCount));
  const ids = new Tensor(BigInt64Array.from({ length: rowCount }, (_, index) => BigInt(index)));
  const { vectors } = await session.run({ ids, scale: new Tensor('float32', [1], []) }, ['vectors']);
  assert.deepEqual(vectors.data, embeddings);
});

test('returns the fetched outputs, in preallocated tensors if there are any', async () => {
  const session = await InferenceSession.create(encodeEmbeddingModel());
  const outputs = await session.run(createFeeds(), ['squares']);
  assert.deepEqual(Object.keys(outputs), ['squares']);
  assert.ok(outputs.squares instanceof Tensor);
  const vectors = new Tensor(new Float32Array(4), [2, 2]);
  assert.equal((await session.run(createFeeds(), { vectors })).vectors, vectors);
  assert.deepEqual(vectors.data, EXPECTED_VECTORS);
  const rejected = session.run(createFeeds(), { vectors: vectors.reshape([4]) });
  await assert.rejects(rejected, /output "vectors": expected a tensor of float32\[2, 2\], got float32\[4\]/);
});

test('copies its feeds, at any byte offset and from any copy of onnxruntime-common', async () => {
  const session = await InferenceSession.create(encodeTransposeModel('uint8'));
  const data = Uint8Array.of(9, 1, 2, 3, 4).subarray(1);
  const x = Object.assign(new (require('onnxruntime-common').Tensor)(data), { dims: [2, 2] });
  const running = session.run({ x });
  data.fill(0);
  assert.deepEqual([...(await running).y.data], [1, 3, 2, 4]);
});

test('computes on another thread, and completes a run after release', async () => {
  const session = await InferenceSession.create(encodeMatrixPowerModel(40));
  const feeds = { x: new Tensor(new Float32Array(512 * 512).fill(1 / 512), [512, 512]) };
  const running = session.run(feeds);
  await session.release();
  assert.equal(await Promise.race([running, stat(__filename).then(() => 'stat')]), 'stat');
  assert.deepEqual([...new Set((await running).y.data)], [1 / 512]);
  await assert.rejects(session.run(feeds), /the model is disposed/);
});

test('rejects invalid feeds, and stays usable', async () => {
  const session = await InferenceSession.create(encodeEmbeddingModel());
  const disposed = new Tensor('int64', [0]);
  disposed.dispose();
  const cases = [
    [undefined, /input 'ids' is missing/],
    [[1, 2], /input "ids": expected a Tensor/],
    [disposed, /input "ids": The tensor is disposed/],
    [new Tensor('int4', Uint8Array.of(1), [2]), /input "ids": expected a tensor type among .*, got int4/],
    [new Tensor('float32', [1]), /expected int64\[\?\] for input "ids", got float32\[1\]/],
    [new Tensor('int64', [1], [1, 1]), /expected int64\[\?\] for input "ids", got int64\[1, 1\]/],
    [Object.assign(new Tensor('int64', [1]), { dims: [2] }), /cannot reshape the 1 elements/],
  ];
  for (const [ids, expected] of cases) await assert.rejects(session.run({ ...createFeeds(), ids }), expected);
  assert.deepEqual((await session.run(createFeeds())).vectors.data, EXPECTED_VECTORS);
});

test('rejects a model that it cannot load, and names the cause', async (t) => {
  const directory = writeModelFiles(t, { 'parent.onnx': encodeEmbeddingModel('../weights.bin') });
  const site = await serve({ '/': directory }, false);
  t.after(site.close);
  const values = [['x', 'float32', []]];
  const cases = [
    [join(directory, 'absent.onnx'), /absent\.onnx/],
    [`${site.url}absent.onnx`, /absent\.onnx: HTTP status 404/],
    [join(directory, 'parent.onnx'), /"\.\.\/weights\.bin" leaves the model's directory/],
    [`${site.url}parent.onnx`, /"\.\.\/weights\.bin" leaves the model's directory/],
    [encodeEmbeddingModel('weights.bin'), /external data file "weights\.bin"/],
    [encodeEmbeddingModel().subarray(0, 60), /truncated|corrupt/],
    [new Uint8Array(), /empty/],
    [encodeModel({ inputs: values, outputs: [['y', 'float32', []]], nodes: [['NoSuchOp', ['x'], ['y']]] }), /NoSuchOp/],
  ];
  for (const [source, expected] of cases) await assert.rejects(InferenceSession.create(source), expected);
  await assert.rejects(InferenceSession.create(encodeEmbeddingModel(), { executionProviders: ['qnn'] }), /\[qnn\]/);
});
