// Each feature at a small size, a typical size and ten times that, which reveals superlinear scaling.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Tensor, Tensor1D, Tensor2D, Tensor3D } from '@tensorflow/tfjs';
import { type TimedCall, type BenchmarkCase, readAll, type Settings } from '../case';
import { floatSpec, intSpec, createTensorFactory, type Tf } from '../inputs';
import { createSeededModel } from '../seeded-model';
import { createNodeCase, type NodeTf } from './node';

type Prepare<Size> = (tf: NodeTf, size: Size, settings: Settings) => TimedCall | Promise<TimedCall>;

function createCasesForSizes<Size extends number | string>(
  name: string,
  sizes: Size[],
  prepare: Prepare<Size>,
): BenchmarkCase[] {
  return sizes.map((size) => createNodeCase(`sizes/${name} ${size}`, (tf, settings) => prepare(tf, size, settings)));
}

const createScalingCases = (name: string, small: number, typical: number, prepare: Prepare<number>) =>
  createCasesForSizes(name, [small, typical, 10 * typical], prepare);

const createRandomTensor = <T extends Tensor>(tf: Tf, ...shape: number[]) =>
  createTensorFactory(tf, floatSpec(shape), 0)() as T;

const createDense = (tf: Tf, units: number) =>
  tf.layers.dense({ units, activation: 'tanh', kernelInitializer: 'zeros' });

const imageSizeCases = (['jpg', 'png'] as const).flatMap((format) => {
  const sizes = ['small', 'medium', 'huge'];
  const readPhoto = (size: string, { cacheDirectory }: Settings) =>
    readFileSync(join(cacheDirectory, `${size}.${format}`));
  return [
    ...createCasesForSizes(`decode ${format}`, sizes, (tf, size, settings) => {
      const file = readPhoto(size, settings);
      return () => readAll(tf, tf.node.decodeImage(file)).map(({ length }) => [length]);
    }),
    ...createCasesForSizes(`encode ${format}`, sizes, (tf, size, settings) => {
      const image = tf.node.decodeImage(readPhoto(size, settings)) as Tensor3D;
      return async () => [(await tf.node[format === 'jpg' ? 'encodeJpeg' : 'encodePng'](image)).subarray(0, 3)];
    }),
  ];
});

const modelSizeCases = [
  ...createScalingCases('predict samples', 1, 256, (tf, samples) => {
    const conv = tf.layers.conv2d({ filters: 16, kernelSize: 3, activation: 'relu' });
    const model = createSeededModel(tf, [28, 28, 1], [conv, tf.layers.flatten(), createDense(tf, 10)]);
    const x = createRandomTensor(tf, samples, 28, 28, 1);
    return () => readAll(tf, model.predict(x));
  }),
  ...createScalingCases('fit samples', 32, 512, (tf, samples) => {
    const model = createSeededModel(tf, [64], [createDense(tf, 128), createDense(tf, 1)]);
    model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
    const [x, y] = [createRandomTensor(tf, samples, 64), createRandomTensor(tf, samples, 1)];
    return async () => [(await model.fit(x, y, { shuffle: false, verbose: 0 })).history.loss as number[]];
  }),
  ...createScalingCases('LSTM steps', 5, 50, (tf, steps) => {
    const model = createSeededModel(tf, [steps, 32], [tf.layers.lstm({ units: 64, recurrentInitializer: 'zeros' })]);
    const x = createRandomTensor(tf, 8, steps, 32);
    return () => readAll(tf, model.predict(x));
  }),
  ...createScalingCases('SavedModel loop steps', 5, 50, async (tf, steps, { root }) => {
    const model = await tf.node.loadSavedModel(join(root, 'test', 'models', 'saved', 'recurrent'));
    const x = createTensorFactory(tf, intSpec([8, steps], 20), 0)();
    return () => readAll(tf, model.predict(x));
  }),
  ...createScalingCases('save and load weights', 1000, 1e6, (tf, count, { cacheDirectory }) => {
    const [model, url] = [
      createSeededModel(tf, [count / 100], [createDense(tf, 100)]),
      `file://${join(cacheDirectory, 'saved')}`,
    ];
    return async () => {
      await model.save(url);
      const loaded = await tf.loadLayersModel(`${url}/model.json`);
      const values = readAll(tf, loaded.getWeights());
      loaded.dispose();
      return values;
    };
  }),
];

const otherSizeCases = [
  ...createScalingCases('histogram values', 100, 1e5, (tf, count, { cacheDirectory }) => {
    // tfjs-node keeps a writer for each directory, even after its tensors are disposed.
    const [writer, x] = [
      tf.node.summaryFileWriter(join(cacheDirectory, 'logs', String(count))),
      createRandomTensor(tf, count),
    ];
    return () => (writer.histogram('x', x, 0), [[0]]);
  }),
  ...createScalingCases('tf.data elements', 10, 200, (tf, count) => {
    const rows = Array.from({ length: count }, (_, index) => Array<number>(64).fill(index));
    const batches = tf.data.array(rows).map((row) => tf.tensor(row).div(count));
    return async () => readAll(tf, await batches.batch(32).toArray());
  }),
  ...createScalingCases('NMS boxes', 20, 2000, (tf, count) => {
    const corners = createRandomTensor<Tensor2D>(tf, count, 2);
    const [boxes, scores] = [
      tf.concat([corners, corners.add<Tensor2D>(0.2)], 1),
      createRandomTensor<Tensor1D>(tf, count),
    ];
    return () => readAll(tf, tf.image.nonMaxSuppression(boxes, scores, 100));
  }),
  ...createScalingCases('hash strings', 10, 1e4, (tf, count) => {
    const strings = createTensorFactory(tf, { ...intSpec([count], 1e6), dtype: 'string' }, 0);
    return () => readAll(tf, tf.string.stringToHashBucketFast(strings(), 1000));
  }),
  ...createScalingCases('unstack and stack rows', 10, 500, (tf, count) => {
    const x = createRandomTensor(tf, count, 64);
    return () => readAll(tf, tf.stack(tf.unstack(x).map((row) => row.square())));
  }),
  ...createScalingCases('unread chain ops', 10, 2000, (tf, count) => {
    const x = createRandomTensor(tf, 256);
    return () =>
      readAll(
        tf,
        Array.from({ length: count / 2 }).reduce<Tensor>((y) => y.add(x).tanh(), x),
      );
  }),
];

export const sizeCases: BenchmarkCase[] = [...imageSizeCases, ...modelSizeCases, ...otherSizeCases];
