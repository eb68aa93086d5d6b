// The probes of the kernel variants, and of the pipelines that must stay on the GPU.
const { profileSteps } = require('tenrec/backend');
const { Random, evaluate, tf } = require('../kernels/support');

/** Returns the results of `call`, and the names of the steps that computed them, one on each line. */
function profileCall(call) {
  let results;
  const steps = profileSteps(() => void (results = evaluate(call)));
  return { results, steps: steps.map(({ name }) => name).join('\n') };
}

/** Returns a float32 tensor of integers from -4 to 4, whose sums of products are exact in any order. */
function createSmallInts(...shape) {
  let state = shape.length;
  const generate = () => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) >>> 16) % 9;
  return tf.tensor(
    Float32Array.from({ length: tf.util.sizeFromShape(shape) }, () => generate() - 4),
    shape,
  );
}

const multiply = (batch, m, k, n) => tf.matMul(createSmallInts(batch, m, k), createSmallInts(batch, k, n)).relu();

/** Each key is the name of the step that it takes on a hardware adapter in a page. */
const VARIANT_CALLS = {
  'MatMul 128x128': () => multiply(1, 1020, 16, 1024),
  'MatMul 64x64': () => multiply(1, 1024, 20, 500),
  'Conv 64x32': () => tf.conv2d(createSmallInts(2, 64, 65, 3), createSmallInts(3, 3, 3, 32), 1, 'same'),
  'MatMul 32x32': () => multiply(260, 30, 16, 32),
  'MatMul 4x4': () => multiply(1, 49, 960, 160),
  'MatMul 1x4': () => multiply(1, 1, 700, 101),
  'Depthwise 4x4': () => tf.depthwiseConv2d(createSmallInts(1, 128, 126, 32), createSmallInts(3, 3, 32, 1), 1, 'same'),
  'Reduce Max': () => createSmallInts(3, 1000).cumsum(1).max(1),
  Softmax: () => createSmallInts(5, 1000).softmax().mul(1e4).round(),
  Transpose: () => createSmallInts(250, 140).transpose(),
  Sort: () => tf.topk(createSmallInts(2, 900), 300).indices,
};

/** Returns the step names of each of `VARIANT_CALLS`, and a checksum of its result. */
function runVariants() {
  return Object.entries(VARIANT_CALLS).map(([name, call]) => {
    const { steps, results } = profileCall(call);
    return { name, steps, checksum: results[0].values.reduce((hash, value) => (Math.imul(hash, 31) + value) | 0, 0) };
  });
}

/** Returns a function that takes one step of gradient descent on a model of `layers`, for a fixed batch. */
function createTrainingStep(layers, x) {
  const model = tf.sequential({ layers: [...layers, tf.layers.flatten(), tf.layers.dense({ units: 4 })] });
  model.setWeights(model.weights.map(({ shape }, seed) => new Random(seed).floats(shape, -0.1, 0.1)));
  const [optimizer, labels] = [tf.train.sgd(0.1), new Random(9).floats([x.shape[0], 4], 0, 1)];
  return () => {
    optimizer.minimize(() => model.apply(x).sub(labels).square().mean());
    return model.getWeights();
  };
}

const PIPELINES = {
  embedding() {
    const tokens = tf.tensor2d(
      Int32Array.from({ length: 160 }, (_, index) => index ** 2 % 50),
      [8, 20],
    );
    return createTrainingStep([tf.layers.embedding({ inputDim: 50, outputDim: 8, inputLength: 20 })], tokens);
  },
  averagePooling() {
    const convolution = tf.layers.conv2d({ inputShape: [10, 10, 4], filters: 4, kernelSize: 3 });
    const layers = [convolution, tf.layers.upSampling2d({}), tf.layers.averagePooling2d({ poolSize: 4 })];
    return createTrainingStep(layers, new Random(1).floats([2, 10, 10, 4], -1, 1));
  },
  cropAndRotate() {
    const [image, boxes] = [new Random(1).floats([1, 20, 30, 3], 0, 1), tf.tensor2d([[0.11, 0.23, 0.87, 0.71]])];
    return () => [tf.image.cropAndResize(tf.image.rotateWithOffset(image.square(), 0.7), boxes.sqrt(), [0], [8, 8])];
  },
};

/** Returns the step names and the results of each of `PIPELINES`. */
const runPipelines = () => Object.entries(PIPELINES).map(([name, create]) => ({ name, ...profileCall(create()) }));

/** The most layers that a draw has written since `emulateHardware`. */
let maxLayerCount = 0;
const getMaxLayerCount = () => maxLayerCount;

/** In a page, makes the software adapter report itself as hardware, with the minimum limits if `hasMinimumLimits`. */
function emulateHardware(hasMinimumLimits) {
  const overrideGetter = ({ prototype }, name, value) => Object.defineProperty(prototype, name, { get: () => value });
  overrideGetter(GPUAdapterInfo, 'isFallbackAdapter', false);
  overrideGetter(GPUAdapterInfo, 'architecture', 'emulated');
  const gl = WebGL2RenderingContext.prototype;
  const { drawArrays, getParameter } = gl;
  gl.drawArrays = function (...args) {
    const isWritten = (index) =>
      index < getParameter.call(this, gl.MAX_DRAW_BUFFERS) &&
      getParameter.call(this, gl.DRAW_BUFFER0 + index) !== gl.NONE;
    while (isWritten(maxLayerCount)) maxLayerCount++;
    drawArrays.apply(this, args);
  };
  const minimumLimits = { [gl.MAX_DRAW_BUFFERS]: 4, [gl.MAX_COLOR_ATTACHMENTS]: 4, [gl.MAX_TEXTURE_SIZE]: 2048 };
  gl.getParameter = function (name) {
    const value = (hasMinimumLimits ? minimumLimits[name] : undefined) ?? getParameter.call(this, name);
    return typeof value === 'string' ? value.replaceAll('SwiftShader', 'emulated') : value;
  };
  if (!hasMinimumLimits) return;
  const { requestDevice } = GPUAdapter.prototype;
  GPUAdapter.prototype.requestDevice = function () {
    return requestDevice.call(this);
  };
  // This is the limit of compatibility mode.
  overrideGetter(GPUSupportedLimits, 'maxComputeInvocationsPerWorkgroup', 128);
}

module.exports = { emulateHardware, getMaxLayerCount, runPipelines, runVariants };
