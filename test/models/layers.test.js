// Layers models through the command, against tfjs-layers.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { createTempDirectory } = require('../node/support');
const { cases, saveCase } = require('./layer-cases');
const { assertTensorsClose, toPlainTensor, readNpy, runCommandOrThrow } = require('./support');

/** Runs the model in `directory` on each list of inputs, in one process. */
function runSavedModel(directory, ...runs) {
  const { inputs, outputs } = JSON.parse(runCommandOrThrow('inspect', directory, '--json'));
  const files = inputs.flatMap(({ name }, input) =>
    runs.map((tensors, run) => {
      const file = path.join(directory, `input${input}-${run}.json`);
      fs.writeFileSync(file, JSON.stringify(tensors[input].arraySync()));
      return `${name}=${file}`;
    }),
  );
  runCommandOrThrow('run', directory, '--output', directory, '--input', ...files);
  const readOutput = (run, name) =>
    readNpy(path.join(directory, runs.length > 1 ? `input0-${run}` : '', `${name.replace(':', '_')}.npy`));
  return runs.map((_, run) => outputs.map(({ name }) => readOutput(run, name)));
}

function assertPredicts(directory, model, runs) {
  runSavedModel(directory, ...runs).forEach((actual, run) => {
    const expected = [model.predict(runs[run])].flat();
    assert.equal(actual.length, expected.length);
    actual.forEach((output, index) =>
      assertTensorsClose(output, toPlainTensor(expected[index]), model.outputNames[index]),
    );
  });
}

for (const layerCase of cases) {
  test(layerCase[0], async (t) => {
    const directory = createTempDirectory(t);
    const { model, createInputs } = await saveCase(layerCase, directory);
    assertPredicts(directory, model, [createInputs(2), createInputs(2), createInputs(3)]);
  });
}

test('a stateful sequential model carries its state from run to run', async (t) => {
  const directory = createTempDirectory(t);
  const model = tf.sequential({ layers: [tf.layers.lstm({ units: 2, stateful: true, batchInputShape: [1, 3, 2] })] });
  await model.save(`file://${directory}`);
  const x = tf.ones([1, 3, 2]);
  assertPredicts(directory, model, [[x], [x], [x]]);
});

/** Saves `layer` after an input of `shape`, with `settings` and `weights` that only Keras could write. Returns a function that runs it. */
async function saveWithKerasConfig(t, layer, shape, settings, weights) {
  const directory = createTempDirectory(t);
  const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape: shape }), layer] });
  const modelTopology = model.toJSON(null, false);
  Object.assign(modelTopology.config.layers[1].config, settings);
  const { data: weightData, specs: weightSpecs } = await tf.io.encodeWeights(weights);
  await tf.io.fileSystem(directory).save({ modelTopology: { model_config: modelTopology }, weightData, weightSpecs });
  return (x) => runSavedModel(directory, [x])[0][0];
}

test('settings that TF.js rejects or ignores follow Keras', async (t) => {
  const createRandom = (...shape) => tf.randomUniform(shape, -1, 1, 'float32', shape.length);
  const [x, kernel] = [createRandom(1, 5, 4), createRandom(2, 2, 6)];
  const conv = tf.layers.conv1d({ name: 'conv', filters: 6, kernelSize: 2, useBias: false });
  const causal = await saveWithKerasConfig(
    t,
    conv,
    [5, 4],
    { padding: 'causal', groups: 2 },
    { 'conv/kernel': kernel },
  );
  const padded = x.pad([
    [0, 0],
    [1, 0],
    [0, 0],
  ]);
  const groups = padded.split(2, 2).map((part, group) => part.conv1d(kernel.split(2, 2)[group], 1, 'valid'));
  assertTensorsClose(causal(x), toPlainTensor(tf.concat(groups, 2)), 'causal grouped convolution');

  const relu = await saveWithKerasConfig(
    t,
    tf.layers.reLU(),
    [3],
    { negative_slope: 0.5, threshold: 1, max_value: 3 },
    {},
  );
  assert.deepEqual(relu(tf.tensor([[-1, 2, 4]])).values, [-1, 2, 3]);

  const [image, resizing] = [createRandom(1, 4, 7, 1), tf.layers.resizing({ height: 6, width: 6 })];
  const resize = await saveWithKerasConfig(t, resizing, [4, 7, 1], { crop_to_aspect_ratio: true }, {});
  assertTensorsClose(
    resize(image),
    toPlainTensor(tf.image.resizeBilinear(image.slice([0, 0, 1], [1, 4, 4]), [6, 6], false, true)),
    'resizing',
  );

  const [input, recurrent, bias] = [createRandom(4, 6), createRandom(2, 6), createRandom(2, 6).square()];
  const weights = {
    'gru/gru_cell/kernel': input,
    'gru/gru_cell/recurrent_kernel': recurrent,
    'gru/gru_cell/bias': bias,
  };
  const layer = tf.layers.gru({ name: 'gru', units: 2, recurrentActivation: 'sigmoid' });
  const gru = await saveWithKerasConfig(t, layer, [5, 4], { reset_after: true }, weights);
  const runGruStep = (state, row) => {
    const [a, b] = [row.matMul(input), state.matMul(recurrent)].map((y, i) => y.add(bias.unstack()[i]).split(3, 1));
    const [update, reset] = [0, 1].map((gate) => a[gate].add(b[gate]).sigmoid());
    return update.mul(state).add(tf.sub(1, update).mul(a[2].add(reset.mul(b[2])).tanh()));
  };
  assertTensorsClose(gru(x), toPlainTensor(x.unstack(1).reduce(runGruStep, tf.zeros([1, 2]))), 'GRU with reset_after');
});

test('a weight that contradicts the config of its layer is an error', async (t) => {
  const mismatches = [
    [tf.layers.dense({ name: 'l', units: 3 }), [2], { kernel: [2, 4], bias: [4] }],
    [tf.layers.dense({ name: 'l', units: 3 }), [2], { kernel: [2, 3], bias: [1] }],
    [tf.layers.conv1d({ name: 'l', filters: 2, kernelSize: 1 }), [3, 1], { kernel: [1, 1, 3], bias: [3] }],
    [tf.layers.embedding({ name: 'l', inputDim: 3, outputDim: 2 }), [2], { embeddings: [3, 4] }],
    [tf.layers.dense({ name: 'l', units: 3, useBias: false }), [2], { kernel: [2, 3], bias: [3] }],
    [tf.layers.conv1d({ name: 'l', filters: 2, kernelSize: 1 }), [3, 1], { kernel: [2, 1, 2], bias: [2] }],
    [tf.layers.conv1d({ name: 'l', filters: 2, kernelSize: 1 }), [3, 4], { kernel: [1, 2, 2], bias: [2] }, /1 groups/],
    [
      tf.layers.depthwiseConv2d({ name: 'l', kernelSize: 1, useBias: false }),
      [2, 2, 1],
      { depthwise_kernel: [1, 1, 1, 2] },
    ],
    [
      tf.layers.conv2dTranspose({ name: 'l', filters: 2, kernelSize: 1, useBias: false }),
      [2, 2, 1],
      { kernel: [1, 1, 3, 1] },
    ],
    [tf.layers.embedding({ name: 'l', inputDim: 3, outputDim: 2 }), [2], { embeddings: [5, 2] }],
    [tf.layers.simpleRNN({ name: 'l', units: 2 }), [3, 1], { kernel: [1, 2], recurrent_kernel: [2, 2], bias: [1] }],
    [tf.layers.gru({ name: 'l', units: 1 }), [3, 1], { kernel: [1, 3], recurrent_kernel: [1, 3], bias: [2, 3] }],
    [tf.layers.prelu({ name: 'l', sharedAxes: [1] }), [2, 2], { alpha: [2, 2] }],
    [tf.layers.prelu({ name: 'l' }), [2, 2], { alpha: [1, 2] }, /expected float32\[\?, 1, 2\]/],
    [tf.layers.layerNormalization({ name: 'l' }), [2], { gamma: [1], beta: [2] }, /cannot reshape/],
  ];
  for (const [layer, shape, weightShapes, message = /expected weight "\w+"/] of mismatches) {
    const weights = Object.entries(weightShapes).map(([name, weightShape]) => [`l/${name}`, tf.ones(weightShape)]);
    const run = await saveWithKerasConfig(t, layer, shape, {}, Object.fromEntries(weights));
    assert.throws(() => run(tf.ones([1, ...shape])), message, JSON.stringify(weightShapes));
  }
});

test('a config value that is not implemented is rejected by name', async (t) => {
  for (const [layer, settings, description] of [
    [tf.layers.reLU(), { invented: 3 }, 'ReLU with invented = 3'],
    [
      tf.layers.activation({ activation: 'relu' }),
      { activation: 'invented' },
      "Activation with activation = 'invented'",
    ],
    [tf.layers.layerNormalization({ scale: false, center: false }), { rms_scaling: true }, 'with rms_scaling = true'],
    [tf.layers.resizing({ height: 2, width: 2 }), { pad_to_aspect_ratio: true }, 'with pad_to_aspect_ratio = true'],
    [tf.layers.upSampling2d({}), { interpolation: 'bicubic' }, "UpSampling2D with interpolation = 'bicubic'"],
  ]) {
    const run = await saveWithKerasConfig(t, layer, [2, 2, 1], settings, {});
    assert.throws(
      () => run(tf.ones([1, 2, 2, 1])),
      ({ message }) => message.includes(description),
    );
  }
});

test('zero_output_for_mask replaces the outputs of masked time steps', async (t) => {
  const directory = createTempDirectory(t);
  const rnn = tf.layers.simpleRNN({ units: 1, returnSequences: true });
  const model = tf.sequential({ layers: [tf.layers.masking({ inputShape: [3, 1] }), rnn] });
  await model.save(`file://${directory}`);
  const file = path.join(directory, 'model.json');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace('"unroll"', '"zero_output_for_mask":true,"unroll"'));
  const x = tf.tensor([1, 0, 2], [1, 3, 1]);
  assertTensorsClose(
    runSavedModel(directory, [x])[0][0],
    toPlainTensor(model.predict(x).mul(x.sign())),
    'masked outputs',
  );
});
