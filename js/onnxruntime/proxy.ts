// A CPU device whose session is in a worker, so that a run does not block the page.
import { PAGE_FILE_ACCESS } from '../models/files';
import type { ExternalFile } from '../models/session';
import type { DeviceModel, ModelDevice } from './device';
import type { WorkerMethods, WorkerRequest, WorkerResponse, WorkerSettings } from './proxy-worker';
import { listBuffers } from './tensors';

/** The bundle of `proxy-worker.ts`, which the build substitutes. As a string it needs no configuration of a bundler. */
declare const PROXY_WORKER_SOURCE: string;

interface PendingCall {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

class ProxyDevice implements ModelDevice {
  readonly access = PAGE_FILE_ACCESS;
  readonly worker = new Worker(URL.createObjectURL(new Blob([PROXY_WORKER_SOURCE], { type: 'text/javascript' })));
  private readonly pendingCalls = new Map<number, PendingCall>();
  private readonly finalizer = new FinalizationRegistry<number>((modelId) => this.disposeModel(modelId));
  /** The next id of a call or a model. */
  private nextId = 0;

  constructor() {
    this.worker.onmessage = ({ data: response }: MessageEvent<WorkerResponse>) => {
      const call = this.pendingCalls.get(response.callId);
      this.pendingCalls.delete(response.callId);
      if ('error' in response) call?.reject(response.error);
      else call?.resolve(response.result);
    };
    // The event has no message if the page's Content Security Policy blocks the worker.
    this.worker.onerror = ({ message = 'it cannot start from a blob: URL' }) => {
      for (const call of this.pendingCalls.values()) call.reject(new Error(`Tenrec's proxy worker failed: ${message}`));
      this.pendingCalls.clear();
    };
  }

  /** Resolves to the result of `method` in the worker. The buffers in `transfer` are moved there. */
  call<Method extends keyof WorkerMethods>(
    method: Method,
    args: Parameters<WorkerMethods[Method]>,
    transfer: ArrayBuffer[] = [],
  ): Promise<Awaited<ReturnType<WorkerMethods[Method]>>> {
    return new Promise((resolve, reject) => {
      const callId = this.nextId++;
      this.worker.postMessage({ callId, method, args } satisfies WorkerRequest, transfer);
      this.pendingCalls.set(callId, { resolve, reject });
    });
  }

  async loadModel(source: string | Uint8Array, externalFiles: ExternalFile[]): Promise<DeviceModel> {
    const modelId = this.nextId++;
    // In the worker, a relative URL would resolve against its blob: URL.
    const file = typeof source === 'string' ? new URL(source, globalThis.document?.baseURI ?? location).href : source;
    const model: DeviceModel = {
      summary: await this.call('loadModel', [modelId, file, externalFiles]),
      run: (inputs, outputIndices) => {
        // Posting a view would copy its whole buffer, or share a SharedArrayBuffer.
        const copies = inputs.map((input) => ({ ...input, data: input.data.slice() }));
        return this.call('runModel', [modelId, copies, outputIndices], listBuffers(copies));
      },
      dispose: () => this.disposeModel(modelId),
    };
    this.finalizer.register(model, modelId);
    return model;
  }

  private disposeModel(modelId: number): void {
    void this.call('disposeModel', [modelId]);
  }
}

/** Starts a worker with a session on the CPU. It rejects if the worker or its wasm module cannot start. */
export async function startProxyDevice(settings: WorkerSettings): Promise<ModelDevice> {
  const device = new ProxyDevice();
  try {
    await device.call('start', [settings]);
  } catch (error) {
    device.worker.terminate();
    throw error;
  }
  return device;
}
