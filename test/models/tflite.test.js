// `tf.loadTFLiteModel`. The tests of the crate `tenrec` cover the operators.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { join } = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const tf = require('tenrec');
const { createTempDirectory } = require('../node/support');
const { encodeQuantizedAddModel } = require('./tflite-files');

const toPlainOutputs = (outputs) => Object.entries(outputs).map(([name, x]) => [name, x.dtype, x.arraySync()]);

test("lists the tensors' own names and default shapes, as tfjs-tflite does", async () => {
  const model = await tf.loadTFLiteModel(encodeQuantizedAddModel().buffer, { numThreads: 2 });
  assert.deepEqual(model.inputs, [
    { name: 'pixels', shape: [1, 2], dtype: 'int32' },
    { name: 'offsets', shape: [1, 2], dtype: 'float32' },
  ]);
  assert.deepEqual(model.outputs, [
    { name: 'sums', shape: [1, 2], dtype: 'float32' },
    { name: 'scores', shape: [1, 2], dtype: 'int32' },
  ]);
});

test('takes and returns the stored integers of quantized tensors', async (t) => {
  const path = join(createTempDirectory(t), 'add.tflite');
  fs.writeFileSync(path, encodeQuantizedAddModel());
  const model = await tf.loadTFLiteModel(pathToFileURL(path).href);
  const [pixels, offsets] = [tf.tensor([[0, 255]], [1, 2], 'int32'), tf.tensor([[1, 2]])];
  const expected = [
    ['sums', 'float32', [[-63, 65.5]]],
    ['scores', 'int32', [[2, 255]]],
  ];
  for (const inputs of [[pixels, offsets], { offsets, pixels }, [pixels, offsets.toInt()]]) {
    assert.deepEqual(toPlainOutputs(model.predict(inputs)), expected);
  }
  assert.deepEqual(model.predict([pixels.tile([3, 1]), offsets]).scores.shape, [3, 2]);
  assert.throws(() => model.predict([pixels.toFloat(), offsets]), /expected uint8\[\?, 2\] for input "pixels"/);
});

test('requests the TFLite file for the URL of a page of TF Hub', async (t) => {
  const { mock } = t.mock.method(globalThis, 'fetch', async () => new Response(encodeQuantizedAddModel()));
  const url = 'http://127.0.0.1/tfhub.dev/publisher/lite-model/add/1';
  for (const source of [url, `${url}?lite-format=tflite`]) await tf.loadTFLiteModel(source);
  const requestedUrls = mock.calls.map((call) => call.arguments[0]);
  assert.deepEqual(requestedUrls, Array(2).fill(`${url}?lite-format=tflite`));
});

test('rejects a truncated file, and a TFLite file as an ONNX model', async () => {
  await assert.rejects(tf.loadTFLiteModel(encodeQuantizedAddModel().subarray(0, 200)), /truncated|corrupt/);
  await assert.rejects(tf.loadOnnxModel(encodeQuantizedAddModel()), /format Onnx, got Tflite/);
});
