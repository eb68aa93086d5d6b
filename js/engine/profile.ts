// The per-step profile.
import { backend as activeBackend, tidy, type TensorContainer } from '@tensorflow/tfjs-core';
import { isTenrec } from './register';

/** One step of a plan: the fused operations between two barriers. */
export interface StepProfile {
  /** The operations, with their algorithms and shapes. */
  name: string;
  ms: number;
  /** Billions of floating-point operations per second, counting those of the direct algorithm. */
  gflops: number;
  /** Gigabytes of inputs and outputs per second. */
  gbps: number;
}

/**
 * Calls `work`, computes its results, and returns the steps that the engine ran for them, in order.
 * Unlike `tf.profile`, it leaves fusion and replay on. The results are disposed.
 *
 * ```js
 * console.table(profileSteps(() => model.predict(x)));
 * ```
 */
export function profileSteps(work: () => TensorContainer): StepProfile[] {
  const backend = activeBackend();
  if (!isTenrec(backend)) throw new Error('profileSteps requires a Tenrec backend to be active');
  let rows: string[][] = [];
  tidy(() => {
    backend.native.startProfile();
    try {
      tidy(work);
    } finally {
      rows = backend.native.finishProfile();
    }
  });
  return rows.map(([name, ms, gflops, gbps]) => ({ name, ms: +ms, gflops: +gflops, gbps: +gbps }));
}
