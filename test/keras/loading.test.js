// The sources of a Keras model, custom layers, and the errors for bad files.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { runCommand } = require('../models/support');
const { createTempDirectory } = require('../node/support');
const { buildCase } = require('./cases');
const { encodeHdf5, encodeZip } = require('./containers');
const { assertKerasOutputs } = require('./expectations');
const { KerasModelBuilder } = require('./model-builder');
const { predictPlain } = require('./support');

/** Returns the builder of a model with one layer, by default a dense one. */
function buildLayer(className = 'Dense', config = {}, options = {}) {
  const builder = new KerasModelBuilder();
  const defaults = className === 'Dense' ? [{ units: 3 }, { weights: { kernel: [2, 3], bias: [3] } }] : [];
  const args = [builder.addInput([1, 2])];
  return builder.addOutputs(
    builder.addLayer(className, { ...defaults[0], ...config }, args, { ...defaults[1], ...options }),
  );
}

test('a model loads from bytes, a Blob, a file of any name and a server', async (t) => {
  const builder = buildCase('normalization');
  const [bytes, file] = [builder.encodeArchive({ isCompressed: true }), path.join(createTempDirectory(t), 'download')];
  fs.writeFileSync(file, bytes);
  const server = http.createServer((request, response) =>
    request.headers['x-client'] === 'test' ? response.end(bytes) : response.writeHead(404).end(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/model.keras?version=2`;
  for (const source of [bytes, new Uint8Array(bytes).buffer, new Blob([bytes]), `file://${file}`, url]) {
    const model = await tf.loadLayersModel(source, { requestInit: { headers: { 'x-client': 'test' } } });
    assertKerasOutputs(predictPlain(model, builder), 'normalization');
  }
  await assert.rejects(tf.loadLayersModel(url), /model\.keras.*HTTP status 404/);
  await assert.rejects(tf.loadGraphModel(`file://${file}`), /pass its URL to tf\.loadLayersModel/);
});

test('a directory with the extension .keras holds a TF.js model', async (t) => {
  const url = `file://${path.join(createTempDirectory(t), 'copy.keras')}`;
  await (await tf.loadLayersModel(buildLayer().encodeArchive())).save(url);
  assert.equal((await tf.loadLayersModel(url)).countParams(), 9);
});

test("the converter's output loads without a global TextEncoder", async (t) => {
  t.mock.property(globalThis, 'TextEncoder', undefined);
  assert.equal((await tf.loadLayersModel(tf.io.fromMemory(buildLayer().createConverterArtifacts()))).countParams(), 9);
});

test('an HDF5 file of Keras 2 loads as its converted form does', async () => {
  const layer = { class_name: 'Dense', config: { name: 'y', units: 1, use_bias: false, batch_input_shape: [null, 2] } };
  const config = { class_name: 'Sequential', config: { name: 'model', layers: [layer] } };
  const bytes = encodeHdf5(
    { 'model_weights/y/y/kernel:0': { shape: [2, 1], values: Float32Array.of(2, 3) } },
    {
      '': { keras_version: '2.15.0', model_config: JSON.stringify(config) },
      model_weights: { layer_names: ['y'] },
      'model_weights/y': { weight_names: ['y/kernel:0'] },
    },
  );
  assert.deepEqual((await tf.loadLayersModel(bytes)).predict(tf.tensor([[1, 10]])).arraySync(), [[32]]);
});

test('a custom layer gets its config and its weights once its class is registered', async () => {
  const builder = buildLayer('package>Gain', { extra_gain: 2 }, { module: '__main__', weights: { gain: [2] } });
  await assert.rejects(
    tf.loadLayersModel(builder.encodeArchive()),
    /\(Gain\): this class is not supported.*registerClass/,
  );
  class Gain extends tf.layers.Layer {
    static className = 'Gain';

    constructor(config) {
      super(config);
      this.extraGain = config.extraGain;
    }

    build() {
      this.gain = this.addWeight('gain', [2], 'float32', tf.initializers.zeros());
    }

    call([x]) {
      return x.mul(this.gain.read()).mul(this.extraGain);
    }
  }
  tf.serialization.registerClass(Gain);
  const model = await tf.loadLayersModel(builder.encodeArchive());
  assert.deepEqual(
    model.predict(tf.ones([1, 2])).dataSync(),
    builder.weights[0].values.map((value) => 2 * value),
  );
});

function replaceEntry(name, contents, options) {
  const entries = { ...buildLayer().createArchiveEntries(), [name]: contents };
  return encodeZip(Object.fromEntries(Object.entries(entries).filter((entry) => entry[1] !== undefined)), options);
}

function flipByte(bytes, index) {
  bytes[index] ^= 1;
  return bytes;
}

/** Returns the config of `depth` models, each of which is the only layer of the previous one. */
function createNestedConfig(depth) {
  const input = { class_name: 'InputLayer', config: { name: 'x', batch_shape: [null, 2] } };
  const layers = depth > 1 ? [input, createNestedConfig(depth - 1)] : [input];
  return { class_name: 'Sequential', config: { name: `level${depth}`, layers } };
}

const BAD_FILES = [
  ['a truncated archive', () => buildLayer().encodeArchive().subarray(0, 2000), /zip archive is truncated or corrupt/],
  ['a truncated HDF5 file', () => buildLayer().encodeHdf5File().subarray(0, 2000), /HDF5 data is truncated or corrupt/],
  ['a changed weight', () => flipByte(buildLayer().encodeArchive(), 2000), /model\.weights\.h5 .*corrupt/],
  ['an archive of other files', () => encodeZip({ 'data.pkl': 'x' }), /config\.json .*not a Keras model/],
  ['an archive without weights', () => replaceEntry('model.weights.h5', undefined), /model\.weights\.h5 .*missing/],
  ['a file of weights alone', () => buildLayer().createArchiveEntries()['model.weights.h5'], /holds only weights/],
  ['a Git LFS pointer', () => Buffer.from('version https://git-lfs.github.com/spec/v1'), /got a Git LFS pointer/],
  [
    'a zip bomb',
    () => replaceEntry('config.json', Buffer.alloc(20 << 20, ' '), { isCompressed: true }),
    /expand past the limit/,
  ],
  ['deep nesting', () => replaceEntry('config.json', JSON.stringify(createNestedConfig(35))), /limit of 32 levels/],
  ['a subclassed model', () => replaceEntry('config.json', '{"class_name":"Net"}'), /subclassed model "Net"/],
  ['a Lambda layer', () => buildLayer('Lambda').encodeArchive(), /Lambda/],
  [
    'an unknown setting',
    () => buildLayer('Dense', { lora_rank: 2 }).encodeArchive(),
    /"dense" \(Dense\): lora_rank = 2 is not/,
  ],
  [
    'an unknown activation',
    () => buildLayer('Dense', { activation: 'glu' }).encodeArchive(),
    /activation = "glu" is not/,
  ],
  [
    'an unknown argument',
    () => buildLayer('Dense', {}, { kwargs: { scale: 2 } }).encodeArchive(),
    /argument scale is not/,
  ],
  [
    'a missing weight',
    () => buildLayer('Dense', {}, { weights: { kernel: [2, 3] } }).encodeArchive(),
    /no weight "dense\/bias"/,
  ],
  ['an unused weight', () => buildLayer('Dense', { use_bias: false }).encodeArchive(), /no layer .* has the weight/],
  ['a weight of another shape', () => buildLayer('Dense', { units: 1e9 }).encodeArchive(), /kernel/],
];

for (const [name, createBytes, expectedMessage] of BAD_FILES) {
  test(`${name} is one error at load, in TF.js and in the command`, async (t) => {
    const [file, tensorCount] = [path.join(createTempDirectory(t), 'model.keras'), tf.memory().numTensors];
    fs.writeFileSync(file, createBytes());
    await assert.rejects(tf.loadLayersModel(`file://${file}`), ({ message }) => {
      assert.match(message, expectedMessage);
      return message.startsWith(`Cannot load the model file://${file}: `);
    });
    assert.equal(tf.memory().numTensors, tensorCount);
    const { status, stderr } = runCommand('bench', file, '--runs', '1');
    assert.equal(status, 1);
    assert.match(stderr, /^error: .*\n$/);
    assert.match(stderr, expectedMessage);
  });
}
