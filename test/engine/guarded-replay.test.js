// A model replays although it calls functions of the program, which run exactly once on every call.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertEager, assertProgramMatchesCpu, assertReplayed, tf } = require('./support');

const { layers } = tf;
const CALL_COUNT = 9;

/** Computes `transform(x, { callIndex, weight, kwargs, state })`, where `state` is shared by the whole model. */
class Custom extends layers.Layer {
  static className = 'Custom';
  callCount = 0;

  constructor(transform, state) {
    super({});
    Object.assign(this, { transform, state });
  }

  build() {
    this.weight = this.addWeight('weight', [4, 4], 'float32', tf.initializers.ones());
  }

  call([x], kwargs) {
    const context = { callIndex: this.callCount++, weight: this.weight.read(), kwargs, state: this.state };
    return this.transform(x, context);
  }
}

const scale = (x, { callIndex, weight }) =>
  tf.tidy(() =>
    x
      .matMul(weight)
      .mul(1 / (2 + callIndex))
      .tanh(),
  );

/**
 * Returns a model in which built-in layers with dropout, batch statistics and a skip connection surround two custom
 * layers. Each option is a function like `scale`.
 */
function createModel({ first = scale, second = scale, loss = scale, metric = scale, penalty = scale }) {
  const state = { kept: [] };
  const input = tf.input({ shape: [4] });
  const chain = (x, ...steps) => steps.reduce((y, layer) => layer.apply(y), x);
  const parts = {
    upstream: layers.leakyReLU({ alpha: 0.3 }),
    statistics: layers.batchNormalization(),
    first: new Custom(first, state),
    downstream: layers.leakyReLU({ alpha: 0.3 }),
    second: new Custom(second, state),
  };
  Object.assign(state, parts);
  const dense = layers.dense({ units: 4, kernelRegularizer: 'l1l2' });
  const stem = chain(input, dense, parts.upstream, layers.dropout({ rate: 0.3 }), parts.statistics);
  const branch = chain(stem, parts.first, layers.gaussianNoise({ stddev: 0.1 }), parts.downstream, parts.second);
  const output = chain(layers.add().apply([stem, branch]), layers.dropout({ rate: 0.2 }), layers.dense({ units: 4 }));
  const model = tf.model({ inputs: input, outputs: output });
  const random = new Random(4);
  model.trainableWeights.forEach((weight) => weight.write(random.floats(weight.shape, -1, 1)));
  const callCounts = [0, 0, 0];
  const apply = (transform, slot, x) =>
    transform(x, { callIndex: callCounts[slot]++, weight: parts.first.weight.read(), kwargs: {}, state });
  model.compile({
    optimizer: tf.train.adam(0.02),
    loss: (yTrue, yPred) => apply(loss, 0, yPred).sub(yTrue).square().mean(),
    metrics: [(_, yPred) => apply(metric, 1, yPred).mean()],
  });
  parts.second.addLoss(() => apply(penalty, 2, parts.second.weight.read().mul(1)).square().mean());
  return { model, state, random, getCallCounts: () => [parts.first.callCount, parts.second.callCount, ...callCounts] };
}

/** Trains or predicts, and compares results, weights, call counts and leaks with the cpu backend. Returns the modes. */
async function assertModelMatchesCpu(operation, functions, label) {
  const runs = [];
  await assertProgramMatchesCpu(async () => {
    const { model, state, random, getCallCounts } = createModel(functions);
    const [results, modes] = [[], []];
    runs.push(modes);
    let tensorCount;
    for (let callIndex = 0; callIndex < CALL_COUNT; callIndex++) {
      if (callIndex === 1) tensorCount = tf.memory().numTensors;
      const [x, y] = [random.floats([4, 4]), random.floats([4, 4])];
      if (operation === 'train') results.push(await model.trainOnBatch(x, y));
      else results.push(tf.tidy(() => [...model.predict(x).dataSync()]));
      tf.dispose([x, y]);
      modes.push(tf.getReplayStatus(model)[operation].mode);
    }
    const counts = [...getCallCounts(), tf.memory().numTensors - tensorCount];
    return [
      tf.tensor(results),
      tf.tensor(counts, undefined, 'int32'),
      tf.scalar(Math.random()),
      ...state.kept,
      ...model.getWeights(),
    ];
  }, label);
  return runs[0];
}

/** Functions whose kernels are the same on every call. */
const STABLE_FUNCTIONS = [
  scale,
  (x, { callIndex }) => x.add(tf.tensor([callIndex, 1, 2, Math.random()])),
  (x) => tf.dropout(x, 0.5),
  (x, { weight }) => tf.fused.matMul({ a: x, b: weight, bias: tf.scalar(Math.random()) }).logSoftmax(),
  (x, { callIndex }) => tf.concat(tf.split(x, 2, 1).reverse(), 1).gather([callIndex % 4, 1, 2, 3]),
  (x, { state }) => x.mul((state.activation ??= layers.activation({ activation: 'elu' })).apply(x)),
  (x, { callIndex }) => x.mul(tf.scalar(callIndex).arraySync()).sin(),
];

test('functions with fresh constants and random numbers replay', async () => {
  for (const fn of STABLE_FUNCTIONS) {
    for (const operation of ['train', 'predict']) {
      const modes = await assertModelMatchesCpu(operation, { first: fn, loss: fn, penalty: fn }, `${operation} ${fn}`);
      assert.deepEqual(new Set(modes.slice(2)), new Set(['replayed']), `${operation} ${fn}`);
    }
  }
});

test('a tensor that one function passes to another through JavaScript state keeps its gradient', async () => {
  const first = (x, { state }) => (state.latent = x.square()).sqrt();
  const penalty = (_, { state, callIndex }) => (callIndex === 5 ? state.latent.sin() : state.latent.mul(2));
  const second = (x, { callIndex }) => (callIndex === 7 ? x.cos() : x.sin());
  const modes = await assertModelMatchesCpu('train', { first, second, penalty });
  assert.deepEqual(modes.slice(4), ['replayed', 'eager', 'replayed', 'eager', 'replayed']);
});

/** What a function does on one call only, between two kernels. `y` is the result of the first. */
const DIVERGENCES = [
  (y) => y.cos(),
  (y) => y.reverse(1),
  (y) => y.div(y.abs().max().arraySync()),
  (y) => y.mul(tf.engine().readSync(y.dataId)[0]),
  (y, { state }) => y.add(state.statistics.movingMean.read().arraySync()),
  (y, { state }) => y.add(state.statistics.movingMean.read()),
  (y, { state }) => (state.kept.push(tf.keep(y)), y),
  (y, { state }) => (state.kept.push(tf.variable(y, false)), y),
  (y, { state }) => (state.statistics.movingVariance.read().assign(tf.ones([4])), y),
  (y, { state }) => ((state.upstream.alpha = 0.9), (state.downstream.alpha = 0.9), y),
  (y, { kwargs }) => ((kwargs.training = false), y),
  (y) => tf.customGrad((x, save) => (save([x]), { value: x.neg(), gradFunc: (dy, [saved]) => dy.mul(saved) }))(y),
  (y, { weight }) => tf.grad((x) => x.matMul(weight).sin())(y),
];

test('a function that diverges from its trace finishes the call eagerly, and runs only once', async () => {
  for (const diverge of DIVERGENCES) {
    const fn = (x, context) => {
      const y = tf.fused.matMul({ a: x.mul(Math.random()), b: context.weight });
      return (context.callIndex === 4 ? diverge(y, context) : y).add(Math.random()).tanh();
    };
    const cases = [
      ...['first', 'second', 'loss', 'metric', 'penalty'].map((slot) => ['train', slot]),
      ['predict', 'second'],
    ];
    for (const [operation, slot] of cases) {
      const modes = await assertModelMatchesCpu(operation, { [slot]: fn }, `${operation} ${slot} ${diverge}`);
      assert.deepEqual([modes[3], modes[8]], ['replayed', 'replayed'], `${operation} ${slot} ${diverge}`);
    }
  }
});

test('a function that changes for good is recorded again', async () => {
  const cases = [
    (x, { callIndex }) => (callIndex < 4 ? x.sin().cos() : x.sin()),
    (x, { callIndex }) => [x.sin(), x.cos()][callIndex < 4 ? 0 : 1],
    (x, { callIndex, weight }) => tf.fused.matMul({ a: x, b: weight, transposeB: callIndex >= 4 }),
    (x, { callIndex, weight, state }) => x.matMul(callIndex < 4 ? weight : state.second.weight.read()),
  ];
  for (const first of cases) {
    const modes = await assertModelMatchesCpu('train', { first }, String(first));
    assert.deepEqual(modes.slice(3), ['replayed', 'eager', 'eager', 'recorded', 'replayed', 'replayed'], String(first));
  }
});

test('an error of a function, or an index out of range, leaves the model usable', async () => {
  const first = (x, { callIndex }) => {
    if (callIndex === 3) throw new RangeError('from the layer');
    return x.gather([0, 1, 2, callIndex === 5 ? 9 : 3]);
  };
  const { model, random } = createModel({ first });
  const [x, y] = [random.floats([4, 4]), random.floats([4, 4])];
  const train = () => model.trainOnBatch(x, y);
  for (let call = 0; call < 3; call++) await train();
  const tensorCount = tf.memory().numTensors;
  await assert.rejects(train, /from the layer/);
  await train();
  await assert.rejects(train, /9 is not in/);
  assert.ok((await train()).every(Number.isFinite));
  assert.deepEqual([tf.memory().numTensors, model.optimizer.iterations], [tensorCount, 5]);
  assertReplayed(model, 'train');
});

test('a function that always reads data leaves the backward pass to replay on its own', async () => {
  const { model, random } = createModel({ loss: (x) => x.div(x.abs().max().arraySync()) });
  for (let call = 0; call < 12; call++) await model.trainOnBatch(random.floats([4, 4]), random.floats([4, 4]));
  assertEager(model, 'train', /reads computed data/);
  assertReplayed(model, 'backward');
});
