import type { io, Tensor, TensorContainer } from '@tensorflow/tfjs';
import { type TimedCall, readAll } from './case';
import { floatSpec, createTensorFactory, type Tf } from './inputs';

export interface ModelEntry {
  name: string;
  /** Relative to a `node_modules` directory. */
  path: string;
  format: 'graph' | 'layers';
  needsAsync: boolean;
  inputs: { name: string; shape: number[]; dtype: 'float32' | 'int32'; range: [number, number] }[];
}

type Read = (tf: Tf, result: TensorContainer) => ReturnType<TimedCall>;

/** Loads a model from `source`, and returns a call that runs it on generated inputs. */
export async function prepareModelCall(
  tf: Tf,
  entry: ModelEntry,
  source: string | io.IOHandler,
  read: Read = readAll,
): Promise<TimedCall> {
  const factories = entry.inputs.map(({ shape, dtype, range }, seed) =>
    createTensorFactory(tf, { ...floatSpec(shape, ...range), dtype }, seed),
  );
  if (entry.format === 'layers') {
    const model = await tf.loadLayersModel(source);
    return () => read(tf, model.predict(factories.map((createTensor) => createTensor())));
  }
  const model = await tf.loadGraphModel(source);
  const createInputs = (): Record<string, Tensor> =>
    Object.fromEntries(entry.inputs.map(({ name }, i) => [name, factories[i]()]));
  return entry.needsAsync
    ? async () => read(tf, await model.executeAsync(createInputs()))
    : () => read(tf, model.execute(createInputs()));
}
