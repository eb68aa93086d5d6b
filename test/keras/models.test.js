// The cases in each format, in TF.js and in the command, against Keras's results.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const tf = require('../..');
const { assertTensorsClose, readNpy, runCommandOrThrow, toPlainTensor } = require('../models/support');
const { createTempDirectory } = require('../node/support');
const { buildCase, CASE_NAMES } = require('./cases');
const { assertKerasOutputs } = require('./expectations');
const { KerasModelBuilder } = require('./model-builder');
const { createInputs, predictPlain } = require('./support');

/** Runs the model at `location` in the command, on the inputs of `builder`. */
function runInCommand(location, builder, directory) {
  const { inputs, outputs } = JSON.parse(runCommandOrThrow('inspect', location, '--json'));
  const assignments = builder.inputs.map(({ values, shape, dtype }, index) => {
    const file = path.join(directory, `input${index}.json`);
    fs.writeFileSync(file, JSON.stringify(tf.tensor(values, shape, dtype).arraySync()));
    return `${inputs[index].name}=${file}`;
  });
  runCommandOrThrow('run', location, '--output', directory, '--input', ...assignments);
  return outputs.map(({ name }) => readNpy(path.join(directory, `${name.replace(/[:.]/g, '_')}.npy`)));
}

for (const name of CASE_NAMES) {
  test(`${name}: each format gives Keras's outputs, also after a save`, async (t) => {
    const [builder, directory] = [buildCase(name), createTempDirectory(t)];
    const locations = ['model.keras', 'model.h5', 'converted', 'saved'].map((file) => path.join(directory, file));
    fs.writeFileSync(locations[0], builder.encodeArchive());
    fs.writeFileSync(locations[1], builder.encodeHdf5File());
    await tf.io.fileSystem(locations[2]).save(builder.createConverterArtifacts());
    for (const location of locations) {
      const tensorCount = tf.memory().numTensors;
      const model = await tf.loadLayersModel(`file://${location}`);
      const outputs = predictPlain(model, builder);
      assertKerasOutputs(outputs, name);
      assert.deepEqual(
        model.outputs.map(({ shape }) => shape.slice(1)),
        outputs.map(({ shape }) => shape.slice(1)),
      );
      if (location === locations[0]) await model.save(`file://${locations[3]}`);
      model.dispose();
      assert.equal(tf.memory().numTensors, tensorCount);
      assertKerasOutputs(runInCommand(location, builder, directory), name);
    }
  });
}

/** Returns the weights of the model of `builder` after three steps of `train(model, inputs, targets)`. */
async function trainThreeSteps(builder, train) {
  const model = await tf.loadLayersModel(builder.encodeArchive());
  const inputs = createInputs(builder);
  const targets = [model.predict(inputs)].flat().map((output) => tf.ones(output.shape));
  model.compile({ optimizer: tf.train.sgd(0.01), loss: tf.losses.meanSquaredError });
  for (let step = 0; step < 3; step++) await train(model, inputs, targets);
  return model;
}

for (const name of CASE_NAMES.filter((caseName) => caseName !== 'spatial')) {
  test(`${name}: a training step replays, and updates every weight as an eager step does`, async () => {
    const builder = buildCase(name);
    const initialWeights = (await tf.loadLayersModel(builder.encodeArchive())).getWeights(true);
    const trainOnBatch = (model, inputs, targets) => model.trainOnBatch(inputs, targets);
    const replayed = await trainThreeSteps(builder, trainOnBatch);
    const eager = await trainThreeSteps(builder, (...args) => tf.profile(() => trainOnBatch(...args)));
    assert.deepEqual(
      [replayed, eager].map((model) => tf.getReplayStatus(model).train.mode),
      ['replayed', 'eager'],
    );
    replayed.weights.forEach((weight, index) =>
      assertTensorsClose(toPlainTensor(weight.read()), toPlainTensor(eager.weights[index].read()), weight.name),
    );
    // A softmax does not depend on the bias of the keys.
    const isUnchanged = (weight, index) =>
      !weight.name.includes('key_bias') && tf.equal(weight.read(), initialWeights[index]).all().dataSync()[0];
    assert.deepEqual(
      replayed.trainableWeights.filter(isUnchanged).map((weight) => weight.name),
      [],
    );
  });
}

/** Resolves to a model with one layer after an input of `shape`, and to that input. */
async function loadLayer(shape, className, config, options) {
  const builder = new KerasModelBuilder();
  builder.addOutputs(builder.addLayer(className, config, [builder.addInput(shape)], options));
  return [await tf.loadLayersModel(builder.encodeArchive()), createInputs(builder)[0]];
}

test('augmentation with a fixed factor transforms images in training', async () => {
  const images = tf.range(0, 9).reshape([1, 3, 3, 1]);
  const cases = [
    ['RandomRotation', { factor: [0.25, 0.25] }, [2, 5, 8, 1, 4, 7, 0, 3, 6]],
    [
      'RandomTranslation',
      { height_factor: 0, width_factor: [1 / 3, 1 / 3], fill_mode: 'constant' },
      [0, 0, 1, 0, 3, 4, 0, 6, 7],
    ],
    ['RandomZoom', { height_factor: [-0.5, -0.5] }, [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6]],
    ['RandomBrightness', { factor: [0.1, 0.1], value_range: [0, 8] }, [0.8, 1.8, 2.8, 3.8, 4.8, 5.8, 6.8, 7.8, 8]],
  ];
  for (const [className, config, values] of cases) {
    const [model] = await loadLayer(images.shape, className, config);
    const expected = { dtype: 'float32', shape: images.shape, values };
    assertTensorsClose(toPlainTensor(model.apply(images, { training: true })), expected, className);
  }
});

test('a replayed training step draws new random numbers', async () => {
  const cases = [
    ['RandomFlip', { mode: 'horizontal' }],
    ['RandomRotation', { factor: 0.2 }],
    ['RandomContrast', { factor: 0.5 }],
  ];
  for (const [className, config] of cases) {
    const builder = new KerasModelBuilder();
    const images = builder.addLayer(className, config, [builder.addInput([16, 3, 3, 1])]);
    builder.addOutputs(builder.addLayer('Dense', { units: 1 }, [images], { weights: { kernel: [1, 1], bias: [1] } }));
    const [model, [x]] = [await tf.loadLayersModel(builder.encodeArchive()), createInputs(builder)];
    model.setWeights([tf.ones([1, 1]), tf.zeros([1])]);
    model.compile({ optimizer: tf.train.sgd(0), loss: 'meanSquaredError' });
    const losses = [];
    for (let step = 0; step < 5; step++) losses.push(await model.trainOnBatch(x, x));
    assert.equal(tf.getReplayStatus(model).train.mode, 'replayed', className);
    assert.equal(new Set(losses).size, losses.length, className);
  }
});

test('a batch normalization that is saved as frozen keeps its statistics until it is made trainable', async () => {
  const weights = { gamma: [2], beta: [2], moving_mean: [2], moving_variance: [2] };
  const [model, x] = await loadLayer([4, 2], 'BatchNormalization', { trainable: false, momentum: 0 }, { weights });
  const readMean = () => toPlainTensor(model.weights.find(({ name }) => name.includes('moving_mean')).read());
  const storedMean = readMean();
  model.apply(x, { training: true });
  assert.deepEqual(readMean(), storedMean);
  model.layers[1].trainable = true;
  model.apply(x, { training: true });
  assertTensorsClose(readMean(), toPlainTensor(x.mean(0)), 'moving_mean');
});

test('a recurrent layer passes its mask on only in a file from before Keras 3.16', async () => {
  const builder = new KerasModelBuilder();
  const ids = builder.addInput([1, 3], [1, 2, 0]);
  const embedding = { weights: { embeddings: [3, 1] }, shape: [3, 1] };
  const x = builder.addLayer('Embedding', { input_dim: 3, output_dim: 1, mask_zero: true }, [ids], embedding);
  const weights = { 'cell/kernel': [1, 1], 'cell/recurrent_kernel': [1, 1], 'cell/bias': [1] };
  const sequence = builder.addLayer('SimpleRNN', { units: 1, return_sequences: true }, [x], { weights });
  builder.addOutputs(sequence, builder.addLayer('GlobalAveragePooling1D', {}, [sequence]));
  for (const [version, stepCount] of Object.entries({ '3.15.0': 2, '3.16.0': 3 })) {
    const artifacts = builder.createConverterArtifacts();
    artifacts.modelTopology.keras_version = version;
    const [steps, average] = (await tf.loadLayersModel(tf.io.fromMemory(artifacts))).predict(createInputs(builder));
    assertTensorsClose(toPlainTensor(average), toPlainTensor(steps.slice(0, [1, stepCount]).mean(1)), version);
  }
});

test('a stateful GRU carries its state until it is reset', async () => {
  const weights = { 'cell/kernel': [2, 3], 'cell/recurrent_kernel': [1, 3], 'cell/bias': [2, 3] };
  const [model, x] = await loadLayer([1, 2, 2], 'GRU', { units: 1, reset_after: true, stateful: true }, { weights });
  const [first, second] = [model.predict(x).arraySync(), model.predict(x).arraySync()];
  model.resetStates();
  assert.notDeepEqual(second, first);
  assert.deepEqual(model.predict(x).arraySync(), first);
});

test('a setting that is not implemented for training fails there, and not in inference', async () => {
  const config = { units: 1, activity_regularizer: { class_name: 'L1', config: { l1: 0.1 } } };
  const [model, x] = await loadLayer([2, 1], 'Dense', config, { weights: { kernel: [1, 1], bias: [1] } });
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  await assert.rejects(
    model.trainOnBatch(x, model.predict(x)),
    /not supported with activity_regularizer in the layer dense/,
  );
});
