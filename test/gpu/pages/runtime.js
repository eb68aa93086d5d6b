// Replays models, and recovers from failures, in a page. Each function returns data that can be cloned.
const { APIS, getOutcome } = require('./resources');

async function startBackend(backend) {
  tenrec.configureGpu({ hostElements: 0 });
  if (!(await tf.setBackend(backend))) throw new Error(`${backend} did not start`);
}

/** Resolves to the number of calls of each method that creates a resource or submits, during `action`. */
async function countCalls(action) {
  const methods = [
    [GPUDevice, 'createBuffer', 'createBindGroup', 'createComputePipeline', 'createComputePipelineAsync'],
    [GPUQueue, 'submit'],
    [WebGL2RenderingContext, 'createBuffer', 'createTexture', 'createFramebuffer', 'createProgram'],
  ].flatMap(([{ prototype }, ...names]) => names.map((name) => [prototype, name, prototype[name]]));
  const counts = {};
  for (const [prototype, name, method] of methods) {
    prototype[name] = function (...args) {
      counts[name] = (counts[name] ?? 0) + 1;
      return method.apply(this, args);
    };
  }
  await action();
  for (const [prototype, name, method] of methods) prototype[name] = method;
  return counts;
}

/** Returns the calls of the first and of the last prediction of a model, each with a new input and a read. */
async function countReplayCalls() {
  const layers = [
    tf.layers.conv2d({ inputShape: [16, 16, 1], filters: 4, kernelSize: 3, kernelInitializer: 'ones' }),
    tf.layers.maxPooling2d({ poolSize: 2 }),
    tf.layers.flatten(),
    tf.layers.dense({ units: 4, kernelInitializer: 'ones' }),
  ];
  const model = tf.sequential({ layers });
  const [counts, scores] = [[], []];
  const predict = async (value) => {
    const output = tf.tidy(() => model.predict(tf.tensor(new Float32Array(16 * 16).fill(value), [1, 16, 16, 1])));
    scores.push((await output.data()).join());
    output.dispose();
  };
  for (const value of [0, 1, 0, 1, 0, 1]) counts.push(await countCalls(() => predict(value)));
  const steps = tenrec.profileSteps(() => model.predict(tf.zeros([1, 16, 16, 1])));
  return { first: counts[0], last: counts.at(-1), scores, totalMs: steps.reduce((sum, { ms }) => sum + ms, 0) };
}

/** Starts reads whose buffers are reused while their shaders still compile, and ends with a synchronous read. */
async function readWhileCompiling() {
  const startRead = (op) => {
    const result = tf.tidy(() => tf[op]([0, 0]).add([op.length, 1]));
    const read = result.array();
    result.dispose();
    return read;
  };
  const inBackground = await Promise.all(['sinh', 'erf'].map(startRead));
  return [...inBackground, ...(await Promise.all([startRead('atanh'), tf.asin([0, 0]).add(7).arraySync()]))];
}

/** Loses the device, and returns the outcome of each kind of read, and of the same work after `setBackend`. */
async function restartAfterLoss() {
  const [backend, createTensor] = [tf.getBackend(), () => tf.ones([100, 100]).neg()];
  const api = APIS[backend];
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [2] })] });
  model.setWeights([tf.tensor2d([[2], [3]]), tf.tensor1d([1])]);
  const predict = () => model.predict(tf.tensor2d([[1, 1]])).dataSync()[0];
  const predictions = [predict(), predict(), predict()];
  const evaluated = [createTensor(), createTensor()];
  await tf.time(() => {});
  api.loseDevice(api.getDevice());
  const reads = [
    () => evaluated[0].dataSync(),
    () => evaluated[1].data(),
    () => createTensor().dataSync(),
    () => createTensor().data(),
  ];
  const outcomes = await Promise.all(reads.map(getOutcome));
  const options = await api.createOptions();
  tenrec.configureGpu(options);
  await tf.setBackend(backend);
  const isSuppliedDevice = api.getDevice() === Object.values(options)[0];
  predictions.push(predict(), predict(), predict());
  outcomes.push(await getOutcome(() => evaluated[0].neg().data()));
  return { outcomes, isSuppliedDevice, predictions, restarted: (await createTensor().data())[0] };
}

/** Starts `backend` where canvases and WebGL return random bytes, as under Firefox's `resistFingerprinting`. */
async function computeWithRandomizedReads(backend) {
  const randomize = (array) => array.set(array.map((_, index) => (index * 2654435761) >>> 24));
  WebGL2RenderingContext.prototype.getBufferSubData = (_target, _offset, destination) => randomize(destination);
  const { getImageData } = OffscreenCanvasRenderingContext2D.prototype;
  OffscreenCanvasRenderingContext2D.prototype.getImageData = function (...args) {
    const image = getImageData.apply(this, args);
    randomize(image.data);
    return image;
  };
  await startBackend(backend);
  const train = async (layer) => {
    const model = tf.sequential({ layers: [layer] });
    model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
    const y = tf.ones([2, ...model.outputShape.slice(1)]);
    const { loss } = (await model.fit(tf.tensor2d([[0], [2]]), y, { epochs: 4 })).history;
    return loss[3] < loss[0];
  };
  const [result, onGpu] = [tf.neg([1, 2]), tf.tensor(APIS[backend].createData(new Float32Array(4)))];
  await result.data();
  return {
    syncError: await getOutcome(() => onGpu.neg().dataSync()),
    values: [tf.neg([3, 4]).arraySync(), await result.neg().array(), await tf.unique(tf.neg([5, 5])).values.array()],
    hasTrained: [
      await train(tf.layers.dense({ units: 1, inputShape: [1] })),
      await train(tf.layers.embedding({ inputDim: 3, outputDim: 1, inputLength: 1 })),
    ],
  };
}

module.exports = {
  ...require('./interop'),
  computeWithRandomizedReads,
  countReplayCalls,
  readWhileCompiling,
  restartAfterLoss,
  startBackend,
};
