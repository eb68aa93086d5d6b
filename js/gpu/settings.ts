// The options of the GPU backends. `tenrec-onnxruntime` ships these declarations alone, so they import no type.
import { checkRange } from '../wasm/settings';

export interface GpuOptions {
  /** A step runs on the CPU if its inputs are there and none of its tensors has more elements. The default is 4,096. */
  hostElements?: number;
  /** In a page, the application's device for `tenrec-gpu` to compute on. */
  device?: GPUDevice;
  /** The application's context for `tenrec-webgl` to compute on. */
  context?: WebGL2RenderingContext;
}

export const gpuOptions: GpuOptions = {};

let areOptionsFrozen = false;

/**
 * Sets options for the GPU backends, before one starts or after its GPU has failed.
 *
 * ```js
 * configureGpu({ hostElements: 0 });
 * ```
 */
export function configureGpu(changes: GpuOptions): void {
  if (areOptionsFrozen) throw new Error('configureGpu: a GPU backend has already started');
  checkRange('configureGpu: hostElements', changes.hostElements, 0, 2 ** 31 - 1);
  Object.assign(gpuOptions, changes);
}

/** Makes later calls of `configureGpu` throw, until the GPU of `binding` fails. Call it when that has read the options. */
export function freezeGpuOptions(binding: { addGpuFailureListener?(listener: () => void): void }): void {
  areOptionsFrozen = true;
  binding.addGpuFailureListener?.(() => (areOptionsFrozen = false));
}
