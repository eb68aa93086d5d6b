const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { join, relative } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { Worker } = require('node:worker_threads');
const tf = require('tenrec');
const { root, createTempDirectory, createSmallModel } = require('./support');

const loadModel = (directory) => tf.loadLayersModel(`file://${directory}/model.json`);
const getDistinctWeightValues = (model) => [...new Set(model.getWeights().flatMap((weight) => [...weight.dataSync()]))];

async function saveSmallModel(t, value = 1) {
  const directory = join(createTempDirectory(t), 'model');
  await createSmallModel(tf, value).save(`file://${directory}`);
  return directory;
}

function editManifest(directory, edit) {
  const json = JSON.parse(fs.readFileSync(join(directory, 'model.json')));
  edit(json.weightsManifest[0]);
  fs.writeFileSync(join(directory, 'model.json'), JSON.stringify(json));
}

test('a model keeps its weights, optimizer and metadata', async (t) => {
  const directory = createTempDirectory(t);
  const model = createSmallModel(tf, 2);
  model.setUserDefinedMetadata({ labels: ['é'] });
  const { modelArtifactsInfo } = await model.save(tf.io.fileSystem(directory), { includeOptimizer: true });
  assert.deepEqual(fs.readdirSync(directory), ['model.json', 'weights.bin']);
  assert.equal(modelArtifactsInfo.weightDataBytes, fs.statSync(join(directory, 'weights.bin')).size);
  const loaded = await loadModel(directory);
  assert.deepEqual([getDistinctWeightValues(loaded), loaded.getUserDefinedMetadata()], [[2], { labels: ['é'] }]);
  assert.equal(loaded.optimizer.getClassName(), 'SGD');
});

test('a pretrained graph model survives a save and a load', async (t) => {
  const directory = createTempDirectory(t);
  const model = await tf.loadGraphModel(`file://${root}/node_modules/@vladmandic/human/models/emotion.json`);
  await model.save(`file://${directory}`);
  const input = tf.randomUniform([1, 64, 64, 1], 0, 1, 'float32', 1);
  assert.deepEqual(
    (await tf.loadGraphModel(`file://${directory}`)).predict(input).dataSync(),
    model.predict(input).dataSync(),
  );
});

test('paths may be relative, raw or escaped, with spaces and accents', async (t) => {
  const directory = join(createTempDirectory(t), 'mes modèles', '100% #1');
  await createSmallModel(tf, 3).save(pathToFileURL(directory).href);
  for (const url of [pathToFileURL(directory).href, `file://${directory}`, `file://${relative('.', directory)}`]) {
    assert.deepEqual(getDistinctWeightValues(await tf.loadLayersModel(`${url}/model.json`)), [3]);
  }
  const literal = join(createTempDirectory(t), 'a%20b');
  fs.renameSync(directory, literal);
  assert.deepEqual(getDistinctWeightValues(await loadModel(literal)), [3]);
});

test('model.json may start with a byte order mark, and weights may be sharded', async (t) => {
  const directory = await saveSmallModel(t);
  const weights = fs.readFileSync(join(directory, 'weights.bin'));
  fs.writeFileSync(join(directory, 'a'), weights.subarray(0, 13));
  fs.writeFileSync(join(directory, 'b'), weights.subarray(13));
  editManifest(directory, (group) => (group.paths = ['./a', 'b']));
  fs.writeFileSync(join(directory, 'model.json'), `\ufeff${fs.readFileSync(join(directory, 'model.json'))}`);
  assert.deepEqual(getDistinctWeightValues(await loadModel(directory)), [1]);
});

test('the byte length of string weights is read from their length prefixes', async (t) => {
  const directory = createTempDirectory(t);
  const { data, specs } = await tf.io.encodeWeights({ words: tf.tensor(['é', 'longer']), one: tf.scalar(1) });
  await tf.io.fileSystem(directory).save({ modelTopology: {}, weightSpecs: specs, weightData: data });
  const { weightData } = await tf.io.fileSystem(directory).load();
  assert.deepEqual(tf.io.decodeWeights(weightData, specs).words.arraySync(), ['é', 'longer']);
  fs.truncateSync(join(directory, 'weights.bin'), 8);
  await assert.rejects(tf.io.fileSystem(directory).load(), /truncated/);
});

test('the native weight decoder returns the tensors and errors of TF.js', (t) => {
  const data = Uint8Array.from({ length: 128 }, (_, index) => (index < 8 ? [2, 0, 0, 0][index % 4] : index * 37));
  data.set([104, 105, 0, 0, 0, 0], 4);
  const quantized = (dtype) => ({ quantization: { dtype, min: -20.5, scale: 0.3 } });
  const kinds = [['string'], ['float32'], ['int32'], ['complex64'], ['float32', quantized('float16')]];
  for (const dtype of ['float32', 'int32']) kinds.push([dtype, quantized('uint8')], [dtype, quantized('uint16')]);
  const specs = kinds.map(([dtype, rest], index) => ({ name: `w${index}`, shape: [2, 1], dtype, ...rest }));
  const listWeights = (weights) =>
    Object.entries(weights).map(([name, x]) => [name, x.dtype, x.shape, [...x.dataSync()]]);
  const { decodeWeights } = require('@tensorflow/tfjs').io;
  const expected = listWeights(tf.io.decodeWeights(data.buffer, specs));
  const { mock } = t.mock.method(tf.backend(), 'write');
  assert.deepEqual([listWeights(decodeWeights(data.buffer, specs)), mock.callCount()], [expected, 0]);
  assert.throws(() => decodeWeights(data.buffer, [{ ...specs[2], ...quantized('float16') }]), /only supports/);
});

test('a weights path outside the directory is rejected', async (t) => {
  const directory = await saveSmallModel(t);
  const outside = join(directory, '..', 'outside.bin');
  fs.copyFileSync(join(directory, 'weights.bin'), outside);
  fs.symlinkSync(outside, join(directory, 'link.bin'));
  for (const path of ['../outside.bin', outside, 'link.bin']) {
    editManifest(directory, (group) => (group.paths = [path]));
    await assert.rejects(loadModel(directory), /resolves outside the model's directory/);
  }
});

test('a model loads if all its files are links into one other directory', async (t) => {
  const [store, directory] = [await saveSmallModel(t), createTempDirectory(t)];
  for (const name of fs.readdirSync(store)) fs.symlinkSync(join(store, name), join(directory, name));
  assert.deepEqual(getDistinctWeightValues(await loadModel(directory)), [1]);
});

const CORRUPTIONS = [
  [
    (directory) => fs.truncateSync(join(directory, 'weights.bin'), 80),
    /weights.bin.* truncated.* expected 84 bytes, got 80/,
  ],
  [
    (directory) => fs.appendFileSync(join(directory, 'weights.bin'), 'more'),
    /weights.bin.* another model: expected 84 bytes, got 88/,
  ],
  [(directory) => fs.rmSync(join(directory, 'weights.bin')), /weights.bin' does not exist/],
  [(directory) => fs.truncateSync(join(directory, 'model.json'), 80), /model.json: the file is not valid JSON/],
  [(directory) => fs.writeFileSync(join(directory, 'model.json'), 'null'), /neither modelTopology nor weightsManifest/],
  [(directory) => editManifest(directory, (group) => delete group.paths), /paths: expected an array/],
  [
    (directory) => editManifest(directory, (group) => (group.weights[0].shape = [-1])),
    /shape of weight 'hidden\/kernel/,
  ],
  [
    (directory) => editManifest(directory, (group) => (group.weights[0].dtype = 'int64')),
    /dtype of weight .* got 'int64'/,
  ],
];

test('the error for a corrupt model names the file and the cause', async (t) => {
  for (const [corrupt, message] of CORRUPTIONS) {
    const directory = await saveSmallModel(t);
    corrupt(directory);
    await assert.rejects(loadModel(directory), message);
  }
  await assert.rejects(createSmallModel(tf).save(`file://${await saveSmallModel(t)}/model.json`), /exists as a file/);
});

test('the directory holds a complete model before each file operation of a save', async (t) => {
  const directory = await saveSmallModel(t, 1);
  const snapshots = [];
  for (const step of ['open', 'rename', 'rm']) {
    const original = fs.promises[step];
    t.mock.method(fs.promises, step, (...args) => {
      snapshots.push(createTempDirectory(t));
      fs.cpSync(directory, snapshots.at(-1), { recursive: true });
      return original(...args);
    });
  }
  const widerModel = tf.sequential({
    layers: [tf.layers.dense({ units: 9, inputShape: [3], kernelInitializer: 'zeros' })],
  });
  await widerModel.save(`file://${directory}`);
  t.mock.restoreAll();
  const snapshotWeights = await Promise.all(
    snapshots.map(async (snapshot) => getDistinctWeightValues(await loadModel(snapshot)).join()),
  );
  assert.match(snapshotWeights.join(''), /^1+0+$/);
  const killedSnapshot = snapshots.at(-3);
  // Expire the lock file of the interrupted save, for which the next save would wait.
  for (const name of fs.readdirSync(killedSnapshot)) fs.utimesSync(join(killedSnapshot, name), 0, 0);
  await widerModel.save(`file://${killedSnapshot}`);
  assert.deepEqual(fs.readdirSync(killedSnapshot), ['model.json', 'weights.bin']);
});

test('a failed save leaves the previous model and no other file', async (t) => {
  const directory = await saveSmallModel(t, 1);
  t.mock
    .method(fs.promises, 'writeFile')
    .mock.mockImplementationOnce(() => Promise.reject(new Error('no space left')), 2);
  await assert.rejects(
    createSmallModel(tf, 2).save(`file://${directory}`),
    /Cannot save the model to .*: no space left/,
  );
  assert.deepEqual(
    [fs.readdirSync(directory), getDistinctWeightValues(await loadModel(directory))],
    [['model.json', 'weights.bin'], [1]],
  );
});

test('a save succeeds on a file system without hard links', async (t) => {
  t.mock.method(fs.promises, 'link', () => Promise.reject(new Error('not supported')));
  assert.deepEqual(getDistinctWeightValues(await loadModel(await saveSmallModel(t, 5))), [5]);
});

test('concurrent saves do not interleave', async (t) => {
  const directory = createTempDirectory(t);
  await Promise.all([1, 2, 3].map((value) => createSmallModel(tf, value).save(`file://${directory}`)));
  assert.equal(getDistinctWeightValues(await loadModel(directory)).length, 1);
});

test('saves from several threads to one directory do not interleave', async (t) => {
  const directory = createTempDirectory(t);
  const program = `
    const { root, directory, size } = require('node:worker_threads').workerData;
    const { fileSystem } = require(root + '/dist/io');
    const weightSpecs = [{ name: 'w', shape: [size], dtype: 'float32' }];
    (async () => {
      for (let remaining = 10; remaining > 0; remaining--) {
        await fileSystem(directory).save({ modelTopology: {}, weightSpecs, weightData: new ArrayBuffer(4 * size) });
      }
    })();`;
  const save = (size) => once(new Worker(program, { eval: true, workerData: { root, directory, size } }), 'exit');
  await Promise.all([1, 2].map(save));
  await tf.io.fileSystem(directory).load();
  assert.deepEqual(fs.readdirSync(directory), ['model.json', 'weights.bin']);
});

test('a save whose lock expired cannot corrupt the next save, at whichever rename either of them is', async (t) => {
  // A stalled save has no heartbeat.
  t.mock.timers.enable({ apis: ['setInterval'] });
  const modulePath = require.resolve('../../dist/node/io/save');
  // A reloaded module has its own save queue, like another process.
  const save = (directory, size) => {
    delete require.cache[modulePath];
    const weightSpecs = [{ name: 'w', shape: [size], dtype: 'float32' }];
    return require(modulePath).saveModel(
      directory,
      { model: 'model.json', weights: 'weights.bin' },
      {
        modelTopology: {},
        weightSpecs,
        weightData: new ArrayBuffer(4 * size),
      },
    );
  };
  const { rename } = fs.promises;
  let [renameCount, hooksByRenameIndex] = [0, new Map()];
  t.mock.method(
    fs.promises,
    'rename',
    async (...paths) => (await hooksByRenameIndex.get(renameCount++)?.(), rename(...paths)),
  );
  for (const [first, second] of [0, 1, 2].flatMap((first) => [0, 1, 2].map((second) => [first, second]))) {
    const directory = createTempDirectory(t);
    let [stalledSave, nextSave] = [];
    const stall = () =>
      new Promise((resume) => {
        for (const name of fs.readdirSync(directory)) fs.utimesSync(join(directory, name), 0, 0);
        hooksByRenameIndex.set(first + 1 + second, () => (resume(), stalledSave));
        nextSave = save(directory, 2);
      });
    [renameCount, hooksByRenameIndex] = [0, new Map([[first, stall]])];
    await (stalledSave = assert.rejects(save(directory, 1), /Cannot save/).catch((error) => error));
    await nextSave;
    assert.equal(await stalledSave, undefined);
    assert.equal((await tf.io.fileSystem(directory).load()).weightSpecs[0].shape[0], 2);
    assert.deepEqual(fs.readdirSync(directory), ['model.json', 'weights.bin']);
  }
});

test('nodeHTTPRequest sends its request options', async (t) => {
  const directory = await saveSmallModel(t, 4);
  const server = http.createServer((request, response) => {
    response.statusCode = request.headers['x-token'] === 'yes' ? 200 : 403;
    response.end(fs.readFileSync(join(directory, request.url)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/model.json`;
  const model = await tf.loadLayersModel(tf.io.nodeHTTPRequest(url, { headers: { 'x-token': 'yes' } }));
  assert.deepEqual(getDistinctWeightValues(model), [4]);
  await assert.rejects(tf.loadLayersModel(tf.io.nodeHTTPRequest(url)), /403/);
});
