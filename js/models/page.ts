// The entry point of the bundle that loads model files in a page, which fetches it on demand.
import { getBackend, ready } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import { type ModelSource, PAGE_FILE_ACCESS } from './files';
import { type ImportedModel, loadImportedModel } from './imported-model';
import type { ModelFormat } from './load';

/** Starts the backends of the wasm module with the importers. TF.js's registry does not have them. */
export type ImporterBackends = Record<'startCpu' | 'startGpu', () => Promise<TenrecBackend>>;

/** Resolves to the model `source`, on WebGPU if `tenrec-gpu` is active and otherwise on the CPU. */
export async function loadModel(
  backends: ImporterBackends,
  source: ModelSource,
  format: ModelFormat,
): Promise<ImportedModel> {
  await ready();
  const backend = await (getBackend() === 'tenrec-gpu' ? backends.startGpu() : backends.startCpu());
  return loadImportedModel(backend, { source, format, access: PAGE_FILE_ACCESS });
}
