// The entry point of the worker that runs a page's CPU sessions. `proxy.ts` starts it and calls `METHODS`.
import { openCpuBinding } from '../browser/modules';
import { PAGE_FILE_ACCESS } from '../models/files';
import type { ExternalFile } from '../models/session';
import { configureWasm, type WasmOptions } from '../wasm/settings';
import { createDevice, type DeviceModel, type ModelDevice } from './device';
import { type HostTensor, listBuffers } from './tensors';

export interface WorkerSettings {
  /** The absolute URL of `tenrec-models.wasm`. */
  moduleUrl: string;
  wasmOptions: WasmOptions;
  /** The limit on the default number of threads. */
  coreCount: number | undefined;
}

let device: ModelDevice;
const models = new Map<number, DeviceModel>();

const METHODS = {
  async start({ moduleUrl, wasmOptions, coreCount }: WorkerSettings): Promise<void> {
    configureWasm(wasmOptions);
    const binding = await openCpuBinding({ getModuleUrl: () => new URL(moduleUrl) }, 'models', coreCount);
    device = createDevice(binding, PAGE_FILE_ACCESS);
  },
  async loadModel(modelId: number, source: string | Uint8Array, externalFiles: ExternalFile[]) {
    const model = await device.loadModel(source, externalFiles);
    models.set(modelId, model);
    return model.summary;
  },
  runModel(modelId: number, inputs: HostTensor[], outputIndices: number[]): Promise<HostTensor[]> {
    const model = models.get(modelId);
    if (model === undefined) throw new Error('the model is disposed');
    return model.run(inputs, outputIndices);
  },
  disposeModel(modelId: number): void {
    models.get(modelId)?.dispose();
    models.delete(modelId);
  },
};

export type WorkerMethods = typeof METHODS;

export interface WorkerRequest {
  callId: number;
  method: keyof WorkerMethods;
  args: unknown[];
}

export type WorkerResponse = { callId: number } & ({ result: unknown } | { error: unknown });

async function handleRequest({ callId, method, args }: WorkerRequest): Promise<void> {
  try {
    const result = await (METHODS[method] as (...args: unknown[]) => unknown)(...args);
    const transfer = method === 'runModel' ? listBuffers(result as HostTensor[]) : [];
    postMessage({ callId, result } satisfies WorkerResponse, { transfer });
  } catch (error) {
    postMessage({ callId, error } satisfies WorkerResponse);
  }
}

onmessage = ({ data }: MessageEvent<WorkerRequest>) => void handleRequest(data);
