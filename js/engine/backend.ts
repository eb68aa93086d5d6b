// The TF.js backend. It maintains TF.js's reference counts; the native engine computes shapes, dtypes and values.
import { KernelBackend, util } from '@tensorflow/tfjs-core';
import type { BackendTimingInfo, DataId, DataType, TensorInfo } from '@tensorflow/tfjs-core';
import { findDataOwner, moveData } from '../tfjs-internals/engine';
import { BackgroundQueue } from './background';
import type { Binding } from './binding';
import type { Handle } from './calls';
import type { Executor } from './executor';
import { type KernelInputs, type KernelSchema, listInputs, listKernelSchemas, resolveShape } from './kernels';
import { DTYPES, NativeSession } from './session';
import { type DataEntry, DataStore } from './store';
import { readValues, type Values, writeValues } from './transfer';

/** What a backend runs on. */
export interface Device {
  /** The instruction set, by its name in `TENREC_SIMD`. */
  simd: string;
  /** The number of threads that share the work, the caller included. */
  threads: number;
  /** On a GPU backend, the name of the adapter and its API. */
  gpu?: string;
}

/** The fields that a Tenrec backend adds to `tf.memory()`. Only `numBytesCached` includes a GPU's memory. */
export interface MemoryStats {
  /** The bytes in caches: compiled plans, prepacked weights, folded constants and freed buffers kept for reuse. */
  numBytesCached: number;
  /**
   * The bytes in use for computed tensors, intermediate results, scratch space and prepacked weights, in the whole
   * process or wasm module. Buffers of up to 8 KB are not counted.
   */
  numBytesAllocated: number;
  /** The maximum of `numBytesAllocated` so far. */
  peakBytesAllocated: number;
}

/** `data()` computes on the calling thread for up to this many milliseconds, since a handoff would take as long. */
const MAX_BLOCKING_READ_MS = 1;
/** This many milliseconds after the last asynchronous read, the next one is asynchronous, so that I/O is served. */
const MAX_BLOCKING_PERIOD_MS = 4;

export class TenrecBackend extends KernelBackend {
  /** The part of tfjs-node's `binding` that libraries use. */
  readonly binding = { TF_Version: 'tenrec', isUsingGpuDevice: (): boolean => this.device.gpu !== undefined };
  readonly device: Device;
  /** @internal While a call is recorded, returns the data id that kernels read instead of that of `tensor`. */
  substitute: ((tensor: TensorInfo) => DataId) | null = null;
  /** @internal While a call is recorded, is called for each read, and with null for work that bypasses the kernels. */
  onRead: ((dataId: DataId | null) => void) | null = null;
  /** @internal In a page's GPU backend, returns the current frame of `video` as int32, if the GPU can copy it. */
  declare importVideoFrame?: (video: HTMLVideoElement, channelCount: number) => DataId | undefined;
  /** @internal */
  readonly native: NativeSession;
  /** @internal The model executor that shares this backend's tensors. Only the addon's sessions have one. */
  readonly executor: Executor | null;
  /** @internal */
  readonly kernelSchemas: KernelSchema[];
  /** @internal Null unless the engine has a background thread and more than one core to run it on. */
  readonly backgroundQueue: BackgroundQueue | null;

  private readonly store: DataStore;
  /** The lengths of string tensors with unset elements. Kernels see those as empty strings, and reads return holes. */
  private readonly sparseStrings = new WeakMap<DataId, null[]>();
  private lastAsyncReadMs = 0;

  /** @internal */
  constructor(binding: Binding, createExecutor?: (native: NativeSession) => Executor) {
    super();
    this.native = new NativeSession(binding);
    this.executor = createExecutor?.(this.native) ?? null;
    this.store = new DataStore(this.native);
    this.kernelSchemas = listKernelSchemas(this.native);
    const [[simd, threads, hasBackgroundThread]] = this.native.getDeviceInfo();
    this.device = { simd, threads: Number(threads), ...(binding.gpuName !== undefined && { gpu: binding.gpuName }) };
    const canOverlap = hasBackgroundThread === 'true' && this.device.threads > 1;
    this.backgroundQueue = canOverlap ? new BackgroundQueue(this.native) : null;
  }

  /** @internal Returns the entry of `dataId`. If another backend stores the data, this moves it, which makes calls. */
  getEntry(dataId: DataId): DataEntry {
    const entry = this.store.find(dataId);
    if (entry !== undefined) return entry;
    const owner = findDataOwner(dataId);
    if (owner === undefined || owner === this) throw new Error('Tensor is disposed.');
    moveData(this, dataId);
    return this.getEntry(dataId);
  }

  /** @internal Returns a new data id that owns `handle`. */
  registerHandle(handle: Handle, dtype: DataType, elementCount: number): DataId {
    return this.store.add({}, handle, dtype, elementCount);
  }

  /** @internal */
  runKernel(schema: KernelSchema, inputs: KernelInputs, attrs?: Record<string, unknown>): TensorInfo[] {
    const tensors = listInputs(schema, inputs);
    const dataIds = new Array<DataId | undefined>(tensors.length);
    const { request } = this.native;
    try {
      // Moving data from another backend overwrites the request, so it comes first.
      for (let index = 0; index < tensors.length; index++) {
        const tensor = tensors[index];
        if (tensor == null) continue;
        if (tensor.dataId == null) throw new Error(`${schema.inputNames[index] ?? 'an input'} is not a tensor`);
        this.getEntry((dataIds[index] = this.substitute === null ? tensor.dataId : this.substitute(tensor)));
      }
      request.begin(tensors.length);
      for (let index = 0; index < tensors.length; index++) {
        const [tensor, dataId] = [tensors[index], dataIds[index]];
        if (tensor == null || dataId === undefined) request.writeOmittedTensor();
        else request.writeTensor(this.getEntry(dataId).handle, tensor.shape);
      }
      for (const name of schema.attributeNames) request.writeAttribute(name, attrs?.[name]);
    } catch (cause) {
      throw new Error(`${schema.name}: ${(cause as Error).message}`, { cause });
    }
    return this.decodeOutputs(this.native.runKernel(schema.index), dataIds);
  }

  /** @internal Returns a tensor of `shape` that shares the data of `x`, or null if the native kernel must decide. */
  tryCreateView(x: TensorInfo, shape: unknown): TensorInfo | null {
    // While a call is recorded, `substitute` must see each input exactly once.
    const entry = this.substitute === null ? this.store.find(x.dataId) : undefined;
    const resolvedShape = entry === undefined ? null : resolveShape(shape, entry.elementCount);
    if (entry === undefined || resolvedShape === null) return null;
    entry.refCount++;
    return { dataId: x.dataId, shape: resolvedShape, dtype: entry.dtype };
  }

  /** @internal Returns the outputs in `response`. They may share the data of `inputs`. */
  decodeOutputs(response: Float64Array, inputs: (DataId | undefined)[]): TensorInfo[] {
    // `push` would reserve 17 elements, which is measurable in a small op.
    const outputs = new Array<TensorInfo>(response[0] | 0);
    for (let index = 0, offset = 1; index < outputs.length; index++) {
      const handle = response[offset++] | 0;
      const dtype = DTYPES[response[offset++] | 0];
      const shape = new Array<number>(response[offset++] | 0);
      let elementCount = 1;
      for (let axis = 0; axis < shape.length; axis++) elementCount *= shape[axis] = response[offset++] | 0;
      const sharedDataId = handle < 0 ? inputs[-1 - handle] : undefined;
      if (sharedDataId !== undefined) this.getEntry(sharedDataId).refCount++;
      outputs[index] = { dataId: sharedDataId ?? this.registerHandle(handle, dtype, elementCount), shape, dtype };
    }
    return outputs;
  }

  /**
   * @internal Throws if the data depends on an index that is out of range. It computes only the deferred index checks,
   * and skips data of another backend or of a recording in progress.
   */
  checkIndices(dataId: DataId): void {
    const entry = this.store.find(dataId);
    if (entry !== undefined) this.native.checkIndices(entry.handle);
  }

  /** @internal Lowers `peakBytesAllocated` to `numBytesAllocated`. */
  resetPeakMemory(): void {
    this.native.resetPeakMemory();
  }

  override write(values: Values, _shape: number[], dtype: DataType): DataId {
    return this.storeValues({}, values, dtype, 1);
  }

  override move(dataId: DataId, values: Values, _shape: number[], dtype: DataType, refCount: number): void {
    this.storeValues(dataId, values, dtype, refCount);
  }

  private storeValues(dataId: DataId, values: Values, dtype: DataType, refCount: number): DataId {
    if (dtype === 'string' && (values as unknown[]).includes(undefined)) {
      const holePattern = (values as unknown[]).map(() => null);
      this.sparseStrings.set(dataId, holePattern);
    }
    const elementCount = dtype === 'complex64' ? values.length / 2 : values.length;
    return this.store.add(dataId, writeValues(this.native, values, dtype), dtype, elementCount, refCount);
  }

  /** Returns a promise only if the read would block for more than `maxMs` milliseconds. */
  private readWithin(dataId: DataId, maxMs: number): Values | Promise<Values> {
    const entry = this.getEntry(dataId);
    this.onRead?.(dataId);
    const values = readValues(this.native, entry, maxMs);
    if (values instanceof Promise) return values.finally(() => (this.lastAsyncReadMs = performance.now()));
    this.backgroundQueue?.submit();
    const holePattern = entry.dtype === 'string' ? this.sparseStrings.get(dataId) : undefined;
    return holePattern?.map((_, index) => values[index] as Uint8Array) ?? values;
  }

  override readSync(dataId: DataId): Values {
    return this.readWithin(dataId, Infinity) as Values;
  }

  override async read(dataId: DataId): Promise<Values> {
    if (this.native.binding.readAsync === undefined) return this.readSync(dataId);
    const mayBlock = performance.now() - this.lastAsyncReadMs < MAX_BLOCKING_PERIOD_MS;
    return this.readWithin(dataId, mayBlock ? MAX_BLOCKING_READ_MS : 0);
  }

  /** The GPU backends of a page replace this method and the next. */
  override readToGPU(): never {
    throw new Error('This backend has no WebGPU or WebGL2 memory: use data() instead of dataToGPU().');
  }

  override createTensorFromGPUData(): never {
    throw new Error('This backend cannot make a tensor from a texture or a GPU buffer: pass a typed array.');
  }

  override refCount(dataId: DataId): number {
    return this.store.find(dataId)?.refCount ?? 0;
  }

  /** TF.js calls this when it assigns the data to a variable. */
  override incRef(dataId: DataId): void {
    const entry = this.getEntry(dataId);
    entry.refCount++;
    this.backgroundQueue?.add(entry);
  }

  override disposeData(dataId: DataId, force = false): boolean {
    const entry = this.store.find(dataId);
    if (entry === undefined) return true;
    if (--entry.refCount > 0 && !force) return false;
    this.store.remove(dataId, entry);
    return true;
  }

  override numDataIds(): number {
    return this.store.count;
  }

  override memory(): MemoryStats & { unreliable: boolean } {
    const stats = this.native.getMemoryStats();
    const numBytesCached = stats[0] + (this.native.binding.getGpuCachedBytes?.() ?? 0);
    return { unreliable: false, numBytesCached, numBytesAllocated: stats[1], peakBytesAllocated: stats[2] };
  }

  override timerAvailable(): boolean {
    return true;
  }

  override time(work: () => void): Promise<BackendTimingInfo> {
    this.native.finish();
    const startMs = util.now();
    work();
    this.native.finish();
    return Promise.resolve({ kernelMs: util.now() - startMs });
  }

  override floatPrecision(): 32 {
    return 32;
  }

  /** Does nothing, because each tensor is freed when it is disposed or garbage-collected. */
  override dispose(): void {}
}
