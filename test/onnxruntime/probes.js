// Functions that use model files in Node or in a page, and return plain data. `expectations.js` has their results.
const { encodeQuantizedAddModel } = require('../models/tflite-files');
const { EMBEDDINGS, encodeEmbeddingModel, encodeMatrixPowerModel, encodeTransposeModel } = require('./onnx-files');

/** For each tensor type, the elements of a matrix of 3 rows and 2 columns, with the type's extreme values. */
const MATRICES = {
  bool: [1, 0, 0, 1, 1, 1],
  int8: [-128, 127, 0, 1, -1, 2],
  uint8: [255, 0, 128, 1, 2, 3],
  int16: [-32768, 32767, 0, 1, -1, 2],
  uint16: [65535, 0, 32768, 1, 2, 3],
  int32: [-(2 ** 31), 2 ** 31 - 1, 0, 1, -1, 2],
  uint32: [2 ** 32 - 1, 0, 2 ** 31, 1, 2, 3],
  int64: [-(2n ** 63n), 2n ** 63n - 1n, 2n ** 53n + 1n, 1n, -1n, 2n],
  uint64: [2n ** 64n - 1n, 0n, 2n ** 63n, 1n, 2n, 3n],
  float16: [65504, -0, Infinity, NaN, 2 ** -24, 0.5],
  float32: [2 ** 127, -0, -Infinity, NaN, 2 ** -126, 0.5],
  float64: [Number.MAX_VALUE, -0, Infinity, NaN, Number.MIN_VALUE, 0.1],
  string: ['', 'é', '\u{1f994}', 'a\tb\n', '\ufeffx', 'z'],
};

/** The size of a matrix that has more elements than the GPU backend leaves on the host. */
const MATRIX_SIZE = 96;

const toPlainTensor = ({ type, dims, data }) => ({ type, dims, data: [...data] });

/** Uses the ONNX Runtime API `ort` with the session options `options`. */
async function runSessions(ort, options) {
  const transposed = {};
  for (const [type, elements] of Object.entries(MATRICES)) {
    const session = await ort.InferenceSession.create(encodeTransposeModel(type), options);
    transposed[type] = toPlainTensor((await session.run({ x: new ort.Tensor(type, elements, [3, 2]) })).y);
    await session.release();
  }
  const externalData = [{ path: './weights.bin', data: EMBEDDINGS.buffer }];
  const embedder = await ort.InferenceSession.create(encodeEmbeddingModel('weights.bin'), { ...options, externalData });
  const embed = (ids) =>
    embedder.run({ ids: new ort.Tensor('int64', ids), scale: new ort.Tensor('float32', [10], []) });
  const indexError = await embed([3]).catch((error) => error.message);
  const embeddings = await Promise.all(
    [[2, 0], [], [-2]].map(async (ids) => toPlainTensor((await embed(ids)).vectors)),
  );
  const multiplier = await ort.InferenceSession.create(encodeMatrixPowerModel(2), options);
  const x = new ort.Tensor(new Float32Array(MATRIX_SIZE ** 2).fill(1), [MATRIX_SIZE, MATRIX_SIZE]);
  return { transposed, indexError, embeddings, cube: [...new Set((await multiplier.run({ x })).y.data)] };
}

/** Uses ONNX and TFLite models on the backend `backendName`. `embeddingUrl` is that of a model with external data. */
async function runTfjsModels(tf, backendName, embeddingUrl) {
  if (!(await tf.setBackend(backendName))) throw new Error(`the backend ${backendName} did not start`);
  const tensorCount = tf.memory().numTensors;
  const embedder = await tf.loadOnnxModel(embeddingUrl);
  const multiplier = await tf.loadOnnxModel(encodeMatrixPowerModel(2));
  const adder = await tf.loadTFLiteModel(encodeQuantizedAddModel());
  const outputs = tf.tidy(() => {
    const { vectors, squares } = embedder.predict({ scale: tf.scalar(10), ids: tf.tensor([2, 0], [2], 'int32') });
    const { scores } = adder.predict([tf.tensor([[0, 255]], [1, 2], 'int32'), tf.tensor([[1, 2]])]);
    return [vectors.add(1), squares, scores, multiplier.predict(tf.ones([MATRIX_SIZE, MATRIX_SIZE]))];
  });
  [embedder, multiplier, adder].forEach((model) => model.dispose());
  const [vectors, squares, scores, cube] = await Promise.all(outputs.map(async (output) => [...(await output.data())]));
  tf.dispose(outputs);
  const leakedTensorCount = tf.memory().numTensors - tensorCount;
  return { vectors, squares, scores, cube: [...new Set(cube)], leakedTensorCount };
}

/** Resolves to whether the caller's thread ran a timer during a run, for a session of the model at `url`. */
async function isRunOffThread(ort, url) {
  const session = await ort.InferenceSession.create(url);
  let hasTimerRun = false;
  setTimeout(() => (hasTimerRun = true));
  await session.run({ x: new ort.Tensor(new Float32Array(512 * 512).fill(1 / 512), [512, 512]) });
  return hasTimerRun;
}

module.exports = { MATRICES, MATRIX_SIZE, isRunOffThread, runSessions, runTfjsModels };
