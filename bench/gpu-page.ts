// The page of one backend for `gpu.ts`. Earlier script tags have loaded TF.js, its webgpu backend and Tenrec.
import type { TensorContainer } from '@tensorflow/tfjs';
import type { TenrecBackend } from 'tenrec';
import type { ResultValues } from './case';
import { createHandlers } from './handlers';
import type { Tf } from './inputs';
import { prepareModelCall, type ModelEntry } from './model';

declare const tf: Tf;

/** The number of dispatches or draws of a call, and the number of readbacks before the last of them. */
export interface GpuCallCounts {
  launches: number;
  earlyReadbacks: number;
}

let counts: GpuCallCounts = { launches: 0, earlyReadbacks: 0 };
let readbackCount = 0;

function interceptCalls(prototype: object | undefined, names: string[], onCall: () => void): void {
  const methods = (prototype ?? {}) as Record<string, (...args: unknown[]) => unknown>;
  for (const [name, method] of names.map((name) => [name, methods[name]] as const)) {
    methods[name] = function (...args) {
      onCall();
      return method.apply(this, args);
    };
  }
}

const countLaunch = () => (counts = { launches: counts.launches + 1, earlyReadbacks: readbackCount });
interceptCalls(globalThis.GPUComputePassEncoder?.prototype, ['dispatchWorkgroups'], countLaunch);
interceptCalls(WebGL2RenderingContext.prototype, ['drawArrays', 'drawElements'], countLaunch);
interceptCalls(globalThis.GPUBuffer?.prototype, ['mapAsync'], () => readbackCount++);
interceptCalls(globalThis.GPUCanvasContext?.prototype, ['getCurrentTexture'], () => readbackCount++);
interceptCalls(WebGL2RenderingContext.prototype, ['readPixels'], () => readbackCount++);

const readAsync = (api: Tf, result: TensorContainer): Promise<ResultValues[]> =>
  Promise.all(api.tensor_util.getTensorsInContainer(result).map((tensor) => tensor.data()));

export function createPageHandlers(backend: string, entry: ModelEntry) {
  const startBackend = async (): Promise<Tf> => {
    if (!(await tf.setBackend(backend))) throw new Error(`backend ${backend} did not start`);
    return tf;
  };
  const handlers = createHandlers(
    startBackend,
    () => (api) => prepareModelCall(api, entry, `/peers/${entry.path}`, readAsync),
  );
  return {
    ...handlers,
    async callWithCounts() {
      [counts, readbackCount] = [{ launches: 0, earlyReadbacks: 0 }, 0];
      return { ...(await handlers.callOnce()), counts };
    },
    getAdapterName: () => (tf.backend() as TenrecBackend).device.gpu!,
  };
}
