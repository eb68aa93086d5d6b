// Training as programs write it, without `jit`: hand-written loops, custom code, and fine-tuning.
import { join } from 'node:path';
import type { LayersModel, Scalar, Tensor } from '@tensorflow/tfjs';
import type { BenchmarkCase, TimedCall } from '../case';
import { createTensorFactory, floatSpec, indexedSpec, type InputSpec, intSpec, type Tf } from '../inputs';
import { createSeededModel } from '../seeded-model';
import { findModelSource } from './models';

const DQN = { stepCount: 20, batchSize: 64, stateSize: 8, actionCount: 4, discount: 0.99 };
const TEXT = { sampleCount: 128, length: 30, vocabularySize: 500 };
const IMAGES = { batchSize: 8, side: 224, classCount: 5 };
const MOBILENET_V2_PATH = join('nsfwjs', 'unpacked', 'mobilenet_v2', 'model.json');

const createTensors = (tf: Tf, ...specs: InputSpec[]): Tensor[] =>
  specs.map((spec, seed) => createTensorFactory(tf, spec, seed)());

function createEpochCall(model: LayersModel, [x, y]: Tensor[]): TimedCall {
  return async () => [(await model.fit(x, y, { shuffle: false, verbose: 0 })).history.loss as number[]];
}

function prepareDqn(tf: Tf): TimedCall {
  const { stepCount, batchSize, stateSize, actionCount, discount } = DQN;
  const hiddenLayers = [64, 64].map((units) => tf.layers.dense({ units, activation: 'relu' }));
  const model = createSeededModel(tf, [stateSize], [...hiddenLayers, tf.layers.dense({ units: actionCount })]);
  const optimizer = tf.train.adam(1e-3);
  const stateSpec = floatSpec([batchSize, stateSize]);
  const specs = [stateSpec, stateSpec, intSpec([batchSize], actionCount), floatSpec([batchSize])];
  const [states, nextStates, actions, rewards] = createTensors(tf, ...specs);
  const runStep = (): number => {
    const nextValues = tf.max(model.predict(nextStates, { batchSize }) as Tensor, 1);
    const targets = tf.add(rewards, tf.mul(nextValues, discount));
    const computeLoss = (): Scalar => {
      const values = tf.sum(tf.mul(model.apply(states) as Tensor, tf.oneHot(actions, actionCount)), 1);
      return tf.losses.meanSquaredError(targets, values);
    };
    return optimizer.minimize(computeLoss, true)!.dataSync()[0];
  };
  return () => [Array.from({ length: stepCount }, () => tf.tidy(runStep))];
}

function prepareBiLstm(tf: Tf): TimedCall {
  const { sampleCount, length, vocabularySize } = TEXT;
  const regularization = { dropout: 0.2, recurrentDropout: 0.2, kernelRegularizer: tf.regularizers.l1l2() };
  const layers = [
    tf.layers.embedding({ inputDim: vocabularySize, outputDim: 32 }),
    tf.layers.bidirectional({ layer: tf.layers.lstm({ units: 32, recurrentInitializer: 'zeros', ...regularization }) }),
    tf.layers.dropout({ rate: 0.3 }),
    tf.layers.dense({ units: 1, activation: 'sigmoid' }),
  ];
  const model = createSeededModel(tf, [length], layers);
  model.compile({ optimizer: 'adam', loss: 'binaryCrossentropy', metrics: ['accuracy'] });
  const labelSpec: InputSpec = { ...intSpec([sampleCount, 1], 2), dtype: 'float32' };
  return createEpochCall(model, createTensors(tf, intSpec([sampleCount, length], vocabularySize), labelSpec));
}

function prepareCustomModel(tf: Tf): TimedCall {
  class ScaledTanh extends tf.layers.Layer {
    static className = 'ScaledTanh';
    override call(inputs: Tensor | Tensor[]): Tensor {
      return tf.tidy(() => tf.tanh(tf.mul([inputs].flat()[0], 0.9)));
    }
  }
  const layers = [tf.layers.dense({ units: 64, activation: 'relu' }), new ScaledTanh(), tf.layers.dense({ units: 1 })];
  const model = createSeededModel(tf, [20], layers);
  model.compile({ optimizer: 'adam', loss: (labels, predictions) => tf.mean(tf.square(tf.sub(labels, predictions))) });
  return createEpochCall(model, createTensors(tf, floatSpec([2048, 20]), floatSpec([2048, 1])));
}

const fineTuningCase: BenchmarkCase = {
  id: 'workloads/fine-tune MobileNetV2',
  // The model has dropout, and each backend draws its own masks.
  skipsCheck: true,
  async prepare(tf, settings) {
    const { batchSize, side, classCount } = IMAGES;
    const model = await tf.loadLayersModel(findModelSource(tf, MOBILENET_V2_PATH, settings));
    model.trainable = true;
    model.compile({ optimizer: tf.train.adam(1e-5), loss: 'categoricalCrossentropy' });
    const labelSpec = indexedSpec([batchSize], (index) => index % classCount);
    const [images, labels] = createTensors(tf, floatSpec([batchSize, side, side, 3], 0, 1), labelSpec);
    return createEpochCall(model, [images, tf.cast(tf.oneHot(labels, classCount), 'float32')]);
  },
};

export const workloadCases: BenchmarkCase[] = [
  { id: 'workloads/DQN loop', prepare: prepareDqn },
  { id: 'workloads/regularized BiLSTM with dropout', skipsCheck: true, prepare: prepareBiLstm },
  { id: 'workloads/custom layer and loss', prepare: prepareCustomModel },
  fineTuningCase,
];
