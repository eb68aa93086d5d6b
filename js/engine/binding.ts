// What the addon and the wasm modules each provide to a backend. The calls themselves are in `calls.ts`.
import type { DataType } from '@tensorflow/tfjs-core';
import type { Handle, NumericArray } from './calls';

/** A tensor of a session, with the shape to view it with. */
export interface TensorHandle<DType = DataType> {
  handle: Handle;
  shape: number[];
  dtype: DType;
}

/** The connection to one native session. */
export interface Binding {
  /** Returns the argument buffer with `length` elements, keeping its contents. The previous array becomes invalid. */
  resizeArgumentBuffer(length: number): Float64Array;
  /** Runs the call that is encoded in the argument buffer. `array` is its typed array argument. */
  invoke(array: NumericArray | undefined): void;
  /** Returns memory that a read is about to overwrite, so it need not be zeroed. */
  allocate(sizeBytes: number): ArrayBufferLike;
  /**
   * Computes the numeric `tensor` and copies it to `destination` without blocking the thread. The caller may free
   * `tensor` at once, but must not use `destination` until the promise settles.
   */
  readAsync?(tensor: Handle, destination: NumericArray): Promise<void>;
  /** Runs the model `task` on another thread, and resolves to a task that only returns its response. */
  runTask?(task: Handle): Promise<Handle>;
  /** Tells the garbage collector that the native memory of JavaScript objects has changed by `deltaBytes`. */
  adjustExternalMemory?(deltaBytes: number): void;
  /** For a session on a GPU, the name of the adapter and its API. */
  gpuName?: string;
  /** Returns the size of the caches of the session's GPU. */
  getGpuCachedBytes?(): number;
  /** Calls `listener` once, when the session's GPU is found to be lost or to have failed. */
  addGpuFailureListener?(listener: () => void): void;
}
