// The interface to WebGPU or WebGL2. It mirrors `crates/tenrec-gpu/src/driver.rs`, which documents the contract.
//
// A buffer is the memory of one tensor: a storage buffer or an array texture. Its elements have 32 bits.
import type { DeviceStatus } from './device-status';

/** The types of a driver's objects. */
export interface Resources {
  buffer: unknown;
  uniformBuffer: unknown;
  bindGroup: unknown;
  pipeline: unknown;
}

/** The properties of a device that select among the variants of a kernel. */
export interface DeviceLimits {
  /** The size of the largest buffer. */
  maxVec4Count: number;
  /** Whether a CPU emulates the device. */
  isSoftware: boolean;
  hasSubgroups: boolean;
  workgroupMemoryBytes: number;
  maxWorkgroupInvocations: number;
  /** The number of layers that a fragment shader can write. */
  maxDrawBuffers: number;
}

/** The size of a buffer in vec4s (four elements, or one texel). */
export interface TextureSize {
  width: number;
  height: number;
  layers: number;
}

/** `length` elements, which fill `vec4sPerLayer` vec4s at the start of each layer of `buffer`, in layer order. */
export interface ReadRegion<Buffer> {
  buffer: Buffer;
  length: number;
  vec4sPerLayer: number;
}

/** The resources of a dispatch. */
export interface Bindings<R extends Resources> {
  uniformBuffer: R['uniformBuffer'];
  /** Its range of that buffer, in bytes. */
  uniformOffset: number;
  uniformSize: number;
  /** The output, followed by the inputs. */
  buffers: R['buffer'][];
}

/** A compute dispatch or a draw. */
export interface Dispatch<R extends Resources> {
  pipeline: R['pipeline'];
  bindGroup: R['bindGroup'];
  /** The size of the grid, in workgroups or in pixels. */
  gridWidth: number;
  gridHeight: number;
}

export interface Driver<R extends Resources = Resources> {
  /** The adapter and the API, for display. */
  readonly name: string;
  readonly limits: DeviceLimits;
  readonly status: DeviceStatus;
  /** False if a privacy setting blocks `readBufferSync`, which then throws. `finish` then does not wait. */
  readonly canReadSync: boolean;
  /** The same for `readBuffer`. */
  readonly canReadAsync: boolean;
  createBuffer(size: TextureSize): R['buffer'];
  destroyBuffer(buffer: R['buffer']): void;
  /** `elements` is valid only during the call. */
  writeBuffer(buffer: R['buffer'], elements: Uint32Array): void;
  /** Blocks the thread until the GPU has computed `region`. */
  readBufferSync(region: ReadRegion<R['buffer']>): Uint32Array;
  readBuffer(region: ReadRegion<R['buffer']>): Promise<Uint32Array>;
  createUniformBuffer(sizeBytes: number): R['uniformBuffer'];
  destroyUniformBuffer(buffer: R['uniformBuffer']): void;
  writeUniforms(buffer: R['uniformBuffer'], offsetBytes: number, uniforms: Uint32Array): void;
  /** The garbage collector frees the result. */
  createBindGroup(bindings: Bindings<R>): R['bindGroup'];
  /** Compiles `source`, which is WGSL for WebGPU and GLSL for WebGL2, and reads `inputCount` buffers. */
  createPipeline(source: string, inputCount: number): R['pipeline'];
  destroyPipeline(pipeline: R['pipeline']): void;
  submit(dispatches: Dispatch<R>[]): void;
  /** Runs `dispatches` and returns the seconds of each. A device without timestamp queries runs nothing. */
  timeDispatches?(dispatches: Dispatch<R>[]): number[] | undefined;
  /** Blocks the thread until all submitted work has completed. */
  finish(): void;
  /** Returns the size of the idle resources that it keeps for reads and exports. */
  getStagingBytes(): number;
}

/** A tensor's copy that the application may use until `release` is called. */
export interface ExportTarget<Buffer> {
  /** The fields of the result of `dataToGPU()`, besides `tensorRef`. */
  fields: object;
  copyFrom(region: ReadRegion<Buffer>): void;
  release(): void;
}

/** A resource of the application that a tensor is created from. */
export interface ImportSource<Buffer> {
  /** Writes all elements of `region`, which has one layer. */
  copyTo(region: ReadRegion<Buffer>): void;
  /** Present if the tensor should read the resource in place. */
  borrow?(): Buffer;
}

/** The flat layout of a tensor that is imported or exported. */
export interface ElementLayout {
  length: number;
  /** Whether the elements are int32, or else float32. */
  isInt: boolean;
}

/** Copies between a driver's buffers and the resources of an application on the same device. */
export interface Interop<Buffer = unknown> {
  /** Gives `backend` the properties through which applications reach the device of TF.js's backend for this API. */
  exposeDevice(backend: { device: object }): void;
  /** `data` is the argument of `tf.tensor`. */
  createImportSource(data: object, layout: ElementLayout): ImportSource<Buffer>;
  /** Returns the source of the first `channelCount` channels of the current frame of `video`, as int32. */
  createVideoSource(video: HTMLVideoElement, channelCount: number): ImportSource<Buffer>;
  /** `options` is the argument of `dataToGPU`. */
  createExportTarget(layout: ElementLayout, options: { customTexShape?: number[] }): ExportTarget<Buffer>;
  /** Returns a copy of the first `length` elements of a borrowed `buffer`, which the driver owns. */
  copyBorrowedBuffer?(buffer: Buffer, length: number): Buffer;
}
