const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Random, assertAllClose, onBackend, snapshot, tf } = require('./support');

const { layers } = tf;

/** The layers before a softmax over three classes, and a batch of their inputs. */
const MODELS = {
  'a CNN with batch norm': (rng) => [
    [
      layers.conv2d({ inputShape: [12, 12, 2], filters: 8, kernelSize: 3, strides: 2, padding: 'same' }),
      layers.batchNormalization(),
      layers.conv2dTranspose({ filters: 4, kernelSize: 3, strides: 2, padding: 'same', activation: 'elu' }),
      layers.separableConv2d({ filters: 6, kernelSize: 3, depthMultiplier: 2, activation: 'tanh' }),
      layers.maxPooling2d({ poolSize: 2 }),
      layers.globalAveragePooling2d({}),
    ],
    rng.floats([16, 12, 12, 2]),
  ],
  'an embedding and recurrent layers': (rng) => [
    [
      layers.embedding({ inputLength: 5, inputDim: 11, outputDim: 6 }),
      layers.lstm({ units: 7, returnSequences: true, recurrentInitializer: 'zeros' }),
      layers.gru({ units: 5, recurrentInitializer: 'zeros' }),
      layers.layerNormalization(),
    ],
    rng.ints([16, 5], 0, 10),
  ],
};

async function fitModel(createLayers) {
  const rng = new Random(2);
  const [body, x] = createLayers(rng);
  const model = tf.sequential({ layers: [...body, layers.dense({ units: 3, activation: 'softmax' })] });
  model.trainableWeights.forEach((weight) => weight.write(rng.floats(weight.shape, -0.5, 0.5)));
  model.compile({ optimizer: tf.train.sgd(0.1), loss: 'categoricalCrossentropy' });
  const y = tf.oneHot(rng.ints([16], 0, 2), 3).toFloat();
  const { history } = await model.fit(x, y, { epochs: 4, batchSize: 8, shuffle: false, verbose: 0 });
  assert.ok(history.loss.at(-1) < history.loss[0], `expected a decreasing loss, got ${history.loss}`);
  return [tf.tensor(history.loss), ...model.getWeights()].map(snapshot);
}

for (const [name, createLayers] of Object.entries(MODELS)) {
  test(`fitting ${name} returns the cpu backend's losses and weights`, async () => {
    const expected = await onBackend('cpu', () => fitModel(createLayers));
    assertAllClose(await fitModel(createLayers), expected, 1e-3, name);
  });
}
