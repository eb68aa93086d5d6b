// The training steps of a LayersModel replay by default, with the same results as eager execution.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertEager, assertProgramMatchesCpu, assertReplayed, tf } = require('./support');

const { layers } = tf;

/** Returns a compiled model with two outputs, and a function that creates batches for it. */
function createModel({ hidden = {}, middle = layers.batchNormalization(), ...compileOptions } = {}) {
  const random = new Random(3);
  const input = tf.input({ shape: [5] });
  const features = middle.apply(layers.dense({ units: 6, activation: 'tanh', ...hidden }).apply(input));
  const heads = [layers.dense({ units: 3, activation: 'softmax' }), layers.dense({ units: 1 })];
  const model = tf.model({ inputs: input, outputs: heads.map((head) => head.apply(features)) });
  model.trainableWeights.forEach((weight) => weight.write(random.floats(weight.shape, -0.5, 0.5)));
  const loss = ['categoricalCrossentropy', 'meanSquaredError'];
  model.compile({ optimizer: tf.train.adam(0.01), loss, metrics: ['accuracy'], ...compileOptions });
  const createBatch = (size = 8) =>
    tf.tidy(() => [
      random.floats([size, 5]),
      [tf.oneHot(random.ints([size], 0, 2), 3).toFloat(), random.floats([size, 1])],
    ]);
  return { model, createBatch };
}

/**
 * Trains the model of `getOptions()` for 10 steps, and compares the losses, metrics, weights and step count with the
 * cpu backend. `beforeStep(model, stepIndex, createBatch)` changes it. Returns the model that ran on Tenrec, and the
 * replay mode of each of its steps.
 */
async function assertTrainingMatchesCpu(getOptions, beforeStep = () => {}, label = String(getOptions)) {
  const runs = [];
  const train = async () => {
    const { model, createBatch } = createModel(getOptions());
    const [logs, modes] = [[], []];
    runs.push({ model, modes });
    for (let stepIndex = 0; stepIndex < 10; stepIndex++) {
      await beforeStep(model, stepIndex, createBatch);
      logs.push(await model.trainOnBatch(...createBatch()));
      modes.push(tf.getReplayStatus(model).train.mode);
    }
    return [tf.tensor(logs.flat()), tf.scalar(model.optimizer.iterations), ...model.getWeights()];
  };
  await assertProgramMatchesCpu(train, label);
  return runs[0];
}

const atStep5 = (change) => (model, stepIndex, createBatch) => stepIndex === 5 && change(model, createBatch);

const OPTIMIZERS = [
  () => tf.train.adadelta(0.5),
  () => tf.train.adagrad(0.01),
  () => tf.train.adam(0.1, 0.9, 0.9),
  () => tf.train.adamax(0.01, 0.9, 0.999, null, 0.5),
  () => tf.train.momentum(0.01, 0.9),
  () => tf.train.momentum(0.01, 0.5, true),
  () => tf.train.rmsprop(0.01),
  () => tf.train.rmsprop(0.01, 0.9, 0.5, 1e-3, true),
  () => tf.train.sgd(0.01),
];

test('a schedule of every hyperparameter replays one recording', async () => {
  const schedule = ({ optimizer }) => {
    for (const key of ['beta1', 'beta2', 'decay', 'momentum', 'rho']) if (key in optimizer) optimizer[key] *= 0.95;
    if ('epsilon' in optimizer) optimizer.epsilon += 1e-3;
    if (optimizer.setLearningRate) optimizer.setLearningRate(optimizer.learningRate * 0.8);
    else optimizer.learningRate *= 0.8;
  };
  for (const create of OPTIMIZERS) {
    const { modes } = await assertTrainingMatchesCpu(() => ({ optimizer: create() }), schedule, String(create));
    assert.deepEqual(new Set(modes.slice(2)), new Set(['replayed']), String(create));
  }
});

test('a step follows changes to its model, losses, metrics and optimizer', async () => {
  const scaleResult = (object, key) => {
    const original = object[key].bind(object);
    let factor = 1;
    object[key] = (...args) => original(...args).mul(++factor);
  };
  const changes = [
    (model) => model.compile({ optimizer: model.optimizer, loss: 'meanAbsoluteError', metrics: ['mse'] }),
    (model) => (model.optimizer = tf.train.sgd(0.1)),
    (model) => model.setWeights(model.getWeights().map((weight) => weight.mul(0.5))),
    (model) => (model.layers[1].trainable = false),
    (model) => (model.layers[2].momentum = 0.5),
    (model) => (model.layers[2].movingMean.constraint = tf.constraints.nonNeg()),
    (model) => (model.layers[1].kernelRegularizer.l2 = 0.5),
    (model) => (model.layers[1].kernelRegularizer.hasL1 = false),
    (model) => scaleResult(model.layers[1].kernelRegularizer, 'apply'),
    (model) => model.layers[1].losses.pop(),
    (model) => model.layers[1].addLoss(() => model.layers[1].weights[0].read().square().sum()),
    (model) => (model.calculateLosses = () => [model.layers[1].kernel.read().sum()]),
    (model) => (model.layers[1].calculateLosses = () => []),
    (model) => (model.lossFunctions[1] = tf.metrics.meanAbsoluteError),
    (model) => scaleResult(model.lossFunctions, 1),
    (model) => (model.metricsTensors[3][0] = tf.metrics.meanAbsoluteError),
    (model) => scaleResult(model.metricsTensors[2], 0),
    (model) => model.collectedTrainableWeights.pop(),
    (model) => (model.optimizer.applyGradients = () => {}),
    (model) => (model.optimizer.incrementIterations = () => {}),
    (model) => (model.optimizer.accumulatedFirstMoment[0] = null),
    (model) => (model.optimizer.accBeta1 = tf.variable(tf.scalar(0.5))),
    (model) => Object.defineProperty(model.optimizer, 'learningRate', { get: () => 0.1 / model.optimizer.iterations }),
    (model, createBatch) => model.fit(...createBatch(21), { epochs: 3, batchSize: 8, shuffle: false, verbose: 0 }),
    (model, createBatch) => {
      const batches = tf.data.array([8, 8, 8, 3]).map((size) => (([xs, ys]) => ({ xs, ys }))(createBatch(size)));
      return model.fitDataset(batches, { epochs: 2, verbose: 0 });
    },
  ];
  for (const change of changes) {
    const getOptions = () => ({ hidden: { kernelRegularizer: 'l1l2' } });
    const { modes } = await assertTrainingMatchesCpu(getOptions, atStep5(change), String(change));
    assert.equal(modes[4], 'replayed');
  }
});

/** Returns a nested model that applies `sequenceLayer` to 3 time steps of 2 features. */
function wrapSequenceLayer(sequenceLayer) {
  const reshape = layers.reshape({ inputShape: [6], targetShape: [3, 2] });
  return tf.sequential({ layers: [reshape, sequenceLayer, layers.flatten(), layers.dropout({ rate: 0.1 })] });
}

test('steps with dropout or noise replay, and draw the same random numbers as TF.js', async () => {
  const recurrent = { units: 2, dropout: 0.3, recurrentDropout: 0.3, returnSequences: true };
  const middleLayers = [
    () => layers.dropout({ rate: 0.5 }),
    () => layers.dropout({ rate: 0.5, noiseShape: [null, 1] }),
    () => layers.dropout({ rate: 0.5, seed: 7 }),
    () => layers.dropout({ rate: 0.5, seed: 0 }),
    () => layers.dropout({ rate: 0 }),
    () => layers.gaussianDropout({ rate: 0.2 }),
    () => layers.alphaDropout({ rate: 0.2 }),
    () => layers.gaussianNoise({ stddev: 0.5 }),
    () => wrapSequenceLayer(layers.spatialDropout1d({ rate: 0.5 })),
    () => wrapSequenceLayer(layers.timeDistributed({ layer: layers.dropout({ rate: 0.5 }) })),
    () => wrapSequenceLayer(layers.simpleRNN(recurrent)),
    () => wrapSequenceLayer(layers.gru(recurrent)),
    () => wrapSequenceLayer(layers.bidirectional({ layer: layers.lstm({ ...recurrent, kernelRegularizer: 'l1l2' }) })),
  ];
  for (const create of middleLayers) {
    const change = atStep5((model, createBatch) => ((model.layers[2].rate = 0.3), model.evaluate(...createBatch())));
    const { modes } = await assertTrainingMatchesCpu(() => ({ middle: create() }), change, String(create));
    assert.deepEqual([modes[4], modes[9]], ['replayed', 'replayed'], String(create));
  }
});

test("TF.js's loss and metric functions replay like their names", async () => {
  const getOptions = () => ({ loss: tf.losses.huberLoss, metrics: [tf.metrics.meanAbsoluteError] });
  assertReplayed((await assertTrainingMatchesCpu(getOptions)).model, 'train');
});

test('a step that cannot be replayed as a whole replays its backward pass and its update', async () => {
  class Clipping extends tf.AdamOptimizer {
    applyGradients(gradients) {
      const limit = 0.1 / (1 + this.iterations);
      super.applyGradients(gradients.map(({ name, tensor }) => ({ name, tensor: tensor.clipByValue(-limit, limit) })));
    }
  }
  const cases = [
    [() => ({ optimizer: new Clipping(0.01, 0.9, 0.999) }), /optimizer is a subclass/],
    [
      () => ({ loss: (yTrue, yPred) => yTrue.sub(yPred).square().mean().div(yPred.abs().max().arraySync()) }),
      /reads computed data/,
    ],
  ];
  for (const [getOptions, reasonPattern] of cases) {
    const { model } = await assertTrainingMatchesCpu(getOptions);
    assertEager(model, 'train', reasonPattern);
    assertReplayed(model, 'backward');
    assertReplayed(model, 'update');
  }
});

test('a replaced gradient runs on every step', async (t) => {
  const gradient = tf.getGradient('Tanh');
  t.after(() => tf.registerGradient(gradient));
  const { model } = await assertTrainingMatchesCpu(
    () => ({}),
    (_, stepIndex) => {
      if (stepIndex === 0) tf.registerGradient(gradient);
      let factor = stepIndex;
      if (stepIndex === 5) tf.registerGradient({ ...gradient, gradFunc: (dy) => ({ x: () => dy.mul(factor++) }) });
    },
  );
  assertEager(model, 'train', /gradient of Tanh is not built-in/);
  assertEager(model, 'backward', /gradient of Tanh is not built-in/);
});

test('evaluation replays, and follows the weights, the losses and the metrics', async () => {
  const models = [];
  await assertProgramMatchesCpu(async () => {
    let callCount = 0;
    const countingLoss = (yTrue, yPred) => yTrue.sub(yPred).square().mean().mul(++callCount);
    const { model, createBatch } = createModel({ loss: [countingLoss, 'meanSquaredError'] });
    models.push(model);
    const options = { epochs: 3, batchSize: 8, shuffle: false, verbose: 0, validationData: createBatch(20) };
    const { history } = await model.fit(...createBatch(16), options);
    model.metricsTensors[3][0] = tf.metrics.meanAbsoluteError;
    return [tf.tensor(Object.values(history)), ...model.evaluate(...createBatch(32), { batchSize: 8 })];
  });
  assertReplayed(models[0], 'evaluate');
});

test('training leaks no tensor', async () => {
  const customLoss = (yTrue, yPred) => yTrue.sub(yPred).square().mean();
  for (const options of [{ middle: layers.dropout({ rate: 0.5 }) }, { loss: customLoss }]) {
    const { model, createBatch } = createModel(options);
    const batch = createBatch(20);
    const train = async () => {
      await model.trainOnBatch(...batch);
      await model.fit(...batch, { epochs: 2, batchSize: 8, verbose: 0 });
      return [tf.memory().numTensors, tf.backend().numDataIds()];
    };
    const [[tensorCount, dataIdCount], after] = [await train(), await train()];
    assert.equal(after[0], tensorCount);
    // The garbage collector can free the data of earlier tests in the meantime.
    assert.ok(after[1] <= dataIdCount, `expected at most ${dataIdCount} data ids, got ${after[1]}`);
  }
});
