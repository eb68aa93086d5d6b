import type { Tensor, TensorContainer } from '@tensorflow/tfjs';
import { type InputSpec, createTensorFactory, type Tf } from './inputs';

/** The values of one result. */
export type ResultValues = ArrayLike<number> | string[];

/** One timed call: it creates its inputs, computes, and reads every result. The caller disposes its tensors. */
export type TimedCall = () => ResultValues[] | Promise<ResultValues[]>;

export interface BenchmarkCase {
  /** `group/name`, which the filter matches. */
  id: string;
  /** Whether the comparison of results between backends is skipped. */
  skipsCheck?: boolean;
  prepare(tf: Tf, settings: Settings): TimedCall | Promise<TimedCall>;
}

/** The command-line settings, which every backend process receives. */
export interface Settings {
  /** The root directory of the repository. */
  root: string;
  /** The directory whose `node_modules` holds the peers and the models. */
  peers: string;
  /** The JSON file that lists the models. */
  models: string;
  /** The directory of the compiled worker and the photos. */
  cacheDirectory: string;
  /** Whether the inputs of an op are created once instead of on each call. */
  resident: boolean;
  /** The name of the Tenrec backend under test. */
  tenrecBackend: string;
}

/** Reads every tensor in a result. */
export function readAll(tf: Tf, result: TensorContainer): ResultValues[] {
  return tf.tensor_util.getTensorsInContainer(result).map((tensor) => tensor.dataSync());
}

/** Assignable to a parameter of any rank, so that the case tables need no casts. */
export type AnyTensor = Tensor<never>;

/** Creates a case that applies `op` to tensors generated from `inputs`. */
export function createOpCase(
  id: string,
  inputs: InputSpec[],
  op: (tf: Tf, ...inputs: AnyTensor[]) => TensorContainer,
): BenchmarkCase {
  return {
    id,
    prepare(tf, settings) {
      const factories = inputs.map((spec, seed) => {
        const createTensor = createTensorFactory(tf, spec, seed);
        if (!spec.resident && !settings.resident) return createTensor;
        const tensor = createTensor();
        return () => tensor;
      });
      return () => readAll(tf, op(tf, ...factories.map((createTensor) => createTensor() as AnyTensor)));
    },
  };
}
