// Small layers models that use every built-in layer: a name, the shapes of the inputs, and a function of them.
const tf = require('../..');

const L = tf.layers;
const applyInSequence =
  (...layers) =>
  (x) =>
    layers.reduce((y, layer) => layer.apply(y), x);
const applyEach =
  (...layers) =>
  (...inputs) =>
    layers.flatMap((layer) => layer.apply(inputs.length > 1 ? inputs : inputs[0]));

/** Some layers of TF.js overwrite the declared shape of their input, so they get a copy. */
const withCopiedInput = (layer) => ({
  apply: (x) => layer.apply(L.reshape({ targetShape: x.shape.slice(1) }).apply(x)),
});

const channelsFirst = { dataFormat: 'channelsFirst' };
const sequences = { units: 3, returnSequences: true };
const activations = `elu selu relu relu6 linear sigmoid hardSigmoid softplus softsign tanh softmax logSoftmax gelu gelu_new mish swish`;

function createNestedModel(name) {
  return tf.sequential({
    name,
    layers: [L.dense({ units: 4, inputShape: [4], activation: 'tanh' }), L.batchNormalization()],
  });
}

// prettier-ignore
const cases = [
  ['activations', [[2, 5]], applyEach(...activations.split(' ').map((activation) => L.activation({ activation })))],
  ['advanced activations', [[3, 4]], applyEach(
    L.reLU(), L.reLU({ maxValue: 0.5 }), L.leakyReLU({ alpha: 0.1 }), L.prelu({ sharedAxes: [1] }), L.elu(),
    L.thresholdedReLU({ theta: 0.3 }), L.softmax({ axis: -1 }), L.softmax({ axis: [1, 2] }))],
  ['core layers', [[3, 4]], applyEach(
    L.dense({ units: 2, activation: 'relu' }), L.dense({ units: 2, useBias: false }), L.flatten(), L.flatten(channelsFirst),
    L.reshape({ targetShape: [2, -1] }), L.permute({ dims: [2, 1] }), L.dropout({ rate: 0.5 }), L.spatialDropout1d({ rate: 0.5 }),
    L.gaussianNoise({ stddev: 1 }), L.gaussianDropout({ rate: 0.5 }), L.alphaDropout({ rate: 0.5 }), L.rescaling({ scale: 2, offset: -1 }),
    L.batchNormalization(), L.batchNormalization({ axis: 1, center: false }), L.layerNormalization(),
    L.layerNormalization({ axis: [1, 2], scale: false }))],
  ['1-D layers', [[9, 3]], applyEach(
    L.conv1d({ filters: 2, kernelSize: 3, strides: 2, padding: 'same' }), L.conv1d({ filters: 2, kernelSize: 2, dilationRate: 3 }),
    L.maxPooling1d({ poolSize: 2 }), L.averagePooling1d({ poolSize: 3, strides: 2, padding: 'same' }),
    L.globalMaxPooling1d(), L.globalAveragePooling1d())],
  ['2-D layers', [[7, 6, 3]], applyEach(
    L.conv2d({ filters: 2, kernelSize: [3, 2], strides: [2, 1], padding: 'same', activation: 'relu' }),
    L.conv2d({ filters: 2, kernelSize: 2, dilationRate: 2, useBias: false }), L.conv2d({ filters: 2, kernelSize: 2, ...channelsFirst }),
    L.depthwiseConv2d({ kernelSize: 3, depthMultiplier: 2 }), L.separableConv2d({ filters: 4, kernelSize: 3, strides: 2 }),
    L.conv2dTranspose({ filters: 2, kernelSize: 3, strides: 2 }), L.conv2dTranspose({ filters: 2, kernelSize: 3, strides: 2, padding: 'same' }),
    L.maxPooling2d({}), L.averagePooling2d({ poolSize: 3, strides: 2, padding: 'same' }), L.maxPooling2d(channelsFirst),
    L.globalMaxPooling2d({}), L.globalAveragePooling2d(channelsFirst), L.zeroPadding2d({ padding: [[1, 0], [2, 3]] }),
    L.cropping2D({ cropping: [[1, 0], [2, 1]] }), L.upSampling2d({ size: [2, 3] }), L.upSampling2d({ interpolation: 'bilinear', ...channelsFirst }),
    withCopiedInput(L.centerCrop({ height: 3, width: 4 })))],
  ['3-D layers', [[4, 5, 4, 2]], applyEach(
    L.conv3d({ filters: 2, kernelSize: 2, strides: [1, 2, 1] }), L.conv3dTranspose({ filters: 2, kernelSize: 2, strides: 2 }),
    L.maxPooling3d({ poolSize: 2 }), L.averagePooling3d({ poolSize: 2, strides: 1 }))],
  ['merges', [[3, 4], [3, 4]], applyEach(
    L.add(), L.multiply(), L.average(), L.maximum(), L.minimum(), L.concatenate(), L.concatenate({ axis: 1 }),
    L.dot({ axes: 1 }), L.dot({ axes: -1, normalize: true }))],
  ['merges of unequal ranks', [[3, 4], [4]], (a, b) => [
    L.add().apply([a, b]), L.dot({ axes: [2, 1] }).apply([a, b]), L.dot({ axes: 1 }).apply([b, b]), L.repeatVector({ n: 2 }).apply(b)]],
  ['recurrent layers', [[5, 4]], applyEach(
    L.simpleRNN(sequences), L.gru({ units: 3, goBackwards: true, returnState: true }), L.lstm({ ...sequences, returnState: true }),
    L.lstm({ ...sequences, goBackwards: true, useBias: false, recurrentActivation: 'sigmoid' }), L.rnn({ cell: L.gruCell({ units: 2 }) }),
    L.rnn({ cell: [L.lstmCell({ units: 3 }), L.gruCell({ units: 2 }), L.simpleRNNCell({ units: 4 })], returnState: true }))],
  ['initial states', [[5, 4], [3], [3]], (x, h, c) => L.lstm({ units: 3 }).apply([x, h, c])],
  ['wrappers', [[5, 4]], applyEach(
    ...['concat', 'sum', 'mul', 'ave'].map((mergeMode) => L.bidirectional({ layer: L.gru(sequences), mergeMode })),
    L.bidirectional({ layer: L.lstm({ units: 2, returnState: true }), mergeMode: 'concat' }),
    L.timeDistributed({ layer: L.dense({ units: 2 }) }), L.timeDistributed({ layer: createNestedModel('stepwise') }))],
  ['convolutional LSTM', [[3, 5, 5, 2]], applyEach(L.convLstm2d({ filters: 2, kernelSize: 3, returnSequences: true }))],
  ['masks from an embedding', [[6]], applyInSequence(
    L.embedding({ inputDim: 4, outputDim: 3, maskZero: true }), L.dense({ units: 3 }),
    L.bidirectional({ layer: L.lstm(sequences) }), L.gru({ units: 2 })), 'int32'],
  ['masks from zeros', [[6, 1]], applyInSequence(L.masking(), L.simpleRNN(sequences)), 'int32'],
  ['categories', [[1]], applyEach(...['oneHot', 'multiHot', 'count'].map((outputMode) => withCopiedInput(L.categoryEncoding({ numTokens: 4, outputMode })))), 'int32'],
  ['nested and shared layers', [[4], [4]], (a, b) => {
    const x = tf.input({ shape: [4] });
    const middle = tf.model({ inputs: x, outputs: [createNestedModel('deep').apply(x), L.dense({ units: 2 }).apply(x)] });
    const shared = L.dense({ units: 4 });
    return [...middle.apply(shared.apply(a)), shared.apply(shared.apply(b))];
  }],
];

let seed = 0;

/** Saves a case with random weights, and returns the model and a function that creates its inputs for a batch size. */
async function saveCase([, shapes, body, dtype = 'float32'], directory) {
  const inputs = shapes.map((shape) => tf.input({ shape }));
  const model = tf.model({ inputs, outputs: body(...inputs) });
  for (const weight of model.weights) {
    weight.write(tf.randomUniform(weight.shape, /variance/.test(weight.name) ? 0.5 : -1, 1, 'float32', ++seed));
  }
  await model.save(`file://${directory}`);
  const [low, high] = dtype === 'int32' ? [0, 4] : [-2, 2];
  const createInputs = (batchSize) =>
    shapes.map((shape) => tf.randomUniform([batchSize, ...shape], low, high, dtype, ++seed).toFloat());
  return { model, createInputs };
}

module.exports = { cases, saveCase };
