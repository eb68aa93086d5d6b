// `jit`: replay of the program's own functions.
import { tidy, type TensorContainer } from '@tensorflow/tfjs-core';
import { createLayerDependencyOverrides } from './layers-model';
import { type RecordingCache, runCall } from './replay-call';
import { clearReplayCaches, getReplayCache } from './status';

/** A function that replays its recordings. */
export type Jitted<A extends unknown[], R> = ((...args: A) => R) & {
  /** Disposes the recordings and their constants. The next call records again. */
  dispose(): void;
};

/**
 * Records `fn` once for each combination of shapes, dtypes and other arguments, and then replays it
 * in one native call. Like `tidy`, it disposes the tensors that `fn` creates and does not return.
 *
 * Each call reads the tensor arguments and the variables, and repeats the assignments to variables. `fn` is recorded
 * again when a layer, a model or an optimizer that it uses changes, or another tensor that it uses is disposed. Other
 * JavaScript values are constants of the recording, and side effects are not repeated. A function that reads the data
 * of an argument or a variable, or draws unseeded random numbers, runs eagerly; `getReplayStatus` returns the reason.
 *
 * ```js
 * const gelu = jit((x) => x.mul(x.div(Math.SQRT2).erf().add(1)).mul(0.5));
 * ```
 */
export function jit<A extends unknown[], R extends TensorContainer>(fn: (...args: A) => R): Jitted<A, R> {
  if (typeof fn !== 'function') throw new Error(`jit: expected a function, got ${typeof fn}`);
  const jitted = (...args: A): R =>
    runCall(getReplayCache(jitted, 'call') as RecordingCache<R>, args, {
      kind: 'jit',
      runRecorded: (placeholderArgs) => fn(...placeholderArgs),
      runEagerly: () => tidy(() => fn(...args)),
      createOverrides: createLayerDependencyOverrides,
    });
  return Object.assign(jitted, { dispose: (): void => clearReplayCaches(jitted) });
}
