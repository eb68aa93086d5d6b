// Implements the methods of a TF.js backend that pass tensors to and from an application's GPU resources.
import type { DataId, DataType, GPUData, KernelBackend, Tensor, TensorInfo } from '@tensorflow/tfjs-core';
import type { TenrecBackend } from '../engine/backend';
import type { Handle } from '../engine/calls';
import type { ElementLayout, ImportSource, Interop, ReadRegion } from './driver';

/** The engine's side of a transfer. Each method returns a new handle. */
export interface TensorTransfers {
  importTensor(layout: ElementLayout, copyTo: (region: ReadRegion<unknown>) => void): Handle;
  /** Also returns a function that makes the engine stop using `buffer`. Call it right after freeing the handle. */
  wrapBuffer(layout: ElementLayout, buffer: unknown): [Handle, () => void];
  exportTensor(tensor: Handle, copyFrom: (region: ReadRegion<unknown>) => void): Handle;
}

/** The functions of TF.js that it needs. They come from the page's script, since this bundle imports no TF.js. */
export interface TfjsAccess {
  createTensor(info: TensorInfo, backend: TenrecBackend): Tensor;
  getDataShape(dataId: DataId): number[];
}

/** The `readyState` from which a video has a frame. */
const HAVE_CURRENT_DATA = 2;

export class BackendInterop {
  /** What to do after the data of a tensor has been freed. */
  private readonly disposeCallbacks = new WeakMap<DataId, () => void>();

  constructor(
    private readonly backend: TenrecBackend,
    private readonly interop: Interop,
    private readonly transfers: TensorTransfers,
    private readonly tfjs: TfjsAccess,
  ) {}

  /** Overrides the methods of the backend. */
  installMethods(): void {
    const { backend, disposeCallbacks } = this;
    const disposeData = backend.disposeData.bind(backend);
    backend.disposeData = (dataId, force) => {
      if (!disposeData(dataId, force)) return false;
      const callback = disposeCallbacks.get(dataId);
      if (callback !== undefined && disposeCallbacks.delete(dataId)) callback();
      return true;
    };
    const kernelBackend: KernelBackend = backend;
    kernelBackend.readToGPU = (dataId, options) => this.exportData(dataId, options ?? {});
    kernelBackend.createTensorFromGPUData = (data, shape, dtype) => this.importData(data, shape, dtype);
    backend.importVideoFrame = (video, channelCount) => this.importVideoFrame(video, channelCount);
    this.interop.exposeDevice(backend);
  }

  private importSource(source: ImportSource<unknown>, layout: ElementLayout): DataId {
    const { backend, transfers } = this;
    const registerHandle = (handle: Handle) =>
      backend.registerHandle(handle, layout.isInt ? 'int32' : 'float32', layout.length);
    // A replay would not repeat the import.
    backend.onRead?.(null);
    // The new tensor can then reuse the buffer of a disposed one.
    backend.native.flushReleaseQueue();
    if (source.borrow === undefined)
      return registerHandle(transfers.importTensor(layout, (region) => source.copyTo(region)));
    const [handle, returnBuffer] = transfers.wrapBuffer(layout, source.borrow());
    const dataId = registerHandle(handle);
    this.disposeCallbacks.set(dataId, () => {
      backend.native.flushReleaseQueue();
      returnBuffer();
    });
    return dataId;
  }

  /** TF.js has checked that `dtype` is float32 or int32. */
  private importData(data: object, shape: number[], dtype: DataType): Tensor {
    const length = shape.reduce((product, size) => product * size, 1);
    if (!shape.every((size) => Number.isInteger(size) && size >= 0) || length >= 2 ** 31)
      throw new Error(`tensor: expected a shape of non-negative integers below 2^31 elements, got [${shape.join()}]`);
    const layout = { length, isInt: dtype === 'int32' };
    const dataId = this.importSource(this.interop.createImportSource(data, layout), layout);
    return this.tfjs.createTensor({ dataId, shape, dtype }, this.backend);
  }

  private importVideoFrame(video: HTMLVideoElement, channelCount: number): DataId | undefined {
    const length = video.videoWidth * video.videoHeight * channelCount;
    if (!(video.readyState >= HAVE_CURRENT_DATA && length > 0 && Number.isInteger(channelCount))) return undefined;
    try {
      return this.importSource(this.interop.createVideoSource(video, channelCount), { length, isInt: true });
    } catch {
      // The frame is too large, or the browser cannot copy it. The path through the host reports any other cause.
      return undefined;
    }
  }

  private exportData(dataId: DataId, options: object): GPUData {
    const { backend } = this;
    const { handle, dtype, elementCount: length } = backend.getEntry(dataId);
    if (dtype === 'complex64' || dtype === 'string')
      throw new Error(`dataToGPU: expected the dtype float32, int32 or bool, got ${dtype}`);
    // A replay would not repeat the export.
    backend.onRead?.(null);
    backend.native.flushReleaseQueue();
    const target = this.interop.createExportTarget({ length, isInt: dtype !== 'float32' }, options);
    try {
      const alias = this.transfers.exportTensor(handle, (region) => target.copyFrom(region));
      const aliasId = backend.registerHandle(alias, dtype, length);
      this.disposeCallbacks.set(aliasId, () => target.release());
      const info = { dataId: aliasId, shape: this.tfjs.getDataShape(dataId), dtype };
      return { tensorRef: this.tfjs.createTensor(info, backend), ...target.fields };
    } catch (error) {
      target.release();
      throw error;
    }
  }
}
