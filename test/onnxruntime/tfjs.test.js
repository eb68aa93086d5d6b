// `tf.loadOnnxModel` on the addon.
const assert = require('node:assert/strict');
const { join } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const tf = require('tenrec');
const { getHumanModelPath } = require('../models/support');
const { assertTfjsResults, writeModelFiles } = require('./expectations');
const { encodeEmbeddingModel, encodeTransposeModel } = require('./onnx-files');
const { runTfjsModels } = require('./probes');

const createInputs = () => [tf.tensor([1, 2], [2], 'int32'), tf.scalar(2)];

for (const backendName of ['cpu', 'tenrec']) {
  test(`runs ONNX models while ${backendName} is active`, async (t) => {
    const url = pathToFileURL(join(writeModelFiles(t), 'embedding.onnx'));
    assertTfjsResults(await runTfjsModels(tf, backendName, url));
  });
}

test("lists the inputs and outputs with TF.js's dtypes", async () => {
  const model = await tf.loadOnnxModel(encodeEmbeddingModel().buffer);
  assert.deepEqual(model.inputs, [
    { name: 'ids', shape: [-1], dtype: 'int32' },
    { name: 'scale', shape: [], dtype: 'float32' },
  ]);
  assert.deepEqual(model.outputs[0], { name: 'vectors', shape: [-1, 2], dtype: 'float32' });
});

test('execute returns the named outputs, and disposes the others', async () => {
  const [model, inputs] = [await tf.loadOnnxModel(new Blob([encodeEmbeddingModel()])), createInputs()];
  const tensorCount = tf.memory().numTensors;
  assert.deepEqual(model.execute(inputs, 'squares').arraySync(), [1, 4]);
  assert.equal(tf.memory().numTensors, tensorCount + 1);
  const listShapes = (outputs) => model.execute(inputs, outputs).map(({ shape }) => shape);
  assert.deepEqual(listShapes(['squares']), [[2]]);
  assert.deepEqual(listShapes(), [[2, 2], [2]]);
});

test('converts int32 and bool inputs to the declared dtype', async () => {
  for (const [type, dtype, input] of [
    ['float16', 'float32', tf.tensor([[1, 0]], [1, 2], 'int32')],
    ['uint8', 'int32', tf.tensor([[true, false]])],
  ]) {
    const output = (await tf.loadOnnxModel(encodeTransposeModel(type))).predict(input);
    assert.deepEqual([output.dtype, output.arraySync()], [dtype, [[1], [0]]]);
  }
});

test('runs on each call of a function under jit', async () => {
  const model = await tf.loadOnnxModel(encodeTransposeModel('float32'));
  const transposeNegated = tf.jit((x) => model.predict(x.neg()));
  for (const value of [1, 2, 3, 4]) assert.deepEqual(transposeNegated(tf.tensor([[value]])).arraySync(), [[-value]]);
});

test('rejects invalid inputs, outputs and sources', async () => {
  const [model, [ids, scale]] = [await tf.loadOnnxModel(encodeEmbeddingModel()), createInputs()];
  assert.throws(() => model.predict(ids), /each of the inputs \[ids, scale\], got 1/);
  assert.throws(() => model.predict({ ids, size: scale }), /expected the inputs \[ids, scale\], got \[ids, size\]/);
  assert.throws(() => model.predict([ids, 2]), /expected a tensor for input "scale", got type number/);
  assert.throws(() => model.predict([ids.toFloat(), scale]), /for input "ids", got float32\[2\]/);
  assert.throws(() => model.execute([ids, scale], 'rows'), /expected an output among vectors, squares, got rows/);
  model.dispose();
  assert.throws(() => model.predict([ids, scale]), /the model is disposed/);
  await assert.rejects(tf.loadOnnxModel(7), /expected a URL, .* got Number/);
  await assert.rejects(tf.loadOnnxModel(getHumanModelPath('emotion')), /format Onnx, got Graph/);
  await assert.rejects(tf.loadTFLiteModel(encodeEmbeddingModel()), /format Tflite, got Onnx/);
});
