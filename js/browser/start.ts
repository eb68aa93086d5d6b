// Registers the backends of a page or a web worker. Each downloads its module when TF.js first starts it.
import { TenrecBackend } from '../engine/backend';
import type { Binding } from '../engine/binding';
import { DEFAULT_BACKEND_PRIORITY, registerMissingKernel, registerOnDemand } from '../engine/register';
import type { GpuBinding } from '../gpu/link';
import { registerMissingGradients } from '../gradients';
import type { ModelSource } from '../models/files';
import type { ModelFormat } from '../models/load';
import type * as importers from '../models/page';
import { createTensor, getDataShape } from '../tfjs-internals/engine';
import { fromPixels } from './from-pixels';
import { type AssetLoader, memoizeSuccess, openCpuBinding, openGpuBinding } from './modules';

export type Importers = typeof importers;

/** Returns a function that resolves to the one backend on the session that `openBinding` opens, until its GPU fails. */
function createStarter(openBinding: () => Promise<Binding & Partial<GpuBinding>>): () => Promise<TenrecBackend> {
  return memoizeSuccess(async (invalidate) => {
    const binding = await openBinding();
    const backend = new TenrecBackend(binding);
    binding.addGpuFailureListener?.(invalidate);
    binding.addInterop?.(backend, { createTensor, getDataShape });
    return backend;
  });
}

export function registerBackends(loader: AssetLoader): void {
  registerMissingGradients();
  const startCpu = createStarter(() => openCpuBinding(loader));
  const backends = {
    tenrec: startCpu,
    'tenrec-wasm': startCpu,
    'tenrec-gpu': createStarter(() => openGpuBinding(loader, 'webgpu')),
    'tenrec-webgl': createStarter(() => openGpuBinding(loader, 'webgl')),
  };
  for (const [name, start] of Object.entries(backends)) {
    registerOnDemand(name, start, name === 'tenrec' ? DEFAULT_BACKEND_PRIORITY : 0);
    registerMissingKernel('FromPixels', name, fromPixels);
  }
}

/** Returns the functions that load model files. Their first call downloads the importers with `importImporters`. */
export function createModelLoaders(loader: AssetLoader, importImporters: () => Promise<Importers>) {
  const backends: importers.ImporterBackends = {
    startCpu: createStarter(() => openCpuBinding(loader, 'models')),
    startGpu: createStarter(() => openGpuBinding(loader, 'webgpu', 'models')),
  };
  const createLoader = (format: ModelFormat) => async (source: ModelSource) =>
    (await importImporters()).loadModel(backends, source, format);
  return { loadOnnxModel: createLoader('Onnx'), loadTFLiteModel: createLoader('Tflite') };
}
