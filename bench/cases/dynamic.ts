// Training and inference with parts that are user-defined or that change between calls. Each case should take about as
// long as the baseline case before it.
import type { LayersModel, ModelCompileArgs, Optimizer } from '@tensorflow/tfjs';
import { type BenchmarkCase, readAll } from '../case';
import { createTensorFactory, floatSpec, intSpec, type Tf } from '../inputs';
import { createSeededModel } from '../seeded-model';

const [SAMPLE_COUNT, FEATURE_COUNT] = [2048, 20];
const [VOCABULARY_SIZE, MEAN_SEQUENCE_LENGTH] = [1000, 30];
/** The number of `predict` calls in a timed call. Each count of distinct lengths divides it. */
const SEQUENCE_COUNT = 45;

interface FitVariant {
  /** The L2 penalty on the first layer's kernel. */
  l2?: number;
  loss?: (tf: Tf) => ModelCompileArgs['loss'];
  /** The factor by which a callback multiplies the learning rate after each batch. */
  learningRateDecay?: number;
}

/** Creates a case that runs one epoch of a two-layer regression model. */
function createFitCase(name: string, { l2, loss, learningRateDecay = 1 }: FitVariant): BenchmarkCase {
  return {
    id: `dynamic/fit ${name}`,
    prepare(tf) {
      const kernelRegularizer = l2 === undefined ? undefined : tf.regularizers.l2({ l2 });
      const layers = [
        tf.layers.dense({ units: 64, activation: 'relu', kernelRegularizer }),
        tf.layers.dense({ units: 1 }),
      ];
      const model = createSeededModel(tf, [FEATURE_COUNT], layers);
      model.compile({ optimizer: 'adam', loss: loss?.(tf) ?? 'meanSquaredError' });
      const optimizer = model.optimizer as Optimizer & { learningRate: number };
      const callbacks = { onBatchEnd: () => void (optimizer.learningRate *= learningRateDecay) };
      const [x, y] = [FEATURE_COUNT, 1].map((dim, seed) =>
        createTensorFactory(tf, floatSpec([SAMPLE_COUNT, dim]), seed)(),
      );
      return async () => [(await model.fit(x, y, { shuffle: false, verbose: 0, callbacks })).history.loss as number[]];
    },
  };
}

function createSequenceModel(tf: Tf): LayersModel {
  const embedding = tf.layers.embedding({ inputDim: VOCABULARY_SIZE, outputDim: 32 });
  return createSeededModel(tf, [null], [embedding, tf.layers.lstm({ units: 32, recurrentInitializer: 'zeros' })]);
}

/** Creates a case that runs an LSTM on sequences with `lengthCount` distinct lengths, an odd number, in rotation. */
function createSequenceLengthCase(lengthCount: number): BenchmarkCase {
  return {
    id: `dynamic/predict with ${lengthCount} lengths`,
    prepare(tf) {
      const model = createSequenceModel(tf);
      const minLength = MEAN_SEQUENCE_LENGTH - (lengthCount - 1) / 2;
      const factories = Array.from({ length: SEQUENCE_COUNT }, (_, index) =>
        createTensorFactory(tf, intSpec([1, minLength + (index % lengthCount)], VOCABULARY_SIZE), index),
      );
      return () => factories.flatMap((createSequence) => readAll(tf, model.predict(createSequence())));
    },
  };
}

export const dynamicCases: BenchmarkCase[] = [
  createFitCase('baseline', {}),
  createFitCase('with a regularizer', { l2: 0.01 }),
  createFitCase('with a loss function', { loss: (tf) => tf.losses.meanSquaredError }),
  createFitCase('with a learning rate schedule', { learningRateDecay: 0.999 }),
  createSequenceLengthCase(15),
  createSequenceLengthCase(45),
];
