// Registers Tenrec with onnxruntime-common, under the names of ONNX Runtime's execution providers.
import { type Backend, type ExternalDataFileType, type InferenceSession, registerBackend } from 'onnxruntime-common';
import { type FileAccess, readSource } from '../models/files';
import type { ExternalFile } from '../models/session';
import type { ModelDevice } from './device';
import { CPU_PROVIDERS, GPU_PROVIDERS } from './providers';
import { TenrecSessionHandler } from './session-handler';

/** What differs between Node and pages. Each function returns the same device for the same arguments. */
export interface DeviceProvider {
  /** `maxThreads` is undefined for the default. */
  getCpu(maxThreads: number | undefined): ModelDevice | Promise<ModelDevice>;
  getGpu(): ModelDevice | Promise<ModelDevice>;
}

async function readExternalData(file: ExternalDataFileType, access: FileAccess): Promise<ExternalFile> {
  const { path, data } = typeof file === 'string' ? { path: file, data: file } : file;
  return { name: path, contents: await readSource(data, access) };
}

async function createHandler(
  device: ModelDevice,
  source: string | Uint8Array,
  options: InferenceSession.SessionOptions,
): Promise<TenrecSessionHandler> {
  const externalFiles = (options.externalData ?? []).map((file) => readExternalData(file, device.access));
  return new TenrecSessionHandler(await device.loadModel(source, await Promise.all(externalFiles)), options);
}

export function registerExecutionProviders(devices: DeviceProvider): void {
  const cpuBackend: Backend = {
    init: () => Promise.resolve(),
    // To ONNX Runtime, 0 threads means the default.
    createInferenceSessionHandler: async (source, options = {}) =>
      createHandler(await devices.getCpu(options.intraOpNumThreads || undefined), source, options),
  };
  const gpuBackend: Backend = {
    // If this rejects, onnxruntime-common continues with the next of the session's providers.
    init: async () => void (await devices.getGpu()),
    createInferenceSessionHandler: async (source, options = {}) =>
      createHandler(await devices.getGpu(), source, options),
  };
  for (const name of CPU_PROVIDERS) registerBackend(name, cpuBackend, 0);
  // A backend with a negative priority starts only for a session that names it.
  for (const name of GPU_PROVIDERS) registerBackend(name, gpuBackend, -1);
}
