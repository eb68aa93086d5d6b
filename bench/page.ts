// The page of one backend in Chromium. Earlier script tags have loaded TF.js and both wasm backends.
import type * as wasm from '@tensorflow/tfjs-backend-wasm';
import type { configureWasm, TenrecBackend } from 'tenrec';
import { createHandlers } from './handlers';
import type { Tf } from './inputs';
import { prepareModelCall, type ModelEntry } from './model';

declare const tf: Tf & { wasm: typeof wasm };
declare const tenrec: { configureWasm: typeof configureWasm };

export function createPageHandlers(backend: string, threads: number, models: ModelEntry[]) {
  const startBackend = async (): Promise<Tf> => {
    tenrec.configureWasm({ threads });
    // TF.js caps its thread count at half of `hardwareConcurrency`.
    Object.defineProperty(navigator, 'hardwareConcurrency', { value: 2 * threads, configurable: true });
    tf.wasm.setThreadsCount(threads);
    if (!(await tf.setBackend(backend))) throw new Error(`backend ${backend} did not start`);
    const actualThreads =
      backend === 'wasm' ? tf.wasm.getThreadsCount() : (tf.backend() as TenrecBackend).device.threads;
    if (actualThreads !== threads) throw new Error(`expected ${threads} thread(s), got ${actualThreads}`);
    return tf;
  };
  return createHandlers(startBackend, (id) => {
    const entry = models.find(({ name }) => id === `models/${name}`);
    if (entry === undefined) throw new Error('only models run in Chromium');
    return (api) => prepareModelCall(api, entry, `/peers/${entry.path}`);
  });
}
