// Implements the GPU imports of the engine's wasm module on a driver. `crates/tenrec-wasm/src/gpu.rs` declares them.
import type { TenrecBackend } from '../engine/backend';
import type { Binding } from '../engine/binding';
import type { Host } from '../wasm/host';
import { BackendInterop, type TensorTransfers, type TfjsAccess } from './backend-interop';
import type { Dispatch, Driver, Interop, ReadRegion, Resources } from './driver';
import { HandleTable } from './handle-table';

export interface GpuBinding extends Binding {
  addGpuFailureListener(listener: () => void): void;
  /** Implements `dataToGPU()`, and tensors from GPU resources and videos, on `backend`, which uses this binding. */
  addInterop(backend: TenrecBackend, tfjs: TfjsAccess): void;
}

/** An asynchronous read, which resolves to the buffer's id and its elements. */
type PendingRead = Promise<[number, Uint32Array]>;
type ImportFunction = (...args: number[]) => number | void;
type Transfer = (region: ReadRegion<unknown>) => void;

/** A driver's bind group, with what it takes to create it again. */
interface BindGroupEntry {
  bindGroup: unknown;
  bufferIds: number[];
  create(): unknown;
}

/** A dispatch is encoded as its pipeline, its bind group, and the width and the height of its grid. */
const DISPATCH_LENGTH = 4;

/** The variants of the engine's `ReadSupport`. */
const READ_SUPPORT = { full: 0, outputsOnly: 1, unavailable: 2 };

/** Wraps `call` so that no exception unwinds through wasm frames: it returns the negated length of a queued message. */
function returnErrorsAsStatus(host: Host, call: ImportFunction): ImportFunction {
  return (...args) => {
    try {
      return call(...args) ?? 0;
    } catch (error) {
      const message = new TextEncoder().encode((error as Error).message || String(error));
      host.queueInput(message);
      return -message.length;
    }
  };
}

function viewElements(host: Host, pointer: number, length: number): Uint32Array {
  return new Uint32Array(host.memory.buffer, pointer >>> 0, length);
}

export class Link {
  private readonly buffers = new HandleTable<unknown>();
  private readonly uniformBuffers = new HandleTable<unknown>();
  private readonly bindGroups = new HandleTable<BindGroupEntry>();
  private readonly pipelines = new HandleTable<unknown>();
  private pendingReads: PendingRead[] = [];
  /** The results of those reads by buffer id, during the call that downloads a value. */
  private prefetched = new Map<number, Uint32Array>();
  /** The copy of the latest import or export. */
  private transfer: Transfer | undefined;
  /** Whether the current call can pass its result on from the GPU without a synchronous read. */
  private canDeliverOutputs = false;

  constructor(
    private readonly driver: Driver,
    private readonly interop: Interop,
    private readonly hostElements = -1,
  ) {
    // After a failure that the device survives, the next backend needs the memory.
    driver.status.addFailureListener(() => {
      for (const id of this.buffers.listIds()) this.replaceBuffer(id, null);
    });
  }

  /** Destroys the buffer `id`, unless a failure has, and makes that id refer to `buffer`. */
  private replaceBuffer(id: number, buffer: unknown): void {
    if (this.buffers.get(id) !== null) this.driver.destroyBuffer(this.buffers.get(id));
    this.buffers.set(id, buffer);
  }

  private getBuffer(id: number): unknown {
    this.driver.status.throwIfFailed();
    return this.buffers.get(id);
  }

  private getReadSupport(): number {
    if (this.driver.canReadSync) return READ_SUPPORT.full;
    return this.canDeliverOutputs ? READ_SUPPORT.outputsOnly : READ_SUPPORT.unavailable;
  }

  /** Returns the result of `call`, an export that computes a tensor and does not read it synchronously. */
  private callNonBlocking(canDeliverOutputs: boolean, call: () => number): number {
    this.canDeliverOutputs = canDeliverOutputs;
    try {
      return call();
    } finally {
      this.canDeliverOutputs = false;
    }
  }

  private createBufferImports(host: Host): Record<string, ImportFunction> {
    const { driver, buffers } = this;
    const toRegion = (id: number, length: number, vec4sPerLayer: number) => ({
      buffer: this.getBuffer(id),
      length,
      vec4sPerLayer,
    });
    return {
      create_buffer: (width, height, layers) => {
        driver.status.throwIfFailed();
        return buffers.add(driver.createBuffer({ width, height, layers }));
      },
      destroy_buffer: (id) => {
        this.replaceBuffer(id, null);
        buffers.take(id);
      },
      write_buffer: (id, pointer, length) =>
        driver.writeBuffer(this.getBuffer(id), viewElements(host, pointer, length)),
      read_buffer: (id, length, vec4sPerLayer, pointer) => {
        const elements = this.prefetched.get(id) ?? driver.readBufferSync(toRegion(id, length, vec4sPerLayer));
        viewElements(host, pointer, length).set(elements);
      },
      prefetch_buffer: (id, length, vec4sPerLayer) => {
        const read = driver.readBuffer(toRegion(id, length, vec4sPerLayer));
        this.pendingReads.push(read.then((elements) => [id, elements]));
      },
      transfer_region: (id, length, vec4sPerLayer) => this.transfer!(toRegion(id, length, vec4sPerLayer)),
      get_read_support: () => this.getReadSupport(),
      get_staging_bytes: () => driver.getStagingBytes(),
    };
  }

  private createBindingImports(host: Host): Record<string, ImportFunction> {
    const { driver, uniformBuffers, bindGroups } = this;
    return {
      create_uniform_buffer: (length) => uniformBuffers.add(driver.createUniformBuffer(4 * length)),
      destroy_uniform_buffer: (id) => driver.destroyUniformBuffer(uniformBuffers.take(id)),
      write_uniforms: (id, offset, pointer, length) =>
        driver.writeUniforms(uniformBuffers.get(id), 4 * offset, viewElements(host, pointer, length)),
      create_bind_group: (uniformBufferId, offset, length, pointer, bufferCount) => {
        const bufferIds = Array.from(viewElements(host, pointer, bufferCount));
        const uniforms = {
          uniformBuffer: uniformBuffers.get(uniformBufferId),
          uniformOffset: 4 * offset,
          uniformSize: 4 * length,
        };
        const create = () =>
          driver.createBindGroup({ ...uniforms, buffers: bufferIds.map((id) => this.getBuffer(id)) });
        return bindGroups.add({ bindGroup: create(), bufferIds, create });
      },
      destroy_bind_group: (id) => void bindGroups.take(id),
    };
  }

  private decodeDispatches(host: Host, pointer: number, count: number): Dispatch<Resources>[] {
    const encoded = viewElements(host, pointer, DISPATCH_LENGTH * count);
    const dispatches = [];
    for (let offset = 0; offset < encoded.length; offset += DISPATCH_LENGTH) {
      dispatches.push({
        pipeline: this.pipelines.get(encoded[offset]),
        bindGroup: this.bindGroups.get(encoded[offset + 1]).bindGroup,
        gridWidth: encoded[offset + 2],
        gridHeight: encoded[offset + 3],
      });
    }
    return dispatches;
  }

  private createDispatchImports(host: Host): Record<string, ImportFunction> {
    const { driver, pipelines } = this;
    return {
      create_pipeline: (pointer, length, inputCount) => {
        const source = new TextDecoder().decode(host.view(pointer, length).slice());
        return pipelines.add(driver.createPipeline(source, inputCount));
      },
      destroy_pipeline: (id) => driver.destroyPipeline(pipelines.take(id)),
      submit: (pointer, count) => driver.submit(this.decodeDispatches(host, pointer, count)),
      time_dispatches: (pointer, count, durationsPointer) => {
        const durations = driver.timeDispatches?.(this.decodeDispatches(host, pointer, count));
        new Float64Array(host.memory.buffer, durationsPointer >>> 0, count).set(durations ?? []);
        return Number(durations !== undefined);
      },
      finish: () => (driver.finish(), performance.now() / 1000),
    };
  }

  imports(host: Host): WebAssembly.Imports {
    const { maxVec4Count, isSoftware, hasSubgroups, workgroupMemoryBytes, maxWorkgroupInvocations, maxDrawBuffers } =
      this.driver.limits;
    // In the order of the engine's `Setting`.
    const settings = [
      this.hostElements,
      maxVec4Count,
      isSoftware,
      hasSubgroups,
      workgroupMemoryBytes,
      maxWorkgroupInvocations,
      maxDrawBuffers,
    ];
    const functions: Record<string, ImportFunction> = {
      get_setting: (index) => Number(settings[index]),
      ...this.createBufferImports(host),
      ...this.createBindingImports(host),
      ...this.createDispatchImports(host),
    };
    const entries = Object.entries(functions).map(([name, call]) => [name, returnErrorsAsStatus(host, call)] as const);
    return { gpu: Object.fromEntries(entries) };
  }

  /** If pending work still needs the `length` elements of the borrowed buffer `id`, gives that work a copy. */
  private returnBorrowedBuffer(id: number, length: number): void {
    if (!this.buffers.has(id) || this.buffers.get(id) === null) return;
    this.replaceBuffer(id, this.interop.copyBorrowedBuffer!(this.buffers.get(id), length));
    for (const entry of this.bindGroups.listValues()) {
      if (entry.bufferIds.includes(id)) entry.bindGroup = entry.create();
    }
  }

  private createTransfers(host: Host): TensorTransfers {
    const { import_tensor, wrap_buffer, export_tensor } = host.exports;
    return {
      importTensor: ({ length, isInt }, copyTo) => {
        this.transfer = copyTo;
        return host.checkResult(import_tensor(length, isInt));
      },
      wrapBuffer: ({ length, isInt }, buffer) => {
        const id = this.buffers.add(buffer);
        return [host.checkResult(wrap_buffer(id, length, isInt)), () => this.returnBorrowedBuffer(id, length)];
      },
      exportTensor: (tensor, copyFrom) => {
        this.transfer = copyFrom;
        return host.checkResult(this.callNonBlocking(true, () => export_tensor(tensor)));
      },
    };
  }

  /** Returns `binding` with the members for a GPU, and with reads that do not block while the GPU works. */
  extendBinding(host: Host, binding: Binding): GpuBinding {
    const { start_download, read_download, free_download, get_gpu_cached_bytes } = host.exports;
    const { name, status, canReadAsync } = this.driver;
    status.throwIfFailed();
    const readAsync: Binding['readAsync'] = async (tensor, destination) => {
      const download = host.checkResult(this.callNonBlocking(canReadAsync, () => start_download(tensor)));
      try {
        this.prefetched = new Map(await Promise.all(this.pendingReads.splice(0)));
        host.callWithArray(() => read_download(download, destination.byteLength), destination);
      } finally {
        this.prefetched.clear();
        free_download(download);
      }
    };
    return {
      ...binding,
      readAsync,
      gpuName: name,
      getGpuCachedBytes: () => host.checkResult(get_gpu_cached_bytes()),
      addGpuFailureListener: (listener) => status.addFailureListener(listener),
      addInterop: (backend, tfjs) =>
        new BackendInterop(backend, this.interop, this.createTransfers(host), tfjs).installMethods(),
    };
  }
}
