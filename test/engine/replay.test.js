// Inference of models replays by default, with the same results as eager execution.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { createGraphModel, createNode, createPlaceholder } = require('../models/graphs');
const { cases: layerCases } = require('../models/layer-cases');
const { Random, assertCallsMatchCpu, assertEager, assertReplayed, countKernels, tf } = require('./support');

const random = new Random(1);
const { layers } = tf;

/** Asserts that the second of two calls of `call` runs no kernel. */
function assertReplays(call) {
  tf.tidy(() => void call());
  assert.equal(countKernels(call), 0);
}

function createClassifier(...extraLayers) {
  return tf.sequential({
    layers: [
      layers.conv2d({ inputShape: [null, null, 3], filters: 8, kernelSize: 3, padding: 'same' }),
      layers.batchNormalization(),
      layers.dropout({ rate: 0.5 }),
      ...extraLayers,
      layers.globalAveragePooling2d({}),
      layers.dense({ units: 4, activation: 'softmax' }),
    ],
  });
}

/** Returns a model of `y = op(x * weight)`, where `weight` is 2. */
function createProductModel(op, attr = {}) {
  const float = { dtype: { type: 'DT_FLOAT' } };
  const node = [
    { name: 'x', op: 'Placeholder', attr: float },
    { name: 'weight', op: 'Const', attr: float },
    { name: 'product', op: 'Mul', input: ['x', 'weight'], attr: {} },
    { name: 'shape', op: 'Shape', input: ['product'], attr: {} },
    { name: 'y', op, input: [op === 'RandomUniform' ? 'shape' : 'product'], attr },
  ].filter(({ name }) => name !== 'shape' || op === 'RandomUniform');
  const weightSpecs = [{ name: 'weight', shape: [], dtype: 'float32' }];
  const artifacts = { modelTopology: { node, versions: {} }, weightSpecs, weightData: Float32Array.of(2).buffer };
  return tf.loadGraphModelSync(tf.io.fromMemorySync(artifacts));
}

test('a layers model replays, at any shape and across batches', async () => {
  const model = createClassifier();
  for (const shape of [
    [1, 6, 6, 3],
    [2, 9, 5, 3],
    [70, 4, 4, 3],
  ]) {
    const x = random.floats(shape);
    await assertCallsMatchCpu(
      () => [model.predict(x), model.predict(x, { batchSize: 3 }), model.predictOnBatch(x)],
      `${shape}`,
    );
    assertReplays(() => model.predictOnBatch(x));
  }
});

test('new weights take effect, and earlier results keep the old values', async () => {
  const model = createClassifier();
  const x = random.floats([2, 6, 6, 3]);
  const [first, unread] = [model.predict(x).arraySync(), model.predict(x)];
  model.setWeights(model.getWeights().map(({ shape }) => random.floats(shape, 0.1, 0.5)));
  await assertCallsMatchCpu(() => model.predict(x), 'after setWeights');
  model.compile({ optimizer: 'adam', loss: 'categoricalCrossentropy' });
  await model.fit(x, tf.oneHot([0, 1], 4), { verbose: 0 });
  await assertCallsMatchCpu(() => model.predict(x), 'after fit');
  assert.deepEqual(unread.arraySync(), first);
});

test('a model that gains or loses a layer is recorded again', async () => {
  const model = createClassifier();
  const x = random.floats([1, 6, 6, 3]);
  for (const change of [() => {}, () => model.add(layers.dense({ units: 2 })), () => model.pop()]) {
    change();
    await assertCallsMatchCpu(() => model.predict(x));
  }
});

test('subclasses, call hooks and stateful layers run on every call', () => {
  let calls = 0;
  class Counted extends layers.reLU().constructor {
    call(inputs, kwargs) {
      calls++;
      return super.call(inputs, kwargs);
    }
  }
  const x = random.floats([1, 6, 6, 3]);
  const [subclassed, hooked] = [createClassifier(new Counted()), createClassifier()];
  assertReplays(() => hooked.predict(x));
  hooked.layers.at(-1).setCallHook(() => calls++);
  for (let round = 0; round < 3; round++) tf.dispose([subclassed.predict(x), hooked.predict(x)]);
  assert.equal(calls, 6);
  for (const model of [subclassed, hooked]) assertReplayed(model, 'predict');
  const rnn = tf.sequential({ layers: [layers.simpleRNN({ units: 2, stateful: true, batchInputShape: [1, 1, 1] })] });
  assert.equal(new Set([0, 1, 2].map(() => rnn.predict(tf.ones([1, 1, 1])).dataSync()[0])).size, 3);
  assertEager(rnn, 'predict', /is stateful/);
});

test('a graph model replays through each of its methods, for each list of outputs', async () => {
  const model = createProductModel('Square');
  const x = random.floats([3, 2]);
  const calls = [
    () => model.predict(x),
    () => model.execute({ x }, ['product', 'y']),
    () => model.execute({ product: x }, 'y'),
  ];
  for (const call of calls) {
    await assertCallsMatchCpu(call);
    assertReplays(call);
  }
  assert.deepEqual((await model.executeAsync(tf.tensor([3]))).arraySync(), [36]);
  await assert.rejects(model.executeAsync({ z: x }), /z/);
});

test('random ops, and ops and kernels of the program, run on every call', () => {
  const x = tf.tensor([1]);
  const predictThreeTimes = (model) => [0, 1, 2].map(() => model.predict(x).dataSync()[0]);
  assert.equal(
    new Set(predictThreeTimes(createProductModel('RandomUniform', { dtype: { type: 'DT_FLOAT' } }))).size,
    3,
  );
  let count = 0;
  tf.registerOp('Abs', () => tf.tensor([++count]));
  assert.deepEqual(predictThreeTimes(createProductModel('Abs')), [1, 2, 3]);
  tf.deregisterOp('Abs');
  const model = createProductModel('Neg');
  assert.deepEqual(predictThreeTimes(model), [-2, -2, -2]);
  const builtIn = tf.getKernel('Neg', 'tenrec');
  tf.unregisterKernel('Neg', 'tenrec');
  tf.registerKernel({ ...builtIn, kernelFunc: () => tf.tensor([++count]) });
  assert.deepEqual(predictThreeTimes(model), [4, 5, 6]);
  tf.unregisterKernel('Neg', 'tenrec');
  tf.registerKernel(builtIn);
});

test('gradients, tf.profile and kept intermediates see each kernel', async () => {
  const model = createProductModel('Square');
  const x = tf.tensor([3]);
  assertReplays(() => model.predict(x));
  assert.deepEqual(
    tf
      .grad((x) => model.predict(x))(x)
      .arraySync(),
    [24],
  );
  assert.deepEqual((await tf.profile(() => model.predict(x))).kernelNames, ['Multiply', 'Square']);
  tf.env().set('KEEP_INTERMEDIATE_TENSORS', true);
  model.predict(x);
  assert.deepEqual(model.getIntermediateTensors().product[0].arraySync(), [6]);
  tf.env().set('KEEP_INTERMEDIATE_TENSORS', false);
});

test('a disposed model throws, and leaks no tensor', () => {
  const x = random.floats([1, 6, 6, 3]);
  const before = tf.memory().numTensors;
  for (const model of [createClassifier(), createProductModel('Square')]) {
    assertReplays(() => model.predict(x));
    model.dispose();
    assert.throws(() => model.predict(x), /disposed/);
  }
  assert.equal(tf.memory().numTensors, before);
});

test('changing a setting or a weight of a layer takes effect', async () => {
  const [leaky, dense] = [layers.leakyReLU({ alpha: 0.1 }), layers.dense({ units: 3 })];
  const other = tf.sequential({ layers: [layers.dense({ inputShape: [3], units: 3 })] }).layers[0];
  const model = tf.sequential({ layers: [layers.lstm({ inputShape: [4, 2], units: 3 }), leaky, dense] });
  const x = random.floats([2, 4, 2]);
  for (const change of [() => {}, () => (leaky.alpha = 0.9), () => (dense.kernel = other.kernel)]) {
    change();
    await assertCallsMatchCpu(() => model.predict(x));
    assertReplays(() => model.predict(x));
  }
});

test('changing a nested setting or the graph of a layers model takes effect', async () => {
  const input = tf.input({ shape: [6, 6, 2] });
  const padding = layers.zeroPadding2d({
    padding: [
      [1, 0],
      [1, 0],
    ],
  });
  const cropping = layers.cropping2D({
    cropping: [
      [1, 0],
      [1, 0],
    ],
  });
  const dense = layers.dense({ units: 2, activation: 'tanh' });
  const features = cropping.apply(padding.apply(input));
  const model = tf.model({ inputs: input, outputs: layers.timeDistributed({ layer: dense }).apply(features) });
  const changes = [
    () => {},
    () => padding.padding[0].reverse(),
    () => cropping.cropping[1].reverse(),
    () => (dense.activation = layers.activation({ activation: 'elu' }).activation),
    () => (dense.bias.val = tf.variable(tf.ones([2]))),
    () => (model.outputs[0] = layers.softmax({ axis: 3 }).apply(model.outputs[0])),
  ];
  const x = random.floats([2, 6, 6, 2]);
  for (const change of changes) {
    change();
    await assertCallsMatchCpu(() => model.predict(x), String(change));
    assertReplayed(model, 'predict', String(change));
  }
});

test('a method that is overridden after the recording runs on every call', (t) => {
  let factor;
  const scaleResult = (object, key) => {
    const original = object[key];
    const value = function (...args) {
      return [original.apply(this, args)].flat()[0].mul(factor);
    };
    return t.mock.method(object, key, value);
  };
  const overrides = [
    ({ dense }) => scaleResult(dense, 'call'),
    ({ dense }) => scaleResult(Object.getPrototypeOf(dense), 'call'),
    ({ dense }) => scaleResult(dense.kernel, 'read'),
    ({ dense }) => scaleResult(Object.getPrototypeOf(dense.kernel), 'read'),
    ({ activation }) => scaleResult(activation.activation, 'apply'),
    ({ pooling }) => scaleResult(Object.getPrototypeOf(pooling), 'poolingFunction'),
    ({ nested }) => scaleResult(nested, 'call'),
    ({ activation }) => void (activation.activation = { apply: (x) => x.mul(factor) }),
    ({ rescaling }) => void Object.defineProperty(rescaling, 'scale', { get: () => factor }),
  ];
  for (const override of overrides) {
    const parts = {
      dense: layers.dense({ units: 1, inputShape: [1, 1], kernelInitializer: 'ones' }),
      activation: layers.activation({ activation: 'relu' }),
      rescaling: layers.rescaling({ scale: 1 }),
      pooling: layers.maxPooling1d({ poolSize: 1 }),
      nested: tf.sequential({ layers: [layers.flatten({ inputShape: [1, 1] })] }),
    };
    const model = tf.sequential({ layers: Object.values(parts) });
    const predict = (value) => ((factor = value), model.predict(tf.ones([1, 1, 1])).dataSync()[0]);
    assert.deepEqual([1, 1, 1].map(predict), [1, 1, 1]);
    assertReplayed(model, 'predict');
    const mocked = override(parts);
    assert.deepEqual([2, 3, 4, 5].map(predict), [2, 3, 4, 5], String(override));
    mocked?.mock.restore();
  }
});

test('a recurrent layer with dropout replays at any number of sequence lengths', async () => {
  const lstm = layers.lstm({ units: 2, dropout: 0.5, recurrentDropout: 0.5, inputShape: [null, 1] });
  const model = tf.sequential({ layers: [lstm] });
  const inputs = Array.from({ length: 20 }, (_, index) => random.floats([1, index + 1, 1]));
  await assertCallsMatchCpu(() => inputs.map((x) => model.predict(x)));
  for (const x of inputs) model.predict(x).dispose();
  assert.equal(
    countKernels(() => inputs.map((x) => model.predict(x))),
    0,
  );
});

test('a weight of a graph model that is replaced, or is a variable, is read on every call', async () => {
  const model = createProductModel('Square');
  const variable = tf.variable(tf.scalar(3));
  const changes = [
    [() => {}, 4],
    [() => (model.weights.weight[0] = variable), 9],
    [() => variable.assign(tf.scalar(4)), 16],
    [() => (model.weights.weight = [tf.scalar(5)]), 25],
  ];
  for (const [change, expected] of changes) {
    change();
    assert.equal((await model.executeAsync(tf.scalar(1))).arraySync(), expected);
    assert.equal(model.execute(tf.scalar(1)).arraySync(), expected);
    assertReplayed(model, 'execute');
  }
});

test('executeAsync of a graph with control flow reads a variable on every call', async () => {
  const nodes = [
    createPlaceholder('x'),
    createNode('isPositive', 'Greater', ['x', 'threshold']),
    createNode('branches', 'Switch', ['x', 'isPositive']),
    createNode('negated', 'Neg', ['branches']),
    createNode('y', 'Merge', ['negated', 'branches:1']),
  ];
  const model = await createGraphModel(nodes, { threshold: tf.scalar(0) });
  const threshold = (model.weights.threshold[0] = tf.variable(tf.scalar(0)));
  const results = [];
  for (const value of [0, 0, 5, 5, 0]) {
    threshold.assign(tf.scalar(value));
    results.push((await model.executeAsync(tf.scalar(3))).arraySync());
  }
  assert.deepEqual(results, [3, 3, -3, -3, 3]);
  assertEager(model, 'execute', /Switch/);
  await model.executeAsync(tf.scalar(3));
  assertReplayed(model, 'nativeExecutor');
  await assert.rejects(model.executeAsync(tf.scalar(3), 'absent'), /absent/);
  assertEager(model, 'nativeExecutor', /rejects the graph: .*absent/);
});

test('executeAsync handles ops that return their input, also as outputs', async () => {
  for (const op of ['PlaceholderWithDefault', 'EnsureShape']) {
    const attributes = { shape: { shape: { dim: [{ size: '1' }] } } };
    const nodes = [
      createPlaceholder('x'),
      createNode('doubled', 'AddV2', ['x', 'x']),
      { ...createNode('alias', op, op === 'EnsureShape' ? ['doubled', 'shape'] : ['doubled']), attr: attributes },
      createNode('y', 'Square', ['alias']),
    ];
    const model = await createGraphModel(nodes, { shape: tf.tensor([1], [1], 'int32') });
    const x = tf.tensor([3]);
    for (const [output, expected] of [
      ['y', 36],
      ['alias', 6],
      ['y', 36],
      ['alias', 6],
    ]) {
      const tensorCount = tf.memory().numTensors;
      const result = await model.executeAsync({ x }, output);
      assert.deepEqual([result.arraySync(), tf.memory().numTensors], [[expected], tensorCount + 1], `${op} ${output}`);
    }
  }
});

test('an edit to a node of a loaded graph takes effect', async () => {
  const model = createProductModel('LeakyRelu', { alpha: { f: 0.5 } });
  const { y } = model.executor.graph.nodes;
  const changes = [
    [() => {}, -1],
    [() => (y.attrParams.alpha.value = 0.25), -0.5],
    [() => (y.op = 'Square'), 4],
    [() => (y.inputNames[0] = 'x'), 1],
  ];
  for (const [change, expected] of changes) {
    change();
    for (let call = 0; call < 2; call++) assert.equal(model.predict(tf.scalar(-1)).arraySync(), expected);
    assertReplayed(model, 'execute');
  }
  const nodes = [
    createPlaceholder('x'),
    createNode('isTrue', 'Equal', ['x', 'x']),
    createNode('branches', 'Switch', ['x', 'isTrue']),
    createNode('y', 'Neg', ['branches:1']),
  ];
  const branching = await createGraphModel(nodes, {});
  assert.equal((await branching.executeAsync(tf.scalar(3))).arraySync(), -3);
  branching.executor.graph.nodes.y.op = 'Square';
  assert.equal((await branching.executeAsync(tf.scalar(3))).arraySync(), 9);
  assertEager(branching, 'nativeExecutor', /edited the loaded graph/);
});

test('a graph model whose methods are overridden runs them on every call', () => {
  const model = createProductModel('Square');
  assertReplays(() => model.predict(tf.scalar(1)));
  let offset = 0;
  model.normalizeInputs = (x) => ({ x: x.add(++offset) });
  assert.deepEqual(
    [0, 0, 0].map((value) => model.predict(tf.scalar(value)).arraySync()),
    [4, 16, 36],
  );
  assertEager(model, 'execute', /normalizeInputs is overridden/);
});

test('every built-in layer replays, except CategoryEncoding, which reads its input', () => {
  for (const [name, inputShapes, build] of layerCases.filter(([name]) => name !== 'categories')) {
    const inputs = inputShapes.map((shape) => tf.input({ shape }));
    const model = tf.model({ inputs, outputs: build(...inputs) });
    const batch = inputShapes.map((shape) => tf.ones([2, ...shape]));
    for (let call = 0; call < 3; call++) tf.dispose(model.predict(batch));
    assertReplayed(model, 'predict', `${name}: ${tf.getReplayStatus(model).predict.reason}`);
  }
});
