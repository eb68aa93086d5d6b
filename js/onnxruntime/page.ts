// Registers the execution providers of a page or a web worker. The first session on each downloads the wasm module.
import { env } from 'onnxruntime-common';
import { type AssetLoader, memoizeSuccess, openCpuBinding, openGpuBinding, resolveModuleUrl } from '../browser/modules';
import * as gpuDrivers from '../gpu/page';
import { PAGE_FILE_ACCESS } from '../models/files';
import { freezeWasmOptions, getWasmOptions } from '../wasm/settings';
import { registerExecutionProviders } from './backend';
import { createDevice, type ModelDevice } from './device';
import { startProxyDevice } from './proxy';

/** Unless `env.wasm.proxy` is set, a page's session is in a worker if one can start, and a worker's is on its thread. */
async function startCpuDevice(loader: AssetLoader): Promise<ModelDevice> {
  // To ONNX Runtime, 0 threads means the default.
  const [{ proxy }, coreCount] = [env.wasm, env.wasm.numThreads || undefined];
  if (proxy ?? 'document' in globalThis) {
    const wasmOptions = { ...getWasmOptions(), location: undefined };
    try {
      const device = await startProxyDevice({
        moduleUrl: resolveModuleUrl(loader, 'models').href,
        wasmOptions,
        coreCount,
      });
      freezeWasmOptions();
      return device;
    } catch (error) {
      if (proxy) throw error;
    }
  }
  return createDevice(await openCpuBinding(loader, 'models', coreCount), PAGE_FILE_ACCESS);
}

/** `getModuleUrl` returns the URL of `tenrec-models.wasm`, for an application that has not configured a `location`. */
export function registerPageProviders(getModuleUrl: () => URL): void {
  const loader: AssetLoader = { getModuleUrl, importGpuDrivers: () => Promise.resolve(gpuDrivers) };
  registerExecutionProviders({
    getCpu: memoizeSuccess(() => startCpuDevice(loader)),
    getGpu: memoizeSuccess(async (invalidate) => {
      const binding = await openGpuBinding(loader, 'webgpu', 'models');
      binding.addGpuFailureListener(invalidate);
      return createDevice(binding, PAGE_FILE_ACCESS);
    }),
  });
}
