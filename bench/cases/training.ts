import type { layers } from '@tensorflow/tfjs';
import type { BenchmarkCase } from '../case';
import { floatSpec, createTensorFactory, type Tf, weightSpec } from '../inputs';

const CLASS_COUNT = 10;

/** Creates a case that runs one Adam step of a classifier on a batch of `shape`. */
function createTrainingCase(
  name: string,
  shape: number[],
  createHiddenLayers: (tf: Tf) => layers.Layer[],
): BenchmarkCase {
  const [batch, ...inputShape] = shape;
  return {
    id: `training/${name}`,
    prepare(tf) {
      const head = tf.layers.dense({ units: CLASS_COUNT, activation: 'softmax' });
      const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape }), ...createHiddenLayers(tf), head] });
      model.trainableWeights.forEach((weight, seed) =>
        weight.write(createTensorFactory(tf, weightSpec(weight.shape as number[]), seed)()),
      );
      model.compile({ optimizer: tf.train.adam(), loss: 'categoricalCrossentropy' });
      const x = createTensorFactory(tf, floatSpec(shape), 100);
      const isLabel = (index: number) => Number(index % CLASS_COUNT === Math.floor(index / CLASS_COUNT) % CLASS_COUNT);
      const y = createTensorFactory(tf, { shape: [batch, CLASS_COUNT], dtype: 'float32', value: isLabel }, 0);
      return async () => [[(await model.trainOnBatch(x(), y())) as number]];
    },
  };
}

function createConvBlock({ layers }: Tf, filters: number): layers.Layer[] {
  return [
    layers.conv2d({ filters, kernelSize: 3, padding: 'same' }),
    layers.batchNormalization(),
    layers.reLU(),
    layers.maxPooling2d({ poolSize: 2 }),
  ];
}

export const trainingCases: BenchmarkCase[] = [
  createTrainingCase('mlp', [128, 784], (tf) =>
    [256, 128].map((units) => tf.layers.dense({ units, activation: 'relu' })),
  ),
  createTrainingCase('cnn with batch norm', [32, 28, 28, 1], (tf) => [
    ...createConvBlock(tf, 16),
    ...createConvBlock(tf, 32),
    tf.layers.flatten(),
  ]),
  createTrainingCase('lstm', [32, 20, 32], (tf) => [tf.layers.lstm({ units: 64, recurrentInitializer: 'zeros' })]),
];
