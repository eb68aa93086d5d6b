const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { assertTensorsClose, toPlainTensor, savedModelsDirectory } = require('./support');

const { getMetaGraphsFromSavedModel, getNumOfSavedModels, loadSavedModel } = tf.node;
const opsDirectory = path.join(savedModelsDirectory, 'ops');
const loadSignature = (name) => loadSavedModel(opsDirectory, ['serve'], name);
const createInt = (value) => tf.scalar(value, 'int32');

for (const name of fs.readdirSync(savedModelsDirectory)) {
  test(`${name} agrees with TensorFlow`, async () => {
    const [directory, models] = [path.join(savedModelsDirectory, name), new Map()];
    for (const { signature, inputs, outputs } of require(path.join(directory, 'cases.json'))) {
      if (!models.has(signature)) models.set(signature, await loadSavedModel(directory, undefined, signature));
      const feed = Object.entries(inputs).map(([key, { values, shape, dtype }]) => [
        key,
        tf.tensor(values, shape, dtype),
      ]);
      const actual = models.get(signature).predict(Object.fromEntries(feed));
      assert.deepEqual(Object.keys(actual).sort(), Object.keys(outputs).sort());
      for (const key in outputs) assertTensorsClose(toPlainTensor(actual[key]), outputs[key], `${signature} ${key}`);
    }
    assert.ok(models.size > 0);
    models.forEach((model) => model.dispose());
  });
}

test('a loop returns the same result whether it is recorded or, among many lengths, interpreted', async () => {
  const loadModel = () => loadSavedModel(path.join(savedModelsDirectory, 'recurrent'));
  const predictRandom = (model, steps) => toPlainTensor(model.predict(tf.randomUniformInt([2, steps], 0, 20, steps)));
  const [fresh, lengths] = [await loadModel(), [17, 18, 25, 41]];
  const recorded = lengths.map((steps) => predictRandom(fresh, steps));
  fresh.dispose();
  const saturated = await loadModel();
  for (let steps = 1; steps <= 16; steps++) predictRandom(saturated, steps);
  // A length is recorded when it recurs.
  for (const pass of ['interpreted', 'recorded', 'replayed']) {
    lengths.forEach((steps, index) =>
      assertTensorsClose(predictRandom(saturated, steps), recorded[index], `${steps} steps ${pass}`),
    );
  }
  saturated.dispose();
});

test('getMetaGraphsFromSavedModel describes tags and signatures', async () => {
  const [{ tags, signatureDefs }, ...others] = await getMetaGraphsFromSavedModel(
    path.join(savedModelsDirectory, 'attention'),
  );
  assert.deepEqual([tags, Object.keys(signatureDefs), others], [['serve'], ['serve', 'serving_default'], []]);
  const { shape, ...rest } = signatureDefs.serving_default.inputs.x;
  assert.deepEqual(rest, { dtype: 'int32', tfDtype: 'DT_INT32', name: 'serving_default_x:0' });
  assert.deepEqual(shape.map(Number), [-1, -1]);
  const [, width] = signatureDefs.serving_default.outputs.output_0.shape;
  assert.deepEqual([width.getSize(), width.array[0], JSON.stringify(width)], [8, 8, '8']);
});

test('predict returns outputs in the form of its inputs, and leaks nothing', async () => {
  const [singleOutput, twoOutputs, n] = [await loadSignature('case'), await loadSignature('numbered'), createInt(1)];
  const before = tf.memory().numTensors;
  tf.tidy(() => {
    assert.equal(singleOutput.predict(n).arraySync(), 20);
    assert.deepEqual(
      singleOutput.predict([n]).map((y) => y.arraySync()),
      [20],
    );
    assert.deepEqual(
      twoOutputs.predict(n).map((y) => y.arraySync()),
      [3, 11],
    );
    assert.equal(twoOutputs.execute({ n }, '10').arraySync(), 11);
  });
  assert.equal(tf.memory().numTensors, before);
  assert.deepEqual(
    singleOutput.inputs.map(({ name }) => name),
    ['case_n'],
  );
  [singleOutput, twoOutputs].forEach((model) => model.dispose());
});

test('models of one path share a graph until the last is disposed', async () => {
  assert.equal(getNumOfSavedModels(), 0);
  const [add, read] = await Promise.all([loadSignature('add'), loadSignature('read')]);
  assert.equal(getNumOfSavedModels(), 1);
  const twice = tf.jit((n) => add.predict(n).mul(2));
  assert.deepEqual(
    [1, 1].map((n) => twice(createInt(n)).arraySync()),
    [22, 24],
  );
  add.dispose();
  assert.deepEqual([getNumOfSavedModels(), read.predict(createInt(0)).arraySync()], [1, 12]);
  read.dispose();
  assert.equal(getNumOfSavedModels(), 0);
  assert.throws(() => read.predict(createInt(0)), /already been deleted/);
  assert.throws(() => read.dispose(), /already been deleted/);
});

test('invalid arguments are named, and leave nothing loaded', async () => {
  await assert.rejects(loadSavedModel(savedModelsDirectory), /saved_model\.pb/);
  await assert.rejects(loadSavedModel(opsDirectory, ['train']), /does not have tags: train/);
  await assert.rejects(loadSignature('absent'), /does not have signature: absent/);
  await assert.rejects(loadSignature('unsupported'), /unsupported ops or layers: \["Spence"\]/);
  assert.equal(getNumOfSavedModels(), 0);
  const model = await loadSignature('checked');
  assert.throws(() => model.predict({ y: createInt(1) }), /input names are x, however the provided input names are y/);
  assert.throws(() => model.predict(createInt(1)), /expected float32\[\?, 4\] for input "x", got int32\[\]/);
  assert.throws(() => model.predict([[1]]), /inputs: expected tensors/);
  assert.deepEqual(model.predict(tf.ones([1, 4])).arraySync(), [[2, 2, 2, 2]]);
  assert.throws(() => model.predict(tf.fill([1, 4], 9)), /x is too large/);
  assert.throws(() => model.predict(tf.fill([1, 4], -Infinity)), /NaN or infinite values: "x is not finite/);
  model.dispose();
});

test('a wide integer is an error only as an output that does not fit int32', async () => {
  const cube = await loadSignature('cube');
  assert.equal(cube.predict(createInt(2000)).arraySync(), 8_000_000);
  cube.dispose();
  const scaled = await loadSignature('scale_to_int64');
  assert.throws(() => scaled.predict(createInt(1.5e9)).dataSync(), /the int64 value 22\d{8} does not fit int32/);
  scaled.dispose();
});

test('a Range whose step points away from its limit is an error', async () => {
  const model = await loadSignature('count_up');
  assert.throws(() => model.predict(createInt(-2)), /expected a step that reaches -2 from 0/);
  model.dispose();
});

test('an attribute value that is not implemented is named when the model is loaded', async () => {
  for (const [name, description] of [
    ['batch_pool', 'MaxPool with ksize = [2, 1, 1, 1]'],
    ['channel_average', 'AvgPool with ksize = [1, 1, 1, 2]'],
    ['batch_stride', 'Conv2D with strides = [2, 1, 1, 1]'],
    ['truncating_cast', 'Cast with Truncate = true'],
    ['ignored_indices', "GatherNd with bad_indices_policy = 'IGNORE'"],
    ['complex128', "Complex with T = 'DT_DOUBLE'"],
    ['float64_fft', "RFFT with Treal = 'DT_DOUBLE'"],
  ]) {
    const loading = loadSavedModel(path.join(savedModelsDirectory, 'attributes'), ['serve'], name);
    await assert.rejects(loading, ({ message }) => message.includes(description));
  }
});

test('a lookup in a table that is not initialized is an error', async () => {
  const model = await loadSavedModel(path.join(savedModelsDirectory, 'edge-cases'), ['serve'], 'uninitialized_table');
  assert.throws(() => model.predict(createInt(1)), /table "empty" is not initialized/);
  model.dispose();
});
